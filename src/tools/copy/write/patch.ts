/** Brings a big key that the copy wrote earlier up to date by writing only what differs, with one read of each side. */
import { BatchError, SlotwiseError } from '../../../base/errors.js';
import { TIMEOUT } from '../../shared/deployment/deployment.js';
import type { Watching } from '../commands.js';
import type { Context } from '../context.js';
import { isDenial } from '../failures.js';
import type { Argv } from '../side.js';
import type { Fingerprint } from '../value/digest.js';
import { type Elements, hasElements } from '../value/page.js';
import { BIG_BYTES, type KeyValue } from '../value/value.js';
import type { Diff } from './diff/diff.js';
import { ListDiff } from './diff/list-diff.js';
import { MemberDiff } from './diff/member-diff.js';
import { StringDiff } from './diff/string-diff.js';
import { keep } from './keep.js';
import type { Task } from './writer.js';

/** A difference is held in memory and written in one step, so a larger one is left to a draft. */
const MOST = { share: 1 / 2, bytes: 8 * BIG_BYTES };
/** WATCH lasts for both reads, so its time limit grows by a millisecond for this many bytes. */
const BYTES_A_MILLISECOND = 1000;
/** A server with a `timeout` closes an idle connection, and that ends its WATCH. */
const KEEP_ALIVE = 500;

/**
 * `rebuild`: the key is the copy's and differs, but not in a way that can be patched. `undecided`: it is not a key for
 * this, or is not as the copy left it.
 */
export type Outcome = 'agrees' | 'rebuild' | 'undecided' | { readonly written: Elements };

function diffFor(type: Elements['type']): Diff {
  return type === 'string' ? new StringDiff() : type === 'list' ? new ListDiff() : new MemberDiff(type);
}

export async function patch(context: Context, { id, value }: Task, held: KeyValue | undefined): Promise<Outcome> {
  if (value === undefined || held === undefined || Math.min(value.size, held.size) <= BIG_BYTES) return 'undecided';
  if (!context.copiedKeys.wrote(id)) return 'undecided';
  const type = await value.type();
  if (!hasElements(type)) return 'undecided';
  const timeout = TIMEOUT + Math.ceil((value.size + held.size) / BYTES_A_MILLISECOND);
  let runs = 0;
  try {
    return await context.target.commands.watch(
      held.key,
      async (session): Promise<Outcome> => {
        // A key that keeps changing, as a hash does whose fields expire, is watched for a shorter time by a rebuild.
        if (++runs > 2) return 'undecided';
        // The reads go over other connections, so they must wait for an answer that shows WATCH to be in force.
        const heldType = await session.call(['TYPE', held.key]);
        const [expiresAt] = await context.target.expiries([held.key]);
        if (String(heldType) !== type || expiresAt !== held.expiresAt) return 'undecided';
        const timer = setInterval(() => Promise.allSettled([session.call(['EXISTS', held.key])]), KEEP_ALIVE);
        try {
          return await patchWatched(context, session, { id, type, value, held });
        } finally {
          clearInterval(timer);
        }
      },
      timeout,
    );
  } catch (error) {
    const cause = error instanceof BatchError ? error.cause : error;
    // A rebuild takes other commands, which the target may allow.
    if (isDenial(cause)) return 'undecided';
    throw cause;
  }
}

interface Pair {
  readonly id: number;
  readonly type: Elements['type'];
  readonly value: KeyValue;
  readonly held: KeyValue;
}

async function patchWatched(context: Context, session: Watching, pair: Pair): Promise<Outcome> {
  const { copiedKeys, source, target, signal } = context;
  const { id, type, value, held } = pair;
  const diff = diffFor(type);
  const most = Math.min(MOST.bytes, value.size * MOST.share);
  for await (const page of held.pages()) {
    if (page.type !== type) return 'undecided';
    diff.addTarget(page as Elements);
  }
  const heldAt = (now: number): Fingerprint | undefined => diff.ofTarget.finish(held.expiresAt, now)[0];
  const isOwn = copiedKeys.owns(id, heldAt(Date.now()));
  let isEmpty = true;
  for await (const page of value.pages()) {
    if (page.type !== type) return 'undecided';
    diff.addSource(page as Elements);
    isEmpty &&= (page as Elements).items.length === 0;
    if (diff.bytes > most) return isOwn ? 'rebuild' : 'undecided';
  }
  const now = Date.now();
  const fingerprints = diff.ofSource.finish(value.expiresAt, now);
  if (fingerprints[0] === heldAt(now)) return 'agrees';
  if (!isOwn || isEmpty) return 'undecided';
  const edits = await diff.commands(held, most);
  if (edits === undefined || diff.bytes > most) return 'rebuild';
  await Promise.all([source.confirm([value.key]), source.askPrimaries()]);
  await keep(context, id, held, 'write');
  const expiry: Argv = value.expiresAt < 0 ? ['PERSIST', held.key] : ['PEXPIREAT', held.key, String(value.expiresAt)];
  const isDone = await target.memory.spend(
    [{ name: held.key }],
    () => diff.bytes,
    async () => {
      for (const fingerprint of fingerprints) copiedKeys.intend(id, fingerprint);
      await copiedKeys.saved();
      signal.throwIfAborted();
      try {
        if (!(await session.multi([...edits.commands, expiry]))) {
          copiedKeys.withdraw(id, fingerprints.length);
          return false;
        }
      } catch (error) {
        if (error instanceof SlotwiseError && error.outcome === 'not-run') copiedKeys.withdraw(id, fingerprints.length);
        throw error;
      }
      copiedKeys.settleWrite(id, fingerprints, true);
      return true;
    },
  );
  return isDone ? { written: { type, items: edits.items } } : 'undecided';
}
