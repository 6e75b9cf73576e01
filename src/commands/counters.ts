import type { KeyOf, Plain } from '../keys/typed-key.js';
import { CommandGroup, type Mode, type Result } from './group.js';
import { COUNTER, counterShape, exactStep, FLOAT_COUNTER } from './numbers.js';
import type { Counted } from './types.js';

type CounterKey = KeyOf<'string', Plain | number>;

export abstract class CounterCommands<M extends Mode> extends CommandGroup<M> {
  /** Adds one to a counter, and gives its new value. */
  incr(key: CounterKey): Result<M, number> {
    return this.send(['INCR', key], COUNTER);
  }

  /** Takes one from a counter, and gives its new value. */
  decr(key: CounterKey): Result<M, number> {
    return this.send(['DECR', key], COUNTER);
  }

  /** Adds to a counter, and gives its new value: a bigint if `step` is one. */
  incrby<Step extends number | bigint>(key: CounterKey, step: Step): Result<M, Counted<Step>> {
    return this.send(['INCRBY', key, exactStep(step)], counterShape(step));
  }

  /** Takes from a counter, and gives its new value: a bigint if `step` is one. */
  decrby<Step extends number | bigint>(key: CounterKey, step: Step): Result<M, Counted<Step>> {
    return this.send(['DECRBY', key, exactStep(step)], counterShape(step));
  }

  /** Adds a number that may have a fraction, and gives the new value. */
  incrbyfloat(key: CounterKey, step: number): Result<M, number> {
    return this.send(['INCRBYFLOAT', key, step], FLOAT_COUNTER);
  }
}
