import type { BuiltinCall, Builtins } from './builtin-call.js';
import { at, drop, EMPTY, type List, listOf, mapList, oneOf, repeated, runFrom, UNKNOWN_LIST } from './list.js';
import type { Machine } from './machine.js';
import { index, lengthOf } from './members.js';
import { ANY_COUNT, ANY_NUMBER, exactly, exactValue, joinRanges, plus, type Range, range } from './range.js';
import { append, insert, joinShapes, keysOf, remove, reorder, type TableShape, write } from './table-shape.js';
import { BUILT, has, intOf, is, type LuaValue, NIL, NOTHING, union, unionOf, withoutNil } from './value.js';

/** `unpack` with constant bounds spells out this many entries at most. */
const MOST_UNPACKED = 256;

/** A numeric argument that has a default. */
function optional(value: LuaValue, fallback: Range): Range {
  if (withoutNil(value).length === 0) return fallback;
  return value.includes(null) ? joinRanges(intOf(value), fallback) : intOf(value);
}

function unpackShape({ list, dense, others, lost }: TableShape, first: Range, last: Range | undefined): List {
  if (lost) return UNKNOWN_LIST;
  const start = exactValue(first);
  if (start === undefined || start < 1) {
    return mapList(runFrom(list, plus(first, -1)), (value) => union(value, first.min < 1 ? others : NOTHING));
  }
  const end = last && exactValue(last);
  if (end !== undefined && end - start < MOST_UNPACKED) {
    return listOf(Array.from({ length: end - start + 1 }, (_, i) => at(list, start - 1 + i)));
  }
  const rest = drop(list, start - 1);
  if (dense && !last) return rest;
  const { items, tail, length } = mapList(rest, (value) => union(value, NIL));
  return { items, tail, length: last ? ANY_COUNT : length };
}

function unpack({ machine, arg, site }: BuiltinCall): List {
  const first = optional(arg(1), exactly(1));
  const last = withoutNil(arg(2)).length === 0 ? undefined : optional(arg(2), ANY_COUNT);
  const result = oneOf(
    arg(0).flatMap((atom) => {
      if (is(atom, 'table')) return [unpackShape(machine.shape(atom), first, last)];
      return is(atom, 'any') ? [repeated([atom])] : [];
    }),
  );
  for (const value of [...result.items, ...result.tail]) machine.usage.read(value, site.node);
  return result;
}

const END: List = { ...listOf([NIL]), length: range(0, 1) };

/** One turn of an iterator: a key and its value, or nothing at the end. */
function turn(key: LuaValue, value: LuaValue): List {
  const present = withoutNil(value);
  if (present.length === 0) return END;
  const choices = [END, listOf([key, present])];
  return { ...listOf([union(key, NIL), present]), length: range(0, 2), choices };
}

function keysIn(machine: Machine, table: LuaValue): LuaValue {
  return unionOf(table, (atom) => {
    if (is(atom, 'table')) return keysOf(machine.shape(atom));
    if (is(atom, 'builtin')) return BUILT;
    return is(atom, 'any') ? [atom] : NOTHING;
  });
}

export const TABLE_FUNCTIONS: Builtins = {
  unpack,
  pairs: ({ machine, arg }) => listOf([machine.builtin('next'), arg(0), NIL]),
  ipairs: ({ machine, arg }) => listOf([machine.builtin('ipairs iterator'), arg(0), [exactly(0)]]),
  next({ machine, arg, site }) {
    const keys = keysIn(machine, arg(0));
    return turn(keys, index(machine, arg(0), keys, site.node));
  },
  'ipairs iterator'({ machine, arg, site }) {
    const indexes = [range(intOf(arg(1)).min + 1, Infinity)];
    return turn(indexes, index(machine, arg(0), indexes, site.node));
  },
  rawget: ({ machine, arg, site }) => listOf([index(machine, arg(0), arg(1), site.node)]),
  rawset({ machine, arg, site }) {
    machine.update(arg(0), [arg(1), arg(2)], site.node, (shape) => write(shape, arg(1), arg(2)));
    return listOf([arg(0)]);
  },
  'table.insert'({ machine, args, arg, site }) {
    machine.update(arg(0), [arg(1), arg(2)], site.node, (shape) => {
      if (args.length.max <= 2) return append(shape, arg(1));
      const inserted = insert(shape, intOf(arg(1)), arg(2));
      return args.length.min > 2 ? inserted : joinShapes(inserted, append(shape, arg(1)));
    });
    return EMPTY;
  },
  'table.remove'({ machine, arg, site }) {
    const length = lengthOf(machine, arg(0));
    const given = withoutNil(arg(1)).length > 0;
    const position = optional(arg(1), length);
    const removed = index(machine, arg(0), [position], site.node);
    machine.update(arg(0), [], site.node, (shape) => remove(shape, given ? position : undefined));
    // Past the length it gives no value at all.
    return position.min >= 1 && position.max <= length.min
      ? listOf([removed])
      : { ...listOf([removed]), length: range(0, 1) };
  },
  'table.sort'({ machine, arg, site, call }) {
    machine.update(arg(0), [], site.node, reorder);
    if (withoutNil(arg(1)).length === 0) return EMPTY;
    machine.repeat(() => {
      const element = index(machine, arg(0), [range(1, Infinity)], site.node);
      call(arg(1), listOf([element, element]));
      machine.update(arg(0), [], site.node, reorder);
    });
    return EMPTY;
  },
  'table.concat'({ machine, arg, site }) {
    if (has(arg(0), 'table')) index(machine, arg(0), [ANY_NUMBER], site.node);
    return listOf([BUILT]);
  },
  'table.getn': ({ machine, arg }) => listOf([[lengthOf(machine, arg(0))]]),
};
