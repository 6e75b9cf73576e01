import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startCluster, startServer } from '../../src/dev/index.js';
import { encodeJdkString } from '../../src/protocol/jdk.js';
import { MOVES_KEY } from '../../src/protocol/keys/reserved.js';
import { RenamePlan } from '../../src/protocol/plan/plan.js';
import { copy } from '../../src/tools/copy/copy.js';
import { forVersionOf } from '../../src/tools/copy/write/older-streams.js';
import { openDeployment } from '../../src/tools/shared/deployment/deployment.js';
import { runCli } from '../support/cli.js';
import { collect, range } from '../support/client.js';
import { startSentinel } from '../support/sentinel.js';
import { atLeast } from '../support/version.js';
import { until } from '../support/wait.js';
import {
  bytes,
  type Call,
  callOf,
  contentOf,
  evict,
  fillBig,
  fillEveryKind,
  findingOf,
  LATER,
  ownServer,
  useCopy,
} from './copy-support.js';

const pair = useCopy();
const LINES = ['stock:<sku>=stock:{sku}', 'user:<id> <jdk-serialized>=user:{id}', '<database 1>=db1:'];
const plan = new RenamePlan(LINES);
const there = (options = {}, from?: string) => pair.copy({ plan, ...options }, from);
const back = (options = {}, from?: string) => there({ back: true, ...options }, from);
const rulesOf = ({ findings }) => findings.map(({ rule }) => rule).filter((rule) => rule !== 'no-match');
const stocks = (count: number) => Object.fromEntries(range(count).map((n) => [`stock:${n}`, `${n}`]));
const library = (result: number) => `#!lua name=lib\nredis.register_function('f', function() return ${result} end)`;

async function database(url: string, number: number): Promise<Call> {
  const deployment = await openDeployment(`${url}/${number}`);
  const node = await deployment.open(deployment.shards[0].primary);
  onTestFinished(() => node.close());
  return (...argv) => node.call(argv, 'bytes');
}

/** All of a database by plain commands, which Redis 6 has too. */
async function readAll(call: Call) {
  const keys = ((await call('KEYS', '*')) as Buffer[]).sort(Buffer.compare);
  const read = async (key: Buffer) => {
    const { type, content } = await contentOf(call, key);
    const left = Number(await call('PTTL', key));
    return {
      key: key.toString('latin1'),
      type,
      content,
      hour: left < 0 ? left : Math.round((Date.now() + left) / 36e5),
    };
  };
  return Promise.all(keys.map(read));
}

/** Writes that are the same for one seed, under whatever names. */
async function work(
  seed: number,
  count: number,
  send: (database: number, kind: string, id: number) => [Call, unknown],
) {
  let state = seed;
  const random = (below: number) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return (state >>> 8) % below;
  };
  for (const step of range(count)) {
    const id = random(40);
    const [call, key] = send(random(2), ['stock', 'user', 'raw'][random(3)], id);
    const value = Buffer.from(range(1 + random(9)).map(() => random(256)));
    const write = [
      ['APPEND', key, value],
      ['RPUSH', key, value],
      ['HSET', key, random(5), value],
      ['ZADD', key, random(1000) / 7, value],
      ['XADD', key, `${seed}-${step}`, 'f', value],
    ][id % 5];
    await call(
      ...([
        ['DEL', key],
        ['PEXPIREAT', key, LATER + random(9) * 36e5],
        ['PERSIST', key],
      ][random(20)] ?? write),
    );
  }
}

/** The other servers play the old deployment in turn, and may be of Redis 6. */
// For other versions of the old server: SLOTWISE_OLD_SERVERS=/path/to/redis-server COPY_SEED=7 npx vitest run copy-back
const servers = [undefined, ...(process.env.SLOTWISE_OLD_SERVERS?.split(',') ?? [])];

describe.each(servers)('an old server (%s)', (server) => {
  async function start() {
    const old = await startServer({ server });
    onTestFinished(() => old[Symbol.asyncDispose]());
    return { url: old.url, calls: await Promise.all([0, 1, 2, 3].map((number) => database(old.url, number))) };
  }

  it('ends with the bytes that it would have had without the move, there and back twice', async () => {
    const [{ url, calls }, twin] = await Promise.all([start(), start()]);
    const raw = (id) => bytes(`\xff:${id}`);
    const oldKey = (kind, id) =>
      kind === 'raw' ? raw(id) : kind === 'user' ? encodeJdkString(`user:${id}`) : `stock:${id}`;
    const onOld = (on: Call[]) => (number, kind, id) => [on[number], oldKey(kind, id)];
    const onNew = (number, kind, id) => [
      callOf(pair.to),
      Buffer.concat([bytes(number ? 'db1:' : ''), kind === 'raw' ? raw(id) : bytes(`${kind}:{${id}}`)]),
    ];
    for (const round of range(2)) {
      const seed = 2 * (Number(process.env.COPY_SEED ?? 1) + round);
      await Promise.all([work(seed, 400, onOld(calls)), work(seed, 400, onOld(twin.calls))]);
      const moved = await there({}, url);
      expect([moved.status, rulesOf(moved)]).toEqual(['verified', []]);
      const following = round === 1 && (await pair.follow({ plan, back: true }, url));
      await Promise.all([work(seed + 1, 400, onNew), work(seed + 1, 400, onOld(twin.calls))]);
      const result = await (following ? following.cutOver() : back({}, url));
      expect([result.status, rulesOf(result)]).toEqual(['verified', []]);
      for (const number of [0, 1]) expect(await readAll(calls[number])).toEqual(await readAll(twin.calls[number]));
    }
  });

  it('gets values of every kind and size in a numbered database, and has them followed', async () => {
    const { url, calls } = await start();
    const [to, old] = [callOf(pair.to), calls[3]];
    const keys = [...(await fillEveryKind(to)), ...(await fillBig(to))];
    const { cutOver } = await pair.follow({ back: true }, `${url}/3`);
    await to('HSET', 'big:hash', 1, 'changed');
    await to('SET', 'big:set', 'replaced');
    await to('XADD', 'big:stream', '9000-0', 'a', 1);
    await to('XDEL', 'big:stream', '2000-0');
    await to('XGROUP', 'CREATE', 'big:stream', 'late', '0');
    await to('XREADGROUP', 'GROUP', 'late', 'new', 'COUNT', 3, 'STREAMS', 'big:stream', '>');
    await to('SET', 'string:0', 'changed', 'PXAT', LATER + 1);
    expect(await cutOver()).toMatchObject({ status: 'verified', findings: [], counts: { compared: keys.length } });
    for (const key of keys) {
      const isStream = String(key).includes('stream');
      const read = (call: Call) => (isStream ? call('XRANGE', key, '-', '+') : contentOf(call, key));
      expect(await read(old)).toEqual(await read(to));
    }
    expect(await old('XPENDING', 'big:stream', 'late')).toEqual(await to('XPENDING', 'big:stream', 'late'));
    // What was followed back is known to the next copy.
    await old('XADD', 'big:stream', '9001-0', 'a', 1);
    expect(await pair.copy({}, `${url}/3`)).toMatchObject({ status: 'verified', counts: { created: 0, replaced: 1 } });
  });

  it('gets nothing if it lacks functions or expiring fields that the new one uses', async () => {
    const { url, calls } = await start();
    const knows = async (command) => (await calls[0]('COMMAND', 'INFO', command))[0] !== null;
    await pair.to.mset({ 'stock:{1}': '1', 'db1:a': '1' });
    if (atLeast({ redis: '7.4', valkey: '9.0' }) && !(await knows('HPEXPIREAT'))) {
      await pair.to.hset('fields', { a: '1' });
      await pair.to.call('HPEXPIREAT', 'fields', LATER, 'FIELDS', 1, 'a');
      expect(findingOf(await back({}, url), 'not-copied')?.keys).toEqual(['fields']);
      await pair.to.del('fields');
    }
    await pair.to.call('FUNCTION', 'LOAD', library(1));
    const result = await back({}, url);
    const expected = (await knows('FCALL')) ? [[], 1, 1] : [['not-copied'], 0, 0];
    expect([rulesOf(result), await calls[0]('DBSIZE'), await calls[1]('DBSIZE')]).toEqual(expected);
  });
});

it('runs the example of its page, where a dry run writes nothing', async () => {
  const page = readFileSync(new URL('../../docs/way-back.md', import.meta.url), 'utf8');
  const [first, dry, last] = Array.from(page.matchAll(/^slotwise (copy [^#\n]*)/gm), ([, line]) =>
    line.replace('$OLD', pair.source.url).replace('$NEW', pair.cluster.url).replace('--follow', '').trim().split(/ +/),
  );
  writeFileSync(join(pair.folder, 'plan.txt'), LINES[0]);
  const run = async (args) => JSON.parse((await runCli([...args, '--format', 'json'], { cwd: pair.folder })).stdout);
  await pair.from.mset(stocks(3));
  const { stateFile } = await run(first);
  await pair.to.set('stock:{1}', 'sold');
  expect(await run(dry)).toMatchObject({ status: 'dry-run', counts: { replaced: 1, unchanged: 2 } });
  expect([await pair.from.get('stock:1'), existsSync(join(pair.folder, `${stateFile}.back`))]).toEqual(['1', false]);
  const result = await run(last);
  expect(result).toMatchObject({ status: 'verified', stateFile, target: pair.source.url, findings: [] });
  expect(existsSync(join(pair.folder, result.undoFiles[0]))).toBe(true);
  expect(await pair.from.get('stock:1')).toBe('sold');
});

it('writes nothing if a key was changed or deleted on the old side, unless it expired or got the same change', async () => {
  await pair.from.mset({ ...stocks(20), found: 'before' });
  await pair.from.call('SET', 'session', 's', 'PX', 1000);
  await pair.to.set('found', 'before');
  expect((await there()).status).toBe('verified');
  await pair.to.call('SET', 'session', 'kept');
  await pair.to.mset({ 'stock:{0}': 'new', 'stock:{1}': 'new', 'stock:{4}': 'both', found: 'after', fresh: '1' });
  await pair.to.del('stock:{3}');
  await pair.from.mset({ 'stock:1': 'late', 'stock:3': 'late', 'stock:4': 'both' });
  await pair.from.del('stock:2');
  await until(async () => !(await pair.from.exists('session')));
  expect(findingOf(await back(), 'target-conflict')?.keys?.toSorted()).toEqual(['stock:1', 'stock:2', 'stock:3']);
  expect(await pair.from.mget(['stock:0', 'fresh'])).toEqual(['0', null]);

  await pair.from.del(['stock:1', 'stock:3']);
  expect((await back({ restoreDeleted: true })).status).toBe('verified');
  expect(await pair.from.mget(['stock:1', 'stock:2', 'found', 'session'])).toEqual(['new', '2', 'after', 'kept']);
  await pair.from.set('stock:4', 'old again');
  expect(await there()).toMatchObject({ status: 'verified', counts: { replaced: 1 } });
});

it("only fills an empty server without the first copy's state, and goes on after an interruption", async () => {
  await pair.to.mset(Object.fromEntries(range(400).map((n) => [`db1:stock:{${n}}`, '1'])));
  await pair.from.set('any', '1');
  expect(findingOf(await back(), 'target-conflict')?.message).toContain('only fills an empty server');
  await pair.from.del('any');
  await pair.from.set('slotwise-proxy:record', '1');
  const db1 = await database(pair.source.url, 1);
  const stop = new AbortController();
  const update = (describe) => describe().includes('Copying') && stop.abort();
  const progress = { update, clear() {} };
  await pair.to.set('a', '1');
  expect((await back({ signal: stop.signal, progress })).status).toBe('interrupted');
  expect(await back()).toMatchObject({ status: 'verified', counts: { compared: 401 } });
  expect([await db1('DBSIZE'), await pair.from.get('slotwise-proxy:record')]).toEqual([400, '1']);
});

it('takes the state of a copy that stopped at its checks for none', async () => {
  await pair.from.mset({ 'stock:1': '1', 'stock:{1}': '1' });
  await pair.to.set('theirs', '1');
  expect(rulesOf(await there())).toContain('key-collision');
  expect(findingOf(await back(), 'target-conflict')?.message).toContain('only fills an empty server');
});

it('makes a consumer without CREATECONSUMER, which Redis 6.0 lacks, and delivers nothing by that', async () => {
  const call = await database(pair.source.url, 0);
  const knowsNothing = { nodes: [{ call: ([command]) => call(`NO${command}`) }] };
  const commands = await forVersionOf(knowsNothing, [
    ['XADD', 's', '1-1', 'f', 'v'],
    ['XGROUP', 'CREATE', 's', 'g', '0', 'ENTRIESREAD', '0'],
    ['XGROUP', 'CREATECONSUMER', 's', 'g', 'idle'],
  ]);
  expect(commands.join()).not.toMatch(/CREATECONSUMER|ENTRIESREAD/);
  for (const argv of commands) await call(...argv);
  expect(await pair.source.call('XINFO', 'GROUPS', 's')).toMatchObject([{ consumers: 1, 'last-delivered-id': '0-0' }]);
});

it('takes a few deletions, but not over a quarter of a shard, whatever has been added', async () => {
  await pair.from.mset(stocks(300));
  await there();
  const [shard] = await pair.cluster.primaries();
  const lost = await shard.call<string[]>('KEYS', '*');
  await pair.to.del(lost.slice(0, 30));
  for (const key of lost.slice(30)) await pair.to.mset({ [key]: 'changed', [`new:${key}`]: '1' });
  expect(findingOf(await back(), 'source-flushed')?.fix).toContain('--accept-loss 30,');
  expect((await back({ acceptLoss: 29 })).status).toBe('stopped');
  expect(await pair.from.dbsize()).toBe(300);
  expect(await back({ acceptLoss: 30 })).toMatchObject({ status: 'verified', counts: { deleted: 30 } });
  await pair.to.del(lost.slice(30, 45));
  expect(await back()).toMatchObject({ status: 'verified', counts: { deleted: 15 } });
});

describe('a side that has lost data since the last copy', () => {
  const ALL = Object.entries(stocks(20)).flat();
  const LOSSES = {
    flushed: (server) => server.call('FLUSHALL'),
    restarted: (server) => server.restart(),
    evicted: (server) => evict(server, 'stock:1'),
  };

  it.each(Object.keys(LOSSES))('stops the way back if it %s, though every key is there again', async (loss) => {
    const fresh = await ownServer();
    const run = (options = {}) => copy(pair.source.url, fresh.url, { stateFile: pair.stateFile, ...options });
    await pair.source.call('MSET', ...ALL);
    await run();
    await LOSSES[loss](fresh);
    await fresh.call('MSET', ...ALL, 'stock:1', 'reset');
    // Neither a copy that stops nor a way back that does may take the loss for known.
    expect((await run()).status).toBe('stopped');
    for (const _run of range(2)) {
      const finding = findingOf(await run({ back: true }), 'source-flushed');
      expect([finding?.message, finding?.keys]).toEqual([expect.stringContaining(loss), ['stock:1']]);
    }
    expect(await pair.from.get('stock:1')).toBe('1');
    expect(await run({ back: true, acceptLoss: 1 })).toMatchObject({ status: 'verified', counts: { replaced: 1 } });
  });

  it('is not one that was flushed, or evicted keys, before the move', async () => {
    const fresh = await ownServer();
    await fresh.call('SET', 'trial', '1');
    await evict(fresh, 'trial');
    await fresh.call('FLUSHALL');
    await pair.source.call('MSET', ...ALL);
    await copy(pair.source.url, fresh.url, { stateFile: pair.stateFile });
    await fresh.call('DEL', 'stock:1');
    const result = await copy(pair.source.url, fresh.url, { stateFile: pair.stateFile, back: true });
    expect(result).toMatchObject({ status: 'verified', counts: { deleted: 1 } });
  });

  it('stops the next move too', async () => {
    await pair.source.call('MSET', ...ALL);
    await there();
    await back();
    await pair.source.call('FLUSHALL');
    await pair.source.call('MSET', ...ALL.slice(2));
    expect(findingOf(await there(), 'source-flushed')?.keys).toEqual(['stock:{0}']);
  });
});

async function undo(file: string, server) {
  const socket = connect(server.port, server.host);
  socket.resume().end(Buffer.concat([readFileSync(file), Buffer.from('QUIT\r\n')]));
  await once(socket, 'close');
}

it('saves big keys, streams and libraries before it changes them in place', async () => {
  await pair.source.call('FUNCTION', 'LOAD', library(1));
  const [old, fresh] = [callOf(pair.from), callOf(pair.to)];
  await fillBig(old);
  const before = await readAll(old);
  await there();
  const { cutOver } = await pair.follow({ plan, back: true });
  await fresh('SETRANGE', 'big:string', 5, 'changed');
  await fresh('LPOP', 'big:list');
  await fresh('FUNCTION', 'LOAD', 'REPLACE', library(2));
  await fresh('HDEL', 'big:hash', 7);
  await fresh('XTRIM', 'big:stream', 'MAXLEN', 2400);
  const { status, undoFiles } = await cutOver();
  expect([status, await old('XLEN', 'big:stream'), undoFiles.length]).toEqual(['verified', 2400, 1]);
  expect(await old('FCALL', 'f', 0)).toBe(2);
  await undo(undoFiles[0], pair.source);
  expect([await readAll(old), await old('FCALL', 'f', 0)]).toEqual([before, 1]);
});

it('overwrites nothing that it is not allowed to save', async () => {
  const old = await ownServer();
  await old.call('SET', 'stock:1', 'before');
  await there({}, old.url);
  await pair.to.set('stock:{1}', 'after');
  await old.call('ACL', 'SETUSER', 'default', '-dump');
  await expect(back({}, old.url)).rejects.toThrow(/NOPERM.*dump/);
  expect(await old.call('GET', 'stock:1')).toBe('before');
});

it('saves what it overwrites and deletes, as commands that put it back, and so does an accepted loss', async () => {
  const db1 = await database(pair.source.url, 1);
  await db1('MSET', bytes('\xff\r\n'), bytes('\xfe'), 'stock:1', '1', 'stock:2', '2');
  await db1('RPUSH', 'list', 'a', 'b');
  await db1('PEXPIREAT', 'list', LATER);
  const before = await readAll(db1);
  expect((await there()).undoFiles).toEqual([]);
  await callOf(pair.to)('SET', bytes('db1:\xff\r\n'), 'new');
  await pair.to.del('db1:list');
  const { cutOver } = await pair.follow({ plan, back: true });
  for (const value of ['first', 'second']) {
    await pair.to.set('db1:stock:{1}', value);
    await until(async () => String(await db1('GET', 'stock:1')) === value);
  }
  const [file] = (await cutOver()).undoFiles;
  expect(statSync(file).mode & 0o077).toBe(0);
  await undo(file, pair.source);
  expect(await readAll(db1)).toEqual(before);

  const [from, to] = await Promise.all([ownServer(), ownServer()]);
  const run = (options = {}) => copy(from.url, to.url, { stateFile: `${pair.stateFile}2`, ...options });
  await from.call('MSET', 'a', '1', 'b', '2');
  await run();
  await from.call('FLUSHALL');
  await from.call('SET', 'a', 'reset');
  await undo((await run({ acceptLoss: 2 })).undoFiles[0], to);
  expect(await to.call('MGET', 'a', 'b')).toEqual(['1', '2']);
});

it('is not verified while an element of an emulated move may be in neither of its keys', async () => {
  await pair.from.mset(stocks(3));
  await there();
  const move = { from: '\xff', to: 'jobs', take: 'LPOP', give: 'LPUSH' };
  await pair.to.hset(MOVES_KEY, { id: JSON.stringify(move) });
  // While the application runs, moves come and go.
  expect(rulesOf(await back({ dryRun: true }))).toEqual([]);
  const result = await back();
  expect([result.status, findingOf(result, 'content-differs')]).toMatchObject([
    'differs',
    { message: expect.stringContaining('slotwise proxy'), keys: ['\\xff', 'jobs'] },
  ]);
  expect((await (await pair.follow({ plan, back: true })).cutOver()).status).toBe('differs');
  expect((await back({ match: 'stock:*' })).status).toBe('verified');
  await pair.to.del(MOVES_KEY);
  expect((await back()).status).toBe('verified');
});

it('counts every conflict, in a dry run too, or says that there may be more', async () => {
  await pair.from.mset(stocks(300));
  await there();
  await pair.to.del(range(20).map((n) => `stock:{${n}}`));
  await pair.from.mset(range(201).map((n) => [`stock:${n}`, 'late']));
  for (const dryRun of [true, false])
    expect(findingOf(await back({ dryRun }), 'target-conflict')?.message).toMatch(/^201 keys(?!.*more)/s);

  await pair.from.mset(stocks(300));
  const { done } = await pair.follow({ plan, back: true });
  await pair.from.mset({ 'stock:100': 'late', 'stock:101': 'late' });
  await pair.to.set('stock:{100}', 'sold');
  expect(findingOf(await done, 'target-conflict')?.message).toMatch(/^1 key.*may be more/s);
});

describe('a shared cluster', () => {
  const asked = ({ findings }) => findings.flatMap(({ severity, keys }) => (severity === 'error' ? keys : [])).sort();
  const onOld = async () => (await collect(pair.from.scan())).sort();

  it("keeps the new keys that are named like others' keys, until the user says whose they are", async () => {
    await pair.to.mset({ 'blog:post:1': '1', 'job:1': '1' });
    await pair.from.mset(stocks(3));
    const { cutOver } = await pair.follow({ plan });
    await pair.from.set('job:2', 'ours');
    await cutOver();
    await pair.to.del('blog:post:1');
    await pair.to.mset({ 'blog:post:2': '2', 'stock:{7}': '7', 'job:2': 'done' });
    expect(asked(await back())).toEqual(['blog:post:2']);
    expect(asked(await back({ others: ['*'] }))).toEqual([]);
    expect(await pair.from.mget(['blog:post:2', 'stock:7', 'job:2'])).toEqual([null, '7', 'done']);
    expect(asked(await back({ own: ['blog:*'] }))).toEqual([]);
    await back();
    expect(await pair.from.mget(['blog:post:2', 'job:1'])).toEqual(['2', null]);
  });

  it("keeps those of a new kind or of both sides' kind, whatever the first copy's flags", async () => {
    const flags = { sharedTarget: true, match: '*' };
    await pair.to.mset({ 'blog:post:1': '1', 'app:billing:1': '1', 'job:500': '1' });
    await pair.from.mset({ 'cart:ann:items': '1', 'app:shop:1': '1', 'job:1': '1' });
    await there(flags);
    const ours = { 'cart:bob:items': '2', 'app:shop:2': '2' };
    await pair.to.mset({ ...ours, 'app:search:1': '?', 'feature:1': '?', 'job:2': '?' });
    const taken = ['app:shop:1', 'app:shop:2', 'cart:ann:items', 'job:1'];
    expect(asked(await back(flags))).toEqual(['app:search:1', 'cart:bob:items', 'feature:1', 'job:2']);
    expect(await onOld()).toEqual(taken);
    const own = ['cart:*', 'feature:*', 'job:?'];
    expect(asked(await back({ ...flags, own }))).toEqual(['app:search:1']);
    expect(asked(await back({ ...flags, own, others: ['*'] }))).toEqual([]);
    expect(await onOld()).toEqual([...taken, 'cart:bob:items', 'feature:1', 'job:2'].sort());

    await pair.to.set('job:2', 'changed');
    await pair.to.del('feature:1');
    await back({ ...flags, others: ['*'] });
    expect(await pair.from.mget(['job:2', 'feature:1'])).toEqual(['changed', null]);
  });

  it('is so for all databases if one shows it', async () => {
    await pair.to.set('db1:theirs:1', '1');
    await pair.from.mset({ 'cart:1': '1', 'cart:2': '2' });
    await there({ sharedTarget: true });
    await pair.to.mset({ 'cart:1': 'changed', 'feature:1': 'new', 'db1:theirs:2': '2' });
    await pair.to.del('cart:2');
    expect(asked(await back())).toEqual(['db1:theirs:2', 'feature:1']);
    expect(await pair.from.mget(['cart:1', 'cart:2', 'feature:1'])).toEqual(['changed', null, null]);
  });

  it('takes the longest answer, by old or new name, also for a name that was there before', async () => {
    await pair.to.mset({ 'order:1': 'left over', 'blog:1': 'theirs' });
    await pair.from.set('user:1', 'ours');
    await there();
    await pair.to.mset({ 'order:1': 'real', 'stock:{7}': '7', 'user:2': 'ours', 'user:99': 'theirs', 'x:1': 'theirs' });
    expect(asked(await back({ own: ['order:*', 'stock:7'], others: ['*', 'user:9*'] }))).toEqual([]);
    await back();
    expect(await onOld()).toEqual(['order:1', 'stock:7', 'user:1', 'user:2']);
  });

  it("asks again for a key from before the move after --own '*', and tells names apart by digits and dots", async () => {
    await pair.to.set('bill:1', 'theirs');
    await pair.from.mset({ 'app1:user:1': '1', 'com.shop.cart.1': '1' });
    await there();
    await pair.to.mset({
      'app1:user:2': '2',
      'com.shop.cart.2': '2',
      'app2:user:1': '?',
      'com.billing.invoice.1': '?',
    });
    expect(asked(await back())).toEqual(['app2:user:1', 'com.billing.invoice.1']);
    expect(asked(await back({ own: ['*'] }))).toEqual(['bill:1']);
    expect(await pair.from.exists('bill:1')).toBeFalsy();
  });

  it.for([
    ['--own', 'a'],
    ['--back', '--own', 'a', '--others', 'a'],
  ])('refuses %j', async (flags) => {
    const { code, stderr } = await runCli(['copy', pair.source.url, pair.cluster.url, ...flags]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('--own and --others')]);
  });

  it('takes a wrong --own back, and the next move leaves those keys alone', async () => {
    await pair.from.mset(stocks(1));
    await there();
    await pair.to.set('invoice:1', 'theirs');
    await back({ own: ['invoice:*'] });
    await back({ others: ['inv*'] });
    expect(await onOld()).toEqual(['invoice:1', 'stock:0']);
    expect(await back({ others: ['invoice:*'] })).toMatchObject({ status: 'verified' });
    expect(await onOld()).toEqual(['stock:0']);
    expect(await there()).toMatchObject({ status: 'verified' });
    expect(await pair.to.get('invoice:1')).toBe('theirs');
  });

  it('says at once under --follow that a new key is in doubt, and counts the kinds that it does not list', async () => {
    await pair.to.set('other:1', 'theirs');
    await pair.from.mset(stocks(1));
    await there();
    const { cutOver, notices } = await pair.follow({ plan, back: true });
    await pair.to.mset([...'abcdefghij'].map((letter) => [`${letter}:1`, '?']));
    await until(() => notices.some((notice) => notice.includes('--own or --others')));
    expect((await cutOver()).findings.find(({ severity }) => severity === 'error').moreKeys).toBe(2);
  });

  it('is none once it has been emptied, unless the user says so', async () => {
    await pair.to.set('stats:visits', '1');
    await pair.from.mset(stocks(1));
    await there();
    await pair.to.flushall();
    await there({ restoreDeleted: true });
    await pair.to.mset({ 'stats:visits': '2', 'other:1': '1', 'stock:{7}': '7' });
    expect(await back({ dryRun: true })).toMatchObject({ counts: { created: 3 } });
    await back({ own: ['stats:*'], others: ['*'] });
    expect(await onOld()).toEqual(['stats:visits', 'stock:0', 'stock:7']);
  });

  it('has its JDK-serialized names judged by their text', async () => {
    const [fresh, old] = [callOf(pair.to), callOf(pair.from)];
    await fresh('SET', 'theirs:1', '1');
    await old('SET', encodeJdkString('cart:1'), '1');
    await there();
    for (const name of ['cart:10', 'feature:1', 'theirs:2']) await fresh('SET', encodeJdkString(name), 'new');
    expect(await back({ own: ['feature:*'], others: ['*'] })).toMatchObject({
      status: 'verified',
      counts: { created: 2 },
    });
    expect(await old('EXISTS', encodeJdkString('theirs:2'))).toBe(0);
  });

  it.each(['between runs', 'under --follow'])('is one on which others began %s', async (when) => {
    await pair.from.mset(stocks(1));
    const following = when === 'under --follow' ? await pair.follow({ plan }) : void (await there());
    await pair.to.set('other:1', 'theirs');
    await (following?.cutOver() ?? there());
    await pair.to.mset({ 'other:2': 'theirs', 'stock:{7}': '7' });
    expect(asked(await back())).toEqual([expect.stringMatching(/^other:/)]);
    expect(await onOld()).toEqual(['stock:0', 'stock:7']);
  });

  describe('on which others began after the move', () => {
    async function clientOf(url: string, localAddress: string, ...commands: string[]) {
      const socket = connect({ port: Number(new URL(url).port), host: '127.0.0.1', localAddress });
      onTestFinished(() => void socket.destroy());
      for (const command of ['PING', ...commands]) {
        socket.write(`${command}\r\n`);
        expect(`${await once(socket, 'data')}`).toMatch(/^[+$]/);
      }
      return socket;
    }

    it.each([
      ['host', '127.0.0.2', []],
      ['name', '127.0.0.1', ['CLIENT SETNAME billing', 'CLIENT LIST']],
      ['name', '127.0.0.1', ['CLIENT SETNAME slotwise-proxy:0:another']],
      ['user', '127.0.0.1', ['ACL SETUSER billing on nopass +@all ~*', 'AUTH billing any']],
    ])('shows by the %s of a client', async (trait, host, commands) => {
      await pair.from.mset(stocks(1));
      await there();
      await clientOf(pair.source.url, host, 'SELECT 3', ...commands);
      const stranger = await clientOf(pair.cluster.url, host, ...commands);
      await pair.to.mset({ 'invoice:1': 'theirs', 'stock:{7}': '7' });
      const result = await back();
      expect([asked(result), await onOld()]).toEqual([['invoice:1'], ['stock:0', 'stock:7']]);
      expect(findingOf(result, 'other-source-keys').message).toContain(`a client with the ${trait}`);
      stranger.destroy();
      expect(asked(await back())).toEqual(['invoice:1']);
    });

    it("is not shown by the application's own clients, also once they have left the old side", async () => {
      await pair.from.mset(stocks(1));
      const before = await clientOf(pair.source.url, '127.0.0.2', 'CLIENT SETNAME shop');
      await there();
      before.destroy();
      await clientOf(pair.cluster.url, '127.0.0.2', 'CLIENT SETNAME shop');
      await pair.to.set('feature:1', 'ours');
      expect([asked(await back()), await onOld()]).toEqual([[], ['feature:1', 'stock:0']]);
    });
  });
});

it("leaves out names that don't come back, others' keys and what --match excludes", async () => {
  await pair.to.set('theirs', '1');
  await pair.from.mset({ 'stock:{7}': 'tagged', 'stock:1': '1', 'db1:a': 'zero', cart: '1', gone: '1' });
  await there();
  await pair.to.mset({ 'stock:{7}': 'x', 'stock:{1}': '2', 'stock:9': 'x', cart: '2', 'slotwise-proxy:record': '1' });
  await pair.to.del('gone');
  expect(await back({ match: 'stock:1' })).toMatchObject({ status: 'verified', findings: [], counts: { compared: 1 } });
  expect(await pair.from.mget(['stock:1', 'cart', 'gone'])).toEqual(['2', '1', '1']);

  const result = await back();
  expect(rulesOf(result)).toEqual(['one-way-name', 'other-source-keys']);
  expect(findingOf(result, 'one-way-name')?.severity).toBe('error');
  expect(findingOf(result, 'one-way-name')?.keys?.toSorted()).toEqual(['db1:a', 'stock:9', 'stock:{7}']);
  expect((await collect(pair.from.scan())).sort()).toEqual(['cart', 'db1:a', 'stock:1', 'stock:{7}']);
  expect(await pair.from.mget(['stock:{7}', 'cart'])).toEqual(['tagged', '2']);
  expect(await (await database(pair.source.url, 1))('DBSIZE')).toBe(0);
});

describe('a key that could not come back', () => {
  const ONE_WAY = { 'stock:{7}': 'tagged', 'db1:a': 'zero' };

  async function expectLeftOut(options = {}) {
    const finding = findingOf(await back(options), 'one-way-name');
    expect([finding?.severity, finding?.keys?.toSorted()]).toEqual(['error', ['db1:a', 'stock:{7}']]);
    expect(await collect(pair.from.scan())).toEqual(['stock:1']);
    expect(await (await database(pair.source.url, 1))('DBSIZE')).toBe(0);
  }

  it('does not return as another key when the old side has lost it', async () => {
    await pair.from.mset({ ...ONE_WAY, 'stock:1': '1' });
    await there();
    await there();
    await pair.source.call('FLUSHALL');
    await expectLeftOut();
    await expectLeftOut({ restoreDeleted: true });
  });

  it('is reported, and does not return as another key, if it first appeared under --follow', async () => {
    await pair.from.set('stock:1', '1');
    const { cutOver } = await pair.follow({ plan });
    await pair.from.mset(ONE_WAY);
    expect(findingOf(await cutOver(), 'one-way-name')?.keys?.toSorted()).toEqual(['db1:a', 'stock:{7}']);
    await pair.from.del(Object.keys(ONE_WAY));
    await expectLeftOut({ restoreDeleted: true });
  });

  it('does not return as another key that --match selects', async () => {
    await pair.from.mset({ 'stock:{7}': 'tagged', 'stock:1': '1' });
    await there();
    expect(findingOf(await back({ match: 'stock:?' }), 'one-way-name')?.keys).toEqual(['stock:{7}']);
    expect(await pair.from.exists('stock:7')).toBeFalsy();
  });

  it('does not return as text if only --decode-keys made text of it', async () => {
    await callOf(pair.from)('SET', encodeJdkString('session'), 's');
    await there({ decodeKeys: 'jdk' });
    await pair.source.call('FLUSHALL');
    expect(findingOf(await back({ decodeKeys: 'jdk' }), 'one-way-name')?.keys).toEqual(['session']);
    expect(await pair.from.dbsize()).toBe(0);
  });

  it('gives way to a key that has taken its new name and can', async () => {
    await pair.from.set('stock:{7}', 'tagged');
    await there();
    await pair.source.call('RENAME', 'stock:{7}', 'stock:7');
    await there();
    await pair.to.set('stock:{7}', 'sold');
    expect(rulesOf(await back())).toEqual([]);
    expect(await pair.from.get('stock:7')).toBe('sold');
  });
});

describe("a plan that gives a key one of slotwise's own names", () => {
  const options = { plan: new RenamePlan(['<key> <jdk-serialized>=<key>']) };
  const key = encodeJdkString('slotwise-proxy:a');

  it('stops the copy before it writes', async () => {
    await callOf(pair.from)('MSET', key, '1', 'other', '1');
    const result = await there(options);
    expect([result.status, findingOf(result, 'reserved-name')?.severity]).toEqual(['stopped', 'error']);
    expect(await pair.to.dbsize()).toBe(0);
  });

  it('stops it at such a key under --follow, and the way back leaves that key alone', async () => {
    const { cutOver } = await pair.follow(options);
    await callOf(pair.from)('SET', key, '1');
    const result = await cutOver();
    expect([result.status, rulesOf(result), await pair.to.dbsize()]).toEqual(['stopped', ['reserved-name'], 0]);
    await back(options);
    expect(await pair.from.dbsize()).toBe(1);
  });
});

it('warns that keys which are new come back as text under --decode-keys, unless a rule serializes them', async () => {
  const options = { decodeKeys: 'jdk' };
  await pair.from.set('text', '1');
  await there(options);
  await pair.to.mset({ text: '2', early: '1', 'user:{1}': '1' });
  const { cutOver } = await pair.follow({ plan, back: true, ...options });
  await pair.to.set('late', '1');
  const result = await cutOver();
  expect(result.status).toBe('verified');
  expect(result.findings).toMatchObject([{ rule: 'jdk-keys', severity: 'warning', keys: ['early', 'late'] }]);
});

it('names the state file that it lacks', async () => {
  await (await database(pair.source.url, 1))('SET', 'a', '1');
  await there();
  rmSync(`${pair.stateFile}.db1`);
  expect(findingOf(await back(), 'target-conflict')?.message).toContain(`not in ${pair.stateFile}.db1.`);
});

it('takes back libraries, a followed stream and a shifted expiry, and says nothing of JDK fields or odd keys', async () => {
  const [from, to] = [callOf(pair.from), callOf(pair.to)];
  await from('FUNCTION', 'LOAD', library(1));
  await pair.from.mset(stocks(10));
  await from('PEXPIREAT', 'stock:1', LATER);
  for (const n of range(100)) await from('XADD', 'events', `1-${n + 1}`, 'f', 'x'.repeat(500));
  const { cutOver } = await pair.follow({ plan });
  await from('XADD', 'events', '2-0', 'f', 'followed');
  expect((await cutOver()).status).toBe('verified');
  await to('FUNCTION', 'LOAD', 'REPLACE', library(2));
  await to('XADD', 'events', '3-0', 'f', 'new');
  await to('PEXPIREAT', 'stock:{1}', LATER + 5);
  await to('SET', 'stock:{seq}', 1);
  await to('HSET', 'user:{1}', encodeJdkString('field'), 'stock:5');
  expect(await back()).toMatchObject({ status: 'verified', findings: [] });
  expect([await from('FCALL', 'f', 0), await from('XLEN', 'events')]).toEqual([2, 102]);
  expect(await from('HLEN', encodeJdkString('user:1'))).toBe(1);

  await from('FUNCTION', 'DELETE', 'lib');
  await from('DEL', encodeJdkString('user:1'));
  await to('PEXPIREAT', 'stock:{1}', LATER + 9);
  expect((await there()).status).toBe('verified');
  expect([await to('FUNCTION', 'LIST'), await to('PEXPIRETIME', 'stock:{1}')]).toEqual([[], LATER + 5]);
});

it('keeps what only the new side has if the move is tried again before the way back has written', async () => {
  await pair.from.mset(stocks(3));
  await there();
  await pair.to.set('stock:{1}', 'only here');
  await pair.from.set('stock:2', 'late');
  expect((await back()).status).toBe('stopped');
  expect(findingOf(await there(), 'target-conflict')?.keys).toEqual(['stock:{1}']);
  await pair.to.call('FLUSHALL');
  expect((await there({ restoreDeleted: true })).status).toBe('verified');
});

it.each(['cluster', 'Sentinel group'])('goes back to a %s', async (kind) => {
  await using old = await (kind === 'cluster' ? startCluster({ replicas: 0 }) : startSentinel());
  const url = old.url ?? `redis+sentinel://${old.sentinels[0].host}:${old.sentinels[0].port}/main`;
  const options = { plan, stateFile: pair.stateFile };
  await pair.to.mset({ 'stock:{1}': '1', 'stock:{2}': '2', 'db1:a': '1' });
  const result = await copy(url, pair.cluster.url, { ...options, back: true });
  expect([result.status, rulesOf(result)]).toEqual(['verified', kind === 'cluster' ? ['one-way-name'] : []]);
  await pair.to.call('SET', 'stock:{1}', 'sold', 'PXAT', LATER);
  expect((await copy(url, pair.cluster.url, { ...options, back: true })).counts.replaced).toBe(1);
  const nodes = kind === 'cluster' ? await old.primaries() : [old.primary];
  const keys = await Promise.all(nodes.map((node) => node.call<string[]>('KEYS', '*')));
  expect(keys.flat().sort()).toEqual(['stock:1', 'stock:2']);
});
