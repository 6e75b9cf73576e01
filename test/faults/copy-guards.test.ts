import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type LocalServer, startCluster } from '../../src/dev/index.js';
import { RenamePlan } from '../../src/protocol/plan/plan.js';
import { connectForTest, range } from '../support/client.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';
import {
  callOf,
  evict,
  fillBig,
  fillEveryKind,
  findingOf,
  isLinked,
  ownServer,
  replicate,
  snapshotOf,
  useCopy,
} from '../tools/copy-support.js';

const pair = useCopy();
const named = (prefix: string, count: number) => range(count).map((i) => `${prefix}${i}`);
const KEYS = named('k:', 100);
const fill = (server: LocalServer, keys = KEYS, value = 'copied') =>
  server.call('MSET', ...keys.flatMap((key) => [key, value]));
const onTarget = () => pair.to.call<number>('DBSIZE');

describe('a flush that no counter shows', () => {
  async function flush(server: LocalServer) {
    await server.call('FLUSHALL');
    await fill(server, KEYS.slice(0, 60), 'reset');
  }
  async function expectStop(url: string) {
    expect(findingOf(await pair.copy({}, url), 'source-flushed')?.fix).toContain('--accept-loss 100');
    expect(await pair.to.mget(KEYS)).toEqual(KEYS.map(() => 'copied'));
  }

  it('stops the copy after a restart that keeps the offset, and on a replica that was not there for it', async () => {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    await replicate(replica, primary);
    await fill(primary);
    const fromReplica = { stateFile: `${pair.stateFile}r` };
    await pair.copy({}, primary.url);
    await pair.copy(fromReplica, replica.url);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    await flush(primary);
    await replicate(replica, primary);
    expect(findingOf(await pair.copy(fromReplica, replica.url), 'source-flushed')).toBeDefined();
    // The save for the replica may not have ended.
    await until(() => primary.call('SAVE'));
    await primary.restart();
    await expectStop(primary.url);
  });

  it('stops the copy after CONFIG RESETSTAT, also if it is not the first', async () => {
    await pair.source.call('CONFIG', 'RESETSTAT');
    await fill(pair.source);
    await pair.copy();
    await flush(pair.source);
    await pair.source.call('CONFIG', 'RESETSTAT');
    await expectStop(pair.source.url);
  });

  it('stops the copy on a promoted replica that counts as many flushes as its primary did', async () => {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    await primary.call('FLUSHALL');
    await replicate(replica, primary);
    await fill(primary);
    await pair.copy({}, primary.url);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    await flush(replica);
    await expectStop(replica.url);
  });

  it('is not suspected of a replica that was in sync, though its backlog has filled since it was promoted', async () => {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    await replica.call('CONFIG', 'SET', 'repl-backlog-size', 16_384);
    await replicate(replica, primary);
    await fill(primary);
    await until(async () => /uptime_in_seconds:[1-9]/.test(await replica.call<string>('INFO', 'server')));
    await pair.copy({}, primary.url);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    for (const key of KEYS) await replica.call('SET', key, 'x'.repeat(2000));
    expect(await pair.copy({}, replica.url)).toMatchObject({ status: 'verified', counts: { replaced: 100 } });
  });
});

it('does not bring back the deleted keys of an old snapshot', async () => {
  const source = await ownServer();
  await fill(source, ['session', 'job']);
  await source.call('SAVE');
  const { done } = await pair.follow({}, source.url);
  await source.call('DEL', 'session', 'job');
  await until(async () => (await onTarget()) === 0);
  await source.restart();
  expect(findingOf(await done, 'source-flushed')?.keys?.toSorted()).toEqual(['job', 'session']);
  expect(await onTarget()).toBe(0);
});

describe('a source that shrinks', () => {
  it('stops the copy if one shard has lost most of its keys', async () => {
    await using source = await startCluster({ shards: 2, replicas: 0 });
    const from = await connectForTest(source.url);
    await from.mset([...named('{a}', 30), ...named('{b}', 100)].map((key) => [key, 'v']));
    await pair.copy({}, source.url);
    await from.del(named('{a}', 25));
    expect(findingOf(await pair.copy({}, source.url), 'source-flushed')?.fix).toContain('--accept-loss 25');
  });

  it('stops --follow, and the next run, once half of the keys that match are gone, however slowly', async () => {
    const keys = named('k:', 400);
    await fill(pair.source, [...keys, ...named('other:', 1000)]);
    const { done } = await pair.follow({ match: 'k:*' });
    for (const batch of range(5)) {
      await until(async () => (await onTarget()) === 400 - 50 * batch);
      await pair.from.del(keys.slice(50 * batch, 50 * batch + 50));
    }
    expect(findingOf(await done, 'source-flushed')?.message).toMatch(/Most of the keys.* 250 keys.* put those back/);
    expect(await pair.to.mget(keys)).toEqual(keys.map(() => 'copied'));
    expect((await pair.copy({ match: 'k:*' })).status).toBe('stopped');
    expect(await onTarget()).toBe(400);
    expect((await pair.copy({ match: 'k:*', acceptLoss: 250 })).status).toBe('verified');
    expect(await onTarget()).toBe(150);
  });

  it('gets every kind of key back, also if the wipe began under a run that was interrupted', async () => {
    const call = callOf(pair.from);
    const first = [...(await fillEveryKind(call)), ...(await fillBig(call))];
    await fill(pair.source, named('k:', 200));
    const stop = new AbortController();
    const { done } = await pair.follow({ signal: stop.signal });
    const copied = await snapshotOf(pair.to, first);
    await call('DEL', ...first);
    await until(async () => (await onTarget()) === 200);
    stop.abort();
    await done;
    expect(statSync(`${pair.stateFile}.deleted`).mode & 0o077).toBe(0);
    await pair.from.del(named('k:', 200));
    expect((await pair.copy()).status).toBe('stopped');
    expect(await snapshotOf(pair.to, first)).toEqual(copied);
  });

  it('keeps its keys, and no finished job, through a wipe beside a busy queue and over lost connections', async () => {
    const users = named('user:', 1000);
    await fill(pair.source, users);
    const proxy = await startProxy(pair.source);
    onTestFinished(() => proxy.close());
    const { done, inSync } = await pair.follow({}, proxy.url);
    let ended = false;
    void done.then(() => (ended = true));
    for (let step = 0; step < 10 && !ended; step++) {
      await fill(pair.source, named(`job:${step}:`, 150));
      await until(async () => ended || (await pair.to.exists(`job:${step}:149`)));
      await pair.from.del([...named(`job:${step}:`, 150), ...users.slice(100 * step, 100 * step + 100)]);
      await until(async () => ended || (await onTarget()) === 900 - 100 * step);
      if (step !== 2) continue;
      proxy.reset();
      await inSync(2);
    }
    expect((await done).status).toBe('stopped');
    expect(await pair.to.exists(users)).toBe(1000);
    expect(await pair.to.exists(range(5).flatMap((step) => named(`job:${step}:`, 150)))).toBe(0);
  });

  it('gets back the start of a wipe that ends in a flush, but for a record that is damaged', async () => {
    await fill(pair.source, named('k:', 400));
    const { done } = await pair.follow();
    await pair.from.del(named('k:', 150));
    await until(async () => (await onTarget()) === 250);
    const file = `${pair.stateFile}.deleted/1`;
    writeFileSync(file, readFileSync(file).fill(0, 4, 12));
    await pair.source.call('FLUSHALL');
    expect(findingOf(await done, 'source-flushed')?.message).toMatch(/deleted 149 of them.* file 1 is damaged/);
    expect(await onTarget()).toBe(399);
    expect((await pair.copy({ acceptLoss: 399 })).status).toBe('verified');
  });

  it('is no cache because it once evicted a key that is not copied', async () => {
    const source = await ownServer();
    await fill(source, [...KEYS, 'other']);
    const stop = new AbortController();
    const first = await pair.follow({ match: 'k:*', signal: stop.signal }, source.url);
    await evict(source, 'other');
    stop.abort();
    await first.done;
    const { done } = await pair.follow({ match: 'k:*' }, source.url);
    await evict(source, 'k:1');
    expect(findingOf(await done, 'source-flushed')?.keys).toEqual(['k:1']);
  });

  it('is named by a dry run, whose advice lets the copy go on', async () => {
    const source = await ownServer();
    await fill(source, [...KEYS, 'earlier']);
    expect((await pair.copy({ dryRun: true }, source.url)).findings).toEqual([]);
    await evict(source, 'earlier');
    const warning = findingOf(await pair.copy({ dryRun: true }, source.url), 'source-evicts');
    expect(warning?.fix).toContain('--accept-loss 1');
    expect((await pair.copy({ dryRun: true, acceptLoss: 1 }, source.url)).findings).toEqual([]);

    const { cutOver } = await pair.follow({ acceptLoss: 1 }, source.url);
    for (const key of ['k:1', 'k:2']) await evict(source, key);
    expect((await cutOver()).status).toBe('verified');
  });

  it('is a cache only if the user has accepted its evictions', async () => {
    const source = await ownServer();
    await fill(source, [...KEYS, 'earlier']);
    await evict(source, 'earlier');
    await pair.copy({}, source.url);
    await evict(source, 'k:1');
    expect(findingOf(await pair.copy({}, source.url), 'source-flushed')?.keys).toEqual(['k:1']);
    await pair.copy({ acceptLoss: 1 }, source.url);
    await evict(source, 'k:2');
    expect(await pair.copy({}, source.url)).toMatchObject({
      status: 'verified',
      findings: [{ rule: 'source-evicts' }],
    });
  });

  it.each(['between runs', 'under --follow'])('keeps a key that is evicted and written again %s', async (when) => {
    const source = await ownServer();
    await fill(source);
    const following = when === 'under --follow' ? await pair.follow({}, source.url) : undefined;
    if (following === undefined) await pair.copy({}, source.url);
    await source.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    // These arrive together, so the copy never finds the key missing.
    await Promise.all([
      source.call('EXPIRE', 'k:1', 1000),
      source.call('CONFIG', 'SET', 'maxmemory', 1),
      source.call('CONFIG', 'SET', 'maxmemory', 0),
      source.call('INCR', 'k:1'),
    ]);
    const result = await (following?.cutOver() ?? pair.copy({}, source.url));
    expect([findingOf(result, 'source-flushed')?.keys, await pair.to.get('k:1')]).toEqual([['k:1'], 'copied']);
  });

  it.each([
    { type: 'bitmap', write: (n) => ['SETBIT', 'big', 16_000_000 + n, 1], count: 'BITCOUNT' },
    { type: 'stream', write: (n) => ['XADD', 'big', `${n + 1}-0`, 'item', 'x'.repeat(10_000)], count: 'XLEN' },
  ])('keeps a $type that is evicted and written again, though it is changed in place', async ({ write, count }) => {
    const source = await ownServer();
    for (const n of range(10)) await source.call(...write(n));
    const { cutOver } = await pair.follow({}, source.url);
    await source.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru');
    await Promise.all([
      source.call('EXPIRE', 'big', 1000),
      source.call('CONFIG', 'SET', 'maxmemory', 1),
      source.call('CONFIG', 'SET', 'maxmemory', 0),
      source.call(...write(10)),
    ]);
    const result = await cutOver();
    expect([result.status, await pair.to.call(count, 'big')]).toEqual(['stopped', 10]);
    expect(findingOf(result, 'source-flushed')?.keys).toEqual(['big']);
  });

  it('takes no key from a target that is in use', async () => {
    await fill(pair.source);
    await pair.copy();
    await pair.to.set('k:99', 'switched');
    await pair.from.del(KEYS.slice(0, 40));
    expect(findingOf(await pair.copy(), 'target-conflict')?.keys).toEqual(['k:99']);
    expect(await onTarget()).toBe(100);
  });

  it('has its deletions forgotten once new keys make up for them, and all of them when a run is verified', async () => {
    await fill(pair.source);
    const { cutOver } = await pair.follow();
    const isKept = (file: string) => existsSync(`${pair.stateFile}.deleted/${file}`);
    await pair.from.del(KEYS.slice(0, 10));
    await until(() => isKept('1'));
    await fill(pair.source, named('job:', 10));
    await until(() => !isKept('1'), { timeout: 20_000 });
    await pair.from.del('job:1');
    expect((await cutOver()).status).toBe('verified');
    expect(isKept('')).toBe(false);
  });

  it.each(['primary', 'replica'])('keeps the first key that it evicts, when copied from its %s', async (role) => {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    await replicate(replica, primary);
    await fill(primary);
    await primary.call('SET', 'victim', 'x'.repeat(3_000_000), 'EX', 1000);
    const { done } = await pair.follow({}, (role === 'primary' ? primary : replica).url);
    const used = Number(/used_memory:(\d+)/.exec(await primary.call<string>('INFO', 'memory'))?.[1]);
    await primary.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru', 'maxmemory', used >> 1);
    await primary.call('CONFIG', 'SET', 'maxmemory', 0);
    await primary.call('SET', 'new', 'key');
    expect(findingOf(await done, 'source-flushed')?.keys).toEqual(['victim']);
    expect(await pair.to.strlen('victim')).toBe(3_000_000);
  });

  it.each(['between runs', 'from its replica'])('keeps a key that it evicts before it dies, %s', async (when) => {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    await replicate(replica, primary);
    await fill(primary);
    await primary.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru', 'maxmemory', '1gb');
    const address = await startProxy(when === 'between runs' ? primary : replica);
    onTestFinished(() => address.close());
    expect((await pair.copy({}, address.url)).status).toBe('verified');
    await evict(primary, 'k:1');
    await primary.call('WAIT', 1, 0);
    await primary.stop();
    await replica.call('REPLICAOF', 'NO', 'ONE');
    address.repoint(replica);
    const finding = findingOf(await pair.copy({}, address.url), 'source-flushed');
    expect([finding?.keys, await pair.to.get('k:1')]).toEqual([['k:1'], 'copied']);
    expect(finding?.message).toContain('could be asked');
    expect((await pair.copy({ acceptLoss: 1 }, address.url)).status).toBe('verified');
  });

  it('keeps a key that its new primary evicts, once it has become a replica', async () => {
    const [first, second] = await Promise.all([ownServer(), ownServer()]);
    await replicate(second, first);
    await fill(first);
    const { done } = await pair.follow({}, first.url);
    await first.call('FAILOVER');
    await until(() => isLinked(first));
    await second.call('SET', 'k:0', 'after');
    await until(async () => (await pair.to.get('k:0')) === 'after');
    await evict(second, 'k:1');
    await until(async () => (await first.call('EXISTS', 'k:1')) === 0);
    const deleted = until(async () => (await pair.to.exists('k:1')) === 0).catch(() => {});
    expect(await Promise.race([done, deleted])).toMatchObject({
      findings: [{ rule: 'source-flushed', keys: ['k:1'] }],
    });
  });

  it('is followed without INFO only if the user accepts that it may evict', async () => {
    const source = await ownServer();
    await fill(source);
    await source.call('ACL', 'SETUSER', 'default', '-info');
    await expect(pair.follow({}, source.url)).rejects.toThrow('an evicted key looks like a deleted one');
    expect(await onTarget()).toBe(0);
    const { cutOver } = await pair.follow({ acceptLoss: 1 }, source.url);
    await source.call('DEL', 'k:1');
    expect(await cutOver()).toMatchObject({ status: 'verified', counts: { deleted: 1 } });
  });

  it('is not one whose jobs were replaced by others', async () => {
    await fill(pair.source);
    await pair.copy();
    await pair.from.del(KEYS);
    await fill(pair.source, named('job:', 150));
    const { cutOver } = await pair.follow();
    await Promise.all([pair.from.del(named('job:', 150)), pair.from.mset(KEYS.map((key) => [key, 'next']))]);
    expect(await cutOver()).toMatchObject({ status: 'verified', counts: { deleted: 250 } });
  });

  it('stops the copy when it begins to evict, but not as a cache that keeps its size', async () => {
    const source = await ownServer();
    const add = async (prefix: string, count: number) => {
      for (const key of named(prefix, count)) await source.call('SET', key, 'x'.repeat(10_000));
    };
    const limit = async (less: number) => {
      const used = Number(/used_memory:(\d+)/.exec(await source.call<string>('INFO', 'memory'))?.[1]);
      await source.call('CONFIG', 'SET', 'maxmemory-eviction-tenacity', 100, 'maxmemory-policy', 'allkeys-random');
      await source.call('CONFIG', 'SET', 'maxmemory', used - less);
    };
    await add('a:', 1000);
    await pair.copy({}, source.url);
    await limit(2_000_000);
    expect(findingOf(await pair.copy({}, source.url), 'source-flushed')?.message).toContain('evicted');
    expect(await onTarget()).toBe(1000);

    await source.call('CONFIG', 'SET', 'maxmemory', 0);
    const { done, inSync } = await pair.follow({ acceptLoss: 1000 }, source.url);
    await inSync(1);
    await limit(0);
    // The replies to the copy count against maxmemory too, so reading hundreds at once would shrink so small a cache.
    for (const prefix of named('b:', 10)) {
      await add(`${prefix}:`, 70);
      await until(async () => (await pair.to.exists(`${prefix}:69`)) === (await source.call('EXISTS', `${prefix}:69`)));
    }
    await source.call('CONFIG', 'SET', 'maxmemory', 0);
    await source.call('SET', 'last', '1');
    await until(() => pair.to.exists('last'));
    await limit(4_000_000);
    expect(findingOf(await done, 'source-flushed')?.message).toContain('evicted');
  });
});

describe('a flush under --follow', () => {
  const flushOther = () => pair.source.call('EVAL', "redis.call('select', 1) redis.call('flushdb')", 0);

  it('is no reason to stop if it is of another database', async () => {
    await fill(pair.source);
    const { cutOver } = await pair.follow();
    for (const value of ['1', '2']) {
      await flushOther();
      await pair.from.set('k:1', value);
      await until(async () => (await pair.to.get('k:1')) === value);
    }
    expect(await cutOver()).toMatchObject({ status: 'verified', passes: 1 });
  });

  it('stops it if every key is back at once, and another database is flushed next', async () => {
    await fill(pair.source);
    const { done } = await pair.follow();
    const script = `redis.call('flushdb') for i = 0, 99 do redis.call('set', 'k:' .. i, 'reset') end
      redis.call('select', 1) redis.call('flushdb')`;
    await pair.source.call('EVAL', script, 0);
    expect((await done).status).toBe('stopped');
    expect(await pair.to.mget(KEYS)).toEqual(KEYS.map(() => 'copied'));
  });
});

describe('a new state', () => {
  it('does not bring back what was deleted from a target that has the other keys', async () => {
    await fill(pair.source);
    await pair.copy();
    rmSync(pair.stateFile);
    await pair.to.del('k:7');
    for (const options of [{ dryRun: true }, {}, { sharedTarget: true }])
      expect(findingOf(await pair.copy(options), 'target-conflict')?.keys).toEqual(['k:7']);
    expect(await pair.copy({ restoreDeleted: true })).toMatchObject({ status: 'verified', counts: { created: 1 } });
  });

  it('knows a leftover by its prefix', async () => {
    await fill(pair.source, ['sess:AbcDef']);
    await pair.to.mset({ 'sess:Kq-xTbw': 'u', 'theirs:AbcDef': 'u' });
    expect(findingOf(await pair.copy(), 'leftover-keys')?.keys).toEqual(['sess:Kq-xTbw']);
  });

  it('takes no name for a leftover that its plan and --match could not give', async () => {
    await fill(pair.source, ['t1:user:1', 't2:user:1']);
    const copy = (rule: string, match: string, state: string) =>
      pair.copy({ plan: new RenamePlan([rule]), match, stateFile: pair.stateFile + state });
    for (const db of ['db1', 'db2']) expect((await copy(`<k>=${db}:<k>`, '*', db)).status).toBe('verified');
    const rule = '<t>:user:<id>=<t>:user:{id}';
    for (const t of ['t1', 't2', 't3']) expect((await copy(rule, `${t}:*`, t)).status).toBe('verified');
    await pair.from.del('t1:user:1');
    expect(findingOf(await copy(rule, 't1:*', 'lost'), 'leftover-keys')?.keys).toEqual(['t1:user:{1}']);
  });
});

it('gets past a conflict if its advice is followed', async () => {
  await fill(pair.source);
  await pair.copy();
  await pair.to.set('k:1', 'smoke test');
  expect(findingOf(await pair.copy(), 'target-conflict')?.fix).toMatch(/delete it and .* with --restore-deleted/);
  await pair.to.del('k:1');
  expect((await pair.copy({ restoreDeleted: true })).status).toBe('verified');
});

it.each([[['SET', 'new:a', 'other']], [['DEL', 'new:a']], [['XGROUP', 'DESTROY', 'new:s', 'g']]])(
  'fails the comparison for a write to the target during it: %s',
  async ([command = '', ...args]) => {
    await pair.source.call('SET', 'a', '1');
    await pair.source.call('XGROUP', 'CREATE', 's', 'g', '0', 'MKSTREAM');
    let sent: Promise<unknown> | undefined;
    // The keys have been compared by then, and the frozen source holds the copy up.
    const update = (describe: () => string) => {
      if (sent !== undefined || !describe().startsWith('Comparing')) return;
      pair.source.freeze();
      sent = pair.to.call(command, ...args).finally(() => pair.source.thaw());
    };
    const result = await pair.copy({ plan: new RenamePlan(['<k>=new:<k>']), progress: { update, clear() {} } });
    await sent;
    expect(findingOf(result, 'content-differs')?.keys).toEqual(args.filter((arg) => arg.startsWith('new:')));
  },
);
