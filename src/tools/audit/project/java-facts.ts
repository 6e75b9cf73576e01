/** What Java's drivers do on a cluster. test/interop/drivers.test.ts runs every row on one, and fails if it is untrue. */
import { isWithin, type Range } from './versions.js';

export type JavaDriver =
  'spring-lettuce' | 'spring-jedis' | 'spring-redisson' | 'spring-reactive' | 'jedis' | 'lettuce' | 'redisson';

export interface Versions {
  readonly boot?: string;
  readonly lettuce?: string;
  readonly jedis?: string;
  readonly redisson?: string;
}

/** How a call is made, where that changes what it does. `by-name` is Spring's `execute("MGET", …)`. */
export type Form = 'in-pipeline' | 'by-name' | 'RedisClusterClient';

export interface Circumstances {
  readonly versions?: Versions;
  readonly form?: Form;
}

/** A row for some versions does not apply to a version that is not known. */
export type Condition = { readonly form?: Form } & { readonly [Library in keyof Versions]?: Range };

/** With keys in different slots, the call gives the right result by several commands, or a wrong one with no error. */
export type Emulation =
  | 'split-by-slot'
  | 'split-by-key'
  | 'miscounts'
  | 'fetches-sets'
  | 'in-steps'
  | 'fails-on-target'
  | 'sets-some'
  | 'sets-some-as-all'
  | 'keeps-old-members'
  | 'loses-ttl'
  | 'pops-then-pushes'
  | 'pops-all'
  | 'reverses'
  | 'does-nothing';

export type Outcome =
  | { readonly does: Emulation | 'all-nodes' | 'one-round-trip' | 'misses-conflicts'; readonly exception?: undefined }
  | {
      /**
       * `throws` across slots, and `always-throws` in one too. `needs-tag` throws unless its pattern has a hash tag.
       * `transaction-per-node` runs one on each node, and throws if a node has two of the slots.
       */
      readonly does: 'throws' | 'always-throws' | 'needs-tag' | 'transaction-per-node';
      readonly exception: string;
    };

/** `commands` has spaces between its names, or is `*` for every command with several keys. */
type CallRow = readonly [drivers: readonly JavaDriver[], commands: string, outcome: Outcome, when?: Condition];

const API = 'InvalidDataAccessApiUsageException';
const UNSUPPORTED = 'UnsupportedOperationException';
const throws = (exception: string): Outcome => ({ does: 'throws', exception });
const alwaysThrows = (exception: string): Outcome => ({ does: 'always-throws', exception });

const OWN_TEMPLATES = ['spring-lettuce', 'spring-jedis'] as const;
const TEMPLATES = [...OWN_TEMPLATES, 'spring-redisson'] as const;
const EMULATING = [...OWN_TEMPLATES, 'spring-reactive'] as const;
const SPLITTABLE = 'mget mset del unlink exists touch';
const IN_PIPELINE = { form: 'in-pipeline' } as const;
const JEDIS_2 = { jedis: { before: '3.0' } };
const JEDIS_8 = { jedis: { since: '8.0' } };
/** Over Jedis, such a Spring runs no script on a cluster. */
export const WITHOUT_SCRIPTS = { boot: { before: '2.2' } };
/** It can't parse what Redis 7 answers to COMMAND, which only its cluster client sends. */
export const LETTUCE_BEFORE_REDIS_7 = { lettuce: { before: '5.3.2' } };

/** The first row that fits decides. */
export const CALLS: readonly CallRow[] = [
  // Whatever the keys are
  [OWN_TEMPLATES, 'transaction watch select', alwaysThrows(API)],
  [['spring-redisson'], 'transaction', { does: 'transaction-per-node', exception: API }],
  [['spring-redisson'], 'watch', { does: 'misses-conflicts' }],
  [['spring-redisson'], 'select', alwaysThrows(UNSUPPORTED)],
  [['jedis'], 'transaction', alwaysThrows(UNSUPPORTED)],
  [['spring-jedis'], 'eval evalsha script', alwaysThrows(API), WITHOUT_SCRIPTS],
  [['spring-jedis'], 'keyless', alwaysThrows(API), { jedis: { before: '4.0' } }],
  [['jedis'], 'keyless', alwaysThrows('JedisClusterException'), JEDIS_2],
  [['jedis'], 'keyless', alwaysThrows('JedisClusterOperationException'), { jedis: { before: '4.0' } }],
  [OWN_TEMPLATES, 'native', alwaysThrows('ClassCastException')],

  // Pipelines
  [['spring-jedis'], 'pipeline', alwaysThrows(UNSUPPORTED), { boot: { before: '3.0' } }],
  [['spring-jedis'], 'pipeline', alwaysThrows(API)],
  [['spring-lettuce', 'spring-redisson', 'jedis', 'lettuce', 'redisson'], 'pipeline', { does: 'one-round-trip' }],
  [['spring-lettuce'], SPLITTABLE, throws('RedisSystemException'), { ...IN_PIPELINE, boot: { before: '3.2.5' } }],
  [['spring-lettuce'], 'rename sunion sinter', { does: 'does-nothing' }, IN_PIPELINE],
  [['spring-lettuce'], 'sdiff smove', throws('NullPointerException'), IN_PIPELINE],
  [['spring-lettuce'], 'eval', throws('RedisPipelineException'), IN_PIPELINE],
  [['spring-redisson'], 'rename', alwaysThrows('InvalidDataAccessResourceUsageException'), IN_PIPELINE],
  [['spring-redisson'], 'unlink exists touch sunion sinter sdiff smove', throws('RedisPipelineException'), IN_PIPELINE],

  // The whole keyspace
  [['spring-jedis'], 'scan', alwaysThrows(API)],
  [['spring-lettuce'], 'scan', alwaysThrows(API), { boot: { before: '2.1' } }],
  [['jedis'], 'dbsize flushdb flushall', alwaysThrows('JedisClusterException'), JEDIS_2],
  [['jedis'], 'keys dbsize', { does: 'all-nodes' }, JEDIS_8],
  [['jedis'], 'keys scan', { does: 'needs-tag', exception: 'IllegalArgumentException' }],
  [['jedis'], 'dbsize', alwaysThrows(UNSUPPORTED)],
  [['jedis'], 'flushdb flushall', alwaysThrows('JedisBroadcastException'), { jedis: { since: '4.4', before: '6.2' } }],
  [['spring-lettuce', 'spring-redisson', 'spring-reactive', 'lettuce', 'redisson'], 'scan', { does: 'all-nodes' }],
  [[...TEMPLATES, 'spring-reactive', 'lettuce'], 'keys', { does: 'all-nodes' }],
  [[...TEMPLATES, 'spring-reactive', 'lettuce', 'redisson'], 'dbsize', { does: 'all-nodes' }],
  [[...TEMPLATES, 'spring-reactive', 'jedis', 'lettuce', 'redisson'], 'flushdb flushall', { does: 'all-nodes' }],
  [[...TEMPLATES, 'jedis', 'lettuce', 'redisson'], 'script', { does: 'all-nodes' }],

  // Keys in different slots
  [['spring-lettuce'], '*', throws('RedisSystemException'), { form: 'by-name' }],
  [['spring-jedis'], '*', throws(API), { form: 'by-name' }],
  [['spring-lettuce', 'spring-reactive', 'lettuce', 'redisson'], SPLITTABLE, { does: 'split-by-slot' }],
  [['spring-jedis'], 'del', { does: 'miscounts' }],
  [['spring-jedis'], 'mget mset unlink exists touch', { does: 'split-by-key' }],
  [['spring-redisson'], 'mget mset del', { does: 'split-by-key' }],
  [['jedis'], SPLITTABLE, { does: 'split-by-key' }, { ...JEDIS_8, form: 'RedisClusterClient' }],
  [[...OWN_TEMPLATES, 'lettuce'], 'msetnx', { does: 'sets-some' }],
  [['redisson'], 'msetnx', { does: 'sets-some' }, { redisson: { before: '3.34' } }],
  [['redisson'], 'msetnx', { does: 'sets-some-as-all' }],
  [EMULATING, 'rename renamenx', { does: 'loses-ttl' }],
  [['spring-redisson'], 'rename', { does: 'fails-on-target' }],
  [['spring-redisson'], 'renamenx', { does: 'in-steps' }],
  [['redisson'], 'rename', throws('RedisException'), { redisson: { before: '3.34' } }],
  [['redisson'], 'rename', { does: 'loses-ttl' }],
  [['redisson'], 'copy', { does: 'in-steps' }, { redisson: { since: '4.4' } }],
  [OWN_TEMPLATES, 'sort', { does: 'reverses' }],
  [EMULATING, 'sunion sinter sdiff', { does: 'fetches-sets' }],
  [OWN_TEMPLATES, 'sintercard', { does: 'fetches-sets' }],
  [EMULATING, 'sunionstore sinterstore sdiffstore', { does: 'keeps-old-members' }],
  [EMULATING, 'smove', { does: 'in-steps' }],
  [EMULATING, 'rpoplpush', { does: 'pops-then-pushes' }],
  [OWN_TEMPLATES, 'brpoplpush', { does: 'pops-then-pushes' }],
  [OWN_TEMPLATES, 'blpop brpop', { does: 'pops-all' }],
  [['redisson'], 'transaction', throws('RedisException'), { redisson: { before: '3.29' } }],
  [['redisson'], 'transaction', { does: 'transaction-per-node', exception: 'RedisException' }],
  [['spring-lettuce'], 'pfcount pfmerge', throws(API)],
  [['spring-reactive'], 'pfcount pfmerge msetnx bitop zunionstore zinterstore blpop brpop', throws(API)],
  [['spring-reactive'], 'zunion', throws('RedisCommandExecutionException')],
  [['spring-lettuce', 'spring-reactive'], '*', throws('RedisSystemException')],
  [['spring-jedis'], 'copy', throws('JedisClusterOperationException')],
  [['spring-jedis', 'spring-redisson'], '*', throws(API)],
  [['jedis'], '*', throws('JedisClusterException'), JEDIS_2],
  [['jedis'], '*', throws('JedisClusterOperationException')],
  [['lettuce'], '*', throws('RedisCommandExecutionException')],
  [['redisson'], '*', throws('RedisException')],
];

type SetupRow<Value = string> = readonly [drivers: readonly JavaDriver[], value: Value, when?: Condition];

const BOOT = ['spring-lettuce'] as const;
const LETTUCE_7 = { lettuce: { since: '7.0' } };

/** What a set-up does. In each entry, the first row that fits decides. */
export const SETUPS = {
  prefix: [
    [BOOT, 'spring.redis', { boot: { before: '3.0' } }],
    [BOOT, 'spring.data.redis', { boot: { since: '3.0' } }],
  ],
  database: [[OWN_TEMPLATES, 'ignored']],
  sentinelBesideCluster: [[BOOT, 'no-cluster']],
  masterReplicaNodes: [[BOOT, 'no-cluster']],
  singleServerClient: [[[...OWN_TEMPLATES, 'jedis', 'lettuce', 'redisson'], 'MOVED']],
  defaultTimeoutSeconds: [
    [['spring-lettuce'], '60'],
    [['spring-jedis'], '2'],
  ],
  defaultRefresh: [
    [BOOT, 'adaptive', LETTUCE_7],
    [BOOT, 'none'],
  ],
  refreshByProperties: [[BOOT, 'periodic and adaptive']],
  refreshByPropertiesAndClientOptions: [
    [BOOT, 'adaptive', LETTUCE_7],
    [BOOT, 'none'],
  ],
  defaultPoolWait: [[OWN_TEMPLATES, 'endless']],
  poolWithoutLibrary: [[BOOT, 'ignored']],
  commandWhilePoolIsEmpty: [
    [['spring-lettuce'], 'works'],
    [['spring-jedis'], 'waits for the pool'],
  ],
  pipelineWhilePoolIsEmpty: [[BOOT, 'waits for the pool']],
  connectionsPerPipeline: [[BOOT, 'one for each primary']],
  connectionsPerPooledPipeline: [[BOOT, 'none']],
  keyspaceEvents: [
    [OWN_TEMPLATES, 'one-node'],
    [['spring-redisson', 'redisson'], 'all-nodes'],
  ],
  infoReply: [
    [OWN_TEMPLATES, 'prefixed'],
    [['spring-redisson', 'lettuce'], 'one-node'],
  ],
  configReply: [
    [OWN_TEMPLATES, 'prefixed'],
    [['spring-redisson'], 'one-node'],
  ],
  configSet: [
    [['jedis'], 'absent', { jedis: { before: '4.4' } }],
    [['jedis'], 'all-nodes'],
    [['lettuce'], 'one-node'],
  ],
  defaultReads: [[['redisson'], 'replicas']],
  cacheClear: [[TEMPLATES, 'KEYS']],
  cacheClearByScan: [
    [['spring-lettuce', 'spring-redisson'], 'SCAN'],
    [['spring-jedis'], API],
  ],
  writeInSpringTransaction: [
    [OWN_TEMPLATES, API],
    [['spring-redisson'], 'works'],
  ],
  writeInReadOnlySpringTransaction: [[TEMPLATES, 'works']],
  bootTemplateKeys: [[BOOT, 'jdk']],
  hashFieldsWithTextKeys: [[BOOT, 'jdk']],
  cacheValues: [[BOOT, 'jdk']],
  jsonSerializer: [[BOOT, 'class-names']],
  genericJackson2Serializer: [[BOOT, 'class-names']],
  genericJackson3Serializer: [[BOOT, 'plain']],
} as const satisfies Record<string, readonly SetupRow[]>;

export type Setup = keyof typeof SETUPS;

/** The drivers that Spring Boot brings, from each of these versions of it. */
const MANAGED: readonly Versions[] = [
  { boot: '4.1', lettuce: '7.5', jedis: '7.4' },
  { boot: '4.0', lettuce: '6.8', jedis: '7.0' },
  { boot: '3.5', lettuce: '6.6', jedis: '6.0' },
  { boot: '3.2', lettuce: '6.3', jedis: '5.0' },
  { boot: '3.0', lettuce: '6.2', jedis: '4.3' },
  { boot: '2.7', lettuce: '6.1', jedis: '3.8' },
  { boot: '2.6', lettuce: '6.1', jedis: '3.7' },
  { boot: '2.5', lettuce: '6.1', jedis: '3.6' },
  { boot: '2.4', lettuce: '6.0', jedis: '3.3' },
  { boot: '2.3.2', lettuce: '5.3.2', jedis: '3.3' },
  { boot: '2.3', lettuce: '5.3', jedis: '3.3' },
  { boot: '2.2', lettuce: '5.2', jedis: '3.1' },
  { boot: '2.1', lettuce: '5.1', jedis: '2.9' },
  { boot: '2.0', lettuce: '5.0', jedis: '2.9' },
  { boot: '1.5', jedis: '2.9' },
  { boot: '1.4', jedis: '2.8' },
  { boot: '1.3', jedis: '2.7' },
];

/** The versions that a build states, and for the others, the least that its Spring Boot brings. */
export function withManaged(stated: Versions): Versions {
  const managed = MANAGED.find(({ boot }) => isWithin(stated.boot, { since: boot }));
  return { ...stated, lettuce: stated.lettuce ?? managed?.lettuce, jedis: stated.jedis ?? managed?.jedis };
}

export function holds({ form, ...ranges }: Condition = {}, { versions = {}, form: used }: Circumstances): boolean {
  return (
    (!form || form === used) &&
    Object.entries(ranges).every(([library, range]) => isWithin(versions[library as keyof Versions], range))
  );
}

/** Undefined for a driver that is not Java's. */
export function callRow(driver: string, command: string, circumstances: Circumstances = {}): CallRow | undefined {
  return CALLS.find(
    ([drivers, commands, , when]) =>
      drivers.some((each) => each === driver) &&
      (commands === '*' || commands.split(' ').includes(command)) &&
      holds(when, circumstances),
  );
}

type ValueOf<Name extends Setup> = (typeof SETUPS)[Name][number][1];

export function setupRow(name: Setup, driver: string, versions?: Versions): SetupRow | undefined {
  const rows: readonly SetupRow[] = SETUPS[name];
  return rows.find(([drivers, , when]) => drivers.some((each) => each === driver) && holds(when, { versions }));
}

export function setupOf<Name extends Setup>(
  name: Name,
  driver: string,
  versions?: Versions,
): ValueOf<Name> | undefined {
  return setupRow(name, driver, versions)?.[1] as ValueOf<Name> | undefined;
}
