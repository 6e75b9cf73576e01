/**
 * Reads the content out of a DUMP payload. One content has many payloads (by version, encoding and hash seed), so only
 * the content can tell whether two keys agree, and reading it here saves asking the server for it again.
 */
import type { Bytes } from '../../../protocol/resp/text.js';
import { readIntset, readListpack, readZiplist } from './packed.js';
import { type Elements, type Item, scoreOf } from './page.js';
import { FOOTER_BYTES, type PayloadReader, readPayload } from './payload-reader.js';

type Read = (reader: PayloadReader, items: Item[]) => void;
type Unpack = (bytes: Bytes, items: Item[]) => void;

const PLAIN_NODE = 1;

const string: Read = (reader, items) => items.push(reader.string());
const scoredMember: Read = (reader, items) => items.push(reader.string(), scoreOf(reader.double()));
const listNode: Read = (reader, items) =>
  reader.length() === PLAIN_NODE ? string(reader, items) : readListpack(reader.blob(), items);

function repeated(read: Read, times = 1): Read {
  return (reader, items) => reader.repeat(() => read(reader, items), times);
}

function packed(unpack: Unpack): Read {
  return (reader, items) => unpack(reader.blob(), items);
}

function packedScores(unpack: Unpack): Read {
  return (reader, items) => {
    unpack(reader.blob(), items);
    for (let i = 1; i < items.length; i += 2) items[i] = scoreOf(items[i] as Item);
  };
}

/** By the payload's first byte. Redis and Valkey agree on these numbers, and not on those from 22 up. */
const FORMATS: Record<number, readonly [Elements['type'], Read]> = {
  0: ['string', string],
  2: ['set', repeated(string)],
  4: ['hash', repeated(string, 2)],
  5: ['zset', repeated(scoredMember)],
  11: ['set', packed(readIntset)],
  12: ['zset', packedScores(readZiplist)],
  13: ['hash', packed(readZiplist)],
  14: ['list', repeated(packed(readZiplist))],
  16: ['hash', packed(readListpack)],
  17: ['zset', packedScores(readListpack)],
  18: ['list', repeated(listNode)],
  20: ['set', packed(readListpack)],
};

/** Undefined for streams, hashes with expiring fields, modules' types and whatever else it can't vouch for. */
export function decodePayload(payload: Buffer): Elements | undefined {
  const format = FORMATS[payload[0] as number];
  if (format === undefined) return undefined;
  return readPayload(payload, (reader) => {
    const items: Item[] = [];
    format[1](reader, items);
    return { type: format[0], items };
  });
}

export function holdsList(payload: Buffer): boolean {
  return FORMATS[payload[0] as number]?.[0] === 'list';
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
