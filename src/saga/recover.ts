import { setTimeout as sleep } from 'node:timers/promises';
import { SlotwiseError } from '../errors.js';
import type { Manner } from './courier.js';
import { Driver } from './driver.js';
import { SagaError } from './error.js';
import type { Link } from './link.js';
import { entryPrefix, LOG_SLOTS, Place } from './names.js';
import { pages } from './pages.js';
import type { SagaResult } from './result.js';

/** How many sagas of one index are driven at a time. */
const AT_ONCE = 8;
const SWEEP_PERIOD = 4000;

export interface Sweep {
  /** Of every saga, if undefined. */
  readonly name: string | undefined;
  readonly manner: Manner;
  readonly wanted?: (entry: string) => boolean;
  readonly onResult: (result: SagaResult, name: string) => void;
}

/** Finishes what the indexes list. What it can't reach holds up nothing else, and is reported at the end. */
export async function sweep(link: Link, { name, manner, wanted = () => true, onResult }: Sweep): Promise<void> {
  const errors: Error[] = [];
  const note = (error: Error): void => void errors.push(error);
  const finish = async (entry: string): Promise<void> => {
    const place = Place.ofEntry(entry);
    const result = await new Driver(link, place, manner).resume();
    if (result !== undefined) onResult(result, place.name);
  };
  const clear = async (slot: number): Promise<void> => {
    for await (const entries of pages(link, slot, entryPrefix('open', name), AT_ONCE, manner.timeout)) {
      await Promise.all(entries.filter(wanted).map((entry) => finish(entry).catch(note)));
    }
  };
  await Promise.all(LOG_SLOTS.map((slot) => clear(slot).catch(note)));
  const [cause] = errors;
  if (cause === undefined) return;
  const message = `Recovery left some sagas unfinished. The first of ${errors.length} errors: ${cause.message}`;
  throw new SagaError(message, 'SAGA_UNFINISHED', 'unknown', { cause });
}

export interface RecoveryOptions {
  /** Hears of each saga that this recovery took to its end, which may be `'stuck'`. */
  readonly onResult?: ((result: SagaResult) => void) | undefined;
  /** Hears of a round that could not finish everything. By default that is a process warning. */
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

export function keepRecovering(link: Link, name: string, replicas: number, options: RecoveryOptions): Recovery {
  const { onResult, onError = (error: Error): void => process.emitWarning(error) } = options;
  const stopping = new AbortController();
  // The next round is the retry, so one shard's outage can't keep a round from ending.
  const manner = { replicas, timeout: 0 };

  async function rounds(): Promise<void> {
    let before: Set<string> | undefined;
    while (!stopping.signal.aborted) {
      const seen = new Set<string>();
      // A saga that is listed in two rounds running has lost its process. Helping with the others would only add load.
      const wanted = (entry: string): boolean => {
        seen.add(entry);
        return before?.has(entry) ?? true;
      };
      try {
        await sweep(link, { name, manner, wanted, onResult: (result) => onResult?.(result) });
      } catch (error) {
        if (endsRecovery(error as Error)) return;
        // A listener that throws must not end recovery.
        await (async () => onError(error as Error))().catch(process.emitWarning);
      }
      before = seen;
      await sleep(SWEEP_PERIOD, undefined, { signal: stopping.signal, ref: false }).catch(() => {});
    }
  }

  const running = rounds();
  const stop = (): Promise<void> => {
    stopping.abort();
    return running;
  };
  return { stop, [Symbol.asyncDispose]: stop };
}
