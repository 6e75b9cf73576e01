import { RenamePlan } from '../../protocol/plan/plan.js';
import { withoutBaseline, writeBaseline } from './baseline.js';
import { Drivers } from './drivers/host.js';
import { Recorder } from './drivers/recorder.js';
import { Explorer, type OnTrouble } from './evaluate/explorer.js';
import { JavaCallers } from './evaluate/java-callers.js';
import { NodeCallers } from './evaluate/node-callers.js';
import { isUncalled, offClusterCode } from './evaluate/reach.js';
import { UnusedCode } from './evaluate/unused-code.js';
import { type Discovery, discover, readOthers } from './files/discover.js';
import { type FileKind, fileNameOf, type SourceFile, type Span, spanId } from './files/source-file.js';
import { findingsOf, sitesOf } from './findings.js';
import { inventoryOf } from './inventory.js';
import { isListedLibrary } from './libraries.js';
import { type Gap, type Model, siteOf } from './model.js';
import { planUse } from './plan-use.js';
import { startsSpringBoot } from './project/java-build.js';
import { missingSettings } from './project/missing-settings.js';
import { frameworkClients, unknownPackages } from './project/node-dependencies.js';
import { Project } from './project/project.js';
import { SourceIndex } from './project/source-index.js';
import { beanFacts } from './project/spring-xml.js';
import type { AuditResult } from './result.js';
import { withDevelopmentAsNotes } from './rules/development.js';
import { lettuceIssues } from './rules/lettuce-defaults.js';
import { libraryIssues } from './rules/libraries.js';
import { nodeSettingIssues } from './rules/node-settings.js';
import { deciding, operationIssues } from './rules/operations.js';
import type { Issue } from './rules/problem.js';
import { withProxyAnswers } from './rules/proxy.js';
import { RedissonObjects } from './rules/redisson-objects.js';
import { Scripts } from './rules/scripts.js';
import { sessionNames } from './rules/session-names.js';
import { cacheNames, setupIssues } from './rules/setup.js';
import { configIssues } from './rules/spring-config.js';
import { settingsBlocks } from './settings.js';
import { summarize } from './summary.js';
import { applySuppressions } from './suppressions.js';
import { createParser } from './syntax/parser.js';
import { gapIssue, unseenIn } from './unseen.js';

export interface AuditOptions {
  /** A file of known findings, which are then left out. */
  readonly baseline?: string;
  /** Writes all findings to the baseline first. */
  readonly updateBaseline?: boolean;
  /** The code is compared with it, and the proxy is taken to have it. */
  readonly plan?: RenamePlan | undefined;
  readonly withInventory?: boolean;
}

const TROUBLES = { syntax: 'has a syntax error', depth: 'is nested too deeply to follow' };

/** The Redis operations and the setup in Java, TypeScript and JavaScript sources. */
async function readCode(
  sources: readonly SourceFile[],
  buildFiles: readonly SourceFile[],
  luaFiles: readonly SourceFile[],
  found: Discovery,
  project: Project,
  trouble: OnTrouble,
): Promise<Model & { parsed: number; isUnused: (place: Span) => boolean; index: SourceIndex }> {
  const recorder = new Recorder();
  const drivers = new Drivers(
    recorder,
    (placeholder, file) => project.setting(placeholder, file),
    project.node,
    luaFiles,
  );
  const index = new SourceIndex(sources, buildFiles);
  const explorer = new Explorer(drivers, recorder, trouble, index, await createParser(sources));
  recorder.onWrapper = (decl, joinsKeys) => explorer.addWrapper(decl, joinsKeys);
  drivers.node.onDefine = (name, file) => explorer.addCallers(name, [file]);
  drivers.node.onCreate = (file) => explorer.addClientUsers(file);
  explorer.explore(sources);
  drivers.reportUnfollowed(explorer.unfollowedCalls());
  // A library's wrappers have callers that are not here.
  const isApplication = sources.some(startsSpringBoot);
  const functions = explorer.functions();
  const uncalled = new Set(isApplication ? functions.filter((decl) => isUncalled(explorer, decl)) : []);
  const [java, node] = [sources.filter(({ kind }) => kind === 'java'), sources.filter(({ kind }) => kind !== 'java')];
  const others = (paths: RegExp): SourceFile[] => readOthers(found, paths);
  const unused = new UnusedCode(
    new JavaCallers(explorer, java, project.java, buildFiles, others),
    new NodeCallers(explorer, node, project.node, (name) => recorder.driverAt(name), others),
  );
  const wrappers = new Map(Array.from(explorer.joiningDecls, (decl) => [decl, unused.kindOfWrapper(decl)]));
  const model = recorder.model(offClusterCode(explorer, functions, unused), uncalled, wrappers);
  // A run may meet a script's method before another run has defined it.
  const scriptCalls = new Set(model.operations.filter(({ script }) => script).map((each) => spanId(siteOf(each))));
  const gaps = model.gaps.filter(
    ({ kind, name, place }) => !(kind === 'command' && drivers.node.isScript(name) && scriptCalls.has(spanId(place))),
  );
  const named = new Set(gaps.map(({ name }) => name));
  const packages = unknownPackages(
    buildFiles,
    (name) => drivers.knows(name) || isListedLibrary(name) || named.has(name),
  );
  return {
    ...model,
    index,
    isUnused: (place) => unused.has(place),
    gaps: [...gaps, ...packages],
    parsed: explorer.parsed.size,
  };
}

/** Finds what a Redis Cluster would break in the source and configuration under `paths`. It runs none of it. */
export async function audit(paths: readonly string[], options: AuditOptions = {}): Promise<AuditResult> {
  const found = discover(paths);
  const ofKind = (...kinds: FileKind[]): SourceFile[] => found.files.filter(({ kind }) => kinds.includes(kind));
  const troubles: Gap[] = [];
  const buildFiles = [...ofKind('build'), ...found.context];
  const trouble: OnTrouble = (place, what) => troubles.push({ kind: 'file', name: TROUBLES[what], place });
  const project = new Project([...buildFiles, ...ofKind('spring')], (place) => trouble(place, 'syntax'));
  const sources = ofKind('java', 'typescript', 'javascript');
  const code = await readCode(sources, buildFiles, ofKind('lua'), found, project, trouble);
  const beans = found.foreign
    .filter(({ path }) => fileNameOf(path).endsWith('.xml'))
    .flatMap((file) => beanFacts(file, (placeholder) => project.setting(placeholder, file)));
  const model = { ...code, facts: [...code.facts, ...beans] };
  project.learn(model.facts, sources.filter(startsSpringBoot));

  const decided = deciding(model.operations);
  const operations = decided.filter(({ uncalled }) => !uncalled);
  const scripts = new Scripts(ofKind('lua'));
  const config = configIssues(project, sources, operations);
  const { plan = new RenamePlan() } = options;
  const ofLibraries = libraryIssues(sources, ofKind('build'), project);
  const unset = missingSettings(found.files, operations, project);
  const inAllCode = [
    ...operationIssues(operations, project, scripts, plan, sources, model.isUnused),
    ...scripts.issues(model.facts.filter(({ kind }) => kind === 'script-text')),
    ...setupIssues(model.facts, project, sources, model.isUnused),
    ...nodeSettingIssues(
      [...found.settings, ...ofKind('typescript', 'javascript')].filter(
        (file) => project.node.usesRedis && project.node.packageOf(file),
      ),
      model.facts,
    ),
    ...ofLibraries,
    ...config.issues,
    ...lettuceIssues(model.facts, unset, operations, project, sources),
  ];
  const issues = withDevelopmentAsNotes(inAllCode, {
    sources,
    usersOf: (file) => code.index.usersOf([file]),
    readOthers: (paths) => readOthers(found, paths),
  });
  const clients = [
    ...code.facts.filter(({ kind }) => kind.endsWith('-client')),
    ...ofLibraries.filter(({ rule }) => rule === 'standalone-client'),
  ];
  const gaps = [
    ...found.gaps,
    ...troubles,
    ...project.unreadDependencies(),
    ...unset,
    ...model.gaps,
    ...(clients.some(({ place }) => place.file.kind.endsWith('script')) ? [] : frameworkClients(sources)),
  ];
  const notes = gaps.map(gapIssue);
  const { kept, suppressed } = applySuppressions(
    [...issues, ...notes],
    [...found.files, ...found.context, ...found.foreign, ...found.settings.filter(({ kind }) => kind === 'other')],
  );
  const standing = new Set(kept);
  const unseen = unseenIn(gaps.filter((_, index) => standing.has(notes[index] as Issue)));
  const all = sitesOf(withProxyAnswers(kept, plan, new RedissonObjects(project, sources, issues)));
  if (options.baseline !== undefined && options.updateBaseline) await writeBaseline(options.baseline, all);
  const sites = options.baseline === undefined ? all : withoutBaseline(options.baseline, all);

  const seen = summarize(operations, model.facts, [...issues, ...notes], project, config.evidence);
  const files = {
    read: found.files.length,
    parsed: model.parsed,
    unread: found.gaps.filter(({ kind }) => kind === 'file').length,
    testsLeftOut: found.testFiles,
    otherLanguages: found.otherLanguageFiles,
  };
  const usesRedis =
    operations.length + issues.length + seen.clients.length + seen.configurationFiles.length + scripts.analysed > 0 ||
    gaps.some(({ kind }) => kind !== 'file');
  const starts = [...cacheNames(model.facts, project), ...sessionNames(found.files, project)];
  return {
    findings: findingsOf(sites, project.java),
    settings: settingsBlocks(sites.filter(({ aside }) => !aside)),
    ...(plan.isEmpty ? {} : { plan: planUse(plan, operations, starts) }),
    ...(options.withInventory && {
      inventory: inventoryOf(operations, model.facts, project, config.evidence, starts, scripts.texts),
    }),
    summary: {
      usesRedis,
      files,
      ...seen,
      unseen,
      uncalledWrappers: decided.length - operations.length,
      scriptsAnalysed: scripts.analysed,
      suppressed,
      inBaseline: all.length - sites.length,
    },
  };
}
