// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the fixtures have Spring placeholders
import { it } from 'vitest';
import { expectMarked, pom } from './project.js';

const HEAD =
  'package app; import java.util.*; import java.util.stream.*; import org.springframework.data.redis.core.*; import org.springframework.data.redis.core.script.*;';
const service = (body: string, others = {}) =>
  expectMarked({
    ...pom('3.2.0'),
    'app/Service.java': `${HEAD} class Service { @Resource StringRedisTemplate store; ${body} }`,
    ...others,
  });

it('works keys out from constants, formats, enums, builders and streams', () =>
  service(
    `void f(Long id, User user, List<Long> ids, List<Object> fields) {
      store.delete(Names.CART + id);
      store.delete(List.of(Names.CART + id, String.format(Names.SEAT, id, 1))); // !note:split-command
      store.rename(String.format(Names.SEAT, user.getId(), 1), "old:{" + user.getId() + "}");
      store.rename(Kind.A.of(id), Kind.B.of(id));
      store.rename(new StringBuilder("a:").append(id).toString(), "b"); // !error:lossy-emulation
      store.opsForValue().multiGet(ids.stream().map(Kind.A::of).collect(Collectors.toList())); // !note:split-command
      store.opsForValue().multiGet(Lists2.convertList(ids, each -> "u:{" + id + "}:" + each));
      store.unlink(new ArrayList<String>() {{ add("a"); add("b"); }}); // !note:split-command
      store.unlink(new ArrayList<String>() {{ add("{a}"); add("{a}b"); }});
      HashOperations<String, Object, Object> hashes = store.opsForHash();
      hashes.multiGet("h", fields);
      Map<String, String> values = new HashMap<>();
      for (Long each : ids) values.put("v:" + each, "1");
      store.opsForValue().multiSetIfAbsent(values); // !error:lossy-emulation
      store.opsForZSet().unionAndStore("a", "b", "c"); // !error:cross-slot-command
      store.opsForHyperLogLog().union("{d}", "{d}1", "{d}2");
      for (Long each : ids) store.opsForValue().get(Names.CART + each); // !warning:call-per-key
      store.executePipelined((RedisCallback<Object>) c -> { ids.forEach(each -> c.get(("a" + each).getBytes())); return null; });
      store.execute((RedisCallback<Long>) c -> c.bitOp(BitOperation.OR, "out".getBytes(), "in".getBytes())); // !error:cross-slot-command
      store.execute(new SessionCallback<Object>() { public Object execute(RedisOperations ops) {
        ops.multi(); // !error:unsupported-call
        return ops.exec(); } });
      jdbcTemplate.execute("x"); search.multiGet(ids);
    }`,
    {
      'app/Names.java': 'package app; interface Names { String CART = "cart:"; String SEAT = "seat:{%s}:%d"; }',
      'app/User.java': 'package app; @Data class User { private long id = 0; }',
      'app/Kind.java':
        'package app; @AllArgsConstructor enum Kind { A("a"), B("b"); final String text; String of(Long id) { return text + ":{" + id + "}"; } }',
      'app/Lists2.java': `${HEAD} class Lists2 { static <T, U> List<U> convertList(Collection<T> from, Function<T, U> f) { if (from == null) { return new ArrayList<>(); } return from.stream().map(f).filter(Objects::nonNull).collect(Collectors.toList()); } }`,
    },
  ));

it('follows overloads behind an interface and a bean lookup', () =>
  expectMarked({
    'app/Kv.java': `${HEAD.replace(/import org.*/, '')} interface Kv { void drop(String k); void drop(List<String> ks); }`,
    'app/KvImpl.java': `${HEAD} class KvImpl implements Kv { StringRedisTemplate t;
      public void drop(String k) { t.delete(k); }
      public void drop(List<String> ks) { t.delete(ks); } } // !note:split-command`,
    'app/Use.java': `package app; import java.util.*; class Use { Kv kv; void f(long id) {
      kv.drop("a:" + id);
      kv.drop(Arrays.asList("a:{" + id + "}", "b:{" + id + "}"));
      Beans.getBean(Kv.class).drop(Arrays.asList("a:" + id, "b:" + id)); // !note:split-command
    } }`,
  }));

it.each([
  ['', '', '!note:split-command'],
  ['spring.data.redis.clientType=jedis', '!error:unsupported-call', '!note:split-command'],
])('follows the driver under the template: %s', (setting, pipeline, unlink) =>
  service(
    `void f() { store.executePipelined((RedisCallback<Object>) c -> null); // ${pipeline}
      store.unlink(List.of("a", "b")); } // ${unlink}\n`,
    { 'application.properties': setting },
  ),
);

it('takes only the branch of a varargs wrapper that fits its caller', () =>
  service(`void del(String... keys) {
      if (keys.length == 1) store.delete(keys[0]);
      else store.keys(keys[1]); // !warning:blocking-keys
    }
    void one(long id) { del("a:" + id); }
    void two() { del("a", "b*"); } // !warning:blocking-keys
  `));

it('finds scripts in resources, static blocks and beans', () =>
  service(
    `static final DefaultRedisScript<Long> TAKE;
    static { TAKE = new DefaultRedisScript<>(); TAKE.setLocation(new ClassPathResource("take.lua")); }
    @Autowired RedisScript<Long> pair;
    void f(long id) {
      store.execute(TAKE, Collections.emptyList(), id); // !error:undeclared-script-key
      store.execute(pair, List.of("a:{" + id + "}", "b:{" + id + "}"));
      store.execute(pair, Collections.singletonList("a")); // !error:script-key-count
    }`,
    {
      'take.lua': "redis.call('decr', 'stock:' .. ARGV[1]) -- !error:undeclared-script-key",
      'app/Setup.java': `${HEAD} class Setup { @Bean RedisScript<Long> pair() { return RedisScript.of("redis.call('del', KEYS[1]) " + "return redis.call('del', KEYS[2])"); } }`,
    },
  ));

it('knows Jedis, Lettuce and Redisson used directly', () =>
  expectMarked({
    'A.java': `import redis.clients.jedis.*; import org.redisson.api.*; import org.redisson.config.Config; import io.lettuce.core.cluster.api.sync.RedisAdvancedClusterCommands;
      class A { JedisCluster cluster; RedissonClient r; RedisAdvancedClusterCommands<String, String> l;
      JedisPool pool = new JedisPool("h", 1); // !error:standalone-client
      void f(String id) {
        cluster.mget("a", "b"); // !error:cross-slot-command
        cluster.blpop(5, "jobs");
        cluster.mset("a:{" + id + "}", "1", "b:{" + id + "}", "2");
        cluster.keys("a*"); // !error:single-node-command
        try (Jedis j = pool.getResource()) { Pipeline p = j.pipelined(); p.get("a"); p.get("b"); } // !note:unsupported-call
        l.mget("a", "b"); // !note:split-command
        l.rename("a", "b"); // !error:cross-slot-command
        r.getSet("a").readUnion("b"); // !error:cross-slot-command
        r.getLock("a").lock();
        RBatch batch = r.createBatch(BatchOptions.defaults().executionMode(BatchOptions.ExecutionMode.IN_MEMORY_ATOMIC)); // !error:cross-slot-transaction
        batch.getBucket("a").setAsync(1); batch.getBucket("b").setAsync(1);
        new Config().useSingleServer().setDatabase(2); // !error:standalone-client !error:database
      } }`,
  }));

it('finds JDK serializers and class names in JSON', () =>
  service(`@Bean RedisTemplate<String, Object> plain() { return new RedisTemplate<>(); } // !warning:jdk-keys
    @Bean RedisTemplate<String, Object> json() {
      RedisTemplate<String, Object> t = new RedisTemplate<>();
      t.setKeySerializer(new StringRedisSerializer());
      t.setValueSerializer(new GenericJackson2JsonRedisSerializer()); // !warning:class-names-in-json
      return t; }
    @CacheEvict(value = "a", allEntries = true) // !warning:blocking-keys
    void clear() {}`));

it("knows that Jackson 3's serializer writes class names only when it is told to", () =>
  expectMarked({
    ...pom('4.0.0'),
    'A.java': `import org.springframework.data.redis.serializer.*; class A {
      Object plain() { return GenericJacksonJsonRedisSerializer.builder().build(); }
      Object typed() { return GenericJacksonJsonRedisSerializer.builder().enableUnsafeDefaultTyping().build(); } // !warning:class-names-in-json
    }`,
  }));

it.each([
  ['3.2.4', '!error:cross-slot-command', '!error:unsupported-call'],
  ['3.2.10', '!note:split-command', '!error:unsupported-call'],
  ['4.0.0', '!note:split-command', ''],
])('judges a call by the drivers that Spring Boot %s brings', (boot, inPipeline, flush) =>
  service(
    `redis.clients.jedis.JedisCluster cluster;
    void f() { store.executePipelined((RedisCallback<Object>) c -> {
      return c.mGet("a".getBytes(), "b".getBytes()); }); // ${inPipeline}
      cluster.flushDB(); } // ${flush}\n`,
    pom(boot),
  ),
);

it('merges profiles, placeholders and relaxed spellings as Spring does', () =>
  expectMarked({
    ...pom('3.2.0', 'commons-pool2'),
    'application.yml': `spring:
  data.mongodb.database: 4
  data:
    redis:
      database: \${DB:3} # !error:database
      sentinel.master: old # !error:leftover-sentinel
      lettuce.pool.maxWait: 2s
---
spring.config.activate.on-profile: good
spring.data.redis:
  cluster.nodes: [a, b]
  timeout: 3s
  lettuce.cluster.refresh: { adaptive: true, period: 30s }
`,
    'application-bad.yml': 'spring.data.redis.cluster.nodes: a,b # !warning:topology-refresh !warning:missing-timeout',
    'application-old.yml': 'spring.redis.password: x # !warning:property-prefix',
  }));

it('finds a client inside a provider or an Optional', () =>
  service(`void f(ObjectProvider<StringRedisTemplate> provider, Optional<StringRedisTemplate> maybe) {
      provider.getObject().keys("a*"); // !warning:blocking-keys
      maybe.ifPresent(t -> t.watch("a")); // !error:unsupported-call
      maybe.get().rename("a", "b"); // !error:lossy-emulation
    }`));

it('works out keys that joiners build', () =>
  service(`void f(String id) {
      StringJoiner parts = new StringJoiner(":");
      parts.add("a").add("{" + id + "}");
      store.rename(parts.toString(), Joiner.on(':').join("b", "{" + id + "}"));
      store.rename(StringUtils.join("a:{", id, "}"), StringUtils.join(List.of("b", "{" + id + "}"), ":"));
      store.rename(parts.toString(), Joiner.on(':').join("b", id)); // !error:lossy-emulation
    }`));

it('sees raw commands, and a call per key inside a collector', () =>
  service(`void f(List<String> ids) {
      store.execute((RedisCallback<Object>) c -> c.execute("ZDIFF", "2".getBytes(), "a".getBytes(), "b".getBytes())); // !error:cross-slot-command
      store.execute((RedisCallback<Object>) c -> c.execute("GET", "a".getBytes()));
      ids.stream().collect(Collectors.toMap(id -> id, id -> store.opsForValue().get("u:" + id))); // !warning:call-per-key
    }`));
