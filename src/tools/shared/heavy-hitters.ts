import { displayKey } from '../../base/display.js';
import { SLOT_COUNT } from '../../protocol/keys/slot.js';
import type { TagLoad } from '../inspect/result.js';
import { detached } from './key-segments.js';

const PER_SLOT = 4;
const CELLS = SLOT_COUNT * PER_SLOT;
/** Makes a key weigh something where sizes are unknown. */
const KEY_WEIGHT = 64;
/** A tag gets a name with its second key, or with this many bytes. Most of millions of tags never need one. */
const NAMED_FROM = 16 * 1024;

/** FNV-1a. It only has to tell apart the few tags that share a slot. */
function hashOf(tag: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < tag.length; i++) hash = Math.imul(hash ^ tag.charCodeAt(i), 0x01000193);
  return hash | 0;
}

/**
 * The heavy tags among millions, in fixed memory: the Space-Saving algorithm, run for each slot by itself. A tag with
 * more than a quarter of its slot's weight is sure to be kept, and no other can be the cause of a skew.
 */
export class TagTally {
  private readonly hashes = new Int32Array(CELLS);
  private readonly names = new Map<number, Pick<TagLoad, 'tag' | 'example'>>();
  /** Includes what a tag inherited from the one that it pushed out. */
  private readonly weights = new Float64Array(CELLS);
  /** These count only the tag's own keys. */
  private readonly keys = new Float64Array(CELLS);
  private readonly bytes = new Float64Array(CELLS);

  add(slot: number, tag: string, key: string | Buffer, bytes: number): void {
    const hash = hashOf(tag);
    const cell = this.cellFor(slot, hash);
    const named = this.deservesName(cell);
    const isNew = this.hashes[cell] !== hash;
    this.hashes[cell] = hash;
    this.weights[cell] = (this.weights[cell] as number) + bytes + KEY_WEIGHT;
    this.keys[cell] = (isNew ? 0 : (this.keys[cell] as number)) + 1;
    this.bytes[cell] = (isNew ? 0 : (this.bytes[cell] as number)) + bytes;
    if ((isNew || !named) && this.deservesName(cell)) {
      this.names.set(cell, { tag: shown(tag), example: shown(key) });
    }
  }

  /** Leaves out a tag that has inherited more than it has earned, for its figures may be far too low. */
  *kept(): Generator<Omit<TagLoad, 'shard'>> {
    for (const [cell, name] of this.names) {
      const [keys, bytes] = [this.keys[cell] as number, this.bytes[cell] as number];
      const earned = bytes + keys * KEY_WEIGHT >= (this.weights[cell] as number) / 2;
      if (earned && this.deservesName(cell)) yield { ...name, slot: Math.floor(cell / PER_SLOT), keys, bytes };
    }
  }

  private deservesName(cell: number): boolean {
    return (this.keys[cell] as number) > 1 || (this.bytes[cell] as number) >= NAMED_FROM;
  }

  /** The tag's own cell, or else the lightest of its slot. */
  private cellFor(slot: number, hash: number): number {
    let lightest = slot * PER_SLOT;
    for (let cell = lightest; cell < (slot + 1) * PER_SLOT; cell++) {
      if (this.hashes[cell] === hash) return cell;
      if ((this.weights[cell] as number) < (this.weights[lightest] as number)) lightest = cell;
    }
    return lightest;
  }
}

/** The start of a long name is a slice, which would keep all of it alive. */
function shown(name: string | Buffer): string {
  const text = displayKey(name);
  return text.length < name.length ? detached(text) : text;
}
