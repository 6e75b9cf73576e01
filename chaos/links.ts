import { setTimeout as sleep } from 'node:timers/promises';
import type { LocalNode } from '../src/dev/index.js';
import { type Client, connect } from '../src/index.js';
import { seeded, stall } from '../test/faults/actions.js';
import { startTraffic } from '../test/faults/traffic.js';
import { proxyCluster, type TcpProxy } from '../test/support/proxy.js';
import { type CleanUp, clusterFor, counted, keysOn, LOAD, noneOf, type Row } from './row.js';

const CUTS = 100;
const KEYS = Array.from({ length: 30 }, (_, i) => `list:${i}`);

async function behindProxies(cleanUp: CleanUp): Promise<{ redis: Client; proxies: TcpProxy[]; keys: string[] }> {
  const cluster = await clusterFor(cleanUp, { replicas: 0 });
  const { url, mapAddress, all, close } = await proxyCluster(cluster);
  cleanUp.push(close);
  const redis = await connect(url, { mapAddress });
  cleanUp.push(() => redis.close());
  return { redis, proxies: all, keys: await keysOn(cluster, cluster.nodes[0] as LocalNode, 4) };
}

export const cuts: Row = {
  id: 'cuts',
  fault: `Connections cut ${CUTS} times during non-idempotent writes`,
  target: '0 applied twice, 0 acknowledged and missing, 0 wrong `outcome`s',
  async run(cleanUp) {
    const { redis, proxies } = await behindProxies(cleanUp);
    const traffic = startTraffic(redis, KEYS, { ...LOAD, ways: ['plain', 'script', 'multi'] });
    cleanUp.push(traffic.stop);
    const random = seeded(1);
    for (let cut = 0; cut < CUTS; cut++) {
      await sleep(30);
      await proxies[random(proxies.length)]?.cutAfter(random(200), cut % 2 ? 'requests' : 'replies');
    }
    const found = await traffic.finish();
    const { entries, failures } = traffic.history;
    const unknown = failures.filter(({ error }) => error?.outcome === 'unknown').length;
    const counts = [found.appliedTwice, found.acknowledgedButMissing, found.ranDespiteNotRun].map((all) => all.length);
    return {
      result: `${counts.join(', ')}; ${unknown} of ${counted(entries.length)} calls were \`'unknown'\``,
      met: noneOf(found),
    };
  },
};

export const neighbours: Row = {
  id: 'neighbours',
  fault: '1 MB values and a BLPOP on the same node, each connection throttled to 5 MB/s',
  target: 'p99 of small GETs on other slots under 20 ms',
  async run(cleanUp) {
    const { redis, proxies, keys } = await behindProxies(cleanUp);
    const [small, written, read, jobs] = keys as [string, string, string, string];
    const value = 'x'.repeat(1_000_000);
    await Promise.all([redis.set(small, 'v'), redis.set(read, value)]);
    for (const proxy of proxies) proxy.set({ bytesPerSecond: 5_000_000 });

    const end = performance.now() + 5000;
    const repeat = async (work: () => Promise<unknown>): Promise<void> => {
      while (performance.now() < end) await work();
    };
    const times: number[] = [];
    await Promise.all([
      repeat(() => redis.set(written, value)),
      repeat(() => redis.get(read)),
      repeat(() => redis.blpop([jobs], 1)),
      repeat(async () => {
        const start = performance.now();
        await redis.get(small);
        times.push(performance.now() - start);
        await sleep(5);
      }),
    ]);
    const p99 = times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)] as number;
    return { result: `${p99.toFixed(1)} ms, of ${counted(times.length)} GETs`, met: p99 < 20 };
  },
};

export const stalled: Row = {
  id: 'stall',
  fault: 'Event loop blocked for 4 s',
  target: '0 false timeouts, also for calls made in that tick',
  async run(cleanUp) {
    const redis = await connect((await clusterFor(cleanUp, { replicas: 0 })).url);
    const traffic = startTraffic(redis, KEYS, LOAD);
    cleanUp.push(() => redis.close(), traffic.stop);
    await sleep(500);
    const burst = (): Promise<number>[] => Array.from({ length: 1000 }, (_, i) => redis.incr(`counter:${i}`));
    const sent = burst();
    await new Promise((resolve) => process.nextTick(resolve));
    const results = Promise.allSettled([...sent, ...burst()]);
    stall(4000);
    const failed = (await results).filter(({ status }) => status === 'rejected').length;
    const violations = await traffic.finish();
    const errors = failed + traffic.history.failures.length;
    return {
      result: `${errors} errors, with 1,000 calls sent just before and 1,000 made in that tick`,
      met: errors === 0 && noneOf(violations),
    };
  },
};
