import { alike, type BuiltinCall, type Builtins } from './builtin-call.js';
import { EMPTY, type List, listOf, repeated, valuesOf } from './list.js';
import { ANY_COUNT, ANY_NUMBER, range } from './range.js';
import { builtFrom } from './text.js';
import {
  ANY,
  type Atom,
  BOOLEAN,
  BUILT,
  has,
  is,
  isLiteral,
  isOpaque,
  isStored,
  type LuaValue,
  mapAtoms,
  NIL,
  numberOf,
  originsOf,
  TEXT,
  UNKNOWN,
  union,
  unionOf,
} from './value.js';

function changeCase(convert: (letters: string) => string): Builtins[string] {
  return ({ arg }) =>
    listOf([
      unionOf(arg(0), (atom) => (isLiteral(atom) ? [atom.replace(/[a-z]+/gi, convert)] : originsOf([atom], TEXT))),
    ]);
}

function toText(atom: Atom): Atom {
  if (isLiteral(atom) || is(atom, 'key')) return atom;
  return isOpaque(atom) ? TEXT[atom.origin] : TEXT.built;
}

function toNumber({ args, arg }: BuiltinCall): List {
  if (args.length.max > 1) return listOf([[ANY_NUMBER, null]]);
  if (isStored(arg(0))) return listOf([[ANY.data]]);
  const number = numberOf(arg(0));
  return listOf([arg(0).every((atom) => is(atom, 'number')) ? [number] : [number, null]]);
}

function substitute({ machine, arg, call }: BuiltinCall): List {
  const callbacks = arg(2).filter((atom) => is(atom, 'closure') || is(atom, 'builtin'));
  if (callbacks.length > 0) machine.repeat(() => call(callbacks, repeated(originsOf(arg(0), ANY))));
  return listOf([BUILT, [ANY_COUNT]]);
}

/** Pieces of the text, or nil. They may be numbers too: a pattern can capture a position. */
function pieces(text: LuaValue): List {
  return repeated(originsOf(text, ANY));
}

/** The functions that turn values into other values, and touch no table. */
export const VALUE_FUNCTIONS: Builtins = {
  tostring: ({ arg }) => listOf([mapAtoms(arg(0), toText)]),
  tonumber: toNumber,
  type({ machine, arg }) {
    if (has(arg(0), 'key')) machine.usage.countsKeys = true;
    return listOf([isStored(arg(0)) ? [TEXT.data] : BUILT]);
  },
  'string.upper': changeCase((letters) => letters.toUpperCase()),
  'string.lower': changeCase((letters) => letters.toLowerCase()),
  'string.sub': ({ arg }) => listOf([originsOf(arg(0), TEXT)]),
  'string.format': ({ arg }) => listOf([builtFrom(arg(0))]),
  'string.gsub': substitute,
  'string.match': ({ arg }) => pieces(arg(0)),
  'string.find': ({ arg }) => ({ ...pieces(arg(0)), items: [[ANY_COUNT, null], [ANY_COUNT]] }),
  'string.len': () => listOf([[ANY_COUNT]]),
  'string.byte': () => repeated([ANY_COUNT]),
  ...alike('string.gmatch string.gfind', ({ machine, arg }) =>
    listOf([unionOf(arg(0), (atom) => machine.builtin(`match in ${isOpaque(atom) ? atom.origin : 'built'}`))]),
  ),
  ...Object.fromEntries(Object.values(ANY).map((piece) => [`match in ${piece.origin}`, () => repeated([piece])])),
  'cjson.decode': ({ arg }) => listOf([originsOf(arg(0), ANY)]),
  ...alike('cmsgpack.unpack cmsgpack.unpack_one cmsgpack.unpack_limit', ({ arg }) => pieces(arg(0))),
  'struct.unpack': ({ arg }) => pieces(arg(1)),
  'cjson.new': ({ machine }) => listOf([machine.builtin('cjson')]),
  ...alike('string.rep string.char string.reverse cjson.encode cmsgpack.pack struct.pack bit.tohex redis.sha1hex', () =>
    listOf([BUILT]),
  ),
  ...alike(
    [
      'math.abs math.acos math.asin math.atan math.atan2 math.ceil math.cos math.cosh math.deg math.exp math.floor',
      'math.fmod math.ldexp math.log math.log10 math.max math.min math.mod math.pow math.rad math.random math.sin',
      'math.sinh math.sqrt math.tan math.tanh bit.arshift bit.band bit.bnot bit.bor bit.bswap bit.bxor bit.lshift',
      'bit.rol bit.ror bit.rshift bit.tobit struct.size table.maxn os.clock gcinfo',
    ].join(' '),
    ({ args }) => listOf([[range(-Infinity, Infinity, undefined, valuesOf(args).some(isStored))]]),
  ),
  ...alike('math.modf math.frexp', () => listOf([[ANY_NUMBER], [ANY_NUMBER]])),
  ...alike('math.randomseed redis.log redis.setresp redis.set_repl redis.debug', () => EMPTY),
  ...alike('rawequal redis.replicate_commands redis.acl_check_cmd redis.breakpoint', () =>
    listOf([union(BOOLEAN, NIL)]),
  ),
  ...alike(
    [
      'collectgarbage cjson.decode_array_with_array_mt cjson.decode_invalid_numbers cjson.decode_max_depth',
      'cjson.encode_invalid_numbers cjson.encode_keep_buffer cjson.encode_max_depth cjson.encode_number_precision',
      'cjson.encode_sparse_array',
    ].join(' '),
    () => repeated(UNKNOWN),
  ),
};
