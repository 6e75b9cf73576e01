import { Hasher } from './hasher.js';

const Space = { text: 1, bytes: 2, library: 3 } as const;
const hasher = new Hasher();

/** The result holds until the next name is hashed. */
export function hashOfKey(name: string | Buffer): Hasher {
  return typeof name === 'string'
    ? hasher.start(Space.text).item(name)
    : hasher.start(Space.bytes).item(name.toString('latin1'));
}

export function hashOfLibrary(name: string): Hasher {
  return hasher.start(Space.library).item(name);
}

/** A short stand-in for the name of a source key. It is never 0. */
export function originOf(key: string | Buffer): number {
  return hashOfKey(key).low || 1;
}
