/** Keeps emulated commands that concern the same key apart, whichever instance runs them. */
import { NOW } from '../../lua/now.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { now } from '../../transport/clock.js';
import { sha1 } from '../script-text.js';
import { LOCKS_KEY, REMOVE_IF_SCORE, SHARED_SLOT } from './hidden-keys.js';
import { failBeforeWriting, Refusal } from './refusal.js';
import { ask, unlessError } from './servers.js';
import type { Session } from './session.js';

const LONGEST_PAUSE = 20;
/**
 * Takes all the locks or none. Gives the time at which they end, which is later than for any holder before. It never
 * empties the key, which a migrating slot could not make again. After the PERSIST, a full server allows the rest.
 */
const LOCK = `${NOW}
for i = 2, #ARGV do if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i]) or 0) > now then return end end
redis.call('PERSIST', KEYS[1])
for i = 2, #ARGV do redis.call('ZADD', KEYS[1], now + ARGV[1], ARGV[i]) end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('PEXPIREAT', KEYS[1], redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2])
return redis.call('ZSCORE', KEYS[1], ARGV[2])`;
const BUSY = new Refusal('unsupported-call', () => 'Other emulated commands kept its keys for too long.').frame;

type Work<T> = () => Promise<T>;

/** By lock: the last of this process's holders and waiters, so that only instances have to ask again and again. */
const queues = new Map<string, Promise<unknown>>();

/** A lock lasts for half the deadline of a call, so the one of a proxy that has died is waited out. */
async function holding<T>(session: Session, locks: string[], deadline: number, work: Work<T>): Promise<T> {
  const script = (text: string, argument: string): Promise<Frame> =>
    ask(session, ['EVAL', text, '1', LOCKS_KEY, argument, ...locks], SHARED_SLOT);
  const term = Math.ceil(session.view.timeout / 2);
  for (let pause = 1; now() <= deadline; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    const end = await script(LOCK, `${term}`).then(unlessError).catch(failBeforeWriting);
    if (!end.isNil) return work().finally(() => script(REMOVE_IF_SCORE, end.text()));
    await session.host.core.cluster.pauses.jittered(pause);
  }
  throw BUSY;
}

export function locking<T>(session: Session, names: readonly Wire[], work: Work<T>): Promise<T> {
  const deadline = now() + session.view.timeout;
  const locks = names.map((name) => sha1(name));
  const turn = Promise.all(locks.map((lock) => queues.get(lock))).then(() => holding(session, locks, deadline, work));
  const leave = (): void => {
    for (const lock of locks) if (queues.get(lock) === done) queues.delete(lock);
  };
  const done: Promise<void> = turn.then(leave, leave);
  for (const lock of locks) queues.set(lock, done);
  return turn;
}
