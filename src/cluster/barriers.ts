/** Holds later calls back while a command that concerns every key takes its turn. They wait within their deadlines. */
import { NEVER } from '../transport/clock.js';
import type { Call } from './call.js';
import { RetryState } from './pending.js';
import type { SlotOrder } from './slot-order.js';

export interface Barrier {
  /** Whether a later call must wait. Once that is false for a call, it stays so. */
  holds(call: Call): boolean;
}

export class Barriers {
  /** Oldest first, each with the calls that came after it, and whether it still holds them. */
  readonly standing = new Map<Barrier, Map<Call, boolean>>();
  /** A field of its own, since every call reads it. */
  raised = false;

  constructor(private readonly order: SlotOrder) {}

  raise(barrier: Barrier): void {
    this.standing.set(barrier, new Map());
    this.raised = true;
  }

  /** Gives true if it has queued the call. `own` is for a call that a barrier was raised for. */
  intercept(call: Call, own: boolean): boolean {
    if (own) {
      // What waits in its slot is waiting for this very call.
      this.order.hold(call, 'first');
      return true;
    }
    for (const [barrier, later] of this.standing) later.set(call, barrier.holds(call));
    if (!this.isHeld(call)) return false;
    call.retry ??= new RetryState();
    call.retry.notBefore = NEVER;
    this.order.hold(call);
    return true;
  }

  cameAfter(barrier: Barrier, call: Call): boolean {
    return this.standing.get(barrier)?.has(call) ?? false;
  }

  /** Lets the calls go that a barrier no longer holds. */
  review(barrier: Barrier): void {
    this.release(barrier, (call) => !barrier.holds(call));
  }

  lift(barrier: Barrier): void {
    this.release(barrier, () => true);
    this.standing.delete(barrier);
    this.raised = this.standing.size > 0;
  }

  private release(barrier: Barrier, isFree: (call: Call) => boolean): void {
    const later = this.standing.get(barrier);
    for (const [call, held] of later ?? []) {
      if (!held || !isFree(call)) continue;
      later?.set(call, false);
      if (!this.isHeld(call)) (call.retry as RetryState).notBefore = 0;
    }
    this.order.wake();
  }

  private isHeld(call: Call): boolean {
    for (const later of this.standing.values()) if (later.get(call)) return true;
    return false;
  }
}
