import type { Node } from 'luaparse';
import { type LuaFinding, type LuaRule, type ScriptVerdict, SEVERITIES } from './analysis.js';
import { type LuaSource, spanOf } from './source.js';

/** What is wrong, what to do, and the finding's further fields. */
export type Advice = readonly [problem: string, fix: string, fields?: Pick<LuaFinding, 'keyIndex'>];

/** Collects findings. Code is followed many times, but gets one finding for each place and rule. */
export class Findings {
  private readonly found = new Map<string, { offset: number; rule: LuaRule; advice: Advice }>();
  /** How often something was left undecided, repeats included. */
  undecided = 0;

  constructor(readonly source: LuaSource) {}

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

  get verdict(): ScriptVerdict {
    if ([...this.found.values()].some(({ rule }) => SEVERITIES[rule] === 'error')) return 'unsafe';
    return this.undecided > 0 ? 'unknown' : 'safe';
  }

  list(): LuaFinding[] {
    const locate = this.source.locator();
    return [...this.found.values()]
      .sort((a, b) => a.offset - b.offset)
      .map(({ offset, rule, advice: [problem, fix, fields] }) => ({
        rule,
        severity: SEVERITIES[rule],
        ...locate(offset),
        message: `${problem} ${fix}`,
        problem,
        fix,
        ...fields,
      }));
  }
}
