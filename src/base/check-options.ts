import { displayKey } from './display.js';
import { UsageError } from './errors.js';

/** Gives what an option must be, if the value is not that. */
export type Check = (value: unknown) => string | undefined;

/** Timers can't go further. */
export const LONGEST_DURATION = 2 ** 31 - 1;

export function invalidOption(message: string): UsageError {
  return new UsageError(message, 'INVALID_OPTION');
}

export const check =
  (wanted: string, test: (value: never) => boolean): Check =>
  (value) =>
    test(value as never) ? undefined : wanted;

export const duration = (least: number): Check =>
  check(
    `a number of milliseconds from ${least} to ${LONGEST_DURATION}`,
    (value: unknown) => typeof value === 'number' && value >= least && value <= LONGEST_DURATION,
  );
export const count = (least: number, most = Number.POSITIVE_INFINITY): Check =>
  check(
    `a whole number ${Number.isFinite(most) ? `from ${least} to ${most}` : `of at least ${least}`}`,
    (value: number) => Number.isSafeInteger(value) && value >= least && value <= most,
  );
export const ofType = (type: 'string' | 'boolean' | 'function'): Check =>
  check(`a ${type}`, (value: unknown) => typeof value === type);
export const isObject = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export function badOptionValue(owner: string, name: string, wanted: string): UsageError {
  return invalidOption(`The option "${name}" of ${owner} must be ${wanted}.`);
}

/** Refuses an option that is no key of `known`. Every command with flags comes through here, so it allocates nothing. */
export function checkOptionNames(owner: string, options: object, known: object): void {
  for (const name in options) {
    if (Object.hasOwn(known, name)) continue;
    throw invalidOption(`${owner} has no option "${displayKey(name)}". It has: ${Object.keys(known).join(', ')}.`);
  }
}

/** Refuses, by name, an option that doesn't exist or has an impossible value. One that is undefined counts as absent. */
export function checkOptions(owner: string, options: unknown, checks: Readonly<Record<string, Check>>): void {
  if (!isObject(options)) throw invalidOption(`The options of ${owner} must be an object.`);
  checkOptionNames(owner, options, checks);
  for (const name in options) {
    const value = (options as Record<string, unknown>)[name];
    const wanted = value === undefined ? undefined : checks[name]?.(value);
    if (wanted !== undefined) throw badOptionValue(owner, name, wanted);
  }
}

export function withDefaults<T extends object>(defaults: T, given: Partial<T> = {}): T {
  return { ...defaults, ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)) };
}
