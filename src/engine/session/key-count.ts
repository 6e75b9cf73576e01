/** How many keys the servers hold for the application, without a scan. */
import { BatchError, ReplyError } from '../../base/errors.js';
import { Call } from '../../cluster/call.js';
import type { View } from '../../cluster/settings.js';
import { MOVES_KEY, switchKeys } from '../../protocol/keys/reserved.js';
import { SLOT_COUNT, slotOfName } from '../../protocol/keys/slot.js';
import { readsAsDenial } from '../../protocol/refusals.js';
import { now } from '../../transport/clock.js';
import { execute } from '../execute.js';
import { MANY_NODES } from '../prepare.js';
import { indexIn, KEPT_FOR, LOCKS_KEY, SLOTS_KEY } from './hidden-keys.js';
import { commandOf } from './routing.js';
import { SCRIPT_KEYS } from './scripts/store.js';
import { EXISTS, IS_RESERVED } from './scripts/wrapping.js';
import { readingView, run } from './servers.js';
import type { Session } from './session.js';

/** As INFO names them: all keys, and those with a lifetime. */
type Counts = { readonly keys: number; readonly expires: number };
/** The last one that is wanted. With `'keys'`, the other is 0. */
type Figure = keyof Counts;

const TRIES = 2;
/** The shards' replies are names and counts in turn, and are added up like those to PUBSUB NUMSUB. */
const DBSIZE = { ...commandOf(['DBSIZE']).info, response: 'pubsub|numsub' };

/**
 * A shard's figures less its hidden keys. ARGV are the figure, the keys with fixed names and the indexes. An index may be on
 * the other node of a half-moved slot, so such a slot is listed. Without CLUSTER NODES, so is any whose key is refused.
 * An importing node tells no lifetime, but the locks always have one.
 */
const COUNT = `${IS_RESERVED} ${EXISTS}
local nodes, states, hidden = redis.pcall('CLUSTER', 'NODES'), {}, {}
local own = type(nodes) == 'string' and string.match(nodes, 'myself,[^\\n]*connected([^\\n]*)') or ' 0-${SLOT_COUNT - 1}'
for first, last in string.gmatch(own, ' (%d+)%-?(%d*)') do
  for slot = tonumber(first), tonumber(last) or tonumber(first) do states[slot] = 'owned' end
end
for slot in string.gmatch(own, '%[(%d+)') do states[tonumber(slot)] = 'moving' end
for list = 2, 3 do for slot, name in string.gmatch(ARGV[list], '(%d+) (%S+)') do
  local state = states[tonumber(slot)]
  local found = state == 'owned' and exists(redis, name)
  if state == 'moving' or type(found) == 'table' then
    for _, key in ipairs(redis.pcall('CLUSTER', 'GETKEYSINSLOT', slot, '${2 ** 31 - 1}')) do
      if isReserved(key) then hidden[key] = true end
    end
    states[tonumber(slot)] = nil
  elseif found == 1 then
    hidden[name] = true
    for _, key in ipairs(list == 3 and redis.call('HKEYS', name) or {}) do
      if exists(redis, key) == 1 then hidden[key] = true end
    end
  end
end end
local keys, expires = redis.call('DBSIZE'), 0
for _ in pairs(hidden) do keys = keys - 1 end
if ARGV[1] == 'expires' then
  expires = tonumber(string.match(redis.call('INFO', 'keyspace'), 'db0:keys=%d+,expires=(%d+)')) or 0
  for name in pairs(hidden) do
    if name == '${LOCKS_KEY}' or (tonumber(redis.pcall('PTTL', name)) or -1) >= 0 then expires = expires - 1 end
  end
end
return {'keys', keys, 'expires', expires}`;

function fixedKeys({ host: { routing, options } }: Session): string[] {
  const kept = [...SCRIPT_KEYS, ...(routing.clustered ? [MOVES_KEY, SLOTS_KEY, LOCKS_KEY] : [])];
  return [...kept, ...switchKeys(options.database)];
}

function isDenied(failure: unknown): boolean {
  const cause = failure instanceof BatchError ? failure.cause : failure;
  return cause instanceof ReplyError && readsAsDenial(cause.serverText);
}

function unlessDenied<T, U>(asking: Promise<T>, otherwise: () => U | Promise<U>): Promise<T | U> {
  return asking.catch((failure: unknown) => (isDenied(failure) ? otherwise() : Promise.reject(failure)));
}

/** How many of the keys with fixed names one of the servers' databases has. EXISTS would count a miss for most. */
export function countOwnKeys(session: Session, view: View): Promise<number> {
  const keys = fixedKeys(session);
  const sizes = Promise.all(keys.map((key) => run<number | null>(session, ['MEMORY', 'USAGE', key], 'report', view)));
  // A user who may not look at them can't have made them.
  const existing = (): Promise<number> =>
    unlessDenied(run<number>(session, ['EXISTS', ...keys], 'report', view), () => 0);
  return unlessDenied(
    sizes.then((all) => all.filter((size) => size !== null).length),
    existing,
  );
}

/** It goes the way of a DBSIZE, to each shard once. Null if the user may not run the script. */
function countOnShards(session: Session, figure: Figure, slots: readonly number[]): Promise<Counts | null> {
  const fixed = fixedKeys(session).map((key) => `${slotOfName(key)} ${key}`);
  const indexes = slots.map((slot) => `${slot} ${indexIn(slot)}`);
  const countBy = (name: string): Promise<Counts> => {
    const argv = [name, COUNT, '0', figure, fixed.join(' '), indexes.join(' ')];
    const call = new Call(argv, DBSIZE, MANY_NODES, readingView(session), undefined, { form: 'report' });
    const reply = call.promise<[string, number, string, number]>();
    execute(session.host.core, call);
    return reply.then(([, keys, , expires]) => ({ keys, expires }));
  };
  return unlessDenied(countBy('EVAL_RO'), () => unlessDenied(countBy('EVAL'), () => null));
}

/** The slots that may have hidden keys. Mostly there is no list, for which ZRANGE would count a miss. */
async function notedSlots(session: Session): Promise<number[]> {
  const size = await unlessDenied(run<number | null>(session, ['MEMORY', 'USAGE', SLOTS_KEY]), () => undefined);
  if (size === null) return [];
  return (await unlessDenied(run<string[]>(session, ['ZRANGE', SLOTS_KEY, '0', '-1']), () => [])).map(Number);
}

/**
 * Undefined on one server, and where the user runs no script and knows of no moves: then {@link countOwnKeys} has them all.
 * Null if it would take a scan.
 */
export async function countOnCluster(session: Session, figure: Figure): Promise<Counts | null | undefined> {
  if (!session.host.routing.clustered) return undefined;
  let started = now();
  let slots = await notedSlots(session);
  for (let tries = 0; tries < TRIES; tries++) {
    const count = await countOnShards(session, figure, slots);
    if (count === null) return slots.length === 0 ? undefined : null;
    // A slot that was noted meanwhile is still in the list.
    const [looked, since] = [new Set(slots), started];
    started = now();
    slots = await notedSlots(session);
    if (now() - since < KEPT_FOR && slots.every((slot) => looked.has(slot))) return count;
  }
  return countOnShards(session, figure, [...Array(SLOT_COUNT).keys()]);
}
