import { describe, expect, it } from 'vitest';
import { defineKey, script, slotOf } from '../../src/index.js';
import { connectForTest } from '../support/client.js';
import { useCluster } from '../support/cluster.js';

const cluster = useCluster({ shards: 2, replicas: 0, nodeTimeout: 60_000 });
const fresh = () => connectForTest(cluster.url, { timeout: 30_000 });
const text = defineKey('text:{id}', 'string', { ex: 100 });
const hash = defineKey('hash:{id}', 'hash', { ex: 100 });
const list = defineKey('list:{id}', 'list', { ex: 100 });
const count = script(`return redis.call('HINCRBY', KEYS[1], 'n', 1)`);

describe('a family with a lifetime', () => {
  it('refuses every way to persist a key, and sends nothing', async () => {
    const redis = await fresh();
    const key = text({ id: 'refused' });
    await redis.set(key, 'v');
    for (const attempt of [
      () => redis.persist(key),
      () => redis.getex(key, { persist: true }),
      () => redis.call('persist', key),
      () => redis.call('GETEX', key, Buffer.from('Persist')),
      () => redis.pipeline((p) => [p.del(key), p.persist(key)]),
      () => redis.multi((tx) => [tx.del(key), tx.persist(key)]),
      () => redis.run(script(`return redis.call('PERSIST', KEYS[1])`), [key]),
      () => redis.call('EVAL', 'return redis.pcall("getex", KEYS[1], "persist")', 1, key),
    ]) {
      await expect(attempt()).rejects.toThrow(/can't make .* permanent/);
    }
    expect(await redis.ttl(key)).toBeGreaterThan(0);
  });

  it('leaves a permanent key permanent, and gives a new one its lifetime', async () => {
    const redis = await fresh();
    const writes = (id: string) => [
      () => redis.hsetnx(hash({ id }), 'f', 'other'),
      () => redis.run(count, [hash({ id })]),
      () => redis.multi((tx) => [tx.hset(hash({ id }), { g: 'v' }), tx.incr(text({ id }))]),
      () => redis.setnx(text({ id }), '2'),
      () => redis.set(text({ id }), '3', { keepttl: true }),
      () =>
        redis.rpush(`from:{${id}}`, 'job').then(() => redis.blmove(`from:{${id}}`, list({ id }), 'LEFT', 'LEFT', 5)),
    ];
    const lifetimes = (id: string) => Promise.all([hash, text, list].map((family) => redis.ttl(family({ id }))));
    await redis.pipeline((p) => [p.hset('hash:{old}', { f: 'v' }), p.set('text:{old}', 1), p.rpush('list:{old}', 'v')]);
    for (const write of writes('old')) {
      await write();
      expect(await lifetimes('old'), `${write}`).toEqual([-1, -1, -1]);
    }
    for (const write of writes('new')) await write();
    for (const left of await lifetimes('new')) expect(left).toBeCloseTo(100, -2);
  });

  it('keeps a key permanent through a write that fails, within a transaction, and under a new name', async () => {
    const redis = await fresh();
    const key = text({ id: 'kept' });
    await redis.set(key.name, 'v');
    await expect(redis.incr(key)).rejects.toMatchObject({ code: 'ERR', outcome: 'not-run' });
    expect(await redis.multi((tx) => [tx.append(key, 'w'), tx.ttl(key)])).toEqual([2, -1]);
    await redis.call('RENAME', key, 'plain:{kept}');
    expect(await redis.ttl('plain:{kept}')).toBe(-1);
  });

  it('does so on both sides of a slot that is moving', async () => {
    const redis = await fresh();
    await redis.pipeline((p) => [p.hset('hash:{move}', { f: 'v' }), p.set('text:{move}', 1)]);
    const move = await cluster.beginMove(slotOf('move'));
    await move.migrate(['hash:{move}']);
    const keys = [hash({ id: 'move' }), text({ id: 'move' }), list({ id: 'move' })] as const;
    await Promise.all([redis.hset(keys[0], { g: 'v' }), redis.incr(keys[1]), redis.rpush(keys[2], 'v')]);
    await move.finish();
    expect(await Promise.all(keys.map((key) => redis.ttl(key)))).toEqual([-1, -1, expect.closeTo(100, -2)]);
  });
});
