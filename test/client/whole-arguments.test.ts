import { describe, expect, it } from 'vitest';
import { script, slotOf } from '../../src/index.js';
import { ownerOf, PATIENT, STEADY, started, timesRun } from '../faults/setup.js';
import { collect, connectForTest, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';

const cluster = useCluster({ ...STEADY, shards: 2 });

describe('the keys of one slot', () => {
  it.each([
    ['many keys', 150_000, 'v', []],
    ['large values', 4, 'v'.repeat(300_000), []],
    ['a key of another slot', 10_001, 'v', ['other']],
  ])('go in one command, with %s', async (_, count, value, others) => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const owner = await ownerOf(cluster, 'one');
    await owner.call('CONFIG', 'RESETSTAT');
    const keys = range(count)
      .map((i) => `{one}${i}`)
      .concat(others);
    await redis.mset(keys.map((key) => [key, value] as const));
    expect((await redis.mget(keys)).filter((found) => found === value)).toHaveLength(keys.length);
    expect(await redis.unlink(keys)).toBe(keys.length);
    expect([await timesRun(owner, 'mset'), await timesRun(owner, 'mget')]).toEqual([1, 1]);
    expect(await timesRun(owner, 'unlink')).toBeLessThanOrEqual(1 + others.length);
  });

  it('are written together or not at all while their slot moves', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    await redis.mset({ '{torn}0': 'old', '{torn}1': 'old' });
    const move = await cluster.beginMove(slotOf('torn'));
    await move.migrate(['{torn}0']);
    const pairs = range(10_001).map((i) => [`{torn}${i}`, 'new'] as const);
    await expect(redis.with({ timeout: 500 }).mset(pairs)).rejects.toMatchObject({ code: 'TIMEOUT' });
    const writing = started(redis.mset(pairs));
    expect(await move.source.call('GET', '{torn}1')).toBe('old');
    await move.finish();
    await writing;
    expect(await redis.mget(['{torn}0', '{torn}1', '{torn}10000'])).toEqual(['new', 'new', 'new']);
  });
});

it('refuses half of a surrogate pair wherever text is given, and sends nothing', async () => {
  const redis = await connectForTest(cluster.url, { ...PATIENT, cache: true });
  const half = 'text\ud83d';
  const { commands } = redis.stats();
  for (const attempt of [
    () => redis.set(half, 'v'),
    () => redis.get('text\udc00'),
    () => redis.set('k', `${'x'.repeat(40_000)}${half}`),
    () => redis.hset('k', { [half]: 'v' }),
    () => redis.sadd('k', ['whole', half]),
    () => redis.mset({ a: 'v', [half]: 'v' }),
    () => redis.pipeline((p) => [p.set('k', 'v'), p.get(half)]),
    () => redis.run(script('return ARGV[1]'), [], [half]),
    () => redis.publish(half, 'v'),
    () => redis.subscribe(half, () => {}),
    () => redis.watch([half], () => {}),
    () => collect(redis.scan({ match: half })),
    () => collect(redis.hscan('k', { match: half })),
    async () => redis.nodes()[0]?.call('ECHO', half),
  ]) {
    await expect(attempt(), `${attempt}`).rejects.toThrow(/half of a surrogate pair/);
  }
  expect(redis.stats().commands).toBe(commands);
  await redis.set('😀\ufffd', '😀');
  expect(await redis.get('😀\ufffd')).toBe('😀');
});
