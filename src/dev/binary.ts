/** Finds a program on PATH, and asks a server program for its version. */
import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { promisify } from 'node:util';
import { SlotwiseError } from '../base/errors.js';

/** A server program that has been seen to run. */
export interface ServerBinary {
  readonly path: string;
  readonly name: 'redis' | 'valkey';
  /** Such as `7.0.15`. */
  readonly version: string;
  readonly major: number;
}

/** Where a program of this name is on PATH. */
export function onPath(program: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => resolve(folder, program))
    .find((path) => {
      try {
        return statSync(path).isFile();
      } catch {
        // PATH may name folders that are gone or closed to this user.
        return false;
      }
    });
}

/** Asks a program for its version, and fails if it is not a server. */
export async function inspectServer(path: string): Promise<ServerBinary> {
  const refuse = (reason: string): never => {
    throw new SlotwiseError(
      `${path} is not a working redis-server or valkey-server: ${reason}.`,
      'NO_SERVER',
      'not-run',
    );
  };
  const { stdout } = await promisify(execFile)(path, ['--version'], { timeout: 20_000 }).catch((error) =>
    refuse(error.code === 'ENOENT' ? 'there is no such file' : error.stderr?.trim() || `it failed with ${error.code}`),
  );
  const version = /\bv=(\d+\.\d+\.\d+)/.exec(stdout)?.[1] ?? refuse('--version names no server version');
  return { path, name: /^valkey/i.test(stdout) ? 'valkey' : 'redis', version, major: Number.parseInt(version, 10) };
}
