import { drop, entry, firstEntries, joinLists, type List, mapList, prepend, valuesOf, within } from './list.js';
import { ANY_INDEX, ANY_NUMBER, admits, exactValue, joinRanges, minus, plus, type Range, range } from './range.js';
import {
  type Atom,
  is,
  isLiteral,
  isUnknownText,
  type LuaValue,
  mayBeNil,
  NIL,
  NOTHING,
  sole,
  UNKNOWN,
  union,
  unionOf,
  withoutNil,
} from './value.js';

/** What a table may hold. Every change makes a new shape. */
export interface TableShape {
  /** The entries from index 1. Its length covers whatever `#` may give, and no entry lies beyond it. */
  readonly list: List;
  /** The list has no gaps, so that `#` and appending are predictable. */
  readonly dense: boolean;
  readonly fields: ReadonlyMap<string, LuaValue>;
  /** The keys that are neither known strings nor indexes of the list, and their values. */
  readonly otherKeys: LuaValue;
  readonly others: LuaValue;
  /** Code that is not followed can reach the table, so it may hold anything. */
  readonly lost: boolean;
}

/** Writing further out than this does not spell out the entries before it. */
const MOST_ITEMS = 256;
const NO_FIELDS: ReadonlyMap<string, LuaValue> = new Map();

export function shapeOf(values: List, fields = NO_FIELDS): TableShape {
  const gap = valuesOf(values).findIndex(mayBeNil);
  const { min, max } = values.length;
  const length = gap < 0 ? values.length : range(Math.min(min, gap, values.items.length), max);
  const list = { items: values.items, tail: values.tail, length, shift: values.shift };
  return { list, dense: gap < 0, fields, otherKeys: NOTHING, others: NOTHING, lost: false };
}

function field(shape: TableShape, name: string): LuaValue {
  return shape.fields.get(name) ?? union(shape.others, NIL);
}

function readAtom(shape: TableShape, key: Atom): LuaValue {
  if (isLiteral(key)) return field(shape, key);
  if (key === null) return NIL;
  if (is(key, 'number')) return union(within(shape.list, plus(key, -1)), key.min < 1 ? shape.others : NOTHING);
  let result = union(shape.others, NIL);
  if (isUnknownText(key)) result = [...shape.fields.values()].reduce((a, b) => union(a, b), result);
  return is(key, 'any') ? union(result, within(shape.list, ANY_NUMBER)) : result;
}

export function read(shape: TableShape, key: LuaValue): LuaValue {
  const value = unionOf(key, (atom) => readAtom(shape, atom));
  return shape.lost ? union(value, UNKNOWN) : value;
}

/** The keys that `pairs` may give. */
export function keysOf(shape: TableShape): LuaValue {
  const { max } = shape.list.length;
  const names = unionOf(shape.fields.keys(), (name) => [name]);
  const indexes = shape.dense || max < Infinity ? range(1, max) : ANY_INDEX;
  return union(union(names, shape.otherKeys), shape.lost ? UNKNOWN : max > 0 ? [indexes] : NOTHING);
}

/** Puts the value at one of the positions. Only if there is just one is the old value gone. */
function put(list: List, positions: Range, value: LuaValue, length: Range): List {
  const spelled = positions.max < MOST_ITEMS ? positions.max + 1 : Math.min(positions.min, MOST_ITEMS);
  const exact = exactValue(positions);
  const items = firstEntries(list, Math.max(list.items.length, spelled)).map((item, position) => {
    if (position === exact) return value;
    return admits(positions, position) ? union(item, value) : item;
  });
  const reaches = (parity: number): LuaValue =>
    positions.max >= items.length && positions.parity !== 1 - parity ? value : NOTHING;
  return { items, tail: [union(list.tail[0], reaches(0)), union(list.tail[1], reaches(1))], length };
}

function writeIndex(shape: TableShape, index: Range, value: LuaValue): TableShape {
  const { length } = shape.list;
  if (shape.dense && exactValue(index) === length.max + 1 && length.min === length.max) return append(shape, value);
  const gap = mayBeNil(value);
  const dense = shape.dense && !gap && index.max <= length.min;
  const min = gap ? Math.max(0, Math.min(length.min, index.min - 1)) : length.min;
  const newLength = dense ? length : range(min, Math.max(length.max, index.max));
  return { ...shape, dense, list: put(shape.list, plus(index, -1), value, newLength) };
}

function writeAtom(shape: TableShape, key: Atom, value: LuaValue): TableShape {
  if (isLiteral(key)) return { ...shape, fields: new Map(shape.fields).set(key, value) };
  if (is(key, 'number') && key.min >= 1) return writeIndex(shape, key, value);
  let result = { ...shape, otherKeys: union(shape.otherKeys, [key]), others: union(shape.others, value) };
  if (isUnknownText(key)) {
    result = { ...result, fields: new Map([...shape.fields].map(([name, old]) => [name, union(old, value)])) };
  }
  if (is(key, 'any')) return writeIndex(result, ANY_NUMBER, value);
  return is(key, 'number') && key.max >= 1 ? writeIndex(result, key, value) : result;
}

export function write(shape: TableShape, key: LuaValue, value: LuaValue): TableShape {
  const [first = shape, ...others] = withoutNil(key).map((atom) => writeAtom(shape, atom, value));
  return others.reduce((a, b) => joinShapes(a, b), first);
}

export function append(shape: TableShape, value: LuaValue): TableShape {
  const { length } = shape.list;
  if (!shape.dense) return writeIndex(shape, plus(length, 1), value);
  const newLength = mayBeNil(value) ? joinRanges(length, plus(length, 1)) : plus(length, 1);
  return { ...shape, list: put(shape.list, length, withoutNil(value), newLength) };
}

/** Moves the entries from one of the indexes onward in a way that is not followed. */
function scramble(shape: TableShape, from: Range, added: LuaValue): TableShape {
  const indexes = [range(from.min, Infinity)];
  return write(shape, indexes, union(union(read(shape, indexes), added), NIL));
}

/** `table.insert` with an index. */
export function insert(shape: TableShape, index: Range, value: LuaValue): TableShape {
  const position = index.min - 1;
  const simple = shape.dense && index.min === index.max && position >= 0 && position <= shape.list.length.min;
  if (!simple || mayBeNil(value) || position > MOST_ITEMS) return scramble(shape, index, value);
  return { ...shape, list: prepend([...firstEntries(shape.list, position), value], drop(shape.list, position)) };
}

/** `table.remove`, of the last entry if there is no index. */
export function remove(shape: TableShape, index: Range | undefined): TableShape {
  const { list } = shape;
  if (shape.dense && !index) {
    const length = minus(list.length, 1);
    return { ...shape, list: { items: list.items.slice(0, length.max), tail: list.tail, length } };
  }
  if (shape.dense && index && exactValue(index) === 1) return { ...shape, list: drop(list, 1) };
  return scramble(shape, index ?? list.length, NOTHING);
}

/** `table.sort`. */
export function reorder(shape: TableShape): TableShape {
  const { list, dense } = shape;
  const all = within(list, ANY_NUMBER);
  const value = dense ? withoutNil(all) : all;
  return {
    ...shape,
    list: { items: [], tail: [value, value], length: dense ? list.length : range(0, list.length.max) },
  };
}

/** The strings that the list surely holds. */
export function sureLiterals({ list }: TableShape): string[] {
  return list.items.slice(0, list.length.min).flatMap((_, i) => [sole(entry(list, i))].filter(isLiteral));
}

function changed(before: TableShape, after: TableShape): TableShape {
  const same =
    before.list === after.list &&
    before.dense === after.dense &&
    before.lost === after.lost &&
    before.otherKeys === after.otherKeys &&
    before.others === after.others &&
    [...after.fields].every(([name, value]) => before.fields.get(name) === value);
  return same ? before : after;
}

/** Gives `a` itself if it covers `b`. */
export function joinShapes(a: TableShape, b: TableShape, widen = false): TableShape {
  if (a === b) return a;
  const names = [...a.fields.keys(), ...b.fields.keys()];
  return changed(a, {
    list: joinLists(a.list, b.list, widen),
    dense: a.dense && b.dense,
    fields: new Map(names.map((name) => [name, union(field(a, name), field(b, name), widen)])),
    otherKeys: union(a.otherKeys, b.otherKeys, widen),
    others: union(a.others, b.others, widen),
    lost: a.lost || b.lost,
  });
}

/** Gives `shape` itself if no value changes. */
export function mapShape(shape: TableShape, change: (value: LuaValue) => LuaValue): TableShape {
  return changed(shape, {
    ...shape,
    list: mapList(shape.list, change),
    fields: new Map([...shape.fields].map(([name, value]) => [name, change(value)])),
    otherKeys: change(shape.otherKeys),
    others: change(shape.others),
  });
}

export function contentsOf(shape: TableShape): LuaValue[] {
  return [...valuesOf(shape.list), ...shape.fields.values(), shape.otherKeys, shape.others];
}
