/** Commands whose keys are in several slots, in steps that other clients can see between. Only those that were asked for. */
import { randomUUID } from 'node:crypto';
import { AbortError } from '../../base/errors.js';
import { keyPositions, writtenKeyPositions } from '../../protocol/commands/key-positions.js';
import { wordOf } from '../../protocol/commands/word.js';
import { PROXY_PREFIX } from '../../protocol/keys/reserved.js';
import { slotOfName, tagInSlot } from '../../protocol/keys/slot.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { array, error, integer, noArray, noString } from '../../protocol/resp/replies.js';
import { NEVER, now } from '../../transport/clock.js';
import { MultiCall } from '../multi-call.js';
import { unlessGone, whileBlocked } from './blocking.js';
import { NOW } from './hidden-keys.js';
import { locking } from './locks.js';
import { moveBetween } from './moves.js';
import { mayHaveRun, SYNTAX_ERROR } from './refusal.js';
import { commandOf, type Routed, wrongArity } from './routing.js';
import { ask, callOf, run, send, unlessError } from './servers.js';
import type { Session } from './session.js';

const MOST_ROUNDS = 5;
const LONGEST_PAUSE = 50;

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
async function onCopies(
  session: Session,
  { info, argv }: Routed,
  anchor?: Wire,
): Promise<[Frame, (Buffer | undefined)[]]> {
  const positions = keyPositions(info, argv);
  const slot = slotOfName(anchor ?? (argv[writtenKeyPositions(info, argv)[0] ?? (positions[0] as number)] as Wire));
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
  return [replies[restores.length] as Frame, copies.map((copy) => copy?.value)];
}

/**
 * ARGV are the value that was copied, the end of the lock, and a name to rename the key to, so that its event is that of a
 * rename. A half-moved slot takes no new key, so that name is not among KEYS.
 */
const REMOVE_IF_SAME = `${NOW}
if redis.call('EXISTS', KEYS[1]) == 0 then return 'removed' end
if now >= tonumber(ARGV[2]) then return 'late' end
if redis.call('DUMP', KEYS[1]) ~= ARGV[1] then return 'changed' end
if redis.pcall('RENAME', KEYS[1], ARGV[3]).err then redis.call('UNLINK', KEYS[1]) else redis.call('UNLINK', ARGV[3]) end
return 'removed'`;

/** A time of this process by the clock of a slot's server. It errs towards early. */
async function onServer(session: Session, slot: number, time: number): Promise<number> {
  const [seconds, micros] = unlessError(await ask(session, ['TIME'], slot)).items();
  return Number(seconds?.text()) * 1000 + Number(micros?.text()) / 1000 + time - now();
}

/** Two renames in opposite directions would each remove the other's copy, so a key is removed only under the lock. */
const rename: Emulation = async (session, routed) => {
  const [, from, to] = routed.argv as [Wire, Wire, Wire];
  const slot = slotOfName(from);
  let first: Frame | undefined;
  let copied: Buffer | undefined;
  let rounds = 0;
  /** Undefined if it has to go on under a new lock. */
  const copyAndRemove = async (lockEnd: number): Promise<Frame | undefined> => {
    const end = `${await onServer(session, slot, lockEnd)}`;
    if (copied !== undefined && (await on(session, 'EXISTS', to)).text() === '0') copied = undefined;
    do {
      if (copied === undefined) {
        const command = first ? { ...routed, ...commandOf(['RENAME', from, to]) } : routed;
        const [reply, [value]] = await onCopies(session, command, to);
        if (value === undefined || reply.isError || reply.text() === '0') return first ?? reply;
        first ??= reply;
        copied = value;
      }
      const removal = ['EVAL', REMOVE_IF_SAME, '1', from, copied, end, scratchIn(slot)];
      const outcome = (await ask(session, removal, slot)).text();
      if (outcome !== 'changed') return outcome === 'removed' ? first : undefined;
      copied = undefined;
    } while (++rounds < MOST_ROUNDS);
    return undefined;
  };
  // A first copy that may have been made is made once more, or else both keys could stay.
  for (let doubt: unknown; rounds < MOST_ROUNDS; rounds++) {
    const reply = await locking(session, routed.keys, copyAndRemove).catch((failure: unknown) => {
      if (first === undefined && (doubt !== undefined || !mayHaveRun(failure))) throw doubt ?? failure;
      doubt = failure;
    });
    if (reply === undefined) continue;
    if (first === undefined && doubt !== undefined) throw doubt;
    return reply;
  }
  throw error('ERR [may have run] The key has its new name, but the old one could not be removed.');
};

/** The lock keeps the elements in their order. */
const moveElement: Emulation = async (session, { info, argv, keys }) => {
  const from = argv[1] as Wire;
  const [source, target] = (info.name === 'lmove' ? argv.slice(3).map(wordOf) : ['right', 'left']).map(
    (end) => (({ left: 'L', right: 'R' }) as const)[end],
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

/** The lock keeps two of them from both finding a key missing. */
const setIfNone: Emulation = async (session, { info, argv, keys }) => {
  if (argv.length % 2 === 0) throw wrongArity(info);
  return locking(session, keys, async () => {
    if ((await run<number>(session, ['EXISTS', ...keys])) > 0) return integer(0);
    await run(session, ['MSET', ...argv.slice(1)]);
    return integer(1);
  });
};

/** No server can wait for keys of several slots, so it asks them again and again, in their order. */
const poll: Emulation = (session, routed) => {
  const { info, argv, keys } = routed;
  const seconds = Number(`${argv.at(-1)}` || Number.NaN);
  if (!(seconds >= 0))
    throw error(seconds < 0 ? 'ERR timeout is negative' : 'ERR timeout is not a float or out of range');
  const end = seconds === 0 ? NEVER : now() + seconds * 1000;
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

const computed: Emulation = async (session, routed) => (await onCopies(session, routed))[0];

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
