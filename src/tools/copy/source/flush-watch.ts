import type { NodeClient } from '../../../transport/node-client.js';
import { type Name, scan } from '../../shared/deployment/walk.js';
import { Names } from '../changes.js';

/** Tracking announces a flush of any database alike. This tells, for one server, if the copied one was spared. */
export class FlushWatch {
  /** How many flushes have been announced. */
  heard = 0;
  /** How many of them were of other databases. */
  harmless = 0;
  /** The keys that were written after the first of the rest. */
  private written = new Names();

  /** Takes in a notice of tracking, in which null stands for a flush. */
  hear(keys: readonly Name[] | null): void {
    if (keys === null) this.heard++;
    else if (this.heard > this.harmless) for (const key of keys) this.written.add(key);
  }

  /** Whether this many flushes have been announced, and the database still has a key from before them. */
  async spared(node: NodeClient, flushes: number): Promise<boolean> {
    if (this.harmless + flushes > this.heard) return false;
    for await (const keys of scan(node, () => 100)) {
      // The notice of a write may follow the next reply, but not the one after it.
      await node.call(['PING']);
      if (keys.every((key) => this.written.has(key))) continue;
      this.harmless += flushes;
      if (this.harmless === this.heard) this.written = new Names();
      return true;
    }
    return false;
  }
}
