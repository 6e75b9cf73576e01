import { setTimeout as sleep } from 'node:timers/promises';

const SMALLEST_PAGE = 50;
const LARGEST_PAGE = { alone: 1000, shared: 250 };
/** A page that takes this many milliseconds more than the quickest one did is in the way of other clients. */
const BUDGET = 25;
const LONGEST_REST = 1000;

/** Two pages are under way at once, so that the server measures one while this process counts the other. */
export const LANES = 2;

/**
 * Keeps one shard's walk out of the way. Pages start small, grow while answers are quick, and shrink when they are
 * not. A server that has other work is left alone for half of the time at least.
 */
export class Pacer {
  private wanted = SMALLEST_PAGE;
  /** Stands for the network's share of a page's time. */
  private quickest = Number.POSITIVE_INFINITY;

  /** `rate` is the most keys in a second. */
  constructor(private readonly rate = Number.POSITIVE_INFINITY) {}

  get pageSize(): number {
    return Math.min(this.wanted, Math.ceil(this.rate / 20));
  }

  /** Takes note of how long a page took, and gives the milliseconds that its lane rests before the next. */
  restAfter(keys: number, milliseconds: number, shared: boolean): number {
    this.quickest = Math.min(this.quickest, milliseconds);
    const excess = milliseconds - this.quickest - BUDGET;
    const largest = LARGEST_PAGE[shared ? 'shared' : 'alone'];
    this.wanted = Math.max(SMALLEST_PAGE, Math.min(largest, Math.ceil(this.wanted * (excess > 0 ? 0.5 : 1.5))));
    const courtesy = Math.min(LONGEST_REST, shared ? milliseconds * (2 * LANES - 1) : excess);
    return Math.max(0, courtesy, ((keys * LANES) / this.rate) * 1000 - milliseconds);
  }
}

/** Ends early, and without an error, if the signal fires. */
export async function rest(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  if (milliseconds > 0) await sleep(milliseconds, undefined, { signal }).catch(() => {});
}
