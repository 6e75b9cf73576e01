import { AbortError, type Outcome } from '../base/errors.js';
import type { Call } from './call.js';
import type { Signal } from './signal.js';

const watches = new WeakMap<Signal, SignalWatch>();

/** A signal has one listener, however many calls it covers, and none once they have settled. */
class SignalWatch {
  private readonly calls = new Set<Call>();

  constructor(private readonly signal: Signal) {}

  add(call: Call): void {
    if (this.calls.size === 0) this.signal.addEventListener('abort', this);
    this.calls.add(call);
    call.signalWatch = this;
  }

  delete(call: Call): void {
    this.calls.delete(call);
    if (this.calls.size === 0) this.signal.removeEventListener('abort', this);
  }

  handleEvent(): void {
    const { reason } = this.signal;
    const errors = { unknown: new AbortError('unknown', reason), 'not-run': new AbortError('not-run', reason) };
    for (const call of this.calls) call.interrupt((outcome: Outcome) => errors[outcome]);
  }
}

/** Makes a call that has not run fail if its signal has fired. */
export function failIfAborted(call: Call): void {
  const { signal } = call.view;
  if (signal?.aborted) call.fail(new AbortError('not-run', signal.reason));
}

/** Makes a call fail when its signal fires. Gives false if it has failed already. */
export function obeySignal(call: Call, signal: Signal): boolean {
  if (signal.aborted) {
    failIfAborted(call);
    return false;
  }
  let watch = watches.get(signal);
  if (watch === undefined) {
    watch = new SignalWatch(signal);
    watches.set(signal, watch);
  }
  watch.add(call);
  return true;
}
