import { describe, expect, it } from 'vitest';
import { expectMarked, fixes, manifest } from './project.js';

const IOREDIS = manifest({ ioredis: '5.4.1' });
const CLUSTER = `import Redis from 'ioredis';
  const redis = new Redis.Cluster([], { slotsRefreshInterval: 5000 });`;

describe('a collection that outlives the calls which fill it', () => {
  it.each([
    ['a static field', 'Buffered.waiting'],
    ["a field of a module's object", 'state.waiting'],
  ])('has many keys in %s', async (_, map) => {
    await expectMarked({
      ...IOREDIS,
      'app.ts': `import Redis from 'ioredis';
        const redis = new Redis(); // !error:standalone-client
        const state = { waiting: new Map() };
        export class Buffered {
          static waiting = new Map<string, string>();
          put(id: string, text: string) { ${map}.set(\`note:\${id}\`, text); }
          static async flush() {
            const all = redis.multi(); // !error:cross-slot-transaction
            for (const [name, text] of new Map(${map}).entries()) all.set(name, text);
            await all.exec();
          }
        }`,
    });
  });
});

describe('an unknown package', () => {
  it("is named where it gets Redis's address, and only there", async () => {
    const { summary } = await expectMarked({
      ...manifest({ shelf: '1.0.0', ledger: '1.0.0', pg: '8.0.0', convict: '6.0.0' }),
      'app.js': `const Shelf = require('shelf'), ledger = require('ledger'), pg = require('pg'), convict = require('convict');
        const settings = require('settings');
        const a = new Shelf('app', { db: 4, host: settings.get('redis:host') }); // !note:unread-file !error:database
        const b = ledger.connect(process.env.REDIS_URL); // !note:unread-file
        const c = new pg.Pool({ host: settings.get('postgres:host'), db: 4 });
        const d = convict({ redis: { url: 'redis://localhost' } });`,
    });
    expect(summary.unseen.map(({ name }) => name).sort()).toEqual(['ledger', 'shelf']);
  });
});

describe('a command that a wrapper out of sight takes by name', () => {
  it('is an error where no wrapper could mend it, and else undecided', async () => {
    await expectMarked({
      ...IOREDIS,
      'app.js': `const MAIL_DB = 3;
        exports.work = function (pool, redisPool, id, done) {
          pool.redisMulti([['LPUSH', 'mail:' + id, 1], ['SADD', 'senders', id]], done); // !error:cross-slot-transaction
          pool.redisCommand('EVAL', ["return redis.call('smove', KEYS[1], KEYS[2], 1)", 2, 'a', 'b'], done); // !error:cross-slot-script
          pool.redisCommand('SCAN', [0, 'MATCH', 'mail:*'], done); // !error:single-node-command
          redisPool.command('RENAME', 'a', 'b'); // !error:cross-slot-command
          pool.redisCommand('MGET', ['a', 'b'], done); // !note:unresolved-call
          pool.redisCommand('GET', ['a'], done); // !note:unresolved-call
          pool.redisCommand(MAIL_DB, 'GET', ['a'], done); // !note:unresolved-call !error:database
          pool.redisCommand(id, ['a'], done); // !note:unresolved-call
          pool.command('RENAME', 'a', 'b');
        };`,
    });
  });
});

describe('the keys of a scan', () => {
  const scanning = (options: string, inLoop: string, after = '') => ({
    ...IOREDIS,
    'app.js': `${CLUSTER}
      export async function sweep() {
        let cursor = '0';
        const all = [];
        do {
          const reply = await redis.scan(cursor, ${options}); // !error:single-node-command
          cursor = reply[0];
          const page = reply[1];
          ${inLoop}
        } while (cursor !== '0');
        ${after}
      }`,
  });
  const pipeline = (keys: string, severity: string, key = 'key') =>
    `const batch = redis.pipeline(); // !${severity}:cross-slot-pipeline
    for (const key of ${keys}) batch.ttl(${key});
    await batch.exec();`;

  describe.each(["'COUNT', 100", "'MATCH', 'cart:*'"])('with %s', (options) => {
    it('are on one node within a page, which is enough for a pipeline', async () => {
      await expectMarked(scanning(options, pipeline('page.slice(0, 50)', 'warning')));
    });

    it('break a pipeline once pages are joined', async () => {
      await expectMarked(scanning(options, 'all.push(...page);', pipeline('all', 'error')));
      await expectMarked(scanning(options, `all.push(...page); ${pipeline('all', 'error')}`));
    });

    it('break a pipeline of names that are made from them', async () => {
      await expectMarked(scanning(options, pipeline('page', 'error', "key + ':seen'")));
    });

    it('break a DEL', async () => {
      await expectMarked(scanning(options, 'await redis.del(...page); // !error:cross-slot-command'));
    });
  });

  it('go to the object that scanned, although a wrapper has a method of that name', async () => {
    await expectMarked({
      ...IOREDIS,
      'store.js': `${CLUSTER}
        export const store = { del(key) { return redis.del(key); } };`,
      'sweeper.js': `export class Sweeper {
          constructor(cache) { this.cache = cache; }
          async sweep() {
            const [, page] = await this.cache.scan('0', 'MATCH', 'cart:*'); // !error:single-node-command
            await this.cache.del(...page); // !error:cross-slot-command
          }
        }`,
    });
  });

  it('make one finding in a script, which names the scan', async () => {
    const { findings } = await expectMarked({
      ...IOREDIS,
      'app.js': `${CLUSTER}
        redis.eval("for _, k in ipairs(redis.call('keys', ARGV[1])) do redis.call('del', k) end", 0, 'a*'); // !error:undeclared-script-key`,
    });
    expect(findings[0]?.message).toContain('sees only the node');
  });
});

describe('libraries', () => {
  it('knows that RedisSMQ has no cluster client', async () => {
    await expectMarked({
      ...manifest({ 'redis-smq': '8.3.1', 'redis-smq-common': '8.3.1' }),
      'app.js': `import { Producer } from 'redis-smq';
        export const producer = new Producer(); // !error:standalone-client`,
    });
  });

  it("blames Keyv's store only for an address", async () => {
    await expectMarked({
      ...manifest({ '@keyv/redis': '4.5.0' }),
      'app.js': `import KeyvRedis from '@keyv/redis';
        new KeyvRedis(getRedis());
        new KeyvRedis(await openClient(), {});
        new KeyvRedis(target); // !note:unresolved-call
        new KeyvRedis(config.redis); // !note:unresolved-call
        new KeyvRedis(config.redisUrl); // !error:standalone-client
        new KeyvRedis('redis://cache'); // !error:standalone-client
        new KeyvRedis(); // !error:standalone-client`,
    });
  });
});

describe('code for tests and development', () => {
  const client = (severity: string) => `import Redis from 'ioredis';
    export const redis = new Redis(); // !${severity}:standalone-client`;

  it('has notes, unless the application imports it', async () => {
    await expectMarked({
      ...IOREDIS,
      'lib/testing/reset.js': client('note'),
      'vitest.setup.js': "import { redis } from './lib/testing/reset.js';",
      'lib/testing/variants.js': client('error'),
      'lib/testing/pick.js': "import { redis } from './variants.js';",
      'lib/app.js': "import { pick } from './testing/pick.js';",
    });
  });

  it('has notes in a script that only development starts', async () => {
    const scripts = { 'dev:seed': 'node scripts/seed.js', dev: 'node scripts/warm.js', start: 'node scripts/warm.js' };
    await expectMarked({
      'package.json': JSON.stringify({ dependencies: { ioredis: '5.4.1' }, scripts }, null, 2),
      'processes.dev.js': "export default [{ script: 'scripts/wipe.js' }];",
      'scripts/wipe.js': client('note'),
      'scripts/seed.js': client('note'),
      'scripts/warm.js': client('error'),
      'scripts/repair.js': client('error'),
    });
  });
});

describe('fixes', () => {
  const fixOf = async (code: string) => (await fixes({ ...IOREDIS, 'app.js': `${CLUSTER}\n${code}` })).join('\n');

  it('tags a temporary key with the final name', async () => {
    const fix = await fixOf("redis.rename('prices:tmp', 'prices'); // !error:cross-slot-command");
    expect(fix.split('\n')[1]).toContain(
      'name the temporary key {prices}:tmp wherever it is used, which leaves prices',
    );
    expect(await fixOf("redis.rename('prices', 'archive'); // !error:cross-slot-command")).not.toContain('temporary');
  });

  it('sends the DELs of a transaction one by one, before it asks for a tag', async () => {
    const transaction = (method: string) => `export async function drop(ids) {
      const all = redis.multi(); // !error:cross-slot-transaction
      for (const id of ids) all.${method}('cart:' + id);
      await all.exec();
    }`;
    expect((await fixOf(transaction('del'))).split('\n')[1]).toContain('send one command per key');
    expect(await fixOf(transaction('incr'))).not.toContain('only deletes');
  });

  it('names the nodes that PUBSUB must reach', async () => {
    expect(await fixOf("redis.pubsub('NUMSUB', 'news'); // !error:per-node-reply")).toContain("cluster.nodes('all')");
  });
});
