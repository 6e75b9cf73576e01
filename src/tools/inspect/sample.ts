import { Seen } from '../../engine/scan/seen.js';
import type { NodeClient } from '../../transport/node-client.js';
import { unlessRefused } from '../shared/deployment/info.js';
import type { Pacer } from '../shared/deployment/walk.js';

export type Name = string | Buffer;

export interface Page {
  readonly keys: readonly Name[];
  /** How many names the server went through for it. */
  readonly visited: number;
}

/** Beyond these, drawing keys at random repeats too many of them, or has too many to remember. */
const MOST_DRAWN = { share: 0.1, keys: 200_000 };

/**
 * A node's keys, or an even share of them. The start of a SCAN would be no fair sample: Redis 8 and Valkey walk a
 * cluster node slot by slot.
 */
export async function* pagesOf(node: NodeClient, pacer: Pacer, share: number, size: number): AsyncGenerator<Page> {
  const quota = Math.round(size * share);
  const few = share <= MOST_DRAWN.share && quota <= MOST_DRAWN.keys;
  if (few && (await unlessRefused(node.call(['RANDOMKEY']))) !== undefined) yield* drawn(node, pacer, quota);
  else yield* scanned(node, pacer, share);
}

async function* scanned(node: NodeClient, pacer: Pacer, share: number): AsyncGenerator<Page> {
  let passed = 0;
  const isDue = (): boolean => Math.floor(passed * share) < Math.floor(++passed * share);
  let cursor = '0';
  do {
    const [next, names] = await node.call<[string, Name[]]>(['SCAN', cursor, 'COUNT', pacer.pageSize], 'names');
    cursor = next;
    yield { keys: share < 1 ? names.filter(isDue) : names, visited: names.length };
  } while (cursor !== '0');
}

async function* drawn(node: NodeClient, pacer: Pacer, quota: number): AsyncGenerator<Page> {
  const seen = new Seen();
  // The limit on draws ends it if the keys go away meanwhile.
  for (let wanted = quota, draws = 0; wanted > 0 && draws < 2 * quota + 100; ) {
    const visited = Math.min(wanted, pacer.pageSize);
    const names = await Promise.all(
      Array.from({ length: visited }, () => node.call<Name | null>(['RANDOMKEY'], 'names')),
    );
    const keys = names.filter((name): name is Name => name !== null && seen.isNew(name));
    wanted -= keys.length;
    draws += visited;
    yield { keys, visited };
  }
}
