/** Libraries that use a Redis client on the application's behalf: queues, locks, sessions and adapters. */
import { callBack } from '../evaluate/env.js';
import { anyElement, itemsOf } from '../evaluate/lists.js';
import { hasDefault, textWith } from '../evaluate/strings.js';
import {
  type Call,
  force,
  handle,
  type Item,
  instance,
  literal,
  NOTHING,
  settle,
  type TracedValue,
  text,
  unresolved,
} from '../evaluate/values.js';
import { textOf } from '../files/source-file.js';
import { keysIn, single } from './arguments.js';
import { recordDatabase, replyTo } from './commands.js';
import { option } from './inputs.js';
import type { KeyItem } from './keys.js';
import type { Client } from './recorder.js';

export const NODE_LIBRARY =
  /^(bull|bullmq|@nestjs\/bull(mq)?|@taskforcesh\/bullmq-pro|(@sesamecare-oss\/)?redlock|connect-redis|@socket\.io\/redis-adapter)(?=$|\.)/;
const SESSION_STORE = /^connect-redis(\.RedisStore)?$/;
/** An object with one of these holds settings, and so is no client. */
const CONNECTION_OPTIONS = [
  'host',
  'port',
  'url',
  'path',
  'sentinels',
  'password',
  'db',
  'connectionName',
  'retryStrategy',
  'maxRetriesPerRequest',
];
const SETTINGS = /(conf(ig)?|opt(ion)?s|settings)(Service)?$/i;
/** A member or a lookup, unless it is named as a client. */
const READS = /^\.(?!\w*(client|cluster|conn))(\w+|get(OrThrow)?\(\))$/i;
export const LIBRARY_METHODS = /^(acquire|using|lock|all|clear|add|addBulk|mdel|reset|wrap)$/;

/** The queue's prefix. If its options can't be seen in full, it is unknown. */
function prefixIn(options: TracedValue | undefined, call: Call): TracedValue {
  const given = option(options, 'prefix');
  if (given || !options) return given ?? literal('bull');
  const known = settle(options);
  const isHidden =
    known.kind === 'unresolved' ||
    (known.kind === 'instance' && (known.standsFor || known.bases.some((base) => force(base).kind === 'unresolved')));
  if (!isHidden) return literal('bull');
  const hidden = known.kind === 'instance' && !known.standsFor ? unresolved('options') : options;
  return call.env.run.member(hidden, 'prefix', call.env);
}

function isUrl(arg: TracedValue): boolean {
  return /^(literal|text)$/.test(force(arg).kind) || (arg.kind === 'unresolved' && /ur[li]/i.test(arg.label));
}

function queueKey(prefix: TracedValue, name: TracedValue): KeyItem {
  return {
    ...single(text(prefix, literal(':'), name)),
    queueName: name,
    queuePrefix: prefix,
    hasSetPrefix: hasDefault(prefix),
  };
}

function flowKeys(flow: TracedValue, prefix: TracedValue, depth = 0): Item[] {
  // A flow that can't be seen may take any queue.
  const name = option(flow, 'queueName') ?? (force(flow).kind === 'unresolved' ? unresolved('queueName') : undefined);
  const children = option(flow, 'children');
  const below =
    children && depth < 6 ? itemsOf(children).flatMap(({ value }) => flowKeys(value, prefix, depth + 1)) : [];
  return [...(name ? [queueKey(option(flow, 'prefix') ?? prefix, name)] : []), ...below];
}

/** As `redisOptions` is, and what is read from such a value, as by `config.get('redis')`. */
function hasNameOfSettings(value: TracedValue): boolean {
  if (value.kind === 'library') return value.path.split('.').some((name) => SETTINGS.test(name));
  if (value.kind !== 'unresolved') return false;
  const [owner] = value.from;
  return SETTINGS.test(value.label) || (owner !== undefined && READS.test(value.op) && hasNameOfSettings(owner));
}

function isNamedAsSettings(connection: TracedValue): boolean {
  const known = settle(connection);
  const unknown = known.kind === 'instance' ? known.standsFor : known;
  return /^(unresolved|library)$/.test(unknown?.kind ?? '') && [connection, unknown ?? NOTHING].some(hasNameOfSettings);
}

/** A client has methods. An object that the code spells out without any holds settings, whatever their names are. */
function isSettings(connection: TracedValue): boolean {
  const known = settle(connection);
  if (known.kind !== 'instance' || known.standsFor) return false;
  const values = Array.from(known.props.values(), ({ value }) => value);
  const isPlain =
    !known.of && values.length > 0 && values.every((value) => !/^(closure|handle)$/.test(settle(value).kind));
  return isPlain || CONNECTION_OPTIONS.some((name) => option(known, name));
}

/** Given an address and not a client, a queue makes a client for one server. Bull takes one only from `createClient`. */
function recordConnection({ recorder }: Client, options: TracedValue | undefined, call: Call, isBull = false): void {
  const hasUrl = call.isNew && call.args.slice(1, 2).some(isUrl) && !/Worker/.test(textOf(call.span).slice(0, 30));
  const connection = option(options, 'connection');
  // BullMQ's `connection` may be a client, but Bull's `redis` never is.
  const isAddress =
    hasUrl || option(options, 'redis') || option(options, 'url') || (connection && isSettings(connection));
  if (option(options, 'createClient')) return;
  recordDatabase({ recorder, api: 'ioredis' }, option(connection ?? option(options, 'redis'), 'db'), call);
  const known = connection && settle(connection);
  const isUntraced =
    known?.kind === 'instance'
      ? !known.of && known.props.size + known.bases.length > 0
      : known?.kind === 'unresolved' && !known.foreign;
  const isLocal =
    !options && !call.args.some(({ kind }) => kind === 'spread') && !call.span.file.text.includes('ioredis');
  if (isAddress || isLocal) recorder.fact('standalone-client', 'ioredis', call, 'queue');
  else if (isBull || (connection && isNamedAsSettings(connection)))
    recorder.fact('untraced-address', 'ioredis', call, 'queue');
  else if (isUntraced) recorder.fact('untraced-client', 'ioredis', call, 'queue');
}

function nestModule(client: Client, method: string, call: Call): void {
  const made = (options: TracedValue): TracedValue => {
    const factory = option(options, 'useFactory');
    return factory ? callBack(factory, [unresolved('config'), unresolved('config')], call) : options;
  };
  for (const { value } of call.args.flatMap((arg) => (arg.kind === 'spread' ? itemsOf(arg.value) : single(arg)))) {
    const options = made(value);
    const prefix = prefixIn(options, call);
    recordConnection(client, options, call);
    if (method.startsWith('forRoot') && hasDefault(prefix)) client.recorder.fact('set-queue-prefix', 'node', call);
    if (method.startsWith('forRoot')) client.recorder.fact('queue-prefix', 'node', call, textWith(prefix, '…'));
    else client.recorder.queue(client, [queueKey(prefix, option(value, 'name') ?? unresolved('name'))], call, 'queue');
  }
}

function sessionStore(client: Client): TracedValue {
  return handle('other', (call) => {
    if (call.isNew) return newSessionStore(client, call);
    if (call.method !== 'all' && call.method !== 'clear') return undefined;
    const { value, regions } = anyElement(unresolved('ids'));
    const keys = [{ value: text(literal('sess:'), value), regions }];
    client.recorder.command(client, call.method === 'all' ? 'mget' : 'del', keys, call);
    return replyTo('', call);
  });
}

/** Before version 4, connect-redis makes a client of its own unless it is given one. */
function newSessionStore(client: Client, call: Call): TracedValue {
  const [options] = call.args;
  if (!option(options, 'client')) {
    const hasAddress = !options || ['host', 'port', 'url'].some((name) => option(options, name));
    if (hasAddress) client.recorder.fact('standalone-client', 'ioredis', call, 'store');
    else client.recorder.gap('guess', 'the options of the session store have a cluster client', call);
  }
  return sessionStore(client);
}

function redlock(client: Client): TracedValue {
  return handle('other', (call) => {
    if (!/^(acquire|using|lock)$/.test(call.method)) return undefined;
    client.recorder.command(client, 'redlock', keysIn(call.args[0] ?? NOTHING), call);
    return unresolved('lock');
  });
}

/** All the flows of `addBulk` are added in one transaction. */
function flowProducer(client: Client, prefix: TracedValue): TracedValue {
  return handle('other', (call) => {
    const [given = NOTHING] = call.args;
    const flows = call.method === 'addBulk' ? itemsOf(given) : call.method === 'add' ? [single(given)] : [];
    const keys = flows.flatMap(({ value, regions }) => flowKeys(value, prefix).map((key) => ({ ...key, regions })));
    if (keys.length > 0) client.recorder.queue(client, keys, call, 'flow');
    return undefined;
  });
}

export function nodeLibraryInstance(client: Client, path: string): TracedValue | undefined {
  if (/\.FlowProducer(Pro)?$/.test(path)) return flowProducer(client, unresolved('prefix'));
  if (/^(@sesamecare-oss\/)?redlock(\.Redlock)?$/.test(path)) return redlock(client);
  return SESSION_STORE.test(path) ? sessionStore(client) : undefined;
}

export function callNodeLibrary(client: Client, path: string, call: Call): TracedValue | undefined {
  const { args } = call;
  const name = path.slice(path.lastIndexOf('.') + 1);
  if (path.endsWith('createShardedAdapter')) client.recorder.fact('sharded-adapter', 'node', call);
  if (/BullModule\.(forRoot|registerQueue)/.test(path)) nestModule(client, name, call);
  if (/^FlowProducer(Pro)?$/.test(name)) {
    const prefix = prefixIn(args[0], call);
    client.recorder.queue(client, flowKeys(unresolved('flow'), prefix), { ...call, method: name }, 'flow');
    return flowProducer(client, prefix);
  }
  if (path === 'bull' || (call.isNew && /^(Queue|Worker|QueueEvents|QueueScheduler)(Pro)?$/.test(name))) {
    const options = name.startsWith('Worker') ? args[2] : args.slice(1).findLast((arg) => !isUrl(arg));
    const isLeftToCallers = options?.kind === 'unresolved' && options.parameterOf !== undefined;
    recordConnection(client, options, call, path === 'bull' && !isLeftToCallers);
    const key = queueKey(prefixIn(options, call), args[0] ?? NOTHING);
    client.recorder.queue(client, [key], { ...call, method: name }, 'queue');
    const queue = instance(call.env);
    queue.props.set('name', { value: args[0] ?? NOTHING }).set('opts', { value: options ?? NOTHING });
    queue.bases.push(unresolved('queue'));
    return queue;
  }
  if (call.isNew && SESSION_STORE.test(path)) return newSessionStore(client, call);
  return nodeLibraryInstance(client, path);
}
