import type { Client } from '../client/client.js';
import { realTime } from '../transport/timers.js';
import { type Eviction, evictionError, readEviction } from './eviction.js';
import { Replicas } from './replicas.js';

const POLICY_MAX_AGE = 10_000;
/** Early enough for the answer to be there in time, so that a busy process never waits for it. */
const POLICY_RENEW_AFTER = 5000;

/** What sagas need to know of a deployment: its replicas, its eviction policy and its clock. */
export class Servers {
  /** The servers' time less `realTime()`. It errs towards early, which only makes a send count as late. */
  clockOffset = 0;
  private readonly replicas = new Map<string, Replicas>();
  private eviction: Eviction = { keys: 'expiring' };
  private policyCheck: Promise<void> | undefined;
  private policyAcceptedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly redis: Client) {}

  replicasOf(primary: string): Replicas {
    let replicas = this.replicas.get(primary);
    if (replicas === undefined) {
      replicas = new Replicas(this.redis, primary);
      this.replicas.set(primary, replicas);
    }
    return replicas;
  }

  /** Whether a key with a lifetime could go before its time, as last seen. */
  get evicts(): boolean {
    return this.eviction.keys !== 'none';
  }

  /** Gives a promise if what is known of the policy is too old to act on. `redis` has the caller's timeout and signal. */
  renewPolicy(redis: Client): Promise<void> | undefined {
    const age = realTime() - this.policyAcceptedAt;
    if (age < POLICY_RENEW_AFTER) return undefined;
    this.policyCheck ??= this.askPolicy(redis);
    return age < POLICY_MAX_AGE ? undefined : this.policyCheck;
  }

  /** Throws if a server could evict even a record without a lifetime. */
  checkPolicy(): void {
    if (this.eviction.keys === 'any') throw evictionError(this.eviction);
  }

  private async askPolicy(redis: Client): Promise<void> {
    const eviction = await readEviction(redis);
    this.policyCheck = undefined;
    if (eviction === undefined) return;
    this.eviction = eviction;
    this.policyAcceptedAt = eviction.keys === 'any' ? Number.NEGATIVE_INFINITY : realTime();
  }
}
