import { type Client, ReplyError, script } from 'slotwise';
import { order, stock } from './keys.js';

/** KEYS: the stock and the order. ARGV: the quantity and the order's value. */
export const deduct = script<number>(`
  if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then
    return redis.error_reply('SOLDOUT not enough in stock')
  end
  redis.call('SET', KEYS[2], ARGV[2])
  return redis.call('DECRBY', KEYS[1], ARGV[1])`);

export async function showDeduction(redis: Client): Promise<void> {
  console.log('\nOne product: stock and order share a tag, so one script changes both');
  const sku = 1001;
  const quantity = 3;
  await redis.set(stock({ sku }), 5);
  for (const id of ['first', 'second']) {
    try {
      const keys = [stock({ sku }), order({ sku, id })];
      const left = await redis.run(deduct, keys, [quantity, JSON.stringify({ sku, quantity })]);
      console.log(`  ${id} order of ${quantity}: accepted, ${left} left`);
    } catch (error) {
      if (!(error instanceof ReplyError && error.code === 'SOLDOUT')) throw error;
      console.log(`  ${id} order of ${quantity}: ${error.message}`);
    }
  }
}
