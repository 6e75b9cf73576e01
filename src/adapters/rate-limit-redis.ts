import { createHash } from 'node:crypto';
import { UsageError } from '../base/errors.js';
import { getOrCreate } from '../base/maps.js';
import type { Client } from '../client/client.js';
import { type Script, script } from '../engine/script.js';
import { nextTick } from '../transport/timers.js';

type Reply = number | string | (number | string)[];

/** The options for rate-limit-redis's `RedisStore`. Its scripts go through `run`, so no node ever lacks them. */
export function rateLimitRedisOptions(client: Client<boolean>): { sendCommand(...argv: string[]): Promise<Reply> } {
  const redis = client.with({ binary: false, readFrom: 'primary' });
  const scripts = new Map<string, Script<Reply>>();
  // Versions 3 to 5 answer any error by loading the script and sending the same call again, before the next tick.
  // That would count a request twice if only the reply was lost, so the repeat gets the first call's error.
  const failures = new Map<string, { error: unknown; loads: number }[]>();
  let loads = 0;

  function load(source: string): string {
    const sha = createHash('sha1').update(source).digest('hex');
    if (!scripts.has(sha)) scripts.set(sha, script(source));
    loads++;
    return sha;
  }

  async function runOnce(known: Script<Reply>, args: string[]): Promise<Reply> {
    const call = args.join(' ');
    const [, keyCount, ...rest] = args;
    const earlier = failures.get(call) ?? [];
    if (earlier[0] !== undefined && earlier[0].loads < loads) throw earlier.shift()?.error;
    try {
      return await redis.run(known, rest.slice(0, Number(keyCount)), rest.slice(Number(keyCount)));
    } catch (error) {
      getOrCreate(failures, call, () => []).push({ error, loads });
      nextTick(() => failures.delete(call));
      throw error;
    }
  }

  const options = {
    async sendCommand(command = '', ...args: string[]): Promise<Reply> {
      const [first = '', second = ''] = args;
      if (command === 'SCRIPT' && first === 'LOAD') return load(second);
      const known = command === 'EVALSHA' ? scripts.get(first) : undefined;
      return known === undefined ? redis.call<Reply>(command, args) : runOnce(known, args);
    },
    // Version 2 ignores `sendCommand`. Without a `client` it would count on whatever listens on localhost.
    client: { multi: refuseVersion2, del: refuseVersion2 },
  };
  return options;
}

function refuseVersion2(): never {
  throw new UsageError(
    'rate-limit-redis 2 and older take only a node-redis client. Upgrade rate-limit-redis to version 3 or later.',
  );
}
