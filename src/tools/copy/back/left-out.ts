import type { NameRefusal } from '../../../protocol/plan/two-way.js';
import type { Name } from '../../shared/deployment/walk.js';
import { Examples } from '../../shared/examples.js';
import type { Finding } from '../../shared/finding.js';
import { counted } from '../../shared/findings-text.js';
import { type CopiedKeys, Mark } from '../state/copied-keys.js';
import { NameSet } from './name-set.js';
import { kindOf } from './sharing.js';

const EXPLAINED = 3;

/** The keys of the new deployment that the way back doesn't take, or whose old names it can't be sure of, for all databases. */
export class LeftOut {
  /** Hears of the first key in doubt of each kind. */
  onDoubt: ((name: Name) => void) | undefined = undefined;
  private readonly oneWay = new NameSet();
  private readonly refused = { names: new NameSet(), keys: new Examples(), reasons: new Set<string>() };
  private readonly asText = { names: new NameSet(), keys: new Examples() };
  private readonly others = { names: new NameSet(), keys: new Examples() };
  /** Its examples are one of each kind. */
  private readonly doubtful = { names: new NameSet(), count: 0, keys: new Examples(), sign: '' };

  learn(first: CopiedKeys): void {
    this.oneWay.addFrom(first, (id) => first.tracks(id) && first.has(id, Mark.oneWay));
  }

  /** Whether the first copy gave this name to a key that the plan doesn't trace it to. */
  wasOneWay(name: Name): boolean {
    return this.oneWay.has(name);
  }

  isRefused(name: Name): boolean {
    return this.refused.names.has(name);
  }

  /** These new names, which stand for one key, are not taken. */
  refuse(names: readonly Name[], why: Pick<NameRefusal, 'name' | 'message'>): void {
    const { refused } = this;
    if (!names.map((name) => refused.names.add(name)).includes(true)) return;
    refused.keys.add(why.name);
    if (refused.reasons.size < EXPLAINED) refused.reasons.add(why.message);
  }

  addOther(name: Name): void {
    if (this.others.names.add(name)) this.others.keys.add(name);
  }

  addDoubtful(name: Name, sign = ''): void {
    const { doubtful } = this;
    doubtful.sign = sign;
    if (doubtful.names.add(name)) doubtful.count++;
    if (!doubtful.names.add(kindOf(name))) return;
    doubtful.keys.add(name);
    this.onDoubt?.(name);
  }

  addAsText(name: Name): void {
    if (this.asText.names.add(name)) this.asText.keys.add(name);
  }

  findings(): Finding<'copy'>[] {
    const { refused, others, doubtful, asText } = this;
    const findings: Finding<'copy'>[] = [
      {
        rule: 'one-way-name',
        severity: 'error',
        message: [
          `${counted(refused.keys.count, 'key')} can't get the old name back, so the way back leaves them as they are on both sides.`,
          ...refused.reasons,
        ].join('\n'),
        fix: 'Bring over by hand what has changed in these keys, or leave them out with --match.',
        ...refused.keys.listed,
      },
      {
        rule: 'other-source-keys',
        severity: 'warning',
        message: `${counted(others.keys.count, 'key')} of the new deployment came from somewhere else, and had no part in the way back.`,
        fix: 'Nothing, if it is shared. If some are yours, run copy --back with --own GLOB, and after a switch with --match GLOB too.',
        ...others.keys.listed,
      },
      {
        rule: 'other-source-keys',
        severity: 'error',
        message: `Others may use the new deployment too, since ${doubtful.sign}. The way back leaves out ${counted(doubtful.count, 'new key')} of ${counted(doubtful.keys.count, 'kind')} that may be theirs or the application's.`,
        fix: "Run it with --own GLOB for the application's keys and --others GLOB for the rest. Both can be repeated, and the longest glob that matches counts. A key from before the move needs more than --own '*'.",
        ...doubtful.keys.listed,
      },
      {
        rule: 'jdk-keys',
        severity: 'warning',
        message: `${counted(asText.keys.count, 'key')} that the first copy did not have would come back as text, since --decode-keys doesn't say which names are serialized.`,
        fix: 'Nothing, if the old release reads them by text. Otherwise rename them there, or go back to an empty server with a plan that has <jdk-serialized> rules for them.',
        ...asText.keys.listed,
      },
    ];
    return findings.filter(({ keys }) => keys?.length);
  }
}
