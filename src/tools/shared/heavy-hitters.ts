import { displayKey } from '../../base/display.js';
import { hashStep } from '../../base/hash.js';
import { SLOT_COUNT } from '../../protocol/keys/slot.js';
import { detached } from './key-segments.js';

const PER_BUCKET = 4;
const CELLS = SLOT_COUNT * PER_BUCKET;
/** Makes an occurrence weigh something where sizes are unknown. */
const LEAST_WEIGHT = 64;
/** A name is stored when it comes again, or with this many bytes. Most of millions of names never need that. */
const STORED_FROM = 16 * 1024;
/** The first names are stored at once, so that a short list is complete. */
const STORED_AT_ONCE = 100;

/** `name` and `example` are ready to be shown. */
export interface HeavyHitter {
  readonly name: string;
  readonly example: string;
  readonly slot: number;
  count: number;
  bytes: number;
}

/** Whether it is more than one small key. */
export function standsOut(count: number, bytes: number): boolean {
  return count > 1 || bytes >= STORED_FROM;
}

/**
 * The heavy keys or tags among millions, in fixed memory: the Space-Saving algorithm, run for each of 16,384 buckets by
 * itself. A name with more than a quarter of its bucket's weight is sure to be kept.
 */
export class HeavyHitters {
  private readonly hashes = new Int32Array(CELLS);
  private readonly names = new Map<number, HeavyHitter>();
  private readonly isStored = new Uint8Array(CELLS);
  private stored = 0;
  /** Includes what a name inherited from the one that it pushed out. */
  private readonly weights = new Float64Array(CELLS);
  /** These count only the name's own occurrences. */
  private readonly counts = new Float64Array(CELLS);
  private readonly bytes = new Float64Array(CELLS);

  /** Tags are bucketed by slot, so that each slot's heaviest is kept. Keys are not: one tag may put them all in one. */
  constructor(private readonly buckets: 'slot' | 'hash') {}

  add(name: string | Buffer, slot: number, bytes = 0, example = name): void {
    const text = typeof name === 'string' ? name : name.toString('latin1');
    let hash = slot + 1;
    for (let i = 0; i < text.length; i++) hash = hashStep(hash, text.charCodeAt(i));
    const cell = this.cellFor(this.buckets === 'slot' ? slot : (slot ^ hash) & (SLOT_COUNT - 1), hash);
    if (this.hashes[cell] !== hash) {
      if (this.isStored[cell]) this.names.delete(cell);
      this.hashes[cell] = hash;
      this.counts[cell] = this.bytes[cell] = this.isStored[cell] = 0;
    }
    (this.weights[cell] as number) += bytes + LEAST_WEIGHT;
    (this.counts[cell] as number)++;
    (this.bytes[cell] as number) += bytes;
    if (this.isStored[cell] || !this.isWorthStoring(cell)) return;
    this.isStored[cell] = 1;
    this.stored++;
    this.names.set(cell, { name: shown(name), example: shown(example), slot, count: 0, bytes: 0 });
  }

  list(): HeavyHitter[] {
    return Array.from(this.names, ([cell, hitter]) => {
      hitter.count = this.counts[cell] as number;
      hitter.bytes = this.bytes[cell] as number;
      return hitter;
    });
  }

  /** Not while a name has inherited more weight than it has brought, for its figures may be far too low. */
  private isWorthStoring(cell: number): boolean {
    const count = this.counts[cell] as number;
    const bytes = this.bytes[cell] as number;
    if (bytes + count * LEAST_WEIGHT < (this.weights[cell] as number) / 2) return false;
    return standsOut(count, bytes) || this.stored < STORED_AT_ONCE;
  }

  /** The name's own cell, or else the lightest of its bucket. */
  private cellFor(bucket: number, hash: number): number {
    let lightest = bucket * PER_BUCKET;
    for (let cell = lightest; cell < (bucket + 1) * PER_BUCKET; cell++) {
      if (this.hashes[cell] === hash) return cell;
      if ((this.weights[cell] as number) < (this.weights[lightest] as number)) lightest = cell;
    }
    return lightest;
  }
}

/** A name may be a slice of a line, and the start of a long one is a slice of it. Either would keep the whole alive. */
function shown(name: string | Buffer): string {
  return detached(displayKey(name));
}
