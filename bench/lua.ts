// How long the Lua analyzer takes, as built: npm run build && npx tsx bench/lua.ts [FILE.lua…]
// Without files it measures scripts of 500 and 5,000 lines that it writes itself.
import { readFileSync } from 'node:fs';
import { analyzeScript } from 'slotwise';

const TARGET_MS = 20;
const TARGET_LINES = 500;
/** Enough for most calls to run optimized. The first call, which does not, is shown too. */
const CALLS = 151;

/** Twenty lines with a helper, branches, nested loops and an argument table. */
function section(n: number): string {
  return `do
  local function save${n}(key, fields, ttl)
    local args = { 'HSET', key }
    for name, value in pairs(fields) do
      args[#args + 1] = name
      args[#args + 1] = tostring(value)
    end
    redis.call(unpack(args))
    if ttl then redis.call('PEXPIRE', key, ttl) end
  end
  local due = redis.call('ZRANGEBYSCORE', KEYS[1], 0, ARGV[1], 'LIMIT', 0, ${n})
  for _, id in ipairs(due) do
    local job = cjson.decode(redis.call('HGET', KEYS[2], id))
    if job.attempts > ${n} then
      save${n}(KEYS[3], { [id] = 'failed:' .. job.reason }, tonumber(ARGV[2]))
    else
      redis.call(job.urgent and 'LPUSH' or 'RPUSH', KEYS[4], id)
    end
  end
end`;
}

function generated(lines: number): [string, string] {
  return ['generated', Array.from({ length: lines / 20 }, (_, n) => section(n)).join('\n')];
}

/** Milliseconds: the lesser of wall time, which other processes inflate, and CPU time, which the compiler's threads do. */
function time(source: string): number {
  const start = performance.now();
  const cpu = process.cpuUsage();
  analyzeScript(source);
  const { user, system } = process.cpuUsage(cpu);
  return Math.min(performance.now() - start, (user + system) / 1000);
}

const files = process.argv.slice(2).map((file): [string, string] => [file, readFileSync(file, 'utf8')]);
for (const [name, source] of files.length > 0 ? files : [generated(TARGET_LINES), generated(10 * TARGET_LINES)]) {
  const first = time(source);
  const median = Array.from({ length: CALLS }, () => time(source)).sort((a, b) => a - b)[CALLS >> 1] as number;
  const lines = source.split('\n').length;
  const missed = median > TARGET_MS * Math.max(1, lines / TARGET_LINES);
  const times = `first call ${first.toFixed(1)} ms, median ${median.toFixed(1)} ms`;
  console.log(
    `${name}: ${lines} lines, ${analyzeScript(source).verdict}, ${times}${missed ? ', over the target' : ''}`,
  );
  if (missed) process.exitCode = 1;
}
