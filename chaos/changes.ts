import type { LocalCluster } from '../src/dev/index.js';
import { connect, slotOf } from '../src/index.js';
import { startTraffic } from '../test/faults/traffic.js';
import { clusterFor, counted, LOAD, noneOf, type Row } from './row.js';

const TAGS = ['a', 'b', 'c', 'd'];
const FAILOVERS = 3;
const MOVES = FAILOVERS * TAGS.length * 2;

/** Moves each tag's slot away and back, and has a primary hand over, several times. */
async function churn(cluster: LocalCluster): Promise<void> {
  for (let round = 0; round < FAILOVERS; round++) {
    for (const slot of TAGS.map(slotOf)) {
      const home = await cluster.ownerOf(slot);
      await cluster.moveSlot(slot);
      await cluster.moveSlot(slot, home);
    }
    await cluster.failover((await cluster.primaries())[round]);
  }
}

function tagged(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, i) => `${prefix}:{${TAGS[i % TAGS.length]}}:${i}`);
}

export const moves: Row = {
  id: 'moves',
  fault: `${MOVES} slot moves back and forth, and ${FAILOVERS} planned failovers`,
  target: '0 errors, 0 writes out of order',
  async run(cleanUp) {
    const cluster = await clusterFor(cleanUp);
    const redis = await connect(cluster.url);
    await redis.mset(tagged('ballast', 8000).map((key) => [key, 1] as const));
    const traffic = startTraffic(redis, tagged('list', 40), { ...LOAD, ways: ['plain', 'script', 'multi'] });
    cleanUp.push(() => redis.close(), traffic.stop);
    await churn(cluster);
    const violations = await traffic.finish();
    const { failures, entries } = traffic.history;
    return {
      result: `${failures.length} errors, ${violations.outOfOrder.length} out of order, in ${counted(entries.length)} calls`,
      met: failures.length === 0 && noneOf(violations),
    };
  },
};

export const scan: Row = {
  id: 'scan',
  fault: 'Scans during the same moves and failovers',
  target: '0 keys missed, 0 repeated',
  async run(cleanUp) {
    const cluster = await clusterFor(cleanUp);
    const redis = await connect(cluster.url);
    cleanUp.push(() => redis.close());
    const keys = [...tagged('key', 8000), ...Array.from({ length: 42_000 }, (_, i) => `key:${i}`)];
    await redis.mset(keys.map((key) => [key, 1] as const));
    let churning = true;
    let [scans, missed, repeated] = [0, 0, 0];
    const scanning = async (): Promise<void> => {
      for (; churning; scans++) {
        const seen = new Set<unknown>();
        for await (const key of redis.scan({ count: 200 })) {
          if (seen.has(key)) repeated++;
          seen.add(key);
        }
        missed += keys.filter((key) => !seen.has(key)).length;
      }
    };
    await Promise.all([
      scanning(),
      churn(cluster).finally(() => {
        churning = false;
      }),
    ]);
    return {
      result: `${missed} missed, ${repeated} repeated, in ${scans} scans of ${counted(keys.length)} keys`,
      met: missed + repeated === 0,
    };
  },
};
