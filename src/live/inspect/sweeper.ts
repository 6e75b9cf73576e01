import type { Endpoint } from '../../cluster/layout.js';
import { ConnectionError, type SlotwiseError, TimeoutError } from '../../errors.js';
import type { Encoder } from '../../resp/encoder.js';
import type { ErrorReply } from '../../resp/reply.js';
import { formatAddress } from '../../transport/address.js';
import { Connection } from '../../transport/connection.js';
import type { Request } from '../../transport/request.js';
import { type Source, TIMEOUT } from '../source.js';
import type { Name } from './pages.js';

/** One command for each of many keys. It stands in the connection's queue once for each of them. */
class Sweep implements Request {
  readonly form = 'names';
  readonly timeout = TIMEOUT;
  deadline = 0;
  stalledBefore = 0;
  written = false;
  settled = false;
  leading = 0;
  leadingError: ErrorReply | undefined = undefined;
  private encoded = 0;
  private readonly replies: unknown[] = [];

  constructor(
    readonly argv: Name[],
    private readonly keys: readonly Name[],
    private readonly resolve: (replies: unknown[]) => void,
    private readonly reject: (error: SlotwiseError) => void,
  ) {}

  encode(encoder: Encoder): void {
    this.argv[2] = this.keys[this.encoded++] as Name;
    encoder.command(this.argv);
  }

  take(reply: unknown): void {
    if (this.replies.push(reply) === this.keys.length) this.resolve(this.replies);
  }

  expire(_time: number, address: string): void {
    this.fail(new TimeoutError(`${address} did not answer ${this.argv[0]} within ${this.timeout} ms.`, 'unknown'));
  }

  fail(error: SlotwiseError): void {
    this.settled = true;
    this.reject(error);
  }
}

/** A connection for the commands that every key gets. A promise for each of them would cost a third of a walk's CPU. */
export class Sweeper {
  private constructor(private readonly connection: Connection<Sweep>) {}

  static async open(source: Source, node: Endpoint): Promise<Sweeper> {
    const { link } = await source.dial(node).done;
    const connection = new Connection<Sweep>(formatAddress(node), {
      onReply: (sweep, reply) => sweep.take(reply),
      onClose(error, sweeps) {
        for (const sweep of sweeps) sweep.fail(error);
      },
    });
    connection.attach(link);
    return new Sweeper(connection);
  }

  /** Runs `argv` with each key as its third word. An error is a reply like any other. */
  run<T>(argv: readonly Name[], keys: readonly Name[]): Promise<(T | ErrorReply)[]> {
    return new Promise<unknown[]>((resolve, reject) => {
      if (this.connection.error !== undefined) throw this.connection.error;
      if (keys.length === 0) resolve([]);
      const sweep = new Sweep([...argv], keys, resolve, reject);
      for (let i = 0; i < keys.length; i++) this.connection.send(sweep);
    }) as Promise<(T | ErrorReply)[]>;
  }

  close(): void {
    this.connection.close(new ConnectionError('The connection was closed.', 'CLIENT_CLOSED'));
  }
}
