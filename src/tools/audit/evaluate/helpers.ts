/** Functions of the standard libraries, and of the usual helper libraries, by their names. */
import { isJava } from './classes.js';
import { copyOf, mapFrom, mapped, side, sidesOf } from './collections.js';
import { callBack, type Env } from './env.js';
import { anyElement, append, isList, itemsOf, listOf, spread, spreadIfList } from './lists.js';
import { setEntry } from './members.js';
import { formatted, isTemplateFor, joined, origin } from './strings.js';
import {
  type Call,
  either,
  force,
  type Handle,
  handle,
  instance,
  list,
  literal,
  NOTHING,
  primitiveOf,
  settle,
  type TracedValue,
  text,
  type Unresolved,
  unresolved,
} from './values.js';

type Helper = (args: readonly TracedValue[], call: Call, path: string) => TracedValue | undefined;

function pairsFrom(args: readonly TracedValue[]): TracedValue {
  return list(args.flatMap((arg, index) => (index % 2 === 0 ? list([arg, args[index + 1] ?? NOTHING]) : [])));
}

/** An object of functions, if that is what the pairs hold. */
function methodsFrom(pairs: TracedValue, env: Env): TracedValue | undefined {
  const sides = itemsOf(pairs).map(({ value }) => [side(value, 0, env), side(value, 1, env)] as const);
  if (sides.length === 0 || sides.some(([, value]) => value.kind !== 'closure')) return undefined;
  const object = instance(env);
  for (const [name, method] of sides) setEntry(object, name, method, env);
  return object;
}

/** Java's `StringJoiner`, which is given its parts one by one, and Guava's `Joiner`, which gets them all at once. */
function joiner(
  [separator = NOTHING, prefix = text(), suffix = text()]: readonly TracedValue[],
  { env }: Call,
): Handle {
  const added = list([], env.regions);
  const self: Handle = handle('other', ({ method, args, env: inner }) => {
    if (method === 'join') return joined(list(args.map(spreadIfList)), separator);
    if (method === 'toString') return text(prefix, joined(added, separator) ?? unresolved('parts'), suffix);
    if (method === 'add') append(added, args[0] ?? NOTHING, inner);
    return self;
  });
  return self;
}

const HELPERS: readonly (readonly [RegExp, Helper])[] = [
  [
    /(^|\.)(String|MessageFormat|StrUtil|StrFormatter|CharSequenceUtil)\.format$/,
    ([template, ...values]) => template && formatted(template, values),
  ],
  [
    /(^|\.)(format|fmt|sprintf|formatted)$/,
    ([template, ...values]) => (template && isTemplateFor(template, values) ? formatted(template, values) : undefined),
  ],
  [/Map\.entry$|(^|\.)Simple(Immutable)?Entry$/, (args) => list(args)],
  [/Map\.of$|\.singletonMap$/, (args, { env }) => mapFrom(pairsFrom(args), env)],
  [
    /(^|\.)((Linked|Concurrent)?HashMap|TreeMap|Map|new\w*Map\w*|ImmutableMap\.builder)$/,
    ([source], { env }) => mapFrom(source && /^(instance|list)$/.test(force(source).kind) ? source : NOTHING, env),
  ],
  [/^Object\.fromEntries$/, ([pairs = NOTHING], { env }) => methodsFrom(pairs, env) ?? mapFrom(pairs, env)],
  [/^Object\.(keys|values)$/, ([map = NOTHING], { env }, path) => sidesOf(map, path.endsWith('keys') ? 0 : 1, env)],
  [/^Object\.entries$/, ([map = NOTHING], { env }) => list([spread(map)], env.regions)],
  [
    /^Object\.assign$/,
    ([target, ...sources], { env }) => {
      const known = settle(target ?? NOTHING);
      const merged = known.kind === 'instance' ? known : instance(env);
      merged.bases.push(...(merged === known ? [] : [known]), ...sources);
      return merged;
    },
  ],
  [
    /^Array\.isArray$/,
    ([subject = NOTHING]) => {
      const answer = (): TracedValue | undefined =>
        /^(unresolved|either)$/.test(force(subject).kind) ? undefined : literal(isList(subject));
      return unresolved('isArray', 'isArray', [subject], answer);
    },
  ],
  [/(^|\.)(singletonList|singleton|ofNullable)$|Optional\.of$/, (args, { env }) => list(args, env.regions)],
  [
    /(^|\.)(asList|emptyList|emptySet|newArrayList|newHashSet|newLinkedHashSet|arrayToList|toList|castArray)$|(List|Set|Stream|ListUtil)\.of$|Arrays\.stream$/,
    (args, { env }, path) =>
      path.includes('Collectors') || (path === 'toList' && args.length === 0)
        ? undefined
        : list(args.map(spreadIfList), env.regions),
  ],
  [
    /(^|\.)((Array|Linked|CopyOnWriteArray)List|(Linked)?HashSet|TreeSet|ArrayDeque|Vector|Set|Array|newArrayListWith\w+|new(LinkedList|TreeSet|HashSetWith\w+)|(Immutable(List|Set)|Stream)\.builder)$/,
    ([source], { env }) => {
      const known = source && force(source);
      const isCapacity =
        known?.kind === 'literal' ||
        (source?.kind === 'unresolved' && /size|length|count|number|value$/i.test(source.label));
      return source && !isCapacity ? copyOf(source, env) : list([], env.regions);
    },
  ],
  [
    /Collections\.addAll$/,
    ([target = NOTHING, ...more], { env }) => {
      const known = force(target);
      if (known.kind === 'list') for (const value of more) append(known, spreadIfList(value), env);
      return NOTHING;
    },
  ],
  [
    /^Promise$/,
    ([executor = NOTHING], call) => {
      const results: TracedValue[] = [];
      const resolve = handle('other', ({ args: [result] }) => {
        if (result) results.push(result);
        return NOTHING;
      });
      callBack(executor, [resolve, unresolved('reject')], call);
      return results.length > 0 ? either(results) : undefined;
    },
  ],
  [/^(lodash|underscore)(\.chain)?$|Flux\.from(Iterable|Array|Stream)$/, ([all], { env }) => all && copyOf(all, env)],
  [/Stream\.concat$/, (args, { env }) => list(args.map(spread), env.regions)],
  [/IntStream\.range(Closed)?$/, (_, { env }) => listOf([anyElement(unresolved('i'))], env.regions)],
  [/(^|\.)(chunk|partition)$|(Coll|List)Util\.split$/, ([all]) => all && list([list([spread(all)])])],
  [
    /(^|\.)(map|flatMap|mapSeries|each|eachSeries|forEach|convertList|convertSet|transform|p-map)$|^Array\.from$/,
    (args, call) => {
      // Ramda and lodash/fp take the function first.
      const [collection, callback] = args[0]?.kind === 'closure' ? args.toReversed() : args;
      if (!collection) return undefined;
      if (!callback || force(callback).kind !== 'closure')
        return call.method === 'from' ? copyOf(collection, call.env) : undefined;
      const isArrayLike = force(collection).kind === 'instance' && !isJava(call.env);
      return mapped(isArrayLike ? unresolved('item') : collection, callback, call);
    },
  ],
  [
    /(^|\.)(StringBuilder|StringBuffer)$/,
    ([start]) => ({ ...(start && typeof primitiveOf(start) !== 'number' ? text(start) : text()), isBuilder: true }),
  ],
  [
    /String\.join$|StrUtil\.join$|\.joinWith$/,
    ([separator = NOTHING, ...parts]) => joined(list(parts.map(spreadIfList)), separator),
  ],
  [/(^|\.)(StringJoiner|Joiner\.on)$/, joiner],
  [
    /StringUtils\.join$/,
    ([first = NOTHING, ...rest]) => (isList(first) ? joined(first, rest[0] ?? text()) : text(first, ...rest)),
  ],
  [/^(node:)?path(\/posix)?\.(join|resolve)$|Paths?\.(get|of)$/, (parts) => joined(list(parts), literal('/'))],
  [
    /(^|\.)(String|Number|parseInt|parseLong|valueOf|toString|requireNonNull|promisify|__import(Default|Star)|_interopRequire\w+|pify|denodeify|nf?bind|uniq|compact|copyOf|unmodifiable\w+|toStr|utf8Bytes|getBytes)$|^(Buffer\.from|Object\.freeze|Promise\.(resolve|all))$|SafeEncoder\.encode$|ByteBuffer\.wrap$/,
    ([value]) => value,
  ],
];

const TOOLBOX = /^(_|[A-Z]\w*[a-z]\w*|lodash|async)$|([uU]til|[hH]elper)s?$/;
const found = new Map<string, Helper | undefined>();

/** A function named like this fills in a template, even if it is the application's own. */
export function isFormatter({ method, args }: Call): boolean {
  return args.length > 1 && /^(format|fmt|sprintf)$/.test(method);
}

/**
 * Whether a method of an unknown object may be a helper, whose result comes from its arguments alone. On data, as in
 * `day.format('X')` or `ids.chunk(100)`, it comes from the object.
 */
export function mayBeHelperOf(receiver: Unresolved, { method, args }: Call): boolean {
  const { label, op, loop } = origin(receiver);
  const isToolbox = !loop && !op.endsWith('()') && TOOLBOX.test(label);
  return method === '' || isToolbox || args[1]?.kind === 'closure';
}

export function callHelper(path: string, call: Call): TracedValue | undefined {
  if (!found.has(path)) found.set(path, HELPERS.find(([pattern]) => pattern.test(path))?.[1]);
  return found.get(path)?.(call.args, call, path);
}
