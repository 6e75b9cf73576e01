/** Tries proposed tags and rules on every key in the code. What can't be shown to be right is not advised. */
import { UsageError } from '../../base/errors.js';
import { groupBy } from '../../base/maps.js';
import { RenamePlan } from '../../protocol/plan/plan.js';
import type { Span } from './files/source-file.js';
import { type Key, type Operation, type Pattern, patternText } from './model.js';
import { Samples } from './samples.js';
import { familyOf, hasTag, patternsOf, sharing, unknownsOf } from './slots.js';

/** What the rules know of the calls. */
export interface Calls {
  /** Otherwise it can be sent key by key. */
  mustBeAtomic(operation: Operation): boolean;
  needsTag(operation: Operation): boolean;
  /** It is a script that goes on to build names of its own. */
  buildsKeys(operation: Operation): boolean;
  /** The script has the start of one of these keys in its own text. */
  spells(script: Operation, keys: readonly Key[]): boolean;
  watchedBy(transaction: Operation): readonly Key[];
}

/** Why a family gets no tag. */
export interface Objection {
  readonly family: string;
  readonly place: Span;
  /**
   * The call there `crosses` slots even so, has keys that are `unseen`, `spells` what may be these names otherwise, or
   * `differs` in the tag that it needs.
   */
  readonly reason: 'crosses' | 'unseen' | 'spells' | 'differs';
}

/** A pattern with the tag that is proposed for its family, or else as it is. */
type Retag = (pattern: Pattern) => Pattern;

const outline = (pattern: Pattern): string => patternText(pattern, () => '\0');

/** Whether each name of the outline `narrow` may be one of `wide` too, where no part has a colon. */
function covers(wide: string, narrow: string): boolean {
  const [left, right] = [wide.split(':'), narrow.split(':')];
  const fits = (segment: string, other = ''): boolean => {
    const [first = '', ...more] = segment.split('\0');
    const last = more.pop();
    if (last === undefined) return segment === other;
    if (!other.startsWith(first)) return false;
    let end = first.length;
    for (const piece of more) {
      const at = other.indexOf(piece, end + 1);
      if (at < 0) return false;
      end = at + piece.length;
    }
    return other.endsWith(last) && other.length - last.length > end;
  };
  return left.length === right.length && left.every((segment, at) => fits(segment, right[at]));
}

/** `<prefix>:<id>` stands for any keys, and so is no family. */
function isNamed(family: string): boolean {
  return /\p{L}/u.test(family);
}

/** A part that may bring a tag of its own comes first, so it decides the slot unless all the keys have it. */
function mayBeOverruled(patterns: readonly Pattern[]): boolean {
  const before = (pattern: Pattern): string =>
    patternText(pattern, ({ opaque, id }) => (opaque ? `\0${id.replaceAll('{', '')}\0` : ''))
      .replace(/\{.*/s, '')
      .match(/\0[^\0]*\0/g)
      ?.join() ?? '';
  return new Set(patterns.map(before)).size > 1;
}

/** Undefined if a plan refuses these lines. */
export function planOf(rules: ConstructorParameters<typeof RenamePlan>[0]): RenamePlan | undefined {
  try {
    return new RenamePlan(rules);
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

export class TagChecks {
  private readonly samples = new Samples();
  private readonly uses: Map<string, { pattern: Pattern; operation: Operation }[]>;
  private readonly objections = new Map<string, Objection>();
  private readonly verdicts = new Map<string, boolean>();

  /** `proposed` are the families to which `retag` gives a tag. */
  constructor(
    operations: readonly Operation[],
    proposed: readonly string[],
    private readonly retag: Retag,
    private readonly calls: Calls,
  ) {
    // What a scan finds has whatever names are stored.
    const built = operations
      .filter(({ command }) => command !== 'keys' && command !== 'scan')
      .flatMap((operation) => patternsOf(operation).map((pattern) => ({ pattern, operation })))
      .filter(({ pattern }) => !unknownsOf(pattern).some(({ name }) => name === '*'));
    this.uses = groupBy(built, ({ pattern }) => familyOf(pattern));
    for (const family of proposed) {
      const objection = this.find(family);
      if (objection) this.objections.set(family, objection);
    }
    // A call that loses one of its tags stays across slots, which counts against its other families.
    for (const [family, objection] of this.objections)
      for (const { operation } of this.uses.get(family) ?? [])
        for (const other of calls.mustBeAtomic(operation) ? patternsOf(operation).map(familyOf) : [])
          if (!this.objections.has(other)) this.objections.set(other, objection);
  }

  objectionTo(operation: Operation): Objection | undefined {
    return patternsOf(operation)
      .map((pattern) => this.objections.get(familyOf(pattern)))
      .find(Boolean);
  }

  /** Whether these lines of a plan give each key in the code the name that is advised for it, or leave another family's alone. */
  areExact(rules: readonly string[]): boolean {
    const id = rules.join('\n');
    if (!this.verdicts.has(id)) this.verdicts.set(id, this.renameAsAdvised(rules));
    return this.verdicts.get(id) === true;
  }

  underQueue(queue: Operation, scans: readonly Operation[]): Operation[] {
    const starts = patternsOf(queue).map((pattern) => `${outline(pattern)}:`);
    const isUnder = (name: string): boolean =>
      starts.some((start) => name.startsWith(start) || /^\0?bull:[\0*]/.test(name));
    const named = [...this.uses].flatMap(([family, uses]) => (isUnder(family) ? uses.map((use) => use.operation) : []));
    const scanning = scans.filter((scan) => patternsOf(scan).map(outline).some(isUnder));
    return [...named, ...scanning].filter(({ kind }) => kind !== 'queue');
  }

  /** A key under the default prefix is a queue's, whoever reads it, and so must be renamed with the rest. */
  spareOthers(queue: Operation, rules: readonly string[]): boolean {
    const plan = planOf(rules);
    const own = new Set(patternsOf(queue).map(familyOf));
    return (
      plan !== undefined &&
      [...this.uses].every(([family, uses]) =>
        uses.slice(0, 1).every(({ pattern, operation: { kind } }) => {
          if (kind === 'queue' ? own.has(family) : family.startsWith('bull:')) return true;
          return plan.rename(this.samples.name(pattern) + (kind === 'queue' ? ':wait' : '')) === 'unchanged';
        }),
      )
    );
  }

  private renameAsAdvised(rules: readonly string[]): boolean {
    const plan = planOf(rules);
    if (!plan) return false;
    return [...this.uses].every(([family, uses]) =>
      uses.slice(0, 1).every(({ pattern }) => {
        const renaming = plan.rename(this.samples.name(pattern));
        if (typeof renaming === 'string') return renaming === 'unchanged';
        return !this.objections.has(family) && renaming.name === this.samples.name(this.retag(pattern));
      }),
    );
  }

  private find(family: string): Objection | undefined {
    const [own] = this.uses.get(family) ?? [];
    if (!own) return undefined;
    const at = ({ place }: Operation, reason: Objection['reason']): Objection => ({
      family: patternText(own.pattern),
      place,
      reason,
    });
    if (!isNamed(family)) return at(own.operation, 'unseen');
    const tagged = outline(this.retag(own.pattern));
    for (const [other, uses] of this.uses) {
      const isWider = isNamed(other) && covers(other, family);
      if (!isWider && !covers(family, other)) continue;
      for (const { pattern, operation } of uses) {
        const theirs = this.retag(pattern);
        // Beside `order:<id>`, `order:seq` is a key of its own, unless it has a tag too.
        if (!isWider && !hasTag(theirs)) continue;
        const agree = isWider ? covers(outline(theirs), tagged) : covers(tagged, outline(theirs));
        if (!agree) return at(operation, 'spells');
        const reason = this.faultOf(operation);
        if (reason) return at(operation, reason);
      }
    }
    return undefined;
  }

  /** What is wrong with a call once all the proposed tags are in place. */
  private faultOf(operation: Operation): Objection['reason'] | undefined {
    if (this.calls.buildsKeys(operation)) return 'unseen';
    const keys = [...this.calls.watchedBy(operation), ...operation.keys];
    if (!this.calls.mustBeAtomic(operation) && sharing(keys) !== 'same') return undefined;
    const tagged = keys.map((key) => ({ ...key, forms: key.forms.map(this.retag) }));
    if (sharing(tagged) !== 'same') return 'crosses';
    const isUnseen = keys.some((key) => key.hasMoreForms) || mayBeOverruled(tagged.flatMap(({ forms }) => forms));
    return keys.length > 1 && isUnseen ? 'unseen' : undefined;
  }
}
