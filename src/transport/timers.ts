/** Node's own timers, as they were when the package loaded. Sockets run in real time, whatever an application's tests fake. */
import { performance } from 'node:perf_hooks';
import * as timers from 'node:timers';
import * as promises from 'node:timers/promises';
import { runInThisContext } from 'node:vm';

export const { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate } = timers;
export const sleep = promises.setTimeout;

/** Jest gives its modules a copy of `process`, which it may have faked before they load. */
export const { nextTick } = runInThisContext('process') as NodeJS.Process;

/** `performance.now()`. */
export const realTime: () => number = performance.now.bind(performance);

/** For how many milliseconds the event loop has waited for something to do. */
export function idleTime(): number {
  return performance.nodeTiming.idleTime;
}
