import { type ConnectionError, ReplicationError } from '../errors.js';
import type { CommandInfo } from '../metadata/command-info.js';
import { lookupCommand } from '../metadata/lookup.js';
import type { Wire } from '../resp/encoder.js';
import type { ReplyForm } from '../resp/reply.js';
import { now } from '../transport/clock.js';
import { Connection, type ConnectionOwner } from '../transport/connection.js';
import type { Dialling } from '../transport/dial.js';
import { Call, type LaneKind, promiseOf } from './call.js';
import { plainView } from './settings.js';

/** A server looks at a WAIT's time limit ten times a second, so the answer can be this late. */
const WAIT_MARGIN = 200;

let lastId = 0;

interface Unconfirmed {
  readonly call: Call;
  readonly reply: unknown;
}

/** One of a node's connections. `N` is the node. */
export class Lane<N> extends Connection<Call> {
  /** Positive, and small enough for an Int32Array. */
  readonly id = (lastId++ % 2 ** 30) + 1;
  /** It got through its handshake. */
  opened = false;
  /** The server sends it invalidations for the client's cache. */
  tracking = false;
  dialling: Dialling | undefined = undefined;
  /** Writes that the primary has run, and that wait for its replicas. */
  unconfirmed: Unconfirmed[] = [];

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
    return this.run(call);
  }

  /** Holds a write's reply back until enough replicas have the write. One WAIT serves all that were answered before it. */
  confirm(call: Call, reply: unknown): void {
    call.written = true;
    if (this.unconfirmed.push({ call, reply }) === 1) process.nextTick(() => this.wait());
  }

  private async wait(): Promise<void> {
    while (this.unconfirmed.length > 0) {
      const group = [...this.unconfirmed];
      const left = ({ call }: Unconfirmed): number =>
        Math.min(Math.max(call.deadline, (call.view.progress?.at ?? 0) + call.timeout) - now(), call.timeout);
      const least = Math.max(1, Math.floor(group.reduce((time, write) => Math.min(time, left(write)), 2 ** 31)));
      const wanted = group.reduce((count, { call }) => Math.max(count, call.view.replicas), 0);
      const limit = Math.max(least - WAIT_MARGIN, Math.ceil(least / 2));
      const answer = await this.ask<number>(['WAIT', `${wanted}`, `${limit}`], least).catch((error: Error) => error);

      for (const write of group) {
        const { call, reply } = write;
        if (typeof answer === 'number' && answer >= call.view.replicas) call.succeed(reply);
        else if (typeof answer !== 'number' || left(write) <= WAIT_MARGIN) call.fail(shortfall(call, answer));
      }
      this.unconfirmed = this.unconfirmed.filter(({ call }) => !call.settled);
    }
  }
}

function shortfall(call: Call, answer: number | Error): ReplicationError {
  const start = `${call.describe()} ran on the primary, but`;
  return typeof answer === 'number'
    ? new ReplicationError(
        `${start} only ${answer} of the ${call.view.replicas} replicas asked for confirmed it in time.`,
      )
    : new ReplicationError(`${start} its replication could not be confirmed: ${answer.message}`, { cause: answer });
}
