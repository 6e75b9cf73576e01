import { Seen } from '../../engine/scan/seen.js';
import type { NodeClient } from '../../transport/node-client.js';
import { unlessRefused } from '../shared/deployment/info.js';
import { type Name, scan } from '../shared/deployment/walk.js';

type Node = Pick<NodeClient, 'call'>;

/** Beyond these, drawing keys at random repeats too many of them, or has too many to remember. */
const MOST_DRAWN = { share: 0.1, keys: 200_000 };

/** Pages of a node's keys, and which keys of a page to look at. */
export interface Sample {
  pages(pageSize: () => number): AsyncIterable<Name[]>;
  pick(keys: Name[]): Name[];
}

/**
 * A node's keys, or an even share of them. The start of a SCAN would be no fair sample: Redis 8 and Valkey walk a
 * cluster node slot by slot.
 */
export async function sampleOf(node: Node, share: number, size: number): Promise<Sample> {
  const quota = Math.round(size * share);
  const few = share <= MOST_DRAWN.share && quota <= MOST_DRAWN.keys;
  if (few && (await unlessRefused(node.call(['RANDOMKEY']))) !== undefined)
    return { pages: (pageSize) => drawn(node, pageSize, quota), pick: (keys) => keys };
  let passed = 0;
  const isDue = (): boolean => Math.floor(passed * share) < Math.floor(++passed * share);
  return { pages: (pageSize) => scan(node, pageSize), pick: (keys) => (share < 1 ? keys.filter(isDue) : keys) };
}

async function* drawn(node: Node, pageSize: () => number, quota: number): AsyncGenerator<Name[]> {
  const seen = new Seen();
  // The limit on draws ends it if the keys go away meanwhile.
  for (let wanted = quota, draws = 0; wanted > 0 && draws < 2 * quota + 100; ) {
    const count = Math.min(wanted, pageSize());
    const names = await Promise.all(
      Array.from({ length: count }, () => node.call<Name | null>(['RANDOMKEY'], 'names')),
    );
    const keys = names.filter((name): name is Name => name !== null && seen.isNew(name));
    wanted -= keys.length;
    draws += count;
    yield keys;
  }
}
