import { describe, expect, it, onTestFinished } from 'vitest';
import { type LocalServer, startCluster } from '../../src/dev/index.js';
import { connectForTest, range } from '../support/client.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';
import { findingOf, isLinked, ownServer, replicate, useCopy } from './copy-support.js';

const pair = useCopy();
const KEYS = range(100).map((i) => `k:${i}`);
const fill = (server: LocalServer, value: string, keys = KEYS) =>
  server.call('MSET', ...keys.flatMap((key) => [key, value]));
const expectWhole = async (value: string) => expect(await pair.to.mget(KEYS)).toEqual(KEYS.map(() => value));

async function proxyTo(server: LocalServer) {
  const proxy = await startProxy(server);
  onTestFinished(() => proxy.close());
  return proxy;
}

describe('a source that has lost data', () => {
  it('stops --follow when it restarts empty and takes a write', async () => {
    const source = await ownServer();
    await fill(source, 'new');
    const { done } = await pair.follow({}, source.url);
    await source.restart();
    await source.call('SET', 'k:1', 'after');
    expect(findingOf(await done, 'source-flushed')?.message).toMatch(/restarted.* 100 keys/);
    await expectWhole('new');
  });

  it('stops every run after a restart from an old snapshot, until the loss is accepted', async () => {
    const source = await ownServer();
    await fill(source, 'new');
    await source.call('MSET', 'k:1', 'old', 'k:2', 'old');
    await source.call('SAVE');
    await fill(source, 'new');
    await pair.copy({}, source.url);
    await source.restart();
    for (const options of [{}, { dryRun: true }, { acceptLoss: 1 }]) {
      const finding = findingOf(await pair.copy(options, source.url), 'source-flushed');
      expect(finding?.keys?.toSorted()).toEqual(['k:1', 'k:2']);
      expect(finding?.fix).toContain('--accept-loss 2');
    }
    await expectWhole('new');
    expect(await pair.copy({ acceptLoss: 2 }, source.url)).toMatchObject({
      status: 'verified',
      counts: { replaced: 2 },
    });
  });

  it('is not one that restarts with all its data', async () => {
    const source = await ownServer();
    await fill(source, 'new');
    const { inSync, cutOver } = await pair.follow({}, source.url);
    await source.call('SAVE');
    await source.restart();
    await inSync(2);
    await source.call('DEL', 'k:1');
    expect(await cutOver()).toMatchObject({ status: 'verified', counts: { deleted: 1 } });
  });

  it.each([[['FLUSHALL']], [['SWAPDB', '0', '1']]])('stops after %s, though most names are back', async (command) => {
    await fill(pair.source, 'new');
    await pair.copy();
    await pair.source.call(...command);
    await fill(pair.source, 'other', KEYS.slice(1));
    expect(findingOf(await pair.copy(), 'source-flushed')?.message).toContain('flushed or swapped');
    await expectWhole('new');
  });

  it('stops --follow at SWAPDB before it copies the next write, whatever loss was accepted earlier', async () => {
    await fill(pair.source, 'new');
    const { done } = await pair.follow({ acceptLoss: 1000 });
    await Promise.all([pair.source.call('SWAPDB', 0, 1), pair.source.call('SET', 'k:1', 'other')]);
    expect((await done).status).toBe('stopped');
    await expectWhole('new');
  });

  it('keeps its function libraries on the target', async () => {
    const source = await ownServer();
    await source.call('FUNCTION', 'LOAD', "#!lua name=shop\nredis.register_function('f', function() return 1 end)");
    await pair.copy({}, source.url);
    await source.restart();
    expect(findingOf(await pair.copy({}, source.url), 'source-flushed')?.message).toContain('library shop');
    expect(await pair.cluster.nodes[0]?.call('FCALL', 'f', 0)).toBe(1);
  });

  it('stops when most keys were deleted, but not when some were', async () => {
    await fill(pair.source, 'new');
    await pair.copy();
    await pair.from.del(KEYS.slice(0, 20));
    expect((await pair.copy()).counts.deleted).toBe(20);
    await pair.from.del(KEYS.slice(0, 90));
    expect(await pair.copy()).toMatchObject({ status: 'stopped', counts: { deleted: 0 } });
    expect(await pair.copy({ acceptLoss: 70 })).toMatchObject({ status: 'verified', counts: { deleted: 70 } });
  });

  it('stops --follow when most keys are deleted at once', async () => {
    await fill(pair.source, 'new');
    const { done } = await pair.follow();
    await pair.source.call('DEL', ...KEYS);
    expect(findingOf(await done, 'source-flushed')?.message).toContain('Most of the keys');
    await expectWhole('new');
  });

  it.each([
    ['stale', 'stopped', 'new'],
    ['current', 'verified', 'newest'],
  ])('is told by its offset after a failover to a %s replica', async (kind, status, value) => {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    const address = await proxyTo(primary);
    await fill(primary, 'old');
    await replicate(replica, primary);
    if (kind === 'stale') await replica.call('REPLICAOF', 'NO', 'ONE');
    await fill(primary, 'new');
    await pair.copy({}, address.url);
    if (kind === 'current') await replicate(replica, primary);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    await fill(replica, 'newest');
    Object.assign(address, { target: replica });
    expect((await pair.copy({}, address.url)).status).toBe(status);
    await expectWhole(value);
  });

  it('is one whose shard was flushed, and one with keys on their way to a new node is not verified', async () => {
    await using source = await startCluster({ shards: 3, replicas: 0 });
    const from = await connectForTest(source.url);
    await from.mset(KEYS.map((key) => [key, 'new']));
    await pair.copy({}, source.url);
    await source.nodes[0]?.call('FLUSHALL');
    expect((await pair.copy({}, source.url)).status).toBe('stopped');
    await expectWhole('new');

    await from.set('a', 'hidden');
    await (await source.beginMove(15495, await source.addNode())).migrate();
    const stop = new AbortController();
    const notices: string[] = [];
    const notify = (message: string) => notices.push(message) && stop.abort();
    expect((await pair.copy({ acceptLoss: 100, signal: stop.signal, notify }, source.url)).status).toBe('interrupted');
    expect(notices.join()).toContain('half moved');
  });
});

describe('a replica as the source', () => {
  it('is waited for while it lags, and refused once its link is down', async () => {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    const wire = await proxyTo(primary);
    await replicate(replica, primary, wire);
    const { cutOver } = await pair.follow({}, replica.url);
    wire.set({ bytesPerSecond: 100_000 });
    await primary.call('SET', 'ahead', 'x'.repeat(50_000));
    await fill(primary, 'new');
    expect((await cutOver()).status).toBe('verified');
    await expectWhole('new');

    wire.set({ refuse: true });
    wire.reset();
    await until(async () => !(await isLinked(replica)));
    await expect(pair.copy({}, replica.url)).rejects.toThrow(/replica whose link to .* is down/);
  });
});

describe('a write during the comparison', () => {
  /** Runs the command once the keys have been compared. A frozen node of the target holds the copy up meanwhile. */
  async function copyWith(command: string[], follows: boolean) {
    let sent: Promise<unknown> | undefined;
    const owner = await pair.cluster.ownerOf(0);
    const update = (describe: () => string) => {
      if (sent !== undefined || !describe().startsWith('Comparing')) return;
      owner.freeze();
      sent = pair.source.call(...command).finally(() => owner.thaw());
    };
    const result = await pair.copy({
      progress: { update, clear() {} },
      cutOver: follows ? AbortSignal.abort() : undefined,
    });
    await sent;
    return result;
  }

  it.each([
    [['XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', 's', '>'], true],
    [['XGROUP', 'DESTROY', 's', 'g'], false],
    [['SET', 'new', '1'], false],
  ])('fails it: %s', async (command, follows) => {
    await pair.source.call('XADD', 's', '1-0', 'a', 1);
    await pair.source.call('XGROUP', 'CREATE', 's', 'g', '0');
    expect((await copyWith(command, follows)).status).toBe('differs');
  });
});
