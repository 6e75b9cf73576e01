import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type ServerOptions, startServer } from '../../src/dev/index.js';
import { expiriesByClock } from '../../src/tools/copy/clock-expiry.js';
import { copy } from '../../src/tools/copy/copy.js';
import { Side } from '../../src/tools/copy/side.js';
import { Target } from '../../src/tools/copy/target.js';
import { Digest } from '../../src/tools/copy/value/digest.js';
import { agree, type KeyValue, readValue } from '../../src/tools/copy/value/value.js';
import { openDeployment } from '../../src/tools/shared/deployment/deployment.js';
import { NodeClient } from '../../src/transport/node-client.js';
import { connectForTest, range } from '../support/client.js';
import { atLeast } from '../support/version.js';
import { type Call, callOf, fillBig, fillEveryKind, findingOf, LATER, snapshotOf, useCopy } from './copy-support.js';

const pair = useCopy();
const from: Call = (...argv) => callOf(pair.from)(...argv);
const to: Call = (...argv) => callOf(pair.to)(...argv);
const MEGABYTE = 1024 * 1024;
const LARGEST = 2n ** 63n - 1n;
const redis88 = atLeast({ redis: '8.8' });

async function start(options: ServerOptions = {}) {
  const server = await startServer(options);
  onTestFinished(() => server[Symbol.asyncDispose]());
  const redis = await connectForTest(server.url);
  return { server, redis, call: callOf(redis) };
}

async function read(url: string, key: string) {
  const link = new Side(await openDeployment(url));
  onTestFinished(() => link.close());
  await link.connect();
  return (await readValue(link, key)) as KeyValue;
}

/** Copies as a user of the target who can't RESTORE, so that every value is rebuilt. */
async function rebuild() {
  for (const node of pair.cluster.nodes)
    await node.call('ACL', 'SETUSER', 'builder', 'reset', 'on', '>secret', '~*', '&*', '+@all', '-restore');
  return copy(pair.source.url, pair.cluster.url.replace('//', '//builder:secret@'), { stateFile: pair.stateFile });
}

const ways = [
  ['restored', () => pair.copy()],
  ['rebuilt', rebuild],
] as const;

async function expectSame(keys: string[]) {
  expect(await snapshotOf(pair.to, keys)).toEqual(await snapshotOf(pair.from, keys));
}

async function fillGroup(call: Call, entries = 4) {
  await Promise.all(range(entries).map((i) => call('XADD', 's', `${i + 1}-0`, 'n', i)));
  await call('XGROUP', 'CREATE', 's', 'g', '0');
  await call('XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', 's', '>');
}

it.runIf(atLeast({ valkey: '9.0' }))("keeps a field's lifetime on a Valkey that calls itself Redis 7.2", async () => {
  const { server, call } = await start({ config: { 'extended-redis-compatibility': 'yes' } });
  const target = await start({ config: { 'extended-redis-compatibility': 'yes' } });
  await fillBig(call);
  await call('HSET', 'small', 1, 'v');
  for (const key of ['small', 'big:hash']) await call('HPEXPIREAT', key, LATER, 'FIELDS', 1, 1);
  expect((await copy(server.url, target.server.url, { stateFile: pair.stateFile })).status).toBe('verified');
  for (const key of ['small', 'big:hash'])
    expect(await target.call('HPEXPIRETIME', key, 'FIELDS', 1, 1)).toEqual([LATER]);
});

describe('numbers past 2^53', () => {
  it('stay exact in an expiry time that is worked out from PTTL', async () => {
    const node = await NodeClient.open(pair.source);
    onTestFinished(() => node.close());
    await from('SET', 'a', 'v', 'PX', Number.MAX_SAFE_INTEGER);
    await from('SET', 'b', 'v', 'PXAT', `${LARGEST}`);
    expect(await expiriesByClock(node, ['a', 'b'])).toEqual([await from('PEXPIRETIME', 'a'), LARGEST]);
  });

  it.each(ways)('stay exact in a key that is %s, and then replaced', async (_, run) => {
    await from('SET', 'string', 'v', 'PX', Number.MAX_SAFE_INTEGER);
    await from('RPUSH', 'list', 'a');
    await fillGroup(from);
    await from('XCLAIM', 's', 'g', 'c', 0, '1-0', 'RETRYCOUNT', `${LARGEST}`);
    await from('XADD', 's', `${2n ** 64n - 1n}-${2n ** 64n - 1n}`, 'the', 'last');
    await from('XSETID', 's', `${2n ** 64n - 1n}-${2n ** 64n - 1n}`, 'ENTRIESADDED', `${LARGEST}`);
    await from('XGROUP', 'SETID', 's', 'g', '4-0', 'ENTRIESREAD', `${LARGEST - 2n}`);
    for (const at of [LARGEST, LARGEST - 1n]) {
      for (const key of ['list', 's']) await from('PEXPIREAT', key, `${at}`);
      expect(await run()).toMatchObject({ status: 'verified', findings: [] });
      await expectSame(['string', 'list', 's']);
    }
  });
});

describe('a stream', () => {
  it.each([
    ['time of a delivery', ['XCLAIM', 's', 'g', 'c', 0, '2-0', 'IDLE', 60_000, 'JUSTID']],
    ['count of entries read', ['XGROUP', 'SETID', 's', 'g', '4-0', 'ENTRIESREAD', 2]],
    ['count of entries added', ['XSETID', 's', '4-0', 'ENTRIESADDED', 9]],
    ['last deletion', ['XSETID', 's', '4-0', 'MAXDELETEDID', '0-5']],
  ])('is copied again when only its %s has changed', async (_, change) => {
    await fillGroup(from);
    await pair.copy();
    await from(...change);
    expect(await pair.copy()).toMatchObject({ status: 'verified', counts: { replaced: 1 } });
    await expectSame(['s']);
  });

  it('keeps the exact delivery times of thousands of pending entries', async () => {
    await fillGroup(from, 2500);
    await from('XCLAIM', 's', 'g', '', 0, '2400-0', 'TIME', 1234);
    await from('XDEL', 's', '1500-0');
    expect((await rebuild()).status).toBe('verified');
    await expectSame(['s']);
  });

  describe.runIf(redis88).each(ways)('of Redis 8.8 that is %s', (_, run) => {
    it('keeps what XNACK released, in its order', async () => {
      await fillGroup(from, 5);
      await from('XNACK', 's', 'g', 'FAIL', 'IDS', 3, '3-0', '5-0', '1-0');
      await from('XNACK', 's', 'g', 'FATAL', 'IDS', 1, '2-0');
      await from('XDEL', 's', '5-0');
      expect((await run()).status).toBe('verified');
      await expectSame(['s']);

      await from('XNACK', 's', 'g', 'FAIL', 'IDS', 1, '3-0');
      expect(await run()).toMatchObject({ status: 'verified', counts: { replaced: 1 } });
      const claim = ['XREADGROUP', 'GROUP', 'g', 'next', 'COUNT', 1, 'CLAIM', 60_000, 'STREAMS', 's', '>'];
      expect(await to(...claim)).toMatchObject({ s: [expect.arrayContaining([Buffer.from('1-0')])] });
    });

    it('takes a retried XADD once, and keeps its settings', async () => {
      await from('XADD', 's', '1-0', 'n', 0);
      await from('XCFGSET', 's', 'IDMP-DURATION', 5000, 'IDMP-MAXSIZE', 7);
      const adds = [
        ['XADD', 's', 'IDMP', 'shop', 'order-1', '*', 'n', 1],
        ['XADD', 's', 'IDMP', 'shop', Buffer.from([0xff]), '*', 'n', 2],
        ['XADD', 's', 'IDMPAUTO', '12', '*', 'n', 3],
      ];
      const ids = await Promise.all(adds.map((add) => from(...add)));
      await from('XDEL', 's', ids[0] as Buffer);
      expect((await run()).status).toBe('verified');
      expect(await Promise.all(adds.map((add) => to(...add)))).toEqual(ids);
      expect(await to('XINFO', 'STREAM', 's')).toMatchObject({ length: 3, 'idmp-duration': 5000, 'idmp-maxsize': 7 });

      await from('XCFGSET', 's', 'IDMP-MAXSIZE', 8);
      expect(await run()).toMatchObject({ status: 'verified', counts: { replaced: 1 } });
      expect(await to('XINFO', 'STREAM', 's')).toMatchObject({ 'idmp-maxsize': 8, 'iids-tracked': 0 });
    });
  });

  it.runIf(redis88)("is not verified if its IDMP ids can't be read", async () => {
    await from('XADD', 's', 'IDMP', 'shop', 'order-1', '*', 'n', 1);
    await pair.copy();
    await pair.source.call('ACL', 'SETUSER', 'reader', 'on', '>secret', '~*', '&*', '+@all', '-dump');
    const result = await pair.copy({}, pair.source.url.replace('//', '//reader:secret@'));
    expect(result.status).toBe('differs');
    expect(findingOf(result, 'not-copied')?.message).toContain('DUMP');
  });
});

describe.runIf(redis88)('the types of Redis 8', () => {
  it.each(ways)('has an array %s, with its holes and its cursor', async (_, run) => {
    await from('ARRING', 'ring', 3, 'a', 'b', 1.5, 7);
    await from('ARMSET', 'sparse', 5, '', `${2n ** 64n - 2n}`, 'last');
    await from('ARSEEK', 'sparse', `${2n ** 64n - 1n}`);
    await from('ARSET', 'big', 10, ...range(3000).map((i) => `${i}`.padEnd(600)));
    const contents = (call: Call) =>
      Promise.all(
        ['ring', 'sparse', 'big'].flatMap((key) => [call('ARSCAN', key, 0, `${2n ** 64n - 2n}`), call('ARNEXT', key)]),
      ).then((replies) => replies.map(String));
    for (const cursor of [0, 4]) {
      await from('ARSEEK', 'big', cursor);
      expect((await run()).status).toBe('verified');
      expect(await contents(to)).toEqual(await contents(from));
    }
  });

  it("reports a vector set that is over the target's longest argument", async () => {
    const { server } = await start({ config: { 'proto-max-bulk-len': '1mb' } });
    const note = JSON.stringify(range(70_000).map((i) => (i * 7919) % 100_003));
    await Promise.all(range(4).map((i) => from('VADD', 'v', 'VALUES', 2, i, 1, `e${i}`, 'SETATTR', note)));
    const result = await copy(pair.source.url, server.url, { stateFile: pair.stateFile });
    expect(findingOf(result, 'not-copied')?.message).toContain('proto-max-bulk-len');
  });

  it('has a vector set copied again when only its settings have changed', async () => {
    for (const links of [16, 8]) {
      await from('DEL', 'v');
      await Promise.all(range(300).map((i) => from('VADD', 'v', 'VALUES', 2, i, 1, `e${i}`, 'M', links)));
      expect((await pair.copy()).status).toBe('verified');
      expect(await to('VINFO', 'v')).toMatchObject({ 'hnsw-m': links, size: 300 });
    }
  });
});

it('sends no command of over 3,999 arguments', async () => {
  const { server, call } = await start({ config: { 'hash-max-listpack-entries': 5000 } });
  const target = await start();
  const many = range(4100);
  await Promise.all([
    call('HSET', 'hash', ...many.flatMap((i) => [i, i])),
    call('RPUSH', 'list', ...many),
    call('SADD', 'set', ...many),
    call('ZADD', 'zset', ...many.flatMap((i) => [i, i])),
    call('XADD', 'stream', '1-1', ...many.map((i) => Buffer.from(`${i}\xff`, 'latin1'))),
  ]);
  if (atLeast({ redis: '7.4', valkey: '9.0' })) await call('HPEXPIREAT', 'hash', LATER, 'FIELDS', 1, 1);
  await target.server.call('ACL', 'SETUSER', 'default', '-restore');
  const sides = [server, target.server];
  for (const side of sides) {
    await side.call('SLOWLOG', 'RESET');
    await side.call('CONFIG', 'SET', 'slowlog-log-slower-than', 0, 'slowlog-max-len', 9999);
  }
  expect((await copy(server.url, target.server.url, { stateFile: pair.stateFile })).status).toBe('verified');
  const logs = await Promise.all(sides.map((side) => side.call('SLOWLOG', 'GET', -1)));
  // The log keeps 31 arguments and counts the rest. A script comes just before the call that it made.
  const counts = (logs.flat() as Buffer[][])
    .filter((_, i, all) => !String(all[i - 1]?.[3]).startsWith('EVAL,'))
    .map((entry) => 31 + Number(/\((\d+) more arguments/.exec(String(entry[3]))?.[1] ?? 0));
  expect(Math.max(...counts)).toBeGreaterThan(500);
  expect(Math.max(...counts)).toBeLessThanOrEqual(3999);
  const keys = ['hash', 'list', 'set', 'zset', 'stream'];
  expect(await snapshotOf(target.redis, keys)).toEqual(await snapshotOf(await connectForTest(server.url), keys));
});

describe('big elements that follow small ones', () => {
  async function pageSizes(url: string) {
    const sizes: number[] = [];
    for await (const page of (await read(url, 'k')).pages()) sizes.push(JSON.stringify(page).length);
    return sizes;
  }

  const adders: Record<string, (item: string, i: number) => (string | number)[]> = {
    list: (item) => ['RPUSH', 'k', item],
    stream: (item, i) => ['XADD', 'k', `${i + 1}-0`, 'f', item],
    ...(redis88 && { array: (item, i) => ['ARSET', 'k', i, item] }),
  };

  it.each(Object.entries(adders))('are read a few at a time from a %s', async (_, add) => {
    const items = [...range(5000).map(String), ...range(24).map((i) => `${i}`.padEnd(MEGABYTE))];
    await Promise.all(items.map((item, i) => from(...add(item, i))));
    const sizes = await pageSizes(pair.source.url);
    expect(Math.max(...sizes)).toBeLessThan(5 * MEGABYTE);
    expect(sizes.reduce((sum, size) => sum + size)).toBeGreaterThan(24 * MEGABYTE);
  });

  it('are not unpacked at once from a list that the server keeps compressed', async () => {
    const { server, call } = await start({ config: { 'list-compress-depth': 1 } });
    await call('RPUSH', 'k', ...range(3000), ...range(24).map((i) => `${i}`.padEnd(MEGABYTE)), 'last');
    expect(await call('MEMORY', 'USAGE', 'k', 'SAMPLES', 0)).toBeLessThan(MEGABYTE);
    expect(Math.max(...(await pageSizes(server.url)))).toBeLessThan(5 * MEGABYTE);
  });

  it('are read from a slot of the target that is being moved', async () => {
    const target = new Target(await openDeployment(pair.cluster.url), pair.to);
    onTestFinished(() => target.close());
    await target.connect();
    const move = await pair.cluster.beginMove(15495);
    const items = [...range(500), ...range(5).map((i) => `${i}`.padEnd(MEGABYTE))];
    try {
      for (const call of [from, to]) await call('RPUSH', '{a}', ...items);
      expect(await agree(await read(pair.source.url, '{a}'), await readValue(target, '{a}'))).toBe(true);
    } finally {
      await move.finish();
    }
  });

  it('arrive whole, also where one is bigger than a page may be', async () => {
    await from('RPUSH', 'k', ...range(3000), 'x'.repeat(5 * MEGABYTE), ...range(100));
    expect((await pair.copy()).status).toBe('verified');
    await expectSame(['k']);
  });
});

describe('the fingerprints in state files of the first release', () => {
  const fingerprintsOf = async (key: string) => (await read(pair.source.url, key)).fingerprints();

  it('still stand for a stream', async () => {
    await fillGroup(from, 2);
    expect(await fingerprintsOf('s')).toEqual([6809712449846994]);
  });

  it.runIf(redis88)('still stand for a vector set, an array and a field that expires', async () => {
    await from('VADD', 'v', 'VALUES', 2, 1, 2, 'e', 'SETATTR', '{}');
    await from('HSETEX', 'h', 'PXAT', LATER, 'FIELDS', 1, 'f', 'v');
    await from('ARSET', 'a', 3, 'x', 'y');
    expect(await fingerprintsOf('v')).toEqual([3544175513086672]);
    expect(await fingerprintsOf('h')).toEqual([3238762351446607, 7094073890129909]);
    const digest = new Digest(false);
    for await (const page of (await read(pair.source.url, 'a')).pages('opaque')) digest.add(page);
    expect(digest.fingerprint(-1)).toBe(2764741006296665);
  });
});

/** Paths of other servers' programs, with commas between them. */
const others = process.env.SLOTWISE_OTHER_SERVERS?.split(',') ?? [];

describe.runIf(others.length > 0).each(others)('to %s', (path) => {
  it('go values of every kind', async () => {
    const { server, redis } = await start({ server: path });
    const keys = [...(await fillEveryKind(from)), ...(await fillBig(from))];
    expect((await copy(pair.source.url, server.url, { stateFile: pair.stateFile })).status).toBe('verified');
    const back = await copy(server.url, pair.cluster.url, { stateFile: join(pair.folder, 'back') });
    expect(back.status).toBe('verified');
    expect(await redis.call('DBSIZE')).toBe(keys.length);
    expect(await snapshotOf(pair.to, keys)).toEqual(await snapshotOf(pair.from, keys));
  });

  it.runIf(redis88)('goes what only Redis 8.8 has, or it is reported', async () => {
    const { server, call } = await start({ server: path });
    await fillGroup(from);
    await from('XNACK', 's', 'g', 'FAIL', 'IDS', 1, '1-0');
    await from('XADD', 'ids', 'IDMP', 'shop', 'order-1', '*', 'n', 1);
    for (const key of ['plain', 'settings']) await from('XADD', key, '*', 'n', 1);
    await from('XCFGSET', 'settings', 'IDMP-DURATION', 5000);
    await from('ARSET', 'array', 0, 'a');
    await from('VADD', 'vectors', 'VALUES', 2, 1, 2, 'e');
    const dry = await copy(pair.source.url, server.url, { stateFile: pair.stateFile, dryRun: true });
    const result = await copy(pair.source.url, server.url, { stateFile: pair.stateFile });
    const able = ((await server.call('COMMAND', 'INFO', 'XNACK')) as unknown[])[0] !== null;
    expect(result.status).toBe(able ? 'verified' : 'differs');
    for (const run of [dry, result]) expect(findingOf(run, 'not-copied')?.keys?.length).toBe(able ? undefined : 5);
    expect(await call('DBSIZE')).toBe(able ? 6 : 1);
  });
});
