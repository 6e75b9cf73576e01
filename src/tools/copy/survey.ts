/** What is found out before anything is written. */

import type { Name } from '../shared/deployment/walk.js';
import { checkStorable } from './back/check-storable.js';
import { noteOthers } from './back/sharing.js';
import { checkEncodedNames, claimNames } from './claim-names.js';
import type { Context } from './context.js';
import { GRACE, lasts, stillOnTarget } from './differences.js';
import { EarlierCopy } from './earlier-copy.js';
import { allEnded, StartOver } from './failures.js';
import { copyLibraries } from './libraries.js';
import { Mover, routesOf } from './mover.js';
import { Halt } from './problems.js';
import { adoptShifted } from './shifted-expiry.js';
import { checkLoss } from './source/loss.js';
import { Mark } from './state/copied-keys.js';
import { LEFT_TARGET, LOOKED } from './state/notes.js';
import type { State } from './state/state.js';
import { type KeyValue, measure, readRun, readValue } from './value/value.js';
import { walkSource } from './walk.js';
import { isOwn } from './write/ownership.js';

/** Beyond this many, keys are reported without a second look. */
const MOST_KEPT = 10_000;
/** A target with this many of the source's keys has them from a copy, however many it lacks. */
const MANY = 10;

/** How many of the target's keys there are of each kind. */
interface TargetKeys {
  /** The source has them, and `copiedKeys` knows them. */
  kept: number;
  /** `copiedKeys` knows them, and the source no longer has them. */
  orphans: number;
  /** The source has them, and the copy did not write them. */
  strangers: number;
  /** Neither the source nor `copiedKeys` knows them. */
  extras: number;
}

/** Marks the keys that the target has, and counts them. It removes the drafts that a killed run left. */
async function surveyTarget(context: Context, mustSeeAll: boolean, dryRun: boolean): Promise<TargetKeys> {
  const { target, copiedKeys, staging, signal } = context;
  const found = { kept: 0, orphans: 0, strangers: 0, extras: 0 };
  const drafts: Name[] = [];
  const complete = await target.scanAll(signal, (name) => {
    const id = copiedKeys.find(name);
    if (id < 0 && staging.isDraft(name)) drafts.push(name);
    else if (id < 0) found.extras++;
    if (id < 0 || !copiedKeys.once(id, Mark.onTarget)) return;
    if (copiedKeys.origins[id] === 0) {
      found[copiedKeys.tracks(id) ? 'orphans' : 'extras']++;
      return;
    }
    if (copiedKeys.tracks(id)) found.kept++;
    if (copiedKeys.wrote(id)) return;
    found.strangers++;
    copiedKeys.mark(id, Mark.stranger);
  });
  if (!dryRun) await target.run(drafts.map((draft) => ['UNLINK', draft]));
  if (mustSeeAll && !complete) throw new StartOver('slots of the target are moving');
  return found;
}

/** Reports the keys that an earlier copy may have left, of which this state knows nothing. */
async function findLeftovers(context: Context, earlier: EarlierCopy, strangers: number): Promise<void> {
  const { target, copiedKeys, naming, problems, signal } = context;
  const names: Name[] = [];
  await target.scanAll(signal, (name) => {
    const id = copiedKeys.find(name);
    if (copiedKeys.tracks(id) || copiedKeys.origins[id] || !naming.mayGive(name)) return;
    if (!earlier.explainsAll(strangers) && !earlier.resembles(name)) return;
    if (names.push(name) > MOST_KEPT) problems.addKey('leftover-keys', names.pop() as Name);
  });
  for (const name of await stillOnTarget(context, names)) problems.addKey('leftover-keys', name);
}

/**
 * Reports the keys that the application may have deleted from the target, for a state that doesn't say which were
 * verified: those that the first release wrote or, if a copy with another state wrote the rest, any that it lacks.
 */
async function findDeleted(context: Context, strangers: number): Promise<void> {
  const { source, sizes, copiedKeys, problems } = context;
  const isMany = strangers >= MANY || (strangers > 1 && 2 * strangers >= sizes.total);
  const all = isMany && !copiedKeys.some((id) => copiedKeys.wrote(id));
  const isMissing = (id: number): boolean =>
    copiedKeys.origins[id] !== 0 && !copiedKeys.has(id, Mark.onTarget) && (all || copiedKeys.tracks(id));
  if (!copiedKeys.some(isMissing)) return;
  await walkSource(context, 'Looking for keys that were deleted from the target', async (keys) => {
    const missing = routesOf(context, keys).filter(({ id }) => isMissing(id));
    const expiries = await source.expiries(missing.map(({ key }) => key));
    for (const [index, { id, key, name }] of missing.entries()) {
      if (!lasts(expiries[index])) continue;
      // With another expiry time than it was copied with, it may just have expired on the target.
      const value = expiries[index] !== -1 && copiedKeys.wrote(id) ? await readValue(source, key) : undefined;
      if (value === undefined || copiedKeys.owns(id, (await value.fingerprints())[0])) problems.addDeleted(name);
    }
  });
}

/** Marks the source's keys that a verified run left on the target, and that are no longer there. Says if there are any. */
function markDeleted({ copiedKeys }: Context): boolean {
  let any = false;
  for (let id = 0; id < copiedKeys.size; id++) {
    if (copiedKeys.origins[id] === 0 || copiedKeys.has(id, Mark.onTarget) || !copiedKeys.mustExist(id, GRACE)) continue;
    copiedKeys.mark(id, Mark.stranger);
    any = true;
  }
  return any;
}

/** Keys that the copy did not write may stay only if they are what it would write, and those that others deleted stay so. */
async function checkStrangers(context: Context): Promise<void> {
  const { copiedKeys } = context;
  const rehearsal = new Mover(context, true);
  await walkSource(context, 'Comparing keys that the target has already', (keys) =>
    rehearsal.move(routesOf(context, keys).filter(({ id }) => copiedKeys.has(id, Mark.stranger))),
  );
}

/** After a verified run the application may have been switched. Any key that it has changed must show before one is deleted. */
async function findChanged({ target, copiedKeys, problems, signal }: Context): Promise<void> {
  const hasTurned = copiedKeys.turns > 0;
  const check = async (held: KeyValue | undefined): Promise<void> => {
    if (held === undefined) return;
    const id = copiedKeys.find(held.key);
    if (await isOwn(copiedKeys, id, held)) return;
    await adoptShifted(copiedKeys, id, held);
    // A key that expires while it is read looks like somebody else's.
    const again = await readValue(target, held.key);
    if (again === undefined || (await isOwn(copiedKeys, id, again))) return;
    // The other side may have been given the same change.
    if (hasTurned && !copiedKeys.isOrphan(id)) copiedKeys.mark(id, Mark.stranger);
    else problems.addKey('target-conflict', held.key);
  };
  for await (const page of target.pages()) {
    signal.throwIfAborted();
    const names = page.filter((name) => {
      const id = copiedKeys.find(name);
      return copiedKeys.wrote(id) || (hasTurned && copiedKeys.isOrphan(id));
    });
    const sizes = await measure(target, names);
    for (const [from, to] of target.memory.runsOf(sizes))
      await allEnded((await readRun(target, names.slice(from, to), sizes.slice(from, to))).map(check));
  }
}

/** The way back leaves these keys alone. */
async function recordForeign(context: Context): Promise<void> {
  const { target, copiedKeys, staging, signal } = context;
  await target.scanAll(signal, (name) => {
    const id = copiedKeys.find(name);
    if (copiedKeys.tracks(id) || copiedKeys.origins[id] || staging.isDraft(name)) return;
    if (noteOthers(context, name)) copiedKeys.setForeign(copiedKeys.idOf(name), true);
  });
}

async function isEmpty({ target }: Context): Promise<boolean> {
  for await (const names of target.pages()) if (names.length > 0) return false;
  return true;
}

export interface SurveyOptions {
  readonly dryRun: boolean;
  /** The user says that the target's other keys are somebody else's. */
  readonly sharedTarget: boolean;
  /** The user says that the keys which the target lacks are to be written. */
  readonly restoreDeleted: boolean;
  readonly state: Pick<State, 'mayHaveEncodedNames' | 'acceptNames'>;
  /** Throws if keys may have moved between the source's shards, or if it has been flushed. */
  checkSource(): Promise<void>;
}

/**
 * Stops the copy if names collide, if the source has lost data, or if the target is not as the copy left it.
 * Says whether the target has keys that the source no longer has, and whether the user has accepted a loss.
 */
export async function survey(
  context: Context,
  options: SurveyOptions,
): Promise<{ mustSweep: boolean; tookLoss: boolean }> {
  const { copiedKeys, naming, problems, databases } = context;
  const { dryRun, sharedTarget, restoreDeleted, state } = options;
  const isFirstLook = !copiedKeys.notes.get(LOOKED);
  const hasRecords = copiedKeys.some((id) => copiedKeys.tracks(id));
  copiedKeys.startPass();
  context.sizes.startPass();
  problems.forget('leftover-keys', 'target-conflict');
  const empty = await isEmpty(context);
  if (empty) for (let id = 0; id < copiedKeys.size; id++) copiedKeys.setForeign(id, false);
  // Whatever turns up on the target after the first look is not from an earlier copy.
  const earlier = empty || !isFirstLook ? undefined : new EarlierCopy();
  const mayHaveLeftovers = earlier !== undefined && !sharedTarget;
  if (!empty || naming.renames || naming.isBack || hasRecords) await claimNames(context, earlier);
  if (state.mayHaveEncodedNames) {
    if (!naming.plan.isEmpty) await checkEncodedNames(context);
    state.acceptNames();
  }
  const mustSeeAll = mayHaveLeftovers || context.source.history.doubt !== undefined;
  const { kept, orphans, strangers, extras } = await surveyTarget(context, mustSeeAll && !empty, dryRun);
  // A key that moved to another shard during the walk would pass for deleted.
  if (orphans + extras > 0) await options.checkSource();
  const tookLoss = await checkLoss(context, kept, orphans);
  if (mayHaveLeftovers && extras > 0) await findLeftovers(context, earlier, strangers);
  if (isFirstLook && !restoreDeleted) await findDeleted(context, strangers);
  const hasTurned = copiedKeys.turns > 0;
  if (hasTurned || (orphans > 0 && copiedKeys.some((id) => copiedKeys.mustExist(id, GRACE))))
    await findChanged(context);
  // A dry run meets these keys anyway, unless it stops here.
  const looks = !dryRun || problems.count('target-conflict') > 0;
  if (looks && (markDeleted(context) || copiedKeys.some((id) => copiedKeys.has(id, Mark.stranger))))
    await checkStrangers(context);
  const canHold = !naming.isBack || (await checkStorable(context));
  // The other databases must not begin if a library is in the way.
  if (databases.count > 1) await copyLibraries(context, true);
  const isClear = canHold && problems.count('leftover-keys') + problems.count('target-conflict') === 0;
  if (!(await databases.all('surveyed', isClear))) throw new Halt();
  if (earlier !== undefined && extras > 0 && !dryRun && !hasRecords) await recordForeign(context);
  // The application may be switched although this copy is never verified.
  if (isFirstLook && !hasRecords && !hasTurned) copiedKeys.notes.set(LEFT_TARGET, context.target.standing);
  copiedKeys.notes.set(LOOKED, true);
  return { mustSweep: orphans > 0 || tookLoss, tookLoss };
}

/** Deletes the orphans that {@link survey} found. */
export async function sweep(context: Context, mover: Mover): Promise<void> {
  const { target, copiedKeys } = context;
  for await (const names of target.pages()) {
    context.signal.throwIfAborted();
    await mover.remove(names.filter((name) => copiedKeys.isOrphan(copiedKeys.find(name))));
  }
}
