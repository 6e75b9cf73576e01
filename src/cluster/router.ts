import { connectionChannel, redirectChannel } from '../diagnostics.js';
import { ConnectionError } from '../errors.js';
import { SLOT_COUNT } from '../keys/slot.js';
import { ErrorReply } from '../resp/reply.js';
import { formatAddress } from '../transport/address.js';
import { jitter, now, Pauses } from '../transport/clock.js';
import type { Connection } from '../transport/connection.js';
import type { Greeting } from '../transport/dial.js';
import { replyError } from '../transport/reply-error.js';
import { obeySignal } from './aborts.js';
import { type Call, Detour, promiseOf } from './call.js';
import { LARGE_BYTES, LargeKeys } from './large-keys.js';
import type { Layout } from './layout.js';
import type { Node, NodeHost, NodeLane } from './node.js';
import { Refresher } from './refresher.js';
import { decisiveError, type Remedy, remedyFor } from './remedy.js';
import type { Sentinels } from './sentinels.js';
import type { Settings } from './settings.js';
import { SlotMap } from './slot-map.js';
import { type Routes, SlotOrder } from './slot-order.js';
import { Watchman } from './watchman.js';

/** The most calls that wait for one node while it can't take any. */
export const MAX_WAITING = 100_000;
const LONGEST_REST = 50;

/** Hears of what makes a cached reply doubtful. */
export interface Tracker {
  invalidate(keys: (string | Buffer)[] | null): void;
  dropSlots(affected: (slot: number) => boolean): void;
}

/** Gets each call to its slot's node, and again wherever the server proves that it did not run. */
export class Router implements NodeHost, Routes {
  readonly map: SlotMap;
  readonly order: SlotOrder = new SlotOrder(this);
  readonly refresher: Refresher;
  readonly largeKeys = new LargeKeys();
  readonly pauses = new Pauses();
  readonly counts = { commands: 0, redirects: 0, retries: 0, connectionsLost: 0 };
  /** Called after slots have changed hands. */
  readonly mapListeners = new Set<() => void>();
  private readonly watchman: Watchman;
  stopped = false;
  private turn = 0;

  constructor(
    readonly settings: Settings,
    layout: Layout,
    sentinels: Sentinels | undefined,
    private readonly tracker: Tracker | undefined,
  ) {
    this.map = new SlotMap(layout, this);
    this.refresher = new Refresher(this.map, settings, sentinels);
    this.watchman = new Watchman(settings, this.refresher, () => this.order.wake());
    this.map.onChange = (moved) => {
      tracker?.dropSlots(moved);
      this.order.wake();
      for (const listener of this.mapListeners) listener();
    };
  }

  run<T>(call: Call): Promise<T> {
    const result = promiseOf<T>(call);
    this.submit(call);
    return result;
  }

  /** A call for the `'pooled'` lane is not sent: it resolves to its slot's owner once its turn has come. */
  submit(call: Call): void {
    const { view, slot } = call;
    if (view.signal !== undefined && !obeySignal(call, view.signal)) return;
    this.counts.commands++;
    if (!call.reads) {
      if (view.replicas > 0 && call.lane !== 'pooled') call.lane = 'confirmed';
    } else if (call.lane === 'main') {
      if (view.readFrom === 'replica' && this.sendToReplica(call)) return;
      if (this.largeKeys.has(call)) call.lane = 'large';
    }
    const { main, trouble } = this.map.owners[slot] as Node;
    const open = main !== undefined && trouble === undefined && call.lane === 'main' && main.ready;
    if (open && this.order.admit(slot, main.id)) main.send(call);
    else this.submitSlowly(call);
  }

  /** Sends a call on one connection. It is not sent again, but its `detour` says what could be done. */
  runOn<T>(lane: NodeLane, call: Call): Promise<T> {
    const result = lane.run<T>(call);
    if (call.view.signal !== undefined && !call.settled) obeySignal(call, call.view.signal);
    this.counts.commands++;
    return result;
  }

  ownerOf(slot: number): Node {
    return this.map.ownerOf(slot);
  }

  /** A slot for a command that any node can answer. */
  anySlot(): number {
    for (let tries = 0; ; tries++) {
      const slot = Math.floor(Math.random() * SLOT_COUNT);
      const node = this.ownerOf(slot);
      if (tries === 16 || (node.trouble === undefined && node.main?.ready && node.silence(now()) < 100)) return slot;
    }
  }

  laneFor(call: Call): NodeLane | undefined {
    return this.stopped ? undefined : this.nodeFor(call).lane(call.lane);
  }

  /** Where a call goes next: where it was redirected to, or to its slot's owner. */
  nodeFor({ detour, slot }: Pick<Call, 'detour' | 'slot'>): Node {
    return detour?.via === undefined ? this.ownerOf(slot) : this.map.nodeAt(detour.via);
  }

  attend(node: Node): void {
    this.watchman.attend(node);
  }

  /** Every call that has not been settled. */
  pending(): Call[] {
    const lanes = [...this.map.nodes.values()].flatMap((node) => node.lanes());
    const sent = lanes.flatMap((lane) => lane.requests().concat(lane.unconfirmed.map(({ call }) => call)));
    return this.order
      .held()
      .concat(sent)
      .filter((call) => !call.settled);
  }

  /** Fails whatever is still pending, and leaves nothing running. */
  stop(): void {
    this.stopped = true;
    this.refresher.close();
    this.watchman.close();
    this.pauses.endAll();
    for (const node of this.map.nodes.values()) node.disconnect(clientClosed());
    for (const call of this.order.held()) call.fail(clientClosed());
    this.order.close();
  }

  greetingFor(lane: NodeLane): Greeting {
    return async (call, hello) => {
      if (this.stopped) throw clientClosed();
      const track = this.tracker !== undefined && lane.kind === 'main';
      const [tracking] = await Promise.all([
        // Where that is denied, nothing is cached.
        track ? call(['CLIENT', 'TRACKING', 'ON']).catch(() => undefined) : undefined,
        hello.mode === 'cluster' && lane.kind === 'replica' ? call(['READONLY']) : undefined,
        this.map.checkIdentity(lane.node, call, hello),
      ]);
      lane.tracking = tracking !== undefined;
    };
  }

  onReply(call: Call, reply: unknown, size: number, connection: Connection<Call>): void {
    const lane = connection as NodeLane;
    if (reply instanceof ErrorReply) {
      this.onError(call, decisiveError(reply, call.leadingError), lane);
      return;
    }
    if (size > LARGE_BYTES || (call.lane === 'large' && call.reads)) this.largeKeys.note(call, 'read', size);
    if (isOrdered(call) && !this.order.answered(call)) return;
    if (call.view.replicas > 0 && !call.reads) lane.confirm(call, reply);
    else call.succeed(reply);
  }

  onDropped(call: Call): void {
    if (isOrdered(call)) this.order.leave(call);
  }

  onPush([kind, keys]: unknown[], connection: Connection<Call>): void {
    if (kind === 'invalidate') this.tracker?.invalidate(keys as string[] | null);
    else if (keys === undefined)
      connection.close(
        new ConnectionError(`${connection.address} sent a reply that nothing asked for.`, 'PROTOCOL_ERROR'),
      );
  }

  onSilence(duration: number, connection: Connection<Call>): void {
    const { node, tracking } = connection as NodeLane;
    if (tracking) this.tracker?.dropSlots((slot) => this.ownerOf(slot) === node);
    this.watchman.onSilence(duration, connection as NodeLane);
  }

  onClose(error: ConnectionError, calls: Call[], connection: Connection<Call>): void {
    const lane = connection as NodeLane;
    const { node } = lane;
    node.forget(lane);
    if (lane.tracking) this.tracker?.dropSlots((slot) => this.ownerOf(slot) === node);
    if (lane.opened && connectionChannel.hasSubscribers) {
      connectionChannel.publish({ state: 'closed', address: node.address, error });
    }
    if (error.code !== 'CLIENT_CLOSED') {
      if (lane.opened) this.counts.connectionsLost++;
      else node.trouble = error;
      if (calls.some((call) => !call.pinned || lane.kind === 'pooled')) this.refresher.soon();
    }
    const unknown = new ConnectionError(`${error.message} (the write may or may not have run)`, error.code, 'unknown', {
      cause: error.cause,
    });
    for (const call of calls) {
      if (call.outcome === 'unknown') {
        if (isOrdered(call)) this.order.lost(call);
        call.fail(unknown);
        continue;
      }
      // A reply that breaks the protocol twice would do so for ever, and take its neighbours with it each time.
      const poison = call === calls[0] && error.code === 'PROTOCOL_ERROR' && call.detour?.cause?.code === error.code;
      call.written = false;
      this.plan(call, error, poison || this.stopped ? GIVE_UP : RECONNECT, lane);
      this.resend(call, () => error);
    }
  }

  private submitSlowly(call: Call): void {
    const { slot } = call;
    const owner = this.ownerOf(slot);
    if (this.stopped) {
      call.fail(clientClosed());
      return;
    }
    if (owner.trouble === undefined && call.lane === 'pooled' && this.order.isIdle(slot) && call.detour === undefined) {
      call.succeed(owner);
      return;
    }
    const lane = owner.trouble === undefined && call.lane !== 'pooled' ? owner.lane(call.lane) : undefined;
    if (lane !== undefined && this.order.admit(slot, lane.id)) {
      lane.send(call);
    } else if (owner.trouble !== undefined && owner.waiting >= MAX_WAITING && call.view.progress === undefined) {
      call.fail(new ConnectionError(`${MAX_WAITING} calls are waiting for ${owner.address} already.`, 'QUEUE_FULL'));
    } else {
      this.order.hold(call);
    }
  }

  private sendToReplica(call: Call): boolean {
    const { replicas } = this.ownerOf(call.slot);
    for (let tries = 0; tries < replicas.length && !this.stopped; tries++) {
      this.turn = (this.turn + 1) % 2 ** 30;
      const replica = replicas[(this.turn + call.slot) % replicas.length] as Node;
      if (replica.trouble === undefined) {
        call.lane = 'replica';
        replica.lane('replica').send(call);
        return true;
      }
      this.attend(replica);
    }
    return false;
  }

  private onError(call: Call, reply: ErrorReply, lane: NodeLane): void {
    const remedy = remedyFor(reply, { command: call.info.name, slot: call.slot, reads: call.reads });
    if (remedy.action !== 'fail') {
      this.plan(call, reply, remedy.action === 'supply-code' && !call.supplyCode() ? GIVE_UP : remedy, lane);
      this.resend(call, () => replyError(reply, 'not-run'));
      return;
    }
    // A read's error, too, may come from having missed an earlier write.
    const ran = remedy.outcome === 'unknown' || call.reads;
    if (isOrdered(call) && !ran) this.order.leave(call);
    else if (isOrdered(call) && !this.order.answered(call)) return;
    call.fail(replyError(reply, remedy.outcome));
  }

  /** Learns from a call that did not run, and notes in its detour where and when it should go next. */
  private plan(call: Call, cause: ErrorReply | ConnectionError, remedy: Remedy, { node, opened }: NodeLane): void {
    call.detour ??= new Detour();
    const { detour } = call;
    const wasRedirected = detour.via !== undefined;
    detour.cause = cause;
    detour.remedy = remedy;
    if (remedy.action === 'supply-code' || remedy.action === 'fail') return;
    detour.via = undefined;
    detour.asking = false;

    let rest = ++detour.hops > this.settings.maxRedirects;
    if (rest && !call.pinned) this.refresher.soon();
    if (remedy.action === 'moved' || remedy.action === 'ask') {
      const target = this.map.redirectTarget(remedy.host, remedy.port, node);
      this.counts.redirects++;
      if (redirectChannel.hasSubscribers) {
        const kind = remedy.action === 'ask' ? 'ASK' : 'MOVED';
        redirectChannel.publish({ kind, slot: remedy.slot, from: node.address, to: formatAddress(target) });
      }
      // ASK is about this one command. The slot still belongs to the old node, so the map stays as it is.
      if (remedy.action === 'moved') this.refresher.soon();
      // An importing node, a replica, or one that the map has left already, may be naming an owner that is out of date.
      if (remedy.action === 'moved' && this.ownerOf(remedy.slot) === node)
        this.map.move(remedy.slot, this.map.nodeAt(target));
      if (!rest && (remedy.action === 'ask' || remedy.slot !== call.slot)) detour.via = target;
      detour.asking = !rest && remedy.action === 'ask';
    } else if (remedy.action === 'await-node') {
      node.trouble = cause;
      node.refusedKey = call.keys()[0] ?? node.refusedKey;
      if (!call.pinned) this.refresher.soon();
    } else if (remedy.action === 'rest') {
      rest = true;
      if (remedy.refresh) this.refresher.soon();
      if (cause.code === 'READONLY' && this.map.layout.mode === 'standalone') this.redialWhenIdle(node);
    } else if (wasRedirected && !opened) {
      rest = true;
    }
    if (rest) {
      detour.hops = 0;
      detour.notBefore = now() + jitter(Math.min(LONGEST_REST, 2 ** ++detour.rests));
    }
  }

  /** Acts on a call's detour: the only way by which a call turns back. */
  private resend(call: Call, error: () => Parameters<Call['fail']>[0]): void {
    if (call.pinned || call.settled || call.detour?.remedy === GIVE_UP) {
      if (isOrdered(call)) this.order.leave(call);
      if (!call.settled) call.fail(error());
      return;
    }
    this.counts.retries++;
    if (call.lane === 'replica') {
      call.lane = 'main';
      this.order.hold(call);
    } else {
      this.order.retry(call, call.detour?.cause?.code === 'TRYAGAIN' ? this.divide(call) : undefined);
    }
  }

  private divide(call: Call): Call[] | undefined {
    const { signal } = call.view;
    const parts = call.divide?.();
    for (const part of parts ?? []) {
      part.deadline = call.deadline;
      part.lane = call.lane;
      if (signal !== undefined) obeySignal(part, signal);
    }
    // The parts answer for it from here on.
    if (parts !== undefined) call.succeed(DIVIDED);
    return parts;
  }

  /** A managed primary's name moves to another server in a failover, while the old one keeps its connections. */
  private redialWhenIdle(node: Node): void {
    if (node.busy) return;
    node.disconnect(new ConnectionError(`${node.address} has become a replica.`, 'CONNECTION_LOST'));
  }
}

/** The result of a call that was replaced by its parts. */
export const DIVIDED = Symbol('divided');
const GIVE_UP: Remedy = { action: 'fail', outcome: 'not-run' };
const RECONNECT: Remedy = { action: 'reconnect' };

function isOrdered(call: Call): boolean {
  return !call.pinned && call.lane !== 'replica';
}

export function clientClosed(): ConnectionError {
  return new ConnectionError('The client is closed.', 'CLIENT_CLOSED');
}
