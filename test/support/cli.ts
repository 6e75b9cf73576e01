import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Starts the built command line. `done` resolves when it has exited. */
export function startCli(args: string[], { input = '' as string | Buffer, env = {}, cwd = process.cwd() } = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { cwd, env: { ...process.env, NO_COLOR: '1', ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  // A command that refuses its arguments exits without reading its input.
  child.stdin.on('error', () => {}).end(input);
  const done = new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    child.on('close', (code) => resolve({ code, ...output }));
  });
  return { child, output, done };
}

export const runCli = (...args: Parameters<typeof startCli>) => startCli(...args).done;
