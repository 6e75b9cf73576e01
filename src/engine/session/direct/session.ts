/** A session for a client in this process: it takes arguments, and gives each reply as soon as it has come. */

import { CodecError, clientClosed, type SlotwiseError } from '../../../base/errors.js';
import { Call, type CallOptions, keysOf, LARGE_BYTES } from '../../../cluster/call.js';
import type { Lease } from '../../../cluster/cluster.js';
import { remedyFor, UNKNOWN } from '../../../cluster/remedy.js';
import type { CommandInfo } from '../../../protocol/commands/command-info.js';
import { slotOfName } from '../../../protocol/keys/slot.js';
import type { Wire } from '../../../protocol/resp/encoder.js';
import type { Frame } from '../../../protocol/resp/frame.js';
import { readFrame } from '../../../protocol/resp/parser.js';
import { NO_REPLY, type Protocol } from '../../../protocol/resp/replies.js';
import { ErrorReply } from '../../../protocol/resp/reply.js';
import { replyError } from '../../../transport/reply-error.js';
import { MANY_SLOTS } from '../../prepare.js';
import { RawScriptCall } from '../../raw-script-call.js';
import { ScriptCall } from '../../script-call.js';
import { split } from '../../split.js';
import { forecast } from '../forecast.js';
import { FailureFrame, Refusal } from '../refusal.js';
import type { Output } from '../reply-queue.js';
import { ANY_SLOT, needsRouting } from '../routing.js';
import { slotFor } from '../servers.js';
import { type Outcome, Session } from '../session.js';
import { Aside } from './aside.js';
import { moveName } from './client-list.js';
import { directHandlerOf } from './handlers.js';
import { type DirectHost, errorOfRefusal } from './host.js';
import type { DefinedScript } from './scripts.js';
import { type Asker, Waiting } from './waiting.js';

const IN_PROCESS = { address: '', localAddress: '' };
/** These need no more than their keys' node on a single server, but have rules of their own on a cluster. */
const WITH_RULES = /^(copy|sort(_ro)?|s?publish|swapdb)$/;

const sent = new WeakMap<CommandInfo, 'anywhere' | 'on-one-server' | 'never'>();

/** What takes the frames that no asker waits for: the confirmations and early messages of subscriptions. */
class Pushes implements Output {
  session!: DirectSession;
  /** That of the last confirmation. */
  count = 0;

  write(frame: Frame): void {
    const [event, name, ...rest] = frame.items() as [Frame, Frame, ...Frame[]];
    const last = rest.at(-1) as Frame;
    if (last.type === ':') this.count = Number(last.text());
    else this.hear(event.text(), name.content(), (rest.at(-2) ?? name).content(), last.content());
  }

  hear(event: string, name: Buffer, channel: Wire, message: Wire): void {
    this.session.host.user.onMessage(event, name, channel as Buffer, message as Buffer);
  }

  wake(): void {
    this.session.goOn();
  }

  end(): void {}
}

export class DirectSession extends Session {
  declare host: DirectHost;
  declare readonly output: Pushes;
  /** Those that came while a request of several steps held the session. */
  readonly waiting = new Waiting<Asker>((asker, error) => this.drop(asker, error));
  /** The one that `follow` is serving. */
  serving: Asker | undefined = undefined;
  readonly aside = new Aside(this);
  private draining = false;
  /** The replies of those that went along with a WATCH. One that failed there is sent in its turn. */
  private readEarly: Map<Asker, unknown> | undefined = undefined;

  constructor(host: DirectHost) {
    super(host, new Pushes(), IN_PROCESS);
    this.output.session = this;
    this.use(host.user.protocol, host.user.database);
    this.name = host.user.name;
  }

  override get idle(): boolean {
    return super.idle && this.waiting.length === 0 && this.aside.isEmpty;
  }

  ask(asker: Asker): void {
    if (this.held < 0 && this.waiting.length === 0 && this.aside.mayDispatch(asker)) {
      this.serve(asker);
      // Several nodes overlap with the client by themselves. A single server and its client would take turns.
      const { routing, core } = this.host;
      if (!routing.clustered) core.cluster.map.ownerOf(this.slot).mainFor(this.view.dialect)?.writeAhead();
      return;
    }
    this.waiting.add(asker, this.view.timeout);
    this.aside.noteWaiting();
  }

  override alone<T>(work: () => T | Promise<T>): Promise<T> {
    return this.aside.alone(work) ?? super.alone(work);
  }

  override leave(): void {
    super.leave();
    this.aside.unblock('closing');
  }

  override use(protocol: Protocol, database: number): void {
    const before = this.view?.dialect;
    super.use(protocol, database);
    if (this.name !== '' && before !== this.view.dialect) moveName(this, before);
  }

  goOn(): void {
    if (this.draining) return;
    this.draining = true;
    while (this.held < 0 && this.waiting.length > 0 && this.aside.mayDispatch(this.waiting.at(0) as Asker))
      this.serve(this.waiting.take() as Asker);
    this.draining = false;
    if (this.waiting.length > 0) this.aside.noteWaiting();
  }

  /** Fails a request that will never be served. The rest of its transaction must not run without it. */
  drop(asker: Asker, error: SlotwiseError): void {
    const { state, name } = this.host.core.modules.infoOf(asker.argv);
    if (this.transaction !== undefined) this.transaction.spoiled = true;
    if (state === 'transaction' && name !== 'multi' && this.transaction !== undefined) this.outcomeOf(['DISCARD']);
    // A WATCH that was left over would make a conflict of the next transaction. One that a request may still need stays.
    const isUnneeded = this.held < 0 && this.waiting.length === 0 && this.aside.isEmpty && !this.transaction;
    if (isUnneeded && ['exec', 'discard', 'unwatch'].includes(name)) this.outcomeOf(['UNWATCH']);
    asker.fail(error);
  }

  /** Its later requests would have been sent already by a client with a socket, so they still run. */
  override end(): Frame {
    return NO_REPLY;
  }

  override readAhead(lease: Lease, slot: number): Promise<unknown> {
    const { core, routing, future } = this.host;
    // What an earlier attempt at WATCH has read was not watched.
    const replies = new Map<Asker, unknown>();
    const reading: Promise<unknown>[] = [];
    this.readEarly = replies;
    const may = future === undefined && this.aside.isEmpty;
    for (let asker = this.waiting.at(0); asker !== undefined && may; asker = this.waiting.at(reading.length)) {
      const { argv, form } = asker;
      const info = core.modules.infoOf(argv);
      if (!info.readOnly || !this.isSentAsItIs(info) || info.runsScript) break;
      if (routing.clustered && this.slotOf(info, argv) !== slot) break;
      const reply = lease.run(new Call(argv, info, slot, this.view, undefined, { form }), asker.due);
      reading.push(reply.then(replies.set.bind(replies, asker)));
    }
    return Promise.allSettled(reading);
  }

  override noteInterruption(cause: SlotwiseError): void {
    this.host.user.onLoss('subscriptions', cause);
  }

  override afterGap(): void {
    this.host.options.onGap();
  }

  protected override expect(call: Call | undefined): (reply: Frame) => void {
    const { serving: asker, replies } = this;
    this.serving = undefined;
    replies.count(call);
    return (reply) => {
      replies.uncount(call);
      if (asker !== undefined) this.give(asker, reply, call);
    };
  }

  give(asker: Asker, reply: Frame, call?: Call): void {
    if (reply === NO_REPLY) this.answerWithoutReply(asker);
    else if (reply.isError) asker.fail(failureIn(reply, call));
    else this.giveValue(asker, reply);
  }

  private giveValue(asker: Asker, reply: Frame): void {
    let value: unknown;
    try {
      value = readFrame(reply, asker.form);
    } catch (cause) {
      const message = `The reply can't be read: ${(cause as Error).message}.`;
      asker.fail(new CodecError(message, 'CODEC', 'unknown', { cause }));
      return;
    }
    asker.succeed(value);
  }

  /** It was a change of subscriptions, or else a blocked call that was given up. */
  private answerWithoutReply(asker: Asker): void {
    if (this.host.core.modules.infoOf(asker.argv).state === 'subscriptions') asker.succeed(this.output.count);
    else asker.fail(clientClosed());
  }

  private serve(asker: Asker): void {
    const { readEarly } = this;
    if (readEarly?.has(asker)) {
      asker.succeed(readEarly.get(asker));
      return;
    }
    this.readEarly = undefined;
    if (this.plain && !this.aside.holdsBack(asker) && this.sendAsItIs(asker)) return;
    this.serving = asker;
    this.follow(this.outcomeInTurn(asker.argv), 0, false);
  }

  protected override outcomeInTurn(argv: Wire[]): Outcome {
    const dispatch = (): Outcome => this.outcomeOf(argv);
    return this.host.routing.clustered ? this.aside.serve(this.serving as Asker, dispatch) : dispatch();
  }

  /** Most calls need nothing but the right node, and have their reply read in place. */
  private sendAsItIs(asker: Asker): boolean {
    const { argv } = asker;
    const { core, routing, future } = this.host;
    const info = core.modules.infoOf(argv);
    if (!this.isSentAsItIs(info)) return false;
    const slot = routing.clustered ? this.slotOf(info, argv) : this.slot;
    if (slot === undefined) return false;
    if (future !== undefined) forecast(this, [{ info, argv }]);

    let bytes = 0;
    for (let i = 1; i < argv.length; i++) bytes += (argv[i] as Wire).length;
    const script = info.runsScript ? routing.scriptOf({ info, argv }) : undefined;
    const large = bytes > LARGE_BYTES && slot !== MANY_SLOTS && routing.clustered;
    const options: CallOptions = { form: asker.form, large, deadline: asker.due, reads: script?.readOnly };
    const call =
      script !== undefined
        ? new ScriptCall(argv.with(1, script.code.sha), info, slot, this.view, undefined, options, script.code)
        : info.runsScript && routing.clustered
          ? new RawScriptCall(argv, info, slot, this.view, undefined, options)
          : new Call(argv, info, slot, this.view, undefined, options);
    if (large) core.cluster.noteLarge(call, bytes);
    this.submit(call, asker, script);
    return true;
  }

  private submit(call: Call, asker: Asker, script: DefinedScript | undefined): void {
    const { replies } = this;
    const { cluster } = this.host.core;
    const parts: Call[] | undefined = call.slot === MANY_SLOTS && !call.reads ? [] : undefined;
    replies.count(call);
    call.reportTo(
      (reply) => {
        if (parts !== undefined) for (const { carrier } of parts) replies.writes.note(carrier);
        replies.uncount(call);
        asker.succeed(reply);
      },
      (error) => {
        if (parts !== undefined) replies.writes.noteEverywhere();
        replies.uncount(call);
        const { serverText } = error as { serverText?: string };
        asker.fail(
          script && serverText ? replyError(new ErrorReply(script.ownError(serverText)), error.outcome) : error,
        );
      },
    );
    if (call.slot === MANY_SLOTS) split(cluster, call, parts);
    else cluster.submit(call);
  }

  private isSentAsItIs(info: CommandInfo): boolean {
    let where = sent.get(info);
    if (where === undefined) {
      const isPlain = (clustered: boolean): boolean => directHandlerOf(info, clustered) === undefined;
      const routed = info.blocking || info.name.endsWith('scan') || !isPlain(false);
      const withRules = needsRouting(info) || WITH_RULES.test(info.name) || !isPlain(true);
      where = routed ? 'never' : withRules ? 'on-one-server' : 'anywhere';
      sent.set(info, where);
    }
    return where === 'anywhere' || (where === 'on-one-server' && !this.host.routing.clustered);
  }

  /** Undefined for a command that a cluster refuses. */
  private slotOf(info: CommandInfo, argv: Wire[]): number | undefined {
    const key = info.soleKey > 0 ? argv[info.soleKey] : undefined;
    if (key !== undefined) return slotOfName(key);
    if (info.splitStep > 0 && (argv.length - 1) % info.splitStep !== 0) return undefined;
    const slot = this.host.routing.commonSlot(keysOf({ info, argv }));
    if (slot === MANY_SLOTS) return info.splitStep > 0 ? slot : undefined;
    return slot === ANY_SLOT ? slotFor(this, slot, info.harmless) : slot;
  }
}

/** Without a call, the error is the session's own, and nothing was sent. */
function failureIn(reply: Frame, call: Call | undefined): SlotwiseError {
  if (reply instanceof FailureFrame)
    return reply.failure instanceof Refusal ? errorOfRefusal(reply.failure) : reply.failure;
  const error = new ErrorReply(reply.text().replace('[not run] ', ''));
  const mayHaveRun = call !== undefined && !call.reads && (call.info.runsScript || remedyFor(error, false) === UNKNOWN);
  return replyError(error, mayHaveRun ? 'unknown' : 'not-run');
}
