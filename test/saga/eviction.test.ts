import { beforeAll, expect, it, onTestFinished } from 'vitest';
import type { Client } from '../../src/index.js';
import { indexKey, KEPT, SagaLocation } from '../../src/saga/names.js';
import { collect, connectForTest, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { defineTransfer, openBank } from './bank.js';
import { intercept, pauseAfter } from './intercept.js';

const cluster = useCluster({ replicas: 0 });
const configure = (...setting: [string, string | number]) =>
  Promise.all(cluster.nodes.map((node) => node.call('CONFIG', 'SET', ...setting)));
const sagaKeys = (redis: Client) => collect(redis.scan({ match: 'slotwise:saga:*' }));

beforeAll(() => configure('maxmemory-policy', 'volatile-lru'));

async function connectToEmpty() {
  const redis = await connectForTest(cluster.url);
  await redis.call('FLUSHALL');
  return redis;
}

async function evictAll(redis: Client) {
  await redis.set('cached', 1, { ex: 1000 });
  await configure('maxmemory', 1);
  onTestFinished(async () => void (await configure('maxmemory', 0)));
  await until(async () => (await redis.exists('cached')) === 0);
}

it('pays once for an id, and for a process that wakes late, after all that can be evicted has been', async () => {
  const redis = await connectToEmpty();
  const { transfer, input, balances } = await openBank(redis);
  await transfer.run(redis, 'warm', { ...input, amount: 0 });
  const sleeper = await pauseAfter(1, () => transfer.run(redis, 'a', input));
  const result = await transfer.run(await connectForTest(cluster.url), 'a', input);
  await evictAll(redis);
  await configure('maxmemory', 0);
  expect(await transfer.status(redis, 'a')).toEqual(result);
  expect(await transfer.run(redis, 'a', input)).toEqual(result);
  expect(await sleeper.wake()).toEqual(result);
  expect(await balances()).toEqual([70, 130]);
});

it('removes finished sagas after their retention by itself, also from a full server, and no others', async () => {
  const redis = await connectToEmpty();
  const lasting = await openBank(redis);
  await lasting.transfer.run(redis, 'a', lasting.input);
  const kept = await sagaKeys(redis);
  const { transfer, input, refusedInput } = await openBank(redis, { retention: 2000 });
  await Promise.all(range(30).map((n) => transfer.run(redis, `${n}:é{}`, n % 2 ? input : refusedInput)));
  await evictAll(redis);
  await until(async () => (await sagaKeys(redis)).length === kept.length, { interval: 100 });
  expect((await sagaKeys(redis)).sort()).toEqual(kept.sort());
});

it('frees an id at the end of its retention, and leaves the removal to whichever process comes next', async () => {
  const redis = await connectToEmpty();
  const { name, transfer, input, balances, lifetimes } = await openBank(redis, { retention: 1000 });
  const first = await connectForTest(cluster.url);
  await Promise.all(['a', 'b'].map((id) => transfer.run(first, id, input)));
  await first.close();
  await until(async () => !(await transfer.status(redis, 'a')) && !(await transfer.status(redis, 'b')));
  expect(await lifetimes()).toHaveLength(6);

  const again = await openBank(redis);
  const longer = defineTransfer(name);
  expect(await longer.run(redis, 'a', again.input)).toMatchObject({ status: 'done' });
  await until(async () => (await lifetimes()).length === 3);
  expect(await longer.status(redis, 'a')).toMatchObject({ status: 'done' });
  expect([await balances(), await again.balances()]).toEqual([
    [40, 160],
    [70, 130],
  ]);
});

it("removes a backlog a little at a time, since the application's calls wait behind it", async () => {
  const redis = await connectToEmpty();
  const ids = range(10_000).filter((n) => new SagaLocation('old', `${n}`).slot === 0);
  const entries = ids.flatMap((n) => [0, `${KEPT}${'1'.padStart(17, '0')}:run${n}:1,2:old:${n}`]);
  await redis.call('ZADD', indexKey(0), entries);
  let [unanswered, most] = [0, 0];
  const count = (send: () => Promise<unknown>, [command]: unknown[]) => {
    if (command !== 'PEXPIRE') return send();
    most = Math.max(most, ++unanswered);
    return send().finally(() => unanswered--);
  };
  await intercept(count, () => defineTransfer('any').recover(redis));
  expect(await sagaKeys(redis)).toEqual([]);
  expect(most).toBeGreaterThan(0);
  expect(most).toBeLessThan(10);
});
