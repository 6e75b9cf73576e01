/** Judges the keys that a script names while it runs, which its caller may have no way to know. */

import { analyzeScript, type LuaFinding } from '../../../lua/analyze.js';
import type { Key } from '../model.js';
import { hasTag, sharing } from '../slots.js';
import { type Problem, warning } from './problem.js';
import { WHILE_SLOT_MOVES } from './script-fixes.js';

const ENTRY = String.raw`KEYS\s*\[\s*\d+\s*\]`;
const ALIAS = new RegExp(String.raw`\blocal\s+(\w+)\s*=\s*${ENTRY}(?!\s*(?:\.\.|or\b|and\b))`, 'g');
const TERM = String.raw`(?:'[^'\n]*'|"[^"\n]*"|\w+(?:\.\w+|\[(?:[^[\]]|\[[^[\]]*\])*\]|\([^()]*\))*)`;

export function isBuiltKey({ rule }: LuaFinding): boolean {
  return rule === 'built-key';
}

/** Whether every name that the script builds starts with an entry of KEYS, found by cutting off what it appends. */
function buildsOnKeys(text: string): boolean {
  const starts = [ENTRY, ...Array.from(text.matchAll(ALIAS), ([, name]) => name)].join('|');
  const appended = new RegExp(String.raw`(?<!\.\s*|\w)(${starts})(?:\s*\.\.\s*${TERM})+`, 'g');
  const cut = text.replace(appended, '$1');
  return cut !== text && !analyzeScript(cut).findings.some((each) => isBuiltKey(each) || each.rule === 'syntax-error');
}

/** In place of the script's error, if the names that it builds take the tag of the call's keys. */
export function taggedPrefixProblem(keys: readonly Key[], text: string): Problem | undefined {
  const areTagged = keys.length > 0 && keys.every(({ forms }) => forms.every(hasTag)) && sharing(keys) === 'same';
  if (!areTagged || !buildsOnKeys(text)) return undefined;
  const message =
    'The script builds names from its KEYS. They share that slot, but while it moves, the script fails if one is missing on its node.';
  return { ...warning('undeclared-script-key', message, WHILE_SLOT_MOVES), cause: text };
}

/** Whether a script has the fixed start of one of these keys as a string of its own. */
export function spellsAny(text: string, keys: readonly Key[]): boolean {
  const starts = keys.flatMap(({ forms }) => forms.flatMap(([start]) => (typeof start === 'string' ? start : [])));
  return starts.some((start) => text.includes(`'${start}'`) || text.includes(`"${start}"`));
}
