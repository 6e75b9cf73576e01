import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { UsageError } from '../base/errors.js';
import { claimPort } from './ports.js';

// Each line of input lists the process groups now running. The input ends when this process does, however it dies.
const GUARD = `
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }`;

// The program starts only once the guard has been told of it.
const GATE = 'read -r go && exec "$@"';

function shell(script: string, args: string[], output: 'pipe' | 'ignore'): ChildProcess {
  // Detached, so that a signal to this process's group, such as Ctrl-C, can't end the guard before its work is done.
  const child = spawn('/bin/sh', ['-c', script, 'slotwise-dev', ...args], {
    detached: true,
    stdio: ['pipe', output, output],
  });
  child.stdin?.on('error', () => {});
  return child;
}

/** Resolves when the process has ended, or could not be started. */
export function ended(child: ChildProcess): Promise<unknown> {
  return new Promise((done) => child.on('close', done).on('error', done));
}

/** A temporary folder, ports and processes, none of which outlives this process, even if it is killed. */
export class Sandbox {
  readonly folder = resolve(tmpdir(), `slotwise-dev-${randomUUID()}`);
  private readonly guard = shell(GUARD, [this.folder], 'ignore');
  private readonly guardEnded = ended(this.guard);
  private readonly running = new Map<number | undefined, Promise<unknown>>();
  private readonly releases: (() => void)[] = [];
  private closed = false;

  constructor() {
    this.guard.unref();
  }

  /** Makes a folder inside this one. */
  makeFolder(name: string): string {
    this.assertOpen();
    const folder = resolve(this.folder, name);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  async claimPort(host = '127.0.0.1'): Promise<number> {
    const { port, release } = await claimPort(host);
    if (this.closed) release();
    else this.releases.push(release);
    return port;
  }

  spawn(command: string[]): ChildProcess {
    this.assertOpen();
    const child = shell(GATE, command, 'pipe');
    this.running.set(child.pid, ended(child));
    child.on('exit', () => {
      this.running.delete(child.pid);
      this.tellGuard();
    });
    this.tellGuard(() => child.stdin?.end('\n'));
    return child;
  }

  async close(): Promise<void> {
    this.closed = true;
    this.guard.ref();
    this.guard.stdin?.end();
    await Promise.all([this.guardEnded, ...this.running.values()]);
    for (const release of this.releases.splice(0)) release();
  }

  private tellGuard(then?: () => void): void {
    if (!this.closed) this.guard.stdin?.write(`${[...this.running.keys()].join(' ')}\n`, then);
  }

  private assertOpen(): void {
    if (this.closed) throw new UsageError('These servers have been stopped for good. Start new ones.');
  }
}
