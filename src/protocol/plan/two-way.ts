import { displayKey } from '../../base/display.js';
import { isReserved } from '../keys/reserved.js';
import { bytesOf } from '../resp/text.js';
import { PatternIndex } from './pattern-index.js';
import type { RenamePlan } from './plan.js';
import { JDK } from './rule.js';
import { type Name, type Origin, sameName, textIfUtf8 } from './rule-set.js';

/** A key of the old deployment. */
export interface OldName {
  readonly database: number;
  readonly key: Name;
}

/** Each follows a name. */
const REASONS = {
  ambiguous: 'can be renamed by the plan in more than one way',
  'no-prefix': 'is in a database that the plan gives no prefix',
  reserved: 'would get a name that slotwise keeps for itself',
  'other-key': 'would come back as another key',
  decoded: `would come back as text, since no rule with ${JDK} says that it was serialized`,
  'dropped-part': "can't be traced back, since its rule drops a part of the name",
  'several-keys': "can't be traced back, since the plan may give its new name to several keys",
  'no-key': 'is not a name that the plan gives to any key',
} as const;

export type RefusalReason = keyof typeof REASONS;

/** Why a name is not taken. It is returned and not thrown, since a proxy may meet one in every command. */
export class NameRefusal {
  constructor(
    readonly reason: RefusalReason,
    /** The name that was asked about. */
    readonly name: Name,
    /** For `other-key`: the key that has the same new name, and comes back in its place. */
    readonly other?: OldName,
  ) {}

  /** A printable sentence. */
  get message(): string {
    const { other } = this;
    const where = other?.database ? ` in database ${other.database}` : '';
    return `${displayKey(this.name)} ${REASONS[this.reason]}${other ? `, ${displayKey(other.key)}${where}` : ''}.`;
  }
}

export interface TwoWayOptions {
  /** The database whose keys need no prefix: that of the old deployment's URL. By default 0. */
  readonly database?: number | undefined;
  /** `--decode-keys jdk`. It doesn't say which keys are serialized, so those that only it decodes are refused. */
  readonly decodeJdk?: boolean | undefined;
}

interface Prefix {
  readonly database: number;
  readonly text: string;
}

/** Prefixes never overlap, so at most one fits. */
function prefixFinder(prefixes: readonly Prefix[]): (name: string) => Prefix | undefined {
  const index = new PatternIndex(prefixes, ({ text }) => `${text}<`);
  return (name) => {
    // A part holds at least one character, but the key after a prefix may be empty.
    for (const prefix of index.find(`${name} `)) if (name.startsWith(prefix.text)) return prefix;
    return undefined;
  };
}

/** The copy and the proxy take no such name for data, so the key would be lost to both. */
function becomesReserved(key: Name, name: Name): boolean {
  return isReserved(name) && !isReserved(key);
}

/** Of rules that give one name to different keys, the one with the narrowest new side has it. */
function narrowestOf(origins: readonly Origin[]): Origin | undefined {
  return origins.find(({ rule, key }) =>
    origins.every(
      (other) =>
        other.rule === rule ||
        (key !== undefined && other.key !== undefined && sameName(key, other.key)) ||
        rule.to.isNarrowerThan(other.rule.to),
    ),
  );
}

/**
 * A plan in both directions, for the names that come back as themselves: if `newName(key, database)` gives a name,
 * `oldName` gives those same bytes and that database for it, and the other way round. A name may be given as text or
 * as bytes, and one that changes is returned as text whenever it is UTF-8.
 */
export class TwoWayPlan {
  /** The old deployment's databases that have names on the new one, in order. */
  readonly databases: readonly number[];
  private readonly unprefixed: number | undefined;
  private readonly decodeJdk: boolean;
  private readonly prefixOfText: (name: string) => Prefix | undefined;
  private readonly prefixOfBytes: (name: string) => Prefix | undefined;

  constructor(
    readonly plan: RenamePlan,
    { database = 0, decodeJdk = false }: TwoWayOptions = {},
  ) {
    this.unprefixed = plan.databases.has(database) ? undefined : database;
    this.databases = [...new Set([database, ...plan.databases.keys()])].sort((a, b) => a - b);
    this.decodeJdk = decodeJdk;
    const prefixes = Array.from(plan.databases, ([database, text]) => ({ database, text }));
    this.prefixOfText = prefixFinder(prefixes);
    this.prefixOfBytes = prefixFinder(prefixes.map(({ database, text }) => ({ database, text: bytesOf(text) })));
  }

  newName(key: Name, database: number): Name | NameRefusal {
    const { plan } = this;
    if (database !== this.unprefixed && !plan.databases.has(database)) return new NameRefusal('no-prefix', key);
    const old = textIfUtf8(key);
    const renamed = this.renamed(old);
    if (renamed === undefined) return new NameRefusal('ambiguous', key);
    const name = plan.prefixed(renamed, database);
    if (becomesReserved(old, name)) return new NameRefusal('reserved', key);
    const back = database === this.unprefixed ? this.traced(name, old) : this.tracedIn(database, renamed, old);
    if (typeof back !== 'string' && back.database === database && sameName(back.key, old)) return name;
    if (this.decodeJdk && plan.decoded(old, true) !== old) {
      return new NameRefusal('decoded', key);
    }
    if (typeof back !== 'string') return new NameRefusal('other-key', key, back);
    return new NameRefusal(back === 'no-key' ? 'several-keys' : back, key);
  }

  oldName(name: Name): OldName | NameRefusal {
    const back = this.traced(textIfUtf8(name));
    if (typeof back === 'string') return new NameRefusal(back, name);
    return becomesReserved(back.key, name) ? new NameRefusal('no-key', name) : back;
  }

  /** A new name without its prefix, and the database that this stands for. Undefined if it is of none. */
  split(name: Name): { readonly database: number; readonly rest: Name } | undefined {
    const isText = typeof name === 'string';
    const prefix =
      this.plan.databases.size === 0
        ? undefined
        : isText
          ? this.prefixOfText(name)
          : this.prefixOfBytes(name.toString('latin1'));
    if (prefix === undefined)
      return this.unprefixed === undefined ? undefined : { database: this.unprefixed, rest: name };
    const { database, text } = prefix;
    return { database, rest: isText ? name.slice(text.length) : name.subarray(text.length) };
  }

  /** What the rules make of a key. Undefined if that is ambiguous. */
  private renamed(key: Name): Name | undefined {
    const seen = this.plan.decoded(key, this.decodeJdk);
    const match = this.plan.match(seen);
    return match === undefined ? seen : match === 'ambiguous' ? undefined : match.name;
  }

  /** `known` is a key that the rules have just given this name, which spares running them again. */
  private traced(name: Name, known?: Name): OldName | RefusalReason {
    const split = this.split(name);
    if (split === undefined) return 'no-key';
    return this.tracedIn(split.database, split.rest, split.rest === name ? known : undefined);
  }

  private tracedIn(database: number, name: Name, known: Name | undefined): OldName | RefusalReason {
    const origins = this.plan.origins(name);
    let kept = 0;
    for (const origin of origins)
      if (origin.key === undefined || this.gives(origin.key, name, known)) origins[kept++] = origin;
    // A key that a rule renames comes before one that merely has the name.
    if (kept === 0) return this.gives(name, name, known) ? { database, key: name } : 'no-key';
    const origin = kept === 1 ? origins[0] : narrowestOf(origins.slice(0, kept));
    if (origin?.key !== undefined) return { database, key: origin.key };
    return origin !== undefined && origin.rule.order.length < origin.rule.from.parts.length
      ? 'dropped-part'
      : 'several-keys';
  }

  private gives(key: Name, name: Name, known: Name | undefined): boolean {
    if (known !== undefined && sameName(key, known)) return true;
    const renamed = this.renamed(key);
    return renamed !== undefined && sameName(renamed, name);
  }
}
