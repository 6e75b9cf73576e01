/** Where the keys are among a method's arguments. */
import { keyPositions } from '../../../protocol/commands/key-positions.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { isJava } from '../evaluate/classes.js';
import { side } from '../evaluate/collections.js';
import type { Env } from '../evaluate/env.js';
import { variesIn } from '../evaluate/identity.js';
import { anyElement, fixedLength, isList, itemsOf, listOf, spread, unspread } from '../evaluate/lists.js';
import { knownText } from '../evaluate/strings.js';
import {
  force,
  type Item,
  isNothing,
  list,
  NOTHING,
  primitiveOf,
  settle,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import { option } from './inputs.js';

const PLURAL = /(?<![su])s$|(List|Set|Arr(ay)?|batch|chunk|page)$|^(batch|chunk)|keys(To|For|By|Of)/i;
/** `keyOrKeys` says nothing of what one caller passes. */
const ONE_OR_MANY = /^(\w+)Or\1s$/i;
const GIVES_LIST =
  /^(split|splice|(flat)?map|s?members|hkeys|hvals|[lz]?(rev(erse)?)?range(by\w+)?|s(union|inter|diff)|mget)$/i;
const NOT_A_KEY =
  /timeout|seconds|millis|count$|limit|callback|^(wait|ttl|delay|opts?|options|params|args|cb|resolve|done|next|weights?|aggregate|direction|unit)$/i;
const KEYWORD = /^(left|right|min|max|and|or|xor|not)$/i;

/**
 * The keys of each command that has several, for clients with a method per command. `k` is one key, `m` one or a
 * collection, `M` a collection, `p` keys with values, `s` streams with offsets, `_` something else, and `*` all the
 * remaining arguments that can be keys.
 */
const SHAPES = new Map(
  Object.entries({
    mget: 'M*',
    'mset msetnx msetex': 'p',
    'rename renamenx copy smove rpoplpush lmove blmove zrangestore geosearchstore lcs': 'kk',
    'xread xreadgroup': 's',
    bitop: '_*',
    keys: 'k',
  }).flatMap(([commands, shape]) => commands.split(' ').map((command) => [command, shape])),
);

export const single = (value: TracedValue): Item => ({ value, regions: [] });

function labelOf(value: TracedValue): string {
  return value.kind === 'unresolved' ? value.label : '';
}

/** In `KEYS.onlineUsers` or `keyOfSessions(id)`, the plural is of what one key holds. */
function isOneOfKeys(written: TracedValue): boolean {
  if (written.kind !== 'unresolved' || !written.op.startsWith('.')) return false;
  const isGetter = written.op.endsWith('()') && written.from.length < 2;
  return !isGetter && !/keys|(ids|list|set|arr(ay)?|rows|items|members|results|batch|chunk|page)$/i.test(written.label);
}

/** The keys in an argument that may be one key or, if its type or name says so, many. */
export function keysIn(arg: TracedValue, isCollection = false): Item[] {
  const value = unspread(arg);
  const known = force(value);
  const isMany =
    known.kind === 'unresolved' &&
    known.type?.kind !== 'scalar' &&
    (isCollection ||
      arg.kind === 'spread' ||
      (PLURAL.test(labelOf(value)) && !ONE_OR_MANY.test(labelOf(value)) && !isOneOfKeys(value)) ||
      GIVES_LIST.test(known.label));
  if (isNothing(known)) return [];
  if (!isMany && !isList(known)) return [single(option(known, 'key') ?? value)];
  const items = itemsOf(value);
  // A collection that seems empty is filled somewhere out of sight.
  if (items.length === 0) return [anyElement(unresolved('keys'))];
  return items.flatMap((item) =>
    isList(item.value)
      ? // GLIDE's `[key, weight]`.
        itemsOf(item.value)
          .filter((inner, at) => at === 0 || canBeKey(inner.value))
          .map((inner) => ({ ...inner, regions: [...item.regions, ...inner.regions] }))
      : // node-redis's `{ key, weight }`.
        { ...item, value: (item.value.kind === 'instance' && option(item.value, 'key')) || item.value },
  );
}

function canBeKey(arg: TracedValue): boolean {
  const known = force(unspread(arg));
  if (known.kind === 'literal') return typeof known.value === 'string' && !KEYWORD.test(known.value);
  if (known.kind === 'instance') return option(known, 'weight') !== undefined;
  if (known.kind !== 'unresolved') return /^(text|list|either)$/.test(known.kind);
  const isNumber = known.type?.kind === 'scalar' && !/string|byte|buffer|CharSequence/i.test(known.type.name);
  return !known.foreign && !isNumber && !NOT_A_KEY.test(labelOf(arg));
}

/** The keys of a map, an object, a list of pairs, or a list in which keys and values alternate. */
function keysOfPairs(args: readonly TracedValue[], env: Env): Item[] {
  const [first = NOTHING] = args;
  const items =
    args.length > 1 && first.kind !== 'spread' && !isList(first) && canBeKey(first)
      ? itemsOf(list(args))
      : itemsOf(unspread(first));
  if (items.length === 0) return [anyElement(unresolved('keys'))];
  return items.flatMap(({ value, regions }, index) => {
    const key = isList(value) ? side(value, 0, env) : (option(value, 'key') ?? (index % 2 === 0 ? value : undefined));
    return key ? { value: key, regions } : [];
  });
}

/** The streams among arguments: in a map, in `{ key, id }` objects, or in a library's offset objects. */
function streamsIn(args: readonly TracedValue[], env: Env): Item[] {
  // Jedis 3 takes each as a map's entry.
  const isEntry = (arg: TracedValue): boolean => isJava(env) && fixedLength(arg) === 2 && canBeKey(side(arg, 0, env));
  const items = itemsOf(
    list(args.map((arg) => (arg.kind !== 'spread' && isList(arg) && !isEntry(arg) ? spread(arg) : arg))),
  );
  const streams = items.flatMap(({ value, regions }) => {
    if (isList(value)) return { value: side(value, 0, env), regions };
    const known = settle(value);
    const [maker, name] = known.kind === 'handle' ? (known.inputs ?? []) : [];
    if (maker?.kind === 'library') return /StreamOffset/.test(maker.path) && name ? { value: name, regions } : [];
    const key = option(known, 'key');
    if (key) return { value: key, regions };
    const isOptions =
      known.kind !== 'instance' || [...known.props.keys()].some((prop) => /^(count|block|noack)$/i.test(prop));
    return isOptions ? [] : keysOfPairs([known], env);
  });
  // They come after the names of a group and its consumer.
  const last = args.findLast(canBeKey);
  if (streams.length > 0 || !last || knownText(last) !== undefined) return streams;
  return keysIn(last, !/(stream|key|offset)$/i.test(labelOf(last)));
}

/** A call such as `keys.cart(id)`, whose name does not promise more than one key. */
function isBuilderCall(arg: TracedValue): boolean {
  return (
    arg.kind === 'unresolved' &&
    arg.op.endsWith('()') &&
    !/^(map|flat|concat|slice|filter|split|from|toArray)/.test(arg.label)
  );
}

export function keysByShape(shape: string, args: readonly TracedValue[], env: Env): Item[] {
  const keys: Item[] = [];
  for (const [index, letter] of [...shape].entries()) {
    const arg = args[index];
    if (!arg || letter === '_') continue;
    if (letter === 'p') keys.push(...keysOfPairs(args.slice(index), env));
    else if (letter === 's') keys.push(...streamsIn(args.slice(index), env));
    else if (letter === 'k')
      keys.push(arg.kind === 'spread' ? single(itemsOf(arg.value)[0]?.value ?? arg.value) : single(arg));
    else if (letter !== '*')
      keys.push(...keysIn(arg, letter === 'M' && (!shape.endsWith('*') || (args.length === 1 && !isBuilderCall(arg)))));
    else {
      for (const each of args.slice(index).filter(canBeKey)) {
        keys.push(...keysIn(each));
        if (isList(each)) break;
      }
    }
  }
  return keys;
}

/** The shape of a command's method, or undefined if there is no such command. */
export function shapeOf(command: string): string | undefined {
  const info = lookupCommand(command);
  if (SHAPES.has(command) || !info) return SHAPES.get(command);
  // Their further keys are options, which are rare and which every client spells in its own way.
  if (info.soleKey === 1 || /^(sort|georadius)/.test(command)) return 'k';
  return info.keySpecs.some((spec) => !spec.notKey) ? '*' : '';
}

/** The arguments as they go on the wire, with arrays spread out. */
function wireItems(args: readonly TracedValue[]): Item[][] {
  return args.map((arg) => {
    const known = force(arg);
    if (known.kind === 'closure') return [];
    return arg.kind === 'spread' || isList(known) ? itemsOf(unspread(arg)) : [single(arg)];
  });
}

/** A count such as `keys.length + 2`, as its number and how many lengths are added to that. */
function termsOf(count: TracedValue): { fixed: number; lengths: number } | undefined {
  const known = force(count);
  if (known.kind === 'literal')
    return Number.isInteger(Number(known.value)) ? { fixed: Number(known.value), lengths: 0 } : undefined;
  if (known.kind === 'unresolved' && /^\.(length|size(\(\))?)$/.test(known.op)) return { fixed: 0, lengths: 1 };
  const parts = known.kind === 'text' ? known.parts : known.kind === 'unresolved' && known.op === '+' ? known.from : [];
  const terms = parts.flatMap((part) => termsOf(part) ?? []);
  if (parts.length === 0 || terms.length < parts.length) return undefined;
  return terms.reduce((a, b) => ({ fixed: a.fixed + b.fixed, lengths: a.lengths + b.lengths }));
}

export function isCount(value: TracedValue): boolean {
  return termsOf(value) !== undefined;
}

/** An array's items, as if each had been an argument. */
export function asArguments(array: TracedValue): TracedValue[] {
  return itemsOf(array).map((item) => (item.regions.length > 0 ? spread(listOf([item])) : item.value));
}

/** The keys that such a count takes from the arguments after it. */
function countedBy({ fixed, lengths }: { fixed: number; lengths: number }, args: readonly TracedValue[]): Item[] {
  const keys: Item[] = [];
  for (const [at, items] of wireItems(args).entries()) {
    if (fixed + lengths <= 0) break;
    const isOpen = items.length === 0 || items.some(({ regions }) => regions.length > 0);
    if (lengths > 0 && (isOpen || fixed <= 0)) {
      keys.push(...keysIn(args[at] as TracedValue, true));
      lengths--;
    } else {
      keys.push(...items.slice(0, fixed));
      fixed = Math.max(0, fixed - items.length);
    }
  }
  return keys;
}

/** The keys of a command whose arguments are in wire order, by the table that the client itself routes with. */
export function wireKeys(
  command: string,
  args: readonly TracedValue[],
  env: Env,
): { keys: Item[]; overstated?: number } {
  const info = lookupCommand(command, knownText(args[0]));
  const [spec] = info?.keySpecs ?? [];
  if (!info || !spec) return { keys: keysByShape(shapeOf(command) ?? '', args, env) };
  const [first] = args;
  if (info.soleKey === 1) return { keys: keysByShape('k', first && isList(first) ? [spread(first)] : args, env) };
  const takesAllAsKeys =
    'last' in spec.run && spec.run.last === -1 && 'index' in spec.start && info.keySpecs.length === 1;
  if (takesAllAsKeys && spec.start.index === 1) {
    const sent = args.filter((arg) => force(arg).kind !== 'closure');
    return { keys: keysByShape(shapeOf(command) ?? '*', sent, env) };
  }
  const groups = wireItems(args);
  const items = groups.flat();
  const argv: unknown[] = [command, ...items.map(({ value }) => primitiveOf(value) ?? '')];
  const counted = info.keySpecs.find((each) => 'countAt' in each.run);
  const countAt = counted && 'index' in counted.start ? counted.start.index : undefined;
  if (countAt === undefined) {
    const keys = keyPositions(info, argv).flatMap((at) => items[at - 1] ?? []);
    // The word before the keys may be in an unknown list too.
    return { keys: keys.length > 0 ? keys : items.filter(({ value, regions }) => variesIn(value, regions)).slice(-1) };
  }
  const following = groups[countAt] ?? [];
  const stated = Number(argv[countAt] === '' ? Number.NaN : argv[countAt]);
  const terms =
    Number.isInteger(stated) || groups[countAt - 1]?.length !== 1
      ? undefined
      : termsOf(items[countAt - 1]?.value ?? NOTHING);
  if (terms && terms.fixed + terms.lengths > 1) {
    argv[countAt] = 0;
    const before = keyPositions(info, argv).flatMap((at) => items[at - 1] ?? []);
    return { keys: [...before, ...countedBy(terms, args.slice(countAt))] };
  }
  const isFixed = items.slice(countAt).every((item) => item.regions.length === 0);
  const available = items.length - countAt;
  // A count that is computed is the length of the collection that follows it.
  const count = Number.isInteger(stated) ? stated : following.length;
  argv[countAt] = Math.min(count, available);
  const keys = keyPositions(info, argv).flatMap((at) => items[at - 1] ?? []);
  const unknownMany = !Number.isInteger(stated) && args[countAt] !== undefined && following.length <= 1;
  if (unknownMany)
    return { keys: [...keys.slice(0, keys.length - following.length), ...keysIn(args[countAt] as TracedValue, true)] };
  // A list of unknown length fills the stated count, and one key of it is only one.
  const many = keys.findIndex(({ value, regions }) => variesIn(value, regions));
  return {
    keys: many < 0 ? keys : stated === 1 ? keys.map(({ value }) => single(value)) : keys.slice(0, many + 1),
    overstated: isFixed && stated > available && !PLURAL.test(labelOf(args.at(-1) ?? NOTHING)) ? stated : undefined,
  };
}

/** The keys that a script is given as one collection. Here an empty one means none. */
export function scriptKeys(keys: TracedValue | undefined): Item[] {
  return keys && !(isList(keys) && itemsOf(keys).length === 0) ? keysIn(keys, true) : [];
}
