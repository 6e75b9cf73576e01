import type { NodeClient } from '../../transport/node-client.js';
import { countCalls, readInfo } from '../shared/deployment/info.js';
import { type Name, scan } from '../shared/deployment/walk.js';
import type { Changes } from './changes.js';
import type { Context } from './context.js';
import { StartOver } from './failures.js';
import type { Side } from './side.js';
import { countFlushes } from './source/position.js';
import { TargetFull } from './target-memory.js';

/** Every command for streams but those that only read. Tracking is silent about those that change a group. */
const STREAM_WRITES = /^x(?!(info|len|pending|range|revrange|read)\b)/;

function countStreamWrites(node: NodeClient): Promise<number | undefined> {
  return countCalls(node, (name) => STREAM_WRITES.test(name));
}

/** What the servers count of a kind of event. Undefined if one of them won't tell. */
async function countOn(
  source: Side,
  count: (node: NodeClient) => Promise<number | undefined>,
): Promise<string | undefined> {
  const counts = await Promise.all(source.nodes.map(count));
  return counts.includes(undefined) ? undefined : counts.join();
}

function fieldOn(source: Side, section: string, field: string): Promise<string | undefined> {
  return countOn(source, async (node) => {
    const value = (await readInfo(node, section))?.get(field);
    return value === undefined ? undefined : Number(value);
  });
}

async function countersOf({
  source,
  target,
}: Context): Promise<Record<'streams' | 'targetStreams' | 'writes' | 'flushes' | 'evictions', string | undefined>> {
  const [streams, targetStreams, writes, flushes, evictions] = await Promise.all([
    countOn(source, countStreamWrites),
    countOn(target, countStreamWrites),
    fieldOn(source, 'persistence', 'rdb_changes_since_last_save'),
    countOn(target, countFlushes),
    fieldOn(target, 'stats', 'evicted_keys'),
  ]);
  return { streams, targetStreams, writes, flushes, evictions };
}

async function allStreams({ source, naming }: Context): Promise<Name[]> {
  const streams: Name[] = [];
  for (const node of source.nodes) {
    for await (const keys of scan(node, () => 1000, ['TYPE', 'stream'])) {
      streams.push(...keys.filter((key) => naming.selects(key)));
    }
  }
  return streams;
}

/** What may have changed: keys on the source, and names on the target. */
interface LateWrites {
  readonly keys: Name[];
  readonly names: Name[];
}

/**
 * Begins to watch for what changes after it has been compared. The function that it gives says what may have, since
 * its last call. `changes` is undefined if the source denies tracking.
 */
export async function watchLateWrites(
  context: Context,
  changes: Changes | undefined,
  targetChanges: Changes,
): Promise<() => Promise<LateWrites>> {
  const { source, target, problems } = context;
  if (!(await target.track())) {
    problems.add({
      rule: 'not-checked',
      severity: 'warning',
      message: 'The target denies CLIENT TRACKING, so a write to it during the comparison would go unnoticed.',
      fix: 'Allow that command, or make sure that nothing writes to the copied keys there.',
    });
  }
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
    const sameStreams =
      now.streams !== undefined && now.streams === then.streams && now.targetStreams === then.targetStreams;
    const streams = sameStreams ? [] : await allStreams(context);
    return {
      keys: [...streams, ...((await changes?.takeAll(source)) ?? [])],
      names: await targetChanges.takeAll(target),
    };
  };
}
