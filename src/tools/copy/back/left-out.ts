import { globMatcher } from '../../../protocol/keys/glob.js';
import type { NameRefusal } from '../../../protocol/plan/two-way.js';
import type { Name } from '../../shared/deployment/walk.js';
import { Examples } from '../../shared/examples.js';
import type { Finding } from '../../shared/finding.js';
import { counted } from '../../shared/findings-text.js';
import { HashIndex } from '../../shared/hash/hash-index.js';
import { hashOfKey } from '../../shared/hash/name.js';
import { type CopiedKeys, Mark } from '../state/copied-keys.js';
import { isOwnKind } from './kinds.js';

const EXPLAINED = 3;

function has(index: HashIndex, name: Name): boolean {
  if (index.size === 0) return false;
  const { high, low } = hashOfKey(name);
  return index.find(high, low) >= 0;
}

/** Says whether the name is new. */
function add(index: HashIndex, name: Name): boolean {
  const { high, low } = hashOfKey(name);
  return index.size === index.add(high, low);
}

/** The keys of the new deployment that the way back doesn't take, or whose old names it can't be sure of, for all databases. */
export class LeftOut {
  private readonly foreign = new HashIndex();
  /** The names that the first copy wrote, if it found others' keys. */
  private readonly own = new HashIndex();
  private readonly oneWay = new HashIndex();
  private readonly refused = { names: new HashIndex(), keys: new Examples(), reasons: new Set<string>() };
  private readonly asText = { names: new HashIndex(), keys: new Examples() };
  private readonly others = { names: new HashIndex(), keys: new Examples() };
  private readonly doubtful = { names: new HashIndex(), keys: new Examples() };
  private readonly claims: readonly ((name: Name) => boolean)[];

  /** `own` are the user's patterns for the application's keys among those in doubt. Any says that the rest are others'. */
  constructor(own: readonly string[]) {
    this.claims = own.map(globMatcher);
  }

  /** Takes the names that the first copy found on its target, and that were none of its source's, and its one-way names. */
  learn(first: CopiedKeys): void {
    for (const [high, low] of first.hashesOf((id) => first.isForeign(id))) this.foreign.add(high, low);
    if (first.some((id) => first.isForeign(id)))
      for (const [high, low] of first.hashesOf((id) => first.everTracked(id))) this.own.add(high, low);
    for (const [high, low] of first.hashesOf((id) => first.tracks(id) && first.has(id, Mark.oneWay)))
      this.oneWay.add(high, low);
  }

  wasThere(name: Name): boolean {
    return has(this.foreign, name);
  }

  /** Whether a key is new on a shared cluster, and neither its name nor the user says that it is the application's. */
  mayBeOthers(name: Name, isPlanned: boolean): boolean {
    const { foreign } = this;
    if (foreign.size === 0 || has(this.own, name) || this.claims.some((claims) => claims(name))) return false;
    return !isOwnKind(name, isPlanned, (kind) => has(foreign, kind));
  }

  /** Whether the first copy gave this name to a key that the plan doesn't trace it to. */
  wasOneWay(name: Name): boolean {
    return has(this.oneWay, name);
  }

  isRefused(name: Name): boolean {
    return has(this.refused.names, name);
  }

  /** These new names, which stand for one key, are not taken. */
  refuse(names: readonly Name[], why: Pick<NameRefusal, 'name' | 'message'>): void {
    const { refused } = this;
    if (!names.map((name) => add(refused.names, name)).includes(true)) return;
    refused.keys.add(why.name);
    if (refused.reasons.size < EXPLAINED) refused.reasons.add(why.message);
  }

  addOther(name: Name): void {
    if (add(this.others.names, name)) this.others.keys.add(name);
  }

  addDoubtful(name: Name): void {
    if (this.claims.length > 0) this.addOther(name);
    else if (add(this.doubtful.names, name)) this.doubtful.keys.add(name);
  }

  addAsText(name: Name): void {
    if (add(this.asText.names, name)) this.asText.keys.add(name);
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
        keys: refused.keys.keys,
      },
      {
        rule: 'other-source-keys',
        severity: 'warning',
        message: `${counted(others.keys.count, 'key')} of the new deployment came from somewhere else, and had no part in the way back.`,
        fix: 'Nothing, if it is shared.',
        keys: others.keys.keys,
      },
      {
        rule: 'other-source-keys',
        severity: 'error',
        message: `Others use the new deployment too. The way back leaves out ${counted(doubtful.keys.count, 'new key')} that may be theirs or the application's.`,
        fix: "Add --own with a pattern for those that are the application's, as often as it takes, or --own '' if none is.",
        keys: doubtful.keys.keys,
      },
      {
        rule: 'jdk-keys',
        severity: 'warning',
        message: `${counted(asText.keys.count, 'key')} that the first copy did not have would come back as text, since --decode-keys doesn't say which names are serialized.`,
        fix: 'Nothing, if the old release reads them by text. Otherwise rename them there, or go back to an empty server with a plan that has <jdk-serialized> rules for them.',
        keys: asText.keys.keys,
      },
    ];
    return findings.filter(({ keys }) => keys?.length);
  }
}
