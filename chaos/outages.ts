import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalCluster, LocalNode } from '../src/dev/index.js';
import { connect } from '../src/index.js';
import { heal } from '../test/faults/actions.js';
import { startTraffic } from '../test/faults/traffic.js';
import { until } from '../test/support/wait.js';
import { type CleanUp, clusterFor, keysOn, LOAD, noneOf, type Row } from './row.js';

const ROUNDS = 3;
const DEFAULT_TIMEOUT = 3000;
/** The default deadline may outlast the outage, so some calls have one that surely doesn't. */
const SHORT_TIMEOUT = 500;

interface Outage {
  /** From the replica's promotion to the first write that succeeded on the shard. */
  readonly delay: number;
  readonly errorsElsewhere: number;
  readonly overdue: number;
  readonly sound: boolean;
}

/** The last moment at which the node is known to have been a replica still, so a delay counted from it errs high. */
async function promotionOf(replica: LocalNode): Promise<number> {
  let lastAsReplica = performance.now();
  await until(
    async () => {
      const asked = performance.now();
      if ((await replica.call<string[]>('ROLE'))[0] === 'master') return true;
      lastAsReplica = asked;
      return false;
    },
    { interval: 1 },
  );
  return lastAsReplica;
}

async function outage(cleanUp: CleanUp, cluster: LocalCluster, fault: 'stop' | 'freeze'): Promise<Outage> {
  const [victim, ...others] = (await cluster.primaries()) as [LocalNode, ...LocalNode[]];
  const [replica] = (await cluster.replicasOf(victim)) as [LocalNode];
  const own = await keysOn(cluster, victim, 10);
  const elsewhere = (await Promise.all(others.map((node) => keysOn(cluster, node, 10)))).flat();
  const redis = await connect(cluster.url);
  const hasty = startTraffic(redis.with({ timeout: SHORT_TIMEOUT }), await keysOn(cluster, victim, 2));
  const traffic = startTraffic(redis, [...own, ...elsewhere], LOAD);
  cleanUp.push(() => redis.close(), hasty.stop, traffic.stop);
  await sleep(500);

  await victim[fault]();
  const failed = performance.now();
  const promoted = await promotionOf(replica);
  await until(() => traffic.firstSuccess(promoted, own), { interval: 100 });
  const { history } = traffic;
  history.mayBeLost = ({ key, issuedAt }) => own.includes(key) && issuedAt < failed;
  await hasty.stop();
  const sound = noneOf(await traffic.finish());
  await redis.close();
  await heal(cluster);

  const resumed = history.entries
    .filter(({ key, writes, error, settledAt = 0 }) => own.includes(key) && writes && !error && settledAt > promoted)
    .reduce((first, { settledAt = first }) => Math.min(first, settledAt), Number.POSITIVE_INFINITY);
  return {
    delay: resumed - promoted,
    errorsElsewhere: history.failures.filter(({ key }) => !own.includes(key)).length,
    overdue: Math.max(history.overdue(DEFAULT_TIMEOUT), hasty.history.overdue(SHORT_TIMEOUT)),
    sound,
  };
}

/** The worst of several outages. */
async function worst(cleanUp: CleanUp, fault: 'stop' | 'freeze', fullCoverage: string): Promise<Outage> {
  const cluster = await clusterFor(cleanUp, { config: { 'cluster-require-full-coverage': fullCoverage } });
  const all: Outage[] = [];
  for (let round = 0; round < ROUNDS; round++) all.push(await outage(cleanUp, cluster, fault));
  const most = (figure: 'delay' | 'errorsElsewhere' | 'overdue'): number =>
    Math.ceil(Math.max(...all.map((one) => one[figure])));
  const sound = all.every((one) => one.sound);
  return { delay: most('delay'), errorsElsewhere: most('errorsElsewhere'), overdue: most('overdue'), sound };
}

const unsound = (sound: boolean): string => (sound ? '' : '; the history breaks a promise');

export const killed: Row = {
  id: 'killed',
  fault: `Primary killed (worst of ${ROUNDS})`,
  target: "writes succeed within 50 ms of the replica's promotion; 0 errors on other shards",
  async run(cleanUp) {
    const { delay, errorsElsewhere, sound } = await worst(cleanUp, 'stop', 'yes');
    return {
      result: `${delay} ms; ${errorsElsewhere} errors${unsound(sound)}`,
      met: delay <= 50 && errorsElsewhere === 0 && sound,
    };
  },
};

export const frozen = (['on', 'off'] as const).map(
  (coverage): Row => ({
    id: `frozen-${coverage}`,
    fault: `Primary frozen, \`cluster-require-full-coverage\` ${coverage} (worst of ${ROUNDS})`,
    target: 'writes succeed within 200 ms of the promotion; no call unsettled 300 ms past its deadline',
    async run(cleanUp) {
      const { delay, overdue, sound } = await worst(cleanUp, 'freeze', coverage === 'on' ? 'yes' : 'no');
      return {
        result: `${delay} ms; at most ${overdue} ms past${unsound(sound)}`,
        met: delay <= 200 && overdue <= 300 && sound,
      };
    },
  }),
);
