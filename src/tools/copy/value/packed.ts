/** The compact encodings inside a DUMP payload. */
import type { Bytes } from '../../../protocol/resp/text.js';
import type { Item } from './page.js';

const END = 0xff;

function integerAt(bytes: Buffer, at: number, width: number): Item {
  return String(width === 8 ? bytes.readBigInt64LE(at) : bytes.readIntLE(at, width));
}

export function inflateLzf(input: Buffer, length: number): Bytes {
  const output = Buffer.allocUnsafe(length) as Bytes;
  for (let from = 0, to = 0; from < input.length; ) {
    const control = input[from++] as number;
    if (control < 32) {
      for (let left = control + 1; left > 0; left--) output[to++] = input[from++] as number;
      continue;
    }
    const run = (control >> 5) + (control >> 5 === 7 ? (input[from++] as number) : 0) + 2;
    const distance = ((control & 31) << 8) + (input[from++] as number) + 1;
    for (const end = to + run; to < end; to++) output[to] = output[to - distance] as number;
  }
  return output;
}

export function readIntset(bytes: Bytes, items: Item[]): void {
  const width = bytes.readUInt32LE(0);
  for (let at = 8; at < bytes.length; at += width) items.push(integerAt(bytes, at, width));
}

const LISTPACK_WIDTHS: Record<number, number> = { 241: 2, 242: 3, 243: 4, 244: 8 };

/**
 * Servers disagree on how an entry of one of these sizes ends. Redis 8.8 and Valkey 9 take such a payload from
 * Redis 7.0 without complaint, and crash when the key is read.
 */
const DISPUTED_SIZES = [2 ** 14 - 1, 2 ** 21 - 1, 2 ** 28 - 1];

/** Throws a `RangeError` for one that not all servers read alike. */
export function readListpack(bytes: Bytes, items: Item[]): void {
  for (let at = 6, tag = bytes.readUInt8(at); tag !== END; tag = bytes.readUInt8(at)) {
    let size: number;
    if (tag < 0x80) {
      size = 1;
      items.push(String(tag));
    } else if (tag >> 5 === 0b110) {
      size = 2;
      items.push(String((bytes.readUInt16BE(at) << 19) >> 19));
    } else if (tag > 0xf0) {
      size = 1 + (LISTPACK_WIDTHS[tag] as number);
      items.push(integerAt(bytes, at + 1, size - 1));
    } else {
      const header = tag < 0xc0 ? 1 : tag < 0xf0 ? 2 : 5;
      size =
        header + (header === 1 ? tag & 63 : header === 2 ? bytes.readUInt16BE(at) & 0xfff : bytes.readUInt32LE(at + 1));
      if (header === 5 && DISPUTED_SIZES.includes(size)) throw new RangeError('The entry has a disputed size.');
      items.push(bytes.latin1Slice(at + header, at + size));
    }
    // Each entry ends with its own size, for walking backwards.
    at += size + (size < 2 ** 7 ? 1 : size < 2 ** 14 ? 2 : size < 2 ** 21 ? 3 : size < 2 ** 28 ? 4 : 5);
  }
}

const ZIPLIST_WIDTHS: Record<number, number> = { 192: 2, 208: 4, 224: 8, 240: 3, 254: 1 };

export function readZiplist(bytes: Bytes, items: Item[]): void {
  for (let at = 10; bytes.readUInt8(at) !== END; ) {
    // Each entry starts with the size of the one before.
    at += bytes[at] === 254 ? 5 : 1;
    const tag = bytes.readUInt8(at);
    if (tag >= 0xc0) {
      const width = ZIPLIST_WIDTHS[tag] ?? 0;
      items.push(width === 0 ? String((tag & 15) - 1) : integerAt(bytes, at + 1, width));
      at += 1 + width;
    } else {
      const from = at + (tag < 0x40 ? 1 : tag < 0x80 ? 2 : 5);
      at = from + (tag < 0x40 ? tag : tag < 0x80 ? bytes.readUInt16BE(at) & 0x3fff : bytes.readUInt32BE(at + 1));
      items.push(bytes.latin1Slice(from, at));
    }
  }
}
