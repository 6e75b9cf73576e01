import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { UsageError } from '../../../base/errors.js';
import { rest } from '../../shared/deployment/walk.js';

const TOUCH_PERIOD = 500;
/** A lock from elsewhere that nobody touches for this long is that of a copy that was killed. */
const PATIENCE = 5000;

export interface Lock {
  /** Throws if another copy has taken over, as one may from a process that was frozen. */
  check(): void;
  release(): void;
}

/** The texts of this process's own locks. */
const held = new Set<string>();

/** Where this process's id means this process: each container counts for itself, whatever its host name. */
function place(): string {
  const [namespace, boot] = ['/proc/self/ns/pid', '/proc/sys/kernel/random/boot_id'];
  if (!existsSync(namespace) || !existsSync(boot)) return hostname();
  return `${hostname()}/${readFileSync(boot, 'utf8').trim()}/${readlinkSync(namespace)}`;
}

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

function textOf(file: string): string | undefined {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/** It watches for a change, and doesn't read the time, since the holder's clock may be another. */
async function isTouched(file: string): Promise<boolean> {
  const touchedAt = (): number | undefined => statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  const first = touchedAt();
  for (let waited = 0; waited < PATIENCE; waited += TOUCH_PERIOD / 5) {
    await rest(TOUCH_PERIOD / 5, undefined);
    const now = touchedAt();
    if (now !== first) return now !== undefined;
  }
  return false;
}

function hold(path: string, file: string, text: string): Lock {
  const isOurs = (): boolean => textOf(file) === text;
  const touch = (): void => {
    try {
      if (isOurs()) utimesSync(file, new Date(), new Date());
    } catch {
      // If another copy takes over for want of this, the check before the next write says so.
    }
  };
  const timer = setInterval(touch, TOUCH_PERIOD).unref();
  held.add(text);
  return {
    check() {
      if (!isOurs())
        throw new UsageError(
          `This copy has lost its lock on the state file ${path}: another has taken over, or ${file} was deleted.`,
        );
    },
    release() {
      clearInterval(timer);
      held.delete(text);
      if (isOurs()) rmSync(file, { force: true });
    },
  };
}

/** Keeps a second copy off a state file, until the lock is released or this process has ended. */
export async function lock(path: string): Promise<Lock> {
  const file = `${path}.lock`;
  const own = [process.pid, place(), randomUUID()].join('\n');
  try {
    writeFileSync(file, own, { flag: 'wx' });
    return hold(path, file, own);
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (code !== 'EEXIST')
      throw new UsageError(`The state file ${path} can't be written (${message}). Choose another with --state.`);
  }
  const text = textOf(file) ?? '';
  const [pid, where = place()] = text.split('\n');
  if (text === '' || where !== place()) {
    if (await isTouched(file))
      throw new UsageError(
        `A process in another container, or on another machine, is copying with the state file ${path}.`,
      );
  } else if (held.has(text) || isRunning(Number(pid))) {
    throw new UsageError(
      `Process ${Number(pid)} is copying with the state file ${path}. If it is not, delete ${file}.`,
    );
  }
  if (textOf(file) === text) rmSync(file, { force: true });
  return lock(path);
}
