import { isUtf8 } from 'node:buffer';
import { UsageError } from '../../errors.js';
import { displayKey } from '../../keys/display.js';
import { type Ids, KeyPattern } from '../../keys/pattern.js';
import { parseRule, type RenameRule } from './rule.js';

/** What a plan does with one key. The new name is text, unless it is not valid UTF-8. */
export type Renaming = { readonly name: string | Buffer; readonly rule: RenameRule } | 'unchanged' | 'ambiguous';

interface Entry {
  readonly rule: RenameRule;
  readonly from: KeyPattern;
  readonly to: KeyPattern;
  /** The rules that match only some of this one's keys, and so come before it. */
  readonly narrower: readonly RenameRule[];
  readonly keeps: boolean;
}

/** Whether every name that `narrow` matches is matched by `wide` too. */
function covers(wide: KeyPattern, narrow: KeyPattern): boolean {
  const anyName = narrow.format(Object.fromEntries(narrow.names.map((name) => [name, '\uffff'])));
  return wide.match(anyName) !== undefined;
}

/** A plan can't have two rules for which this holds. */
export function matchSameKeys(a: RenameRule, b: RenameRule): boolean {
  return covers(a.from, b.from) && covers(b.from, a.from);
}

function overBytes(pattern: KeyPattern): KeyPattern {
  return new KeyPattern(Buffer.from(pattern.source).toString('latin1'));
}

function apply(entries: readonly Entry[], key: string): Renaming {
  const matches: { entry: Entry; ids: Ids | 'ambiguous' }[] = [];
  for (const entry of entries) {
    const ids = entry.from.match(key);
    if (ids !== undefined) matches.push({ entry, ids });
  }
  let result: { name: string; rule: RenameRule } | undefined;
  for (const { entry, ids } of matches) {
    const { rule, from, to, narrower, keeps } = entry;
    if (narrower.length > 0 && matches.some((other) => narrower.includes(other.entry.rule))) continue;
    // stock:{7} fits stock:<sku> too, but it is what that rule makes, and must not be wrapped twice.
    const settled = keeps || (to.tag && !from.tag && key.includes('{') && to.parse(key));
    const name = settled ? key : typeof ids === 'object' ? to.format(ids) : undefined;
    if (name === undefined || (result !== undefined && result.name !== name)) return 'ambiguous';
    result = { name, rule };
  }
  return result === undefined || result.name === key ? 'unchanged' : result;
}

/**
 * The new names of keys. Of two rules that match a key, the narrower applies: `user:<id>:cart` before `user:<id>`.
 * A rule whose sides are equal keeps its keys as they are. The order of the rules never matters.
 */
export class RenamePlan {
  readonly rules: readonly RenameRule[];
  private readonly forText: readonly Entry[];
  private readonly forBytes: readonly Entry[];

  /** Throws a `UsageError` for a malformed rule, and for two that contradict each other. */
  constructor(rules: readonly (string | RenameRule)[] = []) {
    const parsed = rules.map((rule) => (typeof rule === 'string' ? parseRule(rule) : rule));
    this.rules = [...new Map(parsed.map((rule) => [rule.source, rule])).values()];
    this.forText = this.rules.map((rule) => {
      const narrower = this.rules.filter((other) => other !== rule && covers(rule.from, other.from));
      const twin = narrower.find((other) => matchSameKeys(rule, other));
      const { from, to } = rule;
      if (twin === undefined) return { rule, from, to, narrower, keeps: from.source === to.source };
      throw new UsageError(
        `The rules '${displayKey(rule.source)}' and '${displayKey(twin.source)}' match the same keys. Keep one of them.`,
      );
    });
    this.forBytes = this.forText.map((entry) => ({ ...entry, from: overBytes(entry.from), to: overBytes(entry.to) }));
  }

  get isEmpty(): boolean {
    return this.rules.length === 0;
  }

  /** `'ambiguous'` if a rule can cut the key in more than one way, or two rules disagree and neither is narrower. */
  rename(key: string | Buffer): Renaming {
    if (this.isEmpty) return 'unchanged';
    if (typeof key === 'string' || isUtf8(key)) return apply(this.forText, key.toString());
    const renaming = apply(this.forBytes, key.toString('latin1'));
    if (typeof renaming === 'string') return renaming;
    const bytes = Buffer.from(renaming.name as string, 'latin1');
    return { name: isUtf8(bytes) ? bytes.toString() : bytes, rule: renaming.rule };
  }

  /** Whether any rule is about this key, if only to keep it as it is. */
  matches(key: string | Buffer): boolean {
    return this.rules.some(({ from }) => from.match(key.toString()) !== undefined);
  }

  /** The name that a key will have. An ambiguous one keeps its own. */
  nameOf(key: string | Buffer): string | Buffer {
    const renaming = this.rename(key);
    return typeof renaming === 'string' ? key : renaming.name;
  }
}
