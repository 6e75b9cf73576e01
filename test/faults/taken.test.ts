import { constants } from 'node:buffer';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { startServer } from '../../src/dev/index.js';
import { type BatchError, defineKey, json, script } from '../../src/index.js';
import { connectForTest, failureOf } from '../support/client.js';
import { useServer } from '../support/cluster.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';
import { stall } from './actions.js';
import { blockedOn, forTest, PATIENT, started, timesRun } from './setup.js';

const server = useServer();
const jobs = defineKey('jobs:<id>', 'list', json({ schema: z.object({ n: z.number() }) }));
const blocked = (count: number) => until(async () => (await blockedOn(server)) === count);

async function connectThroughProxy(options = {}) {
  const proxy = await forTest(startProxy(server));
  const redis = await connectForTest(proxy.url, { ...PATIENT, ...options });
  await redis.blpop('warm', 0.01);
  return { redis, proxy };
}

describe('what was taken is in the error', () => {
  it.each([
    ['a schema', jobs],
    [
      'an asynchronous schema',
      defineKey('slow:<id>', 'list', json({ schema: z.object({ n: z.number() }).refine(async () => true) })),
    ],
  ])('when %s refuses one element', async (_, family) => {
    const redis = await connectForTest(server.url);
    const key = family({ id: 1 });
    await redis.rpush(key.name, ['{"n":1}', '{"n":"secret"}', Buffer.from([255]), '{"n":4}']);
    const error = await failureOf(redis.lpop(key, 100));
    expect(error).toMatchObject({ name: 'CodecError', outcome: 'unknown' });
    expect(error.reply).toEqual([{ n: 1 }, '{"n":"secret"}', Buffer.from([255]), { n: 4 }]);
    expect(Object.keys(error)).not.toContain('reply');
  });

  it('when one command of a batch, or a blocking pop, gets such an element', async () => {
    const redis = await connectForTest(server.url);
    const key = jobs({ id: 2 });
    await redis.rpush(key.name, ['one', 'two']);
    const batch = await failureOf<BatchError>(redis.multi((tx) => [tx.lpop(key)]));
    expect(batch.results[0]?.error?.reply).toBe('one');
    expect((await failureOf(redis.blpop(key, 1))).reply).toEqual([key.name, 'two']);
  });

  it('when replicas do not confirm it', async () => {
    const redis = await connectForTest(server.url, PATIENT);
    const key = jobs({ id: 3 });
    const timed = defineKey('timed:{id}', 'string', json(), { px: 60_000 })({ id: 1 });
    await redis.rpush(key, [{ n: 1 }, { n: 2 }, { n: 3 }, { n: 4 }]);
    await redis.set(timed, 'old');
    const confirmed = redis.with({ replicas: 1, timeout: 700 });
    const takers = [
      () => confirmed.lpop(key),
      () => confirmed.blpop(key, 1),
      () => confirmed.multi((tx) => [tx.lpop(key)]),
      () => confirmed.watch(key, (session) => session.multi((tx) => [tx.lpop(key)])),
      () => confirmed.call('GETSET', timed, '"new"'),
    ];
    const errors = [];
    for (const take of takers) errors.push(await failureOf(take()));
    expect(errors.map(({ code }) => code)).toEqual(Array(5).fill('NOT_REPLICATED'));
    expect(errors.map(({ reply }) => reply)).toEqual([{ n: 1 }, [key.name, { n: 2 }], [{ n: 3 }], [{ n: 4 }], '"old"']);
  });

  it('when it is not UTF-8, however it is read', async () => {
    const redis = await connectForTest(server.url, PATIENT);
    const odd = Buffer.from([0x61, 0xff]);
    await redis.rpush('odd', ['a\ufffd', odd, 'b']);
    await redis.hset('odd:hash', { field: odd });
    expect(await redis.lindex('odd', 0)).toBe('a\ufffd');
    expect((await failureOf(redis.hgetall('odd:hash'))).reply).toEqual({ field: odd });
    expect(await failureOf(redis.hscan('odd:hash').next())).toMatchObject({ name: 'CodecError' });
    const batch = await failureOf<BatchError>(redis.multi((tx) => [tx.lindex('odd', 1), tx.lindex('odd', 2)]));
    expect(batch.results.map(({ value, error }) => value ?? error?.reply)).toEqual([odd, 'b']);
    expect(await failureOf(redis.lpop('odd', 3))).toMatchObject({ outcome: 'unknown', reply: ['a\ufffd', odd, 'b'] });

    const errors = [];
    await redis.subscribe('odd', () => errors.push('delivered'), { onError: (error) => errors.push(error.reply) });
    await redis.publish('odd', odd);
    await until(() => errors.length > 0);
    expect(errors).toEqual([odd]);
  });

  it('when it is too long for a string, and other calls go on', async () => {
    const redis = await connectForTest(server.url, PATIENT);
    await server.call('SETRANGE', 'huge', constants.MAX_STRING_LENGTH, 'x');
    const [error, next] = await Promise.all([failureOf(redis.getdel('huge')), redis.incr('beside')]);
    expect([error.name, error.outcome, next]).toEqual(['CodecError', 'unknown', 1]);
    expect([(error.reply as Buffer).length, redis.stats().connectionsLost]).toEqual([
      constants.MAX_STRING_LENGTH + 1,
      0,
    ]);
  });
});

describe('what is on its way reaches the caller', () => {
  it.each(['abort', 'close'])('of a blocking pop, despite an %s', async (how) => {
    const { redis, proxy } = await connectThroughProxy();
    const controller = new AbortController();
    const popping = started(redis.with({ signal: controller.signal }).blpop('way', 0));
    await blocked(1);
    proxy.set({ holdReplies: true });
    const asked = proxy.received.requests;
    await server.call('RPUSH', 'way', 'job');
    if (how === 'abort') controller.abort();
    else void redis.close();
    await until(() => proxy.received.requests > asked);
    proxy.heal();
    expect(await popping).toEqual(['way', 'job']);
  });

  it('of a plain pop, a transaction, a script and SET … GET, despite an abort', async () => {
    const { redis, proxy } = await connectThroughProxy();
    const pop = script(`return redis.call('LPOP', KEYS[1])`);
    await Promise.all([redis.run(pop, ['plain']), redis.rpush('plain', ['a', 'b', 'c']), redis.set('{plain}old', 'd')]);
    const controller = new AbortController();
    const view = redis.with({ signal: controller.signal });
    proxy.set({ holdReplies: true });
    const swap = view.set('{plain}old', 'e', { get: true });
    const pops = started(
      Promise.all([view.lpop('plain'), view.multi((tx) => [tx.lpop('plain')]), view.run(pop, ['plain']), swap]),
    );
    await until(async () => (await server.call('EXISTS', 'plain')) === 0);
    controller.abort();
    proxy.heal();
    expect(await pops).toEqual(['a', ['b'], 'c', 'd']);
  });

  it('after a stall that began as it was issued', async () => {
    const redis = await connectForTest(server.url, { ...PATIENT, timeout: 500 });
    await redis.with({ timeout: PATIENT.timeout }).blpop('stalled', 0.01);
    await server.call('RPUSH', 'stalled', 'job');
    // The client's timer stops once its connections have been idle for a moment.
    await sleep(400);
    const popping = redis.blpop('stalled', 0.05);
    stall(800);
    expect(await popping).toEqual(['stalled', 'job']);
  });
});

describe('an aborted blocking pop', () => {
  it.each([
    ['may', []],
    ['may not', ['-client|unblock']],
  ])('has taken nothing, and says so, for a user who %s unblock it', async (_, rules) => {
    await server.call('ACL', 'SETUSER', 'worker', 'reset', 'on', '>pw', '~*', '+@all', ...rules);
    const redis = await connectForTest(server.url, { ...PATIENT, username: 'worker', password: 'pw' });
    const controller = new AbortController();
    const popping = failureOf(redis.with({ signal: controller.signal }).blpop('nothing', 0));
    await blocked(1);
    controller.abort();
    expect(await popping).toMatchObject({ name: 'AbortError', outcome: 'not-run' });
    expect(await blockedOn(server)).toBe(0);
  });
});

describe('an abort harms no server and no other client', () => {
  it('while writes are paused', async () => {
    const own = await forTest(startServer());
    const redis = await connectForTest(own.url, PATIENT);
    await redis.blpop('paused', 0.01);
    await own.call('CLIENT', 'PAUSE', 30_000, 'WRITE');
    const controller = new AbortController();
    const popping = failureOf(redis.with({ signal: controller.signal }).blpop('paused', 0));
    await until(async () => (await blockedOn(own)) === 1);
    controller.abort();
    await until(async () => (await blockedOn(own)) === 2);
    await own.call('CLIENT', 'UNPAUSE');
    expect(await popping).toMatchObject({ name: 'AbortError', outcome: 'not-run' });
  });

  it('after the address was repointed', async () => {
    const next = await forTest(startServer());
    const { redis, proxy } = await connectThroughProxy();
    const controller = new AbortController();
    const popping = failureOf(redis.with({ signal: controller.signal }).blpop('repointed', 0));
    await blocked(1);
    proxy.repoint(next);
    controller.abort();
    expect(await popping).toMatchObject({ name: 'AbortError', outcome: 'not-run' });
    expect(await timesRun(next, 'client|unblock')).toBe(0);
  });
});

describe('a wait without end', () => {
  it('notices that its own link is dead, and a read goes on without missing an entry', async () => {
    const { redis, proxy } = await connectThroughProxy();
    await server.call('XADD', 'entries', '0-1', 'a', Buffer.of(255));
    const popping = failureOf(redis.blpop('dead', 0));
    const reading = started(redis.call('XREAD', 'BLOCK', 0, 'STREAMS', 'entries', '$'));
    await blocked(2);
    proxy.blackHole();
    await server.call('XADD', 'entries', '1-1', 'a', 'b');
    expect(await popping).toMatchObject({ code: 'CONNECTION_LOST', outcome: 'unknown' });
    expect(await reading).toEqual({ entries: [['1-1', ['a', 'b']]] });
  });

  it('goes on over several waits, but ends when somebody unblocks it', async () => {
    const redis = await connectForTest(server.url, PATIENT);
    const before = await timesRun(server, 'brpop');
    const popping = started(redis.brpop('long', 0));
    await until(async () => (await timesRun(server, 'brpop')) > before && blockedOn(server));
    const [, id] = /^id=(\d+) .* cmd=brpop/m.exec(await server.call<string>('CLIENT', 'LIST')) ?? [];
    await until(async () => / idle=0 /.test(await server.call<string>('CLIENT', 'LIST', 'ID', id as string)));
    await server.call('CLIENT', 'UNBLOCK', id as string);
    expect(await popping).toBeNull();
  });
});
