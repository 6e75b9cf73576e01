import type { Encoder, Wire } from '../protocol/resp/encoder.js';
import type { ReplyForm } from '../protocol/resp/reply.js';
import { DirectRequest } from './direct-request.js';

/** Many commands, and where their replies go. An error is a reply like any other. */
export interface BulkCommands {
  readonly form: ReplyForm;
  /** The array may be the same one each time. */
  commandAt(index: number): readonly Wire[];
  readonly replies: unknown[];
}

/**
 * Those of them that go to one node. It stands in the connection's queue once for each, since an object and a promise
 * for each would double the time of a walk.
 */
export class BulkRequest extends DirectRequest {
  private sent = 0;
  private answered = 0;

  constructor(
    private readonly commands: BulkCommands,
    private readonly indexes: readonly number[],
    timeout: number,
    resolve: (reply: unknown) => void,
    reject: (error: Error) => void,
  ) {
    super(commands.commandAt(indexes[0] as number), commands.form, timeout, false, resolve, reject);
  }

  override encode(encoder: Encoder): void {
    encoder.command(this.commands.commandAt(this.indexes[this.sent++] as number));
  }

  override answer(reply: unknown): void {
    this.commands.replies[this.indexes[this.answered++] as number] = reply;
    if (this.answered === this.indexes.length) this.resolve(undefined);
  }
}
