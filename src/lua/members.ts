/** What indexing a value gives, and the globals and modules that the server provides. */
import type { Node } from 'luaparse';
import type { Machine } from './machine.js';
import { ANY_COUNT, joinRanges, type Range, range } from './range.js';
import { read } from './table-shape.js';
import {
  type Atom,
  type Builtin,
  has,
  is,
  isLiteral,
  isStored,
  isUnknownText,
  type LuaValue,
  NIL,
  NOTHING,
  UNKNOWN,
  union,
  unionOf,
} from './value.js';

const MODULES = new Set(['_G', 'redis', 'string', 'table', 'math', 'bit', 'cjson', 'cmsgpack', 'struct', 'os']);
const GLOBAL_FUNCTIONS = new Set(
  'assert collectgarbage error gcinfo ipairs next pairs pcall rawequal rawget rawset select tonumber tostring type unpack xpcall'.split(
    ' ',
  ),
);
const NOT_FOLLOWED = new Set('coroutine getfenv getmetatable load loadstring setfenv setmetatable'.split(' '));
/** Such as `redis.LOG_NOTICE` and `cjson.null`. */
const CONSTANT = /^(?:[A-Z_]+|null|huge|pi)$/;

export function serverGlobal(machine: Machine, name: string, node: Node): LuaValue {
  if (name === 'server') return machine.builtin('redis');
  if (name === '_VERSION') return UNKNOWN;
  if (MODULES.has(name) || GLOBAL_FUNCTIONS.has(name)) return machine.builtin(name);
  const reason = NOT_FOLLOWED.has(name) ? 'can change what other code does' : 'is not declared with `local`';
  if (machine.state.reachable) machine.findings.cannotFollow(node, reason);
  return UNKNOWN;
}

function moduleMember(machine: Machine, module: Builtin, name: Atom, node: Node): LuaValue {
  if (!isLiteral(name)) {
    machine.findings.cannotFollow(node, "picks from one of the server's modules by a name that is not known");
    return UNKNOWN;
  }
  // Which members exist depends on the server, and scripts test for them, as in `table.unpack or unpack`.
  if (module.name === '_G') return union(serverGlobal(machine, name, node), NIL);
  if (!MODULES.has(module.name) || (module.name === 'table' && name === 'unpack')) return NIL;
  return CONSTANT.test(name) ? UNKNOWN : union(machine.builtin(`${module.name}.${name}`), NIL);
}

/** `base[key]`. In a method call, a value of unknown type is a string, since data holds no functions. */
export function index(machine: Machine, base: LuaValue, key: LuaValue, node: Node, method = false): LuaValue {
  if (!machine.state.reachable) return NIL;
  machine.budget.spend(base.length * key.length);
  const value = unionOf(base, (atom) => {
    if (is(atom, 'table')) return read(machine.shape(atom), key);
    if (is(atom, 'builtin')) return unionOf(key, (name) => moduleMember(machine, atom, name, node));
    if (is(atom, 'any') && !method) return [atom];
    if (!isLiteral(atom) && !isUnknownText(atom)) return NOTHING;
    return unionOf(key, (name) => (isLiteral(name) && method ? machine.builtin(`string.${name}`) : UNKNOWN));
  });
  machine.budget.spend((value.length * value.length) >> 4);
  machine.usage.read(value, node);
  return value.length > 0 ? value : NIL;
}

/** `#value`. */
export function lengthOf(machine: Machine, value: LuaValue): Range {
  if (isStored(value)) return range(0, Infinity, undefined, true);
  if (!machine.state.reachable) return ANY_COUNT;
  const [first = ANY_COUNT, ...others] = value.map((atom) => {
    if (!is(atom, 'table')) return ANY_COUNT;
    const { list, lost } = machine.shape(atom);
    if (has(list.tail[0], 'key')) machine.usage.countsKeys = true;
    return lost ? ANY_COUNT : list.length;
  });
  return others.reduce((a, b) => joinRanges(a, b), first);
}
