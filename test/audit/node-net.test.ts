// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the fixtures are source code
import { describe, expect, it } from 'vitest';
import { expectMarked, manifest } from './project.js';

const CLIENT = "import { Cluster } from 'ioredis'; export const kv = new Cluster([]);";
const SINGLE = "import Redis from 'ioredis'; export const kv = new Redis(); // !error:standalone-client";
const COMMAND = '// !error:cross-slot-command';
const ONE_NODE = '// !error:single-node-command';
const NOTE = '// !note:unresolved-call';
const STANDALONE = '// !error:standalone-client';

/** The files a.ts, b.ts and so on. Those that speak of `kv` import it, and none names Redis. */
const app = (sources: readonly string[], client = CLIENT, others = {}) =>
  expectMarked({
    ...manifest({ ioredis: '5.4.0' }),
    'conn.ts': client,
    ...Object.fromEntries(
      sources.map((text, at) => [
        `${'abc'[at]}.ts`,
        /\bkv\b/.test(text) ? `import { kv } from './conn';${text}` : text,
      ]),
    ),
    ...others,
  });

describe('a call in a file that does not name Redis', () => {
  it.each([
    [[`kv.copy('a', 'b'); ${COMMAND}`]],
    [['export const db = () => kv;', `import { db } from './a'; db().rename('a', 'b'); ${COMMAND}`]],
    [
      [
        'export class Base { held = kv; }',
        `import { Base } from './a'; class S extends Base { f() { this.held.del('a', 'b'); } } ${COMMAND}`,
      ],
    ],
    [
      [
        "import { promisify } from 'util'; export const find = promisify(kv.keys).bind(kv);",
        `import { find } from './a'; export const f = () => find('a'); ${ONE_NODE}`,
      ],
    ],
    [
      [
        `export const drop = (...keys) => kv.del(...keys); drop('a'); ${COMMAND}`,
        `import { drop as erase } from './a'; export const f = () => erase('a', 'b'); ${COMMAND}`,
      ],
    ],
    [
      [
        'export const begin = () => kv.multi(); // !error:cross-slot-transaction',
        "import { begin } from './a'; export const f = () => begin().incr('a').incr('b').exec(); // !error:cross-slot-transaction",
      ],
    ],
    [["export const f = (ctx) => ctx.db.pipeline().incr('a').incr('b').exec(); // !error:cross-slot-pipeline"]],
    [[`export const f = (pool) => pool.use((client) => client.mget(['a', 'b'])); ${COMMAND}`]],
    [[`export const f = (thing) => thing.scan(0, 'MATCH', 'a'); ${ONE_NODE}`]],
    [
      [
        `interface Reader { mget(...keys: string[]): string[] }
        export const f = (redis: Reader) => redis.mget('a', 'b'); ${COMMAND}`,
      ],
    ],
    [
      [
        `function Log() {} const proto = Log.prototype; proto.add = function (batch) { batch.incr('log'); };
        proto.save = function () { const m = kv.multi().incr('a'); this.add(m); }; // !error:cross-slot-transaction`,
      ],
    ],
  ])('is judged in %j', (sources) => app(sources));

  it.each([
    `export const f = (req) => req.locals.things.del('a', 'b'); ${NOTE}`,
    `export const f = (app, id) => app.get('db').keys(\`a:\${id}:*\`); ${NOTE}`,
    `export const f = (make) => new make.Redis(); ${NOTE}`,
    `export const f = () => kv.call('FT.SEARCH', 'idx', '*'); ${NOTE}`,
    "export const f = (app, map, handler) => { app.del('/user', handler); map.keys(); Object.keys(map); };",
  ])('is listed or is no such call in %s', (source) => app([source]));
});

describe('keys that a loop gathers', () => {
  it.each([
    `export const f = (ids) => { let ks = []; for (const id of ids) ks = [...ks, 'a' + id]; kv.del(ks); }; ${COMMAND}`,
    `import * as R from 'ramda'; export const f = (ids) => kv.del(R.map((id) => 'a' + id, ids)); ${COMMAND}`,
    `export const f = (day) => { const ks = []; for (let i = 0; i < 7; i++) ks.push('a' + day.back()); kv.mget(ks); }; ${NOTE}`,
    `class Hits { seen = new Map(); add(id) { this.seen.set(id, 1); }
      flush() { const p = kv.pipeline(); this.seen.forEach((n, id) => p.incr('a' + id)); } } // !error:cross-slot-pipeline`,
    `function read(kind, ids) { const m = kv.multi(); for (let i = 0; i < ids.length; i++) m.get(kind + ids[i]); } // !error:cross-slot-transaction
      export function f(ids, end) { const some = []; for (let i = 1; i < end; i++) some.push(ids[i]); read('a', some); } // !error:cross-slot-transaction`,
    "export const f = (all) => { const m = kv.multi(); for (const x of all) if (x.on) m.incr('a'); else m.incr('b'); }; // !error:cross-slot-transaction",
    `export const f = (rows) => { const m = kv.multi(); pMap(rows, (x) => m.incr('a' + x)); }; // !error:cross-slot-transaction`,
    `export const f = (rows) => { const m = kv.multi(); handle(rows, (x) => m.incr('a' + x)); }; ${NOTE}`,
    `export const f = () => kv.del(userSessions(load())); ${NOTE}`,
    'const drop = (keyOrKeys) => kv.del(keyOrKeys); export const f = (o) => drop(o.sessionId);',
    "export const f = (id, done, onCallback) => { kv.del(KEYS.onlineUsers); kv.del('a' + id, onCallback); };",
  ])('are many in %s', (source) => app([source]));

  it('are in different slots if their names are unknown, and nothing has a tag', () =>
    app([`export const f = async () => kv.del(await kv.smembers('open')); ${COMMAND}`], SINGLE));
});

it.each([
  ['class Cache { many(keys) { return kv.mget(keys); } } // !note:cross-slot-command'],
  ['class CacheStore { many(keys) { return kv.mget(keys); } } // !warning:cross-slot-command'],
  [`steps([(keys) => kv.mget(keys)]); ${COMMAND}`],
])('weighs a wrapper without callers by whether a library may call it: %s', (source) => app([source], SINGLE));

it.each([
  `export const f = (id) => kv.del('a:%s'.format(id), 'b:%s'.format(id)); ${COMMAND}`,
  `await actual<typeof import('./b')>(); kv.del('a', 'b'); ${COMMAND}`,
  `function f(): Promise<import('b').Reply<C>> { kv.del('a', 'b'); } ${COMMAND}`,
  `class A { constructor(private readonly as: B) {} f() { kv.del('a', 'b'); } } ${COMMAND}`,
  `const again = o.load; o.load = function load() { return kv.del(load() as ReturnType<typeof load>, 'a', 'b'); }; ${COMMAND}`,
])('reads %s', (source) => app([source]));

describe('the keys of a script', () => {
  const LUA = `const LUA = "for i = 1, #KEYS do redis.call('incr', KEYS[i]) end";`;

  it.each([
    "export const f = (ids) => { const ks = ids.map((id) => 'b' + id); kv.eval(LUA, 1 + ks.length, 'a', ...ks, 5); }; // !error:cross-slot-script",
    "export const f = (userId, ids) => { const a = '{' + userId + '}', ks = ids.map((id) => a + id); kv.eval(LUA, ks.length + 2, a, a + 'x', ...ks, 'v'); };",
    "export const f = (id) => kv.eval(LUA, 2, ...['a', 'b'].map((kind) => kind + id), 5); // !error:cross-slot-script",
    'export const f = (rest) => kv.eval(LUA, 1, ...rest);',
  ])('are counted in %s', (source) => app([LUA + source]));

  it('are found where a loop makes files into methods', () =>
    app(
      [
        `for (const file of list()) kv.defineCommand(nameOf(file), { lua: read(file) });
        export const f = () => kv.addScore(2, 'a', 'b'); // !error:cross-slot-script`,
      ],
      CLIENT,
      { 'add-score.lua': "return redis.call('incr', KEYS[1]) + redis.call('incr', KEYS[2])" },
    ));

  it.each([
    "transformArguments: (id) => ['a:{' + id + '}', tail + id]",
    "parseCommand(parser, id) { parser.pushKey('a:{' + id + '}'); parser.pushKey(tail + id); }",
  ])("come from node-redis's %s", (method) =>
    expectMarked({
      ...manifest({ redis: '5.0.0' }),
      'a.ts': `import { createCluster, defineScript } from 'redis'; const tail = 'b:';
        const both = defineScript({ NUMBER_OF_KEYS: 2, SCRIPT: "return redis.call('exists', KEYS[1], KEYS[2])", ${method} });
        const c = createCluster({ scripts: { both } });
        export const f = (id) => c.both(id); // !error:cross-slot-script`,
    }),
  );
});

describe('a client', () => {
  it.each([
    `const lib = process.env.FAKE ? 'redis-mock' : 'redis'; require(lib).createClient(); ${STANDALONE}`,
    `const ioredis_1 = __importDefault(require('ioredis')); new ioredis_1.default(); ${STANDALONE}`,
    `import Redis from 'ioredis'; class Own extends Redis {}\nnew Own(); ${STANDALONE}`,
    `import Redis from 'ioredis'; if (!settings.cluster.enabled) new Redis(); ${STANDALONE}`,
    `import { Queue } from 'bullmq'; new Queue('{a}', { connection: settings.queues }); ${STANDALONE}`,
    `import Bull from 'bull'; new Bull('{a}'); ${STANDALONE}`,
    `import Bull from 'bull'; new Bull('{a}', { redis: { db: 2 } }); ${STANDALONE} !error:database`,
    `import Store from 'connect-redis'; new Store(settings.sessions); ${NOTE}`,
    "export default { storage: { cache: { driver: 'redis' } } }; // !note:unread-file",
  ])('is found or listed in %s', (source) => app([source], ''));

  it('from an unknown package is named, unlike one for tests or types', async () => {
    const names = ['acme-redis-pool', '@vercel/kv', 'ioredis-mock', '@types/redis', 'rate-limit-redis', 'express'];
    const lines = names.map((name, at) => `"${name}": "1"${at < 2 ? ', "//": "!note:unread-file"' : ''}`);
    const { summary } = await expectMarked({ 'package.json': `{ "dependencies": {\n${lines.join(',\n')} } }` });
    expect(summary.unseen.map(({ name }) => name)).toEqual(names.slice(0, 2));
  });
});

it.each([
  `kv.config('SET', 'notify-keyspace-events', 'Ex'); ${ONE_NODE}`,
  "for (const node of kv.nodes('all')) node.config('SET', 'maxmemory', '0'); kv.config('GET', 'maxmemory');",
  "kv.call('PUBSUB', 'NUMSUB', 'room'); // !error:per-node-reply",
  "kv.client('LIST'); // !error:per-node-reply",
  `export const f = (app) => app.eachMaster((client) => client.dbsize()); ${NOTE}`,
  "export const f = (id) => { kv.watch('a' + id); // !error:cross-slot-transaction\nkv.multi().set('b' + id, 1).exec(); };",
  "export const f = (id) => { kv.watch('a' + id); kv.multi().set('a' + id, 1).exec(); };",
])('knows which node gets %s', (source) => app([source]));

it("reads Express's bin/www and Remix's .server, and no shell script", () =>
  app([], CLIENT, {
    'bin/www': `#!/usr/bin/env node\nrequire('../conn').kv.flushdb(); ${ONE_NODE}`,
    'bin/start': '#!/bin/sh\nexec node bin/www --redis (',
    'app/.server/cart.ts': `import { kv } from '../../conn'; kv.del('a', 'b'); ${COMMAND}`,
  }));
