/** The one place where users' files become text: UTF-8, or the encoding that a byte order mark names. */
import { createReadStream, readFileSync } from 'node:fs';
import { addAbortSignal, pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { getBOMEncoding, legacyHookDecode, TextDecoder } from '@exodus/bytes/encoding-lite.js';

const CHUNK_BYTES = 64 * 1024;
const GZIP = Buffer.from([0x1f, 0x8b, 0x08]);

type Chunks = AsyncIterable<Buffer>;

/** Bytes that the encoding does not have become U+FFFD. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** A whole file's text. A lone CR becomes LF, since few parsers take it for the end of a line. */
export function readText(path: string): string {
  return decodeText(readFileSync(path)).replace(/\r(?!\n)/g, '\n');
}

/** The first three bytes or more, which a pipe may deliver one at a time, and the stream from its start. */
async function withHead(source: Chunks): Promise<[Buffer, Chunks]> {
  const rest = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < GZIP.length) {
    const { done, value } = await rest.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* whole(): Chunks {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  return [head, whole()];
}

async function* unpacked(packed: Chunks): Chunks {
  try {
    // An error reaches the reader through the last stream, so the callback has nothing to do.
    yield* pipeline(packed, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  } catch (cause) {
    throw new Error(`its gzip data is cut off or damaged (${(cause as Error).message}).`, { cause });
  }
}

/**
 * A file of any size, or standard input for `-`, unpacked if it is gzip, as UTF-8. Other bytes in a UTF-8 file pass
 * unchanged, since a key need not be text.
 */
export async function* streamUtf8(path: string, signal?: AbortSignal): Chunks {
  const input = path === '-' ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES });
  try {
    const [magic, stored] = await withHead(signal ? addAbortSignal(signal, input) : input);
    const [head, chunks] = await withHead(GZIP.equals(magic.subarray(0, GZIP.length)) ? unpacked(stored) : stored);
    const decoder = new TextDecoder(getBOMEncoding(head) ?? 'utf-8');
    if (decoder.encoding === 'utf-8') return yield* chunks;
    for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
    yield Buffer.from(decoder.decode());
  } finally {
    input.destroy();
  }
}

/** The same as text, a piece at a time. */
export async function* streamText(path: string, signal?: AbortSignal): AsyncIterable<string> {
  const decoder = new TextDecoder();
  for await (const chunk of streamUtf8(path, signal)) yield decoder.decode(chunk, { stream: true });
  yield decoder.decode();
}
