import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { type BatchError, library, script, slotOf } from '../../src/index.js';
import { ownerOf, PATIENT, STEADY, started } from '../faults/setup.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { until } from '../support/wait.js';

const cluster = useCluster(STEADY);
const server = useServer();

async function configure(name: string, value: string, before: string) {
  await server.call('CONFIG', 'SET', name, value);
  onTestFinished(async () => void (await server.call('CONFIG', 'SET', name, before)));
}

async function connectWithout(...rules: string[]) {
  const username = `user${rules.join('').replace(/\W/g, '')}`;
  for (const node of cluster.nodes)
    await node.call('ACL', 'SETUSER', username, 'on', '>pw', '~*', '&*', '+@all', ...rules);
  return connectForTest(cluster.url, { ...PATIENT, username, password: 'pw' });
}

/** A client behind a proxy that answers the first `command` itself, as vendors' proxies do. */
async function connectThrough(command: string, answer: string, { runs }: { runs: boolean }) {
  let state = 'waiting';
  const proxy = createServer((client) => {
    const upstream = connect(server.port, server.host).on('error', () => {});
    client.on('error', () => {}).on('close', () => upstream.destroy());
    client.on('data', (bytes) => {
      if (state === 'waiting' && bytes.includes(command)) state = 'answering';
      upstream.write(state === 'answering' && !runs ? 'PING\r\n' : bytes);
    });
    upstream.on('data', (bytes) => {
      client.write(state === 'answering' ? `${answer}\r\n` : bytes);
      if (state === 'answering') state = 'done';
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  return connectForTest(`redis://127.0.0.1:${(proxy.address() as AddressInfo).port}`, PATIENT);
}

describe('an error that a script makes after a write', () => {
  const refusals = (key: string) => [
    `MOVED ${slotOf(key)} ${cluster.nodes[0]?.address}`,
    `ASK ${slotOf(key)} ${cluster.nodes[1]?.address}`,
    'BUSY that worker is busy running a job',
    'TRYAGAIN Multiple keys request during rehashing of slot',
    'CLUSTERDOWN The cluster is down',
    'LOADING Redis is loading the dataset in memory',
    'NOREPLICAS Not enough good replicas to write.',
    'NOSCRIPT No matching script. Please use EVAL.',
    "OOM command not allowed when used memory > 'maxmemory'.",
    'EXECABORT Transaction discarded because of: TRYAGAIN later',
    'ERR Function not found',
    "ERR Number of keys can't be greater than number of args",
    'WRONGTYPE Operation against a key holding the wrong kind of value',
    'TRYAGAIN cut\0short',
    '-TRYAGAIN with a dash',
    'BUSY',
  ];
  const endings = [
    'return {err = TEXT}',
    'error({err = TEXT})',
    'return redis.error_reply(TEXT)',
    'return cjson.decode(JSON)',
  ];
  const body = (ending: string, keys: string, args: string) =>
    `redis.call('INCR', ${keys}[1]) ${ending.replace('TEXT', `${args}[1]`).replace('JSON', `${args}[2]`)}`;
  const plain = (ending: string) => body(ending, 'KEYS', 'ARGV');
  const lib = (ending: string, name: string) =>
    `#!lua name=${name}\nredis.register_function('${name}', function(keys, args) ${body(ending, 'keys', 'args')} end)`;
  const ways = {
    'script()': (redis, ending, key, args) => redis.run(script(plain(ending)), [key], args),
    'library()': (redis, ending, key, args) => redis.run(library(lib(ending, 'liar')).function('liar'), [key], args),
    EVAL: (redis, ending, key, args) => redis.call('EVAL', plain(ending), 1, key, args),
    EVALSHA: async (redis, ending, key, args) =>
      redis.call('EVALSHA', await redis.call('SCRIPT', 'LOAD', plain(ending)), 1, key, args),
    FCALL: async (redis, ending, key, args) => {
      await redis.call('FUNCTION', 'LOAD', 'REPLACE', lib(ending, 'raw'));
      return redis.call('FCALL', 'raw', 1, key, args);
    },
    multi: (redis, ending, key, args) => redis.multi((tx) => [tx.call('EVAL', plain(ending), 1, key, args)]),
    "a node's call": async (redis, ending, key, args) => {
      const { address } = await ownerOf(cluster, key);
      return redis
        .nodes()
        .find((node) => node.address === address)
        .call('EVAL', plain(ending), 1, key, args);
    },
  };

  it.each(Object.keys(ways))('proves nothing, through %s', async (way) => {
    const redis = await connectForTest(cluster.url, PATIENT);
    let runs = 0;
    for (const ending of endings) {
      for (const text of refusals(way)) {
        const { outcome } = await failureOf(ways[way](redis, ending, way, [text, JSON.stringify({ err: text })]));
        expect([ending, text, outcome, await redis.get(way)]).toEqual([ending, text, 'unknown', `${++runs}`]);
      }
    }
  });

  it('proves nothing where MULTI is denied, and the script still runs', async () => {
    const redis = await connectWithout('-multi', '-exec');
    for (const round of [1, 3]) {
      expect(await redis.call('EVAL', `return redis.call('INCR', KEYS[1])`, 1, 'bare')).toBe(round);
      const failure = await failureOf(ways.EVAL(redis, endings[0], 'bare', ['TRYAGAIN later']));
      expect(failure).toMatchObject({ code: 'TRYAGAIN', outcome: 'unknown' });
    }
  });

  it('is not taken for trouble with the node if the script only reads', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const failure = await failureOf(redis.run(script(`return {err = 'LOADING my cart'}`), ['reads']));
    expect([failure.code, failure.outcome, redis.stats().retries - 1]).toEqual(['LOADING', 'not-run', 0]);
  });
});

describe("the server's own refusal of a script", () => {
  const source = `#!lua\nreturn redis.call('INCR', KEYS[1])`;
  const count = library(
    `#!lua name=count\nredis.register_function('count', function(keys) return redis.call('INCR', keys[1]) end)`,
  );

  it('is followed to the new owner', async () => {
    const redis = await connectForTest(cluster.url, PATIENT);
    const sha = await redis.call<string>('SCRIPT', 'LOAD', source);
    const calls = [
      () => redis.call('EVAL', source, 1, 'moves'),
      () => redis.call('EVALSHA', sha, 1, 'moves'),
      () => redis.run(count.function('count'), ['moves']),
    ];
    for (const [index, call] of calls.entries()) {
      await cluster.moveSlot(slotOf('moves'));
      expect(await call()).toBe(index + 1);
    }
  });

  it('is waited out, and the script then runs once', async () => {
    const redis = await connectForTest(server.url, PATIENT);
    await configure('min-replicas-to-write', '1', '0');
    const calls = started(
      Promise.all([
        redis.call('EVAL', source, 1, 'a'),
        redis.run(script(source), ['b']),
        redis.run(count.function('count'), ['c']),
      ]),
    );
    await until(() => redis.stats().retries > 9);
    await server.call('CONFIG', 'SET', 'min-replicas-to-write', '0');
    expect(await calls).toEqual([1, 1, 1]);
  });

  it('says that an unknown SHA, or a script that is denied, did not run', async () => {
    const redis = await connectWithout('-eval');
    expect(await failureOf(redis.call('EVALSHA', 'f'.repeat(40), 1, 'k'))).toMatchObject({
      code: 'NOSCRIPT',
      outcome: 'not-run',
    });
    expect(await failureOf(redis.call('EVAL', source, 1, 'k'))).toMatchObject({ code: 'NOPERM', outcome: 'not-run' });
  });

  it('does not stop a script that frees memory on a full server, or a user who may not manage scripts', async () => {
    const full = await connectForTest(server.url, PATIENT);
    await full.set('lock', 'mine');
    await configure('maxmemory', '1', '0');
    expect(await full.call('EVAL', `return redis.call('DEL', KEYS[1])`, 1, 'lock')).toBe(1);

    const sha = await (await connectForTest(cluster.url)).call<string>('SCRIPT', 'LOAD', source);
    const limited = await connectWithout('-script');
    expect(await limited.call('EVALSHA', sha, 1, 'limited')).toBe(1);
    const bump = script(`return redis.call('INCRBY', KEYS[1], 2)`);
    expect(await Promise.all(range(3).map(() => limited.run(bump, ['limited'])))).toEqual([3, 5, 7]);
  });

  it('is waited out in any wording', async () => {
    const redis = await connectThrough('EVALSHA', '-TRYAGAIN Slot is being trimmed', { runs: false });
    await redis.call('EVAL', 'return 1', 0);
    expect(await redis.run(script(source), ['trimmed'])).toBe(1);
  });
});

describe('an error to a plain write', () => {
  it('that slotwise does not know proves nothing', async () => {
    const redis = await connectThrough('INCR', '-ERR redis temporary failure', { runs: true });
    expect(await failureOf(redis.incr('vendor'))).toMatchObject({ code: 'ERR', outcome: 'unknown' });
    expect(await redis.get('vendor')).toBe('1');
  });

  it("that is the server's complaint about an argument says that it did not run, and quotes no value", async () => {
    const redis = await connectForTest(server.url, PATIENT);
    await redis.mset({ text: 'abc', most: '9223372036854775807' });
    await redis.hset('hash', { field: 'abc' });
    await redis.call('XADD', 'stream', '5-5', 'a', 'b');
    await redis.rpush('list', 'a');
    const mistakes = `INCR text|INCR most|INCRBYFLOAT text 1|HINCRBY hash field 1|HINCRBYFLOAT hash field 1|LPUSH text a
      |SET k v EX 0|SET k v 4711|SET k|SETRANGE k -1 a|SETBIT k 1 2|SETBIT k -1 1|EXPIRE text 1 NX XX|EXPIRE text 1 4711
      |RENAME none other|LSET list 5 a|LSET none 0 a|LPOP list -1|BLPOP list -1|BLPOP list x|ZADD z nan a|ZADD z NX XX 1 a
      |ZADD z GT LT 1 a|ZREMRANGEBYSCORE z a b|ZREMRANGEBYLEX z a b|XADD stream 1-1 a b|XADD stream x a b|XADD stream 0-0 a b
      |XGROUP CREATE none g $|XREADGROUP GROUP g c STREAMS stream >|GEOADD geo 4711 4711 home|RESTORE k 0 4711|RESTORE text 0 x
      |COPY text text|PFADD text a|LMPOP 0 list LEFT|SPOP set -1|BITFIELD k SET x 0 1|NOSUCHCOMMAND k 4711`;
    for (const mistake of mistakes.split('|').map((line) => line.trim())) {
      const [command, ...args] = mistake.split(' ');
      const { outcome, message } = await failureOf(redis.call(command as string, args));
      expect([mistake, message, outcome]).toEqual([mistake, expect.not.stringContaining('4711'), 'not-run']);
    }
    const inside = await failureOf<BatchError>(redis.multi((tx) => [tx.incr('text')]));
    expect(inside.outcome).toBe('not-run');
  });
});

describe('a library', () => {
  const release = (number: number) =>
    library(`#!lua name=app
      local base = ${number}
      redis.log(redis.LOG_DEBUG, 'loading')
      redis.register_function{function_name = 'which', flags = {'no-writes'}, callback = function(keys)
        return base + redis.call('EXISTS', keys[1])
      end}`).function('which');

  it('runs its own code while another release uses the same names', async () => {
    const clients = [await connectForTest(cluster.url, PATIENT), await connectForTest(cluster.url, PATIENT)];
    const releases = [release(0), release(1)];
    const turns = range(8).map((turn) => turn % 2);
    for (const turn of turns) expect(await clients[turn]?.run(releases[turn], ['which'])).toBe(turn);
    expect(await Promise.all(turns.map((turn) => clients[0]?.run(releases[turn], ['which'])))).toEqual(turns);
  });

  it('that may not be loaded fails, and runs no other release in its place', async () => {
    await (await connectForTest(cluster.url)).run(release(2), ['which']);
    const redis = await connectWithout('-function|load');
    expect(await failureOf(redis.run(release(3), ['which']))).toMatchObject({ code: 'NOPERM', outcome: 'not-run' });
    expect(await redis.run(release(2), ['which'])).toBe(2);
  });
});

it('does not drop a script because the call that carried its text was redirected', async () => {
  const redis = await connectForTest(cluster.url, PATIENT);
  const owner = await ownerOf(cluster, 'leaves');
  const owners = await Promise.all(range(50).map((i) => ownerOf(cluster, `stays${i}`)));
  const stays = `stays${owners.indexOf(owner)}`;
  await redis.get(stays);
  await cluster.moveSlot(slotOf('leaves'));
  const push = script(`return redis.call('RPUSH', KEYS[1], 'from a script')`);
  const replies = [
    redis.run(push, ['leaves']),
    redis.run(push, [stays]),
    redis.rpush(stays, 'x'),
    redis.rpush('leaves', 'x'),
  ];
  expect(await Promise.all(replies)).toEqual([1, 1, 2, 2]);
});

it("keeps a session's id out of a printed error", async () => {
  const redis = await connectForTest(server.url, PATIENT);
  const id = 'Xk3vQ9pLm2Zt8RbN4wYc7HdF5sJg1Ae6';
  const errors = await Promise.all([
    failureOf(redis.rename(`sess:${id}`, 'other')),
    failureOf(redis.call('XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', `sess:${id}`, '>')),
    failureOf(redis.with({ timeout: 50 }).watch(`sess:${id}`, () => new Promise(() => {}))),
  ]);
  for (const error of errors) {
    expect(error.message).toContain('sess:Xk3v***');
    expect(inspect(error)).not.toContain(id);
  }
});

it('keeps a WATCH through a raw script that reads', async () => {
  const redis = await connectForTest(server.url, PATIENT);
  let runs = 0;
  await redis.watch('watched', async (session) => {
    const seen = Number(await session.call('EVAL_RO', `return redis.call('GET', KEYS[1])`, 1, 'watched'));
    if (++runs === 1) await server.call('INCRBY', 'watched', 50);
    return session.multi((tx) => [tx.set('watched', seen + 1)]);
  });
  expect(await redis.get('watched')).toBe('51');
});

it('says that a raw script may have run when its reply is not text', async () => {
  const redis = await connectForTest(server.url, PATIENT);
  const source = `redis.call('INCR', KEYS[1]) return string.char(255)`;
  const sha = await redis.call<string>('SCRIPT', 'LOAD', source);
  for (const call of [redis.call('EVAL', source, 1, 'packed'), redis.call('EVALSHA', sha, 1, 'packed')].map(
    failureOf,
  )) {
    expect(await call).toMatchObject({ name: 'CodecError', outcome: 'unknown', reply: Buffer.of(255) });
  }
});

it.each(['-script', '-exec', '-multi'])('keeps the order of the first script of a user with %s', async (rule) => {
  const source = `return redis.call('INCRBY', KEYS[1], 1) -- ${rule}`;
  const sha = await (await connectForTest(cluster.url)).call<string>('SCRIPT', 'LOAD', source);
  for (const run of [(redis) => redis.run(script(source), [rule]), (redis) => redis.call('EVALSHA', sha, 1, rule)]) {
    const redis = await connectWithout(rule);
    expect(await Promise.all([redis.set(rule, 0), run(redis), redis.incr(rule)])).toEqual(['OK', 1, 2]);
  }
});
