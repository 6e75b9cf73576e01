import { expect, it } from 'vitest';
import { expectMarked, manifest, pom } from './project.js';

const IOREDIS = manifest({ ioredis: '5.4.1' });
const CLIENT = "import { Cluster } from 'ioredis'; const redis = new Cluster([]);";
const SPRING = 'import java.util.*; import org.springframework.data.redis.core.*;';

it('works out a key that a loop over its parts builds', async () => {
  const { findings } = await expectMarked({
    ...pom('3.3.0'),
    'Stock.java': `${SPRING} class Stock { StringRedisTemplate redis;
      static String name(Object... parts) {
        StringBuilder made = new StringBuilder();
        for (int n = 0; n < parts.length; n++) { made.append(parts[n]); if (n < parts.length - 1) made.append("/"); }
        return made.toString(); }
      void take(long skuId) {
        redis.opsForZSet().unionAndStore(name("left", skuId), name("held", skuId), name("all", skuId)); // !error:cross-slot-command
        redis.opsForZSet().unionAndStore(name("{a", skuId, "}x"), name("{a", skuId, "}y"), name("{a", skuId, "}z"));
      } }`,
  });
  expect(findings[0]?.fix).toContain('left/{<skuId>}, held/{<skuId>}, all/{<skuId>}');
});

it('takes an id at the start of a key for an id, but not that of a deployment', async () => {
  await expectMarked({
    ...IOREDIS,
    'a.ts': `${CLIENT}
      export const f = (user) => redis.del(user.tenantId + ':a', user.tenantId + ':b'); // !error:cross-slot-command
      export const g = (app) => redis.del(app.instanceId + ':a', app.instanceId + ':b'); // !warning:cross-slot-command`,
  });
});

it('lists both wrappers that one line of a caller leads to', async () => {
  await expectMarked({
    ...IOREDIS,
    'a.ts': `${CLIENT}
      const read = (base) => redis.pipeline().get(base + ':a').get(base + ':b').exec(); // !error:cross-slot-pipeline
      const write = (base) => redis.pipeline().incr(base + ':a').incr(base + ':b').exec(); // !error:cross-slot-pipeline
      const both = async (base) => { await read(base); await write(base); };
      export const count = () => both('visits'); // !error:cross-slot-pipeline`,
  });
});

it('warns of a split deletion if the code does not limit its keys', async () => {
  const { findings } = await expectMarked({
    ...pom('3.3.0'),
    'Pages.java': `${SPRING} class Pages { StringRedisTemplate redis;
      void byIndex() { redis.delete(redis.opsForSet().members("pages")); } // !warning:split-command
      void byPattern() { Set<String> all = redis.keys("page:*"); // !warning:blocking-keys
        redis.delete(all); } // !warning:split-command
      void few(long id) { redis.delete(List.of("page:" + id, "title:" + id)); } // !note:split-command
    }`,
  });
  expect(findings.filter(({ aside }) => !aside).map(({ line }) => line)).toEqual([2, 4, 5]);
});

it("judges the transactions of a dependency's wrapper of Jedis, and leaves its other calls undecided", async () => {
  const { findings } = await expectMarked({
    'Logins.java': `import com.acme.JedisKit; import com.acme.Tx;
      class Logins { JedisKit jedisKit;
        void end(String id) {
          Tx tx = jedisKit.beginTransaction(); // !error:unsupported-call
          tx.del("login:" + id).del("seen:" + id).exec();
          jedisKit.mget("a", "b"); // !note:unresolved-call
        } }`,
  });
  expect(findings[0]?.keys).toEqual(['login:<id>', 'seen:<id>']);
});

it.each([
  ['default.js', 'module.exports = { store: { db: 0, host: "a" }, other: 0 };', 'config.store.db'],
  ['default.json', '{ "store": { "db": 0 }, "other": 0 }', "config.get('store.db')"],
])('reads the settings of the config package from %s and production.json', async (name, text, setting) => {
  const { findings } = await expectMarked({
    ...IOREDIS,
    [`config/${name}`]: text,
    'config/production.json': '{ "store": { "db": 4 } }',
    'src/a.js': `import config from 'config'; import Redis from 'ioredis';
      new Redis({ db: ${setting} }); // !error:standalone-client !error:database
      new Redis({ db: config.other }); // !error:standalone-client
      new Redis({ db: config.unset }); // !error:standalone-client !note:database`,
  });
  expect(findings.find(({ rule }) => rule === 'database')?.message).toContain('Database 4');
});

it("finds the clients in Spring's XML, but not in its comments", async () => {
  await expectMarked({
    'pool.xml': `<bean id="pool" class="redis.clients.jedis.JedisPool"> <!-- !error:standalone-client !error:database !note:unread-file -->
        <constructor-arg name="database" value="3"/></bean>
      <!-- <bean class="redis.clients.jedis.JedisCluster"/> -->`,
    'cluster.xml': `<!-- <bean class="redis.clients.jedis.JedisPool"/> !note:unread-file -->
      <bean id="nodes" class="org.springframework.data.redis.connection.RedisClusterConfiguration"/>
      <bean class="org.springframework.data.redis.connection.jedis.JedisConnectionFactory"><constructor-arg ref="nodes"/></bean>`,
  });
});

it('knows the libraries that make a client or load a script themselves', async () => {
  await expectMarked({
    ...IOREDIS,
    'module.ts': `import { RedisModule } from '@liaoliaots/nestjs-redis'; import Bull from 'bull';
      RedisModule.forRootAsync({}); // !error:standalone-client
      export const open = (settings) => new Bull('{mail}', { redis: settings.get('redis') }); // !error:standalone-client`,
    'limit.ts': `${CLIENT} import { RedisStore } from 'rate-limit-redis';
      new RedisStore({ sendCommand: (...args) => redis.call(...args) }); // !error:single-node-command !note:unresolved-call`,
    'events.ts': `${CLIENT} import { RedisPubSub } from 'graphql-redis-subscriptions';
      new RedisPubSub({ connection: { host: 'a' } }); // !warning:standalone-client`,
  });
});

it('does not have a queue renamed whose unseen options may be those with a tag', async () => {
  await expectMarked({
    ...IOREDIS,
    'options.ts': "import type { QueueOptions } from 'bull'; export const shared: QueueOptions = { prefix: '{jobs}' };",
    'task.ts': `import Bull from 'bull';
      export const open = (options) => new Bull('mail', options); // !note:untagged-queue`,
  });
});

it("reads Spring's settings in a file of any name, and takes an environment's directory for a profile", async () => {
  const nodes = 'spring:\n  # shared\n\n  data:\n    redis:\n      cluster.nodes: a:1';
  const build = pom('3.3.0', 'redisson-spring-boot-starter');
  await expectMarked({
    ...build,
    'Reads.java': `class Reads { RedissonAutoConfigurationCustomizer onPrimaries() {
      return config -> config.useClusterServers().setReadMode(ReadMode.MASTER); } }`,
    'src/main/resources/dev/base.yaml': 'spring.data.redis.host: a',
    'src/main/resources/prod/base.yaml': `${nodes}\n      database: 2 # !error:database`,
    'compose.yaml': 'spring:\n  image: app\nservices:\n  redis:\n    host: a',
  });
  await expectMarked({ ...build, 'export/shared.properties': 'spring.data.redis.host=a !error:standalone-client' });
});

it('leaves out the scripts that a Java application serves to browsers', async () => {
  await expectMarked({ 'src/main/resources/static/editor.js': 'redis.select(range); redis.mget(a, b);' });
});

it('knows that a key builder was given no further parts', async () => {
  const { findings } = await expectMarked({
    ...IOREDIS,
    'a.ts': `${CLIENT}
      const long = (name, ...more) => name + (more.length > 0 ? ':' + more.join(':') : '');
      const short = (name, ...more) => (more.length ? name + ':' + more.join(':') : name);
      export const f = () => redis.rpoplpush(long('todo'), short('doing')); // !error:cross-slot-command`,
  });
  expect(findings[0]?.keys).toEqual(['todo', 'doing']);
});

it('follows methods that a loop fills in, and keys from a module block', async () => {
  await expectMarked({
    ...IOREDIS,
    'a.ts': `${CLIENT} module Names { export function of(kind: string, id: string) { return kind + ':' + id; } }
      class Promised { del: Function = null; hget: Function = null;
        constructor(raw) { for (const name in this) this[name] = wrap(raw[name]); } }
      const store = new Promised(redis);
      export const read = (id) => store.hget(Names.of('a', id), 'x');
      export const drop = (id) => store.del(Names.of('a', id), Names.of('b', id)); // !error:cross-slot-command`,
  });
});

it('says which tag the script in place of a refused transaction needs, or that there is none', async () => {
  const transaction = (first: string, second: string) =>
    `redis.multi(); redis.opsForValue().increment(${first}); redis.opsForValue().increment(${second}); redis.exec();`;
  const { findings } = await expectMarked({
    ...pom('3.3.0'),
    'Likes.java': `${SPRING} class Likes { StringRedisTemplate redis;
      void f(long postId) { ${transaction('"up:" + postId', '"all:" + postId')} } // !error:unsupported-call
      void g(long postId, long userId) { ${transaction('"post:" + postId', '"user:" + userId')} } // !error:unsupported-call
    }`,
  });
  expect(findings[0]?.fix).toContain('up:{<postId>}, all:{<postId>}');
  expect(findings[1]?.fix).toMatch(
    /No tag is suggested.*\.\nIf the work need not be atomic, send the commands one by one/,
  );
});

it('offers a tag only with its cost for a script that has a fixed name among its keys', async () => {
  const { findings } = await expectMarked({
    ...IOREDIS,
    'a.ts': `${CLIENT} export const f = (jobId) => redis.eval('return redis.call("rpoplpush", KEYS[1], KEYS[2])', 2, 'job:' + jobId, 'waiting'); // !error:cross-slot-script`,
  });
  expect(findings[0]?.fix).toMatch(
    /^[^{]*give them that tag\. One node must be able to hold and serve all the keys of a tag[^{]*$/,
  );
});

it('makes one finding of a queue and its worker, and invents no variable for their prefix', async () => {
  const { findings } = await expectMarked({
    ...IOREDIS,
    'a.ts': `import { Queue, Worker } from 'bullmq';
      export function open(topic, server) { const options = { prefix: server.start.slice(1) };
        new Queue(topic, options); // !warning:untagged-queue
        new Worker(topic, run, options); } // !warning:untagged-queue`,
  });
  expect(findings).toMatchObject([
    { fix: expect.stringMatching(/add a colon and the queue's name in braces to any prefix that it is given now/) },
  ]);
});

it('goes on after a guard against a list', async () => {
  await expectMarked({
    ...IOREDIS,
    'a.ts': `${CLIENT}
      export function take(name: string | string[]) {
        if (Array.isArray(name)) throw new Error('One at a time.');
        return redis.rpoplpush('todo', 'doing'); } // !error:cross-slot-command`,
  });
});

it("makes no tag of one environment's prefix", async () => {
  const { findings } = await expectMarked({
    ...IOREDIS,
    'a.ts': `${CLIENT} const start = isDemo() ? 'demo:' : 'live:';
      export const f = () => redis.eval('return redis.call("rpoplpush", KEYS[1], KEYS[2])', 2, start + 'a', start + 'b'); // !error:cross-slot-script`,
  });
  expect(findings[0]?.fix).toMatch(
    /^[^{]*give them that tag\. One node must be able to hold and serve all the keys of a tag[^{]*$/,
  );
});

it('takes the default of a variable that is named like its own property', async () => {
  await expectMarked({
    ...pom('3.3.0'),
    'application.yml': `spring.data.redis.database: \${SPRING_DATA_REDIS_DATABASE:3} # !error:database`,
  });
});
