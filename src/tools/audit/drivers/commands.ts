/** What all clients with a method per command have in common. */
import { isKeyspaceChannel } from '../../../protocol/cluster-rules.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { freshUnresolved } from '../evaluate/env.js';
import { anyElement } from '../evaluate/lists.js';
import { substitute, textWith } from '../evaluate/strings.js';
import {
  type Call,
  type Handle,
  type Item,
  list,
  primitiveOf,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import { keysByShape, shapeOf, single, wireKeys } from './arguments.js';
import type { Client, Recorder } from './recorder.js';

const ALIASES = new Map(
  Object.entries({
    delete: 'del',
    scanstream: 'scan',
    scaniterator: 'scan',
    scaniteration: 'scan',
    dbsize: 'dbsize',
    scriptload: 'script',
    bitopand: 'bitop',
    bitopor: 'bitop',
    bitopxor: 'bitop',
    bitopnot: 'bitop',
    evalro: 'eval',
    evalsharo: 'evalsha',
    evalreadonly: 'eval',
    fcallro: 'fcall',
  }),
);

const POPS = /pop|^(incr|decr|xread|get(del|set)$)/;

export function handle(role: Handle['role'], call: Handle['call'], inputs?: TracedValue[]): Handle {
  return { kind: 'handle', role, call, inputs };
}

/** The command that a method is named after, if any. */
export function commandNamed(method: string): string | undefined {
  const name = method.replace(/(Buffer|Async|WithScores|Binary)$/, '').toLowerCase();
  return ALIASES.get(name) ?? (lookupCommand(name) ? name : undefined);
}

export function isScriptCommand(command: string): boolean {
  return lookupCommand(command)?.runsScript === true;
}

/** The keys that match a KEYS or SCAN pattern. They keep its hash tag, if it has one. */
export function matching(pattern: TracedValue | undefined): TracedValue {
  const { value, regions } = anyElement(unresolved('keys'), '*');
  const known = pattern && textWith(pattern, '').includes('*');
  const key = known ? substitute(pattern, /\*+/g, () => value) : ({ ...value, label: 'key' } as TracedValue);
  return { kind: 'list', madeIn: [], items: [{ value: key, regions }] };
}

export function replyTo(command: string, call: Call): TracedValue {
  return POPS.test(command)
    ? freshUnresolved(call.method, call.env)
    : unresolved(call.method, `reply ${command}`, call.args);
}

/** The MATCH pattern of a scan, in wire order or among options. */
export function scanPattern(
  args: readonly TracedValue[],
  fromOptions: (arg: TracedValue) => TracedValue | undefined,
): TracedValue | undefined {
  const at = args.findIndex((arg) => String(primitiveOf(arg)).toLowerCase() === 'match');
  return at >= 0 ? args[at + 1] : args.map(fromOptions).find(Boolean);
}

/** The database that an argument or an option selects; undefined for database 0. */
export function recordDatabase(
  recorder: Recorder,
  client: Pick<Client, 'api'>,
  number: TracedValue | undefined,
  call: Call,
): void {
  const known = primitiveOf(number);
  if (number && known !== null && Number(known) !== 0)
    recorder.fact('database', client.api, call, known === undefined ? undefined : String(known));
}

export function recordChannels(recorder: Recorder, client: Pick<Client, 'api' | 'perNode'>, call: Call): void {
  const channels = call.args.flatMap((arg) => keysByShape('m', [arg], call.env));
  const channel = channels.map(({ value }) => textWith(value, '0')).find(isKeyspaceChannel);
  if (channel && !client.perNode) recorder.fact('keyspace-events', client.api, call, channel);
}

/** Records a command whose keys are known, and gives its reply. */
export function send(
  recorder: Recorder,
  client: Client,
  command: string,
  keys: readonly Item[],
  call: Call,
): TracedValue {
  if (command === 'select') recordDatabase(recorder, client, call.args.at(-1), call);
  else if (/^p?subscribe$/.test(command)) recordChannels(recorder, client, call);
  else recorder.command(client, command, keys, call);
  return command === 'keys' ? matching(keys[0]?.value) : replyTo(command, call);
}

/** A command in wire order: ioredis's methods, and every client's way to send a raw command. */
export function sendWire(
  recorder: Recorder,
  client: Client,
  command: string,
  args: readonly TracedValue[],
  call: Call,
): TracedValue {
  const { keys, overstated } = wireKeys(command, args, call.env);
  if (isScriptCommand(command))
    recorder.command(client, command, keys, call, {
      value: command.startsWith('fcall') ? undefined : args[0],
      overstated,
    });
  else if (command === 'scan') {
    const pattern = scanPattern(args, () => undefined);
    send(recorder, client, command, pattern ? [single(pattern)] : [], call);
    return list([unresolved('cursor'), matching(pattern)]);
  } else return send(recorder, client, command, keys, { ...call, args });
  return replyTo(command, { ...call, args });
}

/** A command whose method takes its keys as the table of shapes says. */
export function sendShaped(recorder: Recorder, client: Client, command: string, call: Call): TracedValue {
  const shape = /^bitop./.test(call.method.toLowerCase()) ? '*' : (shapeOf(command) ?? '');
  return send(recorder, client, command, keysByShape(shape, call.args, call.env), call);
}
