import { displayKey } from '../../base/display.js';
import { RenamePlan } from '../../protocol/plan/plan.js';
import {
  type Access,
  connectOld,
  connectTarget,
  type Deployment,
  databasesOf,
  openDeployment,
  refuseDatabase,
} from '../shared/deployment/deployment.js';
import { counted } from '../shared/findings-text.js';
import { NO_PROGRESS, type Progress } from '../shared/progress.js';
import type { RuleShape } from '../shared/rule-shapes.js';
import { Clients } from './back/clients.js';
import { LeftOut } from './back/left-out.js';
import { BackNaming } from './back/naming.js';
import { type Answers, Sharing } from './back/sharing.js';
import { allEnded } from './failures.js';
import { clockSkew, identityOf, otherDatabases, refuseSameDeployment } from './guards.js';
import { Naming } from './naming.js';
import { type Part, Passes, type PassesOptions } from './passes.js';
import { Problems } from './problems.js';
import { type CopyResult, totalOf } from './result.js';
import { Side } from './side.js';
import { type Job, openStates, type State } from './state/state.js';

export interface CopyOptions extends PassesOptions, Answers {
  /** For the first URL, also on the way back. */
  readonly sourceAccess?: Access;
  readonly targetAccess?: Access;
  readonly plan?: RenamePlan;
  /** A glob for the keys to copy. It applies to decoded names, before the plan. */
  readonly match?: string | undefined;
  readonly decodeKeys?: 'jdk' | undefined;
  /** Bring the first URL up to date with the second. The other arguments are those of the first copy. */
  readonly back?: boolean | undefined;
  /** For the way back: the caller knows of clients that write to the new deployment and may not be the application's. */
  readonly hasOtherWriters?: boolean | undefined;
  /** By default a file in the current directory, named after the other arguments. */
  readonly stateFile?: string | undefined;
  /** The most keys in a second from each shard of the source. */
  readonly rate?: number | undefined;
  readonly progress?: Progress;
}

/** With several databases, the progress line stays with one for this long. */
const TURN_TO_SPEAK = 2000;

/** Checks that the two deployments can be copied between, and says which they are and who uses them. */
async function meet(
  old: Deployment,
  fresh: Deployment,
  databases: readonly number[],
  back: boolean,
  problems: Problems,
): Promise<{ sides: Pick<Job, 'source' | 'target'>; clients: Clients }> {
  const [from, to] = [new Side(old), new Side(fresh)];
  try {
    await allEnded([from.connect(), to.connect()]);
    await refuseSameDeployment(from, to);
    for (const finding of [back ? undefined : await otherDatabases(from, databases), await clockSkew(from, to)]) {
      if (finding !== undefined) problems.add(finding);
    }
    const sides = { source: await identityOf(from), target: await identityOf(to) };
    return { sides, clients: await Clients.read(from, databases, back ? to : undefined) };
  } finally {
    from.close();
    to.close();
  }
}

function announce(shapes: readonly RuleShape[], notify: CopyOptions['notify']): void {
  for (const { rule, shape, keys, example } of shapes) {
    notify?.(`The rule ${rule} catches ${counted(keys, 'key')} of the shape ${shape}, such as ${example}`);
  }
}

/** One for each database. */
function namingsOf(first: Naming, databases: readonly number[]): Naming[] {
  const { plan, match, decodes } = first;
  return [first, ...databases.slice(1).map((database) => new Naming(plan, match, decodes, database, first))];
}

function backNamingsOf(forwards: readonly Naming[], leftOut: LeftOut, sharing: Sharing): BackNaming[] {
  const databases = forwards.map(({ database }) => database);
  const namings: BackNaming[] = [];
  for (const forward of forwards) namings.push(new BackNaming(forward, leftOut, sharing, databases, namings[0]));
  return namings;
}

function progressOfEach(progress: Progress, databases: readonly number[]): Progress[] {
  if (databases.length === 1) return [progress];
  let speaker = { database: -1, until: 0 };
  return databases.map((database) => ({
    clear: () => progress.clear(),
    update(describe) {
      const now = performance.now();
      if (now > speaker.until && database !== speaker.database) speaker = { database, until: now + TURN_TO_SPEAK };
      if (database === speaker.database) progress.update(() => `Database ${database}: ${describe()}`);
    },
  }));
}

/** Copies the keys and function libraries at one URL to another, and compares the two. See docs/copy.md. */
export async function copy(from: string, to: string, options: CopyOptions = {}): Promise<CopyResult> {
  const started = performance.now();
  const { plan = new RenamePlan(), progress = NO_PROGRESS, rate, dryRun = false, back = false, notify } = options;
  const problems = new Problems();
  const findOld = (): Promise<Deployment> => openDeployment(from, options.sourceAccess);
  const findNew = (): Promise<Deployment> => openDeployment(to, options.targetAccess);
  const old = await findOld();
  const fresh = await findNew();
  const databases = await databasesOf(old, plan.databases.keys());
  const { sides, clients } = await meet(old, fresh, databases, back, problems);
  for (const { message } of problems.findings()) notify?.(message);
  refuseDatabase(fresh);

  const forward = new Naming(plan, options.match, options.decodeKeys === 'jdk', old.database);
  const leftOut = new LeftOut();
  const sharing = new Sharing(options);
  const forwards = namingsOf(forward, databases);
  const backs = back ? backNamingsOf(forwards, leftOut, sharing) : undefined;
  const namings: readonly Naming[] = backs ?? forwards;
  const naming = namings[0] as Naming;
  if (!dryRun) {
    naming.onChecked = (shapes) => {
      announce(shapes, notify);
      for (const line of leftOut.findings().flatMap(({ message }) => message.split('\n'))) notify?.(line);
      // Before the writers are stopped for a cut-over that can't be whole.
      leftOut.onDoubt = (name) => {
        leftOut.onDoubt = undefined;
        notify?.(`The new key ${displayKey(name)} may be somebody else's. Start again with --own or --others for it.`);
      };
    };
  }

  await using client = await (back ? connectOld(from, options.sourceAccess) : connectTarget(to, options.targetAccess));
  const { states, close } = await openStates({
    path: options.stateFile,
    sides,
    databases,
    // The way back may take only a part of what a copy without --match moved.
    summaries: [forward.summary, ...(back ? [new Naming(plan, undefined, forward.decodes).summary] : [])],
    back,
    dryRun,
    onFirstCopies(firsts, state) {
      for (const first of firsts) leftOut.learn(first);
      const byClients = clients.signOfOthers(firsts[0]?.notes, options.driver !== undefined);
      sharing.learn(firsts, options.hasOtherWriters ? 'clients wrote to it without a proxy' : byClients, state);
    },
  });
  try {
    const progresses = progressOfEach(progress, databases);
    const parts = namings.map((one, index): Part => {
      const state = states[index] as State;
      const { copiedKeys } = state;
      if (!back) clients.keepIn(copiedKeys.notes);
      if (options.restoreDeleted) for (let id = 0; id < copiedKeys.size; id++) copiedKeys.unverify(id);
      const own = { problems: new Problems(), counts: totalOf([]), progress: progresses[index] as Progress };
      return { naming: one, state, copiedKeys, rate: rate && rate / databases.length, ...own };
    });
    const [findSource, findTarget] = back ? [findNew, findOld] : [findOld, findNew];
    const passes = new Passes(parts, { findSource, findTarget, client }, options);
    options.driver?.onStart(() =>
      [problems, ...parts.map((part) => part.problems), leftOut].flatMap((one) => one.findings()),
    );
    const status = await passes.run();
    await options.driver?.onEnd(status);
    for (const part of parts) problems.addAll(part.problems, parts.length > 1 ? part.naming.database : undefined);
    if (status === 'verified') problems.forget('not-copied');
    if (status === 'verified' || status === 'dry-run') for (const finding of naming.misses()) problems.add(finding);
    for (const finding of leftOut.findings()) problems.add(finding);
    if (status === 'interrupted') {
      const message = 'The copy was interrupted, and the two sides have not been compared.';
      problems.add({ rule: 'stopped-early', severity: 'error', message, fix: 'Run the same command again to go on.' });
    }
    return {
      source: (back ? fresh : old).label,
      target: (back ? old : fresh).label,
      databases,
      status,
      stateFile: (states[0] as State).path,
      undoFiles: states.flatMap(({ undoFile }) => undoFile.path ?? []),
      counts: { ...totalOf(parts.map(({ counts }) => counts)), different: problems.count('content-differs') },
      renames: Array.from(naming.examples.values(), ([key, name]) => ({ from: displayKey(key), to: displayKey(name) })),
      shapes: naming.shapes,
      passes: passes.count,
      milliseconds: Math.round(performance.now() - started),
      findings: problems.findings(),
    };
  } finally {
    close();
  }
}
