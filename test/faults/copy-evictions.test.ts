import { describe, expect, it, onTestFinished } from 'vitest';
import { type LocalServer, startCluster } from '../../src/dev/index.js';
import { copy } from '../../src/tools/copy/copy.js';
import { range } from '../support/client.js';
import { startSentinel } from '../support/sentinel.js';
import { until } from '../support/wait.js';
import { evict, findingOf, isLinked, ownServer, replicate, stateForTest } from '../tools/copy-support.js';

const setToEvict = (...servers: LocalServer[]) =>
  Promise.all(servers.map((one) => one.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru', 'maxmemory', '1gb')));

/** Fills the primary and copies it. Gives a function that copies again, and gives the status or the keys that stop it. */
async function copied(primary: LocalServer, url: string) {
  const [target, stateFile] = [await ownServer(), stateForTest()];
  await primary.call('MSET', ...range(40).flatMap((n) => [`{k}:${n}`, 'copied']));
  await primary.call('WAIT', 1, 0);
  const run = async () => {
    const result = await copy(url, target.url, { stateFile });
    return findingOf(result, 'source-flushed')?.keys ?? result.status;
  };
  expect(await run()).toBe('verified');
  return run;
}

async function loseKey(primary: LocalServer) {
  await evict(primary, '{k}:1');
  await setToEvict(primary);
  await primary.call('WAIT', 1, 0);
}

describe('a replica as the source', () => {
  async function start() {
    const [primary, replica] = await Promise.all([ownServer(), ownServer()]);
    await replicate(replica, primary);
    return { primary, replica };
  }

  it('is doubted if its primary, which was set to evict only after the last run, has died', async () => {
    const { primary, replica } = await start();
    const run = await copied(primary, replica.url);
    await setToEvict(replica);
    await loseKey(primary);
    await primary.stop();
    await replica.call('REPLICAOF', 'NO', 'ONE');
    expect(await run()).toEqual(['{k}:1']);
  });

  it('is doubted if its primary has forgotten its evictions', async () => {
    const { primary, replica } = await start();
    const run = await copied(primary, replica.url);
    await loseKey(primary);
    await primary.call('CONFIG', 'RESETSTAT');
    expect(await run()).toEqual(['{k}:1']);
  });

  it("is doubted if its primary won't tell of evictions", async () => {
    const { primary, replica } = await start();
    await primary.call('ACL', 'SETUSER', 'default', '-info', '+info|replication', '+info|server');
    const run = await copied(primary, replica.url);
    await loseKey(primary);
    expect(await run()).toEqual(['{k}:1']);
  });

  it('goes on after it has changed places with its primary', async () => {
    const { primary, replica } = await start();
    await setToEvict(primary, replica);
    const run = await copied(primary, replica.url);
    await primary.call('FAILOVER');
    await until(() => isLinked(primary));
    await replica.call('DEL', '{k}:1');
    expect(await run()).toBe('verified');
  });
});

describe('a cluster that is set to evict', () => {
  async function start() {
    const cluster = await startCluster({ shards: 1, replicas: 2, nodeTimeout: 60_000 });
    onTestFinished(() => cluster[Symbol.asyncDispose]());
    const [primary] = await cluster.primaries();
    const [heir, other] = cluster.nodes.filter((node) => node !== primary);
    await setToEvict(...cluster.nodes);
    const promote = async (...how: string[]) => {
      await heir.call('CLUSTER', 'FAILOVER', ...how);
      await until(async () => (await heir.call<string[]>('ROLE'))[0] === 'master');
    };
    return { primary, heir, other, promote, run: await copied(primary, heir.url) };
  }

  it('is doubted after the death of a primary, though a replica still has its replication id', async () => {
    const { primary, other, promote, run } = await start();
    await loseKey(primary);
    await primary.call('WAIT', 2, 0);
    await other.call('CONFIG', 'SET', 'masterauth', 'wrong');
    await primary.stop();
    await promote('TAKEOVER');
    expect(await run()).toEqual(['{k}:1']);
  });

  it('is doubted if a former primary has forgotten its evictions', async () => {
    const { primary, promote, run } = await start();
    await loseKey(primary);
    await promote();
    await until(() => isLinked(primary));
    await primary.call('CONFIG', 'RESETSTAT');
    expect(await run()).toEqual(['{k}:1']);
  });

  it('goes on after the death of a replica and a planned failover', async () => {
    const { heir, other, promote, run } = await start();
    await other.stop();
    await promote();
    await heir.call('DEL', '{k}:1');
    expect(await run()).toBe('verified');
  });
});

it('goes on after a planned failover of Sentinels, while the old primary is no replica yet', async () => {
  await using group = await startSentinel();
  await setToEvict(group.primary, ...group.replicas);
  const run = await copied(group.primary, `redis+sentinel://${group.sentinels[0].address}/${group.name}`);
  await (await group.failover()).call('DEL', '{k}:1');
  expect(await run()).toBe('verified');
});
