/**
 * The numbers that an expression may give. With at least one finite bound they are integers; with none they are
 * any number at all, fractions and NaN included.
 */
export interface Range {
  readonly kind: 'number';
  readonly min: number;
  readonly max: number;
  /** Tells the keys of MSET from its values in a list that a loop builds. */
  readonly parity: number | undefined;
  /** Computed from a reply, so that the caller can't choose it. */
  readonly stored: boolean;
  readonly reach: Reach;
}

/**
 * How far an infinite bound may really go. A length, and a counter that moves by one or two, fit a C int. Other sums
 * and products may not, and those that can grow fast may pass 2^53, where they lose their parity.
 */
type Reach = typeof FITS_INT | typeof EXACT | typeof UNLIMITED;
const FITS_INT = 0;
const EXACT = 1;
const UNLIMITED = 2;

/** Bounds past this are dropped, which keeps all arithmetic on bounds exact. */
const LARGEST = 2 ** 26;

function isDropped(bound: number): boolean {
  return Number.isFinite(bound) && Math.abs(bound) > LARGEST;
}

function furthest(...reaches: Reach[]): Reach {
  return Math.max(...reaches) as Reach;
}

function magnitude({ min, max }: Range): number {
  return Math.max(-min, max);
}

export function range(low: number, high: number, parity?: number, stored = false, least: Reach = FITS_INT): Range {
  let min = low < -LARGEST ? -Infinity : Math.min(low, LARGEST);
  let max = high > LARGEST ? Infinity : Math.max(high, -LARGEST);
  if (min === -Infinity && max === Infinity)
    return { kind: 'number', min, max, parity: undefined, stored, reach: UNLIMITED };
  const reach = isDropped(low) || isDropped(high) ? UNLIMITED : Number.isFinite(max - min) ? FITS_INT : least;
  if (parity !== undefined && min < max) {
    if (Number.isFinite(min) && (min & 1) !== parity) min++;
    if (Number.isFinite(max) && (max & 1) !== parity) max--;
  }
  return { kind: 'number', min, max, parity: min === max ? min & 1 : parity, stored, reach };
}

export const ANY_NUMBER = range(-Infinity, Infinity);
export const ANY_COUNT = range(0, Infinity);
export const ANY_INDEX = range(1, Infinity, undefined, false, UNLIMITED);

const SMALL = Array.from({ length: 16 }, (_, value) => range(value, value));

export function exactly(value: number): Range {
  return SMALL[value] ?? (Number.isInteger(value) ? range(value, value) : ANY_NUMBER);
}

export function exactValue({ min, max }: Range): number | undefined {
  return min === max ? min : undefined;
}

export function admits({ min, max, parity }: Range, value: number): boolean {
  return value >= min && value <= max && (parity === undefined || (value & 1) === parity);
}

function isInteger({ min, max }: Range): boolean {
  return min !== -Infinity || max !== Infinity;
}

/** Gives `a` itself if it covers `b`. Widening drops a bound that moves, so that loops come to an end. */
export function joinRanges(a: Range, b: Range, widen = false): Range {
  const min = b.min < a.min && widen ? -Infinity : Math.min(a.min, b.min);
  const max = b.max > a.max && widen ? Infinity : Math.max(a.max, b.max);
  const parity = a.parity === b.parity ? a.parity : undefined;
  const stored = a.stored && b.stored;
  const reach = furthest(a.reach, b.reach);
  const same = min === a.min && max === a.max && parity === a.parity && stored === a.stored && reach === a.reach;
  return same ? a : range(min, max, parity, stored, reach);
}

/** The number as a function that takes a C int gets it: one that does not fit loses its high bits. */
export function asInt(number: Range): Range {
  if (number.reach === FITS_INT) return number;
  // All indexes below 1 are alike, so any negative bound will do.
  return number.reach === EXACT ? range(-LARGEST, Infinity, number.parity) : ANY_NUMBER;
}

function reachOfSum(a: Range, b: Range): Reach {
  if (a.reach !== FITS_INT && b.reach !== FITS_INT) return UNLIMITED;
  return furthest(a.reach, b.reach, Math.min(magnitude(a), magnitude(b)) <= 2 ? FITS_INT : EXACT);
}

function reachOfProduct(a: Range, b: Range): Reach {
  return furthest(a.reach, b.reach) === FITS_INT && Math.min(a.max, b.max) <= 2 ** 16 ? EXACT : UNLIMITED;
}

function add(a: Range, b: Range, reach: Reach): Range {
  const parity = a.parity === undefined || b.parity === undefined ? undefined : a.parity ^ b.parity;
  return range(a.min + b.min, a.max + b.max, parity, a.stored || b.stored, reach);
}

export function plus(a: Range, offset: number): Range {
  return add(a, exactly(offset), a.reach);
}

/** A count that can't go below zero. */
export function minus(count: Range, taken: number): Range {
  return count.min >= taken ? plus(count, -taken) : range(0, Math.max(0, count.max - taken));
}

export function arithmetic(operator: string, a: Range, b: Range): Range {
  const stored = a.stored || b.stored;
  if (operator === '+') return add(a, b, reachOfSum(a, b));
  if (operator === '-') return add(a, range(-b.max, -b.min, b.parity, stored), reachOfSum(a, b));
  if (operator !== '*' || a.min < 0 || b.min < 0) return range(-Infinity, Infinity, undefined, stored);
  const parity = a.parity === 0 || b.parity === 0 ? 0 : a.parity && b.parity;
  return range(a.min * b.min, a.max * b.max || 0, parity, stored, reachOfProduct(a, b));
}

/** What the variable of `for i = start, end, step` may be. */
export function counterOf(start: Range, end: Range, step: Range): Range {
  if (!isInteger(start) || !isInteger(step)) return ANY_NUMBER;
  const min = step.min > 0 ? start.min : Math.min(start.min, end.min);
  const max = step.max < 0 ? start.max : Math.max(start.max, end.max);
  const reach = furthest(start.reach, Math.min(end.reach, reachOfSum(ANY_COUNT, step)) as Reach);
  return range(min, max, step.parity === 0 ? start.parity : undefined, false, reach);
}
