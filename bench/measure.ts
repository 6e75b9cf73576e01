import type { Work } from './lines/line.js';

/** What one round measured. */
export interface Sample {
  /** Calls per second; or milliseconds to start; or bytes per pending call. */
  value: number;
  /** Milliseconds. */
  p99?: number;
  /** Microseconds of the client process's CPU, in all its threads, per call. */
  cpu?: number;
}

/** Reading the clock around every call would cost a tenth of the fastest calls. */
const TIMED_PER_SECOND = 10_000;

export function quantile(values: number[], share: number): number {
  const sorted = Float64Array.from(values).sort();
  const place = (sorted.length - 1) * share;
  const [low, high] = [sorted[Math.floor(place)] as number, sorted[Math.ceil(place)] as number];
  return low + (high - low) * (place % 1);
}

function wrongReply(n: number): Error {
  return new Error(`The reply to call ${n} was wrong.`);
}

/** Keeps `callers` calls going for `seconds`, and lets those under way finish. `expectedRate` spaces the timed calls. */
export async function measureRate(work: Work, callers: number, seconds: number, expectedRate: number): Promise<Sample> {
  const { call, plausible, correct } = work;
  // Odd, so that the timed calls don't keep to the same callers or keys.
  const stride = Math.floor(expectedRate / TIMED_PER_SECOND) | 1;
  const latencies: number[] = [];
  let calls = 0;
  let nextTimed = 0;
  let running = true;

  async function caller(): Promise<[unknown, number]> {
    for (;;) {
      const n = calls++;
      let reply: unknown;
      if (n === nextTimed) {
        nextTimed += stride;
        const sent = performance.now();
        reply = await call(n);
        const now = performance.now();
        latencies.push(now - sent);
        // A timer would never fire between cache hits.
        if (now >= end) running = false;
      } else {
        reply = await call(n);
      }
      if (!plausible(reply, n)) throw wrongReply(n);
      if (!running) return [reply, n];
    }
  }

  const cpuBefore = process.cpuUsage();
  const start = performance.now();
  const end = start + seconds * 1000;
  const lastReplies = await Promise.all(Array.from({ length: callers }, caller));
  await work.drain?.();
  const elapsed = performance.now() - start;
  const { user, system } = process.cpuUsage(cpuBefore);
  for (const [reply, n] of lastReplies) if (correct && !correct(reply, n)) throw wrongReply(n);
  return { value: (calls * 1000) / elapsed, p99: quantile(latencies, 0.99), cpu: (user + system) / calls };
}

/** The same work with the full check on every reply. */
export function thorough(work: Work): Work {
  const { plausible, correct } = work;
  return { ...work, plausible: (reply, n) => plausible(reply, n) && (correct?.(reply, n) ?? true), correct: undefined };
}

/** Resident memory, since one peer keeps its calls outside the JavaScript heap. */
export async function measureMemory(work: Work, pending: number): Promise<Sample> {
  const resident = (): number => {
    (globalThis.gc as () => void)();
    return process.memoryUsage.rss();
  };
  await measureRate(work, 64, 0.1, 0);
  const before = resident();
  const calls = Array.from({ length: pending }, (_, n) => work.call(n));
  // A client may put off part of its work to the end of the tick. No reply can be read before then.
  await new Promise((resolve) => process.nextTick(resolve));
  const value = (resident() - before) / pending;
  const wrong = (await Promise.all(calls)).findIndex((reply, n) => !work.plausible(reply, n));
  if (wrong >= 0) throw wrongReply(wrong);
  return { value };
}
