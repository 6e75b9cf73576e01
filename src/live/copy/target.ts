import type { Client } from '../../client/client.js';
import type { NodeInfo } from '../../client/nodes.js';
import { BatchError, type BatchResult } from '../../errors.js';
import { type Bytes, textOrBytes } from '../../resp/text.js';
import type { Source } from '../source.js';
import { type Argv, expiresFields, type Name, type Side } from './side.js';

/** The deployment that is copied to. The client routes, so it may be resharded or fail over meanwhile. */
export class Target implements Side {
  readonly denied = new Set<string>();

  readonly redis: Client<true>;
  readonly hasFieldExpiry: boolean;

  constructor(
    client: Client,
    readonly deployment: Source,
  ) {
    this.redis = client.with({ binary: true });
    this.hasFieldExpiry = expiresFields(deployment);
  }

  get primaries(): NodeInfo<Buffer>[] {
    return this.redis.nodes().filter(({ role }) => role === 'primary');
  }

  call<T>(_key: Name, [command, ...args]: Argv): Promise<T> {
    return this.redis.call<T>(command, args);
  }

  async each<T>([command, ...args]: Argv, keys: readonly Name[]): Promise<T[]> {
    try {
      return (await this.redis.pipeline((batch) => keys.map((key) => batch.call(command, args, key)))) as T[];
    } catch (error) {
      throw error instanceof BatchError ? error.cause : error;
    }
  }

  expiries(keys: readonly Name[]): Promise<number[]> {
    return this.each<number>(['PEXPIRETIME'], keys);
  }

  /** Runs all the commands, and gives what became of each. */
  async attempt(commands: readonly Argv[]): Promise<readonly BatchResult[]> {
    try {
      const values = await this.redis.pipeline((batch) => commands.map((argv) => batch.call(...argv)));
      return values.map((value) => ({ value }));
    } catch (error) {
      if (error instanceof BatchError) return error.results;
      throw error;
    }
  }

  /** Runs all the commands, and throws the first one's error that fails. */
  async run(commands: readonly Argv[]): Promise<void> {
    const failed = (await this.attempt(commands)).find(({ error }) => error !== undefined);
    if (failed !== undefined) throw failed.error;
  }

  /** Every key, some perhaps twice. The client's own scan would remember them all so as not to repeat any. */
  async *pages(): AsyncGenerator<Name[]> {
    for (const node of this.primaries) {
      let cursor = '0';
      do {
        const [next, keys] = await node.call<[Buffer, Bytes[]]>('SCAN', cursor, 'COUNT', 1000);
        cursor = String(next);
        yield keys.map((key) => textOrBytes(key, 0, key.length));
      } while (cursor !== '0');
    }
  }
}
