import { createHash } from 'node:crypto';
import type { Client } from '../client/client.js';
import { type Script, script } from '../operations/script.js';

type Reply = number | string | (number | string)[];

/** The options for rate-limit-redis's `RedisStore`. Its scripts go through `run`, so no node ever lacks them. */
export function rateLimitRedisOptions(client: Client<boolean>): { sendCommand(...argv: string[]): Promise<Reply> } {
  const redis = client.with({ binary: false, readFrom: 'primary' });
  const scripts = new Map<string, Script<Reply>>();
  return {
    async sendCommand(command = '', ...args) {
      const [first = '', second = '', ...rest] = args;
      if (command === 'SCRIPT' && first === 'LOAD') {
        const sha = createHash('sha1').update(second).digest('hex');
        scripts.set(sha, script(second));
        return sha;
      }
      const known = command === 'EVALSHA' ? scripts.get(first) : undefined;
      if (known === undefined) return redis.call<Reply>(command, args);
      return redis.run(known, rest.slice(0, Number(second)), rest.slice(Number(second)));
    },
  };
}
