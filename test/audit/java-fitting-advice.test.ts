import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { pom, project } from './project.js';

const JEDIS = 'package app; import java.util.*; import redis.clients.jedis.*;';
const SPRING = 'package app; import org.springframework.data.redis.core.*;';

const findings = async (files: Record<string, string>) => (await audit([project(files)])).findings;
const found = async (rule: string, files: Record<string, string>) =>
  (await findings(files)).filter((each) => each.rule === rule);

it.each([
  "for _, id in ipairs(ARGV) do redis.call('SADD', KEYS[1] .. id, 'new') end",
  "for _, id in ipairs(redis.call('SMEMBERS', KEYS[1])) do redis.call('DEL', KEYS[1] .. id) end",
])('says what a tag takes before it offers one to a script that appends to a fixed prefix: %s', async (lua) => {
  const [finding] = await found('undeclared-script-key', {
    'Badges.java': `${JEDIS} class Badges { JedisCluster jedis;
      void grant(List<String> ids) { jedis.eval("${lua}", List.of("badges:"), ids); } }`,
  });
  expect(finding?.fix).toMatch(/give them that tag\. One node must be able to hold and serve all the keys of a tag/);
  expect(finding?.fix).toMatch(/if the work need not be atomic, split the script/);
});

describe('a Jedis for one server', () => {
  const having = (members: string) => ({ 'Probe.java': `${JEDIS} class Probe { ${members} }` });

  it.each([
    'void check() { try (Jedis one = new Jedis("a", 1)) { one.ping(); } }',
    'void check() { Jedis one; one = new Jedis("a", 1); one.ping(); if (one != null) one.close(); }',
  ])('is no break if it only pings: %s', async (members) => {
    expect(await findings(having(members))).toMatchObject([{ rule: 'per-node-reply', severity: 'note' }]);
  });

  it.each([
    'void check() { Jedis one = new Jedis("a", 1); one.ping(); one.get("k"); }',
    'Jedis open() { Jedis one = new Jedis("a", 1); one.ping(); return one; }',
    'void open() { Jedis one = new Jedis("a", 1); one.ping(); Holder.keep(one); }',
    'Jedis one = new Jedis("a", 1); void check() { one.ping(); }',
  ])('is a break if it may do more: %s', async (members) => {
    expect(await found('standalone-client', having(members))).toMatchObject([{ severity: 'error' }]);
  });

  it('passes if it only asks for the state of the cluster', async () => {
    const check = 'String check() { try (Jedis one = new Jedis("a", 1)) { return one.clusterInfo(); } }';
    expect(await findings(having(check))).toEqual([]);
  });

  it('is not replaced if a library is given it', async () => {
    const files = {
      'Setup.java': `${JEDIS} import org.other.Index; class Setup {
        Index index() { JedisPooled pooled = new JedisPooled("a", 1); return Index.over(pooled, 3); } }`,
    };
    const own = { 'Index.java': 'package org.other; public class Index {}' };
    expect((await found('standalone-client', files))[0]?.fix).toMatch(/^Index is given this client(?!.*JedisCluster)/);
    expect((await found('standalone-client', { ...files, ...own }))[0]?.fix).toMatch(/use one JedisCluster/);
  });
});

it("gives a customizer for Redisson's reads that leaves one server alone, and accepts it", async () => {
  const files = {
    ...pom('3.2.0', 'redisson-spring-boot-starter'),
    'application.properties': 'spring.data.redis.cluster.nodes=a:1',
  };
  const [finding] = await found('replica-reads', files);
  const [lambda] = /config -> \{.*\}/.exec(finding?.fix ?? '') ?? [];
  expect(lambda).toContain('if (config.isClusterConfig())');
  const bean = `import org.redisson.spring.starter.RedissonAutoConfigurationCustomizer;
    class Reads { @Bean RedissonAutoConfigurationCustomizer reads() { return ${lambda}; } }`;
  expect(await found('replica-reads', { ...files, 'Reads.java': bean })).toEqual([]);
});

it('gives no customizer to a starter that has none', async () => {
  const build = pom('2.3.12', 'redisson-spring-boot-starter')['pom.xml'].replace(
    /redisson-spring-boot-starter<\/artifactId>/,
    '$&<version>3.11.0</version>',
  );
  const [finding] = await found('replica-reads', {
    'pom.xml': build,
    'application.properties': 'spring.redis.cluster.nodes=a:1',
  });
  expect(finding?.fix).toMatch(/^(?!.*Customizer).*readMode: MASTER/);
});

it('removes transaction support only if no call needs it', async () => {
  const all = await found('unsupported-call', {
    ...pom('3.2.0'),
    'Store.java': `${SPRING} class Store { StringRedisTemplate redis;
      void setUp() { redis.setEnableTransactionSupport(true); }
      void drop() { redis.multi(); redis.delete("a"); redis.exec(); } }`,
  });
  expect(all.find(({ line }) => line === 2)?.fix).toMatch(
    /If no multi\(\) outside .*, remove setEnableTransactionSupport/,
  );
});

it.each([
  ['redis.watch("a"); redis.delete("a");', /If no MULTI follows it on its connection, remove it/],
  ['redis.watch("a"); redis.multi(); redis.delete("a"); redis.exec();', /^(?!.*remove).*into one Lua script/s],
])('sends a WATCH to a script only with its transaction: %s', async (calls, fix) => {
  const store = `${SPRING} class Store { StringRedisTemplate redis; void drop() { ${calls} } }`;
  expect(await findings({ ...pom('3.2.0'), 'Store.java': store })).toMatchObject([{ fix: expect.stringMatching(fix) }]);
});

it.each([
  ['@Data', ''],
  ['', 'void setShelf(int shelf) { this.shelf = shelf; }'],
])('does not take one value of a field with a setter for its only one: %s%s', async (annotation, setter) => {
  const [finding] = await found('cross-slot-command', {
    'Box.java': `package app; ${annotation} class Box { long id; int shelf; ${setter}
      int getShelf() { return shelf; } void toFront() { this.shelf = 0; } }`,
    'Boxes.java': `${JEDIS} class Boxes { JedisCluster jedis;
      void move(Box box) { jedis.rename("box:" + box.id + ":" + box.getShelf(), "moved:" + box.id); } }`,
  });
  expect(finding?.keys).toContain('box:<id>:<shelf>');
});

it("names the pool's wait as Spring Boot 1 reads it, and accepts that", async () => {
  const having = (more: string) => ({
    ...pom('1.5.22.RELEASE'),
    'application.properties': `spring.redis.host=a\n${more}`,
  });
  expect((await found('connection-pool', having('')))[0]?.fix).toContain('spring.redis.pool.max-wait: 2000');
  expect(await found('connection-pool', having('spring.redis.pool.max-wait=2000'))).toEqual([]);
});
