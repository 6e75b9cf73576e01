import { expect, it } from 'vitest';
import { TimeoutError } from '../../src/index.js';
import { History } from './history.js';

it.each([
  [[], ['0', '1'], '1'],
  [[], ['0', '3', '1'], '1'],
  [['appliedTwice'], ['0', '1', '1'], '1'],
  [['acknowledgedButMissing'], ['1'], '1'],
  [['ranDespiteNotRun'], ['0', '1', '2'], '1'],
  [['outOfOrder'], ['1', '0'], '0'],
  [['wrongReads'], ['0', '1'], '0'],
  [['wrongReads'], ['0', '1'], null],
])('finds %j in the list %j when the read gave %j', async (expected, list, seen) => {
  const history = new History();
  await history.record('k', 'plain', true, async () => 1);
  await history.record('k', 'plain', true, async () => 2);
  await history.record('k', 'plain', true, () => Promise.reject(new TimeoutError('', 'not-run')));
  await history.record('k', 'plain', true, () => Promise.reject(new TimeoutError('', 'unknown')));
  await history.record('k', 'read', false, async () => seen);
  const found = Object.entries(await history.violations(async () => list));
  expect(found.filter(([, entries]) => entries.length > 0).map(([name]) => name)).toEqual(expected);
});
