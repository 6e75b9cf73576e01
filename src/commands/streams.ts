import { invalidOption } from '../base/check-options.js';
import type { KeyOf } from '../codecs/typed-key.js';
import { withAll, withCounted, withFields } from './arguments.js';
import { badFlag, COUNT, type CountOption, elsewhere, type Flags, listed, toggle, valued, withFlags } from './flags.js';
import { type Argument, CommandGroup, type Mode, type Result } from './group.js';
import { ALWAYS_TEXT } from './numbers.js';
import {
  appendStreams,
  BATCHES,
  ENTRIES,
  type EntryOf,
  REFERENCES,
  type ReferenceOptions,
  type StreamBatch,
} from './stream-entries.js';
import type { Exact, FieldValues, If, Input, None, OneOrMany, Pairs } from './types.js';

type StreamKey = KeyOf<'stream'>;

export interface XTrimOptions extends ReferenceOptions {
  /** Keep this many entries. */
  maxlen?: number | undefined;
  /** Keep the entries from this id on. */
  minid?: string | undefined;
  /** Redis's `~`: keep a few more where that is cheaper. */
  approximate?: boolean | undefined;
  /** With `approximate`, remove at most this many. */
  limit?: number | undefined;
}

export interface XAddOptions extends XTrimOptions {
  /** Give null if the stream does not exist, and do not create it. */
  nomkstream?: boolean | undefined;
  /** Add the entry only if this producer has not sent this id before (Redis 8.6). */
  idmp?: readonly [producer: string, id: string] | undefined;
  /** As `idmp` for this producer, with an id made from the content (Redis 8.6). */
  idmpauto?: string | undefined;
}

export interface XReadOptions extends CountOption {
  /** Wait up to this many milliseconds (0: for ever) for an entry. */
  block?: number | undefined;
}

export interface XSetIdOptions {
  entriesadded?: number | undefined;
  maxdeletedid?: string | undefined;
}

export interface XCfgSetOptions {
  /** For how many seconds an id given to `idmp` is remembered. */
  'idmp-duration'?: number | undefined;
  /** How many of them are remembered for each producer. */
  'idmp-maxsize'?: number | undefined;
}

const XTRIM: Flags<XTrimOptions> = {
  maxlen: elsewhere,
  minid: elsewhere,
  approximate: elsewhere,
  limit: valued,
  ...REFERENCES,
};
const XADD: Flags<XAddOptions> = { nomkstream: toggle, idmp: listed, idmpauto: valued, ...XTRIM };
export const XREAD: Flags<XReadOptions> = { ...COUNT, block: valued };
const XSETID: Flags<XSetIdOptions> = { entriesadded: valued, maxdeletedid: valued };
const XCFGSET: Flags<XCfgSetOptions> = { 'idmp-duration': valued, 'idmp-maxsize': valued };

function withThreshold(argv: Argument[], options: XTrimOptions | undefined): Argument[] {
  if (!options) return argv;
  const { maxlen, minid, approximate = false } = options;
  if (typeof approximate !== 'boolean') throw badFlag(argv, 'approximate', 'true or false');
  if (maxlen !== undefined) argv.push('MAXLEN', approximate ? '~' : '=', maxlen);
  if (minid !== undefined) argv.push('MINID', approximate ? '~' : '=', minid);
  return argv;
}

export abstract class StreamCommands<M extends Mode> extends CommandGroup<M> {
  /** Adds an entry and gives its id. With `'*'` the server picks the id. */
  xadd<K extends StreamKey, F, const O extends XAddOptions = None>(
    key: K,
    id: string,
    fields: FieldValues<F, Input<K>>,
    options?: Exact<O, XAddOptions>,
  ): Result<M, If<O, 'nomkstream', string | null, string>> {
    const argv = withFlags<XAddOptions>(withThreshold(['XADD', key], options), options, XADD);
    argv.push(id);
    return this.send(withFields(argv, key, fields), ALWAYS_TEXT);
  }

  /** Counts the entries. */
  xlen(key: StreamKey): Result<M, number> {
    return this.send(['XLEN', key]);
  }

  /** Lists the entries between two ids, oldest first. `'-'` and `'+'` are the ends. */
  xrange<K extends StreamKey>(key: K, start: string, end: string, options?: CountOption): Result<M, EntryOf<M, K>[]> {
    return this.send(withFlags(['XRANGE', key, start, end], options, COUNT), ENTRIES.of(key, this.binary));
  }

  /** Lists the entries between two ids, newest first. */
  xrevrange<K extends StreamKey>(
    key: K,
    end: string,
    start: string,
    options?: CountOption,
  ): Result<M, EntryOf<M, K>[]> {
    return this.send(withFlags(['XREVRANGE', key, end, start], options, COUNT), ENTRIES.of(key, this.binary));
  }

  /**
   * Reads streams in one slot, each from after its id. Streams with nothing new are left out.
   *
   * `$` stands for a stream's end when the call is issued, so it sees an `xadd` that is issued right after it.
   */
  xread<K extends StreamKey = string>(
    streams: Pairs<K, string>,
    options?: XReadOptions,
  ): Result<M, StreamBatch<M, EntryOf<M, K>>[]> {
    const argv = withFlags(['XREAD'], options, XREAD);
    const keys = appendStreams(argv, streams);
    return this.send(argv, BATCHES.of(keys, this.binary));
  }

  /** Deletes entries, and gives how many there were. */
  xdel(key: StreamKey, ids: OneOrMany<string>): Result<M, number> {
    return this.send(withAll(['XDEL', key], ids));
  }

  /** Deletes entries. Each gives 1 (deleted), -1 (not there) or 2 (a group still needs it) (Redis 8.2). */
  xdelex<const O extends ReferenceOptions = None>(
    key: StreamKey,
    ids: OneOrMany<string>,
    options?: Exact<O, ReferenceOptions>,
  ): Result<M, (-1 | 1 | 2)[]> {
    const argv = withFlags(['XDELEX', key], options, REFERENCES);
    argv.push('IDS');
    return this.send(withCounted(argv, ids));
  }

  /** Removes the oldest entries, down to `maxlen` or `minid`, and gives how many. */
  xtrim<const O extends XTrimOptions = None>(key: StreamKey, options: Exact<O, XTrimOptions>): Result<M, number> {
    const argv = withFlags(withThreshold(['XTRIM', key], options), options, XTRIM);
    if (options?.maxlen === undefined && options?.minid === undefined) {
      throw invalidOption('XTRIM needs the option maxlen or minid.');
    }
    return this.send(argv);
  }

  /** Sets the id that a stream counts as its last. */
  xsetid(key: StreamKey, lastId: string, options?: XSetIdOptions): Result<M, 'OK'> {
    return this.send(withFlags(['XSETID', key, lastId], options, XSETID));
  }

  /** Sets how a stream remembers the ids given to `idmp` (Redis 8.6). */
  xcfgset(key: StreamKey, options: XCfgSetOptions): Result<M, 'OK'> {
    return this.send(withFlags(['XCFGSET', key], options, XCFGSET));
  }

  /** Records that an entry was added under a producer's id, as `idmp` does (Redis 8.6). */
  xidmprecord(key: StreamKey, producer: string, id: string, entryId: string): Result<M, 'OK'> {
    return this.send(['XIDMPRECORD', key, producer, id, entryId]);
  }
}
