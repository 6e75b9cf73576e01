/** Optimistic transactions: WATCH, the caller's reads and one MULTI on a connection of their own, until one commits. */

import { SlotwiseError, UsageError, withReply } from '../base/errors.js';
import { STEPS_BYTES } from '../cluster/backlog.js';
import { Call, Detour, promiseOf } from '../cluster/call.js';
import { closedByClient } from '../cluster/node.js';
import type { View } from '../cluster/settings.js';
import type { Argument } from '../commands/group.js';
import type { CommandInfo } from '../protocol/commands/command-info.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { now } from '../transport/clock.js';
import { wiresOf } from './arguments.js';
import type { Block } from './block.js';
import type { Engine } from './engine.js';
import { Lease } from './lease.js';
import { MANY_SLOTS } from './prepare.js';
import type { Queueing } from './selection.js';
import { split } from './split.js';
import { standIn } from './stand-in.js';
import { sharedSlot, Transaction } from './transaction.js';

const WATCH = lookupCommand('WATCH') as CommandInfo;
const EXISTS = lookupCommand('EXISTS') as CommandInfo;
const LONGEST_BACKOFF = 64;

/** Stands for all runs of the callback. */
class Watch extends Call {
  commit: Block | undefined = undefined;

  override get takes(): boolean {
    return this.commit?.takes === true;
  }
}

/** One run of the caller's callback. */
export class Attempt {
  /** It can't commit any more. */
  over = false;
  /** The transaction was written, and nothing proves that it did not run. */
  private committed = false;
  private commit: Promise<unknown> | undefined;
  private readonly watching: Promise<unknown>;
  private readonly keys: Wire[];

  constructor(
    private readonly engine: Engine,
    private readonly lease: Lease,
    private readonly watch: Watch,
    private readonly retries: number,
  ) {
    this.keys = watch.argv.slice(1);
    // The callback's first read leaves with WATCH, which saves a round trip. Only the commit has to wait for it.
    this.watching = this.send(this.aboutKeys(WATCH));
    this.watching.catch(() => {});
  }

  /** Where and when to run the callback again, if that is called for. */
  get next(): Detour | undefined {
    return this.committed ? undefined : this.lease.next;
  }

  /** What the callback threw. After a commit, no error may say that nothing has run. */
  truthful(error: unknown): unknown {
    if (!this.committed || !(error instanceof SlotwiseError) || error.outcome === 'unknown') return error;
    const message = `The transaction was sent, and then the callback of watch() failed: ${error.message}`;
    return withReply(new SlotwiseError(message, error.code, 'unknown', { cause: error }), error.reply);
  }

  read(call: Call): Promise<unknown> {
    this.checkOpen();
    if (!call.reads || call.info.blocking) {
      throw new UsageError(
        `${call.name} can't be sent on a watch() session, whose callback may run again. Queue writes in session.multi().`,
      );
    }
    sharedSlot('A watch() session', [call], this.keys);
    if (call.slot === MANY_SLOTS && call.argv.length === 1) {
      const empty = promiseOf(call);
      split(this.engine.router, call);
      return empty;
    }
    // The node that imports a slot would answer null for a key that has not reached it yet.
    if (this.lease.asking && call.keys().some((key) => !this.keys.some((watched) => `${watched}` === `${key}`))) {
      return Promise.reject(this.backOff('its slot is being moved'));
    }
    call.slot = this.watch.slot;
    return this.send(call);
  }

  multi(queueing: Queueing): Promise<unknown[]> {
    this.checkOpen();
    if (this.commit !== undefined) throw new UsageError('A watch() session has one multi(): EXEC ends the WATCH.');
    sharedSlot('A watch() session', queueing.calls, this.keys);
    const commit = this.execute(queueing);
    this.commit = commit;
    return commit;
  }

  /** Waits for what the callback left in flight, and leaves the connection watching nothing. */
  async finish(): Promise<void> {
    await this.commit?.catch(() => {});
    this.over = true;
    await this.watching;
    if (this.committed || this.lease.lane.error !== undefined) return;
    await this.lease.lane.ask(['UNWATCH'], this.watch.timeout);
  }

  private async execute(queueing: Queueing): Promise<unknown[]> {
    const transaction = new Transaction(queueing, this.watch.slot, this.watch.view);
    const block = this.guarded(transaction.block, queueing);
    await this.watching;
    if (this.lease.next !== undefined) throw this.backOff('it lost its node');
    this.checkOpen();
    this.committed = this.watch.written = true;
    this.watch.commit = block;
    let replies: unknown[] | null;
    try {
      replies = await this.send<unknown[] | null>(block);
    } catch (error) {
      this.committed = this.watch.written = (error as SlotwiseError).outcome === 'unknown';
      return transaction.failed(this.engine, error as SlotwiseError);
    } finally {
      this.engine.cache?.forgetWritten(block);
    }
    if (replies !== null) return transaction.replies(this.engine, replies);
    this.committed = this.watch.written = false;
    throw this.backOff('a watched key changed');
  }

  /**
   * In a half-moved slot an absent key is created on the other node, unseen by WATCH. The server redirects a
   * transaction only for the keys that it names, so it is made to name all that are watched.
   */
  private guarded(block: Block, queueing: Queueing): Block {
    const named = new Set(block.keys().map(String));
    if (this.keys.every((key) => named.has(String(key)))) return block;
    const calls = [...queueing.calls, this.aboutKeys(EXISTS)];
    return new Transaction({ ...queueing, calls }, this.watch.slot, this.watch.view).block;
  }

  private aboutKeys(info: CommandInfo): Call {
    const call = new Call([info.name.toUpperCase(), ...this.keys], info, this.watch.slot, this.watch.view, undefined);
    call.reads = true;
    return call;
  }

  private send<T>(call: Call): Promise<T> {
    call.deadline = this.watch.deadline;
    return this.lease.run<T>(call);
  }

  private backOff(reason: string): SlotwiseError {
    const error = new SlotwiseError(`The transaction did not run: ${reason}.`, 'WATCH_CONFLICT', 'not-run');
    const notBefore = now() + Math.floor(Math.random() * Math.min(LONGEST_BACKOFF, 2 ** this.retries));
    this.lease.next ??= Object.assign(new Detour(), { cause: error, notBefore });
    return error;
  }

  private checkOpen(): void {
    if (this.over || this.watch.settled) throw new UsageError('This watch() session has ended, so nothing was sent.');
  }
}

export function runWatch(
  engine: Engine,
  view: View,
  keys: Argument[],
  body: (attempt: Attempt) => unknown,
): Promise<unknown> {
  const argv = wiresOf(['WATCH', ...keys]);
  if (keys.length === 0) throw new UsageError('watch() needs at least one key.');
  const watch = new Watch(argv, WATCH, MANY_SLOTS, view, undefined);
  watch.slot = sharedSlot('WATCH', [watch]) as number;
  watch.deadline = now() + view.timeout;
  engine.router.backlog.checkRoom();
  watch.weight = STEPS_BYTES;
  watch.countIn(engine.router.backlog);

  // The deadline holds even while the callback hangs.
  const result = standIn(watch, engine.router.ownerOf(watch.slot).address);
  attempts(engine, watch, body, result).then(
    (value) => watch.succeed(value),
    (error: SlotwiseError) => watch.fail(error),
  );
  return engine.finishing(result);
}

async function attempts(
  engine: Engine,
  watch: Watch,
  body: (attempt: Attempt) => unknown,
  ended: Promise<unknown>,
): Promise<unknown> {
  for (let retries = 0; !watch.settled; retries++) {
    const lease = await Lease.take(engine.router, watch, watch.detour, watch.deadline, watch.deadline);
    const attempt = new Attempt(engine, lease, watch, retries);
    const [outcome] = await Promise.allSettled([Promise.race([(async () => body(attempt))(), ended])]);
    const [cleaned] = await Promise.allSettled([attempt.finish()]);
    if (cleaned.status === 'rejected') lease.lane.close(closedByClient(lease.lane.address));
    lease.release();
    watch.detour = attempt.next;
    if (watch.detour !== undefined) continue;
    if (outcome.status === 'rejected') throw attempt.truthful(outcome.reason);
    return outcome.value;
  }
  return undefined;
}
