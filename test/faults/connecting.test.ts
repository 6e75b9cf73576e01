import dns from 'node:dns';
import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type LocalNode, startCluster, startServer } from '../../src/dev/index.js';
import { connect, slotOf } from '../../src/index.js';
import { makeCertificates } from '../support/certificates.js';
import { collect, connectForTest, failureOf, range } from '../support/client.js';
import { useCluster, useResource } from '../support/cluster.js';
import { startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';
import { connectThroughProxies, forTest, ownerOf, PATIENT, STEADY, started, timesRun } from './setup.js';

/** Has every name under `.test` resolve to the loopback address that `current` gives. */
function resolveTestNames(current = () => '127.0.0.1') {
  const { lookup } = dns;
  const spy = vi
    .spyOn(dns, 'lookup')
    .mockImplementation(((name: string, ...rest: [never, never]) =>
      lookup(name.endsWith('.test') ? current() : name, ...rest)) as never);
  onTestFinished(() => spy.mockRestore());
}

async function configure(nodes: readonly LocalNode[], name: string, value: (index: number) => string) {
  await Promise.all(nodes.map((node, index) => node.call('CONFIG', 'SET', name, value(index))));
}

const KEYS = ['a', 'b', 'c'];
const NOTHING = [null, null, null];

describe('over TLS', () => {
  const shared = useResource(() => makeCertificates(['cache.test']));
  const cluster = useResource(() => {
    const { caFile, certFile, keyFile } = shared;
    return startCluster({ ...STEADY, tls: { caFile, certFile, keyFile } });
  });
  const urlOf = (host: string) => `rediss://${host}:${cluster.nodes[0]?.port}`;

  it('verifies nodes that announce IP addresses against the name that was configured', async () => {
    resolveTestNames();
    const named = await connectForTest(urlOf('cache.test'), { ...PATIENT, tls: { ca: shared.ca } });
    const told = await connectForTest(cluster.url, { ...PATIENT, tls: { ca: shared.ca, servername: 'cache.test' } });
    expect([await named.mget(KEYS), await told.mget(KEYS)]).toEqual([NOTHING, NOTHING]);
    await named.set('large', 'x'.repeat(3_000_000));
    expect(await told.get('large')).toHaveLength(3_000_000);
  });

  it('says what is wrong with a certificate', async () => {
    resolveTestNames();
    await expect(connect(urlOf('cache.test'), PATIENT)).rejects.toThrow(/certificate/);
    await expect(connect(urlOf('other.test'), { ...PATIENT, tls: { ca: shared.ca } })).rejects.toThrow(/altnames/);
  });

  it('gives each node that announces a name that name, and verifies it', async () => {
    resolveTestNames();
    const present = async (node: LocalNode, name: string) => {
      const { certFile, keyFile } = await shared.issue([name]);
      await node.call('CONFIG', 'SET', 'tls-cert-file', certFile, 'tls-key-file', keyFile);
    };
    for (const [index, node] of cluster.nodes.entries()) await present(node, `node${index}.test`);
    await configure(cluster.nodes, 'cluster-announce-hostname', (index) => `node${index}.test`);
    await configure(cluster.nodes, 'cluster-preferred-endpoint-type', () => 'hostname');
    await until(async () => !JSON.stringify(await cluster.nodes[0]?.call('CLUSTER', 'SLOTS')).includes('"?"'));
    const options = { ...PATIENT, tls: { ca: readFileSync(shared.caFile) } };
    expect(await (await connectForTest(urlOf('node0.test'), options)).mget(KEYS)).toEqual(NOTHING);

    await present(await ownerOf(cluster, 'a'), 'impostor.test');
    const redis = await connectForTest(urlOf('node0.test'), options);
    await until(async () => /altnames/.test((await failureOf(redis.with({ timeout: 300 }).get('a'))).message));
  });
});

describe('with a cluster', () => {
  const cluster = useCluster(STEADY);
  const everywhere = (...argv: string[]) => Promise.all(cluster.nodes.map((node) => node.call(...argv)));
  const grant = (user: string, rules: string) =>
    everywhere('ACL', 'SETUSER', user, 'on', '~*', '&*', ...rules.split(' '));

  it('sends redirects through mapAddress too', async () => {
    const { redis, proxies } = await connectThroughProxies(cluster);
    const move = await cluster.beginMove(slotOf('mapped'));
    await redis.set('mapped', 'x'.repeat(10_000));
    await move.finish();
    expect(await redis.get('mapped')).toHaveLength(10_000);
    const { requests, replies } = proxies.of(move.target).received;
    expect(Math.min(requests, replies)).toBeGreaterThan(10_000);
  });

  it.each(['unknown-endpoint', 'hostname'])('finds nodes that have no %s to announce', async (type) => {
    await configure(cluster.nodes, 'cluster-preferred-endpoint-type', () => type);
    onTestFinished(() => configure(cluster.nodes, 'cluster-preferred-endpoint-type', () => 'ip'));
    const redis = await connectForTest(cluster.url, PATIENT);
    const move = await cluster.beginMove(slotOf(type));
    expect(await redis.incr(type)).toBe(1);
    await move.finish();
    expect(await redis.incr(type)).toBe(2);
  });

  it.each([
    '+@all -@dangerous -@admin -client',
    '+@read +@write +@transaction +@pubsub +asking +cluster|slots +cluster|nodes',
  ])('works as a user with %s', async (rights) => {
    await everywhere('ACL', 'DELUSER', 'app');
    await grant('app', `>sesame ${rights}`);
    const redis = await connectForTest(cluster.url, { ...PATIENT, username: 'app', password: 'sesame', cache: true });
    await redis.subscribe('news', () => {});
    await redis.set('acl', 1);
    await cluster.moveSlot(slotOf('acl'));
    expect(await redis.multi((tx) => [tx.incr('acl')])).toEqual([2]);
    expect(await redis.get('acl')).toBe('2');
    await (await ownerOf(cluster, 'acl')).call('SET', 'acl', 3);
    expect(await redis.get('acl')).toBe('3');
    expect(await collect(redis.scan({ match: 'acl' }))).toEqual(['acl']);
  });

  it("fails with the server's reason for each address, and without the password", async () => {
    await grant('blind', '>sesame +@all -cluster');
    const closed = await forTest(startProxy(cluster.nodes[0] as LocalNode));
    closed.set({ refuse: true });
    const denied = await failureOf(connect([cluster.url, closed.url], { username: 'blind', password: 'sesame' }));
    const wrong = await failureOf(connect(cluster.url, { ...PATIENT, username: 'blind', password: 'sesame!' }));
    expect(denied.message.split('\n').slice(1)).toEqual([
      expect.stringMatching(`${cluster.nodes[0]?.address}: NOPERM .*cluster\\|slots`),
      expect.stringContaining(closed.address),
    ]);
    expect(wrong).toMatchObject({ code: 'AUTH_FAILED', message: expect.stringContaining('WRONGPASS') });
    expect(inspect([denied, wrong], { depth: 9 })).not.toContain('sesame');
  });

  it('asks the provider for credentials at each new connection, and outlasts its failure', async () => {
    await grant('rotating', '>first +@all');
    const passwords = ['first'];
    const credentials = async () => {
      const password = passwords.length > 1 ? passwords.shift() : passwords[0];
      if (password === '') throw new Error('The vault is down.');
      return { username: 'rotating', password };
    };
    const redis = await connectForTest(cluster.url, { ...PATIENT, credentials });
    const heard: string[] = [];
    await redis.subscribe('rotation', (message) => heard.push(message), { onGap: () => heard.push('gap') });
    await redis.mget(KEYS);

    await grant('rotating', 'resetpass >second');
    passwords.splice(0, 1, '', 'second');
    await everywhere('CLIENT', 'KILL', 'USER', 'rotating');
    await until(() => heard.length === 1);
    await cluster.moveSlot(slotOf('rotation'));
    await redis.refresh();
    expect(await redis.mget(KEYS)).toEqual(NOTHING);
    await redis.publish('rotation', 'hello');
    await until(() => heard.length === 2);
    expect(heard).toEqual(['gap', 'hello']);
  });

  it('gives up on a provider or a server that does not answer, and says which', async () => {
    const options = { connectTimeout: 200 };
    const credentials = () => new Promise<never>(() => {});
    await expect(connect(cluster.url, { ...options, credentials })).rejects.toThrow(/no credentials .* 200 ms/);
    const mute = await forTest(startProxy(cluster.nodes[0] as LocalNode));
    mute.set({ swallowReplies: true });
    await expect(connect(mute.url, options)).rejects.toThrow(`${mute.address}: no answer within 200 ms`);
  });

  it('sends nothing to a node of another cluster that has taken over an address', async () => {
    const foreign = await forTest(startCluster({ ...STEADY, shards: 1 }));
    const [stranger] = foreign.nodes as [LocalNode];
    const owner = await ownerOf(cluster, 'foreign');
    const seed = cluster.nodes.find((node) => node !== owner) as LocalNode;
    let taken = true;
    const mapAddress = ({ port }: { port: number }) => (taken && port === owner.port ? stranger : undefined);
    const redis = await connectForTest(seed.url, { ...PATIENT, mapAddress });
    const hasty = redis.with({ timeout: 300 });
    await until(async () => /another cluster/.test((await failureOf(hasty.incr('foreign'))).message));
    await redis.refresh();
    expect(redis.nodes()).toHaveLength(3);
    taken = false;
    expect([await redis.incr('foreign'), await stranger.call('DBSIZE')]).toEqual([1, 0]);
  });

  it.each([
    ['empty', '*0\r\n'],
    ['malformed', '*1\r\n*3\r\n:0\r\n:16383\r\n*3\r\n:7\r\n:7\r\n:7\r\n'],
    ['older', undefined],
  ])('keeps its map when it is given one that is %s', async (_, slots) => {
    await cluster.moveSlot(slotOf('epoch'));
    const { redis, proxies } = await connectThroughProxies(cluster);
    await redis.ping();
    await redis.refresh();
    const before = redis.nodes().map(({ address, slots }) => ({ address, slots }));
    const { host, port, id } = cluster.nodes[0] as LocalNode;
    const allOnOne = `*1\r\n*3\r\n:0\r\n:16383\r\n*3\r\n+${host}\r\n:${port}\r\n+${id}\r\n`;
    const asked = proxies.all.map((proxy) => {
      proxy.set({ swallowReplies: true });
      return { proxy, bytes: proxy.received.requests };
    });
    const refreshing = redis.refresh();
    await Promise.all(
      asked.map(async ({ proxy, bytes }) => {
        await until(() => proxy.received.requests > bytes);
        proxy.inject(`+cluster_current_epoch:${slots ? 999 : 1}\r\n${slots ?? allOnOne}`);
      }),
    );
    for (const proxy of proxies.all) proxy.reset();
    for (const proxy of proxies.all) proxy.heal();
    await refreshing;
    expect(redis.nodes()).toMatchObject(before);
    expect(await redis.mget(KEYS)).toEqual(NOTHING);
  });
});

it.runIf(process.platform === 'linux')('resolves its hostname again when every node is gone', async () => {
  let address = '127.0.0.1';
  resolveTestNames(() => address);
  const first = await forTest(startCluster({ ...STEADY, shards: 1 }));
  const { port } = first.nodes[0] as LocalNode;
  const redis = await connectForTest(`redis://cache.test:${port}`, PATIENT);
  await redis.set('k', 'old');
  await first.nodes[0]?.stop();
  const reading = started(redis.get('k'));
  await forTest(startCluster({ ...STEADY, shards: 1, host: '127.0.0.2', port }));
  address = '127.0.0.2';
  expect(await reading).toBeNull();
});

const hasIPv6 = Object.values(networkInterfaces()).some((list) => list?.some(({ address }) => address === '::1'));

it.runIf(hasIPv6)('follows redirects to IPv6 addresses', async () => {
  const cluster = await forTest(startCluster({ ...STEADY, shards: 2, host: '::1' }));
  const redis = await connectForTest(cluster.url, PATIENT);
  const move = await cluster.beginMove(slotOf('six'));
  expect(await redis.incr('six')).toBe(1);
  await move.finish();
  expect(await redis.incr('six')).toBe(2);
});

describe('behind a managed endpoint', () => {
  it('gives the replica port no data commands, and lets a refused command fail alone', async () => {
    const config = { user: 'default on nopass ~* &* +@all -psubscribe -client -config' };
    const cluster = await forTest(startCluster({ shards: 1, nodeTimeout: 60_000, config }));
    resolveTestNames();
    const proxies = await Promise.all(cluster.nodes.map((node) => forTest(startProxy(node))));
    const mapAddress = ({ port }: { port: number }) => ({
      host: 'managed.test',
      port: proxies.find(({ target }) => target.port === port)?.port ?? port,
    });
    const redis = await connectForTest(`redis://managed.test:${proxies[0]?.port}`, { ...PATIENT, mapAddress });
    const heard: string[] = [];
    const [refused] = await Promise.all([
      failureOf(redis.psubscribe('*', () => {})),
      redis.subscribe('news', (message) => heard.push(message)),
      ...range(20).map((i) => redis.get(`k${i}`)),
    ]);
    expect(refused.code).toBe('NOPERM');
    await redis.publish('news', 'hello');
    await until(() => heard.length === 1);
    expect(await timesRun(cluster.nodes[1] as LocalNode, 'get')).toBe(0);
  });

  it('dials again when the primary has become a replica and its name has moved on', async () => {
    const [old, heir] = await Promise.all([forTest(startServer()), forTest(startServer())]);
    const endpoint = await forTest(startProxy(old));
    const redis = await connectForTest(endpoint.url, PATIENT);
    await redis.set('k', 'old');
    await old.call('REPLICAOF', heir.host, heir.port);
    endpoint.target.port = heir.port;
    await redis.set('k', 'new');
    expect(await heir.call('GET', 'k')).toBe('new');
  });

  it('stays with one of several standalone servers for as long as that is a primary', async () => {
    const servers = await Promise.all([forTest(startServer()), forTest(startServer())]);
    const redis = await connectForTest([servers[0].url, servers[1].url], PATIENT);
    for (const count of range(20)) {
      expect(await redis.incr('k')).toBe(count + 1);
      await redis.refresh();
    }
  });
});
