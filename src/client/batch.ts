import { type SlotwiseError, UsageError } from '../base/errors.js';
import type { Call } from '../cluster/call.js';
import type { View } from '../cluster/settings.js';
import { type Argument, Queued, type Result, type Shape } from '../commands/group.js';
import type { Engine } from '../engine/engine.js';
import { prepare } from '../engine/prepare.js';
import { CHUNK, patientView } from '../engine/results.js';
import type { Script } from '../engine/script.js';
import { type Queueing, selectedBy } from '../engine/selection.js';
import { CommandSet } from './command-set.js';

/** What the callback of `pipeline` or `multi` returns: queued commands whose replies are wanted. */
// biome-ignore lint/suspicious/noConfusingVoidType: a callback that only queues commands has the return type void
export type Selection = readonly Queued<unknown>[] | readonly [] | void;

/** The object that the callback of `pipeline` or `multi` queues its commands on. */
export class Batch<Binary extends boolean = false> extends CommandSet<{ queued: true; binary: Binary }> {
  protected override readonly binary: boolean;
  #calls: Call[] | undefined = [];
  readonly #engine: Engine;
  #view: View;

  private constructor(engine: Engine, view: View) {
    super();
    this.binary = view.binary;
    this.#engine = engine;
    this.#view = view;
  }

  /** @internal Runs the callback. If that throws, as it does for a refused command, nothing is sent. */
  static fill<Binary extends boolean>(
    engine: Engine,
    view: View,
    method: string,
    callback: (batch: Batch<Binary>) => unknown,
  ): Queueing {
    if (typeof callback !== 'function')
      throw new UsageError(`${method}() takes a callback: ${method}((b) => [b.get(key)]).`);
    const batch = new Batch<Binary>(engine, view);
    const calls = batch.#calls as Call[];
    try {
      return { calls, selected: selectedBy(callback(batch), batch, method) };
    } finally {
      batch.#calls = undefined;
    }
  }

  protected override send<T>(
    argv: Argument[],
    shape?: Shape,
    script?: Script,
  ): Result<{ queued: true; binary: Binary }, T> {
    const calls = this.#calls;
    if (calls === undefined)
      throw new UsageError('The callback of this batch has returned, so no command can join it.');
    if (calls.length === CHUNK) this.#view = patientView(this.#view);
    return new Queued<T>(this, calls.push(prepare(this.#engine, this.#view, argv, shape, script)) - 1);
  }

  protected override refuse(error: SlotwiseError): never {
    throw error;
  }
}
