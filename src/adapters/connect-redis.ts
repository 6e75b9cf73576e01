import type { Client } from '../client/client.js';
import { escapeGlob } from '../protocol/keys/glob.js';
import { orCallback } from './callbacks.js';
import { keyPages } from './pages.js';

/** The part of node-redis that connect-redis uses from version 9 on. */
export interface SessionClient {
  get(key: string): Promise<string | null>;
  mGet(keys: string[]): Promise<(string | null)[]>;
  set(key: string, value: string, options?: { expiration?: { value: number } }): Promise<unknown>;
  expire(key: string, seconds: number): Promise<number>;
  del(keys: string[]): Promise<number>;
  scanIterator(options: { MATCH: string }): AsyncIterable<string[]>;
}

type SetArguments = [key: string, value: string, options?: 'EX' | { expiration?: { value: number } }, seconds?: number];
type ScanArguments = [cursor: unknown, match: 'MATCH', pattern: string];

/** The `client` for connect-redis's `RedisStore`. */
export function connectRedisClient(client: Client<boolean>): SessionClient {
  // A replica could answer with the session as it was before a login or a logout.
  const redis = client.with({ binary: false, readFrom: 'primary' });
  // The store puts a star after its prefix without escaping that.
  const pagesOf = (pattern: string): AsyncIterable<string[]> => keyPages(redis, `${escapeGlob(pattern.slice(0, -1))}*`);
  const mget = orCallback((keys: string[]) => redis.mget(keys));

  // Versions 5 and 6 pass the arguments of `set` and `scan` in one array.
  const sessions = {
    get: orCallback((key: string) => redis.get(key)),
    mget,
    mGet: mget,
    set: orCallback((...args: SetArguments | [SetArguments]) => {
      const [key, value, options, ex] = args.flat() as SetArguments;
      const seconds = options === 'EX' ? ex : options?.expiration?.value;
      return redis.set(key, value, seconds === undefined ? {} : { ex: Math.ceil(seconds) });
    }),
    expire: orCallback((key: string, seconds: number) => redis.expire(key, Math.ceil(seconds))),
    del: orCallback((keys: string | string[]) => redis.del([keys].flat())),
    // The store gathers every key before it uses any, so one page will do.
    scan: orCallback(async (...args: ScanArguments | [ScanArguments]) => {
      const [, , pattern] = args.flat() as ScanArguments;
      const keys: string[] = [];
      for await (const page of pagesOf(pattern)) keys.push(...page);
      return ['0', keys];
    }),
    scanIterator: ({ MATCH }: { MATCH: string }) => pagesOf(MATCH),
  };

  // Versions 7 and 8 would call `scanIterator` just as 9 does, but expect single keys where 9 expects pages. Only they
  // ask whether it is there, and use `scan` if it is not.
  return new Proxy(sessions, { has: (target, name) => name !== 'scanIterator' && name in target });
}
