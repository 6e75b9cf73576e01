import { ConnectionError, SlotwiseError } from '../base/errors.js';
import type { CommandInfo } from '../protocol/commands/command-info.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { isDenial } from '../protocol/refusals.js';
import type { Encoder, Wire } from '../protocol/resp/encoder.js';
import { ErrorReply } from '../protocol/resp/reply.js';
import { NEVER } from '../transport/clock.js';
import { Connection } from '../transport/connection.js';
import type { Dialling, Hello } from '../transport/dial.js';
import { Bundle, type Parts } from './bundle.js';
import { Call, type LaneKind, ownCall } from './call.js';
import { Confirmations } from './confirmations.js';
import type { Dialect } from './dialect.js';
import type { Node } from './node.js';
import type { Router } from './router.js';
import { plainView } from './settings.js';

let lastId = 0;
/** The client's own questions, which `close()` does not wait for. */
const questions = new WeakSet<Call>();

/** What to ask on a connection that has been idle, before a write is trusted to it. */
export interface IdleCheck {
  readonly longestIdle: number;
  /** Tells the server from any other that its address may lead to, where that is known. */
  readonly server?: string | undefined;
  readonly argv: Wire[];
  passes(reply: unknown): boolean;
}

/** One of a node's connections. */
export class Lane extends Connection<Call> {
  /** Positive, and small enough for an Int32Array. */
  readonly id = (lastId++ % 2 ** 30) + 1;
  /** It got through its handshake. */
  opened = false;
  /** What the server last said of itself. */
  hello: Hello | undefined = undefined;
  /** The run id of its server's process, if it has a dialect and may ask. */
  process: string | undefined = undefined;
  /** It takes no new calls, and closes once it is idle. */
  retired = false;
  /** It is a main connection, and counts as pooled for as long as it is lent. */
  lentMain = false;
  /** The server sends it invalidations for the client's cache. */
  tracking = false;
  /** The helper commands that its user has been denied. */
  readonly denied = new Set<(typeof HELPERS)[number][0]>();
  dialling: Dialling | undefined = undefined;
  /** The question of its {@link IdleCheck}, while that has no answer. */
  checking: Call | undefined = undefined;
  private check: IdleCheck | undefined = undefined;
  /** By the wall clock, which alone goes on while a machine is suspended. */
  private usedAt = 0;
  private usedThisTick = false;
  /** It goes before the first script. */
  private trial: HelperTrial | undefined = undefined;
  /** The one that was last added to, until the end of the tick. */
  private bundle: Bundle | undefined = undefined;
  private confirmations: Confirmations | undefined = undefined;

  constructor(
    readonly node: Node,
    public kind: LaneKind,
    private readonly router: Router,
    readonly dialect?: Dialect,
  ) {
    super(node.address, router, router.settings.largestFrame);
  }

  /** If a call is its slot's only one in flight, keeps later ones back until it is answered, and gives true. */
  isolate(slot: number): boolean {
    return this.router.order.isolate(slot);
  }

  override close(error: ConnectionError): void {
    this.unbundle();
    super.close(error);
    this.dialling?.cancel();
  }

  override oldest(): Call | undefined {
    if (super.oldest() instanceof Bundle) this.unbundle();
    return super.oldest();
  }

  override requests(): Call[] {
    this.unbundle();
    return super.requests();
  }

  get server(): string | undefined {
    return this.check?.server;
  }

  /** Until then, `denied` may lack some. */
  get helpersTried(): boolean {
    return this.trial?.settled === true;
  }

  useCheck(check: IdleCheck): void {
    this.check = check;
    this.noteUse();
  }

  /** The link has just been seen to work. */
  noteUse(): void {
    this.usedAt = Date.now();
  }

  override send(call: Call): void {
    // A call that is meant for this very node, whatever has become of it, neither needs a check nor is one.
    if (!this.usedThisTick && (!call.pinned || this.blocks)) this.checkIfIdle();
    if (call.info.runsScript && this.trial === undefined && !call.pinned && call.usesHelpers) {
      this.trial = new HelperTrial(call.timeout);
      this.sendOwn(this.trial);
    }
    super.send(call);
  }

  sendPart(parts: Parts, index: number): void {
    if (this.bundle?.parts !== parts) this.bundle = new Bundle(parts);
    this.bundle.add(index);
    this.send(this.bundle);
  }

  /** Sends a call on this connection and no other. */
  run<T>(call: Call): Promise<T> {
    const result = call.promise<T>();
    call.pinned = true;
    if (this.error === undefined) this.send(call);
    else call.fail(this.error);
    return result;
  }

  /** {@link run} for the client's own questions, which change nothing. */
  ask<T>(argv: Wire[], timeout: number): Promise<T> {
    return this.run(question(argv, timeout));
  }

  /** Holds a write's reply back until enough replicas have the write. */
  confirm(call: Call, reply: unknown): void {
    this.confirmations ??= new Confirmations((argv, timeout) => this.ask(argv, timeout));
    this.confirmations.add(call, reply);
  }

  /** The application's calls that are on it, or wait for its WAIT. */
  owed(): Call[] {
    return this.requests()
      .filter((call) => !(call.pinned && questions.has(call)))
      .concat(this.confirmations?.calls() ?? []);
  }

  protected override get blocks(): boolean {
    return this.kind === 'pooled';
  }

  /** Reads don't wait for the check. If it fails, the connection closes before their replies are read. */
  protected override holdsBack(call: Call): boolean {
    if (this.trial?.settled === false && call.needsHelpers) return true;
    return this.checking !== undefined && !call.reads;
  }

  protected override onFlush(): void {
    this.usedThisTick = false;
    this.bundle = undefined;
  }

  private unbundle(): void {
    this.replaceRequests((call) => (call instanceof Bundle ? call.takeNext() : call));
  }

  private sendOwn(call: Call): void {
    call.pinned = true;
    questions.add(call);
    super.send(call);
  }

  private checkIfIdle(): void {
    const { check, usedAt } = this;
    this.usedThisTick = true;
    this.noteUse();
    if (check === undefined || this.checking !== undefined || Math.abs(this.usedAt - usedAt) < check.longestIdle)
      return;
    const judge = (reply: unknown): void => {
      this.checking = undefined;
      if (reply instanceof SlotwiseError || check.passes(reply)) return;
      this.close(new ConnectionError(`${this.address} has met or forgotten other nodes.`, 'CONNECTION_LOST'));
    };
    this.checking = question(check.argv, NEVER);
    this.checking.reportTo(judge, judge);
    this.sendOwn(this.checking);
  }
}

function question(argv: Wire[], timeout: number): Call {
  const call = ownCall(argv, { slot: 0, view: plainView(timeout) }, true);
  questions.add(call);
  return call;
}

/** The commands that go along with scripts, each in a harmless use. */
const HELPERS = [
  ['multi', ['MULTI']],
  ['multi', ['EXEC']],
  ['script|exists', ['SCRIPT', 'EXISTS', '0']],
  ['script|load', ['SCRIPT', 'LOAD', 'return 1']],
] as const;

/**
 * Finds out which helper commands a connection is denied: a script that was sent with one would be overtaken by later
 * calls. It is one call, so that MULTI never goes without its EXEC.
 */
class HelperTrial extends Call {
  private answered = 0;

  constructor(timeout: number) {
    super(['PING'], lookupCommand('PING') as CommandInfo, 0, plainView(timeout));
  }

  protected override encodeCommands(encoder: Encoder): void {
    for (const [, argv] of HELPERS) this.encodeLeading(encoder, argv);
    encoder.command(this.argv);
  }

  override onLeading(reply: unknown): void {
    const [helper] = HELPERS[this.answered++] as (typeof HELPERS)[number];
    if (reply instanceof ErrorReply && isDenial(reply.text)) this.carrier?.denied.add(helper);
  }
}
