/** Finds the clients that write to a side without a proxy that would hold their calls. */
import { printable } from '../../base/display.js';
import type { Endpoint } from '../../cluster/layout.js';
import type { ServerClient } from '../../protocol/client-list.js';
import { lookupCommand } from '../../protocol/commands/lookup.js';
import { listClients, type Side } from '../../proxy/switch/side.js';
import { MOVES_SLOT } from '../../proxy/switch/stray-writes.js';
import { connectionPrefix } from '../../proxy/switch/talk.js';
import { formatAddress } from '../../transport/address.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import { MonitorRefused, watchTraffic } from '../shared/traffic/monitor.js';
import { MonitorLine } from '../shared/traffic/monitor-line.js';

export const OWN_NAME = 'slotwise-switch';
const WATCH_FOR = 1000;
const MAX_BUFFER = 32 * 2 ** 20;
const MOST_WRITERS = 1000;

export interface Writers {
  /** Each as its address, with its name if it has one. They have written since `since`, or wait to pop. */
  readonly active: string[];
  /** Their last command was a write, before that. */
  readonly idle: string[];
}

export interface WriterSearch {
  readonly side: Side;
  /** That of the old side's URL, and those of this side that are moved. */
  readonly database: number;
  readonly databases: readonly number[];
  /** As `performance.now()` has it. */
  readonly since: number;
  /** Given, it also watches the traffic for a moment, which shows clients that come and go. */
  readonly deployment?: Deployment;
}

function writes(name = '', subcommand?: string): boolean {
  const info = lookupCommand(name, subcommand);
  return info !== undefined && (info.write || (info.runsScript && !info.readOnly));
}

/** Connections to different servers may have the same address. */
const connectionOf = (server: string, address: string): string => `${server} ${address}`;

/** Gives the addresses by connection. `whileWatching` is called as soon as all servers are being watched, and then often. */
async function watchWriters(
  deployment: Deployment,
  databases: readonly number[],
  isOurs: (name: string) => boolean,
  whileWatching: () => void,
): Promise<Map<string, string>> {
  const [writers, ours] = [new Map<string, string>(), new Set<string>()];
  const listener = (server: Endpoint): ((text: string) => void) => {
    const line = new MonitorLine();
    const connection = (): string => connectionOf(formatAddress(server), caller);
    let caller = '';
    return (text) => {
      if (!line.read(text) || !line.readUpTo(3)) return;
      const [name = '', second, third = ''] = line.args;
      if (!line.fromScript) caller = line.client;
      if (name === 'CLIENT' && isOurs(third)) ours.add(connection());
      // A script's own writes follow it.
      const wrote = lookupCommand(name, second)?.write && databases.includes(line.database);
      if (wrote && writers.size < MOST_WRITERS) writers.set(connection(), caller);
    };
  };
  const options = {
    duration: WATCH_FOR,
    maxBuffer: MAX_BUFFER,
    signal: new AbortController().signal,
    listener,
    onTick: whileWatching,
  };
  await watchTraffic(deployment, options).catch((error: unknown) => {
    if (!(error instanceof MonitorRefused)) throw error;
  });
  return new Map([...writers].filter(([connection]) => !ours.has(connection)));
}

export async function outsideWriters({ side, database, databases, since, deployment }: WriterSearch): Promise<Writers> {
  const isOurs = (name: string): boolean => name === OWN_NAME || name.startsWith(connectionPrefix(database));
  const names = new Map<string, string>();
  const list = async (): Promise<[connection: string, client: ServerClient][]> => {
    const lists = (await side.primaries()).map(async (node) =>
      (await listClients(node)).map((one): [string, ServerClient] => [connectionOf(node.address, one.address), one]),
    );
    const all = (await Promise.all(lists)).flat();
    for (const [connection, { name }] of all) if (name !== '') names.set(connection, name);
    return all;
  };
  let seen = new Map<string, string>();
  if (deployment !== undefined) {
    // A connection may get its name just before the watch, and be gone before its end.
    let listing: Promise<unknown> | undefined;
    await list();
    seen = await watchWriters(deployment, databases, isOurs, () => (listing ??= Promise.allSettled([list()])));
    await listing;
  }
  const idle = new Map<string, string>();
  const clients = await list();
  const seconds = (performance.now() - since) / 1000;
  for (const [connection, { address, command, replicates, isBlocked, idle: rested, database: selected }] of clients) {
    const wrote = command === 'exec' || writes(...(command.split('|') as [string, string?]));
    // A cluster's own MIGRATE, and a primary's stream, are no application's.
    if (!wrote || !databases.includes(selected) || replicates || MOVES_SLOT.test(command)) continue;
    (isBlocked || rested + 1 < seconds || seen.has(connection) ? seen : idle).set(connection, address);
  }
  const described = (addresses: ReadonlyMap<string, string>): string[] =>
    [...addresses].flatMap(([connection, address]) => {
      const name = names.get(connection) ?? '';
      return isOurs(name) ? [] : printable(name === '' ? address : `${address} (${name})`);
    });
  return { active: described(seen), idle: described(idle) };
}
