// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the fixtures are source code
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { expectMarked, manifest, pom, project } from './project.js';

const IOREDIS = "import { Cluster, Redis } from 'ioredis'; declare const env; const kv = new Cluster([]);";
const BROKEN = `${IOREDIS} kv.del('a', 'b');`;
const SPRING =
  'import java.util.*; import org.springframework.data.redis.core.*; import org.springframework.data.redis.connection.*;';
const node = (body: string, others = {}) =>
  expectMarked({ ...manifest({ ioredis: '5.4.1', bullmq: '5.20.0' }), 'app.ts': `${IOREDIS}\n${body}`, ...others });
const java = (body: string, others = {}) =>
  expectMarked({
    ...pom('3.3.0'),
    'App.java': `${SPRING} class App { StringRedisTemplate store; ${body}\n}`,
    ...others,
  });

describe('a choice between a cluster and one server', () => {
  it('excuses only the standalone client that a cluster client can replace', () =>
    node(`
      export function open(many) { return many ? new Cluster([]) : new Redis(); }
      export function sessions(host) { if (host) return new Redis(host); } // !error:standalone-client
      let lazy;
      export function shared() { if (!lazy) lazy = new Redis(); return lazy; } // !error:standalone-client
      function sharded() { return new Cluster([]); }
      export function pick(hosts) { if (hosts.length > 1) return sharded(); return new Redis(); }`));

  it('follows the choice into functions that only one side calls', () =>
    node(`
      const single = () => new Redis({ db: 2 });
      function both() { return new Redis(); } // !error:standalone-client
      export function open() { if (env.MODE === 'cluster') return new Cluster([]); both(); return single(); }
      export const other = () => both();`));

  it('reads conditions with several parts, and cases', () =>
    java(`void f(Settings p, Mode mode, boolean fast) {
        if (p.getCluster() != null && !p.getCluster().getNodes().isEmpty()) store.delete("a");
        else store.rename("a", "b");
        if (p.getCluster() == null || CollectionUtils.isEmpty(p.getCluster().getNodes())) store.rename("a", "b");
        if (p.isCluster() && fast) store.delete("a");
        else store.rename("a", "b"); // !error:lossy-emulation
        switch (mode) {
          case SINGLE: store.rename("a", "b"); break;
          case CLUSTER:
          case PROXY: store.rename("a", "b"); break; // !error:lossy-emulation
          default: store.rename("a", "b");
        }
      }`));

  it('is not fooled by other clusters, or by code that refuses one', () =>
    node(`export function f(cluster, clusterId) {
        if (cluster.isPrimary) cluster.fork(); else kv.del('a', 'b'); // !error:cross-slot-command
        if (!clusterId) kv.del('a', 'b'); // !error:cross-slot-command
        if (env.REDIS_CLUSTER) throw new Error('not supported');
        return new Redis(); // !error:standalone-client
      }`));

  it('knows beans that a condition on their class chooses between', () =>
    expectMarked({
      'Many.java': `${SPRING} @Profile("live") class Many { @Bean Object c() { return new RedisClusterConfiguration(); } }`,
      'One.java': `${SPRING} @Profile("!live") class One { @Bean Object c() { return new RedisStandaloneConfiguration(); } }`,
      'Always.java': `${SPRING} class Always { @Bean Object c() { return new RedisStandaloneConfiguration(); } } // !error:standalone-client`,
    }));

  it("takes a queue's prefix from the cluster's side, and a worker's name from its queue", () =>
    node(`import { Queue, Worker } from 'bullmq';
      function prefix() { if (env.CLUSTER === 'true') return '{jobs}'; return env.PREFIX; }
      new Queue('a', { prefix: prefix() });
      new Worker(new Queue('{b}').name, run, {});
      const plain = new Queue('c'); // !error:untagged-queue
      new Worker(plain.name, run, {}); // !error:untagged-queue`));
});

describe('keys that a condition chooses', () => {
  const KEY = "function key(id, kind) { if (!kind) return 'a:' + id; return 'b:' + id; }";

  it('follow the constants that their builder is given', () =>
    node(`${KEY}
      export const two = (id) => kv.del(key(id), key(id, 'old')); // !error:cross-slot-command
      export const one = (id) => kv.multi().set(key(id, 'old'), 1).expire(key(id, 'old'), 9).exec();`));

  it('are one key only if one condition chooses them', () =>
    node(`${KEY}
      export const apart = (id, x, y) => kv.rename(key(id, x.kind), key(id, y.kind)); // !warning:cross-slot-command
      export const alike = (id, x) => kv.multi().del(key(id, x.kind)).incr(key(id, x.kind)).exec();`));

  it('are several if a loop chooses in each turn', () =>
    node(`const NAMES = ['a', 'b'];
      export function tally(votes, isFinal) {
        const each = kv.multi(); // !error:cross-slot-transaction
        for (const vote of votes) each.incr(vote.yes ? 'yes' : 'no');
        const once = kv.multi();
        for (const vote of votes) once.sadd(isFinal ? 'final' : 'draft', vote);
        const byIndex = kv.pipeline(); // !error:cross-slot-pipeline
        for (let i = 0; i < NAMES.length; i++) byIndex.get(NAMES[i]);
      }`));
});

describe('keys', () => {
  it('change with a cursor, and are many after a split', () =>
    java(`void f(ResultSet rows, Row row) { List<String> keys = new ArrayList<>();
      while (rows.next()) keys.add("day:" + rows.getString(1));
      store.opsForHyperLogLog().size(keys.toArray(new String[0])); // !error:cross-slot-command
      store.opsForHyperLogLog().size(lookUp().split(",")); } // !warning:cross-slot-command`));

  it("change in a library's iterator, and are read through the patterns of SORT", () =>
    node(`import _ from 'lodash';
      export function f(scores) {
        const all = kv.pipeline(); // !error:cross-slot-pipeline
        _.forOwn(scores, (score, id) => all.set('score:' + id, score));
        kv.mget(_(scores).uniq().map((id) => 'user:' + id).value()); // !error:cross-slot-command
        kv.sort('ids', 'BY', 'weight:*'); // !error:cross-slot-command
        kv.sort('ids', 'BY', 'nosort', 'GET', '#');
      }`));

  it('are spelled by toString, also through a builder that a helper fills', () =>
    java(
      `void f(String a, String b) {
        store.rename("s:" + new Spot(a, b), "s:" + new Spot(b, a)); // !error:lossy-emulation
        store.rename("{" + new Spot(a, b) + "}1", "{" + new Spot(a, b).toString() + "}2");
      }`,
      {
        'Spot.java': `record Spot(String x, String y) {
          public String toString() { var out = new StringBuilder(); put(out, x); put(out, y); return out.toString(); }
          void put(StringBuilder out, String part) { out.append(part).append('/'); } }`,
      },
    ));

  it('can be byte arrays, each of which is one key', () =>
    java(`byte[] pad(byte[] id) { byte[] all = new byte[id.length + 4]; System.arraycopy(id, 0, all, 4, id.length); return all; }
      void f(RedisConnection c, byte[] a, byte[] b) {
        c.del(pad(a));
        c.del(pad(a), pad(b)); // !warning:split-command
      }`));

  it('have no constant tag because a guard returns a constant', () =>
    node(`function lane(id, lanes) { if (lanes === 1) return 0; return hash(id) % lanes; }
      function owner(user) { if (!user) return 'anonymous'; return user.id; }
      export const f = (id, n, user) => [kv.incr(\`a:{\${lane(id, n)}}:\${id}\`), kv.incr(\`b:{\${owner(user)}}:\${id}\`)];`));

  it("have a constant tag that an enum builds, or a cache's name", () =>
    java('void f(long id) { store.delete(Area.GOODS.prefix() + id); } // !warning:constant-hash-tag', {
      'Area.java': 'enum Area { GOODS; String prefix() { return "{" + this.name() + "}_"; } }',
      'Shelf.java': `class Shelf {
        @Cacheable("{shelf}") Object a(long id) { return null; } // !warning:constant-hash-tag
        @Cacheable(cacheNames = {"plain"}) Object b(long id) { return null; } }`,
    }));
});

describe('calls', () => {
  it("are found on Spring's script executor, its factories and its bound sets", () =>
    expectMarked({
      ...pom('3.3.0'),
      'App.java': `${SPRING} import org.springframework.data.redis.core.script.*;
        import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
        class App { ScriptExecutor<String> scripts; LettuceConnectionFactory factory; StringRedisTemplate store;
          void f() { scripts.execute(RedisScript.of("return redis.call('rename', KEYS[1], KEYS[2])"), List.of("a", "b")); // !error:cross-slot-script
            factory.getConnection().multi(); // !error:unsupported-call
            store.boundSetOps("a").diffAndStore("b", "c"); } } // !error:lossy-emulation`,
    }));

  it("are found in a callback that a library hands Jedis, and the library's own call is undecided", () =>
    expectMarked({
      'App.java': `import com.acme.jedis.RedisDelegate; class App { RedisDelegate redisDelegate; void f() {
        redisDelegate.with(c -> { // !note:unresolved-call
          c.sinterstore("a", "b"); }); } } // !error:cross-slot-command`,
    }));

  it('are found on a client that is known by where it came from', () =>
    node(`export async function f(app, req, mailQueue) {
      const { redis: db } = app;
      await db.rename('a', 'b'); // !error:cross-slot-command
      await req.app.get('redis').del('a', 'b'); // !error:cross-slot-command
      await app.redis.get('sessions').del('a', 'b'); // !error:cross-slot-command
      await (await mailQueue.client).del('a', 'b'); // !error:cross-slot-command
      (await db.get('a')).sort();
    }`));

  it('are found under other names, and in other forms', () =>
    node(`const several = promisify(kv.mget).bind(kv);
      export const f = () => several(['a', 'b']); // !error:cross-slot-command
      kv.sendCommand(new Redis.Command('del', ['a', 'b'])); // !error:cross-slot-command
      kv.smembers('tags', (_, result) => kv.del(result)); // !warning:cross-slot-command`));

  it('are undecided where a batch leaves sight', () =>
    node(`export function f(plugin) { const tx = kv.multi().incr('a');
        plugin.addTo(tx); } // !note:unresolved-call
      export class Buffered { pending = kv.pipeline();
        add(id) { this.pending.incr('n:' + id); } } // !note:unresolved-call`));

  it('go to the implementation that uses Redis, not to one that speaks of it', () =>
    java('Mover mover; void f() { mover.move("a", "b"); } // !error:lossy-emulation', {
      'Mover.java': 'interface Mover { void move(String from, String to); }',
      'MoverInMemory.java':
        '/** Unlike Redis. */ class MoverInMemory implements Mover { public void move(String a, String b) {} }',
      'z/Stored.java': `${SPRING} class Stored implements Mover { StringRedisTemplate store;
        public void move(String from, String to) { store.rename(from, to); } } // !error:lossy-emulation`,
    }));

  it("are found on Spring's sets that stand for a key", () =>
    expectMarked({
      ...pom('3.3.0'),
      'App.java': `${SPRING} import org.springframework.data.redis.support.collections.*;
        import org.springframework.data.redis.core.query.*; class App { StringRedisTemplate store;
          RedisSet<String> set(String key) { return new DefaultRedisSet<>(key, store); }
          void f(String id) { set("a:" + id).intersectAndStore(set("b:" + id), "c"); // !error:lossy-emulation
            set("a:{" + id + "}").intersectAndStore(set("b:{" + id + "}"), "c:{" + id + "}");
            store.sort(SortQueryBuilder.sort("ids").get("name:*").build()); } } // !error:cross-slot-command`,
    }));

  it('are undecided if only a name says that they go to each node, and a wrapped connection is no new client', () =>
    expectMarked({
      'App.java': `import redis.clients.jedis.*; class App { JedisCluster cluster;
        void keys(Jedis node) { node.scan("0"); } // !note:unresolved-call
        Jedis of(int slot) { return new Jedis(cluster.getConnectionFromSlot(slot)); } }`,
    }));

  it('are followed into a package with capitals in its name, and to a wrapper named like a method of maps', () =>
    expectMarked({
      ...pom('3.3.0'),
      'Pairs.java': `package shop.V2.data; ${SPRING} public class Pairs { StringRedisTemplate kv;
        public void put(String from, String to) { kv.rename(from, to); } } // !error:lossy-emulation`,
      'App.java': `package shop.V2;\nimport shop.V2.data.Pairs; class App { Pairs pairs;
        void f() { pairs.put("a", "b"); } } // !error:lossy-emulation`,
    }));

  it('are found on a client from an index, also under a new name', () =>
    expectMarked({
      'db/first.ts': `${IOREDIS} export { kv };`,
      'db/second.ts': `${IOREDIS} export default kv;`,
      'db/index.ts': "export * from './first'; export { default as other } from './second';",
      'a.ts': "import { kv } from './db'; kv.del('a', 'b'); // !error:cross-slot-command",
      'b.ts': "import { other } from './db'; other.del('a', 'b'); // !error:cross-slot-command",
    }));

  it('to a wrapper are undecided if their receiver is unknown, however well other callers do', () =>
    node(`export const cache = { dropAll: (keys) => kv.del(...keys) }; // !error:cross-slot-command
      export const known = (id) => cache.dropAll(['a:{' + id + '}', 'b:{' + id + '}']);
      export const unknown = (context) => context.cache.dropAll(['a', 'b']); // !note:unresolved-call !error:cross-slot-command
      export const tagged = (context) => context.cache.dropAll(['{a}1', '{a}2']); // !note:unresolved-call`));

  it('are found beside a copy constructor', () =>
    java('void f(Page page) { store.rename("a:" + page.getTitle().trim(), "b"); } // !error:lossy-emulation', {
      'Page.java':
        'class Page { String title; Page(Page other) { title = other.getTitle(); } String getTitle() { return title; } }',
    }));

  it('are found on a client that a registry gives out by its class', () =>
    java('void f() { Parts.ALL.find(StringRedisTemplate.class).rename("a", "b"); } // !error:lossy-emulation', {
      'Parts.java': 'enum Parts { ALL; Map<Class, Object> all; <T> T find(Class<T> c) { return (T) all.get(c); } }',
    }));

  it('reach one node if they give a command by name', () =>
    java('void f(RedisConnection c) { c.execute("FLUSHALL"); } // !error:single-node-command'));

  it('are found beside a class whose constructor takes one of its kind', () =>
    node(`class Row { constructor(from: Partial<Row>) { for (const [k, v] of Object.entries(from)) this[k] = v; } }
      export const f = (row: Row) => kv.del('a' + row.id, 'b' + row.id); // !error:cross-slot-command`));

  it('run whole scripts, not their pieces', () =>
    node(`const START = "local a, b = KEYS[1], KEYS[2] redis.call('ping') ";
      const REST = "redis.call('incr', a) return redis.call('incr', b)";
      kv.defineCommand('both', { numberOfKeys: 2, lua: START + REST });
      const lua = (o) => \`\${o.ttl ? \`redis.call('expire', KEYS[1], \${o.ttl})\` : ''} return redis.call('get', KEYS[1])\`;
      kv.eval(lua({}), 1, 'a');`));

  const kit = (mark: string) => `${SPRING} class Kit { StringRedisTemplate t;
    void used(String a, String b) { t.rename(a, b); }
    void unused(String a, String b) { t.rename(a, b); } // ${mark}
    void vague(String a, String b) { t.renameIfAbsent(a, b); } // !warning:lossy-emulation
    @PostMapping void routed(String a, String b) { t.rename(a, b); } // !warning:lossy-emulation
  }`;

  it.each([
    ['an application', '@SpringBootApplication', '', 1],
    ['a library', '', '!warning:lossy-emulation', 0],
  ])('in a wrapper without callers, in %s', async (_, annotation, mark, uncalledWrappers) => {
    const { summary } = await expectMarked({
      'Kit.java': kit(mark),
      'Main.java': `${annotation} class Main { Kit kit; @Scheduled void f() { kit.used("{a}", "{a}b"); lookUp(k -> k.vague("a", "b")); } }`,
    });
    expect(summary).toMatchObject({ uncalledWrappers });
  });
});

describe('files', () => {
  it('are read if Git tracks them, whatever it ignores', async () => {
    const root = project({ 'kept/a.ts': BROKEN, 'application-live.yml': 'spring.data.redis.database: 3' });
    execFileSync('git', ['init', '-q'], { cwd: root });
    execFileSync('git', ['add', '.'], { cwd: root });
    writeFileSync(join(root, '.gitignore'), 'kept/\napplication-*.yml');
    writeFileSync(join(root, 'kept/built.ts'), BROKEN);
    expect((await audit([root])).findings.map(({ file }) => file)).toEqual(['application-live.yml', 'kept/a.ts']);
  });

  it('are left out as tests by their directory or their content, and not by a word in their name', () =>
    expectMarked({
      'src/__e2e__/a.ts': BROKEN,
      'integration-tests/a.ts': BROKEN,
      'src/cart-test.ts': `${BROKEN}\ndescribe('cart', () => {});`,
      'src/ab-test.ts': `${BROKEN} // !error:cross-slot-command`,
      'src/ab-tests/a.ts': `${BROKEN} // !error:cross-slot-command`,
    }));

  it('are parsed behind an index only if they may have the name that is asked for', async () => {
    const { summary } = await node(
      "import { first, second } from './lib'; kv.del(first, second); // !error:cross-slot-command",
      {
        'lib/index.ts': "export * from './deep'; export * from './other';",
        'lib/deep.ts': "export * from './names'; const x = 'b'; export { x as second };",
        'lib/names.ts': "export const first = 'a';",
        'lib/other.ts': 'export const third = first;',
      },
    );
    expect(summary.files.parsed).toBe(4);
  });

  it('are missed for their size only if they name Redis', () =>
    expectMarked({
      'bundle.js': ' '.repeat(2 ** 20 + 1),
      'server.js': `${BROKEN} // !note:unread-file\n${' '.repeat(2 ** 20)}`,
    }));

  it('may use recent syntax', async () => {
    await node(`export type * from './rows'; let onChange: (string) => void;
      const rows = await sql<{ f: () => void }[]>\`select 1\`, html = \`a<b>\`;
      kv.del('a', 'b'); // !error:cross-slot-command`);
    await java(`void f(Object o) {
      if (o instanceof Shape.Box(final Side side)) store.rename("a", "b"); // !error:lossy-emulation
      switch (o) { case Dot _, Line _ -> {} case final Shape.Ring r -> {} } }`);
  });
});

describe('builds', () => {
  it("take Boot's version from Boot's own artifacts only", () =>
    expectMarked({
      'pom.xml': `<project><properties><spring-boot.version>3.2.0</spring-boot.version></properties><dependencies><dependency>
        <groupId>org.other</groupId><artifactId>spring-boot-extras</artifactId><version>2.1.0</version>
        </dependency></dependencies></project>`,
      'application.yml': 'spring.data.redis.password: x',
    }));

  it('leave the driver and the beans open if a dependency brings them', () =>
    expectMarked({
      'pom.xml': `${pom('3.3.0', 'jedis')['pom.xml'].replace('spring-boot-starter-data-redis', 'acme-redis')} <!-- !note:unread-file -->`,
      'App.java': `${SPRING} class App { RedisTemplate redisTemplate;
        void f() { redisTemplate.executePipelined((RedisCallback<Object>) c -> null); }
        @CacheEvict(value = "a", allEntries = true) void g() {} } // !warning:blocking-keys`,
    }));

  it("do not take Boot 4's master and replicas for a cluster", async () => {
    const root = project({ ...pom('4.0.0'), 'application.yml': 'spring.data.redis.masterreplica.nodes: [a, b]' });
    expect((await audit([root])).findings.map(({ rule }) => rule)).toContain('standalone-client');
  });
});
