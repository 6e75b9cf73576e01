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
  expect(names.filter((name) => seen.isNew(name)).join()).toBe([...new Set(names)].join());
  expect([seen.isNew(Buffer.of(0xff)), seen.isNew(Buffer.of(0xff))]).toEqual([true, false]);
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
