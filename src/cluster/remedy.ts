import type { Outcome } from '../base/errors.js';
import { provesNoEffect, type Refusal, refusalIn } from '../protocol/refusals.js';
import { ErrorReply } from '../protocol/resp/reply.js';

/** What to do with a command that got an error. All but `'fail'` mean that the server proved it did not run. */
export type Remedy =
  /** Send it to another node. An empty host is that of the node that answered. */
  | { readonly action: 'moved' | 'ask'; readonly slot: number; readonly host: string; readonly port: number }
  /** Try its slot again after a pause. */
  | { readonly action: 'rest'; readonly refresh: boolean }
  /** The whole node refuses work for now: wait until it takes some. */
  | { readonly action: 'await-node' }
  /** Its connection closed before it was written, or it only reads: send it on a new one. */
  | { readonly action: 'reconnect' }
  /** Send it again in another form, such as with its script or library. */
  | { readonly action: 'reword' }
  | { readonly action: 'fail'; readonly outcome: Outcome };

export const REWORD: Remedy = { action: 'reword' };
export const NOT_RUN: Remedy = { action: 'fail', outcome: 'not-run' };
export const UNKNOWN: Remedy = { action: 'fail', outcome: 'unknown' };

const REMEDIES: Record<Exclude<Refusal, 'redirect'>, Remedy> = {
  later: { action: 'rest', refresh: false },
  elsewhere: { action: 'rest', refresh: true },
  'node-unavailable': { action: 'await-node' },
  'missing-code': REWORD,
  final: NOT_RUN,
};

const REDIRECT = /^(MOVED|ASK) (\d+) (.*):(\d+)$/;
const DISCARDED = /^EXECABORT Transaction discarded because of: (.*)/s;

/**
 * Whether an error that is known to be the server's own, and no script's, leads to a redirect, a retry or a failure.
 * `harmless` says that the command can have had no effect, whatever the error.
 */
export function remedyFor({ text }: ErrorReply, harmless: boolean): Remedy {
  const refusal = refusalIn(text);
  if (refusal === undefined) return harmless || provesNoEffect(text) ? NOT_RUN : UNKNOWN;
  if (refusal !== 'redirect') return REMEDIES[refusal];
  const [, kind, slot, host = '', port] = REDIRECT.exec(text) ?? [];
  if (kind === undefined) return NOT_RUN;
  return { action: kind === 'ASK' ? 'ask' : 'moved', slot: Number(slot), host, port: Number(port) };
}

/** The error for which EXEC discarded a transaction: that of a command which was not queued, or the one that it quotes. */
export function reasonForDiscard(reply: ErrorReply, leadingError?: ErrorReply): ErrorReply {
  const quoted = DISCARDED.exec(reply.text)?.[1];
  if (leadingError !== undefined && /^(EXECABORT|ERR EXEC without)/.test(reply.text)) return leadingError;
  return quoted === undefined ? reply : new ErrorReply(quoted);
}
