import type { Layout } from '../../cluster/layout.js';
import type { Finding } from '../shared/finding.js';

/** How a round's keys are sent: each after the last one's reply, all at once as single calls, or as one batch call. */
export type Way = 'one at a time' | 'in parallel' | 'as a batch';

/** In milliseconds. */
export interface Percentiles {
  readonly p50: number;
  readonly p95: number;
  readonly p99: number;
  readonly max: number;
}

export interface Measurement {
  readonly operation: 'write' | 'read';
  readonly way: Way;
  /** How many times all the keys were written or read. */
  readonly rounds: number;
  readonly keysPerSecond: number;
  /** The time for all the keys. */
  readonly round: Percentiles;
  /** The time for one call. A batch is one call. */
  readonly call: Percentiles;
}

export type BenchFinding = Finding<'bench'>;

export interface BenchResult {
  readonly target: { readonly url: string; readonly mode: Layout['mode']; readonly shards: number };
  /** Every key that was written starts with this. */
  readonly prefix: string;
  /** In one round. */
  readonly keys: number;
  readonly valueBytes: number;
  /** False if it was interrupted or a call failed, and so measurements are missing. */
  readonly complete: boolean;
  readonly measurements: readonly Measurement[];
  readonly findings: readonly BenchFinding[];
}
