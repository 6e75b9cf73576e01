/** How slots, and what is counted for each slot, fall to shards. */
import type { SlotRange } from '../../cluster/layout.js';
import { SLOT_COUNT, shardOfSlot } from '../../protocol/keys/slot.js';

/** The slots of each shard of a new cluster. */
export function evenRanges(shards: number): SlotRange[] {
  const ranges: SlotRange[] = [];
  for (let slot = 0; slot < SLOT_COUNT; slot++) {
    const shard = shardOfSlot(slot, shards);
    ranges[shard] = [ranges[shard]?.[0] ?? slot, slot];
  }
  return ranges;
}

/** For each slot, the index of its shard, or -1. */
export function ownersOf(shards: readonly { readonly ranges: readonly SlotRange[] }[]): Int16Array {
  const owners = new Int16Array(SLOT_COUNT).fill(-1);
  for (const [index, { ranges }] of shards.entries()) for (const [from, to] of ranges) owners.fill(index, from, to + 1);
  return owners;
}

export function sum(numbers: Iterable<number>): number {
  let total = 0;
  for (const number of numbers) total += number;
  return total;
}

/** The sum of the amounts, one for each slot, that lie in these ranges. */
export function sumWithin(bySlot: Float64Array, ranges: readonly SlotRange[]): number {
  return sum(ranges.map(([from, to]) => sum(bySlot.subarray(from, to + 1))));
}
