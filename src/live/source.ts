import type { Client } from '../client/client.js';
import { connect } from '../client/connect.js';
import { settingsOf } from '../client/options.js';
import { openNode } from '../cluster/dial-node.js';
import { discover } from '../cluster/discover.js';
import type { Endpoint, Layout, Shard } from '../cluster/layout.js';
import { UsageError } from '../errors.js';
import type { NodeClient, NodeClientOptions } from '../transport/node-client.js';
import { unlessRefused } from './source/info.js';
import { type Access, locate } from './source/locate.js';

export type { Access } from './source/locate.js';

/** A running deployment, as it was laid out when it was opened. It holds no connection of its own. */
export interface Source {
  /** Its URL without credentials, for output. */
  readonly label: string;
  readonly mode: Layout['mode'];
  /** `redis` or `valkey`. */
  readonly server: string;
  readonly version: string;
  readonly database: number;
  /** In the order of their first slots. One, unless it is a cluster. */
  readonly shards: readonly Shard[];
  /** A connection to one of its nodes, with the URL's database selected. The caller closes it. */
  open(node: Endpoint, options?: NodeClientOptions): Promise<NodeClient>;
}

/** Long enough for a server that is busy with a snapshot or somebody's slow command. */
const TIMEOUT = 30_000;

/** Asks that this connection's reads leave LRU and LFU as they are. False before Redis 7.2, or if it is denied. */
export async function avoidTouching(node: NodeClient): Promise<boolean> {
  return (await unlessRefused(node.call(['CLIENT', 'NO-TOUCH', 'ON']))) !== undefined;
}

function firstSlot({ ranges }: Shard): number {
  return Math.min(...ranges.map(([from]) => from));
}

/** Finds the servers of a standalone, Sentinel or cluster deployment of Redis 6.0 or later. */
export async function openSource(url: string, access?: Access): Promise<Source> {
  const { target, options, database, label } = locate(url, access);
  const settings = { ...settingsOf(target, { ...options, timeout: TIMEOUT }), oldestVersion: 6 };
  const { layout, hello, sentinels } = await discover(settings).catch((error: Error) => {
    error.message = error.message.replace('{ sentinels, name }', 'redis+sentinel://host:port/name');
    throw error;
  });
  sentinels?.close();

  async function open(endpoint: Endpoint, nodeOptions?: NodeClientOptions): Promise<NodeClient> {
    const node = await openNode(endpoint, settings, nodeOptions);
    try {
      if (database !== 0) await node.call(['SELECT', database]);
      await avoidTouching(node);
      return node;
    } catch (cause) {
      node.close();
      throw new Error(`${label}: could not use database ${database}: ${(cause as Error).message}`, { cause });
    }
  }

  const shards = layout.shards.toSorted((a, b) => firstSlot(a) - firstSlot(b));
  return { label, mode: layout.mode, server: hello.server, version: hello.version, database, shards, open };
}

/** A client for the deployment that data moves to, from the same kinds of URL. It needs Redis 7.0 and database 0. */
export async function connectTarget(url: string, access?: Access): Promise<Client> {
  const { target, options, database, label } = locate(url, access);
  if (database !== 0) throw new UsageError(`${label} selects database ${database}, but a cluster has only database 0.`);
  return connect(target, { ...options, timeout: TIMEOUT });
}
