/**
 * The libraries that send commands for an application, and what each needs on a cluster. Each row was read in the source
 * of the version that it names, and most of Node's were run on a cluster. Bull, BullMQ, Redlock and connect-redis take names that have to be worked out, which
 * `drivers/node-libraries.ts` does.
 */

import { type Advice, by, must, way, withGoals } from './rules/advice.js';
import { TO_REDISSON, toLettuce } from './rules/call-fixes.js';
import { FITS_ITS_USERS, throughOneNode, toCluster, withoutClusterClient } from './rules/client-fixes.js';
import { error, note, type Problem, warning } from './rules/problem.js';

/** Where a library is used in a way that matters. Settings are matched as `name=value`, with canonical names. */
export interface LibraryUse {
  /** Matches in the source files that import the library. */
  readonly code?: RegExp;
  /** `code` matches in the other Java files too, since to set a property takes no import. */
  readonly inAnyFile?: boolean;
  readonly setting?: RegExp;
  /** A dependency that switches it on by being there. */
  readonly artifact?: string;
  /** The repository must have one of these npm packages. `code` then matches in any file, since settings import nothing. */
  readonly dependency?: RegExp;
  /** The rest must all hold, in the same application. `unless` and `with` look at its code and its settings. */
  readonly with?: RegExp;
  readonly unless?: RegExp;
  readonly drivers?: RegExp;
  readonly boot?: RegExp;
  /** The first version of its npm package of which this is no longer true. */
  readonly before?: string;
  readonly problem: Problem;
}

export interface Library {
  readonly name: string;
  /** Its Java packages, or its npm packages. */
  readonly packages: readonly string[];
  /** Its Maven artifacts, which are then not reported as unread. */
  readonly artifacts?: RegExp;
  /** Empty if it works on a cluster as it is. */
  readonly uses: readonly LibraryUse[];
}

const ONE_NODE_EVENTS = /^spring-(lettuce|jedis)$/;
const SESSION_EVENTS =
  /\b(Session(Expired|Destroyed|Deleted)Event|HttpSessionListener|FindByIndexNameSessionRepository|SpringSessionBackedSessionRegistry)\b/;
const INDEXED_SESSIONS =
  "Spring Session's indexed repository listens for expiries on one node, so for most sessions no event is published, and the index by user is not cleaned.";
const MAKES_INDEXED = /@EnableRedisIndexed(Http|Web)Session\b|new (Reactive)?RedisIndexedSessionRepository\b/;
const SETS_INDEXED = /^spring\.session\.(data\.)?redis\.repositorytype=indexed/i;
const OTHER_SESSIONS = /^spring\.session\.storetype=(?!redis)|new RedisSessionRepository\b/m;
/** Before Spring Session 3, the indexed repository is the one that an application gets. */
const SESSION_2 = {
  code: /@EnableRedisHttpSession\b/,
  artifact: 'spring-session-data-redis',
  boot: /^[12]\./,
  drivers: ONE_NODE_EVENTS,
};
const TO_LETTUCE = by(toLettuce({}));
const TO_PLAIN_SESSIONS = way(
  'use a RedisSessionRepository, which Spring Session has from 2.2, with the same namespace, timeout and serializers',
  [],
  'no code or library needs session events or findByPrincipalName',
);
const NO_CLUSTER = withoutClusterClient('This library has no client for a cluster.');

/** For a library whose keys must all share a slot. `option` is how they start. */
function underOneTag(option: string): Advice {
  return must(
    `On a cluster its ${option} must have a hash tag, the same in every process.`,
    way(`put its ${option}, or the default one, in braces`, ['load', 'names']),
  );
}

/** One of these options, or a variable whose name ends so, with a hash tag in its string. */
function withTag(names: string): RegExp {
  return new RegExp(`(${names})\\b.{0,40}['"\`][\\w:.-]*\\{[\\w$]`, 'i');
}

/** `how` is the action that gives it a cluster client, if there is one. */
function forOneServer(what: string, how?: string, condition?: string): Problem {
  const fix = how ? by(toCluster(how, condition)) : NO_CLUSTER;
  return error('standalone-client', `${what} talks to one server and follows no redirects.`, fix);
}

/** A library that makes a client for one server where `code` matches. */
function ownClient(
  name: string,
  packages: readonly string[],
  { how, condition = FITS_ITS_USERS, ...use }: Omit<LibraryUse, 'problem'> & { how?: string; condition?: string },
): Library {
  return {
    name,
    packages,
    uses: [{ ...use, problem: forOneServer(`${name} makes a client that`, how, condition) }],
  };
}

/** Its scripts or transactions span all its keys, as a queue's do, so the proxy needs them under one tag. */
function ofQueue(problem: Problem): Problem {
  const text = "It needs a fixed tag for the library's prefix, in a rule that slotwise rehearse proposes.";
  return { ...problem, proxy: { carries: 'unknown', rules: [], flags: [], text } };
}

/** Spring Session renames a session at login. */
function ofSessions(problem: Problem): Problem {
  const text = 'It carries this with --emulate rename, which a login needs, but not atomically.';
  return { ...problem, proxy: { carries: 'if', rules: [], flags: ['--emulate rename'], text } };
}

const OF_INDEXED_SESSIONS = ofSessions(error('keyspace-events', INDEXED_SESSIONS, by(TO_PLAIN_SESSIONS, TO_REDISSON)));

const KEYV_STORE = String.raw`\b(createKeyv(NonBlocking)?|new KeyvRedis)\(`;
const MAKES_CLUSTER = /\bcreateCluster\(|\brootNodes\b|new (\w+\.)?Cluster\(/;
/** How a first argument starts that is surely the one or the other. Without one, the address is the default. */
const AN_ADDRESS = String.raw`\s*([{)'"\x60]|[\w.?!]*(ur[li]|dsn|string|address|endpoint|host|conf(ig)?|opt(ion)?s|settings)\b(?!\??\.)|process\.env\b|[\w.]*(conf|env)\w*\.get\w*[<(])`;
const A_CLIENT = String.raw`\s*(await |new )?(?![\w.]*(conf|settings))[\w.]*(client|redis)\s*([,()]|as\b)`;

/** Of Keyv's own first argument, which may also be a store, options without one, or another database's address. */
const KEYV_ADDRESS = String.raw`\s*(['"\x60]redis|(?![\w.]*(mongo|sql|postgres|database))[\w.]*(ur[li]|dsn|string|address|endpoint|env\.\w*redis\w*)\b(?![.(])|\{[^}]{0,200}\b(uri\b(?!\s*:\s*['"\x60](?!redis))|adapter\s*:\s*['"]redis))`;
const KEYV_CLUSTER = "a client from @keyv/redis's createCluster";
const ENTRIES_MAY_GO = 'the stored entries may be lost';

/** One of Moleculer's options, set to Redis by a URL, a name, a type or a class. */
function moleculerOption(name: string): Pick<LibraryUse, 'code' | 'dependency'> {
  const value = String.raw`(\{[^{}]{0,80}\btype\s*:)?[^\n/,{]{0,80}?(['"\x60]redis(['"]|s?:)|new [\w.]*redis|\.\w*redis_?ur[li]\b)`;
  return { code: new RegExp(String.raw`\b${name}['"]?\s*[:=](?!=)\s*${value}`, 'i'), dependency: /^moleculer$/ };
}

const WITH_NODES = /\bcluster\s*:\s*\{[^}]*\bnodes\b/;

export const CACHE_STORES = [
  'cache-manager-ioredis',
  'cache-manager-ioredis-yet',
  '@tirke/node-cache-manager-ioredis',
  'cache-manager-redis-store',
  'cache-manager-redis-yet',
];

export const LIBRARIES: readonly Library[] = [
  {
    // 2.7 and 4.1. Its RENAME of a session loses the TTL across slots, but the same save sets that again.
    name: 'Spring Session',
    packages: ['org.springframework.session'],
    artifacts: /^spring-(session-data-redis|boot-starter-session-data-redis)$/,
    uses: [
      {
        code: MAKES_INDEXED,
        setting: SETS_INDEXED,
        drivers: ONE_NODE_EVENTS,
        problem: OF_INDEXED_SESSIONS,
      },
      {
        // The property in a string, or the repository as the type of a variable or of a customizer.
        code: /"spring\.session\.(data\.)?redis\.repository-?[tT]ype("\s*,\s*"|=)(indexed|INDEXED)"|(?<!instanceof )\b(Reactive)?RedisIndexedSessionRepository(>| \w+\s*[;,)=])/,
        inAnyFile: true,
        boot: /^(?![12]\.)/,
        unless: new RegExp([MAKES_INDEXED, SETS_INDEXED, OTHER_SESSIONS].map(({ source }) => source).join('|'), 'im'),
        drivers: ONE_NODE_EVENTS,
        problem: OF_INDEXED_SESSIONS,
      },
      {
        ...SESSION_2,
        with: SESSION_EVENTS,
        unless: OTHER_SESSIONS,
        problem: ofSessions(error('keyspace-events', INDEXED_SESSIONS, by(TO_REDISSON))),
      },
      {
        ...SESSION_2,
        unless: new RegExp(`${OTHER_SESSIONS.source}|${SESSION_EVENTS.source}`, 'm'),
        problem: note('keyspace-events', INDEXED_SESSIONS, by(TO_PLAIN_SESSIONS)),
      },
    ],
  },
  {
    // Names with a tag, and the clearing of a cache, are in `rules/setup.ts`, since they take values.
    name: 'Spring Cache',
    packages: ['org.springframework.cache'],
    uses: [],
  },
  {
    // 7.0
    name: 'Spring Integration',
    packages: ['org.springframework.integration.redis'],
    artifacts: /^spring-integration-redis$/,
    uses: [
      {
        code: /new RedisMetadataStore\b/,
        with: /PersistentAcceptOnce\w*Filter|[sS]tore\.replace\(/,
        problem: error(
          'unsupported-call',
          "RedisMetadataStore's replace() uses WATCH, which Spring refuses on a cluster. The accept-once file filters call it when a file has changed.",
          must(
            'The check and the write of replace() must become one Lua script on its hash, or the store must be elsewhere, with its entries.',
          ),
        ),
      },
      {
        code: /\bRedisLockType\.PUB_SUB_LOCK\b/,
        boot: /^3\.(4\.11|5\.7)$/,
        problem: error(
          'cross-slot-script',
          "In this version, RedisLockRegistry's unlock script has its channel in KEYS, and fails with CROSSSLOT.",
          by(way('upgrade Spring Integration to 6.4.9, 6.5.4 or later', ['build'])),
        ),
      },
    ],
  },
  {
    // Spring Security OAuth 2.5. Spring Security itself keeps nothing in Redis but through Spring Session.
    name: 'Spring Security OAuth',
    packages: ['org.springframework.security.oauth2.provider'],
    uses: [
      {
        code: /new Redis(TokenStore|AuthorizationCodeServices)\b/,
        drivers: /^spring-jedis$/,
        problem: error(
          'unsupported-call',
          'This store opens a pipeline, which Spring Data Redis over Jedis refuses on a cluster.',
          TO_LETTUCE,
        ),
      },
    ],
  },
  {
    // 3.3
    name: 'shiro-redis',
    packages: ['org.crazycake.shiro'],
    artifacts: /^shiro-redis(-spring-boot-starter)?$/,
    uses: [
      {
        artifact: 'shiro-redis-spring-boot-starter',
        unless:
          /^shiroredis\.(redismanager\.deploymode=cluster|enabled=false)|new (Lettuce)?Redis(Cluster|Sentinel)?Manager\(/m,
        problem: forOneServer(
          "Shiro's starter makes a client of its own, which",
          "put the starter's manager in its cluster mode",
        ),
      },
      {
        code: /new (Lettuce)?Redis(Sentinel)?Manager\(/,
        unless: /new (Lettuce)?RedisClusterManager\(/,
        problem: forOneServer(
          "Shiro's manager makes a client of its own, which",
          "use shiro-redis's manager for a cluster",
        ),
      },
    ],
  },
  {
    // 1.46
    name: 'Sa-Token',
    packages: ['cn.dev33.satoken'],
    artifacts: /^sa-token-(dao-|alone-)?redis(?!x)/,
    uses: [
      {
        setting: /^satoken\.aloneredis\.(host|sentinel\.master)=/,
        unless: /^satoken\.aloneredis\.pattern=cluster/m,
        problem: forOneServer(
          "Sa-Token's own connection",
          'put that connection in its cluster mode',
          'its data moves too',
        ),
      },
      {
        code: /\.search(TokenValue|SessionId|TokenSessionId)\(/,
        drivers: /^spring-jedis$/,
        problem: warning(
          'unsupported-call',
          'From 1.46, Sa-Token searches with SCAN, which Spring Data Redis over Jedis refuses on a cluster.',
          TO_LETTUCE,
        ),
      },
    ],
  },
  {
    // 2.7. Its batches are split by slot on every driver.
    name: 'JetCache',
    packages: ['com.alicp.jetcache'],
    artifacts: /^jetcache-/,
    uses: [
      {
        setting: /^jetcache\.remote\.\w+\.(host|sentinels)=/,
        unless: /^jetcache\.remote\.\w+\.(cluster=|type=redis\.?(lettuce|springdata|son))/m,
        problem: forOneServer(
          "JetCache's own client",
          "give that cache the cluster's nodes, in JetCache's cluster mode",
        ),
      },
      {
        setting: /^jetcache\.remote\.\w+\.uri=/,
        unless: /^jetcache\.remote\.\w+\.(mode=cluster|type=redis\.?(springdata|son))/im,
        problem: forOneServer(
          "Without mode: cluster, JetCache's own client",
          "give that cache the cluster's nodes, in JetCache's cluster mode",
        ),
      },
    ],
  },
  // 2.2. Each of its scripts has one key.
  { name: 'lock4j', packages: ['com.baomidou.lock'], artifacts: /^lock4j-redis/, uses: [] },
  // 6.9 and 8.10. Each of their commands and scripts has one key.
  {
    name: 'ShedLock and Bucket4j',
    packages: ['net.javacrumbs.shedlock', 'io.github.bucket4j'],
    artifacts: /^(shedlock-provider-redis-spring|bucket4j(_jdk\d+)?-(redis(-common|son)?|jedis))$/,
    uses: [],
  },
  // 3.15, 4.5 and 6.6. The calls on Quarkus's and Vert.x's clients are not read, so their artifacts are not listed.
  ownClient('Quarkus', [], {
    setting: /^(%prod\.)?quarkus\.redis\.([\w"]+\.)?hosts=/,
    unless: /^(%prod\.)?quarkus\.redis\.([\w"]+\.)?clienttype=(cluster|\$)/im,
    how: "set its client-type to cluster, with the cluster's nodes as hosts",
  }),
  ownClient('Vert.x', ['io.vertx.redis.client'], {
    code: /\bRedis\.createClient\(/,
    unless: /\bRedisClientType\.(CLUSTER|valueOf)\b|\bnew RedisOptions\((?!\))/,
    how: "give it RedisOptions with setType(RedisClientType.CLUSTER) and the cluster's nodes",
  }),
  {
    name: 'Micronaut',
    packages: ['io.micronaut.configuration.lettuce'],
    uses: [
      {
        setting: /^redis\.uri=/,
        with: /^import io\.micronaut\./m,
        unless: /^redis\.uris\b/m,
        problem: forOneServer(
          'With redis.uri, Micronaut makes a client that',
          "list the cluster's nodes in redis.uris, and inject a StatefulRedisClusterConnection",
          FITS_ITS_USERS,
        ),
      },
    ],
  },
  // 5.8 and 1.0
  ownClient("Hutool's RedisDS", ['cn.hutool.db.nosql.redis'], { code: /\bRedisDS\.create\(|\bnew RedisDS\(/ }),
  ownClient("MyBatis's cache", ['org.mybatis.caches.redis'], { code: /\bRedisCache\.class\b/ }),
  {
    // 4.7. An object's helper keys get its name as their tag, so locks, rate limiters, Bloom filters, delayed queues and
    // map caches need nothing. Calls that take other objects' names are in `drivers/redisson.ts`.
    name: 'Redisson',
    packages: ['org.redisson'],
    uses: [
      {
        code: /\.poll(First|Last)?FromAny(WithName)?(Async)?\(/,
        problem: warning(
          'split-command',
          'On a cluster Redisson waits on these queues in turn, a second for each, so an item can wait that long for every other queue.',
          by(way('give each queue a consumer of its own', [], 'no queue must be served before another')),
        ),
      },
    ],
  },
  {
    // Adapter 8.3, streams adapter 0.3, emitter 5.1, and socket.io-redis 6.1. Each counts subscribers on all nodes, and
    // reads one stream at a time. What the sharded adapter needs of ioredis is in `rules/setup.ts`.
    name: "Socket.IO's adapters",
    packages: [
      '@socket.io/redis-adapter',
      '@socket.io/redis-streams-adapter',
      '@socket.io/redis-emitter',
      'socket.io-redis',
    ],
    uses: [
      {
        code: /(?<!\.)\b\w*[aA]dapter\(\s*(\{\s*(host|port)\b|['"`]redis)/,
        with: /['"]socket\.io-redis['"]/,
        problem: forOneServer(
          'Given an address, socket.io-redis makes a client that',
          'give it two cluster clients, as pubClient and subClient',
        ),
      },
    ],
  },
  {
    // 2.0
    name: 'Bee-Queue',
    packages: ['bee-queue'],
    uses: [
      {
        code: /['"]bee-queue['"]/,
        problem: ofQueue(forOneServer("Bee-Queue's client")),
      },
    ],
  },
  {
    // 0.11. It puts its prefix in braces by itself only for a class named Cluster, which ioredis's no longer is.
    name: 'Kue',
    packages: ['kue'],
    uses: [
      {
        code: /\.createQueue\(/,
        unless: /createClientFactory/,
        problem: ofQueue(
          forOneServer(
            "Kue's own client",
            "give it a redis.createClientFactory that returns ioredis's Cluster",
            'its prefix has a hash tag, which renames its keys',
          ),
        ),
      },
      {
        code: /\.createQueue\(/,
        with: /createClientFactory/,
        unless: withTag('prefix'),
        problem: ofQueue(
          error(
            'untagged-queue',
            "Kue's transactions span several keys, and its prefix has no hash tag.",
            underOneTag('prefix'),
          ),
        ),
      },
    ],
  },
  {
    // 0.12
    name: 'RSMQ',
    packages: ['rsmq'],
    uses: [
      {
        code: /['"]rsmq['"]/,
        problem: ofQueue(forOneServer("RSMQ's client")),
      },
    ],
  },
  {
    // 8.3. It takes options for ioredis's Redis or node-redis's createClient, and no client.
    name: 'RedisSMQ',
    packages: ['redis-smq', 'redis-smq-common'],
    uses: [
      {
        code: /\.getSetConfig\(|\bRedisSMQ\.initialize\w*\(|new (\w+\.)?(Producer|Consumer)\(/,
        problem: ofQueue(forOneServer("RedisSMQ's client")),
      },
    ],
  },
  {
    // 9.7
    name: 'node-resque',
    packages: ['node-resque'],
    uses: [
      {
        code: /new (\w+\.)?(Queue|Worker|MultiWorker|Scheduler)\(/,
        unless: withTag('namespace|keyPrefix'),
        problem: ofQueue(
          error(
            'untagged-queue',
            "node-resque's transactions span several keys, and its namespace has no hash tag.",
            underOneTag('namespace'),
          ),
        ),
      },
      {
        code: /new (\w+\.)?Scheduler\(|\.(locks|allDelayed|timestamps)\(\)/,
        problem: error(
          'single-node-command',
          'node-resque finds stuck workers, locks and delayed jobs with SCAN, which goes to any one node of a cluster.',
          must("Its client's scan() must go to the primary that has the namespace's tag, or to every primary."),
        ),
      },
    ],
  },
  {
    // ioredis 2.1, ioredis-yet 2.1, redis-store 3.0 and redis-yet 5.1. Their calls are in `drivers/cache-manager.ts`.
    name: "cache-manager's stores",
    packages: CACHE_STORES,
    uses: [
      {
        code: new RegExp(`['"](${CACHE_STORES.join('|')})['"]`),
        unless: /\b(clusterConfig|redisCluster(Ins)?Store|redisInstance|redisInsStore)\b/,
        problem: forOneServer(
          "The store's own client",
          'give an ioredis store clusterConfig, or use redisClusterStore of cache-manager-redis-yet',
          'no call of the store has several keys or a pattern',
        ),
      },
    ],
  },
  {
    // @liaoliaots/nestjs-redis 10, and its fork
    name: "Nest's Redis module",
    packages: ['@liaoliaots/nestjs-redis', '@songkeys/nestjs-redis'],
    uses: [
      {
        code: /\b\w*RedisModule\.forRoot(Async)?\(/,
        unless: /\bClusterModule\.forRoot/,
        problem: forOneServer(
          "RedisModule's client",
          "use the package's module and service for a cluster",
          FITS_ITS_USERS,
        ),
      },
    ],
  },
  {
    // 4.3. Each of its scripts has one key.
    name: 'rate-limit-redis',
    packages: ['rate-limit-redis'],
    uses: [
      {
        code: /\bsendCommand\s*[:(][\s\S]{0,200}?\.call\(/,
        unless: /\.nodes\(/,
        problem: error(
          'single-node-command',
          'rate-limit-redis sends SCRIPT LOAD through this function, and ioredis picks any node for it, so EVALSHA fails with NOSCRIPT until the script has reached them all.',
          by(
            way(
              "in this function, send SCRIPT to each of cluster.nodes('master') once the cluster is ready, and return the first reply",
              ['server'],
            ),
          ),
        ),
      },
    ],
  },
  {
    // 0.4.11
    name: 'acl',
    packages: ['acl'],
    uses: [
      {
        code: /\bredisBackend\(/,
        unless: /\bredisBackend\([^)]*['"`][\w:.-]*\{\w/,
        problem: ofQueue(
          error(
            'cross-slot-transaction',
            "acl's Redis backend runs MULTI and SUNION over several keys, and its prefix has no hash tag.",
            withoutClusterClient('On a cluster it needs a prefix with a hash tag, and a client that takes callbacks.'),
          ),
        ),
      },
    ],
  },
  {
    // 2.7. It only publishes and subscribes.
    name: 'graphql-redis-subscriptions',
    packages: ['graphql-redis-subscriptions'],
    uses: [
      {
        code: /new RedisPubSub\((?=\s*(\)|\{\s*connection\b))/,
        unless: /\bpublisher\b/,
        problem: throughOneNode(
          'Given no clients, RedisPubSub',
          by(toCluster('give it two cluster clients, as publisher and subscriber')),
        ),
      },
    ],
  },
  {
    // 4.5 and 5.1. It keeps a client that it is given. On a cluster it groups keys by slot, and scans every primary.
    name: "Keyv's store",
    packages: ['@keyv/redis'],
    uses: [
      {
        code: new RegExp(`${KEYV_STORE}(?=${AN_ADDRESS})`, 'i'),
        unless: MAKES_CLUSTER,
        problem: forOneServer(
          "Given an address, Keyv's store makes a client that",
          "give it a client from the package's createCluster in place of the address",
          '@keyv/redis is 4.5 or later',
        ),
      },
      {
        code: new RegExp(`${KEYV_STORE}(?!${AN_ADDRESS}|${A_CLIENT})`, 'i'),
        unless: MAKES_CLUSTER,
        problem: note(
          'unresolved-call',
          "It is not known whether Keyv's store gets a client or an address. For an address it makes a client for one server.",
          'Check that it gets a cluster client.',
        ),
      },
      {
        // 2.8 and 3.0
        code: /\bnew KeyvRedis\(/,
        dependency: /^@keyv\/redis$/,
        before: '4',
        unless: /\buseRedisSets\s*:\s*false/,
        problem: ofQueue(
          error(
            'cross-slot-transaction',
            "This version of Keyv's store writes each entry and its namespace's set in one MULTI, which fails with CROSSSLOT.",
            by(toCluster(`upgrade @keyv/redis to 4.5 or later, and give it ${KEYV_CLUSTER}`, ENTRIES_MAY_GO)),
          ),
        ),
      },
    ],
  },
  {
    // 4.5, which loads @keyv/redis 2 for an address. Later versions take only a store.
    name: 'Keyv',
    packages: ['keyv'],
    uses: [
      {
        code: new RegExp(String.raw`\bnew Keyv(<[^()]*>)?\((?=${KEYV_ADDRESS})`, 'i'),
        dependency: /^@keyv\/redis$/,
        before: '5',
        problem: ofQueue(
          forOneServer(
            "Given Redis's address, Keyv makes a client that",
            `upgrade to Keyv 5 and @keyv/redis 4.5 or later, and give Keyv a store with ${KEYV_CLUSTER}`,
            ENTRIES_MAY_GO,
          ),
        ),
      },
    ],
  },
  {
    // 0.14
    name: 'Moleculer',
    packages: ['moleculer'],
    uses: [
      {
        ...moleculerOption('cacher'),
        unless: WITH_NODES,
        problem: forOneServer(
          "Moleculer's cacher makes a client that",
          "give it type: 'Redis' and options.cluster.nodes",
          'its prefix has a hash tag, or nothing calls its clean(), or del() with several keys',
        ),
      },
      {
        ...moleculerOption('transporter'),
        unless: WITH_NODES,
        problem: throughOneNode(
          "Moleculer's transporter",
          by(toCluster("give it type: 'Redis' and options.cluster.nodes")),
        ),
      },
      {
        ...moleculerOption('discoverer'),
        problem: ofQueue(
          error(
            'single-node-command',
            "Moleculer's Redis discoverer finds the other services with a scan of one node, and reads them with one MGET.",
            by(way("use the discoverer 'Local' in every service", [], 'the transporter can carry the heartbeats')),
          ),
        ),
      },
    ],
  },
  {
    // 3.3
    name: "Apollo Server's cache",
    packages: ['apollo-server-cache-redis'],
    uses: [
      {
        code: /\bnew RedisCache\(/,
        unless: /\bnew RedisClusterCache\(/,
        problem: forOneServer('RedisCache makes a client that', "use the package's RedisClusterCache"),
      },
      {
        code: /\bnew BaseRedisCache\(\s*\{\s*client\b/,
        unless: /\bnoMgetClient\b/,
        problem: error(
          'cross-slot-command',
          'Given a client, this cache joins its reads into one MGET, whose keys are in different slots.',
          by(way('pass the client as noMgetClient', [])),
        ),
      },
    ],
  },
  {
    // 1.2. The two keys of its script share a tag.
    name: "The storage of Nest's throttler",
    packages: ['@nest-lab/throttler-storage-redis'],
    uses: [
      {
        code: /new ThrottlerStorageRedisService\(\s*([{)'"`]|[\w.]*ur[li]\b)/i,
        problem: forOneServer(
          "Given an address, the throttler's storage makes a client that",
          "give it ioredis's Cluster in place of the address",
        ),
      },
    ],
  },
  {
    // 2.19. Its scripts take eight keys that start with the limiter's id.
    name: 'Bottleneck',
    packages: ['bottleneck'],
    uses: [
      {
        code: /\bdatastore['"]?\s*:.*['"](io)?redis['"]|new Bottleneck\.(IO)?RedisConnection\(/,
        unless: /\bid\s*:\s*['"`][^'"`$\n]*\{/,
        problem: error(
          'cross-slot-script',
          "Bottleneck's scripts span several keys, and no limiter's id has a hash tag.",
          withGoals(underOneTag('id'), ["Its datastore must be 'ioredis', with clusterNodes."]),
        ),
      },
    ],
  },
  {
    // 1.3 and 1.4.3, which tags its keys when it is given a cluster client. Its changelog has that from 1.4.0.
    name: 'ioredfour',
    packages: ['ioredfour'],
    uses: [
      {
        code: new RegExp(`['"]ioredfour['"](?![^]*${withTag('namespace').source})`),
        before: '1.4',
        problem: error(
          'cross-slot-script',
          'This version of ioredfour takes a lock with a script on two keys, and its namespace has no hash tag, so it fails with CROSSSLOT.',
          must(
            'All processes must change at once, since a lock under a new name does not exclude one under the old.',
            way('give each client a namespace in braces', ['load']),
          ),
        ),
      },
      {
        code: /\bnew \w+\(\s*\{[^}]{0,200}\bredis\s*:\s*([{'"`]|[\w.]*ur[li]\b)/i,
        problem: forOneServer('Given an address, ioredfour makes a client that', "give it ioredis's Cluster as redis"),
      },
    ],
  },
  // 2.2
  ownClient("Nest's ioredis module", ['@nestjs-modules/ioredis'], {
    code: /\b\w*RedisModule\.forRoot(Async)?\(/,
    unless: /\btype\b.{0,40}['"]cluster['"]/,
    how: "give it type: 'cluster' and nodes, which it has from version 2",
  }),
  // 1.3
  ownClient('nestjs-redis', ['nestjs-redis'], {
    code: /\bRedisModule\.(register|forRootAsync)\(/,
  }),
  // egg-redis 2.6, @eggjs/redis 3.1 and @midwayjs/redis 3.20
  ownClient("The framework's Redis plugin", ['egg-redis', '@eggjs/redis', '@midwayjs/redis'], {
    code: /\bpackage\b.*['"](egg-|@eggjs\/)redis['"]|import (\* as )?\w+ from ['"]@(midwayjs|eggjs)\/redis['"]/,
    unless: /\bcluster\s*:\s*(?!false|\{)\S[^}]*\bnodes\b/,
    how: "put its client's settings in cluster mode",
  }),
  // 9.0
  ownClient("Fastify's Redis plugin", ['@fastify/redis', 'fastify-redis'], {
    code: /['"](@fastify\/|fastify-)redis['"]/,
    unless: /\bregister\([^;]{0,120}\{[^}]{0,200}\bclient\b/,
    how: "register it with ioredis's Cluster as client",
  }),
  // 4.0
  ownClient('koa-redis', ['koa-redis'], {
    code: /['"]koa-redis['"]/,
    unless: /\bisRedisCluster\b|[sS]tore\(\s*\{[^}]{0,200}\bclient\b/,
    how: 'give it isRedisCluster: true and nodes, which it has from version 4',
  }),
  // 9.2
  ownClient("AdonisJS's Redis", ['@adonisjs/redis', '@adonisjs/redis/build/config', '@ioc:Adonis/Addons/Redis'], {
    code: /\bconnections\s*:/,
    unless: /\bclusters\s*:/,
    how: 'give the connection its nodes as clusters, and its other options in clusterOptions.redisOptions',
  }),
  // 7.1
  ownClient("hapi's cache", ['@hapi/catbox-redis', 'catbox-redis'], {
    code: /['"](@hapi\/)?catbox-redis['"]/,
    unless: /\b(options\s*:|\w*(Catbox|Redis|Engine)\w*[(,])\s*\{[^}]{0,200}\b(client|cluster)\b/,
    how: "give it ioredis's Cluster as client",
  }),
  // 1.17, which is also the storage of Nuxt and Nitro
  ownClient("unstorage's driver", ['unstorage/drivers/redis'], {
    code: /['"]unstorage\/drivers\/redis['"]|\bdriver\s*:\s*['"]redis['"]/,
    dependency: /^(unstorage|nuxt|nitro(pack)?)$/,
    unless: /\bcluster\s*:\s*(?!false|true)\S/,
    how: 'give it its nodes as cluster, and its other options in clusterOptions.redisOptions',
    condition: 'nothing calls its getItems(), getKeys() or clear()',
  }),
  // 4.7
  ownClient("Hocuspocus's extension", ['@hocuspocus/extension-redis'], {
    code: /\bnew \w*Redis\w*\(\s*(\)|\{[^}]{0,200}\b(host|port)\b)/,
    unless: /\bnodes\s*[:,]/,
    how: 'give it nodes in place of host and port',
  }),
  // 0.0.1
  ownClient("express-brute's store", ['express-brute-redis'], {
    code: /['"]express-brute-redis['"]/,
    unless: /Store\(\s*\{[^}]{0,200}\bclient\b/,
  }),
  {
    // 1.0. It writes each entry and its namespace's set in one MULTI.
    name: "Keyv's Valkey store",
    packages: ['@keyv/valkey'],
    uses: [
      {
        code: new RegExp(String.raw`\b(createKeyv|new KeyvValkey)\((?=${AN_ADDRESS})`, 'i'),
        unless: MAKES_CLUSTER,
        problem: ofQueue(
          forOneServer(
            "Given an address, Keyv's store makes a client that",
            "give it iovalkey's Cluster and useRedisSets: false",
            `${ENTRIES_MAY_GO}, and nothing calls its getMany(), clear() or iterator()`,
          ),
        ),
      },
    ],
  },
  // 1.1
  ownClient("TypeORM's cache", ['typeorm', '@nestjs/typeorm'], {
    code: /\btype\s*:\s*['"](io)?redis['"]/,
    how: "use type: 'ioredis/cluster', whose remove() must get one id at a time, and whose clear() reaches one node",
  }),
  {
    // 12.6. It only publishes and subscribes, and has no cluster client.
    name: "Nest's Redis transport",
    packages: ['@nestjs/microservices'],
    uses: [
      {
        code: /\bTransport\.REDIS\b/,
        problem: throughOneNode(
          "Nest's transport",
          by(way('give it an address that fails over, such as that of the proxy', ['options'])),
        ),
      },
    ],
  },
  // 11.7, 5.8, 1.6, 3.4 and 11.3. Each of their scripts and transactions has one key.
  {
    name: 'Limiters and locks',
    packages: ['rate-limiter-flexible', 'redis-semaphore', 'async-ratelimiter', 'ratelimiter', '@fastify/rate-limit'],
    uses: [],
  },
];

/** Whether a name such as `kue.createQueue` is from one of these libraries. */
export function isListedLibrary(path: string): boolean {
  return LIBRARIES.some(({ packages }) => packages.some((name) => path === name || path.startsWith(`${name}.`)));
}

export function isListedArtifact(id: string): boolean {
  return LIBRARIES.some(({ artifacts }) => artifacts?.test(id));
}
