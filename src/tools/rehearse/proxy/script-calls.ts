import { getOrCreate } from '../../../base/maps.js';
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { wordOf } from '../../../protocol/commands/word.js';
import type { RenamePlan } from '../../../protocol/plan/plan.js';
import { detached } from '../../shared/key-segments.js';
import { BEFORE_KEYS, type KnownScript } from '../scripts.js';

const MOST_KINDS = 16;
const MOST_ARGUMENTS = 10_000;
/** Of a call's arguments, so many decide its kind. */
const TELLING_ARGUMENTS = 64;

/** The proxy may run one call of a script and refuse the next, so the last of each kind is kept, as a line has it. */
export class ScriptCalls {
  private readonly byScript = new Map<KnownScript, Map<string, readonly string[]>>();
  private readonly starts: readonly string[];

  constructor(plan: RenamePlan) {
    this.starts = plan.rules.flatMap(({ from, keeps }) => (keeps ? [] : from.prefix || []));
  }

  add(script: KnownScript, args: readonly string[]): void {
    const calls = getOrCreate(this.byScript, script, () => new Map());
    const kind = script.analysis?.verdict === 'safe' ? '' : this.kindOf(args);
    calls.set(calls.size < MOST_KINDS || calls.has(kind) ? kind : '', args.slice(0, MOST_ARGUMENTS).map(detached));
  }

  *[Symbol.iterator](): Iterator<[KnownScript, (readonly string[])[]]> {
    for (const [script, calls] of this.byScript) yield [script, [...calls.values()]];
  }

  /** Which arguments name a command, and which start as renamed keys do. */
  private kindOf(args: readonly string[]): string {
    const marks = args.slice(BEFORE_KEYS, BEFORE_KEYS + TELLING_ARGUMENTS).map((argument, at) => {
      const mark = lookupCommand(wordOf(argument))?.name ?? this.starts.find((start) => argument.startsWith(start));
      return mark === undefined ? '' : `${at} ${mark} `;
    });
    return marks.join('');
  }
}
