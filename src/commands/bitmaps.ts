import { UsageError } from '../base/errors.js';
import type { KeyOf, Plain } from '../codecs/typed-key.js';
import { withAll, withOptional } from './arguments.js';
import { type Argument, CommandGroup, type Mode, type Result } from './group.js';
import { BIGINTS, exactStep, safeIntegers } from './numbers.js';
import type { Bit, OneOrMany } from './types.js';

type BitmapKey = KeyOf<'string', Plain | Uint8Array>;

/** What `start` and `end` count: bytes unless told. */
export type BitUnit = 'BYTE' | 'BIT';

/** `DIFF`, `DIFF1`, `ANDOR` and `ONE` need Redis 8.2. */
export type BitOperation = 'AND' | 'OR' | 'XOR' | 'NOT' | 'DIFF' | 'DIFF1' | 'ANDOR' | 'ONE';

/** Signed or unsigned, and the width in bits. */
type FieldType = `${'i' | 'u'}${number}`;

/** In bits, or after `#` in widths of the field. */
type FieldOffset<N> = N | `#${number}`;

export type BitfieldRead<N = number> = readonly ['GET', FieldType, FieldOffset<N>];

export type BitfieldOperation<N = number> =
  | BitfieldRead<N>
  | readonly ['SET' | 'INCRBY', FieldType, FieldOffset<N>, N]
  | readonly ['OVERFLOW', 'WRAP' | 'SAT' | 'FAIL'];

const AS_BIGINTS = "Give any of the numbers as a bigint, as in ['GET', 'i64', 0n], to get bigints.";
const READ_FIELDS = safeIntegers('not-run', AS_BIGINTS);
const WRITTEN_FIELDS = safeIntegers('unknown', AS_BIGINTS);

function withRange(
  argv: Argument[],
  start: number | undefined,
  end: number | undefined,
  unit: BitUnit | undefined,
): Argument[] {
  if ((start ?? end ?? unit) !== undefined) argv.push(start ?? 0);
  // BITPOS looks past the end of the value for a clear bit only when no end is given.
  if ((end ?? unit) !== undefined || (start !== undefined && argv[0] === 'BITCOUNT')) argv.push(end ?? -1);
  return withOptional(argv, unit);
}

function withOperations(argv: Argument[], operations: readonly BitfieldOperation<number | bigint>[]): Argument[] {
  if (!Array.isArray(operations) || !operations.every(Array.isArray)) {
    throw new UsageError(`${argv[0]} takes an array of operations, such as [['GET', 'u8', 0]].`);
  }
  for (const word of operations.flat()) argv.push(typeof word === 'number' ? exactStep(word) : word);
  return argv;
}

function isBigint(word: unknown): boolean {
  return typeof word === 'bigint';
}

export abstract class BitmapCommands<M extends Mode> extends CommandGroup<M> {
  /** Gets one bit. */
  getbit(key: BitmapKey, offset: number): Result<M, Bit> {
    return this.send(['GETBIT', key, offset]);
  }

  /** Sets one bit, and gives what it was. */
  setbit(key: BitmapKey, offset: number, bit: Bit): Result<M, Bit> {
    return this.send(['SETBIT', key, offset, bit]);
  }

  /** Counts the bits that are set, in all or from `start` to `end`. */
  bitcount(key: BitmapKey, start?: number, end?: number, unit?: BitUnit): Result<M, number> {
    return this.send(withRange(['BITCOUNT', key], start, end, unit));
  }

  /** Finds the first bit with this value, or gives -1. */
  bitpos(key: BitmapKey, bit: Bit, start?: number, end?: number, unit?: BitUnit): Result<M, number> {
    return this.send(withRange(['BITPOS', key, bit], start, end, unit));
  }

  /** Combines bitmaps in one slot into `destination`, and gives its length in bytes. */
  bitop(operation: BitOperation, destination: BitmapKey, keys: OneOrMany<BitmapKey>): Result<M, number> {
    return this.send(withAll(['BITOP', operation, destination], keys));
  }

  /** Reads and writes integers at any bit offsets. It gives bigints if any number is given as one. */
  bitfield(key: BitmapKey, operations: readonly BitfieldOperation[]): Result<M, (number | null)[]>;
  bitfield(key: BitmapKey, operations: readonly BitfieldOperation<number | bigint>[]): Result<M, (bigint | null)[]>;
  bitfield(key: BitmapKey, operations: readonly BitfieldOperation<number | bigint>[]): Result<M, unknown> {
    const argv = withOperations(['BITFIELD', key], operations);
    return this.send(argv, argv.some(isBigint) ? BIGINTS : WRITTEN_FIELDS);
  }

  /** As `bitfield` with only `GET`, so that a replica can serve it. */
  bitfield_ro(key: BitmapKey, operations: readonly BitfieldRead[]): Result<M, number[]>;
  bitfield_ro(key: BitmapKey, operations: readonly BitfieldRead<number | bigint>[]): Result<M, bigint[]>;
  bitfield_ro(key: BitmapKey, operations: readonly BitfieldRead<number | bigint>[]): Result<M, unknown> {
    const argv = withOperations(['BITFIELD_RO', key], operations);
    return this.send(argv, argv.some(isBigint) ? BIGINTS : READ_FIELDS);
  }
}
