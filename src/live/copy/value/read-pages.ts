/** Reads a value with ordinary commands, a page at a time, so that neither the server nor this process holds it whole. */
import type { Name, Side } from '../side.js';
import { bytesOf, type Elements, FIRST_COUNT, type Item, itemOf, nextCount, type Page, scoreOf } from './page.js';
import { FOOTER_BYTES } from './payload.js';
import { readStream } from './read-stream.js';

const STRING_PIECE = 1024 * 1024;
const SCANS = { set: 'SSCAN', hash: 'HSCAN', zset: 'ZSCAN' } as const;
const VECTOR_PAGE = 200;
const GONE = -2;

async function* readString(side: Side, key: Name): AsyncGenerator<Page> {
  for (let at = 0; ; at += STRING_PIECE) {
    const piece = await side.call<Buffer>(key, ['GETRANGE', key, at, at + STRING_PIECE - 1]);
    yield { type: 'string', items: [itemOf(piece)] };
    if (piece.length < STRING_PIECE) return;
  }
}

async function* readList(side: Side, key: Name): AsyncGenerator<Page> {
  for (let at = 0, count = FIRST_COUNT; ; ) {
    const items = (await side.call<Buffer[]>(key, ['LRANGE', key, at, at + count - 1])).map(itemOf);
    yield { type: 'list', items };
    if (items.length < count) return;
    at += count;
    count = nextCount(count, items);
  }
}

async function withFieldExpiries(side: Side, key: Name, items: Item[]): Promise<Elements> {
  const fields = items.filter((_, index) => index % 2 === 0).map(bytesOf);
  const expiries = await side.call<number[]>(key, ['HPEXPIRETIME', key, 'FIELDS', fields.length, ...fields]);
  return {
    type: 'hash',
    items: items.filter((_, index) => expiries[index >> 1] !== GONE),
    expiries: expiries.filter((at) => at !== GONE),
  };
}

async function* readScanned(side: Side, key: Name, type: keyof typeof SCANS): AsyncGenerator<Page> {
  let cursor = '0';
  let count = FIRST_COUNT;
  do {
    const [next, found] = await side.call<[Buffer, Buffer[]]>(key, [SCANS[type], key, cursor, 'COUNT', count]);
    const items = found.map((bytes, index) => (type === 'zset' && index % 2 ? scoreOf(itemOf(bytes)) : itemOf(bytes)));
    yield type === 'hash' && side.hasFieldExpiry && items.length > 0
      ? withFieldExpiries(side, key, items)
      : { type, items };
    cursor = String(next);
    count = nextCount(count, items);
  } while (cursor !== '0');
}

async function* readOpaque(side: Side, key: Name): AsyncGenerator<Page> {
  const payload = await side.call<Buffer | null>(key, ['DUMP', key]);
  if (payload !== null) yield { type: 'opaque', items: [itemOf(payload.subarray(0, -FOOTER_BYTES))] };
}

/** Its payload changes with each load, since the index is in it. So it is copied by payload, but compared by this. */
async function* readVectorSet(side: Side, key: Name): AsyncGenerator<Page> {
  const count = await side.call<number>(key, ['VCARD', key]);
  const members = (await side.call<Buffer[]>(key, ['VRANDMEMBER', key, count])).sort(Buffer.compare);
  const describe = async (member: Buffer): Promise<Item> => {
    const replies = await Promise.all([
      side.call<unknown[] | null>(key, ['VEMB', key, member, 'RAW']),
      side.call(key, ['VGETATTR', key, member]),
    ]);
    return JSON.stringify([member, ...replies.flat()].map((part) => (Buffer.isBuffer(part) ? itemOf(part) : part)));
  };
  for (let at = 0; at < members.length; at += VECTOR_PAGE) {
    yield { type: 'opaque', items: await Promise.all(members.slice(at, at + VECTOR_PAGE).map(describe)) };
  }
}

const READERS: Record<string, (side: Side, key: Name) => AsyncGenerator<Page>> = {
  string: readString,
  list: readList,
  set: (side, key) => readScanned(side, key, 'set'),
  hash: (side, key) => readScanned(side, key, 'hash'),
  zset: (side, key) => readScanned(side, key, 'zset'),
  stream: readStream,
};

/** Whether only DUMP and RESTORE can move values of this type, as TYPE names it. */
export function isOpaque(type: string): boolean {
  return !Object.hasOwn(READERS, type);
}

export function readPages(side: Side, key: Name, type: string): AsyncGenerator<Page> {
  return (READERS[type] ?? (type === 'vectorset' ? readVectorSet : readOpaque))(side, key);
}
