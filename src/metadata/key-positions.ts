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

/** The position after the last of the options `wanted`, or the length of `argv` if there is none. */
function operandOf(argv: Argv, { from, operands }: OptionGrammar, ...wanted: string[]): number {
  let found = argv.length;
  for (let at = from; at < argv.length - 1; at++) {
    const word = wordOf(argv[at]);
    if (wanted.includes(word)) found = at + 1;
    at += operands.get(word) ?? 0;
  }
  return found;
}

function startOf(start: KeyStart, argv: Argv): number {
  if ('index' in start) return start.index;
  const keyword = start.keyword.toLowerCase();
  const step = start.from < 0 ? -1 : 1;
  for (let at = start.from < 0 ? argv.length + start.from : start.from; at > 0 && at < argv.length; at += step) {
    if (wordOf(argv[at]) === keyword) return at + 1;
  }
  return argv.length;
}

function addRun(positions: number[], run: KeyRun, start: number, argv: Argv): number[] {
  let first = start;
  let last: number;
  if ('countAt' in run) {
    const count = wordOf(argv[start + run.countAt]);
    first += run.first;
    last = first + (Number(count) - 1) * run.step;
    // The server refuses a bad count without touching a key.
    if (!/^\d+$/.test(count) || last >= argv.length) return positions;
  } else if (run.last >= 0) {
    last = Math.min(start + run.last, argv.length - 1);
  } else {
    last = start + Math.floor((argv.length - start) / (run.limit || 1)) + run.last;
  }
  for (let at = first; at <= last; at += run.step) positions.push(at);
  return positions;
}

const ONE: KeyRun = { last: 0, step: 1, limit: 0 };
const REST: KeyRun = { last: -1, step: 1, limit: 0 };
const FIRST_HALF: KeyRun = { last: -1, step: 1, limit: 2 };

function byOptions(info: CommandInfo, options: OptionGrammar, argv: Argv, writtenOnly: boolean): number[] {
  if (writtenOnly && !info.write) return [];
  if (options.operands.has('streams')) return addRun([], FIRST_HALF, operandOf(argv, options, 'streams'), argv);
  if (options.operands.has('keys')) {
    const start = operandOf(argv, options, 'keys');
    return start < argv.length ? addRun([], REST, start, argv) : addRun([], ONE, 3, argv);
  }
  const source = writtenOnly ? [] : addRun([], ONE, 1, argv);
  return info.write ? addRun(source, ONE, operandOf(argv, options, 'store', 'storedist'), argv) : source;
}

function find(info: CommandInfo, argv: Argv, writtenOnly: boolean): number[] {
  const options = OPTION_GRAMMARS.get(info.name);
  if (options) return byOptions(info, options, argv, writtenOnly);
  const positions: number[] = [];
  for (const spec of info.keySpecs) {
    if (spec.writes || !writtenOnly) addRun(positions, spec.run, startOf(spec.start, argv), argv);
  }
  return positions;
}

/**
 * Where the arguments that pick the slot are in `argv`, whose first element is the command's name. They include
 * `notKey` arguments. A malformed command gives the positions that exist, and leaves the complaint to the server.
 */
export function keyPositions(info: CommandInfo, argv: Argv): number[] {
  return find(info, argv, false);
}

/** Those of `keyPositions` whose keys the command may create, change or delete. */
export function writtenKeyPositions(info: CommandInfo, argv: Argv): number[] {
  return find(info, argv, true);
}
