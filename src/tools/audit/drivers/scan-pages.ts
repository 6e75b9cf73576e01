/** One reply to SCAN has the keys of one node, and ioredis takes a pipeline whose keys are on one node. */
import { innermostLoop, type Loop, loopsOf } from '../evaluate/env.js';
import { itemsOf } from '../evaluate/lists.js';
import { type Call, force, type Item, type TracedValue } from '../evaluate/values.js';

/** For the key that stands for those of a reply, the loop that asks for one page in each turn. */
const pages = new WeakMap<TracedValue, Loop>();

export function notePage(keys: TracedValue, { env }: Call): void {
  const loop = innermostLoop(env);
  if (loop) for (const { value } of itemsOf(keys)) pages.set(value, loop);
}

/** Whether a batch is opened for each page, and has that page's keys as they came, and no others. */
export function isOfOnePage(keys: readonly Item[], opened: Call): boolean {
  const [key, other] = new Set(keys.map(({ value }) => force(value)));
  const loop = key && !other ? pages.get(key) : undefined;
  return (
    loop !== undefined &&
    opened.env.regions.includes(loop) &&
    keys.every(({ regions }) => !loopsOf(regions).includes(loop))
  );
}
