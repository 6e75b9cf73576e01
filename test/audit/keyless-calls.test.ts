// Calls without keys that a cluster still routes: by their channels, or to any node.
import { it } from 'vitest';
import { expectMarked, manifest } from './project.js';

it.each([
  ['ioredis', 'new Cluster([])', "ssubscribe('news', 'sport')", '!error:cross-slot-command'],
  ['ioredis', 'new Cluster([])', "ssubscribe('{feed}news', '{feed}sport', () => {})", ''],
  ['ioredis', 'new Cluster([])', 'ssubscribe(...topics)', '!note:cross-slot-command'],
  ['redis', 'createCluster({})', "sSubscribe(['news', 'sport'], show)", '!error:cross-slot-command'],
  ['redis', 'createCluster({})', "sSubscribe('news', show)", ''],
])('judges the channels in %s, %s, %s', (name, client, call, mark) =>
  expectMarked({
    ...manifest({ [name]: '5.6.0' }),
    'feed.js': `import { Cluster, createCluster } from '${name}'; const kv = ${client};
      export function follow(topics, show) { kv.${call}; } // ${mark}`,
  }),
);

it.each([
  ['5.2.0', 'ssubscribe(listener, "news", "sport")', '!error:cross-slot-command'],
  ['5.2.0', 'ssubscribe(listener, "news")', ''],
  ['5.2.0', 'randomKey()', '!error:single-node-command'],
  ['3.8.0', 'randomKey()', '!error:unsupported-call'],
  ['8.0.2', 'randomKey()', ''],
])('judges on Jedis %s %s', (version, call, mark) =>
  expectMarked({
    'pom.xml': `<project><artifactId>app</artifactId><dependencies><dependency><artifactId>jedis</artifactId><version>${version}</version></dependency></dependencies></project>`,
    'Feed.java': `import redis.clients.jedis.*; class Feed { JedisCluster kv;
      void run(JedisShardedPubSub listener) { kv.${call}; } } // ${mark}`,
  }),
);
