import type { Changes } from './changes.js';
import type { Context } from './context.js';
import { Follower } from './follower.js';
import { compareLibraries, copyLibraries } from './libraries.js';
import { Mover, routesOf } from './mover.js';
import type { CopyStatus } from './result.js';
import { allEnded } from './side.js';
import { Mark } from './state/ledger.js';
import { survey, sweep } from './survey.js';
import { Comparison } from './verify.js';
import { walkSource } from './walk.js';

export interface PassOptions {
  readonly dryRun: boolean;
  /** Undefined unless the copy follows. */
  readonly following: { readonly changes: Changes; readonly cutOver: AbortSignal; onCaughtUp(): void } | undefined;
  /** Throws if the source is no longer the one that the link leads to, or has been flushed. True if it surely hasn't. */
  checkSource(): Promise<boolean>;
  /** Ends all work of the pass with this error. */
  abort(error: unknown): void;
}

function copyAll(context: Context, mover: Mover): Promise<void> {
  return walkSource(context, 'Copying', (keys) =>
    mover.move(routesOf(context, keys).filter(({ id }) => context.ledger.once(id, Mark.passed))),
  );
}

async function copyAllAndFollow(
  context: Context,
  mover: Mover,
  follower: Follower,
  { abort }: PassOptions,
): Promise<void> {
  const copied = new AbortController();
  const work = [copyAll(context, mover).then(() => copied.abort()), follower.follow(copied.signal)];
  await allEnded(work.map((part) => part.catch(abort)));
  context.signal.throwIfAborted();
}

/** One go at the whole copy, over one link to the source. It can be cut short and repeated at any point. */
export async function runPass(context: Context, options: PassOptions): Promise<CopyStatus> {
  const { dryRun, following, checkSource } = options;
  const mover = new Mover(context, dryRun, following?.changes);
  const follower = following && new Follower(context, following.changes, mover);
  await follower?.start();
  const hasLeftovers = await survey(context, dryRun, await checkSource());
  await copyLibraries(context, dryRun);
  if (hasLeftovers) {
    // A key that moved to another shard during the survey would pass for deleted.
    await checkSource();
    await sweep(context, mover, dryRun);
  }

  if (following === undefined || follower === undefined) {
    await copyAll(context, mover);
    if (dryRun) return 'dry-run';
  } else {
    await copyAllAndFollow(context, mover, follower, options);
    await follower.drain();
    following.onCaughtUp();
    await follower.follow(following.cutOver, checkSource);
    await follower.drain();
  }

  const comparison = new Comparison(context);
  await comparison.walk();
  await comparison.findExtras();
  // A key that was written after it was compared must not pass. One that only expired will.
  if (follower !== undefined) comparison.revisit(await follower.touched());
  await comparison.conclude();
  const librariesAgree = await compareLibraries(context);
  await checkSource();
  context.signal.throwIfAborted();
  return librariesAgree && context.problems.count('content-differs') === 0 ? 'verified' : 'differs';
}
