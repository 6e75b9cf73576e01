/** Strings that a script builds: concatenation, and error texts that look like a redirect. */
import type { Node } from 'luaparse';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { TEMPORARY_REFUSALS } from '../protocol/refusals.js';
import type { Findings } from './findings.js';
import { BUILT, is, isLiteral, type LuaValue, type Opaque, sole, unionOf } from './value.js';

/** The errors on which cluster clients send a command again. */
const REDIRECT = new RegExp(`^-?(${TEMPORARY_REFUSALS.join('|')})( |$)`);
const BUILT_REDIRECT: Opaque = { kind: 'text', origin: 'built' };

function looksLikeRedirect(value: LuaValue): boolean {
  return value.some((atom) => atom === BUILT_REDIRECT || (isLiteral(atom) && REDIRECT.test(atom)));
}

/** A string that is built, and begins with `start`. */
export function builtFrom(start: LuaValue): LuaValue {
  return looksLikeRedirect(start) ? [BUILT_REDIRECT] : BUILT;
}

/** The `..` operator. It is worked out only where it spells a command, as `side .. 'PUSH'` does. */
export function concatenate(left: LuaValue, right: LuaValue): LuaValue {
  if (sole(right) === '' && left.every((atom) => is(atom, 'key'))) return left;
  if (sole(left) === '' && right.every((atom) => is(atom, 'key'))) return right;
  if (!left.every(isLiteral) || !right.every(isLiteral) || left.length * right.length > 16) return builtFrom(left);
  const words = unionOf(left, (start) => right.map((end) => start + end));
  return words.every((word) => lookupCommand(word as string)) ? words : builtFrom(left);
}

export function checkErrorText(findings: Findings, text: LuaValue, node: Node): void {
  if (!looksLikeRedirect(text)) return;
  findings.add('redirect-like-error', node, () => [
    'This error starts like one that the cluster sends, so a client may run the script a second time.',
    'Start it with a word of your own.',
  ]);
}
