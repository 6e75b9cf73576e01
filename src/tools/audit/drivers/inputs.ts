/** Searches what a value was made from, for a script, a library's class or an option. */
import { flattened } from '../evaluate/lists.js';
import { piecesOf, textWith } from '../evaluate/strings.js';
import { force, primitiveOf, settle, type TracedValue } from '../evaluate/values.js';
import type { ScriptSource } from '../model.js';

const MAX_VISITS = 120;
const LUA = /\bredis\.(p?call|register_function)\b|\b(KEYS|ARGV)\[|^\s*return\s/;

function partsOf(value: TracedValue): readonly TracedValue[] {
  switch (value.kind) {
    case 'unresolved':
      return value.from;
    case 'handle':
      return value.inputs ?? [];
    case 'either':
      return value.options;
    case 'text':
      return value.parts;
    case 'instance':
      return [...value.bases, ...Array.from(value.props.values(), (prop) => prop.value)];
    default:
      return [];
  }
}

/** `value` and all that went into it, the nearest first. */
export function* ingredients(value: TracedValue): Generator<TracedValue> {
  const all = new Set([value]);
  for (const each of all) {
    const known = force(each);
    yield known;
    if (all.size < MAX_VISITS) for (const part of partsOf(known)) all.add(part);
  }
}

/** Whether a library's class or constant whose name fits `pattern` went into `value`. */
export function involves(value: TracedValue | undefined, pattern: RegExp): boolean {
  for (const each of value ? ingredients(value) : [])
    if (each.kind === 'library' && pattern.test(each.path)) return true;
  return false;
}

/** A script's text. A value that is spliced in is named within quotes, and elsewhere taken for a number. */
export function luaOf(value: TracedValue): string {
  return piecesOf(value).pieces.reduce<string>((lua, piece) => {
    if (typeof piece === 'string') return lua + piece;
    const unclosed = lua.slice(lua.lastIndexOf('\n') + 1).replace(/"[^"]*"|'[^']*'/g, '');
    return lua + (/['"]/.test(unclosed) && /^\w+$/.test(piece.label) ? `<${piece.label}>` : '1');
  }, '');
}

/** The script that a value is, was loaded from, or is the hash of. */
export function scriptSourceOf(value: TracedValue): ScriptSource | undefined {
  for (const each of ingredients(value)) {
    if (each.kind !== 'literal' && each.kind !== 'text') continue;
    const path = /[^\0:]*[^\0:/]\.lua$/.exec(textWith(each, '\0').slice(-300))?.[0];
    const text = luaOf(each);
    if (LUA.test(text)) return { text };
    if (path) return { path };
  }
  return undefined;
}

/** A property of an options object, worked out. */
export function option(options: TracedValue | undefined, name: string, depth = 0): TracedValue | undefined {
  const known = options && settle(options);
  if (known?.kind !== 'instance' || known.standsFor || depth > 6) return undefined;
  const value =
    known.props.get(name)?.value ?? known.bases.map((base) => option(base, name, depth + 1)).findLast(Boolean);
  return value && force(value).kind === 'literal' && textWith(value, '') === 'null' ? undefined : value;
}

/** What a builder's methods of these names were given, as the pattern is in a `ScanParams`. */
function toldTo(builder: TracedValue, names: readonly string[]): TracedValue[] {
  return [...ingredients(builder)].flatMap((each) => {
    const inputs = each.kind === 'handle' ? (each.inputs ?? []) : [];
    const isNamed = (input: TracedValue | undefined): boolean =>
      input?.kind === 'library' && names.some((name) => input.path.endsWith(`.${name}`));
    return inputs.filter((_, at) => isNamed(inputs[at - 1]));
  });
}

/** The values of a command's option, however a client takes it: after its word, in an object, or from a builder. */
export function optionsAmong(args: readonly TracedValue[], names: readonly string[]): TracedValue[] {
  const words = flattened(args);
  return words.flatMap((word, at) => {
    if (force(word).kind === 'handle') return toldTo(word, names);
    if (names.includes(String(primitiveOf(word)).toUpperCase())) return words[at + 1] ?? [];
    return names.flatMap((name) => option(word, name) ?? []);
  });
}
