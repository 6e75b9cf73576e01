/** What takes the place of a client for one server. */
import type { SourceFile } from '../files/source-file.js';
import type { Api, Fact } from '../model.js';
import type { Project } from '../project/project.js';
import { isWithin } from '../project/versions.js';
import { type Advice, by, must, type Way, way } from './advice.js';
import { libraryTaking } from './client-uses.js';
import { type Problem, warning } from './problem.js';

export const FITS_ITS_USERS = 'every call and library that uses this client works with one for a cluster';

/** `action` gives a library's or the application's client a cluster's nodes. */
export function toCluster(action: string, condition?: string): Way {
  return way(action, ['options', 'server'], condition);
}

const TO_PROXY = way("give it the proxy's address", ['options'], 'the proxy carries its calls');

/** For a client that has no counterpart for a cluster which takes the same calls. */
export function withoutClusterClient(reason: string): Advice {
  return must(reason, way('keep it on a server of its own', [], 'no other client uses its keys'), TO_PROXY);
}

/** For a client that only publishes and subscribes, which works through any one node. */
export function throughOneNode(what: string, fix: Advice): Problem {
  const message = `${what} connects to one node. Messages reach it from the others, but not while it is down.`;
  return warning('standalone-client', message, fix);
}

const CLUSTER_CLIENTS: Partial<Record<Api, string>> = {
  spring: 'give the connection factory a RedisClusterConfiguration, on Lettuce with topology refresh, and audit again',
  jedis:
    'use one JedisCluster for all the users of this address, which unlike a pooled Jedis is not closed after each use',
  lettuce: 'use a RedisClusterClient, with periodic and adaptive topology refresh',
  redisson: 'call useClusterServers() in its place, with setReadMode(ReadMode.MASTER)',
  glide: 'use a GlideClusterClient',
  ioredis:
    "use ioredis's Cluster, which takes the password and TLS in redisOptions, some options such as lazyConnect beside those, and no db",
  'node-redis':
    'use createCluster, with the addresses in rootNodes, and the username, password and socket.tls in defaults, which must have no url or database',
};

const OF_QUEUE = must(
  "On a cluster the queue's keys need a hash tag.",
  toCluster(
    "give it ioredis's Cluster, with redisOptions that have no enableReadyCheck or maxRetriesPerRequest: as connection in BullMQ, or in Bull from a createClient that makes a new one each time",
  ),
);

const TO_SLOTWISE = way(
  'import it from slotwise/ioredis, which takes the same options, serves one server and a cluster alike, and splits batches and pipelines',
  ['build'],
);

/** Undefined unless the driver is too old to have a cluster client that will do. */
function forOldDriver({ api, place: { file } }: Fact, project: Project): string | undefined {
  const { jedis } = project.java.of(file).versions;
  if (api === 'jedis' && isWithin(jedis, { before: '2.9' }))
    return `upgrade Jedis ${jedis} to 2.9 or later, whose JedisCluster has scripts and takes a password, then ${CLUSTER_CLIENTS.jedis}`;
  const version = api === 'node-redis' ? project.node.of(file).find((each) => each.api === api)?.version : undefined;
  return isWithin(version, { before: '4' }) ? `replace node-redis ${version}, which has no cluster client` : undefined;
}

export function clientFix(fact: Fact, project: Project, sources: readonly SourceFile[]): Advice {
  const { api, detail, place } = fact;
  if (detail === 'queue') return OF_QUEUE;
  const library = api === 'jedis' && libraryTaking(place, sources);
  if (library) return withoutClusterClient(`${library} is given this client, and may take none for a cluster.`);
  const newer = forOldDriver(fact, project);
  const adapted = 'every call and library that uses this client is adapted to other methods, callbacks and replies';
  if (newer) return by(TO_PROXY, way(`${newer}, and audit again`, ['options'], adapted));
  const hasInterface = api === 'ioredis' && isWithin(project.node.versionOf('ioredis', place.file), { since: '5' });
  return by(toCluster(CLUSTER_CLIENTS[api] ?? 'use a cluster client', FITS_ITS_USERS), hasInterface && TO_SLOTWISE);
}
