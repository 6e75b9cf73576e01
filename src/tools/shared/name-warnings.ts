import { ENCODED } from '../../protocol/plan/rule.js';
import type { NameWarning } from '../../protocol/plan/warnings.js';
import type { Finding } from './finding.js';

/** Every tool that applies a plan reports these. Each message follows words such as "3 keys". */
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
