/** Finishes the sagas that their processes left unfinished, once or in the background. */

import { SlotwiseError } from '../base/errors.js';
import { sleep } from '../transport/timers.js';
import { SagaError } from './error.js';
import { page } from './log.js';
import { entryPrefix, LOG_SLOTS, SagaLocation } from './names.js';
import { keepRemovingOverdue, removeOverdue } from './remove-overdue.js';
import type { SagaResult } from './result.js';
import { RetryingSender, type SendLimits } from './retrying-sender.js';
import { SagaRunner } from './runner.js';
import type { SagaClient } from './saga-client.js';

/** How many sagas of one index are resumed at a time. */
const AT_ONCE = 8;
const SWEEP_PERIOD = 4000;

/** The entries of one slot's index that start with a prefix. A read that fails is tried again for `timeout`. */
export async function* indexPages(
  client: SagaClient,
  slot: number,
  prefix: string,
  size: number,
  timeout: number,
): AsyncGenerator<string[]> {
  const sender = new RetryingSender(client, { replicas: 0, timeout });
  for (let after = prefix; ; ) {
    const entries = await sender.send(slot, (redis) => page(redis, slot, prefix, after, size));
    yield entries;
    if (entries.length < size) return;
    after = entries.at(-1) as string;
  }
}

export interface Sweep {
  /** Of every saga, if undefined. */
  readonly name: string | undefined;
  readonly limits: SendLimits;
  readonly wanted?: (entry: string) => boolean;
  readonly onResult: (result: SagaResult, name: string) => void;
}

/** Finishes what the indexes list. What it can't reach holds up nothing else, and is reported at the end. */
async function sweep(client: SagaClient, { name, limits, wanted = () => true, onResult }: Sweep): Promise<void> {
  const errors: { cause: Error; location?: SagaLocation }[] = [];
  const note = (cause: Error): void => void errors.push({ cause });
  const finish = async (entry: string): Promise<void> => {
    const location = SagaLocation.ofEntry(entry);
    try {
      const result = await new SagaRunner(client, location, limits).resume();
      if (result !== undefined) onResult(result, location.name);
    } catch (error) {
      errors.push({ cause: error as Error, location });
    }
  };
  const clear = async (slot: number): Promise<void> => {
    for await (const entries of indexPages(client, slot, entryPrefix('open', name), AT_ONCE, limits.timeout)) {
      await Promise.all(entries.filter(wanted).map(finish));
    }
  };
  await Promise.all(LOG_SLOTS.map((slot) => clear(slot).catch(note)));
  if (errors[0] === undefined) return;
  const { cause, location } = errors[0];
  const first = `The first of ${errors.length} errors${location ? `, for the ${location}` : ''}`;
  const message = `Recovery left some sagas unfinished. ${first}: ${cause.message}`;
  throw new SagaError(message, 'SAGA_UNFINISHED', 'unknown', { cause });
}

/** Finishes the unfinished sagas, and removes the finished ones whose retention is over. */
export function recover(client: SagaClient, what: Sweep): Promise<void> {
  return client.jobs.shutdown.accept(() =>
    sweep(client, what).finally(() => removeOverdue(client, what.limits.replicas)),
  );
}

export interface RecoveryOptions {
  /** Is called for each saga that this recovery took to its end, which may be `'stuck'`. */
  readonly onResult?: ((result: SagaResult) => void) | undefined;
  /** Is called for a round that could not finish everything, and for an error in `onResult`. By default that is a process warning. */
  readonly onError?: ((error: Error) => void) | undefined;
}

/** Recovery that goes on until it is stopped, its client is closed, or its view's signal fires. */
export interface Recovery extends AsyncDisposable {
  /** Resolves when the round under way has ended. */
  stop(): Promise<void>;
}

function endsRecovery({ cause }: Error): boolean {
  return cause instanceof SlotwiseError && (cause.code === 'CLIENT_CLOSED' || cause.code === 'ABORTED');
}

interface RecoveredSaga {
  readonly name: string;
  readonly replicas: number;
  readonly retention: number;
}

export function keepRecovering(client: SagaClient, saga: RecoveredSaga, options: RecoveryOptions): Recovery {
  const { name, replicas, retention } = saga;
  const { onResult, onError = (error: Error): void => process.emitWarning(error) } = options;
  const ending = new AbortController();
  const goesOn = (): boolean => !ending.signal.aborted && !client.jobs.shutdown.closing;
  // The next round is the retry, so one shard's outage can't keep a round from ending.
  const limits = { replicas, timeout: 0 };
  // A listener that throws or rejects must end neither recovery nor the process.
  const report = (error: Error): Promise<void> => (async () => onError(error))().catch(process.emitWarning);
  const announce = (result: SagaResult): void => void (async () => onResult?.(result))().catch(report);

  async function rounds(): Promise<void> {
    let before: Set<string> | undefined;
    while (goesOn()) {
      const seen = new Set<string>();
      // A saga that is listed in two rounds running has lost its process. Helping with the others would only add load.
      const wanted = (entry: string): boolean => {
        seen.add(entry);
        return !client.jobs.shutdown.closing && (before?.has(entry) ?? true);
      };
      try {
        await client.jobs.shutdown.accept(() => sweep(client, { name, limits, wanted, onResult: announce }));
      } catch (error) {
        if (endsRecovery(error as Error)) return;
        await report(error as Error);
      }
      // Once in any case, for what was kept under an earlier policy.
      await client.servers.renewPolicy(client.redis);
      if (before === undefined || client.servers.evicts) keepRemovingOverdue(client, retention, replicas);
      before = seen;
      // Unlike the client's own pauses, it keeps no process alive.
      if (goesOn()) await sleep(SWEEP_PERIOD, undefined, { ref: false, signal: ending.signal }).catch(() => {});
    }
  }

  const forget = client.jobs.shutdown.onClosing(() => ending.abort());
  const running = rounds().finally(forget);
  const stop = (): Promise<void> => {
    ending.abort();
    return running;
  };
  return { stop, [Symbol.asyncDispose]: stop };
}
