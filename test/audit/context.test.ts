// Verdicts and advice that depend on the build, or on code away from the call.
import { describe, expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { expectMarked, manifest, pom, project } from './project.js';

const IOREDIS = manifest({ ioredis: '5.4.1' });
const CLUSTER = "const kv = new (require('ioredis').Cluster)([]);";
const SINGLE = "const kv = new (require('ioredis'))();";
const SPRING = 'import org.springframework.data.redis.core.*;';

describe('in Node', () => {
  it('a keyspace command in a transaction needs the proxy to emulate that', async () => {
    const { findings } = await expectMarked({
      ...IOREDIS,
      'a.js': `${CLUSTER}
        exports.f = () => kv.multi().keys('a:*').keys('b:*').exec(); // !error:single-node-command
        exports.g = () => kv.keys('a:*'); // !error:single-node-command
        exports.h = async () => {
          await kv.watch('a');
          return kv.multi().get('a').dbsize().exec(); }; // !error:single-node-command`,
    });
    expect(findings.map(({ proxy }) => [proxy?.carries, proxy?.flags])).toEqual([
      ['if', ['--emulate multi']],
      ['yes', []],
      ['no', []],
    ]);
  });

  it('a stored name is apart from a spelled one, and must be renamed where it is stored', async () => {
    const { findings } = await expectMarked({
      ...IOREDIS,
      'a.js': `${SINGLE} // !error:standalone-client
        exports.f = async () => {
          const task = JSON.parse(await kv.lindex('tasks', 0));
          await kv.multi().xlen(task.stream).lpop('tasks').exec(); }; // !error:cross-slot-transaction`,
    });
    expect(findings[1]?.fix).toContain('also where values hold their names');
  });

  it.each([
    ["kv.on('message', show); kv.subscribe('news');", 'warning'],
    ["kv.subscribe('news'); module.exports = kv;", 'error'],
    ["kv.get('a'); kv.subscribe('news');", 'error'],
  ])('a client for one server works through one node if it only subscribes: %s', (uses, severity) =>
    expectMarked({ ...IOREDIS, 'a.js': `${SINGLE} // !${severity}:standalone-client\n${uses}` }),
  );

  it('a keyspace channel shows that its receiver is a client', () =>
    expectMarked({
      ...manifest({ redis: '3.1.2', hiredis: '0.5.0' }),
      'a.js': "exports.f = (app) => app.bus.psubscribe('__keyevent*__:expired'); // !error:keyspace-events",
    }));

  it("a module of settings has production's database, however that reaches a client", () =>
    expectMarked({
      ...IOREDIS,
      'config/stores.js': `module.exports = {
        production: {
          redis: {
            db: process.env.STORE || 3, // !error:database
          },
          sql: {
            db: 4,
          },
        },
        development: {
          redis: {
            db: 5,
          },
        },
      };`,
    }));

  it("node-resque's tag may be in a variable, and its scheduler scans one node", () =>
    expectMarked({
      ...manifest({ 'node-resque': '9.2.0' }),
      'names.js': "exports.jobNamespace = 'jobs:{all}';",
      'a.js': `const { Queue, Scheduler } = require('node-resque');
        new Queue({ connection });
        new Scheduler({ connection }); // !error:single-node-command`,
    }));

  it('a value that is spliced into a key of a script keeps its name', async () => {
    const { findings } = await expectMarked({
      ...IOREDIS,
      'a.js': `${CLUSTER} exports.f = (shop, n) =>
        kv.eval("return redis.call('INCRBY', '" + shop + ":sold', " + n + ")", 0); // !error:undeclared-script-key`,
    });
    expect(findings[0]?.message).toContain('<shop>:sold');
  });
});

describe('in Java', () => {
  const SETTINGS = 'src/main/resources/application.properties';
  const withStarter = (boot: string, starter: string) => ({
    'pom.xml': pom(boot)['pom.xml'].replace('spring-boot-starter-data-redis', starter),
  });
  const driversOf = async (build: Record<string, string>) => {
    const code = { 'A.java': `${SPRING} class A { StringRedisTemplate redis; void f() { redis.delete("a"); } }` };
    return (await audit([project({ ...build, ...code })])).summary.driverIds;
  };

  it('Spring Boot 1.4 brings a Jedis without a pipeline for a cluster', () =>
    expectMarked({
      ...withStarter('1.4.4.RELEASE', 'spring-boot-starter-redis'),
      'A.java': `import redis.clients.jedis.*;
        class A { public void f(Jedis one) { one.pipelined().get("a"); } } // !error:unsupported-call`,
    }));

  it("Boot 1's starter brings Jedis to any Boot", async () => {
    expect(await driversOf(withStarter('3.4.0', 'spring-boot-starter-redis'))).toEqual(['spring-jedis']);
  });

  it.each([
    ['3.17.7', 'spring-lettuce'],
    ['3.18.0', 'spring-redisson'],
  ])("Boot 3 finds the configuration of Redisson's starter from 3.18: %s", async (version, driver) => {
    const build = pom('3.2.0', 'redisson-spring-boot-starter')['pom.xml'];
    const versioned = build.replace('redisson-spring-boot-starter</artifactId>', `$&<version>${version}</version>`);
    expect(await driversOf({ 'pom.xml': versioned })).toEqual([driver]);
  });

  it.each([
    [`class A { @Value("\${spring.redis.timeout:2000}") int timeout; }`, true],
    ['@ConfigurationProperties(prefix = "spring.redis") class A { int timeout; }', true],
    [`class A { @Value("\${spring.redis.timeout}") int timeout; }`, false],
  ])('a property that the code reads itself is not given to paste: %s', async (code, isUnset) => {
    const files = { ...pom('2.7.18'), [SETTINGS]: 'spring.redis.cluster.nodes=a:1', 'src/main/java/A.java': code };
    const { findings, settings } = await audit([project(files)]);
    expect(findings.filter(({ rule }) => rule === 'missing-timeout').map(({ fix }) => fix)).toEqual(
      isUnset ? [expect.stringContaining('A.java reads spring.redis.timeout too')] : [],
    );
    expect(settings[0]?.text).toMatch(/^(?!.*redis\.timeout).*refresh/s);
  });

  it.each([
    ['Object, Object', 'note'],
    ['String, String', 'error'],
  ])('a RedisTemplate<String, String> can be given a bean of <%s> only if that fits', (types, severity) =>
    expectMarked({
      ...pom('3.2.0'),
      'Setup.java': `${SPRING} class Setup { @Bean RedisTemplate<${types}> template() {
        RedisTemplate<${types}> made = new RedisTemplate<>(); made.setDefaultSerializer(new StringRedisSerializer());
        made.setEnableTransactionSupport(true); return made; } } // !${severity}:unsupported-call`,
      'Shop.java': `${SPRING} class Shop { RedisTemplate<String, String> redis;
        @Transactional public void buy() { redis.delete("cart"); } }`,
    }),
  );
});
