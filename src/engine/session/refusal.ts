/** The errors that a session makes itself. Each says whether the command may have run. */
import { BatchError, ReplyError, type SlotwiseError } from '../../base/errors.js';
import { refusalIn } from '../../protocol/refusals.js';
import { Frame } from '../../protocol/resp/frame.js';
import { error } from '../../protocol/resp/replies.js';

/** The names are those of the rule catalogue. */
export type RefusedRule =
  | 'cross-slot-command'
  | 'cross-slot-transaction'
  | 'cross-slot-watch'
  | 'cross-slot-script'
  | 'sort-pattern'
  | 'undeclared-script-key'
  | 'database'
  | 'single-node-command'
  | 'one-way-name'
  | 'unsupported-call';

/** Why a command is not sent. It has no stack and makes its text on demand, since most are only counted. */
export class Refusal {
  constructor(
    readonly rule: RefusedRule,
    readonly explain: () => string,
    /** The option of the proxy that would let it through. */
    readonly flag?: string,
  ) {}

  get frame(): Frame {
    return error(`${this.rule.startsWith('cross-slot') ? 'CROSSSLOT' : 'ERR'} ${NOT_RUN} ${this.explain()}`);
  }
}

const NOT_RUN = '[not run]';
const MAY_HAVE_RUN = '[may have run]';

export function unsupported(reason: string): Refusal {
  return new Refusal('unsupported-call', () => reason);
}

/** The error reply for a failure, which a client in this process gets as it is. */
export class FailureFrame extends Frame {
  constructor(
    { bytes, from, to }: Frame,
    readonly failure: Refusal | SlotwiseError,
  ) {
    super(bytes, from, to);
  }
}

/** The reply for whatever a command's work threw. A `Frame` stands for itself. */
export function frameOfFailure(failure: unknown): Frame {
  return failure instanceof Frame ? failure : new FailureFrame(inWords(failure), failure as SlotwiseError);
}

function inWords(failure: unknown): Frame {
  if (failure instanceof Refusal) return failure.frame;
  const { outcome = 'unknown' } = failure as Partial<SlotwiseError>;
  const cause = failure instanceof BatchError ? (failure.cause as Error) : (failure as Error);
  if (cause instanceof ReplyError && cause.outcome === outcome) {
    // A client that takes this for one server would not know what to do with a redirect.
    const redirect = outcome === 'not-run' && refusalIn(cause.message) === 'redirect';
    if (!redirect) return cause.reply instanceof Frame ? cause.reply : error(cause.message);
  }
  if (outcome === 'not-run') return error(`ERR ${NOT_RUN} ${cause.message}`);
  // Some clients send a command again if its error so much as mentions READONLY or the like.
  const calm = cause.message.replace(/\b[A-Z]{4,}\b/g, (word) => (refusalIn(word) ? word.toLowerCase() : word));
  return error(`ERR ${MAY_HAVE_RUN} ${calm}`);
}

export const mayHaveRun = (failure: unknown): boolean => frameOfFailure(failure).text().includes(MAY_HAVE_RUN);

/** Throws the failure of a step that touches none of the application's keys, so that its command has surely not run. */
export function failBeforeWriting(failure: unknown): never {
  const reply = frameOfFailure(failure);
  throw mayHaveRun(reply) ? error(reply.text().replace(MAY_HAVE_RUN, NOT_RUN)) : reply;
}

export const SYNTAX_ERROR = error('ERR syntax error');
const NOT_AN_INTEGER = error('ERR value is not an integer or out of range');

/** An argument that must be an integer, written as Redis wants it. */
export function integerOf(argument: unknown, complaint = NOT_AN_INTEGER): number {
  const text = String(argument);
  if (!/^(0|-?[1-9]\d{0,17})$/.test(text)) throw complaint;
  return Number(text);
}

export const UNSURE = error(`ERR ${NOT_RUN} A switch is under way, and the proxy can't tell which side serves.`);
