import { page } from './log.js';
import { RetryingSender } from './retrying-sender.js';
import type { SagaClient } from './saga-client.js';

/** The entries of one slot's index that start with a prefix. A read that fails is tried again for `timeout`. */
export async function* indexPages(
  client: SagaClient,
  slot: number,
  prefix: string,
  size: number,
  timeout: number,
): AsyncGenerator<string[]> {
  const sender = new RetryingSender(client, { replicas: 0, timeout });
  for (let after = prefix; ; ) {
    const entries = await sender.send(slot, (redis) => page(redis, slot, prefix, after, size));
    yield entries;
    if (entries.length < size) return;
    after = entries.at(-1) as string;
  }
}
