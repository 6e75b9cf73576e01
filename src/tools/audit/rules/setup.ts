/** The rules for what the code sets up. */

import { type SourceFile, type Span, spanId, textOf, whereIs } from '../files/source-file.js';
import type { Fact, FactKind } from '../model.js';
import { startsSpringBoot } from '../project/java-build.js';
import { holds, LETTUCE_BEFORE_REDIS_7, setupOf } from '../project/java-facts.js';
import type { Project } from '../project/project.js';
import { hasTag } from '../slots.js';
import { by, must, way } from './advice.js';
import { TO_REDISSON, toLettuce } from './call-fixes.js';
import { clientFix, throughOneNode, toCluster } from './client-fixes.js';
import { onlyChecksHealth, onlyPassesMessages } from './client-uses.js';
import { onlyLocks } from './java-locks.js';
import { aside, error, type Issue, note, type Problem, warning, withoutCallers } from './problem.js';
import { BETWEEN_DATABASES, toRawCommand, UNSEEN } from './proxy.js';
import { WITHOUT_BRACES } from './written-tags.js';

/** The facts of one kind in the same application. */
type Near = (kind: FactKind) => readonly Fact[];
type Rule = (
  fact: Fact,
  near: Near,
  project: Project,
  sources: readonly SourceFile[],
) => Problem | false | (Problem | false)[];

export const UNDER_TIMEOUT = 'no command blocks or runs for 3 seconds';
const STRING_KEYS = must(
  'The stored keys must be converted in the move, as <jdk-serialized> rules do, and hash fields must keep their serializer.',
  way('give the template a StringRedisSerializer as its key serializer', ['names'], 'all its keys are strings'),
);
const JSON_VALUES = by(way('write each type of value as JSON of that type, with a version in it', ['values']));
const BY_KEY = way('evict by key', [], 'you can name every entry that a change makes stale');
const ON_DATABASE_0 = must(
  "On the cluster it must be database 0, where its keys, scans and flushes must not meet another database's.",
  way('select database 0 there', ['server'], 'no other database moves to that cluster'),
  way('give its keys a prefix as well, and keep scans and flushes to that', ['names', 'server']),
);

export function databaseProblem(number: string | undefined, isSpring: boolean): Problem {
  if (number === undefined)
    return {
      ...note(
        'database',
        'The number of this database could not be worked out. A cluster has only database 0.',
        ON_DATABASE_0,
      ),
      cause: 'unknown',
    };
  const effect = isSpring
    ? 'Spring ignores the setting there, so these keys mix with those of database 0'
    : 'the client fails there, or silently uses database 0';
  const message = `Database ${number} is selected, but a cluster has only database 0: ${effect}.`;
  return { ...error('database', message, ON_DATABASE_0), database: Number(number), cause: number };
}

/** `action` limits the wait. */
export function endlessWait(action: string): Problem {
  const message = 'Callers wait for a pooled connection without end, so one slow node can hold up every thread.';
  return aside('connection-pool', message, by(way(action, [], 'a call may fail after that wait')));
}

/** `action` sets up a pool of 50 connections. */
export function withoutPool(severity: typeof warning, cause: string, action: string, hasLibrary: boolean): Problem {
  return severity(
    'connection-pool',
    `${cause}, so each pipeline and blocking command opens connections of its own, without limit.`,
    by(
      way(
        `${hasLibrary ? '' : 'add org.apache.commons:commons-pool2, and '}${action}`,
        [],
        'fewer than 50 pipelines and blocking commands run at once',
      ),
    ),
  );
}

/** `action` has Redisson read from the primaries. */
export function replicaReads(action: string): Problem {
  const message =
    'On a cluster Redisson reads from replicas unless told otherwise, so a read may miss the write just before it.';
  return warning('replica-reads', message, by(way(action, [], 'a read must see the writes before it')));
}

/** Whether Lettuce switches adaptive refresh on by itself, as it does from 7.0. */
export function adaptsByDefault(project: Project, file: SourceFile): boolean {
  return setupOf('defaultRefresh', 'spring-lettuce', project.java.of(file).versions) === 'adaptive';
}

/** For a build whose Lettuce works with one server of Redis 7, and not with a cluster of them. */
export function outdatedLettuce(project: Project, file: SourceFile): Problem | false {
  const { versions } = project.java.of(file);
  const message = `Lettuce ${versions.lettuce} can't connect to a cluster of Redis 7 or later, since it fails on the reply to COMMAND.`;
  const fix = by(
    way(
      "use lettuce-core 5.3.7.RELEASE, which Spring Boot's property lettuce.version sets unless a dependency states the version",
      ['build'],
    ),
  );
  const cause = `lettuce ${project.java.rootOf(file)}`;
  return holds(LETTUCE_BEFORE_REDIS_7, { versions }) && { ...error('unsupported-call', message, fix), cause };
}

function refreshInCode({ place }: Fact, near: Near, project: Project): Problem | false {
  const missing = [
    near('periodic-refresh').length === 0 && 'periodic',
    near('adaptive-refresh').length === 0 && !adaptsByDefault(project, place.file) && 'adaptive',
  ].filter(Boolean);
  const message = `Lettuce is set up here without ${missing.join(' or ')} topology refresh, so its slot map can stay stale after a failover. Spring Boot's refresh properties do not apply.`;
  const adaptive = adaptsByDefault(project, place.file) ? '' : ' and enableAllAdaptiveRefreshTriggers()';
  const fix = by(
    way(
      `give it ClusterClientOptions whose ClusterTopologyRefreshOptions have enablePeriodicRefresh(Duration.ofSeconds(30))${adaptive}`,
      ['options'],
    ),
  );
  return missing.length > 0 && warning('topology-refresh', message, fix);
}

/** Whether a factory is for one server, while another of its application may be for the cluster. */
export function isBesideClusterFactory(factory: Fact, near: Near): boolean {
  const isSingle = ({ place }: Fact): boolean =>
    near('standalone-factory').some((each) => spanId(each.place) === spanId(place));
  return isSingle(factory) && !near('connection-factory').every(isSingle);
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

function clearsByScan({ place: { file } }: Fact, project: Project): boolean {
  const hasStrategies = holds({ boot: { since: '2.6' } }, project.java.of(file));
  return hasStrategies && setupOf('cacheClearByScan', project.driverOf('spring', file)) === 'SCAN';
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
      WITHOUT_BRACES,
    );
}

/** The kinds of bean that Spring may inject where each kind of template is declared. */
const INJECTED: Record<string, RegExp> = {
  strings: /strings/,
  plain: /strings|plain/,
  'new-plain': /plain/,
  objects: /objects|plain/,
};

function mayBeGiven(declared: string | undefined, bean: string | undefined): boolean {
  return !declared || !bean || INJECTED[declared]?.test(bean) === true;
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
          'This client only asks how its server is. That works on a cluster, but tells of one node, also while others are down.',
          by(way('let the check pass when any node answers CLUSTER INFO with cluster_state:ok', ['server'])),
        )
      );
    const message =
      'This client talks to one server and follows no redirects, so on a cluster most commands fail with MOVED.';
    const instead = clientFix(fact, project, sources);
    if (onlyPassesMessages(place)) return { ...throughOneNode('This client', instead), cause: place.file.path };
    if (detail === 'queue') return { ...error('standalone-client', message, instead), cause: detail };
    if (!strategy)
      return [
        { ...error('standalone-client', message, instead), cause: `${place.file.path} ${api}` },
        api === 'lettuce' && outdatedLettuce(project, place.file),
      ];
    const fix = by(toCluster('have the application pick the implementation that makes a cluster client'));
    return project.serverKindsNear(place.file).length > 0
      ? { ...error('standalone-client', `The settings pick ${strategy}. ${message}`, fix), cause: place.file.path }
      : { ...note('standalone-client', `No setting shows whether this is picked. ${message}`, fix), cause: 'strategy' };
  },
  'cluster-client': (fact, near, project) => {
    if (fact.api === 'lettuce') return [refreshInCode(fact, near, project), outdatedLettuce(project, fact.place.file)];
    const fix = 'call setReadMode(ReadMode.MASTER) where it is set up for the cluster';
    return (
      setupOf('defaultReads', fact.api) === 'replicas' &&
      near('read-mode').length === 0 && { ...replicaReads(fix), cause: fact.place.file.path }
    );
  },
  'connection-factory': (fact, near, project) => {
    const isStandalone = near('cluster-client').length === 0 && near('standalone-client').length > 0;
    if (fact.detail !== 'LettuceConnectionFactory') return false;
    const outdated = outdatedLettuce(project, fact.place.file);
    if (isStandalone) {
      const refresh = refreshInCode(fact, near, project);
      return [outdated, refresh && { ...refresh, cause: project.java.rootOf(fact.place.file) }];
    }
    if (isBesideClusterFactory(fact, near)) return false;
    const message =
      "This factory replaces Spring Boot's and sets no command timeout, so a call to a dead node waits for 60 seconds.";
    const timeout =
      near('command-timeout').length === 0 &&
      warning(
        'missing-timeout',
        message,
        by(way('give its LettuceClientConfiguration a commandTimeout of 3 seconds', ['options'], UNDER_TIMEOUT)),
      );
    return [refreshInCode(fact, near, project), timeout, outdated];
  },
  'client-options': (fact, near, project) =>
    near('connection-factory').length === 0 && refreshInCode(fact, near, project),
  database: ({ detail, api, place }) => databaseProblem(detail, api === 'spring' && !/\bselect\(/.test(textOf(place))),
  'second-database': ({ detail }) => ({
    ...(detail === undefined ? note : error)(
      'database',
      `This command needs ${detail === undefined ? 'a database whose number is not known' : `database ${detail}`}, but a cluster has only database 0.`,
      must('A key prefix must take the place of each database, and a call on two such names needs them in one slot.'),
    ),
    proxy: BETWEEN_DATABASES,
  }),
  'key-prefix': taggedPrefix('client'),
  'cache-prefix': taggedPrefix('cache'),
  'cache-names': (fact, _, project) => {
    const name = cacheNames([fact], project).find(({ start }) => hasTag([start]))?.start;
    const message = `Every key of this cache starts with ${name}, so they are all in one slot, on one node.`;
    return (
      name !== undefined && { ...warning('constant-hash-tag', message, WITHOUT_BRACES), cause: name, habit: 'caches' }
    );
  },
  'keyspace-events': ({ api, place }, _, project) => {
    const message =
      'Each node publishes only the events of its own keys, and this subscription goes to one node, so most events are missed.';
    const isSpring = api === 'spring';
    const fix = must(
      'Events must be switched on at every node, and be heard from every primary, also after a failover.',
      isSpring && TO_REDISSON,
      isSpring &&
        way(
          'keep the deadlines in a sorted set that a scheduled job polls',
          [],
          'only expiries matter, and all code that sets them can write there',
        ),
      way("subscribe to database 0's events on a connection of its own to each primary", ['server']),
    );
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
      must('Something else, such as a scheduled job, must take the ids of expired entities out of the indexes.'),
    ),
  'endless-wait': () => endlessWait("limit the pool's wait to 2 seconds"),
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
  'jdk-values': () =>
    aside(
      'jdk-values',
      'Values are written with JDK serialization: they are large, only Java reads them, and they stop decoding when a class changes.',
      JSON_VALUES,
    ),
  'class-names': (fact, _, project) => ({
    ...aside(
      'class-names-in-json',
      'The JSON holds Java class names, so stored values stop decoding when a class is renamed or moved.',
      JSON_VALUES,
    ),
    cause: project.java.rootOf(fact.place.file),
  }),
  'cache-defaults': (_, near) =>
    near('cache-values').length === 0 &&
    aside(
      'jdk-values',
      'The cache writes its values with JDK serialization, so they stop decoding when a class changes.',
      JSON_VALUES,
    ),
  'cache-clear': (fact, near, project) =>
    usesRedisCache(fact, project) &&
    near('cache-scan').length === 0 && {
      ...aside(
        'blocking-keys',
        'Clearing a whole cache runs KEYS on every primary.',
        by(clearsByScan(fact, project) && way('give the cache writer BatchStrategies.scan(1000)', []), BY_KEY),
      ),
      cause: project.java.rootOf(fact.place.file),
    },
  'cache-scan': ({ place }, _, project) =>
    setupOf('cacheClearByScan', project.driverOf('spring', place.file)) !== 'SCAN' &&
    error(
      'unsupported-call',
      'Spring Data Redis over Jedis cannot scan a cluster, so clearing a cache throws InvalidDataAccessApiUsageException.',
      by(
        way('give the cache writer BatchStrategies.keys()', [], 'KEYS may hold up each primary'),
        toLettuce(project.java.of(place.file).versions),
      ),
    ),
  'transaction-support': ({ place, detail }, near, project) => {
    const call = near('transactional-call').find((each) => mayBeGiven(each.detail, detail));
    const message = `Inside a Spring transaction this template sends MULTI, which throws on a cluster${call ? `, as it will at ${whereIs(call.place)}` : '. No such call was found'}.`;
    const fix = must(
      'A write that must not outlive a rollback has to wait for the commit, as in afterCommit().',
      way(
        'remove setEnableTransactionSupport(true)',
        ['atomicity'],
        'no multi() outside a SessionCallback relies on it',
      ),
    );
    return (
      setupOf('writeInSpringTransaction', project.driverOf('spring', place.file)) !== 'works' && {
        ...(call ? error : note)('unsupported-call', message, fix),
        proxy: call && UNSEEN,
      }
    );
  },
  'sharded-adapter': ({ place }, near, project) =>
    project.driverOf('node', place.file) === 'ioredis' &&
    near('sharded-subscribers').length === 0 &&
    error(
      'unsupported-call',
      'On an ioredis cluster the sharded adapter silently delivers nothing unless shardedSubscribers is on.',
      by(way('create the cluster client with shardedSubscribers: true', [], 'ioredis is 5.6 or later')),
    ),
  'shard-channels': ({ api, place, detail }, _, project) => {
    const driver = project.driverOf(api, place.file);
    const fix = by(way('subscribe to each channel by a call of its own', ['result']));
    if (driver === 'slotwise') return false;
    return detail === 'different' && /^(ioredis|node-redis|jedis)/.test(driver)
      ? error(
          'cross-slot-command',
          'The channels of this SSUBSCRIBE are in different slots, so it fails with CROSSSLOT.',
          fix,
        )
      : note(
          'cross-slot-command',
          "One SSUBSCRIBE takes only channels of one slot, and these can't be shown to share one.",
          'Check that they have one hash tag, or that the client splits the call.',
        );
  },
  'unrouted-command': ({ api, place, detail }, _, project) =>
    project.driverOf(api, place.file).startsWith('node-redis') && {
      proxy: toRawCommand(detail),
      ...error(
        'unsupported-call',
        "The sendCommand of node-redis's cluster client takes a key to route by first, and throws TypeError on this form.",
        must(
          "A command that sets a node up, such as SCRIPT LOAD or CLIENT TRACKING, must go to each of cluster.masters, with that node's own client id if it names one.",
          way('pass its first key and whether it only reads, before the arguments', ['server'], 'the command has keys'),
        ),
      ),
    },
  unsupported: () => ({
    ...error(
      'unsupported-call',
      'With pipeline: false, ioredis may send MULTI, the commands and EXEC to different nodes.',
      by(way('queue the commands on what a plain multi() returns', ['result'], 'their keys share a slot')),
    ),
    proxy: UNSEEN,
  }),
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
  const caches = ({ text }: SourceFile): boolean => /@Cach(eable|ePut|ing|eResult)\b|\.getCache\(/.test(text);
  return kind === 'cache-defaults' && sources.some(startsSpringBoot) && !sources.some(caches);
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
    return [problems].flat().flatMap((each) => {
      if (!each || (each.rule === 'replica-reads' && onlyLocks(place.file, project, sources))) return [];
      const problem = place.file.kind === 'java' && isUnused(place) ? withoutCallers(each) : each;
      return { ...problem, place };
    });
  });
}
