/** Judges the source's deletions while they are copied. `loss.ts` judges them before a pass. */
import type { Context } from '../context.js';
import { lasts } from '../differences.js';
import { StartOver } from '../failures.js';
import { Mark } from '../state/copied-keys.js';
import type { Task } from '../write/writer.js';

/** Under --follow a deletion is seen, and no sign of a flush, so it takes this many to doubt it. */
export const FEW_FOLLOWED = 100;
/** The saved keys are as many as the source ever had, or this many. */
const LEAST_SAVED = 100_000;

/** Counts the keys that are about to be deleted before their time, and marks those that are to be saved first. */
export async function noteDeletions({ sizes, target, copiedKeys }: Context, gone: readonly Task[]): Promise<number> {
  const expiries = await target.expiries(gone.map(({ name }) => name));
  for (const [index, { id }] of gone.entries())
    copiedKeys.mark(id, Mark.toSave, !sizes.forget(id) && lasts(expiries[index]));
  sizes.noteDeleted(gone.filter(({ id }) => copiedKeys.has(id, Mark.toSave)).length);
  return expiries.filter(lasts).length;
}

/** Ends the pass if these deletions may be part of a loss. The next pass judges that before it deletes any more. */
export async function checkDeletions(context: Context, gone: readonly Task[]): Promise<void> {
  const { sizes } = context;
  if (gone.length === 0 || (await noteDeletions(context, gone)) === 0) return;
  if (sizes.hasShrunk(FEW_FOLLOWED) !== undefined) throw new StartOver('many keys of the source have gone');
}

/** Forgets the saved keys if new ones have made up for them. */
export function reviewDeletions({ sizes, deletedKeys }: Context): void {
  deletedKeys.trim(sizes.review() ? 0 : Math.max(LEAST_SAVED, sizes.peak));
}

/** The source is right as it is now. If that is `final`, no deletion so far will be undone or held against it. */
export function acceptSizes({ source, sizes, deletedKeys, counts, problems }: Context, final: boolean): void {
  if (source.history.evictions.areAccepted && sizes.evicted > 0 && counts.deleted > 0) {
    problems.add({
      rule: 'source-evicts',
      severity: 'warning',
      message: 'The source evicts keys. The copy deletes those from the target, like any that the source has deleted.',
      fix: "Nothing, if it is a cache. Otherwise raise the source's maxmemory.",
    });
  }
  sizes.accept(source.deployment.shards, final);
  if (final) deletedKeys.clear();
}

/** For a dry run, which copies nothing that the source could lose. */
export function warnOfEvictions({ source: { history }, problems }: Context): void {
  if (history.evictions.count === 0 || history.evictions.areAccepted) return;
  problems.add({
    rule: 'source-evicts',
    severity: 'warning',
    message: 'The source has evicted keys. If it evicts one that has been copied, the copy will stop.',
    fix: "If it is a cache, add --accept-loss 1, and its evictions are copied as deletions. Otherwise raise the source's maxmemory.",
  });
}
