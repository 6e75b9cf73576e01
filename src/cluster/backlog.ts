import { getHeapStatistics } from 'node:v8';
import { ConnectionError } from '../base/errors.js';
import type { CommandInfo } from '../protocol/commands/command-info.js';

/** Roughly what a call takes in memory beside the bytes of its arguments, and what each argument adds. */
const CALL_BYTES = 256;
const ARGUMENT_BYTES = 96;
/** What work of several steps or commands takes on top of that, and what each key of a split batch does. */
export const STEPS_BYTES = 3500;
const PART_BYTES = 300;

export function weightOf(info: CommandInfo, argumentCount: number, length: number, hasLifetimes: boolean): number {
  const call = CALL_BYTES + (info.blocking || hasLifetimes ? STEPS_BYTES : 0);
  const part = info.splitStep === 0 ? 0 : PART_BYTES + (hasLifetimes ? STEPS_BYTES / 2 : 0);
  return call + argumentCount * (ARGUMENT_BYTES + part) + length;
}

/** The memory that a client's unsettled calls take. It is bounded, for a producer that never awaits would fill the heap. */
export class Backlog {
  bytes = 0;
  private readonly limit = getHeapStatistics().heap_size_limit / 4;
  /** One for all refusals in a row, which may be very many. */
  private refusal: ConnectionError | undefined = undefined;

  /** Throws if no more calls fit. */
  checkRoom(): void {
    if (this.bytes < this.limit) {
      this.refusal = undefined;
      return;
    }
    this.refusal ??= new ConnectionError(
      `Unanswered calls take ${Math.round(this.limit / 2 ** 20)} MB already, a quarter of the heap. Await some before making more.`,
      'QUEUE_FULL',
    );
    throw this.refusal;
  }
}
