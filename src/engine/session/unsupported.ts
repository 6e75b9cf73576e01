/** Which commands without a handler may be passed on, and why the others may not. */
import { type CommandInfo, nameOf } from '../../protocol/commands/command-info.js';
import { lookupCommand } from '../../protocol/commands/lookup.js';
import { error } from '../../protocol/resp/replies.js';
import { Refusal, unsupported } from './refusal.js';
import type { Routing } from './routing.js';

/** A name, or a container for all its subcommands. */
const listOf = (names: string): ReadonlySet<string> => new Set(names.split(' '));

const ADMINISTRATION = listOf(
  'acl module debug shutdown replicaof slaveof migrate failover config|rewrite restore-asking trimslots pfdebug hotkeys',
);
const OF_A_CLUSTER = listOf('cluster clusterscan asking readonly readwrite');
const OF_ONE_SERVER = listOf('save bgsave bgrewriteaof latency memory commandlog pfselftest');
const HARMLESS_ANYWHERE = listOf('lastsave');
/** Clients take these words to mean one server. */
const NO_CLUSTER = error('ERR This instance has cluster support disabled');

export function isOfACluster({ name }: CommandInfo): boolean {
  return OF_A_CLUSTER.has(name.replace(/\|.*/, ''));
}

/** For a command with keys. */
export function isPassedOn({ name }: CommandInfo): boolean {
  return !ADMINISTRATION.has(name) && !OF_A_CLUSTER.has(name);
}

export function checkSupported(info: CommandInfo, routing: Routing): void {
  const [container = '', subcommand] = info.name.split('|');
  const isIn = (names: ReadonlySet<string>): boolean => names.has(container) || names.has(info.name);
  if (isOfACluster(info)) throw NO_CLUSTER;
  if (isIn(ADMINISTRATION)) throw unsupported(`The proxy doesn't pass ${nameOf(info)} on. Send it to the servers.`);
  if (info.name === 'swapdb') {
    if (!routing.transparent) throw new Refusal('database', () => 'SWAPDB needs a server with databases of its own.');
    return;
  }
  if (info.state !== undefined && info.name !== 'move') {
    throw unsupported(`${nameOf(info)} needs a connection to one server, and the proxy's connections are shared.`);
  }
  const ofModule = lookupCommand(container) === undefined;
  if (info.keySpecs.length > 0 || info.reach === 'any' || subcommand === 'help' || isIn(HARMLESS_ANYWHERE)) return;
  if (ofModule ? !routing.names.renames : isIn(OF_ONE_SERVER) && !routing.clustered) return;
  throw unsupported(
    ofModule
      ? `${nameOf(info)} doesn't say where its keys are, so the plan can't be applied to it.`
      : `The proxy doesn't pass ${nameOf(info)} on. Send it to the server that it is meant for.`,
  );
}
