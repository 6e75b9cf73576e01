// Only compiled, never run.
import * as v from 'valibot';
import { z } from 'zod';
import { bytes, type Client, defineKey, json, type Key, number, type TypedKey, text } from '../../src/index.js';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `is<T>()(value)` compiles only if the value's type is exactly `T`. */
declare function is<Wanted>(): <Got>(value: Got, ...mismatch: Same<Got, Wanted> extends true ? [] : [never]) => void;

interface Order {
  sku: string;
  paid: boolean;
}

interface Profile {
  name: string;
  age: number;
}

declare const profile: Profile;
declare const redis: Client;
declare const value: Order;
declare const maybe: boolean;
const binary = redis.with({ binary: true });

const orders = defineKey('mall:order:{sku}:<orderId>', 'string', json<Order>(), { ex: 60 });
const order = orders({ sku: 1001, orderId: 'a' });
const stock = defineKey('mall:stock:{sku}', 'string', { maxBytes: 9 })({ sku: 1n });
const count = defineKey('mall:count', 'string', number())();
const blob = defineKey('mall:blob', 'string', bytes())();
const hash = defineKey('mall:hash', 'hash', json<Order>())();
const list = defineKey('mall:list', 'list', json<Order>())();
const rows = defineKey('mall:rows', 'list', json<number[]>())();
const set = defineKey('mall:set', 'set', text<'a' | 'b'>())();
const zset = defineKey('mall:zset', 'zset', json<Order>())();
const stream = defineKey('mall:stream', 'stream', json<Order>())();

// Families
[order, stock, hash, rows, set] satisfies TypedKey[];
[order, 'a', Buffer.from('a')] satisfies Key[];
is<{ sku: string; orderId: string } | undefined>()(orders.parse('a'));
redis.scan({ match: orders });
const pages = defineKey('page:{site}:<url...>', 'string');
is<{ site: string; url: string } | undefined>()(pages.parse(pages({ site: 1, url: 'a:b' })));
is<{ n: number } | null>()(await redis.get(defineKey('z', 'string', json({ schema: z.object({ n: z.number() }) }))()));
is<{ n: number } | null>()(await redis.get(defineKey('v', 'string', json({ schema: v.object({ n: v.number() }) }))()));
is<unknown>()(await redis.get(defineKey('u', 'string', json())()));
json<Order>({ version: 2, upgrade: (old: { sku: string }) => ({ ...old, paid: false }) });
// @ts-expect-error a part is missing
orders({ sku: 1 });
// @ts-expect-error a part is misspelt
orders({ sku: 1, orderId: 1, orderID: 1 });
// @ts-expect-error an id is not an object
orders({ sku: {}, orderId: 1 });
// @ts-expect-error no such kind
defineKey('a', 'json');
// @ts-expect-error the upgrade gives another shape
json<Order>({ version: 2, upgrade: () => ({ sku: 1 }) });
// @ts-expect-error the schema gives another shape
json<Order>({ schema: z.string() });

// Values
is<string | null>()(await redis.get('a'));
is<Buffer | null>()(await binary.get('a'));
is<string | null>()(await redis.get(stock));
is<Buffer | null>()(await binary.get(stock));
is<Order | null>()(await redis.get(order));
is<Order | null>()(await binary.get(order));
is<Buffer | null>()(await redis.get(blob));
is<[Order | null, number | null, string | null]>()(await redis.mget([order, count, 'a']));
is<(Order | null)[]>()(await redis.mget([1, 2].map((orderId) => orders({ sku: 1, orderId }))));
is<(string | null)[]>()(await redis.mget([] as string[]));
is<Record<string, Order>>()(await redis.hgetall(hash));
is<Record<string, Buffer>>()(await binary.hgetall('a'));
is<[key: string, value: Order] | null>()(await redis.blpop([list], 1));
is<('a' | 'b')[]>()(await redis.smembers(set));
is<Order | undefined>()((await redis.xread([[stream, '0']]))[0]?.entries[0]?.fields.a);
is<[Order | null, number]>()(await redis.multi((tx) => [tx.get(order), tx.incr(count)]));
is<[Order[], Buffer | null]>()(await binary.pipeline((p) => [p.lrange(list, 0, -1), p.get('a')]));
await redis.set(stock, 10);
await redis.mset([
  [order, value],
  [count, 1],
  ['a', 'b'],
]);
await redis.mset([1, 2].map((orderId) => [orders({ sku: 1, orderId }), value] as const));
await redis.mset([1, 2].map((n) => [`a${n}`, n]));
await redis.mset({ a: 1, b: 'c' });
await redis.mset(new Map([[order, value]]));
await redis.hset(hash, { a: value });
await redis.hset('a', { n: 1, s: 's' });
await redis.hset('a', profile);
await redis.xadd('a', '*', profile);
// @ts-expect-error a boolean has no stored form
await redis.hset('a', value);
// @ts-expect-error fields and values go in pairs
await redis.hset('a', ['n', '1']);
await redis.rpush(list, [value]);
await redis.rpush(rows, [[1, 2]]);
await redis.zadd(zset, [[value, 1]]);
await redis.zadd('a', { a: 1 });
await redis.del([order, hash, 'a']);
await redis.lmove(list, list, 'LEFT', 'RIGHT');
await redis.rename(order, order);
// @ts-expect-error a hash command on a string
await redis.hgetall(order);
// @ts-expect-error a string command on a hash
await redis.get(hash);
// @ts-expect-error a string command on a hash, among others
await redis.mget([order, hash]);
// @ts-expect-error the same in a transaction
await redis.multi((tx) => [tx.lpop(set)]);
// @ts-expect-error a family is not a key
await redis.get(orders);
// @ts-expect-error the wrong value
await redis.set(order, { sku: 'a' });
// @ts-expect-error the wrong value
await redis.set(order, 'text');
// @ts-expect-error an object needs a codec
await redis.set(stock, value);
// @ts-expect-error each key has the other's value
await redis.mset([
  [order, 1],
  [count, value],
]);
// @ts-expect-error the wrong field value
await redis.hset(hash, 'a', 1);
// @ts-expect-error the wrong member
await redis.sadd(set, ['a', 'c']);
// @ts-expect-error an array would be taken for several values
await redis.rpush(rows, [1, 2]);
// @ts-expect-error JSON is no counter
await redis.incr(order);
// @ts-expect-error appending would break the JSON
await redis.append(order, 'a');
// @ts-expect-error the lists hold different values
await redis.lmove(list, rows, 'LEFT', 'RIGHT');
// @ts-expect-error the keys hold different kinds
await redis.rename(order, hash);

// Flags
is<'OK' | null>()(await redis.set('a', 1, { ex: 60, nx: maybe }));
is<Order | null>()(await redis.set(order, value, { get: true }));
is<Order | 'OK' | null>()(await redis.set(order, value, { get: maybe }));
is<number>()(await redis.incrby('a', 1));
is<bigint>()(await redis.incrby('a', 1n));
is<Order[]>()(await redis.zrange(zset, 0, -1));
is<[member: Order, score: number][]>()(await redis.zrange(zset, 0, -1, { withscores: true }));
is<string[]>()(await redis.zrange('a', '(1', '+inf', { byscore: true, limit: [0, 5], withscores: false }));
is<number[]>()(await redis.lpos('a', 'b', { count: 0 }));
is<number>()(await redis.sort('a', { store: 'b' }));
is<string>()(await redis.xadd('a', '*', { n: 1 }, { maxlen: 9, approximate: true }));
is<string[]>()(await redis.geosearch('a', { frommember: 'b', byradius: [1, 'km'] }));
is<number | undefined>()(
  (await redis.geosearch('a', { fromlonlat: [1, 2], bybox: [1, 1, 'm'], withdist: true }))[0]?.distance,
);
is<Record<string, string> | undefined>()((await redis.xreadgroup('g', 'c', { a: '>' }))[0]?.entries[0]?.fields);
is<Record<string, string> | null | undefined>()((await redis.xreadgroup('g', 'c', { a: '0' }))[0]?.entries[0]?.fields);
// @ts-expect-error a misspelt flag
await redis.set('a', 1, { ex: 60, NX: true });
// @ts-expect-error a misspelt flag
await redis.zrange('a', 0, -1, { rev: true, withScores: true });
// @ts-expect-error a flag of the wrong type
await redis.set('a', 1, { ex: '60' });
// @ts-expect-error several values go in an array
await redis.sadd('a', 'b', 'c');
