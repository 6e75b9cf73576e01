import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { formatAudit } from '../../src/tools/audit/text.js';
import { pom, project } from './project.js';

type Files = Record<string, string>;

const JEDIS = 'package app; import java.util.*; import redis.clients.jedis.*;';
const SPRING = `package app; import java.util.*; import org.springframework.data.redis.core.*;
  import org.springframework.data.redis.core.script.*;`;

const run = (files: Files) => audit([project(files)]);
const found = async (rule: string, files: Files) => (await run(files)).findings.filter((each) => each.rule === rule);
const inside = (directory: string, files: Files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${directory}/${name}`, text]));

describe('a field in a key', () => {
  async function keyWith(shelf: string, { use = 'shelf.name', other = '' } = {}) {
    const { findings } = await run({
      'Shelf.java': `package app; ${shelf}`,
      'Other.java': `package app; class Other { ${other} }`,
      'Books.java': `${JEDIS} class Books { JedisCluster jedis;
        void move(Shelf shelf, long id) { jedis.rename(${use} + ":new:" + id, ${use} + ":old:" + id); } }`,
    });
    return findings[0]?.keys?.[0];
  }

  it.each([
    'class Shelf { public String name; Shelf() { this(""); } Shelf(String name) { this.name = name; } }',
    'class Shelf { final String name; Shelf() { this("main"); } Shelf(String name) { this.name = name; } }',
    'class Shelf { public String name; Shelf() { name = "main"; } }',
    'class Shelf { public long name; Shelf() { name = 0; } }',
    'class Shelf { public String name = "main"; }',
    'class Shelf { public String name; void clear() { name = "none"; } }',
    'class Shelf { String name = "main"; void setName(String name) { this.name = name; } }',
    '@Data class Shelf { String name = "main"; }',
    '@Entity class Shelf { String name = "main"; }',
    'class Shelf { @JsonProperty String name = "main"; }',
    'class Base { public String name = "main"; } class Shelf extends Base {}',
  ])('is unknown if others choose it: %s', async (shelf) => {
    expect(await keyWith(shelf)).toBe('<name>:new:<id>');
  });

  it.each([
    ['String name = "main";', 'shelf.name', 'void f(Shelf one, String given) { one.name = given; }'],
    ['String name = "main";', 'shelf.name', 'Shelf f(String text) { return gson.fromJson(text, Shelf.class); }'],
    ['public static String name = "main";', 'Shelf.name', 'void f(String given) { Shelf.name = given; }'],
  ])('is unknown only if another file writes it: %s %s %s', async (field, use, other) => {
    expect(await keyWith(`class Shelf { ${field} }`, { use, other })).toBe('<name>:new:<id>');
    expect(await keyWith(`class Shelf { ${field} }`, { use })).toBe('main:new:<id>');
  });

  it('is what its maker passes, and unknown in an object that is made to be filled', async () => {
    const shelf = 'class Shelf { public String name; Shelf() { this(""); } Shelf(String name) { this.name = name; } }';
    expect(await keyWith(shelf, { use: 'new Shelf("top").name' })).toBe('top:new:<id>');
    expect(await keyWith(shelf, { use: 'new Shelf().name' })).toBe('<name>:new:<id>');
  });

  it.each([
    '@Data class Shelf { public final String name = "main"; }',
    '@Data class Shelf { @Value("$' + '{shelf.name:main}") public String name; }',
    '@Component class Shelf { final String name; Shelf(String name) { this.name = name; } Shelf() { this("main"); } }',
  ])('keeps a value that nothing else chooses: %s', async (shelf) => {
    expect(await keyWith(shelf)).toBe('main:new:<id>');
  });
});

describe("the proxy's answer for Redisson", () => {
  const using = (call: string, setup = '') => ({
    'Setup.java': `package app; import org.redisson.config.*; class Setup {
      void setUp(Config config) { config.useSingleServer().setAddress("redis://a:1")${setup}; } }`,
    'Work.java': `package app; import org.redisson.api.*; class Work { RedissonClient client;
      void work() { client.${call}; } }`,
  });
  const answerTo = async (rule: string, files: Files) => (await found(rule, files))[0]?.proxy;

  it('is yes for plain locks in database 0', async () => {
    expect(await answerTo('standalone-client', using('getLock("a").lock()'))).toMatchObject({ carries: 'yes' });
  });

  it.each(['getReadWriteLock("a").readLock().lock()', 'getSetMultimap("a").clear()'])(
    'names the flag and the place of %s',
    async (call) => {
      const answer = await answerTo('standalone-client', using(call));
      expect(answer).toMatchObject({ carries: 'unknown', flags: ['--trust-script all'] });
      expect(answer?.text).toContain('Work.java:2');
    },
  );

  it("does so for the starter's client, and not for another driver's", async () => {
    const files = { ...using('getReadWriteLock("a")'), 'application.properties': 'spring.data.redis.host=a' };
    const answers = async (more: Files) =>
      (await found('standalone-client', { ...files, ...more })).map(({ file, proxy }) => `${file} ${proxy?.carries}`);
    expect(await answers({ ...pom('3.2.0', 'redisson-spring-boot-starter'), 'Setup.java': '' })).toEqual([
      'application.properties unknown',
    ]);
    expect(await answers(pom('3.2.0', 'redisson'))).toEqual(['Setup.java unknown', 'application.properties yes']);
  });

  it('promises nothing in another database', async () => {
    const files = using('getLock("a").lock()', '.setDatabase(2)');
    expect(await answerTo('standalone-client', files)).toMatchObject({ carries: 'unknown' });
    expect(await answerTo('database', files)).toMatchObject({ carries: 'unknown', rules: ['<database 2>=db2:'] });
  });
});

describe('the block to paste', () => {
  const withStarter = (version: string) => ({
    'build.gradle': `dependencies { implementation 'org.redisson:redisson-spring-boot-starter:${version}' }`,
    'application.properties': 'spring.redis.host=a',
  });

  it("has the bean that keeps Redisson's reads on the primaries", async () => {
    expect(formatAudit(await run(withStarter('3.23.5')))).toMatch(
      /cluster\.nodes=.*\n.*@Configuration class.*\n@[\w.]*Bean\n[^}]*ReadMode\.MASTER/,
    );
  });

  it('is left out where the starter takes no such bean', async () => {
    expect((await run(withStarter('3.11.0'))).settings).toEqual([]);
  });
});

describe('modules of one Gradle build', () => {
  const build = (more = '') =>
    `dependencies {\n implementation 'org.springframework.boot:spring-boot-starter-data-redis'\n ${more} }`;
  const having = (dependency: string) => ({
    'build.gradle': "project(':shop') {\n}\nproject(':edge') {\n}",
    'shop/build.gradle': build(dependency),
    'shop/src/main/java/Shop.java': `${SPRING} @SpringBootApplication class Shop { StringRedisTemplate redis;
      @GetMapping void get() { redis.delete("a"); } }`,
    'edge/build.gradle': build(),
    'edge/src/main/java/Edge.java': `package edge; import org.springframework.data.redis.connection.lettuce.*;
      class Edge { @Bean Object factory() { return new LettuceConnectionFactory("a", 1); } }`,
  });

  it('lack an address though another module has a client', async () => {
    expect((await run(having(''))).summary.unseen).toMatchObject([{ kind: 'settings' }]);
  });

  it.each(["project(':edge')", "project(path: ':edge')"])('have the client of %s', async (module) => {
    expect((await run(having(`implementation ${module}`))).summary.unseen).toEqual([]);
  });
});

describe('a local pool', () => {
  const asking = (body: string) => ({
    'Probe.java': `${JEDIS} import org.apache.commons.io.IOUtils; class Probe { String check() {
      JedisPool pool = new JedisPool("a", 1);
      try (Jedis one = pool.getResource()) { ${body} } finally { IOUtils.closeQuietly(pool); } } }`,
  });

  it('is no break if it only sends INFO', async () => {
    const { findings } = await run(asking('return one.info("server");'));
    expect(findings).toMatchObject([{ rule: 'per-node-reply', severity: 'note' }]);
  });

  it.each(['one.info(); return one.get("k");', 'one.info(); keep(pool);', 'one.info(); pool.getResource().get("k");'])(
    'is one if it may do more, and what closes it is not to blame: %s',
    async (body) => {
      const [finding] = await found('standalone-client', asking(body));
      expect(finding?.fix).toMatch(/use one JedisCluster/);
    },
  );
});

describe('the caveat on JDK-serialized keys', () => {
  const jdk = { 'Setup.java': `${SPRING} class Setup { @Bean Object template() { return new RedisTemplate<>(); } }` };
  const calling = (type: string) => ({
    'Cart.java': `${SPRING} class Cart { ${type} redis; DefaultRedisScript<Long> script;
      void buy(long userId) { redis.execute(script, List.of("cart:" + userId, "order:" + userId)); } }`,
  });
  const textFor = async (files: Files) => (await found('cross-slot-script', files))[0]?.proxy?.text;

  it('is only for a template that may serialize them', async () => {
    const plain = /^It carries this with --rename [^.]*\.$/;
    const build = pom('3.2.0');
    const cart = calling('RedisTemplate<String, Object>');
    expect(await textFor({ ...jdk, ...cart })).toContain('<jdk-serialized>');
    expect(await textFor({ ...jdk, ...calling('StringRedisTemplate') })).toMatch(plain);
    expect(await textFor({ ...inside('a', { ...build, ...jdk }), ...inside('b', { ...build, ...cart }) })).toMatch(
      plain,
    );
  });
});

it.each([
  ['findByOwner', 0],
  ['findByOwnerAndKind', 1],
])("knows a Spring Data repository's query by one property: %s", async (method, notes) => {
  const files = {
    'TokenRedisRepository.java': `package app; import org.springframework.data.repository.CrudRepository;
      interface TokenRedisRepository extends CrudRepository<Token, Long> { Token ${method}(long owner); }`,
    'Login.java': `${SPRING} class Login { TokenRedisRepository tokenRedisRepository;
      Object of(long id) { return tokenRedisRepository.${method}(id); } }`,
  };
  expect(await found('unresolved-call', files)).toHaveLength(notes);
});

describe('a script that is injected by its type', () => {
  const bean = (name: string, type: string) =>
    `@Bean RedisScript<${type}> ${name}() { return RedisScript.of("return redis.call('GET', KEYS[1])", ${type}.class); }`;
  const having = (own: string) => ({
    'a/src/main/java/Own.java': `${SPRING} class Own { ${own} }`,
    'b/src/main/java/Far.java': `${SPRING} class Far { ${bean('far', 'Long')} }`,
    'a/src/main/java/Use.java': `${SPRING} class Use { StringRedisTemplate redis; RedisScript<Long> script;
      void use() { redis.execute(script, List.of("a")); } }`,
  });

  it("is its module's only bean of that type", async () => {
    expect(await found('unresolved-script', having(bean('count', 'Long') + bean('name', 'String')))).toEqual([]);
  });

  it('stays undecided among several', async () => {
    expect(await found('unresolved-script', having(bean('count', 'Long') + bean('size', 'Long')))).toHaveLength(1);
  });
});

it('first says to pass in KEYS a key that a script spells out', async () => {
  const [finding] = await found('undeclared-script-key', {
    'next.lua': "return redis.call('INCR', 'counter')",
  });
  expect(finding?.fix).toMatch(/^If it is the script's only key, [^.]*, pass it in KEYS\./);
});
