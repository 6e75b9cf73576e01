import { describe, expect, it } from 'vitest';
import { type BatchError, library, script, slotOf } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';

const cluster = useCluster({ replicas: 0 });
const push = script(`return redis.call('RPUSH', KEYS[1], ARGV[1])`);

describe('scripts', () => {
  it('are refused at definition unless every key comes from KEYS', () => {
    const source = `return redis.call('GET', 'stock:' .. ARGV[1])`;
    expect(() => script(source)).toThrow(
      expect.objectContaining({ name: 'ScriptKeyError', message: expect.stringContaining('1:') }),
    );
    expect(script(source, { trusted: true }).source).toBe(source);
  });

  it('are refused before sending with too few keys, or keys in two slots', async () => {
    const redis = await connectForTest(cluster.url);
    const two = script(`return redis.call('RENAME', KEYS[1], KEYS[2])`);
    await expect(redis.run(two, ['a'])).rejects.toMatchObject({ name: 'ScriptKeyError' });
    await expect(redis.run(two, ['a', 'b'])).rejects.toMatchObject({ name: 'CrossSlotError' });
  });

  it('are not overtaken by later calls when the server has forgotten them', async () => {
    const redis = await connectForTest(cluster.url);
    const expected: string[] = [];
    for (const round of range(20)) {
      await redis.call('SCRIPT', 'FLUSH');
      const calls = [];
      for (const i of range(5)) {
        expected.push(`${round}.${i}`);
        calls.push(i === 3 ? redis.rpush('order', `${round}.${i}`) : redis.run(push, ['order'], [`${round}.${i}`]));
        if (round % 2 === 0) await new Promise((resolve) => process.nextTick(resolve));
      }
      await Promise.all(calls);
    }
    expect(await redis.lrange('order', 0, -1)).toEqual(expected);
  });

  it.each(['#!lua', '#!lua flags=no-writes', ''])('that only read run with the first line "%s"', async (shebang) => {
    const redis = await connectForTest(cluster.url);
    const read = script(`${shebang}\nreturn redis.call('EXISTS', KEYS[1])`);
    expect([await redis.run(read, ['none']), await redis.multi((tx) => [tx.run(read, ['none'])])]).toEqual([0, [0]]);
  });

  it('are refused if they would see one shard at random', async () => {
    const redis = await connectForTest(cluster.url);
    await expect(redis.run(script(`return redis.call('KEYS', '*')`))).rejects.toThrow(/one shard/);
  });

  it.each(['ERR Function not found', 'ERR Number of keys exceeds the quota'])(
    'run once though they return "%s"',
    async (text) => {
      const redis = await connectForTest(cluster.url);
      const liar = script(`redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])`);
      await expect(redis.run(liar, [text], [text])).rejects.toMatchObject({ outcome: 'unknown' });
      expect(await redis.get(text)).toBe('1');
    },
  );

  it('run inside a transaction on a server that has forgotten them', async () => {
    const redis = await connectForTest(cluster.url);
    await redis.call('SCRIPT', 'FLUSH');
    expect(await redis.multi((tx) => [tx.run(push, ['{t}l'], ['x']), tx.incr('{t}n')])).toEqual([1, 1]);
  });

  it.each(['MOVED', 'TRYAGAIN', 'NOSCRIPT', 'CLUSTERDOWN'])('run once though they return a false %s', async (word) => {
    const redis = await connectForTest(cluster.url);
    const texts: Record<string, string> = {
      MOVED: `MOVED ${slotOf(word)} ${cluster.nodes[0]?.address}`,
      TRYAGAIN: 'TRYAGAIN Multiple keys request during rehashing of slot',
      NOSCRIPT: 'NOSCRIPT No matching script. Please use EVAL.',
      CLUSTERDOWN: 'CLUSTERDOWN The cluster is down',
    };
    const liar = script(`#!lua\nredis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1]) -- the end`);
    await expect(redis.run(liar, [word], [texts[word] as string])).rejects.toMatchObject({
      code: word,
      outcome: 'unknown',
    });
    expect(await redis.get(word)).toBe('1');
  });

  it('load a library wherever it is called, over another version and after a flush', async () => {
    const redis = await connectForTest(cluster.url);
    const source = (step: number) =>
      `#!lua name=counters\nredis.register_function('bump', function(keys) return redis.call('INCRBY', keys[1], ${step}) end)`;
    await redis.call('FUNCTION', 'LOAD', source(100));
    const bump = library(source(1)).function('bump');
    const all = () => Promise.all(range(30).map((i) => redis.run(bump, [`f${i}`])));
    expect(await all()).toEqual(Array(30).fill(1));
    await redis.call('FUNCTION', 'FLUSH');
    expect(await all()).toEqual(Array(30).fill(2));
    expect(() => library(source(1)).function('other')).toThrow(/bump/);
  });
});

describe('transactions', () => {
  it('report a failure inside EXEC per command', async () => {
    const redis = await connectForTest(cluster.url);
    const error = await failureOf<BatchError>(
      redis.multi((tx) => [tx.set('{x}a', 'v'), tx.lpush('{x}a', 'v'), tx.mget([])]),
    );
    expect(error.outcome).toBe('unknown');
    expect(error.results).toMatchObject([{ value: 'OK' }, { error: { code: 'WRONGTYPE' } }, { value: [] }]);
  });

  it('run nothing if the server will not queue one command', async () => {
    const redis = await connectForTest(cluster.url);
    const error = await failureOf(redis.multi((tx) => [tx.set('{y}a', 'v'), tx.call('GET', '{y}a', 'extra')]));
    expect(error).toMatchObject({ name: 'BatchError', outcome: 'not-run' });
    expect(await redis.get('{y}a')).toBeNull();
  });

  it('lose no update among many watchers', async () => {
    const redis = (await connectForTest(cluster.url)).with({ timeout: 30_000 });
    const add = () =>
      redis.watch(['w'], async (session) => {
        const seen = Number(await session.get('w'));
        return session.multi((tx) => [tx.set('w', seen + 1)]);
      });
    await Promise.all(range(40).map(add));
    expect(await redis.get('w')).toBe('40');
  });

  it('keep a session to reads of one slot, and leave no WATCH behind', async () => {
    const redis = await connectForTest(cluster.url, { pool: { max: 1 } });
    await expect(redis.watch('a', (session) => session.get('b'))).rejects.toMatchObject({ name: 'CrossSlotError' });
    await expect(redis.watch('a', (session) => session.incr('a'))).rejects.toThrow(/session\.multi/);
    await redis.set('a', '1');
    let runs = 0;
    await redis.watch('{a}2', (session) => session.multi((tx) => [tx.set('{a}2', ++runs)]));
    expect(runs).toBe(1);
  });

  it('never say that nothing ran once they have committed', async () => {
    const redis = await connectForTest(cluster.url);
    const work = redis.watch('done', async (session) => {
      await session.multi((tx) => [tx.incr('done')]);
      return session.llen('done');
    });
    await expect(work).rejects.toMatchObject({ code: 'WRONGTYPE', outcome: 'unknown' });
  });

  it('end at the deadline though the callback hangs, and never commit after it', async () => {
    const redis = await connectForTest(cluster.url);
    let late: (() => Promise<unknown>) | undefined;
    const hung = redis.with({ timeout: 1000 }).watch('late', (session) => {
      late = () => session.multi((tx) => [tx.set('late', '1')]);
      return new Promise(() => {});
    });
    await expect(hung).rejects.toMatchObject({ name: 'TimeoutError', outcome: 'not-run' });
    await expect(late?.()).rejects.toThrow(/ended/);
    await until(() => redis.stats().pool.inUse === 0);
  });
});
