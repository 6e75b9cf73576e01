import type { Name } from '../shared/deployment/walk.js';
import { StartOver } from './failures.js';
import type { Watcher } from './mover.js';
import type { Side } from './side.js';
import { BIG_BYTES, type KeyValue } from './value/value.js';

/** Beyond this, going over all keys again is no slower than working off the list. */
const MOST_WAITING = 5_000_000;

/** A set of names, in which two Buffers with the same bytes are one. */
export class Names {
  private readonly texts = new Set<string>();
  private readonly binaries = new Set<string>();

  get size(): number {
    return this.texts.size + this.binaries.size;
  }

  add(name: Name): void {
    if (typeof name === 'string') this.texts.add(name);
    else this.binaries.add(name.toString('latin1'));
  }

  has(name: Name): boolean {
    return typeof name === 'string' ? this.texts.has(name) : this.binaries.has(name.toString('latin1'));
  }

  take(): Name[] {
    const names = [...this.texts, ...Array.from(this.binaries, (text) => Buffer.from(text, 'latin1'))];
    this.texts.clear();
    this.binaries.clear();
    return names;
  }
}

/** The keys of one side that have changed, or may have, since they were last read. */
export class Changes implements Watcher {
  readonly keys = new Names();
  /** Tracking says nothing when a group reads, claims or acknowledges, so streams are looked at again and again. */
  readonly streams = new Names();
  /** These cost too much for that, and wait for a drain. */
  readonly bigStreams = new Names();

  constructor(
    private readonly matters: (key: Name) => boolean,
    private readonly onOverflow: (error: Error) => void,
  ) {}

  readonly onChange = (keys: readonly Name[]): void => {
    for (const key of keys) if (this.matters(key)) this.keys.add(key);
    if (this.keys.size > MOST_WAITING) this.onOverflow(new StartOver('keys change faster than they are read'));
  };

  /** The keys that have been written to, up to this moment. */
  async takeAll(source: Side): Promise<Name[]> {
    // A server sends its notices at the end of a turn of its loop, so they may follow the first reply, but not the second.
    for (let turn = 0; turn < 2; turn++) await source.ping();
    return this.keys.take();
  }

  again(key: Name): void {
    this.keys.add(key);
  }

  sawStream({ key, size }: KeyValue): void {
    (size > BIG_BYTES ? this.bigStreams : this.streams).add(key);
  }
}
