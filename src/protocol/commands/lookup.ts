import { type CommandInfo, commandInfo } from './command-info.js';
import { COMMAND_ROWS } from './table.js';
import { wordOf } from './word.js';

const commands: readonly CommandInfo[] = COMMAND_ROWS.map(commandInfo);
const byName = new Map<string, CommandInfo>();
const subcommandsOf = new Map<CommandInfo | undefined, Map<unknown, CommandInfo>>();

// The table is sorted, so a container comes before its subcommands.
for (const info of commands) {
  const [name, subcommand] = info.name.split('|') as [string, string?];
  const index = subcommand === undefined ? byName : subcommandsOf.get(byName.get(name));
  const word = subcommand ?? name;
  index?.set(word, info).set(word.toUpperCase(), info);
  if (info.container) subcommandsOf.set(info, new Map());
}

/**
 * What the table knows of a command, in any case. For a container such as OBJECT it is the entry of `subcommand`,
 * or the container's own if there is none. Names in upper or lower case cost no allocation.
 */
export function lookupCommand(name: string, subcommand?: unknown): CommandInfo | undefined {
  const info = byName.get(name) ?? byName.get(wordOf(name));
  if (info === undefined || !info.container) return info;
  const subcommands = subcommandsOf.get(info);
  return subcommands?.get(subcommand) ?? subcommands?.get(wordOf(subcommand)) ?? info;
}

/** Every command and subcommand of the table, sorted by name. */
export function allCommands(): readonly CommandInfo[] {
  return commands;
}
