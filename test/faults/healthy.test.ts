import { getEventListeners } from 'node:events';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { startCluster, startServer } from '../../src/dev/index.js';
import { script, slotOf } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useServer } from '../support/cluster.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';
import { blockedOn, forTest, PATIENT, runProgram, started } from './setup.js';

const server = useServer();
afterEach(() => void vi.useRealTimers());

/** As after the machine was suspended. */
const skip = (milliseconds: number) => vi.setSystemTime(Date.now() + milliseconds);

it('waits out a pause of writes that is within the deadline', async () => {
  const own = await forTest(startServer());
  const redis = await connectForTest(own.url, { timeout: 5000 });
  const popping = started(redis.blpop('jobs', 0));
  await until(() => blockedOn(own));
  await redis.get('k');
  await own.call('CLIENT', 'PAUSE', 4200, 'WRITE');
  expect(await Promise.all([redis.incr('k'), redis.get('k'), redis.get('other')])).toEqual([1, '1', null]);
  await redis.rpush('jobs', 'job');
  expect([await popping, redis.stats().connectionsLost]).toEqual([['jobs', 'job'], 0]);
});

it('does not take a slow link for a silent one', async () => {
  const proxy = await forTest(startProxy(server));
  proxy.set({ latency: 150 });
  const redis = await connectForTest(proxy.url, PATIENT);
  await redis.ping();
  await redis.refresh();
  await until(() => proxy.connections === 1);
  const { accepted } = proxy;
  for (const count of [1, 2, 3, 4]) expect(await redis.incr('slow')).toBe(count);
  expect(proxy.accepted).toBe(accepted);
});

it('proves a link that has been idle before it writes to it', async () => {
  const proxy = await forTest(startProxy(server));
  const redis = await connectForTest(proxy.url, PATIENT);
  await Promise.all([redis.rpush('idle:jobs', 'job'), redis.blpop('idle:none', 0.01)]);
  proxy.blackHole();
  skip(35_000);
  expect(await Promise.all([redis.incr('idle'), redis.blpop('idle:jobs', 1)])).toEqual([1, ['idle:jobs', 'job']]);
});

it('refuses calls before they fill the heap, and takes them again once it has caught up', async () => {
  const program = runProgram(
    `
    const redis = await connect('${server.url}', { timeout: 60_000 });
    const counts = { ok: 0 };
    const calls = [];
    const count = (name) => void (counts[name] = (counts[name] ?? 0) + 1);
    const [done, failed] = [() => count('ok'), (error) => count(error.code + ' ' + error.outcome)];
    for (let i = 0; i < 30_000; i++) calls.push(redis.set('flood', Buffer.alloc(10_000, 97).toString()).then(done, failed));
    await Promise.all(calls);
    console.log(JSON.stringify([Object.keys(counts), counts.ok > 1000, await redis.set('flood', 1)]));
    await redis.close();`,
    ['--max-old-space-size=128'],
  );
  expect(await program.done).toEqual([['ok', 'QUEUE_FULL not-run'], true, 'OK']);
});

it('obeys the signals of all the views that a view was made from', async () => {
  const redis = await connectForTest(server.url, PATIENT);
  const [outer, inner] = [new AbortController(), new AbortController()];
  const view = redis.with({ signal: outer.signal }).with({ signal: inner.signal });
  const reading = failureOf(view.call('XREAD', 'BLOCK', 0, 'STREAMS', 'signals', '0'));
  outer.abort('outer');
  expect([await reading, await failureOf(view.incr('signals'))]).toMatchObject(
    Array(2).fill({ code: 'ABORTED', cause: 'outer' }),
  );
  expect([await redis.exists('signals'), getEventListeners(inner.signal, 'abort')]).toEqual([0, []]);
});

describe('an address that is repointed while the old primary stays up as a replica', () => {
  const bump = script(`return redis.call('INCR', KEYS[1])`);
  const eventually = (write: () => Promise<unknown>) => write().catch(write);
  const uses = {
    scripts: (redis) => eventually(() => redis.run(bump, ['n'])),
    EVAL: (redis) => eventually(() => redis.call('EVAL', bump.source, 1, 'n')),
    'scripts in transactions': (redis) => eventually(() => redis.multi((tx) => [tx.run(bump, ['n'])])),
    watch: (redis) => redis.watch('n', (session) => session.multi((tx) => [tx.incr('n')])),
    'reads alone': async (redis, next) => {
      await next.call('INCR', 'n');
      await redis.refresh();
    },
  };

  it.each(Object.keys(uses))('is followed by a client that uses %s', async (use) => {
    const [old, next] = await Promise.all([forTest(startServer()), forTest(startServer())]);
    const proxy = await forTest(startProxy(old));
    const redis = await connectForTest(proxy.url, PATIENT);
    await Promise.all([redis.get('n'), ...range(2).map(() => redis.watch('n', (session) => session.get('n')))]);
    Object.assign(proxy.target, { port: next.port });
    // It never syncs, so whatever is read from it is stale.
    await next.call('ACL', 'SETUSER', 'default', '-psync', '-sync');
    await old.call('REPLICAOF', next.host, next.port);
    await uses[use](redis, next);
    const seen = [redis.get('n'), ...range(2).map(() => redis.watch('n', (session) => session.get('n')))];
    expect(await Promise.all(seen)).toEqual(['1', '1', '1']);
  });

  it('is followed though the old links have gone silent', async () => {
    const [old, next] = await Promise.all([forTest(startServer()), forTest(startServer())]);
    const proxy = await forTest(startProxy(old));
    const redis = await connectForTest(proxy.url, { timeout: 1000, connectTimeout: 10_000 });
    await until(() => redis.set('k', 1));
    proxy.blackHole();
    const lost = failureOf(redis.incr('k'));
    const popping = started(redis.with({ timeout: 30_000 }).blpop('jobs', 0));
    await until(() => blockedOn(old));
    Object.assign(proxy.target, { port: next.port });
    await old.call('REPLICAOF', next.host, next.port);
    await next.call('RPUSH', 'jobs', 'job');
    expect([(await lost).outcome, await popping]).toEqual(['unknown', ['jobs', 'job']]);
    expect(await redis.with({ timeout: 30_000 }).incr('k')).toBe(1);
  });
});

it('writes nothing to a node that has been reset into another cluster, though its connection stayed', async () => {
  const cluster = await forTest(startCluster({ replicas: 0 }));
  const redis = await connectForTest(cluster.url, PATIENT);
  const leaver = await cluster.ownerOf(slotOf('key'));
  const [heir, other] = cluster.nodes.filter((node) => node !== leaver);
  await redis.get('key');

  const id = await leaver.call<string>('CLUSTER', 'MYID');
  const ranges = redis
    .nodes()
    .find(({ address }) => address === leaver.address)
    ?.slots.flat() as number[];
  await leaver.call('CLUSTER', 'RESET', 'SOFT');
  for (const node of [heir, other]) await node?.call('CLUSTER', 'FORGET', id).catch(() => {});
  await heir?.call('CLUSTER', 'ADDSLOTSRANGE', ...ranges);
  await leaver.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16383);
  for (const node of cluster.nodes)
    await until(async () => /state:ok/.test(await node.call<string>('CLUSTER', 'INFO')));

  expect(await Promise.all([redis.set('key', 'ours'), redis.get('key')])).toEqual(['OK', 'ours']);
  expect([await leaver.call('DBSIZE'), await heir?.call('GET', 'key')]).toEqual([0, 'ours']);
});
