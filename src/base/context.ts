/** Sockets and timers serve every caller, but inherit the AsyncLocalStorage context of the one who happened to be first. */
import { AsyncResource } from 'node:async_hooks';

const nobody = new AsyncResource('slotwise');

/** Runs work, and whatever it starts, in the context in which slotwise was loaded. */
export function outsideCallers<T>(work: () => T): T {
  return nobody.runInAsyncScope(work);
}
