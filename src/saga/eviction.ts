import { ReplyError } from '../base/errors.js';
import type { Client } from '../client/client.js';
import type { NodeInfo } from '../client/nodes.js';
import { SagaError } from './error.js';

/** Undefined if the user may ask neither question. It rejects if the node doesn't answer. */
async function policyOf(node: NodeInfo): Promise<string | undefined> {
  const ask = <T>(command: string, ...args: string[]): Promise<T | undefined> =>
    node.call<T>(command, ...args).catch((error) => (error instanceof ReplyError ? undefined : Promise.reject(error)));
  const fromInfo = /^maxmemory_policy:(\S+)/m.exec((await ask<string>('INFO', 'memory')) ?? '')?.[1];
  return fromInfo ?? (await ask<Record<string, string>>('CONFIG', 'GET', 'maxmemory-policy'))?.['maxmemory-policy'];
}

/** Which keys a full server may drop. */
export type Eviction =
  { readonly keys: 'none' | 'expiring' } | { readonly keys: 'any'; readonly address: string; readonly policy: string };

/** The worst of the nodes' policies. Replicas count, since one may be promoted. Undefined if no node answered. */
export async function readEviction(redis: Client): Promise<Eviction | undefined> {
  const asked = await Promise.allSettled(
    redis.nodes().map(async (node) => ({ address: node.address, policy: (await policyOf(node)) ?? 'unknown' })),
  );
  const answers = asked.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []));
  if (answers.length === 0) return undefined;
  const worst = answers.find(({ policy }) => policy.startsWith('allkeys'));
  if (worst !== undefined) return { keys: 'any', ...worst };
  return { keys: answers.every(({ policy }) => policy === 'noeviction') ? 'none' : 'expiring' };
}

export function evictionError({ address, policy }: Extract<Eviction, { keys: 'any' }>): SagaError {
  const message =
    `${address} has the eviction policy ${policy}, which could drop the records of an unfinished saga. ` +
    'Set maxmemory-policy to noeviction, or to one of the volatile policies.';
  return new SagaError(message, 'SAGA_EVICTION', 'not-run');
}
