import { afterAll, beforeAll, expect, it } from 'vitest';
import { type LocalServer, startServer } from '../../src/dev/index.js';
import { analyzeScript } from '../../src/lua/analyze.js';
import { keyPositions } from '../../src/protocol/commands/key-positions.js';
import { lookupCommand } from '../../src/protocol/commands/lookup.js';
import { NodeClient } from '../../src/transport/node-client.js';
import { KEYS, randomScript } from './random-script.js';

const SCRIPTS = Number(process.env.SLOTWISE_LUA_SCRIPTS ?? 800);
const ARGUMENTS = [
  ['yes', 'yes', 'yes', 'yes'],
  ['x', 'STORE', 'no', 'no'],
  ['y', 'yes', 'no', 'yes'],
];

let server: LocalServer;
let monitor: NodeClient;
let seen: string[][] = [];
let caughtUp = () => {};

beforeAll(async () => {
  server = await startServer();
  monitor = await NodeClient.open(server, {
    onPush([line]) {
      const text = String(line);
      if (text.includes(' [0 lua] ')) seen.push([...text.matchAll(/"([^"]*)"/g)].map((match) => match[1]));
      else if (text.endsWith('"ECHO" "done"')) caughtUp();
    },
  });
  await monitor.call(['MONITOR']);
});

afterAll(async () => {
  monitor?.close();
  await server?.[Symbol.asyncDispose]();
});

/** The commands that the script runs, over all the sets of arguments. */
async function commandsOf(source: string) {
  seen = [];
  const done = new Promise<void>((resolve) => {
    caughtUp = resolve;
  });
  const runs = ARGUMENTS.map((args) => server.call('EVAL', source, KEYS.length, ...KEYS, ...args));
  for (const run of await Promise.allSettled(runs)) {
    if (run.status === 'rejected') expect(run.reason.message, source).not.toContain('compiling');
  }
  await Promise.all([server.call('ECHO', 'done'), done]);
  return seen.map((argv) => ({ argv, info: lookupCommand(argv[0]) }));
}

it('calls no random script safe that touches an undeclared key, nor read-only one that writes', {
  timeout: SCRIPTS * 100,
}, async () => {
  const counts = { safeAndTouchingKeys: 0, straying: 0 };
  for (let seed = 1; seed <= SCRIPTS; seed++) {
    const source = randomScript(seed);
    const { verdict, readOnly, findings } = analyzeScript(source);
    const commands = await commandsOf(source);
    const touched = commands.flatMap(({ argv, info }) => keyPositions(info, argv).map((position) => argv[position]));
    const strays = touched.filter((key) => !KEYS.includes(key));
    const context = `seed ${seed}:\n${source}`;
    expect(
      findings.map((finding) => finding.rule),
      context,
    ).not.toContain('syntax-error');
    if (verdict === 'safe') expect(strays, context).toEqual([]);
    if (readOnly)
      expect(
        commands.filter(({ info }) => info.write),
        context,
      ).toEqual([]);
    if (verdict === 'safe' && touched.length > 0) counts.safeAndTouchingKeys++;
    if (strays.length > 0) counts.straying++;
  }
  // Without plenty of both kinds, the test would show nothing.
  expect(counts.safeAndTouchingKeys).toBeGreaterThan(SCRIPTS / 10);
  expect(counts.straying).toBeGreaterThan(SCRIPTS / 10);
});

// A verdict rests on a script's few commands. Probing all that it leaves behind finds far rarer mistakes.
it('objects to every expression that turns out not to be a declared key', { timeout: SCRIPTS * 100 }, async () => {
  const places = [
    'a',
    'b',
    'c',
    'box.x',
    'box.yes',
    ...['t', 'u', 'box.list', 'KEYS'].flatMap((t) => [1, 2, 3, `#${t}`].map((i) => `${t}[${i}]`)),
  ];
  let strays = 0;
  for (let seed = 1; seed <= SCRIPTS; seed++) {
    const body = randomScript(-seed).split('\n');
    const probes = places.map((place, i) => `;redis.pcall('HEXISTS', ${place}, ${body.length + i + 1})`);
    const source = [...body, ...probes].join('\n');
    const { findings } = analyzeScript(source);
    if (findings.some(({ rule }) => rule === 'unknown-code' || rule === 'too-complex')) continue;
    const blamed = findings.filter(({ rule }) => rule.endsWith('-key')).map(({ line }) => String(line));
    for (const { argv } of await commandsOf(source)) {
      if (argv[0] !== 'HEXISTS' || KEYS.includes(argv[1])) continue;
      expect(blamed, `seed ${-seed}:\n${source}`).toContain(argv[2]);
      strays++;
    }
  }
  expect(strays).toBeGreaterThan(SCRIPTS);
});

const TWO_TO_32_PLUS_1 = [
  'local n = 4294967297',
  "local n = '4294967297'",
  'local n = -4294967295',
  'local n = 65536 * 65536 + 1',
  'local n = #KEYS * 0 + 1 + #ARGV * 32768 * 32768',
  'local n = 2 for _ = 1, 31 do n = n + n end n = n + 1',
  'local n = 2 for _ = 1, 31 do n = n * 2 end n = n + 1',
  'local n = 4097 for _ = 2, 1048576 do n = n + 4096 end',
  'local n = 2 for i = 65537, 4294967297, 65536 do n = i end',
  'local n = 2 for i in pairs({ [4294967296] = true }) do n = i + 1 end',
];

it.each([
  "redis.call('GET', (unpack({ ARGV[1], KEYS[1] }, n)))",
  "redis.call('GET', (select(n, ARGV[1], KEYS[1])))",
  "redis.call('GET', table.remove({ ARGV[1], KEYS[1] }, n))",
  "local t = { KEYS[1] } table.insert(t, n, ARGV[1]) redis.call('GET', t[1])",
  "local t = { KEYS[1], ARGV[1] } table.remove(t, n) redis.call('GET', t[1])",
  "local step = ipairs({}) local _, key = step({ KEYS[1], ARGV[1], KEYS[1] }, n) redis.call('GET', key)",
])('knows that Lua cuts n to a C int in %s', async (use) => {
  for (const start of TWO_TO_32_PLUS_1) {
    const source = `${start} ${use}`;
    expect((await commandsOf(source))[0]?.argv, source).toEqual(['GET', 'yes']);
    expect(analyzeScript(source).verdict, source).not.toBe('safe');
  }
});
