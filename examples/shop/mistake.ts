import { type Client, CrossSlotError } from 'slotwise';
import { PREFIX } from './keys.js';

export async function showMistake(redis: Client): Promise<void> {
  console.log('\nA mistake: one transaction on keys without a shared tag');
  try {
    await redis.multi((tx) => [tx.decr(`${PREFIX}:stock:1001`), tx.incr(`${PREFIX}:order:1001`)]);
  } catch (error) {
    if (!(error instanceof CrossSlotError)) throw error;
    console.log(String(error).replace(/^/gm, '  '));
  }
}
