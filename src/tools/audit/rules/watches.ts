import { groupBy } from '../../../base/maps.js';
import { whereIs } from '../files/source-file.js';
import type { Key, Operation } from '../model.js';
import type { Driver } from '../project/project.js';
import { familyOf, patternsOf, sharing } from '../slots.js';
import { must } from './advice.js';
import { error, type Problem } from './problem.js';
import { BY_OWN_TAG } from './slot-fixes.js';

/** How far before a transaction, in characters, a WATCH is taken to belong to it. */
const REACH = 2000;

/** For each WATCH, the transaction that follows it in the source. */
export function transactionsOfWatches(operations: readonly Operation[]): Map<Operation, Operation> {
  const transactions = groupBy(
    operations.filter(({ kind }) => kind === 'transaction').sort((a, b) => a.place.start - b.place.start),
    ({ place }) => place.file,
  );
  const pairs = operations.flatMap((watch) => {
    const { file, start } = watch.place;
    const next = watch.command === 'watch' && transactions.get(file)?.find(({ place }) => place.start > start);
    return next && next.place.start - start < REACH ? [[watch, next] as const] : [];
  });
  return new Map(pairs);
}

/** ioredis sends WATCH to the node of its key, and the transaction to that of its own. */
export function strayWatch(watch: Operation, transaction: Operation | undefined, driver: Driver): Problem | undefined {
  if (driver !== 'ioredis' || !transaction || sharing(transaction.keys) !== 'same') return undefined;
  const written = new Set(patternsOf(transaction).map(familyOf));
  const areOthers = patternsOf(watch).every((pattern) => !written.has(familyOf(pattern)));
  if (!areOthers || sharing([...watch.keys, ...transaction.keys]) !== 'different') return undefined;
  return error(
    'cross-slot-transaction',
    `The watched key is in another slot than the transaction at ${whereIs(transaction.place)}, so on a cluster a change to it can go unnoticed.`,
    must('The watched key and those of the transaction must share a slot.', BY_OWN_TAG),
  );
}

export function watchedBy(watches: ReadonlyMap<Operation, Operation>, transaction: Operation): Key[] {
  return [...watches].flatMap(([watch, next]) => (next === transaction ? watch.keys : []));
}
