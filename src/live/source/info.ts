import { ReplyError } from '../../errors.js';
import type { NodeClient } from '../../transport/node-client.js';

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
  return new Map(Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, field = '', value = '']) => [field, value]));
}

/** The number of keys in each database that has any. Undefined if the server refuses INFO. */
export async function keysByDatabase(node: NodeClient): Promise<Map<number, number> | undefined> {
  const info = await readInfo(node, 'keyspace');
  if (info === undefined) return undefined;
  const databases = [...info].filter(([field]) => /^db\d+$/.test(field));
  return new Map(databases.map(([field, value]) => [Number(field.slice(2)), Number(/keys=(\d+)/.exec(value)?.[1])]));
}
