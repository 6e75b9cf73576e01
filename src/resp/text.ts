import { isUtf8 } from 'node:buffer';

/** Buffer's own codecs. `toString` and `write` end in them, after checks that cost as much as a short string does. */
export interface Bytes extends Buffer {
  utf8Slice(from: number, to: number): string;
  latin1Slice(from: number, to: number): string;
  utf8Write(text: string, at: number): number;
}

/** The text of `bytes[from, to)`, or a copy of the bytes if they are not valid UTF-8. */
export function textOrBytes(bytes: Bytes, from: number, to: number): string | Buffer {
  const text = bytes.utf8Slice(from, to);
  return text.includes('\ufffd') && !isUtf8(bytes.subarray(from, to)) ? copyOf(bytes, from, to) : text;
}

export function copyOf(bytes: Buffer, from: number, to: number): Buffer {
  const copy = Buffer.allocUnsafe(to - from);
  if (to - from > 96) bytes.copy(copy, 0, from, to);
  else for (let i = from; i < to; i++) copy[i - from] = bytes[i] as number;
  return copy;
}
