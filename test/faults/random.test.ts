/** A long run: FAULT_SEED=7 FAULT_STEPS=300 npx vitest run test/faults/random */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { type LocalNode, startCluster } from '../../src/dev/index.js';
import { slotOf } from '../../src/index.js';
import { range } from '../support/client.js';
import { until } from '../support/wait.js';
import { heal, seeded, stall } from './actions.js';
import { NO_VIOLATIONS } from './history.js';
import { connectThroughProxies, forTest, ownerOf } from './setup.js';
import { EVERY_WAY, startTraffic } from './traffic.js';

const SEED = Number(process.env.FAULT_SEED ?? 1);
const STEPS = Number(process.env.FAULT_STEPS ?? 12);
const TIMEOUT = 1500;
/** A replica may lag this far behind a primary that dies. */
const LAG = 2000;

it(`keeps its promises through ${STEPS} random faults (seed ${SEED})`, {
  timeout: 60_000 + STEPS * 10_000,
}, async () => {
  const cluster = await forTest(startCluster({ nodeTimeout: 1500 }));
  const { redis, proxies } = await connectThroughProxies(cluster, { timeout: TIMEOUT, cache: SEED % 2 === 0 });
  const random = seeded(SEED);
  const keys = range(12).map((i) => `{${i % 6}}:${i}`);
  const traffic = startTraffic(redis, keys, { ways: EVERY_WAY, perSecond: 400, seed: SEED });
  onTestFinished(traffic.stop);
  const outages: { from: number; to: number; keys: string[] }[] = [];
  traffic.history.mayBeLost = ({ key, way, settledAt = 0, error }) =>
    (way !== 'confirmed' || error !== undefined) &&
    outages.some((outage) => outage.keys.includes(key) && outage.from <= settledAt && settledAt <= outage.to);

  async function outage(node: LocalNode, fault: () => unknown) {
    const owners = await Promise.all(keys.map((key) => ownerOf(cluster, key)));
    const from = performance.now() - LAG;
    await fault();
    await cluster.ready();
    await heal(cluster);
    outages.push({ from, to: performance.now(), keys: keys.filter((_, i) => owners[i] === node) });
  }
  async function impair(node: LocalNode, faults: Parameters<(typeof proxies.all)[0]['set']>[0]) {
    proxies.of(node).set(faults);
    await sleep(100 + random(400));
    proxies.of(node).reset();
    proxies.of(node).heal();
  }

  const faults: ((node: LocalNode, key: string) => unknown)[] = [
    (node) => proxies.of(node).reset(),
    (node) => proxies.of(node).blackHole(),
    (node) => void proxies.of(node).cutAfter(random(500), random(2) ? 'requests' : 'replies'),
    (node) => impair(node, { swallowReplies: true }),
    (node) => impair(node, { refuse: true, replyDelay: random(100) }),
    (node) => node.call('SCRIPT', 'FLUSH').then(() => node.call('FUNCTION', 'FLUSH')),
    () => stall(random(300)),
    (_, key) => cluster.moveSlot(slotOf(key)),
    async (node, key) => {
      const move = await cluster.beginMove(slotOf(key));
      await move.migrate([key]);
      await impair(random(2) ? node : move.target, { replyDelay: random(50) });
      await move.finish();
    },
    (node) => cluster.failover(node),
    (node) => outage(node, () => node.stop()),
    (node) => outage(node, () => node.freeze()),
  ];
  // Drawn without replacement, so that even a short run has each of them.
  const deck: typeof faults = [];
  for (let step = 0; step < STEPS; step++) {
    if (deck.length === 0) deck.push(...faults);
    const key = keys[random(keys.length)] as string;
    await deck.splice(random(deck.length), 1)[0]?.(await ownerOf(cluster, key), key);
    await sleep(random(200));
  }

  for (const proxy of proxies.all) proxy.heal();
  const calm = performance.now();
  await until(() => keys.every((key) => traffic.firstSuccess(calm, [key])));
  expect(await traffic.finish()).toEqual(NO_VIOLATIONS);
  expect(traffic.history.overdue(TIMEOUT)).toBeLessThan(TIMEOUT);
  await until(() => redis.stats().pending === 0);
});
