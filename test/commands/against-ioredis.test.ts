import fc from 'fast-check';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { defineKey } from '../../src/codecs/define-key.js';
import { text } from '../../src/codecs/index.js';
import { connect } from '../../src/index.js';
import { useCluster, useResource, useServer } from '../support/cluster.js';
import { casesFor, type Dice, Spelled } from './cases.js';
import { METHODS, NOT_COMPARABLE, wordsOf } from './methods.js';
import { recordTested } from './tested.js';

const ROUNDS = 25;

const cluster = useCluster({ replicas: 0 });
const standalone = useServer();
const redis = useResource(() => connect(cluster.url));
let peer: Redis;
let known: string[];

beforeAll(async () => {
  peer = new Redis(standalone.url, { protocol: 2 });
  known = ((await peer.call('COMMAND', 'LIST')) as string[]).map((name) => name.toLowerCase());
  const lacking = METHODS.filter((method) => !isKnown(method)).length;
  if (lacking > 0) console.warn(`This server lacks ${lacking} of the methods. .ci/run tests them on others.`);
});
afterAll(() => peer.disconnect());

const isKnown = (method: string) => known.includes(wordsOf(method).join('|'));

const BLOCKING = /^b[lrz]/;
const UNORDERED =
  /^(keys|h(getall|keys|vals|randfield)|s(members|inter|union|diff|pop|randmember)|zrandmember|vrandmember|vsim)$/;
/** These give `[]` for the server's null, or null for its `[]`. */
const EMPTY_IS_NULL = /^(xread|xreadgroup|xrange|zpopmin|zpopmax|xpending)$/;
const CLOCKED = /^h?p?(ttl|expiretime)$/;
/** Names that slotwise gives to what the server sends by position. */
const LABELS = /^(id,fields|key,entries|next,entries,deleted|count,firstId,lastId,consumers|member,.*)$/;

/** The scalars of a reply in order, so that RESP2's flat forms can be compared with slotwise's shapes. */
function scalars(reply: unknown): (string | null)[] {
  if (reply === null) return [null];
  if (Array.isArray(reply)) return reply.flatMap(scalars);
  if (typeof reply === 'object' && !Buffer.isBuffer(reply)) {
    return scalars(LABELS.test(Object.keys(reply).join()) ? Object.values(reply) : Object.entries(reply));
  }
  const word = String(reply).replace(/^(-?)inf$/, '$1Infinity');
  return [/^-?\d+(\.\d+(e.*)?|e.*|\d{20})$/.test(word) ? String(Number(word)) : word.replace(/^-0$/, '0')];
}

function comparable(method: string, reply: unknown) {
  const all = scalars(reply).filter((item) => item !== null || !EMPTY_IS_NULL.test(method));
  // The two servers read their clocks at different moments, so times are compared to two digits.
  if (CLOCKED.test(method)) return all.map((time) => Number(time).toPrecision(2));
  return UNORDERED.test(method) ? all.sort() : all;
}

/** Where ioredis replaces bytes that are not UTF-8, slotwise gives them in an error. */
function withBytes(reply: Promise<unknown>) {
  return reply.catch((error) => (/not UTF-8, or/.test(error.message) ? error.reply : Promise.reject(error)));
}

function outcome(method: string, reply: Promise<unknown>) {
  return withBytes(reply).then(
    (value) => comparable(method, value),
    (error) => ({
      refused: error.name === 'BatchError' ? error.results[0].error.code : (error.code ?? error.message.split(' ')[0]),
    }),
  );
}

const argumentOf = (item: unknown) => (item instanceof Spelled ? item.value : item);
const lineOf = (item: unknown): string[] =>
  item instanceof Spelled ? lineOf(item.words) : Array.isArray(item) ? item.flatMap(lineOf) : [String(item)];

function diceFor(seed: number, makeKey: (kind: string, tag: string, n: number) => unknown) {
  const rolls = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 50_021 });
  let next = 0;
  const int = (min: number, max: number) => min + (rolls[next++ % rolls.length] % (max - min + 1));
  const pick = <T>(...choices: T[]) => choices[int(0, choices.length - 1)];
  const state = { tag: 'a' };
  const dice: Dice = {
    int,
    pick,
    key: (kind) => makeKey(int(0, 40) === 0 ? 'list' : kind, state.tag, int(1, 2)),
    anywhere: () => makeKey('string', pick('a', 'b', 'c'), int(1, 2)),
  };
  return { dice, nextSlot: () => Object.assign(state, { tag: pick('a', 'b') }) };
}

const plainKey = (kind: string, tag: string, n: number) => `${kind}:{${tag}}:${n}`;
const typedKey = (kind: string, tag: string, n: number) =>
  defineKey(`${kind}:{tag}:<n>`, kind.split(':')[0] as 'string', text())({ tag, n });

/** Commands that add data run more often, or most others would meet empty keys. */
const FILLERS = ['set', 'hset', 'rpush', 'sadd', 'zadd', 'zadd', 'geoadd', 'xadd', 'xreadgroup', 'arset', 'vadd'];

async function contentOf(call: (...line: string[]) => Promise<unknown>) {
  const readers: Record<string, string[]> = {
    string: ['get'],
    hash: ['hgetall'],
    list: ['lrange', '0', '-1'],
    set: ['smembers'],
    zset: ['zrange', '0', '-1', 'WITHSCORES'],
    stream: ['xrange', '-', '+'],
    array: ['arscan', '0', '999'],
    vectorset: ['vrange', '-', '+'],
  };
  const content: Record<string, unknown> = {};
  for (const key of (await call('KEYS', '*')) as string[]) {
    const [command, ...rest] = readers[String(await call('TYPE', key))];
    content[key] = [
      comparable(command, await call(command.toUpperCase(), key, ...rest)),
      comparable('ttl', await call('TTL', key)),
    ];
  }
  return content;
}

it.each([
  { way: 'plain keys', seed: 1, makeKey: plainKey, binary: false, batched: false },
  { way: 'a binary view', seed: 2, makeKey: plainKey, binary: true, batched: false },
  { way: 'typed keys', seed: 3, makeKey: typedKey, binary: false, batched: false },
  { way: 'typed keys in pipelines of a binary view', seed: 4, makeKey: typedKey, binary: true, batched: true },
])(
  'gives the replies and leaves the data that ioredis does on one server, with $way',
  async ({ seed, makeKey, binary, batched }) => {
    await Promise.all([redis.flushall(), peer.flushall()]);
    const view = redis.with({ binary });
    const { dice, nextSlot } = diceFor(seed, makeKey);
    const cases = casesFor(dice);
    const methods = Object.keys(cases).filter(isKnown);
    const succeeded = new Set<string>();

    for (let step = 0; step < ROUNDS * methods.length; step++) {
      const method =
        step % 3 === 0 ? dice.pick(...FILLERS.filter((name) => methods.includes(name))) : dice.pick(...methods);
      nextSlot();
      const made = cases[method]();
      const args = (argumentOf(made) as unknown[]).map(argumentOf);
      const [name, ...line] = [...wordsOf(method).map((word) => word.toUpperCase()), ...lineOf(made)];
      // Inside a transaction a blocking command does not wait.
      const batch = BLOCKING.test(method)
        ? 'multi'
        : batched && line.length > 0 && method !== 'keys'
          ? 'pipeline'
          : undefined;
      const ours = batch
        ? view[batch]((queue) => [queue[method](...args)]).then(([reply]) => reply)
        : view[method](...args);
      const theirs =
        batch === 'multi'
          ? peer
              .multi([['call', name, ...line]])
              .exec()
              .then(([[error, reply]]) => (error ? Promise.reject(error) : reply))
          : peer.call(name, ...line);
      const [got, wanted] = await Promise.all([outcome(method, ours), outcome(method, theirs)]);
      expect(got, `step ${step}: ${name} ${JSON.stringify(line)}`).toEqual(wanted);
      if (Array.isArray(got)) succeeded.add(method);
    }

    expect(methods.filter((method) => !succeeded.has(method))).toEqual([]);
    expect(await contentOf((name, ...line) => withBytes(redis.call(name, ...line)))).toEqual(
      await contentOf((name, ...line) => peer.call(name, ...line)),
    );
    recordTested(succeeded);
  },
);

it('has a case for every method whose reply two servers agree on', () => {
  const cases = casesFor(diceFor(0, plainKey).dice);
  expect(METHODS.filter((method) => !(method in cases)).sort()).toEqual(NOT_COMPARABLE);
});
