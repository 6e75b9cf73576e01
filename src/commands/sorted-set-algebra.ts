import type { KeyOf } from '../codecs/typed-key.js';
import { withCounted } from './arguments.js';
import { type Flags, LIMIT, type LimitOption, listed, valued, withFlags } from './flags.js';
import { CommandGroup, type Mode, type Result } from './group.js';
import { type Members, membersShape, SCORES, type ScoresOption } from './scores.js';
import type { Exact, Like, None, OneOrMany } from './types.js';

/** A plain set counts as a sorted one whose scores are all 1. */
type InputKey = KeyOf<'zset' | 'set'>;
type Sources<K> = OneOrMany<Like<'zset' | 'set', K>>;

export interface CombineOptions {
  /** A factor for the scores of each key. */
  weights?: readonly number[] | undefined;
  /** How a member's scores make one. `'COUNT'` needs Redis 8.8. */
  aggregate?: 'SUM' | 'MIN' | 'MAX' | 'COUNT' | undefined;
}

export interface ReadCombinedOptions extends CombineOptions, ScoresOption {}

const COMBINE: Flags<CombineOptions> = { weights: listed, aggregate: valued };
const READ_COMBINED: Flags<ReadCombinedOptions> = { ...COMBINE, ...SCORES };

export abstract class SortedSetAlgebraCommands<M extends Mode> extends CommandGroup<M> {
  /** Lists the members that all of these sorted sets, in one slot, have. */
  zinter<K extends InputKey, const O extends ReadCombinedOptions = None>(
    keys: K | readonly K[],
    options?: Exact<O, ReadCombinedOptions>,
  ): Result<M, Members<M, K, O>> {
    const argv = withFlags<ReadCombinedOptions>(withCounted(['ZINTER'], keys), options, READ_COMBINED);
    return this.send(argv, membersShape(keys, options, this.binary));
  }

  /** Lists the members that any of these sorted sets, in one slot, has. */
  zunion<K extends InputKey, const O extends ReadCombinedOptions = None>(
    keys: K | readonly K[],
    options?: Exact<O, ReadCombinedOptions>,
  ): Result<M, Members<M, K, O>> {
    const argv = withFlags<ReadCombinedOptions>(withCounted(['ZUNION'], keys), options, READ_COMBINED);
    return this.send(argv, membersShape(keys, options, this.binary));
  }

  /** Lists the members of the first sorted set that none of the others, in the same slot, has. */
  zdiff<K extends InputKey, const O extends ScoresOption = None>(
    keys: K | readonly K[],
    options?: Exact<O, ScoresOption>,
  ): Result<M, Members<M, K, O>> {
    const argv = withFlags<ScoresOption>(withCounted(['ZDIFF'], keys), options, SCORES);
    return this.send(argv, membersShape(keys, options, this.binary));
  }

  /** Counts the members that all of these sorted sets, in one slot, have. */
  zintercard(keys: OneOrMany<InputKey>, options?: LimitOption): Result<M, number> {
    return this.send(withFlags(withCounted(['ZINTERCARD'], keys), options, LIMIT));
  }

  /** Stores the result of `zinter` in the same slot, and gives its size. */
  zinterstore<K extends KeyOf<'zset'>>(destination: K, keys: Sources<K>, options?: CombineOptions): Result<M, number> {
    return this.send(withFlags(withCounted(['ZINTERSTORE', destination], keys), options, COMBINE));
  }

  /** Stores the result of `zunion` in the same slot, and gives its size. */
  zunionstore<K extends KeyOf<'zset'>>(destination: K, keys: Sources<K>, options?: CombineOptions): Result<M, number> {
    return this.send(withFlags(withCounted(['ZUNIONSTORE', destination], keys), options, COMBINE));
  }

  /** Stores the result of `zdiff` in the same slot, and gives its size. */
  zdiffstore<K extends KeyOf<'zset'>>(destination: K, keys: Sources<K>): Result<M, number> {
    return this.send(withCounted(['ZDIFFSTORE', destination], keys));
  }
}
