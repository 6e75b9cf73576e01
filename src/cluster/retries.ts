/** What becomes of a call that a server refused, or whose connection closed: the only way by which a call turns back. */

import { ConnectionError, type SlotwiseError } from '../base/errors.js';
import { fromItsCode, refusalIn } from '../protocol/refusals.js';
import { ErrorReply } from '../protocol/resp/reply.js';
import { formatAddress } from '../transport/address.js';
import { jitter, now } from '../transport/clock.js';
import type { Call } from './call.js';
import type { Lane } from './lane.js';
import type { Endpoint } from './layout.js';
import type { Node } from './node.js';
import { failIfAborted, RetryState } from './pending.js';
import type { Remedy } from './remedy.js';
import type { Router } from './router.js';
import { isOrdered } from './slot-order.js';

const LONGEST_REST = 50;
/** Told from other failures by its identity. */
const GIVE_UP: Remedy = { action: 'fail', outcome: 'not-run' };
const RECONNECT: Remedy = { action: 'reconnect' };

export class Retries {
  constructor(private readonly router: Router) {}

  afterError(call: Call, reply: ErrorReply, lane: Lane): void {
    const { order, settings } = this.router;
    let remedy = call.remedyFor(reply);
    const passes = remedy.action !== 'fail' && remedy.action !== 'reword';
    if (passes && lane.dialect && settings.soleUser?.givesUp(reply, call.retry?.rests ?? 0)) remedy = GIVE_UP;
    if (remedy.action !== 'fail') {
      this.plan(call, reply, remedy.action === 'reword' && !call.reword() ? GIVE_UP : remedy, lane);
      this.resend(call, lane, () => call.errorFor(reply, 'not-run'));
      return;
    }
    if (remedy !== GIVE_UP) this.learnFrom(reply, lane);
    // A read's error, too, may come from having missed an earlier write.
    const ran = remedy.outcome === 'unknown' || call.reads;
    if (isOrdered(call) && !ran) order.leave(call);
    else if (isOrdered(call) && !order.answered(call)) return;
    call.fail(call.errorFor(reply, remedy.outcome));
  }

  /** A script's error proves nothing about the script, but may well be true of the node. */
  learnFrom({ text }: ErrorReply, lane: Lane): void {
    const reply = new ErrorReply(fromItsCode(text));
    const refusal = refusalIn(reply.text);
    if (refusal === 'redirect' || refusal === 'elsewhere') this.doubtOwner(reply, lane);
  }

  /** `calls` are all that the connection had not answered, in order. */
  afterClose(calls: Call[], error: ConnectionError, lane: Lane): void {
    let unknown: ConnectionError | undefined;
    // A sole user's calls may have no deadline, and its main connection may stand for long after new ones are refused.
    const unwelcome = this.router.isOnlyExtra(lane, error);
    for (const call of calls) {
      if (call.outcome === 'unknown') {
        const message = `${error.message} (the write may or may not have run)`;
        unknown ??= new ConnectionError(message, error.code, 'unknown', { cause: error.cause });
        if (isOrdered(call)) this.router.order.lost(call);
        call.fail(unknown);
        continue;
      }
      // A reply that breaks the protocol twice would do so for ever, and take its neighbours with it each time.
      const poison = call === calls[0] && error.code === 'PROTOCOL_ERROR' && call.retry?.cause?.code === error.code;
      call.written = false;
      this.plan(call, error, poison || unwelcome || this.router.stopped ? GIVE_UP : RECONNECT, lane);
      this.resend(call, lane, () => error);
    }
  }

  /** Learns from a call that did not run, and notes in its retry where and when it should go next. */
  private plan(call: Call, cause: ErrorReply | ConnectionError, remedy: Remedy, lane: Lane): void {
    const { settings, refresher, health } = this.router;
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
      const [target, mapped] = this.follow(remedy, node);
      // ASK is the only way to a key that has left a half-moved slot, so no fresh map could take its place.
      retry.asking = remedy.action === 'ask' && !(rest && wasRedirected);
      if (retry.asking || (!rest && !(mapped && remedy.slot === call.slot))) retry.via = target;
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

  private doubtOwner({ code }: ErrorReply | ConnectionError, lane: Lane): void {
    const { refresher, map } = this.router;
    refresher.soon();
    // A managed primary keeps its connections when it is demoted and its name moves on. Another hangs up after UNBLOCKED.
    if (map.layout.mode === 'standalone' && (code === 'READONLY' || code === 'UNBLOCKED')) lane.node.reconnect();
    else if (code === 'UNBLOCKED') lane.node.retire(lane);
  }

  /** Gives the node that a redirect names, and corrects the map by it. The flag is false if the map still can't be followed. */
  private follow({ action, slot, host, port }: Extract<Remedy, { slot: number }>, from: Node): [Endpoint, boolean] {
    const { map, refresher, counts, events } = this.router;
    const target = map.redirectTarget(host, port, from);
    counts.redirects++;
    const kind = action === 'ask' ? 'ASK' : 'MOVED';
    events.publishShared('slotwise:redirect', { kind, slot, from: from.address, to: formatAddress(target) });
    // ASK is about this one command. The slot still belongs to the old node, so the map stays as it is.
    if (action === 'ask') return [target, false];
    refresher.soon();
    // An importing node, a replica, or one that the map has left already, may be naming an owner that is out of date.
    return [target, map.ownerOf(slot) !== from || map.move(slot, map.nodeAt(target))];
  }

  private resend(call: Call, lane: Lane, error: () => SlotwiseError): void {
    const { order, counts } = this.router;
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
      order.retry(call, call.retry?.cause?.code === 'TRYAGAIN' ? call.handOver() : undefined);
    }
  }
}
