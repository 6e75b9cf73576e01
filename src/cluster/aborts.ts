import { AbortError } from '../errors.js';
import type { Call } from './call.js';

interface Watched {
  readonly calls: Set<Call>;
  readonly listener: () => void;
}

/** A signal has one listener, however many calls it covers, and none once they have settled. */
const watched = new WeakMap<AbortSignal, Watched>();

function watch(signal: AbortSignal): Watched {
  const calls = new Set<Call>();
  const listener = (): void => {
    const errors = {
      unknown: new AbortError('unknown', signal.reason),
      'not-run': new AbortError('not-run', signal.reason),
    };
    for (const call of calls) call.fail(errors[call.outcome]);
  };
  signal.addEventListener('abort', listener);
  const entry = { calls, listener };
  watched.set(signal, entry);
  return entry;
}

/** Makes a call fail when its signal fires. Gives false if it has failed already. */
export function obeySignal(call: Call, signal: AbortSignal): boolean {
  if (signal.aborted) {
    call.fail(new AbortError('not-run', signal.reason));
    return false;
  }
  const { calls, listener } = watched.get(signal) ?? watch(signal);
  const { resolve, reject } = call;
  const forget = (): void => {
    calls.delete(call);
    if (calls.size > 0) return;
    signal.removeEventListener('abort', listener);
    watched.delete(signal);
  };
  calls.add(call);
  call.resolve = (value, index) => {
    forget();
    resolve(value, index);
  };
  call.reject = (error, index) => {
    forget();
    reject(error, index);
  };
  return true;
}
