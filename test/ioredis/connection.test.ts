import { execFile } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { inspect, promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Command, Redis, ReplyError } from '../../src/ioredis/index.js';
import { useServer } from '../support/cluster.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';
import { failureOf, kept, next, open, ready, statusesOf } from './clients.js';

const server = useServer();
const QUICK = { retryStrategy: () => 5 };

async function link() {
  const proxy = await startProxy(server);
  onTestFinished(() => proxy.close());
  return proxy;
}
const clients = async (pattern: RegExp) => (await server.call<string>('CLIENT', 'LIST')).match(pattern)?.length ?? 0;

describe('its status', () => {
  it('goes the way of ioredis, from lazyConnect to the end and back', async () => {
    const proxy = await link();
    const redis = open(proxy, { ...QUICK, lazyConnect: true, db: 2 });
    const seen = statusesOf(redis);
    await redis.set('status', 'two');
    await redis.select(3);
    proxy.reset();
    await next(redis, 'ready');
    await Promise.all([redis.set('status', 'three'), redis.quit(), next(redis, 'end')]);
    expect((await failureOf(redis.get('status'))).message).toBe('Connection is closed.');
    await redis.connect();
    expect(await redis.get('status')).toBe('three');
    const connecting = ['connecting', 'connect', 'ready'];
    expect(seen).toEqual([
      'wait',
      ...connecting,
      'close',
      'reconnecting',
      ...connecting,
      'close',
      'end',
      ...connecting,
    ]);
  });

  it("emits the socket's own error, and ends when retryStrategy says so", async () => {
    const proxy = await link();
    await proxy.close();
    const redis = open(proxy, { retryStrategy: (times) => (times < 3 ? 1 : null) });
    expect(await failureOf(redis.get('a'))).toMatchObject({ message: 'Connection is closed.', outcome: 'not-run' });
    expect(redis.status).toBe('end');
    expect(redis.errors.map(({ code }) => code)).toEqual(Array(3).fill('ECONNREFUSED'));
  });

  it('sends what was issued before disconnect(), ends a blocked call, and leaves no connection', async () => {
    const proxy = await link();
    const redis = await ready(open(proxy));
    const blocked = failureOf(redis.blpop('status:none', 0));
    await until(() => clients(/cmd=blpop/g));
    const written = redis.set('status:last', 1);
    redis.disconnect();
    expect(await blocked).toMatchObject({ message: 'Connection is closed.', outcome: 'not-run' });
    expect(await written).toBe('OK');
    await until(() => proxy.connections === 0);
  });

  it('has its name on one connection, also while it is blocked and after it reconnects', async () => {
    const redis = await ready(open(server, { ...QUICK, connectionName: 'first' }));
    expect(await clients(/name=first /g)).toBe(1);
    await redis.client('SETNAME', 'second');
    redis.blpop('status:none', 0).catch(() => {});
    await until(() => clients(/cmd=blpop/g));
    redis.disconnect(true);
    await next(redis, 'ready');
    await until(async () => (await clients(/name=second /g)) === 1);
  });
});

describe('waiting', () => {
  it('ends after maxRetriesPerRequest, and never with null', async () => {
    const proxy = await link();
    const [bounded, endless] = await Promise.all(
      [2, null].map((maxRetriesPerRequest) => ready(open(proxy, { ...QUICK, maxRetriesPerRequest }))),
    );
    proxy.set({ refuse: true });
    proxy.reset();
    await Promise.all([next(bounded, 'close'), next(endless, 'close')]);
    const waiting = endless.incr('waiting:count');
    for (let round = 0; round < 3; round++) {
      expect(await failureOf(bounded.incr('waiting:count'))).toMatchObject({
        name: 'MaxRetriesPerRequestError',
        outcome: 'not-run',
      });
    }
    proxy.heal();
    expect(await waiting).toBe(1);
  });

  it('follows commandTimeout and enableOfflineQueue, and what failed is never sent', async () => {
    const proxy = await link();
    proxy.set({ refuse: true });
    const timed = open(proxy, { ...QUICK, commandTimeout: 200, maxRetriesPerRequest: null });
    const eager = open(proxy, { ...QUICK, enableOfflineQueue: false });
    expect((await failureOf(eager.incr('waiting:never'))).message).toMatch(/^Stream isn't writeable/);
    const failures = [timed.incr('waiting:never'), timed.multi().incr('waiting:never').exec()].map(failureOf);
    for (const failure of failures)
      expect(await failure).toMatchObject({ message: 'Command timed out', outcome: 'not-run' });
    proxy.heal();
    await Promise.all([next(timed, 'ready'), next(eager, 'ready')]);
    expect(await until(() => timed.mget('waiting:never'))).toEqual([null]);
  });

  it('refuses a transaction whole while it connects without an offline queue', async () => {
    const redis = open(server, { enableOfflineQueue: false });
    const failure = new Promise((resolve) =>
      redis.once('connect', () => resolve(failureOf(redis.multi().incr('early').exec()))),
    );
    expect(await failure).toMatchObject({
      message: expect.stringMatching(/^Stream isn't writeable/),
      outcome: 'not-run',
    });
  });

  it('ends an endless block after blockingTimeout, also one that had to wait for another', async () => {
    const redis = open(server, { blockingTimeout: 50 });
    expect(await Promise.all([0, 1, 2].map(() => redis.blpop('waiting:none', 0)))).toEqual([null, null, null]);
  });

  it('fails a blocked call whose client ends while it is taken to a new connection', async () => {
    const redis = await ready(open(server));
    const popping = failureOf(redis.blpop('waiting:none', 0));
    await until(() => clients(/flags=b /g));
    redis.disconnect(true);
    redis.connect().catch(() => {});
    redis.disconnect();
    expect(await popping).toMatchObject({ message: 'Connection is closed.' });
  });

  it.each([
    ['EXEC', (redis) => redis.multi().incr('waiting:watched').exec()],
    ['UNWATCH', (redis) => redis.unwatch()],
  ])('ends a WATCH with an %s that could not be sent, and runs the next transaction', async (_, end) => {
    const redis = await ready(open(server, { ...QUICK, enableOfflineQueue: false }));
    await redis.watch('waiting:watched');
    await server.call('INCR', 'waiting:watched');
    redis.disconnect(true);
    const [failure] = await Promise.all([failureOf(end(redis)), next(redis, 'ready')]);
    expect(failure).toMatchObject({ outcome: 'not-run' });
    expect(await redis.multi().set('waiting:other', 1).exec()).toEqual([[null, 'OK']]);
  });
});

describe('when a connection is lost', () => {
  it('sends a read again, and no write', async () => {
    const proxy = await link();
    const redis = await ready(open(proxy, QUICK));
    proxy.set({ swallowReplies: true });
    const [write, read] = [failureOf(redis.incr('lost:count')), redis.get('lost:count')];
    await until(() => server.call('GET', 'lost:count'));
    proxy.reset();
    proxy.heal();
    expect(await write).toMatchObject({ message: 'Connection is closed.', outcome: 'unknown' });
    expect(await read).toBe('1');
  });

  it('keeps a write back from a socket that has been ended', async () => {
    const redis = await ready(open(server, QUICK));
    redis.stream.end();
    expect(await redis.incr('lost:ended')).toBe(1);
  });

  it('notices a link that has gone silent, although calls have no deadline', async () => {
    const proxy = await link();
    const redis = await ready(open(proxy, { ...QUICK, socketTimeout: 1000, maxRetriesPerRequest: null }));
    proxy.blackHole();
    expect(await redis.echo('back')).toBe('back');
  });

  it('gives the server a head start on many calls of one tick, in their order', async () => {
    const redis = await ready(open(server));
    const before = redis.stream.bytesWritten;
    const counts = Array.from({ length: 1000 }, () => redis.incr('head:start'));
    expect(redis.stream.bytesWritten).toBeGreaterThan(before);
    expect(await Promise.all(counts)).toEqual(counts.map((_, index) => index + 1));
  });

  it('sends a call again for reconnectOnError only in its order and its database', async () => {
    let mend = () => void redis.del('lost:type');
    const redis = open(server, { ...QUICK, reconnectOnError: () => mend() ?? 2 });
    await redis.set('lost:type', 'text');
    expect(await redis.sadd('lost:type', 'a')).toBe(1);
    mend = () => {};
    expect((await Promise.all([failureOf(redis.incr('lost:type')), redis.del('lost:type')]))[0].code).toBe('WRONGTYPE');
    await redis.sadd('lost:type', 'a');
    mend = () => void [redis.del('lost:type'), redis.select(5)];
    expect([await redis.incr('lost:type'), await redis.exists('lost:type')]).toEqual([1, 0]);
    expect(await server.call('GET', 'lost:type')).toBe('1');
  });

  it('gives up on a silent server after socketTimeout', async () => {
    const proxy = await link();
    const redis = await ready(open(proxy, { socketTimeout: 300, maxRetriesPerRequest: 0, connectTimeout: 0 }));
    proxy.set({ holdReplies: true });
    expect((await failureOf(redis.get('silent'))).name).toBe('MaxRetriesPerRequestError');
  });

  it('reads the address and the password anew, after an overridden connect()', async () => {
    await server.call('ACL', 'SETUSER', 'token', 'reset', 'on', '>first', '~*', '+@all');
    const proxy = await link();
    let renewed = { port: proxy.port, password: 'first' };
    class Renewing extends Redis {
      connect() {
        Object.assign(this.options, renewed);
        return super.connect();
      }
    }
    const redis = await ready(kept(new Renewing({ ...QUICK, host: server.host, username: 'token', db: 4 })));
    await server.call('ACL', 'SETUSER', 'token', '<first', '>second');
    renewed = { port: server.port, password: 'second' };
    await Promise.all([next(redis, 'ready'), proxy.close()]);
    expect(await redis.client('INFO')).toMatch(/ db=4 .* user=token/);
  });

  it("stays ready as a subscriber when the server closes the idle connection beside its subscriptions'", async () => {
    const redis = open(server, { connectionName: 'listener' });
    await redis.subscribe('quiet');
    const [seen, id] = [statusesOf(redis), await redis.client('ID')];
    await server.call('CLIENT', 'KILL', 'ID', id);
    await until(async () => (await clients(/name=listener/g)) === 1);
    await Promise.all([next(redis, 'message'), server.call('PUBLISH', 'quiet', 'still')]);
    expect(seen).toEqual([]);
  });

  it('makes a conflict of a WATCH from before', async () => {
    const proxy = await link();
    const redis = open(proxy, QUICK);
    await redis.watch('lost:watched');
    proxy.reset();
    await next(redis, 'ready');
    expect(await redis.multi().set('lost:watched', 1).exec()).toBe(null);
  });

  it.each([true, false])('has its subscriptions at "ready" as autoResubscribe: %s says', async (autoResubscribe) => {
    const proxy = await link();
    const redis = open(proxy, { ...QUICK, autoResubscribe });
    expect(await redis.subscribe(`lost:${autoResubscribe}`, 'lost:other')).toBe(2);
    proxy.reset();
    await next(redis, 'ready');
    if (!autoResubscribe) await redis.ping();
    expect(await server.call('PUBLISH', `lost:${autoResubscribe}`, 'x')).toBe(Number(autoResubscribe));
  });
});

describe('its options', () => {
  it.each([
    [
      ['redis://user:p%40ss@example.invalid:7001/3?family=6'],
      { username: 'user', password: 'p@ss', host: 'example.invalid', port: 7001, db: 3, family: 6 },
    ],
    [['rediss://[::1]'], { host: '::1', port: 6379, tls: true }],
    [['rediss://a', { tls: { ca: 'mine' } }], { tls: { ca: 'mine' } }],
    [[7002, '127.0.0.2'], { port: 7002, host: '127.0.0.2' }],
    [['/tmp/redis.sock?db=2'], { path: '/tmp/redis.sock', db: 2 }],
  ])('are read from %j', (args, options) => {
    expect(new Redis({ lazyConnect: true }, ...args).options).toMatchObject(options);
  });

  it.each(['Connector', 'preferredSlaves', 'himportFieldsets'])('refuse %s by name', (name) => {
    expect(() => new Redis({ lazyConnect: true, [name]: [1] })).toThrow(`"${name}"`);
  });

  it('give no password away in an error', async () => {
    expect(() => new Redis('redis://:hunter2#@host:x')).toThrow(
      expect.objectContaining({ message: expect.not.stringContaining('hunter2') }),
    );
    const error = await failureOf(open(server).auth('nobody', 'hunter2'));
    expect(error).toBeInstanceOf(ReplyError);
    expect(inspect(error)).not.toContain('hunter2');
  });

  it('fail calls at once for a wrong password or database', async () => {
    expect((await failureOf(open(server, { username: 'nobody', password: 'x' }).get('a'))).message).toMatch(
      /^WRONGPASS/,
    );
    expect((await failureOf(open(server, { db: 99 }).set('a', 1))).message).toBe('ERR DB index is out of range');
  });

  it('fail what needs another connection with the reason for which the server refuses one, and go on', async () => {
    await server.call('ACL', 'SETUSER', 'rotated', 'reset', 'on', '>old', '~*', '&*', '+@all');
    const redis = await ready(open(server, { username: 'rotated', password: 'old' }));
    await server.call('ACL', 'SETUSER', 'rotated', '<old', '>new');
    for (const method of ['watch', 'subscribe'])
      expect(await failureOf(redis[method]('a'))).toMatchObject({ code: 'WRONGPASS', outcome: 'not-run' });
    expect(await redis.get('rotated')).toBe(null);
  });

  it('keep the user of AUTH on every connection', async () => {
    await server.call('ACL', 'SETUSER', 'reader', 'on', '>pw', '~read:*', '+@all');
    const redis = open(server);
    await redis.blpop('other', 0.002);
    await redis.auth('reader', 'pw');
    for (const call of [redis.get('other'), redis.blpop('other', 0.002)].map(failureOf))
      expect((await call).message).toMatch(/^NOPERM/);
  });

  it("report what a cluster would refuse with slotRules: 'report'", async () => {
    const redis = open(server, { slotRules: 'report' });
    const events = [];
    redis.on('slotwise:refusal', ({ command, keys, error }) => events.push([command, keys, error.code]));
    await redis.mset('a', 1, 'b', 2);
    await redis.rename('a', 'b');
    await redis.multi().incr('a').incr('b').exec();
    expect(await redis.eval('return #KEYS', 2, 'a', 'b')).toBe(2);
    await redis.select(1);
    await until(() => events.length === 4);
    expect(events).toEqual([
      ...['RENAME', 'MULTI', 'EVAL'].map((name) => [name, ['a', 'b'], 'CROSSSLOT']),
      ['SELECT', [], 'ERR'],
    ]);
  });
});

describe('its members', () => {
  it('may be extended, and sendCommand may be wrapped', async () => {
    const names = [];
    class Traced extends Redis {
      link = 'its own';
      sendCommand(command) {
        names.push([command.name, ...command.args]);
        return super.sendCommand(command);
      }
    }
    const redis = kept(new Traced(server.port, server.host, { keyPrefix: 'p:' }));
    await redis.hset('traced', { a: 1 });
    expect(await redis.hgetall('traced')).toEqual({ a: '1' });
    expect(await redis.sendCommand(new Command('hget', ['p:traced', 'a']))).toEqual(Buffer.from('1'));
    expect(await redis.multi().hgetall('traced').exec()).toEqual([[null, { a: '1' }]]);
    expect(names).toEqual([
      ['hset', 'p:traced', 'a', '1'],
      ['hgetall', 'p:traced'],
      ['hget', 'p:traced', 'a'],
      ['multi'],
      ['hgetall', 'p:traced'],
      ['exec'],
    ]);
  });

  it('let the process end once `stream` is let go of, from the `connect` event on', async () => {
    const program = `const redis = new (require('slotwise/ioredis'))(${server.port}, '${server.host}');
      redis.on('connect', () => redis.stream.unref()).on('ready', () => console.log('ready'));`;
    expect((await promisify(execFile)(process.execPath, ['-e', program], { timeout: 10_000 })).stdout).toBe('ready\n');
  });

  it("publish on ioredis's tracing channels, with no value", async () => {
    const redis = await ready(open(server, { db: 1 }));
    const seen = [];
    const listener = ({ command, args, database, batchSize }) => seen.push(batchSize ?? [command, args, database]);
    for (const name of ['command', 'batch']) {
      subscribe(`tracing:ioredis:${name}:start`, listener);
      onTestFinished(() => void unsubscribe(`tracing:ioredis:${name}:start`, listener));
    }
    await redis.multi().set('traced', 'secret').exec();
    expect(seen).toEqual([1, ['multi', [], 1], ['set', ['traced', '?'], 1], ['exec', [], 1]]);
  });

  it('send a defined script again after the server has forgotten it', async () => {
    const redis = open(server, { scripts: { bump: { numberOfKeys: 1, lua: "return redis.call('INCR', KEYS[1])" } } });
    await redis.bump('bumped');
    await server.call('SCRIPT', 'FLUSH');
    expect(await Promise.all([redis.bump('bumped'), redis.bump('bumped'), redis.get('bumped')])).toEqual([2, 3, '3']);
  });

  it('give messages as text and as Buffers, and the lines of a monitor', async () => {
    const [redis, other] = [open(server), open(server)];
    const monitor = kept(await other.monitor());
    await Promise.all([redis.subscribe('news'), redis.psubscribe('ne*')]);
    const heard = ['message', 'messageBuffer', 'pmessage'].map((event) => next(redis, event));
    const lines = [];
    monitor.on('monitor', (_, args) => lines.push(args.join(' ')));
    await other.publish('news', 'é');
    expect(await Promise.all(heard)).toEqual([
      ['news', 'é'],
      [Buffer.from('news'), Buffer.from('é')],
      ['ne*', 'news', 'é'],
    ]);
    await until(() => lines.includes('publish news \\xc3\\xa9'));
  });
});

it("fails a reply that is nested too deep, and leaves other clients' replies alone", async () => {
  const [deep, other] = [open(server), open(server)];
  const nesting = deep.multi().eval('local t = {} for i = 1, 600 do t = {t, i} end return t', 0);
  expect((await failureOf(nesting.exec())).message).toContain('nested more than');
  expect(await other.multi().echo('fine').exec()).toEqual([[null, 'fine']]);
});
