// Audits generated repositories of 5,000 and 50,000 files. Run: npx tsx bench/audit.ts
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const FILES_PER_MODULE = 100;
/** Of a module's files, this many use Redis, each with one mistake. */
const REDIS_FILES = 4;
const AUDIT = new URL('../dist/tools/audit/audit.js', import.meta.url).href;

function repeated(line: (index: number) => string): string {
  return Array.from({ length: 40 }, (_, index) => line(index)).join('\n');
}

function java(module: number, index: number): string {
  const methods = repeated(
    (n) => `  int total${n}(List<Integer> items) { return items.stream().mapToInt(i -> i * ${n}).sum(); }`,
  );
  const redis = `  org.springframework.data.redis.core.StringRedisTemplate redis;
  void move(long id) { redis.rename(File9.KEY + id, "old:" + id); }`;
  const body = `  static final String KEY = "k${index}:";\n${index < REDIS_FILES ? redis : ''}\n${methods}`;
  return `package m${module};\nimport java.util.List;\nclass File${index} {\n${body}\n}\n`;
}

function typescript(index: number): string {
  const functions = repeated(
    (n) => `export const total${n} = (items: number[]) => items.reduce((sum, i) => sum + i * ${n}, 0);`,
  );
  const redis = `import type { Redis } from 'ioredis';\nimport { KEY as OTHER } from './File9.js';
export const drop = (redis: Redis, id: string) => redis.del(KEY + id, OTHER + id);`;
  return `export const KEY = 'k${index}:';\n${index < REDIS_FILES ? redis : ''}\n${functions}\n`;
}

function measure(files: number): number {
  const root = mkdtempSync(join(tmpdir(), 'slotwise-bench-'));
  try {
    for (let module = 0; module < files / FILES_PER_MODULE; module++) {
      mkdirSync(join(root, `m${module}`));
      for (let index = 0; index < FILES_PER_MODULE; index++) {
        const [extension, text] = module % 2 === 0 ? ['java', java(module, index)] : ['ts', typescript(index)];
        writeFileSync(join(root, `m${module}`, `File${index}.${extension}`), text);
      }
    }
    // A process of its own, so that start-up and peak memory are counted.
    const program = `const { findings } = await (await import(process.argv[1])).audit([process.argv[2]]);
      const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
      console.log(JSON.stringify([findings.reduce((sum, { places }) => sum + 1 + (places?.length ?? 0), 0), performance.now(), (userCPUTime + systemCPUTime) / 1000, maxRSS / 1024]));`;
    const output = execFileSync(process.execPath, ['--input-type=module', '-e', program, AUDIT, root]);
    const [findings, wall = 0, cpu, megabytes] = (JSON.parse(String(output)) as number[]).map(Math.round);
    const planted = (files / FILES_PER_MODULE) * REDIS_FILES;
    console.log(
      `${files} files: ${wall} ms (${cpu} ms of CPU), ${megabytes} MB, ${findings} of ${planted} mistakes found`,
    );
    return wall;
  } finally {
    rmSync(root, { recursive: true });
  }
}

const small = measure(5000);
console.log(`Ten times the files took ${(measure(50_000) / small).toFixed(1)} times as long.`);
console.log('Targets: 5,000 files in under 3,000 ms and 500 MB; ten times the files in at most ten times as long.');
