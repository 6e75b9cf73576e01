import { describe, expect, it, onTestFinished } from 'vitest';
import { type LocalNode, startCluster } from '../../src/dev/index.js';
import { type BatchError, type Client, connect } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { keyOn } from '../support/keys.js';
import { until } from '../support/wait.js';
import { NO_VIOLATIONS } from './history.js';
import { blockedOn, forTest, healAfterTest, PATIENT, primaryFor, started, sum, timesRun } from './setup.js';
import { startTraffic } from './traffic.js';

describe('a primary that fails', () => {
  const cluster = useCluster();

  async function underLoad(redis: Client) {
    healAfterTest(cluster);
    const primaries = await cluster.primaries();
    const keys = await Promise.all(primaries.map((node) => keyOn(cluster, node)));
    const traffic = startTraffic(redis, keys);
    onTestFinished(traffic.stop);
    await until(() => keys.every((key) => traffic.firstSuccess(0, [key])));
    traffic.history.mayBeLost = ({ key }) => key === keys[0];
    return { traffic, victim: primaries[0] as LocalNode, key: keys[0] as string };
  }

  it('is replaced without a redirect when it is killed, and only the writes that it had been sent fail', async () => {
    const redis = await connectForTest(cluster.url, { ...PATIENT, refreshPeriod: 600_000 });
    const { traffic, victim, key } = await underLoad(redis);
    const [stream, jobs] = [await keyOn(cluster, victim), await keyOn(cluster, victim)];
    const reading = started(redis.xread({ [stream]: '$' }, { block: 0 }));
    const popping = failureOf(redis.blpop([jobs], 0));
    await until(async () => (await blockedOn(victim)) === 2);

    await victim.stop();
    const killed = performance.now();
    expect(await popping).toMatchObject({ code: 'CONNECTION_LOST', outcome: 'unknown' });
    const id = await redis.xadd(stream, '*', { n: 1 });
    expect(await reading).toMatchObject([{ entries: [{ id }] }]);
    await until(() => traffic.firstSuccess(killed, [key]));
    expect(await traffic.finish()).toEqual(NO_VIOLATIONS);
    for (const failure of traffic.history.failures) {
      expect(failure).toMatchObject({ key, error: { code: 'CONNECTION_LOST' } });
    }
  });

  it('is cut off once its replica is promoted when it is frozen, and does not keep a new client out', async () => {
    const redis = await connectForTest(cluster.url, { timeout: 600_000 });
    const { traffic, victim, key } = await underLoad(redis);
    const [other, jobs] = [await keyOn(cluster, victim), await keyOn(cluster, victim)];
    const popping = failureOf(redis.blpop([jobs], 0));
    await until(async () => (await blockedOn(victim)) === 1);

    victim.freeze();
    const frozen = performance.now();
    const reading = started(redis.get(other));
    const hasty = await failureOf(redis.with({ timeout: 100 }).incr(await keyOn(cluster, victim)));
    expect(hasty).toMatchObject({ name: 'TimeoutError', message: expect.stringContaining(victim.address) });
    const newcomer = await connectForTest([victim.url, cluster.url], PATIENT);
    expect(await newcomer.get(other)).toBeNull();
    expect(await reading).toBeNull();
    expect(await popping).toMatchObject({ code: 'CONNECTION_LOST', outcome: 'unknown' });
    await until(() => traffic.firstSuccess(frozen + 500, [key]));
    expect(await traffic.finish()).toEqual(NO_VIOLATIONS);
    expect(traffic.history.failures.filter((failure) => failure.key !== key)).toEqual([]);
  });

  it('costs no error and no reordering when it hands over as planned', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const [old] = (await cluster.primaries()) as [LocalNode];
    const [key, jobs] = [await keyOn(cluster, old), await keyOn(cluster, old)];
    const traffic = startTraffic(redis, [key], { ways: ['plain', 'script', 'function', 'multi', 'pipeline'] });
    onTestFinished(traffic.stop);
    const popping = started(redis.blpop([jobs], 0));
    await until(async () => (await blockedOn(old)) === 1 && traffic.firstSuccess(0));
    const heir = await cluster.failover(old);
    await redis.rpush(jobs, 'one');
    expect(await popping).toEqual([jobs, 'one']);
    expect(await traffic.finish()).toEqual(NO_VIOLATIONS);
    expect(traffic.history.failures).toEqual([]);
    expect(primaryFor(redis, key)?.address).toBe(heir.address);
  });

  it.each(['planned', 'killed'])('makes a watch start over (%s), and commit once', async (kind) => {
    const redis = await connectForTest(cluster.url, PATIENT);
    healAfterTest(cluster);
    const [old] = (await cluster.primaries()) as [LocalNode];
    const key = await keyOn(cluster, old);
    let runs = 0;
    await redis.watch(key, async (session) => {
      const seen = Number(await session.get(key));
      if (++runs === 1) {
        await (kind === 'planned' ? cluster.failover(old) : old.stop().then(() => cluster.ready()));
        await redis.set(key, 10);
      }
      return session.multi((tx) => [tx.set(key, seen + 1)]);
    });
    expect(await redis.get(key)).toBe('11');
  });

  it('starts no storm of refreshes among many busy clients', async () => {
    const clients = await Promise.all(range(20).map(() => connectForTest(cluster.url, PATIENT)));
    healAfterTest(cluster);
    const [old] = (await cluster.primaries()) as [LocalNode];
    const burst = (timeout: number) =>
      Promise.allSettled(clients.flatMap((redis) => range(300).map((i) => redis.with({ timeout }).get(`storm:${i}`))));
    await burst(30_000);
    const heir = await cluster.failover(old);
    const others = cluster.nodes.filter((node) => node !== old && node !== heir);
    for (const node of others) await node.call('CONFIG', 'RESETSTAT');

    const began = performance.now();
    expect((await burst(30_000)).filter(({ status }) => status === 'rejected')).toEqual([]);
    await Promise.all([old.stop(), heir.stop()]);
    await burst(2000);
    const asked = others.map((node) => timesRun(node, 'cluster|slots'));
    const perClient = (await sum(asked)) / clients.length;
    // The pause starts at 50 to 100 ms and doubles, and a refresh asks a second node only if the first is slow.
    expect(perClient).toBeLessThan(15 + (4 * (performance.now() - began)) / 1000);
    expect((await Promise.all(asked)).filter((count) => count > 0).length).toBeGreaterThan(1);
  });
});

describe('a shard without a replica', () => {
  const cluster = useCluster({ replicas: 0, nodeTimeout: 60_000 });

  it('is noticed by a command that would block for ever when it freezes', async () => {
    const redis = await connectForTest(cluster.url, { timeout: 1000, connectTimeout: 1000 });
    healAfterTest(cluster);
    const victim = cluster.nodes[1] as LocalNode;
    const popping = failureOf(redis.blpop([await keyOn(cluster, victim)], 0));
    await until(() => blockedOn(victim));
    victim.freeze();
    expect(await popping).toMatchObject({ code: 'CONNECTION_LOST', outcome: 'unknown' });
  });

  it('fails only its own entries of a batch, and never as missing keys', async () => {
    const redis = await connectForTest(cluster.url, { timeout: 1000 });
    const keys = await Promise.all(cluster.nodes.map((node) => keyOn(cluster, node)));
    await redis.with({ timeout: 30_000 }).mset(keys.map((key) => [key, 1] as const));
    await cluster.nodes[1]?.stop();
    await until(() => redis.stats().connectionsLost > 0);
    const [read, written, blocked, counted] = await Promise.all([
      failureOf<BatchError>(redis.mget(keys)),
      failureOf<BatchError>(redis.pipeline((p) => keys.map((key) => p.incr(key)))),
      failureOf(redis.blpop([keys[1] as string], 0)),
      failureOf(redis.dbsize()),
    ]);
    const error = { name: 'TimeoutError', outcome: 'not-run', message: expect.stringContaining('ECONNREFUSED') };
    expect(read).toMatchObject({ outcome: 'not-run', results: [{ value: '1' }, { error }, { value: '1' }] });
    expect(written).toMatchObject({ outcome: 'unknown', results: [{ value: 2 }, { error }, { value: 2 }] });
    expect(blocked).toMatchObject(error);
    expect(counted.name).toBe('BatchError');
  });
});

it('works with one node that owns every slot, and follows a takeover by a replica added later', async () => {
  const cluster = await forTest(startCluster({ shards: 1, replicas: 0 }));
  const [primary] = cluster.nodes as [LocalNode];
  const redis = await connect(cluster.url, { ...PATIENT, refreshPeriod: 200 });
  onTestFinished(() => redis.close());
  await redis.set('k', 'before');
  const replica = await cluster.addNode({ replicaOf: primary });
  await until(() => redis.nodes().length === 2);
  await primary.stop();
  const reading = started(redis.get('k'));
  await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
  expect(await reading).toBe('before');
  expect(await redis.set('k', 'after')).toBe('OK');
});
