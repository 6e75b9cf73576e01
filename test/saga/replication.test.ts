import { expect, it } from 'vitest';
import { type LocalNode, startServer } from '../../src/dev/index.js';
import { slotOf } from '../../src/index.js';
import { connectForTest } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { keyOn } from '../support/keys.js';
import { until } from '../support/wait.js';
import { defineTransfer, openBank } from './bank.js';
import { intercept } from './intercept.js';

const cluster = useCluster();

async function replicaFor(key: string) {
  const [replica] = await cluster.replicasOf(await cluster.ownerOf(slotOf(key)));
  return replica as LocalNode;
}

it('has each step on a replica before it goes on, unless told not to', async () => {
  const redis = await connectForTest(cluster.url, { readFrom: 'replica' });
  const { transfer, input } = await openBank(redis);
  const replica = await replicaFor(input.from);
  await replica.call('READONLY');
  const seen: unknown[] = [];
  const look = async (send: () => Promise<unknown>, argv: unknown[]) => {
    if (argv.includes(input.to)) seen.push(await replica.call('GET', input.from));
    return send();
  };
  expect(await intercept(look, () => transfer.run(redis, 'a', input))).toMatchObject({ replicated: true });
  expect(seen).toEqual(['70']);
  expect(await defineTransfer('loose', { replicas: 0 }).run(redis, 'a', input)).toMatchObject({ replicated: false });
});

it('loses nothing when a primary dies with a step that its replica never got', async () => {
  const redis = await connectForTest(cluster.url);
  const [first, second] = (await cluster.primaries()) as [LocalNode, LocalNode];
  const input = { from: await keyOn(cluster, first), to: await keyOn(cluster, second), amount: 30 };
  await redis.with({ replicas: 1 }).mset({ [input.from]: 100, [input.to]: 100 });
  const replica = await replicaFor(input.from);

  let lost = false;
  const loseDebit = async (send: () => Promise<unknown>, argv: unknown[]) => {
    if (lost || !argv.includes(input.from)) return send();
    lost = true;
    // With a wrong password the replica can't attach again.
    await replica.call('CONFIG', 'SET', 'masterauth', 'wrong');
    await first.call('CLIENT', 'KILL', 'TYPE', 'replica');
    const reply = send();
    await Promise.allSettled([
      reply,
      until(async () => (await first.call('GET', input.from)) === '70').then(() => first.stop()),
    ]);
    return reply;
  };
  const result = await intercept(loseDebit, () => defineTransfer('lossy').run(redis, 'a', input));
  expect(result).toMatchObject({ status: 'done', replicated: false });
  expect(await redis.mget([input.from, input.to])).toEqual(['70', '130']);
  await replica.call('CONFIG', 'SET', 'masterauth', '');
  await first.restart();
  await cluster.ready();
});

it("confirms on a standalone server's replica, and goes on without it once it is dead", async () => {
  await using primary = await startServer();
  await using replica = await startServer({ config: { replicaof: `${primary.host} ${primary.port}` } });
  await until(async () => (await primary.call('WAIT', 1, 100)) === 1);
  const redis = await connectForTest(primary.url);
  const { transfer, input } = await openBank(redis);
  expect(await transfer.run(redis, 'a', input)).toMatchObject({ status: 'done', replicated: true });
  expect(await replica.call('GET', input.to)).toBe('130');
  await replica.stop();
  const hasty = redis.with({ timeout: 300 });
  expect(await transfer.run(hasty, 'b', input)).toMatchObject({ status: 'done', replicated: false });
});

it('goes on without a dead replica, says so, and confirms again once it is back', async () => {
  const redis = await connectForTest(cluster.url, { timeout: 1000 });
  const { transfer, input, balances } = await openBank(redis);
  const replica = await replicaFor(input.to);
  await replica.stop();
  expect(await transfer.run(redis, 'a', input)).toMatchObject({ status: 'done', replicated: false });
  expect(await balances()).toEqual([70, 130]);
  await replica.restart();
  let serial = 0;
  await until(async () => (await transfer.run(redis, `${serial++}`, { ...input, amount: 0 })).replicated, {
    interval: 100,
  });
});
