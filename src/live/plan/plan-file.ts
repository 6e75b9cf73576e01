/** A plan file is UTF-8 text with one rule on each line. Empty lines, and lines that start with #, are skipped. */
import { isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { UsageError } from '../../errors.js';
import { parseRule, type RenameRule } from './rule.js';

const MAX_BYTES = 256 * 1024;
const HEADER = '# New key names, one rule on each line: OLD=NEW. <name> is a part of a key, and {name} its hash tag.';

export async function readPlanFile(path: string): Promise<RenameRule[]> {
  const file = await stat(path).catch((error: Error) => {
    throw new UsageError(`The plan can't be read: ${error.message}`);
  });
  if (file.isDirectory())
    throw new UsageError(`The plan ${path} is a directory. Give a file with a rule on each line.`);
  if (file.size > MAX_BYTES) throw new UsageError(`${path} is over 256 KB, which is too large to be a plan.`);
  const bytes = await readFile(path);
  if (!isUtf8(bytes) || bytes.includes(0))
    throw new UsageError(`The plan ${path} is not UTF-8 text. Save it as UTF-8.`);
  return bytes
    .toString()
    .split(/\r\n?|\n/)
    .flatMap((text, index) => {
      const line = text.replace(/\s#\s.*/, '').trim();
      try {
        return line === '' || line.startsWith('#') ? [] : [parseRule(line)];
      } catch (error) {
        throw new UsageError(`${path}, line ${index + 1}: ${(error as Error).message}`);
      }
    });
}

export function formatPlanFile(rules: readonly string[]): string {
  return `${[HEADER, ...rules].join('\n')}\n`;
}
