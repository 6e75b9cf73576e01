import { ReplyError } from '../../../errors.js';
import { isDenial, type Name, type Side } from '../side.js';
import { Digest, type Fingerprint } from './digest.js';
import { type Elements, itemOf, type Page } from './page.js';
import { decodePayload, sameBody } from './payload.js';
import { readPages } from './read-pages.js';

/** A key that takes more memory than this is read in pages, since DUMP would hold up the server's other clients. */
export const BIG_BYTES = 1024 * 1024;
const BATCH_BYTES = 4 * BIG_BYTES;
const MANY_KEYS = 100;
/** For a server that won't tell. */
const ASSUMED_BYTES = 16 * 1024;

/** A key as it was found on one side. What its payload doesn't tell is read when it is asked for. */
export class Value {
  private decoded: Elements | undefined | null = null;

  constructor(
    private readonly side: Side,
    readonly key: Name,
    /** Milliseconds since 1970, or -1 for never. */
    readonly expiresAt: number,
    /** Undefined for a big key, for one that was read as a string, and where DUMP is denied. */
    readonly payload: Buffer | undefined,
    /** The memory that it takes on the server, roughly. */
    readonly size: number,
    /** Its content, if it was read as a string. That costs the server far less than a DUMP. */
    readonly string?: string | Buffer,
  ) {}

  /** The whole content, if it was read. */
  get elements(): Elements | undefined {
    if (this.decoded !== null) return this.decoded;
    if (this.string === undefined) this.decoded = this.payload && decodePayload(this.payload);
    else this.decoded = { type: 'string', items: [itemOf(this.string)] };
    return this.decoded;
  }

  async type(): Promise<string> {
    return this.elements?.type ?? String(await this.side.call(this.key, ['TYPE', this.key]));
  }

  /** Null if the key has gone. */
  async dump(): Promise<Buffer | null> {
    return this.payload ?? this.side.call<Buffer | null>(this.key, ['DUMP', this.key]);
  }

  async *pages(): AsyncGenerator<Page> {
    if (this.elements !== undefined) yield this.elements;
    else yield* readPages(this.side, this.key, await this.type());
  }

  /** Its fingerprint, and then those that it will have as its fields expire. */
  async fingerprints(onPage?: (page: Page) => void): Promise<Fingerprint[]> {
    return (await this.digest(onPage)).finish(this.expiresAt, Date.now());
  }

  async digest(onPage?: (page: Page) => void): Promise<Digest> {
    const digest = new Digest(this.elements === undefined);
    for await (const page of this.pages()) {
      onPage?.(page);
      digest.add(page);
    }
    return digest;
  }
}

/** Whether the error says that a key went, or became something else, between two of the commands that read it. */
export function changedMidway(error: unknown): boolean {
  return error instanceof ReplyError && /^(WRONGTYPE|NOGROUP|ERR no such key)/.test(error.message);
}

/** A quick test for agreement. Values that fail it may still agree. */
export function plainlyAgree(a: Value | undefined, b: Value | undefined): boolean {
  if (a === undefined || b === undefined || a.expiresAt !== b.expiresAt) return a === b;
  if (a.payload !== undefined && b.payload !== undefined) return sameBody(a.payload, b.payload);
  if (typeof a.string === 'string' && typeof b.string === 'string') return a.string === b.string;
  return a.elements?.type === 'string' && b.elements?.type === 'string' && a.elements.items[0] === b.elements.items[0];
}

export async function agree(a: Value | undefined, b: Value | undefined): Promise<boolean> {
  if (plainlyAgree(a, b)) return true;
  if (a === undefined || b === undefined || a.expiresAt !== b.expiresAt) return false;
  const [ofA, ofB] = await Promise.all([a.digest(), b.digest()]);
  const now = Date.now();
  return ofA.finish(a.expiresAt, now)[0] === ofB.finish(b.expiresAt, now)[0];
}

async function eachUnlessDenied<T>(
  side: Side,
  command: [string, ...string[]],
  keys: readonly Name[],
): Promise<T[] | undefined> {
  if (side.denied.has(command[0])) return undefined;
  try {
    return await side.each<T>(command, keys);
  } catch (error) {
    if (!isDenial(error)) throw error;
    side.denied.add(command[0]);
    return undefined;
  }
}

export async function measure(side: Side, keys: readonly Name[]): Promise<number[]> {
  const sizes = await eachUnlessDenied<number | null>(side, ['MEMORY', 'USAGE'], keys);
  return keys.map((_, index) => (sizes === undefined ? ASSUMED_BYTES : (sizes[index] ?? 0)));
}

/** Cuts a list of keys, by their sizes, into runs that can be held in memory at once. A big key is alone in its run. */
export function* runsOf(sizes: readonly number[]): Generator<[from: number, to: number]> {
  let bytes = 0;
  for (let from = 0, to = 1; to <= sizes.length; to++) {
    const size = sizes[to - 1] as number;
    bytes += size;
    if (bytes < BATCH_BYTES && size <= BIG_BYTES && (sizes[to] ?? Number.POSITIVE_INFINITY) <= BIG_BYTES) continue;
    yield [from, to];
    from = to;
    bytes = 0;
  }
}

/**
 * Reads one of the runs of {@link runsOf}. A key that is not there gives undefined. With `'payloads'`, strings are read
 * by DUMP too, as a key must be that may be replaced.
 */
export async function readRun(
  side: Side,
  keys: readonly Name[],
  sizes: readonly number[],
  form?: 'payloads',
): Promise<(Value | undefined)[]> {
  const big = (sizes[0] as number) > BIG_BYTES;
  // Where nothing expires, neither before the values are read nor after, half of the commands can be saved.
  const lasting = keys.length >= MANY_KEYS && (await side.nothingExpires());
  const strings = big || form === 'payloads' ? [] : await side.strings(keys);
  const others = keys.filter((_, index) => strings[index] == null);
  // The expiry is asked for last, so a key that expires in between counts as gone, and never as one that stays for ever.
  const [payloads, asked] = await Promise.all([
    big ? undefined : eachUnlessDenied<Buffer | null>(side, ['DUMP'], others),
    lasting ? undefined : side.expiries(keys),
  ]);
  const expiries = asked ?? (payloads !== undefined && (await side.nothingExpires()) ? [] : await side.expiries(keys));
  let next = 0;
  return keys.map((key, index) => {
    const string = strings[index] ?? undefined;
    const payload = string === undefined ? payloads?.[next++] : undefined;
    const expiresAt = expiries[index] ?? -1;
    if (payload === null || expiresAt === -2) return undefined;
    return new Value(side, key, expiresAt, payload, sizes[index] as number, string);
  });
}

export async function readValue(side: Side, key: Name): Promise<Value | undefined> {
  return (await readRun(side, [key], await measure(side, [key]), 'payloads'))[0];
}
