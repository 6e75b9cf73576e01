import type { Aspect, Inspection } from './result.js';

/** What could not be checked. A reason that many shards or keys share is kept once. */
export class Gaps {
  private readonly reasons = new Map<Aspect, Set<string>>();

  add(aspect: Aspect, reason: string): void {
    this.reasons.set(aspect, (this.reasons.get(aspect) ?? new Set<string>()).add(reason));
  }

  has(aspect: Aspect): boolean {
    return this.reasons.has(aspect);
  }

  list(): Inspection['notChecked'] {
    return [...this.reasons].flatMap(([aspect, reasons]) => Array.from(reasons, (reason) => ({ aspect, reason })));
  }
}
