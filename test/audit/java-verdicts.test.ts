// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the fixtures have Spring placeholders
import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { expectMarked, pom, project } from './project.js';

const SPRING = `package app; import java.util.*; import org.springframework.data.redis.core.*; import org.springframework.data.redis.core.script.*;
  import org.springframework.data.redis.connection.*; import org.springframework.data.redis.serializer.*; import redis.clients.jedis.JedisPoolConfig; import org.springframework.data.redis.cache.*;
  import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory; import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;`;
const JEDIS = 'package app; import java.util.*; import redis.clients.jedis.*;';
const ONE_SERVER = { 'application.properties': 'spring.data.redis.host=localhost' };

const springFiles = (body: string, others = {}) => ({
  ...pom('3.2.0'),
  'app/Service.java': `${SPRING} class Service { StringRedisTemplate redis; ${body}\n}`,
  ...others,
});
const spring = (body: string, others = {}) => expectMarked(springFiles(body, others));
const jedis = (body: string, others = {}) =>
  expectMarked({ 'app/Service.java': `${JEDIS} class Service { JedisCluster jedis; ${body}\n}`, ...others });
const found = async (rule: string, files: Record<string, string>) =>
  (await audit([project(files)])).findings.filter((each) => each.rule === rule);

describe('clients for one server', () => {
  it.each([
    'new LettuceConnectionFactory(host, port)',
    'new LettuceConnectionFactory(settings.getHost(), settings.getPort())',
    'new LettuceConnectionFactory("kv", Integer.parseInt(text))',
    'new JedisConnectionFactory(new JedisPoolConfig())',
    'new JedisConnectionFactory(pool)',
  ])('include %s', (factory) =>
    spring(`@Value("\${kv.host}") String host; @Value("\${kv.port}") int port;
      Object factory(com.acme.Settings settings, String text, JedisPoolConfig pool) { return ${factory}; } // !error:standalone-client ${factory.includes('Lettuce') ? '!warning:topology-refresh' : ''}`),
  );

  it('do not include a factory that is given its configuration', async () => {
    const code = 'Object f(com.acme.Kv kv) { return new LettuceConnectionFactory(kv.servers(), kv.options()); }';
    expect(await found('standalone-client', springFiles(code))).toEqual([]);
  });

  it("get each its own library's fix, also in one file", async () => {
    const findings = await found(
      'standalone-client',
      springFiles(`Object a() { return new RedisStandaloneConfiguration(); }
        void b() { new org.redisson.config.Config().useSingleServer(); }`),
    );
    expect(findings.map(({ fix }) => /RedisClusterConfiguration|useClusterServers/.exec(fix)?.[0])).toEqual([
      'RedisClusterConfiguration',
      'useClusterServers',
    ]);
  });

  it('pass as the fallback from a cluster client, and not as that from anything else', async () => {
    await jedis(`UnifiedJedis a(HostAndPort node) {
        try { return new JedisCluster(node); } catch (RuntimeException e) { return new JedisPooled(node); } }
      UnifiedJedis b(HostAndPort node) { try { return createClusterClient(node); } catch (RuntimeException e) { return createSingle(node); } }
      UnifiedJedis createSingle(HostAndPort node) { return new JedisPooled(node); }
      void c(HostAndPort node) { try { jedis = new JedisCluster(node); } catch (RuntimeException e) {
        jedis.rename("a", "b"); } } // !error:cross-slot-command
      UnifiedJedis d(HostAndPort node) { try { return lookUp(); } catch (RuntimeException e) {
        return new JedisPooled(node); } } // !error:standalone-client`);
  });
});

it('takes a client around the connection of one node for that node', () =>
  jedis(`void a(int slot) { Connection connection = jedis.getConnectionFromSlot(slot);
      try (UnifiedJedis one = new UnifiedJedis(connection)) { one.keys("a:*"); } }
    void b() { jedis.keys("a:*"); } // !error:single-node-command`));

it("fails a build whose Lettuce can't connect to a cluster of Redis 7", async () => {
  const files = { ...pom('2.1.5.RELEASE'), 'application.properties': 'spring.redis.cluster.nodes=a:1' };
  expect(await found('unsupported-call', files)).toMatchObject([
    { severity: 'error', message: expect.stringContaining('Redis 7') },
  ]);
});

describe('replies of each node', () => {
  it("include Spring's getConfig, unless it names a node", () =>
    spring(`Object a(RedisConnection c) { return c.serverCommands().getConfig("maxmemory").getProperty("maxmemory"); } // !error:per-node-reply
      Object b(RedisClusterConnection c, RedisClusterNode node) { return c.serverCommands().getConfig(node, "maxmemory"); }`));

  it('include the figures that Redisson and Lettuce take from one node, and not its version or settings', async () => {
    const overRedisson = pom('3.2.0', 'redisson-spring-boot-starter');
    await spring(
      `Object a(RedisConnection c) { return c.info("memory").get("used_memory"); } // !warning:per-node-reply
      Object b(RedisConnection c) { return c.getConfig("save"); }`,
      overRedisson,
    );
    await spring('Object a(RedisConnection c) { return c.info().get("redis_version"); }', overRedisson);
    await expectMarked({
      'A.java': `import io.lettuce.core.api.sync.RedisCommands;
        class A { String f(RedisCommands<String, String> c) { return c.info("stats"); } } // !warning:per-node-reply`,
    });
  });
});

describe('names that could not be worked out', () => {
  const severities = async (others: Record<string, string>) => {
    const code = `record Hold(String stock, String order) {} List<Hold> holds;
      void a() { for (Hold hold : holds) redis.opsForZSet().unionAndStore(hold.stock(), hold.order(), hold.stock()); }
      void b(long id) { String draft = UUID.randomUUID().toString(); redis.opsForHyperLogLog().union("seen:" + id, draft); }`;
    return (await found('cross-slot-command', springFiles(code, others))).map(({ severity }) => severity);
  };

  it('are errors where the code writes no tag and knows only one server', async () => {
    const remark = '/** Like user:{id}. */ class Order { public String toString() { return "Order{" + id + "}"; } }';
    expect(await severities({ ...ONE_SERVER, 'app/Order.java': remark })).toEqual(['error', 'error']);
  });

  it.each([
    { 'application.properties': 'spring.data.redis.cluster.nodes=a:1' },
    { ...ONE_SERVER, 'app/Names.java': 'class Names { String of(long id) { return "stock:{" + id + "}"; } }' },
    { ...ONE_SERVER, 'app/Names.java': 'class Names { static final String STOCK = "stock:{%d}"; }' },
  ])('stay warnings beside %o', async (others) => expect(await severities(others)).toEqual(['warning', 'warning']));

  it('are not told to take any one tag for a transaction', async () => {
    const { findings } = await jedis(`com.acme.Names names; void f(Jedis one) {
      Transaction t = one.multi(); t.del(names.token()); t.del(names.owner()); t.exec(); } // !error:unsupported-call`);
    expect(findings[0]?.fix).toMatch(
      /No tag is suggested.*\n.*\n.*give them that tag.* One node must be able to hold and serve all the keys of a tag/,
    );
  });
});

it('leaves out an uncalled wrapper whose annotations only document or wrap it', () =>
  spring(
    `@ApiOperation("Moves it") public void a(String key, int db) { redis.move(key, db); }
    @Transactional public void b(String x, String y) { redis.opsForZSet().unionAndStore(x, y, x); }
    @KafkaListener public void c(String x, String y) { redis.opsForZSet().unionAndStore(x, y, x); } // !warning:cross-slot-command`,
    { 'app/App.java': 'package app; @SpringBootApplication class App {} // !note:unread-file !note:topology-refresh' },
  ));

it('follows keys through setters, each call with the state that it saw', () =>
  jedis(
    `void a(String x, String y) { Name n = new Name(); n.setId(x); String first = n.text(); n.setId(y);
      jedis.rename(first, n.text()); } // !warning:cross-slot-command
    void b(String x) { Name n = new Name(); n.setId(x); String first = n.text(); n.setKind("old"); jedis.rename(first, n.text()); }
    void c(String x) { Pair p = new Pair(); p.setFrom("a:" + x); p.setTo("b:" + x);
      jedis.rename(p.getFrom(), p.getTo()); } // !error:cross-slot-command
    void d(String x) { Pair p = new Pair(); p.setFrom("a:{" + x + "}"); p.setTo("b:{" + x + "}"); jedis.rename(p.getFrom(), p.getTo()); }
    void e(com.acme.User u, String heir) { String first = "a:{" + u.getId() + "}"; u.setId(heir);
      jedis.rename(first, "b:{" + u.getId() + "}"); } // !error:cross-slot-command
    void f(com.acme.User u, boolean b) { String first = "a:{" + u.getId() + "}"; u.setAge(1); if (b) u.setName("x");
      jedis.rename(first, "b:{" + u.getId() + "}"); }
    void g(Pair p, boolean b) { String first = "a:{" + p.getFrom() + "}"; if (b) p.setTo("x");
      jedis.rename(first, "b:{" + p.getFrom() + "}"); }
    void h(Name n, boolean b) { String first = n.text(); if (b) n.setKind("x"); jedis.rename(first, n.text()); }`,
    {
      'app/Pair.java': 'package app; @lombok.Data class Pair { String from; String to; }',
      'app/Name.java': `package app; class Name { String id; String kind = "cart"; String text() { return kind + ":{" + id + "}"; }
        void setId(String id) { this.id = id; } void setKind(String kind) { this.kind = kind; } }`,
    },
  ));

describe('a key that a script takes from ARGV', () => {
  const LUA = `"local n = redis.call('ZCARD', ARGV[1]) return redis.call('SET', ARGV[2], n + ARGV[3])"`;

  it.each([
    ['List.of("q:" + id), List.of("q:" + id, "q:" + id, "1")', ''],
    ['1, "q:" + id, "q:" + id, "q:" + id, "1"', ''],
    ['List.of("q:{" + id + "}"), List.of("q:{" + id + "}", "n:{" + id + "}", "1")', '!warning:undeclared-script-key'],
    ['List.of(name), List.of(name, name + "_size", "1")', '!warning:undeclared-script-key'],
    ['List.of("q:" + id), List.of("q:" + id, "n:" + id, "1")', '!error:undeclared-script-key'],
    ['List.of("q:" + id), rest', '!error:undeclared-script-key'],
  ])('is judged by the arguments %s', (args, mark) =>
    jedis(`String name; List<String> rest; void f(long id) { jedis.eval(${LUA}, ${args}); } // ${mark}\n`),
  );

  it("passes in a file only if all of the file's calls repeat it in KEYS", async () => {
    const call = (name: string, key: string) =>
      `void ${name}(long id) { redis.execute(RedisScript.of(new ClassPathResource("pop.lua")), List.of("q:" + id), ${key}); }`;
    const lua = { 'pop.lua': "return redis.call('LPOP', ARGV[1])" };
    await spring(call('a', '"q:" + id'), lua);
    const both = springFiles(`${call('b', '"other"')}\n${call('a', '"q:" + id')}`, lua);
    expect(await found('undeclared-script-key', both)).toMatchObject([{ severity: 'error', file: 'pop.lua' }]);
  });
});

describe('advice', () => {
  it("keeps an id's stripes in different slots, unless a call needs them together", async () => {
    const fixFor = async (other: string) => {
      const { findings } = await jedis(`void f(long sku, int shardNo) {
        jedis.smove("free:" + sku + ":" + shardNo, ${other}, "x"); } // !error:cross-slot-command\n`);
      return findings[0];
    };
    const striped = await fixFor('"held:" + sku + ":" + shardNo');
    expect(striped?.fix).toContain('free:{<sku>:<shardNo>}, held:{<sku>:<shardNo>}.');
    expect(striped?.proxy?.rules).toEqual([]);
    expect((await fixFor('"held:" + sku'))?.fix).toContain('free:{<sku>}:<shardNo>, held:{<sku>}.');
  });

  it('for a loop says first that no reply may decide what it sends', async () => {
    const findings = await found(
      'call-per-key',
      springFiles(`void f(List<Long> ids) { for (Long id : ids) redis.opsForValue().get("a:" + id);
        for (Long id : ids) redis.opsForValue().set("a:" + id, "1", java.time.Duration.ofDays(1));
        for (Long id : ids) if (redis.opsForValue().decrement("a:" + id) < 0) return; }`),
    );
    const pipelined = expect.stringMatching(/If no reply or failure decides.*where they return null/);
    expect(findings.map(({ fix }) => fix)).toEqual([pipelined, pipelined, pipelined]);
  });

  it('to flush every primary says what else that empties', async () => {
    const build = { 'build.gradle': "implementation 'redis.clients:jedis:3.3.0'" };
    const { findings } = await jedis('void f(Jedis one) { one.flushDB(); } // !error:unsupported-call\n', build);
    expect(findings[0]?.fix).toContain('If the cluster holds no such data, send it');
  });

  it("on a timeout and a pool goes by the service's own calls", async () => {
    const module = (name: string, body: string) => ({
      [`${name}/pom.xml`]: pom('3.2.0')['pom.xml'].replace('>app<', `>${name}<`),
      [`${name}/src/main/resources/application.properties`]: 'spring.data.redis.cluster.nodes=a:1',
      [`${name}/src/main/java/${name}.java`]: `${SPRING} class ${name} { StringRedisTemplate redis; void f() { ${body}; } }`,
    });
    const { findings } = await audit([
      project({
        'pom.xml':
          '<project><artifactId>all</artifactId><modules><module>Gate</module><module>Worker</module></modules></project>',
        ...module('Gate', 'redis.opsForValue().get("a")'),
        ...module('Worker', 'redis.opsForList().leftPop("jobs", java.time.Duration.ofSeconds(30))'),
      }),
    ]);
    const of = (rule: string) => findings.filter((each) => each.rule === rule);
    expect(of('missing-timeout')).toMatchObject([
      { fix: expect.stringContaining('timeout: 3s') },
      { fix: expect.stringContaining('more than any wait, such as that at Worker/') },
    ]);
    expect(of('connection-pool')).toMatchObject([{ file: expect.stringMatching(/^Worker/) }]);
    expect(of('connection-pool')[0]?.places).toBeUndefined();
  });
});

describe('warnings', () => {
  it('on class names leave out a mapper of its own that writes none', async () => {
    await spring('Object f() { return new GenericJackson2JsonRedisSerializer(new com.acme.ObjectMapper()); }');
    await spring(`Object f() { var mapper = new com.acme.ObjectMapper();
      mapper.activateDefaultTyping(null); // !warning:class-names-in-json
      return new GenericJackson2JsonRedisSerializer(mapper); }`);
  });

  it("on a cache's values need a user of the cache", async () => {
    const count = async (user: string) => {
      const code = 'Object f() { return RedisCacheConfiguration.defaultCacheConfig(); }';
      return (
        await found('jdk-values', springFiles(code, { 'app/App.java': `@SpringBootApplication class App { ${user} }` }))
      ).length;
    };
    expect([await count(''), await count('@Cacheable("a") int f() { return 1; }')]).toEqual([0, 1]);
  });

  it('that call for one decision make one finding', async () => {
    const files = Object.fromEntries(
      ['A', 'B', 'C', 'D'].map((name) => [
        `app/${name}.java`,
        `${SPRING} class ${name} { StringRedisTemplate redis; Object json() { return RedisSerializer.json(); }
          @CacheEvict(value = "c", allEntries = true)
          void f(List<Long> ids) { for (Long id : ids) redis.hasKey("a:" + id);
          redis.opsForValue().multiGet(ids.stream().map(id -> "${name}:" + id).toList()); } }`,
      ]),
    );
    const { findings } = await audit([project({ ...pom('3.2.0'), ...files })]);
    expect(findings.map(({ rule, places }) => `${rule} ${places?.length}`).sort()).toEqual([
      'blocking-keys 3',
      'call-per-key 3',
      'class-names-in-json 3',
      'split-command 3',
    ]);
  });
});
