/** Finds the ids in key names, and tells those that look like secrets from those that only number a record. */
import { displayKey } from './display.js';

export const MASK = '***';

/**
 * Words that say that the ids in a name let someone in. `access:` is Spring Security OAuth's prefix, and `sf_s` is
 * Symfony's. `2fa` is also a piece of many a number in hex.
 */
const SECRET_WORD =
  /(?<!as|pos)sess|token|secret|auth(?!or(?!i[sz]))|jwt|bearer|cookie|csrf|xsrf|nonce|login|passw|credential|api[_.:-]?key|refresh|verif|invit|magic|ticket|(?<![a-z])(?:(?:j?sid|sso|otp|mfa|pwd|reset|confirm)(?![a-z])|access:|sf_s)|(?<![a-z\d])2fa(?![a-z\d])/i;

/** What stands between spaces or quotes in a text: a key, a pattern, a path or a word. */
const NAME = /[^\s"'`]{10,}/g;
/** The part of a name between colons or braces. An escaped byte belongs to none. PHP's ids may hold commas. */
const SEGMENT = /\\x[\da-f]{2}|[\w+/=%.,~-]{10,}/g;
const PIECE = /[^_/=.,-]+/g;
const LETTERS = /^[A-Za-z]+(?:\d[A-Z][a-z]{3}[A-Za-z]*)?\d?$/;
const HUMP = /[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|[A-Z]/g;
const SPEAKABLE = /^(?:(?=.*[aeiouy])(?!.*[^aeiouy]{5})[a-z]{3,20}|by|id|of|to|in|on|is|at|or|up)$/i;

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i;
const JWT = /eyJ[\w-]{10}/;
const SHA1 = /^[\da-f]{40}$/;
const PATH =
  /^\(?(?:[.~]{0,2}\/[^:+=?]*\/[^:+=?]*|[^:]*\.(?:java|[cm]?[jt]sx?|lua|ya?ml|properties|json|html|log|txt|gz|pem|state)(?::\d+)?)[.,:;)]*$/;
/** The start of a JDK-serialized name, as it is printed whole or decoded. */
const JDK_HEADER = /^\\xac\\xed\\x00\\x05t(?:\\x..)+|^\(JDK\)/;
/** The lengths of 16, 24, 32, 48 and 64 bytes in base64, and of a Nano ID. */
const TOKEN_LENGTHS = new Set([22, 32, 43, 64, 86, 21]);
const PATTERN = /<\w+>|\$\{|:\*(?!\*)/;
const MAIL_DOMAIN = /^@[\w-]+\.[a-z]/i;
const SHORTEST_TOKEN = 20;
const LONGEST_TOKEN = 128;
const SERVER_URL = /^(?:redis|valkey)[\w+]*:\/\//;

/**
 * How a text is used. A `key` is one name, spaces and all. A `tag` has lost the name around it, and a `secret` is in a
 * field that is named like one.
 */
export type Use = 'text' | 'key' | 'tag' | 'secret';

/**
 * A `doubtful` id is a secret unless a name elsewhere shows that it is `ordinary`. The `fixed` text of a pattern, as in
 * `auth:sha256Digest:<id>`, is no id at all.
 */
export type Secrecy = 'secret' | 'doubtful' | 'ordinary' | 'fixed' | undefined;

export function namesSecret(name: string): boolean {
  return SECRET_WORD.test(name);
}

/** How often letters and digits alternate, or a capital follows a small letter. */
function changesIn(id: string): number {
  return id.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0;
}

/** Base64 or the like, and not a name in camel case. */
function isRandom(id: string): boolean {
  if (id.length < SHORTEST_TOKEN || !/[A-Z]/.test(id) || !/[a-z]/.test(id) || changesIn(id) < 3) return false;
  const words = id.match(HUMP)?.filter((hump) => /[a-z]/.test(hump) && SPEAKABLE.test(hump)) ?? [];
  return words.join('').length < id.length * 0.7;
}

/** A word, several in camel case, or a short abbreviation such as `jwt`. */
function isWord(piece: string): boolean {
  if (!LETTERS.test(piece) || /^[a-f]{7,}\d?$/.test(piece)) return false;
  return /^[a-z]{2,5}$/.test(piece) || (piece.match(HUMP) ?? []).every((hump) => SPEAKABLE.test(hump));
}

/**
 * The random token in base64url that starts at `start`, without the words that follow it, if there is one. Its first or
 * last piece may pass for a word, so a token of a usual length is taken whole.
 */
export function tokenAt(text: string, start: number): string | undefined {
  const [run = ''] = /^[\w-]*/.exec(text.slice(start, start + LONGEST_TOKEN)) ?? [];
  if (run.length < SHORTEST_TOKEN) return undefined;
  const [first = ''] = run.split(/[_-]/, 1);
  if (TOKEN_LENGTHS.has(run.length) && isRandom(run)) {
    const mayBeWord = /^[a-z]{4,}$/.test(first) || SECRET_WORD.test(first) || changesIn(run.slice(first.length)) < 3;
    return mayBeWord && isWord(first) ? undefined : run;
  }
  if (isWord(first) || /^(?:[A-Z]{2,}|v?\d+|)$/.test(first)) return undefined;
  const token = run.replace(/(?:[_-][a-z]{4,20}){1,2}$/, '');
  return isRandom(token) ? token : undefined;
}

/** Too long to guess. A row's number, a date, a host's name or a word with an abbreviation in it is not. */
function isLong(id: string): boolean {
  if (!/[A-Za-z]/.test(id)) return /\d{16}/.test(id);
  if (!/\d/.test(id)) return /[a-z]{16}|[A-Z]{16}/.test(id) || (id.length >= 16 && changesIn(id) >= 4);
  return id.length >= 10 && (/\d{16}|(?!\d{8})[A-Za-z\d]{8}|\d{8}[A-Za-z]/.test(id) || UUID.test(id));
}

/** A name, and what holds for all ids in it. */
interface Name {
  readonly text: string;
  readonly use: Use;
  /** It is all of the text, and not in a sentence. */
  readonly isWhole: boolean;
  readonly saysSecret: boolean;
  readonly isPattern: boolean;
}

function judge(id: string, { text, use, isWhole, saysSecret, isPattern }: Name): Secrecy {
  if (JWT.test(id) || isRandom(id)) return 'secret';
  if (!isLong(id)) return undefined;
  if (isPattern && id.length < SHORTEST_TOKEN) return 'fixed';
  if (saysSecret) return 'secret';
  const isNearlyAll = text.length - id.length < LONGEST_TOKEN;
  const isAlone = isNearlyAll && !/[A-Za-z]{2}|:./.test(text.replace(id, '').replace(JDK_HEADER, ''));
  // In a sentence, such an id is that of a node, a script or a saga.
  if (isAlone && !isWhole) return undefined;
  if (/[A-Za-z\d]{32}/.test(id) && /\d/.test(id) && /[a-z]/i.test(id)) {
    return SHA1.test(id) && isNearlyAll && /sha|script|node/i.test(text) ? 'ordinary' : 'secret';
  }
  if (!isAlone) return 'ordinary';
  return use === 'tag' || UUID.test(id) ? 'doubtful' : undefined;
}

/** A quick test that clears most keys of a long list: `judge` would find no secret in them, nor in their tags. */
export function mayHoldSecretId(key: string): boolean {
  if (!/[\w+/=%.,~-]{10}|\\x/.test(key)) return false;
  return !/^[a-z]{2}[a-z_-]*:[a-z\d:{}_.-]*$/.test(key) || /[a-z\d]{32}/.test(key) || SECRET_WORD.test(key);
}

/** A segment without the plain words at its ends, as in `sess_…` or `….lock`. */
function idIn(segment: string): string | undefined {
  let [start, end] = [-1, 0];
  for (const { 0: piece, index } of segment.matchAll(PIECE)) {
    const token = index < end ? undefined : tokenAt(segment, index);
    if (token === undefined && isWord(piece)) continue;
    if (start < 0) start = index;
    end = Math.max(end, index + piece.length, index + (token?.length ?? 0));
  }
  return start < 0 ? undefined : segment.slice(start, end);
}

/** Gives `text` with each id replaced by what `replace` makes of it. */
export function replaceIds(text: string, use: Use, replace: (id: string, secrecy: Secrecy) => string): string {
  return text.replace(use === 'key' ? /.+/s : NAME, (found) => {
    const isWhole = found === text;
    const isPlace = !isWhole && (PATH.test(found) || SERVER_URL.test(found));
    const saysSecret = use === 'secret' || SECRET_WORD.test(found);
    const name = { text: found, use, isWhole, saysSecret, isPattern: PATTERN.test(found) };
    return found.replace(SEGMENT, (segment: string, at: number) => {
      const id = segment.startsWith('\\') ? undefined : idIn(segment);
      if (id === undefined) return segment;
      const end = at + segment.length;
      const isAddress = id.length < SHORTEST_TOKEN && MAIL_DOMAIN.test(found.slice(end, end + LONGEST_TOKEN));
      return segment.replace(id, () => replace(id, isPlace || isAddress ? undefined : judge(id, name)));
    });
  });
}

/** Gives `text` with a mask in place of each id of raw bytes that follows a word for a secret. */
export function replaceBinaryIds(text: string): string {
  if (!text.includes('\\x')) return text;
  return text.replace(/\S+/g, (name) => {
    const word = SECRET_WORD.exec(name);
    const start = word === null ? -1 : name.indexOf('\\x', word.index);
    if (start < 0 || name.slice(start).split('\\x').length <= 4) return name;
    return (
      name.slice(0, Math.max(name.lastIndexOf(':', start) + 1, (word?.index ?? 0) + (word?.[0].length ?? 0))) + MASK
    );
  });
}

/** The start stays, so that two ids can be told apart, and the key can be found by a pattern. */
export function shortened(id: string): string {
  return id.slice(0, Math.min(4, Math.floor(id.length / 5))) + MASK;
}

/** A text for an error's message, which may end up in any log. */
export function withoutSecretIds(text: string, use: Use = 'text'): string {
  if (!mayHoldSecretId(text)) return text;
  return replaceIds(replaceBinaryIds(text), use, (id, secrecy) =>
    secrecy === 'secret' || secrecy === 'doubtful' ? shortened(id) : id,
  );
}

/** A key as the client's errors name it. */
export function maskedKey(key: string | Uint8Array): string {
  return withoutSecretIds(displayKey(key), 'key');
}
