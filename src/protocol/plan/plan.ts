import { isUtf8 } from 'node:buffer';
import { displayKey } from '../../base/display.js';
import { UsageError } from '../../base/errors.js';
import { type Ids, KeyPattern } from '../keys/pattern.js';
import { tagOf } from '../keys/slot.js';
import { parseRule, type RenameRule } from './rule.js';
import { type NameWarning, warningsOn } from './warnings.js';

interface Renamed {
  /** Text, unless it is not valid UTF-8. */
  readonly name: string | Buffer;
  readonly rule: RenameRule;
  readonly warnings: readonly NameWarning[];
}

/** What a plan does with one key. */
export type Renaming = Renamed | 'unchanged' | 'ambiguous';

interface Entry extends Omit<RenameRule, 'source'> {
  readonly rule: RenameRule;
  /** The rules that match only some of this one's keys, and so come before it. */
  readonly narrower: readonly RenameRule[];
  readonly keeps: boolean;
}

/** The rules for names that are text, and the same for other names, whose bytes are held as latin1. */
interface Entries {
  readonly text: readonly Entry[];
  readonly bytes: readonly Entry[];
}

const ONE_TAG = /^[^{}]*\{[^{}]+\}[^{}]*$/;

/** Whether every name that `narrow` matches is matched by `wide` too. */
function covers(wide: KeyPattern, narrow: KeyPattern): boolean {
  if (!narrow.prefix.startsWith(wide.prefix)) return false;
  const anyName = narrow.fill(Object.fromEntries(narrow.names.map((name) => [name, '\uffff'])));
  return wide.match(anyName) !== undefined;
}

/** A plan can't have two rules for which this holds. */
export function matchSameKeys(a: RenameRule, b: RenameRule): boolean {
  return covers(a.from, b.from) && covers(b.from, a.from);
}

function overBytes(pattern: KeyPattern): KeyPattern {
  return new KeyPattern(Buffer.from(pattern.source).toString('latin1'));
}

function entriesOf(text: readonly Entry[]): Entries {
  return { text, bytes: text.map((entry) => ({ ...entry, from: overBytes(entry.from), to: overBytes(entry.to) })) };
}

/** stock:{7} fits stock:<sku> too, but it is what that rule makes, and must not be wrapped twice. */
function hasNewForm({ from, to, encodes }: Entry, key: string): boolean {
  if (to.tag === undefined || from.tag !== undefined || !key.includes('{')) return false;
  if (encodes) return to.parse(key) !== undefined;
  const ids = to.match(key);
  return ids === 'ambiguous' ? ONE_TAG.test(key) : ids !== undefined && ids[to.tag] === tagOf(key);
}

function renameText(entries: readonly Entry[], key: string): Renaming {
  const matches: { entry: Entry; ids: Ids | 'ambiguous' }[] = [];
  for (const entry of entries) {
    const ids = entry.decodes ? entry.from.parse(key) : entry.from.match(key);
    if (ids !== undefined) matches.push({ entry, ids });
  }
  let result: Renamed | undefined;
  for (const { entry, ids } of matches) {
    const { rule, to, narrower, keeps, encodes } = entry;
    if (narrower.length > 0 && matches.some((other) => narrower.includes(other.entry.rule))) continue;
    let renamed: Renamed;
    if (keeps || hasNewForm(entry, key)) renamed = { name: key, rule, warnings: [] };
    else if (ids === 'ambiguous') return ids;
    else if (encodes) renamed = { name: to.format(ids), rule, warnings: [] };
    else renamed = { name: to.fill(ids), rule, warnings: warningsOn(entry, ids) };
    if (result !== undefined && result.name !== renamed.name) return 'ambiguous';
    result = renamed;
  }
  return result === undefined || result.name === key ? 'unchanged' : result;
}

function rename(entries: Entries, key: string | Buffer): Renaming {
  if (typeof key === 'string' || isUtf8(key)) return renameText(entries.text, key.toString());
  const renaming = renameText(entries.bytes, key.toString('latin1'));
  if (typeof renaming === 'string') return renaming;
  const bytes = Buffer.from(renaming.name as string, 'latin1');
  if (isUtf8(bytes)) return { ...renaming, name: bytes.toString() };
  // No id of defineKey is bytes, so it has no name of its own for this key.
  return { ...renaming, name: bytes, warnings: renaming.warnings.filter((warning) => warning !== 'unencoded-id') };
}

/**
 * The new names of keys. Of two rules that match a key, the narrower applies: `user:<id>:cart` before `user:<id>`.
 * A rule moves the bytes of a name and changes none, unless it asks for the encoding of `defineKey`.
 * A rule whose sides are equal keeps its keys as they are. The order of the rules never matters.
 */
export class RenamePlan {
  readonly rules: readonly RenameRule[];
  private readonly entries: Entries;
  private allEncoding: Entries | undefined;

  /** Throws a `UsageError` for a malformed rule, and for two that contradict each other. */
  constructor(rules: readonly (string | RenameRule)[] = []) {
    const parsed = rules.map((rule) => (typeof rule === 'string' ? parseRule(rule) : rule));
    this.rules = [...new Map(parsed.map((rule) => [rule.source, rule])).values()];
    const entries = this.rules.map((rule) => {
      const narrower = this.rules.filter((other) => other !== rule && covers(rule.from, other.from));
      const twin = narrower.find((other) => matchSameKeys(rule, other));
      const { from, to, decodes, encodes } = rule;
      const keeps = from.source === to.source && decodes === encodes;
      if (twin === undefined) return { rule, from, to, decodes, encodes, narrower, keeps };
      throw new UsageError(
        `The rules '${displayKey(rule.source)}' and '${displayKey(twin.source)}' match the same keys. Keep one of them.`,
      );
    });
    this.entries = entriesOf(entries);
  }

  get isEmpty(): boolean {
    return this.rules.length === 0;
  }

  /** `'ambiguous'` if a rule can cut the key in more than one way, or two rules disagree and neither is narrower. */
  rename(key: string | Buffer): Renaming {
    return this.isEmpty ? 'unchanged' : rename(this.entries, key);
  }

  /**
   * What {@link rename} gives if every rule asks for the encoding of `defineKey`. The first release always encoded, so
   * these are the names that a copy which it began has written.
   */
  renameEncoded(key: string | Buffer): Renaming {
    this.allEncoding ??= entriesOf(this.entries.text.map((entry) => ({ ...entry, encodes: true })));
    return rename(this.allEncoding, key);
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
