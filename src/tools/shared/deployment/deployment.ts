import { ReplyError, UsageError } from '../../../base/errors.js';
import { Client } from '../../../client/client.js';
import { type ConnectOptions, settingsOf } from '../../../client/options.js';
import { dialNode } from '../../../cluster/dial-node.js';
import { discover } from '../../../cluster/discover.js';
import type { Endpoint, Layout, Shard } from '../../../cluster/layout.js';
import { Engine, plainView, type Settings } from '../../../engine/engine.js';
import { isTemporaryRefusal } from '../../../protocol/refusals.js';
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
  /** Servers that the Sentinels will make replicas, such as a former primary. */
  readonly joining: readonly Endpoint[];
  /** A connection to one of its nodes, with the URL's database selected. The caller closes it. */
  open(node: Endpoint, options?: NodeClientOptions): Promise<NodeClient>;
  /** The same, for a caller that brings its own kind of connection. */
  dial(node: Endpoint): Dialling;
  /** The same servers, with another database selected. */
  inDatabase(database: number): Deployment;
}

/** Long enough for a server that is busy with a snapshot or somebody's slow command. */
export const TIMEOUT = 30_000;

/** Where the tools differ from an application's client. */
const TOOL_SETTINGS = {
  noPassword: 'it needs a password (NOAUTH). Give it in SLOTWISE_PASSWORD; --help lists the other ways.',
  noSentinelPassword: 'it needs a password (NOAUTH). Give it in SLOTWISE_SENTINEL_PASSWORD.',
  sentinelForm: 'redis+sentinel://host:port/name',
};

export function toolSettings(
  { target, options }: Pick<Location, 'target' | 'options'>,
  more?: ConnectOptions,
): Settings {
  return { ...settingsOf(target, { ...options, timeout: TIMEOUT, ...more }), ...TOOL_SETTINGS };
}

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
  const settings = toolSettings({ target, options });
  const { layout, hello, sentinels } = await discover(settings);
  const joining = sentinels?.joining ?? [];
  sentinels?.close();

  const shards = layout.shards.toSorted((a, b) => firstSlot(a) - firstSlot(b));
  const facts = { ...location, mode: layout.mode, server: hello.server, version: hello.version, shards, joining };
  const inDatabase = (database: number): Deployment => {
    const dial = (node: Endpoint): Dialling =>
      dialNode(node, settings, async (call) => {
        if (database !== 0) await call(['SELECT', String(database)]);
        await avoidTouching({ call });
      });
    const open = (node: Endpoint, nodeOptions?: NodeClientOptions): Promise<NodeClient> =>
      NodeClient.over(node, dial(node), { timeout: TIMEOUT, ...nodeOptions });
    return { ...facts, database, open, dial, inDatabase };
  };
  return inDatabase(location.database);
}

/** The URL's database, and then those of `others` that can be selected. */
export async function databasesOf(deployment: Deployment, others: Iterable<number>): Promise<number[]> {
  const wanted = [...others].filter((database) => database !== deployment.database);
  if (wanted.length === 0) return [deployment.database];
  const node = await deployment.open((deployment.shards[0] as Shard).primary);
  const selecting = wanted.map((database) =>
    node.call(['SELECT', database]).catch((error) => {
      if (!(error instanceof ReplyError) || isTemporaryRefusal(error.code)) throw error;
    }),
  );
  const replies = await Promise.all(selecting).finally(() => node.close());
  return [deployment.database, ...wanted.filter((_, index) => replies[index] !== undefined)];
}

/** For the deployment that data moves to. */
export function refuseDatabase({ database, label }: Pick<Location, 'database' | 'label'>): void {
  if (database !== 0) throw new UsageError(`${label} selects database ${database}, but a cluster has only database 0.`);
}

/** A client for the deployment that data moves to, from the same kinds of URL. It needs Redis 7.0 and database 0. */
export async function connectTarget(url: string, access?: Access): Promise<Client> {
  const { target, options, ...location } = locate(url, access);
  refuseDatabase(location);
  return clientWith({ ...toolSettings({ target, options }), oldestVersion: 7 });
}

/** A client for database 0 of the deployment that data moves back to, which may be of Redis 6. */
export async function connectOld(url: string, access?: Access): Promise<Client> {
  const { target, options } = locate(url, access);
  return clientWith(toolSettings({ target, options }));
}

/** A client for any deployment that an application can use, on the URL's database. */
export async function connectAny(url: string, access?: Access): Promise<Client> {
  const { database, ...location } = locate(url, access);
  const settings = toolSettings(location);
  return clientWith(database === 0 ? settings : { ...settings, database, slotRules: 'report' });
}

async function clientWith(settings: Settings): Promise<Client> {
  return new Client(await Engine.connect(settings, undefined), plainView(TIMEOUT));
}
