import { AbortError } from '../errors.js';
import type { Call } from './call.js';

const watches = new WeakMap<AbortSignal, SignalWatch>();

/** A signal has one listener, however many calls it covers, and none once they have settled. */
class SignalWatch {
  private readonly calls = new Set<Call>();

  constructor(private readonly signal: AbortSignal) {}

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
    for (const call of this.calls) call.fail(errors[call.outcome]);
  }
}

/** Makes a call fail when its signal fires. Gives false if it has failed already. */
export function obeySignal(call: Call, signal: AbortSignal): boolean {
  if (signal.aborted) {
    call.fail(new AbortError('not-run', signal.reason));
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
