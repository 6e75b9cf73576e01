/** Which arguments of a `redis.call` may be keys. */
import type { CommandInfo, KeySpec } from '../protocol/commands/command-info.js';
import { OPTION_GRAMMARS, type OptionGrammar } from '../protocol/commands/key-positions.js';
import { entry, type List } from './list.js';
import { type Atom, has, isLiteral, isUnknownText, numberOf, sole } from './value.js';

/** An argument that may name a key. */
export interface KeyRole {
  readonly position: number;
  /** False if it takes a count, an option or a length that is not known to make it one. */
  readonly certain: boolean;
  /** The operand of SORT's BY or GET, which names a key for each element. */
  readonly pattern: boolean;
}

/** A tail repeats every two positions, so after this many no option or key can fall on anything new. */
const TAIL_POSITIONS = 16;

export function horizonOf(argv: List): number {
  return Math.min(argv.length.max, argv.items.length + TAIL_POSITIONS);
}

/** The option that the server takes a known word for: it compares up to a NUL. Empty for anything else. */
export function optionOf(atom: Atom): string {
  return isLiteral(atom) ? (atom.split('\0')[0] as string).toLowerCase() : '';
}

/** The positions from `first` to `last`, which are certain up to `sure`. */
function roles(argv: List, first: number, last: number, step: number, sure: number): KeyRole[] {
  const found: KeyRole[] = [];
  for (let position = first; position <= last && position < horizonOf(argv); position += step) {
    found.push({ position, certain: position <= sure, pattern: false });
  }
  return found;
}

function bySpec({ start, run }: KeySpec, argv: List): KeyRole[] {
  // Every command of the table that has a keyword also has a grammar.
  if (!('index' in start)) return roles(argv, 1, Infinity, 1, 0);
  const { min, max, parity } = argv.length;
  if ('countAt' in run) {
    const count = numberOf(entry(argv, start.index + run.countAt));
    const first = start.index + run.first;
    // Whatever the count, the first of these is a key, unless it only moves up when there are no keys before it.
    const sure = count.min === count.max ? Infinity : has(entry(argv, first), 'key') ? 0 : first;
    return roles(argv, first, first + (count.max - 1) * run.step, run.step, sure);
  }
  if (run.last >= 0) return roles(argv, start.index, start.index + run.last, run.step, Infinity);
  const aligned = run.last === -1 && (run.step === 1 || parity !== undefined);
  return roles(argv, start.index, max + run.last, run.step, aligned ? Infinity : min + run.last);
}

function byOption(option: string, first: number, certain: boolean, argv: List): KeyRole[] {
  const half = (length: number): number => first + Math.floor((length - first) / 2) - 1;
  const sure = certain ? Infinity : 0;
  switch (option) {
    case 'store':
    case 'storedist':
      return roles(argv, first, first, 1, sure);
    case 'by':
    case 'get':
      return roles(argv, first, first, 1, sure).map((role) => ({ ...role, pattern: true }));
    case 'keys':
      return roles(argv, first, Infinity, 1, sure);
    case 'streams':
      return roles(argv, first, half(argv.length.max), 1, Math.min(sure, half(argv.length.min)));
    default:
      return [];
  }
}

/** Reads the options in every way that they can be read: a word that is not known may be any of them. */
function byGrammar({ from, operands }: OptionGrammar, argv: List): KeyRole[] {
  const found: KeyRole[][] = [];
  const starts = new Set([from]);
  for (let position = from; position < horizonOf(argv); position++) {
    if (!starts.has(position)) continue;
    const value = entry(argv, position);
    const known = value.map(optionOf);
    for (const word of value.some(isUnknownText) ? ['', ...operands.keys()] : known) {
      starts.add(position + 1 + (operands.get(word) ?? 0));
      found.push(byOption(word, position + 1, known.includes(word), argv));
    }
  }
  return found.flat();
}

/** The counterpart of `keyPositions` for arguments whose values, and even whose number, are only partly known. */
export function keyRoles(info: CommandInfo, argv: List): KeyRole[] {
  const grammar = OPTION_GRAMMARS.get(info.name);
  if (!grammar) return info.keySpecs.flatMap((spec) => bySpec(spec, argv));
  const byOptions = byGrammar(grammar, argv);
  // MIGRATE leaves the place of its single key empty when it takes a list.
  if (info.name === 'migrate' && sole(entry(argv, 3)) === '' && byOptions.some((role) => role.certain))
    return byOptions;
  return [...info.keySpecs.flatMap((spec) => ('index' in spec.start ? bySpec(spec, argv) : [])), ...byOptions];
}
