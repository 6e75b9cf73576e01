import type { CommandInfo } from '../protocol/commands/command-info.js';
import type { Encoder, Wire } from '../protocol/resp/encoder.js';
import { Call, type CallOptions } from './call.js';
import type { View } from './settings.js';

/** The parts of a split batch that have one key each, and are alike but for that and a value. Each has an index. */
export interface Parts {
  readonly info: CommandInfo;
  readonly view: View;
  readonly slots: readonly number[];
  readonly options: CallOptions;
  /** The array may be the same one each time. */
  argvAt(index: number): readonly Wire[];
  /** Takes a reply that is no error. */
  resolve(reply: never, index: number): void;
  /** A call of the part's own, which answers for it from here on. */
  callAt(index: number): Call;
  /** If set, is given each bundle of which a part has run, for its `carrier`. */
  readonly calls: Call[] | undefined;
}

/**
 * Those parts that go straight to one connection. It stands in the queue once for each, which saves their records. It only
 * sends and takes plain replies: for anything else, and before anyone looks at the queue, a part becomes its own call.
 */
export class Bundle extends Call {
  private readonly indexes: number[] = [];
  private sent = 0;
  private done = 0;
  private hasRun = false;

  constructor(readonly parts: Parts) {
    super([], parts.info, 0, parts.view, undefined, parts.options);
  }

  /** Of the oldest part that it still stands for. */
  get nextSlot(): number {
    return this.parts.slots[this.indexes[this.done] as number] as number;
  }

  add(index: number): void {
    this.indexes.push(index);
  }

  answerNext(reply: unknown): void {
    if (!this.hasRun) this.parts.calls?.push(this);
    this.hasRun = true;
    this.parts.resolve(reply as never, this.indexes[this.done++] as number);
  }

  /** Gives up the oldest part, as a call that has come as far as the part had. */
  takeNext(): Call {
    const call = this.parts.callAt(this.indexes[this.done] as number);
    call.deadline = this.deadline;
    call.stalledBefore = this.stalledBefore;
    call.written = this.done++ < this.sent;
    if (call.written) call.carrier = this.carrier;
    else this.sent++;
    return call;
  }

  protected override encodeCommands(encoder: Encoder): void {
    encoder.command(this.parts.argvAt(this.indexes[this.sent++] as number));
  }
}
