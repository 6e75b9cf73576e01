import { describe, expect, it } from 'vitest';
import { analyzeScript } from '../../src/lua/analyze.js';

/** Every script below may use these. */
const PRELUDE = "local call = redis.call; local function get(key) return call('GET', key) end\n";

const SAFE = {
  'database 0': `call('SELECT', 0) call('COPY', KEYS[1], KEYS[2], 'DB', '0', 'REPLACE')`,
  'COPY with a last word from ARGV': `call('COPY', KEYS[1], KEYS[2], ARGV[1])`,
  'values inserted at the end': `local a = { 'SADD', KEYS[1] }
    for _, v in ipairs(ARGV) do table.insert(a, #a + 1, v) end call(unpack(a))`,
  'keys after a value, in batches': `local a = { ARGV[1], unpack(KEYS) }
    for i = 2, #a, 1000 do call('DEL', unpack(a, i, math.min(i + 999, #a))) end`,
  'pairs for MSET built in a loop': `local a = {}
    for i = 1, #KEYS do a[#a + 1] = KEYS[i]; a[#a + 1] = ARGV[i] end call('MSET', unpack(a))`,
  'pairs at computed indexes': `local a = {}
    for i, key in ipairs(KEYS) do a[2 * i - 1] = key; a[2 * i] = ARGV[i] end call('MSET', unpack(a))`,
  'pairs behind a counter': `local a, n = {}, 0
    for i = 1, #KEYS do n = n + 1; a[n] = KEYS[i]; n = n + 1; a[n] = ARGV[i] end call('MSET', unpack(a))`,
  'values written past the key': `local a = { 'SADD', KEYS[1] } for i = 1, #ARGV do a[i + 2] = ARGV[i] end call(unpack(a))`,
  'options added under conditions': `local a = { 'SET', KEYS[1], ARGV[1] }
    if ARGV[2] then table.insert(a, 'PX'); table.insert(a, ARGV[2]) end call(unpack(a))`,
  'a command put in front': `local a = { unpack(ARGV) } table.insert(a, 1, KEYS[1]); table.insert(a, 1, 'RPUSH') call(unpack(a))`,
  'a new table in each turn': `for _, key in ipairs(KEYS) do
    local a = { 'HSET' }; a[#a + 1] = key; a[#a + 1] = ARGV[1]; a[#a + 1] = 1; call(unpack(a)) end`,
  'a queue of different commands': `local queue = {}
    for _, key in ipairs(KEYS) do queue[#queue + 1] = { 'DEL', key }; queue[#queue + 1] = { 'PUBLISH', 'gone', key } end
    for _, command in ipairs(queue) do call(unpack(command)) end`,
  'keys in batches': `for i = 1, #KEYS, 1000 do call('DEL', unpack(KEYS, i, math.min(i + 999, #KEYS))) end`,
  'a count with only keys after it': `call('ZUNIONSTORE', KEYS[1], #KEYS - 1, unpack(KEYS, 2))`,
  'a command chosen by a condition': `call(ARGV[1] == 'l' and 'LPUSH' or 'RPUSH', KEYS[1], ARGV[2])`,
  'a command put together': `call((ARGV[1] == 'l' and 'L' or 'R') .. 'PUSH', KEYS[1], ARGV[2])`,
  'a command from a table': `call(({ add = 'SADD', drop = 'SREM' })[ARGV[1]], KEYS[1], ARGV[2])`,
  'a command that was checked': `local c = ARGV[1] if c ~= 'INCR' and c ~= 'DECR' then return 0 end call(c, KEYS[1])`,
  'handlers in a table': `local on = { read = get } function on.drop(key) return call('DEL', key) end on[ARGV[1]](KEYS[1])`,
  'a method with self': `local o = { key = KEYS[1], name = ARGV[1] } function o:read() return get(self.key) end o:read()`,
  'a key returned from a function': `local function pick() return ARGV[1], KEYS[1] end local _, key = pick() get(key)`,
  'a key passed three calls deep': `local function a(k) get(k) end local function b(v, k) a(k) end b(ARGV[1], KEYS[1])`,
  'one helper given a key and a value': `local function same(x) return x end call('SET', same(KEYS[1]), same(ARGV[1]))`,
  'a helper that is never called': `local function unused() get(ARGV[1]) loadstring('') end get(KEYS[1])`,
  'a helper whose mode is constant': `local function use(mode, name)
    if mode == 'key' then get(name) else call('PUBLISH', name, 1) end end use('key', KEYS[1]) use('channel', ARGV[1])`,
  'a wrapper with varargs': `local function run(...) return call(...) end run('SET', KEYS[1], ARGV[1]) run('PUBLISH', 'c', 1)`,
  select: `local function second(...) return select(2, ...) end call('DEL', second(ARGV[1], KEYS[1], KEYS[2]))`,
  'closures from one factory': `local function hold(x) return function() return x end end
    local key, value = hold(KEYS[1]), hold(ARGV[1]) call('SET', key(), value())`,
  'a callback inside a callback': `local function each(t, f) for _, v in ipairs(t) do f(v) end end
    each(KEYS, function(key) each(ARGV, function(member) call('SADD', key, member) end) end)`,
  'an iterator of its own': `local function keys() local i = 0 return function() i = i + 1 return KEYS[i] end end
    for key in keys() do get(key) end`,
  'recursion over KEYS': `local function walk(t, i) if t[i] then get(t[i]) return walk(t, i + 1) end end walk(KEYS, 1)`,
  'recursion over data': `local function copy(v) if type(v) ~= 'table' then return v end
    local out = {} for k, item in pairs(v) do out[k] = copy(item) end return out end
    call('SET', KEYS[1], cjson.encode(copy(cjson.decode(ARGV[1]))))`,
  'keys as the keys of a set': `local seen = {} for _, k in ipairs(KEYS) do seen[k] = true end for k in pairs(seen) do get(k) end`,
  'keys taken off KEYS': `local first = table.remove(KEYS, 1) get(first) call('DEL', unpack(KEYS))`,
  'sorted keys': `table.sort(KEYS, function(a, b) return a > b end) get(KEYS[1])`,
  'an empty name that is tested for': `local k = KEYS[1] if ARGV[1] == 'off' then k = '' end if k ~= '' then get(k) end`,
  'a bad value on a path that raises': `local k = KEYS[1] if ARGV[1] then k = ARGV[1] error('no') end get(k)`,
  pcall: `local ok, value = pcall(redis.call, 'SET', KEYS[1], ARGV[1]) return ok`,
  'unpack cut to one value in the middle': `call('SET', unpack({ KEYS[1], 'other' }), ARGV[1])`,
  'unpack cut to one value by parentheses': `call('DEL', (unpack({ KEYS[1], 'other' }) --[[ ) ]]))`,
  'the unpack of any Lua version': `local unpack = table.unpack or unpack call('DEL', unpack(KEYS))`,
  'string methods on values': `call('SET', KEYS[1], ARGV[1]:upper():gsub('%s', '') .. ('%d'):format(1))`,
  'a subcommand': `call('OBJECT', 'ENCODING', KEYS[1]) call('xinfo', 'groups', KEYS[1])`,
  'SORT without patterns': `call('SORT', KEYS[1], 'BY', 'nosort', 'GET', '#', 'LIMIT', ARGV[1], ARGV[2], 'STORE', KEYS[2])`,
  'a group named STREAMS': `call('XREADGROUP', 'GROUP', 'STREAMS', ARGV[1], 'STREAMS', KEYS[1], '>')`,
  'break with a semicolon': `while true do get(KEYS[1]); break; end; for i = 1, 2 do break --[[ why ]] ; end`,
  'a repeat inside a loop': `for i = 1, 3 do repeat local key = KEYS[i] until get(key) end`,
  'a protected helper inside a loop': `local last local function f(k) local x = k last = x end
    for i = 1, 3 do pcall(f, KEYS[i]) end get(last)`,
  'a table on a path that raises': `local t = ARGV[1] and { KEYS[1] } or { error('no') } get(t[1])`,
};

const UNSAFE = {
  SELECT: `call('select', 1) get(KEYS[1])`,
  'SELECT of a number from ARGV': `redis.pcall('SELECT', ARGV[1])`,
  MOVE: `call('MOVE', KEYS[1], 1)`,
  SWAPDB: `call('SWAPDB', 0, 1)`,
  'COPY to a database': `call('COPY', KEYS[1], KEYS[2], 'REPLACE', 'db', ARGV[1])`,
  'a default for a missing key': `get(KEYS[2] or 'fallback')`,
  'a changed entry of KEYS': `KEYS[1] = ARGV[1] get(KEYS[1])`,
  'KEYS changed through an alias': `local t = KEYS t[1] = 'other' get(KEYS[1])`,
  'KEYS changed in a helper': `local function add(t) table.insert(t, ARGV[1]) end add(KEYS) call('DEL', unpack(KEYS))`,
  'KEYS changed by rawset': `rawset(KEYS, 1, 'other') get(KEYS[1])`,
  'KEYS shadowed': `local KEYS = ARGV get(KEYS[1])`,
  'a value that arrives in a later turn': `local a, b, c = KEYS[1], KEYS[1], KEYS[1]
    for i = 1, 9 do get(a) a = b b = c c = ARGV[1] end`,
  'a value that leaves by break': `local k = KEYS[1] while true do k = ARGV[1] if k then break end k = KEYS[1] end get(k)`,
  "an earlier turn's table": `local last for i = 1, 2 do
    local t = { KEYS[1] } if last then get(last[1]) end t[1] = ARGV[1] last = t end`,
  'one of two tables overwritten': `local a, b = { 'x' }, { 'y' } local t = ARGV[1] and a or b t[1] = KEYS[1] get(a[1])`,
  'an upvalue changed by a closure': `local k = KEYS[1] local function spoil() k = 'other' end spoil() get(k)`,
  'an upvalue changed by a callback of gsub': `local k = KEYS[1] ARGV[1]:gsub('.+', function(s) k = s end) get(k)`,
  'a key used in a comparator': `table.sort(ARGV, function(a, b) return get(a) < get(b) end)`,
  'a change that an error leaves behind': `local k = KEYS[1]
    pcall(function() k = ARGV[1] call('INCR', KEYS[1]) k = KEYS[1] end) get(k)`,
  'a key used in an error handler': `xpcall(error, function() get('log') end)`,
  'a value swapped in by recursion': `local function f(a, b, n) if n > 0 then return f(b, a, n - 1) end get(a) end f(KEYS[1], 'x', 3)`,
  'an upvalue changed deeper in a recursion': `local k local function f(n)
    if n == 0 then k = 'other' return end k = KEYS[1] f(n - 1) get(k) end f(2)`,
  'mutual recursion': `local odd local function even(k) get(k) odd(k) end function odd(k) even(k .. 'x') end even(KEYS[1])`,
  'pcall of redis.call': `pcall(redis.call, 'GET', ARGV[1])`,
  'redis by way of _G': `_G['redis'].call('GET', ARGV[1])`,
  varargs: `local function drop(...) call('DEL', ...) end drop(KEYS[1], ARGV[1])`,
  'the implicit table of varargs': `local arg = KEYS local function f(...) get(arg[1]) end f('other')`,
  'entries moved by insert': `local t = { KEYS[1] } table.insert(t, 1, 'other') get(t[1])`,
  'entries moved by remove': `local t = { KEYS[1], 'other' } table.remove(t, 1) get(t[1])`,
  'entries moved by sort': `local t = { KEYS[1], 'other' } table.sort(t) get(t[1])`,
  'an append after the table has shrunk': `local t = { KEYS[1], 'v' } table.remove(t) table.remove(t) t[#t + 1] = 'x' get(t[1])`,
  'a key made by table.concat': `get(table.concat({ KEYS[1], 'x' }, ':'))`,
  'a key cut by a string method': `get(KEYS[1]:sub(1, -2))`,
  'a key in upper case': `get(string.upper(KEYS[1]))`,
  'keys split from a list': `for key in ARGV[1]:gmatch('[^,]+') do get(key) end`,
  'an index as the key': `for i in ipairs(KEYS) do get(i) end`,
  'a field written by an unknown name': `local t = { key = KEYS[1] } t[ARGV[1]] = 'other' get(t.key)`,
  'the first of two assignments to one name': `local k k, k = 'other', KEYS[1] get(k)`,
  'a table that its own index replaces': `local t = KEYS local function one() t = ARGV return 1 end get(t[one()])`,
  'a second result cut off by parentheses': `local _, k = (unpack({ 1, true })) get(k and KEYS[1] or 'other')`,
  'a test for a member that a server may lack': `if not redis.setresp then get('old') end`,
  'a command that is spelled with escapes': `call('\\68EL', KEYS[1], 'other')`,
  'one of two commands with a second key': `call(ARGV[1] == 'a' and 'SET' or 'RENAME', KEYS[1], ARGV[2])`,
  'a pattern for BY': `call('SORT', KEYS[1], 'BY', 'weight:*')`,
  'a pattern for GET from KEYS': `call('SORT_RO', KEYS[1], 'GET', KEYS[2])`,
  'the target of GEORADIUS': `call('GEORADIUS', KEYS[1], 0, 0, 1, 'km', 'storedist', ARGV[1])`,
  'the key of a subcommand': `call('MEMORY', 'USAGE', ARGV[1])`,
  'keys that are counted': `call('ZUNIONSTORE', KEYS[1], #ARGV, unpack(ARGV))`,
  'a shard channel': `call('SPUBLISH', ARGV[1], 'hello')`,
  'a key that a library keeps for the next call': `local last
    redis.register_function('f', function(keys) if last then get(last) end last = keys[1] end)`,
  "a library's variable that another function spoils": `local index = 1
    redis.register_function('f', function(keys, args) get(({ keys[1], args[1] })[index]) end)
    redis.register_function('g', function() index = 2 end)`,
};

const UNKNOWN = {
  'options of COPY from ARGV': `call('COPY', KEYS[1], KEYS[2], unpack(ARGV))`,
  loadstring: `loadstring(ARGV[1])()`,
  'a metatable': `local t = setmetatable({}, { __index = function() return 'other' end }) get(t[1] or KEYS[1])`,
  'setmetatable as a comparator': `table.sort({ KEYS, {} }, setmetatable)`,
  'a coroutine': `coroutine.wrap(get)(ARGV[1])`,
  'KEYS by way of _G': `_G.KEYS[1] = 'other' get(KEYS[1])`,
  'a global by a computed name': `_G[ARGV[1]].call('GET', 'other')`,
  'a member of redis by a computed name': `redis[ARGV[1]]('GET', 'other')`,
  'every member of redis': `for _, f in pairs(redis) do pcall(f, 'GET', 'other') end`,
  'a global variable': `key = KEYS[1] get(key)`,
  'a helper that is not there': `removeJob(KEYS[1])`,
  'a function that is not followed': `table.foreach(ARGV, get)`,
  'a table hidden in data': `local data, t = cjson.decode('{}'), { KEYS[1] } data.t = t data.t[1] = 'other' get(t[1])`,
  'a function hidden in data': `local data = cjson.decode('{}') data.f = get string.gsub('other', '.+', data.f)`,
  'a table thrown as an error': `local t = { KEYS[1] } local _, e = pcall(error, t) e[1] = 'other' get(t[1])`,
  'a closure from an earlier turn': `local f for _, k in ipairs(ARGV) do if f then f() end f = function() get(k) end end`,
  'recursion through pcall': `local function f() pcall(f) end f()`,
  'a command from ARGV': `call(ARGV[1], KEYS[1], ARGV[2])`,
  'a subcommand from ARGV': `call('OBJECT', ARGV[1], ARGV[2])`,
  'a command of a module': `call('GRAPH.COPY', KEYS[1], ARGV[1])`,
  'an option that may be STORE': `call('SORT', KEYS[1], ARGV[1], ARGV[2])`,
  'a count from ARGV': `call('ZUNION', ARGV[1], KEYS[1], KEYS[2], 'WITHSCORES')`,
  'a count of keys that a loop adds, before options': `local a = { #KEYS }
    for _, k in ipairs(KEYS) do a[#a + 1] = k end a[#a + 1] = 'WITHSCORES' call('ZUNION', unpack(a))`,
  'streams of unknown number': `call('XREAD', 'STREAMS', KEYS[1], unpack(ARGV))`,
  'pairs that a missing value puts out of step': `local a, values = {}, cjson.decode(ARGV[1])
    for i, key in ipairs(KEYS) do a[#a + 1] = key; a[#a + 1] = values[i] end call('MSET', unpack(a))`,
};

describe.each([
  ['safe', SAFE],
  ['unsafe', UNSAFE],
  ['unknown', UNKNOWN],
])('%s', (verdict, scripts) => {
  it.each(Object.entries(scripts))('%s', (_, source) => {
    const analysis = analyzeScript(PRELUDE + source);
    expect(analysis.verdict, JSON.stringify(analysis.findings)).toBe(verdict);
    expect(analysis.findings.filter(({ rule }) => rule === 'syntax-error' || rule === 'too-complex')).toEqual([]);
  });
});
