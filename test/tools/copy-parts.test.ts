import { describe, expect, it, onTestFinished } from 'vitest';
import { expiriesByClock } from '../../src/tools/copy/clock-expiry.js';
import { Target } from '../../src/tools/copy/target.js';
import { fingerprintOf } from '../../src/tools/copy/value/digest.js';
import { decodePayload } from '../../src/tools/copy/value/payload.js';
import { KeyValue, readValue } from '../../src/tools/copy/value/value.js';
import { swap } from '../../src/tools/copy/write/swap.js';
import { openDeployment } from '../../src/tools/shared/deployment/deployment.js';
import { HashIndex } from '../../src/tools/shared/hash/hash-index.js';
import { Hasher } from '../../src/tools/shared/hash/hasher.js';
import type { NodeClient } from '../../src/transport/node-client.js';
import { connectForTest, range } from '../support/client.js';
import { useServer } from '../support/cluster.js';
import { callOf, fillBig, fillEveryKind, LATER } from './copy-support.js';

const server = useServer();

async function open() {
  await server.call('FLUSHALL');
  const redis = await connectForTest(server.url);
  const target = new Target(await openDeployment(server.url), redis);
  onTestFinished(() => target.close());
  await target.connect();
  return { redis, target };
}

describe('a fingerprint', () => {
  it('is the same from a payload as from commands', async () => {
    const { redis, target } = await open();
    let decoded = 0;
    for (const key of (await fillEveryKind(callOf(redis))) as string[]) {
      const value = (await readValue(target, key)) as KeyValue;
      if (value.elements !== undefined) decoded++;
      expect(await value.fingerprints()).toEqual(
        await new KeyValue(target, key, value.expiresAt, undefined, 0).fingerprints(),
      );
    }
    expect(decoded).toBeGreaterThan(40);
  });

  it('tells type, order, boundaries, pairing and expiry apart', () => {
    const fingerprints = [
      ...(['list', 'set', 'hash'] as const).map((type) => fingerprintOf({ type, items: ['a', 'b', 'c', 'd'] }, -1)),
      fingerprintOf({ type: 'list', items: ['b', 'a', 'c', 'd'] }, -1),
      fingerprintOf({ type: 'list', items: ['ab', '', 'c', 'd'] }, -1),
      fingerprintOf({ type: 'hash', items: ['a', 'd', 'c', 'b'] }, -1),
      ...['', '\0', '\0\0'].map((item) => fingerprintOf({ type: 'string', items: [item] }, -1)),
      ...[LATER, LATER + 1, LATER + 2 ** 32].map((at) => fingerprintOf({ type: 'string', items: [''] }, at)),
    ];
    expect(new Set(fingerprints).size).toBe(fingerprints.length);
  });

  it('comes from a hash that keeps similar names apart', () => {
    const [index, hasher] = [new HashIndex(), new Hasher()];
    for (let i = 0; i < 300_000; i++) index.add(hasher.start(1).item(`user:${i}:cart`).high, hasher.low);
    expect(index.size).toBe(300_000);
  });
});

it('does not vouch for a payload with a listpack entry that versions end differently', async () => {
  const { redis } = await open();
  const decodes = async (length: number) => {
    await redis.rpush(`list:${length}`, 'x'.repeat(length));
    return decodePayload((await callOf(redis)('DUMP', `list:${length}`)) as Buffer) !== undefined;
  };
  await server.call('CONFIG', 'SET', 'list-max-listpack-size', '-5');
  expect([await decodes(16_377), await decodes(16_378), await decodes(16_379)]).toEqual([true, false, true]);
});

it('works out exact expiry times without PEXPIRETIME', async () => {
  const { redis, target } = await open();
  const keys = range(3000).map((i) => `k${i}`);
  await redis.pipeline((p) => keys.map((key, i) => p.call('SET', key, 'v', 'PXAT', LATER + i)));
  const expiries = await expiriesByClock(target.nodes[0] as NodeClient, [...keys, 'absent']);
  expect(expiries).toEqual([...keys.map((_, i) => LATER + i), -2]);
});

it.each([
  ['absent', ['SET', 'absent', 'theirs']],
  ['small', ['PEXPIREAT', 'small', LATER]],
  ['big:set', ['SADD', 'big:set', 'theirs']],
  ['big:stream', ['XACK', 'big:stream', 'g', '1-0']],
])('does not delete a key that changes at the last moment: %s', async (key, change) => {
  const { redis, target } = await open();
  await (key.startsWith('big') ? fillBig(callOf(redis)) : redis.set('small', 'ours'));
  const held = await readValue(target, key);
  let unchanged = true;
  const lastLook = async () => {
    const before = unchanged;
    if (unchanged) await server.call(...change);
    unchanged = false;
    return before;
  };
  if (!key.startsWith('big')) await lastLook();
  expect(await swap(target, key, held, { kind: 'delete' }, lastLook)).toBe(false);
  expect(await redis.exists(key)).toBe(1);
});
