/** What to do about calls that go wrong whatever their keys are, in the driver and the versions of the build. */
import {
  type Condition,
  holds,
  LETTUCE_BEFORE_REDIS_7,
  type Versions,
  WITHOUT_SCRIPTS,
} from '../project/java-facts.js';
import type { Driver } from '../project/project.js';
import { type Advice, by, must, type Way, way } from './advice.js';
import { refusal } from './behaviour.js';

/** The first row that fits decides. */
type Row = readonly [drivers: RegExp, commands: RegExp, fix: (versions: Versions) => Advice, when?: Condition];

/** Such a Spring scans neither a cluster nor one of its nodes. */
const WITHOUT_SCANS = { boot: { before: '2.1' } };
const JEDIS_4_4 = { jedis: { since: '4.4' } };
const INTO_SCRIPT =
  'move the transaction, with any check that WATCH guards, into one Lua script that takes its keys in KEYS';

/** An old client takes callbacks, and returns no promises. */
export const AWAIT_ALL = 'and wait for all the replies, as Promise.all does';
export const FIGURES = 'The figures must cover every primary: counts add up, but limits and ratios hold for each node.';

export const TO_SCRIPT = must('All its keys, also watched ones, must share a slot.', way(INTO_SCRIPT, ['script']));

export const TO_REDISSON = way("use Redisson's connection factory, which listens on every primary, and audit again", [
  'build',
  'options',
]);

/** A WATCH may be left over from a transaction that is gone, or have its MULTI out of sight. */
export const FOR_LONE_WATCH = by(
  way('remove it and its UNWATCH, since it guards nothing', [], 'no MULTI follows it on its connection'),
  way(INTO_SCRIPT, ['script'], 'one follows, and all the keys share a slot'),
);

export function hasClusterPipeline(versions: Versions | undefined): boolean {
  return holds(JEDIS_4_4, { versions });
}

function upgrade(to: string): Way {
  return way(`upgrade to ${to} or later, and audit again`, ['build']);
}

/** Undefined before Spring Boot 2, which has no Lettuce. */
export function toLettuce(versions: Versions): Way | undefined {
  if (holds({ boot: { before: '2.0' } }, { versions })) return undefined;
  const version = holds(LETTUCE_BEFORE_REDIS_7, { versions }) ? ' 5.3.7.RELEASE' : '';
  return way(`switch Spring Data Redis to Lettuce${version}, and audit again`, ['build', 'options']);
}

/** The Spring Data Redis of Boot 2 can't load such a Jedis. */
function toNewerJedis(versions: Versions): Way | undefined {
  if (holds({ boot: { before: '3.0' } }, { versions })) return undefined;
  return way(`upgrade Jedis ${versions.jedis} to 4.4 or later, whose JedisCluster has pipelined()`, ['build']);
}

/** How a driver names the primaries. */
const PRIMARIES: readonly (readonly [drivers: RegExp, primaries: string])[] = [
  [/^ioredis$/, "each of cluster.nodes('master'), once the cluster is ready"],
  [
    /^node-redis/,
    "each primary, which from node-redis 4 createCluster's client lists in masters, and reaches with nodeClient(master)",
  ],
  [/^jedis$/, "each primary among JedisCluster's getClusterNodes(), which has the replicas too"],
  [/^spring-(lettuce|jedis)$/, "each primary among RedisClusterConnection's clusterGetNodes()"],
];

/** For a command that must reach every primary, and reaches one node or none. `byName` is as in an `Operation`. */
export function onEveryPrimary(driver: Driver, command: string, byName = false): Advice {
  if (command === 'script load')
    return must(
      'A node must have the script when it is to run it, also after a failover.',
      way('send its text with EVAL, always or whenever EVALSHA gets NOSCRIPT', ['result']),
    );
  if (command === 'config set')
    return must(
      'Every node needs the setting, also replicas and nodes that are added or restarted.',
      way("put it in the servers' own configuration, and remove the call", [], 'its value is known beforehand'),
      way('send it to each node', ['server']),
    );
  const primaries = PRIMARIES.find(([drivers]) => drivers.test(driver))?.[1] ?? 'each primary';
  const isOfSpring = byName && driver.startsWith('spring') && command !== 'scan';
  const action = isOfSpring ? "call the connection's own method for it" : `send it to ${primaries}`;
  if (command.startsWith('flush'))
    return must(
      'A flush must not reach what other databases or servers hold today.',
      way(action, ['server'], 'the cluster holds no such data'),
      way(
        'scan each primary for it, and delete those keys one by one',
        [],
        'all its keys, and no others, have one prefix',
      ),
    );
  const goal = command.startsWith('scan')
    ? 'Each primary must be scanned to its end, with a cursor of its own.'
    : command === 'info'
      ? FIGURES
      : 'It must reach every primary, and callers must get one reply for all, in the present form.';
  return must(goal, way(action, ['server']));
}

const ONE_BY_ONE = way('send the commands one by one', ['result'], 'there is time for a round trip for each');

const REFUSED: readonly Row[] = [
  [/^spring-jedis$/, /^(eval|script)/, () => by(upgrade('Spring Boot 2.2'))],
  [
    /^spring-jedis$/,
    /^(transaction|watch)$/,
    () =>
      must(
        'What is to be atomic must become a Lua script, and this version runs none on a cluster.',
        upgrade('Spring Boot 2.2'),
      ),
    WITHOUT_SCRIPTS,
  ],
  [/^spring-/, /^scan$/, () => by(upgrade('Spring Boot 2.1')), WITHOUT_SCANS],
  [/^spring-/, /^scan$/, () => onEveryPrimary('spring-jedis', 'scan')],
  [
    /^spring-/,
    /^native$/,
    () => by(way("make the same calls through the template's or the connection's own methods", ['result'])),
  ],
  [
    /jedis$/,
    /^keyless/,
    () => by(way('pass a key in KEYS, which chooses the node', ['arguments'], 'it uses no key outside that slot')),
  ],
  [/./, /^move$/, () => by(way('give that database a key prefix, and move the key by name', ['names', 'atomicity']))],
  [
    /^spring-redisson$/,
    /^rename$/,
    () => by(way('rename after the pipeline', ['result'], 'no later command of it uses these keys')),
  ],
  [/./, /^(transaction|watch)$/, () => TO_SCRIPT],
  [/^spring-jedis$/, /^pipeline$/, (versions) => by(ONE_BY_ONE, toLettuce(versions))],
  [/^jedis$/, /^pipeline$/, (versions) => by(ONE_BY_ONE, toNewerJedis(versions))],
];

/** For a call that the driver refuses on any cluster. */
export function refusedFix(driver: Driver, command: string, versions: Versions = {}): Advice | undefined {
  const row = REFUSED.find(
    ([drivers, commands, , when]) => drivers.test(driver) && commands.test(command) && holds(when, { versions }),
  );
  const isOfKeyspace = driver === 'jedis' && /^(dbsize|info|flush|randomkey|script load)/.test(command);
  return isOfKeyspace ? onEveryPrimary(driver, command) : row?.[2](versions);
}

/** For KEYS where it reaches every primary, and blocks them. */
export function scanFix(driver: Driver, versions: Versions | undefined): Advice {
  const condition = 'callers can take a key twice, and miss one that is added meanwhile';
  const isSpring = driver.startsWith('spring');
  if (isSpring && holds(WITHOUT_SCANS, { versions }))
    return must('Spring can scan a cluster only from Boot 2.1, so KEYS must stay until then.');
  if (refusal(driver, 'scan', { versions }))
    return by(
      way(
        'scan each primary by itself, since Spring scans no whole cluster over Jedis',
        ['result', 'server'],
        condition,
      ),
    );
  const lacksScan = isSpring && holds({ boot: { before: '2.7' } }, { versions });
  return by(
    way(`use SCAN${lacksScan ? " on a RedisCallback's connection" : ''}, up to its last cursor`, ['result'], condition),
  );
}

/** How a driver sends many commands without waiting for each, where it can. */
function batchOf(driver: Driver, versions: Versions | undefined): string | undefined {
  if (driver === 'jedis') return hasClusterPipeline(versions) ? "queue them in JedisCluster's pipelined()" : undefined;
  if (driver === 'spring-jedis' || driver === 'spring-reactive') return undefined;
  if (driver.startsWith('spring-'))
    return 'make only these calls in executePipelined, where they return null, and take the replies from its list';
  if (driver === 'lettuce') return 'start them on async(), and wait for all the futures';
  if (driver === 'redisson') return 'queue them in an RBatch';
  if (driver === 'slotwise') return 'queue them in pipeline()';
  return `start a few hundred at a time, ${AWAIT_ALL}`;
}

export function loopFix(driver: Driver, versions: Versions | undefined): Advice {
  const batch = batchOf(driver, versions);
  const condition = 'no reply or failure decides what is sent next';
  return batch
    ? by(way(batch, ['order', 'result'], condition))
    : must('The loop should be short, since this driver has no pipeline on a cluster.');
}
