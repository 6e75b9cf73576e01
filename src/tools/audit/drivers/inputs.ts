/** Searches what a value was made from, for a script, a library's class or an option. */
import { textWith } from '../evaluate/strings.js';
import { force, settle, type TracedValue } from '../evaluate/values.js';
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

/** The script that a value is, was loaded from, or is the hash of. */
export function scriptSourceOf(value: TracedValue): ScriptSource | undefined {
  for (const each of ingredients(value)) {
    if (each.kind !== 'literal' && each.kind !== 'text') continue;
    const path = /[^\0:]*[^\0:/]\.lua$/.exec(textWith(each, '\0').slice(-300))?.[0];
    // A value that is spliced into a script is most often a number.
    const text = textWith(each, '1');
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
