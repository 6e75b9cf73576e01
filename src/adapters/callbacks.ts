import { callbackify } from 'node:util';

/** Older versions of the libraries pass a callback last, and ignore what a method returns. */
export function orCallback<Args extends unknown[], Result>(
  method: (...args: Args) => Promise<Result>,
): (...args: Args) => Promise<Result> {
  return (...args) => {
    const callback = typeof args.at(-1) === 'function' ? (args.pop() as Callback<Result>) : undefined;
    const result = method(...args);
    // The callback runs outside the promise, so that what it throws is not taken for the call's failure.
    if (callback) callbackify(() => result)(callback);
    return result;
  };
}

type Callback<Result> = (error: Error | null, result: Result) => void;
