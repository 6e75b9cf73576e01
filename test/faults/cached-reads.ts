import type { Client } from '../../src/index.js';
import { repeat } from './actions.js';
import { type Entry, History, idIn, succeeded } from './history.js';

/** The stated second on a silent link, and the time that an invalidation may spend in a slow proxy. */
export const STALE_FOR = 1000 + 250;

/** The reads that gave an older id than one which was acknowledged long before, and is in the key's list in the end. */
export function staleReads({ entries }: History, lists: Map<string, number[]>) {
  const stale: Entry[] = [];
  for (const [key, list] of lists) {
    const places = new Map(list.map((id, place) => [id, place]));
    const answered = entries.filter((entry) => entry.key === key && succeeded(entry));
    // One writer awaits each of them, so they are in the order of their acknowledgements too.
    const writes = answered.filter(({ id, writes }) => writes && places.has(id));
    let due = 0;
    for (const read of answered.filter(({ writes }) => !writes)) {
      while ((writes[due]?.settledAt ?? Infinity) < read.issuedAt - STALE_FOR) due++;
      const newest = writes[due - 1];
      if (newest === undefined) continue;
      const seen = idIn(read.reply) ?? -1;
      // An id that the server has lost has no place.
      const place = places.get(seen);
      if (place === undefined ? seen < newest.id : place < (places.get(newest.id) as number)) stale.push(read);
    }
  }
  return stale;
}

/** A client with a cache only reads, so nothing but the server can tell it of another client's writes. */
export function startCachedReads(redis: Client, writer: Client, tags: string[]) {
  const history = new History();
  const keys = tags.map((tag) => `${tag}:cached`);
  const stops = [
    repeat(100, ...keys.map((key) => () => history.record(key, 'write', true, (id) => writer.rpush(key, id)))),
    repeat(25, ...keys.map((key) => () => history.record(key, 'read', false, () => redis.lindex(key, -1)))),
  ];
  const stop = () => Promise.all(stops.map((each) => each()));

  return {
    history,
    stop,
    idleSince: (time: number) =>
      keys.filter(
        (key) =>
          !history
            .since(time)
            .some((read) => read.key === key && (history.entries[idIn(read.reply) ?? -1]?.issuedAt ?? -1) >= time),
      ),
    async finish() {
      await stop();
      const patient = writer.with({ timeout: 30_000 });
      const lists = await Promise.all(
        keys.map(async (key) => [key, (await patient.lrange(key, 0, -1)).map(Number)] as const),
      );
      return {
        ...history.unanswered,
        staleReads: staleReads(history, new Map(lists)),
        neverCached: redis.stats().cache?.hits ? [] : keys,
      };
    },
  };
}
