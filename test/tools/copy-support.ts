import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, onTestFinished } from 'vitest';
import { type LocalNode, type LocalServer, startServer } from '../../src/dev/index.js';
import { type Client, connect } from '../../src/index.js';
import { type CopyOptions, copy } from '../../src/tools/copy/copy.js';
import type { CopyResult } from '../../src/tools/copy/result.js';
import { range } from '../support/client.js';
import { useCluster, useServer } from '../support/cluster.js';
import { until } from '../support/wait.js';

type Argument = string | number | Buffer;
export type Call = (...argv: Argument[]) => Promise<unknown>;

export const LATER = 4_102_444_800_123;
export const bytes = (text: string) => Buffer.from(text, 'latin1');

/** An empty server, an empty cluster and a fresh state file for each test. */
export function useCopy() {
  const source = useServer();
  const cluster = useCluster({ replicas: 0, nodeTimeout: 15_000 });
  const pair = {
    source,
    cluster,
    from: undefined as unknown as Client,
    to: undefined as unknown as Client,
    folder: '',
    stateFile: '',
    copy: (options: CopyOptions = {}, from = source.url) =>
      copy(from, cluster.url, { stateFile: pair.stateFile, ...options }),
    /** Resolves once the copy is in sync. */
    async follow(options: CopyOptions = {}, from = source.url) {
      const cut = new AbortController();
      const notices: string[] = [];
      const done = pair.copy({ cutOver: cut.signal, notify: (message) => notices.push(message), ...options }, from);
      const inSync = (times: number) =>
        until(() => notices.filter((notice) => notice.startsWith('In sync')).length >= times);
      await Promise.race([inSync(1), done]);
      const cutOver = () => {
        cut.abort();
        return done;
      };
      return { done, inSync, cutOver, notices };
    },
  };
  beforeEach(async () => {
    for (const node of [source, ...(await cluster.primaries())]) {
      await node.call('FLUSHALL');
      await node.call('FUNCTION', 'FLUSH');
    }
    [pair.from, pair.to] = await Promise.all([connect(source.url), connect(cluster.url)]);
    pair.folder = mkdtempSync(join(tmpdir(), 'slotwise-copy-'));
    pair.stateFile = join(pair.folder, 'state');
  });
  afterEach(async () => {
    await Promise.all([pair.from.close(), pair.to.close()]);
    rmSync(pair.folder, { recursive: true });
  });
  return pair;
}

/** A server for one test, which has never been flushed. */
export async function ownServer() {
  const server = await startServer();
  onTestFinished(() => server[Symbol.asyncDispose]());
  return server;
}

export function stateForTest() {
  const folder = mkdtempSync(join(tmpdir(), 'slotwise-copy-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'state');
}

/** Has a server evict this key, and any other that has an expiry time. */
export async function evict(server: LocalNode, key: string) {
  await server.call('EXPIRE', key, 1000);
  await server.call('CONFIG', 'SET', 'maxmemory-policy', 'volatile-lru', 'maxmemory', 1);
  await until(async () => (await server.call('EXISTS', key)) === 0);
  await server.call('CONFIG', 'SET', 'maxmemory', 0);
}

export const findingOf = ({ findings }: CopyResult, rule: string) => findings.find((finding) => finding.rule === rule);

export const isLinked = async (replica: LocalServer) =>
  (await replica.call<string>('INFO', 'replication')).includes('master_link_status:up');

/** Makes one server a replica of another, perhaps through a proxy, and waits until it has all that the other has. */
export async function replicate(
  replica: LocalServer,
  primary: LocalServer,
  via: { host: string; port: number } = primary,
) {
  await replica.call('REPLICAOF', via.host, via.port);
  await until(() => isLinked(replica));
  // WAIT is about this connection's last write.
  await primary.call('PUBLISH', 'sync', '');
  await until(async () => (await primary.call('WAIT', 1, 100)) === 1);
}

const INTEGERS = [0, 12, 13, 127, 128, -1, -4096, 4095, 4096, -32768, 32768, 2 ** 23, -(2 ** 31), 2 ** 31];
const AWKWARD = [...INTEGERS, '9223372036854775807', '-9223372036854775808', '007', '1.0', '', bytes('\xff\x00\r\n')];
const LONG = [63, 64, 125, 126, 253, 254, 4095, 4096, 16_378, 16_384, 70_000].map((length) =>
  'ab'.repeat(length).slice(length),
);
const SCORES = [0.1, 1 / 3, -1e-300, 5e-324, 1.7976931348623157e308, 2 ** 53, 1e21, 3, 'inf', '-inf'];

/** Streams with trimmed and deleted entries that are still pending, an idle consumer, and no entries at all. */
async function fillStreams(call: Call) {
  for (const i of range(40)) await call('XADD', 'stream', `${i + 1}-1`, 'n', i, bytes('\xfe'), '', 'n', 'twice');
  await call('XGROUP', 'CREATE', 'stream', 'workers', '0');
  await call('XGROUP', 'CREATE', 'stream', bytes('late\xff'), '$');
  await call('XREADGROUP', 'GROUP', 'workers', 'ann', 'COUNT', 10, 'STREAMS', 'stream', '>');
  await call('XREADGROUP', 'GROUP', 'workers', 'bob', 'COUNT', 10, 'STREAMS', 'stream', '>');
  await call('XREADGROUP', 'GROUP', 'workers', 'idle', 'COUNT', 1, 'STREAMS', 'stream', '>');
  await call('XCLAIM', 'stream', 'workers', 'bob', 0, '5-1', 'RETRYCOUNT', 7);
  await call('XACK', 'stream', 'workers', '6-1', '21-1');
  await call('XTRIM', 'stream', 'MAXLEN', 38);
  await call('XDEL', 'stream', '12-1', '40-1');
  await call('XGROUP', 'CREATE', 'stream:new', 'g', '$', 'MKSTREAM');
  await call('XADD', 'stream:drained', '7-7', 'a', 1);
  await call('XGROUP', 'CREATE', 'stream:drained', 'g', '0');
  await call('XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', 'stream:drained', '>');
  await call('XTRIM', 'stream:drained', 'MAXLEN', 0);
}

/** Every type in every encoding, with the values at which encodings change. Gives the keys. */
export async function fillEveryKind(call: Call): Promise<Argument[]> {
  const keys: Argument[] = ['stream', 'stream:new', 'stream:drained'];
  const put = (command: string, key: Argument, ...args: Argument[]) => keys.push(key) && call(command, key, ...args);
  const many = range(700).map((i) => `member-${i}`);
  await Promise.all([
    ...[...AWKWARD, ...LONG].map((value, i) => put('SET', `string:${i}`, value)),
    put('SET', '', 'the empty key'),
    put('SET', bytes('\xff\x00{\xfe}'), 'a binary key'),
    put('SET', 'ключ 😀', 'text'),
    put('RPUSH', 'list:small', ...AWKWARD),
    put('RPUSH', 'list:long', ...LONG, ...AWKWARD, ...many),
    put('SADD', 'set:16', 1, -2),
    put('SADD', 'set:64', ...INTEGERS, '9223372036854775807'),
    put('SADD', 'set:small', ...AWKWARD),
    put('SADD', 'set:long', ...LONG, ...many),
    put('HSET', 'hash:small', ...AWKWARD.flatMap((item) => [item, item])),
    put('HSET', 'hash:long', ...[...LONG, ...many].flatMap((item, i) => [item, i])),
    put('ZADD', 'zset:small', ...SCORES.flatMap((score, i) => [score, AWKWARD[i] as Argument])),
    put('ZADD', 'zset:long', ...many.flatMap((member, i) => [SCORES[i] ?? i / 7, member])),
    put('PFADD', 'hyperloglog', ...many),
    put('GEOADD', 'places', 13.361389, 38.115556, 'Palermo'),
    fillStreams(call),
  ]);
  for (const key of ['string:0', 'hash:small', 'set:long', 'stream']) await call('PEXPIREAT', key, LATER);
  return keys;
}

/** A key of each type that is too big for one DUMP. */
export async function fillBig(call: Call): Promise<string[]> {
  const items = range(2500).map((i) => `${i}`.padEnd(600, '.'));
  await Promise.all([
    call('SET', 'big:string', bytes('\xff0123456'.repeat(300_000))),
    call('RPUSH', 'big:list', ...items),
    call('SADD', 'big:set', ...items),
    call('HSET', 'big:hash', ...items.flatMap((item, i) => [i, item])),
    call('ZADD', 'big:zset', ...items.flatMap((item, i) => [i / 3, item])),
    ...items.map((item, i) => call('XADD', 'big:stream', `${i + 1}-0`, 'item', item)),
    call('XGROUP', 'CREATE', 'big:stream', 'g', '0'),
    call('XREADGROUP', 'GROUP', 'g', 'c', 'COUNT', 900, 'STREAMS', 'big:stream', '>'),
    call('PEXPIREAT', 'big:hash', LATER),
  ]);
  return ['string', 'list', 'set', 'hash', 'zset', 'stream'].map((type) => `big:${type}`);
}

function plain(reply: unknown): unknown {
  if (Buffer.isBuffer(reply)) return reply.toString('latin1');
  if (Array.isArray(reply)) return reply.map(plain);
  if (typeof reply !== 'object' || reply === null) return reply;
  // These tell how a server stores a stream, or when a consumer last called.
  const kept = Object.entries(reply).filter(([field]) => !/^(radix|recorded|seen-time|active-time)/.test(field));
  return Object.fromEntries(kept.map(([field, value]) => [field, plain(value)]));
}

/** A key's content by plain commands, with none of the code under test. */
export async function contentOf(call: Call, key: Argument) {
  const type = String(await call('TYPE', key));
  const read: Record<string, Argument[]> = {
    string: ['GET', key],
    list: ['LRANGE', key, 0, -1],
    set: ['SMEMBERS', key],
    hash: ['HGETALL', key],
    zset: ['ZRANGE', key, 0, -1, 'WITHSCORES'],
    stream: ['XINFO', 'STREAM', key, 'FULL', 'COUNT', 0],
  };
  const content = plain(await call(...(read[type] ?? ['DUMP', key])));
  return { type, content: type === 'set' ? (content as string[]).sort() : content };
}

export const callOf = (redis: Client): Call => {
  const binary = redis.with({ binary: true, timeout: 20_000 });
  return (command, ...args) => binary.call(command as string, ...args);
};

export function snapshotOf(redis: Client, keys: readonly Argument[]) {
  const call = callOf(redis);
  return Promise.all(
    keys.map(async (key) => ({ key, ...(await contentOf(call, key)), expiresAt: await call('PEXPIRETIME', key) })),
  );
}
