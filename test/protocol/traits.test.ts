import { expect, it } from 'vitest';
import { allCommands, lookupCommand } from '../../src/protocol/commands/lookup.js';
import { TRAITS } from '../../src/protocol/commands/traits.js';

it('gives traits only to commands that exist', () => {
  const named = Object.values(TRAITS).flatMap((rows) => rows.flatMap(([, names]) => names.split(/\s+/)));
  const known = new Set(allCommands().map(({ name }) => name));
  expect(named.filter((name) => !known.has(name))).toEqual([]);
});

it("has traits that agree with the servers' own flags", () => {
  const breaking = (rule) => allCommands().flatMap((info) => (rule(info) ? [] : info.name));
  expect(breaking(({ cacheable, readOnly, soleKey }) => !cacheable || (readOnly && soleKey === 1))).toEqual([]);
  expect(breaking(({ takes, creates, write }) => write || (!takes && creates))).toEqual([]);
  expect(breaking(({ harmless, write }) => !(harmless && write))).toEqual([]);
  expect(breaking(({ splitStep, request }) => splitStep === 0 || request === 'multi_shard')).toEqual([]);
});

it("gives a container's traits to its subcommands, and none to a command whose name only starts alike", () => {
  expect([lookupCommand('COMMAND', 'DOCS')?.harmless, lookupCommand('COMMANDLOG', 'RESET')?.harmless]).toEqual([
    true,
    false,
  ]);
});
