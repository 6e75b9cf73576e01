import { describe, expect, it } from 'vitest';
import { useCluster } from '../support/cluster.js';
import { keyInSlot, keyOn } from '../support/keys.js';

describe('a local cluster', () => {
  const cluster = useCluster({ password: 'a "quoted" \\ pass' });

  it('has three primaries, each with a replica that confirms writes', async () => {
    const primaries = await cluster.primaries();
    expect(primaries).toEqual(cluster.nodes.slice(0, 3));
    for (const primary of primaries) {
      expect(await cluster.replicasOf(primary)).toHaveLength(1);
      await primary.call('SET', await keyOn(cluster, primary), 'v');
      expect(await primary.call('WAIT', 1, 10_000)).toBe(1);
    }
  });

  it('moves a slot with all its keys, binary ones too, there and back', async () => {
    const source = await cluster.ownerOf(100);
    const keys = Array.from({ length: 250 }, () => Buffer.concat([Buffer.from(keyInSlot(100)), Buffer.of(0xff)]));
    await Promise.all(keys.map((key) => source.call('SET', key, 'v')));
    const target = await cluster.moveSlot(100);
    expect(await target.call('EXISTS', ...keys)).toBe(250);
    await expect(source.call('GET', keys[0])).rejects.toThrow(`MOVED 100 ${target.address}`);
    await cluster.moveSlot(100, source);
    expect(await source.call('EXISTS', ...keys)).toBe(250);
  });

  it('loses no key when slots move in quick succession and at the same time', async () => {
    await Promise.all(
      [400, 6000, 12_000].map(async (slot) => {
        const key = keyInSlot(slot);
        await (await cluster.ownerOf(slot)).call('SET', key, 'v');
        for (let i = 0; i < 15; i++) expect(await (await cluster.moveSlot(slot)).call('GET', key)).toBe('v');
      }),
    );
  });

  it('stops a move half way', async () => {
    const [moved, left] = [keyInSlot(200), keyInSlot(200)];
    await (await cluster.ownerOf(200)).call('MSET', moved, '1', left, '2');
    const move = await cluster.beginMove(200);
    await move.migrate([moved]);
    await expect(move.source.call('GET', moved)).rejects.toMatchObject({ code: 'ASK' });
    expect(await move.source.call('GET', left)).toBe('2');
    await move.finish();
    expect(await move.target.call('MGET', moved, left)).toEqual(['1', '2']);
  });

  it('fails over on request', async () => {
    const old = await cluster.ownerOf(0);
    const heir = await cluster.failover(old);
    expect(await cluster.ownerOf(0)).toBe(heir);
    expect(await cluster.replicasOf(heir)).toEqual([old]);
  });

  it('replaces a frozen primary, and takes it back as a replica after a restart', async () => {
    const old = await cluster.ownerOf(16383);
    const [heir] = await cluster.replicasOf(old);
    old.freeze();
    await cluster.ready();
    expect(await cluster.ownerOf(16383)).toBe(heir);
    await old.restart();
    await cluster.ready();
    expect(await cluster.replicasOf(heir)).toEqual([old]);
  });

  it('adds a primary that can take a slot', async () => {
    const node = await cluster.addNode();
    await cluster.moveSlot(300, node);
    expect(await node.call('SET', keyInSlot(300), 'v')).toBe('OK');
  });

  it('refuses moves that make no sense', async () => {
    const owner = await cluster.ownerOf(1);
    await expect(cluster.moveSlot(16384)).rejects.toThrow('from 0 to 16383');
    await expect(cluster.moveSlot(1, (await cluster.replicasOf(owner))[0])).rejects.toThrow(
      'only to a running primary',
    );
  });
});
