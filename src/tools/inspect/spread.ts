import { SLOT_COUNT, slotOfName, tagOf } from '../../protocol/keys/slot.js';
import { HeavyHitters, standsOut } from '../shared/heavy-hitters.js';
import { evenRanges, ownersOf, sum, sumWithin } from '../shared/spread.js';
import type { Balance, Load, ShardLoad, SlotLoad } from './result.js';
import { Top } from './top.js';

export type ShardPlace = Pick<ShardLoad, 'name' | 'ranges'>;

const LISTED = 10;

/** The shards of a new cluster. */
export function evenShards(count: number): ShardPlace[] {
  return evenRanges(count).map((range, shard) => ({ name: `shard ${shard}`, ranges: [range] }));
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
  private readonly tags = new HeavyHitters('slot');
  private taggedKeys = 0;

  add(key: string | Buffer, bytes: number): void {
    const slot = slotOfName(key);
    this.keys[slot] = (this.keys[slot] as number) + 1;
    this.bytes[slot] = (this.bytes[slot] as number) + bytes;
    const tag = tagOf(key);
    if (tag === undefined) return;
    this.taggedKeys++;
    this.tags.add(tag as typeof key, slot, bytes, key);
  }

  over(places: readonly ShardPlace[]): Balance {
    const owners = ownersOf(places);
    const totalKeys = sum(this.keys);
    const shards = places.map((place) => ({
      ...place,
      keys: sumWithin(this.keys, place.ranges),
      bytes: sumWithin(this.bytes, place.ranges),
    }));
    const slots = Array.from(
      owners,
      (shard, slot): SlotLoad => ({ slot, shard, keys: this.keys[slot] as number, bytes: this.bytes[slot] as number }),
    );
    const tags = this.tags
      .list()
      .filter(({ count, bytes }) => standsOut(count, bytes))
      .map(({ name, example, slot, count, bytes }) => ({ tag: name, example, slot, keys: count, bytes }));
    return {
      shards,
      skew: { keys: skewOf(shards.map(({ keys }) => keys)), bytes: skewOf(shards.map(({ bytes }) => bytes)) },
      slots: { keys: Array.from(this.keys), bytes: Array.from(this.bytes) },
      fullestSlots: leaders(slots, LISTED, totalKeys),
      largestTags: leaders(tags, LISTED, totalKeys).map((load) => ({
        ...load,
        shard: owners[load.slot] as number,
      })),
      taggedKeys: this.taggedKeys,
    };
  }
}
