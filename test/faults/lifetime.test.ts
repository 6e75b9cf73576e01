import { getEventListeners } from 'node:events';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startServer } from '../../src/dev/index.js';
import { connect } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { stall } from './actions.js';
import { blockedOn, figure, forTest, healAfterTest, ownerOf, PATIENT, runProgram, STEADY, sum } from './setup.js';

const cluster = useCluster(STEADY);

describe('a blocked event loop', () => {
  it('times out no call, whether sent, unsent or still connecting', async () => {
    const redis = await connectForTest(cluster.url, { timeout: 1000, connectTimeout: 1000 });
    await redis.with({ timeout: 30_000 }).get('stall');
    const connecting = connectForTest(cluster.url, { connectTimeout: 1000 });
    const sent = redis.incr('stall');
    await new Promise((resolve) => process.nextTick(resolve));
    const unsent = [
      redis.incr('stall'),
      ...range(6).map((i) => redis.incr(`stall:${i}`)),
      redis.blpop(['stall:jobs'], 0.01),
      redis.watch('stall:watched', (session) => session.get('stall:watched')),
      redis.set('stall:large', 'x'.repeat(5_000_000)),
    ];
    stall(1500);
    expect(await Promise.all([sent, ...unsent])).toEqual([1, 2, 1, 1, 1, 1, 1, 1, null, null, 'OK']);
    await connecting;
    expect(redis.stats().connectionsLost).toBe(0);
  });

  it('has its replies read first even if it was blocked after the sockets were polled', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    await redis.get('late');
    await redis.blpop(['late:jobs'], 0.01);
    const owner = await ownerOf(cluster, 'late');
    await owner.call('CLIENT', 'PAUSE', 200, 'WRITE');
    const write = redis.with({ timeout: 1000 }).incr('late');
    await readFile(import.meta.filename);
    // The clock's timer is due after this, and so runs in the next turn, whose first immediate blocks.
    stall(30);
    setImmediate(() => setImmediate(stall, 1300));
    expect(await write).toBe(1);
  });

  it('is no different when the whole process was suspended', async () => {
    const owner = await ownerOf(cluster, 'suspended');
    const program = runProgram(`
      const redis = await connect('${cluster.url}', { timeout: 1000, connectTimeout: 10_000 });
      await redis.with({ timeout: 30_000 }).get('suspended');
      const write = redis.incr('suspended');
      process.nextTick(() => process.kill(process.pid, 'SIGSTOP'));
      console.log(JSON.stringify([await write, redis.stats().connectionsLost]));
      await redis.close();`);
    await until(() => owner.call('GET', 'suspended').then(Boolean));
    await sleep(1500);
    program.child.kill('SIGCONT');
    expect(await program.done).toEqual([1, 0]);
  });
});

describe('a signal', () => {
  it('that has fired refuses every kind of call, and one that has not keeps no listener', async () => {
    const redis = await connectForTest(cluster.url, { ...PATIENT, cache: true });
    const everything = (signal: AbortSignal) => {
      const view = redis.with({ signal });
      return Promise.allSettled([
        view.incr('signal'),
        view.get('signal'),
        view.mget(['a', 'b']),
        view.dbsize(),
        view.blpop(['signal:jobs'], 0.01),
        view.multi((tx) => [tx.incr('signal')]),
        view.watch('signal', (session) => session.get('signal')),
        view.scan({ match: 'signal' }).next(),
        view.subscribe('signal', () => {}),
      ]);
    };
    expect(await everything(AbortSignal.abort())).toMatchObject(Array(9).fill({ reason: { outcome: 'not-run' } }));
    expect(await redis.get('signal')).toBeNull();
    const { signal } = new AbortController();
    expect(await everything(signal)).toMatchObject(Array(9).fill({ status: 'fulfilled' }));
    await until(() => getEventListeners(signal, 'abort').length === 0);
  });
});

describe('an outage', () => {
  it.each(['dead', 'frozen'])('of a %s node fills a bounded queue, and frees it again', async (kind) => {
    const server = await forTest(startServer());
    const redis = await connectForTest(server.url, PATIENT);
    await redis.ping();
    if (kind === 'dead') await server.stop();
    else server.freeze();
    const controller = new AbortController();
    const view = redis.with({ signal: controller.signal });
    const waiting = Promise.allSettled(range(100_000).map((i) => view.get(`k${i % 100}`)));
    const hasty = redis.with({ timeout: 20 });
    await until(async () => (await failureOf(hasty.get('k'))).code === 'QUEUE_FULL');
    controller.abort();
    await waiting;
    if (kind === 'dead') await server.restart();
    else server.thaw();
    expect(await until(() => redis.incr('k'))).toBe(1);
  });

  it('does not grow the heap, however many calls expire in it', async () => {
    const server = await forTest(startServer());
    const program = runProgram(`
      const redis = await connect('${server.url}', { timeout: 100, connectTimeout: 10_000 });
      process.kill(${server.pid}, 'SIGKILL');
      while (await redis.ping().catch(() => false));
      const outcomes = new Set();
      const heaps = [];
      const issue = async () => {
        const calls = Array.from({ length: 5000 }, (_, i) => redis.set('key:' + i, 'v'));
        for (const { reason } of await Promise.allSettled(calls)) outcomes.add(reason.outcome);
      };
      for (let round = 0; round < 8; round++) {
        await issue();
        await redis.get('k').catch(() => {});
        gc();
        heaps.push(process.memoryUsage().heapUsed);
      }
      await redis.close();
      console.log(JSON.stringify({ outcomes: [...outcomes], growth: heaps.at(-1) - heaps[2] }));`);
    const { outcomes, growth } = await program.done;
    expect(outcomes).toEqual(['not-run']);
    expect(growth).toBeLessThan(1_500_000);
  });
});

describe('close()', () => {
  it('lets accepted calls finish, and refuses later ones', async () => {
    const redis = await connect(cluster.url, PATIENT);
    const accepted = Promise.all([
      Promise.all(range(10_000).map((i) => redis.incr(`close:${i % 100}`))).then((counts) => Math.max(...counts)),
      redis.watch('close:watched', (session) => session.multi((tx) => [tx.incr('close:watched')])),
      redis.blpop(['close:jobs'], 0.05),
    ]);
    const closing = [redis.close(), redis.close()];
    expect(await failureOf(redis.incr('close:0'))).toMatchObject({ code: 'CLIENT_CLOSED', outcome: 'not-run' });
    await Promise.all(closing);
    expect(await accepted).toEqual([100, [1], null]);
  });

  it('ends a wait that has no end, and a scan', async () => {
    const redis = await connect(cluster.url, { ...PATIENT, pool: { max: 1, maxWait: 30_000 } });
    await redis.mset(range(300).map((i) => [`walk:${i}`, 1] as const));
    const keys = redis.scan({ count: 10 });
    await keys.next();
    const popping = failureOf(redis.blpop(['close:endless'], 0));
    const queued = failureOf(redis.blpop(['close:endless'], 0));
    await until(async () => blockedOn(await ownerOf(cluster, 'close:endless')));
    await redis.close();
    expect(await popping).toMatchObject({ code: 'CLIENT_CLOSED', outcome: 'not-run' });
    expect(await queued).toMatchObject({ code: 'CLIENT_CLOSED', outcome: 'not-run' });
    await expect(async () => {
      for await (const _ of keys);
    }).rejects.toMatchObject({ code: 'CLIENT_CLOSED' });
  });

  it('lets the process exit though a node is frozen', async () => {
    healAfterTest(cluster);
    const victim = await ownerOf(cluster, 'exit:0');
    onTestFinished(() => void process.kill(victim.pid, 'SIGCONT'));
    const program = runProgram(`
      const redis = await connect('${cluster.url}', { timeout: 1000, connectTimeout: 50_000, cache: true, pool: { minIdle: 2 } });
      await redis.with({ timeout: 30_000 }).subscribe('__keyevent@0__:del', () => {});
      process.kill(${victim.pid}, 'SIGSTOP');
      const calls = Array.from({ length: 10_000 }, (_, i) => redis.incr('exit:' + i));
      const settled = Promise.allSettled([...calls, redis.blpop(['exit:0'], 0), redis.scan().next()]);
      await Promise.all([redis.close(), redis.close()]);
      console.log(JSON.stringify([...new Set((await settled).map(({ status }) => status))].sort()));`);
    expect(await program.done).toEqual(['fulfilled', 'rejected']);
  });

  it('leaves no connection, timer or memory behind, after many lost connections and many clients', async () => {
    const connections = () => sum(cluster.nodes.map((node) => figure(node, 'clients', 'connected_clients:')));
    const before = await connections();
    const program = runProgram(`
      const use = (redis) => Promise.all([redis.mget(['a', 'b', 'c']), redis.watch('a', (session) => session.get('a'))]);
      const options = ${JSON.stringify(PATIENT)};
      const heap = () => (gc(), process.memoryUsage().heapUsed);
      const redis = await connect('${cluster.url}', options);
      let baseline;
      for (let round = 0; round < 150; round++) {
        if (round === 50) baseline = heap();
        await use(redis);
        await redis.nodes()[round % 3].call('CLIENT', 'KILL', 'TYPE', 'normal', 'SKIPME', 'no').catch(() => {});
        const other = await connect('${cluster.url}', options);
        await Promise.all([use(other), other.subscribe('news', () => {})]);
        await other.close();
      }
      const { connections } = redis.stats();
      await redis.close();
      await new Promise((resolve) => setTimeout(resolve));
      const timers = process.getActiveResourcesInfo().filter((name) => name === 'Timeout').length;
      await new Promise(setImmediate);
      console.log(JSON.stringify({ connections, timers, growth: heap() - baseline }));`);
    const result = await program.done;
    expect(result.connections).toBeLessThanOrEqual(4);
    // The one timer is the program's own.
    expect(result.timers).toBeLessThanOrEqual(1);
    expect(result.growth).toBeLessThan(4_000_000);
    await until(async () => (await connections()) <= before);
  });
});
