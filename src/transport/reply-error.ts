import { type Outcome, ReplyError } from '../errors.js';
import { printable } from '../keys/display.js';
import type { ErrorReply } from '../resp/reply.js';

/** The servers quote a command's arguments after these words, and an argument may be a stored value. */
const QUOTED_ARGUMENTS = /,? with args beginning with:.*|(?<=SETUSER modifier) '.*'(?=: )/s;

export function replyError(reply: ErrorReply, outcome: Outcome): ReplyError {
  const code = /^[A-Z][A-Z_-]*$/.test(reply.code) ? reply.code : 'ERR';
  return new ReplyError(printable(reply.text.replace(QUOTED_ARGUMENTS, '')), code, outcome);
}
