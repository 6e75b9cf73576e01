import { beforeEach, expect, it } from 'vitest';
import { startServer } from '../../src/dev/index.js';
import { formatSwitch } from '../../src/tools/switch/text.js';
import { dial } from '../proxy/wire.js';
import { range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { sceneOf } from '../switch/scene.js';
import { RECORD } from '../switch/world.js';

const cluster = useCluster({ shards: 1, replicas: 0, nodeTimeout: 15_000 });

/** A connection whose last command was a write counts as an outside writer. */
async function write(server: { port: number }, command: string) {
  await (await dial(server)).all(command, 'PING');
}

beforeEach(() => write(cluster.nodes[0], 'FLUSHALL'));

it("goes back with the application's keys that are named like others'", async () => {
  await using old = await startServer();
  await write(cluster.nodes[0], 'SET session:1 theirs');
  const scene = sceneOf(old.url, cluster.url);
  const wire = await dial(await scene.proxy());
  await wire.call('SET', 'stock:1', 'before');
  await write(old, 'SET stock:{1} twin');
  const { findings } = await scene.switch('--dry-run');
  expect(findings.find(({ rule }) => rule === 'key-collision').fix).not.toContain('--match');
  await write(old, 'DEL stock:{1}');
  expect(await scene.switch()).toMatchObject({ status: 'switched', undoFiles: [] });

  await wire.call('SET', 'session:2', 'ours');
  expect((await scene.switch('--back')).errors).toEqual(['other-source-keys']);
  // Only now, since a switch that is refused may have begun to copy.
  await wire.call('SET', 'stock:1', 'after');
  const back = await scene.switch('--back', '--own', 'session:2');
  expect([back.status, await old.call('MGET', 'stock:1', 'session:1', 'session:2')]).toEqual([
    'switched',
    ['after', null, 'ours'],
  ]);
  expect(back.undoFiles).toEqual([expect.stringContaining('.undo')]);
  expect(formatSwitch(back)).toContain(back.undoFiles[0]);
});

it.for(['accepted', 'stopped'])('asks whose the new kinds of key are once an outside writer is %s', async (how) => {
  await using old = await startServer();
  const scene = sceneOf(old.url, cluster.url);
  const wire = await dial(await scene.proxy());
  await wire.call('SET', 'stock:1', 'before');
  await scene.switch();
  const back = ['--back', ...(how === 'accepted' ? ['--accept', 'outside-writer'] : [])];
  const writer = await dial(cluster.nodes[0]);
  await writer.call('SET', 'session:1', 'theirs');
  writer.send(['BLPOP', 'jobs', '0']);
  if (how === 'stopped') expect((await scene.switch(...back)).errors).toEqual(['outside-writer']);
  writer.socket.destroy();
  expect((await scene.switch(...back)).errors).toEqual(['other-source-keys']);
  expect((await scene.switch(...back, '--others', '*')).status).toBe('switched');
  expect(await old.call('MGET', 'stock:1', 'session:1')).toEqual(['before', null]);
});

it('stays where it is if a key in doubt comes with the last changes', async () => {
  await using old = await startServer();
  await write(cluster.nodes[0], 'SET session:1 theirs');
  const scene = sceneOf(old.url, cluster.url);
  const wire = await dial(await scene.proxy());
  await wire.call('SET', 'stock:1', 'before');
  await scene.switch();
  const back = await scene.stoppedAt('holding', '--back');
  await wire.call('SET', 'invoice:1', 'ours');
  back.goOn();
  expect(JSON.parse((await back.done).stdout).status).toBe('refused');
  expect(await wire.call('GET', 'invoice:1')).toContain('ours');
});

it('sends a subscriber away whose gap has not ended when the calls move', async () => {
  await using old = await startServer();
  const scene = sceneOf(old.url, cluster.url);
  const listener = await dial(await scene.proxy());
  await scene.switch();
  await listener.call('PSUBSCRIBE', 'news:*');
  const back = await scene.stoppedAt('moved', '--back');
  const [, id] = /^id=(\d+) .* psub=1 /m.exec(await cluster.nodes[0].call('CLIENT', 'LIST'));
  await cluster.nodes[0].call('CLIENT', 'KILL', 'ID', id);
  back.goOn();
  expect((await back.done).code).toBe(0);
  await until(() => listener.closed, { timeout: 3000 });
});

it('does not let --accept-loss cover a loss between two tries', async () => {
  await using old = await startServer();
  const scene = sceneOf(old.url, cluster.url);
  const wire = await dial(await scene.proxy());
  const keys = range(20).map((n) => `key:${n}`);
  await wire.call('MSET', ...keys.flatMap((key) => [key, 1]));
  const command = await scene.stoppedAt('arm', '--accept-loss', '100');
  await until(async () => JSON.parse(await old.call('GET', RECORD)).state === 'serving');
  await write(old, `DEL ${keys.join(' ')}`);
  command.goOn();
  const { status, findings } = JSON.parse((await command.done).stdout);
  expect([status, await cluster.nodes[0].call('GET', 'key:0')]).toEqual(['stopped', '1']);
  expect(findings).toContainEqual(expect.objectContaining({ rule: 'source-flushed' }));
});
