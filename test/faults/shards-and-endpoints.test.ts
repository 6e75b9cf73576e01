import { expect, it } from 'vitest';
import { startCluster, startServer } from '../../src/dev/index.js';
import { connectForTest, range } from '../support/client.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';

it('counts a shard once after a failover to a replica that the client has not heard of', async () => {
  await using cluster = await startCluster({ replicas: 0, nodeTimeout: 5000 });
  const redis = await connectForTest(cluster.url, { timeout: 20_000 });
  await redis.mset(range(300).map((i) => [`k${i}`, i] as const));
  const primary = await cluster.ownerOf(0);
  await cluster.addNode({ replicaOf: primary });
  await cluster.ready();
  await cluster.failover(primary);
  await cluster.ready();
  expect(await redis.call('DBSIZE')).toBe(300);
});

it('follows one address to a new primary while reads keep its connection busy', async () => {
  await using old = await startServer();
  await using next = await startServer();
  const proxy = await startProxy(old);
  proxy.set({ latency: 5 });
  const redis = await connectForTest(`redis://127.0.0.1:${proxy.port}`, { timeout: 20_000 });
  const reading = setInterval(() => redis.get('read').catch(() => {}), 1);
  try {
    await redis.set('before', '1');
    Object.assign(proxy.target, { port: next.port });
    await old.call('REPLICAOF', next.host, next.port);
    expect(await redis.set('after', '1')).toBe('OK');
    expect(await next.call('GET', 'after')).toBe('1');
  } finally {
    clearInterval(reading);
    await redis.close();
    await proxy.close();
  }
});

it('kills a script on a node that is known to be busy', async () => {
  await using server = await startServer({ config: { 'busy-reply-threshold': '50' } });
  const redis = await connectForTest(server.url, { timeout: 20_000 });
  await redis.get('k');
  const spinning = server.call('EVAL', 'while true do end', 0).catch((error) => error);
  await until(() =>
    redis
      .with({ timeout: 200 })
      .get('k')
      .then(
        () => false,
        (error) => /BUSY/.test(error.message),
      ),
  );
  expect(await redis.call('SCRIPT', 'KILL')).toBe('OK');
  expect(String(await spinning)).toMatch(/killed/);
});
