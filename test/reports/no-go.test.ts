// Each fault by itself, in a move that is otherwise a go.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../../src/dev/index.js';
import { project } from '../audit/project.js';
import { runCli } from '../support/cli.js';
import { connectForTest, range } from '../support/client.js';
import { a, multi, save, times } from '../support/monitor-log.js';
import { type Change, configure, outcome, SLOW_MACHINE, TRAFFIC, useMove } from './move.js';
import { changed, PLAN, RELEASES, SHOP, spring, springWithRedisson } from './releases.js';

const { source, cluster, run, store } = useMove();
const jdk = (text: string) => Buffer.from(`\xac\xed\x00\x05t\x00${String.fromCharCode(text.length)}${text}`, 'latin1');
const TRANSFERS = times(50, (n) => multi(`stock:${n}`, `stock:${n + 1}`));

it('is a go without any of them', async () => {
  expect(outcome(await run())).toEqual(['go']);
});

describe('the code beside the plan', () => {
  it.each(['"stock:" + id', '"stock:{" + id + "}"'])('builds %s', async (name) => {
    const result = await run({ files: changed(spring(), SHOP, '"mall:stock:{" + id + "}"', name) });
    expect(outcome(result)).toEqual(['no-go', '13 name-mismatch']);
    expect(result.findings).toContainEqual(expect.objectContaining({ rule: 'name-mismatch', file: SHOP }));
  });

  it('has a tag that no rule gives the stored keys', async () => {
    const files = changed(spring(), SHOP, 'mall:stock:', 'stock:');
    expect(outcome(await run({ files, rules: PLAN.slice(1) }))).toEqual(['no-go', '13 name-mismatch']);
  });

  it('has a prefix that no rule gives the stored keys', async () => {
    const larger = range(30).map((n) => `${String.fromCharCode(97 + (n % 26))}${n < 26 ? 'x' : 'y'}family:1`);
    for (const key of larger) await store('SET', key, 'x'.repeat(30_000));
    expect(outcome(await run({ rules: PLAN.slice(1) }))).toEqual(['incomplete', '13 name-mismatch']);
  });

  const reading = (name: string) => spring(`public String more(long id) { return redis.opsForValue().get(${name}); }`);
  const NARROW = PLAN.map((rule) => rule.replace('<id>', '<id:int>'));

  /** The one finding keeps item 13 open, until its line is accepted. */
  async function expectDoubt(change: Change, rule: string, place: RegExp) {
    const result = await run(change);
    expect(outcome(result)).toEqual(['incomplete', `13 ${rule}`]);
    const lines = result.findings.filter((one) => one.rule === rule).map(({ acceptAs }) => acceptAs);
    expect(lines).toEqual([expect.stringMatching(place)]);
    expect(outcome(await run({ ...change, accept: [...(change.accept ?? []), `${lines[0]} # seen`] }))).toEqual(['go']);
  }

  it.each([
    ['"mall:stock:{show-" + id + "}"', NARROW],
    ['"mall:stock:{show-" + id + "}"', PLAN],
    ['"mall:stock:{" + id + "}:left"', NARROW],
    ['"stock:show-" + id', NARROW],
  ])('builds %s in one place, and the right name in another', async (name, rules) => {
    await expectDoubt({ files: reading(name), rules }, 'stray-name', /Shop.java:11$/);
  });

  describe('builds the new name in one place, and the old one in another', () => {
    const beside = (members: string, ...imports: string[]) => ({
      ...springWithRedisson(),
      'src/main/java/Other.java': `${['com.acme.Store', ...imports].map((name) => `import ${name};`).join(' ')}
        class Other { Store store; ${members} }`,
    });

    it.each([
      'redisson.getKeys().expire("stock:" + id, 1, null)',
      'redisson.getKeys().deleteByPattern("stock:*")',
      'redisson.getGeo("stock:" + id).size()',
      'redisson.getBlockingQueue("stock:" + id).poll()',
      'new org.springframework.data.redis.support.atomic.RedisAtomicLong("stock:" + id, null).get()',
    ])('for %s', async (call) => {
      const files = springWithRedisson(`public void more(long id) { ${call}; }`);
      expect(outcome(await run({ files }))).toEqual(['no-go', '13 name-mismatch']);
    });

    it.each([
      'Object of(long id) { return store.get("stock:" + id); }',
      'Object of(Item item) { return store.get(String.format("stock:%d", item.getId())); }',
      'static final String STOCK = "stock:"; Object of(Item item) { return store.get(Other.STOCK + item.getId()); }',
      `@Counted(key = "'stock:' + #id") void of(long id) {}`,
    ])('where no call can be followed: %s', async (members) => {
      await expectDoubt({ files: beside(members) }, 'name-mismatch', /Other.java:2$/);
    });

    it.each([
      'Object of(long id) { return store.get("mall:" + "stock:" + "{" + id + "}"); }',
      'static final String STOCK = "stock:"; Object of(long id) { return store.get("mall:" + STOCK + "{" + id + "}"); }',
      'void of(long id) { log.info("stock:" + id); }',
      'Object of(long id) { return store.get("stockist:" + id); }',
      'RedissonClient r; void lock(String of) { r.getBucket("lock:" + of).get(); } void of(long id) { lock("sold" + id); }',
    ])('but not in %s', async (members) => {
      expect(outcome(await run({ files: beside(members, 'org.redisson.api.*') }))).toEqual(['go']);
    });

    it('but not where the tag comes after a constant that has not changed', async () => {
      const built = (family: string) => `${family.toUpperCase()} + "{" + id + "}"`;
      const constants = spring('static final String STOCK = "stock:"; static final String SOLD = "sold:";');
      const files = ['stock', 'sold'].reduce(
        (all, family) => changed(all, SHOP, `"mall:${family}:{" + id + "}"`, built(family)),
        constants,
      );
      expect(outcome(await run({ files, rules: PLAN.map((rule) => rule.replace('mall:', '')) }))).toEqual(['go']);
    });

    it("for a database's prefix", async () => {
      const files = spring(`public void save(long id) { redis.opsForValue().set("draft:" + id, "1"); }
        public String load(long id) { return redis.opsForValue().get("db1:draft:" + id); }`);
      await expectDoubt({ files, rules: [...PLAN, '<database 1>=db1:'] }, 'stray-name', /Shop.java:11$/);
    });
  });

  it("takes a name with a renamed family's prefix if such keys are stored, used or planned", async () => {
    const [files, key] = [reading('"mall:stock:{" + id + "}:left"'), 'mall:stock:{7}:left'];
    const planned = [...NARROW, 'stock:<id:int>:left=mall:stock:{id}:left'];
    expect(outcome(await run({ files, rules: planned }))).toEqual(['go']);
    expect(outcome(await run({ files, rules: NARROW, traffic: [...TRAFFIC, a('GET', key)] }))).toEqual(['go']);
    await store('SET', key, 1);
    expect(outcome(await run({ files, rules: NARROW }))).toEqual(['go']);
  });

  describe('is handed the names of renamed keys', () => {
    const scanning = (options: string) =>
      spring(`public Object all() { return redis.scan(ScanOptions.scanOptions()${options}.build()).next(); }`);
    const listening = (channel: string) => ({
      ...RELEASES.ioredis,
      'shop.js': `${RELEASES.ioredis['shop.js']}\nfor (const node of redis.nodes('master')) node.psubscribe('${channel}');`,
    });

    it.each(['.match("mall:stock:*")', '.match("*stock*")', '.count(100)'])('by a scan with %s', async (options) => {
      await expectDoubt({ files: scanning(options) }, 'received-name', /Shop.java:11$/);
    });

    it.each(['__keyevent@0__:expired', '__keyspace@0__:stock:*'])('by listening to %s', async (channel) => {
      await expectDoubt({ files: listening(channel) }, 'received-name', /shop.js:5$/);
    });

    it.each(['getKeysByPattern("mall:stock:*")', 'getKeys()'])("by Redisson's %s", async (call) => {
      const files = springWithRedisson(`public Object all() { return redisson.getKeys().${call}; }`);
      await expectDoubt({ files }, 'received-name', /Shop.java:\d+$/);
    });

    it("by Spring's listener", async () => {
      const listener = `import org.springframework.data.redis.listener.*;
        public class Expiries extends KeyExpirationEventMessageListener {
          public Expiries(RedisMessageListenerContainer container) { super(container); } }`;
      const files = { ...RELEASES['spring-redisson'], 'src/main/java/Expiries.java': listener };
      await expectDoubt({ files }, 'received-name', /Expiries.java:\d$/);
    });

    it('but not by a pattern for other keys', async () => {
      for (const files of [scanning('.match("cart:*")'), listening('__keyspace@0__:cart:*')])
        expect(outcome(await run({ files }))).toEqual(['go']);
    });
  });

  it('never names stored keys that the traffic uses and the plan leaves alone', async () => {
    await store('SET', 'profile:7', 1);
    const traffic = [...TRAFFIC, a('GET', 'profile:8')];
    await expectDoubt({ files: reading('"member:" + id'), traffic }, 'unbuilt-name', /profile:<id>$/);
    expect(outcome(await run({ files: reading('"profile:" + id'), traffic }))).toEqual(['go']);
    expect(outcome(await run())).toEqual(['go']);
  });

  it('gives stored keys a wholly unrelated name, while no traffic shows them', async () => {
    await store('SET', 'profile:7', 1);
    const files = reading('"member:" + id');
    await expectDoubt({ files }, 'unbuilt-name', /profile:<id>$/);
    await expectDoubt(
      { files: reading('System.getenv("FAMILY") + ":" + id'), accept: ['unknown-name # read'] },
      'unbuilt-name',
      /profile:<id>$/,
    );
    expect(outcome(await run({ files, rules: [...PLAN, 'profile:<id>=member:<id>'] }))).toEqual(['go']);
    // A name that is in use today is not a new one for other keys.
    expect(outcome(await run({ files, traffic: [...TRAFFIC, a('GET', 'member:1')] }))).toEqual(['go']);
  });

  it('builds a name that finds no key, while only a sample of the keys was seen', async () => {
    const change = { sample: 150, accept: ['skew # a small sample', 'no-evidence 6 # small values'] };
    expect(outcome(await run({ ...change, files: reading('"member:" + id') }))).toEqual([
      'incomplete',
      '13 not-checked',
    ]);
    expect(outcome(await run(change))).toEqual(['go']);
  });

  it.each(['profiles', 'porfile', 'Profile'])(
    'mistypes profile as %s, also while no traffic shows it',
    async (word) => {
      await store('SET', 'profile:7', 1);
      await expectDoubt({ files: reading(`"${word}:" + id`) }, 'stray-name', /Shop.java:11$/);
    },
  );

  it.each(['"profile:{" + id + "}"', '"mall:profile:" + id'])(
    'reads %s in one place, and the stored name in another',
    async (name) => {
      await store('SET', 'profile:7', 1);
      const files = spring(`public String more(long id) { return redis.opsForValue().get(${name}); }
        public void save(long id) { redis.opsForValue().set("profile:" + id, "1"); }`);
      await expectDoubt({ files }, 'stray-name', /Shop.java:11$/);
    },
  );

  it('takes a name that it writes, and that ends as a stored one does, for a family of its own', async () => {
    await store('SET', 'profile:7', 1);
    const files = spring(`public String locked(long id) { return redis.opsForValue().get("lock:profile:" + id); }
      public void save(long id) { redis.opsForValue().set("lock:profile:" + id, "1"); redis.delete("profile:" + id); }`);
    expect(outcome(await run({ files }))).toEqual(['go']);
  });

  it("has another key serializer than the moved keys need, also where JDK's is accepted", async () => {
    await store('SET', jdk('profile:7'), 1);
    const asText = reading('"profile:" + id');
    const serialized = {
      ...spring(),
      'src/main/java/Profiles.java': `import org.springframework.data.redis.core.RedisTemplate;
        public class Profiles {
          RedisTemplate<String, String> profiles = new RedisTemplate<>();
          public String of(long id) { return profiles.opsForValue().get("profile:" + id); } }`,
    };
    const [accept, rules] = [['jdk-keys # for now'], [...PLAN, 'profile:<id> <jdk-serialized>=profile:<id>']];
    await expectDoubt({ files: asText, accept }, 'name-mismatch', /Shop.java:11$/);
    await expectDoubt({ files: serialized, accept, rules }, 'name-mismatch', /Profiles.java:3$/);
    expect(outcome(await run({ files: serialized, accept }))).toEqual(['go']);
    expect(outcome(await run({ files: asText, rules }))).toEqual(['go']);
  });

  it.each([
    ['serialized keys through a StringRedisTemplate', 'redis', 'profile:'],
    ['text through a template that serializes', 'objects', 'plain:'],
    ['serialized keys through a template that may be either', 'either', 'profile:'],
  ])('has both kinds of template, and reads %s', async (_, template, prefix) => {
    await store('SET', jdk('profile:7'), 1);
    await store('SET', 'plain:7', 1);
    const files = spring(`RedisTemplate<Object, Object> objects; RedisTemplate<String, String> either;
      void right(long id) { objects.opsForValue().get("profile:" + id); redis.opsForValue().get("plain:" + id); }
      void wrong(long id) { ${template}.opsForValue().get("${prefix}" + id); }`);
    await expectDoubt({ files, accept: ['jdk-keys # for now'] }, 'name-mismatch', /Shop.java:13$/);
  });

  it("takes the keys beside an object of Redisson's for the release's", async () => {
    const key = 'redisson_lock_queue:{lock:7}';
    await store('RPUSH', key, 1);
    expect(outcome(await run({ files: springWithRedisson(), traffic: [...TRAFFIC, a('LLEN', key)] }))).toEqual(['go']);
  });

  it('leaves JDK-serialized fields under a name that becomes text', async () => {
    await store('HSET', jdk('user:cart:7'), jdk('sku1'), 1);
    expect(outcome(await run({ decodeJdk: true }))).toEqual(['no-go', '13 jdk-fields']);
  });
});

describe('the cluster beside the source', () => {
  it('has no room', async () => {
    onTestFinished(() => source.call('DEL', ...range(100).map((n) => `blob:${n}`)));
    for (const n of range(100)) await source.call('SET', `blob:${n}`, 'x'.repeat(150_000));
    await configure(await cluster.primaries(), 'maxmemory', '5mb');
    expect(outcome(await run({ accept: ['skew # few blobs'] }))).toEqual(['no-go', '14 target-full']);
  });

  it('lacks a command of the traffic', async () => {
    const result = await run({
      traffic: [...TRAFFIC, a('TDIGEST.NONESUCH', 'stock:1')],
      accept: ['unknown-command # a module'],
    });
    expect(outcome(result)).toEqual(['no-go', '15 missing-command']);
  });

  it('has no replicas, and a command renamed away', async () => {
    await using bare = await startCluster({ replicas: 0, config: { 'rename-command': 'GETSET ""' } });
    const to = { url: bare.url };
    expect(outcome(await run({ to }))).toEqual(['no-go', '17 no-replica']);
    const result = await run({
      to,
      traffic: [...TRAFFIC, a('GETSET', 'stock:1', 1)],
      accept: ['no-replica # a cache'],
    });
    expect(outcome(result)).toEqual(['no-go', '15 missing-command']);
  });

  it('sends no keyspace events, also if that is only on a replica', async () => {
    await configure([source, ...(await cluster.primaries())], 'notify-keyspace-events', 'Egx');
    expect(outcome(await run())).toEqual(['no-go', '16 setting-differs']);
  });

  it("won't tell its settings, as a managed service, which matters only if the source sends events", async () => {
    for (const node of cluster.nodes)
      await node.call('ACL', 'SETUSER', 'app', 'on', '>pw', '~*', '&*', '+@all', '-config');
    const to = { url: cluster.url.replace('//', '//app:pw@') };
    expect(outcome(await run({ to }))).toEqual(['go']);
    await configure([source], 'notify-keyspace-events', 'Egx');
    expect(outcome(await run({ to }))).toEqual(['incomplete', '16 not-checked']);
  });

  it('evicts what the source keeps', async () => {
    await configure(cluster.nodes, 'maxmemory', '1gb');
    await configure(cluster.nodes, 'maxmemory-policy', 'allkeys-lru');
    expect(outcome(await run())).toEqual(['no-go', '16 setting-differs']);
  });
});

describe('the data and its use', () => {
  it('has a hash with one field of 30 MB', async () => {
    await store('HSET', 'report:1', 'pdf', Buffer.alloc(30 * 2 ** 20));
    const result = await run({ accept: ['skew # one key'] });
    expect(outcome(result)).toEqual(['no-go', '2 big-collection', '6 big-collection']);
  });

  it('has a subscriber to expiries that was there before the check', async () => {
    await configure([source, ...cluster.nodes], 'notify-keyspace-events', 'Egx');
    const redis = await connectForTest(source.url);
    await redis.subscribe('__keyevent@0__:expired', () => {});
    expect(outcome(await run())).toEqual(['no-go', '18 keyspace-events']);
  });

  it('has a fault in old traffic that the release still has', async () => {
    const files = spring(`public void move(long a, long b) {
      redis.execute(RedisScript.of("redis.call('decr', KEYS[1]) redis.call('incr', KEYS[2])"), List.of(stock(a), stock(b))); }`);
    const result = await run({ files, traffic: [...TRAFFIC, ...TRANSFERS] });
    expect([result.verdict, result.setAside]).toEqual(['no-go', []]);
  });

  it('has a script that walks the keys, and that only the source shows', async () => {
    const files = spring(
      `public Object all() { return redis.execute(RedisScript.of("return redis.call('keys', 'a:*')"), List.of()); }`,
    );
    expect(outcome(await run({ files }))).toEqual(['incomplete', '4 risky-script']);
    expect((await run({ files, road: 'proxy' })).verdict).toBe('no-go');
  });

  it("has a fault on keys that the release never names, and so is another application's", async () => {
    const result = await run({ traffic: [...TRAFFIC, ...multi('balance:1', 'balance:2')] });
    expect(outcome(result)).toEqual(['no-go', '4 cross-slot-transaction', '12 cross-slot-transaction']);
  });
});

describe('missing evidence', () => {
  it('most of the log could not be read', async () => {
    const result = await run({ traffic: [...TRAFFIC, ...times(1000, (n) => `line ${n} of something else`)] });
    expect(outcome(result)).toEqual(['incomplete', '19 unread-lines']);
  });

  it.each([
    ['src/main/kotlin/Jobs.kt', 'class Jobs(val redis: StringRedisTemplate) { fun a() = redis.rename("a", "b") }'],
    ['jobs.py', 'import redis\nredis.Redis().rename("a", "b")\n'],
  ])('%s was skipped, so old traffic is not shown to be mended', async (name, text) => {
    const files = { ...spring(), [name]: text };
    expect(outcome(await run({ files }))).toEqual(expect.arrayContaining(['incomplete', '19 unread-file']));
    expect((await run({ files, traffic: [...TRAFFIC, ...TRANSFERS] })).verdict).toBe('no-go');
  });

  it("a pool is not taken to protect Lettuce's ordinary commands", async () => {
    const result = await run({ traffic: TRAFFIC.slice(0, 10) });
    expect(outcome(result)).toEqual(['incomplete', '2 no-evidence']);
    expect(result.checklist[1]?.evidence.join()).toContain('bypass any pool');
  });

  describe("the release's own pipeline", () => {
    const files = spring(`public Object all(List<Long> ids) {
      return redis.executePipelined((RedisCallback<Object>) connection -> {
        for (long id : ids) connection.stringCommands().get(stock(id).getBytes());
        return null;
      }); }`);
    const loadTest = (work: string) => {
      const root = project({
        'load.cjs': `const { Cluster } = require(${JSON.stringify(join(process.cwd(), 'node_modules/ioredis'))});
          const redis = new Cluster(['${cluster.url}']);
          Promise.all(Array.from({ length: 500 }, (_, id) => redis.get('mall:stock:{' + id + '}')))
            .then(() => ${work}).finally(() => redis.disconnect());`,
      });
      return `"${process.execPath}" "${join(root, 'load.cjs')}"`;
    };

    it("is not timed by slotwise's client, or by a command that sends nothing", async () => {
      expect(outcome(await run({ files }))).toEqual(['incomplete', '7 no-evidence']);
      expect(outcome(await run({ files, loadTest: 'exit 0' }))).toEqual(['incomplete', '7 no-evidence']);
    });

    it('passes on a load test of its own, unless that fails or hides a CROSSSLOT', async () => {
      expect(outcome(await run({ files, loadTest: loadTest('0') }))).toEqual(['go']);
      for (const failing of ['exit 3', loadTest("redis.mget('a', 'b').catch(() => {})")])
        expect(outcome(await run({ files, loadTest: failing }))).toEqual(['no-go', '7 load-test-failed']);
    });
  });
});

describe('accepted findings', () => {
  it('lets the lines that a report gives turn it into a go, and lists their reasons', async () => {
    const tagged = range(200).map((n) => `{hot one}:${n}`);
    onTestFinished(() => source.call('DEL', ...tagged));
    await source.call('MSET', ...tagged.flatMap((key) => [key, 1]));
    await store('SET', 'session:05e87bac-1f9f-4ac8-aec4-179422275e95', 'x'.repeat(300_000));
    const root = project({
      ...changed(spring(), SHOP, '"mall:sold:{" + id + "}"', '"sold:" + id'),
      'jobs.py': 'import redis\nredis.Redis().get("a")\n',
    });
    const log = save([...TRAFFIC, ...multi('balance:1', 'balance:2')]);
    const inputs = [
      '--source',
      root,
      '--from',
      source.url,
      '--to',
      cluster.url,
      '--log',
      log,
      '--bench-duration',
      '1ms',
    ];
    const args = ['check', ...inputs, ...PLAN.flatMap((rule) => ['--rename', rule])];
    const first = await runCli(args);
    expect(first.code).toBe(1);
    const lines = Array.from(first.stdout.matchAll(/to accept: (.*) # reason$/gm), ([, line]) => `${line} # we know`);
    expect(lines).toContain('hot-tag {hot*one} # we know');
    const folder = project({ accepted: [SLOW_MACHINE, ...lines].join('\r\n') });
    const second = await runCli([...args, '--accept-file', 'accepted', '--html', 'page.html'], { cwd: folder });
    expect(second.code, second.stdout).toBe(0);
    expect(second.stdout).toMatch(/name-mismatch .*Shop.java:\d+: .*\n +why: we know/);
    expect(second.stdout).toMatch(/Go\. For a new release .* leaves out \d+ accepted findings\.\n$/);
    expect(readFileSync(join(folder, 'page.html'), 'utf8')).toContain('we know');
  });

  it('accepts missing evidence by its item, and reports a line that accepts nothing', async () => {
    const accept = ['no-evidence 2 # timed in staging', 'name-mismatch Gone.java # mended since'];
    const result = await run({ traffic: TRAFFIC.slice(0, 10), accept });
    expect([result.verdict, result.checklist[1]?.status]).toEqual(['go', 'accepted']);
    expect(result.findings).toContainEqual(expect.objectContaining({ rule: 'unused-acceptance', line: 3 }));
  });

  it('accepts a finding with several places only by all of them', async () => {
    const files = spring(`void move(String from, String to) { redis.rename(from, to); }
      public void publish(long id) { move("draft:" + id, "page:" + id); }`);
    const { acceptAs = '' } = (await run({ files })).findings.find(({ rule }) => rule === 'lossy-emulation') ?? {};
    expect(acceptAs).toMatch(/^lossy-emulation \S+:\d+ \S+:\d+/);
    expect((await run({ files, accept: [`${acceptAs.replace(/ \S+$/, '')} # one`] })).verdict).not.toBe('go');
    expect(outcome(await run({ files, accept: [`${acceptAs} # all`] }))).toEqual(['go']);
  });

  it('does not accept a finding in another place', async () => {
    const files = changed(spring(), SHOP, '"mall:stock:{" + id + "}"', '"stock:" + id');
    expect((await run({ files, accept: ['name-mismatch */Other.java # a reason'] })).verdict).toBe('no-go');
  });
});
