import { createHash } from 'node:crypto';
import { beforeEach, expect, it } from 'vitest';
import { dial } from '../proxy/wire.js';
import { connectForTest } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { PLAN, sceneOf } from './scene.js';

const old = useServer();
const cluster = useCluster({ nodeTimeout: 15_000 });
const sha = (text: string) => createHash('sha1').update(text).digest('hex');

beforeEach(async () => {
  const redis = await connectForTest(cluster.url);
  await Promise.all([old.call('FLUSHALL'), old.call('SCRIPT', 'FLUSH'), redis.call('FLUSHALL')]);
});

it.each(['there', 'there and back'])('carries everything on a connection %s', async (way) => {
  const scene = sceneOf(old.url, cluster.url);
  const [one, two] = await Promise.all([scene.proxy(), scene.proxy()]);
  const [wire, popping, brief, reading, listening, events, queuing, watching, scanning] = await Promise.all(
    [one, two, two, one, two, two, one, two, one].map((proxy) => dial(proxy)),
  );
  const script = "return redis.call('INCR', KEYS[1])";
  const keys = Array.from({ length: 300 }, (_, i) => `k${i}`);
  await wire.all(['MSET', ...keys.flatMap((key) => [key, 1])], 'XADD log 1-1 a b', ['SCRIPT', 'LOAD', script]);
  await wire.call('CONFIG', 'SET', 'notify-keyspace-events', 'E$g');
  if (way !== 'there') expect(await scene.switch()).toMatchObject({ status: 'switched' });
  await Promise.all([listening.call('SUBSCRIBE', 'news'), events.call('PSUBSCRIBE', '__keyevent@*__:*')]);
  await Promise.all([
    queuing.all('SELECT 1', 'MULTI', 'DECR stock:7', ['EVAL', script, 1, 'sold:7']),
    watching.call('WATCH', 'k1'),
  ]);
  const [cursor, first] = (await scanning.call('SCAN', 0, 'COUNT', 100)) as [string, string[]];
  popping.send(['BLPOP', 'jobs', 0]);
  reading.send(['XREAD', 'BLOCK', 0, 'STREAMS', 'log', '$']);
  const briefSince = performance.now();
  const briefEnd = brief
    .call('BLPOP', 'nothing', 4)
    .then((reply) => [reply, Math.round((performance.now() - briefSince) / 1000)]);
  await until(async () => ((await wire.call('INFO', 'clients')) as string).includes('blocked_clients:3'));

  let published = 0;
  let switched = false;
  const publishing = (async () => {
    while (!switched) await wire.all(['PUBLISH', 'news', ++published], ['SET', 'stock:1', published]);
  })();
  // On a busy machine the default second may run out, and that is no fault.
  const result = await scene.switch('--max-hold', '5s', ...(way === 'there' ? [] : ['--back']));
  switched = true;
  await publishing;
  expect(result, result.stderr).toMatchObject({ code: 0, status: 'switched', attempts: 1, errors: [] });
  expect(result.proxies.map(({ side }) => side)).toEqual(way === 'there' ? ['new', 'new'] : ['old', 'old']);

  for (let count = 1; count <= published; count++) {
    expect([(await listening.read())[2], (await events.read()).slice(2)]).toEqual([
      `${count}`,
      ['__keyevent@0__:set', 'stock:1'],
    ]);
  }
  expect(listening.text + events.text).toBe('');
  await wire.all('RPUSH jobs a', 'XADD log 2-1 c d');
  expect([await popping.read(), await reading.read()]).toEqual([['jobs', 'a'], [['log', [['2-1', ['c', 'd']]]]]]);
  expect(await queuing.call('EXEC')).toEqual([-1, 1]);
  expect((await watching.all('MULTI', 'SET k1 2', 'EXEC', ['EVALSHA', sha(script), 1, 'k2'])).slice(2)).toEqual([
    null,
    2,
  ]);
  const found = new Set(first);
  for (let next = cursor; next !== '0'; ) {
    const page = (await scanning.call('SCAN', next, 'COUNT', 100)) as [string, string[]];
    for (const key of page[1]) found.add(key);
    next = page[0];
  }
  expect(keys.filter((key) => !found.has(key))).toEqual([]);
  expect(await briefEnd).toEqual([null, 4]);
  const stored = way === 'there' ? (await connectForTest(cluster.url)).get('stock:{1}') : old.call('GET', 'stock:1');
  expect(await stored).toBe(`${published}`);
  await wire.call('CONFIG', 'SET', 'notify-keyspace-events', '');
});

it('says so when it is run again, and a restarted proxy finds the side that serves, also without the old record', async () => {
  const scene = sceneOf(old.url, cluster.url);
  const first = await scene.proxy();
  expect(await (await dial(first)).all('SET stock:1 5', 'DBSIZE', 'KEYS *')).toEqual(['OK', 1, ['stock:1']]);
  const alone = ['DBSIZE', ...Array(20).fill('RANDOMKEY')].flatMap((command) => ['MULTI', command, 'EXEC']);
  expect((await (await dial(first)).all(...alone)).filter(Array.isArray).flat()).toEqual([
    1,
    ...Array(20).fill('stock:1'),
  ]);
  expect(await scene.switch('--dry-run')).toMatchObject({ code: 0, status: 'dry-run', counts: { created: 1 } });
  expect(await scene.switch()).toMatchObject({ code: 0, status: 'switched' });
  expect(await scene.switch()).toMatchObject({ code: 0, status: 'already', attempts: 0 });
  await expect(sceneOf(cluster.url, old.url).switch()).rejects.toThrow('add --back');
  await old.call('SET', 'stock:1', 9);
  const conflict = await scene.switch('--back', '--dry-run');
  expect(conflict.errors).toEqual(['target-conflict']);
  expect(JSON.stringify(conflict.findings)).not.toContain('--accept target-conflict');
  await first.stop();
  await old.call('FLUSHALL');
  expect(await (await dial(await scene.proxy())).all('INCR stock:1', 'DBSIZE', 'FLUSHALL')).toEqual([6, 1, 'OK']);
  expect(await (await connectForTest(cluster.url)).get('slotwise-proxy:switch')).toContain('"serving"');
  await until(async () => (await old.call<string>('GET', 'slotwise-proxy:switch')).includes('"moved"'));
  await expect(scene.proxy(old.url, '--to', cluster.url)).rejects.toThrow('another plan');
});

it('refuses what would break, names it, and goes on where that is accepted', async () => {
  const scene = sceneOf(old.url, cluster.url);
  expect(await scene.switch()).toMatchObject({ code: 1, status: 'refused', errors: ['no-proxy'] });
  const proxy = await scene.proxy();
  const strays = await Promise.all([
    scene.proxy(old.url, '--to', cluster.url),
    scene.proxy(old.url, '--to', 'redis://127.0.0.1:1', ...PLAN),
  ]);
  await old.call('SCRIPT', 'LOAD', 'return 7');
  await (await dial(proxy)).all('SET a 1', 'RENAME a b', ['EVALSHA', sha('return 7'), 0]);
  const outside = await dial(old);
  const writing = setInterval(() => outside.send(['INCR', 'outside']), 100);
  const result = await scene.switch('--dry-run').finally(() => clearInterval(writing));
  expect(result.errors).toEqual([
    'other-plan',
    'other-target',
    'cross-slot-command',
    'unresolved-script',
    'outside-writer',
  ]);
  expect(JSON.stringify(result.findings)).toContain(`127.0.0.1:${outside.socket.localPort}`);
  expect(await (await connectForTest(cluster.url)).call('DBSIZE')).toBe(0);
  outside.socket.destroy();
  await Promise.all(strays.map(({ stop }) => stop()));
  const accepted = await scene.switch('--accept', 'cross-slot-command', '--accept', 'unresolved-script');
  expect(accepted).toMatchObject({ code: 0, status: 'switched' });
});

it('cuts a frozen proxy off, which then follows without a write to the old side', async () => {
  const scene = sceneOf(old.url, cluster.url);
  const [, frozen] = await Promise.all([scene.proxy(), scene.proxy()]);
  const wire = await dial(frozen);
  await wire.call('SET', 'count', 1);
  process.kill(frozen.pid, 'SIGSTOP');
  wire.send(['INCR', 'count']);
  expect(await scene.switch()).toMatchObject({
    code: 0,
    status: 'switched',
    proxies: [{ state: 'serving' }, { state: 'silent' }],
  });
  process.kill(frozen.pid, 'SIGCONT');
  const reply = await wire.read();
  expect(`${reply}`).toMatch(/^(2|-ERR \[(not run|may have run)\])/);
  // What it takes in before it has read the record is not run, and so must not be counted.
  await until(async () => !/^-ERR \[not run\]/.test(`${await wire.call('INCR', 'count')}`));
  expect([await wire.call('GET', 'count'), await old.call('GET', 'count')]).toEqual([reply === 2 ? '3' : '2', '1']);
});

it('hides its record from scripts, and counts those that the cluster would refuse in spite of trust', async () => {
  const scene = sceneOf(old.url, cluster.url);
  const wire = await dial(await scene.proxy(old.url, '--to', cluster.url, ...PLAN, '--trust-script', 'all'));
  const library = `#!lua name=l\nlocal n = 0
    redis.register_function('next', function(keys) n = n + 1 redis.call('GET', keys[1]) return n end)`;
  const listing = "#!lua name=m\nredis.register_function('list', function() return redis.call('KEYS', '*') end)";
  await wire.all(['FUNCTION', 'LOAD', library], ['FUNCTION', 'LOAD', listing], 'SET a 1');
  const looks = `return {redis.call('KEYS', '*'), redis.call('SCAN', 0)[2], redis.call('DBSIZE'), redis.call('RANDOMKEY'),
    redis.call('PUBSUB', 'CHANNELS'), string.match(redis.call('INFO', 'keyspace'), 'keys=%d+'), #ARGV}`;
  const seen = [['a'], ['a'], 1, 'a', [], 'keys=1', 0];
  expect(await wire.all(['EVAL', looks, 0], ['EVALSHA', sha(looks), 0], ['SCRIPT', 'EXISTS', sha(looks)])).toEqual([
    seen,
    seen,
    [1],
  ]);
  expect(await wire.all('FCALL list 0', 'FCALL next 1 stock:1', 'FCALL next 1 stock:1')).toEqual([['a'], 1, 2]);
  const counting = `#!lua name=c\nlocal n = 0
    redis.register_function('count', function() n = n + 1 return {n, redis.call('DBSIZE'), redis.call('KEYS', '*')} end)`;
  const counts = await wire.all(
    ['FUNCTION', 'LOAD', counting],
    'FCALL count 0',
    'MULTI',
    'FCALL count 0',
    'GET a',
    'EXEC',
  );
  expect([counts[1], counts[5]]).toEqual([
    [1, 1, ['a']],
    [[2, 1, ['a']], '1'],
  ]);
  expect(await old.call('INFO', 'keyspace')).toMatch(/db0:keys=2,\S*\s*$/);
  const empties = "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('DEL', key) end";
  expect(await wire.call('EVAL', `${empties} return {redis.call('RANDOMKEY'), 0}`, 0)).toEqual([null, 0]);
  expect((await scene.switch('--dry-run')).errors.sort()).toEqual(['single-node-command', 'unsupported-call']);
  await old.call('FUNCTION', 'FLUSH');
});

it('shows its record and its channel to no INFO and no PUBSUB, and refuses a function that would see them', async () => {
  const wire = await dial(await sceneOf(old.url, cluster.url).proxy());
  const [channel] = await old.call<string[]>('PUBSUB', 'CHANNELS');
  const asking = ['PUBSUB CHANNELS', `PUBSUB NUMSUB ${channel}`];
  const nothing = [[], [channel, 0]];
  expect([await wire.all(...asking), (await wire.all('MULTI', ...asking, 'EXEC')).at(-1)]).toEqual([nothing, nothing]);
  await old.call('SET', 'slotwise-proxy:switch:2', '{}');
  const looks = "return {redis.call('DBSIZE'), redis.call('RANDOMKEY')}";
  expect(await wire.all('DBSIZE', ['EVAL', looks, 0])).toEqual([0, [0, null]]);
  await old.call('DEL', 'slotwise-proxy:switch:2');

  const call = async (body: string, ...args: string[]) => {
    const library = `#!lua name=s\nlocal n = 0 redis.register_function('f', function(_, args) n = n + 1 ${body} end)`;
    await wire.call('FUNCTION', 'LOAD', 'REPLACE', library);
    return wire.call('FCALL', 'f', 0, ...args);
  };
  const refused = /^-ERR \[not run\] The function f .* line 2/;
  expect(await call("return redis.call('INFO', 'keyspace')")).toMatch(refused);
  expect(await call("redis.call('DBSIZE') return redis.call('info')")).toMatch(refused);
  expect(await call("return redis.call('PUBSUB', 'CHANNELS')")).toMatch(refused);
  expect(await call("redis.call('SELECT', 1) return redis.call('DBSIZE')")).toMatch(refused);
  expect(await call('return redis.call(unpack(args))', 'PUBSUB', 'CHANNELS')).toMatch(refused);
  expect(await call('return redis.call(unpack(args))', 'DBSIZE')).toBe(0);
  expect(await call("return redis.call('INFO', 'replication')")).toContain('role:master');
  expect(await call("return redis.call('PUBSUB', 'NUMPAT')")).toBe(0);
  await old.call('FUNCTION', 'FLUSH');
});

it("names its copy's connections, whose transactions would pass for an outside writer's", async () => {
  const scene = sceneOf(old.url, cluster.url);
  const wire = await dial(await scene.proxy());
  await wire.call('XADD', 'log', '1-1', 'a', 'b');
  const { done, goOn } = await scene.stoppedAt('holding');
  const clients = (await old.call<string>('CLIENT', 'LIST')).split('\n');
  goOn();
  const ofCopy = clients.filter((line) => /flags=\w*t/.test(line) && !line.includes('name=slotwise-proxy'));
  expect(new Set(ofCopy.map((line) => / name=(\S*)/.exec(line)[1]))).toEqual(new Set(['slotwise-switch']));
  expect((await done).code).toBe(0);
});
