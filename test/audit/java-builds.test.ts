// What holds, and what can be advised, with the libraries that a build has.
import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { expectMarked, pom, project } from './project.js';

const PROPERTIES = 'src/main/resources/application.properties';
const findingsIn = async (files: Record<string, string>) => (await audit([project(files)])).findings;
const java = (imports: string, members: string) => ({
  'A.java': `${imports.replace(/\S+/g, 'import $&;')}\nclass A { ${members} }`,
});
const template = (members: string) =>
  java(
    'org.springframework.data.redis.core.* org.springframework.data.redis.core.script.* redis.clients.jedis.* java.util.*',
    `StringRedisTemplate redis; ${members}`,
  );
const overJedis = (boot: string) => ({
  ...pom(boot, 'jedis'),
  [PROPERTIES]: 'spring.redis.client-type=jedis',
});

describe('an old Spring Boot', () => {
  const script = (mark: string) =>
    template(
      `void f() { redis.execute(RedisScript.of("return redis.call('get', KEYS[1])"), List.of("a")); } ${mark}\n`,
    );

  it('runs no script over Jedis before 2.2', async () => {
    await expectMarked({ ...overJedis('2.1.9.RELEASE'), ...script('// !error:unsupported-call') });
    await expectMarked({ ...overJedis('2.2.0.RELEASE'), ...script('') });
  });

  it('is not sent from a transaction to a script that it cannot run', async () => {
    const code = template('void f() { redis.multi(); redis.delete("a"); redis.exec(); }');
    expect(await findingsIn({ ...overJedis('2.1.9.RELEASE'), ...code })).toMatchObject([
      { fix: expect.stringMatching(/runs none on a cluster.*\n.*upgrade to Spring Boot 2\.2/) },
    ]);
  });

  it.each(['Pipeline p = j.pipelined(); p.get("a");', 'j.keys("a*");', 'j.mget("a", "b");'])(
    'brings a Jedis that it cannot trade for 4.4, for %s',
    async (call) => {
      expect(await findingsIn({ ...pom('2.5.4', 'jedis'), ...template(`void f(Jedis j) { ${call} }`) })).toMatchObject([
        { severity: 'error', fix: expect.not.stringMatching(/pipelined|scanIteration|4\.4/) },
      ]);
    },
  );

  it('is not sent to a scan that its template lacks', async () => {
    const code = template('void f() { redis.keys("a*"); }');
    expect(await findingsIn({ ...pom('2.5.4'), ...code })).toMatchObject([
      { fix: expect.stringContaining("a RedisCallback's connection") },
    ]);
  });

  it.each([
    ['2.3.1.RELEASE', '', 1],
    ['2.3.2.RELEASE', '', 0],
    ['2.1.9.RELEASE', '<properties><lettuce.version>5.3.7.RELEASE</lettuce.version></properties>', 0],
  ])('has a Lettuce that may not connect to Redis 7: %s %s', async (boot, more, count) => {
    const build = pom(boot)['pom.xml'].replace('<dependencies>', `${more}$&`);
    const findings = await findingsIn({ 'pom.xml': build, [PROPERTIES]: 'spring.redis.cluster.nodes=a:1' });
    expect(findings.filter(({ message }) => message.includes('Redis 7'))).toHaveLength(count);
  });
});

it.each(['2.9.0', '3.7.1', '4.3.2'])('finds what JedisCluster %s cannot do for all nodes', async (version) => {
  await expectMarked({
    'build.gradle': `implementation 'redis.clients:jedis:${version}'`,
    ...java(
      'redis.clients.jedis.*',
      `void f(Jedis j) {
        j.flushDB(); // !error:unsupported-call
        j.scriptLoad("return 1"); // !error:unsupported-call
        j.pipelined(); // !error:unsupported-call
      }
      void g(JedisCluster c) { c.scriptLoad("return 1", "a"); }`,
    ),
  });
});

it("finds a cast of Spring's native connection that has no way for a cluster", async () => {
  await expectMarked({
    ...overJedis('2.7.0'),
    ...template(`
      Object one() { return redis.execute((RedisCallback<Object>) c -> {
        Object own = c.getNativeConnection(); // !error:unsupported-call
        return ((Jedis) own).get("a"); }); }
      Object both() { return redis.execute((RedisCallback<Object>) c -> {
        Object own = c.getNativeConnection();
        return own instanceof JedisCluster ? ((JedisCluster) own).get("a") : ((Jedis) own).get("a"); }); }`),
  });
});

it('follows a client whose type is a bounded parameter', async () => {
  await expectMarked({
    'Store.java': `import redis.clients.jedis.commands.JedisCommands;
      class Store<T extends JedisCommands, U extends Comparable<U>> {
        void drop(T client, U other) { client.del("a", "b"); } // !error:cross-slot-command
      }`,
  });
});

it('says nothing of a move to another database in a wrapper that nothing calls', async () => {
  const wrapper = (mark: string) => template(`void shift(String key, int db) { redis.move(key, db); } ${mark}\n`);
  await expectMarked({ ...wrapper(''), 'App.java': '@SpringBootApplication class App {}' });
  await expectMarked(wrapper('// !error:unsupported-call'));
});

it("knows the end of Redisson's batch, and the calls that store under another name", async () => {
  await expectMarked(
    java(
      'org.redisson.api.* org.redisson.api.queue.DequeMoveArgs',
      `void f(RedissonClient r) {
        RBatch batch = r.createBatch(); batch.getBucket("a").setAsync(1); batch.execute();
        r.getScoredSortedSet("all").revRangeTo("top", 0, 9); // !error:cross-slot-command
        r.getDeque("{q}:todo").move(DequeMoveArgs.pollFirst().addLastTo("{q}:doing"));
      }`,
    ),
  );
});

describe("Redisson's starter", () => {
  const starter = (settings: string) => ({ ...pom('3.3.0', 'redisson-spring-boot-starter'), [PROPERTIES]: settings });

  it('reads from replicas once it has the nodes, and the fix that gives it those says so', async () => {
    const [before] = await findingsIn(starter('spring.data.redis.host=a'));
    expect(before.fix).toContain('ReadMode.MASTER');
    expect(await findingsIn(starter('spring.data.redis.cluster.nodes=a:1'))).toMatchObject([{ rule: 'replica-reads' }]);
  });

  it.each([
    ['  readMode: MASTER', []],
    ['', [{ rule: 'replica-reads', file: 'src/main/resources/redisson.yml' }]],
  ])('takes its own file in place of the host: %s', async (mode, findings) => {
    const files = {
      ...starter('spring.data.redis.host=a\nspring.redis.redisson.file=classpath:redisson.yml'),
      'src/main/resources/redisson.yml': `clusterServersConfig:\n  nodeAddresses: ["redis://a:1"]\n${mode}`,
    };
    expect(await findingsIn(files)).toMatchObject(findings);
  });

  it("must lose the application's section for one server too", async () => {
    const section = '\nredisson.singleServerConfig.timeout=3000';
    const [before] = await findingsIn(starter(`spring.data.redis.host=a${section}`));
    expect(before.fix).toContain('replace singleServerConfig');
    expect(await findingsIn(starter(`spring.data.redis.cluster.nodes=a:1${section}`))).toContainEqual(
      expect.objectContaining({ rule: 'standalone-client', line: 2 }),
    );
  });
});

it("leaves Spring's properties alone where only the application's own pool reads them", async () => {
  await expectMarked({
    'build.gradle': "implementation 'redis.clients:jedis:5.2.0'",
    'settings.gradle': "rootProject.name = 'redis-shop'",
    [PROPERTIES]: 'spring.redis.host=a',
    ...java('redis.clients.jedis.*', 'JedisPool pool = new JedisPool("a", 6379); // !error:standalone-client\n'),
  });
});

it('names a framework for Redis that is not among the files', async () => {
  await expectMarked({
    'A.java': 'import com.acme.cache.redis.Entry; // !note:unread-file\nclass A { Entry entry; }',
  });
  await expectMarked({
    'A.java': 'import com.acme.cache.redis.Entry;\nclass A { Entry entry; }',
    'Entry.java': 'package com.acme.cache.redis;\npublic class Entry {}',
  });
});

it("reads what a customizer does to Redisson's configuration", async () => {
  await expectMarked(
    java(
      'org.redisson.spring.starter.*',
      `RedissonAutoConfigurationCustomizer one() {
        return config -> config.useSingleServer().setAddress("redis://a:1"); } // !error:standalone-client
      `,
    ),
  );
});

it('does not take Jedis for the driver where a dependency brings the starter', async () => {
  const build = pom('3.3.0', 'jedis', 'company-base')['pom.xml'].replace('data-redis', 'web');
  await expectMarked({ 'pom.xml': build, ...template('void f() { redis.scan(ScanOptions.NONE); }') });
});

it.each([
  ['', [{ rule: 'standalone-client', file: 'pom.xml' }]],
  ['shiro-redis.redis-manager.deploy-mode=cluster', []],
])("knows the client of Shiro's starter, and lock4j: %s", async (setting, findings) => {
  const build = pom('2.7.0', 'shiro-redis-spring-boot-starter', 'lock4j-redis-template-spring-boot-starter');
  expect(await findingsIn({ ...build, [PROPERTIES]: setting })).toMatchObject(findings);
});

it('passes the listener and the scan for each primary that its fixes describe', async () => {
  await expectMarked({
    ...pom('2.7.0', 'jedis'),
    ...java(
      'org.springframework.data.redis.connection.* org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory org.springframework.data.redis.listener.* redis.clients.jedis.*',
      `void listen(RedisClusterConnection cluster, MessageListener listener) {
        for (RedisClusterNode node : cluster.clusterGetNodes()) {
          RedisMessageListenerContainer container = new RedisMessageListenerContainer();
          container.setConnectionFactory(new LettuceConnectionFactory(new RedisStandaloneConfiguration(node.getHost(), node.getPort())));
          container.addMessageListener(listener, new PatternTopic("__keyevent@0__:expired"));
        }
      }
      void scan(JedisCluster cluster) {
        for (JedisPool pool : cluster.getClusterNodes().values())
          try (Jedis one = pool.getResource()) { if (one.info("replication").contains("role:master")) one.scan("0"); }
      }`,
    ),
  });
});
