/** What can be amiss with a name that holds its ids as they are. Every tool that applies a plan reports these. */
import type { Ids } from '../../protocol/keys/pattern.js';
import { tagOf } from '../../protocol/keys/slot.js';
import { ENCODED, type RenameRule } from '../../protocol/plan/rule.js';
import type { Finding } from './finding.js';

export type NameWarning = 'unencoded-id' | 'brace-in-id';

/** Each message follows words such as "3 keys". */
export const NAME_WARNINGS: Record<NameWarning, Pick<Finding, 'severity' | 'message' | 'fix'>> = {
  'unencoded-id': {
    severity: 'warning',
    message:
      'that defineKey() would name differently: it percent-encodes a %, a brace or a separator in an id, and the plan keeps them.',
    fix: `If the application builds these names with defineKey(), write ${ENCODED} after the rule. Otherwise nothing.`,
  },
  'brace-in-id': {
    severity: 'warning',
    message:
      "with a brace in an id, so that the server hashes other text than the rule's tag. Related keys may land in different slots.",
    fix: `If the braces are an old tag, add a rule that has {name} in its place on the left. Otherwise write ${ENCODED} after the rule, and encode the ids in the application too.`,
  },
};

/** For a rule that does not encode, and the ids of one of its keys. */
export function warningsOn({ to, decodes }: Pick<RenameRule, 'to' | 'decodes'>, ids: Ids): NameWarning[] {
  if (!to.encodes(ids)) return [];
  // A rule that decodes says itself that it leaves the names of defineKey.
  const warnings: NameWarning[] = decodes ? [] : ['unencoded-id'];
  if (to.tag !== undefined && tagOf(to.fill(ids)) !== ids[to.tag]) warnings.push('brace-in-id');
  return warnings;
}
