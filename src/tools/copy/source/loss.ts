/** Keeps a source that has lost data from taking the target's copy of it along. */
import { displayKey } from '../../../base/display.js';
import type { Name } from '../../shared/deployment/walk.js';
import { Examples } from '../../shared/examples.js';
import { counted, listed } from '../../shared/findings-text.js';
import { sum } from '../../shared/spread.js';
import { formatCount } from '../../shared/units.js';
import { hasLostShare } from '../back/lost-share.js';
import type { Context } from '../context.js';
import { differences, stillOnTarget } from '../differences.js';
import { allEnded, isPassing } from '../failures.js';
import { replacedLibraries } from '../libraries.js';
import { routesOf } from '../mover.js';
import { Halt } from '../problems.js';
import { Mark } from '../state/copied-keys.js';
import type { DeletedKey } from '../state/deleted-keys.js';
import { SAVES_UNDO } from '../state/notes.js';
import { piecesOf } from '../value/page.js';
import { walkSource } from '../walk.js';
import { Writer } from '../write/writer.js';
import { FEW_FOLLOWED } from './deletions.js';
import type { Break } from './history.js';

/** It is no wonder if most of fewer keys than this are deleted. */
const FEW = 10;
/** Beyond this many, keys count as lost without a second look. */
const MOST_KEPT = 100_000;

const CAUSES: Record<Break | 'deleted' | 'evicted' | 'share', string> = {
  flushed: 'A database of the source has been flushed or swapped.',
  replaced: "The source has restarted, failed over or been replaced, and can't show that it kept every write.",
  reset: "The source's statistics have been reset, so it can't show that it was not flushed.",
  unknown: "The source denies INFO, so it can't show that it is the server that was copied from.",
  unasked:
    'A server of the source that evicts keys when it is full has gone, or had its statistics reset, before it could be asked whether it had.',
  deleted:
    'Most of the keys that were copied are gone from the source or one of its shards, and few have been added. That is a wipe, or a queue that was drained.',
  share:
    'Over a quarter of the keys that the last copy left on the source, or on one of its shards, are gone before their time. That is a flush, or many deletions.',
  evicted: 'The source has run out of memory, and has evicted keys.',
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
      ({ id }) => copiedKeys.tracked(id) || (copiedKeys.tracks(id) && copiedKeys.has(id, Mark.onTarget)),
    );
    for (const { route, kind } of await differences(context, copied)) {
      const isBack = kind === 'missing' && copiedKeys.tracked(route.id);
      if (kind === 'content' || isBack) lost.add(route.name);
      if (kind === 'extra') gone.push(route.name);
    }
  });
  for (const name of await stillOnTarget(context, gone)) lost.add(name);
}

/** Adds the keys that it puts back to `lost`, and gives what there is to say about them. */
async function undoDeletions(context: Context, lost: Examples): Promise<string> {
  const { deletedKeys } = context;
  const writer = new Writer(context, false);
  const failures: string[] = [];
  const before = lost.count;
  let failed = 0;
  const putBack = async (key: DeletedKey): Promise<void> => {
    try {
      if (await writer.putBack(key)) lost.add(key[0]);
    } catch (error) {
      if (isPassing(error) || context.signal.aborted) throw error;
      if (failed++ === 0) failures.push(`${displayKey(key[0])}: ${(error as Error).message}`);
    }
  };
  for (const page of deletedKeys.pages((problem) => failures.push(problem))) {
    for (const keys of piecesOf(page)) await allEnded(keys.map(putBack));
  }
  const said = ` The copy had deleted ${formatCount(lost.count - before)} of them, and has put those back.`;
  if (failures.length > 0)
    return `${said} It could not put back more from ${deletedKeys.folder}: ${listed(failures, 3)}`;
  deletedKeys.clear();
  return said;
}

/**
 * Stops the copy if the source lacks much of what was copied or, where it can't show that it kept every write, if it
 * lacks or contradicts anything. `kept` and `orphans` count the copied keys on the target that the source has, and has not.
 * Says whether it goes on with a loss that the user has accepted.
 */
export async function checkLoss(context: Context, kept: number, orphans: number): Promise<boolean> {
  const { source, sizes, copiedKeys, deletedKeys, problems, databases } = context;
  const { history } = source;
  const shrunkBy = (more: number): ReturnType<typeof sizes.hasShrunk> =>
    sizes.hasShrunk(more > 0 ? FEW : FEW_FOLLOWED, more, kept + more);
  const share = (await hasLostShare(context, orphans, FEW)) ? 'share' : undefined;
  // A key that was lost may have been written again, and then only differs.
  const sign = history.doubt ?? (history.evictions.areNew ? 'evicted' : undefined);
  const doubt = sign ?? share;
  const lost = new Examples();
  if (orphans > 0 && (doubt ?? shrunkBy(orphans)) !== undefined) await addDeleted(context, lost);
  const shrinking = shrunkBy(lost.count);
  if (sign !== undefined && copiedKeys.some((id) => copiedKeys.everTracked(id))) await addChanged(context, lost);
  const libraries = history.doubt === undefined ? [] : await replacedLibraries(context);
  const cause = (lost.count + libraries.length > 0 ? doubt : undefined) ?? shrinking;
  // A few deletions before a flush or a restart were no part of the loss. Many may have been the start of it.
  const undoes = cause !== undefined && deletedKeys.count >= (cause === shrinking ? 1 : FEW_FOLLOWED);
  const done = undoes ? await undoDeletions(context, lost) : '';
  const limit = history.acceptedLoss;
  const own = { why: cause && CAUSES[cause], lost, libraries, done, limit, hasSaved: deletedKeys.count > 0 };
  // The user's limit is for all databases together.
  const losses = (await databases.gather('loss', own)).filter((loss) => loss.why !== undefined);
  const count = sum(losses.map((loss) => loss.lost.count + loss.libraries.length));
  if (losses.every((loss) => count <= loss.limit && (loss.limit > 0 || !loss.hasSaved))) {
    // A flush during this look would be forgotten with the doubt.
    await source.confirm();
    context.signal.throwIfAborted();
    history.clear();
    if (cause !== undefined) copiedKeys.notes.set(SAVES_UNDO, true);
    return cause !== undefined;
  }
  const keys = new Examples();
  for (const loss of losses) keys.addAll(loss.lost);
  const causes = new Set(losses.map((loss) => loss.why));
  const also = losses.flatMap((loss) => loss.libraries.map((name) => ` and the function library ${displayKey(name)}`));
  const ofCaches = history.evictions.areNew
    ? ' That makes it a cache, whose later evictions are copied as deletions.'
    : '';
  const undone = losses.map((loss) => loss.done).join('') || ' It has stopped before that.';
  problems.add({
    rule: 'source-flushed',
    severity: 'error',
    message: `${[...causes].join(' ')} Going on would delete, overwrite or bring back ${counted(keys.count, 'key')}${also.join('')} on the target, which may hold the only copy.${undone}`,
    fix: `If the source has lost data, restore it first. If it is right as it is, run the same command with --accept-loss ${Math.max(1, count)}, or a higher limit if it is still changing.${ofCaches}`,
    keys: keys.keys,
  });
  throw new Halt();
}
