import { type Outcome, SlotwiseError } from '../base/errors.js';

export type SagaCode =
  /** The id was used before, with another input. */
  | 'SAGA_CONFLICT'
  /** A server may evict keys that have no lifetime. */
  | 'SAGA_EVICTION'
  /** This process had to give up. The same call again, or `recover()`, goes on from there. */
  | 'SAGA_UNFINISHED'
  /** This process was away for so long that the saga's record is gone. */
  | 'SAGA_EXPIRED'
  /** The record is not in a format that this version knows. */
  | 'SAGA_RECORD'
  | 'SAGA_NOT_STUCK';

/** A saga could not be started, or its result is not known. A refused step is no error: it gives `'undone'`. */
export class SagaError extends SlotwiseError {
  override readonly name = 'SagaError';
  declare readonly code: SagaCode;

  constructor(message: string, code: SagaCode, outcome: Outcome, options?: ErrorOptions) {
    super(message, code, outcome, options);
  }
}
