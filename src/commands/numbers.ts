/** Keeps integers exact in commands and replies, or refuses those that a number would round. */
import { CodecError, type Outcome, UsageError } from '../base/errors.js';
import { wouldRound } from '../codecs/decimal.js';
import type { Shape } from './group.js';

/** An increment. Past 2^53 a number may already differ from the integer that the caller meant. */
export function exactStep(step: number | bigint): number | bigint {
  if (typeof step !== 'number' || Number.isSafeInteger(step)) return step;
  throw new UsageError(
    Number.isInteger(step)
      ? 'An integer past 2^53 is not exact as a number. Pass it as a bigint.'
      : 'This command takes a whole number. A counter takes fractions through incrbyfloat() or hincrbyfloat().',
  );
}

function outOfRange(outcome: Outcome, remedy: string): CodecError {
  const ran = outcome === 'unknown' ? 'The command ran, but its' : 'The';
  return new CodecError(
    `${ran} reply is past 2^53, where a number would be rounded. ${remedy}`,
    'INTEGER_RANGE',
    outcome,
  );
}

/** For a reply of one or more integers, which the method promises as numbers. */
export function safeIntegers(outcome: Outcome, remedy: string): Shape {
  const check = (reply: unknown): unknown => {
    if (typeof reply === 'bigint' || (typeof reply === 'number' && Math.abs(reply) > Number.MAX_SAFE_INTEGER)) {
      throw outOfRange(outcome, remedy);
    }
    if (Array.isArray(reply)) reply.forEach(check);
    return reply;
  };
  return { form: 'text', convert: check };
}

function toBigints(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(toBigints);
  return reply === null ? null : BigInt(reply as number | bigint);
}

export const BIGINTS: Shape = { form: 'text', convert: toBigints };

export const COUNTER = safeIntegers(
  'unknown',
  'A step given as a bigint, as in incrby(key, 1n), gives a bigint; a step of 0n reads the value as it is now.',
);

/** A time to live or an expiry time. */
export const TIMES = safeIntegers('not-run', 'call() gives it as a bigint.');

export function counterShape(step: number | bigint): Shape {
  return typeof step === 'bigint' ? BIGINTS : COUNTER;
}

/** A number that the server sends as text, since it works it out with more digits than a double has. */
export function floatReply(reply: string, outcome: Outcome): number {
  if (wouldRound(reply)) throw outOfRange(outcome, 'call() gives it exactly, as text.');
  return Number(reply);
}

export const FLOAT_COUNTER: Shape = { form: 'text', convert: (reply: string) => floatReply(reply, 'unknown') };

/** For a reply that is text in a binary view too, such as an id or the name of an encoding. */
export const ALWAYS_TEXT: Shape = { form: 'report', convert: (reply) => reply };

/** A sorted-set score. The server keeps a double, so it would round a bigint; and text here is most likely the member. */
export function exactScore(score: unknown): number {
  if (typeof score === 'number') return score;
  throw new UsageError(
    `A score must be a number, not ${score === null ? 'null' : `of type ${typeof score}`}. ` +
      'The forms are zadd(key, score, member), zadd(key, [[member, score], …]) and zincrby(key, step, member).',
  );
}
