import { type Client, defineSaga, script } from 'slotwise';
import { balance, type Order, order, PREFIX, stock } from './keys.js';
import { deduct } from './stock.js';
import { debit, describe } from './transfer.js';

const restock = script(`
  redis.call('DEL', KEYS[2])
  redis.call('INCRBY', KEYS[1], ARGV[1])`);

const checkout = defineSaga(
  `${PREFIX}-checkout`,
  (cart: { id: string; user: string; items: Order[]; total: number }) => [
    ...cart.items.map((item) => ({
      keys: [stock({ sku: item.sku }), order({ sku: item.sku, id: cart.id })],
      args: [item.quantity, JSON.stringify(item)],
      run: deduct,
      undo: restock,
    })),
    { keys: [balance({ user: cart.user })], args: [cart.total], run: debit },
  ],
);

export async function showCheckout(redis: Client): Promise<void> {
  console.log('\nA checkout of three products: if one is sold out, the others go back');
  const items = [2001, 2002, 2003].map((sku) => ({ sku, quantity: 2 }));
  const stocks = items.map(({ sku }) => stock({ sku }));
  await redis.mset(stocks.map((key, at) => [key, at < 2 ? 10 : 3] as const));
  await redis.set(balance({ user: 'cy' }), 100);
  for (const id of ['c1', 'c2']) {
    const result = await checkout.run(redis, id, { id, user: 'cy', items, total: 60 });
    const [left, money] = await Promise.all([redis.mget(stocks), redis.get(balance({ user: 'cy' }))]);
    console.log(`  ${id}: ${describe(result)}; stock ${left.join(', ')}; balance ${money}`);
  }
}
