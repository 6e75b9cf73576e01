/** Writes and parses JSON, and refuses any value that this would change. */
import { wouldRound } from './decimal.js';
import { describePath, refusal, roundingRefusal } from './failure.js';

const MAX_DEPTH = 500;

/** The length of the shortest integer past 2^53. */
const LONG_RUN = 16;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

interface Loss {
  readonly what: string;
  /** From the inside out; undefined where no one place is to blame. */
  readonly path: PropertyKey[] | undefined;
}

function lost(what: string): Loss {
  return { what, path: [] };
}

function within(loss: Loss, step: PropertyKey): Loss {
  loss.path?.push(step);
  return loss;
}

function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // A plain object of another realm, as under Jest, has an Object.prototype of its own.
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

function findLoss(value: unknown, depth: number): Loss | undefined {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return undefined;
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : lost(String(value));
  if (typeof value !== 'object') return lost(value === undefined ? 'undefined' : `a ${typeof value}`);
  if (depth === MAX_DEPTH) return { what: `circular or nested more than ${MAX_DEPTH} deep`, path: undefined };
  const replacesItself = typeof (value as { toJSON?: unknown }).toJSON === 'function';
  if (replacesItself && (Array.isArray(value) || isPlain(value))) return within(lost('a function'), 'toJSON');
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) {
      const loss = findLoss(value[i], depth + 1);
      if (loss) return within(loss, i);
    }
    return undefined;
  }
  if (!isPlain(value)) return lost(`an instance of ${value.constructor?.name || 'a class'}`);
  for (const name in value) {
    const item = (value as Record<string, unknown>)[name];
    // A property that is undefined is left out, and so reads back as undefined.
    const loss = item === undefined ? undefined : findLoss(item, depth + 1);
    if (loss) return within(loss, name);
  }
  return undefined;
}

/** `JSON.stringify`, but it refuses what would not come back as it went in. */
export function stringifyExactly(value: unknown): string {
  const loss = findLoss(value, 0);
  if (loss === undefined) return JSON.stringify(value);
  throw refusal(
    `${describePath(loss.path?.reverse() ?? [])} is ${loss.what}, which JSON would not give back as it is. ` +
      'Use plain objects, arrays, strings, finite numbers, booleans and null.',
  );
}

/** Where `read` first differs from `written`, which JSON can hold. A property that is undefined counts as absent. */
export function findChange(written: unknown, read: unknown): PropertyKey[] | undefined {
  if (written === read) return undefined;
  if (Array.isArray(written) && Array.isArray(read) && written.length === read.length) {
    for (let i = 0; i < written.length; i++) {
      const change = findChange(written[i], read[i]);
      if (change) return [i, ...change];
    }
    return undefined;
  }
  if (!isPlain(written) || !isPlain(read)) return [];
  for (const name in written) {
    const change = findChange(written[name], Object.hasOwn(read, name) ? read[name] : undefined);
    if (change) return [name, ...change];
  }
  for (const name in read) if (read[name] !== undefined && !Object.hasOwn(written, name)) return [name];
  return undefined;
}

function isDigit(text: string, at: number): boolean {
  const code = text.charCodeAt(at);
  return code >= 0x30 && code <= 0x39;
}

/** A quick test that is true of all JSON with an integer past 2^53. Such a run of digits can't hide between its probes. */
function mayHoldLongInteger(text: string): boolean {
  for (let probe = LONG_RUN - 1; probe < text.length; probe += LONG_RUN) {
    if (!isDigit(text, probe)) continue;
    let start = probe;
    while (start > 0 && isDigit(text, start - 1)) start--;
    while (probe + 1 < text.length && isDigit(text, probe + 1)) probe++;
    if (probe - start + 1 >= LONG_RUN && text[start - 1] !== '.' && text[start - 1] !== '"') return true;
  }
  return false;
}

/** `JSON.parse`, but it refuses to round an integer, such as a Java `long`. */
export function parseExactly(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    // The parser's own message quotes the value.
    throw refusal('it is not JSON.');
  }
  if (mayHoldLongInteger(text) && text.match(STRING_OR_NUMBER)?.some(wouldRound)) throw roundingRefusal();
  return value;
}
