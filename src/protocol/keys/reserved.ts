import { tagInSlot } from './slot.js';

/** How the names of the keys and channels start that the proxy keeps for itself. */
export const PROXY_PREFIX = 'slotwise-proxy:';
export const RESERVED_START = 'slotwise-';
const RESERVED = new RegExp(`^${RESERVED_START}(copy|proxy):`);
const FIRST = PROXY_PREFIX.charCodeAt(0);
const DASH = PROXY_PREFIX.indexOf('-');

/** Whether it is one of the keys that the copy and the proxy keep for themselves. Those are never data. */
export function isReserved(name: string | Buffer): boolean {
  if ((typeof name === 'string' ? name.charCodeAt(DASH) : name[DASH]) !== 45) return false;
  return RESERVED.test(typeof name === 'string' ? name : name.toString('latin1', 0, PROXY_PREFIX.length));
}

/** False for nearly all other keys, at the cost of two comparisons. */
export function mayBeReserved(bytes: Uint8Array, from: number): boolean {
  return bytes[from] === FIRST && bytes[from + DASH] === 45;
}

/** The record of which side serves. `database` is that of the old side's URL; the key itself is in database 0. */
export function switchKey(database: number): string {
  return `${PROXY_PREFIX}switch${database === 0 ? '' : `:${database}`}`;
}

/** That one first, and then those that switches of a server's other usual databases may have. */
export function switchKeys(database: number): string[] {
  return [...new Set([database, ...Array(16).keys()])].map(switchKey);
}

/** Lists the emulated moves that are under way, whose elements may be in neither of their keys. */
export const MOVES_KEY = `${PROXY_PREFIX}moves`;

/** A key that is written and deleted at once, since WAIT counts only the writes of its own connection. */
export function markKeyIn(slot: number): string {
  return `${PROXY_PREFIX}wait:{${tagInSlot(slot)}}`;
}

/**
 * INFO commandstats counts slotwise's own writes with everyone's. So those to a side that doesn't serve run as one with a
 * read that applications hardly use, and are taken off by its count.
 */
export const OWN_WRITES: ReadonlyMap<string, readonly string[]> = new Map([
  ['substr', ['del', 'set']],
  ['hstrlen', ['hset']],
]);
