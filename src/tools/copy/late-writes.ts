import { countCalls, readInfo } from '../shared/deployment/info.js';
import type { Changes } from './changes.js';
import { type Connections, scan } from './connections.js';
import type { Context } from './context.js';
import { type Name, StartOver } from './side.js';
import { FLUSHES } from './source/position.js';
import { TargetFull } from './target-memory.js';

/** Every command for streams but those that only read. Tracking is silent about those that change a group. */
const STREAM_WRITES = /^x(?!(info|len|pending|range|revrange|read)\b)/;

/** What the servers count of a kind of event. Undefined if one of them won't tell. */
async function countOn(
  link: Connections,
  count: (node: Connections['nodes'][number]) => Promise<number | undefined>,
): Promise<string | undefined> {
  const counts = await Promise.all(link.nodes.map(count));
  return counts.includes(undefined) ? undefined : counts.join();
}

function fieldOn(link: Connections, section: string, field: string): Promise<string | undefined> {
  return countOn(link, async (node) => {
    const value = (await readInfo(node, section))?.get(field);
    return value === undefined ? undefined : Number(value);
  });
}

async function countersOf({
  link,
  target,
}: Context): Promise<Record<'streams' | 'writes' | 'flushes' | 'evictions', string | undefined>> {
  const [streams, writes, flushes, evictions] = await Promise.all([
    countOn(link, (node) => countCalls(node, STREAM_WRITES)),
    fieldOn(link, 'persistence', 'rdb_changes_since_last_save'),
    countOn(target, (node) => countCalls(node, FLUSHES)),
    fieldOn(target, 'stats', 'evicted_keys'),
  ]);
  return { streams, writes, flushes, evictions };
}

async function allStreams({ link, naming }: Context): Promise<Name[]> {
  const streams: Name[] = [];
  for (const node of link.nodes) {
    for await (const keys of scan(node, () => ['COUNT', 1000, 'TYPE', 'stream'])) {
      streams.push(...keys.filter((key) => naming.selects(key)));
    }
  }
  return streams;
}

/**
 * Begins to watch for what changes after it has been compared. The function that it gives names the source keys that
 * may have, since its last call. `changes` is undefined if the source denies tracking.
 */
export async function watchLateWrites(context: Context, changes: Changes | undefined): Promise<() => Promise<Name[]>> {
  const { link, problems } = context;
  let before = await countersOf(context);
  if (changes === undefined && before.writes === undefined) {
    problems.add({
      rule: 'not-checked',
      severity: 'error',
      message: 'The source denies both CLIENT TRACKING and INFO, so a write during the comparison would go unnoticed.',
      fix: 'Allow one of them.',
    });
  }
  return async () => {
    const [then, now] = [before, await countersOf(context)];
    before = now;
    if (now.evictions !== then.evictions) throw new TargetFull('The target evicted keys during the comparison.');
    if (now.flushes !== then.flushes) throw new StartOver('the target was flushed');
    if (changes === undefined && now.writes !== then.writes)
      throw new StartOver('the source was written to during the comparison');
    const streams = now.streams === undefined || now.streams !== then.streams ? await allStreams(context) : [];
    return [...streams, ...((await changes?.takeAll(link)) ?? [])];
  };
}
