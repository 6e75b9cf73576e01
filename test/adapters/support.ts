import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import type express from 'express';
import { onTestFinished } from 'vitest';
import type { LocalCluster } from '../../src/dev/index.js';
import { slotOf } from '../../src/index.js';

const manifest = (path: string) => JSON.parse(readFileSync(new URL(path, import.meta.url), 'utf8'));
const NEED_NODE_22 = manifest('node-22/package.json').optionalDependencies;
const ALL = { ...manifest('../../package.json').devDependencies, ...NEED_NODE_22 };
const hasNode22 = process.versions.node.localeCompare('22.19', 'en', { numeric: true }) >= 0;

/** Each major version of a library that is installed on this Node, oldest first. */
export function versionsOf(library: string) {
  const versions = Object.entries<string>(ALL)
    .filter(([name]) => name.replace(/-\d+$/, '') === library && (hasNode22 || !(name in NEED_NODE_22)))
    .map(([name, range]) => ({ major: Number(/\^(\d+)/.exec(range)?.[1]), name }))
    .sort((a, b) => a.major - b.major);
  return Promise.all(versions.map(async ({ major, name }) => ({ major, library: await import(name) })));
}

/** The keys and values that slotwise 0.1's adapters wrote, by library. */
export const RELEASED: Record<string, Record<string, string>> = manifest('stored-by-0.1.json');

/** Moves the key's slot to another shard, and then fails that shard over. */
export async function disturb(cluster: LocalCluster, key: string) {
  await cluster.moveSlot(slotOf(key));
  await cluster.ready();
  await cluster.failover(await cluster.ownerOf(slotOf(key)));
  await cluster.ready();
}

export async function serve(app: express.Express) {
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}
