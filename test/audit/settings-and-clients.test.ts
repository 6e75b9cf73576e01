import { expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { expectMarked, manifest, pom, project } from './project.js';

const placesOf = async (rule: string, files: Record<string, string>) =>
  (await audit([project(files)])).findings
    .filter((each) => each.rule === rule)
    .flatMap((each) => [each, ...(each.places ?? [])].map(({ file }) => `${each.severity} ${file}`));

it('reads files whose extensions are in upper case', () =>
  expectMarked({
    'pom.XML': pom('3.2.0')['pom.xml'],
    'application.PROPERTIES': '# !\nspring.redis.client-name=!error:property-prefix',
    'Names.JAVA': 'package p; class Names { static final String A = "a"; }',
    'A.JAVA': `package p; import org.springframework.data.redis.core.*; class A { StringRedisTemplate t;
      void f() { t.opsForZSet().unionAndStore(Names.A, "b", "c"); } } // !error:cross-slot-command`,
    'a.TS': "import Redis from 'ioredis'; export const kv = new Redis(); // !error:standalone-client",
    'b.ts': "import { kv } from './a'; kv.rename('a', 'b'); // !error:cross-slot-command",
  }));

it.each([
  ['"3"', 'error'],
  ["'3'", 'error'],
  ['3 # sessions', 'note'],
  ['"0"', undefined],
])('does not take the database %s for database 0 in silence', async (value, severity) => {
  const files = { ...pom('3.2.0'), 'application.properties': `spring.data.redis.database=${value}` };
  expect(await placesOf('database', files)).toEqual(severity ? [`${severity} application.properties`] : []);
});

it("judges each service's exported settings by themselves, with those that they share", async () => {
  const [host, nodes] = ['host: a', 'cluster.nodes: a:1'].map((line) => `spring.data.redis.${line}`);
  const alone = (files: object) => placesOf('standalone-client', { ...pom('3.2.0'), ...files });
  expect(await alone({ 'nacos/cart.yml': host, 'nacos/order.yml': nodes })).toEqual(['error nacos/cart.yml']);
  expect(await alone({ 'nacos/common.yml': host, 'nacos/order.yml': nodes })).toEqual(['error nacos/common.yml']);
  expect(await alone({ 'nacos/cart.yml': host, 'nacos/common.yml': nodes })).toEqual([]);
  expect(await alone({ 'nacos/cart.yml': host, 'nacos/cart-prod.yml': nodes })).toEqual([]);
  expect(await alone({ 'resources/cart.yml': host, 'resources/more.yml': nodes })).toEqual([]);
});

it('warns of several queues under one tag, unless a flow may need that', async () => {
  const sharing = (code: string) => placesOf('constant-hash-tag', { ...manifest({ bullmq: '5.0.0' }), 'a.ts': code });
  const queues = (names: string) =>
    `import * as bull from 'bullmq';\n${[...names].map((name) => `new bull.Queue('${name}', { prefix: '{q}' });`).join('\n')}`;
  expect(await sharing(queues('abc'))).toHaveLength(3);
  expect(await sharing(queues('aab'))).toEqual([]);
  expect(await sharing(`${queues('abc')} new bull.FlowProducer({ prefix: '{q}' });`)).toEqual([]);
  const nest = `import { BullModule } from '@nestjs/bullmq'; BullModule.forRoot({ prefix: '{q}' });
    BullModule.registerQueue({ name: 'a' }, { name: 'b' }, { name: 'c' });`;
  expect(await sharing(nest)).toEqual(['warning a.ts']);
});

it("takes Boot's version from the parent, and not from an old starter", async () => {
  const starter = '<artifactId>spring-boot-starter-redis</artifactId><version>1.4.1.RELEASE</version>';
  const files = {
    ...pom('3.2.0'),
    'common/pom.xml': `<project><parent><artifactId>app</artifactId></parent><artifactId>common</artifactId><dependencies><dependency>${starter}</dependency></dependencies></project>`,
    'common/application.yml': 'spring.data.redis.host: a',
  };
  expect(await placesOf('property-prefix', files)).toEqual([]);
});

it("finds the clients that Keyv's store and Nest's throttler make", () =>
  expectMarked({
    'a.ts': `import KeyvRedis, { createKeyv } from '@keyv/redis';
      import { ThrottlerStorageRedisService } from '@nest-lab/throttler-storage-redis';
      createKeyv(process.env.URL); // !error:standalone-client
      new KeyvRedis(client);
      new ThrottlerStorageRedisService({ host: 'a' }); // !error:standalone-client
      new ThrottlerStorageRedisService(cluster);`,
  }));

it.each([
  ['4.6.7', '!error:unsupported-call', '!error:unsupported-call'],
  ['5.0.0', '', '!error:per-node-reply'],
])('knows what the cluster client of node-redis %s does with ping and info', (redis, ping, info) =>
  expectMarked({
    ...manifest({ redis }),
    'a.ts': `import { createClient } from 'redis'; const kv = createClient(); // !error:standalone-client
      kv.ping(); // ${ping}
      kv.info('memory'); // ${info}`,
  }),
);

it.each([
  ['4.7.0', "keys('a*')", 'has no keys()'],
  ['4.7.0', 'dbSize()', 'has no dbSize()'],
  ['4.7.0', "sendCommand(undefined, true, ['KEYS', '*'])", 'to one node'],
  ['5.0.0', "keys('a*')", 'to one node'],
  ['5.0.0', 'scanIterator()', 'has no scanIterator()'],
  ['6.3.0', 'scanIterator()', 'has no scanIterator()'],
  ['6.4.0', 'scanIterator()', undefined],
])('knows what the cluster client of node-redis %s does with %s', async (redis, call, what) => {
  const code = `import { createCluster } from 'redis'; createCluster({}).${call};`;
  const { findings } = await audit([project({ ...manifest({ redis }), 'a.ts': code })]);
  expect(findings).toMatchObject(what ? [{ rule: 'single-node-command', message: expect.stringContaining(what) }] : []);
});

it('does not advise to send a command that sets a node up to one node', async () => {
  const code = "import { createCluster } from 'redis'; createCluster({}).sendCommand(['CLIENT', 'TRACKING', 'ON']);";
  const { findings } = await audit([project({ ...manifest({ redis: '5.0.0' }), 'a.ts': code })]);
  expect(findings).toMatchObject([{ fix: expect.stringContaining('to each of cluster.masters') }]);
});

it.each([
  ['alone', '', ''],
  [
    'beside ioredis',
    "import { Cluster } from 'ioredis'; export const other = new Cluster([]);",
    ' // !error:cross-slot-command',
  ],
])('judges slotwise/ioredis by what it does on a cluster: %s', (_, other, mark) =>
  expectMarked({
    'a.ts': `import Redis from 'slotwise/ioredis'; const kv = new Redis();
      kv.rename('a', 'b'); // !error:cross-slot-command
      kv.mget('c', 'd');${mark}`,
    'b.ts': other,
  }),
);

it('reads the count of keys in a script call of node-redis 3, also in one array', () =>
  expectMarked({
    ...manifest({ redis: '3.1.0' }),
    'a.js': `const kv = require('redis').createClient(); // !error:standalone-client
      const LUA = "for i = 1, #KEYS do redis.call('INCR', KEYS[i]) end";
      exports.one = (ids) => kv.eval([LUA, 1 + ids.length, 'all', ...ids.map((id) => 'a:' + id), 'x']); // !error:cross-slot-script
      exports.two = () => { const keys = ['{t}b', '{t}c']; return kv.eval(LUA, keys.length, ...keys, 'x'); };`,
  }));

it('promises of the proxy no raw command that it refuses or that is unknown, and advises no id for all nodes', async () => {
  const { findings } = await audit([
    project({
      ...manifest({ redis: '4.6.13' }),
      'a.js': `const kv = require('redis').createClient();
      kv.sendCommand(['CLIENT', 'TRACKING', 'ON', 'REDIRECT', String(await kv.clientId())]);`,
      'b.js': "require('redis').createClient().sendCommand(['GET', 'a']);",
      'c.js': "require('redis').createClient().sendCommand([process.argv[2], 'a']);",
    }),
  ]);
  const calls = findings.filter(({ rule }) => rule === 'unsupported-call');
  expect(calls.map(({ file, proxy }) => [file, proxy?.carries])).toEqual([
    ['a.js', 'no'],
    ['b.js', 'yes'],
    ['c.js', 'unknown'],
  ]);
  expect(calls[0]?.fix).not.toContain('one reply for all');
});
