import type { Core } from './core.js';

/** Counts since `connect`, and the state of the moment. */
export interface Stats {
  /** Commands given to the servers, not counting retries. A split batch counts once per part. */
  readonly commands: number;
  readonly redirects: number;
  /** Commands that were sent again, redirected ones included. */
  readonly retries: number;
  readonly refreshes: number;
  readonly connectionsLost: number;
  /** Open now, those for subscriptions and Sentinels aside. */
  readonly connections: number;
  /** Commands that have not settled. */
  readonly pending: number;
  readonly pool: { readonly inUse: number; readonly idle: number };
  readonly cache:
    | { readonly hits: number; readonly misses: number; readonly entries: number; readonly bytes: number }
    | undefined;
}

export function statsOf({ cluster, cache }: Core): Stats {
  const nodes = [...cluster.map.nodes.values()];
  return {
    ...cluster.counts,
    refreshes: cluster.refresher.count,
    connections: nodes.flatMap((node) => node.lanes()).filter((lane) => lane.ready).length,
    pending: cluster.pending().length,
    pool: {
      inUse: nodes.reduce((total, node) => total + node.pool.lent.size, 0),
      idle: nodes.reduce((total, node) => total + node.pool.idle.length, 0),
    },
    cache: cache && { ...cache.counts },
  };
}
