import { expect, it } from 'vitest';
import { RenamePlan } from '../../src/protocol/plan/plan.js';
import { audit } from '../../src/tools/audit/audit.js';
import { expectMarked, manifest, pom, project } from './project.js';

const using = (imported: string, body: string) => ({ 'A.java': `import ${imported}.*;\n${body}\n` });
const JEDIS = { 'application.properties': 'spring.data.redis.client-type=jedis' };
const SESSION = 'org.springframework.session.data.redis';
const INDEXED = '@EnableRedisIndexedHttpSession class A {}';
const TOKENS = (mark: string) =>
  using('org.springframework.security.oauth2.provider.token', `class A { Object s = new RedisTokenStore(f); } ${mark}`);
const settings = (...lines: string[]) => ({ 'application.properties': lines.join('\n') });
/** In a properties file a comment can't follow a value, so the mark is part of it. */
const STANDALONE = '!error:standalone-client';

it.each<[string, Record<string, string>]>([
  ['indexed sessions', using(SESSION, `${INDEXED} // !error:keyspace-events`)],
  ['indexed sessions over Redisson', { ...using(SESSION, INDEXED), ...pom('3.2.0', 'redisson-spring-boot-starter') }],
  ['indexed sessions in a comment', using(SESSION, `// ${INDEXED}`)],
  ['indexed sessions by a property', settings('spring.session.redis.repository-type=indexed !error:keyspace-events')],
  ['plain sessions', using(SESSION, '@EnableRedisHttpSession class A {}')],
  [
    'the sessions of Boot 2',
    { ...pom('2.7.0'), ...using(SESSION, '@EnableRedisHttpSession class A {} // !note:keyspace-events') },
  ],
  [
    'the sessions of Boot 2 with a listener',
    {
      'pom.xml': pom('2.7.0', 'spring-session-data-redis')['pom.xml'].replace(
        '<parent>',
        '<!-- !error:keyspace-events -->$&',
      ),
      ...using(SESSION, 'class A { void on(SessionExpiredEvent e) {} }'),
    },
  ],
  ['a token store over Lettuce', TOKENS('')],
  ['a token store over Jedis', { ...JEDIS, ...TOKENS('// !error:unsupported-call') }],
  [
    'a metadata store behind a file filter',
    using(
      'org.springframework.integration.redis.metadata',
      'class A { Object f = new SftpPersistentAcceptOnceFileListFilter(new RedisMetadataStore(c), ""); } // !error:unsupported-call',
    ),
  ],
  ["Shiro's manager", using('org.crazycake.shiro', `class A { Object m = new RedisManager(); } // ${STANDALONE}`)],
  [
    "Shiro's choice of managers",
    using('org.crazycake.shiro', 'class A { Object m = many ? new RedisClusterManager() : new RedisManager(); }'),
  ],
  ["Sa-Token's own server", settings(`sa-token.alone-redis.host=a ${STANDALONE}`)],
  ["Sa-Token's own cluster", settings('sa-token.alone-redis.host=a', 'sa-token.alone-redis.pattern=cluster')],
  ['JetCache on Jedis', settings('jetcache.remote.default.type=redis', `jetcache.remote.default.host=a ${STANDALONE}`)],
  ['JetCache on Lettuce', settings(`jetcache.remote.default.uri=redis://a ${STANDALONE}`)],
  [
    'JetCache on a cluster',
    settings('jetcache.remote.default.uri[0]=redis://a', 'jetcache.remote.default.mode=Cluster'),
  ],
  ['Quarkus', settings(`quarkus.redis.hosts=redis://a ${STANDALONE}`)],
  ['Quarkus on a cluster', settings('quarkus.redis.hosts=redis://a', 'quarkus.redis.client-type=cluster')],
  ['Micronaut', { ...using('io.micronaut.runtime', 'class A {}'), ...settings(`redis.uri=redis://a ${STANDALONE}`) }],
  ["an application's own redis.uri", settings('redis.uri=redis://a')],
  [
    'Vert.x',
    using(
      'io.vertx.redis.client',
      `class A { Object r = Redis.createClient(vertx, url); } // ${STANDALONE} !note:unresolved-call`,
    ),
  ],
  ['Hutool', using('cn.hutool.db.nosql.redis', `class A { Object r = RedisDS.create(); } // ${STANDALONE}`)],
  [
    "MyBatis's cache",
    using(
      'org.mybatis.caches.redis',
      `@CacheNamespace(implementation = RedisCache.class) interface A {} // ${STANDALONE}`,
    ),
  ],
  ['ShedLock and Bucket4j', pom('3.2.0', 'shedlock-provider-redis-spring', 'bucket4j_jdk17-redis-common')],
  ['that J2Cache uses Redis', { 'pom.xml': `${pom('3.2.0', 'j2cache-core')['pom.xml']} <!-- !note:unread-file -->` }],
  [
    "Redisson's wait on several queues",
    using('org.redisson.api', 'class A { void f() { q.pollFromAny(1, unit, "b"); } } // !warning:split-command'),
  ],
  [
    'a cache with a tag in its name',
    using(
      'org.springframework.cache.annotation',
      `class A { static final String HOT = "{product}";
        @Cacheable(cacheNames = { "a", HOT }) Object f(long id) { return null; } // !warning:constant-hash-tag
        @Cacheable("{product}") Object g(long id) { return null; } // !warning:constant-hash-tag
        @Cacheable("user") Object h(long id) { return null; } }`,
    ),
  ],
])('knows %s', (_, files) => expectMarked({ ...pom('3.2.0'), ...files }));

it.each([
  `import Bee from 'bee-queue'; // ${STANDALONE}`,
  `import kue from 'kue';\nkue.createQueue(); // ${STANDALONE}`,
  "import kue from 'kue'; kue.createQueue({ redis: { createClientFactory: () => kv } }); // !error:untagged-queue",
  "import kue from 'kue'; kue.createQueue({ prefix: '{q}', redis: { createClientFactory: () => kv } });",
  "import Bottleneck from 'bottleneck'; new Bottleneck({ id: 'mail', datastore: 'ioredis' }); // !error:cross-slot-script",
  "import Bottleneck from 'bottleneck'; new Bottleneck({ id: '{mail}', datastore: 'ioredis', clusterNodes });",
  "import Bottleneck from 'bottleneck'; new Bottleneck({ maxConcurrent: 1 });",
  `import { RedisModule } from '@nestjs-modules/ioredis'; RedisModule.forRoot({ type: 'single' }); // ${STANDALONE}`,
  "import { RedisModule } from '@nestjs-modules/ioredis'; RedisModule.forRoot({ type: 'cluster', nodes });",
  `import { RedisModule } from 'nestjs-redis'; RedisModule.register({ url }); // ${STANDALONE}`,
  `export const plugin = { enable: true, package: 'egg-redis' }; // ${STANDALONE}`,
  "export const plugin = { package: 'egg-redis' }, settings = { client: { cluster: true, nodes: [] } };",
  `import * as plugin from '@midwayjs/redis'; // ${STANDALONE}`,
  `app.register(require('@fastify/redis'), { host: 'a' }); // ${STANDALONE}`,
  "app.register(require('@fastify/redis'), { client: kv });",
  `import makeStore from 'koa-redis'; makeStore({ host: 'a' }); // ${STANDALONE}`,
  "import makeStore from 'koa-redis'; makeStore({ client: kv });",
  `import RedisStore from 'connect-redis'; new RedisStore({ host: 'a' }); // ${STANDALONE}`,
  `import { DataSource } from 'typeorm'; new DataSource({ cache: { type: 'ioredis' } }); // ${STANDALONE}`,
  "import { DataSource } from 'typeorm'; new DataSource({ cache: { type: 'ioredis/cluster' } });",
  "import { Transport } from '@nestjs/microservices'; listen(Transport.REDIS); // !warning:standalone-client",
  `import { RedisCache } from 'apollo-server-cache-redis'; new RedisCache({ host: 'a' }); // ${STANDALONE}`,
  "import { BaseRedisCache } from 'apollo-server-cache-redis'; new BaseRedisCache({ client: kv }); // !error:cross-slot-command",
  `import { defineConfig } from '@adonisjs/redis'; defineConfig({ connections: { main: { host } } }); // ${STANDALONE}`,
  "import { defineConfig } from '@adonisjs/redis'; defineConfig({ connections: { main: { clusters: [] } } });",
  `import { Engine } from '@hapi/catbox-redis'; new Engine({ host: 'a' }); // ${STANDALONE}`,
  "import { Engine } from '@hapi/catbox-redis'; new Engine({ client: kv });",
  `import { Redis } from '@hocuspocus/extension-redis'; new Redis({ host: 'a' }); // ${STANDALONE} !note:unresolved-call`,
  "import { Redis } from '@hocuspocus/extension-redis'; new Redis({ redis: kv }); // !note:unresolved-call",
  `import Store from 'express-brute-redis'; new Store({ host: 'a' }); // ${STANDALONE}`,
  "import { Redlock } from '@sesamecare-oss/redlock'; new Redlock([kv]).acquire(['a', 'b'], 9); // !error:cross-slot-command",
  "import { Mutex } from 'redis-semaphore'; new Mutex(kv, 'a');",
  `import Bull from 'bull'; new Bull('{mail}', process.env.REDIS_URL); // ${STANDALONE}`,
  "import { Queue } from 'node-resque'; new Queue({ connection: { redis: kv } }); // !error:untagged-queue",
  "import { Queue } from 'node-resque'; new Queue({ connection: { redis: kv, namespace: '{r}' } });",
  `import adapter from 'socket.io-redis';\nio.adapter(adapter({ host: 'a' })); // ${STANDALONE}`,
  "import { createAdapter } from '@socket.io/redis-streams-adapter'; createAdapter(kv);",
  "import { Jobs } from 'some-jobs'; new Jobs({ redis: kv }); // !note:unresolved-call",
  `import { FlowProducer } from 'bullmq'; const flows = new FlowProducer();
    flows.addBulk([{ queueName: '{a}' }, { queueName: '{b}' }]); // !error:untagged-queue
    flows.addBulk([{ queueName: '{a}1' }, { queueName: '{a}2' }]);`,
])('knows %s', (source) =>
  expectMarked({
    ...manifest({ ioredis: '5.4.0' }),
    'a.ts': `import { Cluster } from 'ioredis'; const kv = new Cluster([]);\n${source}`,
  }),
);

const KEYV_4 = { keyv: '4.5.4', '@keyv/redis': '2.8.5' };
const MOLECULER = { moleculer: '0.14.36' };

it.each<[string, Record<string, string>]>([
  [`new Keyv(endpoint); // ${STANDALONE}`, KEYV_4],
  [`new Keyv<string>({ uri: process.env.CACHE, ttl }); // ${STANDALONE}`, KEYV_4],
  ["new Keyv(); new Keyv({ store }); new Keyv(keyvRedis); new Keyv('sqlite://a'); new Keyv(mongoUrl);", KEYV_4],
  [`import KeyvValkey from '@keyv/valkey'; new KeyvValkey('redis://a'); // ${STANDALONE}`, {}],
  ['new Keyv(url);', { keyv: '4.5.4' }],
  ['new KeyvRedis(client); // !error:cross-slot-transaction', KEYV_4],
  ['new KeyvRedis(client, { useRedisSets: false });', KEYV_4],
  ['new KeyvRedis(client);', { '@keyv/redis': '5.1.0' }],
  [`exports.cacher = process.env.CACHER || 'redis://a'; // ${STANDALONE}`, MOLECULER],
  [`module.exports = { cacher: { type: 'Redis' } }; // ${STANDALONE}`, MOLECULER],
  ["module.exports = { cacher: { type: 'Redis', options: { cluster: { nodes } } } };", MOLECULER],
  ["module.exports = { transporter: 'Redis' }; // !warning:standalone-client", MOLECULER],
  ["module.exports = { cacher: 'Memory', transporter: null, // 'Redis'\n};", MOLECULER],
  ["module.exports = { registry: { discoverer: 'redis://a' } }; // !error:single-node-command", MOLECULER],
  [`export default { nitro: { storage: { cache: { driver: 'redis' } } } }; // ${STANDALONE}`, { nuxt: '3.0.0' }],
])('knows by the dependencies %s', (source, dependencies) =>
  expectMarked({ ...manifest(dependencies), 'a.ts': source }),
);

it("compares a cache's names with the plan", async () => {
  const cached = using(
    'org.springframework.cache.annotation',
    'class A { @Cacheable("user") Object f() { return 1; } }',
  );
  const plan = new RenamePlan(['user::<id>=shop:user::<id>']);
  const result = await audit([project({ ...pom('3.2.0'), ...cached })], { plan });
  expect(result.plan?.oldNames).toMatchObject([{ line: 2, name: 'user::<key>', planned: 'shop:user::<key>' }]);
});
