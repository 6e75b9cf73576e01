/**
 * Reads the content out of a DUMP payload. One content has many payloads (by version, encoding and hash seed), so only
 * the content can tell whether two keys agree, and reading it here saves asking the server for it again.
 */
import type { Bytes } from '../../../resp/text.js';
import { inflateLzf, readIntset, readListpack, readZiplist } from './packed.js';
import { type Elements, type Item, scoreOf } from './page.js';

/** The format's version and a checksum. */
export const FOOTER_BYTES = 10;
const LZF = 0xc3;
const PLAIN_NODE = 1;

class Reader {
  at = 1;
  readonly items: Item[] = [];

  constructor(private readonly bytes: Bytes) {}

  length(): number {
    const tag = this.bytes.readUInt8(this.skip(1));
    if (tag < 0x40) return tag;
    if (tag < 0x80) return ((tag & 63) << 8) | this.bytes.readUInt8(this.skip(1));
    return tag === 0x80 ? this.bytes.readUInt32BE(this.skip(4)) : Number(this.bytes.readBigUInt64BE(this.skip(8)));
  }

  blob(): Bytes {
    if (this.bytes[this.at] !== LZF) return this.bytes.subarray(this.skip(this.length()), this.at) as Bytes;
    this.skip(1);
    const [packed, length] = [this.length(), this.length()];
    return inflateLzf(this.bytes.subarray(this.skip(packed), this.at), length);
  }

  string(): void {
    const tag = this.bytes.readUInt8(this.at);
    if (tag === LZF) {
      this.items.push(this.blob().toString('latin1'));
    } else if (tag >= 0xc0) {
      const width = 1 << (tag & 3);
      this.items.push(String(this.bytes.readIntLE(this.skip(1 + width) + 1, width)));
    } else {
      this.items.push(this.bytes.latin1Slice(this.skip(this.length()), this.at));
    }
  }

  scoredMember(): void {
    this.string();
    this.items.push(scoreOf(this.bytes.readDoubleLE(this.skip(8))));
  }

  packed(read: (bytes: Bytes, items: Item[]) => void): void {
    read(this.blob(), this.items);
  }

  packedScores(read: (bytes: Bytes, items: Item[]) => void): void {
    this.packed(read);
    for (let i = 1; i < this.items.length; i += 2) this.items[i] = scoreOf(this.items[i] as Item);
  }

  repeat(read: () => void, times = 1): void {
    for (let left = this.length() * times; left > 0; left--) read();
  }

  /** Gives where the skipped bytes start. */
  private skip(count: number): number {
    this.at += count;
    return this.at - count;
  }
}

/** By the payload's first byte. Redis and Valkey agree on these numbers, and not on those from 22 up. */
const FORMATS: Record<number, readonly [Elements['type'], (reader: Reader) => void]> = {
  0: ['string', (r) => r.string()],
  2: ['set', (r) => r.repeat(() => r.string())],
  4: ['hash', (r) => r.repeat(() => r.string(), 2)],
  5: ['zset', (r) => r.repeat(() => r.scoredMember())],
  11: ['set', (r) => r.packed(readIntset)],
  12: ['zset', (r) => r.packedScores(readZiplist)],
  13: ['hash', (r) => r.packed(readZiplist)],
  14: ['list', (r) => r.repeat(() => r.packed(readZiplist))],
  16: ['hash', (r) => r.packed(readListpack)],
  17: ['zset', (r) => r.packedScores(readListpack)],
  18: ['list', (r) => r.repeat(() => (r.length() === PLAIN_NODE ? r.string() : r.packed(readListpack)))],
  20: ['set', (r) => r.packed(readListpack)],
};

/** Undefined for streams, hashes with expiring fields, modules' types and whatever else it can't vouch for. */
export function decodePayload(payload: Buffer): Elements | undefined {
  const format = FORMATS[payload[0] as number];
  if (format === undefined) return undefined;
  const reader = new Reader(payload as Bytes);
  try {
    format[1](reader);
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
  return reader.at === payload.length - FOOTER_BYTES ? { type: format[0], items: reader.items } : undefined;
}

/** Whether two payloads are the same but for their footers. */
export function sameBody(a: Buffer, b: Buffer): boolean {
  if (a.length !== b.length) return false;
  const end = a.length - FOOTER_BYTES;
  if (end > 128) return a.compare(b, 0, end, 0, end) === 0;
  // For a short one, a loop beats a call into C++.
  for (let i = 0; i < end; i++) if (a[i] !== b[i]) return false;
  return true;
}
