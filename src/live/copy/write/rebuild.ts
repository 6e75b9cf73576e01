/** The commands that make a value again, for a target that can't load its payload or a value too big for one. */
import type { Argv, Name } from '../side.js';
import { bytesOf, type Elements, type Entries, type Item, type Page, type StreamHead } from '../value/page.js';
import { ordinalOf } from '../value/read-stream.js';

const ADDERS = { string: 'APPEND', list: 'RPUSH', set: 'SADD', hash: 'HSET', zset: 'ZADD' } as const;

function elementCommands(key: Name, { type, items, expiries = [] }: Elements): Argv[] {
  if (items.length === 0) return [];
  const inOrder = type === 'zset' ? items.map((_, index) => items[index ^ 1] as Item) : items;
  const expiring = expiries.flatMap((at, index): Argv[] =>
    at < 0 ? [] : [['HPEXPIREAT', key, at, 'FIELDS', 1, bytesOf(items[2 * index] as Item)]],
  );
  return [[ADDERS[type], key, ...inOrder.map(bytesOf)], ...expiring];
}

/** An entry can be pending after it was deleted, but can be claimed only while it exists. So it is added for a while. */
class StreamBuilder {
  /** The pending ids that no entry has reached yet, the lowest last. */
  private readonly awaited: string[];
  private readonly standIns: string[] = [];
  /** How many of those come before every real entry. */
  private leading: number | undefined;
  private length = 0;

  constructor(
    private readonly key: Name,
    private readonly head: StreamHead,
  ) {
    const ids = new Set(head.groups.flatMap(({ pending }) => pending.map(({ id }) => id)));
    this.awaited = [...ids].sort((a, b) => (ordinalOf(a) < ordinalOf(b) ? 1 : -1));
  }

  /** No command but this makes a stream without an entry. */
  begin(): Argv[] {
    return [
      ['XGROUP', 'CREATE', this.key, 'new', '0', 'MKSTREAM'],
      ['XGROUP', 'DESTROY', this.key, 'new'],
    ];
  }

  *add({ entries }: Entries): Generator<Argv> {
    for (const { id, items } of entries) {
      yield* this.standInsBefore(id);
      this.leading ??= this.standIns.length;
      this.length++;
      yield ['XADD', this.key, id, ...items.map(bytesOf)];
    }
  }

  *end(): Generator<Argv> {
    const { key, head, standIns } = this;
    yield* this.standInsBefore(undefined);
    for (const { name, consumers, pending } of head.groups) {
      const group = bytesOf(name);
      yield ['XGROUP', 'CREATE', key, group, '0'];
      for (const consumer of consumers) yield ['XGROUP', 'CREATECONSUMER', key, group, bytesOf(consumer)];
      for (const { id, consumer, deliveredAt, deliveries } of pending) {
        yield [
          'XCLAIM',
          key,
          group,
          bytesOf(consumer),
          0,
          id,
          'TIME',
          deliveredAt,
          'RETRYCOUNT',
          deliveries,
          'FORCE',
          'JUSTID',
        ];
      }
    }
    // Trimming, unlike XDEL, leaves the stream's record of its last deletion alone.
    const leading = this.leading ?? standIns.length;
    yield ['XTRIM', key, 'MAXLEN', this.length + standIns.length - leading];
    for (const id of standIns.slice(leading)) yield ['XDEL', key, id];
    const { added = 0, maxDeletedId = '0-0' } = head.counters ?? {};
    yield ['XSETID', key, head.lastId, 'ENTRIESADDED', Math.max(added, this.length), 'MAXDELETEDID', maxDeletedId];
    for (const { name, lastDelivered, entriesRead = -1 } of head.groups) {
      yield ['XGROUP', 'SETID', key, bytesOf(name), lastDelivered, 'ENTRIESREAD', entriesRead];
    }
  }

  private *standInsBefore(entry: string | undefined): Generator<Argv> {
    for (let id = this.awaited.at(-1); id !== undefined; id = this.awaited.at(-1)) {
      if (entry !== undefined && ordinalOf(id) > ordinalOf(entry)) return;
      this.awaited.pop();
      if (id === entry) return;
      this.standIns.push(id);
      yield ['XADD', this.key, id, '', ''];
    }
  }
}

const MOST_COMMANDS = 2000;

/** Batches of commands that build these pages' value under `key`. */
export async function* rebuild(key: Name, pages: AsyncIterable<Page>): AsyncGenerator<Argv[]> {
  let stream: StreamBuilder | undefined;
  for await (const page of pages) {
    if (page.type === 'stream') {
      stream = new StreamBuilder(key, page);
      yield stream.begin();
    } else if (page.type === 'entries') {
      yield [...(stream?.add(page) ?? [])];
    } else if (page.type !== 'opaque') {
      yield elementCommands(key, page);
    }
  }
  let batch: Argv[] = [];
  for (const command of stream?.end() ?? []) {
    if (batch.push(command) < MOST_COMMANDS) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}
