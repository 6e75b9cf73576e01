import { isWellFormed } from '../base/unicode.js';

const STREAM_HEADER = Buffer.from([0xac, 0xed, 0x00, 0x05]);
const TC_STRING = 0x74;
const TC_LONGSTRING = 0x7c;

/** Whether these bytes came from Java's ObjectOutputStream, as the keys and values of a default RedisTemplate do. */
export function isJdkSerialized(bytes: Uint8Array): boolean {
  return STREAM_HEADER.equals(bytes.subarray(0, STREAM_HEADER.length));
}

/** The text of a JDK-serialized String. Undefined for any other bytes, and for text that has no UTF-8 form. */
export function decodeJdkString(bytes: Uint8Array): string | undefined {
  if (!isJdkSerialized(bytes)) return undefined;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (buffer[4] === TC_STRING && buffer.length >= 7 && buffer.readUInt16BE(5) === buffer.length - 7) {
    return decodeModifiedUtf8(buffer.subarray(7));
  }
  if (buffer[4] === TC_LONGSTRING && buffer.length >= 13 && buffer.readBigUInt64BE(5) === BigInt(buffer.length - 13)) {
    return decodeModifiedUtf8(buffer.subarray(13));
  }
  return undefined;
}

/** Java writes each UTF-16 unit by itself, in one to three bytes, and NUL in two. */
function decodeModifiedUtf8(bytes: Buffer): string | undefined {
  const units = Buffer.alloc(bytes.length * 2);
  let length = 0;
  for (let at = 0; at < bytes.length; ) {
    const lead = bytes[at++] as number;
    if (lead >= 0xf0 || (lead & 0xc0) === 0x80) return undefined;
    let unit = lead < 0x80 ? lead : lead & (lead < 0xe0 ? 0x1f : 0x0f);
    for (let more = lead < 0x80 ? 0 : lead < 0xe0 ? 1 : 2; more > 0; more--) {
      const next = bytes[at++] ?? 0;
      if ((next & 0xc0) !== 0x80) return undefined;
      unit = (unit << 6) | (next & 0x3f);
    }
    length = units.writeUInt16LE(unit, length);
  }
  const text = units.toString('utf16le', 0, length);
  return isWellFormed(text) ? text : undefined;
}
