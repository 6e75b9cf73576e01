/** Reads a value with ordinary commands, a page at a time, so that neither the server nor this process holds it whole. */
import { nodeKnows } from '../abilities.js';
import type { Argv } from '../side.js';
import { bytesOf, type Integer, type Item, itemOf, PAGE_BYTES, type Page, piecesOf, scoreOf } from './page.js';
import type { Pager } from './pager.js';
import { FOOTER_BYTES } from './payload-reader.js';
import { readStream } from './read-stream.js';
import { readVectorSet } from './read-vector-set.js';

const SCANS = { set: 'SSCAN', hash: 'HSCAN', zset: 'ZSCAN' } as const;
const GONE = -2;
const LAST_INDEX = 2n ** 64n - 2n;

async function* readString(pager: Pager): AsyncGenerator<Page> {
  for (let at = 0; ; at += PAGE_BYTES) {
    const piece = await pager.call<Buffer>(['GETRANGE', pager.key, at, at + PAGE_BYTES - 1]);
    yield { type: 'string', items: [itemOf(piece)] };
    if (piece.length < PAGE_BYTES) return;
  }
}

async function* readList(pager: Pager): AsyncGenerator<Page> {
  for (let at = 0; ; ) {
    const [found, count] = await pager.read<Buffer[]>((count) => ['LRANGE', pager.key, at, at + count - 1]);
    yield { type: 'list', items: found.map(itemOf) };
    if (found.length < count) return;
    at += count;
  }
}

/** HSCAN gives all of a hash in the compact encoding at once, whatever the count. */
async function* withFieldExpiries(pager: Pager, all: Item[]): AsyncGenerator<Page> {
  for (const items of piecesOf(all, 2)) {
    const fields = items.filter((_, index) => index % 2 === 0).map(bytesOf);
    const expiries = await pager.call<Integer[]>(['HPEXPIRETIME', pager.key, 'FIELDS', fields.length, ...fields]);
    yield {
      type: 'hash',
      items: items.filter((_, index) => expiries[index >> 1] !== GONE),
      expiries: expiries.filter((at) => at !== GONE),
    };
  }
}

async function* readScanned(pager: Pager, type: keyof typeof SCANS): AsyncGenerator<Page> {
  const fieldsExpire = type === 'hash' && (await nodeKnows(pager.node, 'HPEXPIRETIME'));
  let cursor = '0';
  do {
    const scan = (count: number): Argv => [SCANS[type], pager.key, cursor, 'COUNT', count];
    const [[next, found]] = await pager.read<[Buffer, Buffer[]]>(scan);
    const items = found.map((bytes, index) => (type === 'zset' && index % 2 ? scoreOf(itemOf(bytes)) : itemOf(bytes)));
    if (fieldsExpire) yield* withFieldExpiries(pager, items);
    else yield { type, items };
    cursor = String(next);
  } while (cursor !== '0');
}

async function* readArray(pager: Pager): AsyncGenerator<Page> {
  // Null stands for a cursor that is past the last index.
  const cursor = String((await pager.call<Integer | null>(['ARNEXT', pager.key])) ?? LAST_INDEX + 1n);
  for (let from = 0n; from <= LAST_INDEX; ) {
    const scan = (count: number): Argv => ['ARSCAN', pager.key, String(from), String(LAST_INDEX), 'LIMIT', count];
    const [rows, count] = await pager.read<[index: Integer, value: Buffer][]>(scan);
    yield { type: 'array', cursor, items: rows.flatMap(([index, value]) => [String(index), itemOf(value)]) };
    if (rows.length < count) return;
    from = BigInt(String(rows.at(-1)?.[0])) + 1n;
  }
}

async function* readOpaque(pager: Pager): AsyncGenerator<Page> {
  const body = (await pager.call<Buffer | null>(['DUMP', pager.key]))?.subarray(0, -FOOTER_BYTES);
  for (let at = 0; body !== undefined && at < body.length; at += PAGE_BYTES)
    yield { type: 'opaque', items: [itemOf(body.subarray(at, at + PAGE_BYTES))] };
}

const READERS: Record<string, (pager: Pager) => AsyncGenerator<Page>> = {
  string: readString,
  list: readList,
  set: (pager) => readScanned(pager, 'set'),
  hash: (pager) => readScanned(pager, 'hash'),
  zset: (pager) => readScanned(pager, 'zset'),
  stream: readStream,
  array: readArray,
};

/** Whether only DUMP and RESTORE can move values of this type, as TYPE names it. */
export function isOpaque(type: string): boolean {
  return !Object.hasOwn(READERS, type);
}

/** It closes the pager. */
export async function* readPages(pager: Pager, type: string): AsyncGenerator<Page> {
  try {
    yield* (READERS[type] ?? (type === 'vectorset' ? readVectorSet : readOpaque))(pager);
  } finally {
    pager.close();
  }
}
