import { UsageError } from '../../errors.js';
import { displayKey } from '../../keys/display.js';
import { KeyPattern } from '../../keys/pattern.js';

export interface RenameRule {
  /** `OLD=NEW`, in a form that `parseRule` reads. */
  readonly source: string;
  readonly from: KeyPattern;
  readonly to: KeyPattern;
}

export function ruleOf(from: string, to: string): RenameRule {
  const source = [from, to].join(`${from}${to}`.includes('=') ? ' = ' : '=');
  const rule = { source, from: new KeyPattern(from), to: new KeyPattern(to) };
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
