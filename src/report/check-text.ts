import colors from 'picocolors';
import { printable } from '../keys/display.js';
import type { Answer } from '../live/check/checklist.js';
import type { CheckResult } from '../live/check/judge.js';
import { verdictOn } from './check-page.js';
import { formatFindings } from './findings-text.js';
import { planSections } from './rehearse-text.js';

const PAINT = { pass: colors.green, fail: colors.red, 'not checked': colors.yellow, warn: colors.yellow };

function formatAnswer({ number, title, status, evidence }: Answer): string {
  const heading = `${PAINT[status](status.padEnd(11))} ${String(number).padStart(2)}. ${colors.bold(title)}`;
  return [heading, ...evidence.map((sentence) => `${' '.repeat(16)}${printable(sentence)}`)].join('\n');
}

/** The verdict comes last, where a terminal leaves it in sight. */
export function formatCheck(result: CheckResult): string {
  const { status, headline, detail } = verdictOn(result);
  return [
    formatFindings(result.findings),
    ...(result.rehearsal ? planSections(result.rehearsal) : []),
    result.checklist.map(formatAnswer).join('\n'),
    `${colors.bold(PAINT[status](`${headline}.`))} ${detail}`,
  ].join('\n\n');
}
