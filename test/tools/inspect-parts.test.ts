import { expect, it } from 'vitest';
import { slotOf } from '../../src/index.js';
import { evenShards, Spread } from '../../src/tools/inspect/spread.js';
import { LANES, Pacer } from '../../src/tools/shared/deployment/walk.js';
import { HeavyHitters } from '../../src/tools/shared/heavy-hitters.js';
import { range } from '../support/client.js';

it('finds heavy tags that come late among very many, also two in one slot', () => {
  const twin = String(range(200_000).find((i) => slotOf(`${i}`) === slotOf('mall')));
  const spread = new Spread();
  for (let i = 0; i < 300_000; i++) spread.add(`user:{u${i}}`, 100);
  for (let i = 0; i < 5000; i++) for (const tag of ['mall', twin, `late${i}`]) spread.add(`{${tag}}:${i}`, 100);
  const { largestTags, taggedKeys } = spread.over(evenShards(3));
  expect(Object.fromEntries(largestTags.map(({ tag, keys }) => [tag, keys]))).toEqual({ mall: 5000, [twin]: 5000 });
  expect(taggedKeys).toBe(315_000);
});

it('counts many keys of one slot, each by itself', () => {
  const hitters = new HeavyHitters('hash');
  for (const i of range(50)) for (const _ of range(i + 1)) hitters.add(`{mall}:${i}`, slotOf('mall'));
  expect(hitters.list().map(({ name, count }) => [name, count])).toEqual(range(50).map((i) => [`{mall}:${i}`, i + 1]));
});

it('grows pages while a server is quick, and shrinks them and rests when it is not', () => {
  const pacer = new Pacer();
  expect(range(10).map(() => pacer.restAfter(pacer.pageSize, 40, false))).toEqual(range(10).map(() => 0));
  expect(pacer.pageSize).toBe(1000);
  expect(pacer.restAfter(1000, 200, false)).toBeGreaterThan(100);
  expect(pacer.pageSize).toBe(500);
});

it('leaves a server that has other work alone for half of the time', () => {
  expect((LANES * 2) / (2 + new Pacer().restAfter(100, 2, true))).toBe(0.5);
});

it('keeps to a rate', () => {
  expect((LANES * 50) / (1 + new Pacer(1000).restAfter(50, 1, false))).toBe(1);
});
