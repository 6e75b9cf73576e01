/** The rules for what the code sets up. */

import { type SourceFile, type Span, textOf, whereIs } from '../files/source-file.js';
import type { Api, Fact, FactKind } from '../model.js';
import { holds, LETTUCE_BEFORE_REDIS_7, setupOf } from '../project/java-facts.js';
import type { Project } from '../project/project.js';
import { isAtLeast } from '../project/versions.js';
import { hasTag } from '../slots.js';
import { forVersions } from './behaviour.js';
import { libraryTaking, onlyChecksHealth } from './java-client-uses.js';
import { onlyLocks } from './java-locks.js';
import { nodeClientFix } from './node-client-fixes.js';
import { aside, error, type Issue, note, type Problem, warning, withoutCallers } from './problem.js';

/** The facts of one kind in the same application. */
type Near = (kind: FactKind) => readonly Fact[];
type Rule = (
  fact: Fact,
  near: Near,
  project: Project,
  sources: readonly SourceFile[],
) => Problem | false | (Problem | false)[];

const CLUSTER_CLIENTS: Partial<Record<Api, string>> = {
  spring:
    'Give the connection factory new RedisClusterConfiguration(nodes), with the password that it has now. Over Lettuce, give it a command timeout and topology refresh too.',
  jedis:
    'Use one JedisCluster for the whole application, with the password and timeouts that this has now. Unlike a pooled Jedis, it must not be closed after each use.',
  lettuce: 'Use RedisClusterClient.create(uris), with periodic and adaptive topology refresh.',
  redisson:
    'Use config.useClusterServers().addNodeAddress(…).setReadMode(ReadMode.MASTER) in its place, with the password that it has now.',
  glide: 'Use GlideClusterClient.createClient({ addresses }).',
};
const STRING_KEYS =
  'Call setKeySerializer(RedisSerializer.string()), and convert the stored keys in the move, with <jdk-serialized> rules or slotwise copy --decode-keys jdk. Keep the serializer of hash fields, which are stored as they were.';
/** How to subscribe on every primary. */
const ON_PRIMARIES: readonly (readonly [drivers: RegExp, how: string])[] = [
  [/^spring/, 'a RedisMessageListenerContainer and a standalone connection factory for each'],
  [/^lettuce/, 'connection.setNodeMessagePropagation(true) and upstream().commands().psubscribe(…)'],
  [/^jedis/, 'a Jedis connection to each'],
  [/^node-redis/, 'a connection for each of cluster.masters'],
  [/^ioredis/, "a connection for each of cluster.nodes('master')"],
  [/./, 'a connection for each'],
];

function jsonValues({ place }: Fact, project: Project): string {
  const jackson = isAtLeast(project.java.of(place.file).bootVersion, 4) ? 'Jackson' : 'Jackson2';
  return `Give each type of value a template or cache of its own, with a serializer such as new ${jackson}JsonRedisSerializer<>(Order.class), and put a version in the value. It won't read the stored values, so give it new keys, or convert those first.`;
}

export function databaseProblem(number: string | undefined, isSpring: boolean): Problem {
  const fix =
    'Use database 0, and keep the data apart with a key prefix. FLUSHDB, and scans without that prefix, will then reach the other data too.';
  if (number === undefined)
    return {
      ...note('database', 'The number of this database could not be worked out. A cluster has only database 0.', fix),
      cause: 'unknown',
    };
  const effect = isSpring
    ? 'Spring ignores the setting there, so these keys mix with those of database 0'
    : 'the client fails there, or silently uses database 0';
  const message = `Database ${number} is selected, but a cluster has only database 0: ${effect}.`;
  return { ...error('database', message, fix), database: Number(number), cause: number };
}

export function endlessWait(fix: string): Problem {
  const message = 'Callers wait for a pooled connection without end, so one slow node can hold up every thread.';
  return aside('connection-pool', message, fix);
}

export function replicaReads(fix: string): Problem {
  const message =
    'On a cluster Redisson reads from replicas unless told otherwise, so a read may miss the write just before it.';
  return warning('replica-reads', message, fix);
}

/** Whether Lettuce switches adaptive refresh on by itself, as it does from 7.0. */
export function adaptsByDefault(project: Project, file: SourceFile): boolean {
  return setupOf('defaultRefresh', 'spring-lettuce', project.java.of(file).versions) === 'adaptive';
}

/** For a build whose Lettuce works with one server of Redis 7, and not with a cluster of them. */
export function outdatedLettuce(project: Project, file: SourceFile): Problem | false {
  const { versions } = project.java.of(file);
  const message = `Lettuce ${versions.lettuce} can't connect to a cluster of Redis 7 or later, since it fails on the reply to COMMAND.`;
  const fix = 'Use lettuce-core 5.3.7.RELEASE or later. With Spring Boot, set the property lettuce.version.';
  const cause = `lettuce ${project.java.rootOf(file)}`;
  return holds(LETTUCE_BEFORE_REDIS_7, { versions }) && { ...error('unsupported-call', message, fix), cause };
}

function refreshInCode({ place }: Fact, near: Near, project: Project): Problem | false {
  const missing = [
    near('periodic-refresh').length === 0 && 'periodic',
    near('adaptive-refresh').length === 0 && !adaptsByDefault(project, place.file) && 'adaptive',
  ].filter(Boolean);
  const message = `Lettuce is set up here without ${missing.join(' or ')} topology refresh, so its slot map can stay stale after a failover. Spring Boot's refresh properties do not apply.`;
  const adaptive = adaptsByDefault(project, place.file) ? '' : '.enableAllAdaptiveRefreshTriggers()';
  const fix = `Pass ClusterClientOptions.builder().topologyRefreshOptions(ClusterTopologyRefreshOptions.builder().enablePeriodicRefresh(Duration.ofSeconds(30))${adaptive}.build()).build() as the client options, with any others that they have now.`;
  return missing.length > 0 && warning('topology-refresh', message, fix);
}

function usesRedisCache({ place: { file } }: Fact, project: Project): boolean {
  const { artifacts, hasUnreadSetup } = project.java.of(file);
  const types = project.valuesNear(file, 'spring.cache.type');
  const hasRedis =
    hasUnreadSetup ||
    [...artifacts].some((id) => id.includes('data-redis')) ||
    project.factsNear(file, 'cache-values').length > 0;
  return types.length > 0 ? types.includes('redis') : hasRedis;
}

/** How the keys of the caches that annotations name start. */
export function cacheNames(facts: readonly Fact[], project: Project): { start: string; place: Span }[] {
  return facts
    .filter((fact) => fact.kind === 'cache-names' && usesRedisCache(fact, project))
    .flatMap(({ detail = '', place }) => {
      const [prefix = ''] = project.writtenNear(place.file, 'spring.cache.redis.keyprefix');
      return detail.split('\n').map((name) => ({ start: `${prefix}${name}::`, place }));
    });
}

function taggedPrefix(owner: 'client' | 'cache'): Rule {
  return ({ detail: prefix = '' }) =>
    hasTag([prefix]) &&
    warning(
      'constant-hash-tag',
      `The prefix ${prefix} has a hash tag, so every key of this ${owner} is in one slot, on one node.`,
      'Take the braces out of the prefix, and tag only the keys that are used together, by the id that they share.',
    );
}

const RULES: Partial<Record<FactKind, Rule>> = {
  'standalone-client': (fact, _, project, sources) => {
    const { api, detail, hasAlternative, place, strategy } = fact;
    if (hasAlternative) return false;
    if (api === 'jedis' && onlyChecksHealth(place))
      return (
        !place.file.text.includes('.clusterInfo(') &&
        note(
          'per-node-reply',
          'This client only pings. That works on a cluster, but tells of one node, also while others are down.',
          'Keep a plain Jedis for it, and let the check pass when any node answers CLUSTER INFO with cluster_state:ok.',
        )
      );
    const message =
      'This client talks to one server and follows no redirects, so on a cluster most commands fail with MOVED.';
    const library = api === 'jedis' && libraryTaking(place, sources);
    const instead = library
      ? `${library} is given this client, so it must take a JedisCluster, and its commands must work on a cluster. If not, keep it on a server of its own.`
      : (nodeClientFix(fact, project) ?? CLUSTER_CLIENTS[api] ?? '');
    if (detail === 'queue') return { ...error('standalone-client', message, instead), cause: detail };
    if (!strategy)
      return [
        { ...error('standalone-client', message, instead), cause: `${place.file.path} ${api}` },
        api === 'lettuce' && outdatedLettuce(project, place.file),
      ];
    const fix = 'Have the application pick the implementation that makes a cluster client.';
    return project.serverKindsNear(place.file).length > 0
      ? { ...error('standalone-client', `The settings pick ${strategy}. ${message}`, fix), cause: place.file.path }
      : { ...note('standalone-client', `No setting shows whether this is picked. ${message}`, fix), cause: 'strategy' };
  },
  'cluster-client': (fact, near, project) => {
    if (fact.api === 'lettuce') return [refreshInCode(fact, near, project), outdatedLettuce(project, fact.place.file)];
    const fix = 'Call setReadMode(ReadMode.MASTER), or ReadMode.SLAVE if stale reads are fine.';
    return (
      setupOf('defaultReads', fact.api) === 'replicas' &&
      near('read-mode').length === 0 && { ...replicaReads(fix), cause: fact.place.file.path }
    );
  },
  'connection-factory': (fact, near, project) => {
    const isStandalone = near('cluster-client').length === 0 && near('standalone-client').length > 0;
    if (fact.detail !== 'LettuceConnectionFactory') return false;
    const outdated = outdatedLettuce(project, fact.place.file);
    if (isStandalone) return outdated;
    const message =
      "This factory replaces Spring Boot's and sets no command timeout, so a call to a dead node waits for 60 seconds.";
    const timeout =
      near('command-timeout').length === 0 &&
      warning(
        'missing-timeout',
        message,
        'Call commandTimeout(…) on the LettuceClientConfiguration builder, with 3 seconds more than any blocking pop or read waits.',
      );
    return [refreshInCode(fact, near, project), timeout, outdated];
  },
  'client-options': (fact, near, project) =>
    near('connection-factory').length === 0 && refreshInCode(fact, near, project),
  database: ({ detail, api, place }) => databaseProblem(detail, api === 'spring' && !/\bselect\(/.test(textOf(place))),
  'key-prefix': taggedPrefix('client'),
  'cache-prefix': taggedPrefix('cache'),
  'cache-names': (fact, _, project) => {
    const name = cacheNames([fact], project).find(({ start }) => hasTag([start]))?.start;
    const message = `Every key of this cache starts with ${name}, so they are all in one slot, on one node.`;
    const fix =
      "Take the braces out of the cache's name, wherever that is spelled. Spring Cache needs no two keys in one slot.";
    return name !== undefined && { ...warning('constant-hash-tag', message, fix), cause: name, habit: 'caches' };
  },
  'keyspace-events': ({ api, place }, _, project) => {
    const message =
      'Each node publishes only the events of its own keys, and this subscription goes to one node, so most events are missed.';
    const how = ON_PRIMARIES.find(([drivers]) => drivers.test(project.driverOf(api, place.file)))?.[1];
    const fix = `Subscribe on every primary, with ${how}, and again after a failover. Or keep deadlines in a sorted set.`;
    return (
      setupOf('keyspaceEvents', project.driverOf(api, place.file)) !== 'all-nodes' &&
      !place.file.text.includes('setNodeMessagePropagation(true') &&
      error('keyspace-events', message, fix)
    );
  },
  // Unless the events are switched on, it cleans nothing up on one server either.
  'expiring-entity': ({ place }, near, project) =>
    near('keyspace-events').some((each) => textOf(each.place).includes('enableKeyspaceEvents')) &&
    project.driverOf('spring', place.file) !== 'spring-redisson' &&
    warning(
      'keyspace-events',
      "A repository cleans up an expired entity's indexes on a keyspace event, and hears those of one node only.",
      'Clean the indexes up in a scheduled job, or store the entity under one key with a TTL.',
    ),
  'endless-wait': () => endlessWait('Call setMaxWait(Duration.ofSeconds(2)).'),
  'jdk-keys': () =>
    aside(
      'jdk-keys',
      'This template writes keys with JDK serialization: they are unreadable, match no pattern, and hash to other slots than their text.',
      STRING_KEYS,
    ),
  'injected-template': (fact, near, project) => {
    const isReplaced = near('template').length + near('plain-keys').length > 0;
    const { bootVersion, hasUnreadSetup } = project.java.of(fact.place.file);
    const isBoot = bootVersion !== undefined && !hasUnreadSetup;
    const message =
      "No RedisTemplate bean is defined, so this is Spring Boot's own, which writes keys and values with JDK serialization.";
    return !isReplaced && isBoot && aside('jdk-keys', message, STRING_KEYS);
  },
  'jdk-values': (fact, _, project) =>
    aside(
      'jdk-values',
      'Values are written with JDK serialization: they are large, only Java reads them, and they stop decoding when a class changes.',
      jsonValues(fact, project),
    ),
  'class-names': (fact, _, project) => ({
    ...aside(
      'class-names-in-json',
      'The JSON holds Java class names, so stored values stop decoding when a class is renamed or moved.',
      jsonValues(fact, project),
    ),
    cause: project.java.rootOf(fact.place.file),
  }),
  'cache-defaults': (fact, near, project) =>
    near('cache-values').length === 0 &&
    aside(
      'jdk-values',
      'The cache writes its values with JDK serialization, so they stop decoding when a class changes.',
      `Call serializeValuesWith(…). ${jsonValues(fact, project)}`,
    ),
  'cache-clear': (fact, near, project) =>
    usesRedisCache(fact, project) &&
    near('cache-scan').length === 0 && {
      ...note(
        'blocking-keys',
        'Clearing a whole cache runs KEYS on every primary.',
        project.driverOf('spring', fact.place.file) === 'spring-jedis'
          ? 'Evict by key, if you can name every entry that a change makes stale.'
          : 'Build the cache writer with BatchStrategies.scan(1000), or evict by key if you can name every stale entry.',
      ),
      cause: project.java.rootOf(fact.place.file),
    },
  'cache-scan': ({ place }, _, project) =>
    setupOf('cacheClearByScan', project.driverOf('spring', place.file)) !== 'SCAN' &&
    error(
      'unsupported-call',
      'Spring Data Redis over Jedis cannot scan a cluster, so clearing a cache throws InvalidDataAccessApiUsageException.',
      'Switch to Lettuce, or evict by key.',
    ),
  'transaction-support': ({ place }, near, project, sources) => {
    const [call] = near('transactional-call');
    const message = `Inside a Spring transaction this template sends MULTI, which throws on a cluster${call ? `, as it will at ${whereIs(call.place)}` : '. No such call was found'}.`;
    const hasMulti = sources.some(
      (each) =>
        each.kind === 'java' &&
        project.java.rootOf(each) === project.java.rootOf(place.file) &&
        /\.multi\(\)/.test(each.text),
    );
    const remove = hasMulti
      ? 'First replace each multi() outside a SessionCallback, which needs this setting on one server too. Then remove'
      : 'Remove';
    return (
      setupOf('writeInSpringTransaction', project.driverOf('spring', place.file)) !== 'works' &&
      (call ? error : note)(
        'unsupported-call',
        message,
        `${remove} setEnableTransactionSupport(true), and write to Redis after the commit, in TransactionSynchronization.afterCommit().`,
      )
    );
  },
  'sharded-adapter': ({ place }, near, project) =>
    project.driverOf('node', place.file) === 'ioredis' &&
    near('sharded-subscribers').length === 0 &&
    error(
      'unsupported-call',
      'On an ioredis cluster the sharded adapter silently delivers nothing unless shardedSubscribers is on.',
      'Create the cluster client with shardedSubscribers: true.',
    ),
  'unrouted-command': ({ api, place }, _, project) =>
    project.driverOf(api, place.file).startsWith('node-redis') &&
    error(
      'unsupported-call',
      "The sendCommand of node-redis's cluster client takes a key to route by first, and throws TypeError on this form.",
      'For a command with a key, call cluster.sendCommand(firstKey, isReadonly, args). Send one that sets a node up, such as SCRIPT LOAD or CLIENT TRACKING, to each of cluster.masters, with cluster.nodeClient(master).',
    ),
  unsupported: () =>
    error(
      'unsupported-call',
      'With pipeline: false, ioredis may send MULTI, the commands and EXEC to different nodes.',
      'Use redis.multi().….exec(), with keys that share a hash tag.',
    ),
};

/** Whether a fact is in a strategy for one kind of server, while the settings name only other kinds. */
function isPassedOver({ strategy, place }: Fact, project: Project): boolean {
  if (!strategy) return false;
  const spelled = (name: string): string => name.toLowerCase().replace(/single(server)?/, 'standalone');
  const kinds = project.serverKindsNear(place.file);
  const own = /standalone|sentinel|masterslave|replicated/.exec(spelled(strategy))?.[0];
  return kinds.length > 0 && kinds.every((kind) => (own ? !spelled(kind).startsWith(own) : kind.startsWith('cluster')));
}

/** Only an application is known to have all its users among the audited files. */
function isOfUnusedCache({ kind }: Fact, sources: readonly SourceFile[]): boolean {
  const some = (pattern: RegExp): boolean => sources.some(({ text }) => pattern.test(text));
  return (
    kind === 'cache-defaults' && some(/@SpringBootApplication/) && !some(/@Cach(eable|ePut|ing|eResult)\b|\.getCache\(/)
  );
}

export function setupIssues(
  facts: readonly Fact[],
  project: Project,
  sources: readonly SourceFile[],
  isUnused: (place: Span) => boolean,
): Issue[] {
  return facts.flatMap((fact) => {
    if (isPassedOver(fact, project) || isOfUnusedCache(fact, sources)) return [];
    const problems = RULES[fact.kind]?.(fact, (kind) => project.factsNear(fact.place.file, kind), project, sources);
    const { place } = fact;
    const followable = (fix: string): string =>
      /script$/.test(place.file.kind) ? fix : forVersions(fix, project.java.of(place.file));
    return [problems].flat().flatMap((each) => {
      if (!each || (each.rule === 'replica-reads' && onlyLocks(place.file, project, sources))) return [];
      const problem = place.file.kind === 'java' && isUnused(place) ? withoutCallers(each) : each;
      return { ...problem, fix: followable(each.fix), place };
    });
  });
}
