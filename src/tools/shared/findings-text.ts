import colors from 'picocolors';
import { displayKey, printable } from '../../base/display.js';
import { groupBy } from '../../base/maps.js';
import { type Finding, SEVERITIES, type Severity } from './finding.js';
import { formatCount } from './units.js';

/** A finding may quote the source line, or the command, that it is about. */
type Shown = Finding & {
  readonly code?: string;
  readonly details?: readonly (readonly [label: string, text: string])[];
};

const PAINT: Record<Severity, (text: string) => string> = {
  error: colors.red,
  warning: colors.yellow,
  note: colors.cyan,
};

/** `1 error`, `2 errors`. */
export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few: `a, b, and 3 more`. `unlisted` are those that `items` lacks already. */
export function listed(items: readonly (string | number)[], most = 8, unlisted = 0): string {
  const more = Math.max(0, items.length - most) + unlisted;
  return items.slice(0, most).join(', ') + (more > 0 ? `, and ${more} more` : '');
}

function lines(text: string, indent: string): string {
  return text.split('\n').map(printable).join(`\n${indent}`);
}

function formatFix(fix: string): string {
  return `  ${colors.green('fix:')} ${lines(fix, '       ')}`;
}

function formatFinding({ file, line, code, message, keys, moreKeys, details = [] }: Shown): string[] {
  const place = file === undefined ? undefined : printable(line === undefined ? file : `${file}:${line}`);
  const indent = place === undefined ? '  ' : '    ';
  return [
    ...(place === undefined ? [] : [`  ${colors.underline(place)}`]),
    ...(code ? [`${indent}${colors.dim(`| ${printable(code)}`)}`] : []),
    `${indent}${lines(message, indent)}`,
    ...(keys?.length ? [`${indent}${colors.dim('keys:')} ${listed(keys.map(displayKey), 8, moreKeys)}`] : []),
    ...details.map(([label, text]) => `${indent}${colors.dim(`${label}:`)} ${printable(text)}`),
  ];
}

function formatGroup(severity: Severity, rule: string, group: readonly Shown[]): string {
  const heading = `${colors.bold(`${PAINT[severity](severity)} ${printable(rule)}`)} (${group.length})`;
  const entries = group.map((finding, index) => {
    // A fix that neighbours share is said once, after the last of them.
    const fix = finding.fix === group[index + 1]?.fix ? [] : [formatFix(finding.fix)];
    return [...formatFinding(finding), ...fix].join('\n');
  });
  return `${heading}\n${entries.join('\n\n')}`;
}

/**
 * Findings for a terminal: errors first, grouped by rule, in the given order within a rule, and a last line that counts
 * them. The text has no final newline, and is coloured only where standard output takes colour.
 */
export function formatFindings(findings: readonly Shown[]): string {
  if (findings.length === 0) return colors.green('No findings.');
  const groups: string[] = [];
  const totals: string[] = [];
  for (const severity of SEVERITIES) {
    const alike = findings.filter((finding) => finding.severity === severity);
    for (const [rule, group] of groupBy(alike, ({ rule }) => rule)) groups.push(formatGroup(severity, rule, group));
    const total = counted(alike.length, severity);
    totals.push(alike.length > 0 ? PAINT[severity](total) : total);
  }
  return [...groups, totals.join(', ')].join('\n\n');
}
