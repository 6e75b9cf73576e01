import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { pom, project } from './project.js';

const JEDIS = 'package app; import java.util.*; import redis.clients.jedis.*;';
const SPRING = 'package app; import org.springframework.data.redis.core.*;';

const findings = async (files: Record<string, string>) => (await audit([project(files)])).findings;
const found = async (rule: string, files: Record<string, string>) =>
  (await findings(files)).filter((each) => each.rule === rule);

describe('a script that appends to an entry of KEYS', () => {
  const fixFor = async (lua: string) => {
    const [finding] = await found('undeclared-script-key', {
      'Badges.java': `${JEDIS} class Badges { JedisCluster jedis;
        void grant(List<String> ids) { jedis.eval("${lua}", List.of("badges:"), ids); } }`,
    });
    return finding?.fix;
  };

  it('is split by id if its caller knows the names', async () => {
    const fix = await fixFor("for _, id in ipairs(ARGV) do redis.call('SADD', KEYS[1] .. id, 'new') end");
    expect(fix).toMatch(/one call for each id.*Don't tag a fixed prefix/);
  });

  it('is told what a tag takes if it reads the names', async () => {
    const fix = await fixFor(
      "for _, id in ipairs(redis.call('SMEMBERS', KEYS[1])) do redis.call('DEL', KEYS[1] .. id) end",
    );
    expect(fix).toMatch(/If all the call's keys have an id in common.*Don't tag a fixed prefix/);
  });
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

  it('is replaced only if the library that is given it takes a cluster client', async () => {
    const files = {
      'Setup.java': `${JEDIS} import org.other.Index; class Setup {
        Index index() { JedisPooled pooled = new JedisPooled("a", 1); return Index.over(pooled, 3); } }`,
    };
    const own = { 'Index.java': 'package org.other; public class Index {}' };
    expect((await found('standalone-client', files))[0]?.fix).toMatch(/^Index is given this client, so it must take/);
    expect((await found('standalone-client', { ...files, ...own }))[0]?.fix).toMatch(/^Use one JedisCluster/);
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

it.each([
  ['redis.multi(); redis.delete("a"); redis.exec();', /^First replace each multi\(\)/],
  ['redis.delete("a");', /^Remove setEnableTransactionSupport/],
])('removes transaction support only after the calls that need it: %s', async (calls, fix) => {
  const all = await found('unsupported-call', {
    ...pom('3.2.0'),
    'Store.java': `${SPRING} class Store { StringRedisTemplate redis;
      void setUp() { redis.setEnableTransactionSupport(true); }
      void drop() { ${calls} } }`,
  });
  expect(all.find(({ line }) => line === 2)?.fix).toMatch(fix);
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
