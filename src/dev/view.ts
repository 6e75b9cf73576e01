import { UsageError } from '../base/errors.js';
import type { LocalNode } from './node.js';

/** One line of CLUSTER NODES. */
export interface Member {
  readonly id: string;
  readonly flags: readonly string[];
  /** The id of the node that it replicates. */
  readonly primary: string | undefined;
  readonly epoch: number;
  readonly ranges: readonly (readonly [number, number])[];
}

/** What one node believes of the cluster. */
export interface View {
  readonly node: LocalNode;
  readonly members: readonly Member[];
}

function parseMember(line: string): Member {
  const [id = '', , flags = '', primary, , , epoch, , ...slots] = line.split(' ');
  const ranges = slots
    .filter((range) => !range.startsWith('['))
    .map((range) => {
      const [from = 0, to = from] = range.split('-').map(Number);
      return [from, to] as const;
    });
  return { id, flags: flags.split(','), primary: primary === '-' ? undefined : primary, epoch: Number(epoch), ranges };
}

/** The view of each node that runs. */
export function askViews(nodes: readonly LocalNode[]): Promise<View[]> {
  const running = nodes.filter((node) => node.state === 'running');
  if (running.length === 0) throw new UsageError('No node of this cluster is running.');
  return Promise.all(
    running.map(async (node) => {
      const lines = (await node.call<string>('CLUSTER', 'NODES')).trim().split('\n');
      return { node, members: lines.map(parseMember) };
    }),
  );
}

/** Each node as it sees itself, which gossip may not have spread yet; one that can't be asked, as another sees it. */
export function mergeViews(views: readonly View[]): Member[] {
  const merged = new Map<string, Member>();
  for (const member of views.flatMap((view) => view.members)) {
    if (member.flags.includes('myself') || !merged.has(member.id)) merged.set(member.id, member);
  }
  return [...merged.values()];
}

/** Of two nodes that claim a slot, the later epoch wins, as among the servers. */
export function ownerIn(members: readonly Member[], slot: number): Member | undefined {
  return members
    .filter((member) => member.ranges.some(([from, to]) => from <= slot && slot <= to))
    .sort((a, b) => b.epoch - a.epoch)[0];
}
