/** The items on calls with several keys and on scripts, which source code and traffic answer. */
import type { AuditSummary } from '../../audit/result.js';
import { counted } from '../../shared/findings-text.js';
import {
  bySeverity,
  citing,
  counts,
  type Evidence,
  enoughTraffic,
  type Found,
  isError,
  isSure,
  type Opinion,
  opinion,
  wholeTraffic,
  withRule,
} from '../evidence.js';

const CROSSINGS = ['cross-slot-command', 'cross-slot-transaction', 'cross-slot-script'] as const;

const needsSaga = ({ remedy }: Found<'audit' | 'rehearse'>): boolean => remedy === 'saga';

export function callSites({ callSites }: AuditSummary): number {
  return callSites.safe + callSites.broken + callSites.atRisk + callSites.undecided;
}

/** Once such code is accepted, the item on what was read says so. */
function unreadCode(evidence: Evidence): Opinion[] {
  return citing('doubt', withRule(evidence, 'audit', 'unresolved-call', 'unread-file').filter(counts));
}

/** Behind the proxy, the traffic is that of the application which will run, so what it lacks counts too. */
function absent(evidence: Evidence, what: string): Opinion[] {
  const totals = evidence.road === 'proxy' ? enoughTraffic(evidence)?.totals : undefined;
  return totals ? opinion('for', 'rehearse', `None of ${counted(totals.commands, 'command')} ${what}.`) : [];
}

function noneCrosses(evidence: Evidence, conclusion: string): Opinion[] {
  const summary = evidence.audit?.summary;
  const totals = wholeTraffic(evidence)?.totals;
  const opinions = [...unreadCode(evidence), ...citing('doubt', withRule(evidence, 'rehearse', 'unknown-command'))];
  if (summary !== undefined && callSites(summary) > 0) {
    const sites = `${counted(callSites(summary), 'call site')}, ${summary.multiKeySites} with several keys`;
    opinions.push(...opinion('for', 'audit', `Of ${sites}, ${conclusion}.`));
  }
  if (totals === undefined || totals.multiKey === 0) return [...opinions, ...absent(evidence, 'has several keys')];
  const seen = `${counted(totals.multiKey, 'operation')} with several keys${totals.resolved > 0 ? ', under the plan' : ''}`;
  return [...opinions, ...opinion('for', 'rehearse', `Of ${seen}, ${conclusion}.`)];
}

export function multiKeyOperations(evidence: Evidence): Opinion[] {
  const inCode = withRule(evidence, 'audit', ...CROSSINGS, 'cross-slot-pipeline', 'lossy-emulation', 'untagged-queue');
  const inTraffic = withRule(
    evidence,
    'rehearse',
    ...CROSSINGS,
    'cross-slot-watch',
    'single-node-command',
    'sort-pattern',
  );
  // What a driver splits, the proxy may refuse.
  const split = evidence.road === 'proxy' ? withRule(evidence, 'audit', 'split-command') : [];
  return [
    ...bySeverity([
      ...inCode,
      ...split,
      ...withRule(evidence, 'audit', 'unsupported-call', 'single-node-command', 'risky-script'),
    ]),
    ...citing('against', inTraffic.filter(isSure)),
    ...noneCrosses(evidence, 'none fails across slots'),
  ];
}

function stillOpen(findings: readonly Found[]): Opinion[] {
  const open = findings.filter(counts);
  const text = `${counted(open.length, 'operation')} across slots may need only a shared tag. Until there is one, this is open.`;
  const excused = citing(
    'doubt',
    findings.filter((finding) => !counts(finding)),
  );
  return open[0] ? [{ kind: 'doubt', tool: open[0].tool, text, findings: open }, ...excused] : excused;
}

export function splitWork(evidence: Evidence): Opinion[] {
  const inCode = withRule(evidence, 'audit', ...CROSSINGS, 'lossy-emulation');
  const inTraffic = withRule(evidence, 'rehearse', ...CROSSINGS, 'cross-slot-watch', 'undeclared-script-key').filter(
    (finding) => isSure(finding) && finding.remedy !== 'split',
  );
  return [
    ...[inCode, inTraffic].flatMap((findings: Found<'audit' | 'rehearse'>[]) => [
      ...citing('against', findings.filter(needsSaga)),
      ...stillOpen(findings.filter((finding) => !needsSaga(finding))),
    ]),
    ...noneCrosses(evidence, 'none that must be atomic spans slots'),
  ];
}

/** What speaks for an item on scripts, if nothing speaks against it. */
function scriptsSeen(evidence: Evidence, claim: string, needsSource: boolean): Opinion[] {
  const summary = evidence.audit?.summary;
  const inSource = summary?.scriptCalls ?? 0;
  const unproven = needsSource ? withRule(evidence, 'rehearse', 'unresolved-script') : [];
  const calls = wholeTraffic(evidence)?.totals.scripts ?? 0;
  const isRemark = inSource > 0 && evidence.road === 'release';
  const opinions = [
    ...unreadCode(evidence),
    ...citing('doubt', needsSource ? withRule(evidence, 'audit', 'unresolved-script') : []),
    // A library's script is not in the source, and the proxy may refuse it.
    ...citing(isRemark ? 'remark' : 'doubt', unproven),
  ];
  if (inSource > 0) {
    opinions.push(...opinion('for', 'audit', `At ${counted(inSource, 'call site')} of scripts, ${claim}.`));
  } else if (summary !== undefined && callSites(summary) > 0 && summary.scriptsAnalysed === 0) {
    opinions.push(...opinion('for', 'audit', `None of ${counted(callSites(summary), 'call site')} runs a script.`));
  }
  if (calls === 0) return [...opinions, ...absent(evidence, 'runs a script')];
  // Beside a doubt or an accepted finding this is not shown, but it tells that there is evidence.
  const isEvidence = unproven.every(({ excuse }) => !isRemark && excuse?.kind !== 'set aside');
  return isEvidence
    ? [...opinions, ...opinion('for', 'rehearse', `In ${counted(calls, 'call')} of scripts, ${claim}.`)]
    : opinions;
}

export function declaredKeys(evidence: Evidence): Opinion[] {
  // KEYS can't name a key of another database.
  const inScripts = withRule(evidence, 'rehearse', 'database').filter(({ inScript }) => inScript);
  return [
    ...citing('against', withRule(evidence, 'audit', 'undeclared-script-key')),
    ...citing('against', [...withRule(evidence, 'rehearse', 'undeclared-script-key'), ...inScripts]),
    ...scriptsSeen(evidence, 'every key comes from KEYS', true),
  ];
}

export function keyCounts(evidence: Evidence): Opinion[] {
  return [
    ...citing('against', withRule(evidence, 'audit', 'script-key-count')),
    ...citing('against', withRule(evidence, 'rehearse', 'script-key-count')),
    ...scriptsSeen(evidence, 'no count is wrong and no value is passed as a key', true),
  ];
}

export function scriptTags(evidence: Evidence): Opinion[] {
  return [
    ...bySeverity(withRule(evidence, 'audit', 'cross-slot-script', 'untagged-queue')),
    ...citing('against', withRule(evidence, 'rehearse', 'cross-slot-script')),
    ...citing('doubt', withRule(evidence, 'rehearse', 'undeclared-script-key').filter(isError)),
    ...citing('doubt', withRule(evidence, 'audit', 'undeclared-script-key')),
    ...scriptsSeen(evidence, 'the keys share a slot', false),
  ];
}
