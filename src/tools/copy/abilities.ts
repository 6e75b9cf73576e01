/** What a deployment can do. Its name and version don't tell: Valkey 9 can be set to call itself Redis 7.2. */
import { ReplyError } from '../../base/errors.js';
import type { NodeClient } from '../../transport/node-client.js';
import { readInfo, unlessRefused } from '../shared/deployment/info.js';
import { isDenial } from './failures.js';
import type { Side } from './side.js';

const answers = new WeakMap<NodeClient, Map<string, Promise<boolean>>>();

/** Without its arguments a command never runs, and a server that has it complains of that before it looks at the ACL. */
async function probe(node: NodeClient, command: string): Promise<boolean> {
  try {
    await node.call([command]);
    return true;
  } catch (error) {
    if (!(error instanceof ReplyError)) throw error;
    return error.code === 'NOPERM' || !isDenial(error);
  }
}

/** Whether the node has this command, which must be one that needs arguments. A connection is asked once. */
export function nodeKnows(node: NodeClient, command: string): Promise<boolean> {
  const known = answers.get(node) ?? new Map<string, Promise<boolean>>();
  const answer = known.get(command) ?? probe(node, command);
  answers.set(node, known.set(command, answer));
  return answer;
}

/** Whether all its primaries have the command. They may differ while a cluster is upgraded. */
export async function knows({ nodes }: Side, command: string): Promise<boolean> {
  return (await Promise.all(nodes.map((node) => nodeKnows(node, command)))).every(Boolean);
}

/** Whether all primaries of both sides are known to run one release, and so read each other's payloads alike. */
export async function runOneRelease(a: Side, b: Side): Promise<boolean> {
  const infos = await Promise.all([...a.nodes, ...b.nodes].map((node) => readInfo(node, 'server')));
  const releases = new Set(infos.map((info) => info && `${info.get('redis_version')} ${info.get('valkey_version')}`));
  return releases.size === 1 && !releases.has(undefined);
}

/** A numeric setting of its first primary. Undefined if it won't tell. */
export async function settingOf({ nodes }: Side, name: string): Promise<number | undefined> {
  const reply = await unlessRefused((nodes[0] as NodeClient).call<Record<string, string>>(['CONFIG', 'GET', name]));
  return reply?.[name] === undefined ? undefined : Number(reply[name]);
}
