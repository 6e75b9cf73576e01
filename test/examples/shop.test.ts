import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { collect, connectForTest, failureOf } from '../support/client.js';
import { useCluster } from '../support/cluster.js';

const cluster = useCluster({ replicas: 0 });

const runShop = (...args: string[]) =>
  promisify(execFile)(process.execPath, ['--import', 'tsx', 'examples/shop/main.ts', ...args]);

it('starts a cluster of its own and shows each part', async () => {
  const { stdout } = await runShop();
  expect(stdout).toMatch(/one at a time +[\d.]+ ms\n +as a batch +[\d.]+ ms/);
  const spread = [...stdout.matchAll(/:\d+ +(\d+) orders/g)].map(([, count]) => Number(count));
  expect(spread).toHaveLength(3);
  expect(spread.reduce((sum, count) => sum + count)).toBe(500);
  expect(stdout).toMatch(/CrossSlotError: .*\n.*stock:\{1001\}/);
  expect(stdout).toMatch(/accepted, 2 left\n.*SOLDOUT/);
  expect(stdout).toMatch(/t1.*: done; ann has 70, bo 30\n.*t1.*: done; ann has 70, bo 30\n.*FUNDS.*ann has 70, bo 30/);
  expect(stdout).toMatch(/c1: done; stock 8, 8, 1; balance 40\n.*c2: undone.*SOLDOUT.*stock 8, 8, 1; balance 40/);
});

it('runs on a given cluster, and leaves only the keys that were there', async () => {
  const redis = await connectForTest(cluster.url);
  await redis.set('slotwise-shop:mine', 'kept');
  const { stdout } = await runShop(cluster.url);
  for (const { address } of cluster.nodes) expect(stdout).toContain(address);
  expect(await collect(redis.scan())).toEqual(['slotwise-shop:mine']);
});

it('explains a URL that it cannot use', async () => {
  const failure = await failureOf<{ code: number; stderr: string }>(runShop(`${cluster.url}/3`));
  expect(failure).toMatchObject({ code: 1, stderr: expect.stringMatching(/^UsageError: .*database/) });
});
