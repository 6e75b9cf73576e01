// A small shop that takes a steady stream of orders, and prints how many it took when it stops.
//
//   node src/main.js [URL] [--seconds 30] [--rate 200] [--cluster]
//
// --cluster connects to a cluster. Ctrl-C finishes the order in hand.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Cluster, Redis } from 'ioredis';
import { Shop } from './shop.js';

const PRODUCTS = 200;
const FIRST_SKU = 1000;
const STOCK = 1_000_000;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seconds: { type: 'string', default: '30' },
    rate: { type: 'string', default: '200' },
    cluster: { type: 'boolean' },
  },
});
const url = positionals[0] ?? process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
const redis = options.cluster ? new Cluster([url]) : new Redis(url);
redis.on('error', (error) => {
  console.error(`Redis can't be reached: ${error.message}`);
  process.exit(1);
});
const shop = new Shop(redis);

let end = Date.now() + Number(options.seconds) * 1000;
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    end = 0;
  });
}

let orders = 0;
try {
  await Promise.all(Array.from({ length: PRODUCTS }, (_, index) => shop.restock(FIRST_SKU + index, STOCK)));
  console.error('The shop is open.');
  for (const start = Date.now(); Date.now() < end; ) {
    const sku = FIRST_SKU + randomInt(PRODUCTS);
    const orderId = start * 1000 + orders;
    await shop.product(sku);
    if (await shop.order(sku, orderId, 1)) {
      await shop.pay(sku, orderId);
      orders++;
    }
    await sleep(Math.max(0, start + (orders * 1000) / Number(options.rate) - Date.now()));
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  console.log(JSON.stringify({ orders }));
  redis.disconnect();
}
