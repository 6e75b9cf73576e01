import { CodecError, type Outcome, ReplicationError, SlotwiseError, TimeoutError, withReply } from '../base/errors.js';
import { maskedKey } from '../base/secret-ids.js';
import type { Shape } from '../commands/group.js';
import type { CommandInfo } from '../protocol/commands/command-info.js';
import { keyPositions } from '../protocol/commands/key-positions.js';
import { wordOf } from '../protocol/commands/word.js';
import type { Encoder, Wire } from '../protocol/resp/encoder.js';
import { ErrorReply, type ReplyForm } from '../protocol/resp/reply.js';
import type { Request } from '../transport/request.js';
import type { Backlog } from './backlog.js';
import type { Endpoint } from './layout.js';
import { NOT_RUN, type Remedy, remedyFor, UNKNOWN } from './remedy.js';
import type { View } from './settings.js';

/** Which of a node's connections a call takes. */
export type LaneKind =
  | 'main'
  /** Values over 200 KB, so that small calls don't queue behind them. */
  | 'large'
  /** Writes that WAIT follows, for it blocks the connection. */
  | 'confirmed'
  /** Reads from a replica. The only connections that say READONLY. */
  | 'replica'
  /** Blocking commands and WATCH: one caller at a time. */
  | 'pooled';

/** The history of a call that did not go straight through. */
export class Detour {
  /** Redirects and lost connections since the last rest. */
  hops = 0;
  rests = 0;
  notBefore = 0;
  /** Where to send it next, if not to its slot's owner. */
  via: Endpoint | undefined = undefined;
  asking = false;
  /** The last thing that went wrong, and what was made of it. */
  cause: SlotwiseError | ErrorReply | undefined = undefined;
  remedy: Remedy | undefined = undefined;
}

/** Gets a call's result. A promise's own functions fit, and so does a batch, which needs the index. */
export type Resolve = (value: never, index: number) => void;
export type Reject = (error: SlotwiseError, index: number) => void;

/** Makes the error for a call that is cut short. */
export type ErrorFor = (outcome: Outcome) => SlotwiseError;

/** What a call needs of its connection. */
export interface Carrier {
  /** The helper commands that its user has been denied. */
  readonly denied: Set<'multi' | 'script|exists' | 'script|load'>;
  /** Until then, `denied` may lack some. */
  readonly helpersTried: boolean;
}

const ASKING = ['ASKING'];

function ignore(): void {}

/** The one record that a command has from the moment it is issued until its caller is told. */
export class Call implements Request {
  form: ReplyForm | readonly ReplyForm[];
  /** It changes nothing, so it may be sent again whatever became of it. */
  reads: boolean;
  lane: LaneKind = 'main';
  /** It is for one connection, and is never sent again by the router. */
  pinned = false;
  resolve: Resolve = ignore;
  reject: Reject = ignore;
  index = 0;
  deadline = 0;
  stalledBefore = 0;
  written = false;
  settled = false;
  leading = 0;
  /** The first error among the leading replies. */
  leadingError: ErrorReply | undefined = undefined;
  detour: Detour | undefined = undefined;
  signalWatch: { delete(call: Call): void } | undefined = undefined;
  /** Roughly the memory that it takes, and where that is counted until it settles. */
  weight = 0;
  private backlog: Backlog | undefined = undefined;
  /** The connection that it was last written to. */
  carrier: Carrier | undefined = undefined;
  /** The default lifetimes of its typed keys, in milliseconds by name. */
  lifetimes: Map<string, number> | undefined = undefined;
  /** For one part of a split batch: the same work as one call per key, which a half-moved slot can serve. */
  divide: (() => Call[]) | undefined = undefined;

  constructor(
    readonly argv: Wire[],
    readonly info: CommandInfo,
    public slot: number,
    readonly view: View,
    readonly shape: Shape | undefined,
  ) {
    this.form = shape?.form ?? (view.binary ? 'bytes' : 'text');
    this.reads = info.harmless;
  }

  get timeout(): number {
    return this.view.timeout;
  }

  /** Whether it has had an effect, for all we know. */
  get outcome(): Outcome {
    return this.written && !this.reads ? 'unknown' : 'not-run';
  }

  /** For how long the server may keep it waiting on purpose. */
  get blocksFor(): number {
    return 0;
  }

  /** It can't be sent before it is known which helper commands are denied. */
  get needsHelpers(): boolean {
    return false;
  }

  /** Whether its reply may be the only copy of something. */
  get takes(): boolean {
    const { takes, runsScript, name } = this.info;
    return takes || (runsScript && !this.reads) || (name === 'set' && this.argv.slice(3).map(wordOf).includes('get'));
  }

  /** The command's name for messages and events. */
  get name(): string {
    return this.info.name.replace('|', ' ').toUpperCase();
  }

  keys(): Wire[] {
    return keyPositions(this.info, this.argv).map((position) => this.argv[position] as Wire);
  }

  encode(encoder: Encoder, previous: Request | undefined, connection: object): void {
    this.leading = 0;
    this.leadingError = undefined;
    this.carrier = connection as Carrier;
    this.encodeCommands(encoder, previous);
  }

  protected encodeCommands(encoder: Encoder, _previous: Request | undefined): void {
    this.encodeAsking(encoder);
    encoder.command(this.argv);
  }

  protected encodeAsking(encoder: Encoder): void {
    if (this.detour?.asking) this.encodeLeading(encoder, ASKING);
  }

  protected encodeLeading(encoder: Encoder, argv: readonly Wire[]): void {
    encoder.command(argv);
    this.leading++;
  }

  onLeading(reply: unknown): void {
    if (reply instanceof ErrorReply) this.leadingError ??= reply;
  }

  /** Its own reply, given the last one that its commands got. */
  replyFrom(last: unknown): unknown {
    return last;
  }

  /** What to do about an error. One that a script may have made proves nothing. */
  remedyFor(reply: ErrorReply): Remedy {
    if (!this.info.runsScript) return remedyFor(reply, this.reads);
    return this.reads ? NOT_RUN : UNKNOWN;
  }

  /** The server can't run it as it was sent. Gives true if it will be sent in another form next time. */
  reword(): boolean {
    return false;
  }

  countIn(backlog: Backlog): void {
    this.backlog = backlog;
    backlog.bytes += this.weight;
  }

  succeed(reply: unknown): void {
    if (this.settled) return;
    let value = reply;
    if (this.shape !== undefined) {
      try {
        value = this.shape.convert(reply as never);
      } catch (error) {
        this.fail(unreadable(error, this, reply));
        return;
      }
    }
    this.settle();
    this.resolve(value as never, this.index);
  }

  fail(error: SlotwiseError): void {
    if (this.settled) return;
    this.settle();
    if (error instanceof ReplicationError) void this.rejectWithReply(error);
    else this.reject(error, this.index);
  }

  /** The caller wants it to end. If it has been sent to take something, that is on its way, so it goes on. */
  interrupt(errorFor: ErrorFor): void {
    if (!(this.written && this.takes)) this.fail(errorFor(this.outcome));
  }

  private settle(): void {
    this.settled = true;
    this.signalWatch?.delete(this);
    if (this.backlog !== undefined) this.backlog.bytes -= this.weight;
  }

  /** The error comes with the reply as the server gave it, and leaves with what the caller would have got. */
  private async rejectWithReply(error: ReplicationError): Promise<void> {
    const { reply } = error;
    try {
      withReply(error, await (this.shape === undefined ? reply : this.shape.convert(reply as never)));
    } catch (failure) {
      withReply(error, unreadable(failure, this, reply).reply);
    }
    this.reject(error, this.index);
  }

  expire(time: number, address: string): void {
    const { progress, timeout } = this.view;
    if (progress !== undefined && progress.at + timeout >= time) {
      this.deadline = progress.at + timeout;
      return;
    }
    const trouble = this.detour?.cause;
    const state = this.written ? `got no answer from ${address}` : `could not be run on ${address}`;
    const reason = trouble === undefined ? '' : ` Last trouble: ${'text' in trouble ? trouble.text : trouble.message}`;
    const message = `${this.describe()} ${state} within ${timeout} ms.${reason}`;
    const options = trouble instanceof Error ? { cause: trouble } : undefined;
    this.fail(withoutStack(() => new TimeoutError(message, this.outcome, 'TIMEOUT', options)));
  }

  describe(): string {
    const [key] = this.keys();
    return key === undefined ? this.name : `${this.name} ${maskedKey(key)}`;
  }
}

/** What to tell the caller when a reply could not be turned into its shape. */
function unreadable(error: unknown, call: Call, reply: unknown): SlotwiseError {
  if (error instanceof SlotwiseError) return Object.hasOwn(error, 'reply') ? error : withReply(error, reply);
  const message = `The reply to ${call.describe()} has an unexpected shape.`;
  return withReply(new CodecError(message, 'CODEC', call.reads ? 'not-run' : 'unknown', { cause: error }), reply);
}

/** The stack of an error that a timer or a socket raises says nothing, and an outage raises very many. */
export function withoutStack<E extends Error>(create: () => E): E {
  const limit = Error.stackTraceLimit;
  Reflect.set(Error, 'stackTraceLimit', 0);
  const error = create();
  Reflect.set(Error, 'stackTraceLimit', limit);
  return error;
}

let lastResolve: Resolve = ignore;
let lastReject: Reject = ignore;

function capture(resolve: Resolve, reject: Reject): void {
  lastResolve = resolve;
  lastReject = reject;
}

/** A promise of the call's result, made without a closure. */
export function promiseOf<T>(call: Call): Promise<T> {
  const promise = new Promise<T>(capture as never);
  call.resolve = lastResolve;
  call.reject = lastReject;
  lastResolve = lastReject = ignore;
  return promise;
}
