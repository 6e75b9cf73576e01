import { describe, expect, it } from 'vitest';
import { type LocalNode, startCluster } from '../../src/dev/index.js';
import { script, slotOf } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { blockedOn, healAfterTest, ownerOf, PATIENT, started, timesRun } from './setup.js';

const cluster = useCluster({ shards: 2, nodeTimeout: 60_000 });

async function shardOf(key: string, options = {}) {
  const redis = await connectForTest(cluster.url, { ...PATIENT, ...options });
  healAfterTest(cluster);
  const primary = await ownerOf(cluster, key);
  const [replica] = (await cluster.replicasOf(primary)) as [LocalNode];
  await redis.with({ replicas: 1 }).set(key, 'v');
  return { redis, primary, replica };
}

describe('reads from replicas', () => {
  it('go there singly and in batches, also on a new connection, after a failover and after a slot has moved', async () => {
    const { redis, primary, replica } = await shardOf('read', { readFrom: 'replica' });
    const peek = script(`return redis.call('GET', KEYS[1])`);
    async function servedBy(node: LocalNode) {
      const before = await timesRun(node, 'get');
      const replies = await Promise.all([redis.get('read'), redis.run(peek, ['read']), redis.mget(['read', 'other'])]);
      expect(replies).toEqual(['v', 'v', ['v', null]]);
      expect((await timesRun(node, 'get')) - before).toBeGreaterThanOrEqual(3);
    }
    await servedBy(replica);
    await replica.call('CLIENT', 'KILL', 'TYPE', 'normal');
    await until(() => redis.stats().connectionsLost > 0);
    await servedBy(replica);
    expect(redis.stats().redirects).toBe(0);

    await cluster.failover(primary);
    await redis.refresh();
    await servedBy(primary);
    const owner = await cluster.moveSlot(slotOf('read'));
    await cluster.ready();
    expect(await redis.get('read')).toBe('v');
    await redis.refresh();
    await servedBy((await cluster.replicasOf(owner))[0] as LocalNode);
  });

  it('find a key that has left a slot which is moving, and leave the primary alone for keys that are there', async () => {
    const { redis, primary, replica } = await shardOf('{left}text', { readFrom: 'replica' });
    await redis
      .with({ replicas: 1 })
      .pipeline((p) => [p.hset('{left}hash', { f: 'v' }), p.xadd('{left}log', '*', { f: 1 })]);
    await redis.with({ replicas: 1 }).sadd('{left}stays', 'a');
    const move = await cluster.beginMove(slotOf('left'));
    await move.migrate(['{left}text', '{left}hash', '{left}log']);
    await until(async () => (await replica.call('CLUSTER', 'COUNTKEYSINSLOT', slotOf('left'))) === 1);
    const replies = await Promise.all([
      redis.get('{left}text'),
      redis.exists('{left}text'),
      redis.ttl('{left}text'),
      redis.type('{left}hash'),
      redis.hgetall('{left}hash'),
      redis.mget(['{left}text', '{left}stays', 'nowhere']),
      redis.xinfoStream('{left}log').then((info) => info.length),
      redis.run(script(`return redis.call('GET', KEYS[1]) or 'absent'`), ['{left}text']),
      redis.multi((tx) => [tx.hlen('{left}hash')]),
      redis.sismember('{left}stays', 'b'),
    ]);
    await move.finish();
    expect(replies).toEqual(['v', 1, -1, 'hash', { f: 'v' }, ['v', null, null], 1, 'v', [1], 0]);
    expect(await timesRun(primary, 'sismember')).toBe(0);
  });

  it('fall back to the primary while the replica is frozen, dead or loading', async () => {
    const { redis, primary, replica } = await shardOf('fallback', { readFrom: 'replica', timeout: 3000 });
    await redis.mset(range(3000).map((i) => [`{fallback}${i}`, 1] as const));
    await cluster.ready();
    await replica.call('SAVE');
    expect(await redis.get('fallback')).toBe('v');
    replica.freeze();
    expect(await redis.get('fallback')).toBe('v');
    replica.thaw();

    await replica.call('CONFIG', 'SET', 'key-load-delay', 500, 'loading-process-events-interval-bytes', 1024);
    const reloading = replica.call('DEBUG', 'RELOAD');
    const fresh = await connectForTest(primary.url, { ...PATIENT, readFrom: 'replica' });
    for (const _ of range(20)) expect(await fresh.get('fallback')).toBe('v');
    await reloading;
    await replica.stop();
    expect(await Promise.all(range(20).map(() => fresh.get('fallback')))).toEqual(Array(20).fill('v'));
  });

  it('take a second connection for values that were large', async () => {
    const { redis, replica } = await shardOf('wide', { readFrom: 'replica' });
    await redis.with({ replicas: 1 }).set('wide', 'x'.repeat(300_000));
    const clients = async () => (await replica.call<string>('CLIENT', 'LIST')).match(/cmd=get /g)?.length;
    await Promise.all([redis.get('wide'), redis.get('{wide}small')]);
    expect(await clients()).toBe(2);
  });

  it('avoid a replica that has restarted and has no data yet', async () => {
    // A cluster of its own, since a replica that was denied its sync does not always settle again.
    await using own = await startCluster({ shards: 2, nodeTimeout: 60_000 });
    const redis = await connectForTest(own.url, { ...PATIENT, readFrom: 'replica' });
    const primary = await ownerOf(own, 'empty');
    const [replica] = (await own.replicasOf(primary)) as [LocalNode];
    await primary.call('ACL', 'SETUSER', 'default', '-psync', '-sync');
    await redis.with({ replicas: 1 }).set('empty', 'new');
    await replica.restart();
    await until(async () => (await replica.call<string>('CLUSTER', 'INFO')).includes('cluster_state:ok'));
    for (const _ of range(5)) expect(await redis.get('empty')).toBe('new');
  });
});

describe('with({ replicas: 1 })', () => {
  it('confirms many writes with few WAITs, through a half-moved slot too', async () => {
    const { redis, primary, replica } = await shardOf('{sure}n');
    const sure = redis.with({ replicas: 1 });
    const before = await timesRun(primary, 'wait');
    await Promise.all(range(500).map((i) => sure.set(`{sure}${i}`, i)));
    expect(await replica.call('CLUSTER', 'COUNTKEYSINSLOT', slotOf('sure'))).toBe(501);
    expect((await timesRun(primary, 'wait')) - before).toBeLessThan(20);

    const move = await cluster.beginMove(slotOf('sure'));
    const waits = await timesRun(move.target, 'wait');
    expect(await sure.multi((tx) => [tx.incr('{sure}new')])).toEqual([1]);
    expect(await sure.watch('{sure}new', (session) => session.multi((tx) => [tx.incr('{sure}new')]))).toEqual([2]);
    expect((await timesRun(move.target, 'wait')) - waits).toBe(2);
    await move.finish();
  });

  it('reports a shortfall as unknown, and holds up neither other calls nor a shorter deadline', async () => {
    const { redis, primary, replica } = await shardOf('short');
    replica.freeze();
    const patient = started(redis.with({ replicas: 1 }).incr('{short}patient'));
    await until(() => blockedOn(primary));
    expect(await redis.get('{short}patient')).toBe('1');
    const behind = await failureOf(redis.with({ replicas: 1, timeout: 200 }).incr('{short}behind'));
    expect(behind.outcome).toBe('unknown');
    replica.thaw();
    expect(await patient).toBe(1);

    const error = await failureOf(redis.with({ replicas: 2, timeout: 1000 }).incr('{short}two'));
    expect(error).toMatchObject({ name: 'ReplicationError', code: 'NOT_REPLICATED', outcome: 'unknown' });
    expect(await redis.get('{short}two')).toBe('1');
    await redis.rpush('{short}jobs', 'one');
    const popping = redis.with({ replicas: 2, timeout: 1000 }).blpop(['{short}jobs'], 0);
    expect((await failureOf(popping)).code).toBe('NOT_REPLICATED');
  });

  it('is unknown when the connection is lost before the confirmation', async () => {
    const { redis, primary, replica } = await shardOf('cut');
    replica.freeze();
    const write = failureOf(redis.with({ replicas: 1 }).incr('{cut}n'));
    await until(() => blockedOn(primary));
    await primary.call('CLIENT', 'KILL', 'TYPE', 'normal');
    expect(await write).toMatchObject({ code: 'NOT_REPLICATED', outcome: 'unknown' });
  });
});
