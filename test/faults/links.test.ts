import { describe, expect, it } from 'vitest';
import { script, slotOf } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { blockedOn, connectThroughProxies, ownerOf, PATIENT, STEADY, started } from './setup.js';

const cluster = useCluster(STEADY);
const bump = script(`return redis.call('INCR', KEYS[1])`);
const stored = async (key: string) => (await ownerOf(cluster, key)).call('GET', key);

describe('a connection that breaks', () => {
  it('leaves each write that was sent as unknown and run once, and retries a read', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    const proxy = await proxyOf('once');
    proxy.set({ swallowReplies: true });
    const writes = [redis.incr('once'), redis.run(bump, ['once']), redis.multi((tx) => [tx.incr('once')])];
    const failures = Promise.all(writes.map((write) => failureOf(write)));
    const read = started(redis.get('once'));
    await until(async () => (await stored('once')) === '3');
    proxy.reset();
    proxy.heal();
    expect(await failures).toMatchObject(Array(3).fill({ code: 'CONNECTION_LOST', outcome: 'unknown' }));
    expect(await read).toBe('3');
  });

  it('does not retry a read that a later write to its key has passed', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    void (await proxyOf('passed')).cutAfter(0);
    const [read, write] = await Promise.all([failureOf(redis.get('passed')), failureOf(redis.incr('passed'))]);
    expect([read.outcome, write.outcome]).toEqual(['not-run', 'unknown']);
  });

  it('never sends a write whose caller was told that it did not run', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    const proxy = await proxyOf('never');
    proxy.set({ refuse: true });
    proxy.reset();
    await until(() => redis.stats().connectionsLost > 0);
    const controller = new AbortController();
    const aborted = range(50).map(() => failureOf(redis.with({ signal: controller.signal }).incr('never')));
    const expired = await Promise.all(range(50).map(() => failureOf(redis.with({ timeout: 200 }).incr('never'))));
    const last = started(redis.incr('never'));
    controller.abort();
    proxy.heal();
    expect(expired).toMatchObject(Array(50).fill({ name: 'TimeoutError', outcome: 'not-run' }));
    expect(await Promise.all(aborted)).toMatchObject(Array(50).fill({ name: 'AbortError', outcome: 'not-run' }));
    expect(await last).toBe(1);
  });

  it("gives nobody another's reply, after timeouts, aborts and a cut inside a reply", async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    const keys = range(300).map((i) => `{own}:${i}`);
    await redis.mset(keys.map((key) => [key, key] as const));
    const proxy = await proxyOf('own');
    proxy.set({ holdReplies: true, pieceSize: 97 });
    const views = [redis, redis.with({ timeout: 50 }), redis.with({ signal: AbortSignal.timeout(50) })];
    const reads = keys.map((key, i) => views[i % 3]?.get(key).catch((error) => error.code));
    await Promise.all(reads.filter((_, i) => i % 3 > 0));
    const cut = proxy.cutAfter(2005);
    proxy.set({ holdReplies: false });
    await cut;
    expect(await Promise.all(reads)).toEqual(keys.map((key, i) => [key, 'TIMEOUT', 'ABORTED'][i % 3]));
  });

  it('is replaced when it goes silent, in time for its reads', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster, { timeout: 5000 });
    await redis.set('{silent}read', 'v');
    (await proxyOf('silent')).blackHole();
    const [write, read] = await Promise.all([failureOf(redis.incr('{silent}n')), redis.get('{silent}read')]);
    expect([write.outcome, read]).toEqual(['unknown', 'v']);
    expect(await redis.incr('{silent}n')).toBe(1);
  });

  it('is replaced when it goes silent under calls that have all timed out', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster, { timeout: 300 });
    (await proxyOf('short')).blackHole();
    expect(await failureOf(redis.incr('short'))).toMatchObject({ name: 'TimeoutError', outcome: 'unknown' });
    await until(() => redis.stats().connectionsLost > 0);
    expect(await redis.with({ timeout: 30_000 }).incr('short')).toBe(1);
  });

  it.each(['?what\r\n', '+UNASKED\r\n', ':1\r\n', '-ERR unasked\r\n', '$-7\r\n', '>1\r\n:1\r\n'])(
    'is replaced after the garbage %j',
    async (garbage) => {
      const { redis, proxyOf } = await connectThroughProxies(cluster);
      await redis.set('garbage', 'v');
      (await proxyOf('garbage')).inject(garbage);
      await until(() => redis.stats().connectionsLost > 0);
      expect(await redis.get('garbage')).toBe('v');
    },
  );

  it('works on after idle sockets were closed', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    const proxy = await proxyOf('idle');
    proxy.set({ idleTimeout: 100 });
    await until(() => redis.stats().connectionsLost > 0);
    proxy.heal();
    expect(await redis.incr('idle')).toBe(1);
  });
});

describe('a watch', () => {
  it('runs again, and does not commit, when its connection was lost', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const owner = await ownerOf(cluster, 'lost');
    const seen: unknown[] = [];
    await redis.watch('lost', async (session) => {
      seen.push(await session.get('lost'));
      if (seen.length === 1) {
        await owner.call('CLIENT', 'KILL', 'TYPE', 'normal');
        await owner.call('SET', 'lost', 10);
        await until(() => redis.stats().connectionsLost > 0);
      }
      return session.multi((tx) => [tx.set('lost', Number(seen.at(-1)) + 1)]);
    });
    expect([seen, await stored('lost')]).toEqual([[null, '10'], '11']);
  });

  it('runs again when WATCH itself got no answer, but not when EXEC got none', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    const proxy = await proxyOf('exec');
    const add = () => redis.watch('exec', (session) => session.multi((tx) => [tx.incr('exec')]));
    await add();
    void proxy.cutAfter(0);
    expect(await add()).toEqual([2]);
    const cut = redis.watch('exec', async (session) => {
      await session.get('exec');
      void proxy.cutAfter(0);
      return session.multi((tx) => [tx.incr('exec')]);
    });
    expect(await failureOf(cut)).toMatchObject({ code: 'CONNECTION_LOST', outcome: 'unknown' });
    expect(await stored('exec')).toBe('3');
  });

  it('shares its state with no other, among more than the pool holds', async () => {
    const redis = await connectForTest(cluster.url, { ...PATIENT, pool: { max: 8, maxWait: 30_000 } });
    const add = () =>
      redis.watch('shared', async (session) => {
        const seen = Number(await session.get('shared'));
        return session.multi((tx) => [tx.set('shared', seen + 1)]);
      });
    await Promise.all([...range(50).map(add), cluster.moveSlot(slotOf('shared'))]);
    expect(await stored('shared')).toBe('50');
  });
});

describe('slow neighbours', () => {
  it('exhaust the pool but not the client, and an aborted one gives its connection back', async () => {
    const redis = await connectForTest(cluster.url, { ...PATIENT, pool: { max: 2, maxWait: 200 } });
    const owner = await ownerOf(cluster, 'pool');
    const controller = new AbortController();
    const blocked = range(2).map(() => failureOf(redis.with({ signal: controller.signal }).blpop(['pool'], 0)));
    await until(async () => (await blockedOn(owner)) === 2);
    const refused = await Promise.all([failureOf(redis.blpop(['pool'], 0)), failureOf(redis.watch('pool', () => 1))]);
    expect(refused).toMatchObject(Array(2).fill({ code: 'POOL_EXHAUSTED', outcome: 'not-run' }));
    expect(await redis.llen('pool')).toBe(0);

    controller.abort();
    expect(await Promise.all(blocked)).toMatchObject(Array(2).fill({ name: 'AbortError', outcome: 'not-run' }));
    await until(async () => (await blockedOn(owner)) === 0);
    await redis.rpush('pool', 'kept');
    expect(await redis.blpop(['pool'], 0)).toEqual(['pool', 'kept']);
  });

  it('with large values, written or read before, keep off the connection for small calls', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster);
    const proxy = await proxyOf('large');
    const owner = await ownerOf(cluster, 'large');
    const [small] = await Promise.all(
      range(50).map(async (i) => ((await ownerOf(cluster, `small:${i}`)) === owner ? `small:${i}` : [])),
    ).then((keys) => keys.flat());
    const value = 'x'.repeat(1_000_000);
    await owner.call('SET', '{large}foreign', value);
    await redis.get('{large}foreign');

    for (const transfer of [() => redis.set('large', value), () => redis.get('{large}foreign')]) {
      proxy.set({ bytesPerSecond: 20_000 });
      const large = transfer();
      expect(await Promise.race([large, redis.exists(small as string)])).toBe(0);
      proxy.heal();
      await large;
    }
  });

  it('are not cut off while their reply keeps arriving in small pieces', async () => {
    const { redis, proxyOf } = await connectThroughProxies(cluster, { timeout: 1000 });
    const owner = await ownerOf(cluster, 'pieces');
    await owner.call('SETRANGE', 'pieces', 32 * 2 ** 20 - 1, 'z');
    await owner.call('EVAL', `for i = 1, 300000 do redis.call('RPUSH', KEYS[1], i) end`, 1, '{pieces}list');
    (await proxyOf('pieces')).set({ pieceSize: 16_384, bytesPerSecond: 24 * 2 ** 20 });
    const patient = redis.with({ timeout: 50_000, binary: true });
    const value = await patient.get('pieces');
    expect([value?.length, value?.at(-1)]).toEqual([32 * 2 ** 20, 122]);
    expect(String((await patient.lrange('{pieces}list', 0, -1)).at(299_999))).toBe('300000');
    expect(redis.stats().connectionsLost).toBe(0);
    await owner.call('UNLINK', 'pieces', '{pieces}list');
  });

  it('that keep the server busy with a script are waited out', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const other = await connectForTest(cluster.url, PATIENT);
    const owner = await ownerOf(cluster, 'busy');
    await owner.call('CONFIG', 'SET', 'busy-reply-threshold', 10);
    const endless = failureOf(other.run(script(`while true do redis.call('GET', KEYS[1]) end`), ['busy']));
    await until(() => owner.call('PING').then(() => false, Boolean));
    const write = started(redis.incr('busy'));
    await until(() => redis.stats().retries > 0);
    await owner.call('SCRIPT', 'KILL');
    await endless;
    await owner.call('CONFIG', 'SET', 'busy-reply-threshold', 5000);
    expect(await write).toBe(1);
  });
});

it('rounds no integer in either direction', async () => {
  const redis = await connectForTest(cluster.url, PATIENT);
  for (const step of [2n ** 53n - 1n, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n)]) {
    expect(await redis.incrby(`big:${step}`, step)).toBe(step);
    expect(BigInt(await redis.call<number | bigint>('INCRBY', `big:${step}`, 0))).toBe(step);
  }
  expect(await failureOf(redis.incr(`big:${2n ** 53n + 1n}`))).toMatchObject({ outcome: 'unknown' });
  await redis.zadd('scores', Number.NEGATIVE_INFINITY, 'least');
  expect(await redis.zscore('scores', 'least')).toBe(Number.NEGATIVE_INFINITY);
});
