import type { Ids } from '../keys/pattern.js';
import { tagOf } from '../keys/slot.js';
import type { RenameRule } from './rule.js';

/** What can be amiss with a name that holds its ids as they are. */
export type NameWarning = 'unencoded-id' | 'brace-in-id';

/** For a rule that does not encode, and the ids of one of its keys. */
export function warningsOn({ to, decodes }: Pick<RenameRule, 'to' | 'decodes'>, ids: Ids): NameWarning[] {
  if (!to.encodes(ids)) return [];
  // A rule that decodes says itself that it leaves the names of defineKey.
  const warnings: NameWarning[] = decodes ? [] : ['unencoded-id'];
  if (to.tag !== undefined && tagOf(to.fill(ids)) !== ids[to.tag]) warnings.push('brace-in-id');
  return warnings;
}
