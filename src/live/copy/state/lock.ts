import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { UsageError } from '../../../errors.js';

/** A killed process keeps its id until its parent asks after it, which in a container may be never. */
function isZombie(pid: number): boolean {
  const status = `/proc/${pid}/status`;
  return existsSync(status) && /^State:\s+Z/m.test(readFileSync(status, 'utf8'));
}

function isRunning(pid: number): boolean {
  // In a container, the process that was killed may have had the id that this one has.
  if (!(pid > 0) || pid === process.pid) return false;
  try {
    return process.kill(pid, 0) && !isZombie(pid);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Keeps a second copy off a state file, until the function that it gives is called or this process has ended. */
export function lock(path: string): () => void {
  const file = `${path}.lock`;
  try {
    writeFileSync(file, String(process.pid), { flag: 'wx' });
    return () => rmSync(file, { force: true });
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (code !== 'EEXIST')
      throw new UsageError(`The state file ${path} can't be written (${message}). Choose another with --state.`);
  }
  const pid = Number(readFileSync(file, 'utf8'));
  if (isRunning(pid))
    throw new UsageError(`Process ${pid} is copying with the state file ${path}. If it is not, delete ${file}.`);
  rmSync(file, { force: true });
  return lock(path);
}
