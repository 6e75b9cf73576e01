import type { SlotRange } from '../../../cluster/layout.js';
import { SLOT_COUNT, slotOfName } from '../../../protocol/keys/slot.js';
import type { Name } from '../../shared/deployment/walk.js';
import { ownersOf, sum } from '../../shared/spread.js';
import type { Notes } from '../state/notes.js';
import type { Evictions } from './evictions.js';

/** A key that is deleted within one or two of these from its creation, as a job is, was not lost. */
const YOUTH = 5000;
/** A cache replaces its keys all the time, so what counts there is the share by which evictions shrink it. */
const MOST_SHRUNK = 0.25;

/** What losses are measured against. It lasts until a run is verified, or a loss accepted. */
interface Baseline {
  /** The source's shards at that time, each with the most keys that it has had since, young ones aside. */
  readonly shards: { readonly ranges: readonly SlotRange[]; peak: number }[];
  readonly evictions: number;
  /** How many keys have been deleted since it last had as many as at its peak. One that expires is not. */
  deleted: number;
}

/** Counts the selected keys of the source, to tell how much of what was copied is gone, however slowly it went. */
export class SourceSizes {
  private baseline: Baseline | undefined;
  private owners: Int16Array = new Int16Array(SLOT_COUNT);
  private readonly bySlot = new Int32Array(SLOT_COUNT);
  private left: number[] = [0];
  /** The slots of the young keys by their numbers in `copiedKeys`, the newest first. */
  private young = [new Map<number, number>(), new Map<number, number>()] as const;
  private agedAt = performance.now();

  constructor(
    private readonly evictions: Evictions,
    private readonly notes: Notes,
  ) {
    this.adopt(notes.get<Baseline>('sizes'));
  }

  get total(): number {
    return sum(this.left);
  }

  get peak(): number {
    return sum(this.baseline?.shards.map(({ peak }) => peak) ?? []);
  }

  /** How many keys the source has evicted since the baseline. */
  get evicted(): number {
    return this.evictions.count - (this.baseline?.evictions ?? 0);
  }

  /** A pass counts all keys anew. */
  startPass(): void {
    this.bySlot.fill(0);
    this.left.fill(0);
  }

  /** A key of the source has been found before the copying, or by it, or has been created since. */
  add(key: Name, id: number, how: 'listed' | 'copied' | 'created'): void {
    const slot = slotOfName(key);
    this.count(slot, 1);
    if (how === 'created') this.young[0].set(id, slot);
    const shard = this.baseline?.shards[this.owners[slot] as number];
    if (how === 'copied' && shard !== undefined) shard.peak++;
  }

  remove(key: Name): void {
    this.count(slotOfName(key), -1);
  }

  /** Says whether a key that has gone was young. */
  forget(id: number): boolean {
    return this.young[0].delete(id) || this.young[1].delete(id);
  }

  noteDeleted(count: number): void {
    if (this.baseline !== undefined) this.baseline.deleted += count;
    this.save();
  }

  /**
   * Whether so much is gone, with `more` deletions and at least `least`, that it is not taken for the application's
   * ordinary work. `had` is a peak that is known otherwise.
   */
  hasShrunk(least: number, more = 0, had = 0): 'deleted' | 'evicted' | undefined {
    const { total, left } = this;
    const deleted = (this.baseline?.deleted ?? 0) + more;
    const peak = Math.max(this.peak, had);
    const evicted = Math.min(deleted, this.evicted, peak - total);
    if (this.evictions.areAccepted && evicted >= least && evicted > peak * MOST_SHRUNK) return 'evicted';
    const isWiped = (peak: number, left = 0): boolean => Math.min(deleted, peak - left) > Math.max(left, least - 1);
    const isShardWiped = this.baseline?.shards.some((shard, index) => isWiped(shard.peak, left[index]));
    return isShardWiped || isWiped(peak, total) ? 'deleted' : undefined;
  }

  /** Raises the peaks. Says whether new keys have made up for all that were deleted. */
  review(): boolean {
    const { baseline, owners } = this;
    if (baseline === undefined) return false;
    if (performance.now() - this.agedAt > YOUTH) {
      this.young = [new Map(), this.young[0]];
      this.agedAt = performance.now();
    }
    const old = [...this.left];
    for (const slots of this.young) for (const slot of slots.values()) (old[owners[slot] as number] as number)--;
    const recovered = sum(old) >= this.peak;
    for (const [index, shard] of baseline.shards.entries()) shard.peak = Math.max(shard.peak, old[index] as number);
    if (recovered) baseline.deleted = 0;
    this.save();
    return recovered;
  }

  /** The source, which has these shards, is right as it is now. Unless that is `final`, it does only as a first baseline. */
  accept(shards: readonly { readonly ranges: readonly SlotRange[] }[], final: boolean): void {
    if (this.baseline === undefined || final) {
      const evictions = this.evictions.count;
      this.adopt({ shards: shards.map(({ ranges }) => ({ ranges, peak: 0 })), evictions, deleted: 0 });
    }
    this.review();
  }

  /** The sizes that it knew were of other keys, or of a time before the other side was in use. */
  restart(shards: readonly { readonly ranges: readonly SlotRange[] }[]): void {
    this.startPass();
    if (this.baseline !== undefined) this.accept(shards, true);
  }

  save(): void {
    if (this.baseline !== undefined) this.notes.set('sizes', { ...this.baseline });
  }

  private count(slot: number, change: number): void {
    (this.bySlot[slot] as number) += change;
    (this.left[this.owners[slot] as number] as number) += change;
  }

  private adopt(baseline: Baseline | undefined): void {
    if (baseline === undefined) return;
    this.baseline = baseline;
    this.owners = ownersOf(baseline.shards);
    this.left = baseline.shards.map(() => 0);
    for (const [slot, keys] of this.bySlot.entries()) (this.left[this.owners[slot] as number] as number) += keys;
  }
}
