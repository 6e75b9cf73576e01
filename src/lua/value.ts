/** What the analyzer knows of a Lua value: the set of things that it may be. */
import type { FunctionDeclaration, Node } from 'luaparse';
import { LimitExceeded, MAX_ALTERNATIVES } from './limits.js';
import { ANY_NUMBER, asInt, exactly, joinRanges, type Range, range } from './range.js';

/** An entry of KEYS. Like an entry of ARGV, it is nil if the caller passed too few. */
export interface Key {
  readonly kind: 'key';
  readonly index: number | undefined;
}

export type Origin = 'argv' | 'built' | 'literal' | 'data' | 'unknown';

/** A string (`text`), or anything but a function (`any`), of which only the origin is known. */
export interface Opaque {
  readonly kind: 'text' | 'any';
  readonly origin: Origin;
}

/** Variables, tables and closures are numbered as they are made, which tells what a loop or a call has made. */
export interface Numbered {
  readonly id: number;
}

/** A table. Its contents are in the `State`. A summary stands for all that one constructor made in a loop. */
export interface Table extends Numbered {
  readonly kind: 'table';
  readonly site: Node;
  readonly summary: boolean;
}

/** A variable, and through `outer` all that are in scope with it. */
export interface Variable extends Numbered {
  /** Its value, unless the `State` has another. */
  initial: LuaValue;
  readonly name: string;
  readonly outer: Variable | undefined;
  readonly depth: number;
  captured: boolean;
}

export interface Closure extends Numbered {
  readonly kind: 'closure';
  readonly node: FunctionDeclaration;
  readonly scope: Variable | undefined;
}

/** A function or a module that the server provides, such as `redis.call` or `table`. */
export interface Builtin {
  readonly kind: 'builtin';
  readonly name: string;
}

/** One thing that an expression may give. Nil, booleans and known strings stand for themselves. */
export type Atom = null | boolean | string | Range | Key | Opaque | Table | Closure | Builtin;

/** All that an expression may give. It holds one `Range` at most; other atoms are compared by identity. */
export type LuaValue = readonly Atom[];

function opaque(kind: Opaque['kind']): Record<Origin, Opaque> {
  const of = (origin: Origin): Opaque => ({ kind, origin });
  return { argv: of('argv'), built: of('built'), literal: of('literal'), data: of('data'), unknown: of('unknown') };
}

export const TEXT = opaque('text');
export const ANY = opaque('any');
export const NOTHING: LuaValue = [];
export const NIL: LuaValue = [null];
export const BOOLEAN: LuaValue = [true, false];
export const BUILT: LuaValue = [TEXT.built];
export const UNKNOWN: LuaValue = [ANY.unknown];
export const SOME_KEY: LuaValue = [{ kind: 'key', index: undefined }];
/** A closure that outlived the loop turn or the recursive call that made it. */
export const LOST_FUNCTION: Builtin = { kind: 'builtin', name: 'a function that was made in a loop or a recursion' };

/** Past this many, known strings merge into one unknown literal. */
const MOST_LITERALS = 64;
const keys = new Map<number, LuaValue>();

export function keyAt(index: number): LuaValue {
  if (index > 10_000) return SOME_KEY;
  const key = keys.get(index) ?? [{ kind: 'key', index }];
  keys.set(index, key);
  return key;
}

type Tagged = Exclude<Atom, null | boolean | string>;

export function is<Kind extends Tagged['kind']>(atom: Atom | undefined, kind: Kind): atom is Tagged & { kind: Kind } {
  return typeof atom === 'object' && atom !== null && atom.kind === kind;
}

export function has(value: LuaValue, kind: Tagged['kind']): boolean {
  return value.some((atom) => is(atom, kind));
}

export function isOpaque(atom: Atom): atom is Opaque {
  return is(atom, 'text') || is(atom, 'any');
}

export function isLiteral(atom: Atom | undefined): atom is string {
  return typeof atom === 'string';
}

/** May be a string whose text is not known. */
export function isUnknownText(atom: Atom): boolean {
  return isOpaque(atom) || is(atom, 'key');
}

export function sole(value: LuaValue): Atom | undefined {
  return value.length === 1 ? value[0] : undefined;
}

/** Gives `a` itself if it covers `b`: that is how a loop is seen to have settled. */
export function union(a: LuaValue, b: LuaValue, widen = false): LuaValue {
  if (a === b || b.length === 0) return a;
  if (a.length === 0) return b;
  let result = a;
  for (const atom of b) {
    const at = is(atom, 'number') ? result.findIndex((other) => is(other, 'number')) : -1;
    if (at >= 0) {
      const joined = joinRanges(result[at] as Range, atom as Range, widen);
      if (joined !== result[at]) result = result.with(at, joined);
    } else if (!result.includes(atom) && !(isLiteral(atom) && result.includes(TEXT.literal))) {
      result = [...result, atom];
    }
  }
  if (result.length > MAX_ALTERNATIVES)
    throw new LimitExceeded(`has a value with over ${MAX_ALTERNATIVES} possible sources`);
  if (result.length <= MOST_LITERALS || result.filter(isLiteral).length <= MOST_LITERALS) return result;
  return [...result.filter((atom) => !isLiteral(atom) && atom !== TEXT.literal), TEXT.literal];
}

export function unionOf<Item>(items: Iterable<Item>, valueFor: (item: Item) => LuaValue): LuaValue {
  let result = NOTHING;
  for (const item of items) result = union(result, valueFor(item));
  return result;
}

/** Gives `value` itself if no atom changes. */
export function mapAtoms(value: LuaValue, change: (atom: Atom) => Atom): LuaValue {
  const changed = value.map(change);
  return changed.every((atom, i) => atom === value[i]) ? value : unionOf(changed, (atom) => [atom]);
}

export function withoutNil(value: LuaValue): LuaValue {
  return value.includes(null) ? value.filter((atom) => atom !== null) : value;
}

/** May leave a gap in a list. Entries of KEYS and ARGV are taken to have been passed. */
export function mayBeNil(value: LuaValue): boolean {
  return value.includes(null) || has(value, 'any');
}

/** An entry of KEYS or ARGV. */
export function isSupplied(atom: Atom): boolean {
  return is(atom, 'key') || atom === TEXT.argv;
}

export function truthy(value: LuaValue): LuaValue {
  return value.filter((atom) => atom !== null && atom !== false);
}

export function falsy(value: LuaValue): LuaValue {
  return unionOf(value, (atom) => {
    if (atom === null || atom === false) return [atom];
    if (is(atom, 'any')) return [null, false];
    return isSupplied(atom) ? NIL : NOTHING;
  });
}

/** Comes from a reply on every path. */
export function isStored(value: LuaValue): boolean {
  const stored = (atom: Atom): boolean => (is(atom, 'number') ? atom.stored : isOpaque(atom) && atom.origin === 'data');
  return value.length > 0 && value.every(stored);
}

/** The value as a number, where Lua converts strings. Nil is left out, since it raises an error. */
export function numberOf(value: LuaValue): Range {
  const atom = sole(withoutNil(value));
  if (is(atom, 'number')) return atom;
  if (isLiteral(atom) && /^\d+$/.test(atom)) return exactly(Number(atom));
  return isStored(value) ? range(-Infinity, Infinity, undefined, true) : ANY_NUMBER;
}

/** The value as an index or a count that one of Lua's own functions takes. */
export function intOf(value: LuaValue): Range {
  return asInt(numberOf(value));
}

/** Where a piece that is cut or decoded from the value comes from. */
export function originsOf(value: LuaValue, form: Record<Origin, Opaque>): LuaValue {
  return unionOf(value, (atom) => [form[isOpaque(atom) ? atom.origin : 'built']]);
}
