import { expect, it } from 'vitest';
import { type LocalNode, startCluster, startServer } from '../../src/dev/index.js';
import { connect, slotOf } from '../../src/index.js';
import { blockedOn } from '../faults/setup.js';
import { connectForTest } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { keyOn } from '../support/keys.js';
import { startSentinel } from '../support/sentinel.js';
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

// These have servers of their own, and mostly wait for a replica that is missing.

it.concurrent("confirms on a standalone server's replica, and goes on without it once it is dead", async () => {
  await using primary = await startServer();
  await using replica = await startServer({ config: { replicaof: `${primary.host} ${primary.port}` } });
  await until(async () => (await primary.call('WAIT', 1, 100)) === 1);
  await using redis = await connect(primary.url);
  const { transfer, input } = await openBank(redis);
  expect(await transfer.run(redis, 'a', input)).toMatchObject({ status: 'done', replicated: true });
  expect(await replica.call('GET', input.to)).toBe('130');
  await replica.stop();
  const hasty = redis.with({ timeout: 300 });
  expect(await transfer.run(hasty, 'b', input)).toMatchObject({ status: 'done', replicated: false });
});

it.concurrent('waits for each replica of a shard that has several, unless told that one will do', async () => {
  await using wide = await startCluster({ shards: 1, replicas: 2, nodeTimeout: 30_000 });
  const [primary] = (await wide.primaries()) as [LocalNode];
  const [, slow] = (await wide.replicasOf(primary)) as [LocalNode, LocalNode];
  await using redis = await connect(wide.url);
  const { transfer, input, balances } = await openBank(redis);
  await transfer.run(redis, 'warm', { ...input, amount: 0 });
  await slow.call('CLIENT', 'PAUSE', 30_000, 'WRITE');
  const hasty = await defineTransfer('hasty', { replicas: 1 }).run(redis, 'a', { ...input, amount: 0 });
  expect(hasty).toMatchObject({ status: 'done', replicated: true });

  const result = transfer.run(redis, 'a', input);
  await until(async () => /cmd=wait/.test(await primary.call<string>('CLIENT', 'LIST')) && (await blockedOn(primary)));
  expect(await balances()).toEqual([100, 100]);
  await slow.call('CLIENT', 'UNPAUSE');
  expect(await result).toMatchObject({ status: 'done', replicated: true });
});

it.concurrent('does not go on with the replica that is left when the other has been promoted unannounced', async () => {
  await using group = await startSentinel({ replicas: 2, downAfter: 30_000 });
  for (const sentinel of group.sentinels) await sentinel.call('SENTINEL', 'DEBUG', 'info-period', 600_000);
  await using redis = await connect(group.target, { timeout: 500 });
  const { transfer, input, balances } = await openBank(redis, { timeout: 3000 });
  await group.replica.call('REPLICAOF', 'NO', 'ONE');
  await expect(transfer.run(redis, 'a', input)).rejects.toMatchObject({ code: 'SAGA_UNFINISHED' });
  expect(await balances()).toEqual([100, 100]);
});

it.concurrent("does not call a saga replicated while one of a standalone server's replicas is unaccounted for", async () => {
  await using primary = await startServer();
  const config = { replicaof: `${primary.host} ${primary.port}` };
  await using promoted = await startServer({ config });
  await using _left = await startServer({ config });
  await until(async () => (await primary.call('WAIT', 2, 100)) === 2);
  await using redis = await connect(primary.url, { timeout: 500 });
  const { transfer, input } = await openBank(redis);
  expect(await transfer.run(redis, 'a', input)).toMatchObject({ status: 'done', replicated: true });
  await promoted.call('REPLICAOF', 'NO', 'ONE');
  expect(await transfer.run(redis, 'b', input)).toMatchObject({ status: 'done', replicated: false });
});
