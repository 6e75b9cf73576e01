import { printable } from '../../base/display.js';
import type { SlotRange } from '../../cluster/layout.js';
import { SLOT_COUNT, shardOfSlot, slotOfName, tagOf } from '../../protocol/keys/slot.js';
import { TagTally } from '../shared/heavy-hitters.js';
import type { Balance, Load, ShardLoad, SlotLoad } from './result.js';
import { Top } from './top.js';

export type ShardPlace = Pick<ShardLoad, 'name' | 'ranges'>;

const LISTED = 10;

/** The shards of a new cluster. */
export function evenShards(count: number): ShardPlace[] {
  const ranges: SlotRange[] = [];
  for (let slot = 0; slot < SLOT_COUNT; slot++) {
    const shard = shardOfSlot(slot, count);
    ranges[shard] = [ranges[shard]?.[0] ?? slot, slot];
  }
  return ranges.map((range, shard) => ({ name: `shard ${shard}`, ranges: [range] }));
}

/** For each slot, the index of its shard, or -1. */
export function ownersOf(shards: readonly Pick<ShardLoad, 'ranges'>[]): Int16Array {
  const owners = new Int16Array(SLOT_COUNT).fill(-1);
  for (const [index, { ranges }] of shards.entries()) for (const [from, to] of ranges) owners.fill(index, from, to + 1);
  return owners;
}

export function sum(numbers: Iterable<number>): number {
  let total = 0;
  for (const number of numbers) total += number;
  return total;
}

/** Those that lead by bytes, and after them any that lead by keys and have a share of the keys worth naming. */
export function leaders<T extends Load>(loads: Iterable<T>, count: number, totalKeys: number): T[] {
  const byBytes = new Top<T>(count, (load) => load.bytes || load.keys);
  const byKeys = new Top<T>(count, (load) => load.keys);
  for (const load of loads) {
    if (load.keys > 0) byBytes.add(load);
    if (load.keys > Math.max(10, totalKeys / 500)) byKeys.add(load);
  }
  return [...new Set([...byBytes.items, ...byKeys.items])];
}

function skewOf(amounts: readonly number[]): number {
  const total = sum(amounts);
  return total === 0 ? 1 : (Math.max(...amounts) * amounts.length) / total;
}

/** Adds up keys by slot and by tag. */
export class Spread {
  private readonly keys = new Float64Array(SLOT_COUNT);
  private readonly bytes = new Float64Array(SLOT_COUNT);
  private readonly tags = new TagTally();
  private taggedKeys = 0;

  add(key: string | Buffer, bytes: number): void {
    const slot = slotOfName(key);
    this.keys[slot] = (this.keys[slot] as number) + 1;
    this.bytes[slot] = (this.bytes[slot] as number) + bytes;
    const tag = tagOf(key);
    if (tag === undefined) return;
    this.taggedKeys++;
    this.tags.add(slot, typeof tag === 'string' ? tag : printable(tag), key, bytes);
  }

  over(places: readonly ShardPlace[]): Balance {
    const owners = ownersOf(places);
    const totalKeys = sum(this.keys);
    const within = (amounts: Float64Array, { ranges }: ShardPlace): number =>
      sum(ranges.map(([from, to]) => sum(amounts.subarray(from, to + 1))));
    const shards = places.map((place) => ({
      ...place,
      keys: within(this.keys, place),
      bytes: within(this.bytes, place),
    }));
    const slots = Array.from(
      owners,
      (shard, slot): SlotLoad => ({ slot, shard, keys: this.keys[slot] as number, bytes: this.bytes[slot] as number }),
    );
    return {
      shards,
      skew: { keys: skewOf(shards.map(({ keys }) => keys)), bytes: skewOf(shards.map(({ bytes }) => bytes)) },
      slots: { keys: Array.from(this.keys), bytes: Array.from(this.bytes) },
      fullestSlots: leaders(slots, LISTED, totalKeys),
      largestTags: leaders(this.tags.kept(), LISTED, totalKeys).map((load) => ({
        ...load,
        shard: owners[load.slot] as number,
      })),
      taggedKeys: this.taggedKeys,
    };
  }
}
