/** What a copy does first when the last one went the other way: it takes over what that knew of each key. */
import { displayKey } from '../../../base/display.js';
import { isReserved } from '../../../protocol/keys/reserved.js';
import { sameName } from '../../../protocol/plan/rule-set.js';
import { NameRefusal } from '../../../protocol/plan/two-way.js';
import type { Name } from '../../shared/deployment/walk.js';
import type { Context } from '../context.js';
import { StartOver } from '../failures.js';
import { libraryNames } from '../libraries.js';
import { Halt } from '../problems.js';
import { Mark } from '../state/copied-keys.js';
import { LEFT_TARGET, LOOKED, SAVES_UNDO } from '../state/notes.js';
import { type Opposite, pathOfDatabase, type State } from '../state/state.js';
import { walkSource } from '../walk.js';
import { BackNaming } from './naming.js';

export interface TurnOptions {
  readonly state: State;
  readonly restoreDeleted: boolean;
  checkSource(): Promise<void>;
}

async function isEmpty({ target }: Context): Promise<boolean> {
  for await (const names of target.pages('everything')) if (!names.every(isReserved)) return false;
  return true;
}

async function scanTarget({ target, signal }: Context, visit: (name: Name) => void): Promise<void> {
  if (!(await target.scanAll(signal, visit, 'everything'))) throw new StartOver('slots of the target are moving');
}

/** The old deployment's keys whose new names the plan traces to others, whether or not the first copy's state has them. */
async function refuseOneWayNames(context: Context, naming: BackNaming, state: State): Promise<void> {
  const { forward, leftOut } = naming;
  if (!forward.renames) return;
  await scanTarget(context, (key) => {
    if (!forward.selects(key)) return;
    const name = forward.twoWay.newName(key, forward.database);
    if (name instanceof NameRefusal) return leftOut.refuse([forward.nameOf(key) ?? key], name);
    const encoded = state.oppositeEncoded ? forward.encodedNameOf(key) : undefined;
    if (encoded === undefined || sameName(encoded, name)) return;
    leftOut.refuse([name, encoded], { name: key, message: `${displayKey(key)} got a percent-encoded name.` });
  });
}

async function learnOwnKeys(context: Context, { forward, sharing }: BackNaming): Promise<void> {
  if (sharing.sign === undefined) return;
  await scanTarget(context, (key) => {
    const name = isReserved(key) ? undefined : forward.newNameOf(key);
    if (name !== undefined) sharing.learnOwn(name);
  });
}

async function takeOver(context: Context, opposite: Opposite, expects: boolean, options: TurnOptions): Promise<void> {
  const { naming, copiedKeys, source } = context;
  const theirs = opposite.copiedKeys;
  const take = (id: number, theirId: number, isOnSource: boolean): void => {
    // The first release kept no record of what it had compared.
    const isSure = opposite.isOfFirstRelease || theirs.wasCompared(theirId);
    if (copiedKeys.once(id, Mark.passed)) copiedKeys.takeOver(id, theirs, theirId, { isSure, isOnSource, expects });
  };
  const keep = (name: Name | undefined): void => {
    if (name !== undefined && copiedKeys.find(name) >= 0) copiedKeys.mark(copiedKeys.find(name), Mark.passed);
  };
  const nameOf = (key: Name): Name | undefined => (naming.isBack ? naming.oldNameOf(key) : naming.newNameOf(key));
  const keyOf = (name: Name): Name | undefined => (naming.isBack ? naming.newNameOf(name) : naming.oldNameOf(name));
  copiedKeys.startPass();
  // The next run may have another --match, so this takes all keys.
  const visit = (keys: Name[]): void => {
    for (const key of keys) {
      const name = nameOf(key);
      if (name === undefined && !naming.isBack) keep(naming.nameOf(key));
      if (name === undefined || !theirs.tracks(theirs.find(key))) continue;
      take(copiedKeys.idOf(name), theirs.find(key), true);
    }
  };
  await walkSource(context, 'Reading what the last copy left', visit, naming.isBack ? 'everything' : undefined);
  await options.checkSource();
  await scanTarget(context, (name) => {
    const key = keyOf(name);
    if (key !== undefined && theirs.everTracked(theirs.find(key))) take(copiedKeys.idOf(name), theirs.find(key), false);
    else keep(name);
  });
  for (const name of await libraryNames(context)) take(copiedKeys.idOfLibrary(name), theirs.idOfLibrary(name), true);
  for (let id = 0; id < copiedKeys.size; id++) if (!copiedKeys.has(id, Mark.passed)) copiedKeys.forget(id);

  copiedKeys.notes.forget(LEFT_TARGET);
  copiedKeys.notes.set(SAVES_UNDO, true);
  context.sizes.restart(source.deployment.shards);
  context.deletedKeys.clear();
  copiedKeys.dropRecent(copiedKeys.recent.length);
  copiedKeys.notes.set(LOOKED, true);
  copiedKeys.turns = theirs.turns + 1;
  await copiedKeys.saved();
}

function refuseUnknownTarget({ problems, target }: Context, path: string): Halt {
  problems.add({
    rule: 'target-conflict',
    severity: 'error',
    message: `${target.deployment.serverUrl} has keys, and the first copy's state is not in ${path}. Without it, the way back only fills an empty server.`,
    fix: "Give that copy's URLs, plan and --match, and its --state or its directory. Or go back to an empty server.",
  });
  return new Halt();
}

/** Comes before each pass, and before its tracking. It does nothing for a first copy. */
export async function prepareTurn(context: Context, options: TurnOptions): Promise<void> {
  const { naming, copiedKeys, databases } = context;
  const { state } = options;
  const { opposite } = state;
  const isUnknown = naming.isBack && opposite === undefined && copiedKeys.turns === 0;
  const needsLook = !(await databases.all('turn', !isUnknown && opposite === undefined));
  const empty = needsLook && (await isEmpty(context));
  const allEmpty = await databases.all('empty', empty);
  const lacking = await databases.gather('known', isUnknown && !empty ? [naming.database] : []);
  const firstIsKnown = await databases.all('first known', !(isUnknown && databases.isFirst(context)));
  const [database] = lacking.flat().sort((a, b) => a - b);
  if (database !== undefined)
    throw refuseUnknownTarget(context, firstIsKnown ? pathOfDatabase(state.path, database) : state.path);
  if (naming instanceof BackNaming) {
    await refuseOneWayNames(context, naming, state);
    await learnOwnKeys(context, naming);
    await databases.all('refused');
    if (copiedKeys.notes.get('match') !== naming.match) context.sizes.restart(context.source.deployment.shards);
    copiedKeys.notes.set('match', naming.match);
  }
  // A target that has been emptied is to be filled again.
  if (opposite !== undefined) await takeOver(context, opposite, !allEmpty && !options.restoreDeleted, options);
  if (isUnknown) copiedKeys.turns = 1;
  state.opposite = undefined;
}
