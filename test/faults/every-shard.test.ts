import { describe, expect, it } from 'vitest';
import { type LocalNode, startCluster } from '../../src/dev/index.js';
import { slotOf } from '../../src/index.js';
import { collect, connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { keyInSlot, keyOn } from '../support/keys.js';
import { connectThroughProxies, forTest, PATIENT, STEADY } from './setup.js';

const LARGE = 'x'.repeat(2_000_000);

describe('a command about every key', () => {
  const cluster = useCluster({ ...STEADY, shards: 2 });

  it.each([
    ['small', 'v'],
    ['large', LARGE],
  ])('keeps its place among writes of %s values', async (_, value) => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const replies = await redis.pipeline((p) => {
      p.call('FLUSHALL');
      const before = p.call('DBSIZE');
      p.set('a', value);
      const between = p.call('KEYS', '*');
      p.del('a');
      p.set('b', value);
      const after = p.call('KEYS', '*');
      p.call('FLUSHALL');
      return [before, between, after, p.call('DBSIZE')];
    });
    expect(replies).toEqual([0, ['a'], ['b'], 0]);
  });

  it('sees an earlier write that was redirected', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    await redis.call('FLUSHALL');
    await cluster.moveSlot(slotOf('moved'));
    expect(await redis.pipeline((p) => [p.set('moved', 'v'), p.call('DBSIZE'), p.del('moved')])).toEqual(['OK', 1, 1]);
  });

  it("does not wait for the many later calls in a node's first slot", async () => {
    const redis = await connectForTest(cluster.url, { timeout: 10_000 });
    const key = keyInSlot(0);
    const [, , ...counts] = await Promise.all([
      redis.set(key, 7),
      redis.call('FLUSHALL'),
      ...range(600).map(() => redis.incr(key)),
    ]);
    expect(counts).toEqual(range(600).map((i) => i + 1));
  });

  it('holds up no write to other shards while it waits for a silent one', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    const [silent, well] = (await Promise.all(cluster.nodes.map((node) => keyOn(cluster, node)))) as [string, string];
    const proxy = await proxyOf(silent);
    await redis.call('FLUSHALL');
    proxy.set({ holdReplies: true });
    const pending = Promise.all([redis.set(silent, 'v'), redis.call('DBSIZE')]);
    expect(await redis.with({ timeout: 5000 }).set(well, 'v')).toBe('OK');
    proxy.heal();
    expect(await pending).toEqual(['OK', 1]);
  });

  it('is not sent once it is aborted', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const abort = new AbortController();
    const writing = redis.set('stays', LARGE);
    const flush = failureOf(redis.with({ signal: abort.signal }).call('FLUSHALL'));
    abort.abort();
    expect(await flush).toMatchObject({ code: 'ABORTED', outcome: 'not-run' });
    await writing;
    expect(await redis.exists('stays')).toBe(1);
  });
});

it('reaches a shard that is importing its first slot', async () => {
  const cluster = await forTest(startCluster({ ...STEADY, shards: 2 }));
  const redis = await connectForTest(cluster.url, PATIENT);
  const keys = ['other', '{new}1', '{new}2'];
  await redis.mset(keys.map((key) => [key, 'v'] as const));
  const added: LocalNode = await cluster.addNode();
  const move = await cluster.beginMove(slotOf('new'), added);
  await move.migrate(['{new}1']);

  expect(await redis.call('DBSIZE')).toBe(3);
  expect((await redis.call<string[]>('KEYS', '*')).sort()).toEqual(keys);
  expect((await collect(redis.scan())).sort()).toEqual(keys);
  const sha = await redis.call<string>('SCRIPT', 'LOAD', `return redis.call('GET', KEYS[1])`);
  expect(await redis.call('EVALSHA', sha, 1, '{new}1')).toBe('v');
  await redis.del(['other', '{new}2']);
  expect(await redis.call('RANDOMKEY')).toBe('{new}1');
  await redis.call('FLUSHALL');
  expect(await added.call('DBSIZE')).toBe(0);
});
