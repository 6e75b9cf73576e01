/** Runs a script, or a function as a script, behind a prelude that gives it another `redis`. Line numbers stay as they are. */
import { mayBeWide, NARROW } from '../../../lua/effects.js';
import { splitShebang } from '../../../lua/shebang.js';
import { allCommands } from '../../../protocol/commands/lookup.js';
import { RESERVED_START } from '../../../protocol/keys/reserved.js';
import type { KnownScript } from './known-script.js';

export const oneLine = (lua: string): string => lua.replace(/\s+/g, ' ');

/** `bytes` are held as latin1. */
export function literal(bytes: string): string {
  return `'${bytes.replace(/[^!#-&(-[\]-~]/g, (byte) => `\\${`${byte.charCodeAt(0)}`.padStart(3, '0')}`)}'`;
}

export const REFUSE = `local function refuse(what) error({err = 'ERR [may have run] The script was stopped, since ' .. what}) end`;

export const IS_RESERVED = `local function isReserved(name)
  local own = string.match(name, '^${RESERVED_START.replace('-', '%-')}(%l+):')
  return own == 'proxy' or own == 'copy'
end`;

/** Gives 1, 0 or an error. Unlike EXISTS, MEMORY USAGE counts no miss, but a user may lack it. */
export const EXISTS = `local function exists(server, name)
  local size = server.pcall('MEMORY', 'USAGE', name)
  if type(size) == 'table' then return server.pcall('EXISTS', name) end
  return size and 1 or 0
end`;

/**
 * Makes `api` of `real` and of `through`, which wraps a function that runs commands. From Redis 7 on, the server writes
 * the line that raised an error into it, which would be this one: `raising` keeps its caller's there.
 */
export const API = `local function raising(run) return function(...)
    local reply = run(...)
    if type(reply) ~= 'table' or not reply.err then return reply end
    local line = tonumber(string.match(select(2, pcall(error, '', 3)), ':(%d+): $'))
    local own = tonumber(string.match(select(2, pcall(error, '', 2)), ':(%d+): $'))
    error(setmetatable(reply, {__index = {line = line}, __newindex = function(raised, field, value)
      if field ~= 'line' or not line or value ~= own then rawset(raised, field, value) end
    end}))
  end end
  local try = through(real.pcall)
  local api = setmetatable({call = real.REDIS_VERSION and raising(try) or through(real.call), pcall = try}, {__index = real, __metatable = false})`;

const WIDE = allCommands().filter(mayBeWide);
const NARROW_FORMS = [...NARROW].flatMap(([name, words]) => words.map((word) => `${name} ${word}`));

/** Whether the command in the table `a` concerns the whole server. */
export const IS_WIDE = `local function isWide(a)
  local name = string.lower(tostring(a[1]))
  if not string.find('/${WIDE.map(({ name }) => name).join('/')}/', '/' .. name .. '/', 1, true) then return false end
  local form = '/' .. name .. ' ' .. string.lower(tostring(a[2])) .. '/'
  return not string.find('/${NARROW_FORMS.join('/')}/', form, 1, true) or (name == 'info' and #a > 2)
end`;

const preludeOf = (through: string): string =>
  oneLine(`local redis, server = (function() local real = redis ${through} ${API} return api, api end)()`);

/** On a cluster, for a script whose commands are only known when it runs. */
export const STOPPING_WIDE = preludeOf(`${REFUSE} ${IS_WIDE}
  local function through(run) return function(...)
    if isWide({...}) then refuse(string.upper((...)) .. ' in a script would see only one shard.') end
    return run(...)
  end end`);

/**
 * On the old side of a switch, where its `records` are the only keys of the proxy's. They are in database 0. A script in
 * another can't look for them, and takes it that there is one.
 */
export const hidingOwn = (records: readonly string[], inFirstDatabase: boolean): string =>
  preludeOf(`${IS_RESERVED} ${EXISTS}
  local inFirst = ${inFirstDatabase}
  local function others(names)
    local kept = {}
    for _, name in ipairs(names) do if not isReserved(name) then kept[#kept + 1] = name end end
    return kept
  end
  local function own()
    local count = 0
    for _, name in ipairs({${records.map(literal).join()}}) do if exists(real, name) == 1 then count = count + 1 end end
    return count
  end
  local function size() return real.call('DBSIZE') - own() end
  local function shown(info)
    local text = string.gsub(info, '\\npubsub%w*_%l+:%d+\\r', '')
    text = string.gsub(text, '\\ndb0_distrib_[^\\r]*\\r', '')
    return (string.gsub(text, '\\ndb0:keys=(%d+)([^\\r]*\\r)', function(all, rest)
      local count = all - math.max(own(), inFirst and 0 or 1)
      return count > 0 and '\\ndb0:keys=' .. count .. rest or ''
    end))
  end
  local function through(run) return function(name, ...)
    local reply, word = run(name, ...), string.lower(tostring(name))
    if type(reply) == 'table' and reply.err then return reply end
    if word == 'keys' or (word == 'pubsub' and string.lower((...)) == 'channels') then return others(reply) end
    if word == 'scan' then return {reply[1], others(reply[2])} end
    if word == 'select' then inFirst = tonumber((...)) == 0 end
    if word == 'dbsize' then return size() end
    if word == 'info' and type(reply) == 'string' then return shown(reply) end
    if word == 'info' then reply.verbatim_string.string = shown(reply.verbatim_string.string) end
    while word == 'randomkey' and reply and isReserved(reply) do reply = size() > 0 and run(name) end
    return reply
  end end`);

/** Moves the records from database 0 to database 1 and back, where the server allows that. */
export function withoutRecords(records: readonly string[]): [before: string[], after: string[]] {
  const move = "redis.pcall('SELECT', ARGV[1]) for i = 3, #ARGV do redis.pcall('MOVE', ARGV[i], ARGV[2]) end";
  return [
    ['EVAL', move, '0', '0', '1', ...records],
    ['EVAL', move, '0', '1', '0', ...records],
  ];
}

/** Gives a script, as latin1, of a script or of the library that has `functionName`. */
export function behind(
  prelude: string,
  { text, body: code, functionFlags }: KnownScript,
  functionName?: string,
): string {
  const { shebang } = splitShebang(text);
  // In a function of its own, the code has all the locals that Lua allows, and may start with a parenthesis.
  const body = `local function slotwise_body(...) ${code}\nend`;
  if (functionName === undefined) return `${shebang}${prelude} ${body} return slotwise_body()`;
  const registering = oneLine(`local slotwise_called
    function redis.register_function(spec, callback)
      if string.lower(callback and spec or spec.function_name) == ${literal(functionName)} then
        slotwise_called = callback or spec.callback
      end
    end`);
  const flags = functionFlags.get(functionName)?.join(',');
  return `#!lua${flags ? ` flags=${flags}` : ''}\n${prelude} ${registering} ${body} slotwise_body() return slotwise_called(KEYS, ARGV)`;
}
