import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalCluster } from '../../src/dev/index.js';

/** Thaws and restarts every node, and waits until the cluster has settled. */
export async function heal(cluster: LocalCluster) {
  for (const node of cluster.nodes) {
    if (node.state === 'frozen') node.thaw();
    if (node.state === 'stopped') await node.restart();
  }
  await cluster.ready();
}

/** Blocks the event loop. */
export function stall(milliseconds: number) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** Runs each step again and again, with a pause between. The result stops them, and waits for those under way. */
export function repeat(pause: number, ...steps: (() => unknown)[]) {
  let running = true;
  const loops = steps.map(async (step) => {
    for (; running; await sleep(pause)) await step();
  });
  return async () => {
    running = false;
    // A call that hangs shows in the history.
    await Promise.race([Promise.all(loops), sleep(40_000, undefined, { ref: false })]);
  };
}

/** Gives whole numbers below a bound, the same ones for the same seed. */
export function seeded(seed: number) {
  let state = seed;
  return (bound: number) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}
