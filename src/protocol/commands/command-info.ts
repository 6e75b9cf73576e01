import { type Traits, traitsOf } from './traits.js';

/** Where the search for a group of keys starts. Positions count from the command's name, which is 0. */
export type KeyStart = { readonly index: number } | { readonly keyword: string; readonly from: number };

/** How the keys follow from that start. The fields mean what they do in the server's key specifications. */
export type KeyRun =
  | { readonly last: number; readonly step: number; readonly limit: number }
  | { readonly countAt: number; readonly first: number; readonly step: number };

export interface KeySpec {
  readonly start: KeyStart;
  readonly run: KeyRun;
  /** The argument picks the slot but is not a key, as the channel of SPUBLISH. */
  readonly notKey: boolean;
  /** The command may create or change these keys. */
  readonly writes: boolean;
}

/** What is known of a command. */
export interface CommandInfo extends Traits {
  /** In lower case; a subcommand as `object|freq`. */
  readonly name: string;
  readonly arity: number;
  /** Has the server's `readonly` flag. */
  readonly readOnly: boolean;
  /** Has the server's `write` flag. Scripts, PUBLISH and most server commands have neither. */
  readonly write: boolean;
  readonly blocking: boolean;
  /** The first argument names a subcommand, as with OBJECT. */
  readonly container: boolean;
  /** Use `keyPositions` to apply them: a few commands have keys that no specification describes. */
  readonly keySpecs: readonly KeySpec[];
  /** The position of the key (or `notKey` argument) if the command always has exactly one; otherwise 0. */
  readonly soleKey: number;
  /** The server's `request_policy` tip, such as `all_shards`. */
  readonly request: string | undefined;
  /** The server's `response_policy` tip, such as `agg_sum`. */
  readonly response: string | undefined;
}

/** A command in short. The letters of `flags` are `r`ead-only, `w`rite, `b`locking and `c`ontainer. */
export type CommandRow = readonly [
  name: string,
  arity: number,
  flags: string,
  keySpecs: readonly KeySpec[],
  soleKey: number,
  request?: string | undefined,
  response?: string | undefined,
];

/** Every `CommandInfo` is made here, so that all have one shape and the code that reads them stays monomorphic. */
export function commandInfo([name, arity, flags, keySpecs, soleKey, request, response]: CommandRow): CommandInfo {
  const traits = traitsOf(name);
  return {
    name,
    arity,
    readOnly: flags.includes('r'),
    write: flags.includes('w'),
    blocking: flags.includes('b'),
    container: flags.includes('c'),
    keySpecs,
    soleKey,
    request,
    response,
    ...traits,
    harmless: traits.harmless || flags.includes('r'),
  };
}

/** As messages and events give it: `GET`, `XINFO STREAM`. */
export function nameOf({ name }: Pick<CommandInfo, 'name'>): string {
  return name.replace('|', ' ').toUpperCase();
}
