import { lineOf, spanId } from './files/source-file.js';
import { type Fact, type Operation, siteOf } from './model.js';
import { DRIVER_NAMES, type Project } from './project/project.js';
import type { AuditSummary, SiteCounts } from './result.js';
import { type Issue, isCost, SEVERITY_RANK } from './rules/problem.js';
import { adaptsByDefault } from './rules/setup.js';
import type { ConfigEvidence } from './rules/spring-config.js';
import { isMultiKey } from './slots.js';

type CodeSummary = Omit<
  AuditSummary,
  'usesRedis' | 'files' | 'unseen' | 'uncalledWrappers' | 'scriptsAnalysed' | 'suppressed' | 'inBaseline'
>;

function placesOf(operations: readonly Operation[]): Set<string> {
  return new Set(operations.map(({ place }) => spanId(place)));
}

function countSites(operations: readonly Operation[], issues: readonly Issue[]): SiteCounts {
  const worst = new Map(Array.from(placesOf(operations), (id) => [id, -1]));
  for (const issue of issues) {
    const { place, rule } = issue;
    // What only costs more is not in doubt, though it may be a note.
    const severity = isCost(issue) ? 'warning' : issue.severity;
    const known = worst.get(spanId(place)) ?? (rule === 'unresolved-call' ? -1 : undefined);
    if (known !== undefined) worst.set(spanId(place), Math.max(known, SEVERITY_RANK[severity]));
  }
  const count = (rank: number): number => [...worst.values()].filter((each) => each === rank).length;
  return {
    safe: count(-1),
    broken: count(SEVERITY_RANK.error),
    atRisk: count(SEVERITY_RANK.warning),
    undecided: count(SEVERITY_RANK.note),
  };
}

export function summarize(
  operations: readonly Operation[],
  facts: readonly Fact[],
  issues: readonly Issue[],
  project: Project,
  config: ConfigEvidence,
): CodeSummary {
  const clients = facts
    .filter(({ kind }) => kind === 'standalone-client' || kind === 'cluster-client')
    .map(({ kind, api, place }) => ({
      driver: project.driverOf(api, place.file),
      cluster: kind === 'cluster-client',
      file: place.file.name,
      line: lineOf(place),
    }));
  const used = operations
    .filter(({ kind }) => kind !== 'queue')
    .map((each) => project.driverOf(each.api, siteOf(each).file));
  const refreshesInCode = facts.some(
    ({ kind, place: { file } }) =>
      kind === 'periodic-refresh' &&
      (project.factsNear(file, 'adaptive-refresh').length > 0 || adaptsByDefault(project, file)),
  );
  const hasJdkKeys = issues.some(({ rule }) => rule === 'jdk-keys');
  const driverIds = [...new Set([...used, ...clients.map(({ driver }) => driver)])].sort();
  return {
    drivers: driverIds.map((driver) => DRIVER_NAMES[driver]).sort(),
    driverIds,
    clients: clients.map((client) => ({ ...client, driver: DRIVER_NAMES[client.driver] })),
    // The commands in a transaction stand or fall with it.
    callSites: countSites(
      operations.filter(({ inBatch, kind }) => !inBatch || kind === 'script'),
      issues.filter(({ aside }) => !aside),
    ),
    multiKeySites: placesOf(operations.filter(({ keys, kind }) => kind !== 'queue' && isMultiKey(keys))).size,
    scriptCalls: placesOf(operations.filter(({ kind }) => kind === 'script')).size,
    configurationFiles: project.applications.flatMap(({ files }) => files.map(({ name }) => name)),
    seen: {
      plainKeys: facts.some(({ kind }) => kind === 'plain-keys') || (used.length > 0 && !hasJdkKeys),
      topologyRefresh: config.refreshes || refreshesInCode,
      boundedPool: config.pools || used.includes('slotwise'),
    },
  };
}
