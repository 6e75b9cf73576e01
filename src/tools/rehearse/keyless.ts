/** What a cluster refuses, or answers for one node only, whatever the slots of the keys are. */

import { OPTION_GRAMMARS } from '../../protocol/commands/key-positions.js';
import { wordOf } from '../../protocol/commands/word.js';
import { tagOf } from '../../protocol/keys/slot.js';
import type { RehearsalRule } from './result.js';

export interface Breach {
  readonly rule: RehearsalRule;
  readonly variant?: string;
  /** The argument that is a glob or a channel, and so may be shown. */
  readonly subject?: string | undefined;
}

type Check = (args: readonly string[]) => Breach | undefined;

function operand(args: readonly string[], option: string, from: number): string | undefined {
  const at = args.findIndex((arg, i) => i >= from && wordOf(arg) === option);
  return at < 0 ? undefined : args[at + 1];
}

function database(number: string | undefined): Breach | undefined {
  return Number(number) > 0 ? { rule: 'database' } : undefined;
}

const nodeLocal: Check = () => ({ rule: 'single-node-command' });

const subscription: Check = (args) => {
  const subject = args.find((channel) => /^__key(space|event|\*)/.test(channel));
  return subject === undefined ? undefined : { rule: 'keyspace-events', subject };
};

const sort: Check = (args) => {
  const operands = OPTION_GRAMMARS.get('sort')?.operands;
  for (let at = 2; at < args.length - 1; at += 1 + (operands?.get(wordOf(args[at])) ?? 0)) {
    const [option, pattern] = [wordOf(args[at]), args[at + 1] as string];
    if (option !== 'get' && !(option === 'by' && pattern.includes('*'))) continue;
    const tag = tagOf(pattern);
    const local = pattern === '#' || (tag !== undefined && tag === tagOf(args[1] as string));
    if (!local || !args.slice(at + 2).some((arg) => /^(get|by)$/i.test(arg))) {
      return { rule: 'sort-pattern', variant: local ? 'local' : 'foreign' };
    }
  }
  return undefined;
};

export const CHECKS: ReadonlyMap<string, Check> = new Map<string, Check>([
  ['select', (args) => database(args[1])],
  ['move', () => ({ rule: 'database' })],
  ['swapdb', () => ({ rule: 'database' })],
  ['copy', (args) => database(operand(args, 'db', 3))],
  ['keys', (args) => ({ rule: 'single-node-command', subject: args[1] })],
  ['scan', (args) => ({ rule: 'single-node-command', subject: operand(args, 'match', 2) })],
  ['randomkey', nodeLocal],
  ['dbsize', nodeLocal],
  ['flushdb', nodeLocal],
  ['flushall', nodeLocal],
  ['subscribe', subscription],
  ['psubscribe', subscription],
  ['sort', sort],
  ['sort_ro', sort],
]);
