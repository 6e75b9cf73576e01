import { onTestFinished } from 'vitest';
import { connect, type SlotwiseError } from '../../src/index.js';

/** A client that is closed when the current test ends. */
export async function connectForTest(...args: Parameters<typeof connect>) {
  const redis = await connect(...args);
  onTestFinished(() => redis.close());
  return redis;
}

/** The error with which a call rejects. */
export function failureOf<E = SlotwiseError>(call: Promise<unknown>): Promise<E> {
  return call.then(
    () => Promise.reject(new Error('The call succeeded.')),
    (error) => error,
  );
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export const range = (count: number) => Array.from({ length: count }, (_, i) => i);
