// Calls that JavaScript makes without spelling them out, and code that nothing calls.
import { describe, expect, it } from 'vitest';
import { expectMarked, manifest } from './project.js';

const IOREDIS = manifest({ ioredis: '5.4.1' });
const CLIENT = "const { Cluster } = require('ioredis'); const kv = new Cluster([]);";
const node = (code: string, others: Record<string, string> = {}) => ({
  ...IOREDIS,
  'a.ts': `${CLIENT}\n${code}`,
  ...others,
});
const CROSSES = '// !error:cross-slot-command';

it('lists a call that may be a wrapper with a common name, on an object that is handed in', () =>
  expectMarked(
    node(
      `export class Store { remove(keys) { return kv.del(...keys); } }
      export const one = (id) => new Store().remove([\`a:{\${id}}\`, \`b:{\${id}}\`]);`,
      {
        'b.js': `module.exports = ({ backend, files }) => ({
          drop: (ids) => backend.remove(ids.map((id) => 'u:' + id)), // !note:unresolved-call
          other: (file) => files.remove(file),
        });`,
      },
    ),
  ));

describe('a wrapper that is passed as a function', () => {
  const wrapper = (mark: string) => `export function drop(keys) { return kv.del(keys); } ${mark}
    export const one = (id) => drop([\`a:{\${id}}\`, \`b:{\${id}}\`]);`;

  it.each([
    "import { drop } from './a'; const f = () => NAMES.then(drop);",
    "import * as a from './a'; NAMES.then(a.drop);",
  ])('gets the keys of a promise: %s', (code) =>
    expectMarked(
      node(wrapper(CROSSES), { 'b.ts': `${code.replace('NAMES', "Promise.resolve(['a', 'b'])")} ${CROSSES}` }),
    ),
  );

  it.each(['source.list().then(drop)', "source.on('gone', drop)"])('is not safe with unknown keys: %s', (call) =>
    expectMarked(
      node(wrapper('// !warning:cross-slot-command'), {
        'b.ts': `import { drop } from './a'; export const f = (source) => ${call}; // !warning:cross-slot-command`,
      }),
    ),
  );
});

it.each([
  [
    "class S { kv = kv; } for (const n of ['get', 'del']) S.prototype[n] = function (...a) { return this.kv[n](...a); }; export const s = new S();",
    'del',
  ],
  ["export const s = {}; for (const n of ['get', 'del']) s[n + 'Now'] = (...a) => kv[n](...a);", 'delNow'],
  ["export const s = Object.fromEntries(['get', 'del'].map((n) => [n, (...a) => kv[n](...a)]));", 'del'],
])('follows the methods that a loop makes: %s', (code, method) =>
  expectMarked(
    node(`${code} ${CROSSES}`, {
      'b.ts': `import { s } from './a';
        export const f = (ids) => { const all = ids.map((id) => 'u:' + id); return s.${method}(all); }; ${CROSSES}
        export const g = (id) => s.${method}('u:' + id);`,
    }),
  ),
);

it('reads the decorators of methods, fields and parameters', () =>
  expectMarked(
    node(`export class A {
      @After((id: string) => kv.del('a:' + id, 'b:' + id)) save() {} ${CROSSES}
      @From(() => kv.keys('a*')) names = []; // !error:single-node-command
      load(@From(() => kv.mget('a', 'b')) pair: string) {} ${CROSSES}
    }`),
  ));

it("knows node-redis's multiExecutor, and lists a method that it does not know", () =>
  expectMarked({
    ...manifest({ redis: '4.6.7' }),
    'a.js': `const { createClient } = require('redis'); const kv = createClient(); // !error:standalone-client
      exports.a = () => kv.multiExecutor([{ args: ['GET', 'a'] }]); // !error:unsupported-call
      exports.b = (work) => kv.runAll(work); // !note:unresolved-call`,
  }));

it.each([
  "import { createRequire } from 'node:module'; const load = createRequire(import.meta.url); const Driver = load('ioredis');",
  "import { createRequire as make } from 'module'; const load = make(import.meta.url); const Driver = load('ioredis');",
  "import mod from 'node:module'; const Driver = mod.createRequire(import.meta.url)('ioredis');",
  "import { load } from './load.mjs'; const Driver = load('ioredis');",
])('follows require under another name: %s', (code) =>
  expectMarked({
    ...IOREDIS,
    'load.mjs': "import { createRequire } from 'node:module'; export const load = createRequire(import.meta.url);",
    'a.mjs': `${code} const kv = new Driver(); // !error:standalone-client
      kv.mget('a', 'b'); ${CROSSES}`,
  }),
);

it('takes one string for one key, in a wrapper that also takes a list', () =>
  expectMarked(
    node(`function drop(keys: string | string[]) { if (typeof keys === 'string') keys = [keys]; return kv.del(...keys); } ${CROSSES}
      export const one = (name: string) => drop(name);
      export const two = () => drop(['a', 'b']); ${CROSSES}`),
  ));

describe('a function that nothing names', () => {
  const APPLICATION = { scripts: { start: 'node b.js' }, dependencies: { ioredis: '5.4.1' } };
  const files = (severity: string, user: string, more = {}) => ({
    'package.json': JSON.stringify({ ...APPLICATION, ...more }),
    'a.js': `${CLIENT}
      const read = (id) => kv.get('a:' + id);
      const list = () => kv.keys('a:*'); // !${severity}:single-node-command
      const count = async () => (await list()).length;
      module.exports = { read, list, count };`,
    'b.js': user,
  });
  const READS = "const a = require('./a'); const { read } = a; a.read(1);";

  it('gets a note in an application, and so does what only it calls', () => expectMarked(files('note', READS)));
  it('keeps its error in a library', () => expectMarked(files('error', READS, { exports: './a.js' })));
  it.each(['a.count();', 'a[process.argv[2]]();', 'serve(a);', "jobs.add('count');", "serve(require('./a'));"])(
    'keeps its error beside %s',
    (use) => expectMarked(files('error', `${READS} ${use}`)),
  );

  it.each([
    ['note', ''],
    ['error', "require('cache-manager').caching(store);"],
  ])('gets a(n) %s as the method of an object, beside "%s"', (severity, use) =>
    expectMarked({
      'package.json': JSON.stringify(APPLICATION),
      'a.js': `${CLIENT} exports.open = () => {
        const read = (id) => kv.get('a:' + id);
        const wipe = () => kv.flushdb(); // !${severity}:single-node-command
        return { read, wipe }; };`,
      'b.js': `const { open } = require('./a'); const store = open(); store.read(1); ${use}`,
    }),
  );
});

it.each([
  ["const text = await kv.info('commandstats'); return text;", '!error:per-node-reply'],
  ['return parse(await kv.info());', '!warning:per-node-reply'],
  ['await kv.info();', ''],
  ['return /redis_version:(.*)/.exec(await kv.info());', ''],
])('judges INFO by what is read of it: %s', (code, mark) =>
  expectMarked(node(`export async function f() { ${code} } // ${mark}`)),
);

it('advises a batch only for a loop that waits for nothing else, and goes through all its keys', () =>
  expectMarked(
    node(`export async function f(ids, db) {
      for (const id of ids) await kv.del('a:' + id); // !warning:call-per-key
      for (const id of ids) { await db.update(id); await kv.del('a:' + id); }
      for (const id of ids) if (await kv.exists('a:' + id)) return id;
    }`),
  ));

it('says what a fixed tag costs, and offers a transaction to do without', async () => {
  const { findings } = await expectMarked(
    node("kv.multi().incr('minute').incr('day').exec(); // !error:cross-slot-transaction"),
  );
  expect(findings[0]?.fix).toMatch(
    /\{day\}:minute.*One node must be able to hold.*\nOr, if the work need not be atomic/,
  );
});

it('advises neither a read for a loop that writes, nor a database for a cluster client', async () => {
  const { findings } = await expectMarked({
    ...IOREDIS,
    'a.js': `const Redis = require('ioredis'); const kv = new Redis(settings()); // !error:standalone-client
      exports.f = async (ids) => { for (const id of ids) await kv.del('a:' + id); }; // !warning:call-per-key`,
  });
  expect(findings.map(({ fix }) => fix)).toEqual([
    expect.stringContaining('and no db'),
    expect.not.stringContaining('get('),
  ]);
});
