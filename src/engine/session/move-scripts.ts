/** The Lua for the steps of a move. KEYS are the hidden key and the application's, and ARGV start with a command of the move. */

export const BEGIN = `redis.call('HSET', KEYS[1], 'open', '')`;
export const CLEAR = `redis.call('UNLINK', KEYS[1])`;
export const CALL_OFF = `local element = redis.call('HGET', KEYS[1], 'element')
if not element then redis.call('DEL', KEYS[1]) end return element`;
/** A refusal stays for a while, for an instance that is late and would take a missing ticket for a used one. */
export const DROP_TICKET = `redis.call('PEXPIRE', KEYS[1], redis.call('GET', KEYS[1]) == '' and 0 or 600000)`;

/** The refusal of a RENAMENX whose destination exists. */
export const KEY_EXISTS = 'ERR The destination exists.';

/** What is moved, in Lua for each step. */
interface Cargo {
  /** Returns what the destination would refuse it with, if anything. */
  readonly check: string;
  /** Sets `element` to what it has removed from the source. */
  readonly take: string;
  /** Adds ARGV[2] to the destination, and returns that one's error or else removes the ticket. */
  readonly give: string;
  /** Puts `element` back, and removes the hidden key. */
  readonly putBack: string;
}

function scriptsFor({ check, take, give, putBack }: Cargo): Record<'open' | 'take' | 'give' | 'putBack', string> {
  return {
    // This and `give` are for the destination, and give its error as text, or ''.
    open: `${check}
redis.call('SET', KEYS[1], '') return ''`,
    // Gives 0 if another instance has called the move off.
    take: `if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end
local expiry, element = redis.call('PEXPIRETIME', KEYS[2])
${take}
if type(element) == 'string' then redis.call('HSET', KEYS[1], 'element', element, 'expiry', expiry) end
return element`,
    // After the PERSIST, a server that is out of memory allows the SET. A migrating slot would allow none after a DEL.
    give: `local state = redis.call('GET', KEYS[1])
if state ~= '' then return state or '' end
local refusal = (function() ${give} end)()
if not refusal then return '' end
redis.call('PERSIST', KEYS[1])
redis.call('SET', KEYS[1], refusal) return refusal`,
    // After the HDEL, a server that is out of memory allows the rest.
    putBack: `local element, expiry = unpack(redis.call('HMGET', KEYS[1], 'element', 'expiry'))
if not element then return end
local emptied = redis.call('EXISTS', KEYS[2]) == 0
redis.call('HDEL', KEYS[1], 'open')
${putBack}`,
  };
}

const mayRun = (command: string, ...args: string[]): string =>
  `if not redis.acl_check_cmd(${command}, KEYS[2], ${args}) then return 'NOPERM This user may not run ' .. ${command} end`;

/** An element of a list or a set. The member to take from a set is ARGV[2]. */
export const ELEMENT = scriptsFor({
  check: `local size = redis.pcall(ARGV[1] == 'SADD' and 'SCARD' or 'LLEN', KEYS[2])
if type(size) == 'table' then return size.err end
${mayRun('ARGV[1]', "''")}`,
  take: `element = redis.pcall(ARGV[1], KEYS[2], unpack(ARGV, 2))
if type(element) == 'number' then element = element == 1 and ARGV[2] end`,
  give: `local reply = redis.pcall(ARGV[1], KEYS[2], ARGV[2])
if type(reply) == 'table' then return reply.err end
redis.call('DEL', KEYS[1])`,
  putBack: `redis.call(ARGV[1], KEYS[2], element)
if emptied and expiry ~= '-1' then redis.call('PEXPIREAT', KEYS[2], expiry) end
redis.call('DEL', KEYS[1])`,
});

const UNLESS_FREE = `if ARGV[1] == 'RENAMENX' and redis.call('EXISTS', KEYS[2]) == 1 then return '${KEY_EXISTS}' end`;
/** The value takes the hidden key's place and then the application's name, so that its event is that of a rename. */
const restore = (element: string): string => `local time, value = string.match(${element}, '^(%d+) (.*)')
local failure = redis.pcall('RESTORE', KEYS[1], time, value, 'REPLACE', 'ABSTTL').err`;
/** It is not if it has expired meanwhile. */
const IS_RESTORED = "redis.pcall('EXISTS', KEYS[1]) == 1";

/** Puts the hidden value under what has been written to its name since, as if it had never left. A newer string stays. */
const UNDER_NEWER = `local kind = redis.call('TYPE', KEYS[2]).ok
if kind ~= redis.call('TYPE', KEYS[1]).ok then kind = 'other' end
local all = ({list = {'LRANGE', 0, -1}, set = {'SMEMBERS'}, hash = {'HGETALL'}, zset = {'ZRANGE', 0, -1, 'WITHSCORES'}})[kind]
all = all and redis.call(all[1], KEYS[1], unpack(all, 2)) or {}
for i = #all, 1, (kind == 'list' or kind == 'set') and -1 or -2 do
  if kind == 'hash' then redis.call('HSETNX', KEYS[2], all[i - 1], all[i])
  elseif kind == 'zset' then redis.call('ZADD', KEYS[2], 'NX', all[i], all[i - 1])
  else redis.call(kind == 'list' and 'LPUSH' or 'SADD', KEYS[2], all[i]) end
end`;

/** A whole key, as its expiry time and its DUMP of at most ARGV[2] bytes. A half-moved slot may refuse the name `gone`. */
export const WHOLE_KEY = scriptsFor({
  check: `${UNLESS_FREE}
${mayRun("'RESTORE'", '0', "''")}
${mayRun("'RENAME'", 'KEYS[2]')}
${mayRun("'UNLINK'", 'KEYS[2]')}`,
  take: `local value, gone = redis.call('DUMP', KEYS[2]), KEYS[1] .. ':gone'
if not value then return end
if #value > tonumber(ARGV[2]) then return redis.error_reply('ERR [not run] The key is too large for an emulated rename.') end
redis.call('HSET', KEYS[1], 'kind', redis.call('TYPE', KEYS[2]).ok)
element = string.format('%.0f ', math.min(math.max(expiry, 0), 2 ^ 62)) .. value
redis.call('UNLINK', redis.pcall('RENAME', KEYS[2], gone).err and KEYS[2] or gone)`,
  give: `${UNLESS_FREE}
redis.call('PERSIST', KEYS[1])
${restore('ARGV[2]')}
if failure then return failure end
if ${IS_RESTORED} then redis.call('RENAME', KEYS[1], KEYS[2]) else redis.pcall('UNLINK', KEYS[2]) end`,
  // Two streams can't be merged, so that is tried again for as long as the move is listed.
  putBack: `if redis.call('HGET', KEYS[1], 'kind') == 'stream' and redis.call('TYPE', KEYS[2]).ok == 'stream' then
  return redis.error_reply('BUSYKEY The source is a stream again.')
end
${restore('element')}
if failure then return redis.error_reply(failure) end
if not (${IS_RESTORED}) then return end
if emptied then return redis.call('RENAME', KEYS[1], KEYS[2]) end
${UNDER_NEWER}
redis.call('UNLINK', KEYS[1])`,
});
