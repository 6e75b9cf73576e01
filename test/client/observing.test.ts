import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { inspect } from 'node:util';
import { context, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, it, onTestFinished } from 'vitest';
import { script, slotOf } from '../../src/index.js';
import { instrument } from '../../src/otel/index.js';
import { connectForTest, failureOf } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';

const cluster = useCluster({ nodeTimeout: 5000 });

function listen(name: string) {
  const events: unknown[] = [];
  const listener = (event: unknown) => events.push(event);
  subscribe(`slotwise:${name}`, listener);
  onTestFinished(() => void unsubscribe(`slotwise:${name}`, listener));
  return events;
}

it('publishes commands, redirects, topology, connections, and large and slow calls, without a value', async () => {
  const [ends, redirects, topologies, connections, large, slow] = [
    'command:end',
    'redirect',
    'topology',
    'connection',
    'large',
    'slow',
  ].map(listen);
  const redis = await connectForTest(cluster.url, { timeout: 20_000 });
  await redis.set('k', 'secret'.repeat(50_000));
  await cluster.moveSlot(slotOf('k'));
  await redis.get('k');
  await failureOf(redis.run(script(`return redis.error_reply(ARGV[1])`), ['k'], ['secret']));
  await (await cluster.ownerOf(slotOf('k'))).call('CLIENT', 'PAUSE', 1000, 'WRITE');
  await redis.del('k');
  await until(() => topologies?.length === 2);

  expect(ends).toMatchObject([
    { command: 'SET', key: 'k' },
    { command: 'GET' },
    { error: { name: 'ReplyError' } },
    { command: 'DEL' },
  ]);
  expect(redirects).toMatchObject([{ kind: 'MOVED', slot: slotOf('k') }]);
  expect(connections).toContainEqual(expect.objectContaining({ state: 'open' }));
  expect(large).toMatchObject([
    { direction: 'write', key: 'k' },
    { direction: 'read', bytes: 300_000 },
  ]);
  expect(slow).toContainEqual(expect.objectContaining({ command: 'DEL' }));
  expect(inspect([ends, connections, large, slow], { depth: 9 })).not.toContain('secret');
  expect(redis.stats()).toMatchObject({ commands: 4, redirects: 1 });
});

it("records spans and durations by OpenTelemetry's conventions, through a failover", async () => {
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const reader = new (class extends MetricReader {
    protected async onForceFlush() {}
    protected async onShutdown() {}
  })();
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const stop = instrument({ tracerProvider, meterProvider: new MeterProvider({ readers: [reader] }) });
  const redis = await connectForTest(cluster.url, { timeout: 20_000 });
  const owner = await cluster.ownerOf(slotOf('o'));
  const parent = await tracerProvider.getTracer('app').startActiveSpan('request', async (span) => {
    await redis.set('o', 'secret');
    await cluster.ready();
    await cluster.failover(owner);
    await failureOf(redis.lpush('o', 'secret'));
    await redis.pipeline((p) => [p.get('o'), p.get('p')]);
    return span.spanContext().spanId;
  });
  stop();
  await redis.get('o');

  const spans = exporter.getFinishedSpans();
  expect(spans).toMatchObject([
    {
      name: 'SET',
      kind: SpanKind.CLIENT,
      parentSpanContext: { spanId: parent },
      attributes: { 'db.system.name': 'redis', 'db.operation.name': 'SET', 'server.port': owner.port },
    },
    {
      name: 'LPUSH',
      status: { code: SpanStatusCode.ERROR },
      attributes: { 'error.type': 'WRONGTYPE', 'db.response.status_code': 'WRONGTYPE' },
    },
    { name: 'PIPELINE', attributes: { 'db.operation.batch.size': 2 } },
  ]);
  const [metric] = (await reader.collect()).resourceMetrics.scopeMetrics[0]?.metrics ?? [];
  expect(metric?.descriptor).toMatchObject({ name: 'db.client.operation.duration', unit: 's' });
  expect(metric?.dataPoints).toHaveLength(3);
  expect(inspect([spans.map((span) => span.attributes), metric], { depth: 9 })).not.toContain('secret');
});
