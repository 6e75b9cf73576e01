/**
 * A server doesn't record who wrote a key. So a copy notes the kinds of name that others have on its target, and the way
 * back tells by those, and by the old side's, whose the later keys are.
 */
import { decodeJdkString } from '../../../protocol/jdk.js';
import { globMatcher } from '../../../protocol/keys/glob.js';
import type { Name } from '../../shared/deployment/walk.js';
import type { Context } from '../context.js';
import type { CopiedKeys } from '../state/copied-keys.js';
import type { State } from '../state/state.js';
import { NameSet } from './name-set.js';

/** Why an earlier run of the way back took the cluster for shared. */
const SHARED = 'shared';
/** What its user answered, as pairs of a glob and an owner, and after which turn of the first copy. */
const ANSWERS = 'answers';
const ANSWERED_AFTER = 'answered after';
/** Numbers that stand alone, and long ids. */
const ID = /(?<![a-z\d])(?:[\da-f-]{16,128}|\d+)(?![a-z\d])/gi;

const readable = (name: Name): Name => (typeof name === 'string' ? name : (decodeJdkString(name) ?? name));

/** A name up to its last separator, with all ids alike. No key that is copied has such a name. */
export function kindOf(name: Name): string {
  const text = readable(name).toString('latin1').replace(ID, '0');
  return `slotwise-copy:kind:${(/^.*[:/|#]/s.exec(text) ?? /^.*[._-]/s.exec(text))?.[0] ?? text}`;
}

/** For a key of the target that the source never had. Says whether the way back could take it for the source's. */
export function noteOthers({ naming, copiedKeys }: Context, name: Name): boolean {
  if (naming.isBack || (!naming.selects(name) && !naming.mayGive(name))) return false;
  copiedKeys.setForeign(copiedKeys.idOf(kindOf(name)), true);
  return true;
}

const OWNERS = ['own', 'others'] as const;
type Owner = (typeof OWNERS)[number];

/** The user's globs for the application's keys and for others', by their new names, or their old ones in the URL's database. */
export type Answers = { readonly [owner in Owner]?: readonly string[] | undefined };

/** Whose the keys of the new deployment are, for all databases of the way back. */
export class Sharing {
  /** Why others may use the new deployment. Undefined if nothing says so, and then all its keys are the application's. */
  sign: string | undefined = undefined;
  /** The names that the first copy wrote. */
  private readonly moved = new NameSet();
  /** Both hold names and kinds. */
  private readonly others = new NameSet();
  private readonly own = new NameSet();
  /** The longest first, since it says the most. */
  private answers: readonly { owner: Owner; matches(name: Name): boolean }[] = [];
  /** The answer `*`, which is for the keys that the user has been asked about. */
  private readonly rest: Owner | undefined;

  constructor(private readonly given: Answers) {
    this.rest = OWNERS.find((owner) => given[owner]?.includes('*'));
  }

  /** `firsts` are what the first copy knows, and `sign` is one that its keys don't give. A sign lasts. */
  learn(firsts: readonly CopiedKeys[], sign: string | undefined, state: State): void {
    const { notes } = state.copiedKeys;
    this.learnAnswers(state);
    for (const first of firsts) this.others.addFrom(first, (id) => first.isForeign(id));
    this.sign = this.others.isEmpty ? (sign ?? notes.get<string>(SHARED)) : 'it had keys that no copy wrote';
    if (this.answers.length > 0 || this.rest === 'others') this.sign ??= 'you gave --own or --others';
    if (this.sign === undefined) return;
    notes.set(SHARED, this.sign);
    for (const first of firsts) this.moved.addFrom(first, (id) => first.everTracked(id));
  }

  /** The new name of a key that the old side has. */
  learnOwn(name: Name): void {
    if (!this.moved.has(name)) this.own.add(name);
    this.own.add(kindOf(name));
  }

  /** Undefined if that is in doubt. */
  ownerOf(name: Name, oldName: Name | undefined): Owner | undefined {
    const { own, others, rest } = this;
    if (this.sign === undefined || this.moved.has(name)) return 'own';
    const names = [name, oldName ?? name].map(readable);
    const answer = this.answers.find(({ matches }) => names.some(matches));
    if (answer !== undefined) return answer.owner;
    if (own.has(name)) return 'own';
    // It was there before the move, and the application may have used its name since.
    if (others.has(name)) return rest === 'own' ? undefined : 'others';
    const kind = kindOf(name);
    return own.has(kind) && !others.has(kind) ? 'own' : rest;
  }

  /** They last until the next move, or until the same glob gets the other answer. */
  private learnAnswers({ copiedKeys: { notes }, opposite }: State): void {
    const isNewMove = opposite !== undefined && notes.get(ANSWERED_AFTER) !== opposite.copiedKeys.turns;
    const owners = new Map(isNewMove ? [] : notes.get<[string, Owner][]>(ANSWERS));
    for (const owner of OWNERS) for (const glob of this.given[owner] ?? []) if (glob !== '*') owners.set(glob, owner);
    const all = [...owners].sort(([a], [b]) => b.length - a.length);
    notes.set(ANSWERS, all);
    if (isNewMove) notes.set(ANSWERED_AFTER, opposite.copiedKeys.turns);
    this.answers = all.map(([glob, owner]) => ({ owner, matches: globMatcher(glob) }));
  }
}
