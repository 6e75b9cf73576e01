import { ConnectionError } from '../../../base/errors.js';
import type { Endpoint } from '../../../cluster/layout.js';
import type { Encoder, Wire } from '../../../protocol/resp/encoder.js';
import type { ReplyForm } from '../../../protocol/resp/reply.js';
import { formatAddress } from '../../../transport/address.js';
import { Connection } from '../../../transport/connection.js';
import { DirectRequest } from '../../../transport/direct-request.js';
import { type Deployment, TIMEOUT } from './deployment.js';

/** The commands of a batch, and where their replies go. An error is a reply like any other. */
export interface BulkCommands {
  readonly form: ReplyForm;
  /** The array may be the same one each time. */
  commandAt(index: number): readonly Wire[];
  readonly replies: unknown[];
}

/** One node's share of a batch. It stands in the connection's queue once for each of its commands. */
class Share extends DirectRequest {
  private sent = 0;
  private answered = 0;

  constructor(
    private readonly batch: BulkCommands,
    private readonly indexes: readonly number[],
    resolve: (reply: unknown) => void,
    reject: (error: Error) => void,
  ) {
    super(batch.commandAt(indexes[0] as number), batch.form, TIMEOUT, false, resolve, reject);
  }

  override encode(encoder: Encoder): void {
    encoder.command(this.batch.commandAt(this.indexes[this.sent++] as number));
  }

  take(reply: unknown): void {
    this.batch.replies[this.indexes[this.answered++] as number] = reply;
    if (this.answered === this.indexes.length) this.resolve(undefined);
  }
}

/** A connection for the commands that every key gets. An object and a promise for each would double the time of a walk. */
export class Bulk {
  private constructor(private readonly connection: Connection<Share>) {}

  static async open(deployment: Deployment, node: Endpoint): Promise<Bulk> {
    const { link } = await deployment.dial(node).done;
    const connection = new Connection<Share>(formatAddress(node), {
      onReply: (share, reply) => share.take(reply),
      onClose: (error, shares) => new Set(shares).forEach((share) => void share.fail(error)),
    });
    connection.attach(link);
    return new Bulk(connection);
  }

  /** Runs the commands of the batch that have these indexes. */
  run(batch: BulkCommands, indexes: readonly number[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (indexes.length === 0) return resolve(undefined);
      if (this.connection.error !== undefined) return reject(this.connection.error);
      const share = new Share(batch, indexes, resolve, reject);
      for (let i = 0; i < indexes.length; i++) this.connection.send(share);
    });
  }

  close(): void {
    this.connection.close(new ConnectionError('The connection was closed.', 'CLIENT_CLOSED'));
  }
}
