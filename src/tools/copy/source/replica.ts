/** A replica is a source only as far as it can be shown to have all that its primary has. */

import { UsageError } from '../../../base/errors.js';
import type { Endpoint } from '../../../cluster/layout.js';
import { parseClusterNodes } from '../../../protocol/cluster-nodes.js';
import { replicasIn } from '../../../protocol/replicas.js';
import { formatAddress } from '../../../transport/address.js';
import type { NodeClient } from '../../../transport/node-client.js';
import type { Deployment } from '../../shared/deployment/deployment.js';
import { readInfo, unlessRefused } from '../../shared/deployment/info.js';
import { rest } from '../../shared/deployment/walk.js';
import { StartOver } from '../failures.js';
import type { Side } from '../side.js';
import { hasReached, type Position, readPosition } from './position.js';

const POLL_PERIOD = 20;
const NOTABLE_WAIT = 1000;
/** A replica that takes in nothing for this long is not just lagging. */
const LONGEST_STALL = 60_000;
const LONGEST_CHAIN = 16;

/** The replica can't be shown to be current. That may pass, but it is no way to begin. */
export class Unsynced extends StartOver {}

/** Where another server of the deployment stands. Undefined if it won't tell. */
async function positionAt(deployment: Deployment, address: Endpoint): Promise<Position | undefined> {
  const node = await deployment.open(address);
  return readPosition(node).finally(() => node.close());
}

/** CLUSTER SLOTS lacks a replica until something has been replicated, as on a new cluster. */
async function replicasOf({ deployment: { mode, shards }, nodes: [node] }: Side): Promise<Endpoint[]> {
  const listed = shards.flatMap(({ replicas }) => replicas);
  const view = mode === 'cluster' && node && (await unlessRefused(node.call<string>(['CLUSTER', 'NODES'])));
  const unlisted = (view ? parseClusterNodes(view) : []).filter(
    ({ id, primary, seemsDown }) => primary !== undefined && !seemsDown && !listed.some((known) => known.id === id),
  );
  return [...listed, ...unlisted.flatMap(({ endpoint }) => endpoint ?? [])];
}

/** Where the shards' replicas stand. */
export async function replicaPositions(side: Side): Promise<Position[]> {
  return positionsAt(side.deployment, await replicasOf(side));
}

/** The same for the servers that a layout may lack, as it does a former primary: those that replicate from `nodes`, or will. */
export async function unlistedPositions(deployment: Deployment, nodes: readonly NodeClient[]): Promise<Position[]> {
  const infos = await Promise.all(nodes.map((node) => readInfo(node, 'replication')));
  const attached = infos.flatMap((info) => [...(info?.values() ?? [])]).flatMap(replicasIn);
  return positionsAt(deployment, [...deployment.joining, ...attached]);
}

/** A server that is down or frozen is left out, and so proves nothing later. */
async function positionsAt(deployment: Deployment, servers: readonly Endpoint[]): Promise<Position[]> {
  const answered = new AbortController();
  const late = rest(NOTABLE_WAIT, answered.signal).then(() => undefined);
  const positions = await Promise.all(
    servers.map((server) => Promise.race([positionAt(deployment, server).catch(() => undefined), late])),
  );
  answered.abort();
  return positions.filter((position) => position !== undefined);
}

/** The primary from which this replica's data comes, perhaps through other replicas, and where it stands. */
export async function primaryOf(deployment: Deployment, replica: Position): Promise<[Endpoint, Position]> {
  let position = replica;
  let endpoint = replica.primary as Endpoint;
  for (let hops = 0; position.primary !== undefined; hops++) {
    const { host, port, link } = position.primary;
    endpoint = { host, port };
    const address = formatAddress(endpoint);
    if (link === 'syncing') throw new StartOver(`the source is a replica that is still loading the data of ${address}`);
    if (link === 'down' || hops === LONGEST_CHAIN)
      throw new Unsynced(`the source is a replica whose link to ${address} is down`);
    const unasked = (why: string): Unsynced =>
      new Unsynced(`the source is a replica, and ${address} can't be asked how far it lags (${why})`);
    const next = await positionAt(deployment, endpoint).catch((error: Error) => {
      throw unasked(error.message);
    });
    if (next === undefined) throw unasked('it denies INFO');
    position = next;
  }
  return [endpoint, position];
}

/** Resolves when the node has every write that its primary had acknowledged at the call. At once, if it is a primary. */
export async function catchUp(
  deployment: Deployment,
  node: NodeClient,
  signal: AbortSignal,
  onWait: () => void,
): Promise<void> {
  let own = await readPosition(node);
  if (own === undefined && node.hello.role === 'replica') {
    throw new UsageError(
      "The source is a replica that denies INFO, so the copy can't tell whether it is current. Allow INFO, or copy from its primary.",
    );
  }
  if (own?.primary === undefined) return;
  const [, goal] = await primaryOf(deployment, own);
  let movedAt = performance.now();
  let tellAt = movedAt + NOTABLE_WAIT;
  while (!hasReached(own, goal)) {
    if (own.primary?.link !== 'up' || own.replicationId !== goal.replicationId) {
      throw new StartOver('the source is a replica that has lost its primary');
    }
    if (performance.now() - movedAt > LONGEST_STALL) {
      throw new UsageError(
        'The source is a replica that lags, and has taken in nothing for a minute. Repair its link, or copy from its primary.',
      );
    }
    if (performance.now() > tellAt) {
      tellAt = Number.POSITIVE_INFINITY;
      onWait();
    }
    await rest(POLL_PERIOD, signal);
    signal.throwIfAborted();
    const now: Position = (await readPosition(node)) ?? own;
    if (now.offset !== own.offset) movedAt = performance.now();
    own = now;
  }
}
