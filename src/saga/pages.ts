import { Courier } from './courier.js';
import type { Link } from './link.js';
import { page } from './log.js';

/** The entries of one slot's index that start with a prefix. A read that fails is tried again for `timeout`. */
export async function* pages(
  link: Link,
  slot: number,
  prefix: string,
  size: number,
  timeout: number,
): AsyncGenerator<string[]> {
  const courier = new Courier(link, { replicas: 0, timeout });
  for (let after = prefix; ; ) {
    const entries = await courier.deliver(slot, (redis) => page(redis, slot, prefix, after, size));
    yield entries;
    if (entries.length < size) return;
    after = entries.at(-1) as string;
  }
}
