import type { Action, Refusal, SagaRecord } from './record.js';

interface Identity {
  readonly id: string;
  /** Every step, and the record before it, was confirmed on its shard's replicas before the saga went on. */
  readonly replicated: boolean;
}

/** How a saga ended. `step` is the position in the plan of the step that refused or failed, and `reason` its error. */
export type SagaResult = Identity &
  (
    | { readonly status: 'done' }
    | ({ readonly status: 'undone' } & Refusal)
    | ({ readonly status: 'stuck'; readonly during: Action } & Refusal)
  );

export type SagaStatus =
  SagaResult | (Identity & ({ readonly status: 'running' } | ({ readonly status: 'undoing' } & Refusal)));

export function statusOf(id: string, { progress, replicated }: SagaRecord): SagaStatus {
  const cause = 'failure' in progress ? progress.failure : 'refusal' in progress ? progress.refusal : undefined;
  return { id, status: progress.status, ...cause, replicated } as SagaStatus;
}
