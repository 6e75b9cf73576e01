import { ReplyError, UsageError } from '../../base/errors.js';
import type { Client } from '../../client/client.js';
import { formatAddress } from '../../transport/address.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import { rest } from '../shared/deployment/walk.js';
import type { Finding } from '../shared/finding.js';
import { prepareTurn } from './back/turn.js';
import { Changes } from './changes.js';
import type { Context } from './context.js';
import { Databases } from './databases.js';
import { allEnded, isPassing, StartOver } from './failures.js';
import { refuseSameDeployment } from './guards.js';
import { checkpoint, recoverLostWrites } from './lost-writes.js';
import { movesOf, movesToNewNode } from './moves.js';
import { runPass } from './pass.js';
import { Halt } from './problems.js';
import { closeIfReplaced, PrimaryReplaced } from './replaced-primary.js';
import type { CopyStatus } from './result.js';
import { layoutOf } from './side.js';
import { History } from './source/history.js';
import type { Standing } from './source/position.js';
import { catchUp, Unsynced } from './source/replica.js';
import { SourceSizes } from './source/sizes.js';
import { Source } from './source/source.js';
import { Mark } from './state/copied-keys.js';
import { LEFT_TARGET } from './state/notes.js';
import type { State } from './state/state.js';
import { Target } from './target.js';
import { TargetFull } from './target-memory.js';
import { Staging } from './write/staging.js';

/** Takes the place of the person who stops the writers and presses Ctrl-C. It knows that they have stopped. */
export interface Driver {
  /** `findings` gives those so far. */
  onStart(findings: () => Finding<'copy'>[]): void;
  onSync(inSync: boolean): void;
  /** The copy tidies up only after this. */
  onEnd(status: CopyStatus): Promise<void>;
}

export interface PassesOptions {
  readonly driver?: Driver;
  readonly dryRun?: boolean | undefined;
  /** Go on although the source has lost up to this many of the keys that were copied from it. */
  readonly acceptLoss?: number | undefined;
  /** The target's keys that the source lacks are somebody else's, and not left from an earlier copy. */
  readonly sharedTarget?: boolean | undefined;
  /** Write again the keys that were deleted from the target after an earlier run. */
  readonly restoreDeleted?: boolean | undefined;
  /** Follow the source's writes until this fires; then drain and compare. */
  readonly cutOver?: AbortSignal | undefined;
  /** Stop at once. */
  readonly signal?: AbortSignal | undefined;
  /** Hears what the person at the terminal needs to know before the end. */
  notify?(message: string): void;
}

/** What it takes to reach both deployments afresh. */
interface Sides {
  findSource(): Promise<Deployment>;
  findTarget(): Promise<Deployment>;
  /** Of the target. */
  readonly client: Client;
}

/** What lasts from pass to pass for one database. */
export interface Part extends Pick<Context, 'naming' | 'copiedKeys' | 'problems' | 'counts' | 'progress' | 'rate'> {
  readonly state: State;
}

type WatchedPart = Part & { readonly history: History; readonly sizes: SourceSizes };

/** One database in one pass. */
interface Run {
  readonly part: WatchedPart;
  readonly source: Source;
  readonly target: Target;
  readonly ending: AbortController;
  /** The source's history knows these connections. */
  isIntroduced: boolean;
  isInSync: boolean;
}

/** With the rests between them, this many failures in a row take about a minute: time enough for a failover. */
const MOST_FAILURES = 16;
const LONGEST_REST = 5000;

const UNCOUNTED =
  'The source denies INFO, without which an evicted key looks like a deleted one. Allow it, or stop the writers and copy without --follow. If the source never evicts, or is a cache, add --accept-loss 1.';

function explained(cause: unknown): unknown {
  if (!(cause instanceof ReplyError) && !isPassing(cause)) return cause;
  const why =
    cause instanceof ReplyError && cause.code === 'ASK'
      ? 'a slot of the source is half moved'
      : (cause as Error).message;
  return new Error(`The copy could not go on: ${why}\nWhen that is put right, run the same command again.`, { cause });
}

function refusal({ message }: Unsynced): UsageError {
  return new UsageError(
    `The copy can't begin: ${message}. It may lack writes, so repair that or copy from its primary. If the primary is gone for good, promote the replica with REPLICAOF NO ONE.`,
  );
}

function primariesOf({ shards }: Deployment): string {
  return shards
    .map(({ primary }) => formatAddress(primary))
    .sort()
    .join();
}

/** Runs passes, each over all databases at once, until one gets to its end. */
export class Passes {
  count = 0;
  private failures = 0;
  private caughtUp = false;
  private wasCurrent = false;
  private fits = false;
  private readonly parts: readonly WatchedPart[];
  /** Where findings go that are about no one database. */
  private readonly problems: Part['problems'];

  constructor(
    parts: readonly Part[],
    private readonly sides: Sides,
    private readonly options: PassesOptions,
  ) {
    this.problems = (parts[0] as Part).problems;
    this.parts = parts.map((part) => {
      const history = new History(part.copiedKeys.notes, part.state.sourceIds, options.acceptLoss ?? 0);
      const { opposite } = part.state;
      if (opposite !== undefined)
        history.inherit(opposite.copiedKeys.notes.get<Standing>(LEFT_TARGET), opposite.targetIds);
      return { ...part, history, sizes: new SourceSizes(history.evictions, part.copiedKeys.notes) };
    });
  }

  async run(): Promise<CopyStatus> {
    const { signal, cutOver, notify } = this.options;
    while (!signal?.aborted) {
      try {
        return await this.runOne();
      } catch (error) {
        this.options.driver?.onSync(false);
        if (error instanceof Halt) return 'stopped';
        if (error instanceof TargetFull || (error instanceof ReplyError && error.code === 'OOM'))
          return this.full(error);
        if (signal?.aborted) break;
        if (error instanceof Unsynced && !this.wasCurrent) throw refusal(error);
        const patient = this.caughtUp && !cutOver?.aborted;
        if (!isPassing(error) || (++this.failures > MOST_FAILURES && !patient)) throw explained(error);
        notify?.(`Going over all keys again: ${(error as Error).message}`);
        await rest(Math.min(LONGEST_REST, 50 * 2 ** this.failures), signal);
      }
    }
    return 'interrupted';
  }

  /** What ends the pass of one database ends it for all. */
  private async runOne(): Promise<CopyStatus> {
    const [from, to] = [await this.sides.findSource(), await this.sides.findTarget()];
    const databases = new Databases(this.parts);
    const runs: Run[] = [];
    for (const part of this.parts) {
      const { database, isBack } = part.naming;
      const source = new Source(isBack ? from : from.inDatabase(database), part.history);
      const target = new Target(isBack ? to.inDatabase(database) : to, this.sides.client, runs[0]?.target);
      runs.push({ part, source, target, ending: new AbortController(), isIntroduced: false, isInSync: false });
    }
    const endAll = async (reason: unknown): Promise<void> => {
      // Only while it is tracking can a database tell that a flush was another's.
      if (reason instanceof StartOver && runs.length > 1)
        await Promise.allSettled(runs.map(({ source, isIntroduced }) => isIntroduced && source.confirm()));
      databases.fail(reason);
      for (const { ending } of runs) ending.abort(reason);
    };
    const statuses: CopyStatus[] = [];
    const runToEnd = async (run: Run): Promise<void> => {
      try {
        const onInSync = (): void => {
          run.isInSync = true;
          if (runs.every(({ isInSync }) => isInSync)) this.onInSync();
        };
        statuses.push(await this.runDatabase(run, databases, onInSync));
        if (statuses.includes('differs')) await endAll(new Halt());
      } catch (error) {
        await endAll(error);
        if (!statuses.includes('differs')) throw error;
      }
    };
    // Closing the source's connections ends even the reading of a big key.
    const interrupt = (): void => {
      for (const { source } of runs) source.close();
    };
    this.options.signal?.addEventListener('abort', interrupt);
    this.count++;
    try {
      await allEnded(runs.map(runToEnd));
      return statuses.includes('differs') ? 'differs' : (statuses[0] as CopyStatus);
    } catch (error) {
      if (error instanceof Halt) await this.doubtConflicts((runs[0] as Run).target);
      throw error;
    } finally {
      this.options.signal?.removeEventListener('abort', interrupt);
      interrupt();
      for (const { target } of runs) target.close();
    }
  }

  private async runDatabase(run: Run, databases: Databases, onInSync: () => void): Promise<CopyStatus> {
    const { dryRun = false, sharedTarget = false, restoreDeleted = false, cutOver, signal, notify } = this.options;
    const { part, source, target, ending } = run;
    const { naming, copiedKeys, problems, state } = part;
    const abort = (error: unknown): void => ending.abort(error);
    const { fits } = this;
    const staging = new Staging(target, state.id);
    target.concerns = (name) => staging.isDraft(name) || databases.concerns(part, name);
    const changes = new Changes((key) => naming.selects(key), abort);
    const targetChanges = new Changes((name) => {
      const id = copiedKeys.find(name);
      // Of other applications' keys, which may be busy, one is enough.
      return (
        !copiedKeys.has(id, Mark.moving) &&
        (copiedKeys.everTracked(id) || problems.count('other-target-keys') === 0) &&
        databases.concerns(part, name)
      );
    }, abort);
    const waitForReplica = (): Promise<void> =>
      allEnded(
        source.nodes.map((node) =>
          catchUp(source.deployment, node, ending.signal, () =>
            notify?.('The source is a replica that lags. Waiting for it.'),
          ),
        ),
      );
    try {
      await allEnded([
        source.connect({
          onChange: changes.onChange,
          onClose: abort,
          onSilence: closeIfReplaced(source, () => this.sides.findSource(), abort),
        }),
        target.connect({
          onChange: targetChanges.onChange,
          onClose: abort,
          onSilence: closeIfReplaced(target, () => this.sides.findTarget(), abort),
        }),
      ]);
      signal?.throwIfAborted();
      // The source's address may have been pointed at the target since the last pass.
      if (this.count > 1) await refuseSameDeployment(source, target);
      await waitForReplica();
      this.wasCurrent = true;
      await allEnded([source.introduce(), ...(databases.isFirst(part) ? [target.memory.read()] : [])]);
      run.isIntroduced = true;
      const mayEvict = Boolean(this.options.acceptLoss) || part.history.evictions.areAccepted;
      if (cutOver !== undefined && !source.countsEvictions && !mayEvict) throw new UsageError(UNCOUNTED);
      const moves = await movesOf(source);
      const { deletedKeys, undoFile } = state;
      const sides = { databases, source, target, staging };
      const context = { ...part, ...sides, deletedKeys, undoFile, cutOver, signal: ending.signal };
      const checkSource = (): Promise<void> => this.checkSource(source, moves);
      await prepareTurn(context, { state, restoreDeleted, checkSource });
      await recoverLostWrites(context);
      return await runPass(context, {
        dryRun,
        sharedTarget,
        restoreDeleted,
        state,
        changes,
        targetChanges,
        onInSync,
        listens: this.options.driver === undefined,
        notify: (message) => notify?.(message),
        fits,
        onFits: () => {
          this.fits = true;
        },
        checkSource,
        checkTarget: () => allEnded([this.checkTarget(target), checkpoint(context)]),
        catchUp: waitForReplica,
        abort,
      });
    } catch (error) {
      const { reason } = ending.signal;
      if (reason instanceof PrimaryReplaced && isPassing(error)) throw reason;
      throw reason instanceof Halt || reason instanceof TargetFull ? reason : error;
    } finally {
      if (source.denied.has('MEMORY')) {
        const message =
          'The source denies MEMORY USAGE, so big keys could not be told from small ones, and were read whole.';
        problems.add({
          rule: 'not-checked',
          severity: 'note',
          message,
          fix: 'Allow that command if the source has big keys.',
        });
      }
    }
  }

  private onInSync(): void {
    const { cutOver, notify, driver } = this.options;
    this.caughtUp = true;
    if (cutOver?.aborted) return;
    this.failures = 0;
    driver?.onSync(true);
    if (driver !== undefined) return;
    notify?.(
      'In sync: copied and verified, and following writes. To cut over, stop the writers and then press Ctrl-C (or send SIGTERM).',
    );
  }

  /** `moves` is as it was read when the pass began. */
  private async checkSource(source: Source, moves: string): Promise<void> {
    await source.confirm();
    const { mode, shards } = source.deployment;
    if (mode === 'standalone') return;
    // A primary that has been replaced may keep its connections, and say nothing, for many seconds.
    if (layoutOf((await this.sides.findSource()).shards) !== layoutOf(shards) || (await movesOf(source)) !== moves) {
      throw new StartOver('the source has failed over or moved slots');
    }
    const hidesKeys = await movesToNewNode(source);
    if (hidesKeys) throw new StartOver('a slot of the source is half moved');
    if (hidesKeys !== undefined) return;
    this.problems.add({
      rule: 'not-checked',
      severity: 'warning',
      message:
        'The source denies CLUSTER NODES, so keys that are on their way to a node without slots would be missed.',
      fix: 'Allow that command, or make sure that no slot of the source is being moved.',
    });
  }

  /** Another primary has function libraries, memory and keys that these connections don't see. */
  private async checkTarget({ deployment }: Target): Promise<void> {
    if (deployment.mode !== 'standalone' && primariesOf(await this.sides.findTarget()) !== primariesOf(deployment)) {
      throw new StartOver('the target has other primaries now');
    }
  }

  /** Throws if the conflicts may be writes that a failover has lost. The next pass tells those from the others. */
  private async doubtConflicts(target: Target): Promise<void> {
    if (this.parts.every(({ problems }) => problems.count('target-conflict') === 0)) return;
    await this.checkTarget(target).catch((error: unknown) => {
      if (!(error instanceof StartOver)) return;
      for (const { problems } of this.parts) problems.forget('target-conflict');
      throw error;
    });
  }

  private full({ message }: Error): CopyStatus {
    this.problems.add({
      rule: 'target-full',
      severity: 'error',
      message: `The target has too little memory. ${message}`,
      fix: 'Raise its maxmemory, add shards or leave keys out with --match. The same command then goes on.',
    });
    return 'stopped';
  }
}
