import type { NameRefusal } from '../../../protocol/plan/two-way.js';
import type { Name } from '../../shared/deployment/walk.js';
import { Examples } from '../../shared/examples.js';
import type { Finding } from '../../shared/finding.js';
import { counted } from '../../shared/findings-text.js';
import { HashIndex } from '../../shared/hash/hash-index.js';
import { hashOfKey } from '../../shared/hash/name.js';
import { kindOfName, ownKindsOfName } from '../earlier-copy.js';
import { type CopiedKeys, Mark } from '../state/copied-keys.js';

const EXPLAINED = 3;

type Doubt = 'likeOthers' | 'newKind';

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
  private readonly doubtful = {
    likeOthers: { names: new HashIndex(), keys: new Examples() },
    newKind: { names: new HashIndex(), keys: new Examples() },
  };

  constructor(
    /** The user says that keys which are named like others' are theirs. */
    private readonly isShared: boolean,
    /** The user has said with --match which of the rest are the application's. */
    private readonly hasMatch: boolean,
  ) {}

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

  /** Why a key may be somebody else's, if it is new since the first copy and others had keys then. */
  doubtOf(name: Name, isRenamed: boolean): Doubt | undefined {
    const { foreign, hasMatch } = this;
    if (foreign.size === 0 || has(this.own, name)) return undefined;
    if (has(foreign, kindOfName(name))) return hasMatch && !this.isShared ? undefined : 'likeOthers';
    return hasMatch || isRenamed || ownKindsOfName(name).some((kind) => has(foreign, kind)) ? undefined : 'newKind';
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

  addDoubtful(name: Name, doubt: Doubt): void {
    const { names, keys } = this.doubtful[doubt];
    if (add(names, name)) keys.add(name);
  }

  addAsText(name: Name): void {
    if (add(this.asText.names, name)) this.asText.keys.add(name);
  }

  findings(): Finding<'copy'>[] {
    const { refused, others, asText } = this;
    const { likeOthers, newKind } = this.doubtful;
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
        severity: this.isShared ? 'warning' : 'error',
        message: `The way back leaves out ${counted(likeOthers.keys.count, 'new key')} named like those that others had in the new deployment before the move.`,
        fix: "If they are somebody else's, add --shared-target. If they are the application's, add --match '*', or a narrower one that selects every key of the application.",
        keys: likeOthers.keys.keys,
      },
      {
        rule: 'other-source-keys',
        severity: 'error',
        message: `The new deployment is shared, and the way back leaves out ${counted(newKind.keys.count, 'key')} of a kind that nobody had before the move.`,
        fix: "Say which keys are the application's with --match, which may be '*'. With --shared-target, those that are named like others' keys stay out.",
        keys: newKind.keys.keys,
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
