/**
 * Keeps calls to one key in order. All of a slot's unanswered calls are on one connection. When the next call can't
 * follow them there, or one of them is refused, the slot gets a gate, where calls wait until those are answered.
 */

import { OrderError } from '../base/errors.js';
import { SLOT_COUNT } from '../protocol/keys/slot.js';
import { Alarm, NEVER, now } from '../transport/clock.js';
import { nextTick } from '../transport/timers.js';
import type { Call } from './call.js';
import { KeyClaims, sameKeys } from './key-claims.js';
import type { Lane } from './lane.js';
import type { Node } from './node.js';
import { RetryState } from './pending.js';
import type { Queued } from './wait.js';

/** In place of a connection's id: nothing may follow what is in flight. */
const GATED = -1;
const ALONE = -2;
/** How many held calls a later one may pass. The bound keeps the opening of a long queue linear. */
const MOST_PASSED = 256;

interface Gate {
  readonly slot: number;
  /** Calls that were in flight and must be sent again. They are older than any of `waiting` with the same key. */
  again: Queued[];
  againByKey: KeyClaims | undefined;
  waiting: Queued[];
  /** The node in whose `waiting` it is counted, and with how many calls. */
  node: Node;
  counted: number;
}

export interface Routes {
  ownerOf(slot: number): Node;
  /** The connection that a call should take now, or undefined once the client has stopped. */
  laneFor(call: Call): Lane | undefined;
  /** Calls are waiting for a node that is in trouble. */
  checkHealth(node: Node): void;
}

/** Whether a call counts among its slot's calls in flight. */
export function isOrdered(call: Call): boolean {
  return !call.pinned && call.lane !== 'replica';
}

export class SlotOrder {
  /** Per slot: the number of calls in flight, plus one for a gate; then the id of their connection. */
  private readonly state = new Int32Array(2 * SLOT_COUNT);
  private readonly gates = new Map<number, Gate>();
  private readonly due = new Set<Gate>();
  private readonly alarm = new Alarm((time) => this.review(time));

  constructor(private readonly routes: Routes) {}

  /** Counts a call as in flight on a connection, if it may go there now. */
  admit(slot: number, laneId: number): boolean {
    const { state } = this;
    const count = state[2 * slot] as number;
    if (count !== 0 && state[2 * slot + 1] !== laneId) return false;
    state[2 * slot] = count + 1;
    state[2 * slot + 1] = laneId;
    return true;
  }

  isIdle(slot: number): boolean {
    return this.state[2 * slot] === 0;
  }

  /** If a call is its slot's only one in flight, keeps later ones back until it is answered, and gives true. */
  isolate(slot: number): boolean {
    if (this.state[2 * slot] !== 1) return false;
    this.state[2 * slot + 1] = ALONE;
    return true;
  }

  /** Makes a new call wait for its turn. */
  hold(call: Queued, place: 'first' | 'last' = 'last'): void {
    const gate = this.gateOf(call.slot);
    if (place === 'last') gate.waiting.push(call);
    else gate.waiting.unshift(call);
    this.watch(gate, call);
  }

  /** A call in flight did not run, or only reads, and is to be sent again: as it is, or as `parts`. */
  retry(call: Call, parts: Call[] = [call]): void {
    const gate = this.gateOf(call.slot);
    gate.againByKey ??= new KeyClaims();
    for (const part of parts) {
      gate.again.push(part);
      gate.againByKey.add(part);
      this.watch(gate, part);
    }
    this.leave(call);
  }

  /** The same as {@link answered}, if the slot has no gate and so needs to know no more. */
  answeredInTurn(slot: number): boolean {
    if (this.state[2 * slot + 1] === GATED) return false;
    (this.state[2 * slot] as number)--;
    return true;
  }

  /** A call in flight has run. Gives false if it is a read that missed an earlier write, and will be sent again. */
  answered(call: Call): boolean {
    if (this.answeredInTurn(call.slot)) return true;
    if (!call.reads) {
      this.overtake(call, true);
    } else if (!call.settled && this.gates.get(call.slot)?.againByKey?.conflictWith(call) !== undefined) {
      this.retry(call);
      return false;
    }
    this.leave(call);
    return true;
  }

  /** A write in flight may or may not have run. */
  lost(call: Call): void {
    this.overtake(call, false);
    this.leave(call);
  }

  /** A call in flight is gone without having run. */
  leave({ slot }: Call): void {
    const count = --(this.state[2 * slot] as number);
    if (count === 1 && this.state[2 * slot + 1] === GATED) this.openSoon(this.gates.get(slot) as Gate);
  }

  /** The map or a node's health has changed, so waiting calls may be able to go. */
  wake(): void {
    for (const gate of this.gates.values()) this.openSoon(gate);
  }

  held(): Queued[] {
    return [...this.gates.values()].flatMap((gate) => gate.again.concat(gate.waiting));
  }

  close(): void {
    this.alarm.clear();
  }

  /** Earlier calls to the keys of a write that has gone ahead can't be sent again in order, so they fail. */
  private overtake(write: Call, writesToo: boolean): void {
    for (const call of this.gates.get(write.slot)?.againByKey?.take(write, writesToo) ?? []) {
      const cause = call.retry?.cause;
      const message = `${call.describe()} had to be sent again (${cause?.code ?? 'to follow an earlier write'}), but a later ${write.name} on its key had gone ahead. It was dropped rather than run out of order.`;
      call.fail(cause instanceof Error ? cause : new OrderError(message));
    }
  }

  private gateOf(slot: number): Gate {
    let gate = this.gates.get(slot);
    if (gate === undefined) {
      gate = { slot, again: [], againByKey: undefined, waiting: [], node: this.routes.ownerOf(slot), counted: 0 };
      this.gates.set(slot, gate);
      (this.state[2 * slot] as number)++;
      this.state[2 * slot + 1] = GATED;
    }
    return gate;
  }

  private watch(gate: Gate, call: Queued): void {
    if (call.lane !== 'pooled') call.startClock();
    this.alarm.ringBy(call.deadline + 1);
    this.recount(gate);
    this.openSoon(gate);
  }

  private recount(gate: Gate): void {
    gate.node.waiting -= gate.counted;
    gate.node = this.routes.ownerOf(gate.slot);
    gate.counted = gate.again.length + gate.waiting.length;
    gate.node.waiting += gate.counted;
  }

  private openSoon(gate: Gate): void {
    if (this.due.size === 0) nextTick(this.openDue);
    this.due.add(gate);
  }

  private readonly openDue = (): void => {
    const gates = [...this.due];
    const time = now();
    this.due.clear();
    for (const gate of gates) {
      if (this.state[2 * gate.slot] === 1 && this.gates.get(gate.slot) === gate) this.open(gate, time);
    }
  };

  /** Nothing is in flight: sends as many waiting calls as can share one connection without changing any key's order. */
  private open(gate: Gate, time: number): void {
    const { slot } = gate;
    if (gate.again.length > 0) gate.waiting = gate.again.concat(gate.waiting);
    gate.again = [];
    gate.againByKey = undefined;
    const owner = this.routes.ownerOf(slot);
    const troubled = owner.trouble !== undefined && gate.waiting.length > 0;
    if (troubled) {
      this.recount(gate);
      this.routes.checkHealth(owner);
      // A primary that the Sentinels are replacing still answers reads.
      if (owner.trouble !== owner.hold) return;
    }

    const kept: Queued[] = [];
    const keptByKey = new KeyClaims();
    // A call that was refused before may well be refused again. Only its like may follow it, for they share its fate.
    let doubtful: KeyClaims | undefined;
    let chosen: Lane | undefined;
    let next = 0;
    for (; next < gate.waiting.length && kept.length < MOST_PASSED; next++) {
      const call = gate.waiting[next] as Queued;
      if (call.settled) continue;
      const { rests = 0, notBefore = 0 } = call.retry ?? {};
      if (notBefore > time) this.alarm.ringBy(notBefore);
      const ahead = doubtful?.conflictWith(call);
      const due = notBefore <= time && (!troubled || call.reads);
      const free = due && !keptByKey.conflictWith(call) && (!ahead || sameKeys(ahead, call));
      if (free && call.lane === 'pooled' && chosen === undefined) {
        call.succeed(undefined);
        continue;
      }
      const lane = free && call.lane !== 'pooled' ? this.routes.laneFor(call) : undefined;
      chosen ??= lane;
      if (lane === undefined || lane !== chosen) {
        kept.push(call);
        keptByKey.add(call);
        continue;
      }
      if (rests > 0) {
        doubtful ??= new KeyClaims();
        doubtful.add(call);
      }
      (this.state[2 * slot] as number)++;
      lane.send(call as Call);
    }
    gate.waiting = kept.concat(gate.waiting.slice(next));
    this.recount(gate);
    if (gate.waiting.length > 0 || doubtful !== undefined) return;
    this.gates.delete(slot);
    (this.state[2 * slot] as number)--;
    this.state[2 * slot + 1] = chosen?.id ?? 0;
    if (this.gates.size === 0) this.alarm.clear();
  }

  /** Fails waiting calls that are overdue, and frees them. */
  private review(time: number): void {
    let earliest = NEVER;
    let count = 0;
    const lives = (call: Queued): boolean => {
      if (!call.settled) earliest = Math.min(earliest, call.deadline + 1);
      return !call.settled;
    };
    for (const gate of this.gates.values()) {
      for (const call of gate.again.concat(gate.waiting)) {
        if (call.settled || call.deadline >= time) continue;
        call.retry ??= new RetryState();
        call.retry.cause = gate.node.trouble ?? call.retry.cause;
        call.expire(time, gate.node.address);
      }
      // Only now, since whoever hears of a failure may add calls to this gate at once.
      gate.again = gate.again.filter(lives);
      gate.waiting = gate.waiting.filter(lives);
      this.recount(gate);
      count += gate.counted;
      if (gate.node.trouble === undefined || gate.node.trouble === gate.node.hold || gate.counted === 0)
        this.openSoon(gate);
    }
    // A review costs time for each call, so many calls are reviewed less often.
    this.alarm.ringBy(Math.max(earliest, time + 1 + (count >> 11)));
  }
}
