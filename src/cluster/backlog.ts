import { getHeapStatistics } from 'node:v8';
import { ConnectionError } from '../errors.js';

/** Roughly what a call takes in memory beside the bytes of its arguments, and what each argument adds. */
const CALL_BYTES = 256;
const ARGUMENT_BYTES = 96;
/** A blocking command waits in several `async` functions. */
const BLOCKING_BYTES = 4096;

export function weightOf(argumentCount: number, length: number, blocking: boolean): number {
  return (blocking ? BLOCKING_BYTES : CALL_BYTES) + argumentCount * ARGUMENT_BYTES + length;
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
