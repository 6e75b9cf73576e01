import { keys } from './keys.js';

const BUY = `
if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then return 0 end
redis.call('DECRBY', KEYS[1], ARGV[1])
redis.call('HSET', KEYS[2], 'quantity', ARGV[1])
return 1`;

export class Shop {
  constructor(redis) {
    this.redis = redis;
    redis.defineCommand('buy', { numberOfKeys: 2, lua: BUY });
  }

  async restock(sku, quantity) {
    await this.redis.set(keys.stock(sku), quantity, 'NX');
  }

  /** Takes the stock and writes the order, both or neither. */
  async order(sku, orderId, quantity) {
    return (await this.redis.buy(keys.stock(sku), keys.order(sku, orderId), quantity)) === 1;
  }

  async pay(sku, orderId) {
    await this.redis.multi().hset(keys.order(sku, orderId), 'paid', 1).incr(keys.sold(sku)).exec();
  }

  async product(sku) {
    const [stock, sold] = await this.redis.mget(keys.stock(sku), keys.sold(sku));
    return { stock: Number(stock), sold: Number(sold) };
  }
}
