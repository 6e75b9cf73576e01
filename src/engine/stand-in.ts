import { obeySignal } from '../cluster/aborts.js';
import type { Call, Reject, Resolve } from '../cluster/call.js';
import { Alarm } from '../transport/clock.js';

/**
 * The result of a call that is never sent, but stands for work of several steps. That work settles it, unless its
 * deadline or its signal comes first.
 */
export function standIn<T>(call: Call, address: string): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const alarm = new Alarm((time) => {
      call.expire(time, address);
      if (!call.settled) alarm.ringBy(call.deadline + 1);
    });
    const succeed: Resolve = (value) => {
      alarm.clear();
      resolve(value);
    };
    const fail: Reject = (error) => {
      alarm.clear();
      reject(error);
    };
    call.resolve = succeed;
    call.reject = fail;
    alarm.ringBy(call.deadline + 1);
    if (call.view.signal !== undefined) obeySignal(call, call.view.signal);
  });
}
