/** What all clients with a method per command have in common. */
import { isKeyspaceChannel } from '../../../protocol/cluster-rules.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { freshUnresolved } from '../evaluate/env.js';
import { anyElement, flattened, isList, itemsOf, listOf, unspread } from '../evaluate/lists.js';
import { knownText, type Piece, piecesOf, substitute, textWith } from '../evaluate/strings.js';
import {
  type Call,
  force,
  type Item,
  list,
  literal,
  primitiveOf,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import type { FactKind } from '../model.js';
import { keysByShape, shapeOf, single, wireKeys } from './arguments.js';
import { ingredients, optionsAmong } from './inputs.js';
import type { Client, GivenScript } from './recorder.js';
import { notePage } from './scan-pages.js';

/** Methods that are not named as their commands, with the shape of their arguments if that differs too. */
const ALIASES: readonly (readonly [methods: RegExp, command: string, shape?: string])[] = [
  [/^delete$/i, 'del'],
  [/^scan((Buffer)?Stream|Iterator|Iteration)$/i, 'scan'],
  [/^scriptLoad$/i, 'script'],
  [/^bitop(And(Or)?|Or|Xor|Not|Diff1?|One)$/i, 'bitop', '*'],
  [/^eval(Ro|ReadOnly)$/i, 'eval'],
  [/^evalShaRo$/i, 'evalsha'],
  [/^fcall(Ro|ReadOnly)$/i, 'fcall'],
  [/^sort(Ro|ReadOnly)$/i, 'sort'],
  [/^sortStore$/, 'sort', 'kk'],
  // Jedis spells these with a small r, and has the destination among options.
  [/^geoRadius(ByMember)?Store$/, 'geosearchstore', 'k___k'],
  [/^geosearchStoreStoreDist$/, 'geosearchstore'],
  [/^(lcs(Len|Idx\w*)|strAlgoLCSKeys)$/, 'lcs'],
  [/^z(rev)?rangeStore\w*$/i, 'zrangestore'],
  [/^xread(Binary)?AsMap$/, 'xread'],
  [/^xreadGroup(Binary)?AsMap$/, 'xreadgroup'],
  [/^jsonMGet$/, 'json.mget', '*'],
];

const MAY_BE_PATTERN = /key|pat|glob|match|mask|wild|query|search|filter|fix|name|path|str|term|expr|arg|^.$/i;
const POPS = /pop|^(incr|decr|xread|get(del|set)$)/;

function withoutSuffix(method: string): string {
  return method.replace(/(Buffer|Async|WithScores|Binary)$/, '');
}

function aliasOf(method: string): (typeof ALIASES)[number] | undefined {
  const name = withoutSuffix(method);
  return ALIASES.find(([methods]) => methods.test(name));
}

/** The command that a method is named after, if any. */
export function commandNamed(method: string): string | undefined {
  const name = withoutSuffix(method).toLowerCase();
  return lookupCommand(name) ? name : aliasOf(method)?.[1];
}

export function isScriptCommand(command: string): boolean {
  return lookupCommand(command)?.runsScript === true;
}

/** The keys that match a KEYS or SCAN pattern. They keep its hash tag, if it has one. */
export function matching(pattern: TracedValue | undefined): TracedValue {
  const { value, regions } = anyElement(unresolved('keys', 'reply keys', [unresolved('scan')]), '*');
  const known = pattern && textWith(pattern, '').includes('*');
  const key = known ? substitute(pattern, /\*+/g, () => value) : ({ ...value, label: 'key' } as TracedValue);
  return listOf([{ value: key, regions }]);
}

/** Whether a pattern is a key's name: it has no wildcard, and its unknown parts are named as ids are. */
function seemsExact(pattern: TracedValue): boolean {
  const { pieces, choices } = piecesOf(pattern);
  const isPlain = (piece: Piece): boolean =>
    typeof piece === 'string' ? !/[*?[]/.test(piece) : !MAY_BE_PATTERN.test(piece.label);
  return choices < 2 && typeof pieces[0] === 'string' && pieces.every(isPlain);
}

export function replyTo(command: string, call: Call): TracedValue {
  return POPS.test(command)
    ? freshUnresolved(call.method, call.env)
    : unresolved(call.method, `reply ${command}`, call.args);
}

/** The MATCH pattern of a scan. */
export function scanPattern(args: readonly TracedValue[]): TracedValue | undefined {
  return optionsAmong(args, ['match', 'MATCH', 'matches'])[0];
}

/** The database at the end of a URL. */
export function databaseIn(url: string): TracedValue | undefined {
  const number = /^(?:rediss?|valkeys?):\/\/[^/]*\/(\d+)/.exec(url)?.[1];
  return number ? literal(number) : undefined;
}

/** Records the database that an argument or an option selects, unless it is database 0. */
export function recordDatabase(
  { recorder, api }: Client,
  number: TracedValue | undefined,
  call: Call,
  kind: FactKind = 'database',
): void {
  const known = primitiveOf(number);
  if (number && known !== null && Number(known) !== 0) recorder.fact(kind, api, call, known?.toString());
}

export function recordChannels({ recorder, api, perNode }: Client, call: Call): void {
  const channels = call.args.flatMap((arg) => keysByShape('m', [arg], call.env));
  const channel = channels.map(({ value }) => textWith(value, '0')).find(isKeyspaceChannel);
  if (channel) recorder.fact(perNode ? 'node-events' : 'keyspace-events', api, call, channel);
}

/** Jedis takes its listener before the channels, and node-redis after one channel or an array of them. */
function shardChannelsOf({ api }: Client, { method, args, env }: Call): Item[] {
  if (method === 'sSubscribe' || api === 'node-redis') return keysByShape('m', args, env);
  return keysByShape(api === 'jedis' ? '_*' : '*', args, env);
}

/** The keys that SORT reads through the patterns of BY and GET. */
function sortedBy({ recorder }: Client, call: Call): Item[] {
  const named = flattened(optionsAmong(call.args, ['by', 'BY', 'byPattern', 'get', 'GET', 'getPatterns']));
  const given = new Set([...named, ...call.args].flatMap((arg) => [...ingredients(arg)]));
  // A piece of a pattern is none by itself.
  for (const part of [...given].flatMap((each) => (each.kind === 'text' ? each.parts : []))) given.delete(force(part));
  const patterns = [...given].filter((each) => /^(literal|text)$/.test(each.kind) && textWith(each, '').includes('*'));
  if (patterns.length === 0 && named.some((each) => knownText(each) === undefined))
    recorder.gap('guess', 'its BY and GET name no other keys', call);
  return patterns.flatMap((pattern) => itemsOf(matching(pattern)));
}

/** The databases that MOVE, SWAPDB or COPY name. Jedis's `copy` has it as the third of four arguments. */
function secondDatabases(command: string, { args }: Call): TracedValue[] {
  const given = args.filter(({ kind }) => kind !== 'closure');
  if (command !== 'copy') return command === 'move' ? given.slice(-1) : command === 'swapdb' ? given : [];
  const options = given.slice(2);
  if (typeof primitiveOf(options[0]) === 'number') return options.slice(0, 1);
  return optionsAmong(options, ['DB', 'destinationDb', 'destinationDB']);
}

/** Records a command whose keys are known, and gives its reply. */
export function send(client: Client, command: string, keys: readonly Item[], call: Call): TracedValue {
  const byPattern = command.startsWith('sort') ? sortedBy(client, call) : [];
  for (const number of secondDatabases(command, call)) recordDatabase(client, number, call, 'second-database');
  if (/^(move|swapdb)$/.test(command)) return replyTo(command, call);
  if (command === 'ssubscribe') client.recorder.shardChannels(client, shardChannelsOf(client, call), call);
  if (command === 'select')
    recordDatabase(
      client,
      call.args.findLast(({ kind }) => kind !== 'closure'),
      call,
    );
  else if (/^p?subscribe$/.test(command)) recordChannels(client, call);
  // Spring stands in for STORE across slots, but nothing does for a pattern.
  else client.recorder.command(client, byPattern.length > 0 ? 'sort_ro' : command, [...keys, ...byPattern], call);
  if (command !== 'keys') return replyTo(command, call);
  const pattern = keys[0]?.value;
  if (!pattern || call.span.file.kind === 'java' || !seemsExact(pattern)) return matching(pattern);
  if (knownText(pattern) === undefined) client.recorder.gap('guess', 'its pattern has no wildcard', call);
  return list([pattern]);
}

/** The same for a script. A function is called by its name, which is no source. */
export function sendScript(
  client: Client,
  command: string,
  keys: Item[],
  call: Call,
  script: GivenScript,
): TracedValue {
  const value = command.startsWith('fcall') ? undefined : script.value;
  client.recorder.command(client, command, keys, call, { ...script, value });
  return replyTo(command, call);
}

/** Records a scan, and gives the keys that it finds. */
export function sendScan(client: Client, pattern: TracedValue | undefined, call: Call): TracedValue {
  client.recorder.command(client, 'scan', pattern ? [single(pattern)] : [], call);
  if (call.span.file.kind === 'java') return matching(pattern);
  const found = matching(pattern ?? (isUnfiltered(call) ? literal('*') : undefined));
  if (/^scan(Buffer)?$/.test(call.method)) notePage(found, call);
  return found;
}

/** Whether a scan has nothing but its cursor and a count. */
function isUnfiltered({ args }: Call): boolean {
  const [cursor, word, ...rest] = args.filter(({ kind }) => kind !== 'closure');
  if (word) return /^count$/i.test(String(primitiveOf(word))) && rest.length === 1;
  return cursor?.kind === 'literal' || (cursor?.kind === 'unresolved' && /cursor/i.test(cursor.label));
}

/** A command in wire order: ioredis's methods, and every client's way to send a raw command. */
export function sendWire(client: Client, command: string, args: readonly TracedValue[], call: Call): TracedValue {
  const { keys, overstated } = wireKeys(command, args, call.env);
  if (isScriptCommand(command)) {
    const isCounted = call.span.file.kind === 'java' && primitiveOf(args[1]) === args.slice(2, 2 + keys.length).length;
    const first = args[0] && unspread(args[0]);
    const isInArray = first && call.span.file.kind !== 'java' && isList(first);
    const value = isInArray ? itemsOf(first)[0]?.value : args[0];
    const script = { value, overstated, args: isCounted ? args.slice(2 + keys.length) : undefined };
    return sendScript(client, command, keys, { ...call, args }, script);
  }
  if (command === 'scan') return list([unresolved('cursor'), sendScan(client, scanPattern(args), call)]);
  return send(call.span.file.kind === 'java' ? { ...client, byName: true } : client, command, keys, { ...call, args });
}

/** A command whose method takes its keys as the table of shapes says. */
export function sendShaped(client: Client, command: string, call: Call): TracedValue {
  const shape = aliasOf(call.method)?.[2] ?? shapeOf(command) ?? '';
  return send(client, command, keysByShape(shape, call.args, call.env), call);
}
