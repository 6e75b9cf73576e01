import { writeFile } from 'node:fs/promises';
import { UsageError } from '../errors.js';
import { readText } from '../files.js';
import type { AuditFinding } from '../report/audit-result.js';

/** A finding without its line, so that it is recognized after the code around it has moved. */
type Entry = Pick<AuditFinding, 'rule' | 'file' | 'code'>;

function idOf({ rule, file, code }: Entry): string {
  return JSON.stringify([rule, file, String(code).replace(/\s/g, '')]);
}

export async function writeBaseline(path: string, findings: readonly AuditFinding[]): Promise<void> {
  const entries = findings.map(({ rule, file, code }): Entry => ({ rule, file, code }));
  await writeFile(path, `${JSON.stringify({ findings: entries }, undefined, 2)}\n`);
}

function readBaseline(path: string): string[] {
  try {
    const { findings } = JSON.parse(readText(path)) as { findings: Entry[] };
    return findings.map(idOf);
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    const problem = isMissing ? 'does not exist' : 'is not a baseline that slotwise wrote';
    throw new UsageError(`The baseline ${path} ${problem}. Write it with --update-baseline.`, 'INVALID_OPTION', {
      cause: error,
    });
  }
}

/** The findings that the baseline lacks. Each entry excuses one, so a copy of a known mistake is new. */
export function withoutBaseline(path: string, findings: readonly AuditFinding[]): AuditFinding[] {
  const left = new Map<string, number>();
  for (const id of readBaseline(path)) left.set(id, (left.get(id) ?? 0) + 1);
  return findings.filter((finding) => {
    const count = left.get(idOf(finding)) ?? 0;
    left.set(idOf(finding), count - 1);
    return count <= 0;
  });
}
