import { traitsOf } from '../../../protocol/commands/traits.js';
import { replicasIn } from '../../../protocol/replicas.js';
import type { NodeClient } from '../../../transport/node-client.js';
import { callCounts, readInfo } from '../../shared/deployment/info.js';
import { roomOf } from '../../shared/deployment/room.js';
import { sum } from '../../shared/spread.js';

export const isFlush = (command: string): boolean => traitsOf(command).flushes;

/** A node that has been given a slot has run one of these, and its replicas have if the slot had keys. */
const IMPORTS = /^(restore-asking|cluster\|(setslot|syncslots|migration))$/;

/** What a server process has counted since it started, or since CONFIG RESETSTAT. */
export interface Counters {
  /** With the swaps. */
  readonly flushes: number;
  readonly swaps: number;
  readonly evictions: number;
  /** Whether it is set to evict keys when it is full. */
  readonly mayEvict: boolean;
  readonly commands: number;
  readonly hasImported: boolean;
  /** The statistics of the last CONFIG RESETSTAT, whose duration tells most resets apart. */
  readonly reset: string | undefined;
}

/** Where the servers of a deployment stand. */
export interface Standing {
  /** Of each shard. Null if one of them won't tell. */
  readonly positions: readonly Position[] | null;
  /** Those that have answered. */
  readonly replicas: readonly Position[];
  readonly at: number;
}

/** What stays the same for as long as a connection is in use. */
interface Process {
  readonly runId: string;
  readonly port: number;
  readonly startedAt: number;
  /** How many keys it last loaded from a snapshot, which may be its primary's. */
  readonly keysLoaded: string | undefined;
}

/** Which data a server holds, and how far it has come. */
export interface Position extends Process {
  /** Servers with the same replication id and offset hold the same data. */
  readonly replicationId: string;
  readonly offset: number;
  /** The id that it had before it was promoted or restarted, and the offset that it had reached under it. */
  readonly former: { readonly replicationId: string; readonly offset: number } | undefined;
  /** It has taken in each write after the offset `from` by itself. Once it is full, perhaps earlier ones too. */
  readonly backlog: { readonly from: number; readonly size: number; readonly isFull: boolean } | undefined;
  /** The ports of its replicas that are in sync. */
  readonly replicas: readonly number[];
  /** The offset that all of those have confirmed. Undefined if there are none. */
  readonly replicated?: number | undefined;
  /** Undefined if it won't tell. */
  readonly counters: Counters | undefined;
  /** Undefined unless it is a replica. */
  readonly primary:
    | { readonly host: string; readonly port: number; readonly link: 'up' | 'syncing' | 'down' }
    | undefined;
}

const processes = new WeakMap<NodeClient, Process | undefined>();

async function readProcess(node: NodeClient): Promise<Process | undefined> {
  const [server, persistence] = await Promise.all([readInfo(node, 'server'), readInfo(node, 'persistence')]);
  const runId = server?.get('run_id');
  if (server === undefined || runId === undefined) return undefined;
  return {
    runId,
    port: Number(server.get('tcp_port')),
    startedAt: Date.now() - 1000 * Number(server.get('uptime_in_seconds')),
    keysLoaded: persistence?.get('rdb_last_load_keys_loaded'),
  };
}

async function readCounters(node: NodeClient): Promise<Counters | undefined> {
  const [calls, stats, memory] = await Promise.all([
    callCounts(node),
    readInfo(node, 'stats'),
    readInfo(node, 'memory'),
  ]);
  if (calls === undefined || !stats?.has('evicted_keys')) return undefined;
  const details = calls.has('config|resetstat') ? await readInfo(node, 'commandstats') : undefined;
  return {
    flushes: sum([...calls].map(([command, count]) => (isFlush(command) ? count : 0))),
    swaps: calls.get('swapdb') ?? 0,
    evictions: Number(stats.get('evicted_keys')),
    mayEvict: memory === undefined || roomOf(memory).evicts,
    commands: Number(stats.get('total_commands_processed') ?? 0),
    hasImported: [...calls.keys()].some((command) => IMPORTS.test(command)),
    reset: details?.get('cmdstat_config|resetstat')?.split(',', 2).join(),
  };
}

function backlogIn(info: Map<string, string>): Position['backlog'] {
  if (info.get('repl_backlog_active') !== '1') return undefined;
  const size = Number(info.get('repl_backlog_size'));
  const from = Number(info.get('repl_backlog_first_byte_offset')) - 1;
  return { from, size, isFull: Number(info.get('repl_backlog_histlen')) >= size };
}

function primaryIn(info: Map<string, string>): Position['primary'] {
  const host = info.get('master_host');
  if (host === undefined) return undefined;
  const syncing = info.get('master_sync_in_progress') === '1';
  const link = info.get('master_link_status') === 'up' ? 'up' : syncing ? 'syncing' : 'down';
  return { host, port: Number(info.get('master_port')), link };
}

/** Undefined if the server won't tell. */
export async function readPosition(node: NodeClient): Promise<Position | undefined> {
  const [info, counters] = await Promise.all([readInfo(node, 'replication'), readCounters(node)]);
  if (!processes.has(node)) processes.set(node, await readProcess(node));
  const server = processes.get(node);
  if (info === undefined || server === undefined) return undefined;
  const firstNew = Number(info.get('second_repl_offset') ?? -1);
  const online = [...info.values()].flatMap(replicasIn).filter(({ isOnline }) => isOnline);
  return {
    ...server,
    replicationId: info.get('master_replid') ?? server.runId,
    offset: Number(info.get('master_repl_offset') ?? 0),
    former: firstNew > 0 ? { replicationId: info.get('master_replid2') ?? '', offset: firstNew - 1 } : undefined,
    backlog: backlogIn(info),
    replicas: online.map(({ port }) => port),
    replicated: online.length === 0 ? undefined : Math.min(...online.map(({ offset }) => offset)),
    counters,
    primary: primaryIn(info),
  };
}

export function standingOf(positions: readonly (Position | undefined)[], replicas: readonly Position[]): Standing {
  return {
    positions: positions.every((position) => position !== undefined) ? positions : null,
    replicas,
    at: Date.now(),
  };
}

/** Whether a server at `now` has had every write that one at `then` had had. */
export function hasReached(now: Position, then: Position): boolean {
  if (now.replicationId === then.replicationId) return now.offset >= then.offset;
  if (now.former !== undefined)
    return now.former.replicationId === then.replicationId && now.former.offset >= then.offset;
  // A primary takes a new id, and keeps its data, when it gets its first replica and after it has lost its last.
  return now.runId === then.runId && now.primary === undefined && then.primary === undefined;
}
