import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const SRC = fileURLToPath(new URL('../src', import.meta.url));
const ROWS = [
  ['cli', 'index.ts'],
  ['audit', 'live', 'report', 'dev'],
  ['saga', 'adapters', 'otel'],
  ['client'],
  ['operations'],
  ['cluster'],
  ['transport', 'commands', 'lua'],
  ['resp', 'keys', 'codecs', 'metadata'],
  ['errors.ts', 'diagnostics.ts', 'context.ts', 'files.ts'],
];

const rowOf = (file: string) => ROWS.findIndex((row) => row.includes(file.split(sep)[0] as string));
const files = readdirSync(SRC, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));

function importsOf(file: string) {
  const found = readFileSync(join(SRC, file), 'utf8').matchAll(/(?:from |import\()'(\.[^']*)\.js'/g);
  return [...found].map(([, path]) => join(dirname(file), `${path}.ts`));
}

it('has every source file in a layer', () => {
  expect(files.filter((file) => rowOf(file) < 0)).toEqual([]);
});

it('imports only down the layers', () => {
  const upward = files.flatMap((file) =>
    importsOf(file).flatMap((to) => (rowOf(to) < rowOf(file) ? `${file} → ${to}` : [])),
  );
  expect(upward).toEqual([]);
});

it("loads nothing of the command line or the tools with the package's main entry", () => {
  const loaded = new Set(['index.ts']);
  for (const file of loaded) for (const to of importsOf(file)) loaded.add(to);
  expect([...loaded].filter((file) => rowOf(file) < 2)).toEqual(['index.ts']);
});
