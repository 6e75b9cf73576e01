import { expect, it } from 'vitest';
import { renaming, useProxy } from '../proxy/setup.js';
import { dial } from '../proxy/wire.js';
import { range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { startProxy } from '../support/slotwise-proxy.js';
import { until } from '../support/wait.js';
import { stoppingProxy } from '../switch/scene.js';

const MB = 2 ** 20;
const cluster = useCluster({ replicas: 0, nodeTimeout: 15_000 });
const flags = () => [cluster.url, '--emulate', 'lmove,smove,rename,blpop,msetnx', '--max-memory', '8'];
const [one, two] = [useProxy(flags), useProxy(flags)];

it('never discards what was taken for its size', async () => {
  const wire = await dial(one);
  const push = (size: number) =>
    wire.call('EVAL', "redis.call('RPUSH', KEYS[1], string.rep('x', ARGV[1]))", 1, 'a', size);
  const sizes = async (...commands: string[]) =>
    (await wire.all(...commands)).flat(2).flatMap((item: string) => (item.length > MB ? item.length : []));
  for (const commands of [
    ['LPOP a'],
    ['BLPOP a 1'],
    ['BLPOP a b 1'],
    ['MULTI', 'LPOP a', 'EXEC'],
    ['LMOVE a b LEFT LEFT'],
  ]) {
    await push(9 * MB);
    expect(await sizes(...commands)).toEqual([9 * MB]);
  }
  expect(await wire.all('LLEN a', 'LLEN b', 'LINDEX b 0')).toEqual([0, 1, expect.stringContaining('more than 4 MB')]);
  for (const _ of range(4)) await push(3 * MB);
  expect(await sizes(...Array(4).fill('LPOP a'))).toEqual(Array(4).fill(3 * MB));
});

it.for([
  ['on one shard', (index: number) => `{a}${index}`, 50],
  ['in all', (index: number) => `{${'abc'[index % 3]}}${index}`, 60],
] as const)('refuses a list of keys that is too large %s', async ([, nameOf, count]) => {
  const wire = await dial(one);
  for (const index of range(count)) await wire.call('SET', nameOf(index).padEnd(100_000), 1);
  const refused = expect.stringMatching(/^-ERR .* The reply has more than 4 MB/);
  const replies = await wire.all('KEYS *', 'SCAN 0 COUNT 1000', 'DBSIZE');
  expect(replies.map((reply: string) => (Array.isArray(reply) ? 'a list' : reply))).toEqual([refused, refused, count]);
});

it.for([
  ['RPUSH', 'LMOVE a b LEFT LEFT', 'LLEN', 'LPUSH'],
  ['SADD', 'SMOVE a b x', 'SCARD', 'SADD'],
])('keeps the element if the second shard refuses it: %s', async ([add, move, size, denied]) => {
  const wire = await dial(one);
  await wire.call(add, 'a', 'x');
  const acl = (sign: string) =>
    Promise.all(cluster.nodes.map((node) => node.call('ACL', 'SETUSER', 'default', sign + denied)));
  await acl('-');
  const [reply] = await wire.all(move).finally(() => acl('+'));
  expect([reply, ...(await wire.all([size, 'a'], [size, 'b']))]).toEqual([expect.stringMatching(/^-NOPERM/), 1, 0]);
});

const LIST = { add: 'RPUSH', move: 'LMOVE a c LEFT LEFT', pop: 'LPOP', size: 'LLEN' };
const SET = { add: 'SADD', move: 'SMOVE a c x', pop: 'SPOP', size: 'SCARD' };
const ownKeys = async () => (await Promise.all(cluster.nodes.map((node) => node.call('KEYS', '*:move*')))).flat();

it.for([LIST, SET])('gives an element to a move or to a pop, and never to both: $move', async ({ add, move, pop }) => {
  const [mover, source, destination] = await Promise.all([one, two, two].map((proxy) => dial(proxy)));
  for (const round of range(60)) {
    await mover.call(add, 'a', 'x');
    const moving = mover.all(move);
    for (const _ of range(round % 12)) await source.call('GET', 'b');
    const popped = await Promise.all([destination.call(pop, 'c'), source.call(pop, 'a')]);
    await moving;
    expect([...popped, ...(await mover.all([pop, 'a'], [pop, 'c']))].filter(Boolean)).toEqual(['x']);
  }
});

it.for([
  { ...LIST, step: 'take', fate: 'dies', sizes: [1, 0] },
  { ...LIST, step: 'give', fate: 'dies', sizes: [0, 1] },
  { ...SET, step: 'clear', fate: 'dies', sizes: [0, 1] },
  { ...SET, step: 'take', fate: 'stalls', sizes: [0, 1] },
  { ...LIST, step: 'give', fate: 'stalls', sizes: [0, 1] },
])(
  'leaves the element in one key if a proxy $fate before it can $step',
  async ({ add, move, size, step, fate, sizes }) => {
    await using proxy = await stoppingProxy([...flags(), '--timeout', '30s'], step);
    const [wire, other] = await Promise.all([dial(proxy), dial(one)]);
    await other.call(add, 'a', 'x');
    wire.send(move.split(' '));
    await proxy.stopped();
    if (fate === 'dies') await proxy.stop('SIGKILL');
    await until(async () => (await ownKeys()).length === 0);
    proxy.goOn();
    if (fate === 'stalls') expect(await wire.read()).toBe(add === 'SADD' ? 1 : 'x');
    expect([...(await other.all([size, 'a'], [size, 'c'])), await ownKeys()]).toEqual([...sizes, []]);
  },
);

it("brings no element back after FLUSHDB of a plan's database", async () => {
  const args = [...flags(), '--timeout', '30s', ...renaming('<database 1>=db1:')];
  await using flusher = await startProxy(args);
  await using proxy = await stoppingProxy(args, 'give');
  const [wire, other] = await Promise.all([dial(proxy), dial(flusher)]);
  await other.call('RPUSH', 'a', 'x');
  wire.send(LIST.move.split(' '));
  await proxy.stopped();
  expect(await other.call('FLUSHDB')).toBe('OK');
  proxy.goOn();
  expect([await wire.read(), await other.call('KEYS', '*')]).toEqual(['x', []]);
});

it('puts the element back, with its lifetime, if the destination has changed its type meanwhile', async () => {
  await using proxy = await stoppingProxy([...flags(), '--timeout', '30s'], 'give');
  const [wire, other] = await Promise.all([dial(proxy), dial(one)]);
  await other.all('RPUSH a x', 'EXPIRE a 1000');
  wire.send(LIST.move.split(' '));
  await proxy.stopped();
  await other.call('SET', 'c', 1);
  proxy.goOn();
  expect(await wire.read()).toMatch(/^-WRONGTYPE/);
  expect(await other.all('LRANGE a 0 -1', 'PERSIST a')).toEqual([['x'], 1]);
});

it('lets only one of several MSETNX with a common key succeed', async () => {
  const wires = await Promise.all([one, two, one, two].map((proxy) => dial(proxy)));
  for (const round of range(20)) {
    const setting = wires.map((wire, at) => wire.call('MSETNX', `own${round}:${at}`, at, `{${round}}a`, at));
    expect((await Promise.all(setting)).sort()).toEqual([0, 0, 0, 1]);
  }
});

it('neither loses nor doubles anything that several clients move at once, also in opposite directions', async () => {
  const wires = await Promise.all([one, two, one, two].map((proxy) => dial(proxy)));
  const items = range(200).map((index) => `${index}`);
  await wires[0].all(['RPUSH', 'a', ...items], 'SADD {a}s x', 'SET {a}k v');
  const work = (index: number) => {
    const [from, to] = index % 2 === 0 ? ['{a}', '{b}'] : ['{b}', '{a}'];
    return range(50).flatMap(() => ['LMOVE a b LEFT RIGHT', `SMOVE ${from}s ${to}s x`, `RENAME ${from}k ${to}k`]);
  };
  await Promise.all(wires.map((wire, index) => wire.all(...work(index))));
  expect(await wires[0].all('LRANGE b 0 -1', 'EXISTS {a}s {b}s', 'EXISTS {a}k {b}k', 'DBSIZE')).toEqual([
    items,
    1,
    1,
    3,
  ]);
});
