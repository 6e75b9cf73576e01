import type { Bytes } from '../../../protocol/resp/text.js';
import { inflateLzf } from './packed.js';
import type { Item } from './page.js';

/** The format's version and a checksum. */
export const FOOTER_BYTES = 10;
const LZF = 0xc3;
const LENGTH_32 = 0x80;
const LENGTH_64 = 0x81;
/** A list that the server keeps compressed takes little memory there, however much it holds. */
const MOST_INFLATED = 4 * 1024 * 1024;

/** Walks over the numbers and strings that a DUMP payload is made of. It throws a `RangeError` where it can't go on. */
export class PayloadReader {
  at = 1;
  private inflated = 0;

  constructor(private readonly bytes: Bytes) {}

  length(): number {
    const tag = this.bytes.readUInt8(this.skip(1));
    if (tag < 0x40) return tag;
    if (tag < 0x80) return ((tag & 63) << 8) | this.bytes.readUInt8(this.skip(1));
    return tag === LENGTH_32 ? this.bytes.readUInt32BE(this.skip(4)) : Number(this.uint64());
  }

  /** A number that is written as a length is, and may be past 2^53. */
  longLength(): bigint {
    if (this.bytes[this.at] !== LENGTH_64) return BigInt(this.length());
    this.skip(1);
    return this.uint64();
  }

  uint64(): bigint {
    return this.bytes.readBigUInt64BE(this.skip(8));
  }

  double(): number {
    return this.bytes.readDoubleLE(this.skip(8));
  }

  blob(): Bytes {
    if (this.bytes[this.at] !== LZF) return this.bytes.subarray(this.skip(this.length()), this.at) as Bytes;
    this.skip(1);
    const [packed, length] = [this.length(), this.length()];
    this.inflated += length;
    if (this.inflated > MOST_INFLATED) throw new RangeError('The payload holds too much to be read at once.');
    return inflateLzf(this.bytes.subarray(this.skip(packed), this.at), length);
  }

  string(): Item {
    const tag = this.bytes.readUInt8(this.at);
    if (tag === LZF) return this.blob().toString('latin1');
    if (tag < 0xc0) return this.bytes.latin1Slice(this.skip(this.length()), this.at);
    const width = 1 << (tag & 3);
    return String(this.bytes.readIntLE(this.skip(1 + width) + 1, width));
  }

  skipString(): void {
    if (this.bytes[this.at] !== LZF) return void this.string();
    this.skip(1);
    const [packed] = [this.length(), this.length()];
    this.skip(packed);
  }

  /** Reads a count, and then that many things, or `times` as many. */
  repeat(read: () => void, times = 1): void {
    for (let left = this.length() * times; left > 0; left--) read();
  }

  /** Gives where the skipped bytes start. */
  skip(count: number): number {
    this.at += count;
    return this.at - count;
  }
}

/** What `read` gives, or undefined unless it read the payload to its very end. */
export function readPayload<T>(payload: Buffer, read: (reader: PayloadReader) => T): T | undefined {
  const reader = new PayloadReader(payload as Bytes);
  try {
    const content = read(reader);
    return reader.at === payload.length - FOOTER_BYTES ? content : undefined;
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}
