import {
  ConnectionError,
  OrderError,
  ReplicationError,
  ReplyError,
  SlotwiseError,
  TimeoutError,
} from '../base/errors.js';
import type { Client } from '../client/client.js';
import { isPassingFailure, isTemporaryRefusal } from '../protocol/refusals.js';
import { jitter } from '../transport/clock.js';
import { realTime } from '../transport/timers.js';
import type { Link } from './link.js';
import type { Replicas } from './replicas.js';

const LONGEST_PAUSE = 500;
/** An error that says nothing known may be a proxy's passing trouble, but more often it is there to stay. */
const MOST_UNEXPLAINED = 3;

/** Whether the same call may well work later. It is safe to repeat, so it doesn't matter whether it ran. */
function mayPass(error: unknown, failures: number): boolean {
  if (error instanceof ReplicationError) return !(error.cause instanceof ReplyError && error.cause.code === 'NOPERM');
  if (error instanceof ReplyError) {
    if (isTemporaryRefusal(error.code) || isPassingFailure(error.message)) return true;
    return error.outcome === 'unknown' && failures <= MOST_UNEXPLAINED;
  }
  if (error instanceof ConnectionError) return !/^(CLIENT_CLOSED|AUTH_FAILED|UNSUPPORTED_SERVER)$/.test(error.code);
  return error instanceof TimeoutError || error instanceof OrderError;
}

export interface Manner {
  /** The most replicas that must confirm a write. */
  readonly replicas: number;
  /** For how long one call is tried again. */
  readonly timeout: number;
}

/** The timeout outlasts a failover under the servers' default settings. */
export const DEFAULT_MANNER: Manner = { replicas: Number.POSITIVE_INFINITY, timeout: 60_000 };

/** Carries the calls of one saga. Each of them is safe to repeat, and writes again when it is. */
export class Courier {
  /** Every write so far was confirmed by each replica that could be promoted, or by as many as were asked for. */
  replicated = true;
  /** Some call has, or may have, had an effect. */
  touched = false;

  constructor(
    readonly link: Link,
    private readonly manner: Manner,
  ) {}

  /** Makes a call until it is answered, and confirmed by the live replicas of the slot's shard. */
  async deliver<T>(slot: number, call: (redis: Client) => Promise<T>, manner = this.manner): Promise<T> {
    const { link } = this;
    const { jobs, servers } = link;
    let deadline: number | undefined;
    for (let failures = 1; ; failures++) {
      let replicas: Replicas | undefined;
      let sentAt = 0;
      try {
        if (manner.replicas > 0) {
          // The next primary has fewer replicas at first, so they are counted once it is known.
          const waiting = jobs.awaitPrimary(slot);
          if (waiting !== undefined) await waiting;
          replicas = servers.replicasOf(jobs.primaryOf(slot));
          const counting = replicas.renew();
          if (counting !== undefined) await counting;
        }
        const count = Math.min(manner.replicas, replicas?.count ?? 0);
        const enough = count > 0 && (count === manner.replicas || replicas?.complete);
        sentAt = realTime();
        const reply = await call(link.confirmedBy(count));
        jobs.progressed();
        this.touched = true;
        if (!enough) this.replicated = false;
        return reply;
      } catch (error) {
        if (error instanceof SlotwiseError && error.outcome === 'unknown') this.touched = true;
        if (error instanceof ReplicationError) replicas?.doubt(sentAt);
        if (!mayPass(error, failures)) throw error;
        deadline ??= realTime() + manner.timeout;
        await replicas?.look();
        if (realTime() >= deadline) throw error;
        await jobs.pause(jitter(Math.min(5 * 2 ** failures, LONGEST_PAUSE)));
      }
    }
  }
}
