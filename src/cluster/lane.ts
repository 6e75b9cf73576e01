import type { ConnectionError } from '../errors.js';
import type { CommandInfo } from '../metadata/command-info.js';
import { lookupCommand } from '../metadata/lookup.js';
import type { Wire } from '../resp/encoder.js';
import type { ReplyForm } from '../resp/reply.js';
import { Connection, type ConnectionOwner } from '../transport/connection.js';
import type { Dialling } from '../transport/dial.js';
import { Call, type LaneKind, promiseOf } from './call.js';
import { Confirmations } from './confirmations.js';
import { plainView } from './settings.js';

let lastId = 0;
/** The client's own questions, which `close()` does not wait for. */
const questions = new WeakSet<Call>();

/** One of a node's connections. `N` is the node. */
export class Lane<N> extends Connection<Call> {
  /** Positive, and small enough for an Int32Array. */
  readonly id = (lastId++ % 2 ** 30) + 1;
  /** It got through its handshake. */
  opened = false;
  /** It takes no new calls, and closes once it is idle. */
  retired = false;
  /** The server sends it invalidations for the client's cache. */
  tracking = false;
  dialling: Dialling | undefined = undefined;
  private confirmations: Confirmations | undefined = undefined;

  constructor(
    address: string,
    readonly node: N,
    readonly kind: LaneKind,
    owner: ConnectionOwner<Call>,
  ) {
    super(address, owner);
  }

  override close(error: ConnectionError): void {
    super.close(error);
    this.dialling?.cancel();
  }

  /** Sends a call on this connection and no other. */
  run<T>(call: Call): Promise<T> {
    const result = promiseOf<T>(call);
    call.pinned = true;
    if (this.error === undefined) this.send(call);
    else call.fail(this.error);
    return result;
  }

  /** {@link run} for the client's own questions, which change nothing. */
  ask<T>(argv: Wire[], timeout: number, form: ReplyForm = 'text'): Promise<T> {
    const call = new Call(
      argv,
      lookupCommand(argv[0] as string, argv[1]) as CommandInfo,
      0,
      plainView(timeout),
      undefined,
    );
    call.form = form;
    call.reads = true;
    questions.add(call);
    return this.run(call);
  }

  /** Holds a write's reply back until enough replicas have the write. */
  confirm(call: Call, reply: unknown): void {
    this.confirmations ??= new Confirmations((argv, timeout) => this.ask(argv, timeout));
    this.confirmations.add(call, reply);
  }

  /** The application's calls that are on it, or wait for its WAIT. */
  owed(): Call[] {
    return this.requests()
      .filter((call) => !(call.pinned && questions.has(call)))
      .concat(this.confirmations?.calls() ?? []);
  }
}
