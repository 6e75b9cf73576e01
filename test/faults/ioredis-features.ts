/** The work of the random test as an application on `slotwise/ioredis` does it. */
import { once } from 'node:events';
import { SlotwiseError } from '../../src/index.js';
import { Redis } from '../../src/ioredis/index.js';
import { kept } from '../ioredis/clients.js';
import { until } from '../support/wait.js';
import { repeat } from './actions.js';
import type { Deployment } from './deployments.js';
import { type Feature, idleTags, TAGS, TIMEOUT } from './features.js';
import { History, succeeded, twinOf } from './history.js';
import { startTopics } from './messages.js';
import { BLOCK, startQueues } from './pops.js';
import { PADDING, PUSH, PUSH_AND_REFUSE, REFUSALS, startAppending } from './traffic.js';

const SCRIPTS = { push: { numberOfKeys: 1, lua: PUSH }, pushAndRefuse: { numberOfKeys: 1, lua: PUSH_AND_REFUSE } };

function unwrapped([error, value]) {
  if (error) throw error;
  return value;
}

/** The script's own error must come back as it is. */
const refusing = (call) => (redis, key, id) => {
  const text = REFUSALS[id % REFUSALS.length].replace('$slot', '1').replace('$node', '127.0.0.1:1');
  return call(redis, key, id, text).catch((error) => error.message === text || Promise.reject(error));
};

const WAYS = {
  plain: (redis, key, id) => redis.rpush(key, id),
  pipeline: async (redis, key, id) =>
    unwrapped(
      (
        await redis
          .pipeline()
          .get(`other:${id % 50}`)
          .rpush(key, id)
          .mget('x', 'y')
          .exec()
      )[1],
    ),
  multi: async (redis, key, id) => unwrapped((await redis.multi().llen(key).push(key, id).exec())[1]),
  pair: async (redis, key, id) => (await redis.multi().rpush(key, id).rpush(twinOf(key), id).exec()).map(unwrapped),
  eval: (redis, key, id) => redis.eval(PUSH, 1, key, id),
  script: (redis, key, id) => redis.push(key, id),
  large: (redis, key, id) => redis.push(key, id, id % 4 ? '' : PADDING),
  refusingScript: refusing((redis, key, id, text) => redis.pushAndRefuse(key, id, text)),
};

async function watch(redis, key, id) {
  await redis.unwatch();
  const [, length] = await Promise.all([redis.watch(key), redis.llen(key)]);
  const reply = await redis.multi().rpush(key, `${id} ${length}`).exec();
  if (reply === null) throw new SlotwiseError('WATCH_CONFLICT', 'WATCH_CONFLICT', 'not-run');
}

function placeOf(target) {
  const address = (given) =>
    typeof given === 'string' ? { host: new URL(given).hostname, port: Number(new URL(given).port) } : given;
  return target.sentinels
    ? { name: target.name, sentinels: target.sentinels.map(address) }
    : address([target].flat()[0]);
}

export async function startIoredisFeatures({ target, mapAddress, directTarget }: Deployment, seed: number) {
  const clients = [];
  const common = {
    commandTimeout: TIMEOUT,
    socketTimeout: TIMEOUT,
    retryStrategy: () => 20,
    maxRetriesPerRequest: null,
    scripts: SCRIPTS,
  };
  const natMap = (key: string) => mapAddress?.({ host: key.split(':')[0], port: Number(key.split(':')[1]) });
  const open = () => clients[clients.push(kept(new Redis({ ...common, ...placeOf(target), natMap }))) - 1];
  const other = kept(new Redis({ ...common, ...placeOf(directTarget) }));
  const all = (key: string) => until(() => other.lrange(key, 0, -1));
  const features: Record<string, Feature> = {};

  const redis = open();
  const keys = TAGS.map((tag) => `${tag}:mixed:0`);
  const lists = { write: (way, key, id) => WAYS[way](redis, key, id), last: (key) => redis.lindex(key, -1), all };
  const traffic = startAppending(lists, keys, Object.keys(WAYS), 200, seed);
  features.mixed = { ...traffic, idleSince: (time) => idleTags(traffic, keys, time) };

  const history = new History();
  const watched = TAGS.map((tag) => `${tag}:watch:0`);
  const writers = [...watched, ...watched].map((key) => {
    const own = open();
    return () => history.record(key, 'watch', true, (id) => watch(own, key, id));
  });
  const stop = repeat(40, ...writers);
  features.watch = {
    history,
    stop,
    idleSince: (time) =>
      watched.filter((key) => !history.since(time).some((call) => call.key === key && succeeded(call))),
    finish: () => stop().then(() => history.violations(all)),
  };

  const idle = [];
  const lend = (work) => {
    const client = idle.pop() ?? open();
    return work(client).finally(() => idle.push(client));
  };
  const pops = {
    blpop: (key) => lend((client) => client.blpop(key, BLOCK / 1000)),
    lpop: (key) => lend((client) => client.lpop(key)),
  };
  features.pops = startQueues({ pops, push: (key, job) => other.rpush(key, job), all }, TAGS, TIMEOUT);

  // An application learns of a gap from the next "ready". The gap lies before that, and after the one before.
  async function listen(method, name, listener, onGap) {
    const subscriber = open();
    // A call's deadline is too short for connecting on a busy machine.
    await once(subscriber, 'ready');
    await subscriber[method](name);
    let steadyAt = performance.now();
    for (const event of ['message', 'pmessage', 'smessage'])
      subscriber.on(event, (...args) => listener(args.at(-1), args.at(-2)));
    subscriber.on('ready', () => {
      onGap({ duration: performance.now() - steadyAt });
      steadyAt = performance.now();
    });
  }
  const run = (source, names, args) => other.eval(source, names.length, ...names, ...args);
  features.messages = await startTopics({ listen, run, all }, TAGS);

  const close = async () => void (await Promise.all(clients.map((client) => client.quit())));
  return { features: Object.entries(features), close };
}
