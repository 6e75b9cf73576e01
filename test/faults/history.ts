import { SlotwiseError } from '../../src/index.js';

/** One call. A write appends its own id to its key's list; a read gives the last id there. */
export interface Entry {
  /** Rises in the order of issue. */
  id: number;
  key: string;
  writes: boolean;
  way: string;
  issuedAt: number;
  settledAt?: number;
  reply?: unknown;
  error?: SlotwiseError;
}

export const NO_VIOLATIONS = {
  unsettled: [],
  foreignErrors: [],
  appliedTwice: [],
  acknowledgedButMissing: [],
  ranDespiteNotRun: [],
  outOfOrder: [],
  wrongReads: [],
  unguardedCommits: [],
  tornTransactions: [],
};

/** The second list that the way `pair` appends to, in the same transaction. */
export const twinOf = (key: string) => `${key}:twin`;

/** The id that an item of a list, or a read's reply, starts with. */
export const idIn = (item: unknown) => (typeof item === 'string' ? Number.parseInt(item, 10) : undefined);

export const succeeded = ({ settledAt, error }: Entry) => settledAt !== undefined && error === undefined;

/** Records every call, and checks the record against what the servers hold in the end. */
export class History {
  readonly entries: Entry[] = [];
  /** Whether an unplanned failover may have lost this write, as asynchronous replication can. */
  mayBeLost: (write: Entry) => boolean = () => false;

  /** `call` gets the entry's id. The result never rejects. */
  async record(key: string, way: string, writes: boolean, call: (id: number) => Promise<unknown>) {
    const entry: Entry = { id: this.entries.length, key, writes, way, issuedAt: performance.now() };
    this.entries.push(entry);
    try {
      entry.reply = await call(entry.id);
    } catch (error) {
      entry.error = error as SlotwiseError;
    }
    entry.settledAt = performance.now();
    return entry;
  }

  get failures() {
    return this.entries.filter(({ error }) => error !== undefined);
  }

  /** The calls that never settled, or failed without a code and an outcome. */
  get unanswered() {
    return {
      unsettled: this.entries.filter(({ settledAt }) => settledAt === undefined),
      foreignErrors: this.failures.filter(
        ({ error }) =>
          !(error instanceof SlotwiseError && error.code && ['not-run', 'unknown'].includes(error.outcome)),
      ),
    };
  }

  /** The calls issued from that time on. Tests ask often, so this must not slow down as a long run goes on. */
  since(time: number) {
    return this.entries.slice(this.entries.findLastIndex(({ issuedAt }) => issuedAt < time) + 1);
  }

  /** Whether a call of this way that was issued from that time on has succeeded. */
  workedSince(time: number, way: string) {
    return this.since(time).some((entry) => entry.way === way && succeeded(entry));
  }

  /** How long the call that was most overdue stayed unsettled past its deadline. */
  overdue(timeout: number) {
    const late = ({ issuedAt, settledAt = Number.POSITIVE_INFINITY }: Entry) => settledAt - issuedAt - timeout;
    return this.entries.reduce((most, entry) => Math.max(most, late(entry)), 0);
  }

  /** The calls that broke a promise, by promise. */
  async violations(listAt: (key: string) => Promise<string[]>) {
    const found: Record<keyof typeof NO_VIOLATIONS, Entry[]> = {
      ...structuredClone(NO_VIOLATIONS),
      ...this.unanswered,
    };
    for (const key of new Set(this.entries.map((entry) => entry.key))) {
      const places = new Map<number, number>();
      for (const [place, item] of (await listAt(key)).entries()) {
        // A `watch` adds the length that it saw.
        const [id, length = place] = item.split(' ').map(Number) as [number, number?];
        if (places.has(id)) found.appliedTwice.push(this.entries[id] as Entry);
        if (length !== place) found.unguardedCommits.push(this.entries[id] as Entry);
        places.set(id, place);
      }
      const entries = this.entries.filter((other) => other.key === key);
      const pairs = entries.filter(({ way }) => way === 'pair');
      const twins = new Set(pairs.length > 0 ? (await listAt(twinOf(key))).map(Number) : []);
      found.tornTransactions.push(...pairs.filter(({ id }) => places.has(id) !== twins.has(id)));

      // The place of the latest acknowledged write so far, in the order of issue.
      let reached = -1;
      // A `watch` holds no later call back, so it counts only for those issued after it has settled.
      const watches = new Map<number, number>();
      for (const entry of entries) {
        for (const [place, settledAt] of watches) {
          if (settledAt <= entry.issuedAt && watches.delete(place)) reached = Math.max(reached, place);
        }
        if (entry.settledAt === undefined) continue;
        const { id, error } = entry;
        const seen = idIn(entry.reply);
        const place = places.get(entry.writes ? id : (seen ?? -1));
        if (error !== undefined) {
          if (error.outcome === 'not-run' && place !== undefined) found.ranDespiteNotRun.push(entry);
        } else if (!entry.writes) {
          const source = seen === undefined ? undefined : this.entries[seen];
          if (source?.key === key && place === undefined && this.mayBeLost(source)) continue;
          const impossible = seen !== undefined && (place === undefined || seen > id);
          if (impossible || (place ?? -1) < reached) found.wrongReads.push(entry);
        } else if (place === undefined) {
          if (!this.mayBeLost(entry)) found.acknowledgedButMissing.push(entry);
        } else {
          if (place < reached) found.outOfOrder.push(entry);
          if (entry.way === 'watch') watches.set(place, entry.settledAt);
          else reached = Math.max(reached, place);
        }
      }
    }
    return found;
  }
}
