/** Which commands can't go on a shared connection, and where those without keys go. */
import { UsageError } from '../errors.js';
import type { CommandInfo } from '../metadata/command-info.js';
import { lookupCommand } from '../metadata/lookup.js';

function table(rows: Record<string, string>): Map<string, string> {
  return new Map(
    Object.entries(rows).flatMap(([names, text]) => names.split(' ').map((name) => [name, text] as const)),
  );
}

const SHARED = 'It would change a connection that all callers share.';
const ONE_DATABASE = 'A cluster has only database 0. Keep data apart with a key prefix.';

const INSTEAD = table({
  'select move swapdb': ONE_DATABASE,
  'multi exec discard': `${SHARED} Use redis.multi((tx) => […]).`,
  'watch unwatch': `${SHARED} Use redis.watch(keys, (session) => …).`,
  'wait waitaof': `It would block a shared connection, and count only that one's writes. Use redis.with({ replicas: 1 }).`,
  'subscribe unsubscribe': `${SHARED} Use redis.subscribe(channel, listener).`,
  'psubscribe punsubscribe': `${SHARED} Use redis.psubscribe(pattern, listener).`,
  'ssubscribe sunsubscribe': `${SHARED} Use redis.ssubscribe(channel, listener).`,
  monitor: `${SHARED} Use the command line's "slotwise rehearse".`,
  'auth hello': `${SHARED} Give connect() a password or a credentials provider.`,
  quit: `${SHARED} Use redis.close().`,
  'readonly readwrite': `${SHARED} Use redis.with({ readFrom }).`,
  'client|tracking client|caching': `${SHARED} Use connect(url, { cache: true }).`,
  'client|reply client|no-touch client|capa client|import-source reset asking sync psync replconf script|debug': SHARED,
});

/** Commands without keys whose answer is the same from any node, or that the cluster spreads by itself. */
const ANY_NODE =
  /^(echo|time|lolwut|publish|eval|fcall|command|function\|(list|dump)|acl\|(whoami|cat|genpass)|cluster\|(keyslot|slots|shards|nodes|info)|.*\|help)/;
/** Commands that neither have the server's `readonly` flag nor change anything. */
const HARMLESS =
  /^(ping|echo|time|info|lolwut|command|pubsub|script\|exists|config\|get|function\|(list|dump)|cluster\|(keyslot|slots|shards|nodes|info))/;
const GATHERED = /^(keys|randomkey|pubsub\|(shard)?(channels|numsub|numpat))$/;

/** Throws if a command must not be sent as it is. */
export function refuseIfStateful({ name }: CommandInfo): void {
  const instead = INSTEAD.get(name);
  if (instead !== undefined) throw unsupported(name, instead);
}

export function refuseOtherDatabase(): never {
  throw new UsageError(`COPY … DB can't be used. ${ONE_DATABASE}`, 'UNSUPPORTED_COMMAND');
}

/** Where a command goes when it names no key. Throws if its answer would be that of one arbitrary node. */
export function reachOf(info: CommandInfo): 'any' | 'primaries' | 'all' {
  const { name, request, response } = info;
  if (name === 'scan') throw unsupported(name, 'A cursor belongs to one node. Use redis.scan({ match }).');
  if (name.startsWith('pubsub|') && GATHERED.test(name)) return 'all';
  if (GATHERED.test(name)) return 'primaries';
  if (response !== undefined && response !== 'special') {
    if (request === 'all_shards') return 'primaries';
    if (request === 'all_nodes') return 'all';
  }
  // A malformed command goes anywhere, to get the server's complaint. A module sees to its own keyless commands.
  if (ANY_NODE.test(name) || info.keySpecs.length > 0 || info.container || !lookupCommand(...nameParts(name)))
    return 'any';
  throw unsupported(name, 'It concerns one node. Pick one from redis.nodes(), and use its call().');
}

export function changesNothing(info: CommandInfo): boolean {
  return info.readOnly || HARMLESS.test(info.name);
}

function nameParts(name: string): [string, string?] {
  return name.split('|') as [string, string?];
}

function unsupported(name: string, reason: string): UsageError {
  return new UsageError(
    `${name.replace('|', ' ').toUpperCase()} can't be sent like this. ${reason}`,
    'UNSUPPORTED_COMMAND',
  );
}
