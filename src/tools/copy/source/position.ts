import { traitsOf } from '../../../protocol/commands/traits.js';
import type { NodeClient } from '../../../transport/node-client.js';
import { countCalls, readInfo } from '../../shared/deployment/info.js';

/** Which data a server holds, and how far it has come. */
export interface Position {
  readonly runId: string;
  /** Servers with the same replication id and offset hold the same data. */
  readonly replicationId: string;
  readonly offset: number;
  /** The id that it had before it was promoted or restarted, and the offset that it had reached under it. */
  readonly former: { readonly replicationId: string; readonly offset: number } | undefined;
  /** How often this process has been flushed. Undefined if it won't tell. */
  readonly flushes: number | undefined;
  /** Undefined unless it is a replica. */
  readonly primary:
    | { readonly host: string; readonly port: number; readonly link: 'up' | 'syncing' | 'down' }
    | undefined;
}

const runIds = new WeakMap<NodeClient, string | undefined>();

function primaryIn(info: Map<string, string>): Position['primary'] {
  const host = info.get('master_host');
  if (host === undefined) return undefined;
  const syncing = info.get('master_sync_in_progress') === '1';
  const link = info.get('master_link_status') === 'up' ? 'up' : syncing ? 'syncing' : 'down';
  return { host, port: Number(info.get('master_port')), link };
}

/** How often this process has had a database flushed or swapped. Undefined if it won't tell. */
export function countFlushes(node: NodeClient): Promise<number | undefined> {
  return countCalls(node, (name) => traitsOf(name).flushes);
}

/** Undefined if the server won't tell. */
export async function readPosition(node: NodeClient): Promise<Position | undefined> {
  const [info, flushes] = await Promise.all([readInfo(node, 'replication'), countFlushes(node)]);
  if (!runIds.has(node)) runIds.set(node, (await readInfo(node, 'server'))?.get('run_id'));
  const runId = runIds.get(node);
  if (info === undefined || runId === undefined) return undefined;
  const firstNew = Number(info.get('second_repl_offset') ?? -1);
  return {
    runId,
    replicationId: info.get('master_replid') ?? runId,
    offset: Number(info.get('master_repl_offset') ?? 0),
    former: firstNew > 0 ? { replicationId: info.get('master_replid2') ?? '', offset: firstNew - 1 } : undefined,
    flushes,
    primary: primaryIn(info),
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
