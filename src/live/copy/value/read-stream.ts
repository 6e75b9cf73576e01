import type { Name, Side } from '../side.js';
import { FIRST_COUNT, type Group, itemOf, nextCount, type Page, type Pending } from './page.js';

interface StreamInfo {
  'last-generated-id': Buffer;
  'entries-added'?: number;
  'max-deleted-entry-id'?: Buffer;
}

interface GroupInfo {
  name: Buffer;
  pending: number;
  'last-delivered-id': Buffer;
  'entries-read'?: number | null;
}

interface FullInfo {
  groups: { name: Buffer; pending: [id: Buffer, consumer: Buffer, deliveredAt: number][] }[];
}

const PENDING_PAGE = 1000;
const SEQUENCE_BITS = 64n;

/** An id as one number, for ordering. */
export function ordinalOf(id: string): bigint {
  const [time = '', sequence = ''] = id.split('-');
  return (BigInt(time) << SEQUENCE_BITS) + BigInt(sequence);
}

/** Redis 6.0 has no exclusive ranges. */
function idAfter(id: string): string {
  const next = ordinalOf(id) + 1n;
  return `${next >> SEQUENCE_BITS}-${BigInt.asUintN(64, next)}`;
}

async function readPending(side: Side, key: Name, group: GroupInfo, full: FullInfo | undefined): Promise<Pending[]> {
  const exactTimes = full?.groups.find(({ name }) => name.equals(group.name))?.pending ?? [];
  const times = new Map(exactTimes.map(([id, , at]) => [String(id), at]));
  const pending: Pending[] = [];
  for (let from = '-', more = group.pending > 0; more; ) {
    const rows = await side.call<[Buffer, Buffer, number, number][]>(key, [
      'XPENDING',
      key,
      group.name,
      from,
      '+',
      PENDING_PAGE,
    ]);
    for (const [bytes, consumer, idle, deliveries] of rows) {
      const id = String(bytes);
      pending.push({ id, consumer: itemOf(consumer), deliveredAt: times.get(id) ?? Date.now() - idle, deliveries });
    }
    more = rows.length === PENDING_PAGE;
    if (more) from = idAfter(String(rows.at(-1)?.[0]));
  }
  return pending;
}

async function readGroups(side: Side, key: Name): Promise<Group[]> {
  const infos = await side.call<GroupInfo[]>(key, ['XINFO', 'GROUPS', key]);
  // Only this form gives the times of delivery themselves, and it can't be paged. The rest are worked out from idle times.
  const count = Math.min(
    PENDING_PAGE,
    infos.reduce((most, { pending }) => Math.max(most, pending), 0),
  );
  const full = count > 0 ? await side.call<FullInfo>(key, ['XINFO', 'STREAM', key, 'FULL', 'COUNT', count]) : undefined;
  const groups: Group[] = [];
  for (const info of infos) {
    const consumers = await side.call<{ name: Buffer }[]>(key, ['XINFO', 'CONSUMERS', key, info.name]);
    groups.push({
      name: itemOf(info.name),
      lastDelivered: String(info['last-delivered-id']),
      entriesRead: info['entries-read'] ?? undefined,
      consumers: consumers.map(({ name }) => itemOf(name)),
      pending: await readPending(side, key, info, full),
    });
  }
  return groups;
}

export async function* readStream(side: Side, key: Name): AsyncGenerator<Page> {
  // The groups are read first, so that nothing in them is beyond the last id.
  const groups = await readGroups(side, key);
  const info = await side.call<StreamInfo>(key, ['XINFO', 'STREAM', key]);
  const lastId = String(info['last-generated-id']);
  const added = info['entries-added'];
  const counters = added === undefined ? undefined : { added, maxDeletedId: String(info['max-deleted-entry-id']) };
  yield { type: 'stream', lastId, counters, groups };

  for (let from = '-', count = FIRST_COUNT; ; ) {
    const rows = await side.call<[Buffer, Buffer[]][]>(key, ['XRANGE', key, from, lastId, 'COUNT', count]);
    const entries = rows.map(([id, items]) => ({ id: String(id), items: items.map(itemOf) }));
    yield { type: 'entries', entries };
    const last = entries.at(-1)?.id ?? lastId;
    if (entries.length < count || last === lastId) return;
    from = idAfter(last);
    count = nextCount(
      count,
      entries.flatMap(({ items }) => items),
    );
  }
}
