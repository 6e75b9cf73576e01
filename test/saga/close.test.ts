import { expect, it } from 'vitest';
import { slotOf } from '../../src/index.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { openBank } from './bank.js';
import { pauseAfter } from './intercept.js';

const cluster = useCluster({ replicas: 0 });

it('lets accepted sagas finish, forwards or backwards, and accepts nothing else', async () => {
  const { transfer, input, refusedInput, balances, lifetimes } = await openBank(await connectForTest(cluster.url));
  const redis = await connectForTest(cluster.url);
  const errors: Error[] = [];
  transfer.keepRecovering(redis, { onError: (error) => errors.push(error) });
  const runs = range(40).map((n) =>
    transfer.run(n % 3 ? redis : redis.with({ timeout: 9000 }), `${n}`, {
      ...(n % 2 ? input : refusedInput),
      amount: 1,
    }),
  );
  const closed = redis.close();
  const late = [transfer.run(redis, 'late', input), transfer.recover(redis), redis.get('k')].map(failureOf);
  await closed;
  expect(await balances()).toEqual([80, 120]);
  expect((await lifetimes()).filter((left) => left > 0)).toHaveLength(120);
  expect((await Promise.all(runs)).map(({ status }) => status)).toEqual(
    range(40).map((n) => (n % 2 ? 'done' : 'undone')),
  );
  for (const error of await Promise.all(late))
    expect(error).toMatchObject({ code: 'CLIENT_CLOSED', outcome: 'not-run' });
  expect(errors).toEqual([]);
});

it('lets an accepted recovery finish', async () => {
  const other = await connectForTest(cluster.url);
  const { transfer, input, balances } = await openBank(other);
  await transfer.run(other, 'warm', { ...input, amount: 0 });
  await pauseAfter(2, () => transfer.run(other, 'a', input));
  const redis = await connectForTest(cluster.url);
  const [results] = await Promise.all([transfer.recover(redis), redis.close()]);
  expect(results).toMatchObject([{ id: 'a', status: 'done' }]);
  expect(await balances()).toEqual([70, 130]);
});

it('leaves a saga that does not get on to recovery', async () => {
  const other = await connectForTest(cluster.url);
  const { transfer, input, balances } = await openBank(other);
  const move = await cluster.beginMove(slotOf(input.to));
  const redis = await connectForTest(cluster.url, { timeout: 500 });
  const failure = failureOf(transfer.run(redis, 'a', input));
  const started = performance.now();
  await redis.close();
  expect(await failure).toMatchObject({ code: 'SAGA_UNFINISHED', outcome: 'unknown' });
  // The saga's own timeout is a minute.
  expect(performance.now() - started).toBeLessThan(15_000);
  await move.finish();
  expect(await transfer.recover(other)).toMatchObject([{ id: 'a', status: 'done' }]);
  expect(await balances()).toEqual([70, 130]);
});
