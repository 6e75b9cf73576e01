import type { SlotwiseError } from '../base/errors.js';
import type { Encoder } from '../protocol/resp/encoder.js';
import { ErrorReply, type ReplyForm } from '../protocol/resp/reply.js';

/** As `leading`: one reply comes before the request's own if it is an error, and otherwise none. */
export const ONLY_IF_ERROR = -1;

/** What a connection needs of a command that waits for its reply. */
export abstract class Request {
  abstract readonly form: ReplyForm | readonly ReplyForm[];
  abstract readonly timeout: number;
  /** On the running clock. 0 until the end of the tick that made the request, so that one clock read serves them all. */
  deadline = 0;
  /** `stalledTime()` when it was written. Stalls after that count against it, unless the server is still answering. */
  stalledBefore = 0;
  /** It is on a socket and has no answer yet. */
  written = false;
  /** Its caller has been told. It is never written after that, and a late reply is dropped. */
  settled = false;
  /** Replies to helper commands, such as ASKING or MULTI, that are still to come before its own. */
  leading = 0;
  /** The first error among those. */
  leadingError: ErrorReply | undefined = undefined;

  /** Encodes it and sets `leading`. `previous` is the request before it in the same write. */
  abstract encode(encoder: Encoder, previous: Request | undefined, connection: object): void;
  /** Its deadline has passed: it either fails or moves the deadline. */
  abstract expire(time: number, address: string): void;
  abstract fail(error: SlotwiseError): void;

  onLeading(reply: unknown): void {
    if (reply instanceof ErrorReply) this.leadingError ??= reply;
  }
}
