/** Jedis and Lettuce used directly, and the connections that Spring hands to callbacks. */
import { isList } from '../evaluate/lists.js';
import { knownText } from '../evaluate/strings.js';
import {
  type Call,
  force,
  type Handle,
  handle,
  list,
  NOTHING,
  primitiveOf,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import { contains, textOf } from '../files/source-file.js';
import type { Api } from '../model.js';
import { keysByShape, keysIn, scriptKeys } from './arguments.js';
import {
  commandNamed,
  isScriptCommand,
  replyTo,
  scanPattern,
  send,
  sendScan,
  sendScript,
  sendShaped,
  sendWire,
} from './commands.js';
import { optionsAmong } from './inputs.js';
import type { Client, Recorder } from './recorder.js';

/** Methods that lead from a pool, a client or a connection to the object with the commands. */
const SAME_CLIENT =
  /^(getResource|getShard|borrowObject|connect|connectPubSub|sync|getConnection|getClusterConnection|getReactiveConnection|getStatefulConnection|\w+Commands|commands|build)$/;
const ONE_SERVER_CAST = /\(\s*(Jedis|RedisAsyncCommands(Impl)?)\s*(<[^()]*>)?\s*\)/;
const PER_NODE = /^(getClusterNodes|masters|upstream|getConnectionFromSlot|getPartitions)$/;

export const JAVA_CLIENT_METHODS =
  /^(pipelined|async|reactive|openPipeline|closePipeline|getResource|getClusterNodes|getNativeConnection|sortStore|georadius\w*Store|(evalsha|fcall)Read[oO]nly|setAutoFlushCommands|getConfig)$/;

export function scan(client: Client, call: Call): TracedValue {
  // Spring's cluster connection takes the node first.
  const perNode = client.perNode || (client.api === 'spring' && call.args.length > 1);
  const keys = sendScan({ ...client, perNode }, scanPattern(call.args), call);
  return client.api.startsWith('spring')
    ? keys
    : handle('other', ({ method }) => (/^get(Result|Keys)$/.test(method) ? keys : undefined));
}

/** Some drivers have no node to send a script to if it has no key. */
export function recordKeyless(client: Client, call: Call): void {
  // On JedisCluster, the one argument after the script is a key to route by.
  if (client.api !== 'jedis' || call.args.length !== 2) send(client, 'keyless', [], call);
}

function script(client: Client, command: string, call: Call): TracedValue {
  const [source = NOTHING, ...rest] = call.args;
  // Lettuce and Spring put the type of the reply before the keys.
  const [first, ...more] = client.api === 'jedis' ? rest : rest.slice(1);
  const known = first && force(first);
  const isCount =
    known?.kind === 'literal'
      ? typeof known.value === 'number'
      : first?.kind === 'unresolved' && !isList(first) && /size|length|count|num/i.test(first.label);
  if (primitiveOf(first) === 0) recordKeyless(client, call);
  if (first && isCount) return sendWire(client, command, [source, first, ...more], call);
  const keys =
    !first || isList(first) || client.api === 'jedis'
      ? scriptKeys(first)
      : [first, ...more].flatMap((key) => keysIn(key));
  if (keys.length === 0) recordKeyless(client, call);
  const hasOwnPlace = client.api === 'jedis' || (first !== undefined && isList(first));
  return sendScript(client, command, keys, call, { value: source, args: hasOwnPlace ? more : undefined });
}

/** The command in a Spring connection's `execute("MGET", …)`, or in Jedis's `sendCommand(Command.MGET, …)`. */
export function rawCommand({ method, args: [first] }: Call): string | undefined {
  if (!first || !/^(execute|send(Blocking)?Command)$/.test(method)) return undefined;
  const known = force(first);
  return commandNamed(known.kind === 'library' ? known.path.replace(/.*\./, '') : (knownText(first) ?? ''));
}

/** `multi()` … `exec()` on the client itself, as Lettuce and Spring have it. */
export function inlineTransaction(client: Client, call: Call): TracedValue | undefined {
  if (call.method === 'multi') client.batch = client.recorder.open(client, 'transaction', call);
  else if (call.method === 'exec') client.batch = undefined;
  else return undefined;
  return unresolved('replies');
}

/** Whether the function takes Spring's native connection for one to a single server, without a way for a cluster's. */
function castsToOneServer({ env, span }: Call): boolean {
  const around = env.frame.decl?.span;
  const code = textOf(around && contains(around, span) ? around : { ...span, start: 0, end: span.file.text.length });
  return ONE_SERVER_CAST.test(code) && !/\b(JedisCluster|Redis\w*Cluster\w*Commands)\b/.test(code);
}

/** Where a sort or a search by radius stores its result: its last argument, or what an object of options is told. */
function destinationOf({ method, args }: Call): TracedValue | undefined {
  const last = args.length > 1 ? args.at(-1) : undefined;
  if (!last || !/^(sort(Store)?|geo[rR]adius\w*)$/.test(method)) return undefined;
  const known = force(last);
  if (known.kind === 'handle') return optionsAmong([known], ['store', 'storeDist', 'withStore', 'withStoreDist'])[0];
  const isText =
    known.kind === 'text' ||
    typeof primitiveOf(known) === 'string' ||
    (known.kind === 'unresolved' && known.type?.kind === 'scalar');
  return method.startsWith('sort') && isText ? last : undefined;
}

function isSection(arg: TracedValue): boolean {
  return arg.kind === 'unresolved' && /section/i.test(arg.label);
}

export function javaClient(client: Client): Handle {
  const derived = (traits: Partial<Client>): Handle => javaClient({ ...client, ...traits });
  const self: Handle = handle(client.batch ? 'batch' : 'client', (call) => {
    const { method, args } = call;
    if (method === 'getConnection' && args.length > 0) return derived({ perNode: true });
    if (SAME_CLIENT.test(method) || (method === 'get' && args.length === 0)) return self;
    if (method === 'getNativeConnection')
      return castsToOneServer(call) ? send(client, 'native', [], call) : replyTo(method, call);
    if (method === 'getConfig' && client.api.startsWith('spring') && args.length > 0)
      return send({ ...client, perNode: client.perNode || args.length > 1 }, 'config', [], call);
    if (method === 'configSet') return send(client, 'config set', [], call);
    const raw = rawCommand(call);
    if (raw) return sendWire(client, raw, args.slice(1), { ...call, method: raw });
    if (PER_NODE.test(method))
      return method === 'getClusterNodes' ? nodesOf(derived({ perNode: true })) : derived({ perNode: true });
    if (method === 'async' || method === 'reactive') return derived({ queues: true });
    if (client.api === 'jedis' && (method === 'multi' || method === 'pipelined')) {
      return derived({ batch: client.recorder.open(client, method === 'multi' ? 'transaction' : 'pipeline', call) });
    }
    if (method === 'openPipeline') client.batch = client.recorder.open(client, 'pipeline', call);
    const inline = client.api === 'jedis' ? undefined : inlineTransaction(client, call);
    const destination = destinationOf(call);
    if (destination) {
      const keys = keysByShape('kk', [args[0] ?? NOTHING, destination], call.env);
      return send(client, method.startsWith('sort') ? 'sort' : 'geosearchstore', keys, call);
    }
    const command = commandNamed(method.replace(/Read[oO]nly$/, ''));
    if (inline || !command) return inline;
    if (isScriptCommand(command)) return script(client, command, call);
    // With a key beside the text, it goes to that key's node.
    if (method === 'scriptLoad' && args.length === 1) send(client, 'script load', [], call);
    if (command === 'script') return unresolved('sha', 'sha', args);
    if (command === 'scan') return scan(method === 'scanIteration' ? { ...client, perNode: true } : client, call);
    // The reactive connection has the sources first.
    if (client.api === 'spring-reactive' && command === 'bitop')
      return send(client, command, keysByShape('M_k', args, call.env), call);
    const takesNode =
      client.api === 'spring' && /^(keys|flush)/.test(command) && args.length > Number(command === 'keys');
    const asksNode = command === 'info' && args.some((arg) => knownText(arg) === undefined && !isSection(arg));
    return sendShaped(takesNode || asksNode ? { ...client, perNode: true } : client, command, call);
  });
  return self;
}

function nodesOf(node: Handle): Handle {
  return handle('other', ({ method }) => (method === 'values' ? list([node]) : node));
}

const CLIENT_TYPES: Partial<Record<Api, RegExp>> = {
  jedis:
    /^((Sharded|Unified|Binary)?Jedis(Cluster|Sentinel)?(Pool(ed|Abstract)?|Commands|Sentineled)?|Redis(Cluster|Sentinel)?Client|Pool)$/,
  lettuce: /^(Redis(Cluster)?Client|Stateful\w+Connection|Redis\w*Commands)$/,
};

export function javaClientOfType(recorder: Recorder, api: Api, name: string): Handle | undefined {
  if (
    api === 'jedis' &&
    /^(Cluster|ShardedJedis)?(Pipeline(Base)?|Transaction)$|^Abstract(Pipeline|Transaction)$/.test(name)
  )
    return javaClient({ recorder, api, queues: true });
  return CLIENT_TYPES[api]?.test(name) ? javaClient({ recorder, api, queues: /Async|Reactive/.test(name) }) : undefined;
}
