/** Tells by their form the calls in JavaScript that may be Redis's. Each is followed, or else listed as not seen. */
import { isKeyspaceChannel } from '../../../protocol/cluster-rules.js';
import { flattened } from '../evaluate/lists.js';
import { textWith } from '../evaluate/strings.js';
import { type Call, force, primitiveOf } from '../evaluate/values.js';
import { type CallNode, lastName, type Node } from '../syntax/tree.js';

/** Methods that would matter on a client, and are rare on anything else. */
const RARE =
  'm[gs]et|msetnx|multi(?:Executor)?|evalsha|flush(?:all|db)|dbsize|[sz](?:union|inter|diff)(?:store)?|b?rpoplpush|b?lmove|smove|b[lr]pop|renamenx|pf(?:count|merge)|xread(?:group)?|scan(?:Stream|Iterator)|defineCommand|psubscribe';
const IS_RARE = new RegExp(`^(${RARE})(Async|Buffer)?$`, 'i');
/** Methods that other things have too, so that their arguments must tell. */
const SHARED = /^(del|unlink|exists|keys|scan|eval|pipeline|rename|watch|select|sendCommand|send_command)(Async)?$/;
const HOLDER = '(?:client|conn(?:ection)?|cache|store|kv|pub|sub|\\b_?(?:r|rc|rds|db))';
const IS_HOLDER = new RegExp(`${HOLDER}$`, 'i');
const CLIENT_CLASS = /^(IO)?(Redis|Valkey)(Client|Cluster)?$/i;
const FILE_PATTERN = /\*\*\/|\/\*|\*\.\w+$/;

/** Finds such calls in a file's text, and may find more. */
export const LOOKALIKE = new RegExp(
  [
    `\\.(?:${RARE})(?:Async|Buffer)?\\(`,
    '\\.(?:pipeline|batch)\\(\\s*[[)]',
    `\\.(?:del|unlink|rename)(?:Async)?\\((?!\\s*['"\`]/)\\s*(?:\\.\\.\\.|\\[|[\\w.]*(?:keys\\w*\\s*\\)|\\.map\\()|(?:[^(),]|\\([^()]{0,80}\\)){1,120},(?!\\s*(?:[{()]|function|async|cb|callback|done)))`,
    `\\.keys(?:Async)?\\([^()\\n]{0,120}\\*['"\`:]`,
    `\\.scan(?:Async)?\\([^()]{0,80}\\bMATCH\\b`,
    `${HOLDER}[?!]?\\.(?:(?:del|unlink)(?:Async)?\\(\\s*(?:\\.\\.\\.|\\[|\\w*keys\\w*\\b)|keys(?:Async)?\\((?!\\))|eval(?:Async)?\\()`,
  ].join('|'),
  'i',
);

function isData({ kind }: Node): boolean {
  return kind !== 'function' && kind !== 'object';
}

/** The text that is written out in a string. */
function spelledIn(node: Node): string {
  if (node.kind === 'concat') return node.parts.map(spelledIn).join('');
  return node.kind === 'literal' ? String(node.value) : '';
}

function mayBeMany([first, second]: readonly Node[]): boolean {
  if (!first || !isData(first)) return false;
  if (second) return isData(second) && !/callback|^(cb|done|next|opt\w*)$/i.test(lastName(second));
  return first.kind === 'spread' || first.kind === 'list' || /keys|^map$/i.test(lastName(first));
}

/** `new Redis(…)` or `redis.createClient(…)`, whatever those names stand for. */
export function mayMakeClient({ callee, isNew }: CallNode): boolean {
  const [name, owner] = [lastName(callee), callee.kind === 'member' ? lastName(callee.object) : ''];
  return isNew === true
    ? CLIENT_CLASS.test(name)
    : /^create(Client|Cluster)$/.test(name) && /redis|valkey/i.test(owner);
}

/** Whether a call would need a look if its receiver were a client, and its method or its receiver suggests one. */
export function looksLikeCommand({ callee, args, isNew }: CallNode): boolean {
  if (callee.kind !== 'member' || isNew) return false;
  if (IS_RARE.test(callee.name)) return true;
  const method = SHARED.exec(callee.name)?.[1];
  const [first] = args;
  if (method === 'pipeline') return !first || first.kind === 'list';
  if (!method || !first || !isData(first)) return false;
  if (method === 'keys' && spelledIn(first).includes('*')) return true;
  // `app.del('/path', handler)` is a route.
  if (method === 'del') return mayBeMany(args) && !spelledIn(first).startsWith('/');
  if (!IS_HOLDER.test(lastName(callee.object))) return false;
  if (method === 'select') return first.kind === 'literal' && typeof first.value === 'number';
  return /^(unlink|exists)$/.test(method) ? mayBeMany(args) : true;
}

/** Whether nothing but a client takes such a call. A wrapper could split a command by slot, but none of these. */
export function isUnmistakable(receiver: string, { method, args }: Call): boolean {
  const [first, second] = args;
  const name = method.replace(/Async$/, '').toLowerCase();
  if (name === 'scan') return args.some((arg) => /^match$/i.test(String(primitiveOf(arg))));
  if (/^p?subscribe$/.test(name)) return flattened(args).some((arg) => isKeyspaceChannel(textWith(arg, '0')));
  if (name === 'eval')
    return first !== undefined && second !== undefined && /\bredis\.p?call\b/.test(textWith(first, ''));
  if (/^(evalsha|scanstream|[sz](union|inter|diff)store|b?rpoplpush|renamenx|pfmerge|xreadgroup)$/.test(name))
    return true;
  if (!/^_?(client|conn(ection)?|c|r|rc|rds)$/.test(receiver)) return false;
  if (name === 'keys')
    return first !== undefined && textWith(first, '').includes('*') && !FILE_PATTERN.test(textWith(first, ''));
  return (
    /^(mget|b[lr]pop|flushdb|dbsize|scaniterator)$/.test(name) &&
    (name !== 'mget' || (first !== undefined && force(first).kind !== 'instance'))
  );
}
