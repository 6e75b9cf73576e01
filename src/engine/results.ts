import { AbortError, BatchError, type BatchResult, type SlotwiseError } from '../base/errors.js';
import type { Reject, Resolve } from '../cluster/call.js';
import { type View, viewOf } from '../cluster/settings.js';
import { now } from '../transport/clock.js';

/** The commands or keys of one chunk of a batch. */
export const CHUNK = 1000;

/** The view for what lies beyond a batch's first chunk: its time counts only while the batch makes no progress. */
export function patientView(view: View): View {
  return viewOf(view, { progress: { at: 0 } });
}

/** Collects a batch's results by index, with two functions for all of its calls and no promise for any. */
export class Results {
  readonly values: unknown[];
  private errors: SlotwiseError[] | undefined = undefined;
  private left: number;
  // Bound, not arrows: V8 puts a function literal that is assigned to a property in the old generation, where it
  // would keep each batch's replies alive through the next collections.
  readonly resolve: Resolve = this.succeed.bind(this);
  readonly reject: Reject = this.fail.bind(this);

  constructor(
    count: number,
    private readonly progress: View['progress'],
    private readonly done: () => void,
  ) {
    this.values = new Array<unknown>(count);
    this.left = count;
  }

  private succeed(value: unknown, index: number): void {
    if (value instanceof Promise) {
      value.then(
        (awaited) => this.resolve(awaited as never, index),
        (error: SlotwiseError) => this.reject(error, index),
      );
      return;
    }
    this.values[index] = value;
    if (this.progress !== undefined && (this.left & 31) === 0) this.progress.at = now();
    if (--this.left === 0) this.done();
  }

  private fail(error: SlotwiseError, index: number): void {
    this.errors ??= new Array<SlotwiseError>(this.values.length);
    this.errors[index] = error;
    if (--this.left === 0) this.done();
  }

  /** Undefined if all went well. `reads(index)` says whether an entry changes nothing. */
  failure(what: string, unit: 'commands' | 'keys', reads: (index: number) => boolean): SlotwiseError | undefined {
    const { errors } = this;
    if (errors === undefined) return undefined;
    const results = Array.from(this.values, (value, index): BatchResult => {
      const error = errors[index];
      return error === undefined ? { value } : { error };
    });
    const failed = results.filter(({ error }) => error !== undefined).length;
    const first = results.findIndex(({ error }) => error !== undefined);
    const tookEffect = results.some(({ error }, index) => (error ? error.outcome === 'unknown' : !reads(index)));
    const outcome = tookEffect ? 'unknown' : 'not-run';
    if (results.every(({ error }) => error instanceof AbortError)) return new AbortError(outcome, errors[first]?.cause);
    const message = `${failed} of the ${results.length} ${unit} of ${what} failed; error.results has the result of each. The first, at index ${first}: ${errors[first]?.message}`;
    return new BatchError(message, outcome, results, { cause: errors[first] });
  }
}
