/** Goes through a node's keys without getting in the way of its other clients. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Name } from '../../../protocol/plan/rule-set.js';
import type { NodeClient } from '../../../transport/node-client.js';

export type { Name };

const SMALLEST_PAGE = 50;
const LARGEST_PAGE = { idle: 1000, busy: 250 };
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
  constructor(public rate = Number.POSITIVE_INFINITY) {}

  get pageSize(): number {
    return Math.min(this.wanted, Math.ceil(this.rate / 20));
  }

  /** Takes note of how long a page took, and gives the milliseconds that its lane rests before the next. */
  restAfter(keys: number, milliseconds: number, busy: boolean): number {
    this.quickest = Math.min(this.quickest, milliseconds);
    const excess = milliseconds - this.quickest - BUDGET;
    const largest = LARGEST_PAGE[busy ? 'busy' : 'idle'];
    this.wanted = Math.max(SMALLEST_PAGE, Math.min(largest, Math.ceil(this.wanted * (excess > 0 ? 0.5 : 1.5))));
    const courtesy = Math.min(LONGEST_REST, busy ? milliseconds * (2 * LANES - 1) : excess);
    return Math.max(0, courtesy, ((keys * LANES) / this.rate) * 1000 - milliseconds);
  }
}

/** Ends early, and without an error, if the signal fires. */
export async function rest(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  if (milliseconds > 0) await sleep(milliseconds, undefined, { signal }).catch(() => {});
}

/** A node's keys, some perhaps twice. `count` is asked before each page, and `filter` is such as `['MATCH', glob]`. */
export async function* scan(
  node: Pick<NodeClient, 'call'>,
  count: () => number,
  filter: readonly string[] = [],
): AsyncGenerator<Name[]> {
  let cursor = '0';
  do {
    const [next, keys] = await node.call<[string, Name[]]>(['SCAN', cursor, 'COUNT', count(), ...filter], 'names');
    cursor = next;
    yield keys;
  } while (cursor !== '0');
}

export interface Walk {
  /** The most keys in a second. */
  readonly rate: number | undefined;
  /** Lifts that limit. */
  readonly hurry?: AbortSignal | undefined;
  /** Ends the walk after the pages at hand, and without an error. */
  readonly signal: AbortSignal | undefined;
  pages(pageSize: () => number): AsyncIterable<Name[]>;
  visit(keys: Name[]): Promise<void>;
  /** What tells of the node's load: the wait for a page, or also its visit, if that asks nobody else. */
  readonly timed: 'page' | 'page and visit';
  /** Whether the node has other work. */
  isBusy?(): Promise<boolean>;
}

/** Starts one node's walk, and gives a promise for each lane. When one fails, the others get no further page. */
export function startWalk(walk: Walk): Promise<void>[] {
  const { rate, hurry, signal, timed } = walk;
  const pacer = new Pacer(hurry?.aborted ? undefined : rate);
  const waking = AbortSignal.any([signal, hurry].filter((one) => one !== undefined));
  const pages = walk.pages(() => pacer.pageSize);
  return Array.from({ length: LANES }, async () => {
    let started = performance.now();
    for await (const keys of pages) {
      const arrived = performance.now();
      const [, busy = false] = await Promise.all([walk.visit(keys), walk.isBusy?.()]);
      if (hurry?.aborted) pacer.rate = Number.POSITIVE_INFINITY;
      const pause = pacer.restAfter(keys.length, (timed === 'page' ? arrived : performance.now()) - started, busy);
      await rest(pause, hurry?.aborted ? signal : waking);
      if (signal?.aborted) return;
      started = performance.now();
    }
  });
}
