/** Judges a script that takes keys from ARGV by what its call passes there. */

import { isUnusedKey, type ScriptAnalysis } from '../../../lua/analysis.js';
import type { Key, Operation } from '../model.js';
import { keyTexts, sharing } from '../slots.js';
import { type Problem, warning } from './problem.js';
import { UNDECLARED_KEY, WHILE_SLOT_MOVES } from './script-fixes.js';

const ARGUMENT = /\bARGV\s*\[\s*(\d+)\s*\]/g;

/** The arguments that the script uses as keys, found by reading each as a further key. Undefined if it has others too. */
function keysAmong(text: string, declared: number, args: readonly Key[], analyze: (text: string) => ScriptAnalysis) {
  if (/#\s*KEYS|\(\s*KEYS\s*[,)]/.test(text)) return undefined;
  const rewritten = (isKey: (index: number) => boolean): ScriptAnalysis =>
    analyze(text.replace(ARGUMENT, (all, index) => (isKey(Number(index)) ? `KEYS[${declared + Number(index)}]` : all)));
  const withAll = rewritten((index) => index <= args.length);
  if (withAll.verdict !== 'safe') return undefined;
  const needed = (index: number): boolean =>
    !isUnusedKey(withAll, withAll, declared + index) &&
    rewritten((other) => other <= args.length && other !== index).verdict !== 'safe';
  return args.filter((_, at) => needed(at + 1));
}

/** In place of the script's error: nothing if each such key repeats one of KEYS. Undefined if the error stands. */
export function argvKeyProblems(
  { keys, script }: Operation,
  text: string,
  analyze: (text: string) => ScriptAnalysis,
): Problem[] | undefined {
  const { keyCount, args } = script ?? {};
  const used = keyCount && args ? keysAmong(text, keyCount, args, analyze) : undefined;
  if (!used || used.length === 0) return undefined;
  const shared = sharing([...keys, ...used]);
  if (shared === 'different') return undefined;
  const declared = new Set(keyTexts(keys));
  const others = keyTexts(used).filter((name) => !declared.has(name));
  if (shared === 'same' && others.length === 0) return [];
  const risk =
    shared === 'same'
      ? 'They share the slot of its KEYS, but while that slot moves, the script fails if one is missing on its node.'
      : "They can't be shown to share the slot of its KEYS, and the script fails if they don't.";
  const message = `The script takes keys from ARGV. ${risk}`;
  const fix = shared === 'same' ? WHILE_SLOT_MOVES : UNDECLARED_KEY;
  return [{ ...warning('undeclared-script-key', message, fix), keys: others, cause: text }];
}
