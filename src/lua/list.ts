/** Lists of Lua values whose length may be only partly known. */
import { ANY_COUNT, admits, exactly, exactValue, joinRanges, minus, plus, type Range, range } from './range.js';
import { keyAt, type LuaValue, NIL, NOTHING, SOME_KEY, UNKNOWN, union } from './value.js';

/** Arguments, results, or the array part of a table. Positions count from 0. */
export interface List {
  readonly items: readonly LuaValue[];
  /** What may follow the items, at even and at odd positions. */
  readonly tail: readonly [LuaValue, LuaValue];
  readonly length: Range;
  /** Set while the tail is KEYS or ARGV untouched: position `i` holds its entry `i + shift`. */
  readonly shift?: number | undefined;
  /** The lists that this one is the join of, so that each command is checked with its own arguments. */
  readonly choices?: readonly List[] | undefined;
}

const NO_TAIL = [NOTHING, NOTHING] as const;

export function listOf(items: readonly LuaValue[]): List {
  return { items, tail: NO_TAIL, length: exactly(items.length) };
}

/** Any number of the value. */
export function repeated(value: LuaValue, length = ANY_COUNT): List {
  return { items: [], tail: [value, value], length };
}

export const EMPTY = listOf([]);
export const UNKNOWN_LIST = repeated(UNKNOWN);

/** What is at the position if the list reaches that far. */
export function entry(list: List, position: number): LuaValue {
  if (position >= list.length.max) return NOTHING;
  const value = list.items[position];
  if (value) return value;
  const tail = list.tail[position & 1] as LuaValue;
  return tail === SOME_KEY && list.shift !== undefined ? keyAt(position + list.shift) : tail;
}

/** What reading the position gives. */
export function at(list: List, position: number): LuaValue {
  const supplied = list.shift !== undefined && position >= list.items.length;
  return position < list.length.min || supplied ? entry(list, position) : union(entry(list, position), NIL);
}

/** What reading any of the positions gives. */
export function within(list: List, positions: Range): LuaValue {
  const exact = exactValue(positions);
  if (exact !== undefined) return exact < 0 ? NIL : at(list, exact);
  const inside = positions.min >= 0 && positions.max < list.length.min;
  let result = inside || (list.shift !== undefined && list.items.length === 0) ? NOTHING : NIL;
  list.items.forEach((_, position) => {
    if (admits(positions, position)) result = union(result, entry(list, position));
  });
  if (positions.max < list.items.length) return result;
  if (positions.parity !== 1) result = union(result, list.tail[0]);
  return positions.parity === 0 ? result : union(result, list.tail[1]);
}

/** The first `count` entries, spelled out. */
export function firstEntries(list: List, count: number): LuaValue[] {
  const entries: LuaValue[] = [];
  for (let position = 0; position < count; position++) entries.push(entry(list, position));
  return entries;
}

function moved(list: List, items: readonly LuaValue[], by: number, length: Range): List {
  const tail = by & 1 ? ([list.tail[1], list.tail[0]] as const) : list.tail;
  return { items, tail, length, shift: list.shift === undefined ? undefined : list.shift - by };
}

export function prepend(values: readonly LuaValue[], list: List): List {
  if (values.length === 0) return list;
  const result = moved(list, [...values, ...list.items], values.length, plus(list.length, values.length));
  return list.choices ? { ...result, choices: list.choices.map((choice) => prepend(values, choice)) } : result;
}

export function drop(list: List, count: number): List {
  return count === 0 ? list : moved(list, list.items.slice(count), -count, minus(list.length, count));
}

/** Some run of the list's entries that starts at one of the positions. It may run past the end. */
export function runFrom(list: List, start: Range): List {
  const from = range(start.min, Infinity, start.parity);
  const tail = [union(within(list, from), NIL), union(within(list, plus(from, 1)), NIL)] as const;
  return { items: [], tail, length: ANY_COUNT };
}

/** Gives `a` itself if it covers `b`. Widening adds no items, so that a list that grows in a loop settles. */
export function joinLists(a: List, b: List, widen = false): List {
  if (a === b) return a;
  const count = widen ? a.items.length : Math.max(a.items.length, b.items.length);
  const items = firstEntries(a, count).map((item, i) => union(a.items[i] ?? item, entry(b, i), widen));
  const tail: [LuaValue, LuaValue] = [union(a.tail[0], b.tail[0], widen), union(a.tail[1], b.tail[1], widen)];
  for (let i = count; i < b.items.length; i++) tail[i & 1] = union(tail[i & 1] as LuaValue, entry(b, i), widen);
  const length = joinRanges(a.length, b.length, widen);
  const shift = a.shift === b.shift && b.items.length <= count ? a.shift : undefined;
  return changed(a, { items, tail, length, shift });
}

/** Gives `list` itself if no value changes. */
export function mapList(list: List, change: (value: LuaValue) => LuaValue): List {
  const { length, shift } = list;
  return changed(list, {
    items: list.items.map(change),
    tail: [change(list.tail[0]), change(list.tail[1])],
    length,
    shift,
  });
}

function changed(before: List, after: List): List {
  const same =
    !before.choices &&
    before.length === after.length &&
    before.shift === after.shift &&
    before.tail.every((value, i) => value === after.tail[i]) &&
    after.items.every((value, i) => value === before.items[i]);
  return same ? before : after;
}

/** One of the lists. With none, the operation has raised an error, and any result will do. */
export function oneOf(lists: readonly List[]): List {
  if (lists.length <= 1) return lists[0] ?? EMPTY;
  return { ...lists.reduce((a, b) => joinLists(a, b)), choices: lists };
}

export function valuesOf(list: List): LuaValue[] {
  return [...list.items, ...list.tail];
}
