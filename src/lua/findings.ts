import type { Node } from 'luaparse';
import type { ScriptFinding } from '../errors.js';
import { type Source, spanOf } from './source.js';

/** An error makes the verdict `unsafe`, a note makes it `unknown`, and a warning leaves it alone. */
const SEVERITIES = {
  'argv-key': 'error',
  'built-key': 'error',
  'literal-key': 'error',
  'data-key': 'error',
  'unknown-key': 'note',
  'unknown-command': 'note',
  'unknown-code': 'note',
  'syntax-error': 'note',
  'too-complex': 'note',
  'key-as-value': 'warning',
  'single-node-command': 'warning',
  'cross-slot-flag': 'warning',
  'redirect-like-error': 'warning',
} as const;

/** `unknown` means that something could not be followed, and nothing was found to be wrong. */
export type Verdict = 'safe' | 'unsafe' | 'unknown';

export type LuaRule = keyof typeof SEVERITIES;

export interface LuaFinding extends ScriptFinding {
  readonly rule: LuaRule;
  readonly severity: (typeof SEVERITIES)[LuaRule];
  /** The rewrite on its own. `message` ends with it. */
  readonly fix: string;
}

/** What is wrong, and what to do. */
export type Advice = readonly [problem: string, fix: string];

/** Collects findings. Code is followed many times, but gets one finding for each place and rule. */
export class Findings {
  private readonly found = new Map<string, { offset: number; rule: LuaRule; advice: Advice }>();
  /** How often something was left undecided, repeats included. */
  undecided = 0;

  constructor(readonly source: Source) {}

  add(rule: LuaRule, place: Node | number, advise: () => Advice): void {
    const offset = typeof place === 'number' ? place : spanOf(place)[0];
    const id = `${offset} ${rule}`;
    if (SEVERITIES[rule] === 'note') this.undecided++;
    if (!this.found.has(id)) this.found.set(id, { offset, rule, advice: advise() });
  }

  /** `reason` completes a sentence whose subject is the node. */
  cannotFollow(node: Node, reason: string): void {
    this.add('unknown-code', node, () => [
      `${this.source.quote(node)} ${reason}, so the keys that the script touches can't be known.`,
      'Use plain local functions and tables, or check the script yourself and mark it as trusted.',
    ]);
  }

  crossSlotFlag(place: Node | number): void {
    this.add('cross-slot-flag', place, () => [
      'The flag allow-cross-slot-keys lets keys of other slots work for as long as they are on the same node.',
      'Remove the flag, and give the keys one hash tag.',
    ]);
  }

  get verdict(): Verdict {
    if ([...this.found.values()].some(({ rule }) => SEVERITIES[rule] === 'error')) return 'unsafe';
    return this.undecided > 0 ? 'unknown' : 'safe';
  }

  list(): LuaFinding[] {
    const locate = this.source.locator();
    return [...this.found.values()]
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, rule, advice: [problem, fix] }) => ({
        rule,
        severity: SEVERITIES[rule],
        ...locate(offset),
        message: `${problem} ${fix}`,
        fix,
      }));
  }
}
