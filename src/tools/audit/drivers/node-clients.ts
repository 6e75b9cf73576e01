/** ioredis and iovalkey, node-redis, GLIDE and slotwise. */
import { UsageError } from '../../../base/errors.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { KeyPattern } from '../../../protocol/keys/pattern.js';
import { callBack, within } from '../evaluate/env.js';
import { anyElement, isList, itemsOf, listOf, spread } from '../evaluate/lists.js';
import { knownText, origin, piecesOf, substitute, textWith, valueOfPiece } from '../evaluate/strings.js';
import {
  type Call,
  force,
  type Handle,
  handle,
  type Item,
  list,
  literal,
  NOTHING,
  primitiveOf,
  settle,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import { fileNameOf, type SourceFile, textOf } from '../files/source-file.js';
import type { Api, BatchKind } from '../model.js';
import { OWN_IOREDIS } from '../project/node-build.js';
import { subcommandOf } from '../project/node-facts.js';
import { asArguments, isCount, keysByShape, keysIn, scriptKeys, single, wireKeys } from './arguments.js';
import {
  commandNamed,
  databaseIn,
  isScriptCommand,
  recordDatabase,
  replyTo,
  scanPattern,
  send,
  sendScan,
  sendScript,
  sendShaped,
  sendWire,
} from './commands.js';
import { option } from './inputs.js';
import type { Client, Recorder } from './recorder.js';

const PACKAGES: readonly (readonly [RegExp, Api])[] = [
  [
    /^((slotwise\/)?ioredis|iovalkey|(@[\w-]+\/)?nestjs-(io)?redis|@nestjs-modules\/ioredis|@(midwayjs|eggjs)\/redis)(?=$|[./])/,
    'ioredis',
  ],
  [/^(redis|(async|handy)-redis|@(node-)?redis\/client|@valkey\/client)(?=$|[./])/, 'node-redis'],
  [/^@valkey\/valkey-glide(?=$|\.)/, 'glide'],
  [/^slotwise(?=$|\.)/, 'slotwise'],
];
const MODULES = /^(json|ft|ts|bf|cf|cms|topK|tDigest)$/;
const RAW = /^(call|callBuffer|(sendCommand|send_command)(Async)?|customCommand|addCommand)$/;
const SAME_CLIENT =
  /^(duplicate|connect|on|once|with|withTypeMapping|withCommandOptions|withAbortSignal|asap|createPool|getClient|getOrThrow|legacy)$/;
/** Methods that send nothing themselves, and that a cluster client may lack. */
const CLIENT_ONLY = /^(legacy|asap|createPool|withAbortSignal|executeIsolated|multiExecutor)$/;
const ROUTES = /(key|id|tag|slot|name|prefix|rout(e|ing))$/i;
const KEY_ITERATOR = /^([hsz]Scan)\w*Iterator$/;

export const NODE_METHODS =
  /^(multi|MULTI|pipeline|batch|duplicate|legacy|asap|createPool|withAbortSignal|[hsz]Scan\w*Iterator|scanBufferStream|executeIsolated|execAsPipeline|multiExecutor|defineCommand|invokeScript|run|nodes|getMasters|nodeClient|addCommand|call|callBuffer|(sendCommand|send_command)(Async)?|customCommand)$/;

export function nodeApiOf(path: string): Api | undefined {
  return PACKAGES.find(([pattern]) => pattern.test(path))?.[1];
}

function lastSegment(path: string): string {
  return path.includes('.') ? path.slice(path.lastIndexOf('.') + 1) : '';
}

/** With several servers, Egg's `app.redis.get(name)` gives the client of one. */
function picksServer({ span, awaited }: Call): boolean {
  return /\bapp\.redis\.get\(['"]\w+['"]\)$/.test(textOf(span)) && (!awaited || span.file.text[span.end] === '.');
}

/** node-redis 4 takes `commandOptions(…)` before a command's own arguments. */
function withoutCommandOptions(call: Call): Call {
  const [first, ...args] = call.args;
  return first?.kind === 'unresolved' && origin(first).label === 'commandOptions' ? { ...call, args } : call;
}

/** node-redis 3 takes a list of commands where the cluster clients of later versions take a key to route by. */
function mayBeCommands(value: TracedValue, api: Api): boolean {
  const known = force(value);
  if (known.kind !== 'unresolved' || api === 'glide') return false;
  const isKey = known.type?.kind === 'scalar' || (value.kind === 'unresolved' && ROUTES.test(value.label));
  return api !== 'node-redis' || !isKey;
}

interface DefinedScript {
  readonly script?: TracedValue;
  readonly keyCount?: TracedValue;
  /** node-redis 4's function from a call's arguments to the script's. */
  readonly transform?: TracedValue;
  /** That of later versions, which tells a parser. */
  readonly parse?: TracedValue;
}

function keysOfDefined({ keyCount, transform, parse }: DefinedScript, call: Call): ReturnType<typeof wireKeys> {
  const keys: Item[] = [];
  const pushed: TracedValue[] = [];
  const parser = handle('other', ({ method, args }) => {
    if (method.startsWith('pushKey')) keys.push(...keysIn(args[0] ?? NOTHING, method !== 'pushKey'));
    else pushed.push(...args);
    return NOTHING;
  });
  if (parse) callBack(parse, [parser, ...call.args], call);
  if (keys.length > 0) return { keys };
  const args = parse ? pushed : transform ? [spread(callBack(transform, call.args, call))] : call.args;
  return wireKeys('eval', [NOTHING, ...(keyCount ? [keyCount] : []), ...args], call.env);
}

export class NodeClients {
  /** Scripts that have been made into methods. They are called in other files, on clients that can't be told apart. */
  readonly defined = new Map<string, DefinedScript>();
  onDefine: (name: string, file: SourceFile) => void = () => {};
  onCreate: (file: SourceFile) => void = () => {};

  private hasUnnamedScripts = false;
  /** The names of the Lua files, by the methods that they would make. */
  private readonly scriptFiles = new Map<string, string>();

  constructor(
    private readonly recorder: Recorder,
    luaFiles: readonly SourceFile[],
  ) {
    for (const name of luaFiles.map(({ path }) => fileNameOf(path))) {
      const stem = name.replace(/\.lua$/, '');
      this.scriptFiles.set(stem, name).set(
        stem.replace(/[-_](\w)/g, (_, first: string) => first.toUpperCase()),
        name,
      );
    }
  }

  isScript(method: string): boolean {
    return this.defined.has(method.replace(/Buffer$/, '')) || (this.hasUnnamedScripts && this.scriptFiles.has(method));
  }

  client(client: Client): Handle {
    const self: Handle = handle(client.batch || client.queues ? 'batch' : 'client', (call) => {
      const result = this.callOn(client, withoutCommandOptions(call), self);
      return result && self.role === 'batch' && !/^exec/i.test(call.method) ? self : result;
    });
    self.part = (name) => {
      if (name === 'v4' || (name === 'client' && client.perNode)) return self;
      if (name === 'masters' || name === 'replicas') return this.nodesOf(client);
      return MODULES.test(name) ? this.module(client, name, self) : undefined;
    };
    return self;
  }

  private nodesOf(client: Client): TracedValue {
    return listOf([{ ...anyElement(unresolved('nodes')), value: this.client({ ...client, perNode: true }) }]);
  }

  /** The commands of a module, as node-redis has them under `client.json`. */
  private module(client: Client, name: string, self: Handle): Handle {
    return handle('other', (call) => {
      const method = call.method.toLowerCase();
      const isMany = name === 'json' && /^m[gs]et$/.test(method);
      // These search an index, or keys by their labels, on the node that gets the command.
      if (
        (name === 'ft' && !method.startsWith('sug')) ||
        (!isMany &&
          /^(m(get|add|(rev)?range)|merge|queryindex|createrule)/.test(method) &&
          name !== 'json' &&
          name !== 'bf')
      )
        this.recorder.gap('command', `${name}.${call.method}`, call);
      else
        send(
          client,
          `${name}.${method}`,
          keysByShape(isMany ? (method === 'mget' ? 'M' : 'p') : 'k', call.args, call.env),
          call,
        );
      return self.role === 'batch' ? self : replyTo('', call);
    });
  }

  instanceOf(path: string, api: Api): TracedValue | undefined {
    const [name, client] = [lastSegment(path), { recorder: this.recorder, api }];
    if (/^(Pipeline|ChainableCommander|(Cluster)?(Batch|Transaction))$|MultiCommand/.test(name))
      return this.client({ ...client, queues: true });
    const isClient =
      /^(|Redis|Valkey|Cluster|Client|RedisCommander|RedisService|Glide(Cluster)?Client|BaseClient|Redis(Client|Cluster|Sentinel)(Pool)?(Type)?|create(Client|Cluster)|connect)$/;
    return isClient.test(name) ? this.client(client) : undefined;
  }

  callLibrary(path: string, api: Api, call: Call): TracedValue | undefined {
    const [name, client] = [lastSegment(path), { recorder: this.recorder, api }];
    const { args } = call;
    if (/^(Script|script|defineScript)$/.test(name)) return handle('other', () => undefined, [...args]);
    if (name === 'Command' && call.isNew) return list([args[0] ?? NOTHING, spread(args[1] ?? list([]))]);
    if (name === 'defineKey') return keyFamily(args[0] ?? NOTHING);
    if (api === 'glide' && /^(Cluster)?(Batch|Transaction)$/.test(name)) {
      return this.batch(client, primitiveOf(args[0]) === false ? 'pipeline' : 'transaction', call);
    }
    const isSlotwise = api === 'slotwise' || path.startsWith(OWN_IOREDIS);
    const isCluster = /Cluster/.test(path) || isSlotwise;
    const creates =
      call.isNew || path === 'ioredis'
        ? /^(|Redis|Valkey|Cluster)$/
        : /^(create((NodeRedis|Handy)?Client(Pool)?|Cluster|Sentinel)|connect)$/;
    if (!creates.test(name)) return undefined;
    this.onCreate(call.span.file);
    const options = args.flatMap((arg) =>
      [arg, option(arg, 'redisOptions') ?? [], option(arg, 'defaults') ?? []].flat(),
    );
    const setting = (...names: string[]): TracedValue | undefined =>
      options.flatMap((each) => names.map((key) => option(each, key))).find(Boolean);
    const prefix = setting('keyPrefix');
    const made = path.startsWith(OWN_IOREDIS) ? OWN_IOREDIS : name || 'Redis';
    this.recorder.fact(isCluster ? 'cluster-client' : 'standalone-client', api, call, made);
    this.recorder.fact('key-prefix', api, call, prefix ? textWith(prefix, '…') : '');
    if (primitiveOf(setting('slotsRefreshInterval')) || isSlotwise) {
      for (const kind of ['periodic-refresh', 'adaptive-refresh'] as const) this.recorder.fact(kind, api, call);
    }
    const sharded = setting('shardedSubscribers');
    if (sharded && primitiveOf(sharded) !== false) this.recorder.fact('sharded-subscribers', api, call);
    const inUrl = databaseIn(textWith(setting('url') ?? args[0] ?? NOTHING, '_'));
    recordDatabase(client, setting('db', 'database', 'databaseId') ?? inUrl, call);
    const scripts = setting('scripts');
    for (const { value } of scripts ? itemsOf(scripts) : []) {
      const [key, definition] = itemsOf(value).map((item) => item.value);
      const known = definition && settle(definition);
      this.define(key, known?.kind === 'handle' ? known.inputs?.[0] : known, call);
    }
    // A prefix of which nothing is known is taken to be a plain one, as nearly all are.
    return this.client({ ...client, prefix: prefix && textWith(prefix, '').includes('{') ? prefix : undefined });
  }

  private define(key: TracedValue | undefined, definition: TracedValue | undefined, call: Call): void {
    const name = knownText(key);
    if (name === undefined) {
      if (!this.hasUnnamedScripts) for (const each of this.scriptFiles.keys()) this.onDefine(each, call.span.file);
      this.hasUnnamedScripts = true;
      return;
    }
    if (!this.defined.has(name)) this.onDefine(name, call.span.file);
    const keyCount = option(definition, 'numberOfKeys') ?? option(definition, 'NUMBER_OF_KEYS');
    const script = option(definition, 'lua') ?? option(definition, 'SCRIPT') ?? definition;
    if (script) this.recorder.defineScript(script);
    const [transform, parse] = [option(definition, 'transformArguments'), option(definition, 'parseCommand')];
    this.defined.set(name, { script, keyCount, transform, parse });
  }

  private batch(client: Client, kind: BatchKind, call: Call): TracedValue {
    const batch = this.client({ ...client, batch: this.recorder.open(client, kind, call) });
    const [first = NOTHING] = call.args;
    if (force(first).kind === 'closure') callBack(first, [batch], call);
    else if (primitiveOf(option(first, 'pipeline')) === false)
      this.recorder.fact('unsupported', client.api, call, 'multi');
    else if (isList(first) || mayBeCommands(first, client.api)) {
      const items = itemsOf(first);
      // A list that seems empty is filled somewhere out of sight.
      const isHidden = items.length === 0 && !textOf(call.span).endsWith('([])');
      for (const { value, regions } of isHidden ? [anyElement(unresolved('commands'))] : items) {
        const command = isList(value) ? value : list([literal('get'), unresolved('key', '.key', [value])]);
        batch.call({ ...call, method: 'call', args: [command], env: within(call.env, ...regions) });
      }
    }
    return batch;
  }

  private raw(client: Client, call: Call): TracedValue {
    const { args } = call;
    const array =
      args.length > 1 && knownText(args[0]) && commandNamed(knownText(args[0]) ?? '') ? undefined : args.find(isList);
    const [name, ...rest] = array ? asArguments(array) : args;
    const command = knownText(name)?.toLowerCase();
    const isUnrouted = call.method === 'sendCommand' && !client.perNode && !client.batch && client.api !== 'ioredis';
    if (isUnrouted && isList(args[0] ?? NOTHING))
      this.recorder.fact('unrouted-command', client.api, call, command && `${command} ${knownText(rest[0]) ?? ''}`);
    if (command && subcommandOf(command, knownText(rest[0])))
      return this.command(client, { ...call, method: command, args: rest }, this.client(client)) ?? NOTHING;
    const [, module = '', method] = /^(\w+)\.(\w+)$/.exec(command ?? '') ?? [];
    if (method && !lookupCommand(command ?? '')) {
      const args = method === 'mget' && module === 'json' ? [list(rest.slice(0, -1))] : rest;
      return this.module(client, module, this.client(client)).call({ ...call, method, args }) ?? NOTHING;
    }
    const [only = NOTHING] = rest;
    const wire = !array && rest.length === 1 && isList(only) ? [spread(only)] : rest;
    if (command) return sendWire(client, command, wire, { ...call, method: command });
    if (client.batch && rest[0]) return send(client, 'get', [single(rest[0])], call);
    this.recorder.gap('command', call.method, call);
    if (name) this.recorder.leaveToCallers(name, call);
    return replyTo('', call);
  }

  private script(client: Client, command: string, call: Call): TracedValue {
    const [source, second] = call.args;
    if (source && !second && isList(source)) return sendWire(client, command, asArguments(source), call);
    const inOptions = option(second, 'keys');
    const known = second && force(second);
    const isWire =
      !inOptions &&
      known &&
      known.kind !== 'instance' &&
      (client.api === 'ioredis' ||
        (client.api === 'node' && !isList(known)) ||
        known.kind === 'literal' ||
        isCount(known));
    if (isWire) return sendWire(client, command, call.args, call);
    const keys = inOptions ?? (known?.kind === 'instance' ? undefined : second);
    return sendScript(client, command, scriptKeys(keys), call, { value: source });
  }

  private scan(client: Client, call: Call): TracedValue {
    const keys = sendScan(client, scanPattern(call.args), call);
    if (call.method.endsWith('Stream')) {
      const stream: Handle = handle('other', ({ args: [event, listener], span, env }) => {
        if (listener && primitiveOf(event) === 'data') callBack(listener, [keys], { span, env });
        return stream;
      });
      return stream;
    }
    if (client.api === 'slotwise') return keys;
    return call.method === 'scan' && client.api !== 'node-redis'
      ? list([unresolved('cursor'), keys])
      : replyTo('scan', call);
  }

  private callOn(client: Client, call: Call, self: Handle): TracedValue | undefined {
    const { method, args } = call;
    const defined = this.defined.get(method) ?? this.defined.get(method.replace(/Buffer$/, ''));
    if (defined) {
      const { keys, overstated } = keysOfDefined(defined, call);
      return sendScript(client, 'eval', keys, call, { value: defined.script, overstated });
    }
    if (method === 'duplicate') recordDatabase(client, option(args[0], 'db') ?? option(args[0], 'database'), call);
    if (CLIENT_ONLY.test(method)) this.recorder.command(client, method.toLowerCase(), [], call);
    if (SAME_CLIENT.test(method)) return self;
    if (RAW.test(method)) return this.raw(client, call);
    switch (method) {
      case 'multi':
      case 'MULTI':
      case 'pipeline':
      case 'batch':
        if (client.batch) client.batch.kind = 'transaction';
        return client.batch ? self : this.batch(client, /multi/i.test(method) ? 'transaction' : 'pipeline', call);
      case 'execAsPipeline':
      case 'exec':
        if (client.batch && (method !== 'exec' || primitiveOf(args[0]) === true)) client.batch.kind = 'pipeline';
        return unresolved('replies');
      case 'multiExecutor': {
        const queued = itemsOf(args[0] ?? NOTHING);
        const commands = queued.map((item) => ({ ...item, value: call.env.run.member(item.value, 'args', call.env) }));
        this.batch(client, 'transaction', { ...call, args: [listOf(commands)] });
        return unresolved('replies');
      }
      case 'executeIsolated':
        return callBack(args[0] ?? NOTHING, [self], call);
      case 'defineCommand':
        this.define(args[0], args[1], call);
        return NOTHING;
      case 'invokeScript':
      case 'run':
        return method === 'run' && client.api !== 'slotwise' ? undefined : this.script(client, 'eval', call);
      case 'nodes':
      case 'getMasters':
        return this.nodesOf(client);
      case 'nodeClient':
        return this.client({ ...client, perNode: true });
      default:
        return this.command(client, call, self);
    }
  }

  /** Where a loop makes the files of a directory into methods, a method that no client has is the file of its name. */
  private unnamedScript(client: Client, call: Call): TracedValue | undefined {
    const { method, args, env } = call;
    const path = this.hasUnnamedScripts && typeof primitiveOf(args[0]) === 'number' && this.scriptFiles.get(method);
    if (!path) return undefined;
    const { keys, overstated } = wireKeys('eval', [NOTHING, ...args], env);
    return sendScript(client, 'eval', keys, call, { value: literal(path), overstated });
  }

  private command(client: Client, call: Call, self: Handle): TracedValue | undefined {
    const { method, args } = call;
    const subcommand = subcommandOf(method, knownText(args[0]));
    if (subcommand) {
      this.recorder.command(client, subcommand, [], call);
      return subcommand === 'script load' ? unresolved('sha', 'sha', args) : replyTo('', call);
    }
    const command = method === 'delete' ? undefined : commandNamed(KEY_ITERATOR.exec(method)?.[1] ?? method);
    if (!command) return this.unnamedScript(client, call);
    if (client.api === 'node' && picksServer(call)) return self;
    if (isScriptCommand(command)) return this.script(client, command, call);
    if (command === 'scan') return this.scan(client, call);
    if (command === 'watch' && client.api === 'slotwise') {
      const reply = send(client, command, keysIn(args[0] ?? NOTHING, true), call);
      return args[1] ? callBack(args[1], [self], call) : reply;
    }
    // Up to version 3, node-redis has its methods in lower case, and their arguments in wire order.
    const isWire = client.api === 'ioredis' || (client.api.startsWith('node') && /^[a-z_]+(Async)?$/.test(method));
    const reply = isWire ? sendWire(client, command, args, call) : sendShaped(client, command, call);
    const callback = args.at(-1);
    if (callback?.kind === 'closure' && callback.decl.params.length > 1) callBack(callback, [NOTHING, reply], call);
    return reply;
  }
}

/** slotwise's `defineKey('cart:{user}:<sku>')`, which gives a function from ids to a key. */
function keyFamily(source: TracedValue): Handle | undefined {
  // Until the key is put together, \0 stands for an unknown piece of the pattern, and \n for an id.
  const unknowns = piecesOf(source).pieces.filter((piece) => typeof piece !== 'string');
  let pattern: KeyPattern;
  try {
    pattern = new KeyPattern(textWith(source, '\0'));
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
  const outline = literal(pattern.format(Object.fromEntries(pattern.names.map((name) => [name, '\n']))));
  return handle('other', ({ method, args: [given = NOTHING], env }) => {
    if (method) return undefined;
    const [pieces, ids] = [unknowns.map(valueOfPiece), pattern.names.map((name) => env.run.member(given, name, env))];
    return substitute(outline, /[\0\n]/g, ([mark]) => (mark === '\n' ? ids : pieces).shift() ?? NOTHING);
  });
}
