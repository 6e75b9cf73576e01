import type { Batch, Fields } from '../driver.js';

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** Text as it comes from a socket or a file. V8 keeps joined strings as ropes, which the first client would pay for. */
export const flat = (text: string): string => Buffer.from(text).toString();

export const keyNames = (count: number, prefix = 'key'): string[] => times(count, (i) => flat(`${prefix}:${i}`));

/** Makes a different value for each index, so that a reply to the wrong call is noticed. */
export type Values = (index: number) => string | Buffer;

export const text =
  (length: number, filler = 'abcdefghij') =>
  (index: number): string =>
    flat(`${index}:`.padEnd(length, filler));

export const bytes =
  (length: number) =>
  (index: number): Buffer =>
    Buffer.alloc(length, Buffer.of(0xff, index, index >> 8, 0, 13, 10));

/** Enough batches of `size` keys to reach all shards. With `tagged`, each batch lies in one slot. */
export function batches(size: number, tagged: boolean): Batch[] {
  return times(Math.ceil(3000 / size), (batch) => {
    const keys = keyNames(size, tagged ? `key:{${batch}}` : `key:${batch}`);
    const pairs = keys.map((key, i): [string, string] => [key, text(64)(batch * size + i)]);
    return { keys, pairs, record: Object.fromEntries(pairs) };
  });
}

export function fields(count: number, owner: number): Fields {
  const pairs = times(count, (i): [string, string] => [flat(`field-${i}`), flat(`value-${owner}-${i}`)]);
  return { pairs, record: Object.fromEntries(pairs), flat: pairs.flat() };
}

export function order(id: number): object {
  const items = times(3, (i) => ({ sku: 1000 + id + i, quantity: i + 1, price: 19.9 }));
  return { id, customer: `customer-${id}`, status: 'paid', placedAt: '2025-03-01T12:00:00Z', items };
}
