import { type Client, slotOf } from 'slotwise';
import { order } from './keys.js';

const COUNT = 500;

async function timed(label: string, work: () => Promise<unknown>): Promise<void> {
  const start = performance.now();
  await work();
  console.log(`  ${label.padEnd(14)} ${(performance.now() - start).toFixed(1).padStart(7)} ms`);
}

export async function showBatches(redis: Client): Promise<void> {
  const orders = Array.from({ length: COUNT }, (_, id) => [order({ sku: id, id }), { sku: id, quantity: 1 }] as const);
  const keys = orders.map(([key]) => key);

  console.log(`\nWriting and reading ${COUNT} orders`);
  await timed('one at a time', async () => {
    for (const [key, value] of orders) await redis.set(key, value);
    for (const key of keys) await redis.get(key);
  });
  await timed('as a batch', async () => {
    await redis.mset(orders);
    await redis.mget(keys);
  });

  console.log('\nWhere they are');
  const slots = keys.map(slotOf);
  for (const node of redis.nodes().filter(({ role }) => role === 'primary')) {
    const held = slots.filter((slot) => node.slots.some(([first, last]) => first <= slot && slot <= last));
    console.log(`  ${node.address}  ${held.length} orders`);
  }
}
