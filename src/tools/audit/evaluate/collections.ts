/** Evaluates the methods of lists, streams and maps. */

import { lastName, type Node } from '../syntax/tree.js';
import { isJava, typed } from './classes.js';
import { callBack, type Env, findVariable, freshUnresolved, loopsOf } from './env.js';
import { dependsOn } from './identity.js';
import {
  anyElement,
  append,
  elementAt,
  fixedLength,
  forEachItem,
  isList,
  itemsOf,
  listOf,
  mapItems,
  regionsSince,
  spread,
  spreadIfList,
  unspread,
} from './lists.js';
import { indexed, setEntry } from './members.js';
import { givesSlot, slotGroups } from './slot-groups.js';
import { joined } from './strings.js';
import {
  type Call,
  force,
  type Instance,
  instance,
  list,
  literal,
  NOTHING,
  settle,
  type TracedValue,
  unresolved,
} from './values.js';

const ADDS = /^(add|push|unshift|addFirst|addLast|offer)$/;
const SAME_ELEMENTS =
  /^(stream|parallelStream|iterator|filter|sorted|sort|toSorted|reverse|distinct|limit|skip|peek|boxed|toList|toArray|toSet|slice|splice|subList|values|clone|build|uniq|compact|value|toJSON)$/;
const ONE_ELEMENT = /^(next|pop|shift|poll|at|find|findFirst|findAny|getFirst|getLast|orElse|orElseGet|orElseThrow)$/;
const FILLS = /^(add|append|push|fill|collect|gather|build|(en)?queue)[A-Z]/;
const MAPS = /^(map|mapToObj|flatMap)$/;

/** Whether a method may change its receiver, so that it can't wait until its result is needed. */
export function changesOrWalks(method: string): boolean {
  return ADDS.test(method) || /^(addAll|put|putAll|putIfAbsent|append|assign|forEach|map|collect|next)$/.test(method);
}

/** Whether a collection is reached from `this`, or from a variable or a class of the module. */
function outlivesCall(holder: Node, env: Env): boolean {
  if (holder.kind === 'member') return lastName(holder.object) === 'this' || outlivesCall(holder.object, env);
  let top = env.scope;
  while (top.parent) top = top.parent;
  return holder.kind === 'name' && findVariable(env.scope, holder.name) === top.variables.get(holder.name);
}

/** A field or a module's variable to which a function adds its parameter gets one more with each call. */
export function fillIfShared(holder: Node, collection: TracedValue, { method, args, env }: Call): void {
  const [added, value = NOTHING] = args;
  if (!added || !/^(add|push|unshift|set)$/.test(method) || env.frame.caller) return;
  if (!outlivesCall(holder, env) || !dependsOn(added, ({ parameterOf }) => parameterOf === env.frame)) return;
  const known = collection.kind === 'unresolved' ? collection.resolved : collection;
  const more = anyElement(unresolved(lastName(holder)));
  if (known?.kind === 'list') known.items.push(more);
  else if (known?.kind === 'instance' && known.isMap)
    known.entries.items.push({ ...more, value: list([more.value, value]) });
}

export function copyOf(collection: TracedValue, env: Env): TracedValue {
  return collection.kind === 'list'
    ? { ...collection, items: [...collection.items], madeIn: env.regions }
    : list([spread(collection)], env.regions);
}

export function mapped(collection: TracedValue, callback: TracedValue, call: Call): TracedValue {
  // In JavaScript an async callback does not hold up the next element.
  const waits = isJava(call.env) && (call.method === 'forEach' || isList(collection));
  return mapItems(collection, call.env, waits, (element, env) => {
    const result = callBack(callback, isJava(env) ? [element] : [element, freshUnresolved('index', env)], {
      ...call,
      env,
    });
    return call.method === 'flatMap' ? spreadIfList(result) : result;
  });
}

export function side(pair: TracedValue, index: 0 | 1, env: Env): TracedValue {
  return elementAt(pair, literal(index), env);
}

export function sidesOf(map: TracedValue, index: 0 | 1, env: Env): TracedValue {
  const sides = itemsOf(map).map(({ value, regions }) => ({ value: side(value, index, env), regions }));
  return listOf(sides, env.regions);
}

export function mapFrom(pairs: TracedValue, env: Env): Instance {
  const map = instance(env, { isMap: true });
  map.entries.items.push(...itemsOf(pairs));
  return map;
}

function callOnMap(map: Instance, call: Call): TracedValue | undefined {
  const { method, env, args } = call;
  const [first = NOTHING, second = NOTHING] = args;
  switch (method) {
    case 'put':
    case 'putIfAbsent':
    case 'set':
      setEntry(map, first, second, env);
      return map;
    case 'build':
      return map;
    case 'putAll':
      map.bases.push(first);
      return map;
    case 'get':
    case 'getOrDefault':
    case 'computeIfAbsent':
      return typed(indexed(map, first, env), map.holds?.type, map.holds?.env ?? env);
    case 'keySet':
    case 'keys':
      return sidesOf(map, 0, env);
    case 'values':
      return sidesOf(map, 1, env);
    case 'entrySet':
    case 'entries':
      return list([spread(map)], env.regions);
    case 'forEach':
      forEachItem(map, env, isJava(env), (pair, inner) => {
        const sides = [side(pair, 0, inner), side(pair, 1, inner)];
        callBack(first, isJava(env) ? sides : sides.reverse(), { ...call, env: inner });
      });
      return NOTHING;
    default:
      return undefined;
  }
}

function collected(stream: TracedValue, call: Call): TracedValue | undefined {
  const collector = force(call.args[0] ?? NOTHING);
  if (collector.kind !== 'unresolved') return undefined;
  const [, first, second] = collector.from;
  if (collector.label === 'joining') return joined(stream, first ?? literal(''));
  if (collector.label === 'groupingBy' && first && !second && givesSlot(first, call)) return slotGroups(call.env);
  if (/^to(Unmodifiable|Concurrent)?Map$/.test(collector.label)) {
    const pair = (element: TracedValue, env: Env): TracedValue =>
      list([first, second].map((each) => (each ? callBack(each, [element], { ...call, env }) : NOTHING)));
    return mapFrom(mapItems(stream, call.env, true, pair), call.env);
  }
  return collector.label.startsWith('to') ? stream : undefined;
}

/** The methods that mean the same whatever the receiver is: only a collection or a promise has them. */
function callOnAnything(subject: TracedValue, call: Call): TracedValue | undefined {
  const { method, args, env } = call;
  const [first = NOTHING, second] = args;
  const callback = force(first);
  const isCallable = callback.kind === 'closure' || callback.kind === 'handle' || callback.kind === 'library';
  if ((MAPS.test(method) || /^(forEach|forEachOrdered|ifPresent\w*)$/.test(method)) && isCallable) {
    const takesPairs = isJava(env) && callback.kind === 'closure' && callback.decl.params.length === 2;
    return takesPairs ? callOnMap(mapFrom(subject, env), call) : mapped(subject, first, call);
  }
  if (method === 'reduce' && isCallable && second) {
    forEachItem(subject, env, false, (element, inner) =>
      callBack(first, [second, element, freshUnresolved('index', inner)], { ...call, env: inner }),
    );
    return second;
  }
  if (method === 'then' && isCallable) return callBack(first, [subject], call);
  if (method === 'catch' || method === 'finally') return subject;
  if (method === 'stream' || (method === 'filter' && isCallable)) return copyOf(subject, env);
  return method === 'keySet' || method === 'entrySet' ? callOnMap(mapFrom(subject, env), call) : undefined;
}

/** In JavaScript, what the code adds to a list of which nothing else is known. */
function addToUnknown(subject: TracedValue, { method, args, env }: Call): TracedValue | undefined {
  const known = force(subject);
  if (known.kind !== 'unresolved' || isJava(env)) return undefined;
  if (method === 'concat' && args.some(isList)) return list([spread(subject), ...args.map(spreadIfList)], env.regions);
  if (!/^(push|unshift)$/.test(method)) return undefined;
  const all = listOf([...itemsOf(subject)]);
  for (const arg of args) append(all, arg, env);
  known.elements = itemsOf(all);
  return subject;
}

/** A function out of sight that is named for adding, and is given a list, adds what is not known. */
export function fillOutOfSight(name: string, { args, discarded }: Call): void {
  if (!discarded || !FILLS.test(name)) return;
  for (const arg of args) if (arg.kind === 'list') arg.items.push(anyElement(unresolved('items')));
}

/** A method of a list, a stream, a map or a pair. */
export function callOnCollection(subject: TracedValue, call: Call): TracedValue | undefined {
  const { method, args, env } = call;
  const known = settle(subject);
  if (known.kind === 'instance') return known.isMap ? callOnMap(known, call) : callOnAnything(known, call);
  if (!isList(known)) return addToUnknown(subject, call) ?? callOnAnything(subject, call);
  const [first = NOTHING] = args;
  if (ADDS.test(method) || method === 'addAll') {
    const target = known.kind === 'either' ? known.options.map(force).find((option) => option.kind === 'list') : known;
    for (const arg of args) if (target?.kind === 'list') append(target, method === 'addAll' ? spread(arg) : arg, env);
    return known;
  }
  if (SAME_ELEMENTS.test(method)) return copyOf(known, env);
  if (ONE_ELEMENT.test(method)) return elementAt(known, undefined, env);
  switch (method) {
    case 'get':
      return elementAt(known, args[0], env);
    case 'getKey':
    case 'getValue':
      return side(known, method === 'getKey' ? 0 : 1, env);
    case 'collectList':
      return list([known], env.regions);
    case 'concat':
      // What is joined on turn by turn is many, whether each piece is a list or not.
      return list(
        [
          spread(known),
          ...args.map(
            known.kind === 'list' &&
              loopsOf(regionsSince(known.madeIn, env)).length > 0 &&
              args.every((arg) => force(arg).kind === 'unresolved')
              ? (arg) => spread(unspread(arg))
              : spreadIfList,
          ),
        ],
        env.regions,
      );
    case 'flat':
      return mapItems(known, env, false, spreadIfList);
    case 'join':
      return joined(known, args[0] ?? literal(','));
    case 'collect':
      return collected(known, call);
    case 'size': {
      const length = fixedLength(known);
      return length === undefined ? unresolved('length', '.length', [known]) : literal(length);
    }
    case 'forEachRemaining':
      return mapped(known, first, call);
    default:
      return callOnAnything(known, call);
  }
}
