import type { KeyOf, Plain } from '../codecs/typed-key.js';
import { tooManyArguments, withAll, withCounted, withFields, withOptional } from './arguments.js';
import { stored } from './encoding.js';
import { type Flags, toggle, withFlags } from './flags.js';
import { CommandGroup, type Mode, type Result, type Text } from './group.js';
import { Layout, TAKEN_VALUES, VALUES } from './layout.js';
import { counterShape, exactStep, FLOAT_COUNTER } from './numbers.js';
import type { Stored } from './reader.js';
import type { Bit, Counted, Exact, FieldValues, If, Input, None, OneOrMany, Output, Pairs, Scalar } from './types.js';

type HashKey = KeyOf<'hash'>;
type CountersKey = KeyOf<'hash', Plain | number>;

export interface HRandFieldOptions {
  /** Give pairs of field and value. */
  withvalues?: boolean | undefined;
}

const HRANDFIELD: Flags<HRandFieldOptions> = { withvalues: toggle };

const FIELDS = new Layout((reply: Stored[] | Record<string, Stored>, read) => read.fields(reply), 'as-is');

const FIELD_PAIRS = new Layout(
  (reply: [Stored, Stored][], read) => reply.map(([field, value]) => [read.text(field), read.value(value)]),
  'as-is',
);

export abstract class HashCommands<M extends Mode> extends CommandGroup<M> {
  /** Gets the value of a field, or null if there is none. */
  hget<K extends HashKey>(key: K, field: Scalar): Result<M, Output<M, K> | null> {
    return this.send(['HGET', key, field], VALUES.of(key, this.binary));
  }

  /** Gets the values of fields, in the order given. */
  hmget<K extends HashKey>(key: K, fields: OneOrMany<Scalar>): Result<M, (Output<M, K> | null)[]> {
    return this.send(withAll(['HMGET', key], fields), VALUES.of(key, this.binary));
  }

  /** Gets all fields and values as a plain object, which is empty if the key does not exist. */
  hgetall<K extends HashKey>(key: K): Result<M, Record<string, Output<M, K>>> {
    return this.send(['HGETALL', key], FIELDS.of(key, this.binary));
  }

  /** Sets one field or several, and gives how many are new. */
  hset<K extends HashKey>(key: K, field: Scalar, value: Input<K>): Result<M, number>;
  hset<K extends HashKey, F>(key: K, fields: FieldValues<F, Input<K>>): Result<M, number>;
  hset(key: HashKey, fields: Scalar | Pairs<Scalar, unknown>, value?: unknown): Result<M, number> {
    if (typeof fields !== 'object' || fields instanceof Uint8Array) {
      return this.send(['HSET', key, fields, stored(key, value)]);
    }
    if (value !== undefined) throw tooManyArguments('hset', 2);
    return this.send(withFields(['HSET', key], key, fields));
  }

  /** Sets a field unless it exists. */
  hsetnx<K extends HashKey>(key: K, field: Scalar, value: Input<K>): Result<M, Bit> {
    return this.send(['HSETNX', key, field, stored(key, value)]);
  }

  /** Deletes fields, and gives how many there were. */
  hdel(key: HashKey, fields: OneOrMany<Scalar>): Result<M, number> {
    return this.send(withAll(['HDEL', key], fields));
  }

  /** Gets the values of fields and deletes the fields (Redis 8, Valkey 9.1). */
  hgetdel<K extends HashKey>(key: K, fields: OneOrMany<Scalar>): Result<M, (Output<M, K> | null)[]> {
    return this.send(withCounted(['HGETDEL', key, 'FIELDS'], fields), TAKEN_VALUES.of(key, this.binary));
  }

  /** Tells whether a field exists. */
  hexists(key: HashKey, field: Scalar): Result<M, Bit> {
    return this.send(['HEXISTS', key, field]);
  }

  /** Counts the fields. */
  hlen(key: HashKey): Result<M, number> {
    return this.send(['HLEN', key]);
  }

  /** Gets the length of a field's value in bytes. */
  hstrlen(key: HashKey, field: Scalar): Result<M, number> {
    return this.send(['HSTRLEN', key, field]);
  }

  /** Lists the fields. */
  hkeys(key: HashKey): Result<M, Text<M>[]> {
    return this.send(['HKEYS', key]);
  }

  /** Lists the values. */
  hvals<K extends HashKey>(key: K): Result<M, Output<M, K>[]> {
    return this.send(['HVALS', key], VALUES.of(key, this.binary));
  }

  /** Adds to a field, and gives its new value: a bigint if `step` is one. */
  hincrby<Step extends number | bigint>(key: CountersKey, field: Scalar, step: Step): Result<M, Counted<Step>> {
    return this.send(['HINCRBY', key, field, exactStep(step)], counterShape(step));
  }

  /** Adds a number that may have a fraction to a field, and gives its new value. */
  hincrbyfloat(key: CountersKey, field: Scalar, step: number): Result<M, number> {
    return this.send(['HINCRBYFLOAT', key, field, step], FLOAT_COUNTER);
  }

  /** Picks one field at random, or `count` of them. A negative count allows repeats. */
  hrandfield(key: HashKey): Result<M, Text<M> | null>;
  hrandfield<K extends HashKey, const O extends HRandFieldOptions = None>(
    key: K,
    count: number,
    options?: Exact<O, HRandFieldOptions>,
  ): Result<M, If<O, 'withvalues', [field: Text<M>, value: Output<M, K>][], Text<M>[]>>;
  hrandfield(key: HashKey, count?: number, options?: HRandFieldOptions): Result<M, unknown> {
    const argv = withFlags(withOptional(['HRANDFIELD', key], count), options, HRANDFIELD);
    return this.send(argv, options?.withvalues ? FIELD_PAIRS.of(key, this.binary) : undefined);
  }
}
