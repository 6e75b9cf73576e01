/** Stored bytes as latin1 text, which is far cheaper to make and to collect than a Buffer. */
export type Item = string;

/** The bytes of a Buffer, or of text in UTF-8. */
export function itemOf(stored: string | Buffer): Item {
  if (typeof stored !== 'string') return stored.toString('latin1');
  return Buffer.byteLength(stored) === stored.length ? stored : itemOf(Buffer.from(stored));
}

export function bytesOf(item: Item): Buffer {
  return Buffer.from(item, 'latin1');
}

/** One spelling for each score, which every server reads back as the same double. */
export function scoreOf(score: string | number): Item {
  return String(typeof score === 'number' ? score : Number(score.replace('inf', 'Infinity'))).replace(
    'Infinity',
    'inf',
  );
}

/** All or part of a value. A hash has fields and values in turn, and a sorted set members and scores. */
export interface Elements {
  readonly type: 'string' | 'list' | 'set' | 'hash' | 'zset';
  readonly items: readonly Item[];
  /** For each field of a hash, when it expires, or -1. */
  readonly expiries?: readonly number[];
}

export interface Pending {
  readonly id: string;
  readonly consumer: Item;
  readonly deliveredAt: number;
  readonly deliveries: number;
}

export interface Group {
  readonly name: Item;
  readonly lastDelivered: string;
  readonly entriesRead: number | undefined;
  readonly consumers: readonly Item[];
  readonly pending: readonly Pending[];
}

/** All of a stream but its entries. It comes before them. */
export interface StreamHead {
  readonly type: 'stream';
  readonly lastId: string;
  /** Redis 6 keeps none. */
  readonly counters: { readonly added: number; readonly maxDeletedId: string } | undefined;
  readonly groups: readonly Group[];
}

export interface Entries {
  readonly type: 'entries';
  readonly entries: readonly { readonly id: string; readonly items: readonly Item[] }[];
}

/** A value that only its server understands, such as a module's. It can be compared by this, but not rebuilt. */
export interface Opaque {
  readonly type: 'opaque';
  readonly items: readonly Item[];
}

export type Page = Elements | StreamHead | Entries | Opaque;

const PAGE_BYTES = 1024 * 1024;

/** How many elements to ask for next, so that a page stays near a megabyte. */
export function nextCount(count: number, items: readonly Item[]): number {
  const bytes = items.reduce((sum, item) => sum + item.length, 1);
  return Math.max(1, Math.min(1000, count * 8, Math.floor((count * PAGE_BYTES) / bytes)));
}

export const FIRST_COUNT = 16;
