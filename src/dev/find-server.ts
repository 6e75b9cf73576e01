import { resolve } from 'node:path';
import { inspectServer, onPath, type ServerBinary } from './binary.js';
import { fetchServer } from './fetch-server.js';

let fetching: Promise<string> | undefined;

/** The server that will be started: the one given, else SLOTWISE_SERVER, else one on PATH, else a fetched one. */
export async function findServer(server = process.env.SLOTWISE_SERVER): Promise<ServerBinary> {
  if (server) return inspectServer((!server.includes('/') && onPath(server)) || resolve(server));
  for (const path of ['redis-server', 'valkey-server'].map(onPath)) {
    const found = path && (await inspectServer(path));
    if (found && found.major >= 7) return found;
  }
  fetching ??= fetchServer().finally(() => {
    fetching = undefined;
  });
  return inspectServer(await fetching);
}
