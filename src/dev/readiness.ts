/** Tells why a local cluster, or one of its replicas, is not ready yet. */
import { infoField, type LocalNode } from './node.js';
import { askViews, type View } from './view.js';

type SlotsReply = [from: number, to: number, ...nodes: [host: string, port: number, id: string][]][];

/** Who holds and who replicates what, in a form that can be compared. */
function layoutOf({ members }: View, running: ReadonlySet<string>): string {
  return members
    .filter((member) => running.has(member.id) || member.ranges.length > 0)
    .map((member) => `${member.id} ${member.primary} ${member.ranges}`)
    .sort()
    .join();
}

async function nodeObstacle({ node, members }: View, running: ReadonlySet<string>): Promise<string | undefined> {
  for (const { id, flags, ranges } of members) {
    if (!running.has(id) && ranges.length > 0)
      return `a primary that is not running still holds slot ${ranges[0]?.[0]}.`;
    if (running.has(id) && flags.some((flag) => flag.startsWith('fail'))) {
      return `${node.address} takes a running node for dead.`;
    }
  }
  if (infoField(await node.call<string>('CLUSTER', 'INFO'), 'cluster_state') !== 'ok') {
    return `${node.address} says that the cluster is down.`;
  }
  const slots = await node.call<SlotsReply>('CLUSTER', 'SLOTS');
  const listed = new Set(slots.flatMap(([, , ...nodes]) => nodes.map(([, , id]) => id)));
  const unlisted = members.some(
    ({ id, primary }) => running.has(id) && primary && listed.has(primary) && !listed.has(id),
  );
  return unlisted ? `${node.address} does not list every replica yet.` : undefined;
}

/** Why the replica does not yet hold all that its primary held a moment ago. */
export async function syncObstacle(replica: LocalNode, primary: LocalNode): Promise<string | undefined> {
  const ahead = await primary.call<string>('INFO', 'replication');
  const behind = await replica.call<string>('INFO', 'replication');
  const inSync =
    ahead.includes(`port=${replica.port},state=online`) &&
    infoField(behind, 'master_link_status') === 'up' &&
    Number(infoField(behind, 'slave_repl_offset')) >= Number(infoField(ahead, 'master_repl_offset'));
  return inSync ? undefined : `${replica.address} is not in sync with ${primary.address}.`;
}

/** Why the running nodes are not yet one settled cluster. */
export async function readinessObstacle(nodes: readonly LocalNode[]): Promise<string | undefined> {
  const views = await askViews(nodes);
  const running = new Set(views.map((view) => view.node.id));
  if (new Set(views.map((view) => layoutOf(view, running))).size > 1) return 'the nodes disagree about the layout.';
  for (const view of views) {
    const own = view.members.find((member) => member.id === view.node.id);
    const primary = nodes.find((node) => node.id === own?.primary && node.state === 'running');
    const obstacle = (await nodeObstacle(view, running)) ?? (primary && (await syncObstacle(view.node, primary)));
    if (obstacle) return obstacle;
  }
  return undefined;
}
