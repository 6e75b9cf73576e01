import { setTimeout as sleep } from 'node:timers/promises';

const SMALLEST_PAGE = 50;
const LARGEST_PAGE = 1000;
/** A page that takes this many milliseconds more than the quickest one did is in the way of other clients. */
const BUDGET = 25;
const LONGEST_REST = 1000;

/** Keeps one shard's walk out of the way: pages start small, grow while answers are quick, and shrink when not. */
export class Pacer {
  private wanted = SMALLEST_PAGE;
  /** Stands for the network's share of a page's time. */
  private quickest = Number.POSITIVE_INFINITY;

  /** `rate` is the most keys in a second. */
  constructor(private readonly rate = Number.POSITIVE_INFINITY) {}

  get pageSize(): number {
    return Math.min(this.wanted, Math.ceil(this.rate / 10));
  }

  /** Takes note of how long the server took over a page, and gives the milliseconds to rest before the next. */
  restAfter(keys: number, milliseconds: number): number {
    this.quickest = Math.min(this.quickest, milliseconds);
    const excess = milliseconds - this.quickest - BUDGET;
    this.wanted = Math.max(SMALLEST_PAGE, Math.min(LARGEST_PAGE, Math.ceil(this.wanted * (excess > 0 ? 0.5 : 1.5))));
    return Math.max(0, Math.min(excess, LONGEST_REST), (keys / this.rate) * 1000 - milliseconds);
  }
}

/** Ends early, and without an error, if the signal fires. */
export async function rest(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  if (milliseconds >= 1) await sleep(milliseconds, undefined, { signal }).catch(() => {});
}
