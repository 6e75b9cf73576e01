import { UsageError } from '../../../base/errors.js';
import type { Client } from '../../../client/client.js';
import { connect } from '../../../client/connect.js';
import { settingsOf } from '../../../client/options.js';
import { dialNode } from '../../../cluster/dial-node.js';
import { discover } from '../../../cluster/discover.js';
import type { Endpoint, Layout, Shard } from '../../../cluster/layout.js';
import type { Dialling } from '../../../transport/dial.js';
import { NodeClient, type NodeClientOptions } from '../../../transport/node-client.js';
import { unlessRefused } from './info.js';
import { type Access, type Location, locate } from './locate.js';

export type { Access } from './locate.js';

/** A running deployment, as it was laid out when it was opened. It holds no connection of its own. */
export interface Deployment extends Omit<Location, 'target' | 'options'> {
  readonly mode: Layout['mode'];
  /** `redis` or `valkey`. */
  readonly server: string;
  readonly version: string;
  /** In the order of their first slots. One, unless it is a cluster. */
  readonly shards: readonly Shard[];
  /** A connection to one of its nodes, with the URL's database selected. The caller closes it. */
  open(node: Endpoint, options?: NodeClientOptions): Promise<NodeClient>;
  /** The same, for a caller that brings its own kind of connection. */
  dial(node: Endpoint): Dialling;
}

/** Long enough for a server that is busy with a snapshot or somebody's slow command. */
export const TIMEOUT = 30_000;

/** Where the tools differ from an application's client. */
const TOOL_SETTINGS = {
  oldestVersion: 6,
  noPassword: 'it needs a password (NOAUTH). Give it in SLOTWISE_PASSWORD; --help lists the other ways.',
  sentinelForm: 'redis+sentinel://host:port/name',
};

/** Asks that this connection's reads leave LRU and LFU as they are. False before Redis 7.2, or if it is denied. */
export async function avoidTouching(node: { call(argv: string[]): Promise<unknown> }): Promise<boolean> {
  return (await unlessRefused(node.call(['CLIENT', 'NO-TOUCH', 'ON']))) !== undefined;
}

function firstSlot({ ranges }: Shard): number {
  return Math.min(...ranges.map(([from]) => from));
}

/** Finds the servers of a standalone, Sentinel or cluster deployment of Redis 6.0 or later. */
export async function openDeployment(url: string, access?: Access): Promise<Deployment> {
  const { target, options, ...location } = locate(url, access);
  const { database } = location;
  const settings = { ...settingsOf(target, { ...options, timeout: TIMEOUT }), ...TOOL_SETTINGS };
  const { layout, hello, sentinels } = await discover(settings);
  sentinels?.close();

  const dial = (node: Endpoint): Dialling =>
    dialNode(node, settings, async (call) => {
      if (database !== 0) await call(['SELECT', String(database)]);
      await avoidTouching({ call });
    });
  const open = (node: Endpoint, nodeOptions?: NodeClientOptions): Promise<NodeClient> =>
    NodeClient.over(node, dial(node), { timeout: TIMEOUT, ...nodeOptions });

  const shards = layout.shards.toSorted((a, b) => firstSlot(a) - firstSlot(b));
  return { ...location, mode: layout.mode, server: hello.server, version: hello.version, shards, open, dial };
}

/** A client for the deployment that data moves to, from the same kinds of URL. It needs Redis 7.0 and database 0. */
export async function connectTarget(url: string, access?: Access): Promise<Client> {
  const { target, options, database, label } = locate(url, access);
  if (database !== 0) throw new UsageError(`${label} selects database ${database}, but a cluster has only database 0.`);
  return connect(target, { ...options, timeout: TIMEOUT });
}
