import type { Client } from '../../client/client.js';
import { BatchError } from '../../errors.js';
import type { ErrorReply } from '../../resp/reply.js';
import type { Source } from '../source.js';
import { Link, scan } from './link.js';
import type { Argv, Name } from './side.js';

/** The deployment that is copied to. What a node refuses goes through the client, so slots may move meanwhile. */
export class Target extends Link {
  readonly redis: Client<true>;

  constructor(deployment: Source, client: Client) {
    super(deployment);
    this.redis = client.with({ binary: true });
  }

  override call<T>(_key: Name, [command, ...args]: Argv): Promise<T> {
    return this.redis.call<T>(command, args);
  }

  /** Runs all the commands, and throws the error of the first that fails. */
  async run(commands: readonly Argv[]): Promise<void> {
    try {
      await this.redis.pipeline((batch) => {
        for (const [command, ...args] of commands) batch.call(command, args);
      });
    } catch (error) {
      throw error instanceof BatchError ? error.cause : error;
    }
  }

  /** Every key, some perhaps twice. The client's own scan would remember them all so as not to repeat any. */
  async *pages(): AsyncGenerator<Name[]> {
    for (const node of this.nodes) yield* scan(node, () => ['COUNT', 1000]);
  }

  protected override recover(
    _error: ErrorReply,
    [command = '', ...args]: readonly string[],
    key: Name,
  ): Promise<unknown> {
    return this.redis.call(command, args, key);
  }
}
