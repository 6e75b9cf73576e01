import { describe, expect, it, onTestFinished } from 'vitest';
import { type LiveOptions, rehearseLive } from '../../src/tools/rehearse/rehearse.js';
import { openDeployment } from '../../src/tools/shared/deployment/deployment.js';
import { NodeClient } from '../../src/transport/node-client.js';
import { runCli, startCli } from '../support/cli.js';
import { connectForTest, range } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { until } from '../support/wait.js';

const server = useServer();

async function client() {
  const node = await NodeClient.open({ host: server.host, port: server.port });
  onTestFinished(() => node.close());
  return node;
}

/** Watches for as long as `traffic` runs, unless the rehearsal ends by itself. */
async function watch(
  url: string,
  traffic: (ended: () => boolean) => Promise<unknown>,
  options: Partial<LiveOptions> = {},
) {
  const controller = new AbortController();
  let ended = false;
  let running: Promise<unknown> | undefined;
  const rehearsal = await rehearseLive(await openDeployment(url), {
    shards: 3,
    duration: 30_000,
    maxBuffer: 2 ** 25,
    signal: controller.signal,
    onWatching() {
      running = traffic(() => ended).finally(() => controller.abort());
    },
    ...options,
  });
  ended = true;
  await running;
  return rehearsal;
}

async function userWithout(...denied: string[]) {
  await server.call('ACL', 'SETUSER', 'limited', 'reset', 'on', '>hunter2', '~*', '+@all', ...denied);
  return server.url.replace('//', '//limited:hunter2@');
}

const monitors = async () => (await server.call<string>('CLIENT', 'LIST')).match(/flags=\w*O/g)?.length ?? 0;

describe('on a running server', () => {
  it('finds what real clients do, with their names, and changes nothing', async () => {
    const [shop, other] = [await client(), await client()];
    await shop.call(['CLIENT', 'SETNAME', 'shop']);
    await shop.call(['SET', 'stock:1:history', 'secret']);
    const sha = await shop.call<string>(['SCRIPT', 'LOAD', "return redis.call('get', 'price:' .. ARGV[1])"]);
    const library = "#!lua name=l\nredis.register_function('f', function(k) return redis.call('get', k[1]) end)";
    await shop.call(['FUNCTION', 'LOAD', library]);
    const binary = Buffer.from('blob:\xff\x00"\\\n\r\b\x07', 'latin1');
    const { findings, plan, totals, load } = await watch(server.url, async () => {
      for (const n of range(20)) {
        await shop.call(['MULTI']);
        await shop.call(['DECR', `stock:${n}`]);
        await other.call(['GET', binary]);
        await shop.call(['SET', `order:${n}`, 'secret']);
        await shop.call(['EXEC']);
      }
      await other.call(['EVALSHA', sha, 0, 7]);
      await other.call(['FCALL', 'f', 1, 'stock:1']);
    });
    expect(findings).toMatchObject([
      { rule: 'binary-key', count: 20 },
      { rule: 'cross-slot-transaction', count: 20, clients: [{ name: 'shop' }] },
      { rule: 'undeclared-script-key', keys: ['price:7'] },
      { rule: 'stopped-early' },
    ]);
    expect(totals.commands).toBe(102);
    expect(load.hottestKeys[0]).toMatchObject({ key: String.raw`blob:\xff\x00"\\x0a\x0d\x08\x07`, uses: 20 });
    expect(plan.proposed).toEqual(['order:<id:int>=order:{id}', 'stock:<id:int>=stock:{id}']);
    expect(await server.call('DBSIZE')).toBe(41);
    await until(async () => (await monitors()) === 0);
  });

  it("stops rather than let the server's buffer grow", async () => {
    const node = await client();
    const value = Buffer.alloc(4 * 1024 * 1024, 0xff);
    const flood = async (ended: () => boolean) => {
      for (let sent = 0; sent < 200 && !ended(); sent++) await node.call(['SET', 'big:1', value]);
    };
    const { ending, monitor, findings } = await watch(server.url, flood, { maxBuffer: 1024 * 1024 });
    expect(ending).toBe('fell-behind');
    expect(monitor?.peakBuffer).toBeGreaterThan(1024 * 1024);
    expect(findings.map(({ rule }) => rule)).toContain('stopped-early');
    await until(async () => (await monitors()) === 0);
  });

  it('keeps what it has when the connection is lost', async () => {
    const { ending, totals } = await watch(server.url, async (ended) => {
      await server.call('GET', 'a:1');
      await server.call('CLIENT', 'KILL', 'TYPE', 'normal');
      await until(ended);
    });
    expect(ending).toBe('connection-lost');
    expect(totals.commands).toBeGreaterThan(0);
  });

  it('needs nothing but MONITOR', async () => {
    const url = await userWithout('-client', '-command', '-function', '-scan', '-info');
    const { monitor, findings } = await watch(url, () => server.call('MGET', 'a:1', 'a:2'));
    expect(monitor?.peakBuffer).toBeNull();
    expect(findings[0]).toMatchObject({ command: 'MGET' });
  });

  it('says that MONITOR is denied', async () => {
    const { code, stderr } = await runCli(['rehearse', await userWithout('-monitor')]);
    expect(code).toBe(2);
    expect(stderr).toContain('refuses MONITOR');
    expect(stderr).not.toContain('hunter2');
  });

  it('says what MONITOR costs, and prints what it has on Ctrl-C', async () => {
    const { child, output, done } = startCli(['rehearse', server.url]);
    await until(() => output.stderr.includes('MONITOR makes the server'));
    await server.call('MSET', 'a:1', 'secret', 'a:2', 'secret');
    child.kill('SIGINT');
    const { code, stdout } = await done;
    expect(code).toBe(1);
    expect(stdout).toMatch(/MONITOR cost the server.*MSET on a:<id>.*interrupted/s);
    expect(stdout).not.toContain('secret');
  });

  it('ends by itself, and says so if nothing happened', async () => {
    const { ending, findings } = await rehearseLive(await openDeployment(server.url), {
      shards: 3,
      duration: 100,
      maxBuffer: 2 ** 25,
    });
    expect(ending).toBe('complete');
    expect(findings).toMatchObject([{ rule: 'no-traffic' }]);
  });
});

describe('on a cluster', () => {
  const cluster = useCluster({ replicas: 0 });

  it('watches every shard', async () => {
    const redis = await connectForTest(cluster.url);
    const { load } = await watch(cluster.url, () => Promise.all(range(300).map((n) => redis.get(`page:${n}`))));
    expect(load.uses).toBe(300);
  });
});
