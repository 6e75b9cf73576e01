/** Reads out of a stream's DUMP payload the two things that no command tells. */
import type { Item } from './page.js';
import { type PayloadReader, readPayload } from './payload-reader.js';

/** An entry that was added with IDMP: a retry by this producer with this `idempotentId` gets `id`, and adds nothing. */
export interface IdempotentAdd {
  readonly producer: Item;
  readonly idempotentId: Item;
  readonly id: string;
}

export interface PayloadOnly {
  /** For each group that has any, the entries that XNACK released, in the order in which they will be delivered. */
  readonly released: ReadonlyMap<Item, readonly string[]>;
  /** Each producer's come in the order in which they will be forgotten. */
  readonly adds: readonly IdempotentAdd[];
}

/** The payload's first byte, from Redis 8.6 and from 8.8. */
const WITH_IDMP = 26;
const WITH_XNACK = 27;
const ID_BYTES = 16;
const TIME_BYTES = 8;

function skipNumbers(reader: PayloadReader, count: number): void {
  for (let left = count; left > 0; left--) reader.length();
}

/** All of a group that lies between its name and its released entries. */
function skipGroup(reader: PayloadReader): void {
  // The last id that was delivered, and the count of entries read.
  skipNumbers(reader, 3);
  reader.repeat(() => {
    reader.skip(ID_BYTES + TIME_BYTES);
    reader.length();
  });
  reader.repeat(() => {
    reader.skipString();
    reader.skip(2 * TIME_BYTES);
    reader.skip(reader.length() * ID_BYTES);
  });
}

function readTail(reader: PayloadReader, format: number): PayloadOnly {
  const released = new Map<Item, string[]>();
  const adds: IdempotentAdd[] = [];
  reader.repeat(() => reader.skipString(), 2);
  // The length, the last, first and last deleted ids, and the count of entries added.
  skipNumbers(reader, 8);
  reader.repeat(() => {
    const group = reader.string();
    const ids: string[] = [];
    skipGroup(reader);
    if (format === WITH_XNACK) reader.repeat(() => ids.push(`${reader.uint64()}-${reader.uint64()}`));
    if (ids.length > 0) released.set(group, ids);
  });
  // The two settings come before the producers, and two statistics after them.
  skipNumbers(reader, 2);
  reader.repeat(() => {
    const producer = reader.string();
    reader.repeat(() => {
      adds.push({ producer, idempotentId: reader.string(), id: `${reader.longLength()}-${reader.longLength()}` });
    });
  });
  skipNumbers(reader, 2);
  return { released, adds };
}

/** Undefined for a format that it doesn't know. */
export function decodeStreamPayload(payload: Buffer): PayloadOnly | undefined {
  const format = payload[0];
  if (format !== WITH_IDMP && format !== WITH_XNACK) return undefined;
  return readPayload(payload, (reader) => readTail(reader, format));
}
