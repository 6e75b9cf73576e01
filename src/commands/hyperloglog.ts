import type { KeyOf, Plain } from '../codecs/typed-key.js';
import { withAll, withAny } from './arguments.js';
import { CommandGroup, type Mode, type Result } from './group.js';
import type { Bit, OneOrMany, Scalar } from './types.js';

type SketchKey = KeyOf<'string', Plain | Uint8Array>;

export abstract class HyperLogLogCommands<M extends Mode> extends CommandGroup<M> {
  /** Counts items into a HyperLogLog, and tells whether its estimate may have changed. */
  pfadd(key: SketchKey, items: OneOrMany<Scalar>): Result<M, Bit> {
    return this.send(withAny(['PFADD', key], items));
  }

  /** Estimates how many distinct items these HyperLogLogs, in one slot, have seen together. */
  pfcount(keys: OneOrMany<SketchKey>): Result<M, number> {
    return this.send(withAll(['PFCOUNT'], keys));
  }

  /** Merges HyperLogLogs in one slot into `destination`. */
  pfmerge(destination: SketchKey, keys: OneOrMany<SketchKey>): Result<M, 'OK'> {
    return this.send(withAny(['PFMERGE', destination], keys));
  }
}
