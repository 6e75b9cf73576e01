import { type LocalNode, startCluster, startServer } from '../src/dev/index.js';
import { shardOfSlot, slotOfName } from '../src/protocol/keys/slot.js';
import { makeCertificates } from '../test/support/certificates.js';
import { proxyCluster } from '../test/support/proxy.js';
import { until } from '../test/support/wait.js';
import type { Setup } from './driver.js';
import type { Seed, Site } from './lines/line.js';

const SEED_STEP = 5000;

export interface Servers {
  setup: Setup;
  /** Empties the servers and runs these commands. */
  reset(seeds: Seed[]): Promise<void>;
  stop(): Promise<unknown>;
}

function serving(nodes: readonly LocalNode[], owned: AsyncDisposable[], more: Partial<Setup> = {}): Servers {
  const { host, port } = nodes[0] as LocalNode;
  const ownerOf = (key: string): LocalNode => nodes[shardOfSlot(slotOfName(key), nodes.length)] as LocalNode;
  return {
    setup: { host, port, shards: nodes.length, ...more },
    async reset(seeds) {
      await Promise.all(nodes.map((node) => node.call('FLUSHALL')));
      for (let at = 0; at < seeds.length; at += SEED_STEP) {
        await Promise.all(seeds.slice(at, at + SEED_STEP).map((seed) => ownerOf(seed[1]).call(...seed)));
      }
    },
    stop: () => Promise.all(owned.map((resource) => resource[Symbol.asyncDispose]())),
  };
}

export async function startServers(site: Site): Promise<Servers> {
  if (site === 'standalone') {
    const server = await startServer();
    return serving([server], [server]);
  }
  const tls = site === 'tls' ? await makeCertificates() : undefined;
  const cluster = await startCluster({
    shards: site === '12 shards' ? 12 : 3,
    replicas: 0,
    // A node that is busy with a huge reply must not be taken for dead, nor a slow subscriber be cut off.
    nodeTimeout: 15_000,
    config: { 'client-output-buffer-limit': 'pubsub 0 0 0' },
    tls,
  });
  if (tls) return serving(cluster.nodes, [cluster, tls], { ca: tls.ca });
  if (site !== 'delayed') return serving(cluster.nodes, [cluster]);

  // The nodes announce their proxies, so that no client needs an option for it.
  const proxies = await proxyCluster(cluster);
  for (const node of cluster.nodes) {
    proxies.of(node).set({ replyDelay: 1 });
    await node.call(
      'CONFIG',
      'SET',
      'cluster-announce-port',
      proxies.of(node).port,
      'cluster-announce-bus-port',
      node.port + 10_000,
    );
  }
  for (const node of cluster.nodes) {
    await until(async () => {
      const known = await node.call<string>('CLUSTER', 'NODES');
      return proxies.all.every(({ port }) => known.includes(`:${port}@`));
    });
  }
  return serving(cluster.nodes, [cluster, proxies], { port: proxies.all[0]?.port });
}
