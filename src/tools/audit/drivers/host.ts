/** Tells the evaluator which values are Redis clients, and hands their calls to the right driver. */

import { getOrCreate } from '../../../base/maps.js';
import { callBack, type Env, type Host } from '../evaluate/env.js';
import { isList, itemsOf } from '../evaluate/lists.js';
import { knownText } from '../evaluate/strings.js';
import {
  type Call,
  type Handle,
  handle,
  literal,
  NOTHING,
  primitiveOf,
  settle,
  type TracedValue,
} from '../evaluate/values.js';
import { type SourceFile, type Span, textOf } from '../files/source-file.js';
import { isListedLibrary } from '../libraries.js';
import type { Api } from '../model.js';
import type { NodeBuilds } from '../project/node-build.js';
import { sendsNothing } from '../project/node-dependencies.js';
import { subcommandOf } from '../project/node-facts.js';
import {
  type Annotation,
  type CallNode,
  type FunctionDecl,
  lastName,
  NULL,
  passed,
  type Type,
  type TypedName,
} from '../syntax/tree.js';
import { CACHE_MAKER, CACHE_MANAGER, CACHE_TYPE, cacheInMemory, cacheOf, STORE_CALL } from './cache-manager.js';
import { commandNamed, recordDatabase } from './commands.js';
import { READS_SETTINGS, redisSettingsIn } from './given-settings.js';
import { involves, luaOf, option } from './inputs.js';
import { JAVA_CLIENT_METHODS, javaClient, javaClientOfType } from './java-clients.js';
import { builder, isAroundConnection, recordCustomizing, recordSetup, SETUP_METHODS } from './java-setup.js';
import { isUnmistakable, LOOKALIKE, looksLikeCommand, mayMakeClient } from './lookalikes.js';
import { mayNameCommands, senderOfCommands } from './named-commands.js';
import { NODE_METHODS, NodeClients, nodeApiOf } from './node-clients.js';
import { callNodeLibrary, LIBRARY_METHODS, NODE_LIBRARY, nodeLibraryInstance } from './node-libraries.js';
import type { Client, Recorder } from './recorder.js';
import { REDISSON_METHODS, redissonOfType } from './redisson.js';
import { isSpringView, newTemplate, SPRING_METHODS, springOfType } from './spring.js';
import { COLLECTION_METHODS, springCollection } from './spring-collections.js';

const JAVA_PACKAGES: readonly (readonly [string, Api])[] = [
  ['org.springframework.data.redis.', 'spring'],
  ['org.springframework.boot.autoconfigure.data.redis.', 'spring'],
  ['redis.clients.', 'jedis'],
  ['org.apache.commons.pool2.impl.GenericObjectPoolConfig', 'jedis'],
  ['io.lettuce.', 'lettuce'],
  ['org.redisson.', 'redisson'],
];
/** The classes that a wildcard import of those packages is taken to bring. */
const JAVA_CLASS =
  /Redis|Jedis|Lettuce|Operations$|Callback$|Topic$|Listener$|ScriptExecutor$|^(R[A-Z]|Sort|CopyArgs|Protocol$|Scan|Cluster|Batch|Stream(Offset|Read|Multi)|XRead|DequeMove|GeoRadiusStore)|^(Config|(Connection|GenericObject)PoolConfig|Pipeline|Transaction|Cursor)$/;

/** Where several libraries are imported by wildcard, the one that a class must come from. */
const OWNERS: readonly (readonly [RegExp, Api])[] = [
  [/^(Redisson|R[A-Z]|BatchOptions|Config$)/, 'redisson'],
  [
    /Template|Operations$|Callback$|Serializer|Configuration|Factory$|Script$|Executor$|^SortQuery|^(String)?RedisConnection$/,
    'spring',
  ],
  [/^Redis(Server|Key|String|Set|ZSet|List|Scripting|Tx)Commands$/, 'spring'],
  [/^Jedis|^(Pipeline|Transaction)$/, 'jedis'],
  [/^Stateful|Commands$/, 'lettuce'],
];

/** Commands that nothing but a Redis client has methods for. */
const TELLTALE =
  'h(set|get|getall|mget|mset|del|incrby|keys)|z(add|rem|range\\w*|revrange\\w*|score|card|incrby)|s(add|rem|members|ismember|card)|[lr]push|lrange|p?setex|setnx|incrby|pexpire|x(add|readgroup|ack)|evalsha|b[lr]pop|b?rpoplpush|b?lmove|smove|[sz](union|inter|diff)store|pf(add|count|merge)|[gs]etbit|bitop';
/** Nor does anything else take a scan with the words of the protocol. */
const WIRE_SCAN = `scan(?:Async)?\\([^(),]{1,40},\\s*['"](?:MATCH|COUNT)['"]`;
const SUSPECT_IN_JAVA =
  /^(executePipelined|multiSet\w*|(union|intersect|difference)AndStore|rightPopAndLeftPush|evalSha|evalsha|m[gGsS]et|b?rpoplpush|[sz](union|inter|diff)store)$/;
const CLIENT_NAME =
  /^(?!is|use(?!Redis$)|has).*(redis|valkey)_?(client|conn\w*|cluster|instance|db|pub\w*|sub\w*)?\d*$|^rclient\w*$/i;

/** An untraced client with such a name is one of a cluster's nodes, which a caller has chosen. */
const NODE_NAME = /^(node|master|primary)$/;
/** A parameter that a JSDoc type or a Nest decorator declares to be a client. */
const DECLARED_CLIENT =
  /(?:@param\s*\{[^{}]{0,80}\b(?:Redis(?:Client|Cluster)?(?:Type)?|Valkey|ioredis['"]\)\.\w*(?:Cluster|default))\}\s*\[?|@Inject(?:Redis|Cluster)\([^()]{0,80}\)\s*(?:(?:private|protected|public|readonly)\s+)*)([\w$]+)/g;

const JAVA_CONSTRUCTOR = /^(?=[A-Z])(.*(Redis|Jedis|Lettuce)|.*Topic$|BatchStrategies|Cluster|Config$|KeyE)/;
const IMPORTS_DRIVER = /(from |require\()['"](ioredis|iovalkey|redis|@redis\/client)['"]/;
const OPENS_TRANSACTION = /^(multi|transaction|(get|begin|start|open|create|new)Transaction)$/;
const NPM_PACKAGE = /^(@[^/]+\/)?[^./]+/;
const CLIENT_MAKER = /^(create|connect|register|forRoot|Queue|Bull)/;
const EVERYDAY =
  /^(get|set|add|size|delete|append|sort|copy|exists|read|type|time|info|execute|and|or|clear|all|lock|run|call|select|keys|role)$/;
const MENTION =
  /redis(?!tribut|cover|play|patch|abl)|jedis|lettuce\.core|valkey|['"/](bull(mq)?|redlock|slotwise)['"]|opsFor[A-Z]|allEntries|__key(event|space)@/i;
const CACHE_ANNOTATION = /@Cache(able|Put|Evict|Config)\(/;
const COMMAND_CALL = new RegExp(`\\.(${TELLTALE}|mget|mset|multi)(?:Async)?\\(`, 'i');
/** Methods of every object, and those that open, close or set up a client. */
const SENDS_NOTHING =
  /^(equals\w*|hashCode|toString|getClass|name|then|catch|finally|bind|on|once|off|emit|(add|remove)\w*Listeners?|connect|disconnect|quit|close|end|destroy|shutdown|ping|for(Root|Feature)\w*|register\w*|builder|build|is[A-Z]\w*|[gs]et(\w*Prefix|Host\w*|Port|Password|Username|Database|Timeout|Path|Scheme|UserInfo)|set\w*(Manager|Serializer|JedisCluster|Pool(Config)?|FieldName)|afterPropertiesSet)$/;
/** Methods of Node's clients that send no command, or one that has no keys. */
const NO_COMMAND =
  /^(\w*Listener(s|Count)|ref|unref|exec\w*|discard|healthCheck|getOptions|refreshSlotsCache|getBuiltinCommands|hasOwnProperty|[hsz]scan(Stream|Iterator)|(client|config|cluster|script|function|memory|acl|x(Group|Info))[A-Z]\w*|[hzlsx][A-Z]\w*|geo\w+)$/;
const CLIENT_TYPE =
  /^((Reactive)?(String)?Redis(Template|Operations)|(Value|Z?Set|HyperLogLog)Operations|Redisson\w*Client|(Unified)?Jedis(Cluster|Pool(ed)?)?|Stateful\w+Connection|Redis\w*Commands|(IO)?Redis|Valkey|Cluster|Redis(Client|Cluster)(Type)?)$/;
/** Libraries that only hold, check or print what they are given. */
const HARMLESS_LIBRARY =
  /^(javax?\.|jakarta\.|lombok\.|org\.(slf4j|apache\.commons)\.|org\.springframework\.util\.|com\.google\.common\.|cn\.hutool\.|node:|(util|async|events|assert|lodash[\w/-]*|bluebird|q|pify|react|awilix|inversify|tsyringe|typedi|@bull-board\/[\w/]+|@nestjs\/common)(\.|$)|(Array|Boolean|JSON|URL|Map|Objects?|Optional|Promise|Set|String|System|promisify)(\.|$))/;

/** `redisKit` or `RedisUtil`, but not `redisKey` or `redisProperties`. */
function namesAStore(name: string): boolean {
  return /^(?!is|use|has|logg?er|enable|.*([fF]rom|[a-z]In|[a-z]To)Redis$).*(redis(?!tribut|cover|play|patch)|jedis|valkey)(son)?_?(client|conn(ection)?|cluster|instance|db|pub(lisher)?|sub(scriber)?|template|utils?|helper|service|cache|kit|facade|manager|dao|repo(sitory)?|store|ops|operat\w+|pool|lock(er)?|provider|wrapper|tool|handler|component|adapter|delegate)*\d*$/i.test(
    name,
  );
}

function isSpringCall(method: string, [first, second]: CallNode['args']): boolean {
  const runsScript = method === 'execute' && first && second && /(script|lua)$/i.test(lastName(first));
  return runsScript || isSpringView(method) || SUSPECT_IN_JAVA.test(method);
}

function javaApiOf(path: string): Api | undefined {
  return JAVA_PACKAGES.find(([prefix]) => path.startsWith(prefix))?.[1];
}

/** `RedisScript.of` of `org.springframework.data.redis.core.script.RedisScript.of`. */
function withoutPackage(path: string): string {
  return /(?<=^|\.)[A-Z].*/.exec(path)?.[0] ?? '';
}

function isDriverMethod(method: string): boolean {
  const patterns = [
    NODE_METHODS,
    LIBRARY_METHODS,
    JAVA_CLIENT_METHODS,
    REDISSON_METHODS,
    SETUP_METHODS,
    COLLECTION_METHODS,
  ];
  return (
    commandNamed(method) !== undefined ||
    subcommandOf(method) !== undefined ||
    SPRING_METHODS.has(method) ||
    isSpringView(method) ||
    JAVA_CONSTRUCTOR.test(method) ||
    patterns.some((pattern) => pattern.test(method))
  );
}

function namesUsedAsClients({ text }: SourceFile): Set<string> {
  // Without the lookbehind, a long word would be read again from each of its letters.
  const telltale = `(?:${TELLTALE})(?:Async)?\\(|${WIRE_SCAN}`;
  const uses = new RegExp(`(?<![\\w$])([\\w$]+)(?:\\(\\))?\\s*[?!]?\\.(?:${telltale})`, 'gi');
  return new Set([...text.matchAll(uses), ...text.matchAll(DECLARED_CLIENT)].map(([, used = '']) => used));
}

/** Unlike `hget`, such a scan is not among the methods that an application's own store has. */
function namesThatScan({ text }: SourceFile): Set<string> {
  const uses = text.matchAll(new RegExp(`(?<![\\w$])([\\w$]+)[?!]?\\.${WIRE_SCAN}`, 'gi'));
  return new Set(Array.from(uses, ([, name = '']) => name));
}

/** `getMany` in `const getMany = promisify(client.mget)`. */
function namesOfTakenMethods({ text }: SourceFile): Set<string> {
  if (!/promisify\(|\.bind\(/.test(text)) return new Set();
  const uses = text.matchAll(/(?<![\w$])([\w$]+) ?[=:]\s{0,20}((\w+\.)?promisify\(|[\w.]{1,80}\.bind\()/g);
  return new Set(Array.from(uses, ([, name = '']) => name));
}

/** `kv` in `const kv = new Redis()`. */
function namesOfMadeClients({ text }: SourceFile): Set<string> {
  if (!IMPORTS_DRIVER.test(text)) return new Set();
  const made =
    /(?<![\w$])([\w$]+) = (await )?(new (\w+\.)?((IO)?Redis|Valkey|Cluster)|(\w+\.)?create(Client|Cluster))\(/g;
  return new Set(Array.from(text.matchAll(made), ([, name = '']) => name));
}

/** All that the evaluator knows of Redis libraries. */
export class Drivers implements Host {
  readonly node: NodeClients;
  /** What a library such as BullMQ sends its commands with. */
  private readonly ofLibrary: Client;
  private readonly cared = new Map<string, boolean>();
  private readonly storeNames = new Map<string, boolean>();
  private readonly mentions = new Map<SourceFile, boolean>();
  private readonly takenMethods = new Map<SourceFile, Set<string>>();
  private readonly madeClients = new Map<SourceFile, Set<string>>();
  private readonly scanning = new Map<SourceFile, Set<string>>();
  private readonly usedAsClients = new Map<SourceFile, Set<string>>();

  constructor(
    private readonly recorder: Recorder,
    readonly setting: Host['setting'],
    private readonly builds: NodeBuilds,
    luaFiles: readonly SourceFile[],
  ) {
    this.node = new NodeClients(recorder, luaFiles);
    this.ofLibrary = { recorder, api: 'node' };
  }

  mentionsRedis(file: SourceFile): boolean {
    const search = (): boolean =>
      MENTION.test(file.text) ||
      (file.kind === 'java' ? CACHE_ANNOTATION : COMMAND_CALL).test(file.text) ||
      (file.kind !== 'java' && this.builds.usesRedis && LOOKALIKE.test(file.text)) ||
      (file.kind !== 'java' &&
        this.builds.cacheStoreOf(file) !== undefined &&
        (file.text.includes('cache-manager') || STORE_CALL.test(file.text)));
    return getOrCreate(this.mentions, file, search);
  }

  /** Whether a function shows any sign of Redis. Working through one that does not would parse files for nothing. */
  mayMatter({ span, calls, params }: FunctionDecl, fields: readonly TypedName[]): boolean {
    const text = textOf(span);
    if (MENTION.test(text)) return true;
    if (span.file.kind !== 'java') {
      const taken = this.namesOfCommands(span.file);
      return (
        /\bnew\s|\b_?(client|conn(ection)?|ft)[?!]?\./.test(text) ||
        [...this.namesOfClients(span.file)].some((name) => text.includes(`${name}.`)) ||
        [...calls].some(
          (name) => !name.startsWith(passed('')) && (this.cares(name) || CLIENT_MAKER.test(name) || taken.has(name)),
        )
      );
    }
    const isClient = ({ type, name }: TypedName): boolean =>
      type?.kind === 'named' && JAVA_CLASS.test(type.name) && text.includes(name);
    return (
      [...params, ...fields].some(isClient) ||
      [...calls].some((name) => JAVA_CLASS.test(name) || (this.cares(name) && !EVERYDAY.test(name)))
    );
  }

  namesOfCommands(file: SourceFile): Set<string> {
    return getOrCreate(this.takenMethods, file, namesOfTakenMethods);
  }

  namesOfClients(file: SourceFile): Set<string> {
    return getOrCreate(this.madeClients, file, namesOfMadeClients);
  }

  isPlainlyClient(name: string, file: SourceFile): boolean {
    return CLIENT_NAME.test(name) || getOrCreate(this.scanning, file, namesThatScan).has(name);
  }

  isClientType(type: Type | undefined): boolean {
    if (type?.kind === 'union') return type.options.some((option) => this.isClientType(option));
    return type?.kind === 'named' && CLIENT_TYPE.test(type.name);
  }

  cares(method: string): boolean {
    return getOrCreate(this.cared, method, isDriverMethod) || this.node.isScript(method);
  }

  knows(path: string): boolean {
    const api = javaApiOf(path);
    if (api) {
      const name = withoutPackage(path);
      return JAVA_CLASS.test(name) && (OWNERS.find(([pattern]) => pattern.test(name))?.[1] ?? api) === api;
    }
    return nodeApiOf(path) !== undefined || NODE_LIBRARY.test(path) || CACHE_MANAGER.test(path);
  }

  private cache(file: SourceFile): Handle | undefined {
    const api = this.builds.cacheStoreOf(file);
    const client = api && { recorder: this.recorder, api };
    return client && cacheOf(client, this.node.client(client));
  }

  /** What a handler does with a call can't be followed, so it is taken to pass that on, and the place is named. */
  private behindProxy(call: Call): TracedValue | undefined {
    const { args, span } = call;
    const target = args[0] && settle(args[0]);
    const isClient = target?.kind === 'handle' && target.role !== 'other';
    const trap = option(args[1], 'get');
    const leadsToClient = (): boolean =>
      trap !== undefined && settle(callBack(trap, [target ?? NOTHING, literal('hgetall')], call)).kind === 'handle';
    if (!isClient && !/redis|valkey/i.test(textOf(span)) && !IMPORTS_DRIVER.test(span.file.text) && !leadsToClient())
      return undefined;
    this.recorder.gap('guess', 'a Proxy passes calls on to the client with their keys unchanged', call);
    this.node.onCreate(span.file);
    return isClient ? target : this.node.client({ recorder: this.recorder, api: 'node' });
  }

  instanceOf(path: string, env: Env, typedName?: TypedName): TracedValue | undefined {
    if (env.unit.file.kind !== 'java') {
      if (CACHE_MANAGER.test(path))
        return CACHE_TYPE.test(path) ? (this.cache(env.unit.file) ?? cacheInMemory()) : undefined;
      const api = nodeApiOf(path);
      return api ? this.node.instanceOf(path, api) : nodeLibraryInstance(this.ofLibrary, path);
    }
    const [api, name] = [javaApiOf(path), withoutPackage(path)];
    if (api === 'redisson') return redissonOfType(this.recorder, name);
    if (api !== 'spring') return api && javaClientOfType(this.recorder, api, name);
    if (name === 'RedisTemplate' && typedName?.type?.kind === 'named') {
      // Boot's own template is <Object, Object>. By type nothing else gets it, but by name anything does.
      const isUntyped = typedName.type.args.every((arg) => arg.kind === 'union');
      const byName =
        typedName.name === 'redisTemplate' &&
        typedName.annotations.some((each) => each.name === 'Resource' && each.args.size === 0);
      if ((isUntyped && typedName.name !== 'stringRedisTemplate') || byName)
        this.recorder.fact('injected-template', api, { span: typedName.span, env });
    }
    // Spring Boot's settings and the manager of caches, which are no clients whatever their variables are called.
    if (/Redis(Properties|CacheManager)$/.test(name)) return builder(this.recorder, api, []);
    // Made by hand around a connection that the code has picked.
    if (/^(Jedis|Lettuce)Connection$/.test(name))
      return javaClient({ recorder: this.recorder, api, queues: true, perNode: true });
    if (/ConnectionFactory$|^Lettuce\w*Builder$|^LettuceClientConfiguration\./.test(name) && !name.includes('Redis'))
      return builder(this.recorder, api, []);
    return (
      springCollection(this.recorder, name) ??
      springOfType(
        this.recorder,
        name.replace(/^(?:Default)?(Reactive)?ScriptExecutor$/, '$1RedisOperations'),
        typedName?.type,
      )
    );
  }

  callLibrary(path: string, call: Call): TracedValue | undefined {
    if (call.env.unit.file.kind !== 'java') {
      if (path === 'Proxy') return this.behindProxy(call);
      if (CACHE_MANAGER.test(path) && CACHE_MAKER.test(path))
        return /memory/i.test(textOf(call.span)) ? cacheInMemory() : this.cache(call.span.file);
      const api = nodeApiOf(path);
      if (api) return this.node.callLibrary(path, api, call);
      return NODE_LIBRARY.test(path) ? callNodeLibrary(this.ofLibrary, path, call) : undefined;
    }
    const name = withoutPackage(path);
    const api = javaApiOf(path) ?? (name.endsWith('RedisSerializer') ? 'spring' : undefined);
    if (!api || /^SafeEncoder/.test(name)) return undefined;
    recordSetup(this.recorder, api, name, call);
    if (isAroundConnection(name, call)) return javaClient({ recorder: this.recorder, api, perNode: true });
    const collection = api === 'spring' && springCollection(this.recorder, name, call.args[0]);
    if (collection) return collection;
    if (api === 'spring' && name.endsWith('Template')) return newTemplate(this.recorder, name, call);
    if (/^RedisConnectionUtils\.(get|bind|doGet)/.test(name))
      return javaClient({ recorder: this.recorder, api, queues: true });
    const client = name.endsWith('Factory')
      ? undefined
      : this.instanceOf(path.replace(/\.(create|builder)$/, ''), call.env);
    return client ?? builder(this.recorder, api, [{ kind: 'library', path }, ...call.args]);
  }

  /** A callback's parameter that a library fills, and that the code uses as nothing but a client is used. */
  private recognizeInJava(name: string, { method, span: { file } }: Call): Handle | undefined {
    const { recorder } = this;
    if (isSpringView(method) || /redisTemplate$/i.test(name)) return springOfType(recorder, 'RedisTemplate');
    const api = /^import io\.lettuce/m.test(file.text) ? 'lettuce' : /^import .*jedis/im.test(file.text) && 'jedis';
    if (!api || !commandNamed(method) || !getOrCreate(this.usedAsClients, file, namesUsedAsClients).has(name))
      return undefined;
    return new RegExp(`\\b${name}\\)?\\s*->`).test(file.text) ? javaClient({ recorder, api, queues: true }) : undefined;
  }

  recognize(names: readonly string[], call: Call): Handle | undefined {
    const [name = ''] = names;
    const { method } = call;
    const { file } = call.span;
    if (file.kind === 'java') return this.recognizeInJava(name, call);
    if (!this.cares(method)) return this.sender(name, call);
    const cache = name === 'store' && STORE_CALL.test(textOf(call.span)) ? this.cache(file) : undefined;
    if (cache) return cache;
    const opensBatch =
      /^(multi|pipeline|batch)$/.test(method) &&
      (call.args.length === 0 || (method === 'multi' && call.args.length === 1)) &&
      (COMMAND_CALL.test(file.text) || this.builds.usesRedis) &&
      /\.exec\w*\(/.test(file.text);
    // `redis.get(key)` more often gives a value than a client, so only a command that no value has shows that it is one.
    const isFromClient = !EVERYDAY.test(method) && names.some((each) => CLIENT_NAME.test(each));
    const isNamedSo =
      CLIENT_NAME.test(name) || isFromClient || (/^_?client$/.test(name) && /redis|valkey/i.test(file.name));
    if (
      opensBatch ||
      names.some((each) => /(store|queue|redis\w*)\.client$/i.test(each)) ||
      isNamedSo ||
      (this.builds.usesRedis && isUnmistakable(name, call)) ||
      getOrCreate(this.usedAsClients, file, namesUsedAsClients).has(name) ||
      this.node.isScript(method) ||
      method === 'defineCommand'
    ) {
      return this.node.client({ recorder: this.recorder, api: 'node', perNode: NODE_NAME.test(name) });
    }
    return this.sender(name, call);
  }

  private sender(receiver: string, call: Call): Handle | undefined {
    const isOfStore = getOrCreate(this.storeNames, receiver, namesAStore);
    return senderOfCommands(this.node, this.ofLibrary, isOfStore, call);
  }

  /** A wrapper may split any other call by slot, but a transaction stays one. */
  callForeign(receiver: string, call: Call): TracedValue | undefined {
    if (call.span.file.kind !== 'java') return this.sender(receiver, call)?.call(call);
    const isJedis = /jedis/i.test(receiver) && namesAStore(receiver);
    if (!isJedis || !OPENS_TRANSACTION.test(call.method) || call.args.length > 0) return undefined;
    const client = { recorder: this.recorder, api: 'jedis' } as const;
    const batch = javaClient({ ...client, batch: this.recorder.open(client, 'transaction', call) });
    // Unlike Jedis's own, such transactions are often chained.
    const chained: Handle = handle('batch', (next) =>
      batch.call(next) && next.method !== 'exec' ? chained : undefined,
    );
    return chained;
  }

  suspects(node: CallNode): boolean {
    const { callee, args, span, isNew } = node;
    if (span.file.kind !== 'java' && (looksLikeCommand(node) || mayMakeClient(node) || mayNameCommands(node)))
      return true;
    if (callee.kind !== 'member' || isNew) return false;
    if (span.file.kind === 'java' && isSpringCall(callee.name, args)) return true;
    // Without a key, `get` unwraps an `Optional` or a provider.
    if (callee.name === 'get' && args.length === 0) return false;
    return getOrCreate(this.storeNames, lastName(callee.object), namesAStore) && !SENDS_NOTHING.test(callee.name);
  }

  reportUnfollowed(calls: readonly CallNode[]): void {
    this.recorder.start(calls);
    for (const { callee, span, isNew } of calls) {
      const name = lastName(callee.kind === 'member' && !isNew ? callee.object : callee);
      if ((span.file.kind !== 'java' && this.builds.usesRedis) || MENTION.test(span.file.text))
        this.recorder.gap('receiver', name || 'a value', { span });
    }
  }

  sawHandOver(path: string, call: Call): void {
    const isJava = call.span.file.kind === 'java';
    if (this.isAccountedFor(path) || (isJava && !path.includes('.'))) return;
    const name = isJava ? /^.*?\.[A-Z]\w*/.exec(path) : NPM_PACKAGE.exec(path);
    this.recorder.gap('library', name?.[0] ?? path, call);
  }

  private isAccountedFor(path: string): boolean {
    return this.knows(path) || isListedLibrary(path) || HARMLESS_LIBRARY.test(path);
  }

  passesAddress(call: Call): boolean {
    const { file } = call.span;
    return file.kind !== 'java' && this.mentionsRedis(file) && redisSettingsIn(call) !== undefined;
  }

  sawLibraryCall(path: string, call: Call): void {
    const name = this.passesAddress(call) && NPM_PACKAGE.exec(path)?.[0];
    if (!name || this.isAccountedFor(path) || sendsNothing(name) || READS_SETTINGS.test(name)) return;
    this.recorder.gap('dependency', name, call);
    const database = option(redisSettingsIn(call), 'db');
    if (typeof primitiveOf(database) === 'number') recordDatabase(this.ofLibrary, database, call);
  }

  sawBatchLeave(call: Call): void {
    this.recorder.gap('receiver', /^[\w$.]+/.exec(textOf(call.span))?.[0] ?? 'a value', call);
  }

  sawCall(call: Call): void {
    recordCustomizing(this.recorder, call);
    // An `ObjectMapper` that writes class names matters only where a Redis serializer is set up.
    if (/^(activate|enable)DefaultTyping/.test(call.method) && /RedisSerializer/.test(call.span.file.text)) {
      this.recorder.fact('class-names', 'spring', call, call.method);
    }
  }

  sawUnknownMethod(call: Call): void {
    const { method, span } = call;
    if (span.file.kind !== 'java') {
      if (method && !SENDS_NOTHING.test(method) && !NO_COMMAND.test(method)) this.recorder.gap('command', method, call);
    } else if (method === 'setDatabase') recordSetup(this.recorder, 'spring', `.${method}`, call);
    else if (/^(send(Blocking)?Command|dispatch|execute(Command)?)$/.test(method))
      this.recorder.gap('command', method, call);
  }

  sawAnnotation({ name, args, span }: Annotation, env: Env): void {
    const argument = (key: string): TracedValue => env.run.evaluate(args.get(key) ?? NULL, env);
    if (name === 'CacheEvict' && primitiveOf(argument('allEntries')) === true)
      this.recorder.fact('cache-clear', 'spring', { span, env });
    if (/^Cache(able|Put|Evict|Config)$/.test(name)) {
      const given = ['value', 'cacheNames']
        .map(argument)
        .flatMap((each) => (isList(each) ? itemsOf(each) : { value: each }));
      const names = given.flatMap(({ value }) => knownText(value) ?? []);
      if (names.length > 0) this.recorder.fact('cache-names', 'spring', { span, env }, names.join('\n'));
    }
    if (name === 'RedisHash' && args.has('timeToLive')) this.recorder.fact('expiring-entity', 'spring', { span, env });
    if (name === 'EnableRedisRepositories' && involves(argument('enableKeyspaceEvents'), /ON_/))
      this.recorder.fact('keyspace-events', 'spring', { span, env });
  }

  sawScript(source: TracedValue, span: Span, env: Env): void {
    this.recorder.later(() => this.recorder.fact('script-text', 'node', { span, env }, luaOf(source)));
  }
}
