import { randomInt } from 'node:crypto';
import { defineKey, json, number } from 'slotwise';

export interface Order {
  sku: number;
  quantity: number;
}

/** New for each run, so that the example never touches a key that it did not make. */
export const PREFIX = `slotwise-shop-${String.fromCharCode(...Array.from({ length: 8 }, () => randomInt(97, 123)))}`;

// {sku} is the hash tag. A product's stock and orders share a slot, and different products spread over all slots.
export const stock = defineKey(`${PREFIX}:stock:{sku}`, 'string', number());
export const order = defineKey(`${PREFIX}:order:{sku}:<id>`, 'string', json<Order>());
export const balance = defineKey(`${PREFIX}:balance:{user}`, 'string', number());
