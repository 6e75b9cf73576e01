import type { Client } from '../client/client.js';
import type { Argument } from '../commands/group.js';
import { type Script, script } from '../operations/script.js';

/** The chained transaction of node-redis, as far as the limiter uses it. */
class Chain {
  private readonly commands: [string, ...Argument[]][] = [];

  constructor(private readonly redis: Client) {}

  get(key: string): this {
    return this.add('GET', key);
  }

  pTTL(key: string): this {
    return this.add('PTTL', key);
  }

  incrBy(key: string, points: number): this {
    return this.add('INCRBY', key, points);
  }

  set(key: string, points: number, options?: { EX: number }): this {
    return this.add('SET', key, points, ...(options === undefined ? [] : ['EX', options.EX]));
  }

  exec(): Promise<unknown[]> {
    return this.redis.multi((tx) => this.commands.map((command) => tx.call(...command)));
  }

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
    async eval(source: string, call: { keys: string[]; arguments: string[] }): Promise<unknown> {
      const known = scripts.get(source) ?? script(source);
      scripts.set(source, known);
      return redis.run(known, call.keys, call.arguments);
    },
    del: (key: string): Promise<number> => redis.del(key),
    multi: (): Chain => new Chain(redis),
  };
  return { storeClient, useRedisPackage: true };
}
