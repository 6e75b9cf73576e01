import type { NodeClient } from '../../../transport/node-client.js';
import type { Deployment } from '../../shared/deployment/deployment.js';
import type { Name } from '../../shared/deployment/walk.js';
import { StartOver } from '../failures.js';
import { Side } from '../side.js';
import { FlushWatch } from './flush-watch.js';
import type { History } from './history.js';
import { type Position, readPosition, standingOf } from './position.js';
import { primaryOf, replicaPositions, unlistedPositions } from './replica.js';

/** The deployment that is copied from. What is read there may be copied only after {@link confirm}. */
export class Source extends Side {
  /** Whether its primaries tell how many keys they have evicted. */
  countsEvictions = false;
  private readonly confirming = new Map<number, Promise<void>>();
  /** The readings of a shard are judged in their order, or its counters would seem to have been reset. */
  private readonly judged: Promise<unknown>[] = [];
  /** Of the shards that are replicas. */
  private readonly primaries: NodeClient[] = [];
  /** The replication ids of those primaries, by shard. */
  private readonly followed: string[] = [];
  private readonly flushes = this.deployment.shards.map(() => new FlushWatch());

  constructor(
    deployment: Deployment,
    readonly history: History,
  ) {
    super(deployment);
  }

  /** Tells the history which servers these connections have reached. */
  async introduce(): Promise<void> {
    // The replicas come first, so a flush that they have counted shows on their primaries, and is judged.
    const replicas = await replicaPositions(this);
    const positions = await Promise.all(this.nodes.map(readPosition));
    for (const [shard, position] of positions.entries()) {
      if (position?.primary === undefined) continue;
      const [endpoint] = await primaryOf(this.deployment, position);
      this.primaries.push(await this.open(endpoint));
      this.followed[shard] = position.replicationId;
    }
    const read = [...positions, ...(await Promise.all(this.primaries.map(readPosition)))];
    this.countsEvictions = read.every((position) => position?.counters !== undefined);
    const known = read.filter((position) => position !== undefined);
    const primaries = known.filter(({ primary }) => primary === undefined);
    const others = [...known.filter(({ primary }) => primary !== undefined), ...replicas];
    if (this.history.evictions.haveEscaped({ primaries, others }))
      others.push(...(await unlistedPositions(this.deployment, [...this.nodes, ...this.primaries])));
    this.history.meet(standingOf(positions, replicas), { primaries, others });
  }

  /** Learns of the evictions behind a source that is a replica. */
  async askPrimaries(): Promise<void> {
    for (const primary of this.primaries) {
      const position = await readPosition(primary);
      if (position === undefined ? !this.countsEvictions : this.history.evictions.see(position)) continue;
      this.history.suspect('unasked');
      throw new StartOver("the source's primary no longer tells what it has evicted");
    }
  }

  /** Throws if what was last confirmed may show an eviction. The next pass judges that before it overwrites anything. */
  checkEvictions(): void {
    if (this.history.evictions.areNew) throw new StartOver('the source has evicted keys');
  }

  /**
   * Throws if the shards of these keys, or all, have been flushed or have got other data. Tracking won't do for that:
   * it says nothing of SWAPDB, and a copy that doesn't follow has none.
   */
  async confirm(keys?: readonly Name[]): Promise<void> {
    const shards =
      keys === undefined || this.nodes.length === 1 ? this.nodes.keys() : new Set(keys.map((key) => this.shardOf(key)));
    await Promise.all(Array.from(shards, (shard) => this.confirmShard(shard)));
  }

  protected override hear(shard: number, keys: readonly Name[] | null): void {
    this.flushes[shard]?.hear(keys);
  }

  /** The callers of one tick share one question, which is sent after all their reads. */
  private confirmShard(shard: number): Promise<void> {
    const confirmed =
      this.confirming.get(shard) ??
      new Promise<void>((resolve) => process.nextTick(resolve)).then(() => {
        this.confirming.delete(shard);
        const { heard } = this.flushes[shard] as FlushWatch;
        const reading = Promise.all([readPosition(this.nodes[shard] as NodeClient), this.judged[shard]]);
        const judged = reading.then(([position]) => this.judge(shard, position, heard));
        this.judged[shard] = judged;
        return judged;
      });
    this.confirming.set(shard, confirmed);
    return confirmed;
  }

  /** `heard` flushes had been announced before the position was asked for. */
  private async judge(shard: number, position: Position | undefined, heard: number): Promise<void> {
    const node = this.nodes[shard] as NodeClient;
    const watch = this.flushes[shard] as FlushWatch;
    const flushes = position === undefined ? 0 : this.history.newFlushes(position);
    const harmless = flushes > 0 && (await watch.spared(node, flushes)) ? flushes : 0;
    if (!this.history.advance(shard, position, harmless))
      throw new StartOver('the source was flushed, or has other data');
    if ((position?.primary?.link ?? 'up') !== 'up')
      throw new StartOver('the source is a replica that has lost its primary');
    if (position?.primary !== undefined && position.replicationId !== this.followed[shard])
      throw new StartOver('the source is a replica of another primary now');
    if ((position?.counters === undefined ? watch.heard : heard) <= watch.harmless) return;
    // No counter shows this flush. A replica makes one when it loads its primary's data afresh.
    this.history.suspect(position?.primary === undefined ? 'flushed' : 'replaced');
    throw new StartOver('a database of the source was flushed');
  }
}
