import { displayKey } from '../../base/display.js';
import { isJdkSerialized } from '../../protocol/jdk.js';
import { globMatcher } from '../../protocol/keys/glob.js';
import { decoded } from '../../protocol/plan/decoded.js';
import type { RenamePlan } from '../../protocol/plan/plan.js';
import type { NameWarning } from '../../protocol/plan/warnings.js';
import type { Name } from '../shared/deployment/walk.js';
import type { Finding } from '../shared/finding.js';

/** Which keys are copied, and under what names. */
export class Naming {
  /** One old and new name for each rule that has been applied. */
  readonly examples = new Map<string, readonly [Name, Name]>();
  private readonly matches: ((key: Name) => boolean) | undefined;

  private named = false;

  constructor(
    readonly plan: RenamePlan,
    private readonly match: string | undefined,
    private readonly decodes: boolean,
  ) {
    this.matches = match === undefined ? undefined : globMatcher(match);
  }

  get renames(): boolean {
    return this.decodes || !this.plan.isEmpty;
  }

  get selectsAll(): boolean {
    return this.match === undefined;
  }

  /** The glob that the server can apply itself. It never sees decoded names. */
  get serverMatch(): string | undefined {
    return this.decodes ? undefined : this.match;
  }

  /** Equal for two namings that do the same. */
  get summary(): unknown {
    return [this.plan.rules.map(({ source }) => source).sort(), this.match, this.decodes];
  }

  selects(key: Name): boolean {
    return this.matches === undefined || this.matches(decoded(key, this.decodes));
  }

  /** Whether some selected key could have this name on the target. */
  mayGive(name: Name): boolean {
    if (this.selects(name) && this.plan.rename(name) === 'unchanged') return true;
    return this.plan.rules.some(({ from, to, decodes, encodes }) => {
      const ids = encodes ? to.parse(name.toString()) : to.match(name.toString());
      if (ids === undefined) return false;
      // The old name can't be told if the rule drops a part of it.
      if (ids === 'ambiguous' || from.names.length > to.names.length) return true;
      return this.selects(decodes ? from.format(ids) : from.fill(ids));
    });
  }

  /** The name that a key got while rules percent-encoded their ids. Undefined if it got none. */
  encodedNameOf(key: Name): Name | undefined {
    const text = decoded(key, this.decodes);
    const renaming = this.plan.renameEncoded(text);
    if (renaming === 'ambiguous') return undefined;
    return renaming === 'unchanged' ? text : renaming.name;
  }

  /** The glob and the rules that no key has matched, which may be mistyped. */
  misses(): Finding<'copy'>[] {
    const unused = this.plan.rules.filter(
      ({ source, from, to }) => from.source !== to.source && !this.examples.has(source),
    );
    const messages = unused.map(({ source }) => `The rule ${displayKey(source)} renames no key.`);
    if (this.match !== undefined && !this.named) messages.unshift(`No key matches ${displayKey(this.match)}.`);
    return messages.map((message) => ({
      rule: 'no-match',
      severity: 'warning',
      message,
      fix: 'Check it against the names that slotwise inspect shows.',
    }));
  }

  resistsDecoding(key: Name): boolean {
    return this.decodes && typeof key !== 'string' && isJdkSerialized(key) && decoded(key, this.decodes) === key;
  }

  warningsOn(key: Name): readonly NameWarning[] {
    const renaming = this.plan.rename(decoded(key, this.decodes));
    return typeof renaming === 'string' ? [] : renaming.warnings;
  }

  /** Undefined if the plan is ambiguous about it. A key that keeps its name comes back itself. */
  nameOf(key: Name): Name | undefined {
    this.named = true;
    const text = decoded(key, this.decodes);
    const renaming = this.plan.rename(text);
    if (renaming === 'ambiguous') return undefined;
    const name = renaming === 'unchanged' ? text : renaming.name;
    const how = renaming === 'unchanged' ? 'decoded' : renaming.rule.source;
    if (name !== key && !this.examples.has(how)) this.examples.set(how, [key, name]);
    return name;
  }
}
