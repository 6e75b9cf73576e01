import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Seen } from '../../src/engine/scan/seen.js';
import { globMatcher } from '../../src/protocol/keys/glob.js';
import { range } from '../support/client.js';
import { useServer } from '../support/cluster.js';

const server = useServer();

it('tells new names from repeated ones as a Set does', () => {
  const seen = new Seen();
  const names = [
    ...range(200_000).map((i) => `key:${(i * 7919) % 150_001}`),
    '',
    '',
    '商品',
    'ÿ',
    'x'.repeat(70_000),
    'x'.repeat(4464),
  ];
  const fresh = [];
  for (let at = 0, size = 0; at < names.length; at += size++) fresh.push(...seen.fresh(names.slice(at, at + size)));
  expect(fresh.join()).toBe([...new Set(names)].join());
  expect(seen.fresh([Buffer.of(0xff), 'ÿ', Buffer.of(0xff)])).toEqual([Buffer.of(0xff)]);
});

it('knows a name again in a page of any kind and size', () => {
  const seen = new Seen();
  const [long, other] = ['x', 'y'].map((letter) => letter.repeat(700_000));
  expect(seen.fresh(['a', 'ab', 'a\0', 'é'])).toHaveLength(4);
  expect(seen.fresh(['ab', long, other, long, 'c'])).toEqual([long, other, 'c']);
  expect(seen.fresh([Buffer.from('é'), Buffer.from('d'), Buffer.of(0xc3)])).toHaveLength(2);
  expect(seen.fresh(['a', 'c', 'd', other, 'e'])).toEqual(['e']);
});

it('drops the value of a repeated field with it, and takes no value for a name', () => {
  const seen = new Seen();
  expect(seen.fresh(['a', 'b', 'b', 'a', 'a', 'c'], 2)).toEqual(['a', 'b', 'b', 'a']);
  expect(seen.fresh(['b', '1', 'c', '1'], 2)).toEqual(['c', '1']);
});

it('misses no name once it can remember no more', () => {
  const seen = new Seen();
  const long = range(70).map((i) => `${i}`.padEnd(1024 * 1024, 'x'));
  expect(seen.fresh(long).length).toBe(70);
  expect(seen.fresh(long).map((name) => Number.parseInt(name, 10))).toEqual([64, 65, 66, 67, 68, 69]);
});

it('matches globs as the server does', async () => {
  const keys = fc.sample(fc.string({ unit: fc.constantFrom(...'abc*[]-^\\é'), minLength: 1, maxLength: 4 }), {
    seed: 1,
    numRuns: 300,
  });
  await server.call('MSET', ...keys.flatMap((key) => [key, '']));
  const token = fc.constantFrom(
    'a',
    'b',
    'é',
    '*',
    '?',
    '\\*',
    '\\[',
    '[ab]',
    '[^a]',
    '[a-c]',
    '[c-a]',
    '[\\]a]',
    '-',
    '^',
    ']',
  );
  for (const glob of fc.sample(fc.string({ unit: token, minLength: 1, maxLength: 4 }), { seed: 2, numRuns: 500 })) {
    const expected = await server.call<string[]>('KEYS', glob);
    expect([...new Set(keys)].filter(globMatcher(glob)).sort(), glob).toEqual(expected.sort());
  }
});
