import { ReplyError } from '../base/errors.js';
import { warnOfDenial } from '../base/warn.js';
import { formatAddress } from '../transport/address.js';
import type { NodeClient } from '../transport/node-client.js';
import { type Endpoint, type Layout, singleShard } from './layout.js';

type Described = Record<string, string | undefined>;

/** What one Sentinel knows of one primary. */
export interface SentinelReport {
  /** The Sentinel's own, if it tells. */
  readonly id: string | undefined;
  readonly layout: Layout & { readonly epoch: number };
  /** The primary's address, if this Sentinel leads a failover from it. */
  readonly replacing: string | undefined;
  /** The servers that the layout lacks though they are up, and that will be replicas soon. */
  readonly joining: readonly Endpoint[];
  /** The other Sentinels that are up. */
  readonly peers: readonly Endpoint[];
}

function endpointOf({ ip = '', port }: Described): Endpoint {
  return { host: ip, port: Number(port) };
}

function isUp({ flags = '' }: Described): boolean {
  return !flags.includes('down');
}

/** A replica's connections are closed when it is promoted. A former primary takes writes for some ten seconds more. */
function isReplicating({ flags = '', 'master-port': port, 'role-reported': role }: Described): boolean {
  return flags.includes('promoted') || (!flags.includes('disconnected') && role !== 'master' && port !== '0');
}

/** A Sentinel that is only a candidate promotes nobody, and may stay one for ten seconds while the primary is well. */
function leadsFailover({ flags = '', 'failover-state': state }: Described): boolean {
  return flags.includes('failover_in_progress') && (state !== 'wait_start' || flags.includes('force_failover'));
}

function unlessDenied(error: Error): undefined {
  if (!(error instanceof ReplyError)) throw error;
}

export async function readReport(client: NodeClient, name: string): Promise<SentinelReport> {
  const [watched, [host, port], replicas, peers, id] = await Promise.all([
    client.call<Described>(['SENTINEL', 'MASTER', name]),
    // During a failover this names the new primary sooner than SENTINEL MASTER does.
    client.call<[string, string] | null>(['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', name]).then((named) => named ?? []),
    client.call<Described[]>(['SENTINEL', 'REPLICAS', name]),
    client.call<Described[]>(['SENTINEL', 'SENTINELS', name]).catch(unlessDenied),
    client.call<string>(['SENTINEL', 'MYID']).catch(unlessDenied),
  ]);
  if (peers === undefined || (id === undefined && peers.length > 0))
    warnOfDenial(
      'SENTINEL SENTINELS and SENTINEL MYID',
      'writes can be lost in a failover unless the client is given the address of every Sentinel',
    );
  const primary = endpointOf({ ip: host, port });
  const isOther = (server: Described): boolean =>
    isUp(server) && formatAddress(endpointOf(server)) !== formatAddress(primary);
  const shards = singleShard(primary, replicas.filter(isOther).filter(isReplicating).map(endpointOf));
  return {
    id,
    layout: { mode: 'sentinel', shards, epoch: Number(watched['config-epoch']) },
    replacing: leadsFailover(watched) ? formatAddress(endpointOf(watched)) : undefined,
    joining: [watched, ...replicas.filter((replica) => !isReplicating(replica))].filter(isOther).map(endpointOf),
    // Without ids, a seed could not be told from a peer.
    peers: id === undefined ? [] : (peers ?? []).filter(isUp).map((peer) => ({ ...endpointOf(peer), id: peer.runid })),
  };
}
