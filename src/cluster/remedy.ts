import type { Outcome } from '../errors.js';
import { ErrorReply } from '../resp/reply.js';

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
  /** Send it again with its script or library. */
  | { readonly action: 'supply-code' }
  | { readonly action: 'fail'; readonly outcome: Outcome };

export interface Refused {
  /** The metadata's name; `exec` for a transaction. */
  readonly command: string;
  readonly slot: number;
  readonly reads: boolean;
}

const REST: Remedy = { action: 'rest', refresh: false };
const REST_AND_REFRESH: Remedy = { action: 'rest', refresh: true };
const AWAIT_NODE: Remedy = { action: 'await-node' };
const SUPPLY_CODE: Remedy = { action: 'supply-code' };
const NOT_RUN: Remedy = { action: 'fail', outcome: 'not-run' };
const UNKNOWN: Remedy = { action: 'fail', outcome: 'unknown' };

/** A script can return any error, so from one only the server's own wording (the second column) is believed. */
const REFUSALS: readonly (readonly [start: RegExp, wording: RegExp, remedy: Remedy])[] = [
  [/^TRYAGAIN\b/, / Multiple keys request during rehashing of slot$/, REST],
  [/^CLUSTERDOWN .*(slot|read commands)/, / (Hash slot not served|The cluster is down and only)/, REST_AND_REFRESH],
  [/^CLUSTERDOWN\b/, / The cluster is down$/, AWAIT_NODE],
  [/^LOADING\b/, / is loading the dataset in memory$/, AWAIT_NODE],
  [/^BUSY\b/, / is busy running a /, AWAIT_NODE],
  [/^MASTERDOWN\b/, / Link with MASTER is down /, AWAIT_NODE],
  [/^READONLY\b/, / (a read only replica\.|on readonly replica)$/, REST_AND_REFRESH],
  [/^NOREPLICAS\b/, / Not enough good replicas to write\.$/, REST],
  [/^UNBLOCKED .*(state changed|no longer exists)/, /^$/, REST_AND_REFRESH],
  [/^(NOSCRIPT\b|ERR Function not found)/, /^NOSCRIPT No matching script\.| Function not found$/, SUPPLY_CODE],
  [/^(NOPERM|CROSSSLOT)\b/, /permissions to (run|access)|don't hash to the same slot$/, NOT_RUN],
  [
    /^ERR (Error compiling script|Number of keys|wrong number of arguments for '(eval|fcall))/,
    /\(new function\)|greater than number of args$|be negative$|' command$/,
    NOT_RUN,
  ],
];

const SCRIPT_COMMAND = /^(eval|fcall)/;
/** The server ends an error with this if the script had started. */
const FROM_INSIDE = / script: /;
const REDIRECT = /^(MOVED|ASK) (\d+) (.*):(\d+)$/;
const DISCARDED = /^EXECABORT Transaction discarded because of: (.*)/s;

/** The one place that decides whether an error from the server leads to a redirect, a retry or a failure. */
export function remedyFor({ text }: ErrorReply, { command, slot, reads }: Refused): Remedy {
  const script = SCRIPT_COMMAND.test(command);
  const otherwise = script && !reads ? UNKNOWN : NOT_RUN;
  if (script && FROM_INSIDE.test(text)) return otherwise;

  const redirect = REDIRECT.exec(text);
  if (redirect !== null) {
    const [, kind, named, host = '', port] = redirect;
    if (script && Number(named) !== slot) return otherwise;
    return { action: kind === 'ASK' ? 'ask' : 'moved', slot: Number(named), host, port: Number(port) };
  }
  if (script && command.startsWith('eval') && text.startsWith('ERR Function not found')) return otherwise;
  const refusal = REFUSALS.find(([start, wording]) => start.test(text) && (!script || wording.test(text)));
  if (refusal !== undefined) return refusal[2];
  // Where MULTI itself is denied, the commands after it have run one by one.
  if (command === 'exec' && /'multi'|without MULTI/i.test(text)) return UNKNOWN;
  return command === 'migrate' ? UNKNOWN : otherwise;
}

/** The error that says why: for a discarded transaction or a function that did not load, it came before the last reply. */
export function decisiveError(reply: ErrorReply, leadingError: ErrorReply | undefined): ErrorReply {
  const discarded = DISCARDED.exec(reply.text)?.[1];
  const followsFromIt = reply.code === 'EXECABORT' || /^ERR (EXEC without|Function not found)/.test(reply.text);
  if (followsFromIt && leadingError !== undefined) return leadingError;
  return discarded === undefined ? reply : new ErrorReply(discarded);
}
