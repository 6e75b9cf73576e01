/** Where Redis 6 differs from later servers. These pass on every server, and .ci/run gives them Redis 6. */
import { expect, it } from 'vitest';
import { startServer } from '../../src/dev/index.js';
import { connect, defineKey, defineSaga, script, text } from '../../src/index.js';
import { runCli } from '../support/cli.js';
import { connectForTest } from '../support/client.js';
import { useCluster, useResource, useServer } from '../support/cluster.js';
import { atLeast } from '../support/version.js';
import { until } from '../support/wait.js';

const cluster = useCluster({ shards: 2, replicas: 0 });
const server = useServer();
const redis = useResource(() => connect(cluster.url));
const queue = defineKey('queue:{id}:<state>', 'list', text(), { ex: 100 });

it('runs a script that only reads: alone, many at once, in a transaction and under WATCH', async () => {
  const read = script(`return redis.call('GET', KEYS[1])`);
  await redis.set('a', '1');
  expect(await redis.run(read, ['a'])).toBe('1');
  expect(await redis.pipeline((p) => [p.run(read, ['a']), p.run(read, ['a'])])).toEqual(['1', '1']);
  expect(await redis.multi((tx) => [tx.incr('a'), tx.run(read, ['a'])])).toEqual([2, '2']);
  expect(await redis.watch('a', (session) => session.run(read, ['a']))).toBe('2');
});

it("gives a family's lifetime to a key that has none, and to no other", async () => {
  const [todo, done] = ['todo', 'done'].map((state) => queue({ id: 1, state }));
  await redis.rpush(todo, 'a');
  expect(await redis.ttl(todo)).toBeGreaterThan(50);
  await redis.expire(todo, 10);
  await redis.multi((tx) => [tx.rpush(todo, 'b')]);
  expect(await redis.ttl(todo)).toBeLessThanOrEqual(10);
  await redis.call('BRPOPLPUSH', todo, done, 1);
  expect(await redis.ttl(done)).toBeGreaterThan(50);
});

it('gives the code of an error that a command gave inside a script', async () => {
  await redis.set('text', 'a');
  const push = script(`return redis.call('RPUSH', KEYS[1], 1)`);
  await expect(redis.run(push, ['text'])).rejects.toMatchObject({ code: 'WRONGTYPE', outcome: 'unknown' });
});

it('leaves a connection on which a script found its server demoted', async () => {
  const single = await connectForTest(server.url);
  const id = await single.nodes()[0].call('CLIENT', 'ID');
  await server.call('REPLICAOF', server.host, server.port);
  await expect(single.run(script(`redis.call('INCR', KEYS[1])`), ['n'])).rejects.toMatchObject({ code: 'READONLY' });
  await until(async () => (await single.nodes()[0].call('CLIENT', 'ID')) !== id);
});

it('runs a saga, undoes one, and gives their keys a lifetime', async () => {
  const [run, undo] = ['RPUSH', 'LREM'].map((name) => script(`redis.call('${name}', KEYS[1], 1, 1)`));
  const refuse = script(`return redis.error_reply('NO thanks')`);
  const redis = await connectForTest(cluster.url);
  const list = queue({ id: 2, state: 'todo' });
  const saga = defineSaga('six', (fails: boolean) => [
    { keys: [list], run, undo },
    { keys: ['other'], run: fails ? refuse : run },
  ]);
  expect(await saga.run(redis, 'a', false)).toMatchObject({ status: 'done' });
  expect(await saga.run(redis, 'b', true)).toMatchObject({ status: 'undone', reason: 'NO thanks' });
  expect(await saga.recover(redis)).toEqual([]);
  const keys = [list, ...(await redis.keys('slotwise:saga:*'))];
  expect(keys.length).toBeGreaterThan(2);
  expect(Math.min(...(await Promise.all(keys.map((key) => redis.ttl(key)))))).toBeGreaterThan(0);
});

it('shows a saga on the command line, also one in another database', async () => {
  await using single = await startServer();
  const url = `${single.url}/2`;
  await using client = await connect(url, { slotRules: 'report' });
  const saga = defineSaga('six', () => [{ keys: ['n'], run: script(`redis.call('INCR', KEYS[1])`) }]);
  await saga.run(client, 'a', undefined);
  const { stdout, stderr } = await runCli(['saga', 'show', url, 'six', 'a', '--format', 'json']);
  expect(stderr).toBe('');
  expect(JSON.parse(stdout).sagas).toMatchObject([{ id: 'a', status: 'done' }]);
});

it('pairs popped members with their scores', async () => {
  await redis.call('ZADD', 'z', 1, 'a', 2, 'b');
  expect(await redis.zpopmin('z', 2)).toEqual([
    ['a', 1],
    ['b', 2],
  ]);
  expect(await redis.zpopmin('z', 2)).toEqual([]);
});

it.runIf(atLeast({ redis: '6.2', valkey: '7' }))('claims past an entry that has been deleted', async () => {
  for (const id of ['1-0', '2-0']) await redis.call('XADD', 's', id, 'n', id);
  await redis.call('XGROUP', 'CREATE', 's', 'group', 0);
  await redis.call('XREADGROUP', 'GROUP', 'group', 'first', 'STREAMS', 's', '>');
  await redis.xdel('s', '1-0');
  const entries = [{ id: '2-0', fields: { n: '2-0' } }];
  expect(await redis.xautoclaim('s', 'group', 'second', 0, '0')).toMatchObject({ entries, deleted: expect.any(Array) });
  expect(await redis.xclaim('s', 'group', 'third', 0, ['1-0', '2-0'])).toEqual(entries);
});
