import { describe, expect, it, onTestFinished } from 'vitest';
import { dial, type Wire } from '../proxy/wire.js';
import { useCluster, useResource, useServer } from '../support/cluster.js';
import { keyInSlot } from '../support/keys.js';
import { startProxy } from '../support/slotwise-proxy.js';
import { until } from '../support/wait.js';

const cluster = useCluster({ replicas: 0, nodeTimeout: 15_000 });
const server = useServer();
const RULE = ['--rename', 'u:<id>=user:{id}'];
const onNodes = (...argv: [string, ...string[]]) => Promise.all(cluster.nodes.map((node) => node.call(...argv)));

describe('on a cluster', () => {
  const proxy = useResource(() => startProxy([cluster.url, ...RULE]));

  it('gives every field of CLIENT INFO that the server does', async () => {
    const fieldsOf = async (wire: Wire) => `${await wire.call('CLIENT', 'INFO')}`.match(/[\w-]+(?==)/g);
    const afterRedis7 = /^(io-thread|tot-(net-in|net-out|cmds)|capa|read-events|(omem|avg-pipeline-len)-\w+)$/;
    const expected = (await fieldsOf(await dial(server))).filter((field) => !afterRedis7.test(field));
    expect(await fieldsOf(await dial(proxy))).toEqual(expect.arrayContaining(expected));
    const [queueing, wire] = [await dial(proxy), await dial(proxy)];
    const [id] = await queueing.all('CLIENT ID', 'WATCH a', 'MULTI', 'SET a 1');
    expect(await wire.call('CLIENT', 'LIST', 'ID', id)).toMatch(/ multi=1 watch=1 .* argv-mem=0 multi-mem=[1-9]/);
  });

  it("refuses CLIENT's bad arguments as the server does, and closes nobody for them", async () => {
    const bad = [
      ...[
        'SKIPME maybe',
        'ID 0',
        'ID -1',
        'ADDR x ID y',
        'USER nobody',
        'TYPE Odd',
        'TYPE odd SKIPME',
        'ID 1 SKIPME',
      ].map((words) => `CLIENT KILL ${words}`),
      ...['UNBLOCK x y', 'UNBLOCK 1 ERROR more', 'NO-EVICT maybe', 'LIST TYPE Odd', 'REPLY maybe'].map(
        (words) => `CLIENT ${words}`,
      ),
      ...['maybe', 'OFF odd', 'OFF PREFIX'].map((words) => `CLIENT TRACKING ${words}`),
      'CLIENT KILL TYPE normal TYPE master',
      'client|setname x foo',
      'client|setname x foo',
    ];
    const other = await dial(proxy);
    expect(await (await dial(proxy)).all(...bad)).toEqual(await (await dial(server)).all(...bad));
    expect(await other.call('PING')).toBe('PONG');
  });

  it('counts keys without a miss, with one script on each shard', async () => {
    const wire = await dial(proxy);
    await wire.all('FLUSHALL', 'MSET a 1 b 1 c 1', 'EXPIRE a 1000', 'EXPIRE b 1000', 'CONFIG RESETSTAT');
    expect(await wire.all('DBSIZE', 'INFO keyspace')).toEqual([3, expect.stringContaining('keys=3,expires=2,')]);
    for (const info of await onNodes('INFO', 'all')) expect(info).toMatch(/keyspace_misses:0\r.*eval(_ro)?:calls=2,/s);
  });

  it("counts another instance's subscribers at once after the home slot has moved", async () => {
    await using other = await startProxy([cluster.url]);
    const [wire, listener] = [await dial(proxy), await dial(other)];
    await listener.call('PSUBSCRIBE', 'prompt:*');
    for (const _ of [1, 2]) {
      await cluster.moveSlot(0);
      await wire.call('GET', keyInSlot(0));
      expect(await wire.all('PUBLISH prompt:1 x', 'PUBSUB NUMPAT')).toEqual([1, 1]);
    }
  });

  it('goes on counting a subscriber on the last home, for an instance that has not followed yet', async () => {
    await using own = await startProxy([cluster.url]);
    const [wire, listener, first] = [await dial(own), await dial(own), await cluster.ownerOf(0)];
    await listener.call('SUBSCRIBE', 'twice');
    const [second, third] = cluster.nodes.filter((node) => node !== first);
    for (const node of [second, third]) {
      await cluster.moveSlot(0, node);
      expect(await wire.all(['GET', keyInSlot(0)], 'PING').then(() => wire.call('PUBLISH', 'twice', 'x'))).toBe(1);
    }
    expect([await second.call('PUBLISH', 'twice', 'x'), await wire.call('PUBSUB', 'NUMSUB', 'twice')]).toEqual([
      1,
      ['twice', 1],
    ]);
  });

  it.for([
    ['any user', '+@all'],
    ['a user who may not ask about keys', '-memory'],
  ])('counts subscribers soon after the home slot has moved, for %s', async ([, rule]) => {
    await onNodes('ACL', 'SETUSER', 'default', rule);
    onTestFinished(async () => void (await onNodes('ACL', 'SETUSER', 'default', '+@all')));
    await using second = await startProxy([cluster.url]);
    await using third = await startProxy([cluster.url]);
    const [publisher, early, late] = await Promise.all([second, third, third].map((one) => dial(one)));
    await early.all('SUBSCRIBE news', 'PSUBSCRIBE n*');
    const home = await cluster.moveSlot(0);
    await until(async () => (await home.call('PUBSUB', 'NUMPAT')) === 1, { timeout: 5000 });
    // It stands only on the new node, so the publisher's instance must follow too.
    await late.call('SUBSCRIBE', 'news');
    await until(async () => (await publisher.call('PUBLISH', 'news', 'x')) === 3, { timeout: 5000 });
    expect([await publisher.call('PUBSUB', 'NUMPAT'), early.closed]).toEqual([1, false]);
  });
});

it.for([
  ['a cluster', () => [cluster.url, ...RULE, '--emulate', 'lmove']],
  ['one server with a plan', () => [server.url, ...RULE]],
  ['the old side of a switch', () => [server.url, '--to', cluster.url, ...RULE]],
] as const)('shows old names in the slow log of %s, and nothing of its own', async ([, args]) => {
  await using proxy = await startProxy([...args()]);
  const wire = await dial(proxy);
  await wire.all(
    'FLUSHALL',
    'CONFIG SET slowlog-log-slower-than 0',
    'CONFIG SET slowlog-max-len 9999',
    'SLOWLOG RESET',
  );
  await wire.all('SET u:1 user:{2}', 'RPUSH a x', 'LMOVE a b LEFT LEFT', 'DBSIZE', 'INFO');
  const [all, inMulti] = [await wire.call('SLOWLOG', 'GET', -1), await wire.all('MULTI', 'SLOWLOG GET -1', 'EXEC')];
  for (const entries of [all, inMulti[2][0]] as unknown[][][]) {
    expect(entries.map((entry) => entry[3])).toContainEqual(['SET', 'u:1', 'user:{2}']);
    expect(JSON.stringify(entries)).not.toMatch(/slotwise-|"(CLUSTER|HELLO)"/);
  }
  await wire.call('CONFIG', 'SET', 'slowlog-log-slower-than', -1);
  const [entries, length, two, bad] = await wire.all('SLOWLOG GET -1', 'SLOWLOG LEN', 'SLOWLOG GET 2', 'SLOWLOG GET x');
  expect([length, two]).toEqual([(entries as unknown[]).length, (entries as unknown[]).slice(0, 2)]);
  expect([(await wire.all('MULTI', 'SLOWLOG LEN', 'EXEC'))[2], bad]).toEqual([
    [length],
    expect.stringMatching(/^-ERR/),
  ]);
});

it('keeps the record of a switch in database 0 through SWAPDB', async () => {
  await Promise.all([server.call('FLUSHALL'), onNodes('FLUSHALL')]);
  await using proxy = await startProxy([server.url, '--to', cluster.url]);
  const [wire, direct] = [await dial(proxy), await dial(server)];
  const record = await direct.call('GET', 'slotwise-proxy:switch');
  const keys = async () =>
    (await direct.all('SELECT 0', 'KEYS *', 'SELECT 1', 'KEYS *'))
      .filter(Array.isArray)
      .map((names: string[]) => names.sort());
  expect(await wire.all('SET a 1', 'SWAPDB 0 1')).toEqual(['OK', 'OK']);
  expect(await keys()).toEqual([['slotwise-proxy:switch'], ['a']]);
  expect((await wire.all('MULTI', 'SWAPDB 1 0', 'GET a', 'EXEC'))[3]).toEqual(['OK', '1']);
  const harmless = ['SWAPDB 0 0', 'SWAPDB 2 3', 'SWAPDB 0 99', 'SWAPDB x 0'];
  expect(await wire.all(...harmless)).toEqual(await direct.all(...harmless));
  expect(await keys()).toEqual([['a', 'slotwise-proxy:switch'], []]);
  expect(await server.call('GET', 'slotwise-proxy:switch')).toBe(record);
  expect(await wire.call('INFO', 'keyspace')).not.toContain('db1');
});
