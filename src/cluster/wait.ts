import type { Outcome, SlotwiseError } from '../base/errors.js';
import { Alarm } from '../transport/clock.js';
import type { Call } from './call.js';
import { type ErrorFor, expire, obeySignal, type Pending, type RetryState } from './pending.js';
import type { View } from './settings.js';

/** The result of work of several steps. That work settles it, unless its deadline or its signal comes first. */
export class Wait<T> implements Pending {
  readonly result: Promise<T>;
  settled = false;
  retry: RetryState | undefined = undefined;
  signalWatch: Pending['signalWatch'] = undefined;
  /** A write that the work has sent, for as long as nothing proves that it did not run. */
  write: Call | undefined = undefined;
  private readonly alarm: Alarm;
  private resolve!: (value: T) => void;
  private reject!: (error: SlotwiseError) => void;

  /** `describe` and `address` are for the message if it times out. */
  constructor(
    readonly describe: () => string,
    readonly view: View,
    public deadline: number,
    address: string,
  ) {
    this.result = new Promise<T>((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    this.alarm = new Alarm((time) => {
      expire(this, time, address);
      if (!this.settled) this.alarm.ringBy(this.deadline + 1);
    });
    this.alarm.ringBy(deadline + 1);
    obeySignal(this);
  }

  get written(): boolean {
    return this.write !== undefined;
  }

  get outcome(): Outcome {
    return this.written ? 'unknown' : 'not-run';
  }

  succeed(value: T): void {
    this.settle();
    this.resolve(value);
  }

  fail(error: SlotwiseError): void {
    this.settle();
    this.reject(error);
  }

  interrupt(errorFor: ErrorFor): void {
    if (!this.write?.takes) this.fail(errorFor(this.outcome));
  }

  private settle(): void {
    this.settled = true;
    this.alarm.clear();
    this.signalWatch?.delete(this);
  }
}
