/** Tells what a file does with a client that it makes, where that changes the advice. */
import type { SourceFile, Span } from '../files/source-file.js';
import { withoutComments } from '../syntax/java-comments.js';

/** In characters: how much is read before the client. */
const CONTEXT = 120;
const CHECKS = /^(ping|info|clusterInfo)$/;
const MANAGES = /^(auth|connect|disconnect|close|destroy|isConnected|isClosed)$/;
const FOR_MESSAGES = /^(p?(un)?subscribe|publish|on|once|off|connect|disconnect|quit|close|ping)$/i;
/** A helper that takes anything that can be closed. */
const CLOSES = String.raw`close\w*`;

export function withoutImports(text: string): string {
  return text.replace(/\bimport [\w.* ]+;/g, '');
}

function variableOf({ file, start }: Span): string | undefined {
  return /(\w+)\s*=\s*$/.exec(file.text.slice(Math.max(0, start - CONTEXT), start))?.[1];
}

function isLocal(name: string, code: string): boolean {
  const declaration = new RegExp(String.raw`(?:[{;(]|^)\s*(?:final\s+)?(?:Jedis(?:Pool)?|var)\s+${name}\s*[=;]`, 'm');
  const [before = ''] = code.split(declaration, 1);
  const depth = before.split('{').length - before.split('}').length;
  return before !== code && depth + Number(code[before.length] === '{') > 1;
}

/** The methods that are called on a local client, or on those that a local pool lends. Undefined if one may leave. */
function methodsOf(name: string, code: string): string[] | undefined {
  if (!isLocal(name, code)) return undefined;
  const lending = new RegExp(String.raw`(\w+)\s*=\s*${name}\s*\.\s*getResource\(\)`, 'g');
  const lent = Array.from(code.matchAll(lending), ([, each = '']) => each);
  const rest = code
    .replace(lending, '$1 = null')
    .replace(new RegExp(String.raw`\b${CLOSES}\(\s*${name}\s*\)`, 'g'), '');
  const uses = rest.matchAll(new RegExp(String.raw`(?<!Jedis\s+|\w)${name}\b\s*(?:\.\s*(\w+)|([!=]?.))`, 'g'));
  const methods = [
    ...Array.from(uses, ([, method, next = '']) => method ?? (/^[!=].$/.test(next) ? [] : undefined)),
    ...lent.map((each) => (each === name ? undefined : methodsOf(each, rest))),
  ].flat();
  return methods.every((each) => each !== undefined) ? methods : undefined;
}

/** Whether the client is a local variable that asks how its server is, and neither sends a key nor leaves its function. */
export function onlyChecksHealth(place: Span): boolean {
  const name = variableOf(place);
  const methods = (name && methodsOf(name, withoutImports(withoutComments(place.file)))) || [];
  return methods.some((each) => CHECKS.test(each)) && methods.every((each) => CHECKS.test(each) || MANAGES.test(each));
}

/** Whether a JavaScript client stays in its file, and does nothing there but subscribe and publish. */
export function onlyPassesMessages({ file, start }: Span): boolean {
  const before = file.text.slice(Math.max(0, start - CONTEXT), start);
  const name = file.kind !== 'java' && /(?<!export )\bconst (\w+) = $/.exec(before)?.[1];
  if (!name) return false;
  const uses = file.text.matchAll(new RegExp(String.raw`(?<!const |[\w'"]|[^.]\.)${name}\b(?:\s*\.(\w+))?`, 'g'));
  const methods = Array.from(uses, ([, method = '']) => method);
  return methods.some((each) => /subscribe/i.test(each)) && methods.every((each) => FOR_MESSAGES.test(each));
}

/** The class outside the audited files whose constructor or static method is given the client. */
export function libraryTaking(place: Span, sources: readonly SourceFile[]): string | undefined {
  const name = variableOf(place);
  if (!name) return undefined;
  const { text } = place.file;
  const calls = new RegExp(
    String.raw`\b([A-Z]\w*)(?:\.(?!${CLOSES})\w+|<[^()]*>)?\((?:[^()]*,)?\s*${name}\s*[,)]`,
    'g',
  );
  return Array.from(text.matchAll(calls), ([, taker]) => taker).find(
    (taker) =>
      new RegExp(String.raw`\bimport (?!java\.|redis\.)[\w.]+\.${taker};`).test(text) &&
      !sources.some((each) => new RegExp(String.raw`\b(class|interface|record) ${taker}\b`).test(each.text)),
  );
}
