/** The checkers of the random fault test find each broken promise, and let pass what the manual allows. */
import { describe, expect, it } from 'vitest';
import { TimeoutError } from '../../src/index.js';
import { STALE_FOR, staleReads } from './cached-reads.js';
import { type Entry, History, twinOf } from './history.js';
import { messageViolations } from './messages.js';
import { popViolations } from './pops.js';
import { OPENING_BALANCE, transferViolations } from './transfers.js';

const notRun = new TimeoutError('', 'not-run');
const unknown = new TimeoutError('', 'unknown');
const broken = (found: Record<string, unknown[]>) => Object.keys(found).filter((name) => found[name]?.length);

/** By default, successful writes to one key, of which each takes 1 ms and starts 10 ms after the last. */
function historyOf(calls: Partial<Entry>[], lost: number[] = []) {
  const history = new History();
  for (const [id, call] of calls.entries()) {
    const { issuedAt = id * 10 } = call;
    history.entries.push({ id, key: 'k', way: 'plain', writes: true, issuedAt, settledAt: issuedAt + 1, ...call });
  }
  history.mayBeLost = ({ id }) => lost.includes(id);
  return history;
}
const read = (reply: string | null, issuedAt?: number) => ({
  way: 'read',
  writes: false,
  reply,
  ...(issuedAt && { issuedAt }),
});

it.each([
  [[], ['0', '1'], '1'],
  [[], ['0', '3', '1'], '1'],
  [['appliedTwice'], ['0', '1', '1'], '1'],
  [['appliedTwice'], ['0', '3', '3', '1'], '1'],
  [['acknowledgedButMissing'], ['1'], '1'],
  [['ranDespiteNotRun'], ['0', '1', '2'], '1'],
  [['outOfOrder'], ['1', '0'], '0'],
  [['wrongReads'], ['0', '1'], '0'],
  [['wrongReads'], ['0', '1'], null],
])('finds %j in the list %j when the read gave %j', async (expected, list, seen) => {
  const history = new History();
  await history.record('k', 'plain', true, async () => 1);
  await history.record('k', 'plain', true, async () => 2);
  await history.record('k', 'plain', true, () => Promise.reject(notRun));
  await history.record('k', 'plain', true, () => Promise.reject(unknown));
  await history.record('k', 'read', false, async () => seen);
  expect(broken(await history.violations(async () => list))).toEqual(expected);
});

describe('writes', () => {
  const watch = { way: 'watch' };
  it.each<[string, Partial<Entry>[], string[], string[]]>([
    ['a call that hangs', [{ settledAt: undefined }], [], ['unsettled']],
    ['an error without an outcome', [{ error: new TypeError() as never }], [], ['foreignErrors']],
    ['a watch that saw its key as it was', [{}, watch], ['0', '1 1'], []],
    ['a watch that committed over a change', [{}, watch], ['0', '1 0'], ['unguardedCommits']],
    ['a watch that overtook a write', [{}, watch], ['1 0', '0'], ['outOfOrder']],
    ['a write that overtook a running watch', [{ ...watch, settledAt: 50 }, {}], ['1', '0 1'], []],
    ['a write that ran before a finished watch', [watch, {}], ['1', '0 1'], ['outOfOrder']],
    ['a read that missed a finished watch', [watch, read(null)], ['0 0'], ['wrongReads']],
    ['a read that saw a later write', [read('1'), {}], ['1'], ['wrongReads']],
  ])('judges %s', async (_, calls, list, expected) => {
    expect(broken(await historyOf(calls).violations(async () => list))).toEqual(expected);
  });

  it('excuses only the writes that the server may have lost', async () => {
    const found = await historyOf([{}, {}], [0]).violations(async () => []);
    expect(found.acknowledgedButMissing).toMatchObject([{ id: 1 }]);
  });

  it.each([
    [['0'], ['0'], []],
    [[], [], []],
    [['0'], [], ['tornTransactions']],
    [[], ['0'], ['tornTransactions']],
  ])('judges a transaction that left %j and %j', async (list, twin, expected) => {
    const history = historyOf([{ way: 'pair', error: unknown }]);
    expect(broken(await history.violations(async (key) => (key === twinOf('k') ? twin : list)))).toEqual(expected);
  });

  it('measures how far a call went past its deadline', () => {
    expect(historyOf([{}, { issuedAt: 100, settledAt: 900 }]).overdue(500)).toBe(300);
  });
});

describe('pops', () => {
  const push = { way: 'push' };
  const pop = (id: number) => ({ reply: { key: 'k', value: `job ${id}` } });
  const carrying = (id: number, outcome: 'unknown' | 'not-run' = 'unknown') => ({
    error: Object.assign(new TimeoutError('', outcome), pop(id)),
  });
  const lostReply = { error: unknown };
  it.each<[string, Partial<Entry>[], number[], string[], number[]?]>([
    ['a job that was popped and one that is left', [push, push, pop(0)], [1], []],
    ['a job that is gone', [push, { reply: null }], [], ['vanished']],
    ["a job that is gone after a 'not-run'", [push, { error: notRun }], [], ['vanished']],
    ["a job that is gone after an 'unknown'", [push, lostReply], [], []],
    ["two jobs that are gone after one 'unknown'", [push, push, lostReply], [], ['vanished']],
    ["an 'unknown' on another queue", [push, { ...lostReply, key: 'other' }], [], ['vanished']],
    ["an 'unknown' long before the push", [lostReply, { ...push, issuedAt: 5000 }], [], ['vanished']],
    ["an 'unknown' after the queue had gone on", [push, push, pop(1), lostReply], [], ['vanished']],
    ['a job in an error', [push, carrying(0)], [], []],
    ['a job that is gone beside one in an error', [push, push, carrying(1)], [], ['vanished']],
    ["a job in a 'not-run'", [push, carrying(0, 'not-run')], [], ['ranDespiteNotRun']],
    ["a job whose push was 'not-run'", [{ ...push, error: notRun }], [0], ['ranDespiteNotRun']],
    ['a job that was popped twice', [push, pop(0), pop(0)], [], ['poppedTwice']],
    ['a job that was popped and is left', [push, pop(0)], [0], ['poppedTwice']],
    ['a pop that the server lost', [push, pop(0), pop(0)], [], [], [1]],
    ['a push that the server lost', [push], [], [], [0]],
  ])('judges %s', (_, calls, left, expected, lost) => {
    expect(broken(popViolations(historyOf(calls, lost), left))).toEqual(expected);
  });
});

describe('cached reads', () => {
  const late = STALE_FOR + 100;
  it.each([
    ['the newest value', read('1', late), [0, 1], 0],
    ['an old value within the bound', read('0', STALE_FOR), [0, 1], 0],
    ['an old value beyond it', read('0', late), [0, 1], 1],
    ['no value beyond it', read(null, late), [0, 1], 1],
    ['an old value whose successor the server lost', read('0', late), [0], 0],
    ['a value that the server lost, after a newer one', read('0', late), [1], 1],
  ])('judges %s', (_, call, list, count) => {
    expect(staleReads(historyOf([{}, {}, call]), new Map([['k', list]]))).toHaveLength(count);
  });
});

describe('messages', () => {
  const sent = historyOf([{ issuedAt: 1000 }, { issuedAt: 5000 }, { issuedAt: 9000, error: unknown }]).entries;
  it.each([
    ['all that were acknowledged', [0, 1], [], []],
    ['a loss without a gap', [0], [], ['missedWithoutGap']],
    ['a loss in a gap', [0], [{ from: 4000, to: 6000 }], []],
    ['a loss after a gap', [0], [{ from: 2000, to: 4999 }], ['missedWithoutGap']],
    ['a gap that says it began later', [0], [{ from: 6000, to: 6001 }], ['missedWithoutGap']],
    ['a repeat', [0, 1, 1], [], ['heardTwice']],
  ])('judges %s', (_, ids, gaps, expected) => {
    expect(broken(messageViolations(sent, { ids, gaps }))).toEqual(expected);
  });
});

describe('sagas', () => {
  it.each([
    ['a transfer', 'done', 'done', [-30, 30], []],
    ['one that recovery finished', undefined, 'done', [-30, 30], []],
    ['one that was undone', 'undone', 'undone', [0, 0], []],
    ['a credit without a debit', 'done', 'done', [0, 30], ['wrongBalances']],
    ['one that ran twice, which keeps the sum', 'done', 'done', [-60, 60], ['wrongBalances']],
    ['a debit that was not undone', 'undone', 'undone', [-30, 0], ['wrongBalances']],
    ['one that vanished after it was done', 'done', undefined, [0, 0], ['untrueResults']],
    ['one that is stuck', 'stuck', 'stuck', [0, 0], ['unfinished']],
  ])('judges %s', (_, told, stored, [a = 0, b = 0], expected) => {
    const bookings = [{ id: 0, from: 'a', to: 'b', amount: 30, told, stored }];
    expect(broken(transferViolations(bookings, { a: OPENING_BALANCE + a, b: OPENING_BALANCE + b }))).toEqual(expected);
  });
});
