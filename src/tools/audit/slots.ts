/** Tells from key patterns whether keys share a slot. */
import { slotOfName } from '../../protocol/keys/slot.js';
import { type Key, type Operation, type Pattern, patternText, type Unknown } from './model.js';

/** `unproven`: the keys may share a slot, but the source does not show it. */
export type Sharing = 'same' | 'unproven' | 'different';

export function unknownsOf(pattern: Pattern): Unknown[] {
  return pattern.filter((part) => typeof part !== 'string');
}

/** What lies between the first `{` and the next `}`: empty if that is empty, undefined if there is no such pair. */
export function tagIn(pattern: Pattern): Pattern | undefined {
  const symbols = pattern.flatMap((part): (string | Unknown)[] =>
    typeof part === 'string' ? part.split(/([{}])/).filter(Boolean) : [part],
  );
  const open = symbols.indexOf('{');
  const close = open < 0 ? -1 : symbols.indexOf('}', open);
  return close < 0 ? undefined : symbols.slice(open + 1, close);
}

export function hasTag(pattern: Pattern): boolean {
  return (tagIn(pattern)?.length ?? 0) > 0;
}

export function withoutBraces(pattern: Pattern): Pattern {
  return pattern.map((part) => (typeof part === 'string' ? part.replace(/[{}]/g, '') : part));
}

/** Equal for patterns that differ only in their braces, and in what the code calls their parts. */
export function familyOf(pattern: Pattern): string {
  return patternText(withoutBraces(pattern), () => '\0');
}

export function patternsOf({ keys }: Operation): Pattern[] {
  return keys.flatMap(({ forms }) => forms);
}

/** The part of a key that is hashed. */
function hashed(pattern: Pattern): Pattern {
  return hasTag(pattern) ? (tagIn(pattern) as Pattern) : pattern;
}

function mayHideTag(pattern: Pattern): boolean {
  return tagIn(pattern) === undefined && unknownsOf(pattern).some((part) => part.opaque);
}

/** The keys, with their unknown parts taken to bring no tag. */
export function withoutHiddenTags(keys: readonly Key[]): Key[] {
  const plain = (form: Pattern): Pattern =>
    form.map((part) => (typeof part === 'string' ? part : { ...part, opaque: false }));
  return keys.map((key) => ({ ...key, forms: key.forms.map(plain) }));
}

function withItself(pattern: Pattern): Sharing {
  if (!unknownsOf(hashed(pattern)).some((part) => part.varies)) return 'same';
  return mayHideTag(pattern) ? 'unproven' : 'different';
}

function between(a: Pattern, b: Pattern): Sharing {
  const [left, right] = [hashed(a), hashed(b)];
  const alike = (spell: (part: Unknown) => string): boolean => patternText(left, spell) === patternText(right, spell);
  if (alike(({ id }) => `\0${id}\0`)) return 'same';
  if (unknownsOf([...left, ...right]).length === 0)
    return slotOfName(patternText(a)) === slotOfName(patternText(b)) ? 'same' : 'different';
  // `{order.userId}` and `{userId}` may well be one value.
  const mayBeEqual = hasTag(a) && hasTag(b) && alike(({ name }) => `\0${name.toLowerCase()}\0`);
  return mayBeEqual || mayHideTag(a) || mayHideTag(b) ? 'unproven' : 'different';
}

export function standsForMany({ forms }: Key): boolean {
  return forms.some((form) => unknownsOf(form).some((part) => part.varies));
}

function exclusive(a: Key, b: Key): boolean {
  const repeats = standsForMany(a) || standsForMany(b);
  return !repeats && a.arms.some((arm) => b.arms.some((other) => other !== arm && other.branch === arm.branch));
}

function chosenApart({ chosenBy: a = [] }: Key, { chosenBy: b = [] }: Key): boolean {
  return a.length > 0 && b.length > 0 && !a.some((condition) => b.includes(condition));
}

/** Whether keys that are used together share a slot, on every way through the code. */
export function sharing(keys: readonly Key[]): Sharing {
  const results = new Set<Sharing>();
  const ways = Math.max(1, ...keys.map((key) => key.forms.length));
  for (let way = 0; way < ways; way++) {
    const form = ({ forms }: Key): Pattern => forms[Math.min(way, forms.length - 1)] ?? [];
    for (const [index, key] of keys.entries()) {
      results.add(withItself(form(key)));
      for (const other of keys.slice(0, index).filter((each) => !exclusive(key, each))) {
        results.add(between(form(key), form(other)));
        if (chosenApart(key, other) && other.forms.some((each) => between(form(key), each) !== 'same'))
          results.add('unproven');
      }
    }
  }
  return results.has('different') ? 'different' : results.has('unproven') ? 'unproven' : 'same';
}

/** Whether the patterns, such as `balance:<from>` and `balance:<to>`, have no part in common. */
export function shareNoId(keys: readonly Key[]): boolean {
  const patterns = new Map(keys.flatMap(({ forms }) => forms.map((form) => [patternText(form), unknownsOf(form)])));
  const [first = [], ...others] = patterns.values();
  return others.length > 0 && !first.some(({ name }) => others.every((parts) => parts.some((p) => p.name === name)));
}

export function isMultiKey(keys: readonly Key[]): boolean {
  return keys.length > 1 || keys.some(standsForMany);
}

export function keyTexts(keys: readonly Key[]): string[] {
  return [...new Set(keys.flatMap(({ forms }) => forms.map((form) => patternText(form))))];
}
