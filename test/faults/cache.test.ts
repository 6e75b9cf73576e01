import { describe, expect, it, onTestFinished } from 'vitest';
import { type Client, script, slotOf } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { atLeast } from '../support/version.js';
import { until } from '../support/wait.js';
import { connectThroughProxies, ownerOf, PATIENT, started, timesRun } from './setup.js';

const cluster = useCluster({ shards: 2, nodeTimeout: 60_000 });
const CACHING = { ...PATIENT, cache: true };
const setOutside = async (key: string, value: string) => (await ownerOf(cluster, key)).call('SET', key, value);

/** Reads a key until it has this value and comes from the cache. */
const cached = (redis: Client, key: string, value: string) =>
  until(async () => {
    const hits = redis.stats().cache?.hits;
    return (await redis.get(key)) === value && redis.stats().cache?.hits !== hits;
  });

describe('the client-side cache', () => {
  it('shares one request among concurrent misses, and gives each caller a reply of its own', async () => {
    const redis = await connectForTest(cluster.url, CACHING);
    await redis.hset('shared', { f: 'v' });
    const replies = await Promise.all(range(50).map(() => redis.hgetall('shared')));
    expect(await timesRun(await ownerOf(cluster, 'shared'), 'hgetall')).toBe(1);
    for (const reply of replies) reply.f = 'changed';
    expect(await redis.hgetall('shared')).toEqual({ f: 'v' });
  });

  it.each(['holdReplies', 'refuse'])('gives a caller that joined a request its own deadline (%s)', async (fault) => {
    const { redis, proxyOf } = await connectThroughProxies(cluster, CACHING);
    await redis.set('joined', 'v');
    const proxy = await proxyOf('joined');
    proxy.set({ [fault]: true });
    proxy.reset();
    const view = redis.with({ timeout: 2000 });
    const first = failureOf(view.get('joined'));
    await failureOf(redis.with({ timeout: 1500 }).ttl('joined'));
    const second = started(view.get('joined'));
    expect((await first).code).toBe('TIMEOUT');
    proxy.heal();
    expect(await second).toBe('v');
  });

  it('stops serving what a node holds once that says the cluster is down', async () => {
    const redis = await connectForTest(cluster.url, CACHING);
    await redis.set('down', 'v');
    await cached(redis, 'down', 'v');
    const owner = await ownerOf(cluster, 'down');
    await owner.call('CLUSTER', 'DELSLOTS', slotOf('down'));
    onTestFinished(() => owner.call('CLUSTER', 'ADDSLOTS', slotOf('down')).then(() => cluster.ready()));
    await until(async () => /CLUSTERDOWN/.test((await failureOf(redis.with({ timeout: 200 }).get('down'))).message));
  });

  it("sees the client's own writes of every kind before their invalidation", async () => {
    const redis = await connectForTest(cluster.url, CACHING);
    const put = script(`return redis.call('SET', KEYS[1], ARGV[1])`);
    const writes = [
      (value: string) => redis.set('own', value),
      (value: string) => redis.mset({ own: value, other: value }),
      (value: string) => redis.run(put, ['own'], [value]),
      (value: string) => redis.multi((tx) => [tx.set('own', value)]),
      (value: string) => redis.pipeline((p) => [p.set('own', value)]),
      (value: string) => redis.with({ replicas: 1 }).set('own', value),
    ];
    for (const [i, write] of writes.entries()) {
      expect((await Promise.all([write(`${i}`), redis.get('own')]))[1]).toBe(`${i}`);
      await cached(redis, 'own', `${i}`);
    }
    await redis.watch('own', (session) => session.multi((tx) => [tx.set('own', 'watched')]));
    expect(await redis.get('own')).toBe('watched');
  });

  it('keeps no entry beyond the lifetime of its key, and no more than its limit', async () => {
    const redis = await connectForTest(cluster.url, { ...PATIENT, cache: { maxEntries: 50 } });
    const owner = await ownerOf(cluster, 'brief');
    await owner.call('DEBUG', 'SET-ACTIVE-EXPIRE', 0);
    await redis.set('brief', 'v', { px: 300 });
    await until(async () => (await redis.get('brief')) === null);
    await redis.mset(range(500).map((i) => [`many:${i}`, i] as const));
    await Promise.all(range(500).map((i) => redis.get(`many:${i}`)));
    expect(redis.stats().cache?.entries).toBeLessThanOrEqual(50);
  });

  it('keeps the replies about a hash whose fields do not expire', async () => {
    const redis = await connectForTest(cluster.url, CACHING);
    await redis.hset('lasting', { f: 'v', g: 'w' });
    for (const _ of range(2)) {
      expect(await redis.hgetall('lasting')).toEqual({ f: 'v', g: 'w' });
      expect(await redis.hmget('lasting', ['absent', 'g'])).toEqual([null, 'w']);
    }
    expect(redis.stats().cache).toMatchObject({ hits: 2, misses: 2 });
  });

  it.runIf(atLeast({ redis: '7.4', valkey: '9.0' }))('serves no field beyond its own lifetime', async () => {
    const redis = await connectForTest(cluster.url, CACHING);
    const owner = await ownerOf(cluster, 'fields');
    // A server that is short of time gets round to an expired field late.
    await owner.call('DEBUG', 'SET-ACTIVE-EXPIRE', 0);
    onTestFinished(() => owner.call('DEBUG', 'SET-ACTIVE-EXPIRE', 1));
    const reads = [
      ['HGET', 'f'],
      ['HMGET', 'g', 'f'],
      ['HEXISTS', 'f'],
      ['HSTRLEN', 'f'],
      ['HGETALL'],
      ['HKEYS'],
      ['HVALS'],
    ];
    // A key for each, since a read that makes the server remove the field would invalidate the others.
    const keys = reads.map(([name]) => `{fields}${name}`);
    const readAll = () => Promise.all(reads.map(([name, ...fields], i) => redis.call(name, keys[i], fields)));
    for (const key of keys) await redis.hset(key, { f: 'brief', g: 'v' });
    await Promise.all(keys.map((key) => redis.hpexpire(key, 700, ['f'])));
    const end = performance.now() + 702;
    await readAll();
    await until(() => performance.now() > end);
    expect(await readAll()).toEqual([null, ['v', null], 0, 0, { g: 'v' }, ['g'], ['v']]);
  });

  it('drops what a lost or silent connection vouched for', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster, { cache: true });
    const proxy = await proxyOf('link');
    await setOutside('link', 'first');
    for (const [value, fault] of Object.entries({ lost: () => proxy.reset(), silent: () => proxy.blackHole() })) {
      await cached(redis, 'link', (await redis.get('link')) as string);
      fault();
      await setOutside('link', value);
      await cached(redis, 'link', value);
    }
    expect(await redis.get('link')).toBe('silent');
  });

  it('sees changes during and after a slot move, also to a key that was absent, and after a failover', async () => {
    const redis = await connectForTest(cluster.url, CACHING);
    const writer = await connectForTest(cluster.url, PATIENT);
    await writer.set('moving', 'at home');
    await cached(redis, 'moving', 'at home');
    expect(await redis.get('{moving}absent')).toBeNull();
    const move = await cluster.beginMove(slotOf('moving'));
    await move.migrate();
    await writer.mset({ moving: 'under way', '{moving}absent': 'there', elsewhere: 1 });
    await until(async () => (await redis.get('moving')) === 'under way');
    expect(await redis.get('{moving}absent')).toBe('there');
    await move.finish();
    await writer.set('moving', 'arrived');
    await cached(redis, 'moving', 'arrived');

    await cluster.failover(move.target);
    await writer.set('moving', 'inherited');
    await cached(redis, 'moving', 'inherited');
  });
});
