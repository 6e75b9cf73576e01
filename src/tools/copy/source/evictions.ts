import { isDeepStrictEqual } from 'node:util';
import type { Notes } from '../state/notes.js';
import type { Counters, Position } from './position.js';

/** What a server process last said. */
interface Reading extends Pick<Counters, 'evictions' | 'mayEvict'>, Pick<Position, 'replicationId'> {
  readonly reset: string | null;
  readonly isPrimary: boolean;
  /** It has not answered since. */
  readonly isGone?: true;
}

/** The servers of a source that answer. */
export interface Servers {
  /** Those that take the writes. */
  readonly primaries: readonly Position[];
  readonly others: readonly Position[];
}

function countsOn(then: Reading, now: Counters | undefined): boolean {
  return now !== undefined && then.reset === (now.reset ?? null) && then.evictions <= now.evictions;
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

  /** Takes in a primary's counters. False if they don't go on from its last. */
  see(primary: Position): boolean {
    const then = this.readings[primary.runId];
    this.record(primary, true);
    return then === undefined || countsOn(then, primary.counters) || this.areAccepted;
  }

  /** Whether a server may have evicted keys since it was last asked, and is gone or has forgotten. */
  haveEscaped({ primaries, others }: Servers): boolean {
    const all = [...primaries, ...others];
    const anyEvicts = all.some(({ counters }) => counters?.mayEvict);
    return Object.entries(this.readings).some(([runId, then]) => {
      const now = all.find((server) => server.runId === runId);
      if (then.isGone || countsOn(then, now?.counters) || !(then.mayEvict || anyEvicts)) return false;
      // A replica has not been promoted if the primary is still the same, or its direct successor.
      const heir = primaries.find(({ replicationId, former }) =>
        [replicationId, former?.replicationId].includes(then.replicationId),
      );
      return !this.areAccepted && (then.isPrimary || heir === undefined || heir === now);
    });
  }

  /** A pass begins with these. */
  meet({ primaries, others }: Servers): void {
    const gone = Object.entries(this.readings).map(([runId, then]) => [runId, { ...then, isGone: true }]);
    this.notes.set('evictors', Object.fromEntries(gone));
    for (const server of others) this.record(server, false);
    for (const server of primaries) this.record(server, true);
    this.inReview = this.count;
  }

  /** Those that the pass began with have cost no key, or the user accepts that they have. */
  clear(accepted: boolean): void {
    if (accepted && this.areNew) this.notes.set('cache', true);
    this.notes.set('reviewed evictions', this.inReview);
  }

  /** Only what happens after these readings counts. */
  restart(servers: Servers): void {
    this.meet(servers);
    this.clear(false);
    this.notes.set('cache', false);
  }

  private record({ runId, replicationId, counters }: Position, isPrimary: boolean): void {
    if (counters === undefined) return;
    const { evictions, reset = null, mayEvict } = counters;
    const then = this.readings[runId];
    const now: Reading = { evictions, reset, mayEvict, replicationId, isPrimary };
    if (isDeepStrictEqual(then, now)) return;
    this.notes.set('evictions', this.count + evictions - (then && countsOn(then, counters) ? then.evictions : 0));
    this.notes.set('evictors', { ...this.readings, [runId]: now });
  }

  private get readings(): Record<string, Reading> {
    return this.notes.get<Record<string, Reading>>('evictors') ?? {};
  }
}
