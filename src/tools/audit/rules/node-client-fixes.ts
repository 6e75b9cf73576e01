/** What takes the place of a Node client for one server. */

import type { Fact } from '../model.js';
import type { Project } from '../project/project.js';
import { isAtLeast } from '../project/versions.js';

const OF_IOREDIS =
  'Use new Cluster(nodes, { slotsRefreshInterval: 30_000, redisOptions }), with its password, TLS and other options as redisOptions. But leave db out, and put enableAutoPipelining, enableOfflineQueue and lazyConnect beside redisOptions.';
const OF_NODE_REDIS =
  'Use createCluster({ rootNodes, defaults }), which node-redis has from version 4, with the password, TLS and other options that it has now as defaults. But leave database out, and put scripts and modules beside defaults. A url goes only in rootNodes, since in defaults it replaces the address of every node. If it has a user, a password or rediss:, give defaults those as username, password and socket.tls.';
const OF_QUEUE =
  "Give the queue ioredis's Cluster in place of the address, with the password and TLS options that it has now as redisOptions: as connection in BullMQ, or in Bull from a createClient that makes a new one each time. Its keys then need a hash tag.";
const BUFFERS = /\b(return|detect)_buffers\b/;

/** Undefined for a client that is not one of these. */
export function nodeClientFix({ api, detail, place: { file } }: Fact, project: Project): string | undefined {
  if (detail === 'queue') return OF_QUEUE;
  if (api === 'ioredis') return OF_IOREDIS;
  if (api !== 'node-redis') return undefined;
  const version = project.node.of(file).find((each) => each.api === api)?.version;
  const [buffers] = BUFFERS.exec(file.text) ?? [];
  const binary = buffers
    ? ` Cluster clients ignore ${buffers}, so each read of binary data must ask for a Buffer.`
    : '';
  if (isAtLeast(version, 4) !== false) return OF_NODE_REDIS + binary;
  return `node-redis ${version} has no cluster client, so check every call, and every library that is given this client, against the one that replaces it. ioredis's Cluster keeps the method names and callbacks, but exec() gives [error, value] pairs, and HGETALL of no key gives {}. createCluster of later versions takes no callbacks. Keep the password and TLS options.${binary}`;
}
