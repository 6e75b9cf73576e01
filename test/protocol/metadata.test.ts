import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type LocalServer, startServer } from '../../src/dev/index.js';
import type { CommandInfo } from '../../src/protocol/commands/command-info.js';
import { keyPositions, OPTION_GRAMMARS, writtenKeyPositions } from '../../src/protocol/commands/key-positions.js';
import { allCommands, lookupCommand } from '../../src/protocol/commands/lookup.js';
import { parseCommandEntry } from '../../src/protocol/commands/parse-entry.js';

let server: LocalServer;
let served: CommandInfo[];

beforeAll(async () => {
  server = await startServer();
  served = (await server.call<unknown[]>('COMMAND')).flatMap(parseCommandEntry);
});

afterAll(() => server?.[Symbol.asyncDispose]());

function keysOf(argv: readonly unknown[], find = keyPositions) {
  return find(lookupCommand(String(argv[0]), argv[1]), argv).map((position) => argv[position]);
}

describe('lookupCommand', () => {
  it('takes any case', () => {
    expect(lookupCommand('GET')).toMatchObject({ name: 'get', readOnly: true, write: false, soleKey: 1 });
    expect(lookupCommand('bLPop')).toMatchObject({ name: 'blpop', blocking: true, write: true, soleKey: 0 });
    expect(lookupCommand('DBSIZE')).toMatchObject({ request: 'all_shards', response: 'agg_sum' });
  });

  it('finds a subcommand given as text or bytes, and otherwise its container', () => {
    expect(lookupCommand('OBJECT', 'Freq')).toMatchObject({ name: 'object|freq', soleKey: 2 });
    expect(lookupCommand('xinfo', Buffer.from('STREAM')).name).toBe('xinfo|stream');
    expect(lookupCommand('OBJECT', 'nope')).toMatchObject({ name: 'object', container: true });
    expect(lookupCommand('OBJECT').name).toBe('object');
  });

  it.each(['NOPE', 'constructor', 'object|freq', ''])('knows no command "%s"', (name) => {
    expect(lookupCommand(name)).toBeUndefined();
  });
});

describe('the table', () => {
  it("agrees with the server's own on keys and on what is read-only", () => {
    const facts = ({ name, readOnly, write, soleKey, keySpecs }: CommandInfo) => ({
      name,
      readOnly,
      write,
      soleKey,
      keySpecs,
    });
    const table = new Map(allCommands().map((info) => [info.name, info]));
    // A server may be newer than the table, or have modules.
    const shared = served.filter(({ name }) => table.has(name));
    expect(shared.length).toBeGreaterThan(350);
    expect(shared.map(({ name }) => facts(table.get(name)))).toEqual(shared.map(facts));
  });

  it('has a grammar for every command whose keys follow a keyword', () => {
    const byKeyword = allCommands().filter((info) => info.keySpecs.some((spec) => 'keyword' in spec.start));
    expect([...OPTION_GRAMMARS.keys()]).toEqual(expect.arrayContaining(byKeyword.map(({ name }) => name)));
  });
});

describe('keyPositions', () => {
  it('agrees with COMMAND GETKEYS on every command with keys', async () => {
    const keyed = served.filter(
      (info) => info.keySpecs.some((spec) => !spec.notKey) && !OPTION_GRAMMARS.has(info.name),
    );
    expect(keyed.length).toBeGreaterThan(150);
    for (const info of keyed) {
      const argv = info.name.split('|');
      while (argv.length < (info.arity > 0 ? info.arity : 9)) argv.push(`a${argv.length}`);
      for (const { start, run } of info.keySpecs) if ('countAt' in run && 'index' in start) argv[start.index] = '2';
      const keys = keyPositions(info, argv).map((position) => argv[position]);
      expect(keys, info.name).toEqual(await server.call('COMMAND', 'GETKEYS', ...argv));
    }
  });

  it.each([
    'SORT a',
    'SORT a BY store LIMIT 0 1 GET store store b',
    'SORT a STORE b STORE c',
    'SORT_RO a BY nosort',
    'GEORADIUS a 0 0 1 km COUNT 1 STORE b',
    'GEORADIUSBYMEMBER a store 1 km STOREDIST b',
    'XREAD COUNT 1 streams a streams 0 0',
    'XREADGROUP GROUP STREAMS STREAMS STREAMS a b > >',
    'MIGRATE host 1 a 0 5 AUTH keys',
    'MIGRATE host 1  0 5 COPY AUTH2 user secret KEYS a b',
  ])('agrees with COMMAND GETKEYS on %s', async (command) => {
    const argv = command.split(' ');
    expect(keysOf(argv)).toEqual(await server.call('COMMAND', 'GETKEYS', ...argv));
  });

  // Here COMMAND GETKEYS takes an operand for a keyword, which the command itself does not.
  it.each([
    ['XREADGROUP COUNT 1 GROUP streams c STREAMS a >', ['a']],
    ['MIGRATE host 1  0 5 KEYS a keys b', ['a', 'keys', 'b']],
    ['GEORADIUS a 0 0 1 km STORE b STORE c', ['a', 'c']],
  ])('reads the options of %s as the command does', (command, keys) => {
    expect(keysOf(command.split(' '))).toEqual(keys);
  });

  it('takes counts and keywords as numbers or bytes', () => {
    expect(keysOf(['ZUNIONSTORE', 'd', 2, 'a', 'b', 'WEIGHTS', 1, 2])).toEqual(['d', 'a', 'b']);
    expect(keysOf(['EVAL', '', Buffer.from('1'), 'a', 'b'])).toEqual(['a']);
    expect(keysOf(['XREAD', new TextEncoder().encode('streams'), 'a', 0])).toEqual(['a']);
  });

  it.each([0, -1, 3, 1.5, '', 'x', '1e0', 1e30])('finds no keys for the count "%s"', (count) => {
    expect(keysOf(['EVAL', '', count, 'a', 'b'])).toEqual([]);
  });

  it('gives no position past the end of a short command', () => {
    for (const info of allCommands()) expect(keyPositions(info, info.name.split('|')), info.name).toEqual([]);
  });

  it('includes a shard channel', () => {
    expect(keysOf(['SPUBLISH', 'news', 'hello'])).toEqual(['news']);
  });

  it('takes a million keys', () => {
    expect(keyPositions(lookupCommand('DEL'), new Array(1_000_001).fill('k')).length).toBe(1_000_000);
  });
});

it.each([
  ['GET a', []],
  ['SUNIONSTORE d a b', ['d']],
  ['RENAME a b', ['a', 'b']],
  ['SORT a STORE b', ['b']],
  ['GEORADIUS a 0 0 1 km', []],
  ['XREAD STREAMS a 0', []],
  ['XREADGROUP GROUP g c STREAMS a >', ['a']],
  ['EVAL s 1 a', ['a']],
  ['EVAL_RO s 1 a', []],
  ['SPUBLISH news hello', []],
])('finds the keys that %s writes', (command, keys) => {
  expect(keysOf(command.split(' '), writtenKeyPositions)).toEqual(keys);
});

describe('parseCommandEntry', () => {
  it('gives nothing for a command that the server lacks', async () => {
    expect((await server.call<unknown[]>('COMMAND', 'INFO', 'nope')).flatMap(parseCommandEntry)).toEqual([]);
  });

  it('falls back on first, last and step', () => {
    const [info] = parseCommandEntry(['DOC.MSET', -4, ['write', 'module'], 1, -1, 3, [], [], [], []]);
    expect(info).toMatchObject({ name: 'doc.mset', write: true, soleKey: 0 });
    expect(writtenKeyPositions(info, ['DOC.MSET', 'a', '$', 1, 'b', '$', 2])).toEqual([1, 4]);
  });
});
