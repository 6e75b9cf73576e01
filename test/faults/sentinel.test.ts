import { expect, it, onTestFinished } from 'vitest';
import { connect } from '../../src/index.js';
import { collect, connectForTest, failureOf } from '../support/client.js';
import { startSentinel } from '../support/sentinel.js';
import { until } from '../support/wait.js';
import { NO_VIOLATIONS } from './history.js';
import { blockedOn, forTest, PATIENT, started, timesRun } from './setup.js';
import { startTraffic } from './traffic.js';

it('switches on the announcement, while the old primary would still take writes', async () => {
  const group = await forTest(startSentinel({ password: 'sesame', downAfter: 30_000 }));
  const options = { ...PATIENT, password: 'sesame', refreshPeriod: 600_000 };
  await expect(connect({ ...group.target, name: 'other' }, options)).rejects.toThrow(/"other": ERR No such master/);
  await expect(connect(group.target, PATIENT)).rejects.toMatchObject({ code: 'AUTH_FAILED' });
  await expect(connect(group.target.sentinels, PATIENT)).rejects.toThrow(/sentinels, name/);

  const redis = await connectForTest(group.target, options);
  const heard: string[] = [];
  await redis.subscribe('news', (message) => heard.push(message), { onGap: () => heard.push('gap') });
  await redis.with({ replicas: 1 }).set('k', 'v');
  expect(await redis.with({ readFrom: 'replica' }).get('k')).toBe('v');
  expect(await timesRun(group.replica, 'get')).toBe(1);
  const reading = started(redis.xread({ stream: '$' }, { block: 0 }));
  const popping = failureOf(redis.blpop(['jobs'], 0));
  await until(async () => (await blockedOn(group.primary)) === 2);

  const heir = await group.failover();
  await until(() => redis.nodes()[0]?.address === heir.address && heard.length === 1);
  const id = await redis.xadd('stream', '*', { n: 1 });
  expect(await heir.call('XLEN', 'stream')).toBe(1);
  expect(await reading).toMatchObject([{ entries: [{ id }] }]);
  expect((await popping).outcome).toBe('unknown');
  await redis.publish('news', 'hello');
  await until(() => heard.length === 2);
  expect(heard).toEqual(['gap', 'hello']);
});

it('outlives a primary and a Sentinel that die together, also in a scan', async () => {
  const group = await forTest(startSentinel());
  const redis = await connectForTest(group.target, PATIENT);
  const names = Array.from({ length: 300 }, (_, i) => `scanned:${i}`);
  await redis.with({ replicas: 1 }).mset(names.map((name) => [name, 1] as const));
  const scan = redis.scan({ match: 'scanned:*', count: 10 });
  const first = await scan.next();
  const traffic = startTraffic(redis, ['list']);
  onTestFinished(traffic.stop);
  await until(() => traffic.firstSuccess(0));

  await Promise.all([group.primary.stop(), group.sentinels[0]?.stop()]);
  const killed = performance.now();
  traffic.history.mayBeLost = ({ issuedAt }) => issuedAt < killed;
  expect([first.value, ...(await collect(scan))].sort()).toEqual(names.sort());
  await until(() => traffic.firstSuccess(killed));
  expect(await traffic.finish()).toEqual(NO_VIOLATIONS);
  expect(await (await connectForTest(group.target, PATIENT)).exists('list')).toBe(1);
});
