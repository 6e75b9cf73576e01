import type { Name } from '../shared/deployment/walk.js';
import { StartOver } from './failures.js';
import type { Watcher } from './mover.js';
import type { Naming } from './naming.js';
import type { Side } from './side.js';
import { BIG_BYTES, type KeyValue } from './value/value.js';

/** Beyond this, going over all keys again is no slower than working off the list. */
const MOST_WAITING = 5_000_000;

/** A set of names, in which two Buffers with the same bytes are one. */
class Names {
  private readonly texts = new Set<string>();
  private readonly binaries = new Set<string>();

  get size(): number {
    return this.texts.size + this.binaries.size;
  }

  add(name: Name): void {
    if (typeof name === 'string') this.texts.add(name);
    else this.binaries.add(name.toString('latin1'));
  }

  take(): Name[] {
    const names = [...this.texts, ...Array.from(this.binaries, (text) => Buffer.from(text, 'latin1'))];
    this.texts.clear();
    this.binaries.clear();
    return names;
  }
}

/** The source keys that have changed, or may have, since they were last read. */
export class Changes implements Watcher {
  readonly keys = new Names();
  /** Tracking says nothing when a group reads, claims or acknowledges, so streams are looked at again and again. */
  readonly streams = new Names();
  /** These cost too much for that, and wait for a drain. */
  readonly bigStreams = new Names();

  constructor(
    private readonly naming: Naming,
    private readonly onFlush: () => void,
    private readonly onOverflow: (error: Error) => void,
  ) {}

  readonly onPush = ([kind, keys]: unknown[]): void => {
    if (kind !== 'invalidate') return;
    if (keys === null) this.onFlush();
    for (const key of (keys as Name[] | null) ?? []) if (this.naming.selects(key)) this.keys.add(key);
    if (this.keys.size > MOST_WAITING) this.onOverflow(new StartOver('the source changes faster than it is copied'));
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
