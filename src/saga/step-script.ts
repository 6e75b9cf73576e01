/** The Lua around a step or an undo, which keeps its marker in the same atomic call. */

import { type Script, script } from '../engine/script.js';
import { NOW } from '../lua/now.js';
import { splitShebang } from '../lua/shebang.js';
import { allCommands } from '../protocol/commands/lookup.js';
import { cacheBySource } from './cache-by-source.js';

/** Commands that have changed nothing if they answer 0, nil or an empty list, as in `if SADD … == 0 then refuse`. */
const IDLE_IF_EMPTY =
  'setnx msetnx hsetnx renamenx copy del unlink getdel expire pexpire expireat pexpireat persist hdel sadd srem smove ' +
  'spop zrem zpopmin zpopmax zmpop zremrangebyscore zremrangebyrank zremrangebylex lrem lpushx rpushx lpop rpop lmove ' +
  'lmpop rpoplpush xdel xack xtrim';

const NOTE_CALL = `calls[#calls + 1] = {not reply or reply == 0 or type(reply) == 'table' and next(reply) == nil, ...}`;

/**
 * Sets `wrote` from the `calls` that a step made, each noted as { its reply was empty, command, arguments… }. The
 * server doesn't tell a script whether it has written. A command that is not known to be harmless counts as a write.
 */
function findWrite(): string {
  const harmless = allCommands()
    .filter((info) => (info.harmless || info.sparesKeys) && !info.name.includes('|'))
    .map(({ name }) => name);
  return `for _, call in ipairs(calls) do
  local empty, name, has = call[1], ' ' .. string.lower(call[2]) .. ' ', {}
  if name == ' set ' then
    for at = 5, #call do has[string.lower(call[at])] = true end
    if has.get then empty = has.nx and not empty or has.xx and empty end
    wrote = wrote or not empty
  elseif name == ' zadd ' then
    for at = 4, math.min(#call, 7) do has[string.lower(call[at])] = true end
    wrote = wrote or not (empty and string.lower(call[4]) == 'nx' and not has.incr)
  elseif not string.find(' ${harmless.join(' ')} ', name, 1, true) then
    wrote = wrote or not (empty and string.find(' ${IDLE_IF_EMPTY} ', name, 1, true))
  end
end`;
}

/**
 * The marker is the last key; in all but a first run, one that never exists comes before it. The last arguments are the keys' default lifetimes, the not-before and not-after times,
 * the round, and the mode: `run`, `undo`, or `try` for an undo whose clean failure is not yet final. A failure stands
 * until a send of a higher round, which only settling a stuck saga makes.
 *
 * A server whose clock is before the not-before time would still take a send after the marker has expired.
 *
 * A key that was permanent before the step stays so, since no undo would take a lifetime back.
 *
 * The marker is first set to "failed", and then to the real outcome. So a server that refuses writes refuses before the
 * step starts, and a repeat writes again, which gives WAIT something to confirm.
 */
function protocol(wroteAnyway: boolean): string {
  return `local remove, real = table.remove, redis
local marker, mode, round = remove(KEYS), remove(ARGV), remove(ARGV)
if mode ~= 'run' or round ~= '0' then remove(KEYS) end
local notAfter, notBefore, lifetimes = remove(ARGV), remove(ARGV), remove(ARGV)
${NOW}
if now > tonumber(notAfter) or now < tonumber(notBefore) then return 'late' end
local undoing = mode ~= 'run'
local failed = undoing and 'undo-failed' or 'failed'
local old = real.call('GET', marker)
real.call('SET', marker, round == '0' and failed or failed .. ' ' .. round, 'KEEPTTL')
local answer = old or undoing and 'fenced'
local due = old == (undoing and 'done')
if old and not due and round ~= '0' then
  local state, before = string.match(old, '^(%S+) ?(%d*)')
  due = (state == 'failed' or state == failed) and (tonumber(before) or 0) < tonumber(round)
end
local kept = answer
if due then
  local calls, expiring = {}, {}
  for at, lifetime in ipairs(lifetimes == '' and {} or cjson.decode(lifetimes)) do
    if lifetime > 0 and real.pcall('PTTL', KEYS[at]) ~= -1 then expiring[KEYS[at]] = lifetime end
  end
  local watched = setmetatable({call = function(...)
    local reply = redis.call(...)
    ${NOTE_CALL}
    return reply
  end, pcall = function(...)
    local reply = redis.pcall(...)
    if not (type(reply) == 'table' and reply.err) then ${NOTE_CALL} end
    return reply
  end}, {__index = real})
  local ok, reply = pcall(step, watched, watched)
  local trouble = type(reply) == 'table' and rawget(reply, 'err')
  if ok and type(trouble) ~= 'string' then
    answer = undoing and 'undone' or 'done'
    kept = answer
    for key, lifetime in pairs(expiring) do
      if real.pcall('PTTL', key) == -1 then real.pcall('PEXPIRE', key, string.format('%d', lifetime)) end
    end
  else
    if type(trouble) ~= 'string' then trouble = type(reply) == 'string' and reply or 'An error without a text.' end
    local wrote = ${wroteAnyway}
    ${findWrite()}
    local state = (wrote or mode == 'undo') and failed or undoing and 'again' or 'refused'
    answer = state .. ' ' .. round .. ' ' .. string.sub(trouble, 1, 1000)
    kept = state == 'again' and old or answer
  end
end
real.call('SET', marker, kept, 'KEEPTTL')
return answer`.replace(/^ +/gm, '');
}

/** With these a script can get at the real `redis` table, so any error of its may have come after a write. */
const ESCAPES = /\b(_G|getfenv|loadstring)\b/;

/** The step keeps its line numbers, and is defined before any name of the protocol, so that it sees none of them. */
export const guarded: (source: string) => Script<Buffer> = cacheBySource((source) => {
  const { shebang, code, flags } = splitShebang(source);
  // Even a step that only checks has a marker to write.
  const head = shebang && `#!lua flags=${flags.filter((flag) => flag !== 'no-writes').join(',')}\n`;
  const wrapped = `${head}local step = function(redis, server, ...) ${code}\nend\n${protocol(ESCAPES.test(code))}`;
  return script<Buffer>(wrapped, { trusted: true });
});

export type MarkerState = 'done' | 'refused' | 'failed' | 'undone' | 'fenced' | 'undo-failed';

export interface StepAnswer {
  /** A marker's state; or `late` or `again`, which leave the marker as it was. */
  readonly state: MarkerState | 'late' | 'again';
  readonly reason: string;
}

const DONE: StepAnswer = { state: 'done', reason: '' };

/** An answer is read as bytes, since its reason may quote a binary key, or be cut inside a character. */
export function parseAnswer(answer: Buffer | string): StepAnswer {
  const text = answer.toString();
  if (text === 'done') return DONE;
  const [state, , ...reason] = text.split(' ');
  return { state: state as StepAnswer['state'], reason: reason.join(' ') };
}
