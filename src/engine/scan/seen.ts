import { hashStep } from '../../base/hash.js';

/** How many names a scan remembers, and how long they may be together. Past that one may come twice, but none is missed. */
const MOST_NAMES = 2_000_000;
const MOST_BYTES = 64 * 1024 * 1024;
/** The bits of a table's entry that hold a name's number. The others are of its hash. */
const NUMBER = 2 ** 21 - 1;
const MOST_JOINED = 1024 * 1024;

export type Name = string | Buffer;

/**
 * Removes repeats from a scan. The names lie in one buffer, and are found through an open hash table, since a Set of as
 * many strings keeps the garbage collector busy for longer than the whole scan takes.
 */
export class Seen {
  private bytes: Buffer = Buffer.alloc(0);
  /** 0 marks a free place. It is kept small, since a scan's time goes on waiting for it. */
  private table = new Int32Array(256);
  /** By number: the name's hash, and where it ends in `bytes`. */
  private hashes = new Int32Array(this.table.length / 2);
  private ends = new Int32Array(this.table.length / 2);
  private next = 1;
  private fetched = 0;
  private readonly seed = (Math.random() * 2 ** 32) | 0;

  /** The entries of a page that have not come before. Each is `width` items, of which the first is its name. */
  fresh(items: Name[], width = 1): Name[] {
    const bounds = this.append(width === 1 ? items : items.filter((_, at) => at % width === 0));
    const repeats = this.add(bounds, this.hash(bounds));
    return repeats.size === 0 ? items : items.filter((_, at) => !repeats.has(Math.floor(at / width)));
  }

  /** Writes the names behind those that are kept. Gives where each begins, and where the last ends. */
  private append(names: readonly Name[]): Uint32Array {
    const start = this.ends[this.next - 1] as number;
    const bounds = new Uint32Array(names.length + 1);
    let length = 0;
    bounds[0] = start;
    for (let i = 0; i < names.length; i++) {
      length += (names[i] as Name).length;
      bounds[i + 1] = start + length;
    }
    // If all of it is ASCII, a single call into C++ does the whole page.
    const text = length <= MOST_JOINED ? names.join('') : '';
    if (text.length === length && this.write(text, start) === length) return bounds;
    let end = start;
    for (const [i, name] of names.entries()) {
      end += this.write(name, end);
      bounds[i + 1] = end;
    }
    return bounds;
  }

  private write(name: Name, at: number): number {
    // A hash reads whole words.
    const room = at + 3 * name.length + 4;
    if (room > this.bytes.length) {
      const old = this.bytes;
      this.bytes = Buffer.allocUnsafeSlow(room + Math.min(3 * at, MOST_BYTES));
      old.copy(this.bytes, 0, 0, at);
    }
    return typeof name === 'string' ? this.bytes.write(name, at) : name.copy(this.bytes, at);
  }

  private hash(bounds: Uint32Array): Int32Array {
    const view = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
    const hashes = new Int32Array(bounds.length - 1);
    for (let i = 0; i < hashes.length; i++) {
      const end = bounds[i + 1] as number;
      let at = bounds[i] as number;
      let hash = this.seed ^ (end - at);
      for (; at + 4 <= end; at += 4) hash = hashStep(hash, view.getInt32(at, true));
      hashes[i] = hashStep(hash, view.getInt32(at, true) & ((1 << (8 * (end - at))) - 1));
    }
    return hashes;
  }

  /** Gives the indexes of the names that were there already, and closes the gaps that they leave. */
  private add(bounds: Uint32Array, hashes: Int32Array): Set<number> {
    while (Math.min(this.next + hashes.length, MOST_NAMES + 1) * 2 > this.table.length) this.grow();
    const { table, ends, bytes } = this;
    const mask = table.length - 1;
    const repeats = new Set<number>();
    let { next } = this;
    // Nothing waits for these reads, so the processor fetches many places at once.
    for (let i = 0; i < hashes.length; i++) this.fetched |= table[(hashes[i] as number) & mask] as number;
    names: for (let i = 0; i < hashes.length; i++) {
      const hash = hashes[i] as number;
      const from = bounds[i] as number;
      const to = bounds[i + 1] as number;
      let place = hash & mask;
      for (; table[place] !== 0; place = (place + 1) & mask) {
        // What is left is the number alone, if the hashes begin alike.
        const number = ((table[place] as number) ^ (hash & ~NUMBER)) >>> 0;
        if (number > NUMBER || bytes.compare(bytes, from, to, ends[number - 1], ends[number]) !== 0) continue;
        repeats.add(i);
        continue names;
      }
      const start = ends[next - 1] as number;
      if (next > MOST_NAMES || start + to - from > MOST_BYTES) continue;
      if (start !== from) bytes.copyWithin(start, from, to);
      table[place] = (hash & ~NUMBER) | next;
      this.hashes[next] = hash;
      ends[next++] = start + to - from;
    }
    this.next = next;
    return repeats;
  }

  private grow(): void {
    const { hashes, ends } = this;
    const table = new Int32Array((this.table.length < 2 ** 18 ? 4 : 2) * this.table.length);
    const mask = table.length - 1;
    for (let number = 1; number < this.next; number++) {
      const hash = hashes[number] as number;
      let place = hash & mask;
      while (table[place] !== 0) place = (place + 1) & mask;
      table[place] = (hash & ~NUMBER) | number;
    }
    this.table = table;
    this.hashes = new Int32Array(table.length / 2);
    this.ends = new Int32Array(table.length / 2);
    this.hashes.set(hashes);
    this.ends.set(ends);
  }
}
