import { expect, it } from 'vitest';
import { NOT_RUN, REWORD, reasonForDiscard, remedyFor, UNKNOWN } from '../../src/cluster/remedy.js';
import { isDenial, isTemporaryRefusal } from '../../src/protocol/refusals.js';
import { ErrorReply } from '../../src/protocol/resp/reply.js';
import { callOf } from './calls.js';

const LATER = { action: 'rest', refresh: false };
const ELSEWHERE = { action: 'rest', refresh: true };
const AWAIT_NODE = { action: 'await-node' };

/** Errors as Redis 7.0, Redis 8 and Valkey 9 word them, and what is done with a write that gets one. */
const ERRORS = [
  ['MOVED 3300 127.0.0.1:7001', { action: 'moved', slot: 3300, host: '127.0.0.1', port: 7001 }],
  ['MOVED 12182 :7002', { action: 'moved', slot: 12182, host: '', port: 7002 }],
  ['MOVED 12182 ?:7002', { action: 'moved', slot: 12182, host: '?', port: 7002 }],
  ['MOVED 0 ::1:7002', { action: 'moved', slot: 0, host: '::1', port: 7002 }],
  ['ASK 3300 node-2.example:6379', { action: 'ask', slot: 3300, host: 'node-2.example', port: 6379 }],
  ['TRYAGAIN Multiple keys request during rehashing of slot', LATER],
  ['NOREPLICAS Not enough good replicas to write.', LATER],
  ['CLUSTERDOWN Hash slot not served', ELSEWHERE],
  ['CLUSTERDOWN The cluster is down and only accepts read commands', ELSEWHERE],
  ["READONLY You can't write against a read only replica.", ELSEWHERE],
  ['UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)', ELSEWHERE],
  ['UNBLOCKED the stream key no longer exists', ELSEWHERE],
  ['CLUSTERDOWN The cluster is down', AWAIT_NODE],
  ['LOADING Redis is loading the dataset in memory', AWAIT_NODE],
  ['LOADING Valkey is loading the dataset in memory', AWAIT_NODE],
  ['BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.', AWAIT_NODE],
  ["MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.", AWAIT_NODE],
  ['NOSCRIPT No matching script. Please use EVAL.', REWORD],
  ['NOSCRIPT No matching script.', REWORD],
  ['ERR Function not found', REWORD],
  ["CROSSSLOT Keys in request don't hash to the same slot", NOT_RUN],
  ["OOM command not allowed when used memory > 'maxmemory'.", NOT_RUN],
  ['NOAUTH Authentication required.', NOT_RUN],
  ["NOPERM User app has no permissions to run the 'cluster|slots' command", NOT_RUN],
  ['WRONGPASS invalid username-password pair or user is disabled.', NOT_RUN],
  ['EXECABORT Transaction discarded because of previous errors.', NOT_RUN],
  ['BUSYGROUP Consumer Group name already exists', NOT_RUN],
  ['WRONGTYPE Operation against a key holding the wrong kind of value', NOT_RUN],
  ["ERR unknown subcommand 'SETINFO'. Try CLIENT HELP.", NOT_RUN],
  ['ERR BY option of SORT denied in Cluster mode.', NOT_RUN],
  ["ERR Library 'l' already exists", NOT_RUN],
  ['ERR DB index is out of range', NOT_RUN],
  ['ERR Script attempted to access a non local key in a cluster node', UNKNOWN],
  ['ERR Script attempted to access keys that do not hash to the same slot', UNKNOWN],
] as const;

it.each(ERRORS)('knows what to do about %s', (text, remedy) => {
  const reply = new ErrorReply(text);
  expect(remedyFor(reply, false)).toEqual(remedy);
  expect(remedyFor(reply, true)).toEqual(remedy === UNKNOWN ? NOT_RUN : remedy);
});

it('follows no redirect that names no node, and takes no longer word for a refusal', () => {
  expect(remedyFor(new ErrorReply('MOVED 3300'), false)).toEqual(NOT_RUN);
  expect(remedyFor(new ErrorReply('ASKED 3300 host:1'), false)).toEqual(UNKNOWN);
});

it('never sends a raw script again, since it can write and then give any error', () => {
  for (const [text] of ERRORS) {
    expect(callOf('EVAL script 1 a').remedyFor(new ErrorReply(text))).toEqual(UNKNOWN);
    expect(callOf('EVAL_RO script 1 a').remedyFor(new ErrorReply(text))).toEqual(NOT_RUN);
  }
});

it('finds the error for which a transaction was discarded', () => {
  const moved = new ErrorReply('MOVED 3300 127.0.0.1:7001');
  const aborted = new ErrorReply('EXECABORT Transaction discarded because of previous errors.');
  const refusal = 'NOREPLICAS Not enough good replicas to write.';
  expect(reasonForDiscard(aborted, moved)).toBe(moved);
  expect(reasonForDiscard(aborted)).toBe(aborted);
  expect(reasonForDiscard(moved)).toBe(moved);
  expect(reasonForDiscard(new ErrorReply(`EXECABORT Transaction discarded because of: ${refusal}`)).text).toBe(refusal);
});

it('tells refusals that pass from those that stay, and denials from other errors', () => {
  const codes = new Set(ERRORS.map(([text]) => new ErrorReply(text).code));
  expect([...codes].filter(isTemporaryRefusal).join(' ')).toBe(
    'MOVED ASK TRYAGAIN NOREPLICAS CLUSTERDOWN READONLY LOADING BUSY MASTERDOWN NOSCRIPT',
  );
  expect(ERRORS.map(([text]) => text).filter(isDenial)).toEqual([
    "NOPERM User app has no permissions to run the 'cluster|slots' command",
    "ERR unknown subcommand 'SETINFO'. Try CLIENT HELP.",
  ]);
});
