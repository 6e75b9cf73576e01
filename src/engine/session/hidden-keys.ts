/**
 * Keeps track of the keys that emulated moves make in any slot, so that a count can leave them out without a scan. A slot
 * has an index of them and their moves, which changes in the same step as they do. Before that, the slot is noted
 * in one list, where it stays until its index is empty and `KEPT_FOR` has passed.
 */
import { NOW } from '../../lua/now.js';
import { MOVES_KEY, PROXY_PREFIX } from '../../protocol/keys/reserved.js';
import { slotOfName, tagInSlot } from '../../protocol/keys/slot.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { unlessError } from './servers.js';

/** A slot is in the list for at least this long after it was noted, which is longer than a move may take to make its keys. */
export const KEPT_FOR = 2000;

const inSlot = (kind: string, slot: number): string => `${PROXY_PREFIX}${kind}:{${tagInSlot(slot)}}`;

/** What all emulated commands share is in one slot, so that they depend on one more shard at most. */
export const SHARED_SLOT = slotOfName(MOVES_KEY);
/** The slots, by the time at which each was last noted. */
export const SLOTS_KEY = inSlot('slots', SHARED_SLOT);
/** The locks, by the time at which each ends. */
export const LOCKS_KEY = inSlot('locks', SHARED_SLOT);

export const indexIn = (slot: number): string => inSlot('index', slot);
export const moveKeyIn = (slot: number, id: string): string => `${inSlot('move', slot)}:${id}`;

const NOTE = `${NOW} for _, slot in ipairs(ARGV) do redis.call('ZADD', KEYS[1], now, slot) end`;
const DUE = `${NOW} return redis.call('ZRANGE', KEYS[1], '-inf', now - ${KEPT_FOR}, 'BYSCORE', 'WITHSCORES')`;
/** ARGV are a score, and the members to remove if they still have it. */
export const REMOVE_IF_SCORE = `for i = 2, #ARGV do
  if redis.call('ZSCORE', KEYS[1], ARGV[i]) == ARGV[1] then redis.call('ZREM', KEYS[1], ARGV[i]) end
end`;

export type Ask = (argv: Wire[], slot: number) => Promise<Frame>;

/**
 * A script that also keeps the index, which is its last key, in step with the hidden key that is its first. It takes the
 * move off the end of ARGV. In a migrating slot, EXISTS fails for a key that has just been deleted.
 */
export const indexing = (script: string): string => `local move = table.remove(ARGV)
local reply = (function() ${script} end)()
if redis.pcall('EXISTS', KEYS[1]) ~= 1 then redis.pcall('HDEL', KEYS[#KEYS], KEYS[1])
else redis.pcall('HSET', KEYS[#KEYS], KEYS[1], move) end
return reply`;

/** A read of a shared key that is mostly missing, which would count among the servers' misses. Nil if it is. */
export async function askIfThere(ask: Ask, command: string, key: string): Promise<Frame> {
  const size = await ask(['MEMORY', 'USAGE', key], SHARED_SLOT);
  return size.isNil ? size : ask([command, key], SHARED_SLOT);
}

/** Call it before a hidden key is made in one of these slots. */
export async function noteSlots(ask: Ask, slots: readonly number[]): Promise<void> {
  unlessError(await ask(['EVAL', NOTE, '1', SLOTS_KEY, ...slots.map(String)], SHARED_SLOT));
}

/** A move's id, and the text that it is stored as. */
export type StoredMove = [id: string, text: string];

async function clearSlot(ask: Ask, slot: number, notedAt: string): Promise<StoredMove[]> {
  const run = async (...argv: Wire[]): Promise<Frame> => unlessError(await ask(argv, slot));
  const unfinished: StoredMove[] = [];
  let isEmpty = true;
  for (const [name, move] of pairsIn(await run('HGETALL', indexIn(slot)))) {
    const lifetime = (await run('PTTL', name)).text();
    // A key that has expired is still in the index. No name is used twice.
    if (lifetime === '-2') await run('HDEL', indexIn(slot), name);
    else isEmpty = false;
    if (lifetime === '-1') unfinished.push([name.slice(moveKeyIn(slot, '').length), move]);
  }
  if (isEmpty) await ask(['EVAL', REMOVE_IF_SCORE, '1', SLOTS_KEY, notedAt, `${slot}`], SHARED_SLOT);
  return unfinished;
}

/**
 * Takes the slots that have no hidden keys off the list, and gives the moves that the others still have keys of: after a
 * failover, the list of moves may lack them. Undefined if no slot is listed.
 */
export async function clearSlots(ask: Ask): Promise<StoredMove[] | undefined> {
  if ((await askIfThere(ask, 'EXISTS', SLOTS_KEY)).text() !== '1') return undefined;
  const due = pairsIn(await ask(['EVAL', DUE, '1', SLOTS_KEY], SHARED_SLOT));
  const clearing = Array.from(due, ([slot, notedAt]) => clearSlot(ask, Number(slot), notedAt).catch(() => []));
  return (await Promise.all(clearing)).flat();
}

/** Of a reply such as that to HGETALL. An error or nil has none. */
export function pairsIn(reply: Frame): Map<string, string> {
  const items = reply.isError || reply.isNil ? [] : reply.items().map((item) => item.text());
  return new Map(items.flatMap((name, at) => (at % 2 === 0 ? [[name, items[at + 1] as string] as const] : [])));
}
