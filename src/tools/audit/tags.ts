/** Chooses hash tags. A key family can have one, so all the operations on it are asked before any gets advice. */
import { getOrCreate } from '../../base/maps.js';
import { globMatcher } from '../../protocol/keys/glob.js';
import type { Span } from './files/source-file.js';
import { type Operation, type Pattern, patternText, type Unknown } from './model.js';
import { familyOf, hasTag, patternsOf, sharing, tagIn, unknownsOf, withoutBraces } from './slots.js';
import { type Calls, type Objection, TagChecks } from './tag-checks.js';

/** Which of its unknown parts each family is to have as its tag. */
type Choice = ReadonlyMap<string, number>;

export interface Tagging {
  /** The operation's keys with their tags, for people. */
  readonly names: readonly string[];
  /** The lines of a plan that give stored keys those names. Empty if a name is not known in full. */
  readonly rules: readonly string[];
  /** Any number of keys may come to have one tag: it is fixed, or the names have other parts too. */
  readonly gathers: boolean;
  /** A place that has a tag in a name which this operation builds without one. */
  readonly writtenAt: Span | undefined;
}

/** In place of a part's position: the family has a tag that is not one part, or two places want different ones. */
const TAKEN = -1;
/** Last words of names whose values are few, or are the same for all keys at one time. */
const FEW =
  /^(year|month|week|day|date|today|hour|period|interval|range|span|epoch|glue|sep|separator|delimiter|colon|env|environment|stage|version|type|kind|status|mode|level|category|scope|region|zone|lang|language|locale|country|currency|platform|provider|enum)$/;
/** Those of names that are no id either, or that don't tell. */
const VAGUE =
  /^(minute|second|time|timestamp|ts|now|ms|window|bucket|prefix|suffix|postfix|namespace|ns|profile|state|source|action|method|event|metric|model|table|entity|db|index|i|page|size|limit|value|format|str|string)$/;
/** Owners of so much that they make a good tag only where each has a few keys. */
const COARSE =
  /tenant|org|company|workspace|project|team|app|shop|store|site|domain|host|server|instance|cluster|node|service|biz|group|queue|topic|channel|client|environment|name$/i;
const ID =
  /^(u?u?id|guid|sku|token|jti|sid|no|sn|hash|email|phone|mobile|ip|username|user|member|customer|order|session|room|job|task|cart|item|product|device|account|mailbox|doc|document|post|article|player|game|ticket|invoice|conversation|openid)$/;

/** Parts by which an application spreads what one id has over several keys. */
const STRIPE = /(bucket|shard|stripe|segment|partition|slot)_?(index|idx|id|no|num(ber)?)?$/i;

function lastWord(name: string): string {
  return (name.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g)?.at(-1) ?? '').toLowerCase();
}

export function takesFewValues({ name }: Unknown): boolean {
  return FEW.test(lastWord(name));
}

/** Whether a part has so many values that, as a tag, it spreads these keys over the slots. */
function spreads({ id, name, varies, opaque, fromCaller }: Unknown, patterns: readonly Pattern[]): boolean {
  const word = lastWord(name);
  const owner = lastWord(name.replace(/_?(id|no)$/i, ''));
  if (varies || opaque || FEW.test(word) || FEW.test(owner) || VAGUE.test(word)) return false;
  if (ID.test(word) && !COARSE.test(name)) return true;
  // Whatever it is, each of its values has only these few keys.
  const isAlone = patterns.every((each) =>
    unknownsOf(each).every((part, at) => part.id === id || (at === 0 && part.opaque)),
  );
  return isAlone && (fromCaller === true || ID.test(word));
}

/** The ways to bring keys into one slot, the one with the most particular id first. */
function choicesFor(patterns: readonly Pattern[]): Choice[] {
  const ids = unknownsOf(patterns[0] ?? []).filter((part) => spreads(part, patterns));
  const rank = ({ name }: Unknown): number => (STRIPE.test(name) ? -1 : Number(ID.test(lastWord(name))));
  const ranked = ids.reverse().sort((a, b) => rank(b) - rank(a));
  return ranked.flatMap(({ id }) => {
    const choice = new Map<string, number>();
    const fits = patterns.every((pattern) => {
      const at = unknownsOf(pattern).findIndex((part) => part.id === id);
      return at >= 0 && getOrCreate(choice, familyOf(pattern), () => at) === at;
    });
    return fits ? [choice] : [];
  });
}

/** One side of a plan's rule. Its parts need names that are words, and differ. */
function ruleSide(pattern: Pattern, tag?: number): string {
  const names = unknownsOf(pattern).map(({ name }) => (/^[A-Za-z]\w*$/.test(name) ? name : 'id'));
  let at = -1;
  return patternText(pattern, () => {
    const name = names[++at] as string;
    const unique = names.indexOf(name) === at ? name : `${name}${at + 1}`;
    return at === tag ? `{${unique}}` : `<${unique}>`;
  });
}

/** `withStripe` takes in a part that spreads the keys of one id, and would spread nothing outside the tag. */
function withTagAt(pattern: Pattern, tag: number, withStripe: boolean): Pattern {
  const stripe = withStripe ? unknownsOf(pattern).findIndex(({ name }) => STRIPE.test(name)) : -1;
  const [first, last] = stripe < 0 ? [tag, tag] : [Math.min(tag, stripe), Math.max(tag, stripe)];
  let at = -1;
  return withoutBraces(pattern).flatMap((part) =>
    typeof part === 'string' ? part : [...(++at === first ? ['{'] : []), part, ...(at === last ? ['}'] : [])],
  );
}

function withFixedTag(name: string, tag: string): string {
  return name === tag || name.startsWith(`${tag}:`) ? `{${tag}}${name.slice(tag.length)}` : `{${tag}}:${name}`;
}

/** The names of an operation on single keys, such as `jobs` and `jobs:urgent`, none of which has a tag. */
function fixedNames(operation: Operation): string[] {
  const patterns = patternsOf(operation);
  const areFixed = patterns.every((each) => unknownsOf(each).length === 0 && !/[{}]/.test(patternText(each)));
  // Of a name with several forms only one is in use, and a tag made from another would mislead.
  const choices = operation.keys.map(({ forms }) => [...new Set(forms.map((each) => patternText(each)))]);
  const certain = new Set(choices.filter((names) => names.length === 1).flat());
  const isSettled = choices.flat().every((name) => certain.has(name));
  return areFixed && isSettled ? [...new Set(patterns.map((each) => patternText(each)))] : [];
}

export class Tags {
  private readonly settled = new Map<string, { at: number; places: Span[] }>();
  /** The operations for which a tag is proposed. */
  private readonly served = new Set<Operation>();
  /** For each of their families, the position of the part that is its tag, or a fixed one. */
  private readonly proposed = new Map<string, number | string>();
  /** One for each family, whatever a call names its parts, since a plan refuses two for the same keys. */
  private readonly rules = new Map<string, string>();
  /** The families that a call uses across their stripes, or with a key that has none. */
  private readonly unstriped = new Set<string>();
  private readonly checks: TagChecks;

  /** The families that have a tag somewhere in the code, with one such place. */
  private readonly written = new Map<string, Span>();
  private readonly scans: readonly Operation[];
  /** The scripts that build names of their own. */
  private readonly builders: readonly Operation[];

  /** Operations that `mustBeAtomic` choose first, since the others can be sent key by key. */
  constructor(
    operations: readonly Operation[],
    private readonly calls: Calls,
  ) {
    const { mustBeAtomic, needsTag } = calls;
    for (const operation of operations) for (const pattern of patternsOf(operation)) this.keep(pattern, operation);
    for (const operation of operations) this.keepWhole(operation);
    this.scans = operations.filter(({ command }) => command === 'keys' || command === 'scan');
    this.builders = operations.filter(calls.buildsKeys);
    const crossing = operations.filter(
      (each) => each.kind !== 'queue' && needsTag(each) && sharing(each.keys) !== 'same',
    );
    const options = new Map(crossing.map((each) => [each, choicesFor(patternsOf(each))]));
    for (const atomic of [true, false]) {
      const tier = [...options].filter(([operation]) => mustBeAtomic(operation) === atomic);
      this.choose(tier.filter(([, choices]) => choices.length === 1));
      for (const free of tier.filter(([, choices]) => choices.length > 1)) this.choose([free]);
    }
    this.chooseFixed(crossing, mustBeAtomic);
    this.joinStripes();
    this.checks = new TagChecks(operations, [...this.proposed.keys()], this.retag, calls);
  }

  /** Undefined unless a tag can be shown to be right for all the keys of these families. */
  of(operation: Operation): Tagging | undefined {
    if (!this.served.has(operation) || this.checks.objectionTo(operation)) return undefined;
    const patterns = patternsOf(operation);
    const names = [...new Set(patterns.map((pattern) => patternText(this.retag(pattern))))];
    const untagged = [
      ...new Map(patterns.filter((each) => !tagIn(each)).map((each) => [familyOf(each), each])).values(),
    ];
    const isWhole = !untagged.flatMap(unknownsOf).some(({ opaque }) => opaque);
    const writtenAt = untagged.map((pattern) => this.written.get(familyOf(pattern))).find(Boolean);
    const gathers = patterns.some((pattern) => unknownsOf(pattern).length !== 1);
    // A rule would give the keys that are stored with their tag a second one.
    const rules =
      isWhole && !writtenAt
        ? untagged.map((each) => getOrCreate(this.rules, familyOf(each), () => this.ruleFor(each)))
        : [];
    return { names, rules: this.checks.areExact(rules) ? rules : [], gathers, writtenAt };
  }

  /** Why the tag that would suit this operation is not advised. */
  objectionTo(operation: Operation): Objection | undefined {
    return this.served.has(operation) ? this.checks.objectionTo(operation) : this.conflictOf(operation);
  }

  /** The other calls whose keys, or whose scans, may be among those of a queue. */
  underQueue(queue: Operation): Operation[] {
    return this.checks.underQueue(queue, this.scans);
  }

  /** Whether the rules for a queue leave the keys of other queues, and of the application, as they are. */
  spareOthers(queue: Operation, rules: readonly string[]): boolean {
    return this.checks.spareOthers(queue, rules);
  }

  /** The scans and scripts that find the operation's keys today, and would not find them with their tags. */
  spellingsOf(operation: Operation): Span[] {
    const tagging = this.of(operation);
    if (!tagging) return [];
    const sample = (name: string): string => name.replace(/<[^<>]*>/g, '7');
    const old = patternsOf(operation).map((pattern) => sample(patternText(pattern)));
    const tagged = tagging.names.map(sample);
    const loses = (pattern: Pattern): boolean => {
      const finds = globMatcher(sample(patternText(pattern)));
      return new Set(old.filter((name) => finds(name))).size > new Set(tagged.filter((name) => finds(name))).size;
    };
    const scans = this.scans.filter((scan) => patternsOf(scan).some(loses));
    const scripts = this.builders.filter((script) => this.calls.spells(script, operation.keys));
    return [...scans, ...scripts].map(({ place }) => place);
  }

  private conflictOf(operation: Operation): Objection | undefined {
    const patterns = patternsOf(operation);
    const [wanted] = choicesFor(patterns);
    for (const pattern of wanted ? patterns : []) {
      const { at, places = [] } = this.settled.get(familyOf(pattern)) ?? {};
      const place = places.find((each) => each !== operation.place);
      if (place && at !== wanted?.get(familyOf(pattern)))
        return { family: patternText(pattern), place, reason: 'differs' };
    }
    return undefined;
  }

  private retag = (pattern: Pattern): Pattern => {
    const tag = this.proposed.get(familyOf(pattern));
    if (tag === undefined || hasTag(pattern)) return pattern;
    return typeof tag === 'number'
      ? withTagAt(pattern, tag, !this.unstriped.has(familyOf(pattern)))
      : [withFixedTag(patternText(pattern), tag)];
  };

  private ruleFor(pattern: Pattern): string {
    const tag = this.proposed.get(familyOf(pattern));
    const to =
      typeof tag === 'number'
        ? ruleSide(pattern, tag)
        : patternText(this.retag(pattern)).replace(/\{(.*?)\}/, '{"$1"}');
    return `${ruleSide(pattern)}=${to}`;
  }

  private joinStripes(): void {
    for (let before = -1; before < this.unstriped.size; ) {
      before = this.unstriped.size;
      for (const operation of this.served)
        if (sharing(operation.keys.map((key) => ({ ...key, forms: key.forms.map(this.retag) }))) !== 'same')
          for (const pattern of patternsOf(operation)) this.unstriped.add(familyOf(pattern));
    }
  }

  /** Single keys get one fixed tag with all that must share their slot. */
  private chooseFixed(crossing: readonly Operation[], mustBeAtomic: Calls['mustBeAtomic']): void {
    const companions = new Map<string, Set<string>>();
    for (const names of crossing.filter(mustBeAtomic).map(fixedNames)) {
      const all = new Set(names.flatMap((name) => [...(companions.get(name) ?? [name])]));
      for (const name of all) companions.set(name, all);
    }
    for (const operation of crossing) {
      const names = fixedNames(operation);
      const group = companions.get(names[0] ?? '');
      if (!group || names.some((name) => !group.has(name) || this.settled.has(name))) continue;
      const tag = /^[\w-]+/.exec([...group].sort()[0] ?? '')?.[0] ?? 'shared';
      for (const name of names) this.proposed.set(name, tag);
      this.served.add(operation);
    }
  }

  /** A tag that the code gives already stays, since other calls may rely on it. */
  private keep(pattern: Pattern, { place }: Operation): void {
    const [first, ...more] = tagIn(pattern) ?? [];
    if (first === undefined) return;
    const at = typeof first === 'string' || more.length > 0 ? TAKEN : unknownsOf(pattern).indexOf(first);
    this.want(familyOf(pattern), at, place);
    this.written.set(familyOf(pattern), place);
  }

  /** `cart:<id>` must stay without a tag where it is used with `{cart:<id>}:lock`. */
  private keepWhole(operation: Operation): void {
    const patterns = patternsOf(operation);
    if (operation.keys.length < 2 || !patterns.some(hasTag) || sharing(operation.keys) !== 'same') return;
    for (const pattern of patterns) if (!hasTag(pattern)) this.want(familyOf(pattern), TAKEN, operation.place);
  }

  private want(family: string, at: number, place: Span): void {
    const known = getOrCreate(this.settled, family, () => ({ at, places: [] }));
    if (known.at !== at) known.at = TAKEN;
    known.places.push(place);
  }

  private allows = (choice: Choice): boolean =>
    [...choice].every(([family, at]) => (this.settled.get(family)?.at ?? at) === at);

  /** These have equal rights, so where two disagree neither gets a tag. */
  private choose(options: readonly (readonly [Operation, readonly Choice[]])[]): void {
    const picks = options.map(([operation, choices]) => [operation, choices.find(this.allows)] as const);
    for (const [{ place }, choice = []] of picks) for (const [family, at] of choice) this.want(family, at, place);
    for (const [operation, choice] of picks) {
      if (!choice || !this.allows(choice)) continue;
      this.served.add(operation);
      for (const [family, at] of choice) this.proposed.set(family, at);
    }
  }
}
