/** Waits for a server process to listen, and explains why if it doesn't start. */
import type { ChildProcess } from 'node:child_process';
import { SlotwiseError } from '../base/errors.js';

const START_TIMEOUT = 30_000;
const LOG_KEPT = 4000;

/** What a server, or a Sentinel, logs once it holds all its ports. */
const LISTENING = /Server initialized|Sentinel ID is/;

function startFailure(address: string, log: string): SlotwiseError {
  const taken = /:(\d+): bind: Address already in use/.exec(log);
  if (taken) return new SlotwiseError(`Port ${taken[1]} is in use. Choose another port.`, 'PORT_IN_USE', 'not-run');
  // The server quotes a line that it can't read, and the line may hold a password.
  const lines = log
    .replace(/>>> '([^\s']+).*/g, '($1)')
    .trim()
    .split('\n');
  return new SlotwiseError(
    `The server for ${address} did not start:\n${lines.slice(-4).join('\n')}`,
    'START_FAILED',
    'not-run',
  );
}

/** Reads the server's log. Connecting instead could reach another process on the same port. */
export function listening(child: ChildProcess, address: string): Promise<void> {
  return new Promise((resolve, reject) => {
    let log = '';
    const timer = setTimeout(() => child.kill('SIGKILL'), START_TIMEOUT);
    const read = (text: string): void => {
      log = log.slice(-LOG_KEPT) + text;
      if (!LISTENING.test(log)) return;
      clearTimeout(timer);
      // The stream keeps flowing, or the server would stall on a full pipe.
      child.stdout?.off('data', read);
      resolve();
    };
    const fail = (reason: string): void => {
      clearTimeout(timer);
      reject(startFailure(address, log || reason));
    };
    for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', read);
    child
      .on('error', (error) => fail(error.message))
      .on('close', (code, signal) => fail(`It ended with ${signal ?? code}.`));
  });
}
