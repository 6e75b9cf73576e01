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
import { NameSet } from './name-set.js';

const readable = (name: Name): Name => (typeof name === 'string' ? name : (decodeJdkString(name) ?? name));

/** A name's outline, and that up to its first separator. No key that is copied has such a name. */
export function kindsOf(name: Name): readonly [narrow: string, wide: string] {
  const outline = outlineOf(readable(name));
  return [`slotwise-copy:kind:${outline}`, `slotwise-copy:kinds:${/^[^:/|#]*/.exec(outline)?.[0]}`];
}

/** For a key of the target that the source never had. Says whether the way back could take it for the source's. */
export function noteOthers({ naming, copiedKeys }: Context, name: Name): boolean {
  if (naming.isBack || (!naming.selects(name) && !naming.mayGive(name))) return false;
  for (const kind of kindsOf(name)) copiedKeys.setForeign(copiedKeys.idOf(kind), true);
  return true;
}

/** Whose the keys of the new deployment are, for one database of the way back. */
export class Sharing {
  /** Both hold names and kinds. */
  private readonly others = new NameSet();
  private readonly own = new NameSet();
  private readonly claims: readonly ((name: Name) => boolean)[];
  /** Why others may use the new deployment. Undefined if nothing says so. */
  sign: string | undefined = undefined;

  /** The user's patterns for the application's keys among those in doubt. */
  constructor(claims: readonly string[]) {
    this.claims = claims.map(globMatcher);
  }

  /** Whether the user has said that the keys still in doubt are others'. */
  get isSettled(): boolean {
    return this.claims.length > 0;
  }

  get isShared(): boolean {
    return this.isSettled || this.sign !== undefined;
  }

  /** `sign` is one that the keys don't give. */
  learn(first: CopiedKeys, sign: string | undefined): void {
    this.others.addFrom(first, (id) => first.isForeign(id));
    this.sign = this.others.isEmpty ? sign : 'it had keys that no copy wrote';
    if (this.isShared) this.own.addFrom(first, (id) => first.everTracked(id));
  }

  /** The new name of a key that the old side has. */
  learnOwn(name: Name): void {
    for (const one of [name, ...kindsOf(name)]) this.own.add(one);
  }

  /** Whether the first copy found it there. */
  wasThere(name: Name): boolean {
    return this.others.has(name);
  }

  isInDoubt(name: Name): boolean {
    const { own, others } = this;
    if (!this.isShared || own.has(name) || this.claims.some((claims) => claims(readable(name)))) return false;
    const known = kindsOf(name).find((kind) => own.has(kind) || others.has(kind));
    return known === undefined || others.has(known);
  }
}
