import { stripVTControlCharacters } from 'node:util';
import { expect, it } from 'vitest';
import { formatFindings } from '../../src/tools/shared/findings-text.js';

const plain = (findings) => stripVTControlCharacters(formatFindings(findings));

it('groups findings by rule, errors first, and says a shared fix once', () => {
  const text = plain([
    { rule: 'slow', severity: 'warning', message: 'Slow.', fix: 'Batch.' },
    { rule: 'cross', severity: 'error', message: 'One.', fix: 'Tag.', file: 'a.ts', line: 3, keys: ['a', 'b'] },
    { rule: 'cross', severity: 'error', message: 'Two.', fix: 'Tag.', file: 'b.ts', line: 9, code: 'kv.del(a, b)' },
  ]);
  expect(text.split('\n')).toEqual([
    'error cross (2)',
    '  a.ts:3',
    '    One.',
    '    keys: a, b',
    '',
    '  b.ts:9',
    '    | kv.del(a, b)',
    '    Two.',
    '  fix: Tag.',
    '',
    'warning slow (1)',
    '  Slow.',
    '  fix: Batch.',
    '',
    '2 errors, 1 warning, 0 notes',
  ]);
});

it('keeps control characters in names and messages away from the terminal', () => {
  const text = formatFindings([{ rule: 'r', severity: 'note', message: '\x1b[2J', fix: '', keys: ['a\x1b[2J\nb'] }]);
  expect(text).not.toContain('\x1b[2J');
  expect(text).toContain('a\\x1b[2J\\x0ab');
});

it('says so when there is nothing', () => {
  expect(plain([])).toBe('No findings.');
});
