import { displayKey } from '../../keys/display.js';
import { SLOT_COUNT } from '../../keys/slot.js';
import { detached } from '../key-segments.js';
import type { TagLoad } from './result.js';

const PER_SLOT = 4;
const CELLS = SLOT_COUNT * PER_SLOT;
/** Makes a key weigh something where sizes are unknown. */
const KEY_WEIGHT = 64;
/** Longer tags are told apart by this much of their start, and their slot. */
const LONGEST_TAG = 200;

/**
 * The heavy tags among millions, in fixed memory: the Space-Saving algorithm, run for each slot by itself. A tag with
 * more than a quarter of its slot's weight is sure to be kept, and no other can be the cause of a skew.
 */
export class TagTally {
  private readonly tags = new Array<string | undefined>(CELLS).fill(undefined);
  private readonly examples = new Array<string | undefined>(CELLS).fill(undefined);
  /** Includes what a tag inherited from the one that it pushed out. */
  private readonly weights = new Float64Array(CELLS);
  /** These count only the tag's own keys. */
  private readonly keys = new Float64Array(CELLS);
  private readonly bytes = new Float64Array(CELLS);

  add(slot: number, wholeTag: string, key: string | Buffer, bytes: number): void {
    const tag = wholeTag.slice(0, LONGEST_TAG);
    const cell = this.cellFor(slot, tag);
    if (this.tags[cell] !== tag) {
      // A slice keeps the whole of its key alive.
      this.tags[cell] = key.length > LONGEST_TAG ? detached(tag) : tag;
      this.examples[cell] = typeof key === 'string' && key.length <= LONGEST_TAG ? key : detached(displayKey(key));
      this.keys[cell] = 0;
      this.bytes[cell] = 0;
    }
    this.weights[cell] = (this.weights[cell] as number) + bytes + KEY_WEIGHT;
    this.keys[cell] = (this.keys[cell] as number) + 1;
    this.bytes[cell] = (this.bytes[cell] as number) + bytes;
  }

  /** Tag and example are as they were given, and so not yet safe to print. */
  *kept(): Generator<Omit<TagLoad, 'shard'>> {
    for (const [cell, tag] of this.tags.entries()) {
      if (tag === undefined) continue;
      const [keys, bytes] = [this.keys[cell] as number, this.bytes[cell] as number];
      yield { tag, example: this.examples[cell] as string, slot: Math.floor(cell / PER_SLOT), keys, bytes };
    }
  }

  /** The tag's own cell, or else the lightest of its slot. */
  private cellFor(slot: number, tag: string): number {
    let lightest = slot * PER_SLOT;
    for (let cell = lightest; cell < (slot + 1) * PER_SLOT; cell++) {
      if (this.tags[cell] === tag) return cell;
      if ((this.weights[cell] as number) < (this.weights[lightest] as number)) lightest = cell;
    }
    return lightest;
  }
}
