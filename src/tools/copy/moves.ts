/** A SCAN misses a key that moves to a node which it has passed, or to one which it doesn't know. */
import { type Endpoint, readLayout } from '../../cluster/layout.js';
import { ownMember } from '../../protocol/cluster-nodes.js';
import { countCalls, unlessRefused } from '../shared/deployment/info.js';
import { layoutOf, type Side } from './side.js';

/** Equal for two readings if no key and no slot has gone from one of these nodes to another in between. */
export async function movesOf({ deployment, nodes }: Side): Promise<string> {
  if (deployment.mode !== 'cluster') return '';
  const readings = nodes.map(async (node, index) => {
    const { shards } = await readLayout((argv) => node.call(argv), deployment.shards[index]?.primary as Endpoint);
    return [await countCalls(node, (name) => name === 'migrate'), shards.map((shard) => layoutOf([shard])).sort()];
  });
  return JSON.stringify(await Promise.all(readings));
}

/** Whether keys are on their way to a node that has no slot yet, and so is in no slot map. Undefined if it won't tell. */
export async function movesToNewNode({ deployment, nodes }: Side): Promise<boolean | undefined> {
  if (deployment.mode !== 'cluster') return false;
  const views = await unlessRefused(Promise.all(nodes.map((node) => node.call<string>(['CLUSTER', 'NODES']))));
  const known = deployment.shards.map(({ primary }) => primary.id);
  return views?.some((view) => [...ownMember(view).migrating.values()].some((id) => !known.includes(id)));
}
