import { obeySignal } from '../cluster/aborts.js';
import { type Call, promiseOf } from '../cluster/call.js';
import { Alarm } from '../transport/clock.js';

/**
 * The result of a call that is never sent, but stands for work of several steps. That work settles it, unless its
 * deadline or its signal comes first.
 */
export function standIn<T>(call: Call, address: string): Promise<T> {
  const result = promiseOf<T>(call);
  const alarm = new Alarm((time) => {
    call.expire(time, address);
    if (!call.settled) alarm.ringBy(call.deadline + 1);
  });
  const { resolve, reject } = call;
  call.resolve = (value, index) => {
    alarm.clear();
    resolve(value, index);
  };
  call.reject = (error, index) => {
    alarm.clear();
    reject(error, index);
  };
  alarm.ringBy(call.deadline + 1);
  if (call.view.signal !== undefined) obeySignal(call, call.view.signal);
  return result;
}
