import { AsyncLocalStorage } from 'node:async_hooks';
import { onTestFinished } from 'vitest';
import { clientClosed } from '../../src/base/errors.js';
import { Client } from '../../src/client/client.js';

type Hook = (send: () => Promise<unknown>, argv: unknown[]) => Promise<unknown>;

const hooks = new AsyncLocalStorage<Hook>();
const prototype = Client.prototype as unknown as { send(argv: unknown[], ...rest: unknown[]): Promise<unknown> };
const { send } = prototype;

prototype.send = function (argv, ...rest) {
  const hook = hooks.getStore();
  const proceed = () => hooks.exit(() => send.call(this, [...argv], ...rest));
  return hook ? hook(proceed, argv) : send.call(this, argv, ...rest);
};

/** Runs some work with a say in when, and how often, each of its calls goes to the real server. */
export const intercept = <T>(hook: Hook, work: () => Promise<T>) => hooks.run(hook, work);

/**
 * Runs some work until it has made `calls` calls, and holds back the rest as a frozen process would. One that is never
 * woken has crashed. `paused` is false if the work ended before.
 */
export async function pauseAfter<T>(calls: number, work: () => Promise<T>) {
  const sent: Promise<unknown>[] = [];
  let wake = () => {};
  let reached = (_: boolean) => {};
  const awake = new Promise<void>((resolve, reject) => {
    wake = resolve;
    // Otherwise close() would wait for it.
    onTestFinished(() => reject(clientClosed()));
  });
  awake.catch(() => {});
  const stopped = new Promise<boolean>((resolve) => {
    reached = resolve;
  });
  const result = intercept((send) => {
    if (sent.length < calls) return sent[sent.push(send()) - 1] as Promise<unknown>;
    reached(true);
    return awake.then(send);
  }, work);
  const paused = await Promise.race([stopped, result.then(() => false)]);
  await Promise.allSettled(sent);
  return {
    paused,
    wake() {
      wake();
      return result;
    },
  };
}
