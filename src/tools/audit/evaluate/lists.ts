/** Reads and walks the elements of a collection that may be only partly known. */
import { type Arm, type Env, innermostLoop, type Loop, loopsOf, type Region, within } from './env.js';
import {
  either,
  force,
  type Instance,
  type Item,
  isNothing,
  type List,
  list,
  literal,
  type TracedValue,
  type Unresolved,
  unresolved,
} from './values.js';

/** A longer list is followed only this far. */
const MAX_ITEMS = 64;
const flattening = new Set<TracedValue>();

function singular(name: string): string {
  return name.replace(/(?<=.)(List|Set|Arr(ay)?|s)$/, '');
}

/** The item that stands for every element of a collection of which nothing is known. */
export function anyElement(collection: Unresolved, label = singular(collection.label)): Item {
  const loop: Loop = { kind: 'loop', waits: false, over: new Set() };
  return { value: { ...unresolved(label, '[]', [collection]), loop }, regions: [loop] };
}

export function pairsOf({ props, entries, bases }: Instance): Item[] {
  const named = Array.from(props, ([name, { value }]) => ({ value: list([literal(name), value]), regions: [] }));
  return [...bases.flatMap((base) => itemsOf(base)), ...named, ...entries.items];
}

export const listOf = (items: Item[], madeIn: readonly Region[] = []): List => ({ kind: 'list', items, madeIn });
export const unspread = (value: TracedValue): TracedValue => (value.kind === 'spread' ? value.value : value);
export const spread = (value: TracedValue): TracedValue => ({ kind: 'spread', value });
export const spreadIfList = (value: TracedValue): TracedValue =>
  value.kind === 'spread' ? value : { kind: 'spread', value, ifList: true };

function spreadOut(item: Item): Item[] {
  const { value, regions } = item;
  if (value.kind !== 'spread') return [item];
  if (value.ifList && !isList(value.value)) return [{ value: value.value, regions }];
  return itemsOf(value.value).map((inner) => ({ value: inner.value, regions: [...regions, ...inner.regions] }));
}

/** The elements of a collection; of a map or an object, its pairs. */
export function itemsOf(collection: TracedValue): Item[] {
  const value = force(collection);
  if (flattening.has(value) || isNothing(value)) return [];
  flattening.add(value);
  try {
    if (value.kind === 'list') return value.items.flatMap(spreadOut).slice(0, MAX_ITEMS);
    if (value.kind === 'instance' && !value.of) return pairsOf(value);
    if (value.kind === 'either')
      return value.options.flatMap((option) => exclusive(itemsOf(option), value)).slice(0, MAX_ITEMS);
    if (value.kind === 'literal' || value.kind === 'text') return [{ value, regions: [] }];
    const unknown = value.kind === 'unresolved' ? value : unresolved('item', '[]', [value]);
    unknown.elements ??= [
      anyElement(unknown, singular(collection.kind === 'unresolved' ? collection.label : unknown.label)),
    ];
    return unknown.elements;
  } finally {
    flattening.delete(value);
  }
}

function exclusive(items: readonly Item[], branch: object): Item[] {
  const arm: Arm = { kind: 'arm', branch, standalone: false };
  return items.map(({ value, regions }) => ({ value, regions: [arm, ...regions] }));
}

export function isList(value: TracedValue): boolean {
  const forced = force(value);
  return forced.kind === 'either' ? forced.options.some(isList) : forced.kind === 'list';
}

/** Arguments with the elements of their arrays in their place, as clients send them. */
export function flattened(args: readonly TracedValue[]): TracedValue[] {
  return args.flatMap((arg) =>
    arg.kind === 'spread' || isList(arg) ? itemsOf(unspread(arg)).map(({ value }) => value) : arg,
  );
}

/** The loops and branches that have been entered since `before`. */
export function regionsSince(before: readonly Region[], env: Env): Region[] {
  return env.regions.filter((region) => !before.includes(region));
}

export function append(target: List, value: TracedValue, env: Env): void {
  if (target.items.length < MAX_ITEMS) target.items.push({ value, regions: regionsSince(target.madeIn, env) });
}

/** Runs `turn` once for each item. An item that stands for many is one turn, in which it varies. */
export function forEachItem(
  collection: TracedValue,
  env: Env,
  waits: boolean,
  turn: (element: TracedValue, env: Env) => void,
): void {
  const items = itemsOf(collection);
  // A collection that seems empty is filled somewhere out of sight.
  for (const item of items.length > 0 ? items : [anyElement(unresolved('item'))]) {
    const loop: Loop = { kind: 'loop', frame: env.frame, waits, over: new Set(loopsOf(item.regions)) };
    turn(item.value, within(env, ...item.regions.filter((region) => region.kind === 'arm'), loop));
    if (!env.run.hasFuel()) return;
  }
}

export function mapItems(
  collection: TracedValue,
  env: Env,
  waits: boolean,
  each: (element: TracedValue, env: Env) => TracedValue,
): List {
  const result = list([], env.regions);
  forEachItem(collection, env, waits, (element, inner) => append(result, each(element, inner), inner));
  return result;
}

/** The element at `index`, or any of them if that is not a known position. */
export function elementAt(collection: TracedValue, index: TracedValue | undefined, env: Env): TracedValue {
  const items = itemsOf(collection);
  const position = index?.kind === 'literal' ? Number(index.value) : undefined;
  if (position !== undefined) {
    const item = items[position];
    const isFixed = items
      .slice(0, position + 1)
      .every((each) => each.regions.every((region) => region.kind !== 'loop'));
    if (item && (isFixed || position === 0 || force(item.value).kind !== 'unresolved')) return item.value;
  } else if (items.length > 0) {
    const over = innermostLoop(env)?.over;
    if (over && over.size < MAX_ITEMS)
      for (const loop of loopsOf([...new Set(items.flatMap((item) => item.regions))])) over.add(loop);
    return either(
      items.map((item) => item.value),
      index ? [index] : [],
    );
  }
  const label = collection.kind === 'unresolved' ? singular(collection.label) : 'item';
  return unresolved(label, '[]', index ? [collection, index] : [collection]);
}

/** The number of elements, if it depends on no loop or branch. */
export function fixedLength(collection: TracedValue): number | undefined {
  const items = itemsOf(collection);
  return items.length < MAX_ITEMS && items.every((item) => item.regions.length === 0) ? items.length : undefined;
}
