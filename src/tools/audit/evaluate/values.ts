import type { Span } from '../files/source-file.js';
import type { ClassDecl, FunctionDecl, Primitive, Type } from '../syntax/tree.js';
import type { Env, Frame, Loop, Region, Variable } from './env.js';

export type Value = Literal | Text | Hole | List | Spread | Instance | Closure | Class | Library | Handle | Either;

export interface Literal {
  readonly kind: 'literal';
  readonly value: Primitive;
}

/** Values joined into a string. Only a `StringBuilder` changes its parts. */
export interface Text {
  readonly kind: 'text';
  readonly parts: Value[];
}

/**
 * A value that is not known, or not yet: imports, members and calls are worked out only when a key or a client depends
 * on them, so most files are never parsed. Two holes with the same `op` and equal inputs are the same value.
 */
export interface Hole {
  readonly kind: 'hole';
  /** What the source calls it. */
  readonly label: string;
  /** Empty for a value that equals no other. */
  readonly op: string;
  readonly from: readonly Value[];
  resolve?: () => Value | undefined;
  resolved?: Value;
  type?: Type;
  /** It is another value in each turn of this loop. */
  loop?: Loop;
  /** It is a parameter of the function at which this run started. */
  parameterOf?: Frame;
  /** It is of a type from a library that has nothing to do with Redis. */
  foreign?: boolean;
  elements?: Item[];
  id?: string;
}

/** A value in a collection, with the loops and branches in which it was added. In a loop it stands for many. */
export interface Item {
  readonly value: Value;
  readonly regions: readonly Region[];
}

/** An array, list, set or stream. */
export interface List {
  readonly kind: 'list';
  readonly items: Item[];
  readonly madeIn: readonly Region[];
}

/** `...value`. Java spreads an argument only if it is an array, and that is `ifList`. */
export interface Spread {
  readonly kind: 'spread';
  readonly value: Value;
  readonly ifList?: boolean;
}

/** An object or a map. */
export interface Instance {
  readonly kind: 'instance';
  readonly props: Map<string, Variable>;
  /** Pairs, as lists of two, whose keys are not plain text. */
  readonly entries: List;
  /** Where to look for the members that it lacks: what was spread into it, or a library's base class. */
  readonly bases: Value[];
  readonly env: Env;
  readonly of?: Class;
  /** It stands for this unknown value, of which only the class is known. */
  readonly standsFor?: Hole;
  readonly isMap?: boolean;
}

export interface Closure {
  readonly kind: 'closure';
  readonly decl: FunctionDecl;
  readonly env: Env;
  self?: Value;
  called?: boolean;
  /** Properties that were set on the function itself. */
  statics?: Instance;
}

export interface Class {
  readonly kind: 'class';
  readonly decl: ClassDecl;
  readonly env: Env;
  statics?: Instance;
  supers?: Value[];
}

/** A name from outside the audited code, such as `ioredis.Cluster` or `java.util.Arrays`. */
export interface Library {
  readonly kind: 'library';
  readonly path: string;
}

/** A call, with its arguments evaluated. */
export interface Call {
  /** Empty when the receiver itself is called. */
  readonly method: string;
  readonly args: readonly Value[];
  readonly span: Span;
  readonly env: Env;
  readonly isNew?: boolean;
  readonly awaited?: boolean;
  readonly discarded?: boolean;
}

/** An object of a Redis library: a client, a transaction, a script. The drivers give it its behaviour. */
export interface Handle {
  readonly kind: 'handle';
  readonly role: 'client' | 'batch' | 'other';
  /** Undefined for a call that means nothing to an audit. */
  call(call: Call): Value | undefined;
  /** What it was made from and has been told, such as a script's source. */
  readonly inputs?: Value[];
  /** Methods that the application has put on it, as in `client.bulk = client.multi`. */
  added?: Map<string, Value>;
}

/** One of several values, by a condition that is not followed. */
export interface Either {
  readonly kind: 'either';
  readonly options: readonly Value[];
}

export const NOTHING: Literal = { kind: 'literal', value: null };

/** The `op` of a hole that is only another name for its input. */
export const ALIAS = '=';
const MAX_OPTIONS = 24;

export const literal = (value: Primitive): Literal => ({ kind: 'literal', value });
export const text = (...parts: Value[]): Text => ({ kind: 'text', parts });

export function hole(label: string, op = '', from: readonly Value[] = [], resolve?: Hole['resolve']): Hole {
  return { kind: 'hole', label, op, from, resolve };
}

export function list(values: readonly Value[], madeIn: readonly Region[] = []): List {
  return { kind: 'list', items: values.map((value) => ({ value, regions: [] })), madeIn };
}

export function instance(env: Env, traits: Pick<Instance, 'of' | 'standsFor' | 'isMap'> = {}): Instance {
  return { kind: 'instance', props: new Map(), entries: list([], env.regions), bases: [], env, ...traits };
}

export function isNothing(value: Value): boolean {
  return value.kind === 'literal' && value.value === null;
}

export function either(values: readonly Value[]): Value {
  const all = values.flatMap((value) => (value.kind === 'either' ? value.options : value));
  const options = [...new Set(all)].filter((value) => !isNothing(value)).slice(0, MAX_OPTIONS);
  return options.length > 1 ? { kind: 'either', options } : (options[0] ?? NOTHING);
}

const resolving = new Set<Value>();

/** After `x = x ?? y`, one of the values that `x` may have is `x`. */
function withoutCycles(value: Value): Value {
  if (value.kind !== 'either') return value;
  // Choices within choices are spread out, or walking through them would take exponential time.
  const options = value.options.flatMap((option) => {
    const forced = force(option);
    if (resolving.has(forced) || isNothing(forced)) return [];
    return forced.kind === 'either' ? forced : option;
  });
  return force(either(options));
}

/** Works a value out as far as it can be. What comes back is a hole only if it stays unknown. */
export function force(value: Value): Value {
  if (value.kind !== 'hole') return value;
  const { resolve } = value;
  if (resolve) {
    // Cleared first, so that a value that depends on itself stays a hole.
    value.resolve = undefined;
    resolving.add(value);
    try {
      const found = resolve();
      const resolved = found && withoutCycles(force(found));
      if (resolved !== value) value.resolved = resolved;
    } finally {
      resolving.delete(value);
    }
  }
  return value.resolved ?? value;
}

/** Like `force`, and of several possible objects it takes the one that says most. */
export function settle(value: Value): Value {
  const forced = force(value);
  if (forced.kind !== 'either') return forced;
  const options = forced.options.map(settle);
  const handle = options.find((option) => option.kind === 'handle');
  if (handle || options.some((option) => option.kind === 'list' || option.kind === 'text')) return handle ?? forced;
  return options.find((option) => option.kind !== 'hole' && option.kind !== 'literal') ?? forced;
}

export function primitiveOf(value: Value | undefined): Primitive | undefined {
  const forced = value && force(value);
  return forced?.kind === 'literal' ? forced.value : undefined;
}
