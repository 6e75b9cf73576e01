import type { CommandInfo, KeyRun, KeyStart } from './command-info.js';
import { wordOf } from './word.js';

type Argv = readonly unknown[];

/** The options of a command whose keys follow an option. */
export interface OptionGrammar {
  /** Where the options start. */
  readonly from: number;
  /** How many operands an option has, if any. `Infinity` takes the rest of the command. */
  readonly operands: ReadonlyMap<string, number>;
}

function grammar(from: number, operands: Record<string, number>): OptionGrammar {
  return { from, operands: new Map(Object.entries(operands)) };
}

const SORT = grammar(2, { by: 1, get: 1, limit: 2, store: 1 });
const GEO_OPERANDS = { count: 1, store: 1, storedist: 1 };

/**
 * Key specifications find a keyword by its spelling alone, which goes wrong when an operand is spelled the same.
 * These commands are read option by option, as the server reads them when it runs them.
 */
export const OPTION_GRAMMARS: ReadonlyMap<string, OptionGrammar> = new Map([
  ['sort', SORT],
  ['sort_ro', SORT],
  ['georadius', grammar(6, GEO_OPERANDS)],
  ['georadiusbymember', grammar(5, GEO_OPERANDS)],
  ['migrate', grammar(6, { auth: 1, auth2: 2, keys: Infinity })],
  ['xread', grammar(1, { count: 1, block: 1, streams: Infinity })],
  ['xreadgroup', grammar(1, { count: 1, block: 1, claim: 1, group: 2, streams: Infinity })],
]);

/** The position after the last of the options `wanted`, if there is one. */
function operandOf(argv: Argv, { from, operands }: OptionGrammar, wanted: string[]): number | undefined {
  let found: number | undefined;
  for (let at = from; at < argv.length - 1; at++) {
    const word = wordOf(argv[at]);
    if (wanted.includes(word)) found = at + 1;
    at += operands.get(word) ?? 0;
  }
  return found;
}

function startOf(start: KeyStart, argv: Argv): number | undefined {
  if ('index' in start) return start.index;
  const keyword = start.keyword.toLowerCase();
  const step = start.from < 0 ? -1 : 1;
  for (let at = start.from < 0 ? argv.length + start.from : start.from; at > 0 && at < argv.length; at += step) {
    if (wordOf(argv[at]) === keyword) return at + 1;
  }
  return undefined;
}

/** Every `step`th argument from `first` to `last` is a key. */
export interface KeyRange {
  readonly first: number;
  readonly last: number;
  readonly step: number;
}

function rangeOf(run: KeyRun, start: number, argv: Argv, length: number): KeyRange {
  const { step } = run;
  if ('countAt' in run) {
    const count = wordOf(argv[start + run.countAt]);
    const first = start + run.first;
    const last = first + (Number(count) - 1) * step;
    // The server refuses a bad count without touching a key.
    return { first, last: /^\d+$/.test(count) && last < length ? last : -1, step };
  }
  const last = start + run.last + (run.last < 0 ? Math.floor((length - start) / (run.limit || 1)) : 0);
  return { first: start, last: Math.min(last, length - 1), step };
}

const ONE: KeyRun = { last: 0, step: 1, limit: 0 };
const REST: KeyRun = { last: -1, step: 1, limit: 0 };
const FIRST_HALF: KeyRun = { last: -1, step: 1, limit: 2 };

function byOptions(
  info: CommandInfo,
  options: OptionGrammar,
  argv: Argv,
  length: number,
  writtenOnly: boolean,
): KeyRange[] {
  const after = (...wanted: string[]): number => operandOf(argv, options, wanted) ?? length;
  if (writtenOnly && !info.write) return [];
  if (options.operands.has('streams')) return [rangeOf(FIRST_HALF, after('streams'), argv, length)];
  if (options.operands.has('keys')) {
    const start = after('keys');
    return [start < length ? rangeOf(REST, start, argv, length) : rangeOf(ONE, 3, argv, length)];
  }
  const source = writtenOnly ? [] : [rangeOf(ONE, 1, argv, length)];
  return info.write ? [...source, rangeOf(ONE, after('store', 'storedist'), argv, length)] : source;
}

function find(info: CommandInfo, argv: Argv, length: number, writtenOnly: boolean): KeyRange[] {
  const options = OPTION_GRAMMARS.get(info.name);
  if (options) return byOptions(info, options, argv, length, writtenOnly);
  const ranges: KeyRange[] = [];
  for (const { writes, run, start } of info.keySpecs) {
    if (writes || !writtenOnly) ranges.push(rangeOf(run, startOf(start, argv) ?? length, argv, length));
  }
  return ranges;
}

function positionsIn(ranges: readonly KeyRange[]): number[] {
  const positions: number[] = [];
  for (const { first, last, step } of ranges) for (let at = first; at <= last; at += step) positions.push(at);
  return positions;
}

/** {@link keyPositions} for a command of `length` arguments, of which `argv` need hold only the first. */
export function keyRanges(info: CommandInfo, argv: Argv, length: number): KeyRange[] {
  return find(info, argv, length, false);
}

/**
 * Where the arguments that pick the slot are in `argv`, whose first element is the command's name. They include
 * `notKey` arguments. A malformed command gives the positions that exist, and leaves the complaint to the server.
 */
export function keyPositions(info: CommandInfo, argv: Argv): number[] {
  return positionsIn(keyRanges(info, argv, argv.length));
}

/** Those of `keyPositions` whose keys the command may create, change or delete. */
export function writtenKeyPositions(info: CommandInfo, argv: Argv): number[] {
  return positionsIn(find(info, argv, argv.length, true));
}
