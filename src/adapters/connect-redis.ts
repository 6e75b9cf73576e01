import type { Client } from '../client/client.js';
import { escapeGlob } from '../keys/glob.js';
import { keyPages } from './pages.js';

/** The part of node-redis that connect-redis uses. */
export interface SessionClient {
  get(key: string): Promise<string | null>;
  mGet(keys: string[]): Promise<(string | null)[]>;
  set(key: string, value: string, options?: { expiration?: { value: number } }): Promise<unknown>;
  expire(key: string, seconds: number): Promise<number>;
  del(keys: string[]): Promise<number>;
  scanIterator(options: { MATCH: string }): AsyncIterable<string[]>;
}

/** The `client` for connect-redis's `RedisStore`. */
export function connectRedisClient(client: Client<boolean>): SessionClient {
  // A replica could answer with the session as it was before a login or a logout.
  const redis = client.with({ binary: false, readFrom: 'primary' });
  return {
    get: (key) => redis.get(key),
    mGet: (keys) => redis.mget(keys),
    set: (key, value, { expiration } = {}) =>
      redis.set(key, value, expiration ? { ex: Math.ceil(expiration.value) } : {}),
    expire: (key, seconds) => redis.expire(key, Math.ceil(seconds)),
    del: (keys) => redis.del(keys),
    // The store puts a star after its prefix without escaping that.
    scanIterator: ({ MATCH }) => keyPages(redis, `${escapeGlob(MATCH.slice(0, -1))}*`),
  };
}
