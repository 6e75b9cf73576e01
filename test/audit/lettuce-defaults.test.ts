// A Lettuce that no audited property sets up, and the other set-ups that are made in Java.
import { expect, it } from 'vitest';
import { expectMarked, fixes, pom } from './project.js';

const SPRING = `package app; ${['core', 'connection', 'connection.lettuce', 'listener'].map((each) => `import org.springframework.data.redis.${each}.*;`).join(' ')}`;
const COUNTS = {
  'Counts.java': `${SPRING} @Service class Counts { StringRedisTemplate redis;
    @Scheduled void flush() { redis.executePipelined((RedisCallback<Object>) connection -> null); } }`,
};

it.each([
  ['', '!warning:connection-pool'],
  [', LettucePoolingClientConfiguration.defaultConfiguration()', ''],
])('judges the refresh and the pool of a factory for one server%s', (options, mark) =>
  expectMarked({
    ...pom('3.2.0'),
    ...COUNTS,
    'Setup.java': `${SPRING} class Setup { @Bean LettuceConnectionFactory factory() {
      var server = new RedisStandaloneConfiguration("kv"); // !error:standalone-client
      return new LettuceConnectionFactory(server${options}); } } // !warning:topology-refresh ${mark}`,
  }),
);

it.each(['"kv", 6379', 'new RedisStandaloneConfiguration("kv")'])(
  "asks for a refresh at the cluster's factory, and not at that of %s",
  (server) =>
    expectMarked({
      ...pom('3.2.0'),
      'Setup.java': `${SPRING} class Setup { String stage; @Bean LettuceConnectionFactory factory() {
        if (stage.equals("laptop")) { return new LettuceConnectionFactory(${server}); }
        else { return new LettuceConnectionFactory(new RedisClusterConfiguration()); } } } // !warning:topology-refresh !warning:missing-timeout`,
    }),
);

it.each([
  [[], '!warning:connection-pool'],
  [['commons-pool2'], ''],
])('leaves the refresh undecided without settings, and judges the pool by the build: %j', (artifacts, mark) =>
  expectMarked({
    ...pom('3.2.0', ...artifacts),
    ...COUNTS,
    'App.java': `package app; @SpringBootApplication class App {} // !note:unread-file !note:topology-refresh ${mark}`,
  }),
);

it.each([
  ['void set(Properties all) { all.put("spring.session.redis.repository-type", "indexed"); }', true],
  ['void set(Properties all) { all.put("spring.session.redis.repository-type", "default"); }', false],
  ['@Autowired RedisIndexedSessionRepository sessions;', true],
  ['String space = RedisIndexedSessionRepository.DEFAULT_NAMESPACE;', false],
  ['boolean has(Object any) { return any instanceof RedisIndexedSessionRepository indexed; }', false],
])('tells from %s whether sessions are indexed', (member, isIndexed) =>
  expectMarked({
    ...pom('3.2.0', 'spring-session-data-redis'),
    'Logins.java': `package app; class Logins { ${member} } // ${isIndexed ? '!error:keyspace-events' : ''}`,
  }),
);

it("gives Spring's ways to hear of expiries", async () => {
  const [fix] = await fixes({
    ...pom('3.2.0'),
    'Setup.java': `${SPRING} class Setup { @Bean Object expiries(RedisMessageListenerContainer container) {
      return new KeyExpirationEventMessageListener(container); } } // !error:keyspace-events`,
  });
  expect(fix).toMatch(/Redisson's connection factory.*\n.*sorted set that a scheduled job polls/);
});
