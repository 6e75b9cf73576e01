// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the fixtures are source code
import { appendFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { RenamePlan } from '../../src/protocol/plan/plan.js';
import { audit } from '../../src/tools/audit/audit.js';
import { adviceText, must, way } from '../../src/tools/audit/rules/advice.js';
import { formatSarif } from '../../src/tools/audit/sarif.js';
import { formatAudit } from '../../src/tools/audit/text.js';
import { runCli } from '../support/cli.js';
import { expectMarked, manifest, pom, project } from './project.js';

const node = (...lines: string[]) => ({
  ...manifest({ ioredis: '5.4.0' }),
  'a.ts': `import { Cluster } from 'ioredis'; import { Queue, Worker, FlowProducer } from 'bullmq'; const kv = new Cluster([]);\n${lines.join('\n')}`,
});
const java = (...lines: string[]) => ({
  ...pom('3.2.0'),
  'A.java': `import java.util.*; import org.springframework.data.redis.core.*; class A { StringRedisTemplate t;\n${lines.join('\n')}\n}`,
});
const findingsIn = async (files: Record<string, string>) => (await audit([project(files)])).findings;
const fixesIn = async (...lines: string[]) => (await findingsIn(node(...lines))).map(({ fix }) => fix);

it('gives each action a line, with all that it takes', () => {
  const advice = must('Goal.', way('do this', ['atomicity', 'result'], 'it rains'), way('do that', ['result']));
  expect(adviceText(advice)).toBe(
    'Goal.\nIf it rains, and the work need not be atomic, do this. What is stored and returned must stay the same.\nOr do that. What is stored and returned must stay the same.',
  );
});

it.each([
  ['kv.bgsave();', 'no'],
  ["kv.memory('STATS');", 'no'],
  ["kv.config('SET', 'maxmemory', '1gb');", 'unknown'],
  ["kv.client('LIST');", 'unknown'],
  ['kv.multi({ pipeline: false });', 'unknown'],
  ["kv.keys('a*');", 'yes'],
  ["kv.script('LOAD', 'return 1');", 'yes'],
  ["kv.pubsub('NUMSUB', 'a');", 'yes'],
])('knows whether the proxy serves %s', async (line, carries) => {
  expect((await findingsIn(node(line)))[0]).toMatchObject({ proxy: { carries } });
});

it('puts the conditions before the block to paste, and pastes no pool without its library', async () => {
  const pipelines = java('void f() { t.executePipelined((RedisCallback<Object>) c -> null); }');
  const result = await audit([project({ ...pipelines, 'application.yml': 'spring.data.redis.host: a' })]);
  expect(result.findings.map(({ rule }) => rule)).toContain('connection-pool');
  expect(result.settings[0]?.text).not.toContain('pool');
  expect(formatAudit(result)).toContain('application.yml, if all that reads these settings is to use the cluster');
});

describe('a tag', () => {
  it.each([
    ['a time', 'export const f = (year) => kv.rename(`new:${year}`, `top:${year}`);'],
    ['a piece of a date', 'export const f = (d) => { const m = d.m.padStart(2); kv.rename(`a:${m}`, `b:${m}`); };'],
    ['a separator', "export const f = (o, a, b) => kv.rename(['p', a].join(o.glue), ['q', b].join(o.glue));"],
    ['a tenant with many keys', 'export const f = (tenantId, a) => kv.rename(`p:${tenantId}:${a}`, `q:${tenantId}`);'],
    ['the owner of a batch', 'export const f = (userId, ids) => kv.mget(ids.map((id) => `u:${userId}:${id}`));'],
  ])('is not made of %s', async (_, line) => {
    expect(await fixesIn(line)).toEqual([expect.not.stringContaining('{<')]);
  });

  it('is the id that keeps the keys most apart', async () => {
    const line = 'export const f = (teamId, userId) => kv.rename(`a:${teamId}:${userId}`, `b:${teamId}:${userId}`);';
    expect(await fixesIn(line)).toEqual([expect.stringContaining('a:<teamId>:{<userId>}, b:<teamId>:{<userId>}')]);
  });

  const byUser = 'export const f = (userId, roomId) => kv.rename(`seen:${userId}:${roomId}`, `last:${userId}`);';

  it('is not made where two places need different ones for a family', async () => {
    const byRoom = 'export const g = (userId, roomId) => kv.rename(`seen:${userId}:${roomId}`, `top:${roomId}`);';
    const fixes = await fixesIn(byUser, byRoom);
    expect(fixes).toEqual([expect.stringContaining('a.ts:3 needs another'), expect.stringContaining('a.ts:2 needs')]);
    expect(fixes.join()).not.toContain('{<');
  });

  it('does not take the place of one that the family has elsewhere', async () => {
    const tagged = 'export const g = (userId, roomId) => kv.get(`seen:${userId}:{${roomId}}`);';
    expect(await fixesIn(byUser, tagged)).toEqual([expect.not.stringContaining('{<userId>}')]);
  });

  it('is not put on a key that is the tag of another', async () => {
    const locked = 'export const g = (userId) => kv.rename(`last:${userId}`, `{last:${userId}}:old`);';
    expect(await fixesIn(byUser, locked)).toEqual([expect.not.stringContaining('{<userId>}')]);
  });

  it('is the one that the family has elsewhere, and needs no rule then', async () => {
    const tagged = 'export const g = (userId) => kv.get(`last:{${userId}}`);';
    expect(await findingsIn(node(byUser, tagged))).toMatchObject([
      { fix: expect.stringContaining('that they have at a.ts:3'), proxy: { rules: [] } },
    ]);
  });

  it.each([
    ['a kind', 'export const f = (statusId, a) => kv.rename(`p:${statusId}:${a}`, `q:${statusId}`);'],
    ['any parameter', 'export const f = (tier, a) => kv.rename(`p:${tier}:${a}`, `q:${tier}`);'],
  ])('is not made of %s that many keys may share', async (_, line) => {
    expect(await fixesIn(line)).toEqual([expect.not.stringContaining('{<')]);
  });

  const lua = `"return redis.call('get', KEYS[1] .. ARGV[1])"`;
  const bySettings = "kv.rename('settings:next', 'settings:site');";

  it.each([
    ['stays across slots', byUser, "export const g = (userId) => kv.rename(`last:${userId}`, 'latest');"],
    ['spells the name otherwise', byUser, 'export const g = (userId, what) => kv.get(`seen:${userId}:r${what}{x}`);'],
    ['may build a fixed name', bySettings, 'export const g = (name) => kv.get(`settings:${name}`);'],
    ['builds names in a script', bySettings, `kv.eval(${lua}, 1, 'settings:site', 'x');`],
  ])('is not made if another call %s', async (_, line, other) => {
    const [first] = await findingsIn(node(line, other));
    expect(first).toMatchObject({ line: 2, proxy: { rules: [] } });
    expect(first?.fix).toMatch(/must share a slot\. No tag is suggested, since .*a\.ts:3/);
  });

  it('is not made for keys that are tied to a family which gets none', async () => {
    const tied = 'export const g = (userId) => kv.rename(`last:${userId}`, `old:${userId}`);';
    const stuck = "export const h = (userId) => kv.rename(`old:${userId}`, 'oldest');";
    expect((await fixesIn(byUser, tied)).join()).toContain('last:{<userId>}');
    expect((await fixesIn(byUser, tied, stuck)).join()).not.toContain('{<');
  });

  it('is not made if it leaves a watched key in another slot', async () => {
    const line = 'export const f = (id) => { kv.watch(WATCHED); kv.multi().incr(`a:${id}`).incr(`b:${id}`).exec(); };';
    expect((await fixesIn(line.replace('WATCHED', '`a:${id}`'))).join()).toContain('a:{<id>}');
    expect((await fixesIn(line.replace('WATCHED', "'version'"))).join()).not.toContain('{<');
  });

  it.each(["kv.incr('last:seq');", 'export const g = (id) => kv.get(`last:${id}:login`);'])(
    'comes without rules that would also rename the key of %s',
    async (other) => {
      expect((await findingsIn(node(byUser)))[0]?.proxy?.rules).toHaveLength(2);
      expect(await findingsIn(node(byUser, other))).toMatchObject([
        { fix: expect.stringContaining('last:{<userId>}'), proxy: { rules: [] } },
      ]);
    },
  );

  it('has one rule for a family, so that the rules of all findings make a plan', async () => {
    const other = 'export const g = (memberId) => kv.rename(`last:${memberId}`, `old:${memberId}`);';
    const rules = (await findingsIn(node(byUser, other))).flatMap(({ proxy }) => proxy?.rules ?? []);
    expect(new RenamePlan(rules).rules).toHaveLength(3);
  });

  it('comes with the scans that it would break', async () => {
    const scans = ['export const g = (userId) => kv.keys(`seen:${userId}:*`);', "kv.keys('seen:*');"];
    expect((await fixesIn(byUser, ...scans))[0]).toContain('The pattern or script at a.ts:3 must still find them.');
  });

  it('is not made for a value that a script gets in KEYS', async () => {
    const lua = `"return redis.call('hget', KEYS[1], KEYS[2])"`;
    const fixes = await fixesIn(`export const f = (id) => kv.eval(${lua}, 2, \`a:\${id}\`, \`field:\${id}\`);`);
    expect(fixes).toEqual([expect.stringMatching(/pass KEYS\[2\] in ARGV\. .*must still reach its place.*$/)]);
  });

  it('that is constant is not taken out from under a call that needs it', async () => {
    const read = 'export const f = (id) => kv.get(`{stock}:${id}`);';
    const batch = 'export const g = (ids) => kv.mget(ids.map((id) => `{stock}:${id}`));';
    expect(await fixesIn(read)).toEqual([expect.stringMatching(/^If no call or library needs.*take the braces out/)]);
    expect(await fixesIn(read, batch)).toEqual([expect.stringContaining('a.ts:3 relies on that')]);
    const script = `kv.eval("return redis.call('get', KEYS[1] .. ARGV[1])", 1, '{stock}:', 7);`;
    expect((await fixesIn(read, script))[0]).toContain('a.ts:3 relies on that');
    expect(await fixesIn('export const f = (day) => kv.get(`{visits}:${day}`);')).toEqual([]);
  });

  it.each([
    ['bull', 'mail:out'],
    ['shop:jobs', 'mail:out'],
    ['bull:staging', 'mail'],
  ])('gives the queue %s:%s the same names in the code as by its rule', async (prefix, name) => {
    const [finding] = await findingsIn(node(`new Queue('${name}', { prefix: '${prefix}' });`));
    const advised = /prefix: '(.*?)'/.exec(finding?.fix ?? '')?.[1];
    expect(new RenamePlan(finding?.proxy?.rules).nameOf(`${prefix}:${name}:wait`)).toBe(`${advised}:${name}:wait`);
  });

  it.each([
    [
      "export const open = (o) => new Queue('mail', { prefix: `${o.start}jobs` });",
      'add a colon and {mail} to any prefix that it is given now, or else make {mail} the prefix',
    ],
    ["new Queue('mail', { prefix: 'shop:staging' });", "'shop:staging:{mail}'"],
    [
      'export const open = (queueName) => new Queue(queueName);',
      "listeners, make the queue's name in braces the prefix",
    ],
    [
      "const open = (which) => new Queue(which); open('a'); open('b');",
      "listeners, make the queue's name in braces the prefix",
    ],
    ["new Queue('mail', { prefix: 'staging' });\nnew Worker('mail', f, { prefix: 'staging' });", "'staging:{mail}'"],
    [
      "new Queue('a');\nnew Queue('b');\nnew FlowProducer().add({ queueName: 'a', children: [{ queueName: 'b' }] });",
      "prefix: '{flows}'",
    ],
  ])('for the queues of %s is %s', async (line, prefix) => {
    expect(await fixesIn(line)).toEqual([expect.stringContaining(prefix)]);
  });
});

describe('a queue', () => {
  it('that a loop makes gets each name as its tag, and not its first value', async () => {
    const fixes = await fixesIn("for (const topic of ['a', 'b']) new Worker(topic, f);");
    expect(fixes).toEqual([expect.stringContaining("listeners, make the queue's name in braces the prefix")]);
  });

  it.each([
    [
      "the application's keys",
      "new Queue('user', { prefix: 'shop' }); export const f = (id) => kv.get(`shop:user:${id}`);",
    ],
    ["another queue's keys", "new Queue('mail');\nnew Queue('mail:bulk');"],
  ])('gets no rule that would rename %s', async (_, line) => {
    expect((await findingsIn(node(line)))[0]?.proxy).toMatchObject({ carries: 'unknown', rules: [] });
  });

  it('gets the tag of the flows if one of them is out of sight', async () => {
    const fixes = await fixesIn("new Queue('a');", 'export const f = (tree) => new FlowProducer().add(tree);');
    expect(fixes).toEqual([expect.stringContaining("prefix: '{flows}'")]);
  });

  it('shares its tag with the queues of parent jobs, in the code and in the plan', async () => {
    const [finding] = await findingsIn(node("new Queue('a').add('step', {}, { parent: { id, queue: other } });"));
    expect(finding?.fix).toContain("prefix: '{flows}'");
    expect(new RenamePlan(finding?.proxy?.rules).nameOf('bull:a:wait')).toBe('{flows}:a:wait');
  });

  it('is told of the call that reads its keys by name', async () => {
    const [finding] = await findingsIn(node("new Queue('mail');", "kv.llen('bull:mail:wait');"));
    expect(finding?.fix).toContain('named at a.ts:3, and must still be found');
    expect(finding?.proxy?.rules).toHaveLength(1);
  });

  it("of Nest has a rule for the root module's prefix", async () => {
    const [finding] = await findingsIn(
      node(
        "import { BullModule as M } from '@nestjs/bullmq'; M.forRoot({ prefix: 'shop' });",
        "M.registerQueue({ name: 'mail' });",
      ),
    );
    expect(finding?.fix).toContain("prefix: 'shop:{mail}'");
    expect(new RenamePlan(finding?.proxy?.rules).nameOf('shop:mail:wait')).toBe('shop:{mail}:mail:wait');
  });
});

it('puts a tag before a split for keys that have a part in common, and suggests none unchecked', async () => {
  const line = `export const f = (o) => kv.eval("return redis.call('exists', KEYS[1], KEYS[2])", 2, 'a:' + o.week, 'b:' + o.week);`;
  expect(await fixesIn(line)).toEqual([
    expect.stringMatching(/^[^<]*give them that tag\..*\nOr, if the work need not be atomic, split[^<]*$/),
  ]);
});

it("does not say that the application's client takes a script's scan to every shard", async () => {
  const fixes = await fixesIn(`kv.eval("return redis.call('scan', 0)", 0);`);
  expect(fixes).toEqual([expect.stringMatching(/need not be atomic, do without the script: ask every primary/)]);
});

it('says that a flush of every primary reaches all data', async () => {
  expect(await fixesIn('kv.flushdb();')).toEqual([
    expect.stringMatching(/^A flush must not reach.*\nIf the cluster holds no such data, send it/),
  ]);
});

describe('one cause', () => {
  const WRAPPER = ['const drop = (keys: string[]) => kv.del(keys);', "drop(['a', 'b']);", "drop(['c', 'd']);"];

  it('is one finding at the wrapper that can mend it', async () => {
    expect(await findingsIn(node(...WRAPPER))).toMatchObject([{ line: 2, places: [{ line: 3 }, { line: 4 }] }]);
  });

  it('still shows a new caller of a wrapper that is in the baseline', async () => {
    const root = project(node(...WRAPPER));
    const baseline = join(root, 'baseline.json');
    await audit([root], { baseline, updateBaseline: true });
    appendFileSync(join(root, 'a.ts'), "\ndrop(['e', 'f']);");
    expect((await audit([root], { baseline })).findings).toMatchObject([{ line: 5 }]);
  });

  it('needs a comment at each place of an error, but only one for a warning', async () => {
    const [wrapper, ...calls] = WRAPPER;
    expect(await findingsIn(node(`${wrapper} // slotwise-ignore: known`, ...calls))).toMatchObject([{ line: 3 }]);
    expect(await findingsIn(node(wrapper as string, ...calls.map((call) => `${call} // slotwise-ignore: ok`)))).toEqual(
      [],
    );
    const put = 'void put(Map<String, String> m) { t.opsForValue().multiSet(m); }';
    const caller = 'void f() { put(Map.of("a", "1", "b", "2")); }';
    expect(await findingsIn(java(put, caller))).toMatchObject([{ severity: 'warning' }]);
    expect(await findingsIn(java(`${put} // slotwise-ignore split-command: a cache`, caller))).toEqual([]);
  });

  it('is one finding in a script that uses a key three times', async () => {
    const lua = "local k = ARGV[1]\nredis.call('INCR', k)\nredis.call('EXPIRE', k, 9)\nreturn redis.call('GET', k)";
    expect(await findingsIn({ 'a.lua': lua })).toMatchObject([{ line: 2, places: [{ line: 3 }, { line: 4 }] }]);
  });

  it('is one finding for a habit of constant tags', async () => {
    const reads = [...'abcd'].map((tag) => `export const ${tag} = (id) => kv.get(\`{${tag}}:\${id}\`);`);
    expect(await findingsIn(node(...reads.slice(1)))).toHaveLength(3);
    expect(await findingsIn(node(...reads))).toMatchObject([{ places: [{ line: 3 }, { line: 4 }, { line: 5 }] }]);
  });

  it('is not the wrapper through which several scripts run', async () => {
    const run = 'const run = (lua, key) => kv.eval(lua, 1, key);';
    const calls = ['a', 'b'].map((name) => `run("return redis.call('get', '${name}')", 'k');`);
    expect(await findingsIn(node(run, ...calls))).toMatchObject([{ line: 3 }, { line: 4 }]);
  });

  it("is the application's own Redisson, and not the properties that it overrides", () =>
    expectMarked({
      ...pom('3.2.0', 'redisson-spring-boot-starter'),
      'application.yml': 'spring.data.redis.host: a',
      'A.java': `import org.redisson.*; import org.redisson.api.*; import org.redisson.config.*; class A { @Bean RedissonClient client() {
        Config config = new Config(); config.useSingleServer(); // !error:standalone-client
        return Redisson.create(config); } }`,
    }));

  it('is one finding for a WATCH and its MULTI', async () => {
    const files = java('void f() { t.watch("a");', 't.multi(); t.opsForValue().set("a", "1"); t.exec(); }');
    expect(await findingsIn(files)).toMatchObject([{ line: 3, places: [{ line: 2 }], proxy: { carries: 'yes' } }]);
  });

  it('is one finding for a loop, and none for a loop over steps of business', () =>
    expectMarked(
      node(
        'async function pay(id, bank) { const sum = await kv.get(`sum:${id}`); await bank.book(sum); }',
        'export async function f(ids, bank) { for (const id of ids) await pay(id, bank); }',
        'export async function g(ids) { for (const id of ids) {',
        '  const text = await kv.get(`a:${id}`); // !warning:call-per-key',
        '  await kv.set(`b:${id}`, text); } }',
      ),
    ));
});

it('leaves out what costs the same on one server, unless all is asked for', async () => {
  const root = project(
    java(
      'void f(List<Long> ids) { t.keys("a:*"); t.delete(List.of("a", "b"));',
      'for (Long id : ids) t.opsForValue().get("a:" + id);',
      't.opsForValue().multiGet(ids.stream().map(id -> "a:" + id).toList()); }',
    ),
  );
  const [few, all] = await Promise.all(
    [[], ['--all']].map((more) => runCli(['audit', root, '--format=json', ...more])),
  );
  expect(JSON.parse(few?.stdout ?? '')).toMatchObject({
    findings: [2, 4].map((line) => ({ line })),
    summary: { asides: 2 },
  });
  expect(JSON.parse(all?.stdout ?? '').findings).toHaveLength(4);
});

it('takes a sure break for an error', async () => {
  await expectMarked(
    node("const all = await kv.keys('*'); // !error:single-node-command", 'kv.del(all); // !error:cross-slot-command'),
  );
  await expectMarked(
    java(
      'void f(org.springframework.core.env.Environment env, String id) { String p = env.getProperty("p", "shop");',
      't.opsForZSet().unionAndStore(p + ":a:" + id, p + ":b:" + id, p + ":c"); // !error:cross-slot-command',
      't.getConnectionFactory().getConnection().info().getProperty("role"); // !error:per-node-reply',
      't.getConnectionFactory().getClusterConnection().info(node); }',
    ),
  );
});

it.each([
  ['3.2.0', 'application.yml', 'spring:\n  data:\n    redis:\n      host: a\n', 'spring.data.redis.timeout: 3s'],
  ['2.7.0', 'application.properties', 'spring.redis.host=a\n', 'spring.redis.timeout=3s'],
  [
    '3.2.0',
    'application.yml',
    'spring.config.activate.on-profile: prod\nspring.data.redis.cluster.nodes: a\n---\nother: 1\n',
    '---\nspring.config.activate.on-profile: prod\n',
  ],
])('gives Boot %s one block for %s that mends its settings', async (boot, file, text, line) => {
  const root = project({ ...pom(boot), [file]: text });
  const { settings } = await audit([root]);
  expect(settings).toEqual([
    {
      file,
      text: expect.stringContaining(line),
      conditions: expect.arrayContaining(['no command blocks or runs for 3 seconds']),
    },
  ]);
  appendFileSync(join(root, file), settings[0]?.text ?? '');
  expect((await audit([root])).findings.filter(({ aside }) => !aside)).toEqual([]);
});

it('writes SARIF that blames the right one of several paths, with doubled braces and help', async () => {
  const [fine, broken] = [
    project(node('')),
    project(node('export const f = (id) => kv.rename(`a:${id}`, `b:${id}`);')),
  ];
  const [run] = JSON.parse(formatSarif((await audit([fine, broken])).findings, '1')).runs;
  const [{ locations, message, ruleIndex }] = run.results;
  expect(resolve(locations[0].physicalLocation.artifactLocation.uri)).toBe(join(broken, 'a.ts'));
  expect(message.text).toContain('a:{{<id>}}');
  expect(Object.keys(run.tool.driver.rules[ruleIndex])).toEqual(expect.arrayContaining(['fullDescription', 'help']));
});

it('has no saga for a read or a wait across slots', async () => {
  const fixes = await fixesIn(
    "export const f = (a, b) => kv.xread('STREAMS', `s:${a}`, `s:${b}`, 0, 0);",
    'export const g = (a, b) => kv.blpop(`l:${a}`, `l:${b}`, 0);',
  );
  expect(fixes).toEqual([expect.stringContaining('read each stream'), expect.stringContaining('wait for each key')]);
});

it('pastes no timeout that a blocking command would run into', async () => {
  const waits = java('void f() { t.opsForList().leftPop("jobs", 30, TimeUnit.SECONDS); }');
  const { findings, settings } = await audit([project({ ...waits, 'application.yml': 'spring.data.redis.host: a' })]);
  expect(findings.find(({ rule }) => rule === 'missing-timeout')?.fix).toContain(
    'more than any wait, such as that at A.java:2',
  );
  expect(settings[0]?.text).not.toContain('redis.timeout');
});

it('leaves hidden names undecided in an application that is made for a cluster', async () => {
  const call = "import { names } from 'settings'; export const f = (id) => kv.del(names.text(id), names.version(id));";
  const ready = "import Redis from 'ioredis'; export const g = (id) => new Redis.Cluster([]).get(`a:{${id}}`);";
  expect(await findingsIn(node(call))).toMatchObject([{ severity: 'warning' }]);
  const { findings, summary } = await audit([project({ ...node(call), 'b.ts': ready })]);
  expect(findings).toMatchObject([{ severity: 'note' }]);
  expect(summary.callSites.undecided).toBe(1);
});

it('names a command that crosses slots inside a pipeline, and the form of a rule for JDK keys', async () => {
  expect(await fixesIn("kv.pipeline().zunionstore('c', 2, 'a', 'b').exec();")).toEqual([
    expect.stringContaining('zunionstore at a.ts:2 needs its own keys in one slot'),
  ]);
  const files = java('@Autowired RedisTemplate<Object, Object> r; void f(long id) { r.rename("a:" + id, "b:" + id); }');
  expect((await findingsIn(files)).find(({ proxy }) => proxy)?.proxy?.text).toContain('<jdk-serialized>');
});

it('leaves a queue of unknown name undecided where all others have tags', async () => {
  const worker = "import { other } from 'elsewhere'; new Worker(other().name, f);";
  expect(await findingsIn(node(worker))).toMatchObject([{ severity: 'warning' }]);
  expect(await findingsIn(node(worker, "new Queue('{mail}');"))).toMatchObject([{ severity: 'note' }]);
});

it.each([
  ['3.8.0', /send one command per key\. What is stored/],
  ['5.0.0', /in JedisCluster's pipelined\(\)/],
])('names only what Jedis %s has', async (version, fix) => {
  const files = {
    'build.gradle': `dependencies { implementation 'redis.clients:jedis:${version}' }`,
    'A.java': 'import redis.clients.jedis.*; class A { void f(JedisCluster c) { c.mget("a", "b"); } }',
  };
  expect(await findingsIn(files)).toMatchObject([{ fix: expect.stringMatching(fix) }]);
});

it("names nothing of Jedis's in a fix for Spring over Lettuce", async () => {
  const files = java('void f() { t.getConnectionFactory().getConnection().execute("KEYS", "a*".getBytes()); }');
  expect(await findingsIn(files)).toMatchObject([{ fix: expect.stringContaining('own method') }]);
});
