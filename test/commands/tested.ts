import { appendFileSync } from 'node:fs';

/** Adds to the file in SLOTWISE_TESTED_METHODS, in which runs on several servers say which methods they tested. */
export function recordTested(methods: Iterable<string>) {
  const file = process.env.SLOTWISE_TESTED_METHODS;
  if (file) appendFileSync(file, [...methods].map((method) => `${method}\n`).join(''));
}
