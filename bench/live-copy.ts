// Times `slotwise copy`, its final comparison included, against `redis-cli --cluster import`, and reads its peak memory.
// Then it copies with --follow under writes, and counts the keys that are stale once those have stopped.
// Usage: npx tsx bench/live-copy.ts [keys] [runs]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findServer, startCluster, startServer } from '../src/dev/index.js';
import { type Client, connect } from '../src/index.js';

const [keys = 500_000, runs = 3] = process.argv.slice(2).map(Number);
const TARGET_RATIO = 5;
const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const REPORT_MEMORY = `data:text/javascript,process.on('exit', () => console.error(process.resourceUsage().maxRSS))`;
const HOT_KEYS = 50_000;

/** One key in five is a hash, and one in four of the strings expires. */
async function fill(redis: Client): Promise<void> {
  for (let from = 0; from < keys; from += 10_000) {
    const ids = Array.from({ length: Math.min(10_000, keys - from) }, (_, i) => from + i);
    await redis.pipeline((p) =>
      ids.map((id) => {
        if (id % 5 === 0) return p.hset(`user:${id}`, { name: `user ${id}`, visits: id });
        return p.set(`session:${id}`, `${id}-`.repeat(3 + (id % 15)), id % 5 === 1 ? { ex: 86_400 } : {});
      }),
    );
  }
}

function start(file: string, args: string[]) {
  const started = performance.now();
  const child = spawn(file, args, { stdio: ['ignore', 'ignore', 'pipe'] });
  const log = { text: '' };
  child.stderr.on('data', (piece) => {
    log.text += piece;
  });
  const seconds = once(child, 'close').then(([code]) => {
    if (code !== 0) throw new Error(`${file} exited with ${code}: ${log.text}`);
    return (performance.now() - started) / 1000;
  });
  return { child, log, seconds };
}

const server = await findServer();
await using source = await startServer();
await using cluster = await startCluster({ replicas: 0, nodeTimeout: 60_000 });
await using from = await connect(source.url, { timeout: 60_000 });
await using to = await connect(cluster.url, { timeout: 60_000 });
const folder = mkdtempSync(join(tmpdir(), 'slotwise-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true }));
const copy = (state: string, ...more: string[]): ReturnType<typeof start> =>
  start(process.execPath, [
    '--import',
    REPORT_MEMORY,
    CLI,
    'copy',
    source.url,
    cluster.url,
    '--state',
    join(folder, state),
    ...more,
  ]);
await fill(from);

const ratios: number[] = [];
for (let run = 0; run < runs; run++) {
  const importing = [
    '--cluster',
    'import',
    `${cluster.nodes[0]?.address}`,
    '--cluster-from',
    source.address,
    '--cluster-copy',
  ];
  const theirs = await start(join(dirname(server.path), `${server.name}-cli`), importing).seconds;
  await to.call('FLUSHALL');
  const { log, seconds } = copy(`run-${run}`);
  const ours = await seconds;
  await to.call('FLUSHALL');
  ratios.push(theirs / ours);
  const megabytes = Number(log.text.trim().split('\n').at(-1)) / 1024;
  console.log(`import ${theirs.toFixed(2)} s, copy ${ours.toFixed(2)} s and ${megabytes.toFixed(0)} MB`);
}
const ratio = ratios.sort((a, b) => a - b)[runs >> 1] as number;
console.log(
  `${server.name} ${server.version}, ${keys} keys: median ${ratio.toFixed(2)}x as fast (target ${TARGET_RATIO}x)`,
);

const following = copy('follow', '--follow');
const hot = Array.from({ length: HOT_KEYS }, (_, i) => `hot:${i}`);
const writingSince = performance.now();
let writes = 0;
for (let rounds = 500; rounds > 0 && following.child.exitCode === null; writes += 100) {
  const some = Array.from({ length: 100 }, (_, i) => hot[((writes + i) * 7919) % HOT_KEYS] as string);
  await from.pipeline((p) => some.map((key, i) => ((writes / 100 + i) % 7 === 0 ? p.del(key) : p.incr(key))));
  if (following.log.text.includes('In sync')) rounds--;
}
const stoppedAt = performance.now();
following.child.kill('SIGINT');
await following.seconds;
const cutOver = (performance.now() - stoppedAt) / 1000;
const [wanted, held] = await Promise.all([from.mget(hot), to.mget(hot)]);
const stale = wanted.filter((value, i) => value !== held[i]).length;
const rate = (writes / (stoppedAt - writingSince)) * 1000;
console.log(
  `--follow under ${rate.toFixed(0)} writes a second: cut-over in ${cutOver.toFixed(2)} s, ${stale} stale keys (target 0)`,
);
process.exitCode = ratio >= TARGET_RATIO && stale === 0 ? 0 : 1;
