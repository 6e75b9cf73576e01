import { createCache } from 'cache-manager';
import { RedisStore as SessionStore } from 'connect-redis';
import express from 'express';
import { rateLimit } from 'express-rate-limit';
import session from 'express-session';
import Keyv from 'keyv';
import { RedisStore as LimitStore } from 'rate-limit-redis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { expect, it } from 'vitest';
import {
  connectRedisClient,
  KeyvStore,
  rateLimiterFlexibleOptions,
  rateLimitRedisOptions,
} from '../../src/adapters/index.js';
import { collect, connectForTest, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { disturb, serve } from './support.js';

const cluster = useCluster({ nodeTimeout: 5000 });
const open = () => connectForTest(cluster.url, { timeout: 20_000 });

it('serves Keyv and cache-manager, and clears one namespace only', async () => {
  const redis = await open();
  const [keyv, other] = ['a*', 'ab'].map(
    (namespace) => new Keyv({ store: new KeyvStore(redis), namespace, throwOnErrors: true }),
  ) as [Keyv, Keyv];
  await keyv.setMany(range(50).map((i) => ({ key: `k${i}`, value: { i }, ttl: 60_000.5 })));
  await other.set('k1', 'kept');
  await disturb(cluster, 'a*::a*:k1');
  expect(await keyv.getMany(['k1', 'none', 'k49'])).toEqual([{ i: 1 }, undefined, { i: 49 }]);
  expect(await redis.pttl('a*::a*:k1')).toBeGreaterThan(0);
  expect([await keyv.delete('k0'), await keyv.has('k0'), await keyv.has('k1')]).toEqual([true, false, true]);
  expect(await collect(keyv.iterator?.(undefined) as AsyncIterable<unknown>)).toHaveLength(49);

  const cache = createCache({ stores: [keyv] });
  expect([await cache.wrap('w', () => 1), await cache.wrap('w', () => 2)]).toEqual([1, 1]);
  await cache.clear();
  expect([await keyv.get('k1'), await other.get('k1')]).toEqual([undefined, 'kept']);
});

it('keeps express sessions through connect-redis', async () => {
  const store = new SessionStore({ client: connectRedisClient(await open()), prefix: 's[1]:' });
  const app = express().use(session({ store, secret: 'test', resave: false, saveUninitialized: false }));
  const url = await serve(
    app.get('/', (request, response) => {
      const data = request.session as unknown as { visits?: number };
      data.visits = (data.visits ?? 0) + 1;
      response.json({ id: request.sessionID, visits: data.visits });
    }),
  );
  const first = await fetch(url);
  const { id } = await first.json();
  await disturb(cluster, `s[1]:${id}`);
  expect(await (await fetch(url, { headers: { cookie: first.headers.get('set-cookie') ?? '' } })).json()).toEqual({
    id,
    visits: 2,
  });
  for (const _ of range(9)) await (await fetch(url)).json();
  expect(await store.all()).toHaveLength(10);
  await store.clear();
  expect(await store.length()).toBe(0);
});

it('limits requests through rate-limit-redis', async () => {
  const store = new LimitStore(rateLimitRedisOptions(await open()));
  const app = express().use(rateLimit({ store, limit: 2, windowMs: 600_000, keyGenerator: () => 'user' }));
  const url = await serve(app.get('/', (_, response) => response.end()));
  const status = async () => (await fetch(url)).status;
  expect(await status()).toBe(200);
  await disturb(cluster, 'rl:user');
  expect([await status(), await status()]).toEqual([200, 429]);
  expect(await store.get('user')).toMatchObject({ totalHits: 3 });
  await store.resetKey('user');
  expect(await status()).toBe(200);
});

it('counts points through rate-limiter-flexible', async () => {
  const options = rateLimiterFlexibleOptions(await open());
  const limiter = new RateLimiterRedis({ ...options, points: 3, duration: 600 });
  await limiter.consume('user', 2);
  await disturb(cluster, 'rlflx:user');
  await expect(limiter.consume('user', 2)).rejects.toMatchObject({ consumedPoints: 4 });
  await limiter.block('blocked', 600);
  expect(await limiter.get('blocked')).toMatchObject({ remainingPoints: 0 });
  expect([await limiter.delete('user'), await limiter.get('user')]).toEqual([true, null]);
  expect(await new RateLimiterRedis({ ...options, points: 3, duration: 0 }).consume('ever')).toMatchObject({
    msBeforeNext: -1,
  });
});
