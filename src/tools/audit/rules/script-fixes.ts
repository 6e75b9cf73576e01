/** The analyzer's own fixes are for slotwise's client, and for an author who knows the script's callers. */
import type { LuaRule } from '../../../lua/analysis.js';
import type { LuaFinding } from '../../../lua/analyze.js';
import { type Advice, by, must, way } from './advice.js';
import { BY_OWN_TAG } from './slot-fixes.js';

const SCANS = /\(\s*['"](keys|scan)['"]\s*,/i;
const ONE_SLOT = 'Each key that the script uses must be in the slot of its KEYS, and should be one of them.';

const INTO_KEYS = way(
  'pass the name in KEYS',
  ['arguments'],
  'the caller knows the whole name without reading Redis, and it is in the slot of the others',
);

/** For a key that is in the script's slot, and not among its KEYS. */
export const WHILE_SLOT_MOVES = by(INTO_KEYS, way('pause these calls while their slot moves', []));

const IN_STEPS = way('split the script into steps of one slot each', ['atomicity', 'result']);

export const UNDECLARED_KEY = must(ONE_SLOT, INTO_KEYS, BY_OWN_TAG, IN_STEPS);

/** Every caller knows a name that is written out. */
const LITERAL_KEY = by(
  way('pass it in KEYS', ['arguments'], "it is the script's only key, or in the slot of the others"),
  { ...BY_OWN_TAG, action: `${BY_OWN_TAG.action}, and pass it in KEYS`, changes: [...BY_OWN_TAG.changes, 'arguments'] },
  IN_STEPS,
);

const OUT_OF_SCRIPT = by(
  way('do without the script: ask every primary, and send one command for each key that is found', [
    'atomicity',
    'result',
  ]),
);

export function intoArgv(entries: string): Advice {
  return by(way(`pass ${entries} in ARGV`, ['arguments'], 'another key is left to choose the node'));
}

const FIXES: Partial<Record<LuaRule, Advice>> = {
  'argv-key': UNDECLARED_KEY,
  'built-key': UNDECLARED_KEY,
  'literal-key': LITERAL_KEY,
  'data-key': UNDECLARED_KEY,
  database: must(ONE_SLOT, way('give that database a key prefix, and pass its keys in KEYS', ['names', 'arguments'])),
  'key-as-value': intoArgv('it'),
  'single-node-command': OUT_OF_SCRIPT,
  'cross-slot-flag': must(ONE_SLOT, way('remove the flag', [], 'they are')),
  'redirect-like-error': by(way('start it with a word of your own', [], 'no caller looks for the present one')),
};

export function scriptFix({ rule }: LuaFinding, text: string): Advice {
  // What a scan finds is in any slot, so it can't be passed in KEYS.
  if (rule === 'data-key' && SCANS.test(text)) return OUT_OF_SCRIPT;
  return FIXES[rule] ?? must(`${ONE_SLOT} slotwise rehearse shows which it uses.`);
}
