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
  seen?: number;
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
};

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
      const reply = await call(entry.id);
      if (!writes && reply !== null) entry.seen = Number.parseInt(reply as string, 10);
    } catch (error) {
      entry.error = error as SlotwiseError;
    }
    entry.settledAt = performance.now();
  }

  get failures() {
    return this.entries.filter(({ error }) => error !== undefined);
  }

  /** How long the call that was most overdue stayed unsettled past its deadline. */
  overdue(timeout: number) {
    const late = ({ issuedAt, settledAt = Number.POSITIVE_INFINITY }: Entry) => settledAt - issuedAt - timeout;
    return this.entries.reduce((most, entry) => Math.max(most, late(entry)), 0);
  }

  /** The calls that broke a promise, by promise. */
  async violations(listAt: (key: string) => Promise<string[]>) {
    const found: Record<keyof typeof NO_VIOLATIONS, Entry[]> = structuredClone(NO_VIOLATIONS);
    for (const key of new Set(this.entries.map((entry) => entry.key))) {
      const places = new Map<number, number>();
      for (const [place, item] of (await listAt(key)).entries()) {
        const id = Number.parseInt(item, 10);
        if (places.has(id)) found.appliedTwice.push(this.entries[id] as Entry);
        places.set(id, place);
      }
      // The place of the latest acknowledged write so far, in the order of issue.
      let reached = -1;
      for (const entry of this.entries.filter((other) => other.key === key)) {
        const { id, error, seen } = entry;
        const place = places.get(entry.writes ? id : (seen ?? -1));
        if (entry.settledAt === undefined) {
          found.unsettled.push(entry);
        } else if (error !== undefined) {
          if (!(error instanceof SlotwiseError)) found.foreignErrors.push(entry);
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
          reached = Math.max(reached, place);
        }
      }
    }
    return found;
  }
}
