import { UsageError } from '../base/errors.js';
import { type ClusterMember, parseClusterNodes } from '../protocol/cluster-nodes.js';
import type { LocalNode } from './node.js';

/** What one node believes of the cluster. */
export interface View {
  readonly node: LocalNode;
  readonly members: readonly ClusterMember[];
}

/** The view of each node that runs. */
export function askViews(nodes: readonly LocalNode[]): Promise<View[]> {
  const running = nodes.filter((node) => node.state === 'running');
  if (running.length === 0) throw new UsageError('No node of this cluster is running.');
  return Promise.all(
    running.map(async (node) => ({ node, members: parseClusterNodes(await node.call<string>('CLUSTER', 'NODES')) })),
  );
}

/** Each node as it sees itself, which gossip may not have spread yet; one that can't be asked, as another sees it. */
export function mergeViews(views: readonly View[]): ClusterMember[] {
  const merged = new Map<string, ClusterMember>();
  for (const member of views.flatMap((view) => view.members)) {
    if (member.flags.includes('myself') || !merged.has(member.id)) merged.set(member.id, member);
  }
  return [...merged.values()];
}

/** Of two nodes that claim a slot, the later epoch wins, as among the servers. */
export function ownerIn(members: readonly ClusterMember[], slot: number): ClusterMember | undefined {
  return members
    .filter((member) => member.ranges.some(([from, to]) => from <= slot && slot <= to))
    .sort((a, b) => b.epoch - a.epoch)[0];
}
