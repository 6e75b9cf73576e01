import { displayKey } from '../../base/display.js';
import { UsageError } from '../../base/errors.js';
import { getOrCreate } from '../../base/maps.js';
import { isWellFormed } from '../../base/unicode.js';
import { DOTS, faultOf, KeyPattern } from '../keys/pattern.js';
import { bytesOf } from '../resp/text.js';
import { FIXED_TAG, fixedText, unquoted } from './rule-text.js';

/** `any` matches what a part without a kind does, and says that this is meant. */
export type Kind = 'int' | 'uuid' | 'any';

export interface Part {
  readonly name: string;
  readonly kind: Kind | undefined;
}

/** The text of each part of a name, in order. */
export type Cut = readonly string[];

const PARAMETER = /(\{[A-Za-z_]\w*(?::\w*)?\}|<[A-Za-z_]\w*(?::\w*)?>)/;
const ON_TAGS = 'A narrow part is <id:int> or <id:uuid>, and a fixed tag is {"text"}, in plain double quotes.';
const NARROW = { int: /-?\d+/y, uuid: /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/iy };
const NO_PARTS: Cut = [];

/** Two values of each kind with nothing in common, so that fixed text which matches both matches all. */
const SAMPLES = {
  int: ['0', '-19'],
  uuid: ['00000000-0000-0000-0000-000000000000', 'ffffffff-ffff-ffff-ffff-ffffffffffff'],
  any: ['\uffff', '\uffff'],
} as const;

/** Where the longest text of a narrow kind that starts at `start` ends. `start` itself if there is none. */
function endOf(kind: 'int' | 'uuid', name: string, start: number): number {
  const pattern = NARROW[kind];
  pattern.lastIndex = start;
  return pattern.test(name) ? pattern.lastIndex : start;
}

export function isOfKind(kind: Kind | undefined, text: string): boolean {
  return text !== '' && (kind === undefined || kind === 'any' || endOf(kind, text, 0) === text.length);
}

/** One side of a rule: a pattern of `defineKey` that may also have narrow parts and a fixed tag. */
export class NamePattern {
  /** The fixed texts with `<` for each part, which no fixed text holds. */
  readonly outline: string;
  private readonly covering = new Map<NamePattern, boolean>();
  private keyPattern: KeyPattern | undefined;

  private constructor(
    /** The text before each part, and after the last. A tag's braces count as fixed text. */
    readonly fixed: readonly string[],
    readonly parts: readonly Part[],
    /** The index of the part that is the tag, the text of a fixed tag, or undefined if there is none. */
    readonly tag: number | string | undefined,
  ) {
    this.outline = fixed.join('<');
  }

  /** Throws a `UsageError` that says what is wrong with `side`. */
  static parse(side: string): NamePattern {
    const refuse = (fault: string): never => {
      throw new UsageError(`The key pattern '${displayKey(side)}' ${fault}`);
    };
    const [before = '', json, after, more] = side.split(FIXED_TAG);
    if (more !== undefined) refuse('has more than one {tag}, and the server hashes only the first.');
    const fixedTag = json === undefined ? undefined : fixedText(`{${json}}`, json);
    if (fixedTag === '') refuse('has an empty tag, which the server ignores.');
    const [head, tail] = [unquoted(before), unquoted(after ?? '')];
    // One character stands for a fixed tag while the rest is checked.
    const source = fixedTag === undefined ? head : `${head}:${tail}`;
    if (source === '' || !isWellFormed(source + (fixedTag ?? ''))) refuse('is empty, or is not text.');
    const pieces = source.replace(DOTS, '').split(PARAMETER);
    const texts = pieces.filter((_, i) => i % 2 === 0);
    const parameters = pieces.filter((_, i) => i % 2 === 1);
    const parts = parameters.map((parameter): Part => {
      const [name = '', kind] = parameter.slice(1, -1).split(':');
      if (kind === undefined || kind === 'int' || kind === 'uuid' || kind === 'any') return { name, kind };
      return refuse(`has ${parameter}, but the kind of a part is int, uuid or any.`);
    });
    const bare = parameters.map((parameter) => parameter.replace(/:\w*/, ''));
    const fault = faultOf(texts, bare, ON_TAGS);
    if (fault !== undefined) refuse(fault);

    const tagAt = parameters.findIndex((parameter) => parameter.startsWith('{'));
    if (tagAt >= 0) {
      if (fixedTag !== undefined) refuse('has more than one {tag}, and the server hashes only the first.');
      texts.splice(tagAt, 2, `${texts[tagAt]}{`, `}${texts[tagAt + 1]}`);
    } else if (fixedTag !== undefined) {
      const leading = head.split(PARAMETER);
      const [at, start] = [(leading.length - 1) / 2, leading.at(-1) as string];
      if (/[{}<>]/.test(start)) refuse(`has a fixed tag inside a part. ${ON_TAGS}`);
      texts[at] = `${start}{${fixedTag}}${texts[at]?.slice(start.length + 1)}`;
    }
    return new NamePattern(texts, parts, tagAt >= 0 ? tagAt : fixedTag);
  }

  get prefix(): string {
    return this.fixed[0] as string;
  }

  /** Equal for two patterns that match the same names. */
  get identity(): string {
    return `${this.outline}>${this.parts.map(({ kind }) => kind ?? 'any')}`;
  }

  withParts(parts: readonly Part[]): NamePattern {
    return new NamePattern(this.fixed, parts, this.tag);
  }

  /** The same for names that are not UTF-8, whose bytes are held as latin1. */
  overBytes(): NamePattern {
    const tag = typeof this.tag === 'string' ? bytesOf(this.tag) : this.tag;
    return new NamePattern(this.fixed.map(bytesOf), this.parts, tag);
  }

  /** Whether `wide` matches every name that this does, and others too. */
  isNarrowerThan(wide: NamePattern): boolean {
    return getOrCreate(this.covering, wide, () => wide.covers(this) && !this.covers(wide));
  }

  /** `'ambiguous'` if the name can be cut in more than one way, as `order:a:b:c` by `order:<sku>:<id>`. */
  cut(name: string): Cut | 'ambiguous' | undefined {
    const { fixed, parts } = this;
    const prefix = fixed[0] as string;
    if (parts.length === 0) return name === prefix ? NO_PARTS : undefined;
    const suffix = fixed[parts.length] as string;
    const end = name.length - suffix.length;
    if (end <= prefix.length || !name.startsWith(prefix) || !name.endsWith(suffix)) return undefined;
    if (parts.length > 1) return new CutSearch(this, name, end).from(0, prefix.length);
    const value = name.slice(prefix.length, end);
    return isOfKind(parts[0]?.kind, value) ? [value] : undefined;
  }

  /** The name with these parts. `order` gives the place of each in `values`. */
  join(values: Cut, order?: readonly number[]): string {
    const { fixed } = this;
    let name = fixed[0] as string;
    for (let i = 1; i < fixed.length; i++) name += (values[order?.[i - 1] ?? i - 1] as string) + fixed[i];
    return name;
  }

  /** As {@link cut}, for a name with the encoding of `defineKey`. */
  decode(name: string): Cut | undefined {
    const ids = this.family.parse(name);
    const values = ids && this.parts.map((part) => ids[part.name] as string);
    return values?.every((value, i) => isOfKind(this.parts[i]?.kind, value)) ? values : undefined;
  }

  /** As {@link join}, with the encoding of `defineKey`. */
  encode(values: Cut, order: readonly number[]): string {
    const ids = this.parts.map(({ name }, i) => [name, values[order[i] as number] as string]);
    return this.family.format(Object.fromEntries(ids));
  }

  private get family(): KeyPattern {
    this.keyPattern ??= new KeyPattern(
      this.join(this.parts.map(({ name }, i) => (i === this.tag ? name : `<${name}>`))),
    );
    return this.keyPattern;
  }

  private covers(narrow: NamePattern): boolean {
    const sample = (which: 0 | 1): string => narrow.join(narrow.parts.map(({ kind }) => SAMPLES[kind ?? 'any'][which]));
    return this.cut(sample(0)) !== undefined && this.cut(sample(1)) !== undefined;
  }
}

/** The ways to cut one name into several parts. It stops at the second, and takes linear time. */
class CutSearch {
  /** A wide part that fits nothing from one place on fits nothing from any later one either. */
  private readonly failsFrom: number[] = [];

  constructor(
    private readonly pattern: NamePattern,
    private readonly name: string,
    private readonly end: number,
  ) {}

  from(index: number, start: number): string[] | 'ambiguous' | undefined {
    const { pattern, name, end } = this;
    const { kind } = pattern.parts[index] as Part;
    if (index === pattern.parts.length - 1) {
      const value = name.slice(start, end);
      if (!isOfKind(kind, value)) return undefined;
      const values = new Array<string>(index + 1);
      values[index] = value;
      return values;
    }
    const isWide = kind === undefined || kind === 'any';
    const separator = pattern.fixed[index + 1] as string;
    const last = Math.min(
      end - separator.length - 1,
      isWide ? (this.failsFrom[index] ?? end) : endOf(kind, name, start),
    );
    let found: string[] | undefined;
    for (let at = start + 1; at <= last; at++) {
      if (name.charCodeAt(at) !== separator.charCodeAt(0) || !name.startsWith(separator, at)) continue;
      if (!isWide && !isOfKind(kind, name.slice(start, at))) continue;
      const rest = this.from(index + 1, at + separator.length);
      if (rest === undefined) continue;
      if (rest === 'ambiguous' || found !== undefined) return 'ambiguous';
      found = rest;
      found[index] = name.slice(start, at);
    }
    if (found === undefined && isWide) this.failsFrom[index] = Math.min(start, this.failsFrom[index] ?? end);
    return found;
  }
}
