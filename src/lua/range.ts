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
}

/** Bounds past this are dropped, which keeps all arithmetic on bounds exact. */
const LARGEST = 2 ** 26;

export function range(low: number, high: number, parity?: number, stored = false): Range {
  let min = low < -LARGEST ? -Infinity : Math.min(low, LARGEST);
  let max = high > LARGEST ? Infinity : Math.max(high, -LARGEST);
  if (min === -Infinity && max === Infinity) return { kind: 'number', min, max, parity: undefined, stored };
  if (parity !== undefined && min < max) {
    if (Number.isFinite(min) && (min & 1) !== parity) min++;
    if (Number.isFinite(max) && (max & 1) !== parity) max--;
  }
  return { kind: 'number', min, max, parity: min === max ? min & 1 : parity, stored };
}

export const ANY_NUMBER = range(-Infinity, Infinity);
export const ANY_COUNT = range(0, Infinity);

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
  const same = min === a.min && max === a.max && parity === a.parity && stored === a.stored;
  return same ? a : range(min, max, parity, stored);
}

function add(a: Range, b: Range): Range {
  const parity = a.parity === undefined || b.parity === undefined ? undefined : a.parity ^ b.parity;
  return range(a.min + b.min, a.max + b.max, parity, a.stored || b.stored);
}

export function plus(a: Range, offset: number): Range {
  return add(a, exactly(offset));
}

/** A count that can't go below zero. */
export function minus(count: Range, taken: number): Range {
  return count.min >= taken ? plus(count, -taken) : range(0, Math.max(0, count.max - taken));
}

export function arithmetic(operator: string, a: Range, b: Range): Range {
  const stored = a.stored || b.stored;
  if (operator === '+') return add(a, b);
  if (operator === '-') return add(a, range(-b.max, -b.min, b.parity, stored));
  if (operator !== '*' || a.min < 0 || b.min < 0) return range(-Infinity, Infinity, undefined, stored);
  const parity = a.parity === 0 || b.parity === 0 ? 0 : a.parity && b.parity;
  return range(a.min * b.min, a.max * b.max || 0, parity, stored);
}

/** What the variable of `for i = start, end, step` may be. */
export function counterOf(start: Range, end: Range, step: Range): Range {
  if (!isInteger(start) || !isInteger(step)) return ANY_NUMBER;
  const min = step.min > 0 ? start.min : Math.min(start.min, end.min);
  const max = step.max < 0 ? start.max : Math.max(start.max, end.max);
  return range(min, max, step.parity === 0 ? start.parity : undefined);
}
