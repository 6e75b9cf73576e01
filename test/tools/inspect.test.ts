import { beforeEach, describe, expect, it } from 'vitest';
import { type LocalNode, startCluster } from '../../src/dev/index.js';
import { slotOf } from '../../src/index.js';
import { RenamePlan } from '../../src/protocol/plan/plan.js';
import { Gaps } from '../../src/tools/inspect/gaps.js';
import { type InspectOptions, inspect } from '../../src/tools/inspect/inspect.js';
import { NodeProbe } from '../../src/tools/inspect/node-probe.js';
import type { Inspection } from '../../src/tools/inspect/result.js';
import { openDeployment } from '../../src/tools/shared/deployment/deployment.js';
import { runCli, startCli } from '../support/cli.js';
import { connectForTest, range } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { atLeast } from '../support/version.js';
import { until } from '../support/wait.js';

const look = async (url: string, options: InspectOptions = {}) => inspect(await openDeployment(url), options);
const rules = ({ findings }: Inspection) => findings.map(({ rule }) => rule).filter((rule) => rule !== 'not-checked');
const finding = ({ findings }: Inspection, rule: string) => findings.find((one) => one.rule === rule);
const gaps = ({ notChecked }: Inspection) => notChecked.map(({ aspect }) => aspect);
const jdk = (text: string) => Buffer.concat([Buffer.from([0xac, 0xed, 0, 5, 0x74, 0, text.length]), Buffer.from(text)]);

async function fill(url: string, count: number, name: (index: number) => string) {
  const redis = await connectForTest(url, { timeout: 30_000 });
  await redis.mset(range(count).map((index): [string, string] => [name(index), 'stored-value']));
  return redis;
}

async function callCounts(node: LocalNode) {
  const statistics = await node.call<string>('INFO', 'commandstats');
  return Object.fromEntries([...statistics.matchAll(/cmdstat_(\S+):calls=(\d+)/g)].map(([, name, n]) => [name, +n]));
}

describe('a single server', () => {
  const server = useServer();
  beforeEach(async () => {
    await server.call('FLUSHALL');
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'noeviction');
    await server.call('CONFIG', 'RESETSTAT');
  });

  async function asUser(...rights: string[]) {
    await server.call('ACL', 'SETUSER', 'app', 'reset', 'on', '>pw', ...rights);
    return `redis://app:pw@${server.address}`;
  }

  it('has nothing to report when empty', async () => {
    const result = await look(server.url);
    expect(result).toMatchObject({ keys: 0, bytes: 0, coverage: 'all', current: { skew: { keys: 1, bytes: 1 } } });
    expect(rules(result)).toEqual([]);
  });

  it('is shown on three shards, with exact keys and memory for slots and patterns', async () => {
    const name = (i: number) => (i % 3 ? `user:${i}` : `cart:{${i}}:items`);
    await fill(server.url, 3000, name);
    const result = await look(server.url);
    const sizes = await Promise.all(range(3000).map((i) => server.call<number>('MEMORY', 'USAGE', name(i))));
    const bytes = new Array(16384).fill(0);
    for (const [i, size] of sizes.entries()) bytes[slotOf(name(i))] += size;

    expect(result.current.slots.bytes).toEqual(bytes);
    expect(result.current.shards.map(({ ranges }) => ranges)).toEqual([[[0, 5460]], [[5461, 10922]], [[10923, 16383]]]);
    expect(result.current.shards[0].keys).toBe(range(3000).filter((i) => slotOf(name(i)) <= 5460).length);
    expect(result.patterns).toMatchObject([
      { pattern: 'user:<id>', keys: 2000 },
      { pattern: 'cart:{id}:items', keys: 1000 },
    ]);
    expect(rules(result)).toEqual([]);
  });

  it('names the tag behind a skew, and shows that a plan ends it', async () => {
    await fill(server.url, 4000, (i) => (i % 2 ? `user:{${i}}` : `{mall}:stock:${i}`));
    const before = await look(server.url, { shards: 4 });
    expect(finding(before, 'skew')?.message).toContain('the tag {mall} (2,000 keys');
    expect(finding(before, 'hot-tag')?.message).toContain(`slot ${slotOf('mall')}`);

    const after = await look(server.url, { shards: 4, plan: new RenamePlan(['{app}:stock:<sku>=<app>:stock:{sku}']) });
    expect(after.current.skew.keys).toBeGreaterThan(2);
    expect(after.planned?.skew.keys).toBeLessThan(1.1);
    expect(after.planned?.renamedKeys).toBe(2000);
    expect(rules(after)).toEqual([]);
  });

  it('warns of a plan that makes a skew, or is ambiguous', async () => {
    await fill(server.url, 1000, (i) => (i ? `stock:eu:${i}` : 'pair:a-b-c'));
    const plan = new RenamePlan(['stock:<area>:<sku>=stock:{area}:<sku>', 'pair:<x>-<y>=pair:{x}:<y>']);
    const result = await look(server.url, { plan });
    expect(rules(result)).toEqual(['skew', 'hot-tag', 'ambiguous-rename']);
    expect(finding(result, 'ambiguous-rename')).toMatchObject({ severity: 'error', keys: ['pair:a-b-c'] });
  });

  it('refuses a plan that gives two keys one name', async () => {
    await server.call('MSET', ...range(100).flatMap((i) => [`old:${i}`, 1]), 'new:{7}', 1, 'other:8', 1);
    const result = await look(server.url, { plan: new RenamePlan(['old:<id>=new:{id}', 'other:<id>=new:{id}']) });
    expect(finding(result, 'key-collision')?.severity).toBe('error');
    expect(finding(result, 'key-collision')?.keys?.toSorted()).toEqual(['new:{7}', 'new:{8}']);
  });

  it('judges JDK-serialized keys by their text if they are to be decoded', async () => {
    await server.call('SET', Buffer.from('\xac\xed\x00\x05t\x00\x06user:7', 'latin1'), 1);
    const result = await look(server.url, { decodeJdk: true, plan: new RenamePlan(['user:<id>=user:{id}']) });
    expect(rules(result)).toEqual([]);
    expect(result.planned).toMatchObject({ renamedKeys: 1, taggedKeys: 1 });
  });

  it('finds big values and huge collections without fetching them', async () => {
    await server.call('SET', 'page:over', 'x'.repeat(204_801));
    await server.call('SET', 'page:limit', 'x'.repeat(204_800));
    await server.call('RPUSH', 'queue:long', ...range(10_001).map(() => 1));
    await server.call('HSET', 'doc:1', ...range(40).flatMap((i) => [`f${i}`, i ? 'small' : 'x'.repeat(300_000)]));
    await server.call('CONFIG', 'RESETSTAT');
    const result = await look(server.url);
    expect(result.bigKeys).toMatchObject([
      { key: 'doc:1', type: 'hash', elements: 40 },
      { key: 'page:over', type: 'string', bytes: 204_801 },
      { key: 'queue:long', type: 'list', elements: 10_001 },
    ]);
    expect(rules(result)).toEqual(['big-value', 'big-collection']);
    expect(Number(/total_net_output_bytes:(\d+)/.exec(await server.call('INFO', 'stats'))?.[1])).toBeLessThan(30_000);
  });

  it('finds odd names and JDK-serialized keys and values', async () => {
    for (const key of [jdk('user:1'), Buffer.from([0x61, 0x3a, 0xff]), 'counter', 'cart:{}:1', 'user_7']) {
      await server.call('SET', key, 'v');
    }
    await server.call('SET', 'cache:1', jdk('hidden'));
    await server.call('HSET', 'session:1', 'attribute', jdk('hidden'));
    const result = await look(server.url);
    expect(Object.fromEntries(rules(result).map((rule) => [rule, finding(result, rule)?.keys?.toSorted()]))).toEqual({
      'jdk-keys': ['\\xac\\xed\\x00\\x05t\\x00\\x06user:1'],
      'binary-key': ['a:\\xff'],
      'empty-hash-tag': ['cart:{}:1'],
      'no-prefix': ['counter'],
      'jdk-values': ['cache:1', 'session:1'],
    });
    expect(JSON.stringify(result)).not.toContain('hidden');
  });

  it('only reads, prints no value or control character, and exits with 1 for another database', async () => {
    await fill(server.url, 200, (i) => `{\x1b[2J\u202e}:${i}`);
    await server.call('MOVE', '{\x1b[2J\u202e}:0', 3);
    await server.call('CONFIG', 'RESETSTAT');
    const { code, stdout } = await runCli(['inspect', server.url]);
    expect(code).toBe(1);
    expect(stdout).toContain('database 3 has 1 key');
    expect(stdout).toContain('{\\x1b[2J\\u202e}');
    for (const unwanted of ['\x1b', '\u202e', 'stored-value']) expect(stdout).not.toContain(unwanted);
    const harmless =
      /^(hello|client\|(id|list|no-touch)|info|dbsize|scan|memory\|usage|type|getrange|monitor|hotkeys\|get|config\|resetstat)$/;
    expect(Object.keys(await callCounts(server)).filter((name) => !harmless.test(name))).toEqual([]);
  });

  it('finds a hot key by LFU counters, and raises no other key’s counter', async () => {
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lfu', 'lfu-decay-time', 0);
    const redis = await fill(server.url, 500, (i) => `item:${i}`);
    await server.call('SET', 'item:500', 'x'.repeat(300_000));
    await redis.pipeline((p) => range(20_000).map(() => p.get('item:7')));
    const counters = () => Promise.all(range(501).map((i) => i === 7 || server.call('OBJECT', 'FREQ', `item:${i}`)));
    const before = await counters();
    const result = await look(server.url);
    expect(result.heat?.method).toBe('lfu');
    expect(finding(result, 'hot-key')?.keys).toEqual(['item:7']);
    expect(finding(result, 'big-value')?.keys).toEqual(['item:500']);
    expect(await counters()).toEqual(before);
  });

  it('leaves idle keys idle under LRU, and still sees JDK values', async () => {
    await server.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    await server.call('SET', 'cache:0', jdk('v'));
    const redis = await connectForTest(server.url);
    const payload = (await redis.with({ binary: true }).call('DUMP', 'cache:0')) as Buffer;
    const keys = range(100).map((i) => `cache:${i + 1}`);
    await Promise.all(keys.map((key) => server.call('RESTORE', key, 0, payload, 'IDLETIME', 5000)));
    expect(rules(await look(server.url))).toEqual(['jdk-values']);
    const idle = await Promise.all(keys.map((key) => server.call<number>('OBJECT', 'IDLETIME', key)));
    expect(Math.min(...idle)).toBeGreaterThanOrEqual(5000);
  });

  it("takes the commands of others for a node's work, and not its own", async () => {
    const deployment = await openDeployment(server.url);
    const probe = await NodeProbe.open(deployment, deployment.shards[0].primary, new Gaps());
    const isBusyAfter = (send) => Promise.all(range(500).map(send)).then(() => probe.load.isBusy());
    try {
      await until(async () => !(await isBusyAfter(() => probe.ask(['TYPE', 'a']))));
      expect(await until(() => isBusyAfter(() => server.call('GET', 'a')))).toBe(true);
    } finally {
      probe.close();
    }
  });

  it('runs MONITOR only with --monitor', async () => {
    const monitors = async () => (await callCounts(server)).monitor ?? 0;
    const before = await monitors();
    for (const flags of [[], ['--no-monitor']])
      expect((await runCli(['inspect', server.url, ...flags])).stdout).toContain('--monitor');
    expect(await monitors()).toBe(before);
    await runCli(['inspect', server.url, '--monitor']);
    expect(await monitors()).toBe(before + 1);
  });

  it('finds a hot key in a moment of traffic', async () => {
    let busy = true;
    const traffic = (async () => {
      while (busy) await Promise.all(range(50).map((i) => server.call('GET', `item:${i % 2 ? 'é' : i}`)));
    })();
    // On a loaded machine, the moment can pass while the traffic is held up.
    const result = await until(async () => {
      const found = await look(server.url, { monitor: true });
      return finding(found, 'hot-key') && found;
    }).finally(() => {
      busy = false;
    });
    await traffic;
    expect(result.heat?.method).toBe('monitor');
    expect(finding(result, 'hot-key')?.keys).toEqual(['item:é']);
  });

  it.runIf(atLeast({ redis: '8.6' }))('reads a HOTKEYS session that is running', async () => {
    const redis = await fill(server.url, 10, (i) => `item:${i}`);
    await server.call('HOTKEYS', 'START', 'METRICS', 1, 'CPU');
    await redis.pipeline((p) => range(20_000).map(() => p.set('item:3', 'v')));
    const result = await look(server.url);
    await server.call('HOTKEYS', 'STOP');
    await server.call('HOTKEYS', 'RESET');
    expect(result.heat?.method).toBe('hotkeys');
    expect(finding(result, 'hot-key')?.keys).toEqual(['item:3']);
  });

  it('does not name a value that a script was given in KEYS', async () => {
    const watched = atLeast({ redis: '8.6' });
    if (watched) await server.call('HOTKEYS', 'START', 'METRICS', 1, 'CPU');
    const call = () => server.call('EVAL', "return redis.call('SET', KEYS[1], KEYS[2])", 2, 'item:3', 'card:4111');
    await Promise.all(range(2000).map(call));
    let result: Inspection | undefined;
    const inspecting = look(server.url, { monitor: true }).then((inspection) => {
      result = inspection;
    });
    await Promise.all([inspecting, until(() => Promise.all(range(50).map(call)).then(() => result))]);
    if (watched) for (const step of ['STOP', 'RESET']) await server.call('HOTKEYS', step);
    expect(result?.heat?.keys.map(({ key }) => key)).toContain('item:3');
    expect(JSON.stringify(result)).not.toContain('card:4111');
  });

  it('says what it could not check where commands are denied', async () => {
    await fill(server.url, 300, (i) => `item:${i}`);
    const result = await look(await asUser('~*', '+scan'), { monitor: true });
    expect(result).toMatchObject({ keys: 300, bytes: 0, totalKeys: null });
    expect(new Set(gaps(result))).toEqual(new Set(['databases', 'hot-keys', 'sizes', 'values']));
  });

  it('finds big keys by their length where MEMORY is denied', async () => {
    await server.call('SET', 'page:1', 'x'.repeat(300_000));
    const result = await look(await asUser('~*', '+@all', '-memory'));
    expect(result.bigKeys).toEqual([{ key: 'page:1', type: 'string', bytes: 300_000 }]);
    expect(gaps(result)).toContain('sizes');
  });

  it('measures the keys that a user may see, and counts the rest', async () => {
    await fill(server.url, 400, (i) => `${i % 2 ? 'mine' : 'theirs'}:${i}`);
    const result = await look(await asUser('~mine:*', '+@all'));
    expect(result.patterns).toMatchObject([{ keys: 200 }, { pattern: 'theirs:<id>', keys: 200, bytes: 0 }]);
    expect(gaps(result).filter((aspect) => aspect === 'sizes')).toHaveLength(1);
  });

  it('exits with 2 where SCAN is denied', async () => {
    const { code, stdout } = await runCli(['inspect', await asUser('~*', '+@all', '-scan'), '--no-monitor']);
    expect(code).toBe(2);
    expect(stdout).toContain('Not fully checked: keyspace');
  });

  it('prints what it has on Ctrl-C, and draws no conclusion about balance', async () => {
    await fill(server.url, 5000, (i) => `{one}:${i}`);
    const { child, done } = startCli(['inspect', server.url, '--rate', '200', '--no-monitor', '--format', 'json']);
    await until(async () => (await callCounts(server))['memory|usage'] > 60);
    child.kill('SIGINT');
    const { code, stdout } = await done;
    const result = JSON.parse(stdout);
    expect(code).toBe(2);
    expect(result).toMatchObject({ coverage: 'interrupted', totalKeys: 5000 });
    expect(result.keys).toBeGreaterThan(50);
    expect(result.keys).toBeLessThan(5000);
    expect(rules(result)).toEqual([]);
  });
});

describe('a cluster', () => {
  const cluster = useCluster({ replicas: 0, nodeTimeout: 30_000 });
  beforeEach(() => Promise.all(cluster.nodes.map((node) => node.call('FLUSHALL'))));

  it('is reported by its own shards, or by as many as are asked for', async () => {
    await fill(cluster.url, 3000, (i) => `user:${i}`);
    const result = await look(cluster.url);
    const sizes = await Promise.all(cluster.nodes.map(async (node) => [node.address, await node.call('DBSIZE')]));
    expect(Object.fromEntries(result.current.shards.map(({ name, keys }) => [name, keys]))).toEqual(
      Object.fromEntries(sizes),
    );
    expect(rules(result)).toEqual(['no-replica']);
    expect((await look(cluster.url, { shards: 5 })).current.shards).toHaveLength(5);
  });

  it.each([1000, 5000])('is sampled evenly over shards and slots, with %i keys', async (sample) => {
    await fill(cluster.url, 12_000, (i) => (i % 2 ? `user:${i}` : `{mall}:${i}`));
    const result = await look(cluster.url, { sample });
    expect(result).toMatchObject({ coverage: 'sample', totalKeys: 12_000 });
    expect(Math.abs(result.keys - sample)).toBeLessThanOrEqual(3);
    expect(result.current.largestTags[0].keys / result.keys).toBeCloseTo(0.5, 0.7);
    expect(finding(result, 'skew')?.message).toContain('{mall}');
  });

  it('reports a half-moved slot, and measures its keys on both sides', async () => {
    await fill(cluster.url, 20, (i) => `{moving}:${i}`);
    const before = await look(cluster.url);
    const move = await cluster.beginMove(slotOf('moving'));
    await move.migrate(range(10).map((i) => `{moving}:${i}`));
    const result = await look(cluster.url);
    await move.finish();
    expect(finding(result, 'open-slot')?.message).toContain(`slot ${slotOf('moving')}`);
    expect(result).toMatchObject({ keys: 20, bytes: before.bytes });
    expect(gaps(result)).not.toContain('sizes');
  });

  it('reports slots that no shard serves', async () => {
    await Promise.all(cluster.nodes.map((node) => node.call('CLUSTER', 'DELSLOTS', 0, 1, 2)));
    const result = await look(cluster.nodes[0].url);
    expect(finding(result, 'uncovered-slots')).toMatchObject({
      severity: 'error',
      message: expect.stringContaining('3 slots: 0-2'),
    });
  });
});

it('reports a dead primary, and walks the others', async () => {
  await using cluster = await startCluster({
    replicas: 0,
    nodeTimeout: 500,
    config: { 'cluster-require-full-coverage': 'no' },
  });
  const [alive, , dead] = cluster.nodes;
  await dead.stop();
  await until(async () => /master,fail /.test(await alive.call('CLUSTER', 'NODES')));
  const result = await until(async () => {
    const found = await look(alive.url);
    return finding(found, 'failed-node') && found;
  });
  expect(finding(result, 'failed-node')).toMatchObject({
    severity: 'error',
    message: expect.stringContaining(dead.address),
  });
  expect(gaps(result)).toContain('keyspace');
});
