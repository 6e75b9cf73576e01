// Each driver's own way to pass keys, patterns and databases.
import { expect, it } from 'vitest';
import { expectMarked, manifest, pom } from './project.js';

const CROSSES = '// !error:cross-slot-command';
const MAY_CROSS = '// !warning:cross-slot-command';
const DATABASE = '// !error:database';

function inNode(dependency: Record<string, string>, client: string, calls: string) {
  const code = calls.split('\n').map((call, at) => `exports.f${at} = (job) => kv.${call.trim()}`);
  return expectMarked({ ...manifest(dependency), 'a.js': [client, ...code].join('\n') });
}

function inJava(artifact: string, imports: string, type: string, calls: string) {
  const code = calls.split('\n').map((call, at) => `public void f${at}() { kv.${call.trim().replace(';', '; }')}`);
  const start = `import java.util.*; ${imports} class A { ${type} kv;`;
  return expectMarked({ ...pom('3.3.0', artifact), 'A.java': [start, ...code, '}'].join('\n') });
}

const IN_WIRE_ORDER = `sort(['ids', 'by', 'user:*->age']); ${CROSSES}
  sort('ids', 'STORE', 'sorted'); ${CROSSES}
  sort('{' + job.id + '}ids', 'GET', '{' + job.id + '}name:*'); // !warning:sort-pattern
  sort('ids', 'BY', job.order); // !note:unresolved-call
  sort('ids', 'BY', 'nosort', 'LIMIT', job.from, 10);
  georadius('a', 1, 2, 3, 'km', 'STORE', 'b'); ${CROSSES}
  xread('BLOCK', 0, 'STREAMS', 'a', 'b', '0', '0'); ${CROSSES}
  xread('STREAMS', 'a', '0');
  xread(...job.words); ${MAY_CROSS}
  rename(['a', 'b']); ${CROSSES}
  copy('{a}1', '{a}2', 'DB', 2); ${DATABASE}
  copy('{a}1', '{a}2', 'DB', 0);
  swapdb(1, 0); ${DATABASE}
  wait(1, 100); // !error:per-node-reply`;

it("reads ioredis's arguments", async () => {
  const client = "const kv = new (require('ioredis').Cluster)([]);";
  const { findings } = await inNode({ ioredis: '5.4.1' }, client, IN_WIRE_ORDER);
  expect(findings[0]).toMatchObject({ fix: expect.stringContaining('Redis 7.0 refuses'), proxy: { carries: 'no' } });
  expect(findings.filter(({ rule }) => rule === 'database').map(({ proxy }) => proxy?.carries)).toEqual([
    'unknown',
    'unknown',
  ]);
});

it("reads node-redis 3's likewise", () =>
  inNode({ redis: '3.1.2' }, "const kv = require('redis').createClient(); // !error:standalone-client", IN_WIRE_ORDER));

it("reads node-redis 4's objects and further methods", () =>
  inNode(
    { redis: '4.7.0' },
    "const kv = require('redis').createCluster({});",
    `sort('ids', { GET: ['#', 'name:*'] }); ${CROSSES}
    sortRo('ids', { BY: 'age:*' }); ${CROSSES}
    sortStore('a', 'b'); ${CROSSES}
    geoRadiusStore('a', job.place, 3, 'km', 'b'); ${CROSSES}
    lcsLen('a', 'b'); ${CROSSES}
    zInterStore('a', { key: 'b', weight: 2 }); ${CROSSES}
    mSetEx({ a: 1, b: 2 }, {}); ${CROSSES}
    copy('{a}1', '{a}2', { destinationDb: 2 }); ${DATABASE}
    xRead(job.streams, { BLOCK: 0 }); ${MAY_CROSS}
    xReadGroup(job.group, job.name, job.streams, job.options); ${MAY_CROSS}
    xReadGroup(job.group, job.name, { key: 'a', id: '>' }, job.options);`,
  ));

it("does not take a module's command for one that the proxy splits", async () => {
  const client = "const kv = require('redis').createCluster({});";
  const { findings } = await inNode({ redis: '4.7.0' }, client, `json.mGet(['a', 'b'], '$'); ${CROSSES}`);
  expect(findings[0]?.proxy?.carries).toBe('no');
});

it("reads GLIDE's", () =>
  inNode(
    { '@valkey/valkey-glide': '2.0.0' },
    "const kv = require('@valkey/valkey-glide').GlideClusterClient.createClient({});",
    `sortReadOnly('ids', { getPatterns: ['name:*'] }); ${CROSSES}
    zunionstore('{a}sum', [['{a}1', 1], ['{a}2', 2]]);
    zunionstore('sum', [['a', 1]]); ${CROSSES}`,
  ));

it("reads Jedis's", () =>
  inJava(
    'jedis',
    'import redis.clients.jedis.*;',
    'JedisCluster',
    `xreadAsMap(null, Map.of("a", first, "b", first)); ${CROSSES}
    xread(1, 0L, new AbstractMap.SimpleEntry<>("a", first), Map.entry("b", first)); ${CROSSES}
    xread(1, 0L, Map.entry(name, first));
    geosearchStoreStoreDist("a", "b", null); ${CROSSES}
    jsonMGet("a", "b"); ${CROSSES}
    copy("{a}1", "{a}2", 2, true); ${DATABASE}
    copy("{a}1", "{a}2", true);`,
  ));

it("reads Lettuce's", () =>
  inJava(
    'lettuce-core',
    'import io.lettuce.core.*; import io.lettuce.core.cluster.api.sync.*;',
    'RedisAdvancedClusterCommands<String, String>',
    `zrevrangestorebylex("a", "b", null, null); ${CROSSES}
    bitopDiff("a", "b"); ${CROSSES}
    copy("{a}1", "{a}2", CopyArgs.Builder.destinationDb(2)); ${DATABASE}`,
  ));
