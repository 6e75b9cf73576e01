import { displayKey } from '../../base/display.js';
import { getOrCreate } from '../../base/maps.js';
import type { RenamePlan } from '../../protocol/plan/plan.js';
import { NameRefusal, TwoWayPlan } from '../../protocol/plan/two-way.js';
import type { Name } from '../shared/deployment/walk.js';
import type { RehearsalFinding } from './result.js';

const MOST_NAMED = 10;

/** The keys that could not come back under their old names, as examples for each reason. */
export class OneWayNames {
  private readonly twoWay: TwoWayPlan | undefined;
  private readonly byReason = new Map<string, { readonly message: string; readonly keys: Set<string> }>();

  constructor(plan: RenamePlan, decodeJdk: boolean) {
    this.twoWay = plan.isEmpty ? undefined : new TwoWayPlan(plan, { decodeJdk });
  }

  check(key: Name, database: number): void {
    const refusal = this.twoWay?.newName(key, database);
    // Those two are errors of their own.
    if (!(refusal instanceof NameRefusal) || refusal.reason === 'ambiguous' || refusal.reason === 'no-prefix') return;
    const known = getOrCreate(this.byReason, refusal.reason, () => ({ message: refusal.message, keys: new Set() }));
    if (known.keys.size < MOST_NAMED) known.keys.add(displayKey(key));
  }

  findings(): RehearsalFinding[] {
    return Array.from(this.byReason.values(), ({ message, keys }) => ({
      rule: 'one-way-name',
      severity: 'warning',
      message: `There are keys that could not come back under their old names: ${message}`,
      fix: 'Give each rule new names that no other key has, keep every part, and mark rules for JDK-serialized keys.',
      keys: [...keys],
    }));
  }
}
