import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { masked } from '../../src/tools/shared/secrets/mask.js';
import { expectMarked, manifest, pom, project } from './project.js';

const CLIENT = "import Redis from 'ioredis'; const redis = new Redis.Cluster([]);";
const node = (code: string) => ({ ...manifest({ ioredis: '5.4.0' }), 'a.js': `${CLIENT}\n${code}` });
const java = (members: string, imports = '') => ({
  ...pom('3.5.0'),
  'src/Shop.java': `import org.springframework.data.redis.core.StringRedisTemplate;
    import org.springframework.data.redis.core.script.RedisScript; ${imports}
    class Shop { StringRedisTemplate redis;
    static final RedisScript<Long> DROP = RedisScript.of("for _, k in ipairs(KEYS) do redis.call('DEL', k) end");
    ${members} }`,
});
const proxyOf = async (files: Record<string, string>) => (await audit([project(files)])).findings[0]?.proxy;

describe('a call that is known only by its name', () => {
  it('is not taken to give back its argument, or to ignore it', () =>
    expectMarked(
      node(`import util from 'node:util';
      export const a = (days) => redis.mget(days.map((d) => 'hits:' + moment(d).format('X'))); // !error:cross-slot-command
      export const b = (days) => redis.mget(days.map((d) => 'hits:' + d.format('%Y-%m-%d'))); // !error:cross-slot-command
      export const c = (ids, codec) => redis.mget(ids.map((id) => 'u:' + codec.build(id))); // !error:cross-slot-command
      export const d = (ids) => redis.mget(ids.map((id) => 'u:' + id.toString(36))); // !error:cross-slot-command
      export const e = (ids) => redis.mget(ids.map((id) => 'u:' + id.compact(2))); // !error:cross-slot-command
      export const f = (ids) => redis.mget(ids.map((id) => 'u:' + util.format('n', id))); // !error:cross-slot-command
      export const g = (u, ids) => redis.mget(ids.map((id) => util.format('u:{%s}:%d', u, id)));`),
    ));

  it("keeps a date in Java's format a variable", () =>
    expectMarked(
      java(`void a(List<LocalDate> days) {
        redis.execute(DROP, days.stream().map(d -> String.format("hits:%tF", d)).toList()); } // !error:cross-slot-script
      `),
    ));
});

describe("the proxy's rules", () => {
  const both = (start: string) =>
    node(
      `export const f = (userId, a, b) => redis.eval("return redis.call('RENAME', KEYS[1], KEYS[2])", 2, \`x:${start}:\${userId}\`, \`y:\${userId}\`);`,
    );

  it('have a part for a formatted date', async () =>
    expect((await proxyOf(both(`\${dayjs().format('YYYY-MM')}`)))?.rules[0]).toMatch(/^x:<\w+>:<userId>=/));

  it('are not given if a part would be masked', async () =>
    expect(await proxyOf(both('9f86d081884c7d659a2feaa0c55ad015'))).toMatchObject({ carries: 'unknown', rules: [] }));

  it('are not given if some ways through the code are not listed', async () =>
    expect(await proxyOf(both(`\${a ? 'p' : 'q'}:\${b ? 'r' : 's'}`))).toMatchObject({
      carries: 'unknown',
      rules: [],
    }));

  it('cover each record that a function may return', async () => {
    const proxy = await proxyOf(
      java(`record Pair(String free, String held) {}
      Pair pair(long sku, int part) {
        if (part < 1) return new Pair("free:" + sku, "held:" + sku);
        return new Pair("free:" + sku + ":part:" + part, "held:" + sku + ":part:" + part);
      }
      void hold(long sku, int part) { Pair p = pair(sku, part); redis.execute(DROP, List.of(p.free(), p.held())); }`),
    );
    expect(proxy?.rules).toHaveLength(4);
  });
});

it('masks the strings, numbers and comments of an excerpt, and not its names', () => {
  const shown = (code: string, file = 'A.java') => masked({ file, code }).code;
  for (const code of ['redisUtil.zsetXqzvKw(key)', 'Arrays.asList(srcZqxKvwj, tgtZqxKvwj)']) {
    expect(masked(code)).toContain('***');
    expect(shown(code)).toBe(code);
  }
  const secret = 'qZxKvWjPzQxJ';
  for (const code of ['f("a, #, b")', "f('a (#)", 'f(a /* #, */)', 'f(`a #.`)', 'f(""" " #, """)', 'f(#, "#")'])
    expect(shown(code.replaceAll('#', secret))).not.toContain(secret);
  expect(shown(`nodes: a, ${secret}, b`, 'application.yml')).not.toContain(secret);
  expect(shown('f(4111111111111111123L)')).toContain('***');
});

it('takes keys that are grouped by their own slot as safe, and nothing that is made from them', () =>
  expectMarked(
    java(
      `void a(List<String> keys) {
        var groups = keys.stream().collect(Collectors.groupingBy(k -> ClusterSlotHashUtil.calculateSlot(k.getBytes(UTF_8))));
        List<String> all = new ArrayList<>();
        for (List<String> group : groups.values()) {
          redis.execute(DROP, group);
          redis.execute(DROP, group.stream().map(k -> k + ":old").toList()); // !note:unresolved-call
          all.addAll(group);
        }
        redis.execute(DROP, all); // !note:unresolved-call
      }
      void b(List<String> keys) {
        keys.stream().collect(Collectors.groupingBy(SlotHash::getSlot)).forEach((slot, group) -> redis.execute(DROP, group));
      }
      void c(List<String> keys) {
        var groups = keys.stream().collect(Collectors.groupingBy(k -> ClusterSlotHashUtil.calculateSlot(k) % 4));
        for (List<String> group : groups.values()) redis.execute(DROP, group); // !note:unresolved-call
      }`,
      'import org.springframework.data.redis.connection.ClusterSlotHashUtil; import io.lettuce.core.cluster.SlotHash;',
    ),
  ));

it("knows the key of a module's command", () =>
  expectMarked({
    'a.lua': `redis.call('BF.ADD', KEYS[1], ARGV[1])
      redis.call('R.SETBIT', KEYS[1], 1, 1)
      redis.call('bf.exists', 'seen', ARGV[1]) -- !error:undeclared-script-key
      redis.call('CMS.MERGE', KEYS[1], 1, ARGV[1]) -- !note:unresolved-script`,
  }));

it.each(["__dirname + '/lib/store.js'", "path.join(__dirname, 'lib', 'store')", `\`\${__dirname}/lib/store\``])(
  'follows require(%s)',
  (path) =>
    expectMarked({
      'lib/store.js': `const Redis = require('ioredis'); const c = new Redis.Cluster([]);
        exports.dropAll = (keys) => c.del(...keys); // !error:cross-slot-command`,
      'users.js': `const store = require(${path});
        exports.f = (ids) => store.dropAll(ids.map((id) => 'u:' + id)); // !error:cross-slot-command`,
    }),
);

it("says what ioredis's Cluster does with scanStream and info", async () => {
  const { findings } = await expectMarked(
    node(`export const a = () => redis.scanStream(); // !error:single-node-command
    export const b = () => redis.info('memory'); // !error:per-node-reply`),
  );
  expect(findings[0]?.message).toContain('TypeError');
  await expectMarked(node("export const version = () => redis.info('server');"));
});

describe('an object that is filled after it was made', () => {
  it("may hold another key in each turn, through Java's setters and Lombok's", () =>
    expectMarked(
      java(`static class Row { String id; void setId(String id) { this.id = id; } String getId() { return id; } }
      @lombok.Data static class Dto { private String id; }
      void a(List<String> ids) { List<String> keys = new ArrayList<>();
        for (String id : ids) { Row r = new Row(); r.setId(id); keys.add("a:" + r.getId()); }
        redis.execute(DROP, keys); } // !error:cross-slot-script
      void b(List<String> ids) { List<String> keys = new ArrayList<>(); Dto d = new Dto();
        for (String id : ids) { d.setId(id); keys.add("b:" + d.getId()); }
        redis.execute(DROP, keys); } // !error:cross-slot-script
      void c(String user, List<String> ids) { List<String> keys = new ArrayList<>();
        for (String id : ids) { Row r = new Row(); r.setId(user); keys.add("c:{" + r.getId() + "}:" + id); }
        redis.execute(DROP, keys); }`),
    ));

  it('may do so in JavaScript', () =>
    expectMarked(
      node(`class Row { fill(id) { this.id = id; } }
      export const a = (ids) => redis.del(ids.map((id) => { const r = new Row(); r.fill(id); return 'a:' + r.id; })); // !error:cross-slot-command`),
    ));
});

describe('advice', () => {
  const fixOf = async (files: Record<string, string>) => (await audit([project(files)])).findings[0]?.fix;

  it('names every key that needs the tag', async () => {
    const deletes = [...'abcdef'].map((letter) => `.del('room:${letter}')`).join('');
    expect(await fixOf(node(`export const f = () => redis.multi()${deletes}.exec();`))).toContain('{room}:f');
  });

  it('does not make an owner of many keys the tag', async () => {
    const code = `export const f = (queueName, priority) => redis.rename('wait:' + queueName + priority, 'busy:' + queueName);`;
    expect(await fixOf(node(code))).toMatch(/^[^{]*No tag is suggested[^{]*$/);
  });

  it('knows that Jedis 3 has no pipeline on a cluster', async () => {
    const dependency =
      '<dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>3.8.0</version></dependency>';
    const files = {
      'pom.xml': `<project><dependencies>${dependency}</dependencies></project>`,
      'A.java': `import redis.clients.jedis.*;
        class A { void f(Jedis j, String id) { Pipeline p = j.pipelined(); p.set("a:" + id, "1"); p.sync(); } }`,
    };
    expect(await fixOf(files)).toMatch(/upgrade Jedis 3\.8\.0 to 4\.4/);
  });
});
