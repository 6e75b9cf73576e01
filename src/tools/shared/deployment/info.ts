import { ReplyError } from '../../../base/errors.js';
import type { NodeClient } from '../../../transport/node-client.js';
import { sum } from '../spread.js';

/** The call's reply, or undefined if the server refuses it, as a managed service or an ACL may. */
export async function unlessRefused<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof ReplyError) return undefined;
    throw error;
  }
}

/** The fields of one section of INFO. Undefined if the server refuses it. */
export async function readInfo(node: NodeClient, section: string): Promise<Map<string, string> | undefined> {
  const text = await unlessRefused(node.call<string>(['INFO', section]));
  if (text === undefined) return undefined;
  return new Map(Array.from(text.matchAll(/^([\w|]+):(.*)$/gm), ([, field = '', value = '']) => [field, value]));
}

/** The number of keys in each database that has any, on all these nodes. `complete` is false if one refuses INFO. */
export async function keysByDatabase(
  nodes: readonly NodeClient[],
): Promise<{ sizes: Map<number, number>; complete: boolean }> {
  const infos = await Promise.all(nodes.map((node) => readInfo(node, 'keyspace')));
  const sizes = new Map<number, number>();
  for (const [field, value] of infos.flatMap((info) => [...(info ?? [])])) {
    const database = Number(/^db(\d+)$/.exec(field)?.[1]);
    if (database >= 0) sizes.set(database, (sizes.get(database) ?? 0) + Number(/keys=(\d+)/.exec(value)?.[1]));
  }
  return { sizes, complete: !infos.includes(undefined) };
}

/** How often each command has run, with a subcommand named as in `xgroup|create`. Undefined if the server won't tell. */
export async function callCounts(node: NodeClient): Promise<Map<string, number> | undefined> {
  const stats = await readInfo(node, 'commandstats');
  if (stats === undefined || stats.size === 0) return undefined;
  return new Map(
    Array.from(stats, ([field, value]) => [
      field.slice('cmdstat_'.length),
      Number(/^calls=(\d+)/.exec(value)?.[1] ?? 0),
    ]),
  );
}

/** The same, added up over the commands that `counts` picks. */
export async function countCalls(node: NodeClient, counts: (name: string) => boolean): Promise<number | undefined> {
  const calls = await callCounts(node);
  return calls && sum([...calls].map(([name, count]) => (counts(name) ? count : 0)));
}
