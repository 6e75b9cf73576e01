import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../client/client.js';
import { ConnectionError, OrderError, ReplicationError, ReplyError, SlotwiseError, TimeoutError } from '../errors.js';
import { jitter } from '../transport/clock.js';
import type { Link } from './link.js';

const LONGEST_PAUSE = 500;
const PASSING_REPLY =
  /^(MOVED|ASK|TRYAGAIN|CLUSTERDOWN|LOADING|BUSY|MASTERDOWN|READONLY|NOREPLICAS|NOSCRIPT|OOM|MISCONF)\b|non local key/;

/** Whether the same call may well work later. */
function mayPass(error: unknown): boolean {
  if (error instanceof ReplicationError) return !(error.cause instanceof ReplyError && error.cause.code === 'NOPERM');
  if (error instanceof ReplyError) return PASSING_REPLY.test(error.message);
  if (error instanceof ConnectionError) return !/^(CLIENT_CLOSED|AUTH_FAILED|UNSUPPORTED_SERVER)$/.test(error.code);
  return error instanceof TimeoutError || error instanceof OrderError;
}

export interface Manner {
  /** How many replicas must confirm a write, where its shard has that many. */
  readonly replicas: number;
  /** For how long one call is tried again. */
  readonly timeout: number;
}

/** The timeout outlasts a failover under the servers' default settings. */
export const DEFAULT_MANNER: Manner = { replicas: 1, timeout: 60_000 };

/** Carries the calls of one saga. Each of them is safe to repeat, and writes again when it is. */
export class Courier {
  /** A replica has confirmed every write so far. */
  replicated = true;
  /** Some call has, or may have, had an effect. */
  touched = false;

  constructor(
    readonly link: Link,
    private readonly manner: Manner,
  ) {}

  /** Makes a call until it is answered and, where the slot's shard has a live replica, confirmed there. */
  async deliver<T>(slot: number, call: (redis: Client) => Promise<T>, manner = this.manner): Promise<T> {
    const { link } = this;
    const { servers } = link;
    let deadline: number | undefined;
    for (let pause = 10; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      if (servers.replicasOf(slot) < manner.replicas && servers.stale) await servers.look(link.redis);
      const replicas = Math.min(manner.replicas, servers.replicasOf(slot));
      try {
        const reply = await call(link.confirmedBy(replicas));
        this.touched = true;
        if (replicas === 0) this.replicated = false;
        return reply;
      } catch (error) {
        if (error instanceof SlotwiseError && error.outcome === 'unknown') this.touched = true;
        if (error instanceof ReplicationError) servers.doubt(slot);
        if (!mayPass(error)) throw error;
        deadline ??= performance.now() + manner.timeout;
        await servers.look(link.redis);
        if (performance.now() >= deadline) throw error;
        await sleep(jitter(pause));
      }
    }
  }
}
