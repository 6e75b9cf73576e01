/** Commands whose keys are in several slots, in steps that other clients can see between. Only those that were asked for. */
import { randomUUID } from 'node:crypto';
import { AbortError } from '../../base/errors.js';
import { keyPositions, writtenKeyPositions } from '../../protocol/commands/key-positions.js';
import { wordOf } from '../../protocol/commands/word.js';
import { PROXY_PREFIX } from '../../protocol/keys/reserved.js';
import { slotOfName, tagInSlot } from '../../protocol/keys/slot.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { array, error, integer, noArray, noString, OK } from '../../protocol/resp/replies.js';
import { bytesOf } from '../../protocol/resp/text.js';
import { now } from '../../transport/clock.js';
import { type Blocking, blockingOf, waitOf } from '../blocking.js';
import { MultiCall } from '../multi-call.js';
import { unlessGone, whileBlocked } from './blocking.js';
import { locking } from './locks.js';
import { KEY_EXISTS } from './move-scripts.js';
import { finishMoves, moveBetween } from './moves.js';
import { frameOfFailure, mayHaveRun, SYNTAX_ERROR } from './refusal.js';
import { commandOf, type Routed, wrongArity } from './routing.js';
import { ask, callOf, run, send, unlessError } from './servers.js';
import type { Session } from './session.js';

const LONGEST_PAUSE = 50;
/** A server takes no argument of over 512 MB. */
const LARGEST_DUMP = 500 * 2 ** 20;
const NO_SUCH_KEY = error('ERR no such key');
const PARTLY_SET = error('ERR [may have run] Only some of the keys were set, and they could not be removed again.');
const REMOVE_IF_SAME =
  "if redis.pcall('GET', KEYS[1]) == ARGV[1] and redis.call('PTTL', KEYS[1]) == -1 then redis.call('DEL', KEYS[1]) end";

type Emulation = (session: Session, routed: Routed) => Promise<Frame>;

const on = async (session: Session, ...argv: Wire[]): Promise<Frame> =>
  unlessError(await ask(session, argv, slotOfName(argv[1] as Wire)));

/** The replies to some commands of one slot, which run as one. */
async function atomically(session: Session, slot: number, commands: Wire[][]): Promise<Frame[]> {
  const members = commands.map((argv) => callOf(session, { ...commandOf(argv), keys: [], slot }));
  const call = new MultiCall(members, slot, session.view);
  return unlessError(await send(session, { info: call.info, argv: call.argv, keys: [], slot, call })).items();
}

const scratchIn = (slot: number): string => `${PROXY_PREFIX}{${tagInSlot(slot)}}:${randomUUID()}`;

/** A key's value as DUMP gives it, and when it expires. */
async function snapshot(session: Session, key: Wire): Promise<{ value: Buffer; expiry: string } | undefined> {
  const [dump, expiry] = (await atomically(session, slotOfName(key), [
    ['DUMP', key],
    ['PEXPIRETIME', key],
  ])) as [Frame, Frame];
  return dump.isNil ? undefined : { value: dump.content(), expiry: expiry.text().replace(/^-.*/, '0') };
}

/** Runs the command itself in the slot of the key that it writes, on copies of the others that last for that one step. */
const computed: Emulation = async (session, { info, argv }) => {
  const positions = keyPositions(info, argv);
  const slot = slotOfName(argv[writtenKeyPositions(info, argv)[0] ?? (positions[0] as number)] as Wire);
  const foreign = positions.filter((position) => slotOfName(argv[position] as Wire) !== slot);
  const copies = await Promise.all(foreign.map((position) => snapshot(session, argv[position] as Wire)));
  const local = [...argv];
  const restores = foreign.flatMap((position, index) => {
    const copy = copies[index];
    local[position] = scratchIn(slot);
    return copy === undefined ? [] : [['RESTORE', local[position], copy.expiry, copy.value, 'ABSTTL']];
  });
  const replies = await atomically(session, slot, [
    ...restores,
    local,
    ['UNLINK', ...foreign.map((at) => local[at] as Wire)],
  ]);
  for (const reply of replies.slice(0, restores.length)) unlessError(reply);
  return replies[restores.length] as Frame;
};

/** The lock keeps two renames in opposite directions from swapping their keys. */
const rename: Emulation = async (session, { info, keys }) => {
  const isNx = info.name === 'renamenx';
  const largest = Math.min(LARGEST_DUMP, session.host.core.cluster.settings.largestFrame ?? LARGEST_DUMP);
  const moved = await locking(session, keys, async () => {
    // One that a dead proxy has left would overwrite this one later.
    await finishMoves(session, keys);
    if ((await on(session, 'EXISTS', keys[0] as Wire)).text() === '0') throw NO_SUCH_KEY;
    return moveBetween(session, keys, { take: 'DUMP', give: isNx ? 'RENAMENX' : 'RENAME' }, `${largest}`);
  }).catch(frameOfFailure);
  if (moved.isError) return moved.text() === KEY_EXISTS ? integer(0) : moved;
  if (moved.isNil) return NO_SUCH_KEY;
  return isNx ? integer(1) : OK;
};

/** The lock keeps the elements in their order. */
const moveElement: Emulation = async (session, { info, argv, keys }) => {
  const from = argv[1] as Wire;
  const [source, target] = (info.name === 'lmove' ? argv.slice(3).map(wordOf) : ['right', 'left']).map((end) =>
    end === 'left' ? 'L' : end === 'right' ? 'R' : undefined,
  );
  if (source === undefined || target === undefined) throw SYNTAX_ERROR;
  if ((await on(session, 'LLEN', from)).text() === '0') return noString(session.protocol);
  return locking(session, [from], () => moveBetween(session, keys, { take: `${source}POP`, give: `${target}PUSH` }));
};

const moveMember: Emulation = async (session, { argv, keys }) => {
  const [, from, to, member] = argv as [Wire, Wire, Wire, Wire];
  const [room, present] = await Promise.all([
    ask(session, ['SCARD', to], slotOfName(to)),
    on(session, 'SISMEMBER', from, member),
  ]);
  if (room.isError) return (await on(session, 'EXISTS', from)).text() === '0' ? integer(0) : room;
  if (present.text() === '0') return present;
  const moved = await moveBetween(session, keys, { take: 'SREM', give: 'SADD' }, member);
  return moved.isError ? moved : integer(moved.isNil ? 0 : 1);
};

/** The lock keeps two of them from both giving up. One that meets another client's key takes its own back. */
const setIfNone: Emulation = async (session, { info, argv, keys }) => {
  if (argv.length % 2 === 0) throw wrongArity(info);
  const pairs = [...new Map(keys.map((key, at) => [bytesOf(key), [key, argv[2 * at + 2] as Wire] as const])).values()];
  return locking(session, keys, async () => {
    if ((await run<number>(session, ['EXISTS', ...keys])) > 0) return integer(0);
    const replies = await Promise.all(pairs.map((pair) => ask(session, ['SET', ...pair, 'NX'], slotOfName(pair[0]))));
    const written = pairs.filter((_, at) => replies[at]?.type === '+');
    if (written.length === pairs.length) return integer(1);
    const takingBack = written.map((pair) => ask(session, ['EVAL', REMOVE_IF_SAME, '1', ...pair], slotOfName(pair[0])));
    if ((await Promise.all(takingBack)).some(({ isError }) => isError)) throw PARTLY_SET;
    const failures = replies.filter(({ isError }) => isError);
    return failures.find(mayHaveRun) ?? failures[0] ?? integer(0);
  });
};

/** No server can wait for keys of several slots, so it asks them again and again, in their order. */
const poll: Emulation = (session, routed) => {
  const { info, argv, keys } = routed;
  const wait = waitOf(routed, blockingOf(routed) as Blocking);
  if (wait === 0)
    throw error(
      Number(`${argv.at(-1)}`) < 0 ? 'ERR timeout is negative' : 'ERR timeout is not a float or out of range',
    );
  const end = now() + wait;
  const nothing = noArray(session.protocol);
  return whileBlocked(session, nothing, async ({ signals }) => {
    for (let pause = 2; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      for (const key of keys) {
        if (signals?.[0]?.aborted) throw new AbortError('not-run', undefined);
        const taken = await on(session, info.name.slice(1), key);
        const parts = taken.isNil ? [] : taken.type === '*' ? taken.items() : [taken];
        if (parts.length === 0) continue;
        const reply = array([key, ...parts]);
        return (await unlessGone(session, routed, reply)) ?? routed.restore?.(reply, undefined) ?? reply;
      }
      if (now() >= end) return nothing;
      await session.host.core.cluster.pauses.exactly(Math.min(pause, end - now()));
    }
  });
};

async function joinParts(session: Session, parts: readonly Routed[]): Promise<Frame> {
  const replies = await Promise.all(parts.map((part) => send(session, part)));
  const failure = replies.find((reply) => reply.isError);
  if (failure !== undefined)
    throw error(`ERR [may have run] The script failed for some of its keys: ${failure.text()}`);
  return array(replies.flatMap((reply) => reply.items()));
}

const EMULATIONS = new Map<string, Emulation>(
  (
    [
      [rename, 'rename renamenx'],
      [moveElement, 'lmove rpoplpush'],
      [moveMember, 'smove'],
      [setIfNone, 'msetnx'],
      [poll, 'blpop brpop bzpopmin bzpopmax'],
      [computed, 'copy sinter sintercard sinterstore sunion sunionstore sdiff sdiffstore bitop lcs pfcount pfmerge'],
      [computed, 'zinter zintercard zinterstore zunion zunionstore zdiff zdiffstore zrangestore geosearchstore'],
    ] as const
  ).flatMap(([emulation, names]) => names.split(' ').map((name) => [name, emulation] as const)),
);

/** What can be asked for. `multi` runs a transaction's commands one by one. */
export const EMULATED: ReadonlySet<string> = new Set([...EMULATIONS.keys(), 'multi']);

export async function emulate(session: Session, routed: Routed): Promise<Frame> {
  if (routed.parts !== undefined) return joinParts(session, routed.parts);
  const emulation = EMULATIONS.get(routed.info.name) as Emulation;
  // MOVE is a RENAMENX here, whose reply is to be turned into its own.
  const reply = await emulation(session, routed);
  return emulation === rename ? (routed.restore?.(reply, undefined) ?? reply) : reply;
}
