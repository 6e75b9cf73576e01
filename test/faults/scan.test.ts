import { beforeAll, describe, expect, it } from 'vitest';
import { type LocalCluster, type LocalNode, startCluster } from '../../src/dev/index.js';
import { type Client, connect, type ScanOptions, slotOf } from '../../src/index.js';
import { collect, connectForTest, range } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { atLeast, isValkey } from '../support/version.js';
import { until } from '../support/wait.js';
import { ownerOf, PATIENT, STEADY, started, sum, timesRun } from './setup.js';

const KEYS = [...range(1500).map((i) => `key:${i}`), ...range(900).map((i) => `{tag${i % 3}}:${i}`)].sort();
const FIELDS = range(2000).map((i) => `field:${i}`);
const SLOT = slotOf('tag0');

async function filled(cluster: LocalCluster) {
  const redis = await connectForTest(cluster.url, PATIENT);
  await redis.call('FLUSHALL');
  await redis.mset(KEYS.map((key) => [key, 1] as const));
  await redis.hset('{tag0}hash', Object.fromEntries(FIELDS.map((field) => [field, 1])));
  await cluster.ready();
  return redis;
}

/** Everything that an iterator gives, sorted, with each event happening after that many items. */
async function through<T>(items: AsyncIterable<T>, events: Record<number, () => unknown>) {
  const all: T[] = [];
  for await (const item of items) await events[all.push(item)]?.();
  return all.sort();
}

const strings = (redis: Client, options: ScanOptions = {}) => redis.scan({ type: 'string', count: 20, ...options });
const fieldsThrough = async (redis: Client, events: Record<number, () => unknown>) =>
  (await through(redis.hscan('{tag0}hash', { count: 20 }), events)).map(([field]) => field).sort();

// This scan takes half a minute to give up, so it runs beside the other tests.
const doomedServer = useServer();
let doomed: Promise<unknown>;
beforeAll(async () => {
  const redis = await connect(doomedServer.url, PATIENT);
  await doomedServer.stop();
  doomed = started(collect(redis.scan()));
  return () => redis.close();
});

describe('while slots move, a scan gives each key once', () => {
  const cluster = useCluster(STEADY);

  it.each([1, 1200, 2300])('when slots change hands after %i keys', async (count) => {
    const moveAll = async () => {
      for (const tag of range(3)) await cluster.moveSlot(slotOf(`tag${tag}`));
    };
    expect(await through(strings(await filled(cluster)), { [count]: moveAll })).toEqual(KEYS);
  });

  it('when a slot leaves and returns, between two pages or many', async () => {
    const redis = await filled(cluster);
    const home = await cluster.ownerOf(SLOT);
    const [leave, comeBack] = [() => cluster.moveSlot(SLOT), () => cluster.moveSlot(SLOT, home)];
    const events = { 100: () => leave().then(comeBack), 400: leave, 1500: comeBack };
    expect(await through(strings(redis), events)).toEqual(KEYS);
  });

  it('when a slot stays half moved, with a pattern and a type', async () => {
    const redis = await filled(cluster);
    const move = await cluster.beginMove(SLOT);
    const own = KEYS.filter((key) => key.startsWith('{tag0}'));
    await move.migrate(own.slice(0, 100));
    expect(await through(strings(redis), { 1000: () => move.migrate(own.slice(100, 200)) })).toEqual(KEYS);
    expect(await through(strings(redis, { match: '{tag0}:*7' }), {})).toEqual(own.filter((key) => key.endsWith('7')));
    await move.finish();
  });

  it('when the map was stale from the start, and asks one node for a pattern with a tag', async () => {
    const redis = await filled(cluster);
    const owner = await cluster.moveSlot(SLOT);
    expect(await collect(strings(redis, { match: '{tag0}*' }))).toHaveLength(300);
    const others = cluster.nodes.filter(({ address }) => address !== owner.address);
    const scans = () => sum(others.map((node) => timesRun(node, 'scan')));
    const before = await scans();
    expect(await collect(strings(redis, { match: '{tag0}*' }))).toHaveLength(300);
    expect(await scans()).toBe(before);
  });

  it.runIf(atLeast({ redis: '8.4', valkey: '9.0' }))('when many slots move atomically', async () => {
    const redis = await filled(cluster);
    const [source, target] = cluster.nodes as [LocalNode, LocalNode];
    const migrate = async () => {
      if (isValkey) await source.call('CLUSTER', 'MIGRATESLOTS', 'SLOTSRANGE', 100, 3000, 'NODE', target.id);
      else await target.call('CLUSTER', 'MIGRATION', 'IMPORT', 100, 3000);
    };
    const arrived = () => until(async () => (await cluster.ownerOf(100)) === target);
    expect(await through(strings(redis), { 300: migrate, 900: arrived })).toEqual(KEYS);
    await cluster.ready();
  });

  it('and hscan each field', async () => {
    const redis = await filled(cluster);
    expect(await fieldsThrough(redis, { 1000: () => cluster.moveSlot(SLOT) })).toEqual(FIELDS.toSorted());
  });

  it('and hscan each field though some pages take the connection for large values', async () => {
    const redis = await filled(cluster);
    const large = FIELDS.slice(0, 10).map((field) => [field, 'x'.repeat(210_000)]);
    await redis.hset('{tag0}hash', Object.fromEntries(large));
    expect(await fieldsThrough(redis, {})).toEqual(FIELDS.toSorted());
  });

  it('when its connections are lost, and when a node restarts with its data', async () => {
    const redis = await filled(cluster);
    const node = await cluster.ownerOf(SLOT);
    const cut = () => node.call('CLIENT', 'KILL', 'TYPE', 'normal');
    const restart = () => node.call('SAVE').then(() => node.restart());
    expect(await through(strings(redis), { 300: cut, 1200: restart })).toEqual(KEYS);
  });
});

describe('while primaries fail over, a scan gives each key once', () => {
  const cluster = useCluster();

  it('in a planned failover, and hscan each field', async () => {
    const redis = await filled(cluster);
    const failover = async () => cluster.failover(await cluster.ownerOf(SLOT));
    expect(await through(strings(redis), { 1200: failover })).toEqual(KEYS);
    expect(await fieldsThrough(redis, { 1000: failover })).toEqual(FIELDS.toSorted());
  });

  // Each has a cluster of its own: a replica that won an election moments ago may claim its shard with the old epoch.
  it.each(['stop', 'freeze'] as const)('after a %s', async (fault) => {
    await using own = await startCluster();
    const redis = await filled(own);
    const victim = await ownerOf(own, 'tag0');
    expect(await through(strings(redis), { 1200: () => victim[fault]() })).toEqual(KEYS);
  });
});

it('throws when a shard stays without a primary', async () => {
  await expect(doomed).rejects.toMatchObject({ name: 'TimeoutError', message: expect.stringContaining('incomplete') });
});
