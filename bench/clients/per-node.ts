import { shardOfSlot, slotOfName } from '../../src/protocol/keys/slot.js';
import { type Driver, TTL } from '../driver.js';

/**
 * The helper that users of other clients write: `send` gets one node's keys, and gives `width` replies for each.
 * The benchmark's slots are dealt evenly and never move, so the node follows from the slot.
 */
async function perNode(
  keys: string[],
  shards: number,
  send: (keys: string[]) => Promise<unknown[]>,
  width = 1,
): Promise<unknown[]> {
  const groups: { keys: string[]; places: number[] }[] = [];
  for (let place = 0; place < keys.length; place++) {
    const key = keys[place] as string;
    const shard = shardOfSlot(slotOfName(key), shards);
    groups[shard] ??= { keys: [], places: [] };
    groups[shard].keys.push(key);
    groups[shard].places.push(place);
  }
  const ordered = new Array(keys.length * width);
  await Promise.all(
    groups.map(async (group) => {
      const replies = await send(group.keys);
      for (let i = 0; i < replies.length; i++) {
        ordered[(group.places[Math.floor(i / width)] as number) * width + (i % width)] = replies[i];
      }
    }),
  );
  return ordered;
}

interface Pipeline {
  get(key: string): unknown;
  set(key: string, value: string): unknown;
  expire(key: string, seconds: number): Pipeline;
}

/** Batches as one pipeline for each node. */
export function pipelinePerNode<P extends Pipeline>(
  shards: number,
  begin: () => P,
  run: (pipeline: P) => Promise<unknown[]>,
): Partial<Driver> {
  const sendWith = (add: (pipeline: P, key: string) => unknown) => (keys: string[]) => {
    const pipeline = begin();
    for (const key of keys) add(pipeline, key);
    return run(pipeline);
  };
  const read = sendWith((p, key) => p.get(key));
  const renewAndRead = sendWith((p, key) => p.expire(key, TTL).get(key));
  return {
    getMany: (keys) => perNode(keys, shards, read),
    setMany: ({ keys, record }) =>
      perNode(
        keys,
        shards,
        sendWith((p, key) => p.set(key, record[key] as string)),
      ),
    pipeline: (keys) => perNode(keys, shards, renewAndRead, 2),
  };
}
