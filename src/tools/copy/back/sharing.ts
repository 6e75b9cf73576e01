/**
 * A server doesn't record who wrote a key. So a copy notes the kinds of name that others have on its target, and the way
 * back tells by those, and by the old side's, whose the later keys are.
 */
import { decodeJdkString } from '../../../protocol/jdk.js';
import { globMatcher } from '../../../protocol/keys/glob.js';
import type { Name } from '../../shared/deployment/walk.js';
import type { Context } from '../context.js';
import { outlineOf } from '../earlier-copy.js';
import type { CopiedKeys } from '../state/copied-keys.js';
import type { Notes } from '../state/notes.js';
import { NameSet } from './name-set.js';

/** Why an earlier run of the way back took the cluster for shared. */
const SHARED = 'shared';
/** What its user answered, as pairs of a glob and an owner. */
const ANSWERS = 'answers';
/** No key that is copied has such a name. */
const KIND = 'slotwise-copy:kind:';

const readable = (name: Name): Name => (typeof name === 'string' ? name : (decodeJdkString(name) ?? name));

export const kindOf = (name: Name): string => KIND + outlineOf(readable(name));

/** For a key of the target that the source never had. Says whether the way back could take it for the source's. */
export function noteOthers({ naming, copiedKeys }: Context, name: Name): boolean {
  if (naming.isBack || (!naming.selects(name) && !naming.mayGive(name))) return false;
  copiedKeys.setForeign(copiedKeys.idOf(kindOf(name)), true);
  return true;
}

type Owner = 'own' | 'others';

/** The user's globs for the application's keys and for others', by their old or new names. */
export type Answers = { readonly [owner in Owner]?: readonly string[] | undefined };

/** Whose the keys of the new deployment are, for all databases of the way back. */
export class Sharing {
  /** Why others may use the new deployment. Undefined if nothing says so, and then all its keys are the application's. */
  sign: string | undefined = undefined;
  /** Both hold names and kinds. */
  private readonly others = new NameSet();
  private readonly own = new NameSet();
  /** The longest first, since it says the most. */
  private answers: readonly { owner: Owner; length: number; matches(name: Name): boolean }[] = [];

  constructor(private readonly given: Answers) {}

  /** `firsts` are what the first copy knows, and `sign` is one that its keys don't give. Signs and answers last, in `notes`. */
  learn(firsts: readonly CopiedKeys[], sign: string | undefined, notes: Notes): void {
    this.learnAnswers(notes);
    for (const first of firsts) this.others.addFrom(first, (id) => first.isForeign(id));
    this.sign = this.others.isEmpty ? (sign ?? notes.get<string>(SHARED)) : 'it had keys that no copy wrote';
    if (this.answers.length > 0) this.sign ??= 'you gave --own or --others';
    if (this.sign === undefined) return;
    notes.set(SHARED, this.sign);
    for (const first of firsts) this.own.addFrom(first, (id) => first.everTracked(id));
  }

  /** The new name of a key that the old side has. */
  learnOwn(name: Name): void {
    this.own.add(name);
    this.own.add(kindOf(name));
  }

  /** Undefined if that is in doubt. */
  ownerOf(name: Name, oldName: Name | undefined): Owner | undefined {
    const { own, others } = this;
    if (this.sign === undefined || own.has(name)) return 'own';
    const names = [name, oldName ?? name].map(readable);
    const answer = this.answers.find(({ matches }) => names.some(matches));
    if (others.has(name)) return answer?.owner ?? 'others';
    const kind = kindOf(name);
    // So `--others '*'` is only for what would be in doubt.
    const kindSaysMore = own.has(kind) && !others.has(kind) && kind.length - KIND.length >= (answer?.length ?? 0);
    return kindSaysMore ? 'own' : answer?.owner;
  }

  private learnAnswers(notes: Notes): void {
    const owners = new Map(notes.get<[string, Owner][]>(ANSWERS));
    for (const owner of ['others', 'own'] as const) for (const glob of this.given[owner] ?? []) owners.set(glob, owner);
    this.answers = Array.from(owners, ([glob, owner]) => ({
      owner,
      length: glob.length,
      matches: globMatcher(glob),
    })).sort((a, b) => b.length - a.length);
    // It speaks of the kinds that the user has been shown, and not of later ones.
    owners.delete('*');
    if (owners.size > 0) notes.set(ANSWERS, [...owners]);
  }
}
