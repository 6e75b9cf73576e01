import {
  type BatchError,
  ReplicationError,
  ReplyError,
  type SlotwiseError,
  UsageError,
  withReply,
} from '../base/errors.js';
import type { Call } from '../cluster/call.js';
import type { NodeLane } from '../cluster/node.js';
import type { View } from '../cluster/settings.js';
import { crossSlotError } from '../protocol/keys/cross-slot.js';
import { slotOfName } from '../protocol/keys/slot.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { ErrorReply } from '../protocol/resp/reply.js';
import { Block } from './block.js';
import type { Engine } from './engine.js';
import { collect } from './pipeline.js';
import { MANY_NODES, MANY_SLOTS } from './prepare.js';
import type { Queueing } from './selection.js';
import { split } from './split.js';

/** The one slot of some calls, or undefined if none has a key. Throws if they, or `watched`, are in several. */
export function sharedSlot(what: string, calls: readonly Call[], watched: readonly Wire[] = []): number | undefined {
  let slot = watched[0] === undefined ? undefined : slotOfName(watched[0]);
  const claim = (other: number): void => {
    slot ??= other;
    if (other !== slot) throw crossSlotError(what, [...watched, ...calls.flatMap((call) => call.keys())]);
  };
  for (const call of calls) {
    if (call.slot >= 0) claim(call.slot);
    else if (call.slot === MANY_SLOTS) for (const key of call.keys()) claim(slotOfName(key));
    else if (call.slot === MANY_NODES && call.info.name !== 'ping') {
      throw new UsageError(`${call.name} concerns every shard, so it can't be part of ${what}.`, 'UNSUPPORTED_COMMAND');
    }
  }
  return slot;
}

/** A transaction that is ready to be sent. */
export class Transaction {
  readonly block: Block;

  constructor(
    private readonly queueing: Queueing,
    slot: number,
    view: View,
  ) {
    // An MGET or DEL of no keys has an answer, but the server would refuse it.
    const members = queueing.calls.filter((call) => call.slot !== MANY_SLOTS || call.argv.length > 1);
    this.block = new Block(members, slot, view);
  }

  /** The selected replies, from that of EXEC. */
  replies(engine: Engine, replies: unknown[]): Promise<unknown[]> {
    const selected = collect(this.queueing, 'the transaction');
    for (const reply of replies) {
      if (reply instanceof ErrorReply) engine.router.retries.learnFrom(reply, this.block.carrier as NodeLane);
    }
    this.block.settleMembers(replies);
    for (const call of this.queueing.calls) if (!call.settled) split(engine.router, call);
    return selected;
  }

  /** A command that the server would not queue discards all of them. Any other failure is the transaction's own. */
  async failed(engine: Engine, error: SlotwiseError): Promise<unknown[]> {
    // EXEC's reply is null if a watched key had changed.
    if (error instanceof ReplicationError && error.reply !== null) {
      const replies = this.replies(engine, error.reply as unknown[]);
      throw withReply(error, await replies.catch((failure: BatchError) => failure.results));
    }
    if (!(error instanceof ReplyError) || this.queueing.calls.length === 0) throw error;
    const selected = collect(this.queueing, 'the transaction');
    const discarded = new ReplyError(
      `The server discarded the whole transaction: ${error.message}`,
      error.code,
      error.outcome,
    );
    for (const call of this.queueing.calls) call.fail(discarded);
    return selected;
  }
}

export function runTransaction(engine: Engine, view: View, queueing: Queueing): Promise<unknown[]> {
  const { router, cache } = engine;
  if (queueing.calls.length === 0) return Promise.resolve([]);
  const transaction = new Transaction(queueing, sharedSlot('MULTI', queueing.calls) ?? router.anySlot(), view);
  cache?.forgetWritten(transaction.block);
  transaction.block.countIn(router.backlog);
  return router.run<unknown[]>(transaction.block).then(
    (replies) => transaction.replies(engine, replies),
    (error: SlotwiseError) => transaction.failed(engine, error),
  );
}
