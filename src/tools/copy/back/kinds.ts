/**
 * A server doesn't record who wrote a key. So a copy to a shared cluster notes the kinds of name that the source and the
 * others have, by which the way back tells whose the later keys are.
 */
import type { Name } from '../../shared/deployment/walk.js';
import type { Context } from '../context.js';
import { MOST_OUTLINES, outlineOf } from '../earlier-copy.js';
import { walkSource } from '../walk.js';

const NOTED = 'own kinds noted';

type Kinds = readonly [narrow: string, wide: string];

/** A name's outline, and that up to its first separator, as names for the state file. No key that is copied can have them. */
function kindsOf(name: Name, whose: 'own' | 'others'): Kinds {
  const outline = outlineOf(name);
  return [`slotwise-copy:${whose}:${outline}`, `slotwise-copy:${whose}-all:${/^[^:/|#]*/.exec(outline)?.[0]}`];
}

/** For a key of the target that the source never had. Says whether the way back could take it for the source's. */
export function noteOthers({ naming, copiedKeys }: Context, name: Name): boolean {
  if (naming.isBack || (!naming.selects(name) && !naming.mayGive(name))) return false;
  for (const kind of kindsOf(name, 'others')) copiedKeys.settleForeign(copiedKeys.idOf(kind));
  return true;
}

/** Once, and only if others have been noted. */
export async function noteOwn(context: Context): Promise<void> {
  const { naming, copiedKeys } = context;
  if (copiedKeys.notes.get(NOTED) || !copiedKeys.some((id) => copiedKeys.isForeign(id))) return;
  const found = [new Set<string>(), new Set<string>()];
  await walkSource(context, 'Noting the kinds of key', (keys) => {
    for (const key of keys) {
      const kinds = kindsOf(naming.nameOf(key) ?? key, 'own');
      for (const [index, set] of found.entries()) if (set.size < MOST_OUTLINES) set.add(kinds[index] as string);
    }
  });
  for (const set of found) for (const kind of set) copiedKeys.settleForeign(copiedKeys.idOf(kind));
  copiedKeys.notes.set(NOTED, true);
}

/** Whether the name of a new key shows it to be the application's, as one that the plan gives does if nobody else has its like. */
export function isOwnKind(name: Name, isPlanned: boolean, isNoted: (kind: string) => boolean): boolean {
  const [own, others] = [kindsOf(name, 'own'), kindsOf(name, 'others')];
  return !isNoted(others[0]) && (isPlanned || isNoted(own[0]) || (isNoted(own[1]) && !isNoted(others[1])));
}
