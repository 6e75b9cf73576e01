import { expect, it } from 'vitest';
import { expectMarked, manifest } from './project.js';

const PACKAGES = manifest({ ioredis: '5.4.0', bull: '4.16.0', bullmq: '5.0.0' });
const CLUSTER = "import { Cluster } from 'ioredis'; export const kv = new Cluster([]);";
const SINGLE = "import Redis from 'ioredis'; export const kv = new Redis(); // !error:standalone-client";

it("takes a helper's plain object for a queue's settings, also beside a cluster client", () =>
  expectMarked({
    ...PACKAGES,
    'options.ts': `${CLUSTER}
      const ofCluster = () => (process.env.NODES ? { cluster: { nodes: [] } } : null);
      export const plain = () => ({ connection: ofCluster() || { host: 'a' } });
      export const either = () => ({ connection: process.env.NODES ? kv : { host: 'a' } });`,
    'queues.ts': `import { Queue } from 'bullmq'; import { plain, either } from './options';
      new Queue('{a}', plain()); // !error:standalone-client
      new Queue('{b}', either());`,
  }));

it('knows that settings hold no client, and that Bull takes one only from createClient', () =>
  expectMarked({
    ...PACKAGES,
    'queues.ts': `${SINGLE}
      import Bull from 'bull'; import { Queue } from 'bullmq'; import config from 'config';
      new Queue('{a}', { connection: config.get('redis') }); // !error:standalone-client
      new Queue('{b}', { connection: config.getClient() });
      new Bull('{c}', process.env.REDIS, { limiter: {} }); // !error:standalone-client
      new Bull('{d}', { createClient: () => kv });`,
  }));

it('finds the database in a URL wherever the code spells it, unless that is no setting of production', () =>
  expectMarked({
    ...PACKAGES,
    'config.js': `exports.queue = process.env.QUEUE || 'redis://a:6379/4'; // !error:database
      exports.cache = \`redis://\${host}/5\`; // !error:database
      exports.main = 'redis://a/0';
      // exports.old = 'redis://a/6';
      exports.field = { placeholder: 'redis://a/7' };
      exports.byEnvironment = {
        development: {
          url: 'redis://a/8', // !warning:database
        },
        test: {
          url: 'redis://a/9',
        },
      };`,
  }));

it("reports a connection's id that the code keeps, and promises no unique one of the proxy", async () => {
  const { findings } = await expectMarked({
    ...PACKAGES,
    'a.ts': `${CLUSTER}
      export const me = await kv.client('ID'); // !error:per-node-reply
      await kv.client('ID');`,
  });
  expect(findings[0]?.proxy?.carries).toBe('unknown');
});

it('judges a wrapper out of reach of its callers by the names that it makes of each key', () =>
  expectMarked({
    ...PACKAGES,
    'a.ts': `${SINGLE}
      const del = kv.del.bind(kv);
      kv.del = (...keys) => del(keys.flatMap((key) => [key, key + '.gz'])); // !error:cross-slot-command
      kv.unlink = (...keys) => del(...keys); // !warning:cross-slot-command
      kv.del('a'); kv.unlink('a');`,
  }));

it.each([
  ["import type { Store } from './contract';", 'note'],
  ["import type { Store } from 'some-framework';", 'error'],
])('judges an uncalled method of a store by whose contract it keeps: %s', (imported, severity) =>
  expectMarked({
    'package.json': JSON.stringify({ scripts: { start: 'node main' }, dependencies: { ioredis: '5.4.0' } }),
    'contract.ts': 'export interface Store { read(): unknown }',
    'store.ts': `${CLUSTER} ${imported}
      export class RedisStore implements Store {
        read() { return kv.get('a'); }
        listGroups() { return kv.keys('group:*'); } // !${severity}:single-node-command
      }`,
    'main.ts': "import { RedisStore } from './store'; new RedisStore().read();",
  }),
);
