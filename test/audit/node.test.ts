// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the fixtures are source code
import { expect, it } from 'vitest';
import { expectMarked, manifest } from './project.js';

/** Source in which `'…#{x}…'` stands for a template literal. */
const source = (text: string) =>
  text.replace(/'([^'\n]*#\{[^'\n]*)'/g, (_, body) => `\`${body.replaceAll('#{', '${')}\``);
const ioredis = (body: string, others = {}) =>
  expectMarked({
    ...manifest({ ioredis: '^5.4.0' }),
    'store.ts': "import Redis from 'ioredis';\nexport const kv = new Redis.Cluster([]);",
    'app.ts': source(`import { kv } from './store.js';\n${body}`),
    ...others,
  });

it('tells keys that share a tag from keys that do not', async () => {
  const { findings } = await ioredis(`
    const K = { cart: (id) => 'cart:{#{id}}', seen: ({ id }) => 'seen:{#{id}}' };
    const NS = process.env.NS ?? '';
    export async function f(id: string, other: string, ids: string[], fields: string[]) {
      await kv.del('#{NS}a:#{id}', '#{NS}b:#{id}'); // !error:cross-slot-command
      await kv.del(K.cart(id), K.seen({ id }));
      await kv.del(K.cart(id), K.cart(other)); // !error:cross-slot-command
      await kv.mget(ids.map(K.cart)); // !error:cross-slot-command
      await kv.mget(ids.map((each) => 'u:{#{id}}:#{each}'));
      await kv.hmget(K.cart(id), ...fields);
      await kv.mset({ ['a:#{id}']: 1, ['b:#{id}']: 2 }); // !error:cross-slot-command
      await kv.mset(K.cart(id), 'x', K.seen({ id }), 'y');
      await kv.zunionstore(K.cart(id), 2, 'z:{#{id}}:1', 'z:{#{id}}:2', 'WEIGHTS', 1, 2);
      await kv.zunionstore('all', ids.length, ...ids.map(K.cart)); // !error:cross-slot-command
      await kv.blpop('jobs', 5);
      await kv.blpop('jobs', 'urgent', 5); // !error:cross-slot-command
      await kv.call('RENAME', 'a', 'b'); // !error:cross-slot-command
      await kv.xread('COUNT', 1, 'STREAMS', 's1', 's2', 0, 0); // !error:cross-slot-command
      await kv.get('a:{}:#{id}'); // !warning:empty-hash-tag
      await kv.get('{shop}:#{id}'); // !warning:constant-hash-tag
      const list = [];
      for (const each of ids) list.push('n:#{each}');
      await kv.unlink(...list); // !error:cross-slot-command
      await kv.del(await lookUp(id).staleKeys); // !warning:cross-slot-command
    }`);
  expect(findings[0]).toMatchObject({ keys: ['a:<id>', 'b:<id>'], fix: expect.stringContaining('a:{<id>}, b:{<id>}') });
});

it('judges transactions, pipelines and loops by whether the key varies', () =>
  ioredis(`
    const hit = (ip) => 'hit:#{ip}';
    function stamp(tx, id) { tx.set('at:#{id}', 1); }
    export async function f(ip, ids, flag) {
      await kv.multi().incr(hit(ip)).expire(hit(ip), 60).exec();
      let tx = kv.multi().incr(hit(ip)); // !error:cross-slot-transaction
      if (flag) tx = tx.sadd('ips', ip);
      kv.bulk = kv.multi;
      await kv.bulk().get('a').get('b').exec(); // !error:cross-slot-transaction
      const either = kv.multi();
      if (flag) either.incr('yes'); else either.incr('no');
      stamp(kv.multi().incr(hit(ip)), ip); // !error:cross-slot-transaction
      const many = kv.pipeline(); // !error:cross-slot-pipeline
      ids.forEach((id) => many.hgetall(hit(id)));
      const one = kv.pipeline();
      for (let i = 0; i < ids.length; i++) one.zscore(hit(ip), ids[i]);
      await kv.pipeline(ids.map((id) => ['get', hit(id)])).exec(); // !error:cross-slot-pipeline
      for (const id of ids) await kv.get(hit(id)); // !warning:call-per-key
      for (let tries = 0; tries < 3; tries++) await kv.get(hit(ip));
      await Promise.all(ids.map((id) => kv.del(hit(id))));
    }`));

it('leaves look-alikes and cluster-aware code alone', () =>
  ioredis(`
    import fs from 'node:fs';
    import { Redis as Other } from '@upstash/redis';
    export async function f(o, map: Map<string, string>, isCluster) {
      Object.keys(o); map.keys(); fs.rename('a', 'b');
      await new Other().del('a', 'b'); // !note:unresolved-call
      // await kv.del('a', 'b');
      for (const node of kv.nodes?.('master') ?? [kv]) await node.scan(0);
      for (const node of kv.nodes ? kv.nodes('master') : [kv]) await node.keys('*');
      if (!isCluster) await kv.del('a', 'b');
      await kv.keys('a:*'); // !error:single-node-command
      await kv.select(3); // !error:database
      await kv.psubscribe('__keyevent@0__:expired'); // !error:keyspace-events
      await o.thing.mget('a', 'b'); // !note:unresolved-call
    }`));

it('follows the longest alias of an extended tsconfig, beside entries that are not valid', () =>
  expectMarked({
    'tsconfig.json': '{ "extends": ["@tsconfig/not-installed", "./tsconfig.base"] }',
    'tsconfig.base.json': JSON.stringify({
      compilerOptions: { paths: { '*/*': ['*'], '@x/*': ['*/*', 5], '@/*': ['other/*'], '@/db/*': ['lib/*'] } },
    }),
    'other/db/main.ts': 'export const main = new Map();',
    'lib/main.ts': "import { Cluster } from 'ioredis'; export const main = new Cluster([]);",
    'a.ts': `import { main } from '@/db/main';
      main.del('a', 'b'); // !error:cross-slot-command`,
  }));

const cluster = "import { Cluster } from 'ioredis'; export const main = new Cluster([]);";
const user = "import { main } from '@db/main';\nmain.del('a', 'b'); // !error:cross-slot-command";
const aliased = (to: string) => JSON.stringify({ compilerOptions: { paths: { '@db/*': [`${to}/*`] } } });

it.each<[string, Record<string, string>]>([
  [
    'an inherited baseUrl',
    {
      'tsconfig.base.json': '{ "compilerOptions": { "baseUrl": "." } }',
      'app/tsconfig.json':
        '{ "extends": "../tsconfig.base.json", "compilerOptions": { "paths": { "@db/*": ["lib/*"] } } }',
    },
  ],
  [
    'the last of several bases',
    {
      'app/tsconfig.json': '{ "extends": ["../config/tsconfig.a.json", "../config/tsconfig.b.json"] }',
      'config/tsconfig.a.json': aliased('../other'),
      'config/tsconfig.b.json': aliased('../lib'),
      'other/main.ts': 'export const main = new Map();',
    },
  ],
  [
    'a base of any name',
    { 'app/tsconfig.json': '{ "extends": "../config/base" }', 'config/base.json': aliased('../lib') },
  ],
  [
    'a base in a package',
    {
      'app/tsconfig.json': '{ "extends": "shared-config/base.json" }',
      'node_modules/shared-config/base.json': aliased('${configDir}/../lib'),
    },
  ],
  [
    'a base beside one that is not installed',
    {
      'app/tsconfig.json': '{ "extends": ["@tsconfig/not-installed", "../config/tsconfig.base.json"] }',
      'config/tsconfig.base.json': aliased('../lib'),
    },
  ],
  [
    'a file that extends itself',
    {
      'app/tsconfig.json': JSON.stringify({
        extends: Array(12).fill('./tsconfig.json'),
        ...JSON.parse(aliased('../lib')),
      }),
    },
  ],
])('finds a tsconfig alias through %s', (_, files) =>
  expectMarked({ ...files, 'lib/main.ts': cluster, 'app/a.ts': user }),
);

it('reads a file with a very long word, or very many empty lines, in time', async () => {
  const word = 'ab12'.repeat(50_000);
  const started = performance.now();
  await expectMarked({
    'build.gradle': `println '${word}'${'\n'.repeat(300_000)}println 1`,
    'A.java': `${'\n'.repeat(300_000)}class A {}`,
    'a.js': `const data = '${word}';\nexport const f = (o) => { o.hset('a', 'b', data); o.mget('a', 'b'); }; // !warning:cross-slot-command`,
  });
  expect(performance.now() - started).toBeLessThan(10_000);
});

it('takes a multi() that is sent as a pipeline for one', async () => {
  const { findings } = await expectMarked({
    ...manifest({ redis: '^5.0.0' }),
    'a.js': `import { createCluster } from 'redis';
      createCluster({}).multi().get('a').get('b').execAsPipeline(); // !error:cross-slot-pipeline`,
  });
  expect(findings[0]?.message).toContain('fails with MOVED');
});

it("reads a key family's pattern as defineKey does, also after an unknown prefix", async () => {
  const { findings } = await expectMarked({
    'a.ts': source(`import { connect, defineKey } from 'slotwise';
      const redis = await connect('redis://x');
      const [page, bad] = [defineKey('#{process.env.APP}:page:{site}:<url...>'), defineKey('a:{x}:{y}')];
      export async function f(site, other, url) {
        await redis.rename(page({ site, url }), page({ site: other, url })); // !error:cross-slot-command
        await redis.get(bad({ x: 1, y: 2 }));
      }`),
  });
  expect(findings[0]?.keys).toEqual(['<APP>:page:{<site>}:<url>', '<APP>:page:{<other>}:<url>']);
});

it('reports a wrapper at the callers that break it, through tsconfig paths', () =>
  expectMarked({
    'tsconfig.json': '{ // aliases\n "compilerOptions": { "paths": { "@lib/*": ["lib/*"] }, } }',
    'lib/cache.ts': `import type { Redis } from 'ioredis';
      export class Cache {
        constructor(@Inject() private readonly db: Redis) {}
        drop(...keys: string[]) { return this.db.del(...keys); } // !error:cross-slot-command
      }`,
    'users.ts': source(`import { Cache } from '@lib/cache';
      export class Users {
        constructor(private cache: Cache) {}
        one(id: string) { this.cache.drop('user:#{id}'); }
        tagged(id: string) { this.cache.drop('user:{#{id}}', 'mail:{#{id}}'); }
        both(id: string) { this.cache.drop('user:#{id}', 'mail:#{id}'); } // !error:cross-slot-command
      }`),
  }));

it('does not take a path with redis in it for a driver, nor overlook a client from another package', () =>
  expectMarked({
    ...manifest({ ioredis: '^5.4.0' }),
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@app/nestjs-libs/*": ["libs/*"] } } }',
    'libs/redis/main.ts': "import { Cluster } from 'ioredis'; export const main = new Cluster([]);",
    'a.ts': `import { main } from '@app/nestjs-libs/redis/main'; import { redis } from '@team/shared';
      main.del('a', 'b'); // !error:cross-slot-command
      redis.del('a', 'b'); // !error:cross-slot-command`,
  }));

it('follows a CommonJS client that is made later and handed on', () =>
  expectMarked({
    'conn.js': `const IO = require('ioredis'); let c;
      exports.init = () => { c = new IO({ db: 2 }); }; // !error:standalone-client !error:database
      exports.current = () => c;`,
    'repo.js': `module.exports = class { constructor({ client }) { this.c = client; }
      wipe() { this.c.del('a', 'b'); } }; // !error:cross-slot-command`,
    'main.js': `const conn = require('./conn'); const Repo = require('./repo');
      const client = conn.current(); new Repo({ client });
      client.exists('a', 'b'); // !error:cross-slot-command`,
  }));

it('joins scripts to their calls', () =>
  ioredis(
    `import { readFileSync } from 'node:fs';
    const TWO = "redis.call('set', KEYS[1], 1) " + "return redis.call('get', KEYS[2])";
    kv.defineCommand('take', { numberOfKeys: 1, lua: readFileSync(join(dir, 'take.lua'), 'utf8') });
    export async function f(id, sha) {
      await kv.eval(TWO, 2, 'a:{#{id}}', 'b:{#{id}}', 'value');
      await kv.eval(TWO, 2, 'a:#{id}', 'b:#{id}'); // !error:cross-slot-script
      await kv.eval(TWO, 1, 'a:{#{id}}', 'b:{#{id}}'); // !error:script-key-count
      const keys = ['a:{#{id}}', 'b:{#{id}}'];
      await kv.evalsha(await kv.script('EXISTS', TWO), keys.length, ...keys, 1);
      await kv.take('a', id); // !error:undeclared-script-key
      await kv.evalsha(sha, 1, 'a'); // !note:unresolved-script
    }`,
    { 'take.lua': "return redis.call('get', 'stock:' .. ARGV[1]) -- !error:undeclared-script-key" },
  ));

it.each([
  ['6.1.0', 'error:cross-slot-command'],
  ['6.4.0', 'note:split-command'],
])('follows what node-redis %s does, by the lockfile', (version, mark) =>
  expectMarked({
    ...manifest({ redis: '^6.0.0' }),
    'package-lock.json': JSON.stringify({ packages: { 'node_modules/redis': { version } } }),
    'a.ts': `import { createCluster } from 'redis';
      const c = createCluster({});
      c.mGet(['a', 'b']); // !${mark}
      c.mGet(['{x}a', '{x}b']);
      c.blPop(['a'], 0);
      c.multi().get('a').get('b').execAsPipeline(); // !error:cross-slot-pipeline
      c.eval('return {KEYS[1], redis.call("get", KEYS[1]), redis.call("get", KEYS[2])}', { keys: ['a', 'b'] }); // !error:cross-slot-script`,
  }),
);

it('knows GLIDE and slotwise', () =>
  expectMarked({
    'glide.ts': `import { ClusterBatch, GlideClusterClient } from '@valkey/valkey-glide';
      const c = await GlideClusterClient.createClient({});
      c.exec(new ClusterBatch(false).get('a').get('b'));
      c.exec(new ClusterBatch(true).get('a').get('b')); // !error:cross-slot-transaction
      c.msetnx({ a: '1', b: '2' }); // !error:cross-slot-command`,
    'own.ts': `import { connect, defineKey } from 'slotwise';
      const redis = await connect('redis://x');
      const [stock, order] = [defineKey('stock:{sku}', 'string'), defineKey('order:{sku}:<id>', 'string')];
      export async function f(sku, other, id) {
        await redis.multi((tx) => [tx.incr(stock({ sku })), tx.get(order({ sku, id }))]);
        await redis.multi((tx) => [tx.incr(stock({ sku })), tx.incr(stock({ sku: other }))]); // !error:cross-slot-transaction
        await redis.pipeline((p) => [p.get('a'), p.get('b')]);
      }`,
  }));

it('wants a tag in the name or the prefix of a queue', () =>
  expectMarked({
    'q.ts': `import { Queue, Worker } from 'bullmq';
      enum Q { Mail = '{mail}', Sms = 'sms' }
      const base = { connection: {} }, prefix = '{x}', tagged = { ...base, prefix };
      new Queue(Q.Mail, base);
      new Queue(Q.Sms, base); // !error:untagged-queue
      new Worker(Q.Sms, async () => {}, { ...tagged, concurrency: 2 });
      const make = (name) => new Queue(name, base); // !error:untagged-queue
      make('{fine}');
      make('plain'); // !error:untagged-queue`,
  }));

it('gets through values that depend on themselves and many lookups in one loop', () =>
  ioredis(`
    let cached;
    export function g(x) { cached = cached ?? x; return cached || x; }
    export function f(ids) {
      const all = [];
      for (const id of ids) { ${'all.push(all[id]); all[id].get();'.repeat(40)} }
      kv.get(g(ids));
    }`));

it('warns of a split call on slotwise only if it writes', () =>
  expectMarked({
    'a.ts': `import { connect } from 'slotwise';
      const redis = await connect('redis://x');
      redis.mget(['a', 'b']);
      redis.exists(['a', 'b']);
      redis.mset({ a: '1', b: '2' }); // !warning:split-command
      redis.del(['a', 'b']); // !warning:split-command`,
  }));

it("knows node-redis's raw commands and weighted keys", () =>
  expectMarked({
    ...manifest({ redis: '6.4.0' }),
    'a.ts': `import { createCluster } from 'redis';
      const c = createCluster({});
      c.sendCommand(['GET', 'a']); // !error:unsupported-call
      c.sendCommand('a', true, ['GET', 'a']);
      (await c.nodeClient(c.masters[0])).sendCommand(['GET', 'a']);
      c.zUnionStore('{x}o', [{ key: '{x}a', weight: 1 }, { key: '{x}b', weight: 2 }]);
      c.zUnionStore('{x}o', [{ key: '{y}a', weight: 1 }]); // !error:cross-slot-command`,
  }));

it('follows a client through then, apply, JSDoc and a decorator', () =>
  ioredis(`
    const open = async () => kv;
    open().then((r) => r.rename('a', 'b')); // !error:cross-slot-command
    kv.del.apply(kv, ['a', 'b']); // !error:cross-slot-command
    kv.del.call(kv, '{x}a', '{x}b');
    /** @param {import('ioredis').Redis} s
      * @param {RedisOptions} o */
    export function f(s, o) {
      s.del('a', 'b'); // !error:cross-slot-command
      o.del('a', 'b'); // !note:unresolved-call
    }
    export class A {
      constructor(@InjectRedis() private readonly held) {}
      g() { this.held.del('a', 'b'); } // !error:cross-slot-command
    }`));

it('reports a tagged prefix only where it is set', () =>
  ioredis(`import { Cluster } from 'ioredis';
    const tagged = new Cluster([], { keyPrefix: '{app}:' }); // !warning:constant-hash-tag
    export const f = (id) => tagged.del('a:#{id}', 'b:#{id}');`));

it.each([
  ['{}', '// !error:unsupported-call'],
  ['{ shardedSubscribers: true }', ''],
])('judges the sharded adapter by a client made elsewhere with %s', (options, mark) =>
  ioredis(`import { createShardedAdapter } from '@socket.io/redis-adapter'; createShardedAdapter(kv, kv); ${mark}`, {
    'store.ts': `import { Cluster } from 'ioredis'; export const kv = new Cluster([], ${options});`,
  }),
);

it('judges a method that is chosen at run time, or says that it cannot', () =>
  ioredis(`
    export const f = (command) => kv[command]('a', 'b'); // !note:unresolved-call
    export const g = (keys) => kv.del.apply(kv, keys); // !warning:cross-slot-command
    export function h(command) {
      const tx = kv.multi(); // !error:cross-slot-transaction
      tx[command]('a', 1);
      tx[command]('b', 1);
    }`));

it('takes an untraced client named node for one node of the cluster', () =>
  ioredis(`
    /** @param {Redis} node
      * @param {Redis} all */
    export function f(node, all) {
      node.scanStream({});
      all.scanStream({}); // !error:single-node-command
    }`));
