/** What each driver does on a cluster, in words. For Java's drivers the facts are in `java-facts.ts`. */
import {
  type Circumstances,
  type Condition,
  callRow,
  type Emulation,
  holds,
  type Outcome,
} from '../project/java-facts.js';
import type { Driver } from '../project/project.js';

/** `fails` with an error, is `split` and loses atomicity, is emulated and `lossy`, or is `fine`. */
export type Effect = 'fails' | 'split' | 'lossy' | 'fine';

/** `what` completes a sentence whose subject is the driver. */
type Behaviour = readonly [effect: Effect, what: string];

const SPLITS = 'splits the call by slot, so it is not atomic and costs a command for each slot';

const EMULATIONS: Record<Emulation, Behaviour> = {
  'split-by-slot': ['split', SPLITS],
  'split-by-key': ['split', 'sends one command per key, so the call is slow and not atomic'],
  miscounts: [
    'split',
    'deletes key by key, not atomically, and returns the number of keys asked for, not of those deleted',
  ],
  'fetches-sets': [
    'split',
    'fetches every set whole and combines them in the application, which is slow and not atomic',
  ],
  'in-steps': ['split', 'takes several commands for it, so the call is not atomic'],
  'fails-on-target': ['split', 'copies and deletes, so the rename is not atomic, and fails if the target exists'],
  'sets-some': ['lossy', 'sets slot by slot, and can return false with some of the keys written'],
  'sets-some-as-all': ['lossy', 'sets slot by slot, and can return true with only some of the keys written'],
  'keeps-old-members': ['lossy', 'adds to the destination instead of replacing it, so old members stay'],
  'loses-ttl': ['lossy', 'dumps, restores and deletes, and the TTL is lost'],
  'pops-then-pushes': ['lossy', 'pops and then pushes, so a crash between the two loses the item'],
  'pops-all': ['lossy', 'pops from every list that is not empty and returns one item; the others are lost'],
  reverses: ['lossy', 'sorts and then pushes, which stores the list in reverse'],
  'does-nothing': ['lossy', 'silently does nothing for it inside a pipeline'],
};

function inWords({ does, exception }: Outcome): Behaviour {
  if (does === 'transaction-per-node')
    return ['fails', `runs a separate transaction on each node, and throws ${exception} if one has two of the slots`];
  return exception ? ['fails', `throws ${exception}`] : (EMULATIONS[does as Emulation] ?? ['fine', '']);
}

/** Node's clients, for keys in different slots. The first row that fits decides. */
const ACROSS_SLOTS: readonly (readonly [drivers: RegExp, commands: RegExp, ...Behaviour])[] = [
  [/^(glide|slotwise)$/, /^pipeline$/, 'fine', ''],
  [/./, /^redlock$/, 'fails', 'fails to take the lock, with an error that looks like contention'],
  [/^slotwise$/, /^(mget|exists|touch)$/, 'fine', ''],
  [/^slotwise$/, /^(mset|del|unlink)$/, 'split', 'splits the call by slot, so a failure can leave it partly done'],
  [/^(node-redis|glide)$/, /^(mget|mset|del|unlink|exists|touch)$/, 'split', SPLITS],
  [/^ioredis$/, /^pipeline$/, 'fails', 'rejects exec() unless all the keys happen to be on one node'],
  [
    /^node-redis/,
    /^pipeline$/,
    'fails',
    'sends everything to one node, and fails with MOVED after some writes have landed',
  ],
  [/^glide$/, /./, 'fails', 'rejects with a RequestError'],
  [/^slotwise$/, /./, 'fails', 'refuses with a CrossSlotError'],
  [/./, /^sort_ro$/, 'fails', 'gets an error for the BY or GET pattern'],
];

function javaOutcome(driver: Driver, command: string, circumstances?: Circumstances): Outcome | undefined {
  return callRow(driver, command.replace(/^script load$/, 'script'), circumstances)?.[2];
}

export function acrossSlots(
  driver: Driver,
  command: string,
  circumstances?: Circumstances,
): { effect: Effect; what: string } {
  const outcome = javaOutcome(driver, command, circumstances);
  const [, , ...ofNode] =
    ACROSS_SLOTS.find(([drivers, commands]) => drivers.test(driver) && commands.test(command)) ?? [];
  const [effect = 'fails', what = 'fails with CROSSSLOT'] = outcome ? inWords(outcome) : ofNode;
  return { effect, what };
}

const BEFORE_JEDIS_4_4 = { jedis: { before: '4.4' } };

type TextRow = readonly [drivers: RegExp, commands: RegExp, text: string, when?: Condition];

/** Methods that a cluster client does not have, so that there is nothing to run. */
const ABSENT: readonly TextRow[] = [
  [/^jedis$/, /^pipeline$/, 'has no pipelined() on JedisCluster in this version', BEFORE_JEDIS_4_4],
  [/^jedis$/, /^flush/, 'has no such method on JedisCluster in this version', BEFORE_JEDIS_4_4],
  [/^jedis$/, /^randomkey$/, 'has no such method on JedisCluster in this version', { jedis: { before: '4.0' } }],
  [/^jedis$/, /^info$/, 'has no info() that works on JedisCluster in this version', { jedis: { before: '6.0' } }],
  [/^jedis$/, /^script load$/, 'loads a script on one node only in this version', BEFORE_JEDIS_4_4],
  [/^spring-/, /^move$/, 'has no other database to move a key to'],
  [/^jedis$/, /^watch$/, 'has no transactions on JedisCluster'],
  [/^lettuce$/, /^(transaction|watch)$/, 'has no transactions on its cluster connection'],
  [/^node-redis/, /^watch$/, 'has no working watch() on its cluster client'],
];

/** What the driver does with a call that fails whatever its keys are. */
export function refusal(driver: Driver, command: string, circumstances: Circumstances): string | undefined {
  const { does, exception } = javaOutcome(driver, command, circumstances) ?? {};
  if (does === 'always-throws')
    return `throws ${exception}${/^(dbsize|flush|native|script|scan|keyless)/.test(command) ? '' : ', even for keys in one slot'}`;
  if (does === 'misses-conflicts')
    return "does not tie WATCH to the transaction's connection, so conflicts can go unnoticed";
  return ABSENT.find(
    ([drivers, commands, , when]) => drivers.test(driver) && commands.test(command) && holds(when, circumstances),
  )?.[2];
}

/** Whether a command about the whole keyspace goes to every primary. */
export function reachesAllNodes(driver: Driver, command: string, circumstances?: Circumstances): boolean {
  if (driver === 'jedis' && command === 'randomkey') return holds({ jedis: { since: '8.0' } }, circumstances ?? {});
  const outcome = javaOutcome(driver, command, circumstances);
  return outcome ? outcome.does !== 'needs-tag' : !/^(ioredis|node-redis-old|unknown)$/.test(driver);
}
