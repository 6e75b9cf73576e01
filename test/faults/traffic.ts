import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, library, script } from '../../src/index.js';
import { until } from '../support/wait.js';
import { seeded } from './actions.js';
import { History } from './history.js';

const pushScript = script(`return redis.call('RPUSH', KEYS[1], ARGV[1])`);
const pushFunction = library(`#!lua name=traffic
redis.register_function('push', function(keys, args) return redis.call('RPUSH', keys[1], args[1]) end)`).function(
  'push',
);
const PADDING = ' '.repeat(210_000);

type Way = (redis: Client, key: string, id: number) => Promise<unknown>;

const WRITES = {
  plain: (redis, key, id) => redis.rpush(key, id),
  script: (redis, key, id) => redis.run(pushScript, [key], [id]),
  function: (redis, key, id) => redis.run(pushFunction, [key], [id]),
  multi: (redis, key, id) => redis.multi((tx) => [tx.llen(key), tx.rpush(key, id)]),
  pipeline: (redis, key, id) => redis.pipeline((p) => [p.rpush(key, id), p.get(`other:${id % 50}`)]),
  // The argument that the script ignores makes the call take the connection for large values.
  large: (redis, key, id) => redis.run(pushScript, [key], [id, PADDING]),
  confirmed: (redis, key, id) => redis.with({ replicas: 1 }).rpush(key, id),
  hasty: (redis, key, id) => redis.with({ timeout: 1 + (id % 40) }).rpush(key, id),
  aborted: (redis, key, id) => redis.with({ signal: AbortSignal.timeout(id % 10) }).rpush(key, id),
} satisfies Record<string, Way>;

export type WriteWay = keyof typeof WRITES;
export const EVERY_WAY = Object.keys(WRITES) as WriteWay[];

/** Writes and reads that don't wait for each other, at a steady rate, on keys that hold no list yet. */
export function startTraffic(
  redis: Client,
  keys: string[],
  { ways = ['plain'] as WriteWay[], perSecond = 500, seed = 1 } = {},
) {
  const history = new History();
  const random = seeded(seed);
  let open = 0;
  let running = true;

  function issue() {
    const key = keys[random(keys.length)] as string;
    const way = ways[random(ways.length)] as WriteWay;
    const call =
      random(4) === 0
        ? history.record(key, 'read', false, () => redis.lindex(key, -1))
        : history.record(key, way, true, (id) => WRITES[way](redis, key, id));
    open++;
    void call.then(() => open--);
  }

  const issuing = (async () => {
    for (; running; await sleep(4)) for (let i = 0; i < perSecond / 200; i++) issue();
  })();

  /** The first write to one of these keys that was issued from that time on and has succeeded. */
  const firstSuccess = (since: number, among = keys) =>
    history.entries.find(
      ({ issuedAt, settledAt, writes, error, key }) =>
        issuedAt >= since && settledAt !== undefined && writes && !error && among.includes(key),
    );

  async function stop() {
    running = false;
    await issuing;
    // A call that hangs shows in the history.
    await until(() => open === 0, { timeout: 40_000 }).catch(() => {});
  }

  /** Stops, and gives the calls that broke a promise. */
  async function finish() {
    await stop();
    return history.violations((key) => redis.with({ timeout: 30_000 }).lrange(key, 0, -1));
  }

  return { history, firstSuccess, stop, finish };
}
