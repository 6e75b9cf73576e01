import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type LocalCluster, type LocalNode, startCluster, startServer } from '../../src/dev/index.js';
import { slotOf } from '../../src/index.js';
import { dial, type Wire } from '../proxy/wire.js';
import { range } from '../support/client.js';
import { useCluster, useResource } from '../support/cluster.js';
import { keyInSlot, keyOn } from '../support/keys.js';
import { startProxy } from '../support/slotwise-proxy.js';
import { until } from '../support/wait.js';
import { heal } from './actions.js';
import { blockedOn, forTest, healAfterTest, ownerOf, STEADY, started, timesRun } from './setup.js';

const EVENTS = 'notify-keyspace-events';
const PLAN = ['--rename', 'cart:<id>:<part>=cart:{id}:<part>', '--rename', '<database 1>=db1:'];

const replicaOf = async (cluster: LocalCluster, node: LocalNode) => (await cluster.replicasOf(node))[0] as LocalNode;
const settingOf = async (node: LocalNode) => (await node.call<Record<string, string>>('CONFIG', 'GET', EVENTS))[EVENTS];

describe('through moves and planned failovers', () => {
  const cluster = useCluster({ nodeTimeout: 5000 });
  const instances = range(2).map(() => useResource(() => startProxy([cluster.url, ...PLAN])));
  const connect = (instance = 0) => dial(instances[instance]);
  const SLOT = slotOf('7');
  const failover = async () => cluster.failover(await cluster.ownerOf(SLOT));
  const move = () => cluster.moveSlot(SLOT);
  const changes = { 'a failover': failover, 'a slot move': move };

  describe('a scan that alternates between two instances', () => {
    const KEYS = [...range(900).map((i) => `key:${i}`), ...range(300).map((i) => `cart:7:${i}`)];
    const FIELDS = range(1200).map((i) => `field:${i}`);

    /** What it gave, with each event happening after that page. */
    async function scan(command: string[], options: string[], events: Record<number, () => unknown>) {
      const wires = [await connect(0), await connect(1)];
      const found = new Set<string>();
      let page = 0;
      for (let cursor = '0'; page === 0 || cursor !== '0'; ) {
        const reply: [string, string[]] = await wires[page % 2].call(...command, cursor, 'COUNT', 40, ...options);
        expect(reply).toEqual([expect.stringMatching(/^\d+$/), expect.any(Array)]);
        cursor = reply[0];
        expect(Number(cursor)).toBeLessThan(2 ** 53);
        for (const item of reply[1]) found.add(item);
        await events[++page]?.();
      }
      expect(page).toBeGreaterThan(Math.max(...Object.keys(events).map(Number)));
      return [...found].filter((item) => item !== 'value').sort();
    }

    async function expectWhole(events: () => Record<number, () => unknown>) {
      const wire = await connect();
      const pairs = (names: string[]) => names.flatMap((name) => [name, 'value']);
      await wire.all('FLUSHALL', ['MSET', ...pairs(KEYS)], ['HSET', 'cart:7:hash', ...pairs(FIELDS)]);
      expect(await scan(['SCAN'], ['TYPE', 'string'], events())).toEqual(KEYS.toSorted());
      expect(await scan(['HSCAN', 'cart:7:hash'], [], events())).toEqual(FIELDS.toSorted());
    }

    it('never ends short when the node that it reads fails over', () => expectWhole(() => ({ 4: failover })));

    it('never ends short when a slot moves to a shard that it has left', () =>
      expectWhole(() => ({
        3: async () => cluster.moveSlot(SLOT, await cluster.ownerOf(16_383)),
        14: async () => cluster.moveSlot(SLOT, await cluster.ownerOf(0)),
      })));

    it('never ends short while a slot is half moved', async () => {
      const open = await cluster.beginMove(SLOT);
      onTestFinished(() => open.finish());
      const names = [...range(150).map((i) => `cart:{7}:${i}`), 'cart:{7}:hash'];
      const steps = [names.slice(0, 150), names.slice(150)];
      const wire = await connect();
      // New keys of a moving slot go to its target, so these are put on the source past the proxy.
      await wire.call('FLUSHALL');
      await open.source.call('CLUSTER', 'SETSLOT', SLOT, 'STABLE');
      await expectWhole(() => ({
        1: () => open.source.call('CLUSTER', 'SETSLOT', SLOT, 'MIGRATING', open.target.id),
        4: () => open.migrate(steps.shift()),
      }));
    });
  });

  it.for(Object.entries(changes))('WATCH through %s is a conflict, and loses no update', async ([, change]) => {
    const [wire, absent, rival] = [await connect(), await connect(), await connect(1)];
    await wire.all('DEL cart:7:new', 'SET cart:7:n 1', 'WATCH cart:7:n');
    await absent.call('WATCH', 'cart:7:new');
    await change();
    expect(await rival.all('INCR cart:7:n', 'INCR cart:7:new')).toEqual([2, 1]);
    expect(await wire.all('MULTI', 'SET cart:7:n 0', 'EXEC', 'GET cart:7:n')).toEqual(['OK', 'QUEUED', null, '2']);
    expect(await absent.all('MULTI', 'SET cart:7:n 0', 'EXEC')).toEqual(['OK', 'QUEUED', null]);
    expect((await wire.all('WATCH cart:7:n', 'MULTI', 'INCR cart:7:n', 'EXEC')).at(-1)).toEqual([3]);
  });

  it('WATCH sees a key that is made on the other side of a half-moved slot, and works on that side', async () => {
    const [wire, rival] = [await connect(), await connect(1)];
    await wire.all('DEL cart:7:new', 'SET cart:7:n 1', 'WATCH cart:7:new');
    const open = await cluster.beginMove(SLOT);
    onTestFinished(() => open.finish());
    await rival.call('SET', 'cart:7:new', 1);
    expect(await wire.all('MULTI', 'SET cart:7:n 0', 'EXEC', 'GET cart:7:n')).toEqual(['OK', 'QUEUED', null, '1']);
    expect((await wire.all('WATCH cart:7:new', 'MULTI', 'INCR cart:7:new', 'EXEC')).at(-1)).toEqual([2]);
  });

  it('a blocked pop and a loaded script outlast a failover and a slot move', async () => {
    const [wire, other] = [await connect(), await connect(1)];
    const sha: string = await wire.call('SCRIPT', 'LOAD', `return redis.call('RPUSH', KEYS[1], 'job')`);
    const popping = started(wire.call('BLPOP', 'cart:7:jobs', 0));
    await until(async () => blockedOn(await cluster.ownerOf(SLOT)));
    for (const change of [failover, move]) {
      const owner = await change();
      await until(() => blockedOn(owner));
    }
    expect(await other.call('EVALSHA', sha, 1, 'cart:7:jobs')).toBe(1);
    expect(await popping).toEqual(['cart:7:jobs', 'job']);
    expect(await wire.call('EVALSHA', sha, 1, 'cart:7:jobs')).toBe(1);
  });

  it('a subscriber is counted once, and misses nothing, when the node for PUBLISH changes', async () => {
    const [listener, wire] = [await dial(instances[0]), await connect()];
    await listener.call('SUBSCRIBE', 'news');
    const first = await cluster.ownerOf(0);
    const heir = await cluster.failover(first);
    for (const [node, change] of [
      [heir, undefined],
      [await cluster.ownerOf(16_383), true],
      [heir, true],
    ] as const) {
      if (change) await cluster.moveSlot(0, node);
      await wire.call('GET', keyInSlot(0));
      await until(async () => (await node.call<unknown[]>('PUBSUB', 'NUMSUB', 'news'))[1] === 1);
      await until(async () => (await wire.call('PUBSUB', 'NUMSUB', 'news'))[1] === 1);
      expect(await wire.all('PUBLISH news one', 'PUBLISH news two')).toEqual([1, 1]);
      expect([(await listener.read())[2], (await listener.read())[2]]).toEqual(['one', 'two']);
    }
    expect(await listener.call('PING')).toEqual(['pong', '']);
  });

  it('a subscriber that may have missed messages loses its connection, as on one server', async () => {
    const [listener, other] = [await connect(), await connect()];
    await listener.call('SUBSCRIBE', 'news');
    await (await cluster.ownerOf(0)).call('CLIENT', 'KILL', 'TYPE', 'pubsub');
    await until(() => listener.closed);
    expect(await other.call('SUBSCRIBE', 'news')).toEqual(['subscribe', 'news', 1]);
  });

  it('a subscriber hears no message again from a node that was behind', async () => {
    healAfterTest(cluster);
    const [listener, wire] = [await connect(), await connect()];
    await listener.call('SUBSCRIBE', 'again');
    const [first, second] = [await cluster.ownerOf(0), await cluster.ownerOf(16_383)];
    await cluster.moveSlot(0, second);
    onTestFinished(() => cluster.moveSlot(0, first));
    await until(async () => (await second.call<unknown[]>('PUBSUB', 'NUMSUB', 'again'))[1] === 1);
    second.freeze();
    await first.call('PUBLISH', 'again', 'once');
    expect((await listener.read())[2]).toBe('once');
    await first.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
    // Its answer comes after the proxy has seen that connection end.
    await wire.call('GET', keyInSlot(1));
    second.thaw();
    await expect(listener.read()).rejects.toThrow('closed');
  });

  it('WAIT counts real replicas, and waits while one is frozen', async () => {
    healAfterTest(cluster);
    const wire = await connect();
    const node = await cluster.ownerOf(SLOT);
    const replica = await replicaOf(cluster, node);
    expect(await wire.all('SET cart:7:n 1', 'WAIT 1 0', 'WAIT 2 50')).toEqual(['OK', 1, 1]);
    replica.freeze();
    expect(await wire.all('MSET cart:7:n 2 other 2', 'WAIT 1 50')).toEqual(['OK', 0]);
    const waiting = started(wire.call('WAIT', 1, 0));
    await until(() => blockedOn(node));
    replica.thaw();
    expect(await waiting).toBe(1);
  });

  it('WAIT gives a count on an instance that has not heard of a failover', async () => {
    const wire = await connect(1);
    expect(await wire.call('WAIT', 1, 0)).toBe(1);
    await failover();
    expect(await wire.call('WAIT', 1, 0)).toBe(1);
  });

  it('WAIT counts them after a batch that the old primary has only redirected', async () => {
    const wire = await connect(1);
    await wire.call('MGET', 'a', 'c');
    await cluster.failover(await cluster.ownerOf(slotOf('a')));
    expect(await wire.all('MSET a 3 c 3', 'WAIT 1 5000')).toEqual(['OK', 1]);
  });

  it("WAIT counts them while a node's first slot is half moved, and after a connection was lost", async () => {
    const wire = await connect();
    const open = await cluster.beginMove(0);
    onTestFinished(async () => void (await open.finish().then(() => cluster.moveSlot(0, open.source))));
    const write = `SET ${keyInSlot(1)} 1`;
    expect(await wire.all(write, 'WAIT 1 0', write)).toEqual(['OK', 1, 'OK']);
    await open.source.call('CLIENT', 'KILL', 'TYPE', 'normal');
    expect(await wire.call('WAIT', 1, 0)).toBe(1);
  });
});

describe('when a primary dies', () => {
  const cluster = useCluster({ nodeTimeout: 60_000, config: { [EVENTS]: 'Kx' } });
  const proxy = useResource(() => startProxy([cluster.url, '--timeout', '30s']));

  /** Kills it, and promotes its replica without waiting for an election. */
  async function replace(node: LocalNode, replica: LocalNode) {
    await node.stop();
    replica.thaw();
    await replica.call('CLUSTER', 'FAILOVER', 'TAKEOVER');
    await cluster.ready();
  }

  it('WAIT confirms no write that was lost with it, however late or often it is asked', async () => {
    healAfterTest(cluster);
    const [node, slow] = (await cluster.primaries()) as [LocalNode, LocalNode];
    const replica = await replicaOf(cluster, node);
    const [key, part, slowPart] = [await keyOn(cluster, node), await keyOn(cluster, node), await keyOn(cluster, slow)];
    const [single, batch, reader] = [await dial(proxy), await dial(proxy), await dial(proxy)];
    replica.freeze();
    await node.call('CLIENT', 'KILL', 'TYPE', 'replica');
    await single.call('SET', key, 1);
    await slow.call('CLIENT', 'PAUSE', 30_000, 'WRITE');
    const writing = started(batch.call('MSET', part, 1, slowPart, 1));
    await until(() => node.call('EXISTS', part));
    await replace(node, replica);
    expect(await reader.call('EXISTS', key, part)).toBe(0);
    await slow.call('CLIENT', 'UNPAUSE');
    expect(await writing).toBe('OK');
    await heal(cluster);

    for (const wire of [batch, single]) {
      expect(await wire.all('WAIT 1 1000', 'WAIT 1 1000')).toEqual([0, 0]);
      expect(await wire.all(`SET ${key} 2`, 'WAIT 1 0')).toEqual(['OK', 1]);
    }
  });

  it('keyspace events that were turned on once come from every shard, also from a node that has restarted', async () => {
    const wire = await dial(proxy);
    expect(await wire.call('CONFIG', 'SET', EVENTS, 'E$')).toBe('OK');
    const listener = new Redis(proxy.port, '127.0.0.1');
    onTestFinished(() => listener.disconnect());
    const heard = new Set<string>();
    await listener.on('message', (_, key) => heard.add(key)).subscribe('__keyevent@0__:set');
    async function expectEvents() {
      for (const node of await cluster.primaries()) {
        const key = await keyOn(cluster, node);
        await until(async () => (await wire.call('SET', key, 1)) && heard.delete(key));
      }
    }
    await expectEvents();
    const node = await cluster.ownerOf(16_383);
    const replica = await replicaOf(cluster, node);
    await replace(node, replica);
    await expectEvents();
    await heal(cluster);
    // As a replica, so that no event is lost when it takes over.
    await until(async () => (await settingOf(node)) === '$E');
    await cluster.failover(replica);
    await expectEvents();
  });
});

it('gives the setting for keyspace events to a single server that restarts, until somebody else changes it', async () => {
  const server = await forTest(startServer());
  const wire = await dial(await forTest(startProxy([server.url])));
  await wire.call('CONFIG', 'SET', EVENTS, 'E$');
  await server.restart();
  await until(async () => (await settingOf(server)) === '$E');
  await server.call('CONFIG', 'SET', EVENTS, 'Ex');
  const asked = await timesRun(server, 'config|get');
  await until(async () => (await timesRun(server, 'config|get')) > asked);
  await server.restart();
  await until(async () => (await settingOf(server)) === 'xE');
});

it("keeps the setting for keyspace events while it has their subscribers, though another instance's client set it", async () => {
  const cluster = await forTest(startCluster({ ...STEADY, shards: 2 }));
  const [first, second] = await Promise.all([forTest(startProxy([cluster.url])), forTest(startProxy([cluster.url]))]);
  await (await dial(first)).call('CONFIG', 'SET', EVENTS, 'E$');
  await first.stop();
  await (await dial(second)).call('SUBSCRIBE', '__keyevent@0__:set');
  await cluster.nodes[1].restart();
  await until(async () => (await settingOf(cluster.nodes[1])) === '$E');
});

it('gives the setting for keyspace events to a new node before its first slot', async () => {
  const cluster = await forTest(startCluster({ ...STEADY, shards: 1 }));
  await (await dial(await forTest(startProxy([cluster.url])))).call('CONFIG', 'SET', EVENTS, 'E$');
  const added = await cluster.addNode();
  await until(async () => (await settingOf(added)) !== '');
  expect(await settingOf(added)).toBe('$E');
});

it.for([0, 1])('gives the setting for keyspace events to node %i, which lost it while no proxy ran', async (index) => {
  const cluster = await forTest(startCluster({ ...STEADY, shards: 2, replicas: 0 }));
  await cluster.nodes[1 - index].call('CONFIG', 'SET', EVENTS, 'E$');
  const proxy = await forTest(startProxy([cluster.url]));
  await (await dial(proxy)).call('SUBSCRIBE', '__keyevent@0__:set');
  expect(await settingOf(cluster.nodes[index])).toBe('$E');
});

it("does not take another instance's client id for one of its own", async () => {
  const server = await forTest(startServer());
  const [one, two] = await Promise.all([0, 1].map(async () => dial(await forTest(startProxy([server.url])))));
  expect(await two.call('CLIENT', 'KILL', 'ID', await one.call('CLIENT', 'ID'), 'SKIPME', 'no')).toBe(0);
});

it.for(['stop', 'freeze'] as const)('keeps no client of other shards waiting after a %s of one', async (fault) => {
  const cluster = await forTest(startCluster(STEADY));
  const proxy = await forTest(startProxy([cluster.url, '--timeout', '2m']));
  const dead = await ownerOf(cluster, 'slotwise-proxy:evaluated');
  const [a, b] = await Promise.all(cluster.nodes.filter((node) => node !== dead).map((node) => keyOn(cluster, node)));
  const [lost, stuck] = [await keyOn(cluster, dead), await dial(proxy)];
  await stuck.call('SET', lost, 1);
  await dead[fault]();
  stuck.send(...range(100).map(() => ['INCR', lost]));

  const wire: Wire = await dial(proxy);
  const replies = async (...commands: Parameters<Wire['all']>) => (await wire.all(...commands)).at(-1);
  expect(await replies('HELLO 3', 'CLIENT SETNAME shop', 'SELECT 0', 'PING')).toBe('PONG');
  expect(await replies(`MSET ${a} 1 ${b} 2`, `MGET ${a} ${b}`)).toEqual(['1', '2']);
  expect(await replies(`WATCH ${a}`, 'MULTI', `INCR ${a}`, 'EXEC')).toEqual([2]);
  expect(await replies(['EVAL', `return redis.call('INCR', KEYS[1])`, 1, a])).toBe(3);
  expect(await replies(`DEL ${a} ${b}`, `RPUSH ${a} job`, `BLPOP ${a} 0`)).toEqual([a, 'job']);
  expect(await replies('WAIT 0 0')).toBe(0);
  expect(stuck.text).toBe('');
});
