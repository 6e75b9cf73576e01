import { getOrCreate } from '../base/maps.js';
import type { Client } from '../client/client.js';
import type { Argument } from '../commands/group.js';
import { type Script, script } from '../engine/script.js';
import { orCallback } from './callbacks.js';

/** The chained transaction of node-redis, as far as the limiter uses it. Version 2 spells it in lower case. */
class Chain {
  private readonly commands: [string, ...Argument[]][] = [];

  constructor(private readonly redis: Client) {}

  get(key: string): this {
    return this.add('GET', key);
  }

  pTTL(key: string): this {
    return this.add('PTTL', key);
  }

  pttl(key: string): this {
    return this.pTTL(key);
  }

  pExpire(key: string, milliseconds: number): this {
    return this.add('PEXPIRE', key, milliseconds);
  }

  incrBy(key: string, points: number): this {
    return this.add('INCRBY', key, points);
  }

  incrby(key: string, points: number): this {
    return this.incrBy(key, points);
  }

  set(key: string, points: number, options?: 'EX' | { EX: number }, ex?: number): this {
    const seconds = options === 'EX' ? ex : options?.EX;
    return this.add('SET', key, points, ...(seconds === undefined ? [] : ['EX', seconds]));
  }

  readonly exec = orCallback(
    (): Promise<unknown[]> => this.redis.multi((tx) => this.commands.map((command) => tx.call(...command))),
  );

  private add(...command: [string, ...Argument[]]): this {
    this.commands.push(command);
    return this;
  }
}

/** The `storeClient` and `useRedisPackage` options for rate-limiter-flexible's `RateLimiterRedis`. */
export function rateLimiterFlexibleOptions(client: Client<boolean>): { storeClient: object; useRedisPackage: true } {
  const redis = client.with({ binary: false, readFrom: 'primary' });
  const scripts = new Map<string, Script>();
  const storeClient = {
    // Version 2 passes the number of keys, the keys and the arguments, as the server takes them.
    eval: orCallback(
      async (source: string, call: { keys: string[]; arguments: string[] } | number, ...rest: string[]) => {
        const known = getOrCreate(scripts, source, script);
        return typeof call === 'number'
          ? redis.run(known, rest.slice(0, call), rest.slice(call))
          : redis.run(known, call.keys, call.arguments);
      },
    ),
    del: orCallback((key: string): Promise<number> => redis.del(key)),
    multi: (): Chain => new Chain(redis),
  };
  return { storeClient, useRedisPackage: true };
}
