import type { NodeClient } from '../../../transport/node-client.js';
import type { Deployment } from '../../shared/deployment/deployment.js';
import type { Name } from '../../shared/deployment/walk.js';
import { isDenial, StartOver } from '../failures.js';
import { Side } from '../side.js';
import type { History } from './history.js';
import { readPosition } from './position.js';

/** The deployment that is copied from. What is read there may be copied only after {@link confirm}. */
export class Source extends Side {
  private readonly confirming = new Map<number, Promise<void>>();

  constructor(
    deployment: Deployment,
    readonly history: History,
  ) {
    super(deployment);
  }

  /** Tells the history which servers these connections have reached. */
  async introduce(): Promise<void> {
    const positions = await Promise.all(this.nodes.map(readPosition));
    this.history.meet(positions.every((position) => position !== undefined) ? positions : undefined);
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

  /** Has the servers name each key that changes, until these connections end. False if they won't. */
  async track(): Promise<boolean> {
    try {
      await Promise.all(this.nodes.map((node) => node.call(['CLIENT', 'TRACKING', 'ON', 'BCAST'])));
      return true;
    } catch (error) {
      if (isDenial(error)) return false;
      throw error;
    }
  }

  /** The callers of one tick share one question, which is sent after all their reads. */
  private confirmShard(shard: number): Promise<void> {
    const confirmed =
      this.confirming.get(shard) ??
      new Promise<void>((resolve) => process.nextTick(resolve)).then(async () => {
        this.confirming.delete(shard);
        const position = await readPosition(this.nodes[shard] as NodeClient);
        if (!this.history.advance(shard, position)) throw new StartOver('the source was flushed, or has other data');
        if ((position?.primary?.link ?? 'up') !== 'up')
          throw new StartOver('the source is a replica that has lost its primary');
      });
    this.confirming.set(shard, confirmed);
    return confirmed;
  }
}
