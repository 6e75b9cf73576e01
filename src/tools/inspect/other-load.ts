import { traitsOf } from '../../protocol/commands/traits.js';
import type { NodeClient } from '../../transport/node-client.js';
import { callCounts } from '../shared/deployment/info.js';

const PERIOD = 100;
/** Commands in a second. Fewer are a health check, and no application. */
const BUSY = 100;

/** Tells from INFO commandstats whether a node has other work than the walk. Until that shows, it counts as busy. */
export class OtherLoad {
  /** The commands that the inspection sends, in upper case. Their calls are not counted. */
  readonly own = new Set<unknown>(['INFO', 'DBSIZE', 'CLUSTER', 'CLIENT']);
  private busy = true;
  private calls: Map<string, number> | undefined;
  private askedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly node: NodeClient) {}

  async isBusy(): Promise<boolean> {
    const elapsed = performance.now() - this.askedAt;
    if (elapsed < PERIOD) return this.busy;
    this.askedAt = performance.now();
    const calls = await callCounts(this.node);
    if (calls === undefined) {
      this.askedAt = Number.POSITIVE_INFINITY;
      return this.busy;
    }
    let others = 0;
    for (const [name, count] of calls) {
      const added = count - (this.calls?.get(name) ?? 0);
      if (added > 0 && this.isWork(name)) others += added;
    }
    if (this.calls !== undefined) this.busy = others >= (BUSY * elapsed) / 1000;
    this.calls = calls;
    return this.busy;
  }

  /** HELLO, SELECT and their like only set up a connection, perhaps one of the inspection's. */
  private isWork(name: string): boolean {
    return !this.own.has(name.replace(/\|.*/, '').toUpperCase()) && traitsOf(name).state === undefined;
  }
}
