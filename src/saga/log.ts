/** The calls that read and change a saga's record and its entry in the index. */
import type { Client } from '../client/client.js';
import { type Script, script } from '../engine/script.js';
import { NOW } from '../lua/now.js';
import { indexKey, KEPT, type KeptRun, keptSuffix, type Listing, type SagaLocation } from './names.js';
import { decodeRecord, encodeRecord, headOf, headOfRun, type SagaRecord } from './record.js';

/** Whether `old` is a record whose retention is over, and which only waits to be removed. */
const OVERDUE = `old and now >= (tonumber(string.match(string.sub(old, -40), ',"expires":(%d+)}$')) or math.huge)`;
/** Of one width, so that the index sorts them. */
const TIME_FORMAT = '%017.0f';

/** Returns the record that is stored, in place of a write. It is written again, so that what a runner acts on can be confirmed. */
const RETURN_RECORD = `
if old then redis.call('SET', KEYS[1], old, 'KEEPTTL') end
${NOW}
if ${OVERDUE} then old = false end
return {now, old or '', redis.call('PTTL', KEYS[1])}`;

/** Analysed on first use, not when the package is loaded. */
function lazy<T>(source: string): () => Script<T> {
  let made: Script<T> | undefined;
  return () => {
    made ??= script<T>(source);
    return made;
  };
}

type RecordReply = [time: number, record: string, lifetime: number];

const CREATE = lazy<number | RecordReply>(`
${NOW}
local old = redis.call('GET', KEYS[1])
if now <= tonumber(ARGV[1]) and (not old or ${OVERDUE}) then
  redis.call('SET', KEYS[1], ARGV[2])
  redis.call('ZADD', KEYS[2], '0', ARGV[3])
  return now
end${RETURN_RECORD}`);

const REPLACE = lazy<number | RecordReply>(`
local old = redis.call('GET', KEYS[1])
if old and string.sub(old, 1, #ARGV[1]) == ARGV[1] then
  redis.call('SET', KEYS[1], ARGV[2])
  if ARGV[3] then
    redis.call('ZADD', KEYS[2], '0', ARGV[4])
    redis.call('ZREM', KEYS[2], ARGV[3])
  end
  return 0
end${RETURN_RECORD}`);

const CLOSE = lazy<null>(`
local old = redis.call('GET', KEYS[1])
if old then
  if string.sub(old, 1, #ARGV[1]) ~= ARGV[1] then return end
  if redis.call('PTTL', KEYS[1]) == -1 then redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
end
redis.call('ZREM', KEYS[2], ARGV[2])`);

// ZREM comes first, because a full server lets a script go on once it has written.
const KEEP = lazy<null>(`
local old = redis.call('GET', KEYS[1])
if old and string.sub(old, 1, #ARGV[1]) ~= ARGV[1] then return end
redis.call('ZREM', KEYS[2], ARGV[2])
if not old or string.find(string.sub(old, -40), ',"expires":%d+}$') then return end
${NOW}
local expires = now + ARGV[3]
redis.call('SET', KEYS[1], string.sub(old, 1, -2) .. string.format(',"expires":%.0f}', expires))
redis.call('ZADD', KEYS[2], '0', string.format('${KEPT}${TIME_FORMAT}', expires) .. ARGV[4])`);

/** Defines `between`, which reads the index. Redis 6.0 has only the older command, and an ACL may allow only the newer. */
const BETWEEN = `local function between(min, max, count)
  if redis.REDIS_VERSION then return redis.call('ZRANGE', KEYS[1], min, max, 'BYLEX', 'LIMIT', 0, count) end
  return redis.call('ZRANGEBYLEX', KEYS[1], min, max, 'LIMIT', 0, count)
end`;

const LIST_OVERDUE = lazy<string[]>(`
${BETWEEN}
${NOW}
local last = string.format('(${KEPT}${TIME_FORMAT}', now)
local found = between('(${KEPT}', last, ARGV[1])
table.insert(found, 1, between(last, '(${KEPT}:', 1)[1] or '')
return found`);

const REMOVE = lazy<null>(`
for at = 2, #KEYS do
  local head, old = ARGV[2 * at - 3], redis.call('GET', KEYS[at])
  if old and string.sub(old, 1, #head) == head then redis.call('PEXPIRE', KEYS[at], '0') end
  redis.call('ZREM', KEYS[1], ARGV[2 * at - 2])
end`);

// Scripts, because a client's cache could answer the plain commands with what was true a moment ago.
const READ = lazy<string | null>(`
${NOW}
local old = redis.call('GET', KEYS[1])
if ${OVERDUE} then return false end
return old`);
const PAGE = lazy<string[]>(`${BETWEEN}\nreturn between(ARGV[1], ARGV[2], ARGV[3])`);

/** No record starts like this. */
const NO_HEAD = '-';

export interface LoadedRecord {
  /** The server's time. */
  readonly time: number;
  readonly record: SagaRecord | undefined;
  /** The record has its lifetime or its `expires`, so nothing is left to do. */
  readonly closed: boolean;
}

/** A number means that the write was made. */
export type LogReply = number | RecordReply;

export function loadedRecordOf(location: SagaLocation, [time, text, lifetime]: RecordReply): LoadedRecord {
  const record = text === '' ? undefined : decodeRecord(location, text);
  return { time, record, closed: lifetime >= 0 || record?.expires !== undefined };
}

function listingOf({ progress }: SagaRecord): Listing {
  return progress.status === 'stuck' ? 'stuck' : 'open';
}

/** Writes the record if there is none and it is not too late. Then it gives the server's time. */
export function create(redis: Client, location: SagaLocation, record: SagaRecord, notAfter: number): Promise<LogReply> {
  const args = [`${notAfter}`, encodeRecord(record), location.entry(listingOf(record))];
  return redis.run(CREATE(), [location.record, location.index], args);
}

/** Writes `next` if the log still has `seen`. */
export function replace(redis: Client, location: SagaLocation, seen: SagaRecord, next: SagaRecord): Promise<LogReply> {
  const args = [headOf(seen), encodeRecord(next)];
  const [from, to] = [listingOf(seen), listingOf(next)];
  if (from === to) return redis.run(REPLACE(), [location.record], args);
  return redis.run(REPLACE(), [location.record, location.index], [...args, location.entry(from), location.entry(to)]);
}

export function load(redis: Client, location: SagaLocation): Promise<RecordReply> {
  return redis.run(REPLACE(), [location.record], [NO_HEAD]) as Promise<RecordReply>;
}

/** Gives a finished record its lifetime and takes it off the index. An entry without a record goes too. */
export function close(redis: Client, location: SagaLocation, record: SagaRecord | undefined): Promise<null> {
  const args = [record ? headOf(record) : NO_HEAD, location.entry('open'), `${record?.retention}`];
  return redis.run(CLOSE(), [location.record, location.index], args);
}

/** In place of {@link close}, where a key with a lifetime could be evicted: lists the saga for removal after its retention. */
export function keep(redis: Client, location: SagaLocation, record: SagaRecord): Promise<null> {
  const args = [
    headOf(record),
    location.entry('open'),
    `${record.retention}`,
    keptSuffix(location, record.run, record.slots),
  ];
  return redis.run(KEEP(), [location.record, location.index], args);
}

/** The first entry of a kept saga whose time has not come, or ''; then some of those whose time has. */
export function overdue(redis: Client, slot: number, size: number): Promise<string[]> {
  return redis.run(LIST_OVERDUE(), [indexKey(slot)], [size]);
}

/** Takes kept sagas off one index, and removes their records unless a new run has replaced them. */
export function remove(redis: Client, slot: number, runs: readonly KeptRun[]): Promise<null> {
  const args = runs.flatMap(({ run, entry }) => [headOfRun(run), entry]);
  return redis.run(REMOVE(), [indexKey(slot), ...runs.map(({ location }) => location.record)], args);
}

export async function read(redis: Client, location: SagaLocation): Promise<SagaRecord | undefined> {
  const text = await redis.run(READ(), [location.record]);
  return text === null ? undefined : decodeRecord(location, text);
}

/** Some entries of one index that start with a prefix, which ends in a colon, and come after the given one. */
export function page(redis: Client, slot: number, prefix: string, after: string, size: number): Promise<string[]> {
  return redis.run(PAGE(), [indexKey(slot)], [`(${after}`, `(${prefix.slice(0, -1)};`, size]);
}
