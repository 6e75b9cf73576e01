import { callBack } from '../evaluate/env.js';
import { knownText, textWith } from '../evaluate/strings.js';
import {
  type Call,
  force,
  type Handle,
  handle,
  NOTHING,
  primitiveOf,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import { textOf } from '../files/source-file.js';
import type { Api, FactKind } from '../model.js';
import { databaseIn, recordChannels, recordDatabase } from './commands.js';
import { involves } from './inputs.js';
import type { Recorder } from './recorder.js';
import { isJdkSerializer } from './serializers.js';
import { recordObjectKey, springOfType } from './spring.js';

/** What a constructor (`Class`), a static method (`Class.method`) or a builder's method (`.method`) tells. */
const SIGNS: readonly (readonly [RegExp, FactKind])[] = [
  [
    /^(Jedis(Pool(ed)?|SentinelPool|Sentineled)?|ShardedJedis(Pool)?|Redis(Sentinel)?Client\.(create|builder))$/,
    'standalone-client',
  ],
  [
    /^Redis(Standalone|Sentinel|StaticMasterReplica)Configuration$|^\.use(SingleServer|SentinelServers|MasterSlaveServers|ReplicatedServers)$/,
    'standalone-client',
  ],
  [
    /^(JedisCluster|RedisClusterClient\.(create|builder)|RedisClusterConfiguration(\.of)?|\.useClusterServers)$/,
    'cluster-client',
  ],
  [/^(Lettuce|Jedis|Redisson)ConnectionFactory$/, 'connection-factory'],
  [/^\.enablePeriodicRefresh$/, 'periodic-refresh'],
  [/^\.enable(All)?AdaptiveRefreshTriggers?$|^ClusterTopologyRefreshOptions\.enabled$/, 'adaptive-refresh'],
  [/^\.clientOptions$/, 'client-options'],
  [/^\.(commandTimeout|setTimeout|withTimeout|setDefaultTimeout|timeoutOptions)$/, 'command-timeout'],
  [/^\.setReadMode$/, 'read-mode'],
  // Jackson 3's GenericJacksonJsonRedisSerializer writes none until it is told to.
  [/^Generic(Jackson2Json|FastJson)RedisSerializer(\.builder)?$|^RedisSerializer\.json$/, 'class-names'],
  [/^\.enable(Unsafe)?DefaultTyping$/, 'class-names'],
  [/^RedisCacheConfiguration\.defaultCacheConfig$/, 'cache-defaults'],
  [/^BatchStrategies\.scan$/, 'cache-scan'],
  [/^Key(Expiration|space)EventMessageListener$/, 'keyspace-events'],
];

/** `new Jedis(connection)` opens none: it wraps one that a pool or a cluster client has given out. */
const AROUND_CONNECTION = /getConnectionFromSlot|\.getResource\(\)|\(conn(ection)?\)$/;

const WITHOUT_SERVERS = /(PoolConfig|JedisShardInfo)$/;

const LISTS_NODES = /^(cluster(GetNodes|Nodes|Slots|Shards)|getClusterNodes|getPartitions)$/;

export const SETUP_METHODS =
  /^(set\w*(Serializer|Database|TransactionSupport|Location|ScriptText|ScriptSource|ReadMode|ShareNativeConnection|MaxWait\w*)|use\w+Servers?|clientOptions|commandTimeout|(activate|enable)DefaultTyping\w*)$/;

export function isAroundConnection(name: string, { span }: Call): boolean {
  return /^(Unified)?Jedis$/.test(name) && AROUND_CONNECTION.test(textOf(span));
}

/** Whether a call is in a loop of a function that asks a cluster for its nodes, and so is about one of those. */
function isForEachNode({ env: { frame, regions } }: Call): boolean {
  const calls = [...(frame.decl?.calls ?? [])];
  return regions.some(({ kind }) => kind === 'loop') && calls.some((name) => LISTS_NODES.test(name));
}

function databaseOf(name: string, args: readonly TracedValue[]): TracedValue | undefined {
  if (/^\.(setDatabase|withDatabase|database)$/.test(name)) return args[0];
  if (name === 'JedisPool' && typeof primitiveOf(args[5]) === 'number') return args[5];
  const texts = args.map((arg) => (force(arg).kind === 'handle' ? '' : textWith(arg, '_')));
  return databaseIn(texts.find((url) => url.startsWith('redis')) ?? '');
}

/** Whether a factory gets a host and a port, or takes its default address, and not a configuration of servers. */
function isOneAddress([first, second]: readonly TracedValue[]): boolean {
  if (!first) return true;
  if (involves(first, /Configuration/)) return false;
  if (!second) {
    const known = force(first);
    const type = known.kind === 'unresolved' && known.type?.kind === 'named' ? known.type.name : '';
    return WITHOUT_SERVERS.test(type) || involves(first, WITHOUT_SERVERS);
  }
  return [first, second].some((arg) => {
    const known = force(arg);
    if (known.kind !== 'unresolved') return known.kind === 'text' || (primitiveOf(known) ?? null) !== null;
    return known.type?.kind === 'scalar' || /(host(name)?|port)$/i.test(known.label);
  });
}

function isOfOneServer(configuration: TracedValue | undefined): boolean {
  return (
    configuration !== undefined &&
    involves(configuration, /Redis(Standalone|Sentinel|StaticMasterReplica)Configuration/) &&
    !involves(configuration, /RedisClusterConfiguration/)
  );
}

/** A serializer that is given its mapper writes class names only if that is told to, which is a fact of its own. */
function hasOwnMapper(name: string, [first]: readonly TracedValue[]): boolean {
  return name === 'GenericJackson2JsonRedisSerializer' && first !== undefined && knownText(first) === undefined;
}

/** Records what a call on a library's class or builder tells. `name` is as in `SIGNS`. */
export function recordSetup(recorder: Recorder, api: Api, name: string, call: Call): void {
  const [first] = call.args;
  const kind = SIGNS.find(([pattern]) => pattern.test(name))?.[1];
  const isTopic = /^((Pattern|Channel)Topic(\.of)?|Topic\.(pattern|channel))$/.test(name);
  const perNode = (isTopic || kind === 'standalone-client' || kind === 'connection-factory') && isForEachNode(call);
  if (isTopic) recordChannels({ recorder, api, perNode }, call);
  if (perNode) return;
  const keepsOptions = kind === 'client-options' && /getClientOptions\(\)[\s\S]*\.mutate\(\)/.test(textOf(call.span));
  if (
    kind &&
    !isAroundConnection(name, call) &&
    !keepsOptions &&
    !hasOwnMapper(name, call.args) &&
    primitiveOf(first) !== false
  )
    recorder.fact(kind, api, call, name.replace(/^\./, ''));
  recordDatabase({ recorder, api }, databaseOf(name, call.args), call);
  if (name === 'Redisson.create' && !first) recorder.fact('standalone-client', api, call, name);
  recordObjectKey(recorder, name, call);
  if (/^(Lettuce|Jedis)ConnectionFactory$/.test(name) && isOneAddress(call.args))
    recorder.fact('standalone-client', api, call, name);
  if (kind === 'connection-factory' && (isOneAddress(call.args) || isOfOneServer(first)))
    recorder.fact('standalone-factory', api, call);
  if (name === '.serializeValuesWith') recorder.fact(isJdkSerializer(first) ? 'jdk-values' : 'cache-values', api, call);
  if (/^\.(prefixCacheNameWith|computePrefixWith)$/.test(name) && first) {
    const prefix = force(first).kind === 'closure' ? callBack(first, [unresolved('cacheName')], call) : first;
    if (textWith(prefix, '').includes('{')) recorder.fact('cache-prefix', api, call, textWith(prefix, '…'));
  }
  if (/^\.setMaxWait/.test(name) && Number(knownText(first)) < 0) recorder.fact('endless-wait', api, call);
  else if (/^\.setMaxWait/.test(name)) recorder.fact('bounded-wait', api, call);
  if (name === '.setShareNativeConnection' && primitiveOf(first) === false)
    recorder.fact('unshared-connections', api, call);
}

/** Any other object of a Redis library. It remembers what it is told, and every method gives it back, as builders do. */
export function builder(recorder: Recorder, api: Api, inputs: TracedValue[]): Handle {
  const tell: Handle['call'] = (call) => {
    if (/^(de)?serialize$/.test(call.method)) return call.args[0] ?? NOTHING;
    if (api === 'spring' && /^get(Reactive)?(Cluster)?Connection$/.test(call.method))
      return springOfType(recorder, `${call.method.includes('Reactive') ? 'Reactive' : ''}RedisConnection`);
    if (/^(get|is|has)[A-Z]/.test(call.method) && !/^get(Sha1|ScriptAsString)$/.test(call.method)) return undefined;
    if (inputs.length < 64) inputs.push({ kind: 'library', path: `.${call.method}` }, ...call.args);
    recordSetup(recorder, api, `.${call.method}`, call);
    return self;
  };
  const self = handle('other', tell, inputs);
  return self;
}

/** What Spring Boot hands to a customizer is a lambda's parameter, which has no declared type. */
const CUSTOMIZED: readonly (readonly [methods: RegExp, inFile: RegExp, Api])[] = [
  [/^(clientOptions|commandTimeout)$/, /LettuceClientConfiguration/, 'spring'],
  [/^(use\w+Servers?|setReadMode|setDatabase)$/, /RedissonAutoConfigurationCustomizer/, 'redisson'],
];

/** Records what a call tells whose receiver is not known. */
export function recordCustomizing(recorder: Recorder, call: Call): void {
  const { method, span } = call;
  const api = CUSTOMIZED.find(([methods, inFile]) => methods.test(method) && inFile.test(span.file.text))?.[2];
  if (api) recordSetup(recorder, api, `.${method}`, call);
}
