import { isDeepStrictEqual } from 'node:util';
import type { Notes } from '../state/notes.js';
import type { Counters, Position } from './position.js';

/** What a server process last said. */
interface Reading extends Pick<Counters, 'evictions'> {
  readonly reset: string | null;
  /** Its replication id, if it is set to evict. */
  readonly evictsIn: string | null;
}

/** Counts the keys that the source has evicted. Only a primary does that: its replicas get them as deletions. */
export class Evictions {
  /** Those whose effect the survey of this pass sees. */
  private inReview = 0;

  constructor(private readonly notes: Notes) {}

  get count(): number {
    return this.notes.get<number>('evictions') ?? 0;
  }

  /** Whether the user has accepted evictions of this source, and with them those to come. */
  get areAccepted(): boolean {
    return this.notes.get('cache') === true;
  }

  /** Whether a key that is gone or differs may have been evicted. */
  get areNew(): boolean {
    return !this.areAccepted && this.count > (this.notes.get<number>('reviewed evictions') ?? 0);
  }

  see({ runId, replicationId, counters }: Position): void {
    if (counters === undefined) return;
    const { evictions, reset = null, mayEvict } = counters;
    const then = this.readings[runId];
    const now: Reading = { evictions, reset, evictsIn: mayEvict ? replicationId : null };
    if (isDeepStrictEqual(then, now)) return;
    const counted = then?.reset === reset && then.evictions <= evictions ? then.evictions : 0;
    this.notes.set('evictions', this.count + evictions - counted);
    this.notes.set('evictors', { ...this.readings, [runId]: now });
  }

  /**
   * Takes in all the servers that answer. False if one is missing that may have evicted keys since it was last asked.
   * A replica has not, if its shard still has the same primary.
   */
  meet(servers: readonly Position[]): boolean {
    for (const server of servers) this.see(server);
    const unasked = Object.entries(this.readings).filter(
      ([id, { evictsIn }]) =>
        evictsIn !== null && !servers.some((now) => now.runId === id || now.replicationId === evictsIn),
    );
    for (const [id, reading] of unasked)
      this.notes.set('evictors', { ...this.readings, [id]: { ...reading, evictsIn: null } });
    this.inReview = this.count;
    return unasked.length === 0 || this.areAccepted;
  }

  /** Those that the pass began with have cost no key, or the user accepts that they have. */
  clear(accepted: boolean): void {
    if (accepted && this.areNew) this.notes.set('cache', true);
    this.notes.set('reviewed evictions', this.inReview);
  }

  /** Only what happens after these readings counts. */
  restart(servers: readonly Position[]): void {
    this.notes.forget('evictors');
    this.meet(servers);
    this.clear(false);
    this.notes.set('cache', false);
  }

  private get readings(): Record<string, Reading> {
    return this.notes.get<Record<string, Reading>>('evictors') ?? {};
  }
}
