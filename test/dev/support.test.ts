import { describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../../src/dev/index.js';
import { NodeClient } from '../../src/transport/node-client.js';
import { makeCertificates } from '../support/certificates.js';
import { useServer } from '../support/cluster.js';
import { startProxy } from '../support/proxy.js';
import { startSentinel } from '../support/sentinel.js';
import { until } from '../support/wait.js';

// Other tests prove nothing unless these faults really happen.
describe('the test proxy', () => {
  const server = useServer();

  async function through() {
    const proxy = await startProxy(server);
    onTestFinished(() => proxy.close());
    return { proxy, client: await NodeClient.open(proxy) };
  }

  it('delays, throttles and splits replies without changing them', async () => {
    const { proxy, client } = await through();
    const text = 'é'.repeat(25_000);
    proxy.set({ latency: 20, replyDelay: 20, bytesPerSecond: 1_000_000, pieceSize: 999 });
    const start = performance.now();
    expect(await client.call(['ECHO', text])).toBe(text);
    expect(performance.now() - start).toBeGreaterThan(20 + 20 + 20 + 45 + 45);
  });

  it('passes a write on, swallows its reply and resets', async () => {
    const { proxy, client } = await through();
    proxy.set({ swallowReplies: true });
    const reply = client.call(['INCR', 'n']);
    await until(() => server.call('GET', 'n'));
    proxy.reset();
    await expect(reply).rejects.toMatchObject({ name: 'ConnectionError' });
  });

  it('cuts a connection inside a reply', async () => {
    const { proxy, client } = await through();
    proxy.cutAfter(10);
    expect(await client.call(['PING'])).toBe('PONG');
    await expect(client.call(['PING'])).rejects.toMatchObject({ name: 'ConnectionError' });
  });

  it('silences open connections and serves new ones', async () => {
    const { proxy, client } = await through();
    proxy.blackHole();
    const before = proxy.received.requests;
    client.call(['SET', 'lost', '1']).catch(() => {});
    await until(() => proxy.received.requests > before);
    expect(await (await NodeClient.open(proxy)).call(['GET', 'lost'])).toBeNull();
    expect(client.closed).toBe(false);
  });

  it('injects bytes, closes idle connections and refuses new ones until healed', async () => {
    const { proxy, client } = await through();
    proxy.set({ holdReplies: true });
    const reply = client.call(['PING']);
    await until(() => proxy.received.replies > 0);
    proxy.inject('+FORGED\r\n');
    expect(await reply).toBe('FORGED');
    proxy.set({ idleTimeout: 10, refuse: true });
    await until(() => client.closed);
    await expect(NodeClient.open(proxy)).rejects.toMatchObject({ name: 'ConnectionError' });
    proxy.heal();
    expect(await (await NodeClient.open(proxy)).call(['PING'])).toBe('PONG');
  });
});

describe.concurrent('other set-ups', () => {
  it('runs a cluster over TLS, with a certificate for a name only', async () => {
    await using tls = await makeCertificates(['cache.test']);
    await using cluster = await startCluster({ shards: 2, tls });
    const owner = await cluster.moveSlot(0);
    const client = await NodeClient.open(owner, { tls: { ca: tls.ca, servername: 'cache.test' } });
    expect(await client.call(['SET', '', 'v'])).toBe('OK');
    expect(cluster.url).toMatch(/^rediss:/);
  });

  it('fails over under Sentinel', async () => {
    await using group = await startSentinel({ password: 'secret' });
    expect(await group.failover()).toBe(group.replica);
    expect((await group.replica.call('ROLE'))[0]).toBe('master');
  });
});
