import { performance } from 'node:perf_hooks';
import type { Client } from '../client/client.js';
import type { NodeInfo } from '../client/nodes.js';
import { SLOT_COUNT } from '../keys/slot.js';
import { checkEviction } from './eviction.js';

/** How long it is believed that a shard lacks a replica. */
const LACK_BELIEVED = 1000;
const POLICY_BELIEVED = 10_000;
/** Early enough for the answer to be there in time, so that a busy process never waits for it. */
const POLICY_RENEWED = 5000;
/** In seconds. A replica reports to its primary once a second. */
const MOST_LAG = 3;
const LOOK_TIMEOUT = 1000;

/** Undefined if the primary doesn't tell. */
async function attachedReplicas(primary: NodeInfo, mostLag = Number.POSITIVE_INFINITY): Promise<number | undefined> {
  const info = await primary.call<string>('INFO', 'replication').catch(() => undefined);
  if (!info?.includes('role:master')) return undefined;
  return [...info.matchAll(/state=online.*?lag=(\d+)/g)].filter(([, lag]) => Number(lag) <= mostLag).length;
}

/** What sagas need to know of a deployment: its replicas, its eviction policy and its clock. */
export class Servers {
  readonly createdAt = performance.now();
  /** The servers' time less `performance.now()`. It errs towards early, which only makes a send count as late. */
  clockOffset = 0;
  private readonly replicas = new Uint8Array(SLOT_COUNT);
  private lookedAt = Number.NEGATIVE_INFINITY;
  private looking: Promise<void> | undefined;
  /** Slots for which a confirmation fell short, and whose shards have not been seen whole since. */
  private readonly doubted = new Set<number>();
  private policyCheck: Promise<void> | undefined;
  private policyAcceptedAt = Number.NEGATIVE_INFINITY;

  constructor(nodes: readonly NodeInfo[]) {
    for (const primary of primariesOf(nodes)) this.note(primary, listedReplicas(nodes, primary));
  }

  /** How many live replicas a slot's shard has, as last seen. */
  replicasOf(slot: number): number {
    return this.replicas[slot] as number;
  }

  get stale(): boolean {
    return performance.now() - this.lookedAt > LACK_BELIEVED;
  }

  doubt(slot: number): void {
    this.doubted.add(slot);
  }

  /** Counts the replicas again. Never rejects. */
  look(redis: Client): Promise<void> {
    this.looking ??= this.count(redis.with({ timeout: LOOK_TIMEOUT })).finally(() => {
      this.looking = undefined;
      this.lookedAt = performance.now();
    });
    return this.looking;
  }

  /** Rejects if a server could evict a record. */
  checkPolicy(redis: Client): Promise<void> | undefined {
    const age = performance.now() - this.policyAcceptedAt;
    if (age < POLICY_RENEWED) return undefined;
    this.policyCheck ??= this.askPolicy(redis);
    if (age >= POLICY_BELIEVED) return this.policyCheck;
    this.policyCheck.catch(() => {});
    return undefined;
  }

  private async askPolicy(redis: Client): Promise<void> {
    try {
      if (await checkEviction(redis)) this.policyAcceptedAt = performance.now();
    } catch (risk) {
      this.policyAcceptedAt = Number.NEGATIVE_INFINITY;
      throw risk;
    } finally {
      this.policyCheck = undefined;
    }
  }

  private async count(redis: Client): Promise<void> {
    await redis.refresh();
    const nodes = redis.nodes();
    await Promise.all(
      primariesOf(nodes).map(async (primary) => {
        const listed = listedReplicas(nodes, primary);
        if (listed === 0 && primary.id === undefined) {
          // A standalone server's replicas are on no map, and nobody declares them dead.
          return this.note(primary, (await attachedReplicas(primary, MOST_LAG)) ?? 0);
        }
        const doubted = [...this.doubted].filter((slot) =>
          primary.slots.some(([from, to]) => from <= slot && slot <= to),
        );
        // The map lists a dead replica for a whole node timeout, but its primary knows at once.
        const attached = listed > 0 && doubted.length > 0 ? await attachedReplicas(primary) : undefined;
        const live = Math.min(listed, attached ?? listed);
        if (live === listed) for (const slot of doubted) this.doubted.delete(slot);
        this.note(primary, live);
      }),
    );
  }

  private note(primary: NodeInfo, replicas: number): void {
    for (const [from, to] of primary.slots) this.replicas.fill(replicas, from, to + 1);
  }
}

function primariesOf(nodes: readonly NodeInfo[]): NodeInfo[] {
  return nodes.filter(({ role }) => role === 'primary');
}

function listedReplicas(nodes: readonly NodeInfo[], { address }: NodeInfo): number {
  return nodes.filter(({ role, primary }) => role === 'replica' && primary === address).length;
}
