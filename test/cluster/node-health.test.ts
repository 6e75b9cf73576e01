import { expect, it } from 'vitest';
import { ConnectionError } from '../../src/base/errors.js';
import { changeHealth, type Health, type HealthEvent, stateOf } from '../../src/cluster/node-health.js';
import { ErrorReply } from '../../src/protocol/resp/reply.js';

const refused = { type: 'refused', cause: new ErrorReply('CLUSTERDOWN The cluster is down'), key: 'a' } as const;
const failed = { type: 'failed', cause: new ConnectionError('refused', 'CONNECT_FAILED') } as const;
const hold = { type: 'hold', cause: new ConnectionError('being replaced', 'CONNECTION_LOST') } as const;
const answered = { type: 'answered' } as const;
const promoted = { type: 'promoted' } as const;
const release = { type: 'release' } as const;

function after(...events: HealthEvent[]) {
  const node: Health = { trouble: undefined, hold: undefined, refusedKey: undefined };
  for (const event of events) changeHealth(node, event);
  return node;
}

const events = [refused, failed, answered, promoted, hold, release];

// biome-ignore format: a table
it.each([
  // from           reached by       refused          failed       answered promoted hold             release
  ['well',          [],              ['refusing',      'down',      '-',    '-',     'held',          '-']],
  ['refusing',      [refused],       ['refusing',      'down',      'well', 'well',  'held-refusing', '-']],
  ['down',          [failed],        ['refusing',      'down',      'well', 'well',  'held-down',     '-']],
  ['held',          [hold],          ['held-refusing', 'held-down', '-',    '-',     '-',             'well']],
  ['held-refusing', [hold, refused], ['held-refusing', 'held-down', '-',    '-',     '-',             'refusing']],
  ['held-down',     [failed, hold],  ['held-refusing', 'held-down', '-',    '-',     '-',             'down']],
])('takes a node that is %s to the right state on each event', (state, history, expected) => {
  expect(stateOf(after(...history))).toBe(state);
  const results = events.map((event) => {
    const node = after(...history);
    if (changeHealth(node, event)) return stateOf(node);
    expect(node).toEqual(after(...history));
    return '-';
  });
  expect(results).toEqual(expected);
});

it('gives the latest failure as the trouble, and the hold only if there is no other', () => {
  expect(after(refused, failed).trouble).toBe(failed.cause);
  expect(after(failed, refused).trouble).toBe(refused.cause);
  expect(after(hold).trouble).toBe(hold.cause);
  expect(after(failed, hold).trouble).toBe(failed.cause);
  expect(after(hold, failed, release).trouble).toBe(failed.cause);
});

it('is only held, not down, when the hold itself closed a connection that was opening', () => {
  expect(stateOf(after(hold, { type: 'failed', cause: hold.cause }, release))).toBe('well');
});

it('keeps the refused key until a probe is answered', () => {
  expect(after(refused, { ...refused, key: 'b' }).refusedKey).toBe('b');
  expect(after(refused, { ...refused, key: undefined }, failed, hold, answered, release).refusedKey).toBe('a');
  expect(after(refused, answered).refusedKey).toBeUndefined();
});
