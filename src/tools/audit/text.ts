import colors from 'picocolors';
import { printable } from '../../base/display.js';
import { counted, formatFindings, listed } from '../shared/findings-text.js';
import { formatCount } from '../shared/units.js';
import type { AuditFinding, AuditResult, AuditSummary, PlanPlace, PlanUse, SettingsBlock } from './result.js';
import { describeUnseen } from './unseen.js';

const MAX_LISTED = 5;

function whatWasRead(summary: AuditSummary): (readonly [string, string])[] {
  const { files, drivers, clients, callSites, multiKeySites, scriptCalls, scriptsAnalysed, suppressed, inBaseline } =
    summary;
  const { asides = 0 } = summary;
  const ifAny = (count: number, text: string): string[] => (count > 0 ? [text] : []);
  const leftOut = [
    ...ifAny(files.testsLeftOut, counted(files.testsLeftOut, 'test file')),
    ...ifAny(files.otherLanguages, `${counted(files.otherLanguages, 'file')} in other languages`),
    ...ifAny(files.unread, counted(files.unread, 'unreadable file')),
    ...ifAny(summary.uncalledWrappers, `${counted(summary.uncalledWrappers, 'call')} in wrappers without callers`),
    ...ifAny(asides, `${counted(asides, 'finding')} on what costs the same on one server (--all)`),
    ...ifAny(suppressed, `${counted(suppressed, 'finding')} suppressed`),
    ...ifAny(inBaseline, `${counted(inBaseline, 'finding')} in the baseline`),
  ];
  const made = clients.map(({ cluster, file, line }) => `${file}:${line} (${cluster ? 'cluster' : 'standalone'})`);
  const { safe, broken, atRisk, undecided } = callSites;
  const sites = `${safe} safe, ${broken} broken, ${atRisk} at risk, ${undecided} undecided; ${multiKeySites} with several keys`;
  return [
    ['Files', `${formatCount(files.read)} read, ${formatCount(files.parsed)} parsed`],
    ['Drivers', drivers.join(', ')],
    ['Clients', printable(listed(made, MAX_LISTED))],
    ['Settings', printable(listed(summary.configurationFiles, MAX_LISTED))],
    ['Call sites', summary.usesRedis ? sites : ''],
    [
      'Scripts',
      scriptsAnalysed + scriptCalls > 0 ? `${scriptsAnalysed} analysed, ${counted(scriptCalls, 'call')}` : '',
    ],
    ...summary.unseen.map((each, index) => [index === 0 ? 'Not seen' : '', printable(describeUnseen(each))] as const),
    ['Left out', leftOut.join(', ')],
  ];
}

function withDetails(finding: AuditFinding): AuditFinding & { details: (readonly [string, string])[] } {
  const { proxy, severity, places = [] } = finding;
  const others = places.map(({ file, line }) => `${file}:${line}`);
  const details = [
    ['also at', listed(others)],
    ['proxy', severity === 'error' && proxy ? proxy.text : ''],
  ] as const;
  return { ...finding, details: details.filter(([, text]) => text !== '') };
}

function formatSettings({ file, text, conditions, bean }: SettingsBlock): string {
  const provided = conditions.length > 0 ? `, if ${conditions.join(', and ')}` : '';
  const heading = colors.bold(printable(`Paste at the end of ${file}${provided}:`));
  const code = bean ? [colors.bold('And into a @Configuration class:'), bean] : [];
  return [heading, ...text.split('\n').map(printable), ...code].join('\n');
}

function planSection<T extends PlanPlace>(title: string, places: readonly T[], say: (place: T) => string): string[] {
  if (places.length === 0) return [];
  const rows = places.map(
    (each) => `  ${each.file}:${each.line}  ${say(each)}${each.certain ? '' : ' (if its start is that of the rule)'}`,
  );
  return [[`${colors.bold(title)} (${places.length})`, ...rows.map(printable)].join('\n')];
}

function formatPlan({ oldNames, scans, nearMisses, newNames, unknownNames, unusedRules }: PlanUse): string[] {
  const unknown = listed(
    unknownNames.map(({ file, line }) => `${file}:${line}`),
    MAX_LISTED,
  );
  const rest = [
    `The plan's new names are built in ${counted(newNames.length, 'place')}, and its old ones in ${oldNames.length}.`,
    ...(unknown ? [`The names could not be worked out at ${unknown}.`] : []),
    ...unusedRules.map((rule) => `No code was seen to use the keys of ${rule}`),
  ];
  return [
    ...planSection('Names that the plan renames', oldNames, ({ name, planned }) => `${name} becomes ${planned}`),
    ...planSection(
      'Patterns that scan for them',
      scans,
      ({ name, planned, findsNewName }) => `${name} ${findsNewName ? 'will give' : "won't find"} ${planned}`,
    ),
    ...planSection(
      "Names that are almost the plan's",
      nearMisses,
      ({ name, planned }) => `${name}, but the plan writes ${planned}`,
    ),
    rest.map(printable).join('\n'),
  ];
}

/** The findings, how the code agrees with the plan, and then what was read. */
export function formatAudit({ findings, summary, settings, plan }: AuditResult): string {
  const rows = whatWasRead(summary).flatMap(([label, text]) => (text ? `${colors.bold(label.padEnd(11))}${text}` : []));
  const nothing = 'No use of Redis was found: no client, call, script or setting. Is this the right path?';
  const parts = [
    summary.usesRedis || findings.length > 0 ? formatFindings(findings.map(withDetails)) : '',
    ...settings.map(formatSettings),
    ...(plan ? formatPlan(plan) : []),
    summary.usesRedis ? '' : nothing,
    rows.join('\n'),
  ];
  return parts.filter(Boolean).join('\n\n');
}
