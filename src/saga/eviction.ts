import type { Client } from '../client/client.js';
import type { NodeInfo } from '../client/nodes.js';
import { SagaError } from './error.js';

/** Undefined if the node is away, or the user may ask neither question. */
async function policyOf(node: NodeInfo): Promise<string | undefined> {
  const ask = <T>(command: string, ...args: string[]): Promise<T | undefined> =>
    node.call<T>(command, ...args).catch(() => undefined);
  const fromInfo = /^maxmemory_policy:(\S+)/m.exec((await ask<string>('INFO', 'memory')) ?? '')?.[1];
  return fromInfo ?? (await ask<Record<string, string>>('CONFIG', 'GET', 'maxmemory-policy'))?.['maxmemory-policy'];
}

/** An unfinished saga's keys have no lifetime, so only the `allkeys` policies reach them. A replica may be promoted. */
export async function evictionRisk(redis: Client): Promise<SagaError | undefined> {
  const nodes = redis.nodes();
  const policies = await Promise.all(nodes.map(policyOf));
  const at = policies.findIndex((policy) => policy?.startsWith('allkeys'));
  if (at < 0) return undefined;
  const message =
    `${nodes[at]?.address} has the eviction policy ${policies[at]}, which could drop the records of an unfinished saga. ` +
    'Set maxmemory-policy to noeviction, or to one of the volatile policies.';
  return new SagaError(message, 'SAGA_EVICTION', 'not-run');
}
