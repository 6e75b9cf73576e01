import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { expectMarked, pom, project } from './project.js';

const SPRING =
  'package app; import java.util.*; import redis.clients.jedis.Jedis; import org.springframework.data.redis.core.*; import org.springframework.data.redis.core.script.*;';
const JEDIS = 'package app; import java.util.*; import redis.clients.jedis.*;';
const APPLICATION = {
  ...pom('3.2.0'),
  'application.properties': `spring.data.redis.cluster.nodes=a:1\nspring.data.redis.timeout=3s
    spring.data.redis.lettuce.cluster.refresh.period=30s\nspring.data.redis.lettuce.cluster.refresh.adaptive=true`,
  'App.java': 'package app; @SpringBootApplication class App {}',
};

const found = async (rule: string, files: Record<string, string>) =>
  (await audit([project(files)])).findings.filter((each) => each.rule === rule);

describe('a script that names keys while it runs', () => {
  const calling = (lua: string, keys: string) => ({
    'Mail.java': `${JEDIS} class Mail { JedisCluster jedis;
      void take(long userId) { jedis.eval("${lua}", List.of(${keys}), List.of()); } }`,
  });
  const POP = "local id = redis.call('LPOP', KEYS[1])";
  const PLAIN = '"inbox:" + userId, "mail:" + userId + ":"';
  const TAGGED = '"inbox:{" + userId + "}", "mail:{" + userId + "}:"';
  const ON_KEYS = [
    `${POP} return redis.call('GET', KEYS[2]..id)`,
    `${POP} local start = KEYS[2] return redis.call('GET', start .. tostring(id) .. ':body')`,
  ];
  const ELSEWHERE = [
    `${POP} return redis.call('GET', 'mail:' .. id)`,
    `${POP} return redis.call('GET', id .. KEYS[2] .. ':body')`,
    `${POP} redis.call('DEL', KEYS[2] .. id) return redis.call('GET', 'seen:' .. id)`,
  ];

  it.each(ON_KEYS)('is only at risk once its prefix has a tag: %s', async (lua) => {
    expect(await found('undeclared-script-key', calling(lua, PLAIN))).toMatchObject([
      { severity: 'error', fix: expect.stringContaining('give them that tag') },
    ]);
    expect(await found('undeclared-script-key', calling(lua, TAGGED))).toMatchObject([
      { severity: 'warning', message: expect.stringContaining('while it moves') },
    ]);
  });

  it.each(ELSEWHERE)('is told what must hold, whatever tags its KEYS have: %s', async (lua) => {
    expect(await found('undeclared-script-key', calling(lua, TAGGED))).toMatchObject([
      {
        severity: 'error',
        fix: expect.stringMatching(
          /^Each key .* must be in the slot of its KEYS.*\nIf the caller knows the whole name without reading Redis/,
        ),
      },
    ]);
  });

  it('is named where its keys are to be renamed', async () => {
    const [finding] = await found('cross-slot-command', {
      ...calling(ELSEWHERE[0] as string, '"inbox"'),
      'Archive.java': `${JEDIS} class Archive { JedisCluster jedis;
        void keep(long mailId) { jedis.rename("mail:" + mailId, "kept:" + mailId); } }`,
    });
    expect(finding?.fix).toMatch(/script at Mail.java:2 must still find them.*\n.*mail:\{<mailId>\}/);
  });
});

it.each([
  ['2.2.1', /upgrade Jedis 2.2.1 to 2.9 or later.*then use one JedisCluster/],
  ['2.9.3', /If every call and library .*, use one JedisCluster/],
])('advises a JedisCluster that Jedis %s can have', async (version, fix) => {
  const [finding] = await found('standalone-client', {
    'pom.xml': `<project><artifactId>app</artifactId><dependencies><dependency><artifactId>jedis</artifactId><version>${version}</version></dependency></dependencies></project>`,
    'Pools.java': `${JEDIS} class Pools { JedisPool open() { return new JedisPool("kv", 6379); } }`,
  });
  expect(finding?.fix).toMatch(fix);
});

it("takes an entry's key in the middle of a name for data", () =>
  expectMarked({
    'Sweep.java': `${JEDIS} class Sweep { Jedis jedis = new Jedis("kv"); // !error:standalone-client
      void sweep(Map.Entry<String, Object> zone) {
        jedis.rename("open_" + zone.getKey() + "_jobs", "done_" + zone.getKey() + "_jobs"); } } // !error:cross-slot-command`,
  }));

describe('a method that nothing calls', () => {
  const BREAK = 'redis.rename("draft", "final");';
  const service = (body: string, head = '@Component class PagesUtil') => ({
    'Pages.java': `${SPRING} ${head} { StringRedisTemplate redis; ${body}\n}`,
  });
  const severities = async (files: Record<string, string>) =>
    (await found('lossy-emulation', files)).map(({ severity }) => severity);
  const caller = (code: string) => ({
    'Web.java': `package app; class Web { PagesUtil pages; @GetMapping Object get() { ${code} } }`,
  });

  it.each([
    ['no caller', service(`public void publish() { ${BREAK} }`)],
    ['such a caller', service(`void all() { publish(); } private void publish() { ${BREAK} }`)],
    ['a caller in a comment', { ...service(`void publish() { ${BREAK} }`), ...caller('/* pages.publish(); */') }],
    ['no object', service(`static void demo() { ${BREAK} }`, 'class Pages implements InitializingBean')],
  ])('gets a note if it has %s', async (_, files) =>
    expect(await severities({ ...APPLICATION, ...files })).toEqual(['note']),
  );

  it.each([
    ['is called', { ...service(`Object publish() { ${BREAK} }`), ...caller('return pages.publish();') }],
    ['is passed on', { ...service(`void publish() { ${BREAK} }`), ...caller('later(pages::publish);') }],
    [
      'is called by a lambda',
      service(`@PostConstruct void a() { later(() -> publish()); } void publish() { ${BREAK} }`),
    ],
    ['is named in settings', { ...service(`void publish() { ${BREAK} }`), 'application.yml': 'job: pages.publish' }],
    [
      'belongs to a service in use',
      { ...service(`void publish() { ${BREAK} }`, '@Service class Pages'), ...caller('') },
    ],
    ['is scheduled', service(`@Scheduled void publish() { ${BREAK} }`)],
    ['may override', service(`public void publish() { ${BREAK} }`, 'class PagesUtil implements Publisher')],
    ['is a job', service(`public void publish() { ${BREAK} }`, 'class PagesTask')],
    ['is a getter', service(`public String getPage() { ${BREAK} }`)],
  ])('keeps its error if it %s', async (_, files) =>
    expect(await severities({ ...APPLICATION, ...files })).toEqual(['error']),
  );

  it('keeps its error in a library, unless it is for tests', async () => {
    const sample = { 'samples/src/App.java': APPLICATION['App.java'] };
    const method = `public void publish() { ${BREAK} }`;
    expect(await severities({ ...pom('3.2.0'), ...sample, ...service(method) })).toEqual(['error']);
    expect(await severities({ ...pom('3.2.0'), ...service(`@VisibleForTesting ${method}`) })).toEqual(['note']);
  });

  it('gets notes for what it sets up, and nothing by default for what it costs', async () => {
    const { findings } = await expectMarked({
      ...APPLICATION,
      ...service(`void demo() { new Jedis("kv"); // !note:standalone-client
        redis.keys("page:*"); } // !warning:blocking-keys`),
    });
    expect(findings.filter(({ aside }) => !aside).map(({ rule }) => rule)).toEqual(['standalone-client']);
  });
});

it.each([
  ['redisson.getLock("stock").lock();', 0],
  ['redisson.getLock("stock").lock(); redisson.getBucket("stock").get();', 1],
  ['guard(redisson); } void guard(RedissonClient client) { client.getLock("stock").lock();', 0],
  ['redisson.getLock("stock").lock(); new Sessions(redisson);', 1],
])("warns of Redisson's replica reads unless it only locks: %s", async (use, count) => {
  const findings = await found('replica-reads', {
    ...APPLICATION,
    'Locks.java': `package app; import org.redisson.Redisson; import org.redisson.api.RedissonClient; import org.redisson.config.Config;
      class Locks { RedissonClient redisson;
        @Bean RedissonClient client() { Config config = new Config(); config.useClusterServers(); return Redisson.create(config); }
        @Scheduled void work() { ${use} } }`,
  });
  expect(findings).toHaveLength(count);
});

it('lists by default what costs more on a cluster', async () => {
  const { findings } = await expectMarked({
    ...pom('3.2.0'),
    'Pages.java': `${SPRING} class Pages { StringRedisTemplate redis;
      void list() { redis.keys("page:*"); } // !warning:blocking-keys
      @CacheEvict(value = "pages", allEntries = true) void clear() {} // !warning:blocking-keys
      void drop(List<Long> ids) { redis.delete(ids.stream().map(id -> "page:" + id).toList()); } // !note:split-command
      void dropOne(long id) { redis.delete(List.of("page:" + id, "title:" + id)); } // !note:split-command
    }`,
  });
  expect(findings.filter(({ aside }) => !aside).map(({ line }) => line)).toEqual([4, 5]);
});

it.each([
  ['2.0.9', /only from Boot 2.1, so KEYS must stay/],
  ['3.2.0', /take a key twice.*use SCAN/],
])('says what a scan in place of KEYS takes in Spring Boot %s', async (boot, fix) => {
  const [finding] = await found('blocking-keys', {
    ...pom(boot),
    'Pages.java': `${SPRING} class Pages { StringRedisTemplate redis; void list() { redis.keys("page:*"); } }`,
  });
  expect(finding?.fix).toMatch(fix);
});
