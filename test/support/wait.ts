import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves to the condition's first truthy result. A throw counts as "not yet", and is the cause if time runs out. */
export async function until<T>(condition: () => T | Promise<T>, { timeout = 20_000, interval = 10 } = {}) {
  const failure = new Error(`Still not true after ${timeout} ms: ${condition}`);
  const deadline = performance.now() + timeout;
  do {
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      failure.cause = error;
    }
    await sleep(interval);
  } while (performance.now() < deadline);
  throw failure;
}
