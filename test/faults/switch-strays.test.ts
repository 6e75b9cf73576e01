import { beforeEach, expect, it } from 'vitest';
import { startCluster, startServer } from '../../src/dev/index.js';
import { slotOfName } from '../../src/protocol/keys/slot.js';
import { metric } from '../proxy/setup.js';
import { dial } from '../proxy/wire.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { PLAN, sceneOf } from '../switch/scene.js';
import { RECORD } from '../switch/world.js';

const cluster = useCluster({ shards: 1, replicas: 0, nodeTimeout: 15_000 });

beforeEach(async () => {
  await cluster.nodes[0].call('FLUSHALL');
  // Otherwise this connection counts as an outside writer.
  await cluster.nodes[0].call('PING');
});

const told = ({ findings }) =>
  findings.flatMap(({ rule, message }) => (['outside-writer', 'not-checked'].includes(rule) ? message : []));

async function writeAndLeave(server: { port: number }, ...commands: string[]) {
  const wire = await dial(server);
  await wire.all(...commands, 'QUIT');
  await until(() => wire.closed);
}

it('tells of writes to the side that was left, by a client that has gone, and of nothing else', async () => {
  await using old = await startServer();
  const [fresh] = cluster.nodes;
  const scene = sceneOf(old.url, cluster.url);
  const proxy = await scene.proxy(old.url, '--to', cluster.url, ...PLAN, '--metrics', '127.0.0.1:0');
  const wire = await dial(proxy);
  await wire.all('SET kept 1', 'SET brief 1 PX 3000');
  expect(told(await scene.switch())).toEqual([]);

  // Neither an expiry nor the record's return is a client's write.
  await old.call('DEL', RECORD);
  await until(async () => (await old.call('EXISTS', RECORD)) === 1 && (await old.call('EXISTS', 'brief')) === 0);
  await writeAndLeave(old, 'SET stray 1', 'INCR stray', 'INCR stray', 'GET kept');
  const again = await scene.switch();
  expect(again).toMatchObject({ code: 0, status: 'already' });
  const writes = [expect.stringContaining('4 writes since it was left (2 INCR, 1 DEL, 1 SET)')];
  expect(told(again)).toEqual(writes);
  await until(async () => (await metric(proxy, 'stray_writes')) === 4);
  expect(proxy.output.stderr).toContain('since it was left');
  expect(told(await scene.switch('--back'))).toEqual(writes);

  // Nor are the copy's writes, or the scripts that a proxy gives the cluster for the next move.
  await wire.call('SCRIPT', 'LOAD', 'return 1');
  await until(async () => (await fresh.call('EXISTS', 'slotwise-proxy:scripts')) === 1);
  await writeAndLeave(fresh, 'RPUSH jobs a');
  await until(async () => (await metric(proxy, 'stray_writes')) === 1);
  expect(told(await scene.switch('--back'))).toEqual([expect.stringContaining('1 write since it was left (1 RPUSH)')]);
});

it('goes on counting after a way back that stopped, and says when the counters no longer tell', async () => {
  await using old = await startServer();
  const scene = sceneOf(old.url, cluster.url);
  const proxy = await scene.proxy(old.url, '--to', cluster.url, ...PLAN, '--metrics', '127.0.0.1:0');
  await scene.switch();
  await (await dial(proxy)).call('SET', 'later', 1);
  await writeAndLeave(old, 'INCR stray');
  const command = await scene.stoppedAt('prepare', '--back');
  command.child.kill('SIGINT');
  command.goOn();
  expect([JSON.parse((await command.done).stdout).status, await old.call('GET', 'later')]).toEqual(['stopped', '1']);
  expect(told(await scene.switch())).toEqual([expect.stringContaining('(1 INCR)')]);
  await old.restart();
  expect(told(await scene.switch())).toEqual([expect.stringContaining("can't show")]);
  await until(async () => {
    await writeAndLeave(old, 'INCR stray');
    return (await metric(proxy, 'stray_writes')) > 1;
  });
});

it('tells apart the connections that reach different shards from one address', async () => {
  await using old = await startServer();
  await using shards = await startCluster({ shards: 2, replicas: 0, nodeTimeout: 15_000 });
  const scene = sceneOf(old.url, shards.url);
  await scene.proxy();
  expect((await scene.switch()).status).toBe('switched');

  const keys = ['a', 'b'];
  const owners = await Promise.all(keys.map((key) => shards.ownerOf(slotOfName(key))));
  const first = await dial({ port: owners[0].port, from: 0 });
  const wires = [first, await dial({ port: owners[1].port, from: first.socket.localPort })];
  await wires[0].call('CLIENT', 'SETNAME', 'slotwise-switch');
  for (const [index, errors] of [[], ['outside-writer']].entries()) {
    const popping = wires[index].call('BLPOP', keys[index], '0');
    expect((await scene.switch('--back', '--dry-run')).errors).toEqual(errors);
    await owners[index].call('RPUSH', keys[index], 'x');
    await Promise.all([popping, owners[index].call('PING'), wires[index].call('PING')]);
  }
});
