import { ConnectionError, ReplyError, TimeoutError } from '../../base/errors.js';
import { slotOfName } from '../../protocol/keys/slot.js';
import { isTemporaryRefusal } from '../../protocol/refusals.js';
import type { ReplyForm } from '../../protocol/resp/reply.js';
import type { NodeClient } from '../../transport/node-client.js';
import type { BulkCommands } from '../shared/deployment/bulk.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import type { Integer } from './value/page.js';

/** A key's name: text, unless it is not valid UTF-8. */
export type Name = string | Buffer;
export type Argv = readonly [command: string, ...args: (string | number | Buffer)[]];

/** The source or the target, for code that reads both alike. Strings come back as Buffers. */
export interface Side {
  readonly deployment: Deployment;
  /** A connection to the primary of each of its shards. */
  readonly nodes: readonly NodeClient[];
  /** Sends a command to the server that holds `key`. */
  call<T>(key: Name, argv: Argv): Promise<T>;
  /** Runs one command for each key. An error is a reply like any other. */
  attempt(keys: readonly Name[], form: ReplyForm, commandAt: BulkCommands['commandAt']): Promise<unknown[]>;
  /** Runs `command KEY` for each key. */
  each<T>(command: readonly string[], keys: readonly Name[]): Promise<T[]>;
  /** The values of those keys that are strings, as text unless they are not valid UTF-8. */
  strings(keys: readonly Name[]): Promise<(string | Buffer | null)[]>;
  /** As PEXPIRETIME gives them: -1 for never, and -2 for a key that is not there. */
  expiries(keys: readonly Name[]): Promise<Integer[]>;
  /** True only if no key there has an expiry time at this moment. */
  nothingExpires(): Promise<boolean>;
  /** The commands that it has refused, and that the copy does without. */
  readonly denied: Set<string>;
}

export function shardIndexOf({ deployment }: Side, key: Name): number {
  const slot = slotOfName(key);
  return deployment.shards.findIndex(({ ranges }) => ranges.some(([from, to]) => from <= slot && slot <= to));
}

/** Whether an ACL or a managed service withholds the command. */
export function isDenial(error: unknown): boolean {
  if (!(error instanceof ReplyError)) return false;
  return (
    error.code === 'NOPERM' ||
    (/unknown (sub|Redis )?command|no permissions|can't run this command|not allowed|disabled|unsupported/i.test(
      error.message,
    ) &&
      error.code === 'ERR')
  );
}

/** What was read so far no longer tells how things stand, so the copy must go over all keys again. */
export class StartOver extends Error {}

/** Whether another pass, over new connections, may get past this error. */
export function isPassing(error: unknown): boolean {
  if (error instanceof ReplyError) return isTemporaryRefusal(error.code);
  if (error instanceof ConnectionError) return error.code !== 'AUTH_FAILED';
  return error instanceof TimeoutError || error instanceof StartOver;
}

/** As `Promise.all`, but it fails only when all have ended, so that no write is still under way afterwards. */
export async function allEnded(work: readonly Promise<unknown>[]): Promise<void> {
  const failures = (await Promise.allSettled(work)).filter((end) => end.status === 'rejected');
  const failure = failures.find(({ reason }) => !isPassing(reason)) ?? failures[0];
  if (failure !== undefined) throw failure.reason;
}
