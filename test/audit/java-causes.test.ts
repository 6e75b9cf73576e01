import { it } from 'vitest';
import { expectMarked, pom } from './project.js';

const SPRING = 'import java.util.*; import org.springframework.data.redis.core.*;';
const module = (id: string, ...dependencies: string[]) => ({
  [`${id}/pom.xml`]: pom('3.4.0', ...dependencies)['pom.xml'].replace('>app<', `>${id}<`),
});
const jedis = (version: string) => ({
  'pom.xml': `<project><dependencies><dependency><artifactId>jedis</artifactId><version>${version}</version></dependency></dependencies></project>`,
});

it('reports a script across slots beside the refused transaction around it', () =>
  expectMarked({
    ...pom('3.4.0'),
    'A.java': `${SPRING} class A { StringRedisTemplate redis; void run() {
      redis.multi(); // !error:unsupported-call
      redis.execute(script, List.of("a", "b")); // !error:cross-slot-script !note:unresolved-script
      redis.delete(List.of("a", "b"));
      redis.exec(); } }`,
  }));

it.each([
  ['3.6.0', 'redis.clients.jedis.Jedis', '!error:unsupported-call'],
  ['5.0.0', 'redis.clients.jedis.Jedis', ''],
  ['5.0.0', 'io.lettuce.core.api.sync.RedisCommands', '!error:single-node-command'],
])('knows CONFIG SET, with Jedis %s, on %s', (version, type, mark) =>
  expectMarked({
    ...jedis(version),
    'A.java': `import ${type}; class A { ${type.split('.').at(-1)} redis; void run() { redis.configSet("maxmemory", "1g"); } } // ${mark}`,
  }),
);

it("takes DEL's list for several keys where the code writes no tag, whatever other braces it has", () =>
  expectMarked({
    ...jedis('5.0.0'),
    'A.java': `import redis.clients.jedis.*; class A {
      Jedis redis = new Jedis("a"); // !error:standalone-client
      void run() { redis.del(Elsewhere.names().toArray(new String[0])); } // !error:cross-slot-command
      String text() { return "if (a) {" + "b }" + ", id={" + id + "}"; } }`,
  }));

it("lets a service's own factory replace its settings and those of its modules' users, but not a sibling's", () => {
  const main = '@SpringBootApplication class Main {}';
  const factory = `@Configuration class Setup { @Bean Object factory() {
    return new org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory("a", 1); } } // !error:standalone-client !warning:topology-refresh`;
  const settings = (mark: string) =>
    `spring.data.redis:\n  host: a # ${mark}\n  timeout: 1s\n  lettuce.cluster.refresh: { period: 30s, adaptive: true }`;
  return expectMarked({
    'pom.xml': '<project><artifactId>all</artifactId></project>',
    ...module('common'),
    'common/Setup.java': factory,
    ...module('shop', 'common'),
    'shop/Main.java': main,
    'shop/src/main/resources/application.yml': settings(''),
    ...module('mail'),
    'mail/Main.java': main,
    'mail/src/main/resources/application.yml': settings('!error:standalone-client'),
  });
});

it("does not blame a template's transaction support for a StringRedisTemplate's call", () =>
  expectMarked({
    ...pom('3.4.0'),
    'A.java': `${SPRING} class A { StringRedisTemplate texts;
      void setUp(RedisTemplate<String, Object> objects) { objects.setEnableTransactionSupport(true); } // !note:unsupported-call
      @Transactional void save() { texts.opsForValue().set("a", "b"); } }`,
  }));
