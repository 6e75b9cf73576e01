import type { Expression, Node } from 'luaparse';
import { type CommandInfo, nameOf } from '../protocol/commands/command-info.js';
import { OPTION_GRAMMARS } from '../protocol/commands/key-positions.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { checkDatabase } from './databases.js';
import { isWide } from './effects.js';
import { type KeyRole, keyRoles } from './key-roles.js';
import { entry, type List } from './list.js';
import type { Machine } from './machine.js';
import { moduleCommand } from './module-commands.js';
import { excerpt } from './source.js';
import {
  type Atom,
  is,
  isLiteral,
  isOpaque,
  isUnknownText,
  type LuaValue,
  type Origin,
  sole,
  truthy,
} from './value.js';

/** A call in the source. `written` are the expressions of its arguments, where they match them one to one. */
export interface CallSite {
  readonly node: Node;
  readonly written?: readonly Expression[] | undefined;
}

/** Commands that change nothing, though they lack the read-only flag. */
const HARMLESS = new Set(['time', 'ping', 'echo', 'info', 'cluster|keyslot']);

const CAUSES: Record<Exclude<Origin, 'unknown'>, readonly [how: string, fix: string]> = {
  argv: ['is taken from ARGV', 'Pass it in KEYS instead, with the same hash tag as the other keys.'],
  built: [
    'is built inside the script',
    'Build the whole name in the caller, with the same hash tag as the other keys, and pass it in KEYS.',
  ],
  literal: ['is written into the script', 'Pass it in KEYS, with the same hash tag as the other keys.'],
  data: [
    'is read from stored data',
    'Read the names first and pass them in KEYS, or keep the items as fields of one declared key.',
  ],
};

/** Nothing for an entry of KEYS, and for what the server refuses as an argument. */
function originOf(atom: Atom, pattern: boolean): Origin | undefined {
  if (isOpaque(atom)) return atom.origin;
  if (pattern) return is(atom, 'key') || (isLiteral(atom) && atom.includes('*')) ? 'built' : undefined;
  if (is(atom, 'number')) return atom.min === atom.max ? 'literal' : atom.stored ? 'data' : 'built';
  return isLiteral(atom) ? 'literal' : undefined;
}

function checkKey(machine: Machine, command: string, value: LuaValue, role: KeyRole, site: CallSite): void {
  const { findings } = machine;
  const origins = value.flatMap((atom) => originOf(atom, role.pattern) ?? []);
  if (origins.length === 0) return;
  const node = site.written?.[role.position] ?? site.written?.at(-1) ?? site.node;
  const subject = (): string =>
    `${command}'s ${role.pattern ? 'key pattern' : 'key'} in ${findings.source.quote(node)}`;
  const causes = role.certain ? origins.filter((origin) => origin !== 'unknown') : [];
  for (const origin of causes) {
    const [how, fix] = CAUSES[origin];
    findings.add(`${origin}-key`, node, () => [
      `${subject()} ${how}. A cluster routes a script by KEYS alone, so this key may be on another node.`,
      role.pattern ? 'Sort without it, and fetch the other keys in the caller.' : fix,
    ]);
  }
  if (causes.length > 0) return;
  findings.add('unknown-key', node, () =>
    role.certain
      ? [`${subject()} can't be traced back to KEYS.`, 'Pass the entry of KEYS to the command more directly.']
      : [
          `${findings.source.quote(node)} may be read as a key of ${command}, depending on a count, an option or a length that is not known.`,
          'Write out the count and the options, so that each argument has a fixed position.',
        ],
  );
}

function recordUse(machine: Machine, value: LuaValue, surelyPassed: boolean): void {
  const { usage, state } = machine;
  const indexes = truthy(value).map((atom) => (is(atom, 'key') ? (atom.index ?? 0) : 0));
  for (const atom of value) if (is(atom, 'key')) usage.asKeys.add(atom.index);
  if (!surelyPassed || indexes.length === 0) return;
  const needed = indexes.reduce((a, b) => Math.min(a, b));
  state.keysUsed = Math.max(state.keysUsed, needed);
  if (!machine.callerChosen) usage.dataChosen = Math.max(usage.dataChosen, needed);
}

/** The commands that the word at `position` may name, which is 1 for a subcommand of `container`. */
function commandsOf(machine: Machine, argv: List, site: CallSite, container?: string): CommandInfo[] {
  const { findings } = machine;
  const position = container ? 1 : 0;
  const node = site.written?.[position] ?? site.written?.at(-1) ?? site.node;
  return entry(argv, position).flatMap((word) => {
    if (!isLiteral(word) && !isUnknownText(word)) return [];
    const info = isLiteral(word)
      ? (lookupCommand(container ?? word, container && word) ?? moduleCommand(word))
      : undefined;
    if (info && !info.container) return [info];
    if (info && !container) return commandsOf(machine, argv, site, info.name);
    machine.usage.computesCommand ||= !isLiteral(word);
    findings.add('unknown-command', node, () =>
      isLiteral(word)
        ? [
            `${excerpt(word)} is not a command whose keys are known.`,
            'Check its spelling. For a command of a module, check the keys yourself and mark the script as trusted.',
          ]
        : [
            `The command in ${findings.source.quote(node)} is only known when the script runs, and so are its keys.`,
            "Choose between names that are written out, as in `ARGV[1] == 'left' and 'LPUSH' or 'RPUSH'`.",
          ],
    );
    return [];
  });
}

function recordEffects({ usage, discarded }: Machine, info: CommandInfo, argv: List, { node }: CallSite): void {
  const section = argv.length.max === 2 ? sole(entry(argv, 1)) : undefined;
  if (isWide(info, [typeof section === 'string' ? section.toLowerCase() : undefined])) {
    usage.wide ??= { command: nameOf(info), node };
  }
  usage.publishes ||= info.name === 'publish';
  usage.countsSubscribers ||= info.name === 'pubsub|numsub' || (info.name === 'publish' && !discarded.has(node));
}

/** Checks one `redis.call` or `redis.pcall`. `argv` starts with the command's name. */
export function checkCommand(machine: Machine, argv: List, site: CallSite, alone = true): void {
  if (argv.choices) {
    for (const choice of argv.choices) checkCommand(machine, choice, site, false);
    return;
  }
  const commands = commandsOf(machine, argv, site);
  for (const info of commands) {
    const name = nameOf(info);
    // PFCOUNT caches its result in the key, and the server refuses it in a read-only script.
    if (info.readOnly ? info.name === 'pfcount' : !HARMLESS.has(info.name)) machine.usage.writes = true;
    if (info.wholeKeyspace) {
      machine.findings.add('single-node-command', site.node, () => [
        `${name} in a script sees only the node that the script runs on.`,
        'Run it from the client, which reaches every shard.',
      ]);
    }
    // A channel that is named after a key comes in KEYS, as Redisson's do, so that it gets the same tag and prefix.
    for (const atom of info.name === 'publish' ? entry(argv, 1) : []) {
      if (is(atom, 'key')) machine.usage.asChannels.add(atom.index);
    }
    recordEffects(machine, info, argv, site);
    checkDatabase(machine.findings, info.name, argv, site.node);
    const passed = alone && commands.every((other) => other.keySpecs === info.keySpecs) ? argv.length.min : 0;
    machine.budget.spend(argv.items.length ** (OPTION_GRAMMARS.has(info.name) ? 2 : 1));
    for (const role of keyRoles(info, argv)) {
      machine.budget.spend(1);
      const value = entry(argv, role.position);
      checkKey(machine, name, value, role, site);
      recordUse(machine, value, role.certain && role.position < passed);
    }
  }
}
