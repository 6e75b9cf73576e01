import { expect, it } from 'vitest';
import type { Call, LaneKind } from '../../src/cluster/call.js';
import { afterSilence, standsForNode } from '../../src/cluster/silence.js';
import { callOf } from './calls.js';

function lane(kind: LaneKind, calls: Call[], state = {}) {
  return {
    kind,
    ready: true,
    retired: false,
    checking: undefined,
    oldest: () => calls[0],
    requests: () => calls,
    ...state,
  };
}

const sent = (command: string, options = {}) => callOf(command, { written: true, ...options });
const read = sent('GET a');
const write = sent('SET a 1');
const check = sent('PING', { timeout: Number.POSITIVE_INFINITY, pinned: true, reads: true });
const pop = sent('BLPOP a 2', { blocksFor: 2000 });

/** Each action with the first millisecond at which it is taken, after the first waiting. */
function timeline(silent: ReturnType<typeof lane>, timeout = 1000) {
  const changes = {};
  let last = 'wait';
  for (let duration = 250; duration < 6000; duration++) {
    const action = afterSilence(silent, duration, timeout);
    if (action !== last) changes[action] = duration;
    last = action;
  }
  return changes;
}

const USUAL = { compare: 701, 'give-up': 1251 };

// biome-ignore format: a table
it.each([
  ['a read',                               lane('main', [read]),                                    USUAL],
  ['a write that was sent',                lane('main', [write]),                                   { 'give-up': 1251 }],
  ['a write that could go elsewhere',      lane('main', [write, callOf('SET b 1')]),                USUAL],
  ['a read that has timed out',            lane('main', [sent('GET a', { settled: true })]),        { 'give-up': 1251 }],
  ['a read for this connection alone',     lane('main', [sent('GET a', { pinned: true })]),         { 'give-up': 1251 }],
  ['a slow read in front',                 lane('main', [sent('GET a', { timeout: 3000 })]),        { compare: 2101, 'give-up': 3251 }],
  ['a slow read behind',                   lane('main', [read, sent('GET a', { timeout: 3000 })]),  USUAL],
  ['a slow write behind',                  lane('main', [read, sent('DEL a', { timeout: 3000 })]),  { compare: 2101, 'give-up': 3251 }],
  ['a slow write that is not sent',        lane('main', [read, callOf('DEL a', { timeout: 3000 })]), USUAL],
  ['a slow write that was aborted',        lane('main', [read, sent('DEL a', { timeout: 3000, settled: true })]), USUAL],
  ['the check of an idle link',            lane('main', [check, read], { checking: check }),        USUAL],
  ['a handshake',                          lane('main', [callOf('GET a')], { ready: false }),       {}],
  ['a WAIT',                               lane('confirmed', [sent('WAIT 1 0'), callOf('DEL a')]),  { 'give-up': 1251 }],
  ['a large write',                        lane('large', [write, read]),                            { 'give-up': 1251 }],
  ['a large read',                         lane('large', [read]),                                   USUAL],
  ["a replica's read",                     lane('replica', [read]),                                 { 'use-primary': 334 }],
  ["a replica's handshake",                lane('replica', [callOf('GET a')], { ready: false }),    { 'use-primary': 334 }],
  ["a replica's read behind a check",      lane('replica', [check, read], { checking: check }),     { 'use-primary': 334 }],
  ['a read for this replica alone',        lane('replica', [sent('GET a', { pinned: true })]),      { 'use-primary': 1000 }],
  ['a blocking pop',                       lane('pooled', [pop]),                                   { compare: 2251 }],
  ['the handshake before a blocking pop',  lane('pooled', [pop], { ready: false }),                 {}],
  ['a pooled call that does not block',    lane('pooled', [read]),                                  {}],
])('knows how long to wait for %s', (_, silent, expected) => {
  expect(timeline(silent)).toEqual(expected);
});

it("waits for the client's timeout, and for a second however short that is", () => {
  const hasty = lane('main', [sent('GET a', { timeout: 50 })]);
  expect(timeline(hasty, 50)).toEqual(USUAL);
  expect(timeline(hasty, 3000)).toEqual({ compare: 2101, 'give-up': 3251 });
});

it('counts a node as down only for its main connection, while that is in use', () => {
  expect(standsForNode(lane('main', [read]))).toBe(true);
  expect(standsForNode(lane('main', [read], { retired: true }))).toBe(false);
  expect(standsForNode(lane('main', [check, read], { checking: check }))).toBe(false);
  for (const kind of ['large', 'confirmed', 'replica', 'pooled'] as const) {
    expect(standsForNode(lane(kind, [read]))).toBe(false);
  }
});
