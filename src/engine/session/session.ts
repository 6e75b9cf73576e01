/** What one connection to one Redis remembers, in front of whatever servers there really are. */

import type { SlotwiseError } from '../../base/errors.js';
import type { Call } from '../../cluster/call.js';
import type { Carrier, Lease } from '../../cluster/cluster.js';
import { dialectOf, type View, viewOf } from '../../cluster/settings.js';
import type { CommandInfo } from '../../protocol/commands/command-info.js';
import { mayBeReserved } from '../../protocol/keys/reserved.js';
import { SLOT_COUNT, slotOfBytes } from '../../protocol/keys/slot.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { Frame } from '../../protocol/resp/frame.js';
import { NO_REPLY, type Protocol } from '../../protocol/resp/replies.js';
import type { RawRequest } from '../../protocol/resp/requests.js';
import { Parked, withTimeLeft } from './blocking.js';
import { dispatch } from './dispatch.js';
import type { Host } from './host.js';
import { frameOfFailure } from './refusal.js';
import { relayedCommand, renamedKey } from './relay.js';
import { RelayCall } from './relay-call.js';
import { type Output, type Place, ReplyQueue } from './reply-queue.js';
import type { Routed } from './routing.js';
import { callAlone, send, start } from './servers.js';
import type { Subscribed } from './subscribed.js';
import type { Transaction } from './transaction.js';
import type { Watch } from './watch.js';
import { Writes } from './writes.js';

/** A reply, a command to send along with those before it, or work that later requests wait for. */
export type Outcome = Frame | Routed | Promise<Frame | Routed>;

/** Why a blocked call is ended. */
export type Unblocking = 'timeout' | 'error' | 'closing' | 'switch';

export interface Peer {
  /** `host:port` */
  readonly address: string;
  readonly localAddress: string;
}

export class Session {
  readonly id: number;
  replies: ReplyQueue;
  /** By the wall clock. The front end keeps `activeAt`. */
  readonly openedAt = Date.now();
  activeAt = this.openedAt;
  name = '';
  library = { name: '', version: '' };
  authenticated = false;
  protocol: Protocol = 2;
  database = 0;
  replyMode: 'on' | 'off' | 'skip' = 'on';
  lastCommand: CommandInfo | undefined = undefined;
  transaction: Transaction | undefined = undefined;
  watch: Watch | undefined = undefined;
  subscribed: Subscribed | undefined = undefined;
  /** Ends the call that is blocked, with an {@link Unblocking} as the reason. */
  blocked: AbortController | undefined = undefined;
  /** Its client has left, or is about to be sent away, so nothing may block any more. */
  leaving = false;
  /** Its client has left. */
  gone = false;
  view!: View;
  /** On a single server all its calls count as one slot's, which keeps their order. */
  readonly slot: number;
  private prefix!: Buffer;
  /** Nothing about its state stands in the way of passing a request on unread. */
  protected plain = false;
  /** The bytes of the request that later ones wait for, or -1. */
  protected held = -1;
  protected ended = false;
  /** The arguments of that request, and whether it is a blocked call that a switch has set aside. */
  private heldArgv: Wire[] = [];
  private parked: { readonly since: number; readonly silent: boolean } | undefined = undefined;

  constructor(
    public host: Host,
    readonly output: Output,
    readonly peer: Peer,
  ) {
    this.id = ++host.roster.lastId;
    this.slot = this.id % SLOT_COUNT;
    this.replies = new ReplyQueue(output, new Writes(this));
    this.forget();
    host.sessions.add(this);
  }

  /** Whether it takes another request now. Its output is woken when that may have changed. */
  get ready(): boolean {
    return this.held < 0 && !this.ended && !this.replies.full && this.host.gate !== 'held';
  }

  /** Every request that it took has its reply. */
  get idle(): boolean {
    return this.held < 0 && this.replies.length === 0;
  }

  /** What it holds of requests and replies. */
  get bytes(): number {
    const { replies, held, transaction, watch, subscribed } = this;
    return (
      replies.bytes + Math.max(0, held) + (transaction?.bytes ?? 0) + (watch?.bytes ?? 0) + (subscribed?.bytes ?? 0)
    );
  }

  take(request: RawRequest): void {
    if (this.plain && this.relay(request)) return;
    const skipped = this.replyMode === 'skip';
    if (skipped) this.replyMode = 'on';
    const size = request.to - request.from;
    const outcome = this.outcomeOf(request.argv());
    const silent = this.replyMode !== 'on' || (skipped && this.lastCommand?.name !== 'client|reply');
    this.follow(outcome, size, silent);
  }

  /** Gives a reply that no request of its own led to, in its turn. */
  answer(reply: Frame): void {
    this.follow(reply, 0, false);
  }

  /** Runs work once all earlier requests have their replies. */
  async alone<T>(work: () => T | Promise<T>): Promise<T> {
    await this.replies.answered();
    return work();
  }

  toPrimaries(): Carrier[] {
    const nodes = [...this.host.core.cluster.map.nodes.values()];
    return nodes.flatMap((node) => (node.role === 'primary' ? node.lane('main', this.view.dialect) : []));
  }

  use(protocol: Protocol, database: number): void {
    const { routing, view } = this.host;
    this.protocol = protocol;
    this.database = database;
    this.prefix = routing.names.prefixOf(database);
    const dialect = dialectOf(protocol, this.host.serverDatabase(database));
    this.view = viewOf(view, { dialect, sequence: routing.clustered ? undefined : `${this.id}` });
  }

  /** Makes it as it was when it was opened. */
  forget(): void {
    this.transaction = undefined;
    this.watch?.release();
    this.watch = undefined;
    this.subscribed?.close();
    this.subscribed = undefined;
    this.name = '';
    this.replyMode = 'on';
    this.authenticated = this.host.options.login.password === undefined;
    this.use(2, this.host.firstDatabase);
    this.review();
  }

  /** A blocked call is given up. Requests before it still run, and those after it never do. */
  leave(): void {
    this.leaving = true;
    this.blocked?.abort('closing');
    if (this.parked === undefined) return;
    this.parked = undefined;
    this.held = -1;
    this.end();
  }

  /** WATCH has just been sent on a connection, where the reads that wait for it could follow at once. It never rejects. */
  readAhead(_lease: Lease, _slot: number): Promise<unknown> | undefined {
    return undefined;
  }

  /** Its subscriptions have stopped working. They are renewed, and {@link afterGap} follows. */
  noteInterruption(_cause: SlotwiseError): void {}

  /** One Redis loses no message to a connection that stands, so its end is how a client learns that it may have missed some. */
  afterGap(): void {
    this.host.options.onGap();
    this.leave();
    this.end();
  }

  /** It takes no more requests, and closes its connection after the replies that are due. */
  end(): Frame {
    this.ended = true;
    this.output.end();
    return NO_REPLY;
  }

  /** Call it when its connection is gone. What was sent still finishes. */
  close(): void {
    this.leave();
    this.gone = this.ended = true;
    this.host.sessions.delete(this);
    const { departed } = this.host.roster;
    for (const other of departed) if (other.idle) departed.delete(other);
    if (!this.idle) departed.add(this);
    if (this.held < 0) this.forget();
  }

  /** Sets a blocked call aside. Gives true once nothing of its is on its way. */
  quieten(): boolean {
    this.blocked?.abort('switch');
    return this.idle || (this.parked !== undefined && this.replies.length === 0);
  }

  /** Goes on, at another deployment if it is quiet, with the call that was set aside. */
  resume(host: Host): void {
    const { parked, held, heldArgv } = this;
    const moving = host === this.host ? undefined : this.moveTo(host);
    this.parked = undefined;
    if (parked !== undefined) {
      const again = (): Outcome => this.outcomeInTurn(withTimeLeft(heldArgv, parked.since));
      this.held = -1;
      this.follow(moving?.then(again) ?? again(), held, parked.silent);
    } else if (moving !== undefined) {
      this.follow(
        moving.then(() => NO_REPLY),
        0,
        true,
      );
    }
    this.review();
    this.output.wake();
  }

  private moveTo(host: Host): Promise<unknown> | undefined {
    const { subscribed, transaction } = this;
    this.watch?.spoil();
    this.host = host;
    this.use(this.protocol, this.database);
    // The new side's replicas have confirmed all that was written so far.
    this.replies.writes = new Writes(this);
    if (subscribed === undefined && transaction === undefined) return undefined;
    return Promise.all([subscribed?.moveTo(host), transaction?.requeue((argv) => this.outcomeOf(argv))]);
  }

  protected outcomeOf(argv: Wire[]): Outcome {
    try {
      const outcome = dispatch(this, argv);
      if (outcome instanceof Promise) this.heldArgv = argv;
      return outcome;
    } catch (failure) {
      return frameOfFailure(failure);
    }
  }

  /** For the request that is being served. */
  protected outcomeInTurn(argv: Wire[]): Outcome {
    return this.outcomeOf(argv);
  }

  private review(): void {
    const subscribed = this.protocol === 2 && this.subscribed !== undefined && !this.host.direct;
    const served = this.host.gate !== 'closed' && this.host.hasPlace(this.database);
    this.plain =
      this.authenticated && this.transaction === undefined && this.replyMode === 'on' && !subscribed && served;
  }

  private relay(request: RawRequest): boolean {
    const info = relayedCommand(request);
    if (info === undefined) return false;
    const { routing, future, core } = this.host;
    const from = request.start(1);
    let slot = this.slot;
    let name: ReturnType<typeof renamedKey>;
    if (routing.names.renames) {
      name = renamedKey(request, routing.names, this.prefix);
      if (name === undefined || mayBeReserved(name.bytes, name.from)) return false;
      if (routing.clustered) slot = slotOfBytes(name.bytes, name.from, name.to);
    } else {
      if (mayBeReserved(request.bytes, from)) return false;
      if (future?.routing.names.renames && !renamedKey(request, future.routing.names, this.prefix)) return false;
      if (routing.clustered) slot = slotOfBytes(request.bytes, from, request.end(1));
    }
    const call = new RelayCall(request, name, info, slot, this.view, this.replies);
    this.lastCommand = info;
    this.replies.add(call);
    if (call.lane === 'large') core.cluster.noteLarge(call, call.size);
    core.cluster.submit(call);
    if (call.lane === 'large' && call.reads) this.replies.expectLarge();
    return true;
  }

  protected follow(outcome: Outcome, size: number, silent: boolean): void {
    this.review();
    if (outcome instanceof Promise) {
      this.held = size;
      const caught = outcome.catch((failure) => (failure instanceof Parked ? failure : frameOfFailure(failure)));
      void caught.then((result) => {
        if (result instanceof Parked) {
          this.parked = { since: result.since, silent };
          // A client in this process has no socket whose end would tell it, so its call goes on to fail.
          if (this.leaving && !this.host.direct) this.leave();
          else if (this.host.gate !== 'held') this.resume(this.host);
          return;
        }
        this.held = -1;
        this.heldArgv = [];
        this.follow(result, size, silent);
        if (this.held < 0 && !this.host.sessions.has(this)) this.forget();
        this.output.wake();
      });
    } else if (outcome instanceof Frame) {
      this.expect(undefined, size, silent)(outcome);
    } else if (outcome.broadcast !== undefined && !this.host.direct) {
      this.follow(
        this.alone(() => send(this, outcome)),
        size,
        silent,
      );
    } else {
      const { routing, othersFollowing } = this.host;
      const earlier =
        outcome.publishes && routing.clustered ? (this.replies.answered(true) ?? othersFollowing) : undefined;
      if (earlier !== undefined) {
        this.follow(
          earlier.then(() => outcome),
          size,
          silent,
        );
        return;
      }
      const call = callAlone(this, outcome);
      start(this, outcome, call, this.expect(call, size, silent));
    }
  }

  /** Gives what takes the reply to the request that is being served. */
  protected expect(call: Call | undefined, size: number, silent: boolean): (reply: Frame) => void {
    const reads = call?.reads ?? this.lastCommand?.harmless ?? true;
    const place: Place = { size, call, reads, silent, reply: undefined, next: undefined };
    this.replies.add(place);
    return (reply) => this.replies.fill(place, reply);
  }
}
