import { expect, it } from 'vitest';
import { runCli } from '../support/cli.js';
import { collect } from '../support/client.js';
import { useCopy } from './copy-support.js';

const pair = useCopy();
const KEYS = ['cart:{42}:items', 'page:a%20b', 'stock:7', 'stock:a}b'];

it.each([
  ['', ['db1:cart:{42}:items', 'db1:page:a%20b', 'stock:{7}', 'stock:{a}b}'], ['brace-in-id', 'unencoded-id']],
  [' <percent-encoded>', ['db1:cart:%7B42%7D:items', 'db1:page:a%2520b', 'stock:{7}', 'stock:{a%7Db}'], []],
])('gives every tool the same names and warnings for rules that end in %j', async (end, names, warnings) => {
  for (const key of KEYS) await pair.from.set(key, 1);
  const rules = ['--rename', `<k>=db1:<k>${end}`, '--rename', `stock:<s>=stock:{s}${end}`, '--format', 'json'];
  const input = KEYS.map((key) => `1700000000.000001 [0 10.0.0.1:5] "GET" "${key}"\n`).join('');
  const runs = await Promise.all([
    runCli(['rehearse', '--log', '-', ...rules], { input }),
    runCli(['inspect', pair.source.url, ...rules]),
    runCli(['copy', pair.source.url, pair.cluster.url, '--state', pair.stateFile, ...rules]),
  ]);
  for (const { code, stdout, stderr } of runs) {
    expect(code, stderr).toBe(0);
    const found = JSON.parse(stdout).findings.filter(({ rule }) => rule.endsWith('-id'));
    expect([...new Set(found.map(({ rule }) => rule))].sort()).toEqual(warnings);
    for (const { rule, keys } of found) if (rule === 'brace-in-id') expect(keys).toEqual(['stock:{a}b}']);
  }
  expect((await collect(pair.to.scan())).sort()).toEqual(names);
});
