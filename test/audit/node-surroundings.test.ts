import { describe, expect, it } from 'vitest';
import { expectMarked, fixes, manifest } from './project.js';

const IOREDIS = manifest({ ioredis: '5.4.0', bullmq: '5.0.0' });
const CLUSTER = "const { Cluster } = require('ioredis'); const kv = new Cluster([]);";
const QUEUES = `${CLUSTER} const { Queue, FlowProducer } = require('bullmq');`;

describe('a fix', () => {
  it("keeps a url out of a cluster's defaults", async () => {
    const [fix] = await fixes({
      ...manifest({ redis: '5.10.0' }),
      'a.js': "require('redis').createClient({ url: process.env.URL }); // !error:standalone-client",
    });
    expect(fix).toContain('defaults, which must have no url');
  });

  it('gives queues one tag if the flows of a producer are out of sight', async () => {
    const found = await fixes({
      ...IOREDIS,
      'a.js': `${QUEUES}
        new Queue('resize', { connection: kv }); // !error:untagged-queue
        new Queue('publish', { connection: kv }); // !error:untagged-queue
        start(new FlowProducer({ connection: kv })); // !error:untagged-queue`,
    });
    expect(found).toEqual([expect.stringContaining("prefix: '{flows}'")]);
  });

  it("names every call that reads a queue's keys", async () => {
    const [fix] = await fixes({
      ...IOREDIS,
      'a.js': `${QUEUES}
        new Queue('mail', { connection: kv }); // !error:untagged-queue
        exports.a = () => kv.llen('bull:mail:wait');
        exports.b = () => kv.zcard('bull:mail:delayed');
        exports.c = (app) => kv.llen(app.prefix + 'bull:' + app.queue + ':active');`,
    });
    expect(fix).toMatch(/a\.js:3.*a\.js:4.*a\.js:5, and must still be found/);
  });

  it('gives no code for a list to a wrapper that also takes one name', async () => {
    const [fix] = await fixes({
      ...IOREDIS,
      'a.js': `${CLUSTER}
        function drop(names) { return kv.del(names); } // !error:cross-slot-command
        exports.a = () => drop(['a', 'b']); // !error:cross-slot-command
        exports.b = () => drop('c');`,
    });
    expect(fix).toMatch(/^(?!.*map\().*send one command per key/);
  });

  it('says how the replies of a transaction change', async () => {
    const [fix] = await fixes({
      ...IOREDIS,
      'a.js': `${CLUSTER} exports.a = () => kv.multi().get('a').get('b').exec(); // !error:cross-slot-transaction`,
    });
    expect(fix).toContain('[error, value]');
  });

  it('does not hide old keys from their migration', async () => {
    const [fix] = await fixes({
      ...IOREDIS,
      'a.js': `${CLUSTER} exports.a = (id) => kv.rename('seats', 'hall:' + id); // !error:cross-slot-command`,
    });
    expect(fix).toMatch(/give them that tag.*The stored keys must be renamed too/);
  });
});

describe('the audit', () => {
  it('sees what is added to a list that may be given', () =>
    expectMarked({
      ...IOREDIS,
      'a.js': `${CLUSTER}
        exports.a = (state) => {
          const steps = state.steps || [];
          steps.push(['incr', 'paid'], ['decr', 'owed']);
          return kv.multi(steps).exec(); // !error:cross-slot-transaction
        };`,
    }));

  it("tells node-redis's list of commands from a key to route by", () =>
    expectMarked({
      ...manifest({ redis: '4.7.0' }),
      'a.js': `const kv = require('redis').createCluster({});
        exports.a = () => kv.multi(load().commands).exec(); // !warning:cross-slot-transaction
        exports.b = () => kv.multi(load().key).get('a').exec();`,
    }));

  it('finds a snapshot of one node', () =>
    expectMarked({
      ...IOREDIS,
      'a.js': `${CLUSTER}
        exports.a = () => kv.save(); // !error:single-node-command
        exports.b = () => kv.bgsave(); // !error:single-node-command
        exports.c = () => kv.nodes('master').map((node) => node.bgsave());`,
    }));

  it('only notes SCRIPT LOAD where NOSCRIPT is answered with EVAL', () =>
    expectMarked({
      ...IOREDIS,
      'a.js': `${CLUSTER} const lua = 'return 1';
        exports.a = () => kv.script('LOAD', lua); // !note:single-node-command
        exports.b = (error) => error.message.startsWith('NOSCRIPT') && kv.eval(lua, 0);`,
    }));

  it('takes a call through module.exports for a use', () =>
    expectMarked({
      ...IOREDIS,
      'a.js': `${CLUSTER}
        module.exports = {
          counts() { return kv.mget('a', 'b'); }, // !error:cross-slot-command
          report() { return module.exports.counts(); },
        };`,
      'b.js': "const { report } = require('./a'); report();",
    }));

  it.each([
    [{ './remove': './src/core/drop.js' }, 'remove'],
    [{ './remove': { types: './dist/core/drop.d.ts', default: './dist/core/drop.js' } }, 'remove'],
    [{ './*': './src/core/*.js' }, 'drop'],
  ])("follows a workspace package's exports: %j", (exports, name) =>
    expectMarked({
      ...IOREDIS,
      'store/package.json': JSON.stringify({ name: '@shop/store', exports }),
      'store/src/core/drop.js': `${CLUSTER} exports.drop = (key) => kv.del(key); // !error:cross-slot-command`,
      'app/a.js': `const { drop } = require('@shop/store/${name}'); drop(['a', 'b']); // !error:cross-slot-command`,
    }),
  );
});
