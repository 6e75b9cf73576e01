// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the fixtures are source code
import { expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { project } from './project.js';

const JEDIS = '<groupId>redis.clients</groupId><artifactId>jedis</artifactId>';
const dependency = (more = '') => `<dependencies><dependency>${JEDIS}${more}</dependency></dependencies>`;
const pom = (...parts: string[]) => `<project><artifactId>app</artifactId>${parts.join('')}</project>`;
const managed = `<dependencyManagement>${dependency('<version>3.10.0</version>')}</dependencyManagement>`;
const gradle = (text: string) => ({ 'build.gradle': text });
const catalog = (text: string) => ({
  ...gradle('dependencies { implementation libs.client }'),
  'gradle/libs.versions.toml': `[versions]\nkv = "3.10.0"\n[libraries]\nclient = { ${text} }`,
});

it.each<[string, Record<string, string>]>([
  ['dependencyManagement', { 'pom.xml': pom(managed, dependency()) }],
  [
    'a property that names another',
    {
      'pom.xml': pom(
        '<properties><kv>${base}</kv><base>3.10.0</base></properties>',
        dependency('<version>${kv}</version>'),
      ),
    },
  ],
  ['a range', { 'pom.xml': pom(dependency('<version>[3.10.0,4.0)</version>')) }],
  ['a map', gradle("dependencies { implementation group: 'redis.clients', name: 'jedis', version: '3.10.0' }")],
  ['named arguments', gradle('implementation(group = "redis.clients", name = "jedis", version = "3.10.0")')],
  ['a nested variable', gradle('ext.versions = [kv: "3.10.0"]\nimplementation "redis.clients:jedis:${versions.kv}"')],
  ['a typed variable', gradle('val kv: String = "3.10.0"\nimplementation("redis.clients:jedis:$kv")')],
  [
    'gradle.properties',
    { ...gradle(`implementation("redis.clients:jedis:\${property("kv")}")`), 'gradle.properties': 'kv=3.10.0' },
  ],
  ['a constraint', gradle("constraints { api 'redis.clients:jedis:3.10.0' }\nimplementation 'redis.clients:jedis'")],
  ['a strict version', gradle("implementation 'redis.clients:jedis:3.10.0!!'")],
  ['a catalog', catalog('module = "redis.clients:jedis", version.ref = "kv"')],
  ['a catalog with a name', catalog('group = "redis.clients", name = "jedis", version = "3.10.0"')],
])("reads Jedis's version from %s", async (_, files) => {
  const code = `import redis.clients.jedis.*;
    class A { JedisCluster cluster; void f(Jedis jedis) { Pipeline p = jedis.pipelined(); p.get("a"); p.sync(); } }`;
  const { findings } = await audit([project({ ...files, 'A.java': code })]);
  expect(findings).toMatchObject([
    { rule: 'unsupported-call', fix: expect.stringMatching(/upgrade Jedis 3\.10\.0 to/) },
  ]);
});

it.each([
  ['>= 6.2', 'node-redis'],
  ['npm:@acme/redis2@6.2.0', 'node-redis'],
  ['^6.2.0 || ^4.6.0', 'node-redis-old'],
  ['github:redis/node-redis#7f3a1c2', 'node-redis-old'],
  ['latest', 'node-redis-old'],
])('takes the least version of node-redis that %s allows, and an unknown one for old', async (range, driver) => {
  const root = project({
    'package.json': JSON.stringify({ dependencies: { redis: range } }),
    'a.js': "import { createCluster } from 'redis'; createCluster({}).get('a');",
  });
  expect((await audit([root])).summary.driverIds).toEqual([driver]);
});
