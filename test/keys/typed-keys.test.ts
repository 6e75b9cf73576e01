import fc from 'fast-check';
import { beforeEach, describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineKey } from '../../src/codecs/define-key.js';
import { bytes, json, number, text } from '../../src/codecs/index.js';
import { connect, slotOf } from '../../src/index.js';
import { useCluster, useResource } from '../support/cluster.js';

const cluster = useCluster({ replicas: 0 });
const redis = useResource(() => connect(cluster.url, { timeout: 30_000 }));
beforeEach(() => redis.flushall());

const item = { sku: 'é', count: 2 };
const other = { sku: 'b', count: 3 };
const keyOf = <Kind extends 'string' | 'hash' | 'list' | 'set' | 'zset' | 'stream'>(kind: Kind, options = {}) =>
  defineKey(`mall:${kind}:{id}`, kind, json<object>(), options)({ id: 1 });
const collect = async <T>(items: AsyncIterable<T>) => {
  const all: T[] = [];
  for await (const one of items) all.push(one);
  return all;
};

it('puts every key in the slot that the server does', async () => {
  const unit = fc.constantFrom('{', '}', 'a', 'b', ':', 'é', '😀', '\0');
  const bytesOf = fc.array(fc.constantFrom(0x7b, 0x7d, 0xff, 0, 0x61)).map((values) => Buffer.from(values));
  const family = defineKey('mall:<a>:{b}', 'string');
  const typed = fc
    .record({ a: fc.string({ unit, minLength: 1 }), b: fc.string({ unit, minLength: 1 }) })
    .map((ids) => family(ids));
  const keys = fc.sample(fc.oneof(fc.string({ unit }), fc.string({ unit: 'grapheme' }), bytesOf, typed), {
    seed: 1,
    numRuns: 5000,
  });
  const asked = keys.map((key) =>
    cluster.nodes[0].call('CLUSTER', 'KEYSLOT', Buffer.isBuffer(key) ? key : String(key)),
  );
  expect(keys.map(slotOf)).toEqual(await Promise.all(asked));
});

it('scans no key of a family whose pattern starts like its own', async () => {
  const [user, cart] = [defineKey('user:<id>', 'string'), defineKey('user:<id>:cart', 'string')];
  await redis.mset([user({ id: 1 }), cart({ id: 1 })].map((key) => [key, 'x']));
  expect(await collect(redis.scan({ match: user }))).toEqual(['user:1']);
  expect(await collect(redis.scan({ match: defineKey('user:<id...>', 'string') }))).toHaveLength(2);
});

describe('a codec', () => {
  it('applies to each value, field value and member', async () => {
    const [string, hash, list, set, zset, stream] = [
      keyOf('string'),
      keyOf('hash'),
      keyOf('list'),
      keyOf('set'),
      keyOf('zset'),
      keyOf('stream'),
    ];
    await redis.multi((tx) => [
      tx.set(string, item),
      tx.hset(hash, { a: item, b: other }),
      tx.rpush(list, [item, other]),
      tx.sadd(set, item),
      tx.zadd(zset, 1, item),
      tx.xadd(stream, '1-1', { a: item }),
    ]);
    expect(await redis.get(String(string))).toBe('{"sku":"é","count":2}');
    for (const view of [redis, redis.with({ binary: true })]) {
      expect(await view.get(string)).toEqual(item);
      expect(await view.hgetall(hash)).toEqual({ a: item, b: other });
      expect(await view.hmget(hash, ['b', 'none'])).toEqual([other, null]);
      expect(await view.pipeline((p) => [p.lrange(list, 0, -1), p.sismember(set, item)])).toEqual([[item, other], 1]);
      expect(await collect(view.sscan(set))).toEqual([item]);
      expect(await collect(view.zscan(zset))).toEqual([[item, 1]]);
      expect(await view.xrange(stream, '-', '+')).toEqual([{ id: '1-1', fields: { a: item } }]);
    }
  });

  it('is that of each key where a command has several', async () => {
    const blob = defineKey('blob:<id>', 'string', bytes())({ id: 1 });
    const count = defineKey('count:<id>', 'string', number())({ id: 1 });
    await redis.mset([
      [keyOf('string'), item],
      [blob, Buffer.from([0xff])],
      [count, 4],
      ['plain', 'é'],
    ]);
    await redis.incr(count);
    const keys = ['plain', count, 'none', blob, keyOf('string')];
    const reading = redis.mget(keys);
    keys.reverse();
    expect(await reading).toEqual(['é', 5, null, Buffer.from([0xff]), item]);

    await redis.rpush(keyOf('list'), item);
    expect(await redis.blpop(['{1}empty', keyOf('list')], 1)).toEqual(['mall:list:{1}', item]);
  });

  it('refuses to write back what its schema would change again', async () => {
    const key = defineKey('cents:<id>', 'string', json({ schema: z.number().transform((n) => n * 100) }))({ id: 1 });
    await redis.set(String(key), 5);
    await expect(redis.set(key, await redis.get(key))).rejects.toMatchObject({
      name: 'CodecError',
      outcome: 'not-run',
    });
    expect(await redis.get(key)).toBe(500);
  });

  it('keeps a byte order mark that starts a text', async () => {
    const key = defineKey('note:<id>', 'string', text())({ id: 1 });
    await redis.set(key, '\ufeffa');
    expect(await redis.get(key)).toBe('\ufeffa');
  });

  it('waits for an asynchronous schema', async () => {
    const schema = z
      .number()
      .refine(async (n) => n > 0)
      .transform((n) => Math.ceil(n / 2) * 2);
    const key = defineKey('async:<id>', 'hash', json({ schema }))({ id: 1 });
    await redis.hset(key, { a: 1, b: 3 });
    expect(await redis.hgetall(key)).toEqual({ a: 2, b: 4 });
    expect(await redis.multi((tx) => [tx.hmget(key, ['none', 'b'])])).toEqual([[null, 4]]);
    await redis.hset(String(key), { c: -1, d: 'not JSON' });
    await expect(redis.hget(key, 'c')).rejects.toMatchObject({
      name: 'CodecError',
      message: expect.stringContaining('async:1'),
    });
    await expect(redis.hgetall(key)).rejects.toMatchObject({ name: 'CodecError' });
  });

  it('names the key but not the value when it fails, and says whether the command took the value', async () => {
    const key = keyOf('string');
    await redis.set(String(key), 'secret');
    const failure = { name: 'CodecError', message: "Can't read a value of mall:string:{1}: it is not JSON." };
    await expect(redis.get(key)).rejects.toMatchObject({ ...failure, outcome: 'not-run' });
    await expect(redis.getdel(key)).rejects.toMatchObject({ ...failure, outcome: 'unknown' });
    await expect(redis.set(key, { at: new Date() })).rejects.toMatchObject({ name: 'CodecError', outcome: 'not-run' });
    expect(await redis.exists(key)).toBe(0);
  });

  it('says what JDK-serialized bytes are, and does not take other bytes for text', async () => {
    const words = defineKey('words:<id>', 'hash', text())({ id: 1 });
    await redis.set(String(keyOf('string')), Buffer.from('aced00057400026869', 'hex'));
    await redis.hset(String(words), 'a', Buffer.from([0x22, 0xff, 0x22]));
    await expect(redis.get(keyOf('string'))).rejects.toThrow(/JDK-serialized/);
    await expect(redis.hgetall(words)).rejects.toThrow(/not UTF-8/);
  });
});

describe('the size limit', () => {
  it('is 200 KB of encoded bytes, also without a codec', async () => {
    const key = defineKey('page:<id>', 'string')({ id: 1 });
    expect(await redis.set(key, 'é'.repeat(102_400))).toBe('OK');
    await expect(redis.set(key, `${'é'.repeat(102_400)}!`)).rejects.toMatchObject({
      name: 'ValueTooLargeError',
      bytes: 204_801,
      limit: 204_800,
    });
    expect(
      await redis.set(defineKey('page:<id>', 'string', { maxBytes: 300_000 })({ id: 1 }), Buffer.alloc(300_000)),
    ).toBe('OK');
  });

  it('applies to each value of a command, which is then not sent at all', async () => {
    const small = { maxBytes: 30 };
    const big = { note: 'x'.repeat(30) };
    for (const write of [
      () =>
        redis.mset([
          ['plain', 'a'],
          [keyOf('string', small), big],
        ]),
      () => redis.hset(keyOf('hash', small), { a: item, b: big }),
      () => redis.lpush(keyOf('list', small), [item, big]),
      () => redis.sadd(keyOf('set', small), big),
      () => redis.zadd(keyOf('zset', small), [[big, 1]]),
      () => redis.xadd(keyOf('stream', small), '*', { a: big }),
    ]) {
      await expect(write()).rejects.toMatchObject({ code: 'VALUE_TOO_LARGE', outcome: 'not-run' });
    }
    expect(await redis.dbsize()).toBe(0);
    await redis.sadd(keyOf('set'), big);
    expect(await redis.srem(keyOf('set', small), big)).toBe(1);
  });
});

it('gives a written key the default lifetime, unless it has an expiry', async () => {
  const [string, hash] = [keyOf('string', { ex: 5000 }), keyOf('hash', { px: 5_000_000 })];
  await redis.set(string, item);
  await redis.hset(hash, 'a', item);
  expect([await redis.ttl(string), await redis.ttl(hash)]).toEqual([
    expect.closeTo(5000, -3),
    expect.closeTo(5000, -3),
  ]);
  await redis.set(string, item, { ex: 9000 });
  expect(await redis.ttl(string)).toBeCloseTo(9000, -3);
});

it("scans a family's keys and no others", async () => {
  const cart = defineKey('m[a]ll*:<user>:cart', 'string');
  const keys = ['*', 'a:b', '{x}'].map((user) => String(cart({ user })));
  await redis.mset([...keys, 'mall:1:cart', 'm[a]ll*:1:2:cart'].map((key) => [key, '1'] as const));
  expect((await collect(redis.scan({ match: cart }))).sort()).toEqual(keys.sort());
});
