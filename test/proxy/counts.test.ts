import { expect, it, onTestFinished } from 'vitest';
import { slotOfName, tagInSlot } from '../../src/protocol/keys/slot.js';
import { range } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { startProxy } from '../support/slotwise-proxy.js';
import '../support/version.js';
import { until } from '../support/wait.js';
import { stoppingProxy } from '../switch/scene.js';
import { useProxy } from './setup.js';
import { dial, type Wire } from './wire.js';

const MANY = 3000;
const cluster = useCluster({ replicas: 0, nodeTimeout: 15_000 });
const server = useServer();
const flags = () => [cluster.url, '--emulate', 'lmove,smove,rename'];
/** It emulates nothing, so it finishes no move either. */
const plain = useProxy(() => [cluster.url]);

const onNodes = (...argv: [string, ...string[]]) => Promise.all(cluster.nodes.map((node) => node.call(...argv)));
const ownKeys = async () => (await onNodes('KEYS', 'slotwise-proxy:*')).flat();

async function filled() {
  const wire = await dial(plain);
  await wire.all(['MSET', ...range(MANY).flatMap((index) => [`k${index}`, 1])], 'EXPIRE k0 1000');
  return wire;
}

async function counts(wire: Wire) {
  const [size, info] = await wire.all('DBSIZE', 'INFO keyspace');
  return [size, /db0:keys=\d+,expires=\d+/.exec(info)?.[0]];
}

const exactly = (keys: number) => [keys, `db0:keys=${keys},expires=1`];

it.for(['take', 'give', 'clear'])('counts no hidden key of a move that was killed before it could %s', async (step) => {
  await using proxy = await stoppingProxy(flags(), step);
  const wire = await filled();
  await wire.all('RPUSH a x y', 'RPUSH c z');
  (await dial(proxy)).send(['LMOVE', 'a', 'c', 'LEFT', 'LEFT']);
  await proxy.stopped();
  await proxy.stop('SIGKILL');
  await onNodes('CONFIG', 'RESETSTAT');
  expect(await counts(wire)).toEqual(exactly(MANY + 2));
  expect(`${await onNodes('INFO', 'commandstats')}`).not.toMatch(/cmdstat_(scan|keys|cluster\|getkeysinslot)/);
  await using _finisher = await startProxy([cluster.url]);
  await until(async () => {
    const left = await ownKeys();
    expect(await counts(wire)).toEqual(exactly(MANY + 2));
    return left.length === 0;
  });
});

it('counts no ticket that a refused move leaves behind, nor its lifetime', async () => {
  await using proxy = await stoppingProxy([...flags(), '--timeout', '30s'], 'give');
  const [wire, mover] = await Promise.all([filled(), dial(proxy)]);
  await wire.call('RPUSH', 'a', 'x');
  mover.send(['LMOVE', 'a', 'c', 'LEFT', 'LEFT']);
  await proxy.stopped();
  await wire.call('SET', 'c', 1);
  proxy.goOn();
  expect(await mover.read()).toMatch(/^-WRONGTYPE/);
  await until(async () => !(await ownKeys()).some((name) => `${name}`.includes(':lock')));
  expect(await counts(wire)).toEqual(exactly(MANY + 2));
  const owner = await cluster.ownerOf(slotOfName('c'));
  const [ticket] = await owner.call<string[]>('KEYS', 'slotwise-proxy:move:*');
  await owner.call('PEXPIRE', ticket, 1);
  await until(async () => (await ownKeys()).length === 0);
});

it.for([2, 1000])('counts the same while moves run between %i keys', async (count) => {
  await using proxy = await startProxy(flags());
  const wire = await filled();
  await wire.all(...range(count).flatMap((at) => [`SADD s${at} stays m${at}`, `RPUSH l${at} ${range(20).join(' ')}`]));
  let running = true;
  const moving = range(8).map(async (lane) => {
    const mover = await dial(proxy);
    for (let turn = lane; running; turn += 9) {
      const [from, to] = [turn % count, (turn + 1) % count];
      const there = [`SMOVE s${from} s${to} m${from}`, `LMOVE l${from} l${to} LEFT LEFT`];
      await mover.all(...there, `LMOVE l${to} l${from} LEFT LEFT`, `RENAME none${from} none${to}`);
    }
  });
  const seen = [];
  for (const _ of range(30)) seen.push(await counts(wire));
  running = false;
  await Promise.all(moving);
  expect(seen).toEqual(Array(30).fill(exactly(MANY + 2 * count)));
});

it('counts no hidden key on either node of a half-moved slot', async () => {
  await using proxy = await stoppingProxy(flags(), 'give');
  const wire = await filled();
  await wire.all('RPUSH a x y', 'RPUSH c z');
  (await dial(proxy)).send(['LMOVE', 'a', 'c', 'LEFT', 'LEFT']);
  await proxy.stopped();
  await proxy.stop('SIGKILL');
  const slot = slotOfName('a');
  const owner = await cluster.ownerOf(slot);
  const move = await cluster.beginMove(slot, await cluster.ownerOf(slotOfName('c')));
  for (const name of await owner.call<string[]>('CLUSTER', 'GETKEYSINSLOT', slot, 100)) {
    await move.migrate([name]);
    expect(await counts(wire)).toEqual(exactly(MANY + 2));
  }
  await move.finish();
  expect(await counts(wire)).toEqual(exactly(MANY + 2));
});

it('finishes a move that was stored without an index', async () => {
  const wire = await filled();
  const set = async (...argv: [string, string, ...string[]]) =>
    (await cluster.ownerOf(slotOfName(argv[1]))).call(...argv);
  const hidden = (key: string) => `slotwise-proxy:move:{${tagInSlot(slotOfName(key))}}:id`;
  await set('HSET', 'slotwise-proxy:moves', 'id', '{"from":"a","to":"c","take":"LPOP","give":"LPUSH"}');
  await set('HSET', hidden('a'), 'open', '', 'element', 'x', 'expiry', '-1');
  await set('SET', hidden('c'), '');
  await using _finisher = await startProxy([cluster.url]);
  await until(async () => (await ownKeys()).length === 0);
  expect([await wire.call('LRANGE', 'c', 0, -1), await counts(wire)]).toEqual([['x'], exactly(MANY + 1)]);
});

it.for([
  ['a cluster', () => cluster.ownerOf(slotOfName('slotwise-proxy:switch:3')), () => cluster.url],
  ['one server', () => server, () => server.url],
] as const)('counts no record of an earlier switch on %s', async ([, ownerOf, url]) => {
  await using proxy = await startProxy([url()]);
  const wire = await dial(proxy);
  await (await ownerOf()).call('SET', 'slotwise-proxy:switch:3', '{}');
  expect(await counts(wire)).toEqual([0, undefined]);
  await wire.call('SET', 'a', 1, 'EX', 1000);
  expect(await counts(wire)).toEqual(exactly(1));
});

it('counts for a user who may run no script', async () => {
  const wire = await filled();
  await wire.call('SCRIPT', 'LOAD', 'return 1');
  await onNodes('ACL', 'SETUSER', 'default', '-@scripting');
  const seen = await counts(wire).finally(() => onNodes('ACL', 'SETUSER', 'default', '+@all'));
  await wire.call('SCRIPT', 'FLUSH');
  expect(seen).toEqual(exactly(MANY));
});

/** The URL for a user who has all rights but these. */
async function userWith(rules: string) {
  await onNodes('ACL', 'SETUSER', 'app', 'reset', 'on', '>pw', '~*', '&*', '+@all', ...rules.split(' '));
  return cluster.url.replace('//', '//app:pw@');
}

async function dialAs(url: string) {
  const proxy = await startProxy([url]);
  onTestFinished(() => proxy[Symbol.asyncDispose]());
  const wire = await dial(proxy);
  await wire.call('AUTH', 'pw');
  return wire;
}

/** Leaves its lock and hidden keys. An instance that starts later finishes it. */
async function stopMove(wire: Wire) {
  const proxy = await stoppingProxy([...flags(), '--timeout', '60s'], 'give');
  onTestFinished(() => proxy[Symbol.asyncDispose]());
  await wire.all('RPUSH a x y', 'RPUSH c z');
  (await dial(proxy)).send(['LMOVE', 'a', 'c', 'LEFT', 'LEFT']);
  await proxy.stopped();
}

it('counts for a user who may see only some keys', async () => {
  await filled();
  expect(await counts(await dialAs(await userWith('resetkeys ~app*')))).toEqual(exactly(MANY));
});

it.for(['-cluster|nodes', '-memory', '-eval_ro', '-memory -eval_ro -cluster|nodes -cluster|getkeysinslot'])(
  'counts no hidden key for a user with %s, and needs no scan',
  async (rules) => {
    const [wire, limited] = [await filled(), await dialAs(await userWith(rules))];
    await stopMove(wire);
    await onNodes('CONFIG', 'RESETSTAT');
    expect(await counts(limited)).toEqual(exactly(MANY + 2));
    expect(`${await onNodes('INFO', 'commandstats')}`).not.toMatch(/cmdstat_(scan|keys)/);
  },
);

it("counts no hidden key of another user's for one who may run no script", async () => {
  const [wire, limited] = [await filled(), await dialAs(await userWith('-@scripting'))];
  await stopMove(wire);
  expect(await limited.call('DBSIZE')).toBe(MANY + 2);
});

it("counts no lock's lifetime on either node of a half-moved slot", async () => {
  const wire = await filled();
  await stopMove(wire);
  const move = await cluster.beginMove(slotOfName('slotwise-proxy:moves'));
  onTestFinished(() => move.finish());
  expect(await counts(wire)).toEqual(exactly(MANY + 2));
  await move.migrate();
  expect(await counts(wire)).toEqual(exactly(MANY + 2));
});

it.for([2, 3])('counts no record of a switch within MULTI, and no miss, in RESP%i', async (protocol) => {
  await server.call('FLUSHALL');
  await using proxy = await startProxy([server.url, '--to', cluster.url]);
  const wire = await dial(proxy);
  const inMulti = async (...commands: string[]) =>
    /db0:keys=\d+/.exec((await wire.all('MULTI', ...commands, 'INFO keyspace', 'EXEC')).at(-1).at(-1))?.[0];
  await wire.call('HELLO', protocol);
  await server.call('SET', 'slotwise-proxy:switch:3', '{}');
  expect([await inMulti('GET a'), await inMulti('SET a 1')]).toEqual([undefined, 'db0:keys=1']);
  expect([await inMulti('SELECT 1', 'SET b 1'), await inMulti(), await inMulti('SELECT 0')]).toEqual(
    Array(3).fill('db0:keys=1'),
  );
  expect(await wire.call('EVAL', "return redis.call('INFO', 'keyspace')", 0)).toContain('db0:keys=1,');
  await server.call('CONFIG', 'RESETSTAT');
  await counts(wire);
  await inMulti('DBSIZE');
  expect(await server.call('INFO', 'stats')).toContain('keyspace_misses:0\r');
  expect(await inMulti('FLUSHALL', 'SET a 1')).toBe('db0:keys=1');
  await proxy.stop();
  await server.call('FLUSHALL');
});

it("gives INFO's averages over all shards", async () => {
  const wire = await dial(plain);
  await wire.all('SET a 1 EX 1000', 'SET b 1 EX 4000', 'SET {b}2 1 EX 4000');
  const averageOf = (info: unknown) => Math.round(Number(/avg_ttl=(\d+)/.exec(`${info}`)?.[1]) / 100_000);
  await until(async () => averageOf(await wire.call('INFO', 'keyspace')) === 30, { timeout: 5000 });
  const stats = /cmdstat_set:calls=(\d+),usec=(\d+),usec_per_call=([\d.]+)/.exec(await wire.call('INFO', 'all'));
  const [calls, time, each] = stats.slice(1).map(Number);
  expect(each).toBeCloseTo(time / calls, 1);
});
