import type { SlotRange } from '../../../cluster/layout.js';
import { SLOT_COUNT, slotOfName } from '../../../protocol/keys/slot.js';
import type { Name } from '../../shared/deployment/walk.js';
import type { Notes } from '../state/notes.js';
import type { Source } from './source.js';

/** Of the selected keys of a shard, or of the whole source. */
export interface Size {
  /** How many it had when they were copied. */
  had: number;
  /** How many of those have been deleted since. One that expires is not. */
  deleted: number;
  /** How many it has now, new ones included. */
  left: number;
}

interface Baseline {
  readonly shards: { readonly ranges: readonly SlotRange[]; had: number; deleted: number }[];
  readonly evictions: number;
}

/** Counts the selected keys of the source, to tell how much of what was copied is gone, however slowly it went. */
export class SourceSizes {
  /** True while a pass walks the keys. */
  copying = false;
  /** By slot, since the shards may have other slots than they had at the baseline. */
  private readonly bySlot = new Int32Array(SLOT_COUNT);
  private baseline: Baseline;

  constructor(
    private readonly source: Source,
    private readonly notes: Notes,
  ) {
    this.baseline = notes.get<Baseline>('sizes') ?? { shards: [], evictions: 0 };
  }

  /** How many keys the source has evicted since the baseline. */
  get evicted(): number {
    return this.source.history.evictions - this.baseline.evictions;
  }

  /** Whether it had evicted keys before that, as a cache does. */
  get isCache(): boolean {
    return this.baseline.evictions > 0;
  }

  get total(): number {
    return this.countIn([[0, SLOT_COUNT - 1]]);
  }

  /** A key has been found on the source, or found to be gone. */
  count(key: Name, change: 1 | -1): void {
    (this.bySlot[this.source.deployment.mode === 'cluster' ? slotOfName(key) : 0] as number) += change;
  }

  /** The source is right as it is now. */
  setBaseline(): void {
    const shards = this.source.deployment.shards.map(({ ranges }) => ({
      ranges,
      had: this.countIn(ranges),
      deleted: 0,
    }));
    this.baseline = { shards, evictions: this.source.history.evictions };
    this.save();
  }

  /** Adds the keys that the walk has found since. */
  raiseBaseline(): void {
    for (const shard of this.baseline.shards) shard.had = Math.max(shard.had, this.countIn(shard.ranges));
    this.save();
  }

  noteDeleted(keys: readonly Name[]): void {
    for (const key of keys) (this.baseline.shards[this.source.shardOf(key)] as Baseline['shards'][number]).deleted++;
    this.save();
  }

  /** Of each shard of the baseline, as they would be if these keys were deleted too. `old` are those that it counted. */
  without(keys: readonly Name[], old: readonly Name[]): Size[] {
    const sizes = this.baseline.shards.map(({ ranges, had, deleted }) => ({
      had,
      deleted,
      left: this.countIn(ranges),
    }));
    for (const key of keys) (sizes[this.source.shardOf(key)] as Size).left--;
    for (const key of old) (sizes[this.source.shardOf(key)] as Size).deleted++;
    return sizes;
  }

  private countIn(ranges: readonly SlotRange[]): number {
    let count = 0;
    for (const [from, to] of ranges) for (let slot = from; slot <= to; slot++) count += this.bySlot[slot] as number;
    return count;
  }

  private save(): void {
    this.notes.set('sizes', { ...this.baseline });
  }
}
