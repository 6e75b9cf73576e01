import type { Socket } from 'node:net';
import { ConnectionError } from '../base/errors.js';
import { Encoder } from '../protocol/resp/encoder.js';
import { Parser, type ReplySink } from '../protocol/resp/parser.js';
import { ErrorReply, type ReplyForm } from '../protocol/resp/reply.js';
import { Alarm, NEVER, now, stalledBeforeReading, stalledTime } from './clock.js';
import { gatherFlushes, scheduleFlush } from './flushes.js';
import { Queue } from './queue.js';
import { ONLY_IF_ERROR, type Request } from './request.js';

/** Bytes per write: few system calls, and the server starts work while the rest is encoded. */
const WRITE_BYTES = 64 * 1024;
/** Back-pressure: what is beyond these stays unsent, and so can still fail as `'not-run'`. */
const MAX_BUFFERED_BYTES = 256 * 1024;
const MAX_UNANSWERED = 8192;
/** So many requests are worth a write of their own, if the server has little else to do. */
const HEAD_START = 128;
/** Without a byte for this long beyond its usual round trip, a connection that owes replies is silent, and nothing more is written to it. */
export const SILENCE = 250;
/** With fewer replies to come on other connections, waiting for their callers costs more than the writes that it saves. */
const WORTH_GATHERING = 3;
const LONGEST_ROUND_TRIP = 1000;

const encoder = new Encoder();
/** The requests that are unanswered on all connections. */
let owed = 0;
let reading = false;

/** Whoever decides what a connection's events mean. */
export interface ConnectionOwner<R extends Request> {
  /** `request` may be settled already. `size` is the number of bytes in the reply's strings. */
  onReply(request: R, reply: unknown, size: number, connection: Connection<R>): void;
  /** A request was settled before it could be written, and has left the connection. */
  onDropped?(request: R): void;
  onPush?(push: unknown[], connection: Connection<R>): void;
  /** Called again and again for as long as the connection is silent. */
  onSilence?(duration: number, connection: Connection<R>): void;
  /** `requests` are all that had no answer, in order. */
  onClose(error: ConnectionError, requests: R[], connection: Connection<R>): void;
}

/** A socket that has been through its handshake, and whose bytes can be sent somewhere else. */
export interface OpenSocket {
  readonly socket: Socket;
  receiver: { receive(piece: Buffer, length: number): Buffer | undefined; close(error: ConnectionError): void };
}

/**
 * One socket's life: requests wait until it is attached, all those of one tick leave together, and replies are
 * matched to them in order. It never reconnects and never sends anything twice.
 */
export class Connection<R extends Request> implements ReplySink {
  /** Why it closed. */
  error: ConnectionError | undefined = undefined;
  /** When the server last sent anything, as `performance.now()` has it. */
  heardAt = 0;
  /** While it is open. Only this class writes to it. */
  socket: Socket | undefined = undefined;
  private readonly parser: Parser;
  private readonly unsent = new Queue<R>();
  private readonly unanswered = new Queue<R>();
  /** How many requests at the end of `unsent` have not seen a flush yet. */
  private fresh = 0;
  private flushDue = false;
  /** When the server last sent anything, or was last asked while it owed nothing. */
  private quietSince = now();
  /** The shorter of the last two waits for a first byte, so that one slow command doesn't count. */
  private roundTrip = 0;
  private lastWait = 0;
  /** It was asked while it owed nothing, and has sent nothing since. */
  private timing = false;
  private stalledWhenHeard = 0;
  private readonly alarm = new Alarm((time) => this.review(time), true);

  constructor(
    readonly address: string,
    private readonly owner: ConnectionOwner<R>,
    largestFrame?: number,
  ) {
    this.parser = new Parser(this, largestFrame);
  }

  get ready(): boolean {
    return this.socket !== undefined;
  }

  /** How many requests are on it, settled or not. */
  get length(): number {
    return this.unanswered.length + this.unsent.length;
  }

  get busy(): boolean {
    return this.length > 0;
  }

  /** For how long a reply, or its handshake, has been overdue without a byte. */
  silence(time: number): number {
    return this.unanswered.length > 0 || (!this.ready && this.busy)
      ? Math.max(0, time - this.quietSince - this.roundTrip)
      : 0;
  }

  /** The request whose reply comes next. */
  oldest(): R | undefined {
    return this.unanswered.at(0) ?? this.unsent.at(0);
  }

  /** All requests on it, oldest first. */
  requests(): R[] {
    return this.unanswered.toArray().concat(this.unsent.toArray());
  }

  attach(link: OpenSocket): void {
    if (this.error !== undefined) {
      link.socket.destroy();
      return;
    }
    link.receiver = this;
    // The handshake is all that is known of the link so far.
    this.lastWait = LONGEST_ROUND_TRIP;
    this.noteWait(now() - this.quietSince);
    if (link.socket.destroyed) {
      this.close(new ConnectionError(`${this.address} closed the connection.`, 'CONNECTION_LOST'));
      return;
    }
    this.socket = link.socket.on('drain', () => {
      // The server could not have answered sooner what it has only now been given in full.
      this.stalledWhenHeard = stalledTime();
      this.flushSoon();
    });
    this.flushSoon();
  }

  /** Gives its link up to another connection. It must owe nothing. */
  detach(): void {
    this.socket?.removeAllListeners('drain');
    this.socket = undefined;
    this.alarm.clear();
  }

  send(request: R): void {
    this.unsent.push(request);
    this.fresh++;
    this.flushSoon();
  }

  /**
   * Writes before the tick's end if much has come, so that the server works while the rest is issued, and says whether
   * it did. It doesn't from a reply's callback, whose owner is in the middle of its work.
   */
  writeAhead(): boolean {
    const worthIt = !reading && this.fresh >= HEAD_START && this.unanswered.length < 2 * HEAD_START;
    if (worthIt) this.flush();
    return worthIt;
  }

  close(error: ConnectionError): void {
    if (this.error !== undefined) return;
    this.error = error;
    this.socket?.destroy();
    this.socket = undefined;
    this.alarm.clear();
    this.fresh = 0;
    owed -= this.unanswered.length;
    this.owner.onClose(error, this.unanswered.takeAll().concat(this.unsent.takeAll()), this);
  }

  /** Gives the place for the next piece, if it has one of its own. */
  receive(piece: Buffer, length: number): Buffer | undefined {
    const time = now();
    if (this.timing) this.noteWait(time - this.quietSince);
    this.quietSince = time;
    this.stalledWhenHeard = stalledTime();
    this.heardAt = this.quietSince + this.stalledWhenHeard;
    if (owed - this.unanswered.length >= WORTH_GATHERING) gatherFlushes();
    reading = true;
    try {
      this.parser.feed(piece, length);
    } catch (cause) {
      const message = `${this.address} sent something that is not a valid reply: ${(cause as Error).message}.`;
      this.close(new ConnectionError(message, 'PROTOCOL_ERROR', 'not-run', { cause }));
    } finally {
      reading = false;
    }
    if (this.unsent.length > 0) this.flushSoon();
    return this.parser.destination();
  }

  nextForm(): ReplyForm | readonly ReplyForm[] {
    return this.unanswered.at(0)?.form ?? 'report';
  }

  onReply(reply: unknown, size: number): void {
    const request = this.unanswered.at(0);
    if (request === undefined) {
      // A server at its limit of clients, for one, says so unasked.
      if (reply instanceof ErrorReply) throw new Error(reply.text);
      if (this.error !== undefined) return;
      if (typeof reply !== 'string' || this.owner.onPush === undefined) throw new Error('nothing was asked');
      this.owner.onPush([reply], this);
    } else if (request.leading > 0 || (request.leading === ONLY_IF_ERROR && reply instanceof ErrorReply)) {
      request.leading = Math.max(0, request.leading - 1);
      request.onLeading(reply);
    } else {
      this.unanswered.shift();
      owed--;
      request.written = false;
      this.owner.onReply(request, reply, size, this);
    }
  }

  needsReply(): boolean {
    return this.unanswered.at(0)?.reads === false;
  }

  onPush(push: unknown[]): void {
    if (this.error === undefined) this.owner.onPush?.(push, this);
  }

  /** Puts another request in the place of each, oldest first. */
  protected replaceRequests(replacement: (request: R) => R): void {
    for (const queue of [this.unanswered, this.unsent]) queue.replace(queue.toArray().map(replacement));
  }

  /** Whether its commands wait on the server, so that their times say nothing of the link. */
  protected get blocks(): boolean {
    return false;
  }

  /** Whether a request, and with it those behind it, must stay unsent for now. */
  protected holdsBack(_request: R): boolean {
    return false;
  }

  /** Called at the end of each tick in which requests came. */
  protected onFlush(): void {}

  private noteWait(wait: number): void {
    this.roundTrip = Math.min(wait, this.lastWait, LONGEST_ROUND_TRIP);
    this.lastWait = wait;
    this.timing = false;
  }

  private flushSoon(): void {
    if (this.flushDue) return;
    this.flushDue = true;
    scheduleFlush(this.flush);
  }

  private readonly flush = (): void => {
    this.flushDue = false;
    this.onFlush();
    if (!this.busy) return;
    const time = now();
    let earliest = time + SILENCE;
    for (let i = Math.max(0, this.unsent.length - this.fresh); i < this.unsent.length; i++) {
      const request = this.unsent.at(i) as R;
      if (request.deadline === 0) request.deadline = time + request.timeout;
      if (request.deadline < earliest) earliest = request.deadline;
    }
    this.fresh = 0;
    this.alarm.ringBy(earliest);
    if (this.ready && this.unanswered.length === 0) {
      this.quietSince = time;
      this.timing = !this.blocks;
    }
    if (this.silence(time) >= SILENCE) return;
    while (this.socket?.writable && this.socket.writableLength < MAX_BUFFERED_BYTES && this.write(this.socket));
  };

  /** Makes one write. False if there was nothing that could be sent. */
  private write(socket: Socket): boolean {
    const stalledBefore = stalledTime();
    let previous: R | undefined;
    let dropped: R[] | undefined;
    while (this.unsent.length > 0 && this.unanswered.length < MAX_UNANSWERED && encoder.size < WRITE_BYTES) {
      if (this.holdsBack(this.unsent.at(0) as R)) break;
      const request = this.unsent.shift() as R;
      if (request.settled) {
        dropped ??= [];
        dropped.push(request);
        continue;
      }
      request.encode(encoder, previous, this);
      request.written = true;
      request.stalledBefore = stalledBefore;
      this.unanswered.push(request);
      owed++;
      previous = request;
    }
    if (previous !== undefined) encoder.drainTo(socket);
    if (dropped !== undefined) for (const request of dropped) this.owner.onDropped?.(request);
    return previous !== undefined && this.unsent.length > 0;
  }

  /** Fails what is overdue, frees what will never be sent, and reports silence. */
  private review(time: number): void {
    const stalled = this.socket?.writableLength ? 0 : stalledBeforeReading();
    const requests = this.requests();
    let earliest = NEVER;
    for (const request of requests) {
      if (request.settled || request.deadline === 0) continue;
      const since = Math.max(request.stalledBefore, this.stalledWhenHeard);
      const charged = request.written ? Math.max(0, stalled - since) : 0;
      // The clock rounds down, so a deadline has surely passed only once the clock is beyond it.
      if (request.deadline - charged < time) request.expire(time, this.address);
      if (!request.settled) earliest = Math.min(earliest, request.deadline - charged + 1);
    }
    const unsent = this.unsent.takeAll();
    this.unsent.replace(unsent.filter((request) => !request.settled));
    for (const request of unsent) if (request.settled) this.owner.onDropped?.(request);

    const silence = this.silence(time);
    if (silence >= SILENCE) this.owner.onSilence?.(silence, this);
    if (!this.busy) return;
    const nextLook = time + (silence >= SILENCE ? SILENCE / 2 : SILENCE - silence);
    // A review costs time for each request, so a long queue is reviewed less often.
    this.alarm.ringBy(Math.max(Math.min(earliest, nextLook), time + 1 + (requests.length >> 12)));
  }
}
