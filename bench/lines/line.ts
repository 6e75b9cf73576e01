import type { Library } from '../clients/index.js';
import type { Driver, Setup } from '../driver.js';

/** A command that puts data in place. Its key comes second. */
export type Seed = [command: string, key: string, ...args: (string | Buffer)[]];

/** One client's calls for a line. `n` counts the calls. */
export interface Work {
  call(n: number): Promise<unknown>;
  /** Run on every reply while the clock runs, so it must cost next to nothing. */
  plausible(reply: unknown, n: number): boolean;
  /** The full check, if `plausible` is less. Run on every reply of the warm-up and on each caller's last of a round. */
  correct?(reply: unknown, n: number): boolean;
  /** Waits, on the clock, for what the calls have set going. */
  drain?(): Promise<void>;
}

export interface Workload {
  uses: keyof Driver;
  seed?(): Seed[];
  prepare(driver: Driver): Work | Promise<Work>;
}

export type Site = 'cluster' | 'tls' | '12 shards' | 'delayed' | 'standalone';

export interface Line extends Workload {
  id: string;
  title: string;
  /** Each caller waits for its reply before it calls again. */
  callers: number;
  /** The least ratio to the fastest peer. Without one, slotwise must only not be behind. */
  target?: number;
  /** What is measured, if not calls per second. */
  measures?: 'start' | 'memory';
  site?: Site;
  setup?: Pick<Setup, 'binary' | 'signal' | 'cache'>;
  libraries?: Library[];
}
