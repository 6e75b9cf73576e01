import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { Sample } from './measure.js';
import type { Answer, Job } from './worker.js';

const ROUND_TIMEOUT = 90_000;

/** Compiles the worker to plain JavaScript, so that no loader stands between Node and any client. Gives its path. */
export async function buildWorker(folder: string): Promise<string> {
  await build({
    entryPoints: [fileURLToPath(new URL('worker.ts', import.meta.url))],
    outdir: folder,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    plugins: [
      {
        // The libraries, dist/ among them, are loaded from where they are installed, untouched.
        name: 'installed-libraries',
        setup: (bundler) =>
          bundler.onResolve({ filter: /^[@a-z]/ }, ({ path }) => ({ path: import.meta.resolve(path), external: true })),
      },
    ],
  });
  return join(folder, 'worker.mjs');
}

export class WorkerProcess {
  private readonly child: ChildProcess;
  private readonly exited: Promise<unknown[]>;

  constructor(node: string, file: string, job: Job) {
    this.child = fork(file, [JSON.stringify(job)], {
      execPath: node,
      execArgv: ['--expose-gc'],
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.exited = once(this.child, 'exit').catch((error) => [error.message]);
  }

  async round(seconds: number): Promise<Sample> {
    this.child.send(seconds, () => {});
    const signal = AbortSignal.timeout(ROUND_TIMEOUT + Math.ceil(seconds * 1000));
    const answer: Answer = await Promise.race([
      once(this.child, 'message', { signal }).then(([message]) => message),
      this.exited.then(([code, killer]) => ({ error: `Its process ended with ${killer ?? code}.` })),
    ]).catch((error) => ({ error: signal.aborted ? 'It did not finish a round in time.' : error.message }));
    if ('error' in answer) throw new Error(answer.error);
    return answer.sample;
  }

  async stop(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.exited;
  }
}
