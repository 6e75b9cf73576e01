import { statSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../../src/dev/index.js';
import type { Client } from '../../src/index.js';
import { RenamePlan } from '../../src/protocol/plan/plan.js';
import { copy } from '../../src/tools/copy/copy.js';
import { startCli } from '../support/cli.js';
import { connectForTest, range } from '../support/client.js';
import { startProxy } from '../support/proxy.js';
import { startSentinel } from '../support/sentinel.js';
import { until } from '../support/wait.js';
import { bytes, findingOf, snapshotOf, useCopy } from '../tools/copy-support.js';

const pair = useCopy();
const HOT = range(40).flatMap((i) => ['n', 'set', 'log', 'gone'].map((kind) => `${kind}:${i}`));
const arrives = (key: string, value: string | null) => until(async () => (await pair.to.get(key)) === value);

/** Writes to the keys of HOT until the function that it gives is called. */
function startWriting(redis: Client) {
  let stopped = false;
  const writing = (async () => {
    for (let round = 0; !stopped; round++) {
      const i = round % 40;
      await redis.pipeline((p) => [
        p.incr(`n:${i}`),
        p.sadd(`set:${i}`, `${round % 997}`.padEnd(70, '.')),
        p.call('XADD', `log:${i}`, 'MAXLEN', 5, '*', 'round', round),
        round % 3 === 0 ? p.del(`gone:${i}`) : p.rpush(`gone:${i}`, `${round}`),
      ]);
    }
  })();
  return () => {
    stopped = true;
    return writing;
  };
}

async function proxiedSource() {
  const proxy = await startProxy(pair.source);
  onTestFinished(() => proxy.close());
  return proxy;
}

function startCopy(...args: string[]) {
  const run = startCli([
    'copy',
    pair.source.url,
    pair.cluster.url,
    '--state',
    pair.stateFile,
    '--format',
    'json',
    ...args,
  ]);
  onTestFinished(() => void run.child.kill('SIGKILL'));
  return run;
}

describe('--follow', () => {
  it('leaves no stale key once the writes stop', async () => {
    await pair.from.mset(range(5000).map((i) => [`cold:${i}`, `${i}`]));
    const stopWriting = startWriting(pair.from);
    const { cutOver } = await pair.follow();
    await pair.from.pipeline((p) => [p.rename('n:0', '{n:0}moved'), p.set(bytes('\xff'), 'binary')]);
    await stopWriting();
    expect(await cutOver()).toMatchObject({ status: 'verified', passes: 1 });
    const keys = [...HOT, '{n:0}moved', bytes('\xff')];
    expect(await snapshotOf(pair.to, keys)).toEqual(await snapshotOf(pair.from, keys));
  });

  it('keeps up with consumer groups, which tracking says nothing of', async () => {
    await pair.from.pipeline((p) => range(3).map((i) => p.call('XADD', 's', `${i + 1}-0`, 'a', 1)));
    await pair.from.call('XGROUP', 'CREATE', 's', 'g', '0');
    const { cutOver } = await pair.follow();
    await pair.from.call('XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', 's', '>');
    await until(async () => (await pair.to.call<number[]>('XPENDING', 's', 'g'))[0] === 3);
    await pair.from.call('XACK', 's', 'g', '2-0');
    expect((await cutOver()).status).toBe('verified');
    expect(await snapshotOf(pair.to, ['s'])).toEqual(await snapshotOf(pair.from, ['s']));
  });

  it('makes another pass for what it missed without a connection', async () => {
    const proxy = await proxiedSource();
    await pair.from.set('deleted', '1');
    const { inSync, cutOver } = await pair.follow({}, proxy.url);
    proxy.set({ refuse: true });
    proxy.reset();
    await pair.from.pipeline((p) => [p.del('deleted'), p.set('added', '2')]);
    proxy.heal();
    await inSync(2);
    expect(await pair.to.mget(['deleted', 'added'])).toEqual([null, '2']);
    expect((await cutOver()).status).toBe('verified');
  });

  it.each([true, false])('stops at a flush and keeps the target (connected: %s)', async (connected) => {
    const proxy = await proxiedSource();
    await pair.from.mset({ a: '500', b: '2' });
    const { done } = await pair.follow({}, proxy.url);
    if (!connected) {
      proxy.set({ refuse: true });
      proxy.reset();
    }
    await pair.source.call('FLUSHALL');
    await pair.from.incr('a');
    proxy.heal();
    expect(findingOf(await done, 'source-flushed')).toBeDefined();
    expect(await pair.to.mget(['a', 'b'])).toEqual(['500', '2']);
  });

  it('stops at a key that somebody has changed on the target', async () => {
    await pair.from.set('a', '1');
    const { done } = await pair.follow();
    await pair.to.set('a', 'theirs');
    await pair.from.set('a', '2');
    expect(findingOf(await done, 'target-conflict')?.keys).toEqual(['a']);
    expect(await pair.to.get('a')).toBe('theirs');
  });

  it('stops when a new key collides with a renamed one', async () => {
    await pair.from.set('stock:1', 'old');
    const { done } = await pair.follow({ plan: new RenamePlan(['stock:<sku>=stock:{sku}']) });
    await pair.from.set('stock:{1}', 'new');
    expect(findingOf(await done, 'key-collision')?.keys).toEqual(['stock:{1}']);
    expect(await pair.to.get('stock:{1}')).toBe('old');
  });

  it('fails the comparison for a change on the target', async () => {
    await pair.from.mset({ a: '1', b: '1' });
    const { cutOver } = await pair.follow();
    await pair.to.set('b', 'theirs');
    expect(await cutOver()).toMatchObject({ status: 'differs', counts: { different: 1 } });
  });

  it('fails the comparison for writers that go on', async () => {
    await pair.from.mset({ a: '1', b: '1' });
    const { cutOver } = await pair.follow();
    const stopWriting = startWriting(pair.from);
    const result = await cutOver().finally(stopWriting);
    expect(result.status).toBe('differs');
    expect(result.counts.different).toBeGreaterThan(0);
  });

  it('follows a cluster whose slot moves', async () => {
    await using source = await startCluster({ shards: 2, replicas: 0 });
    const from = await connectForTest(source.url);
    await from.mset({ a: '1', b: '1' });
    const { cutOver } = await pair.follow({}, source.url);
    await source.moveSlot(15495);
    await from.set('a', '2');
    await arrives('a', '2');
    expect(await cutOver()).toMatchObject({ status: 'verified', counts: { compared: 2, deleted: 0 } });
  });

  it('follows a Sentinel group through a failover', async () => {
    await using group = await startSentinel();
    await group.primary.call('SET', 'a', '1');
    const { cutOver } = await pair.follow({}, `redis+sentinel://${group.sentinels[0]?.address}/${group.name}`);
    await (await group.failover()).call('SET', 'a', '2');
    await arrives('a', '2');
    expect((await cutOver()).status).toBe('verified');
  });

  it.each(['source', 'target'])('does not wait for a frozen primary of the %s that has been replaced', async (side) => {
    await using cluster = await startCluster({ shards: 1, replicas: 1, nodeTimeout: 60_000 });
    const [primary] = await cluster.primaries();
    const [replica] = await cluster.replicasOf(primary);
    const url = `redis://${primary.address},${replica.address}`;
    const [from, to] = side === 'source' ? [url, pair.cluster.url] : [pair.source.url, url];
    await (side === 'source' ? primary : pair.source).call('SET', 'a', '1');
    const cut = new AbortController();
    const notices: string[] = [];
    const notify = (notice: string) => void notices.push(notice);
    const done = copy(from, to, { stateFile: pair.stateFile, cutOver: cut.signal, notify });
    await until(() => notices.some((notice) => notice.startsWith('In sync')));
    await until(() => replica.call('DBSIZE'));
    primary.freeze();
    await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
    await (side === 'source' ? replica : pair.source).call('SET', 'a', '2');
    cut.abort();
    expect((await done).status).toBe('verified');
    expect(notices).toContain(`Going over all keys again: ${primary.address} is silent, and is no longer a primary`);
    expect(await (side === 'source' ? pair.to : replica).call('GET', 'a')).toBe('2');
  });
});

describe('an interrupted copy', () => {
  describe.each(['before', 'after'])('that is killed %s the target has run its patch', (when) => {
    it.each([
      ['HSET', (i: number) => [i]],
      ['RPUSH', () => []],
      ['XADD', () => ['*', 'item']],
    ])('goes on with a big key that is made by %s', async (command, args) => {
      const add = (i: number) => pair.from.call(command, 'big', ...args(i), `${i}`.padEnd(600, '.'));
      await Promise.all(range(2500).map(add));
      const { child, output, done } = startCopy('--follow');
      await until(() => output.stderr.includes('In sync'));
      const node = await pair.cluster.ownerOf(await pair.to.call<number>('CLUSTER', 'KEYSLOT', 'big'));
      const isBlocked = async () => !(await node.call<string>('INFO', 'clients')).includes('blocked_clients:0');
      const length = () => node.call({ HSET: 'HLEN', RPUSH: 'LLEN', XADD: 'XLEN' }[command], 'big');
      await node.call('CLIENT', 'PAUSE', 20_000, 'WRITE');
      onTestFinished(async () => void (await node.call('CLIENT', 'UNPAUSE')));
      await add(2500);
      await until(isBlocked);
      child.kill(when === 'before' ? 'SIGKILL' : 'SIGSTOP');
      if (when === 'before') await until(async () => !(await isBlocked()));
      await node.call('CLIENT', 'UNPAUSE');
      await until(async () => (await length()) === (when === 'before' ? 2500 : 2501));
      child.kill('SIGKILL');
      await done;

      await add(2501);
      expect(await pair.copy()).toMatchObject({ status: 'verified', findings: [] });
      expect(await snapshotOf(pair.to, ['big'])).toEqual(await snapshotOf(pair.from, ['big']));
    });
  });

  it('goes on after being killed in the midst of its writes, and cuts over at SIGTERM', async () => {
    const stopWriting = startWriting(pair.from);
    for (const growth of [500, 3000, 9000, 20_000]) {
      const { child, done } = startCopy('--follow');
      const { ino = 0 } = statSync(pair.stateFile, { throwIfNoEntry: false }) ?? {};
      const start = await until(() => statSync(pair.stateFile).ino !== ino && statSync(pair.stateFile).size, {
        interval: 1,
      });
      await until(() => child.exitCode !== null || statSync(pair.stateFile).size > Number(start) + growth, {
        interval: 1,
      });
      child.kill('SIGKILL');
      expect(await done).toMatchObject({ code: null });
    }
    const { child, output, done } = startCopy('--follow');
    await until(() => output.stderr.includes('In sync') || child.exitCode !== null);
    await stopWriting();
    child.kill('SIGTERM');
    const { code, stdout } = await done;
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, status: 'verified', findings: [] });
    expect(await snapshotOf(pair.to, HOT)).toEqual(await snapshotOf(pair.from, HOT));
    expect(await pair.to.call('DBSIZE')).toBe(await pair.from.call('DBSIZE'));
  });

  it('prints what it has at Ctrl-C, and does not write that again', async () => {
    await pair.from.mset(range(5000).map((i) => [`k${i}`, `${i}`]));
    const { child, done } = startCopy('--rate', '200');
    await until(() => pair.to.call('DBSIZE'));
    child.kill('SIGINT');
    const { code, stdout } = await done;
    const { status, counts } = JSON.parse(stdout);
    expect({ code, status }).toEqual({ code: 1, status: 'interrupted' });
    expect((await pair.copy()).counts).toMatchObject({ unchanged: counts.created, created: 5000 - counts.created });
  });
});
