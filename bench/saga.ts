// npx tsx bench/saga.ts [rounds]: transfers by a saga, beside the same written by hand on ioredis.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { connect } from 'slotwise';
import { findServer, type LocalCluster, type LocalNode, startCluster } from 'slotwise/dev';
import { quantile, type Sample } from './measure.js';
import type { SagaJob } from './saga-worker.js';
import { textTable } from './tables.js';

const CLIENTS: SagaJob['client'][] = ['slotwise', 'ioredis', 'ioredis, auto-pipelining'];
const ROUNDS = Number(process.argv[2] ?? 5);
const SECONDS = 1;
const ACCOUNTS = 10_000;
const OPENING_BALANCE = 1_000_000;
const TARGET = 2;

// Plain JavaScript, so that no loader stands between Node and a client. It must lie where it finds the libraries.
const WORKER = fileURLToPath(new URL('../node_modules/.cache/saga-worker.mjs', import.meta.url));
await build({
  entryPoints: [fileURLToPath(new URL('saga-worker.ts', import.meta.url))],
  outfile: WORKER,
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
  alias: { slotwise: fileURLToPath(import.meta.resolve('slotwise')) },
  external: [fileURLToPath(import.meta.resolve('slotwise'))],
});

/** In microseconds. */
async function serverCpu({ nodes }: LocalCluster): Promise<number> {
  const infos = await Promise.all(nodes.map((node) => node.call<string>('INFO', 'cpu')));
  return [...infos.join().matchAll(/used_cpu_(?:sys|user):([\d.]+)/g)].reduce((sum, [, s]) => sum + Number(s) * 1e6, 0);
}

async function round(cluster: LocalCluster, worker: ChildProcess): Promise<number[]> {
  const [before, started] = [await serverCpu(cluster), performance.now()];
  worker.send(SECONDS);
  const [{ value, p99 = 0, cpu = 0 }] = (await once(worker, 'message', { signal: AbortSignal.timeout(60_000) })) as [
    Sample,
  ];
  const transfers = (value * (performance.now() - started)) / 1000;
  return [value, p99, cpu, ((await serverCpu(cluster)) - before) / transfers];
}

async function compare(replicas: number): Promise<void> {
  await using cluster = await startCluster({ replicas, nodeTimeout: 15_000 });
  await using redis = await connect(cluster.url);
  const accounts = Array.from({ length: ACCOUNTS }, (_, n) => `balance:{${n}}`);
  const { host, port } = cluster.nodes[0] as LocalNode;
  const entries = CLIENTS.map((client) => {
    const job: SagaJob = { client, host, port, replicas, accounts: ACCOUNTS };
    return { client, worker: fork(WORKER, [JSON.stringify(job)], { execArgv: [] }), samples: [] as number[][] };
  });
  try {
    // The first two rounds warm up.
    for (let n = -2; n < ROUNDS; n++) {
      for (const { client, worker, samples } of entries) {
        await redis.call('FLUSHALL');
        await redis.with({ replicas }).mset(accounts.map((key) => [key, OPENING_BALANCE] as const));
        const sample = await round(cluster, worker);
        const total = (await redis.mget(accounts)).reduce((sum, balance) => sum + Number(balance), 0);
        if (total !== ACCOUNTS * OPENING_BALANCE) throw new Error(`${client} changed the total.`);
        if (n >= 0) samples.push(sample);
      }
    }
  } finally {
    for (const { worker } of entries) worker.kill();
  }

  const medians = entries.map(({ samples }) =>
    [0, 1, 2, 3].map((at) =>
      quantile(
        samples.map((s) => s[at] as number),
        0.5,
      ),
    ),
  );
  const [ours = 0, ...theirs] = medians.map(([rate = 0]) => rate);
  const rows = medians.map((figures, at) => [CLIENTS[at] as string, ...figures.map((figure) => figure.toFixed(0))]);
  console.log(`\n3 primaries, ${replicas ? 'each write confirmed on a replica' : 'no replicas'}`);
  console.log(textTable([['', 'transfers/s', 'p99 ms', 'client µs', 'servers µs'], ...rows], '  '));
  console.log(`  ${(ours / Math.max(...theirs)).toFixed(2)}x the faster ioredis; the target is ${TARGET}x`);
}

const server = await findServer();
console.log(
  `Node ${process.version}, ${server.name} ${server.version}. 64 callers, medians of ${ROUNDS} rounds of ${SECONDS} s.`,
);
await compare(0);
await compare(1);
