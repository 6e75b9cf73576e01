import type { Shard } from '../../cluster/layout.js';
import { UsageError } from '../../errors.js';
import { SLOT_COUNT, slotOfName } from '../../keys/slot.js';
import { formatAddress } from '../../transport/address.js';
import type { NodeClient, NodeClientOptions } from '../../transport/node-client.js';
import type { Source } from '../source.js';
import { expiriesByClock } from './clock-expiry.js';
import { type Argv, expiresFields, type Name, type Side } from './side.js';

/** Equal for two readings if the same primaries hold the same slots. */
export function layoutOf(shards: readonly Shard[]): string {
  return JSON.stringify(shards.map(({ primary, ranges }) => [formatAddress(primary), ranges]));
}

/**
 * One connection to each primary of the source. It follows no redirect and never reconnects: after either, a scan may
 * have missed keys and tracking may have missed writes, so the copy starts another pass on a new link.
 */
export class SourceLink implements Side {
  readonly hasFieldExpiry: boolean;
  readonly denied = new Set<string>();
  private readonly shardBySlot = new Uint16Array(SLOT_COUNT);

  private constructor(
    readonly source: Source,
    readonly nodes: readonly NodeClient[],
  ) {
    this.hasFieldExpiry = expiresFields(source);
    for (const [index, { ranges }] of source.shards.entries()) {
      for (const [from, to] of ranges) this.shardBySlot.fill(index, from, to + 1);
    }
  }

  static async open(source: Source, listeners?: NodeClientOptions): Promise<SourceLink> {
    const served = source.shards.flatMap(({ ranges }) => ranges).reduce((sum, [from, to]) => sum + to - from + 1, 0);
    if (served < SLOT_COUNT) {
      throw new UsageError(
        `No node of ${source.label} serves ${SLOT_COUNT - served} of its slots. Repair the cluster first.`,
      );
    }
    const opened = await Promise.allSettled(source.shards.map(({ primary }) => source.open(primary, listeners)));
    const link = new SourceLink(
      source,
      opened.flatMap((end) => (end.status === 'fulfilled' ? [end.value] : [])),
    );
    const failure = opened.find((end) => end.status === 'rejected');
    if (failure === undefined) return link;
    link.close();
    throw failure.reason;
  }

  call<T>(key: Name, argv: Argv): Promise<T> {
    return this.nodeOf(key).call<T>(argv, 'bytes');
  }

  each<T>(command: Argv, keys: readonly Name[]): Promise<T[]> {
    return Promise.all(keys.map((key) => this.call<T>(key, [...command, key])));
  }

  async expiries(keys: readonly Name[]): Promise<number[]> {
    if (Number.parseInt(this.source.version, 10) >= 7) return this.each<number>(['PEXPIRETIME'], keys);
    const expiries: number[] = new Array(keys.length);
    const homes = keys.map((key) => this.nodeOf(key));
    await Promise.all(
      this.nodes.map(async (node) => {
        const places = homes.flatMap((home, index) => (home === node ? [index] : []));
        const times = await expiriesByClock(
          node,
          places.map((index) => keys[index] as Name),
        );
        for (const [position, index] of places.entries()) expiries[index] = times[position] as number;
      }),
    );
    return expiries;
  }

  close(): void {
    for (const node of this.nodes) node.close();
  }

  private nodeOf(key: Name): NodeClient {
    return this.nodes[this.nodes.length === 1 ? 0 : (this.shardBySlot[slotOfName(key)] as number)] as NodeClient;
  }
}
