import type { Argument, Shape } from '../commands/group.js';
import type { HeldConnection } from '../engine/engine.js';
import type { Script } from '../engine/script.js';
import { Batch, type Replies, type Selection } from './batch.js';
import { CommandSet } from './command-set.js';

/** What the callback of `watch` works with: reads of the watched slot, and then one `multi`. */
export class WatchSession<Binary extends boolean = false> extends CommandSet<{ queued: false; binary: Binary }> {
  readonly #connection: HeldConnection;

  /** @internal */
  constructor(
    connection: HeldConnection,
    protected override readonly binary: boolean,
  ) {
    super();
    this.#connection = connection;
  }

  /** Commits, unless a watched key has changed. Then it rejects, and `watch` runs its callback again. */
  async multi<const S extends Selection>(queue: (tx: Batch<Binary>) => S): Promise<Replies<S>> {
    return (await this.#connection.commit((list) => Batch.fill(list, this.binary, 'multi', queue))) as Replies<S>;
  }

  protected override send<T>(argv: Argument[], shape?: Shape, script?: Script): Promise<T> {
    return this.#connection.read(argv, shape, script) as Promise<T>;
  }
}
