import { hashStep } from '../../base/hash.js';

/** How many names a scan remembers, and how long they may be together. Past that one may come twice, but none is missed. */
const MOST_NAMES = 2_000_000;
const MOST_UNITS = 64 * 1024 * 1024;

/**
 * Removes repeats from a scan. The names are copied into one array and found through an open hash table, since a Set
 * of as many strings keeps the garbage collector busy for longer than the whole scan takes.
 */
export class Seen {
  /** For each name: whether it is bytes, its length in two halves, and its code units. */
  private units = new Uint16Array(4096);
  private used = 1;
  /** Pairs of a hash and a position in `units`. Position 0 marks a free place. */
  private table = new Int32Array(512);
  private count = 0;
  private readonly seed = (Math.random() * 2 ** 32) | 0;

  isNew(name: string | Buffer): boolean {
    const text = typeof name === 'string' ? name : name.toString('latin1');
    const start = this.used;
    const end = start + 3 + text.length;
    if (end > this.units.length) this.growUnits(end);
    const { units, table } = this;
    units[start] = Number(text !== name);
    units[start + 1] = text.length >>> 16;
    units[start + 2] = text.length;
    let hash = this.seed;
    for (let i = 0; i < text.length; i++) {
      const unit = text.charCodeAt(i);
      units[start + 3 + i] = unit;
      hash = hashStep(hash, unit);
    }

    const mask = table.length - 2;
    let place = (hash << 1) & mask;
    for (; table[place + 1] !== 0; place = (place + 2) & mask) {
      if (table[place] === hash && this.equal(table[place + 1] as number, start, end)) return false;
    }
    if (this.count === MOST_NAMES || end > MOST_UNITS) return true;
    table[place] = hash;
    table[place + 1] = start;
    this.used = end;
    if (++this.count * 4 > table.length) this.growTable();
    return true;
  }

  private equal(other: number, start: number, end: number): boolean {
    for (let i = 0; i < end - start; i++) if (this.units[other + i] !== this.units[start + i]) return false;
    return true;
  }

  private growUnits(least: number): void {
    const units = new Uint16Array(Math.max(least + 4096, Math.min(2 * this.units.length, MOST_UNITS)));
    units.set(this.units);
    this.units = units;
  }

  private growTable(): void {
    const old = this.table;
    const table = new Int32Array((old.length < 2 ** 20 ? 4 : 2) * old.length);
    const mask = table.length - 2;
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let place = ((old[from] as number) << 1) & mask;
      while (table[place + 1] !== 0) place = (place + 2) & mask;
      table[place] = old[from] as number;
      table[place + 1] = old[from + 1] as number;
    }
    this.table = table;
  }
}
