import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { type BatchError, type CrossSlotError, connect, defineKey, json, slotOf } from '../../src/index.js';
import { collect, connectForTest, failureOf, range } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { until } from '../support/wait.js';

const cluster = useCluster();
const server = useServer();

describe.each([
  ['a cluster', cluster],
  ['a standalone server', server],
])('on %s', (_, servers) => {
  const fresh = async (options = {}) => {
    const redis = await connectForTest(servers.url, options);
    await redis.call('FLUSHALL');
    return redis;
  };

  it('keeps text, bytes and integers exact', async () => {
    const redis = await fresh();
    const bytes = Buffer.of(0xff, 0, 0xfe);
    const writes = [redis.set('商品:😀', '值'.repeat(100_000)), redis.set(bytes, bytes)];
    bytes.fill(1);
    await Promise.all(writes);
    expect(await redis.get('商品:😀')).toBe('值'.repeat(100_000));
    expect(await redis.with({ binary: true }).get(Buffer.of(0xff, 0, 0xfe))).toEqual(Buffer.of(0xff, 0, 0xfe));
    expect(await redis.call('INCRBY', 'n', 2n ** 53n + 1n)).toBe(2n ** 53n + 1n);
    expect(await redis.call('object', 'encoding', 'n')).toBe('int');
  });

  it.each([undefined, null, Number.NaN, {}, true, Symbol('s')])(
    'refuses the argument %s before sending',
    async (bad) => {
      const redis = await fresh();
      const error = await failureOf(redis.call('SET', 'k', bad as never));
      expect(error).toMatchObject({ name: 'UsageError', outcome: 'not-run' });
      await expect(redis.pipeline((p) => [p.set('k', 'v'), p.set('j', bad as never)])).rejects.toThrow();
      await expect(
        redis.mset([
          ['k', 'v'],
          ['j', bad as never],
        ]),
      ).rejects.toThrow();
      expect(await redis.call('DBSIZE')).toBe(0);
    },
  );

  it.each([
    [['SELECT', 1], /database 0/],
    [['MOVE', 'k', 1], /database 0/],
    [['COPY', '{a}1', '{a}2', 'DB', 1], /database 0/],
    [['multi'], /redis\.multi/],
    [['WAIT', 1, 0], /replicas/],
    [['SUBSCRIBE', 'c'], /redis\.subscribe/],
    [['SSUBSCRIBE', 'c'], /redis\.ssubscribe/],
    [['WATCH', 'k'], /redis\.watch/],
    [['CLIENT', 'REPLY', 'OFF'], /share/],
    [['SCAN', 0], /redis\.scan/],
    [['INFO'], /redis\.nodes/],
  ])('refuses %j and points to the right way', async ([name, ...args], way) => {
    const redis = await fresh();
    await expect(redis.call(name as string, ...args)).rejects.toThrow(way);
  });

  it('refuses atomic work across slots, naming the keys, a tag and the caller', async () => {
    const redis = await fresh();
    const error = await failureOf<CrossSlotError>(redis.rename('stock:1001', 'order:1001'));
    expect(error).toMatchObject({ name: 'CrossSlotError', slots: [slotOf('stock:1001'), slotOf('order:1001')] });
    expect(error.message).toContain('stock:{1001} and order:{1001}');
    expect(error.stack).toContain('calls.test.ts');
    await expect(redis.call('MSETNX', 'a', 1, 'b', 2)).rejects.toMatchObject({ code: 'CROSSSLOT' });
    await expect(redis.call('SORT', 'a', 'BY', 'w_*')).rejects.toMatchObject({ code: 'CROSSSLOT' });
    await expect(redis.multi((tx) => [tx.incr('a'), tx.incr('b')])).rejects.toMatchObject({ code: 'CROSSSLOT' });
    expect(await redis.call('DBSIZE')).toBe(0);
  });

  it.each([0, 1, 500, 30_000])('reads and writes %i keys in order, with and without a shared tag', async (count) => {
    const redis = await fresh();
    for (const name of [(i: number) => `k:${i}`, (i: number) => `{t}:${i}`, (i: number) => `{${i % 7}}:${i}`]) {
      const keys = range(count).map(name);
      const written = redis.mset(keys.map((key) => [key, `v${key}`] as const));
      expect(await redis.mget(keys)).toEqual(keys.map((key) => `v${key}`));
      expect(await written).toBe('OK');
      expect(await redis.exists([...keys, ...keys])).toBe(2 * count);
      expect(await redis.del([...keys, ...keys])).toBe(count);
    }
  });

  it('gives null in mget for a key of another type', async () => {
    const redis = await fresh();
    await Promise.all([redis.set('a', '1'), redis.rpush('b', 'x')]);
    expect(await redis.mget(['a', 'b', 'c'])).toEqual(['1', null, null]);
  });

  it('runs all of a pipeline, and says what became of each command', async () => {
    const redis = await fresh();
    expect(
      await redis.pipeline((p) => {
        p.set('b', 'secret');
        return [p.incr('a'), p.mget(['a', 'b'])];
      }),
    ).toEqual([1, ['1', 'secret']]);
    const error = await failureOf<BatchError>(redis.pipeline((p) => [p.get('b'), p.lpush('b', 'x'), p.incr('a')]));
    expect(error).toMatchObject({ name: 'BatchError', outcome: 'unknown' });
    expect(error.results).toMatchObject([
      { value: 'secret' },
      { error: { code: 'WRONGTYPE', outcome: 'not-run' } },
      { value: 2 },
    ]);
    expect(inspect(error, { depth: 9 })).not.toContain('secret');
    await expect(redis.pipeline((async (p: typeof redis) => [p.incr('a')]) as never)).rejects.toThrow(/async/);
    expect(await redis.get('a')).toBe('2');
  });

  it('combines commands without keys over all shards', async () => {
    const redis = await fresh();
    await redis.mset(range(50).map((i) => [`k${i}`, i] as const));
    expect(await redis.call('DBSIZE')).toBe(50);
    expect(await redis.call('KEYS', 'k?')).toHaveLength(10);
    const sha = await redis.call<string>('SCRIPT', 'LOAD', 'return 7');
    expect(await redis.call('SCRIPT', 'EXISTS', sha, 'f'.repeat(40))).toEqual([1, 0]);
    expect(await Promise.all(range(20).map((i) => redis.call('EVALSHA', sha, 1, `k${i}`)))).toEqual(Array(20).fill(7));
    expect(await redis.call('PING')).toBe('PONG');
  });

  it("leaves a command's arguments out of the server's complaint", async () => {
    const redis = await fresh();
    const error = await failureOf(redis.call('NOSUCH', 'k', 'secret'));
    expect(error).toMatchObject({ name: 'ReplyError', code: 'ERR', outcome: 'not-run' });
    expect(error.message).not.toContain('secret');
  });

  it('refuses a value over maxValueBytes', async () => {
    const redis = await fresh({ maxValueBytes: 100 });
    await expect(redis.set('k', 'é'.repeat(51))).rejects.toMatchObject({ name: 'ValueTooLargeError', bytes: 102 });
    expect(await redis.set('k', 'é'.repeat(50))).toBe('OK');
  });

  it('keeps large and small writes to one key in order', async () => {
    const redis = await fresh();
    const lengths = range(12).map((i) => redis.append('k', i % 3 === 0 ? 'x'.repeat(300_000) : 'y'));
    const seen = await Promise.all(lengths);
    expect(seen).toEqual([...seen].sort((a, b) => a - b));
  });

  it('gives typed keys their default lifetime in every kind of write', async () => {
    const redis = await fresh();
    const [text, list] = [defineKey('t:{id}', 'string', { ex: 100 }), defineKey('l:{id}', 'list', { ex: 100 })];
    await redis.set(text({ id: 1 }), 'v');
    await redis.mset([
      [text({ id: 2 }), 'v'],
      [text({ id: 3 }), 'v'],
    ]);
    expect(await redis.multi((tx) => [tx.rpush(list({ id: 4 }), 'v'), tx.incr(text({ id: 4 }))])).toEqual([1, 1]);
    expect(await redis.rpush(list({ id: 5 }), 'v')).toBe(1);
    const keys = await collect(redis.scan());
    expect(keys).toHaveLength(6);
    for (const key of keys) expect(await redis.ttl(key)).toBeGreaterThan(50);
    await expect(redis.persist(list({ id: 5 }))).rejects.toMatchObject({ name: 'UsageError' });
  });

  it('scans by pattern, type and family, and keeps odd keys as bytes', async () => {
    const redis = await fresh();
    const family = defineKey('a[1]:{id}', 'string');
    await redis.mset(range(5000).flatMap((id) => [[family({ id }), 'v'] as const, [`a1:{${id}}`, 'v'] as const]));
    await redis.hset(Buffer.of(0xff), { f: 'v' });
    expect(await collect(redis.scan({ match: family }))).toHaveLength(5000);
    expect(await collect(redis.scan({ match: 'a1:{7}*' }))).toEqual(['a1:{7}']);
    expect(await collect(redis.scan({ type: 'hash' }))).toEqual([Buffer.of(0xff)]);
  });

  it('gives the rest of a scan in pages, none of them empty', async () => {
    const redis = await fresh();
    const keys = range(3000).map((i) => `k${i}`);
    await redis.mset(keys.map((key) => [key, 'v'] as const));
    const scan = redis.scan({ count: 100 });
    const first = await scan.next();
    const pages = await collect(scan.pages());
    expect([first.value, ...pages.flat()].sort()).toEqual(keys.sort());
    expect(pages.length).toBeGreaterThan(10);
    expect(await collect(redis.scan({ match: 'k7', count: 100 }).pages())).toEqual([['k7']]);

    const left = redis.scan({ count: 100 });
    for await (const _ of left.pages()) break;
    expect(await collect(left)).toEqual([]);

    const unread = redis.scan();
    await unread.pages().return();
    expect(await collect(unread)).toEqual([]);

    const ended = redis.scan();
    await Promise.all([ended.next(), ended.return()]);
    expect(await collect(ended)).toEqual([]);
  });

  it('walks hashes, sets and sorted sets', async () => {
    const redis = await fresh();
    await redis.hset('h', Object.fromEntries(range(3000).map((i) => [`f${i}`, i])));
    await redis.sadd('s', range(3000).map(String));
    await redis.call('ZADD', 'z', 1.5, 'a', 'inf', 'b');
    expect(Object.fromEntries(await collect(redis.hscan('h', { count: 100 })))).toEqual(await redis.hgetall('h'));
    expect(await collect(redis.sscan('s', { match: '29??' }))).toHaveLength(100);
    expect(await collect(redis.zscan('z'))).toEqual([
      ['a', 1.5],
      ['b', Number.POSITIVE_INFINITY],
    ]);
  });

  it('blocks on the pool, beyond the ordinary deadline and without holding the key back', async () => {
    const redis = await fresh();
    expect(await redis.with({ timeout: 1000 }).blpop(['jobs'], 1.2)).toBeNull();
    const popped = redis.call('BLPOP', 'jobs', 0);
    await redis.rpush('jobs', 'one');
    expect(await popped).toEqual(['jobs', 'one']);
  });

  it('shows its nodes, and sends a command to one', async () => {
    const redis = await fresh();
    for (const node of redis.nodes())
      expect(await node.call('CONFIG', 'GET', 'port')).toEqual({ port: `${node.port}` });
    const slots = redis.nodes().flatMap((node) => (node.role === 'primary' ? node.slots : []));
    expect(slots.reduce((total, [from, to]) => total + to - from + 1, 0)).toBe(16384);
  });
});

describe('edges', () => {
  it.each([
    ['app:v1:user:7', 'app:v1:cart:7', 'app:v1:user:{7} and app:v1:cart:{7}'],
    ['cart:ann', 'wish:ann', 'cart:{ann} and wish:{ann}'],
    ['stock:{1001}', 'order:7', 'stock:{1001} and order:7:{1001}'],
    ['bank:balance:{ann}', 'bank:balance:{bo}', 'share no id'],
    ['user:1:friends', 'user:2:friends', 'share no id'],
    ['user:507f1f77bcf86cd799439011', 'cart:507f1f77bcf86cd799439011', 'user:{507f***} and cart:{507f***}'],
    ['user:507f1f77bcf86cd799439011', 'user:507f1f77bcf86cd799439012', 'share no id'],
    ['user:{507f1f77bcf86cd799439011}', 'user:{507f1f77bcf86cd799439012}', 'share no id'],
    ['u:0190a3c2-7b3d-7e2f-8a6c-1b0d9e8f7a6b', 'u:0190a3c2-7b3d-7c11-9f02-5d4c3b2a1908', 'share no id'],
  ])('suggests no constant tag for %s and %s', async (a, b, advice) => {
    await expect((await connectForTest(server.url)).rename(a, b)).rejects.toThrow(advice);
  });

  it('suggests no saga for a wait across slots', async () => {
    await expect((await connectForTest(server.url)).blpop(['a:1', 'a:2'], 1)).rejects.toThrow('wait for each key');
  });

  it('gives no default lifetime through a call that creates nothing', async () => {
    const redis = await connectForTest(server.url);
    const key = defineKey('kept:{id}', 'string', { ex: 100 })({ id: 1 });
    await redis.set(String(key), 'permanent');
    await Promise.all([redis.set(key, 'new', { nx: true }), redis.expire(key, 500, { xx: true }), redis.getex(key)]);
    expect(await redis.ttl(key)).toBe(-1);
  });

  it('refuses a pipeline in which a command would overtake a blocking one', async () => {
    const redis = await connectForTest(server.url);
    await expect(redis.pipeline((p) => [p.blpop(['q'], 1), p.del('q')])).rejects.toThrow(/overtake/);
    expect(await redis.pipeline((p) => [p.rpush('q', 'a'), p.blpop(['q'], 1)])).toEqual([1, ['q', 'a']]);
  });

  it('lets a command for all keys see a large write before it', async () => {
    const redis = await connectForTest(server.url);
    expect(await redis.pipeline((p) => [p.set('large', 'x'.repeat(5e6)), p.call('KEYS', 'large')])).toEqual([
      'OK',
      ['large'],
    ]);
  });

  it('keeps a flush between the writes before and after it', async () => {
    const redis = await connectForTest(cluster.url);
    await redis.pipeline((p) => [
      p.set('large', 'x'.repeat(3e5)),
      p.call('FLUSHALL'),
      p.set('a', 1),
      p.call('FLUSHALL'),
      p.set('b', 1),
    ]);
    expect(await redis.call('KEYS', '*')).toEqual(['b']);
  });

  it('gives a message only to those who listened when it came', async () => {
    const redis = await connectForTest(server.url);
    const heard: string[] = [];
    const listener = (message: string) => heard.push(message) < 5 && redis.subscribe('again', listener);
    await redis.subscribe('again', listener);
    await redis.publish('again', 'once');
    await until(() => heard.length > 0);
    expect(heard).toEqual(['once']);
  });

  it('reads invalidations even in a loop of nothing but cache hits', async () => {
    const redis = await connectForTest(server.url, { cache: true });
    await redis.set('flag', 'old');
    await redis.get('flag');
    let turned = false;
    setImmediate(() => {
      turned = true;
    });
    for (const _ of range(5000)) await redis.get('flag');
    expect(turned).toBe(true);
  });

  it('sends a large number with its exact digits, and keeps odd fields apart', async () => {
    const redis = await connectForTest(server.url);
    expect(await redis.call('INCRBY', 'big', 2 ** 60)).toBe(2n ** 60n);
    await redis.call('HSET', 'odd', Buffer.of(0xff), 1, Buffer.of(0xfe), 2);
    expect(await redis.with({ binary: true }).call('HGETALL', 'odd')).toHaveLength(4);
  });

  it("keeps a value that upgrade's error quotes out of a printed error", async () => {
    const redis = await connectForTest(server.url);
    const card = defineKey('card:{id}', 'string', json({ version: 1, upgrade: (old: string) => Number(BigInt(old)) }));
    await redis.set('card:{1}', '"4111-1111"');
    expect(inspect(await failureOf(redis.get(card({ id: 1 }))), { depth: 9 })).not.toContain('4111');
  });
});

describe('connect', () => {
  it.each([
    ['redis://127.0.0.1:1/3', {}, /database 3/],
    ['http://127.0.0.1:1', {}, /redis:\/\//],
    ['redis://127.0.0.1:1', { timout: 5 }, /"timout"/],
    ['redis://127.0.0.1:1', { timeout: -1 }, /"timeout"/],
    ['redis://127.0.0.1:1', { pool: { maxWait: Number.POSITIVE_INFINITY } }, /"maxWait"/],
    ['redis://127.0.0.1:1', { pool: { max: 2, minIdle: 3 } }, /minIdle/],
    ['rediss://127.0.0.1:1', { tls: false }, /"tls"/],
  ])('refuses %s with %j by name', async (url, options, message) => {
    await expect(connect(url, options as never)).rejects.toThrow(message);
  });

  it('never shows a password', async () => {
    const error = await failureOf(connect('redis://user:swordf/ish42@127.0.0.1:1'));
    expect(inspect(error)).not.toMatch(/swordf|ish42/);
    await server.call('ACL', 'SETUSER', 'app', 'on', '>hunter2', '+@all', '~*');
    const redis = await connectForTest(server.url, { username: 'app', password: 'hunter2' });
    expect(inspect(redis, { depth: 20, showHidden: true })).not.toContain('hunter2');
  });
});
