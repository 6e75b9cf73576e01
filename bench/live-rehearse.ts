/** How fast `slotwise rehearse --log` reads, and in how much memory: `npx tsx bench/live-rehearse.ts [lines]`. */
import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { formatTable } from '../src/tools/shared/table.js';
import { formatBytes, formatCount } from '../src/tools/shared/units.js';

const TARGET = 500_000;
const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const REPORT_USAGE = `process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))`;
const SHA = '5f1a9c0e7b3d4e2f8a6c1b0d9e8f7a6b5c4d3e2f';
const JSON_VALUE = String.raw`{\"id\":1001,\"name\":\"a lamp\",\"tags\":[\"home\",\"light\"],\"price\":19.9}`;
const PLAN = ['--rename', 'stock:<id>=stock:{id}', '--rename', 'order:<id>:<n>=order:{id}:<n>'];

/** The commands of one client's nth turn. One that starts with `lua` is a script's call. */
type Traffic = (n: number) => string[][];

const transaction: Traffic = (n) => [
  ['MULTI'],
  ['DECR', `stock:${n}`],
  ['SET', `order:${n}:${n * 7}`, JSON_VALUE],
  ['EXEC'],
];

const shop: Traffic = (n) => {
  if (n % 20 === 0) return transaction(n);
  if (n % 20 === 1) return [['MGET', ...[1, 2, 3, 4, 5].map((i) => `product:${n + i}`)]];
  if (n % 20 === 2)
    return [
      ['EVALSHA', SHA, '1', `limit:${n}`, '60'],
      ['lua', 'incr', `limit:${n}`],
    ];
  if (n % 4 === 3) return [['SET', `session:${crypto.randomUUID()}`, JSON_VALUE, 'EX', '3600']];
  return [n % 2 ? ['HGETALL', `cart:user${n}@example.com`] : ['GET', `product:${n % 5000}`]];
};

function writeLog(path: string, traffic: Traffic, lines: number): number {
  let written = 0;
  for (let n = 0; written < lines; ) {
    const batch: string[] = [];
    while (batch.length < 10_000) {
      const client = `10.0.0.${n % 8}:${40_000 + (n % 200)}`;
      for (const args of traffic(n++)) {
        const [from, ...rest] = args[0] === 'lua' ? args : [client, ...args];
        batch.push(`${(1.7e9 + n / 1e5).toFixed(6)} [0 ${from}] "${rest.join('" "')}"\n`);
      }
    }
    appendFileSync(path, batch.join(''));
    written += batch.length;
  }
  return written;
}

function measure(name: string, path: string, lines: number, args: string[] = []) {
  const start = performance.now();
  const preload = ['--import', `data:text/javascript,${REPORT_USAGE}`];
  const { status, stderr } = spawnSync(process.execPath, [...preload, CLI, 'rehearse', '--log', path, ...args]);
  const seconds = (performance.now() - start) / 1000;
  if (status !== 0 && status !== 1) throw new Error(String(stderr));
  const usage: NodeJS.ResourceUsage = JSON.parse(String(stderr).trim().split('\n').at(-1) as string);
  const cpuSeconds = (usage.userCPUTime + usage.systemCPUTime) / 1e6;
  return { name, lines, perSecond: lines / seconds, perCpuSecond: lines / cpuSeconds, memory: usage.maxRSS * 1024 };
}

const directory = mkdtempSync(join(tmpdir(), 'slotwise-rehearse-'));
try {
  const rows = Object.entries({ shop, 'only cross-slot transactions': transaction }).flatMap(([name, traffic]) => {
    const path = join(directory, name);
    const lines = writeLog(path, traffic, Number(process.argv[2] ?? 3_000_000));
    return [measure(name, path, lines), measure(`${name}, with a plan`, path, lines, PLAN)];
  });
  console.log(
    formatTable(
      [
        { title: 'traffic', cell: (row) => row.name },
        { title: 'lines', right: true, cell: (row) => formatCount(row.lines) },
        { title: 'lines/s', right: true, cell: (row) => formatCount(row.perSecond) },
        { title: 'lines/CPU s', right: true, cell: (row) => formatCount(row.perCpuSecond) },
        { title: 'peak memory', right: true, cell: (row) => formatBytes(row.memory) },
        { title: `target ${formatCount(TARGET)}`, cell: (row) => (row.perSecond >= TARGET ? 'met' : 'missed') },
      ],
      rows,
    ),
  );
} finally {
  rmSync(directory, { recursive: true });
}
