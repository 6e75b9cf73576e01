import { getOrCreate, groupBy } from '../../../base/maps.js';
import type { RenamePlan } from '../../../protocol/plan/plan.js';
import { type SourceFile, type Span, spanId, whereIs } from '../files/source-file.js';
import { type Key, type Operation, siteOf } from '../model.js';
import type { Circumstances } from '../project/java-facts.js';
import type { Project } from '../project/project.js';
import { hasTag, keyTexts, sharing, standsForMany, unknownsOf, withoutHiddenTags } from '../slots.js';
import { Tags } from '../tags.js';
import { adviceText, must, withGoals } from './advice.js';
import { commandProblem } from './commands.js';
import { withUntaggedNames } from './java-hidden-names.js';
import { nodeCallProblem, withDroppedKeys, withOnePage } from './node-calls.js';
import { apartUnless, type Issue, isCost, type Problem, weightOf, withoutCallers } from './problem.js';
import { ProxyAnswers } from './proxy.js';
import { linkedQueues, queueProblem, sharedTagIssues, withRootPrefix } from './queues.js';
import { intoArgv } from './script-fixes.js';
import type { Scripts } from './scripts.js';
import { isSplittable, needsTag } from './slot-fixes.js';
import { strayWatch, transactionsOfWatches, watchedBy } from './watches.js';
import { writtenTagIssues } from './written-tags.js';

function routeOf(operation: Operation, place = operation.place): string {
  return `${operation.kind} ${spanId(place)} ${spanId(siteOf(operation))}`;
}

/** The operations that decide: a wrapper's own only if no caller was found, and a function's own view before its callers'. */
export function deciding(operations: readonly Operation[]): Operation[] {
  const called = new Set(operations.flatMap((each) => each.through.map((place) => routeOf(each, place))));
  const direct = new Set(
    operations.filter((each) => !each.indirect && each.keys.length > 0).map((each) => routeOf(each)),
  );
  // A flow producer stands for its flows only if none of them was seen.
  const isProducer = ({ command, method }: Operation): boolean => command === 'flow' && !method.startsWith('add');
  const hasFlows = operations.some((each) => each.command === 'flow' && !isProducer(each));
  return operations.filter(
    (each) =>
      !(each.open && called.has(routeOf(each))) &&
      !(each.indirect && direct.has(routeOf(each))) &&
      !(hasFlows && isProducer(each)),
  );
}

/** The operation with the prefix that every client of its kind adds, if that has a hash tag and so decides the slot. */
function withSharedPrefix(operation: Operation, project: Project): Operation {
  const { api, place, keys } = operation;
  const prefixes = project.factsNear(place.file, 'key-prefix').filter((fact) => fact.api === api || api === 'node');
  const prefix = prefixes[0]?.detail ?? '';
  if (!hasTag([prefix]) || prefixes.some(({ detail }) => detail !== prefix)) return operation;
  return { ...operation, keys: keys.map((key) => ({ ...key, forms: key.forms.map((form) => [prefix, ...form]) })) };
}

function circumstancesOf(operation: Operation, project: Project): Circumstances {
  const { file } = siteOf(operation);
  if (file.kind !== 'java') return {};
  const { versions } = project.java.of(file);
  if (operation.byName) return { versions, form: 'by-name' };
  if (operation.api !== 'jedis')
    return { versions, form: operation.inBatch === 'pipeline' ? 'in-pipeline' : undefined };
  const clients = project.factsNear(file, 'cluster-client').filter(({ api }) => api === 'jedis');
  const isNew = clients.length > 0 && clients.every(({ detail }) => detail?.startsWith('RedisClusterClient'));
  return { versions, form: isNew && !operation.inBatch ? 'RedisClusterClient' : undefined };
}

function wrapperIssue(site: Span, callers: readonly Issue[], isOwnCause: boolean): Issue {
  const worst = callers.reduce((a, b) => (weightOf(b) > weightOf(a) ? b : a));
  return { ...worst, place: site, isWrapper: true, leads: isOwnCause };
}

/** Whether one change in a wrapper mends it for all its callers. Tags are mended where the names are built. */
function isMendedAtSite({ kind, command }: Operation, { rule }: Problem): boolean {
  return kind === 'queue' || isSplittable(command) || !/^(cross-slot|lossy|split|script-key)/.test(rule);
}

/** Java's drivers split a call alike wherever it is, so one decision holds for the whole application. */
function habitOf({ kind, command, place: { file } }: Operation, { fix }: Problem, project: Project): string {
  if (kind === 'script') return `${file.path} ${kind}`;
  return `${file.kind === 'java' ? `${project.java.rootOf(file)} ${adviceText(fix)}` : file.path} ${command}`;
}

/** Whether a script's keys would share a slot without those that it uses as values. */
function onlyValuesCross(operation: Operation, scripts: Scripts): boolean {
  const values = scripts.valuesAmongKeys(operation);
  return values.length > 0 && sharing(operation.keys.filter((_, at) => !values.includes(at + 1))) === 'same';
}

/** Whether a key comes whole from code that could not be followed. */
function isHidden(key: Key): boolean {
  const isWhole = key.forms.every(
    ([part, ...more]) => typeof part === 'object' && part.opaque && !part.fromCaller && more.length === 0,
  );
  return isWhole && !standsForMany(key);
}

function knowsOneServer(project: Project, file: SourceFile): boolean {
  return (
    project.factsNear(file, 'standalone-client').length > 0 && project.factsNear(file, 'cluster-client').length === 0
  );
}

/** Whether one key is another with text added, as `<key>:meta` is beside `<key>`. */
function hasDerivedName(keys: readonly Key[]): boolean {
  const always = keys.filter(({ arms }) => arms.length === 0);
  const isLonger = (key: Key, name: string): boolean =>
    keyTexts([key]).some((each) => each !== name && each.includes(name));
  return always.some((key) =>
    keyTexts([key]).some((name) => always.some((other) => other !== key && isLonger(other, name))),
  );
}

/** Nobody had a reason to put a tag into a prefix while the application has none, and no client for a cluster. */
function withPlainPrefixes(problem: Problem, { keys, open, place, wrapper }: Operation): Problem {
  if (problem.severity !== 'warning') return problem;
  const isOfNode = place.file.kind !== 'java';
  const isDerived = isOfNode && hasDerivedName(keys);
  // Callers decide how many keys a wrapper gets, but not that it makes several names of each.
  if (open && wrapper !== 'callback' && (wrapper === 'unused' || !isDerived)) return problem;
  const isSpelled = ({ forms }: Key): boolean => forms.every((form) => form.some((part) => typeof part === 'string'));
  // A name that is read from data is not the one that the code spells beside it.
  const isBeside = (key: Key): boolean => isHidden(key) && keys.some(isSpelled);
  const spelled = keys.filter(
    (key) => isDerived || isSpelled(key) || (isOfNode && (standsForMany(key) || isBeside(key))),
  );
  const prefix = spelled.flatMap(({ forms }) => forms.flatMap(unknownsOf)).find(({ opaque }) => opaque);
  if (prefix === undefined || sharing(withoutHiddenTags(spelled)) !== 'different') return problem;
  return apartUnless(problem, `<${prefix.name}> has a hash tag`);
}

/**
 * A problem of keys in several slots, with what the code around it adds. `inside` are a batch's commands that cross
 * slots by themselves. An application `isReady` if it has a cluster client and tags its keys.
 */
function inContext(
  problem: Problem,
  operation: Operation,
  [inside]: readonly Operation[],
  scripts: Scripts,
  isReady: boolean,
): Problem {
  const { keys } = operation;
  if (isReady && keys.some(isHidden) && sharing(keys.filter((key) => !isHidden(key))) === 'same') {
    const fix = must('The names come from code that could not be followed, and must have one hash tag.');
    return { ...problem, severity: 'note', fix };
  }
  if (operation.wrapper === 'unused' && problem.severity === 'warning') return withoutCallers(problem);
  if (onlyValuesCross(operation, scripts)) {
    const named = scripts
      .valuesAmongKeys(operation)
      .map((index) => `KEYS[${index}]`)
      .join(' and ');
    return {
      ...problem,
      remedy: undefined,
      fix: withGoals(intoArgv(named), [`The script uses no key by the name in ${named}.`]),
    };
  }
  if (!inside) return problem;
  const own = `The ${inside.method} at ${whereIs(siteOf(inside))} needs its own keys in one slot, however it is sent.`;
  return { ...problem, fix: withGoals(problem.fix, [own]) };
}

export function operationIssues(
  operations: readonly Operation[],
  project: Project,
  scripts: Scripts,
  plan: RenamePlan,
  sources: readonly SourceFile[],
  isUnused: (place: Span) => boolean,
): Issue[] {
  const watches = transactionsOfWatches(operations);
  const tags = new Tags(operations, {
    mustBeAtomic: ({ command }) => !isSplittable(command),
    needsTag,
    buildsKeys: (operation) => scripts.buildsKeys(operation),
    spells: (script, keys) => scripts.spells(script, keys),
    watchedBy: (transaction) => watchedBy(watches, transaction),
  });
  const queues = operations.filter(({ kind }) => kind === 'queue');
  const linked = linkedQueues(queues, sources);
  const proxy = new ProxyAnswers(plan, watches, tags, scripts, linked);
  const issues: Issue[] = [];
  const wrappers = new Map<string, { site: Span; callers: Issue[]; atSite: boolean }>();
  const unprefixed: Operation[] = [];
  const crossing = groupBy(
    operations.filter(({ batchAt, command, keys }) => batchAt && !isSplittable(command) && sharing(keys) !== 'same'),
    ({ batchAt }) => batchAt && spanId(batchAt),
  );
  const scriptsAt = new Map<string, Set<string>>();
  for (const each of operations.filter(({ script }) => script?.source))
    getOrCreate(scriptsAt, spanId(siteOf(each)), () => new Set()).add(JSON.stringify(each.script?.source));
  const hasTags = operations.some(({ keys }) => keys.some(({ forms }) => forms.some(hasTag)));
  for (const written of operations) {
    const { place, kind, api } = written;
    const site = siteOf(written);
    const driver = project.driverOf(api, site.file);
    const operation = kind === 'queue' ? withRootPrefix(written, project) : withSharedPrefix(written, project);
    const isUnprepared = !hasTags && knowsOneServer(project, place.file);
    const readers = kind === 'queue' ? tags.underQueue(operation) : [];
    const found =
      kind === 'queue'
        ? queueProblem(written, queues, project, sources, { readers, linked, isUnprepared })
        : (nodeCallProblem(operation, project, project.factsNear(place.file, 'cluster-client').length > 0) ??
          commandProblem(operation, driver, circumstancesOf(operation, project), tags, watches.has(written)) ??
          strayWatch(operation, watches.get(written), driver));
    if (operation === written || kind === 'queue') unprefixed.push(written);
    const inside = (kind === 'pipeline' || kind === 'transaction' ? crossing.get(spanId(site)) : undefined) ?? [];
    const problems: Problem[] = found ? [{ ...found, keys: keyTexts(operation.keys) }] : [];
    if (problems[0]?.rule.startsWith('cross-slot-')) {
      const isReady = hasTags && project.factsNear(place.file, 'cluster-client').length > 0;
      problems[0] = inContext(
        isUnprepared ? withPlainPrefixes(problems[0], operation) : problems[0],
        operation,
        inside,
        scripts,
        isReady,
      );
      if (!hasTags) problems[0] = withUntaggedNames(problems[0], operation, project, sources);
      if (driver === 'ioredis') problems[0] = withOnePage(problems[0], operation);
      problems[0] = withDroppedKeys(problems[0], operation, project, sources);
      // One look at a wrapper settles a doubt, or how a batch is sent, whoever calls it.
      const { severity } = problems[0];
      if (site !== place && (severity !== 'error' || kind === 'transaction'))
        problems[0] = { ...problems[0], habit: `${severity === 'error'} ${spanId(site)}` };
    }
    if (problems[0] && (isCost(problems[0]) || (kind === 'script' && operation.open)))
      problems[0] = { ...problems[0], habit: habitOf(operation, problems[0], project) };
    // The fix for the slots already says to pass such values in ARGV.
    const isSaid = ({ rule, severity }: Problem): boolean =>
      rule === 'script-key-count' &&
      severity === 'warning' &&
      found !== undefined &&
      onlyValuesCross(operation, scripts);
    if (kind === 'script') problems.push(...scripts.problems(operation).filter((each) => !isSaid(each)));
    for (const problem of problems.map((each) => (isUnused(place) ? withoutCallers(each) : each))) {
      const isOneOfMany = problem.cause !== undefined && (scriptsAt.get(spanId(site))?.size ?? 0) > 1;
      const atSite = !isOneOfMany && isMendedAtSite(operation, problem);
      const own = spanId(atSite ? siteOf(watches.get(written) ?? written) : place);
      const isInScript = kind === 'script' && problem.cause !== undefined;
      const cause = site !== place && atSite && !isInScript ? own : (problem.cause ?? own);
      const hasTextKeys = operation.template === 'strings';
      const issue = { ...problem, place, cause, hasTextKeys, proxy: proxy.toOperation(operation, problem, inside) };
      if (site === place) {
        issues.push({ ...issue, leads: !watches.has(written) && !isInScript });
        continue;
      }
      issues.push(atSite ? issue : { ...issue, message: `${issue.message} The call is made at ${whereIs(site)}.` });
      getOrCreate(wrappers, `${problem.rule} ${spanId(site)}`, () => ({
        site,
        callers: [],
        atSite: atSite && !isInScript,
      })).callers.push(issue);
    }
  }
  return [
    ...issues,
    ...sharedTagIssues(queues, project, sources),
    ...writtenTagIssues(unprefixed, project, scripts),
    ...Array.from(wrappers.values(), ({ site, callers, atSite }) => wrapperIssue(site, callers, atSite)),
  ];
}
