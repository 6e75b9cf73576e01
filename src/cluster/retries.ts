/** What becomes of a call that a server refused, or whose connection closed: the only way by which a call turns back. */

import type { Events } from '../base/diagnostics.js';
import { ConnectionError, type SlotwiseError } from '../base/errors.js';
import { refusalIn } from '../protocol/refusals.js';
import type { ErrorReply } from '../protocol/resp/reply.js';
import { formatAddress } from '../transport/address.js';
import { jitter, now } from '../transport/clock.js';
import { replyError } from '../transport/reply-error.js';
import type { Call } from './call.js';
import type { HealthMonitor } from './health-monitor.js';
import type { Endpoint } from './layout.js';
import type { Node, NodeLane } from './node.js';
import { failIfAborted, obeySignal, RetryState } from './pending.js';
import type { Refresher } from './refresher.js';
import type { Remedy } from './remedy.js';
import type { Settings } from './settings.js';
import type { SlotMap } from './slot-map.js';
import { isOrdered, type SlotOrder } from './slot-order.js';

/** The result of a call that was replaced by its parts. */
export const DIVIDED = Symbol('divided');

const LONGEST_REST = 50;
const GIVE_UP: Remedy = { action: 'fail', outcome: 'not-run' };
const RECONNECT: Remedy = { action: 'reconnect' };

/** The parts of the router that a retry touches. */
interface Routing {
  readonly settings: Settings;
  readonly events: Events;
  readonly map: SlotMap;
  readonly order: SlotOrder;
  readonly refresher: Refresher;
  readonly health: HealthMonitor;
  readonly counts: { redirects: number; retries: number };
  readonly stopped: boolean;
}

export class Retries {
  constructor(private readonly routing: Routing) {}

  afterError(call: Call, reply: ErrorReply, lane: NodeLane): void {
    const { order } = this.routing;
    const remedy = call.remedyFor(reply);
    if (remedy.action !== 'fail') {
      this.plan(call, reply, remedy.action === 'reword' && !call.reword() ? GIVE_UP : remedy, lane);
      this.resend(call, lane, () => replyError(reply, 'not-run'));
      return;
    }
    this.learnFrom(reply, lane);
    // A read's error, too, may come from having missed an earlier write.
    const ran = remedy.outcome === 'unknown' || call.reads;
    if (isOrdered(call) && !ran) order.leave(call);
    else if (isOrdered(call) && !order.answered(call)) return;
    call.fail(replyError(reply, remedy.outcome));
  }

  /** A script's error proves nothing about the script, but may well be true of the node. */
  learnFrom(reply: ErrorReply, lane: NodeLane): void {
    const refusal = refusalIn(reply.text);
    if (refusal === 'redirect' || refusal === 'elsewhere') this.doubtOwner(reply, lane);
  }

  /** `calls` are all that the connection had not answered, in order. */
  afterClose(calls: Call[], error: ConnectionError, lane: NodeLane): void {
    let unknown: ConnectionError | undefined;
    for (const call of calls) {
      if (call.outcome === 'unknown') {
        const message = `${error.message} (the write may or may not have run)`;
        unknown ??= new ConnectionError(message, error.code, 'unknown', { cause: error.cause });
        if (isOrdered(call)) this.routing.order.lost(call);
        call.fail(unknown);
        continue;
      }
      // A reply that breaks the protocol twice would do so for ever, and take its neighbours with it each time.
      const poison = call === calls[0] && error.code === 'PROTOCOL_ERROR' && call.retry?.cause?.code === error.code;
      call.written = false;
      this.plan(call, error, poison || this.routing.stopped ? GIVE_UP : RECONNECT, lane);
      this.resend(call, lane, () => error);
    }
  }

  /** Learns from a call that did not run, and notes in its retry where and when it should go next. */
  private plan(call: Call, cause: ErrorReply | ConnectionError, remedy: Remedy, lane: NodeLane): void {
    const { settings, refresher, health } = this.routing;
    const { node } = lane;
    call.retry ??= new RetryState();
    const { retry } = call;
    const wasRedirected = retry.via !== undefined;
    retry.cause = cause;
    retry.remedy = remedy;
    if (remedy.action === 'reword' || remedy.action === 'fail') return;
    retry.via = undefined;
    retry.asking = false;

    let rest = ++retry.hops > settings.maxRedirects;
    if (rest && !call.pinned) refresher.soon();
    if (remedy.action === 'moved' || remedy.action === 'ask') {
      const target = this.follow(remedy, node);
      // ASK is the only way to a key that has left a half-moved slot, so no fresh map could take its place.
      retry.asking = remedy.action === 'ask' && !(rest && wasRedirected);
      if (retry.asking || (!rest && remedy.slot !== call.slot)) retry.via = target;
    } else if (remedy.action === 'await-node') {
      health.report(node, cause, call.keys()[0]);
      if (!call.pinned) refresher.soon();
    } else if (remedy.action === 'rest') {
      rest = true;
      if (remedy.refresh) this.doubtOwner(cause, lane);
    } else if (wasRedirected && !lane.opened) {
      rest = true;
    }
    if (rest) {
      retry.hops = 0;
      retry.notBefore = now() + jitter(Math.min(LONGEST_REST, 2 ** ++retry.rests));
    }
  }

  private doubtOwner({ code }: ErrorReply | ConnectionError, lane: NodeLane): void {
    const { refresher, map } = this.routing;
    refresher.soon();
    // A managed primary keeps its connections when it is demoted and its name moves on. Another hangs up after UNBLOCKED.
    if (map.layout.mode === 'standalone' && (code === 'READONLY' || code === 'UNBLOCKED')) lane.node.reconnect();
    else if (code === 'UNBLOCKED') lane.node.retire(lane);
  }

  /** Gives the node that a redirect names, and corrects the map by it. */
  private follow({ action, slot, host, port }: Extract<Remedy, { slot: number }>, from: Node): Endpoint {
    const { map, refresher, counts, events } = this.routing;
    const target = map.redirectTarget(host, port, from);
    counts.redirects++;
    const kind = action === 'ask' ? 'ASK' : 'MOVED';
    events.publishShared('slotwise:redirect', { kind, slot, from: from.address, to: formatAddress(target) });
    // ASK is about this one command. The slot still belongs to the old node, so the map stays as it is.
    if (action === 'ask') return target;
    refresher.soon();
    // An importing node, a replica, or one that the map has left already, may be naming an owner that is out of date.
    if (map.ownerOf(slot) === from) map.move(slot, map.nodeAt(target));
    return target;
  }

  private resend(call: Call, lane: NodeLane, error: () => SlotwiseError): void {
    const { order, counts } = this.routing;
    failIfAborted(call);
    if (call.pinned || call.settled || call.retry?.remedy === GIVE_UP) {
      if (isOrdered(call)) order.leave(call);
      if (!call.settled) call.fail(error());
      return;
    }
    counts.retries++;
    if (call.lane === 'replica' && call.retry?.remedy?.action === 'reword') {
      lane.send(call);
    } else if (call.lane === 'replica') {
      call.lane = 'main';
      order.hold(call);
    } else {
      order.retry(call, call.retry?.cause?.code === 'TRYAGAIN' ? partsOf(call) : undefined);
    }
  }
}

function partsOf(call: Call): Call[] | undefined {
  const parts = call.divide?.();
  for (const part of parts ?? []) {
    part.deadline = call.deadline;
    part.lane = call.lane;
    obeySignal(part);
  }
  // The parts answer for it from here on.
  if (parts !== undefined) call.succeed(DIVIDED);
  return parts;
}
