// Run by hand now and then, so live traffic seldom shows these calls. The audit does.
import { Redis } from 'ioredis';
import { keys } from './keys.js';

const redis = new Redis(process.env.REDIS_URL ?? 'redis://127.0.0.1:6379');
const skus = process.argv.slice(2);

const orders = await redis.keys('order:*');
console.log(`${orders.length} orders`);

for (const sku of skus) {
  console.log(`${sku}: ${await redis.get(keys.sold(sku))} sold`);
}

const pipeline = redis.pipeline();
for (const sku of skus) pipeline.get(keys.stock(sku));
console.log('stock:', await pipeline.exec());

redis.disconnect();
