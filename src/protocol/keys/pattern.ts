import { displayKey } from '../../base/display.js';
import { UsageError } from '../../base/errors.js';
import { isWellFormed } from '../../base/unicode.js';
import { escapeGlob } from './glob.js';

/** What can fill a part of a pattern. */
export type Id = string | number | bigint;

/** The ids of one key, by the names of the pattern's parts. */
export type Ids = Record<string, string>;

interface Part {
  readonly name: string;
  /** The fixed text up to the next part or the end. */
  readonly after: string;
  /** The characters that are percent-encoded in this part, as the inside of a character class. */
  readonly reserved: string;
  readonly anyReserved: RegExp;
}

const PARAMETER = /(\{[A-Za-z_]\w*\}|<[A-Za-z_]\w*>)/;
/** The dots of a last part such as `<path...>`. */
export const DOTS = /\.\.\.(?=>$)/;
const NO_FIXED_TAG =
  "A tag is always a parameter, as in 'mall:stock:{sku}': a fixed one would put every key in one slot.";

function literalRegExp(text: string): string {
  return Array.from(text, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`).join('');
}

function percentEncode(character: string): string {
  return Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** What is wrong with a pattern, given as its fixed texts with the parameters between them. */
export function faultOf(texts: string[], parameters: string[], onTags = NO_FIXED_TAG): string | undefined {
  if (texts.some((text) => /(\.\.\.|…)[>}]/.test(text))) {
    return "has dots where they can't be. Only a <part> that ends the pattern takes them, as three full stops: 'mall:page:<url...>'.";
  }
  if (texts.some((text) => /[{}<>]/.test(text))) {
    return `has a brace or angle bracket that is not part of a {tag} or a <part>, whose names are letters, digits and _. ${onTags}`;
  }
  if (parameters.filter((parameter) => parameter.startsWith('{')).length > 1) {
    return "has more than one {tag}, and the server hashes only the first. Write the others as <part>, as in 'mall:order:{sku}:<orderId>'.";
  }
  if (new Set(parameters.map((parameter) => parameter.slice(1, -1))).size < parameters.length) {
    return 'uses one name twice. Give each part a name of its own.';
  }
  if (parameters.some((parameter) => parameter.slice(1, -1) === '__proto__')) {
    return 'names a part __proto__, which an object of ids cannot hold. Choose another name.';
  }
  const unseparated = parameters.some((parameter, i) => {
    const next = texts[i + 1] || (parameters[i + 1] ?? '');
    return parameter.startsWith('<') && /^[<%]/.test(next);
  });
  return unseparated ? 'needs a separator other than % after each <part> but the last, such as a colon.' : undefined;
}

/** The pattern language of key families: fixed text, at most one `{tag}`, and `<part>`s. */
export class KeyPattern {
  /** The names of the parts, the tag's included, in order. */
  readonly names: readonly string[];
  /** A SCAN pattern that matches every key that {@link format} can make, and perhaps others. */
  readonly glob: string;
  /** The fixed text before the first part, and after the last. A tag's braces count as fixed text. */
  readonly prefix: string;
  readonly suffix: string;
  /** The name of the part that ends the pattern, unless that is a tag or is written as `<name...>`. */
  readonly plainEnd: string | undefined;
  private readonly parts: readonly Part[];
  private readonly encodedForm: RegExp;

  /** Throws a `UsageError` that says what is wrong with `source`. */
  constructor(readonly source: string) {
    if (typeof source !== 'string' || source === '' || !isWellFormed(source)) {
      throw new UsageError("A key pattern is text such as 'mall:order:{sku}:<orderId>'.");
    }
    const pieces = source.replace(DOTS, '').split(PARAMETER);
    const texts = pieces.filter((_, i) => i % 2 === 0);
    const parameters = pieces.filter((_, i) => i % 2 === 1);
    const fault = faultOf(texts, parameters);
    if (fault) throw new UsageError(`The key pattern '${displayKey(source)}' ${fault}`);

    const tagAt = parameters.findIndex((parameter) => parameter.startsWith('{'));
    // What follows a tag is its brace, so an id gives the same tag, and the same slot, in every pattern.
    const fixed = texts.map((text, i) =>
      tagAt < 0 ? text : i === tagAt ? `${text}{` : i === tagAt + 1 ? `}${text}` : text,
    );
    this.names = parameters.map((parameter) => parameter.slice(1, -1));
    this.prefix = fixed[0] as string;
    this.suffix = fixed.at(-1) as string;
    this.plainEnd = this.suffix === '' && !DOTS.test(source) ? this.names.at(-1) : undefined;
    this.glob = fixed.map(escapeGlob).join('*');
    this.parts = this.names.map((name, i) => {
      const after = fixed[i + 1] as string;
      const [separator = ''] = after;
      const reserved = literalRegExp(`%{}${separator}`);
      return { name, after, reserved, anyReserved: new RegExp(`[${reserved}]`, 'gu') };
    });
    const captures = this.parts.map(
      ({ reserved, after }) => `((?:[^${reserved}]|%[0-9A-F]{2})+)${literalRegExp(after)}`,
    );
    this.encodedForm = new RegExp(`^${literalRegExp(this.prefix)}${captures.join('')}$`, 'u');
  }

  /** The key for these ids. Throws a `UsageError` if one is missing or empty. */
  format(ids: Readonly<Record<string, Id>>): string {
    let key = this.prefix;
    for (const part of this.parts) {
      const text = this.textOf(part.name, ids?.[part.name]);
      key += (text.search(part.anyReserved) < 0 ? text : text.replace(part.anyReserved, percentEncode)) + part.after;
    }
    return key;
  }

  /** The ids from which {@link format} makes exactly this key, or undefined if there are none. */
  parse(key: string): Ids | undefined {
    const found = this.encodedForm.exec(key);
    if (found === null || !isWellFormed(key)) return undefined;
    try {
      const ids = this.named(found.slice(1).map(decodeURIComponent));
      return this.format(ids) === key ? ids : undefined;
    } catch (error) {
      if (error instanceof URIError) return undefined;
      throw error;
    }
  }

  private named(values: string[]): Ids {
    const ids: Ids = {};
    for (let i = 0; i < values.length; i++) ids[this.names[i] as string] = values[i] as string;
    return ids;
  }

  private textOf(name: string, id: unknown): string {
    if (typeof id === 'string' ? id !== '' && isWellFormed(id) : typeof id === 'bigint' || isExact(id)) return `${id}`;
    throw new UsageError(`The ${name} of a '${displayKey(this.source)}' key ${faultOfId(id, name)}.`);
  }
}

function isExact(id: unknown): boolean {
  return typeof id === 'number' && Math.abs(id) <= Number.MAX_SAFE_INTEGER;
}

function faultOfId(id: unknown, name: string): string {
  if (id === undefined || id === null) return `is missing. Give the ids in an object, such as { ${name}: 42 }`;
  if (id === '') return 'is empty';
  if (typeof id === 'string') return 'holds half of a surrogate pair, which has no UTF-8 form';
  if (Number.isInteger(id)) return 'is past 2^53, where a number is not exact. Give it as a string or a bigint';
  return 'must be a string, a finite number or a bigint';
}
