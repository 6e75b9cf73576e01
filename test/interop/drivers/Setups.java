import io.lettuce.core.RedisClient;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.redisson.Redisson;
import org.redisson.config.Config;
import org.redisson.spring.data.connection.RedissonConnectionFactory;
import org.springframework.boot.autoconfigure.data.redis.LettuceClientConfigurationBuilderCustomizer; // boot < 4.0
import org.springframework.boot.data.redis.autoconfigure.LettuceClientConfigurationBuilderCustomizer; // boot >= 4.0
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.data.redis.cache.BatchStrategies;
import org.springframework.data.redis.cache.RedisCacheManager;
import org.springframework.data.redis.cache.RedisCacheWriter;
import org.springframework.data.redis.connection.RedisClusterConnection;
import org.springframework.data.redis.connection.RedisClusterNode;
import org.springframework.data.redis.connection.RedisConnection;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettucePoolingClientConfiguration;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.listener.PatternTopic;
import org.springframework.data.redis.listener.RedisMessageListenerContainer;
import org.springframework.data.redis.serializer.GenericJackson2JsonRedisSerializer; // boot < 4.0
import org.springframework.data.redis.serializer.GenericJacksonJsonRedisSerializer; // boot >= 4.0
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;
import org.springframework.transaction.support.DefaultTransactionStatus;
import org.springframework.transaction.support.TransactionTemplate;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Protocol;

/** What a driver's set-up does. Each method is a name of the table SETUPS, and takes the primaries' ports. */
@SuppressWarnings({"deprecation", "removal", "unchecked"})
class Setups {
  /** The drivers that a method is for. */
  @interface On { String value(); }

  public static class Item { public int cents = 1; }

  static final String PREFIX = "spring.redis."; // boot < 3.0
  static final String PREFIX = "spring.data.redis."; // boot >= 3.0
  static final Class<?> BOOT = org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration.class; // boot < 4.0
  static final Class<?> BOOT = org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration.class; // boot >= 4.0
  static final String EVENTS = "__keyevent@0__:*";

  private final String driver;
  private final String client;

  Setups(String driver) {
    this.driver = driver;
    client = driver.replace("spring-", "");
  }

  @On("spring-lettuce")
  Object prefix(String ports) {
    return List.of("spring.redis", "spring.data.redis").stream().filter(prefix -> {
      try (var boot = start(context(Map.of(prefix + ".cluster.nodes", Main.node)))) {
        return lettuce(boot).isClusterAware();
      }
    }).reduce((one, other) -> "both").orElse("neither");
  }

  @On("spring-lettuce spring-jedis")
  Object database(String ports) {
    return withBoot(boot -> {
      template(boot).opsForValue().set("key", "x");
      return sum(ports, "db0:keys=(\\d+)", "keyspace") == 1 ? "ignored" : "used";
    }, "database=2", "timeout=60s");
  }

  @On("spring-lettuce")
  Object sentinelBesideCluster(String ports) {
    return withBoot(Setups::modeOf, "sentinel.master=old", "sentinel.nodes=" + Main.node);
  }

  @On("spring-lettuce") Object masterReplicaNodes(String ports) { try (var boot = start(context(Map.of(PREFIX + "masterreplica.nodes", Main.node)))) { return modeOf(boot); } } // boot >= 4.0

  @On("spring-lettuce spring-jedis jedis lettuce redisson")
  Object singleServerClient(String ports) {
    int port = Integer.parseInt(ports.split(",")[0]);
    // This key is in the last primary's slots.
    String key = "{t}";
    try {
      switch (driver) {
        case "jedis" -> { try (var jedis = new Jedis("127.0.0.1", port, Main.TIMEOUT)) { jedis.get(key); } }
        case "lettuce" -> {
          var lettuce = RedisClient.create("redis://127.0.0.1:" + port);
          try { lettuce.connect().sync().get(key); } finally { lettuce.shutdown(Duration.ZERO, Duration.ofMinutes(1)); }
        }
        case "redisson" -> {
          Config config = new Config().setNettyThreads(2);
          config.useSingleServer().setAddress("redis://127.0.0.1:" + port).setTimeout(Main.TIMEOUT).setConnectionMinimumIdleSize(1);
          var redisson = Redisson.create(config);
          try { redisson.getBucket(key).get(); } finally { redisson.shutdown(); }
        }
        default -> {
          var settings = Map.<String, Object>of(PREFIX + "host", "127.0.0.1", PREFIX + "port", port, PREFIX + "client-type", client, PREFIX + "timeout", "60s");
          try (var boot = start(context(settings))) { template(boot).opsForValue().get(key); }
        }
      }
      return "works";
    } catch (RuntimeException error) {
      for (Throwable each = error; each != null; each = each.getCause())
        if (each.toString().contains("MOVED")) return "MOVED";
      throw error;
    }
  }

  @On("spring-lettuce spring-jedis")
  Object defaultTimeoutSeconds(String ports) {
    return withBoot(boot -> boot.getBean(RedisConnectionFactory.class) instanceof JedisConnectionFactory jedis
        ? jedis.getTimeout() / 1000 : lettuce(boot).getTimeout() / 1000);
  }

  /** It also asks each primary, as the audit advises. */
  @On("spring-lettuce spring-jedis spring-redisson lettuce")
  Object infoReply(String ports) {
    int primaries = ports.split(",").length;
    if (driver.equals("lettuce")) {
      var lettuce = io.lettuce.core.cluster.RedisClusterClient.create("redis://" + Main.node);
      try (var connection = lettuce.connect()) {
        if (connection.sync().upstream().commands().info("server").asMap().size() != primaries) return "not from each";
        return connection.sync().info("server").split("tcp_port:").length == 2 ? "one-node" : "several";
      } finally { lettuce.shutdown(Duration.ZERO, Duration.ofMinutes(1)); }
    }
    if (driver.equals("spring-redisson")) {
      var masters = Main.redisson().getRedisNodes(org.redisson.api.redisnode.RedisNodes.CLUSTER).getMasters();
      var found = masters.stream().map(node -> node.info(org.redisson.api.redisnode.RedisNode.InfoSection.SERVER).get("tcp_port"));
      if (found.distinct().count() != primaries) return "not from each";
    }
    return replyOf("tcp_port", (c, node) -> node == null ? c.serverCommands().info("server") : c.serverCommands().info(node));
  }

  @On("spring-lettuce spring-jedis spring-redisson")
  Object configReply(String ports) {
    return replyOf("maxmemory", (c, node) -> node == null ? c.serverCommands().getConfig("maxmemory") : c.serverCommands().getConfig(node, "maxmemory"));
  }

  @On("jedis lettuce")
  Object configSet(String ports) throws Exception {
    // It changes nothing that another trial looks at, and each run has a value of its own.
    String name = "slowlog-max-len", value = "" + (1000 + System.nanoTime() % 1_000_000);
    if (driver.equals("lettuce")) {
      var lettuce = io.lettuce.core.cluster.RedisClusterClient.create("redis://" + Main.node);
      try (var connection = lettuce.connect()) { connection.sync().configSet(name, value); } finally { lettuce.shutdown(Duration.ZERO, Duration.ofMinutes(1)); }
    } else {
      try (var cluster = new redis.clients.jedis.JedisCluster(redis.clients.jedis.HostAndPort.from(Main.node), Main.TIMEOUT)) {
        cluster.getClass().getMethod("configSet", String.class, String.class).invoke(cluster, name, value);
      } catch (NoSuchMethodException error) { return "absent"; }
    }
    int changed = 0;
    for (String port : ports.split(","))
      try (var node = new Jedis("127.0.0.1", Integer.parseInt(port), Main.TIMEOUT)) { if (node.configGet(name).toString().contains(value)) changed++; }
    // The one node may be a replica, which is not counted.
    return changed == ports.split(",").length ? "all-nodes" : changed <= 1 ? "one-node" : changed;
  }

  private Object replyOf(String name, BiFunction<RedisClusterConnection, RedisClusterNode, Properties> ask) {
    try (var c = Main.factory(driver).getClusterConnection()) {
      var reply = ask.apply(c, null);
      if (reply.containsKey(name)) return "one-node";
      if (!ask.apply(c, c.clusterGetNodeForSlot(0)).containsKey(name)) return "not from one";
      return reply.containsKey(Main.node + "." + name) ? "prefixed" : reply;
    }
  }

  @On("spring-lettuce")
  Object defaultRefresh(String ports) { return withBoot(Setups::refreshOf); }

  @On("spring-lettuce")
  Object refreshByProperties(String ports) {
    return withBoot(Setups::refreshOf, "lettuce.cluster.refresh.period=30s", "lettuce.cluster.refresh.adaptive=true");
  }

  @On("spring-lettuce")
  Object refreshByPropertiesAndClientOptions(String ports) {
    var context = context(settings("lettuce.cluster.refresh.period=30s", "lettuce.cluster.refresh.adaptive=true"));
    context.registerBean(LettuceClientConfigurationBuilderCustomizer.class, () -> builder -> builder.clientOptions(ClusterClientOptions.create()));
    try (var boot = start(context)) { return refreshOf(boot); }
  }

  @On("spring-lettuce spring-jedis")
  Object defaultPoolWait(String ports) {
    return withBoot(boot -> {
      var pool = boot.getBean(RedisConnectionFactory.class) instanceof JedisConnectionFactory jedis
          ? jedis.getPoolConfig() : ((LettucePoolingClientConfiguration) lettuce(boot).getClientConfiguration()).getPoolConfig();
      return pool.getMaxWaitMillis() < 0 ? "endless" : "limited";
    });
  }

  /** The test runs this one without commons-pool2. */
  @On("spring-lettuce")
  Object poolWithoutLibrary(String ports) {
    return withBoot(boot -> lettuce(boot).getClientConfiguration() instanceof LettucePoolingClientConfiguration ? "used" : "ignored", "lettuce.pool.max-active=50");
  }

  @On("spring-lettuce spring-jedis")
  Object commandWhilePoolIsEmpty(String ports) { return whilePoolIsEmpty(ports, redis -> redis.opsForValue().get("{t}")); }

  @On("spring-lettuce")
  Object pipelineWhilePoolIsEmpty(String ports) { return whilePoolIsEmpty(ports, Setups::pipeline); }

  @On("spring-lettuce")
  Object connectionsPerPipeline(String ports) { return withBoot(boot -> connectionsOpened(ports, template(boot)), "lettuce.pool.enabled=false"); }

  @On("spring-lettuce")
  Object connectionsPerPooledPipeline(String ports) { return withBoot(boot -> connectionsOpened(ports, template(boot))); }

  @On("spring-lettuce spring-jedis spring-redisson redisson")
  Object keyspaceEvents(String ports) throws Exception {
    // Redisson may leave a subscription behind, so it gets a client that can be shut down.
    var redisson = driver.endsWith("redisson") ? Redisson.create(Main.redissonConfig()) : null;
    var container = new RedisMessageListenerContainer();
    if (driver.equals("redisson")) redisson.getPatternTopic(EVENTS).addListener(String.class, (pattern, channel, key) -> {});
    else {
      container.setConnectionFactory(redisson == null ? Main.factory(driver) : new RedissonConnectionFactory(redisson));
      container.setMaxSubscriptionRegistrationWaitingTime(Main.TIMEOUT);
      container.addMessageListener((message, pattern) -> {}, new PatternTopic(EVENTS));
      container.afterPropertiesSet();
      container.start();
    }
    // The container returns at the first node's confirmation.
    if (redisson != null) await(() -> subscribed(ports) == ports.split(",").length);
    long nodes = subscribed(ports);
    container.destroy();
    if (redisson != null) redisson.shutdown();
    await(() -> subscribed(ports) == 0);
    // The one node may be a replica, which is not counted.
    return nodes == ports.split(",").length ? "all-nodes" : nodes <= 1 ? "one-node" : nodes;
  }

  @On("redisson")
  Object defaultReads(String ports) {
    var redisson = Redisson.create(Main.redissonConfig());
    try {
      long before = sum(ports, "cmdstat_get:calls=(\\d+)", "commandstats");
      for (String key : Calls.many("1")) redisson.getBucket(key).get();
      return sum(ports, "cmdstat_get:calls=(\\d+)", "commandstats") == before ? "replicas" : "primaries";
    } finally {
      redisson.shutdown();
    }
  }

  @On("spring-lettuce spring-jedis spring-redisson")
  Object cacheClear(String ports) { return clear(ports, RedisCacheWriter.nonLockingRedisCacheWriter(Main.factory(driver))); }

  @On("spring-lettuce spring-jedis spring-redisson")
  Object cacheClearByScan(String ports) { return clear(ports, RedisCacheWriter.nonLockingRedisCacheWriter(Main.factory(driver), BatchStrategies.scan(5))); }

  @On("spring-lettuce spring-jedis spring-redisson")
  Object writeInSpringTransaction(String ports) { return inTransaction(false); }

  @On("spring-lettuce spring-jedis spring-redisson")
  Object writeInReadOnlySpringTransaction(String ports) { return inTransaction(true); }

  @On("spring-lettuce")
  Object bootTemplateKeys(String ports) {
    return withBoot(boot -> formatOf(((RedisSerializer<Object>) boot.getBean("redisTemplate", RedisTemplate.class).getKeySerializer()).serialize("key")));
  }

  @On("spring-lettuce")
  Object hashFieldsWithTextKeys(String ports) {
    var template = new RedisTemplate<String, Object>();
    template.setConnectionFactory(Main.factory(driver));
    template.setKeySerializer(RedisSerializer.string());
    template.afterPropertiesSet();
    template.opsForHash().put("hash", "field", "x");
    return formatOf(template.execute((RedisConnection c) -> c.hashCommands().hKeys(Calls.bytes("hash"))).iterator().next());
  }

  @On("spring-lettuce")
  Object cacheValues(String ports) {
    var cache = RedisCacheManager.create(Main.factory(driver)).getCache("labels");
    cache.put("1", "x");
    var redis = new StringRedisTemplate(Main.factory(driver));
    await(() -> redis.hasKey("labels::1"));
    return formatOf(redis.execute((RedisConnection c) -> c.stringCommands().get(Calls.bytes("labels::1"))));
  }

  @On("spring-lettuce")
  Object jsonSerializer(String ports) { return formatOf(RedisSerializer.json().serialize(new Item())); }

  @On("spring-lettuce") Object genericJackson2Serializer(String ports) { return formatOf(new GenericJackson2JsonRedisSerializer().serialize(new Item())); } // boot < 4.0
  @On("spring-lettuce") Object genericJackson3Serializer(String ports) { return formatOf(GenericJacksonJsonRedisSerializer.builder().build().serialize(new Item())); } // boot >= 4.0

  private static String formatOf(byte[] bytes) {
    if (bytes[0] == (byte) 0xac && bytes[1] == (byte) 0xed) return "jdk";
    return new String(bytes, StandardCharsets.UTF_8).contains("Setups$Item") ? "class-names" : "plain";
  }

  private static Object modeOf(AnnotationConfigApplicationContext boot) {
    return lettuce(boot).getNativeClient() instanceof RedisClient ? "no-cluster" : "cluster";
  }

  private static Object refreshOf(AnnotationConfigApplicationContext boot) {
    var client = (ClusterClientOptions) lettuce(boot).getRequiredNativeClient().getOptions();
    ClusterTopologyRefreshOptions options = client.getTopologyRefreshOptions();
    List<String> kinds = new ArrayList<>();
    if (options.isPeriodicRefreshEnabled()) kinds.add("periodic");
    if (!options.getAdaptiveRefreshTriggers().isEmpty()) kinds.add("adaptive");
    return kinds.isEmpty() ? "none" : String.join(" and ", kinds);
  }

  /** Blocking pops take the pool's connections, but for the one that Lettuce's ordinary commands share. */
  private Object whilePoolIsEmpty(String ports, Function<StringRedisTemplate, Object> call) {
    int size = client.equals("lettuce") ? 2 : 1;
    return withBoot(boot -> {
      var redis = template(boot);
      redis.opsForValue().get("{t}");
      var pop = CompletableFuture.runAsync(() -> redis.opsForList().leftPop("{t}:list", Duration.ofSeconds(50)));
      await(() -> pop.isDone() || sum(ports, "blocked_clients:(\\d+)", "clients") == 1);
      try {
        call.apply(redis);
        return "works";
      } catch (RuntimeException error) {
        for (Throwable each = error; each != null; each = each.getCause())
          if (each instanceof java.util.NoSuchElementException || each.toString().contains("pool")) return "waits for the pool";
        throw error;
      } finally {
        new StringRedisTemplate(Main.factory("spring-lettuce")).opsForList().leftPush("{t}:list", "x");
        pop.join();
      }
    }, client + ".pool.max-active=" + size, client + ".pool.max-wait=10ms", "timeout=60s", "cluster.max-redirects=1");
  }

  private static Object pipeline(StringRedisTemplate redis) {
    return redis.executePipelined((RedisConnection c) -> {
      for (String key : Calls.many("1")) c.stringCommands().get(Calls.bytes(key));
      return null;
    });
  }

  /** Connections to primaries that a second pipeline opens to send its commands. */
  private static Object connectionsOpened(String ports, StringRedisTemplate redis) {
    pipeline(redis);
    long before = sum(ports, "total_connections_received:(\\d+)", "stats");
    pipeline(redis);
    int primaries = ports.split(",").length;
    // Asking opens one to each as well. Lettuce's connection for commands without keys may go to a primary or a replica.
    long opened = sum(ports, "total_connections_received:(\\d+)", "stats") - before - primaries;
    return opened == 0 ? "none" : opened == primaries || opened == primaries + 1 ? "one for each primary" : opened;
  }

  private Object clear(String ports, RedisCacheWriter writer) {
    var cache = RedisCacheManager.builder(writer).build().getCache("labels");
    for (String key : Calls.many("1")) cache.put(key, "x");
    // From Spring Data 4, a cache may return before it has written.
    await(() -> sum(ports, "db0:keys=(\\d+)", "keyspace") == Calls.many("1").size());
    long before = sum(ports, "cmdstat_keys:calls=(\\d+)", "commandstats");
    cache.clear();
    await(() -> sum(ports, "db0:keys=(\\d+)", "keyspace") == 0);
    return sum(ports, "cmdstat_keys:calls=(\\d+)", "commandstats") > before ? "KEYS" : "SCAN";
  }

  private Object inTransaction(boolean readOnly) {
    var redis = new StringRedisTemplate(Main.factory(driver));
    redis.setEnableTransactionSupport(true);
    var transactions = new TransactionTemplate(new AbstractPlatformTransactionManager() {
      protected Object doGetTransaction() { return this; }
      protected void doBegin(Object transaction, TransactionDefinition definition) {}
      protected void doCommit(DefaultTransactionStatus status) {}
      protected void doRollback(DefaultTransactionStatus status) {}
    });
    transactions.setReadOnly(readOnly);
    transactions.executeWithoutResult(status -> redis.opsForValue().set("key", "x"));
    return "x".equals(new StringRedisTemplate(Main.factory("spring-lettuce")).opsForValue().get("key")) ? "works" : "lost";
  }

  private Map<String, Object> settings(String... more) {
    Map<String, Object> settings = new HashMap<>(Map.of(PREFIX + "cluster.nodes", Main.node, PREFIX + "client-type", client));
    for (String setting : more) settings.put(PREFIX + setting.split("=")[0], setting.split("=")[1]);
    return settings;
  }

  /** Spring Boot's own configuration of Redis, with these properties. */
  private static AnnotationConfigApplicationContext context(Map<String, Object> settings) {
    var context = new AnnotationConfigApplicationContext();
    context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", settings));
    context.register(BOOT);
    return context;
  }

  private static AnnotationConfigApplicationContext start(AnnotationConfigApplicationContext context) {
    context.refresh();
    return context;
  }

  private Object withBoot(Function<AnnotationConfigApplicationContext, Object> body, String... settings) {
    try (var boot = start(context(settings(settings)))) { return body.apply(boot); }
  }

  private static LettuceConnectionFactory lettuce(AnnotationConfigApplicationContext boot) { return boot.getBean(LettuceConnectionFactory.class); }

  private static StringRedisTemplate template(AnnotationConfigApplicationContext boot) { return boot.getBean(StringRedisTemplate.class); }

  private static long onPrimaries(String ports, Function<Jedis, Long> ask) {
    long sum = 0;
    for (String port : ports.split(","))
      try (var node = new Jedis("127.0.0.1", Integer.parseInt(port), Main.TIMEOUT)) { sum += ask.apply(node); }
    return sum;
  }

  private static long subscribed(String ports) { return onPrimaries(ports, node -> (Long) node.sendCommand(Protocol.Command.PUBSUB, "NUMPAT")); }

  /** The sum of a figure in a section of the primaries' INFO. */
  private static long sum(String ports, String figure, String section) {
    return onPrimaries(ports, node -> Pattern.compile(figure).matcher(node.info(section)).results().mapToLong(found -> Long.parseLong(found.group(1))).sum());
  }

  static void await(BooleanSupplier condition) {
    for (long deadline = System.currentTimeMillis() + 30_000; !condition.getAsBoolean(); java.util.concurrent.locks.LockSupport.parkNanos(5_000_000))
      if (System.currentTimeMillis() > deadline) throw new IllegalStateException("The condition is still not true.");
  }
}
