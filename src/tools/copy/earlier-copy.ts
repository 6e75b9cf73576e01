import type { Name } from '../shared/deployment/walk.js';

/** Enough of the source's names to have met each common outline. */
const MOST_OUTLINES = 10_000;

/** A name up to its last separator, with all numbers alike. A dot, dash or underscore may as well be part of an id. */
export function outlineOf(name: Name): string {
  const text = name.toString('latin1');
  const prefix = /^.*[:/|#]/s.exec(text) ?? /^[^._-]*[._-]/.exec(text);
  return (prefix?.[0] ?? text).replace(/\d[\w-]*/g, '0');
}

/**
 * Tells a target that others use from one that a copy with another state file wrote to. On the second, a key that
 * the source lacks may be one that it has deleted since.
 */
export class EarlierCopy {
  private readonly outlines = new Set<string>();

  /** Takes note of a page of the names that the source's keys get. */
  learn(names: readonly Name[]): void {
    if (this.outlines.size < MOST_OUTLINES) for (const name of names) this.outlines.add(outlineOf(name));
  }

  /** Whether a key that only the target has is named like the source's keys. */
  resembles(name: Name): boolean {
    return this.outlines.has(outlineOf(name));
  }

  /** Whether any such key may be left over, given how many of the source's keys were there without this state's doing. */
  explainsAll(found: number): boolean {
    // Two applications may well share one name, such as `version`.
    return found > 1 || this.outlines.size === 0;
  }
}
