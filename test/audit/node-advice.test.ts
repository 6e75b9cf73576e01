import { describe, expect, it } from 'vitest';
import { formatAudit } from '../../src/tools/audit/text.js';
import { expectMarked, fixes, manifest } from './project.js';

const IOREDIS = manifest({ ioredis: '5.4.0', bullmq: '5.0.0' });
const CLUSTER = "const { Cluster } = require('ioredis'); const kv = new Cluster([]);";
const QUEUES = `${CLUSTER} const { Queue, Worker } = require('bullmq');`;

describe('a call that is split', () => {
  it('is told which reply its callers need', async () => {
    const [count, unused, binary, pairs] = await fixes({
      ...IOREDIS,
      'a.js': `${CLUSTER}
        exports.a = async () => { if (await kv.exists('a', 'b')) go(); }; // !error:cross-slot-command
        exports.b = async () => { await kv.del('a', 'b'); }; // !error:cross-slot-command
        exports.c = () => kv.mgetBuffer('a', 'b'); // !error:cross-slot-command
        exports.d = () => kv.pipeline().get('a').get('b').exec(); // !error:cross-slot-pipeline`,
    });
    expect(count).toContain('one count of all the keys');
    expect(unused).not.toContain('count');
    expect(binary).toContain('returned must stay the same');
    expect(pairs).toContain('[error, value]');
  });

  it("gets no GET in place of a module's command", async () => {
    const [fix] = await fixes({
      ...manifest({ redis: '4.7.0' }),
      'a.js': `const kv = require('redis').createCluster({});
        exports.a = () => kv.json.mGet(['a', 'b'], '$'); // !error:cross-slot-command`,
    });
    expect(fix).toMatch(
      /send one command per key, and wait for all the replies, as Promise\.all does\. What is stored and returned must stay the same\.$/,
    );
  });

  it('is no error where node-redis sends only its first key', async () => {
    const source = (options: string, mark: string) => ({
      ...manifest({ redis: '4.7.0' }),
      'a.js': `const kv = require('redis').createCluster(${options});
        exports.a = (id) => kv.DEL('a:' + id, 'b:' + id); // !${mark}:cross-slot-command
        exports.b = (id) => kv.DEL(['a:' + id, 'b:' + id]); // !error:cross-slot-command`,
    });
    const { findings } = await expectMarked(source('{}', 'note'));
    expect(findings[0]?.message).toContain('ignores all but the first argument');
    await expectMarked(source('{ defaults: { legacyMode: true } }', 'error'));
  });
});

describe("a queue's tag", () => {
  it('is left to the switch that the application has', async () => {
    expect(
      await fixes({
        ...IOREDIS,
        'a.js': `${QUEUES}
          const named = (name) => (process.env.BRACES ? '{' + name + '}' : name);
          new Queue(named('mail'), { connection: kv }); // !error:untagged-queue
          new Queue(named('push'), { connection: kv }); // !error:untagged-queue`,
      }),
    ).toEqual([expect.stringContaining('Make that condition hold')]);
  });

  it('is not read from the queue that is being made', async () => {
    const [fix] = await fixes({
      ...IOREDIS,
      'a.js': `${QUEUES}
        exports.work = (mailQueue) => new Worker(mailQueue.name, run, { connection: kv }); // !warning:untagged-queue`,
    });
    expect(fix).not.toContain('mailQueue');
  });

  it('takes no part of its name for a prefix', async () => {
    const [fix] = await fixes({
      ...IOREDIS,
      'a.js': `${QUEUES}
        new Queue(\`mail:\${region()}\`, { connection: kv }); // !warning:untagged-queue`,
    });
    expect(fix).toMatch(/listeners, make the queue's name in braces the prefix\.$/);
  });
});

it('does not tell a script to pass in KEYS what it finds by a scan', async () => {
  const all = await fixes({
    ...IOREDIS,
    'a.js': `${CLUSTER}
      kv.eval("return redis.call('del', unpack(redis.call('keys', ARGV[1])))", 0, 'a:*'); // !error:undeclared-script-key
      kv.eval("return redis.call('get', redis.call('get', KEYS[1]))", 1, 'a'); // !error:undeclared-script-key`,
  });
  expect(all[0]).not.toContain('in KEYS');
  expect(all[1]).toContain('If the caller knows the whole name without reading Redis');
  const inFile = await fixes({
    'purge.lua': `local found = redis.call('SCAN', 0) -- !warning:risky-script
      for _, key in ipairs(found[2]) do redis.call('DEL', key) end -- !error:undeclared-script-key`,
  });
  expect(inFile[1]).toContain('do without the script');
});

it('tags fixed names among which a condition chooses, and points out an empty one', async () => {
  const [chosen, empty] = await fixes({
    ...IOREDIS,
    'a.js': `${CLUSTER}
      exports.a = (up) => kv.multi().del('poll:yes').del('poll:no').incr(up ? 'poll:yes' : 'poll:no').exec(); // !error:cross-slot-transaction
      exports.b = (id, to) => kv.multi().del('a:' + id).del(to ? 'b:' + to : '').exec(); // !error:cross-slot-transaction`,
  });
  expect(chosen).toContain('{poll}:yes, {poll}:no');
  expect(empty).toContain('An empty name is a key too');
});

it("counts the proxy's rules in the text where they are many", async () => {
  const names = [...'abcdefghij'].map((letter) => `'poll:${letter}'`);
  const result = await expectMarked({
    ...IOREDIS,
    'a.js': `${CLUSTER} kv.multi().sunionstore(${names}).exec(); // !error:cross-slot-transaction`,
  });
  expect(result.findings[0]?.proxy?.rules).toHaveLength(10);
  expect(formatAudit(result)).toContain('with 10 rules (see --format json)');
});

describe('a client for one server', () => {
  const client = (version: string, options: string) => ({
    ...manifest({ redis: version }),
    'a.js': `require('redis').createClient(${options}); // !error:standalone-client`,
  });

  it('gets code only where its calls stay as they are', async () => {
    expect((await fixes(client('4.7.0', '')))[0]).toContain('use createCluster');
    const [old] = await fixes(client('2.8.0', ''));
    expect(old).toMatch(/if every call and library [^.]*, replace node-redis 2.8.0/);
    expect(old).not.toContain('createCluster');
  });

  it('must keep its binary replies', async () => {
    expect((await fixes(client('3.1.0', '{ return_buffers: true }')))[0]).toMatch(
      /^(.* Credentials, TLS, encodings and all other options must stay in effect.*\n?)+$/,
    );
  });

  it("keeps a queue's password, and gets no option that Bull refuses", async () => {
    const [fix] = await fixes({
      ...IOREDIS,
      'a.js': "new (require('bullmq').Queue)('{a}', { connection: { host, password } }); // !error:standalone-client",
    });
    expect(fix).toMatch(/no enableReadyCheck or maxRetriesPerRequest.*Credentials.*must stay/);
  });
});
