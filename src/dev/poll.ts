import { SlotwiseError, TimeoutError } from '../base/errors.js';
import { sleep } from '../transport/timers.js';

/** Asks until `obstacle` names none. Errors from a server count as obstacles, since nodes are changing meanwhile. */
export async function poll(goal: string, timeout: number, obstacle: () => Promise<string | undefined>): Promise<void> {
  const deadline = performance.now() + timeout;
  for (let pause = 2; ; pause = Math.min(pause * 2, 50)) {
    const found = await obstacle().catch((error) => {
      if (error instanceof SlotwiseError && error.name !== 'UsageError') return error.message;
      throw error;
    });
    if (found === undefined) return;
    if (performance.now() > deadline) throw new TimeoutError(`Waited ${timeout} ms for ${goal}: ${found}`, 'unknown');
    await sleep(pause);
  }
}
