import { expect, it, onTestFinished } from 'vitest';
import { type BatchError, slotOf } from '../../src/index.js';
import { open, ready } from '../ioredis/clients.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { connectThroughProxies, ownerOf, PATIENT, STEADY, started } from './setup.js';

const cluster = useCluster(STEADY);

/** Keys of the first shard, each in a slot of its own. */
function spread(prefix: string, count: number) {
  const bySlot = new Map(range(20 * count).map((n) => [slotOf(`${prefix}:${n}`), `${prefix}:${n}`]));
  return [...bySlot].flatMap(([slot, key]) => (slot < 5000 ? key : [])).slice(0, count);
}

const pairsOf = (keys: string[], suffix = '') => keys.map((key) => [key, key + suffix] as const);

it('reads a batch whole after a cut in the middle of its replies', async () => {
  const { redis, proxyOf } = await connectThroughProxies(cluster);
  const keys = spread('cut', 300);
  await redis.mset(pairsOf(keys));
  void (await proxyOf(keys[0])).cutAfter(2005);
  expect([await redis.mget(keys), redis.stats().connectionsLost]).toEqual([keys, 1]);
});

it('calls the writes that were sent unknown when their connection breaks, and sends the rest', async () => {
  const { redis, proxyOf } = await connectThroughProxies(cluster);
  const batches = range(3).map((n) => spread(`sent${n}`, 4000));
  const [proxy, node] = [await proxyOf(batches[0][0]), await ownerOf(cluster, batches[0][0])];
  const before = await node.call<number>('DBSIZE');
  proxy.set({ swallowReplies: true });
  const failures = batches.map((keys) => started(failureOf<BatchError>(redis.mset(pairsOf(keys)))));
  // As many as a connection has unanswered at most.
  await until(async () => (await node.call<number>('DBSIZE')) - before === 8192);
  proxy.reset();
  proxy.heal();
  const outcomes = (await Promise.all(failures)).flatMap(({ results }) => results.map(({ error }) => error?.outcome));
  expect(outcomes).toEqual(range(12_000).map((at) => (at < 8192 ? 'unknown' : undefined)));
  expect(await redis.mget(batches.flat())).toEqual(batches.flat());
});

it('times a batch out, and gives its late replies to nobody', async () => {
  const { redis, proxyOf } = await connectThroughProxies(cluster);
  const [first, second] = [spread('late', 50), spread('later', 50)];
  await redis.mset(pairsOf(second));
  const proxy = await proxyOf(first[0]);
  proxy.set({ holdReplies: true });
  const writing = failureOf<BatchError>(redis.with({ timeout: 50 }).mset(pairsOf(first)));
  const reading = started(redis.mget(second));
  expect((await writing).results).toMatchObject(first.map(() => ({ error: { code: 'TIMEOUT', outcome: 'unknown' } })));
  proxy.set({ holdReplies: false });
  expect(await reading).toEqual(second);
});

it("gives a batch's parts only what is left of ioredis's commandTimeout", async () => {
  const redis = await ready(open(cluster.nodes[0], { commandTimeout: 1000 }));
  const [keys, node] = [spread('due', 2), await cluster.ownerOf(0)];
  await redis.mget(keys);
  void redis.blpop('a', 0.7).catch(() => {});
  await node.call('CLIENT', 'PAUSE', 1400, 'WRITE');
  await expect(redis.mset(...pairsOf(keys).flat())).rejects.toThrow('timed out');
});

it('keeps batches and single calls in order when a slot has moved', async () => {
  const redis = await connectForTest(cluster.url, PATIENT);
  const keys = spread('moved', 20);
  await redis.mget(keys);
  const [from, to] = [await ownerOf(cluster, keys[7]), await cluster.ownerOf(16_000)];
  await cluster.moveSlot(slotOf(keys[7]), to);
  onTestFinished(() => cluster.moveSlot(slotOf(keys[7]), from));
  const [, , between, , last] = await Promise.all([
    redis.mset(pairsOf(keys)),
    redis.append(keys[7], '+'),
    redis.mget(keys),
    redis.mset(pairsOf(keys, '!')),
    redis.mget(keys),
  ]);
  expect([between, last]).toEqual([keys.with(7, `${keys[7]}+`), keys.map((key) => `${key}!`)]);
});

it('runs a flush after the batch before it, and before the one after it', async () => {
  const redis = await connectForTest(cluster.url, PATIENT);
  await redis.mget(spread('before', 2));
  await Promise.all([
    redis.mset(pairsOf(spread('before', 500))),
    redis.flushall(),
    redis.mset(pairsOf(spread('after', 7))),
  ]);
  expect(await redis.dbsize()).toBe(7);
});
