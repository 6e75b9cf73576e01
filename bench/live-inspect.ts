// Times `slotwise inspect` against `redis-cli --memkeys` run over each node in turn, and reads its peak memory.
// Usage: npx tsx bench/live-inspect.ts [keys] [shards] [runs]. With 0 shards it uses a standalone server.
import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findServer, startCluster, startServer } from '../src/dev/index.js';
import { connect } from '../src/index.js';

const [keys = 1_000_000, shards = 3, runs = 3] = process.argv.slice(2).map(Number);
const TARGET = { ratio: 3, megabytes: 200 };
const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const REPORT_MEMORY = `data:text/javascript,process.on('exit', () => console.error(process.resourceUsage().maxRSS))`;

/** Two in five keys have a tag of their own, and one in five is a hash. */
async function fill(url: string): Promise<void> {
  await using redis = await connect(url, { timeout: 60_000 });
  for (let from = 0; from < keys; from += 10_000) {
    const ids = Array.from({ length: Math.min(10_000, keys - from) }, (_, i) => from + i);
    await redis.pipeline((p) =>
      ids.map((id) => {
        if (id % 5 === 0) return p.hset(`user:${id}:profile`, { name: `user ${id}`, visits: id });
        return p.set(id % 5 < 3 ? `order:{${id}}:total` : `session:${id}`, 'x'.repeat(20 + (id % 100)));
      }),
    );
  }
}

async function timed(file: string, args: string[]): Promise<{ seconds: number; stdout: string; stderr: string }> {
  const start = performance.now();
  const output = await promisify(execFile)(file, args, { maxBuffer: 2 ** 28 });
  return { seconds: (performance.now() - start) / 1000, ...output };
}

const server = await findServer();
await using deployment = await (shards > 0
  ? startCluster({ shards, replicas: 0, nodeTimeout: 60_000 })
  : startServer());
await fill(deployment.url);
const nodes = 'nodes' in deployment ? deployment.nodes : [deployment];

const ratios: number[] = [];
let megabytes = 0;
for (let run = 0; run < runs; run++) {
  let theirs = 0;
  for (const { url } of nodes) {
    theirs += (await timed(join(dirname(server.path), `${server.name}-cli`), ['-u', url, '--memkeys'])).seconds;
  }
  const ours = await timed(process.execPath, [
    '--import',
    REPORT_MEMORY,
    CLI,
    'inspect',
    deployment.url,
    '--format',
    'json',
  ]);
  if (JSON.parse(ours.stdout).keys !== keys) throw new Error('inspect did not count every key once.');
  megabytes = Math.max(megabytes, Number(ours.stderr.trim().split('\n').at(-1)) / 1024);
  ratios.push(theirs / ours.seconds);
  console.log(`--memkeys ${theirs.toFixed(2)} s, inspect ${ours.seconds.toFixed(2)} s`);
}

const ratio = ratios.sort((a, b) => a - b)[runs >> 1] as number;
console.log(`${server.name} ${server.version}, ${keys} keys on ${nodes.length} node(s)`);
console.log(
  `median ${ratio.toFixed(2)}x as fast (target ${TARGET.ratio}x), peak ${megabytes.toFixed(0)} MB (target under ${TARGET.megabytes})`,
);
process.exitCode = ratio >= TARGET.ratio && megabytes < TARGET.megabytes ? 0 : 1;
