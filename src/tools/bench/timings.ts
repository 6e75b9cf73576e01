import { createHistogram } from 'node:perf_hooks';
import type { Percentiles } from './result.js';

/** Any number of durations, to three digits, in fixed memory. */
export class Timings {
  private readonly microseconds = createHistogram();

  get count(): number {
    return this.microseconds.count;
  }

  /** `start` is from `performance.now()`. */
  recordSince(start: number): void {
    this.microseconds.record(Math.max(1, Math.round((performance.now() - start) * 1000)));
  }

  percentiles(): Percentiles {
    const at = (percent: number): number => this.microseconds.percentile(percent) / 1000;
    return { p50: at(50), p95: at(95), p99: at(99), max: at(100) };
  }
}
