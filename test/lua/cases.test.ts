import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { analyzeScript } from '../../src/lua/analyze.js';

const directory = new URL('cases/', import.meta.url);

// A case states its verdict as `-- expect: VERDICT`, and marks each line that has an error with `-- <- RULE`.
describe.each(readdirSync(directory))('%s', (file) => {
  const source = readFileSync(new URL(file, directory), 'utf8');

  it('gets its verdict, with errors on the marked lines alone', () => {
    const { verdict, findings } = analyzeScript(source);
    const marked = source.split('\n').flatMap((text, i) => /-- <- (\S+)/.exec(text)?.[1]?.concat(` ${i + 1}`) ?? []);
    expect(findings.filter((f) => f.severity === 'error').map((f) => `${f.rule} ${f.line}`)).toEqual(marked);
    expect(verdict).toBe(/-- expect: (\w+)/.exec(source)?.[1]);
  });

  it('gets the same result with a byte order mark and CRLF', () => {
    expect(analyzeScript(`\uFEFF${source.replaceAll('\n', '\r\n')}`)).toEqual(analyzeScript(source));
  });
});
