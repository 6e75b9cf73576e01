/** What is found out before anything is written. */
import { displayKey } from '../../keys/display.js';
import { originOf } from '../hash/name.js';
import type { Context } from './context.js';
import { Mover, routesOf } from './mover.js';
import { Halt } from './problems.js';
import { type Name, StartOver } from './side.js';
import { Mark } from './state/ledger.js';
import { walkSource } from './walk.js';

const MOST_NAMED = 10_000;

/** The ledger keeps no names, so it takes a second walk to say which keys share these new ones. */
async function reportCollisions(context: Context, contested: ReadonlySet<number>): Promise<void> {
  const { naming, ledger, problems } = context;
  const claims = new Map<number, { name: Name; keys: Map<number, Name> }>();
  await walkSource(context, 'Naming the keys that collide', (keys) => {
    for (const key of keys) {
      const name = naming.nameOf(key);
      const id = name === undefined ? -1 : ledger.find(name);
      if (name === undefined || !contested.has(id)) continue;
      const claim = claims.get(id) ?? { name, keys: new Map<number, Name>() };
      claims.set(id, claim);
      if (claim.keys.size < 3) claim.keys.set(originOf(key), key);
    }
  });
  for (const { name, keys } of claims.values()) {
    if (keys.size < 2) continue;
    problems.addKey(
      'key-collision',
      name,
      `${[...keys.values()].map(displayKey).join(' and ')} would become ${displayKey(name)}.`,
    );
  }
  if (problems.count('key-collision') === 0)
    throw new StartOver('a key was renamed on the source while names were checked');
}

/** Gives each source key its name in the ledger. It stops the copy unless each has one, and one of its own. */
async function claimNames(context: Context): Promise<void> {
  const { naming, ledger, problems } = context;
  const contested = new Set<number>();
  problems.forget('undecoded-key', 'ambiguous-rename', 'unencoded-id', 'brace-in-id');
  await walkSource(context, 'Checking names', (keys) => {
    for (const key of keys) {
      const name = naming.nameOf(key);
      if (name === undefined) {
        problems.addKey('ambiguous-rename', key);
        continue;
      }
      const id = ledger.idOf(name);
      const origin = originOf(key);
      if (ledger.origins[id] === 0 && naming.resistsDecoding(key)) problems.addKey('undecoded-key', key);
      if (ledger.origins[id] === 0) for (const warning of naming.warningsOn(key)) problems.addKey(warning, name);
      ledger.origins[id] ||= origin;
      if (ledger.origins[id] !== origin && contested.size < MOST_NAMED) contested.add(id);
    }
  });
  if (contested.size > 0) await reportCollisions(context, contested);
  if (contested.size > 0 || problems.count('ambiguous-rename') > 0) throw new Halt();
}

/** Marks the keys that the target has, and counts them by what is to become of them. */
async function surveyTarget(context: Context): Promise<Record<'kept' | 'orphans' | 'strangers' | 'drafts', number>> {
  const { target, ledger, staging, signal } = context;
  const found = { kept: 0, orphans: 0, strangers: 0, drafts: 0 };
  for await (const names of target.pages()) {
    signal.throwIfAborted();
    for (const name of names) {
      const id = ledger.find(name);
      if (id < 0 && staging.isDraft(name)) found.drafts++;
      if (id < 0 || !ledger.once(id, Mark.onTarget)) continue;
      if (ledger.origins[id] === 0) {
        if (ledger.tracks(id)) found.orphans++;
      } else if (ledger.wrote(id)) {
        found.kept++;
      } else {
        found.strangers++;
        ledger.mark(id, Mark.stranger);
      }
    }
  }
  return found;
}

/** Keys that the copy did not write may stay only if they are what it would write. */
async function checkStrangers(context: Context): Promise<void> {
  const { ledger, problems } = context;
  const rehearsal = new Mover(context, true);
  await walkSource(context, 'Comparing keys that the target has already', (keys) =>
    rehearsal.move(routesOf(context, keys).filter(({ id }) => ledger.has(id, Mark.stranger))),
  );
  if (problems.count('target-conflict') > 0) throw new Halt();
}

async function isEmpty({ target }: Context): Promise<boolean> {
  for await (const names of target.pages()) if (names.length > 0) return false;
  return true;
}

/**
 * Stops the copy if names collide, if keys of somebody else's are in the way, or if the source has been emptied.
 * Says whether the target has leftovers: drafts, or keys that the source no longer has.
 */
export async function survey(context: Context, dryRun: boolean, surelyUnflushed: boolean): Promise<boolean> {
  const { ledger, naming, problems } = context;
  ledger.startPass();
  const empty = await isEmpty(context);
  if (!empty || naming.renames) await claimNames(context);
  if (empty) return false;
  const { kept, orphans, strangers, drafts } = await surveyTarget(context);
  if (orphans > 0 && kept + strangers === 0 && !surelyUnflushed) {
    problems.add({
      rule: 'source-flushed',
      severity: 'error',
      message:
        'The source has none of the keys that were copied from it, as after a flush or a restart without its data. The target keeps them.',
      fix: 'Restore the source. If the keys are meant to be gone, delete them on the target and run the copy again.',
    });
    throw new Halt();
  }
  if (strangers > 0 && !dryRun) await checkStrangers(context);
  return orphans + drafts > 0;
}

/** Deletes the leftovers that {@link survey} found. */
export async function sweep(context: Context, mover: Mover, dryRun: boolean): Promise<void> {
  const { target, ledger, staging } = context;
  for await (const names of target.pages()) {
    context.signal.throwIfAborted();
    if (!dryRun) await target.run(names.filter((name) => staging.isDraft(name)).map((draft) => ['UNLINK', draft]));
    const orphans = names.filter((name) => {
      const id = ledger.find(name);
      return ledger.tracks(id) && ledger.origins[id] === 0;
    });
    await mover.remove(orphans);
  }
}
