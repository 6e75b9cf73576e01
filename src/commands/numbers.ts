import { wouldRound } from '../codecs/decimal.js';
import { CodecError, type Outcome, UsageError } from '../errors.js';
import type { Shape } from './group.js';

/** An increment. Past 2^53 a number may already differ from the integer that the caller meant. */
export function exactStep(step: number | bigint): number | bigint {
  if (typeof step !== 'number' || Number.isSafeInteger(step)) return step;
  throw new UsageError(
    Number.isInteger(step)
      ? 'An integer past 2^53 is not exact as a number. Pass it as a bigint.'
      : 'This command takes a whole number. For fractions there are incrbyfloat() and hincrbyfloat().',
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
    if (typeof reply === 'bigint') throw outOfRange(outcome, remedy);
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
  'Give the step as a bigint, as in incrby(key, 1n), to get a bigint; a step of 0n reads the value as it is now.',
);

/** A time to live or an expiry time. */
export const TIMES = safeIntegers('not-run', 'call() gives it as a bigint.');

export function counterShape(step: number | bigint): Shape {
  return typeof step === 'bigint' ? BIGINTS : COUNTER;
}

/** The new value after a fractional increment, which the server sends as text. */
export const FLOAT_COUNTER: Shape = {
  form: 'text',
  convert(reply: string): number {
    if (wouldRound(reply)) throw outOfRange('unknown', 'Read the value as text to get it exactly.');
    return Number(reply);
  },
};

/** For a reply that is text in a binary view too, such as an id or the name of an encoding. */
export const ALWAYS_TEXT: Shape = { form: 'text', convert: (reply) => reply };
