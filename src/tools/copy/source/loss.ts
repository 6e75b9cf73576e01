/** Keeps a source that has lost data from taking the target's copy of it along. */
import { displayKey } from '../../../base/display.js';
import type { Name } from '../../shared/deployment/walk.js';
import { Examples } from '../../shared/examples.js';
import { counted } from '../../shared/findings-text.js';
import type { Context } from '../context.js';
import { differences, stillOnTarget } from '../differences.js';
import { StartOver } from '../failures.js';
import { replacedLibraries } from '../libraries.js';
import { routesOf } from '../mover.js';
import { Halt } from '../problems.js';
import { Mark } from '../state/copied-keys.js';
import { walkSource } from '../walk.js';
import type { Break } from './history.js';

/** Where a flush would have been noticed, it is no wonder if most of fewer keys than this are deleted. */
const FEW = 10;
/** Under --follow a deletion is seen, and no sign of a flush, so it takes more to doubt it. */
const FEW_AT_ONCE = 100;
/** Beyond this many, keys count as lost without a second look. */
const MOST_KEPT = 100_000;

const CAUSES: Record<Break | 'deleted', string> = {
  flushed: 'A database of the source has been flushed or swapped.',
  replaced: "The source has restarted, failed over or been replaced, and can't show that it kept every write.",
  unknown: "The source denies INFO, so it can't show that it is the server that was copied from.",
  deleted: 'Most of the keys that were copied are gone from the source.',
};

async function addDeleted(context: Context, lost: Examples): Promise<void> {
  const { target, copiedKeys, signal } = context;
  const names: Name[] = [];
  for await (const page of target.pages()) {
    signal.throwIfAborted();
    for (const name of page) {
      if (copiedKeys.isOrphan(copiedKeys.find(name)) && names.push(name) > MOST_KEPT) lost.add(names.pop() as Name);
    }
  }
  for (const name of await stillOnTarget(context, names)) lost.add(name);
}

async function addChanged(context: Context, lost: Examples): Promise<void> {
  const { copiedKeys } = context;
  const gone: Name[] = [];
  await walkSource(context, 'Looking for lost writes', async (keys) => {
    const copied = routesOf(context, keys).filter(
      ({ id }) => copiedKeys.tracks(id) && copiedKeys.has(id, Mark.onTarget),
    );
    for (const { route, kind } of await differences(context, copied)) {
      if (kind === 'content') lost.add(route.name);
      if (kind === 'extra') gone.push(route.name);
    }
  });
  for (const name of await stillOnTarget(context, gone)) lost.add(name);
}

/**
 * Ends the pass if the source has fewer keys left than these changed ones that were there when it began. The next pass
 * then judges the loss before it deletes anything. Keys that came and went since, as jobs do, don't count.
 */
export async function checkBurst(context: Context, changed: readonly Name[]): Promise<void> {
  const { source, copiedKeys } = context;
  if (changed.length < FEW_AT_ONCE) return;
  const left = (await source.size()) ?? Number.POSITIVE_INFINITY;
  if (changed.length <= left) return;
  const copied = routesOf(context, changed).filter(
    ({ id }) => copiedKeys.tracks(id) && copiedKeys.has(id, Mark.passed),
  ).length;
  if (copied >= FEW_AT_ONCE && copied > left) throw new StartOver('most keys of the source have gone at once');
}

/**
 * Stops the copy if the source lacks most of the copied keys or, where it can't show that it kept every write, if it
 * lacks or contradicts any. `kept` and `orphans` count the copied keys on the target that the source has, and has not.
 */
export async function checkLoss(context: Context, kept: number, orphans: number): Promise<void> {
  const { source, problems } = context;
  const { history } = source;
  const mostAreGone = orphans > kept && (orphans >= FEW || !history.noticesFlushes);
  const cause = history.doubt ?? (mostAreGone ? 'deleted' : undefined);
  const lost = new Examples();
  if (cause !== undefined && orphans > 0) await addDeleted(context, lost);
  if (history.doubt !== undefined && kept > 0) await addChanged(context, lost);
  const libraries = history.doubt === undefined ? [] : await replacedLibraries(context);
  const count = lost.count + libraries.length;
  if (cause === undefined || count <= history.acceptedLoss) {
    // A flush during this look would be forgotten with the doubt.
    await source.confirm();
    context.signal.throwIfAborted();
    return history.clear();
  }
  const also = libraries.map((name) => ` and the function library ${displayKey(name)}`).join('');
  problems.add({
    rule: 'source-flushed',
    severity: 'error',
    message: `${CAUSES[cause]} Going on would delete or overwrite ${counted(lost.count, 'key')}${also} on the target, which may hold the only copy. The target keeps what it had.`,
    fix: `If the source has lost data, restore it first. If it is right as it is, run the same command with --accept-loss ${count}, or a higher limit if it is still changing.`,
    keys: lost.keys,
  });
  throw new Halt();
}
