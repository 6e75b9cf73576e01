import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { analyzeScript } from '../../src/lua/analyze.js';
import { randomScript } from './random-script.js';

const rulesOf = (source: string) => analyzeScript(source).findings.map(({ rule }) => rule);

describe('findings', () => {
  it('point at the argument, and say why it fails and what to write', () => {
    const [finding, ...others] = analyzeScript(
      "-- é\nredis.call('RENAME',\n  --[[😀é]] KEYS[1], KEYS[1] .. ':é')",
    ).findings;
    expect(others).toEqual([]);
    expect(finding).toMatchObject({ rule: 'built-key', severity: 'error', line: 3, column: 22 });
    expect(finding.message).toContain("RENAME's key in `KEYS[1] .. ':é'`");
    expect(finding.message).toContain('may be on another node');
    expect(finding.message).toContain(finding.fix);
  });

  it('hold no control characters of the script', () => {
    expect(analyzeScript("redis.call('GET', '\x1b[2J')").findings[0].message).toContain('\\x1b[2J');
  });

  it('place a syntax error', () => {
    expect(analyzeScript('#!lua\nlocal é = 1')).toMatchObject({
      verdict: 'unknown',
      readOnly: false,
      findings: [{ rule: 'syntax-error', line: 2, column: 7 }],
    });
  });

  it('have their parts as fields', () => {
    const [finding] = analyzeScript("redis.call('SET', KEYS[1], KEYS[2])").findings;
    expect(finding).toMatchObject({ keyIndex: 2, message: `${finding.problem} ${finding.fix}` });
  });

  it.each([
    ['key-as-value', "redis.call('SET', KEYS[1], KEYS[2])"],
    ['single-node-command', "return redis.call('KEYS', ARGV[1])"],
    ['single-node-command', "return redis.call('scan', 0)"],
    ['cross-slot-flag', '#!lua flags=no-writes,allow-cross-slot-keys\nreturn 1'],
    [
      'cross-slot-flag',
      "redis.register_function{ function_name = 'f', callback = function() end, flags = { 'allow-cross-slot-keys' } }",
    ],
    ['redirect-like-error', "return redis.error_reply('MOVED ' .. ARGV[1] .. ' elsewhere')"],
    ['redirect-like-error', "return redis.error_reply('NOREPLICAS here')"],
    ['redirect-like-error', "return { err = 'TRYAGAIN' }"],
    ['redirect-like-error', "error(string.format('ASK %d', 1))"],
  ])('warn of %s in %s, which stays safe', (rule, source) => {
    expect(analyzeScript(source)).toMatchObject({ verdict: 'safe', findings: [{ rule, severity: 'warning' }] });
  });

  it('leave alone an error that only shares letters with a redirect', () => {
    expect(rulesOf("return redis.error_reply('ASKED too often')")).toEqual([]);
  });
});

describe('the number of keys', () => {
  it.each([
    ['return 1', 0, 0, false],
    ["redis.call('RENAME', KEYS[1], KEYS[3])", 3, 3, false],
    ["local a, b = unpack(KEYS) redis.call('RENAME', a, b)", 2, 2, true],
    ["redis.call('DEL', unpack(KEYS))", 0, 0, true],
    ["for i = 1, #KEYS do redis.call('GET', KEYS[i]) end", 0, 0, true],
    ["redis.call('GET', KEYS[2] or KEYS[1])", 1, 2, false],
    ["redis.call('GET', KEYS[1]) if KEYS[2] then redis.call('GET', KEYS[2]) end", 1, 2, false],
    ["redis.call('GET', KEYS[1]) if #KEYS < 2 then return end redis.call('GET', KEYS[2])", 1, 2, false],
    ["redis.call('GET', KEYS[1]) if ARGV[1] == 'both' then redis.call('GET', KEYS[2]) end", 1, 2, false],
    ["if ARGV[1] == 'a' then redis.call('GET', KEYS[2]) else redis.call('DEL', KEYS[3]) end", 2, 3, false],
    [
      "if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then return end redis.call('DEL', KEYS[2])",
      2,
      2,
      false,
    ],
    ["if redis.call('GET', KEYS[1]) and KEYS[2] then redis.call('DEL', KEYS[2]) end", 1, 2, false],
    [
      "local n = 0 if ARGV[1] then n = redis.call('LLEN', KEYS[2]) end if n > 0 then redis.call('DEL', KEYS[2]) end",
      0,
      2,
      false,
    ],
    [
      "local n if ARGV[1] then n = redis.call('GET', KEYS[2]) end if n then redis.call('DEL', KEYS[2]) end",
      0,
      2,
      false,
    ],
    ["local function unused() redis.call('GET', KEYS[5]) end", 0, 0, false],
  ])('of %s', (source, keyCount, maxKeyIndex, dynamicKeys) => {
    expect(analyzeScript(source)).toMatchObject({ verdict: 'safe', keyCount, maxKeyIndex, dynamicKeys });
  });
});

it.each([
  ["return { redis.call('TIME'), redis.call('HGETALL', KEYS[1]) }", true],
  ["redis.call(ARGV[1] == 'peek' and 'GET' or 'GETDEL', KEYS[1])", false],
  ["redis.call('PUBLISH', 'news', 1)", false],
  ["redis.call('PFCOUNT', KEYS[1])", false],
  ['redis.call(ARGV[1], KEYS[1])', false],
  ['#!lua flags=no-writes\nredis.call(ARGV[1], KEYS[1])', true],
])('tells whether %s is read-only', (source, readOnly) => {
  expect(analyzeScript(source).readOnly).toBe(readOnly);
});

it("describes each of a library's functions", () => {
  const analysis = analyzeScript(`#!lua name=shelf
    local function move(keys) return redis.call('RENAME', keys[1], keys[2]) end
    redis.register_function('move', move)
    redis.register_function('peek', function(keys) return redis.call('GET', keys[1]) end)
    redis.register_function{ function_name = 'dry', callback = move, flags = { 'no-writes' } }`);
  expect(analysis).toMatchObject({
    verdict: 'safe',
    library: 'shelf',
    readOnly: false,
    functions: [
      { name: 'move', keyCount: 2, readOnly: false },
      { name: 'peek', keyCount: 1, readOnly: true },
      { name: 'dry', keyCount: 2, readOnly: true },
    ],
  });
});

describe('limits', () => {
  const doubling = Array.from({ length: 40 }, (_, i) => `local function f${i + 1}() f${i}() f${i}() end`).join('\n');

  it.each([
    ['size', `-- ${'x'.repeat(1024 * 1024)}`],
    ['nested parentheses', `return ${'('.repeat(100_000)}1${')'.repeat(100_000)}`],
    ['nested blocks', `${'do '.repeat(500)}${'end '.repeat(500)}`],
    ['a chain of operators', `return 1${' + 1'.repeat(50_000)}`],
    ['locals', 'local a = 1\n'.repeat(3000)],
    ['calls that double at each level', `local function f0() end\n${doubling}\nf40()`],
  ])('refuse a script for %s', (_, source) => {
    expect(analyzeScript(source)).toMatchObject({ verdict: 'unknown', findings: [{ rule: 'too-complex' }] });
  });

  it('admit 10,000 lines', () => {
    const line = "if redis.call('GET', KEYS[1]) then redis.call('DEL', unpack({ KEYS[1], KEYS[2] })) end\n";
    expect(rulesOf(line.repeat(10_000))).toEqual([]);
  });
});

describe('any text gets a verdict', () => {
  it('also as the first that a process parses', () => {
    const program = `import { analyzeScript } from './src/lua/analyze.ts';
      console.log(analyzeScript(process.argv[1]).findings[0].rule)`;
    const args = ['--import', 'tsx', '--input-type=module', '-e', program, '@include "x"'];
    expect(execFileSync(process.execPath, args, { encoding: 'utf8' })).toBe('syntax-error\n');
  });

  it('also a script with pieces put in or cut out', () => {
    const pieces = '$ { } @ \\ " [[ ]] --[=[ ... \0 é \ud800 #! break; 0x 1e 1e999 -1 4294967297 ( ) , nil'.split(' ');
    const edit = fc.tuple(fc.nat(), fc.nat(8), fc.constantFrom('', ...pieces));
    fc.assert(
      fc.property(fc.nat(), fc.array(edit, { minLength: 1, maxLength: 2 }), (seed, edits) => {
        const source = edits.reduce((text, [place, cut, piece]) => {
          const at = place % (text.length + 1);
          return text.slice(0, at) + piece + text.slice(at + cut);
        }, randomScript(seed));
        for (const { line, column } of analyzeScript(source).findings) expect(line * column).toBeGreaterThan(0);
      }),
      { seed: 1, numRuns: Number(process.env.SLOTWISE_LUA_SCRIPTS ?? 800) },
    );
  });
});

it('refuses a source that is not a string', () => {
  expect(() => analyzeScript(Buffer.from('return 1') as never)).toThrow('must be a string');
});

it('gives a verdict that does not depend on the scripts before it', () => {
  analyzeScript(Array.from({ length: 1100 }, (_, i) => `do local member = redis.misspelt${i} end`).join('\n'));
  expect(rulesOf('local convert for i = 1, 3 do convert = math.tanh end')).toEqual([]);
});
