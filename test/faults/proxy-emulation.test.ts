import { describe, expect, it, onTestFinished } from 'vitest';
import type { LocalCluster } from '../../src/dev/cluster.js';
import { slotOfName } from '../../src/protocol/keys/slot.js';
import { useProxy } from '../proxy/setup.js';
import { dial } from '../proxy/wire.js';
import { range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { stoppingProxy } from '../switch/scene.js';

const EMULATE = ['--emulate', 'rename,renamenx,lmove,smove,msetnx,copy,sunionstore,blpop'];

async function ownKeys(cluster: LocalCluster) {
  const primaries = (await cluster.primaries()).filter(({ state }) => state === 'running');
  return (await Promise.all(primaries.map((node) => node.call<string[]>('KEYS', 'slotwise-proxy:*')))).flat();
}

describe('in a half-moved slot, or with a step that is late', () => {
  const cluster = useCluster({ replicas: 0, nodeTimeout: 15_000 });
  const flags = (timeout = '1s') => [cluster.url, ...EMULATE, '--timeout', timeout];
  const proxy = useProxy(flags);
  /** The slot is back in its place after the test. */
  const halfMove = async (key: string) => {
    const move = await cluster.beginMove(slotOfName(key));
    let finishing: Promise<void> | undefined;
    const finish = () => (finishing ??= move.finish());
    onTestFinished(async () => {
      await finish();
      await cluster.moveSlot(slotOfName(key), move.source);
    });
    return { ...move, finish };
  };

  it.for([
    ['RENAME a c', 'OK', false],
    ['RENAME a c', 'OK', true],
    ['RENAMENX a c', 1, false],
  ] as const)(
    '%s gives %s once its source has moved, and until then does nothing (migrated: %s)',
    async ([command, reply, migrated]) => {
      const wire = await dial(proxy);
      await wire.call('RPUSH', 'a', 'x');
      const move = await halfMove('a');
      if (migrated) await move.migrate();
      expect(await wire.all(command, 'EXISTS a', 'EXISTS c')).toEqual([expect.stringContaining('[not run]'), 1, 0]);
      await move.finish();
      expect(await wire.all(command, 'EXISTS a', 'LRANGE c 0 -1')).toEqual([reply, 0, ['x']]);
    },
  );

  const CASES = [
    { fill: 'SET a x', command: 'RENAME a c', done: ['c'] },
    { fill: 'SET a x', command: 'COPY a c', done: ['a', 'c'] },
    { fill: 'SADD a x', command: 'SUNIONSTORE c a', done: ['a', 'c'] },
    { fill: 'RPUSH a x', command: 'LMOVE a c LEFT LEFT', done: ['c'] },
    { fill: 'SADD a x', command: 'SMOVE a c x', done: ['c'] },
    { fill: 'SET a x', command: 'MSETNX {a}1 x {a}2 x c x', done: ['a', 'c', '{a}1', '{a}2'] },
    { fill: 'RPUSH a x', command: 'BLPOP c a 1', done: [] },
  ];

  it.for(CASES.flatMap((one) => ['a', 'c'].map((key) => ({ ...one, key }))))(
    '$command runs whole or not at all, with the slot of $key',
    async ({ fill, command, done, key }) => {
      const wire = await dial(proxy);
      await wire.all(fill);
      const move = await halfMove(key);
      const [reply] = await wire.all(command);
      await move.finish();
      await until(async () => !(await ownKeys(cluster)).some((name) => name.includes(':move')));
      const failed = `${reply}`.startsWith('-');
      // A write that is being tried again at the deadline may have run. A move has not come to any by then.
      if (failed)
        expect(reply).toMatch(command.includes('MOVE') ? /^-ERR \[not run\]/ : /^-ERR \[(not|may have) run\]/);
      expect((await wire.call('KEYS', '*')).sort()).toEqual(failed ? ['a'] : done);
    },
  );

  it('takes a lock although only one that has ended is left there', async () => {
    const [wire, locks] = [await dial(proxy), 'slotwise-proxy:locks:{slotwise-proxy:moves}'];
    const owner = await cluster.ownerOf(slotOfName(locks));
    await using holder = await stoppingProxy(flags('60s'), 'take');
    await wire.call('SET', 'x', 1);
    (await dial(holder)).send(['RENAME', 'x', 'y']);
    await holder.stopped();
    const [name] = await owner.call<string[]>('KEYS', 'slotwise-proxy:locks:*');
    for (const lock of await owner.call<string[]>('ZRANGE', name, 0, -1)) await owner.call('ZADD', name, 1, lock);
    await halfMove(locks);
    expect(await wire.call('MSETNX', 'a', 1, 'c', 1)).toBe(1);
  });

  it.for([
    ['RPUSH c y', 'x', [[], ['x', 'y']]],
    ['SET c y', expect.stringMatching(/^-WRONGTYPE/), [['x'], expect.stringMatching(/^-WRONGTYPE/)]],
  ] as const)('ends a move whose destination begins to migrate after %s', async ([write, reply, lists]) => {
    await using mover = await stoppingProxy(flags('30s'), 'give');
    const [wire, other] = await Promise.all([dial(mover), dial(proxy)]);
    await other.call('RPUSH', 'a', 'x');
    // It would finish the move.
    process.kill(proxy.pid, 'SIGSTOP');
    onTestFinished(() => void process.kill(proxy.pid, 'SIGCONT'));
    wire.send(['LMOVE', 'a', 'c', 'LEFT', 'LEFT']);
    await mover.stopped();
    await (await cluster.ownerOf(slotOfName('c'))).call(...write.split(' '));
    await halfMove('c');
    mover.goOn();
    expect(await wire.read()).toEqual(reply);
    expect(await wire.all('LRANGE a 0 -1', 'LRANGE c 0 -1')).toEqual(lists);
  });

  it.for([
    ['RENAME c a', ['x', null]],
    ['SET c y', [null, 'y']],
  ] as const)('keeps a key whose RENAME has outlasted its lock and met %s', async ([between, values]) => {
    await using slow = await stoppingProxy(flags('2s'), 'clear');
    const [wire, other] = await Promise.all([dial(slow), dial(proxy)]);
    await other.call('SET', 'a', 'x');
    wire.send(['RENAME', 'a', 'c']);
    await slow.stopped();
    await until(async () => !(await ownKeys(cluster)).some((name) => name.includes(':locks')));
    expect(await other.all(between)).toEqual(['OK']);
    slow.goOn();
    expect([await wire.read(), await other.call('MGET', 'a', 'c')]).toEqual(['OK', values]);
  });

  /** Runs a command on `a` and `c`, and others while its data is in neither. No instance is there to finish it. */
  async function meanwhile(command: string, others: string[], fill = 'RPUSH a x') {
    const mover = await stoppingProxy(flags('30s'), 'give');
    onTestFinished(() => mover[Symbol.asyncDispose]());
    const [wire, owners] = [
      await dial(mover),
      await Promise.all(['a', 'c'].map((key) => cluster.ownerOf(slotOfName(key)))),
    ];
    process.kill(proxy.pid, 'SIGSTOP');
    onTestFinished(() => void process.kill(proxy.pid, 'SIGCONT'));
    await wire.all(fill, 'PEXPIREAT a 4000000000000');
    wire.send(command.split(' '));
    await mover.stopped();
    for (const other of others) await owners[other.includes(' a') ? 0 : 1].call(...other.split(' '));
    mover.goOn();
    return { wire, reply: await wire.read() };
  }
  const LISTS = ['LRANGE a 0 -1', 'LRANGE c 0 -1', 'PEXPIRETIME a', 'PEXPIRETIME c'];

  it('renames a key that is being written, and leaves the later writes under the old name', async () => {
    const { wire, reply } = await meanwhile('RENAME a c', ['LPOP a', 'RPUSH a y']);
    expect([reply, ...(await wire.all(...LISTS))]).toEqual(['OK', ['y'], ['x'], -1, 4e12]);
  });

  it('puts a key back if the destination of its RENAMENX is written first', async () => {
    const { wire, reply } = await meanwhile('RENAMENX a c', ['RPUSH c y']);
    expect([reply, ...(await wire.all(...LISTS))]).toEqual([0, ['x'], ['y'], 4e12, -1]);
  });

  it.for([
    ['SET a old', 'SET a new', 'GET a', 'new'],
    ['SET a old', 'XADD a * f v', 'XLEN a', 1],
    ['RPUSH a 1 2', 'RPUSH a 3', 'LRANGE a 0 -1', ['1', '2', '3']],
    ['SADD a 1 2', 'SADD a 3', 'SMEMBERS a', ['1', '2', '3']],
    ['HSET a f 1 g 1', 'HSET a g 2', 'HMGET a f g', ['1', '2']],
    ['ZADD a 1 f 1 g', 'ZADD a 2 g', 'ZMSCORE a f g', ['1', '2']],
  ] as const)('puts it under a newer write too: %s', async ([fill, write, read, value]) => {
    const { wire, reply } = await meanwhile('RENAMENX a c', ['SET c y', write], fill);
    expect([reply, ...(await wire.all(read, 'GET c'))]).toEqual([0, value, 'y']);
    expect((await ownKeys(cluster)).filter((name) => name.includes(':move:{a}'))).toEqual([]);
  });

  it('finishes the RENAME of a dead proxy before a later one to the same name', async () => {
    await using mover = await stoppingProxy(flags(), 'give');
    const wire = await dial(proxy);
    await wire.call('SET', 'a', 'first');
    (await dial(mover)).send(['RENAME', 'a', 'c']);
    await mover.stopped();
    await mover.stop('SIGKILL');
    expect(await wire.all('SET a second', 'RENAME a c')).toEqual(['OK', 'OK']);
    await until(async () => !(await ownKeys(cluster)).some((name) => name.includes(':move')));
    expect(await wire.call('GET', 'c')).toBe('second');
  });

  it('takes no key away for a user who may not finish its RENAME', async () => {
    const setRule = (rule: string) =>
      Promise.all(cluster.nodes.map((node) => node.call('ACL', 'SETUSER', 'default', rule)));
    await setRule('-unlink');
    onTestFinished(async () => void (await setRule('+@all')));
    const replies = await (await dial(proxy)).all('SET a x', 'RENAME a c', 'GET a');
    expect(replies).toEqual(['OK', expect.stringMatching(/^-NOPERM/), 'x']);
  });

  it.for(['give', 'clear'])('finishes a RENAME whose proxy has died before it could %s', async (step) => {
    await using mover = await stoppingProxy(flags('30s'), step);
    const wire = await dial(proxy);
    await wire.call('SET', 'a', 'x');
    (await dial(mover)).send(['RENAME', 'a', 'c']);
    await mover.stopped();
    await mover.stop('SIGKILL');
    await until(async () => (await ownKeys(cluster)).every((name) => name.includes(':locks')), { timeout: 10_000 });
    expect(await wire.all('MGET a c', 'FLUSHALL')).toEqual([[null, 'x'], 'OK']);
  });

  it('lets only one of an MSETNX and a SETNX win, and leaves no key of the loser', async () => {
    const [wire, other] = await Promise.all([dial(proxy), dial(proxy)]);
    for (const delay of range(60).map((round) => round % 6)) {
      await wire.all('DEL a c');
      const later = async () => {
        for (let left = delay; left > 0; left--) await other.call('EXISTS', 'b');
        return other.call('SETNX', 'c', 'other');
      };
      const [many, one] = await Promise.all([wire.call('MSETNX', 'a', 0, 'c', 1, 'a', 1), later()]);
      expect([many + one, await wire.call('MGET', 'a', 'c')]).toEqual([1, one ? [null, 'other'] : ['1', '1']]);
    }
  });

  it('finishes a failed move of which the shared slot has lost every trace', async () => {
    await using mover = await stoppingProxy(flags(), 'give');
    const wire = await dial(mover);
    await wire.call('RPUSH', 'a', 'x');
    wire.send(['LMOVE', 'a', 'b', 'LEFT', 'LEFT']);
    await mover.stopped();
    const shared = await cluster.ownerOf(slotOfName('slotwise-proxy:moves'));
    await shared.call('DEL', ...(await shared.keysInSlot(slotOfName('slotwise-proxy:moves'), 10)));
    const move = await halfMove('b');
    mover.goOn();
    expect(await wire.read()).toMatch(/^-ERR \[may have run\]/);
    await move.finish();
    await until(async () => (await ownKeys(cluster)).length === 0, { timeout: 15_000 });
    expect(await wire.all('LLEN a', 'LLEN b')).toEqual([0, 1]);
  });

  it.for(['take', 'give', 'clear'])('finishes a move whose entry was lost before it could %s', async (step) => {
    await using mover = await stoppingProxy(flags('30s'), step);
    const wire = await dial(proxy);
    await wire.call('RPUSH', 'a', 'x');
    (await dial(mover)).send(['LMOVE', 'a', 'c', 'LEFT', 'LEFT']);
    await mover.stopped();
    await mover.stop('SIGKILL');
    await (await cluster.ownerOf(slotOfName('slotwise-proxy:moves'))).call('DEL', 'slotwise-proxy:moves');
    await until(async () => (await ownKeys(cluster)).every((name) => name.includes(':locks')), { timeout: 10_000 });
    expect(await wire.all('LLEN a', 'LLEN c', 'FLUSHALL')).toEqual(step === 'take' ? [1, 0, 'OK'] : [0, 1, 'OK']);
  });
});

describe('when a primary is killed', () => {
  const cluster = useCluster({ replicas: 1, nodeTimeout: 2000 });
  const [one, two] = range(2).map(() => useProxy(() => [cluster.url, ...EMULATE]));

  it.for(['slotwise-proxy:moves', 'b', 'c'])(
    'loses no element and leaves no hidden key: the primary of %s',
    { timeout: 90_000 },
    async (key) => {
      const wire = await dial(one);
      const items = range(50).map((index) => `${index}`);
      await wire.all(['RPUSH', '{a}l', ...items], ['SADD', '{b}s', ...items], 'SET {c}k v');
      const victim = await cluster.ownerOf(slotOfName(key));
      let [running, turns] = [true, 0];
      const work = [
        (from: string, to: string) => `LMOVE {${from}}l {${to}}l LEFT RIGHT`,
        (from: string, to: string) => `SMOVE {${from}}s {${to}}s ${turns % 50}`,
        (from: string, to: string) => `RENAME {${from}}k {${to}}k`,
      ];
      const moving = [one, two].flatMap((proxy, side) =>
        work.map(async (command) => {
          const [mover, tags] = [await dial(proxy), side === 0 ? 'abc' : 'cba'];
          for (let at = 0; running; at++, turns++) await mover.all(command(tags[at % 3], tags[(at + 1) % 3]));
        }),
      );
      await until(() => turns > 200);
      await victim.stop();
      await cluster.ready();
      const before = turns;
      await until(() => turns > before + 200);
      running = false;
      await Promise.all(moving);
      await until(async () => (await ownKeys(cluster)).length === 0);
      const [size, keys] = await wire.all('DBSIZE', 'KEYS *');
      const all = async (command: string) =>
        (await wire.all(...[...'abc'].map((tag) => command.replace('_', tag)))).flat().sort();
      await victim.restart();
      await cluster.ready();
      expect([size, await all('LRANGE {_}l 0 -1'), await all('SMEMBERS {_}s')]).toEqual([
        keys.length,
        items.toSorted(),
        items.toSorted(),
      ]);
      expect((await all('GET {_}k')).filter(Boolean)).toEqual(['v']);
    },
  );
});
