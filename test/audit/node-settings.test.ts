// What a Node application sets outside the call that makes a client or a queue.
import { describe, expect, it } from 'vitest';
import { expectMarked, manifest } from './project.js';

const CLIENT = "import { Cluster } from 'ioredis'; export const kv = new Cluster([], settings());";
const app = (files: Record<string, string>) => ({ ...manifest({ ioredis: '5.4.1' }), 'kv.js': CLIENT, ...files });

describe('a database in a file of settings', () => {
  it.each([
    ['config/stores.toml', '[sql]\ndb = 4\n[redis]\nhost = "a"\ndb = 3 # !error:database\n# db = 5'],
    ['config/default.toml', 'redis = { host = "a", db = 3 } # !error:database'],
    ['conf/redis.yml', 'db: 3 # !error:database'],
    ['settings.yaml', 'cache:\n  url: redis://a:6379/2 # !error:database'],
    ['config/app.ini', '[redis]\ndatabase=3 ; !error:database'],
    ['.env.production', 'SQL_DB=2\nREDIS_DB=3 # !error:database'],
    ['config/dev.yml', 'redis:\n  db: 2 # !warning:database'],
    ['.env.example', 'REDIS_URL=redis://a/1 # !warning:database'],
    ['config/app.yml', 'redis:\n  db: 0\ntest:\n  redis:\n    db: 9'],
    ['config/test.yml', 'redis:\n  db: 9'],
    ['config/app.toml', '[redis]\n# slotwise-ignore database: that server stays\ndb = 3'],
  ])('is judged in %s', (name, text) => expectMarked(app({ [name]: text })));

  it('gives way to that of production', () =>
    expectMarked(app({ 'config/default.yml': 'redis:\n  db: 2', 'config/production.json': '{"redis": {"db": 0}}' })));

  it('is followed through wild-config, and is then reported once', () =>
    expectMarked({
      ...manifest({ ioredis: '5.4.1' }),
      'config/default.json': '{"redis": {"db": 3}}',
      'kv.js': `const Redis = require('ioredis'); const config = require('wild-config');
        new Redis(config.redis); // !error:database !error:standalone-client`,
    }));
});

describe('a queue', () => {
  const queues = (code: string) => ({
    ...manifest({ bullmq: '5.0.0' }),
    'kv.js': CLIENT,
    'a.ts': `import { Queue } from 'bullmq'; import { BullModule } from '@nestjs/bullmq'; import { kv } from './kv';\n${code}`,
  });

  it('makes its own client from options, or from none, though the code has another', () =>
    expectMarked(
      queues(`new Queue('{a}'); // !error:standalone-client
        new Queue('{b}', { connection: { connectionName: 'b', ...settings() } }); // !error:standalone-client
        new Queue('{c}', { connection: kv });`),
    ));

  it.each([
    "new Queue('mail', { connection: kv, prefix: process.env.PREFIX || 'bull' });",
    "new Queue('mail', { connection: kv, prefix: 'bull:' + (process.env.STAGE ?? 'live') });",
    "BullModule.forRoot({ connection: kv, prefix: process.env.PREFIX ?? 'bull' }); BullModule.registerQueue({ name: 'mail' });",
  ])('keeps a prefix that is a setting: %s', async (code) => {
    const [finding] = (await expectMarked(queues(`${code} // !error:untagged-queue`))).findings;
    expect(finding?.fix).toMatch(/add a colon and \{mail\} to any prefix that it is given now/);
    expect(finding?.proxy?.rules[0]).toMatch(/=bull:(live:)?\{"mail"\}:mail:<rest>$/);
  });

  it.each([`\`\${site()} mail\``, 'nameOf(1)'])(
    'gets a tag without a variable that the code lacks: %s',
    async (name) => {
      const { findings } = await expectMarked(
        queues(`new Queue(${name}, { connection: kv }); // !warning:untagged-queue`),
      );
      expect(findings[0]?.fix).toMatch(/listeners, make the queue's name in braces the prefix\.$/);
    },
  );
});

it.each([
  ['1.3.0-ioredis-07', "redis: kv, namespace: 'mail'", '!error:cross-slot-script'],
  ['1.3.0-ioredis-07', "redis: kv, namespace: '{mail}'", ''],
  ['1.4.0', "redis: kv, namespace: 'mail'", ''],
  ['^1.4.3', "redis: kv, namespace: 'mail'", ''],
  ['^1.4.3', "redis: 'redis://a'", '!error:standalone-client'],
])('knows ioredfour %s with %s', (ioredfour, options, mark) =>
  expectMarked({
    ...manifest({ ioredis: '5.4.1', ioredfour }),
    'kv.js': CLIENT,
    'a.js': `import Lock from 'ioredfour'; import { kv } from './kv.js'; new Lock({ ${options} }); // ${mark}
      export function next() {}`,
  }),
);
