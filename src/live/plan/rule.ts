import { UsageError } from '../../errors.js';
import { displayKey } from '../../keys/display.js';
import { KeyPattern } from '../../keys/pattern.js';

export interface RenameRule {
  /** `OLD=NEW`, in a form that `parseRule` reads. */
  readonly source: string;
  readonly from: KeyPattern;
  readonly to: KeyPattern;
  /** The ids in the old names are percent-encoded, as `defineKey` writes them. */
  readonly decodes: boolean;
  /** The ids in the new names are to be. */
  readonly encodes: boolean;
}

/** Follows a side of a rule whose ids have the encoding of `defineKey`. No part can have this name. */
export const ENCODED = '<percent-encoded>';

function sideOf(text: string): { pattern: KeyPattern; encoded: boolean } {
  const encoded = text.endsWith(ENCODED);
  return { pattern: new KeyPattern(encoded ? text.slice(0, -ENCODED.length).trimEnd() : text), encoded };
}

export function ruleOf(from: string, to: string): RenameRule {
  const source = [from, to].join(`${from}${to}`.includes('=') ? ' = ' : '=');
  const [left, right] = [sideOf(from), sideOf(to)];
  const rule = { source, from: left.pattern, to: right.pattern, decodes: left.encoded, encodes: right.encoded };
  const missing = rule.to.names.find((name) => !rule.from.names.includes(name));
  if (missing === undefined) return rule;
  throw new UsageError(
    `The rule '${displayKey(source)}' puts ${missing} in the new name, but the old name has no <${missing}>.`,
  );
}

/** Keys may hold `=` themselves. The one between the names is then the one with spaces around it, or the middle one. */
function sidesOf(text: string): string[] {
  if (text.includes(' = ')) return text.split(' = ');
  const pieces = text.split('=');
  const half = pieces.length / 2;
  return Number.isInteger(half) ? [pieces.slice(0, half).join('='), pieces.slice(half).join('=')] : [];
}

export function parseRule(text: string): RenameRule {
  const shown = displayKey(text);
  if (/^\s*(--rename\b|['"‘“].*['"’”],?\s*$)/.test(text)) {
    throw new UsageError(`Write the rule ${shown} bare, as OLD=NEW, without quotes or --rename.`);
  }
  const [from, to, ...more] = sidesOf(text).map((side) => side.trim());
  if (from && to && more.length === 0) return ruleOf(from, to);
  throw new UsageError(
    `'${shown}' is not a rule. Write OLD=NEW, as in 'stock:<sku>=mall:stock:{sku}', or OLD = NEW if the names hold an = themselves.`,
  );
}
