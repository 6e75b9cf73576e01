import type { KeyOf } from '../codecs/typed-key.js';
import type { Reply } from '../protocol/resp/reply.js';
import { type Flags, toggle, valued, withFlags } from './flags.js';
import { CommandGroup, type Mode, type Result } from './group.js';
import { Layout } from './layout.js';
import { ALWAYS_TEXT } from './numbers.js';
import type { Reader } from './reader.js';
import { type EntryOf, type EntryReply, entriesOfMap, readEntries, readEntry } from './stream-entries.js';
import type { Exact, If, None } from './types.js';

type StreamKey = KeyOf<'stream'>;

export interface XInfoStreamOptions {
  /** List the entries and the state of each group. */
  full?: boolean | undefined;
  /** With `full`, how many entries to list: 10 by default, 0 for all. */
  count?: number | undefined;
}

/** The names are the server's. Newer servers add more. */
interface StreamCounts {
  length: number;
  'radix-tree-keys': number;
  'radix-tree-nodes': number;
  'last-generated-id': string;
  'max-deleted-entry-id': string;
  'entries-added': number;
  'recorded-first-entry-id': string;
}

export interface StreamInfo<Entry> extends StreamCounts {
  groups: number;
  'first-entry': Entry | null;
  'last-entry': Entry | null;
}

export interface FullStreamInfo<Entry> extends StreamCounts {
  entries: Entry[];
  groups: Record<string, Reply>[];
}

export interface GroupInfo {
  name: string;
  consumers: number;
  pending: number;
  'last-delivered-id': string;
  'entries-read': number | null;
  /** How many entries are still to be delivered, or null if the server can't tell. */
  lag: number | null;
}

export interface ConsumerInfo {
  name: string;
  pending: number;
  /** Milliseconds since it last asked for entries. */
  idle: number;
  /** Milliseconds since it last got any (Redis 7.2). */
  inactive?: number;
}

const XINFO: Flags<XInfoStreamOptions> = { full: toggle, count: valued };

function readDetail(name: string, value: unknown, read: Reader): unknown {
  if (!Array.isArray(value)) return value instanceof Buffer ? value.toString() : value;
  if (name === 'first-entry' || name === 'last-entry') return readEntry(value as EntryReply, read);
  if (name === 'entries') return readEntries(value, read);
  if (name === 'groups' || name === 'consumers') return value.map((item) => readInfo(item, read));
  return value.map((item) => readDetail('', item, read));
}

function readInfo(reply: Record<string, unknown> | unknown[], read: Reader): object {
  return Object.fromEntries(
    entriesOfMap(reply).map(([name, value]) => [name, readDetail(name.toString(), value, read)]),
  );
}

const INFO = new Layout(readInfo, 'arranged');

export abstract class StreamInfoCommands<M extends Mode> extends CommandGroup<M> {
  /** Describes a stream. */
  xinfoStream<K extends StreamKey, const O extends XInfoStreamOptions = None>(
    key: K,
    options?: Exact<O, XInfoStreamOptions>,
  ): Result<M, If<O, 'full', FullStreamInfo<EntryOf<M, K>>, StreamInfo<EntryOf<M, K>>>> {
    return this.send(
      withFlags<XInfoStreamOptions>(['XINFO', 'STREAM', key], options, XINFO),
      INFO.of(key, this.binary),
    );
  }

  /** Describes each consumer group of a stream. */
  xinfoGroups(key: StreamKey): Result<M, GroupInfo[]> {
    return this.send(['XINFO', 'GROUPS', key], ALWAYS_TEXT);
  }

  /** Describes each consumer of a group. */
  xinfoConsumers(key: StreamKey, group: string): Result<M, ConsumerInfo[]> {
    return this.send(['XINFO', 'CONSUMERS', key, group], ALWAYS_TEXT);
  }
}
