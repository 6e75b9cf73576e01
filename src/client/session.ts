import type { View } from '../cluster/settings.js';
import type { Argument, Shape } from '../commands/group.js';
import type { Engine } from '../engine/engine.js';
import { prepare } from '../engine/prepare.js';
import type { Script } from '../engine/script.js';
import type { Replies } from '../engine/selection.js';
import type { Attempt } from '../engine/watch.js';
import { Batch, type Selection } from './batch.js';
import { CommandSet } from './command-set.js';

/** What the callback of `watch` works with: reads of the watched slot, and then one `multi`. */
export class WatchSession<Binary extends boolean = false> extends CommandSet<{ queued: false; binary: Binary }> {
  protected override readonly binary: boolean;
  readonly #engine: Engine;
  readonly #view: View;
  readonly #attempt: Attempt;

  /** @internal */
  constructor(engine: Engine, view: View, attempt: Attempt) {
    super();
    this.binary = view.binary;
    this.#engine = engine;
    this.#view = view;
    this.#attempt = attempt;
  }

  /** Commits, unless a watched key has changed. Then it rejects, and `watch` runs its callback again. */
  async multi<const S extends Selection>(queue: (tx: Batch<Binary>) => S): Promise<Replies<S>> {
    return (await this.#attempt.multi(Batch.fill(this.#engine, this.#view, 'multi', queue))) as Replies<S>;
  }

  protected override send<T>(argv: Argument[], shape?: Shape, script?: Script): Promise<T> {
    return this.#attempt.read(prepare(this.#engine, this.#view, argv, shape, script)) as Promise<T>;
  }
}
