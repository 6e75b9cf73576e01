import type { Client } from '../client/client.js';
import type { NodeInfo } from '../client/nodes.js';
import { ReplyError } from '../errors.js';
import { SagaError } from './error.js';

/** Undefined if the user may ask neither question. It rejects if the node doesn't answer. */
async function policyOf(node: NodeInfo): Promise<string | undefined> {
  const ask = <T>(command: string, ...args: string[]): Promise<T | undefined> =>
    node.call<T>(command, ...args).catch((error) => (error instanceof ReplyError ? undefined : Promise.reject(error)));
  const fromInfo = /^maxmemory_policy:(\S+)/m.exec((await ask<string>('INFO', 'memory')) ?? '')?.[1];
  return fromInfo ?? (await ask<Record<string, string>>('CONFIG', 'GET', 'maxmemory-policy'))?.['maxmemory-policy'];
}

/**
 * Rejects if a node could evict an unfinished saga's keys, which have no lifetime. Replicas count, since one may be
 * promoted. Gives false if no node answered.
 */
export async function checkEviction(redis: Client): Promise<boolean> {
  const nodes = redis.nodes();
  const answers = await Promise.allSettled(nodes.map(policyOf));
  for (const [at, answer] of answers.entries()) {
    if (answer.status === 'rejected' || !answer.value?.startsWith('allkeys')) continue;
    const message =
      `${nodes[at]?.address} has the eviction policy ${answer.value}, which could drop the records of an unfinished saga. ` +
      'Set maxmemory-policy to noeviction, or to one of the volatile policies.';
    throw new SagaError(message, 'SAGA_EVICTION', 'not-run');
  }
  return answers.some(({ status }) => status === 'fulfilled');
}
