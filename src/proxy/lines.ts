/** Writes commands as lines for `rehearse`. They hold names of keys and what it takes to find those, and no values. */
import { type Command, type KnownScript, keysOf, type Session, scriptAtHand } from '../engine/session/sessions.js';
import { isKeyspaceChannel } from '../protocol/cluster-rules.js';
import { keyPositions, OPTION_GRAMMARS } from '../protocol/commands/key-positions.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { wordOf } from '../protocol/commands/word.js';
import { slotOfName } from '../protocol/keys/slot.js';
import { BY_SHA, escaped, monitorLine } from '../protocol/proxy-report.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { bytesOf } from '../protocol/resp/text.js';

const LONGEST_NAME = 4096;
const MOST_SCRIPT_ARGUMENTS = 64;
/** Their arguments are numbers, patterns and options. */
const WITHOUT_VALUES = /^(select|swapdb|move|copy|sort(_ro)?|keys|scan)$/;
const MOST_OPTIONS = 64;
const KEY_PREFIX = /^[\w.{}:-]{1,128}:/;

/** The position of each number that says how many keys follow. */
function countPositions({ info }: Command): number[] {
  return info.keySpecs.flatMap(({ start, run }) =>
    'countAt' in run && 'index' in start ? start.index + run.countAt : [],
  );
}

/** The same command with only its first keys, and one in another slot if it has any. */
function withFewKeys(command: Command, most: number): Command {
  const { info, argv } = command;
  if (argv.length <= most || OPTION_GRAMMARS.has(info.name)) return command;
  const positions = keyPositions(info, argv);
  if (positions.length <= most) return command;
  const slot = slotOfName(argv[positions[0] as number] as Wire);
  const step = (positions[most] as number) - (positions[most - 1] as number);
  const other = positions.slice(most).find((at) => slotOfName(argv[at] as Wire) !== slot);
  const few = [
    ...argv.slice(0, positions[most]),
    ...(other === undefined ? [] : argv.slice(other, other + step)),
    ...argv.slice((positions.at(-1) as number) + step).slice(0, MOST_OPTIONS),
  ];
  const dropped = positions.length - most - (other === undefined ? 0 : 1);
  for (const at of countPositions(command)) few[at] = `${Number(wordOf(argv[at])) - dropped}`;
  return { info, argv: few };
}

/** A script that is not shown to be safe is also judged by the names of commands, and the starts of keys, in its ARGV. */
function scriptArguments(script: KnownScript | undefined, args: readonly Wire[]): string[] {
  if ((script?.verdictAtHand ?? 'safe') === 'safe') return [];
  return args.slice(0, MOST_SCRIPT_ARGUMENTS + 1).map((argument) => {
    const start = bytesOf(argument.slice(0, 256));
    return lookupCommand(wordOf(start)) ? escaped(start) : (KEY_PREFIX.exec(start)?.[0] ?? '');
  });
}

function argumentsOf(command: Command, script: KnownScript | undefined): string[] {
  const { info, argv } = command;
  const name = info.name.split('|');
  const shown = (argument: Wire): string => escaped(argument.slice(0, LONGEST_NAME));
  if (WITHOUT_VALUES.test(info.name)) return argv.slice(0, MOST_OPTIONS).map(shown);
  if (info.name === 'subscribe' || info.name === 'psubscribe')
    return [...name, ...argv.slice(1).map(shown).filter(isKeyspaceChannel).slice(0, MOST_OPTIONS)];
  if (info.keySpecs.length === 0 || info.name === 'migrate' || argv.length < 2) return name;
  const positions = keyPositions(info, argv);
  const grammar = OPTION_GRAMMARS.get(info.name);
  const keywords = info.keySpecs.flatMap(({ start }) => ('keyword' in start ? start.keyword.toLowerCase() : []));
  const hasKeywords = grammar !== undefined || keywords.length > 0;
  // Where keys are counted from the end, the values have to leave their places behind.
  const length = info.runsScript ? 3 + positions.length : info.soleKey > 0 ? info.soleKey + 1 : argv.length;
  const args = argv.slice(0, length).map((argument, at) => {
    const word = hasKeywords ? wordOf(argument) : '';
    return name[at] ?? (grammar?.operands.has(word) || keywords.includes(word) ? word : '');
  });
  for (const at of [...positions, ...countPositions(command)]) if (at < args.length) args[at] = shown(argv[at] as Wire);
  if (!info.runsScript) return args;
  args[1] = /^eval(_ro)?$/.test(info.name) ? BY_SHA + script?.sha : shown(argv[1] as Wire);
  return [...args, ...scriptArguments(script, argv.slice(length))];
}

export function scriptOf(session: Session, command: Command): KnownScript | undefined {
  return command.info.runsScript && command.argv.length > 2 ? scriptAtHand(session, command) : undefined;
}

export interface Line {
  readonly text: string;
  /** What it runs, unless that is a function, which `rehearse` reads from the server. */
  readonly script: KnownScript | undefined;
}

export function lineOf(session: Session, database: number, command: Command, mostKeys: number): Line {
  const script = scriptOf(session, command);
  const text = monitorLine(database, session.peer.address, argumentsOf(withFewKeys(command, mostKeys), script));
  // A copy, since a part of a string would keep its whole request in memory.
  return { text: Buffer.from(text).toString(), script: command.info.name.startsWith('eval') ? script : undefined };
}

/** The lines of one call, or of a transaction. Of a long one it gives the start, and what else decides about it. */
export function linesOf(session: Session, first: number, commands: readonly Command[], most: number): Line[] {
  const lines: Line[] = [];
  const names = new Set<string>();
  const slots = new Set<number>();
  let database = first;
  for (const command of commands) {
    const { info, argv } = command;
    const known = names.size + slots.size;
    names.add(info.name);
    for (const key of keysOf(command)) if (slots.size < 2) slots.add(slotOfName(key));
    if (lines.length < most || names.size + slots.size > known) lines.push(lineOf(session, database, command, most));
    if (info.name === 'select' && /^\d+$/.test(wordOf(argv[1]))) database = Number(wordOf(argv[1]));
  }
  return lines;
}
