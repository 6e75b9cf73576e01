import { UsageError } from '../base/errors.js';
import type { Call } from '../cluster/call.js';
import { Queued } from '../commands/group.js';

/** What the callback of `pipeline` or `multi` left behind. */
export interface Queueing {
  readonly calls: Call[];
  /** The indexes of the calls whose replies the caller wants. */
  readonly selected: number[];
}

/** The replies that a callback's array of {@link Queued} values selects. */
export type Replies<Selection> = Selection extends readonly unknown[]
  ? { -readonly [I in keyof Selection]: Selection[I] extends Queued<infer T> ? T : never }
  : [];

export function selectedBy(returned: unknown, batch: object, method: string): number[] {
  if (returned === undefined) return [];
  if (returned instanceof Promise) {
    // It fails at its next command, and nobody else has this promise.
    returned.catch(() => {});
    throw new UsageError(
      `The callback of ${method}() must not be async: its commands are queued, not awaited. Nothing was sent.`,
    );
  }
  if (Array.isArray(returned) && returned.every((item) => item instanceof Queued && item.batch === batch)) {
    return returned.map((item: Queued<unknown>) => item.index);
  }
  throw new UsageError(
    `The callback of ${method}() must return an array of its own queued commands, or nothing. Nothing was sent.`,
  );
}
