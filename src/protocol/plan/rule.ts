import { displayKey } from '../../base/display.js';
import { UsageError } from '../../base/errors.js';
import { KeyPattern } from '../keys/pattern.js';
import { quoted, sidesOf, unquoted, withoutComment } from './rule-text.js';
import { hintOnOddSign, strayTextIn } from './stray-text.js';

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

function patternIn(side: string): string {
  return side.endsWith(ENCODED) ? side.slice(0, -ENCODED.length).trimEnd() : side;
}

export function ruleOf(from: string, to: string): RenameRule {
  const source = [from, to].join(`${from}${to}`.includes('=') ? ' = ' : '=');
  const rule = {
    source,
    from: new KeyPattern(unquoted(patternIn(from))),
    to: new KeyPattern(unquoted(patternIn(to))),
    decodes: from.endsWith(ENCODED),
    encodes: to.endsWith(ENCODED),
  };
  const missing = rule.to.names.find((name) => !rule.from.names.includes(name));
  if (missing === undefined) return rule;
  throw new UsageError(
    `The rule '${displayKey(source)}' puts ${missing} in the new name, but the old name has no <${missing}>.${hintOnOddSign(from)}`,
  );
}

/** Reads a rule as a person wrote it, in a plan file or after `--rename`. */
export function parseRule(line: string): RenameRule {
  const text = withoutComment(line).trim();
  const shown = displayKey(text);
  if (/^(--rename\b|['"‘“].*['"’”],?$)/.test(text)) {
    throw new UsageError(`Write the rule ${shown} bare, as OLD=NEW, without quotes or --rename.`);
  }
  if (text.includes('\ufffd')) {
    throw new UsageError(
      `The rule '${shown}' has bytes that are not UTF-8 text. Save it as UTF-8. If the keys hold the character U+FFFD itself, write ${quoted('\ufffd')}.`,
    );
  }
  if (/[\r\n]/.test(line.trim()))
    throw new UsageError(`'${displayKey(line)}' has several lines. Give each rule by itself.`);
  const sides = sidesOf(text);
  if (sides === undefined || /^>/.test(sides[1])) {
    throw new UsageError(
      `'${shown}' is not a rule. Write OLD=NEW, as in 'stock:<sku>=mall:stock:{sku}', or OLD = NEW if the names hold an = themselves.${hintOnOddSign(text)}`,
    );
  }
  const [from, to] = sides;
  const stray = strayTextIn(patternIn(from), patternIn(to));
  if (stray !== undefined) throw new UsageError(`The rule '${shown}' ${stray}`);
  return ruleOf(from, to);
}
