import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { SlotSurvey } from '../../src/tools/slot/survey.js';
import { runCli } from '../support/cli.js';

async function slots(args: string[], input: string | Buffer = '') {
  const { code, stdout, stderr } = await runCli(['slot', '--format', 'json', ...args], { input });
  expect([code, stderr]).toEqual([0, '']);
  return JSON.parse(stdout);
}

function rulesFor(keys: (string | Buffer)[]) {
  const survey = new SlotSurvey(3);
  for (const key of keys) survey.place(key);
  return survey.spread().findings.map((finding) => finding.rule);
}

it('gives the slot, tag and shard of each key, and their spread', async () => {
  expect(await slots(['foo', '}a{b}', '--shards', '2'])).toEqual({
    keys: [
      { key: 'foo', slot: 12182, tag: null, shard: 1 },
      { key: '}a{b}', slot: 3300, tag: 'b', shard: 0 },
    ],
    total: 2,
    slots: 2,
    shards: [
      { shard: 0, from: 0, to: 8191, keys: 1 },
      { shard: 1, from: 8192, to: 16383, keys: 1 },
    ],
    findings: [],
  });
});

it('says when keys can be used together, and keeps control characters out of the terminal', async () => {
  const { stdout } = await runCli(['slot', '{a}1', '{a}\x1b[2J']);
  expect(stdout).toMatch(/15495 +2 +\{a\} +\{a\}\\x1b\[2J\n/);
  expect(stdout).toContain('2 keys in 1 slot, so one command');
});

it('reads a file as Windows saves it, and keys that are not text', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'slotwise-slot-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(
    join(folder, 'keys.txt'),
    Buffer.concat([Buffer.from('\ufefffoo\r\n \r\né\r\n'), Buffer.from([0xff, 0, 0xfe])]),
  );
  const { keys } = await slots(['--file', join(folder, 'keys.txt')]);
  expect(keys.map(({ key, slot }) => [key, slot])).toEqual([
    ['foo', 12182],
    ['é', 10180],
    ['\\xff\\x00\\xfe', 434],
  ]);
});

it('reads standard input of many chunks', async () => {
  const names = Array.from({ length: 20_000 }, (_, n) => `é:${n}`);
  expect((await slots([], names.join('\n'))).keys.map(({ key }) => key)).toEqual(names);
});

it.each([
  [[], '', /No keys were given/],
  [['--file', 'no-such.txt'], '', /key list no-such.txt can't be read/],
  [[], 'x'.repeat(2_000_000), /over 1 MB/],
  [['a', '--shards', '0'], '', /from 1 to 16,384/],
])('names the cause when it can not run (%#)', async (args, input, message) => {
  expect(await runCli(['slot', ...args], { input })).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(message),
  });
});

it.each([
  ['a{}{b}', 'empty-hash-tag'],
  ['a{b', 'unclosed-tag'],
  ['{{a}}', 'nested-braces'],
  ['{a}{b}', 'several-tags'],
  ['cart:{undefined}', 'unfilled-placeholder'],
  ['cart:{ 1}', 'padded-key'],
  ['1) "cart:1"', 'quoted-key'],
  [Buffer.from('aced00057400026869', 'hex'), 'jdk-keys'],
])('explains %s', (key, rule) => {
  expect(rulesFor([key, 'cart:{1}:items', 'plain'])).toEqual([rule]);
});

it('warns of a tag that many keys share, and not of one that takes many values', () => {
  const ids = Array.from({ length: 200 }, (_, n) => n);
  expect(rulesFor(ids.map((id) => `{mall}:${id}`))).toEqual(['hot-tag']);
  expect(rulesFor(ids.map((id) => `mall:{${id}}`))).toEqual([]);
});
