import { expect, it } from 'vitest';
import { startServer } from '../../src/dev/index.js';
import { bench } from '../../src/tools/bench/bench.js';
import { runCli, startCli } from '../support/cli.js';
import { connectForTest, failureOf } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';

const cluster = useCluster({ replicas: 0, nodeTimeout: 30_000 });
const allKeys = async () => (await Promise.all(cluster.nodes.map((node) => node.call<string[]>('KEYS', '*')))).flat();

it('times writes and reads in three ways, and leaves only the keys of others', async () => {
  const redis = await connectForTest(cluster.url);
  await redis.set('slotwise:bench:mine', 'kept');
  const { code, stdout } = await runCli([
    'bench',
    cluster.url,
    '--keys',
    '60',
    '--duration',
    '300ms',
    '--format',
    'json',
  ]);
  const result = JSON.parse(stdout);
  expect(code).toBe(0);
  expect(result).toMatchObject({ complete: true, keys: 60, target: { mode: 'cluster', shards: 3 } });
  expect(new Set(result.measurements.map(({ operation, way }) => `${operation} ${way}`)).size).toBe(6);
  for (const { round, call } of result.measurements) {
    expect(call.p50).toBeGreaterThan(0);
    expect(Object.values(round)).toEqual(Object.values<number>(round).sort((a, b) => a - b));
  }
  expect(await allKeys()).toEqual(['slotwise:bench:mine']);
  await redis.del('slotwise:bench:mine');
});

it('gives its keys an expiry, and removes them on Ctrl-C', async () => {
  const { child, done } = startCli(['bench', cluster.url, '--keys', '20', '--duration', '5m']);
  const key = await until(async () => (await allKeys())[0]);
  const lifetime = await (await connectForTest(cluster.url)).ttl(key);
  child.kill('SIGINT');
  expect(await done).toMatchObject({ code: 2, stdout: expect.stringContaining('did not run to its end') });
  expect(lifetime).toBeGreaterThan(0);
  expect(await allKeys()).toEqual([]);
});

it('runs on a single server, and reports one that refuses writes', async () => {
  await using server = await startServer();
  const options = { keys: 10, duration: 60 };
  expect(await bench(server.url, options)).toMatchObject({ complete: true, findings: [{ rule: 'not-a-cluster' }] });
  await server.call('CONFIG', 'SET', 'maxmemory', 1);
  const { complete, findings } = await bench(server.url, options);
  expect(complete).toBe(false);
  expect(findings[0]).toMatchObject({
    rule: 'bench-failed',
    severity: 'error',
    message: expect.stringContaining('OOM'),
  });
});

it('refuses to store more than 64 MB', async () => {
  const error = await failureOf(bench(cluster.url, { keys: 1000, valueBytes: 100_000 }));
  expect(error.message).toContain('the limit is 64 MB');
});
