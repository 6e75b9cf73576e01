/** Spring Data Redis's templates and their operations objects. */
import { callBack, findVariable, within } from '../evaluate/env.js';
import { isList } from '../evaluate/lists.js';
import {
  type Call,
  force,
  type Handle,
  handle,
  type Item,
  NOTHING,
  primitiveOf,
  settle,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import type { Type } from '../syntax/tree.js';
import { keysByShape, scriptKeys } from './arguments.js';
import { replyTo, send, sendScript } from './commands.js';
import { involves } from './inputs.js';
import { inlineTransaction, javaClient, rawCommand, recordKeyless, scan } from './java-clients.js';
import type { Client, Recorder } from './recorder.js';
import { Serializers } from './serializers.js';

function table(rows: Record<string, string>): ReadonlyMap<string, readonly string[]> {
  return new Map(
    Object.entries(rows).flatMap(([methods, row]) => methods.split(' ').map((method) => [method, row.split(' ')])),
  );
}

/** For each kind of receiver, its methods with several keys: their command, and where the keys are. */
const METHODS: Record<string, ReadonlyMap<string, readonly string[]>> = {
  Template: table({
    delete: 'del m',
    unlink: 'unlink m',
    countExistingKeys: 'exists M',
    watch: 'watch m',
    rename: 'rename kk',
    renameIfAbsent: 'renamenx kk',
    copy: 'copy kk',
    keys: 'keys k',
    move: 'move k',
    'hasKey expire expireAt getExpire persist type dump restore': 'exists k',
  }),
  Value: table({ multiGet: 'mget M', multiSet: 'mset p', multiSetIfAbsent: 'msetnx p' }),
  Set: table({
    union: 'sunion mm',
    intersect: 'sinter mm',
    'difference diff': 'sdiff mm',
    intersectSize: 'sintercard mm',
    unionAndStore: 'sunionstore mmk',
    intersectAndStore: 'sinterstore mmk',
    'differenceAndStore diffAndStore': 'sdiffstore mmk',
    move: 'smove k_k',
  }),
  ZSet: table({
    'union unionWithScores': 'zunion km',
    'intersect intersectWithScores': 'zinter km',
    'difference differenceWithScores': 'zdiff km',
    unionAndStore: 'zunionstore kmk',
    intersectAndStore: 'zinterstore kmk',
    differenceAndStore: 'zdiffstore kmk',
    'rangeAndStoreByLex rangeAndStoreByScore reverseRangeAndStoreByLex reverseRangeAndStoreByScore': 'zrangestore kk',
  }),
  List: table({ rightPopAndLeftPush: 'rpoplpush kk', move: 'lmove k_k' }),
  HyperLogLog: table({ size: 'pfcount *', union: 'pfmerge k*' }),
  Geo: table({ searchAndStore: 'geosearchstore kk' }),
  Stream: table({ read: 'xread s' }),
};
const KINDS = '(Value|Z?Set|List|Hash|HyperLogLog|Geo|Stream|Cluster|Json)';
const VIEW = new RegExp(`^(?:opsFor${KINDS}|bound${KINDS}Ops)$`);
const OPERATIONS_TYPE = /^(?:Reactive)?(Bound)?(Value|Set|ZSet|List|Hash|HyperLogLog|Geo|Stream)Operations$/;
const ATOMIC_WATCH = /^(compareAndSet|(getAnd)?(Update|Accumulate)|(update|accumulate)AndGet)$/;

export const SPRING_METHODS = new Set([
  ...Object.values(METHODS).flatMap((methods) => [...methods.keys()]),
  ...['sort', 'execute', 'executePipelined', 'executeWithStickyConnection'],
  ...['compareAndSet', 'getAndUpdate', 'updateAndGet', 'getAndAccumulate', 'accumulateAndGet'],
]);

export function isSpringView(method: string): boolean {
  return VIEW.test(method);
}

/** `type` is that of a field, a parameter or a bean. One for strings may be given Boot's StringRedisTemplate. */
function clientOf(recorder: Recorder, name: string, type: Type | undefined, ifRaw?: Client['template']): Client {
  const args = type?.kind === 'named' && type.name.endsWith('Template') ? type.args : [];
  const isForObjects = args.some((arg) => arg.kind !== 'scalar' || arg.name !== 'String');
  const declared = isForObjects ? 'objects' : args.length > 0 ? 'plain' : ifRaw;
  const template = name.endsWith('StringRedisTemplate') ? 'strings' : declared;
  return { recorder, api: name.startsWith('Reactive') ? 'spring-reactive' : 'spring', template };
}

export function springOfType(recorder: Recorder, name: string, type?: Type): Handle | undefined {
  const client = { ...clientOf(recorder, name, type), queues: name.startsWith('Reactive') };
  const [, bound, kind] = OPERATIONS_TYPE.exec(name) ?? [];
  if (kind) return operations(client, kind, bound ? unresolved('key') : undefined);
  if (/^(Reactive)?(String)?Redis(Template|Operations)$/.test(name)) return template(client);
  if (/^(RedisAtomic(Long|Integer|Double)|(Default)?RedisMap)$/.test(name)) return atomic(client, name);
  const isConnection =
    /^(Reactive|String|DefaultString)?Redis(Cluster)?(Connection(Factory)?|(Server|Key|String|Set|ZSet|List|Scripting|HyperLogLog|Tx|Stream|Geo)?Commands)$/.test(
      name,
    );
  return isConnection ? connection(client) : undefined;
}

/** A template that the code makes, so that its serializers can be seen. */
export function newTemplate(recorder: Recorder, name: string, call: Call): Handle {
  const client = clientOf(recorder, name, call.env.frame.decl?.returns, 'plain');
  return template(
    client.template === 'plain' ? { ...client, template: 'new-plain' } : client,
    name === 'RedisTemplate' ? new Serializers(recorder, call) : undefined,
  );
}

/** A connection may be in a pipeline that its caller opened, so a loop over it is not known to wait. */
function connection(client: Client): Handle {
  return javaClient({ ...client, queues: true });
}

/** `new RedisAtomicLong(key, factory)` and its relatives, which are all on that key. */
export function recordObjectKey(recorder: Recorder, name: string, call: Call): void {
  if (
    /^(RedisAtomic(Long|Integer|Double)|DefaultRedis(List|Z?Set|Map)|Redis(List|Z?Set)\.create)$/.test(name) &&
    call.args.length > 1
  )
    send({ recorder, api: 'spring', queues: true }, 'exists', keysByShape('k', call.args, call.env), call);
}

function atomic(client: Client, name: string): Handle {
  return handle('other', (call) => {
    const watches = name.endsWith('Map')
      ? call.method === 'replace' || (call.method === 'remove' && call.args.length === 2)
      : ATOMIC_WATCH.test(call.method);
    return watches ? send(client, 'watch', [], call) : undefined;
  });
}

function record(client: Client, command: string, keys: readonly Item[], call: Call): TracedValue {
  let root = call.env.frame;
  let outermost = call;
  for (; root.caller; root = root.caller.frame) outermost = root.caller.call;
  const owner = findVariable(outermost.env.scope, '#class')?.value;
  const annotations = [...(root.decl?.annotations ?? []), ...(owner?.kind === 'class' ? owner.decl.annotations : [])];
  const transactional = annotations.find(({ name }) => name === 'Transactional');
  const readOnly = transactional?.args.get('readOnly');
  if (transactional && !(readOnly?.kind === 'literal' && readOnly.value))
    client.recorder.fact('transactional-call', client.api, outermost, client.template);
  return send(client, command, keys, call);
}

function operations(client: Client, kind: string, bound?: TracedValue): Handle {
  return handle('client', (call) => {
    if (call.method === 'getOperations') return template(client);
    if (call.method === '') return undefined;
    const args = bound ? [bound, ...call.args] : call.args;
    const own = METHODS[kind]?.get(call.method) ?? (bound && call.method === 'rename' ? ['rename', 'kk'] : undefined);
    const [command = `${kind}.${call.method}`, shape = 'k'] = own ?? [];
    // `move(MoveFrom.fromTail(a), MoveTo.toHead(b))` has its keys inside the two arguments.
    const unwrapped =
      command === 'lmove' ? args.map(force).map((arg) => (arg.kind === 'handle' && arg.inputs?.[1]) || arg) : args;
    const isWrapped = command === 'lmove' && args[0] !== undefined && force(args[0]).kind === 'handle';
    return record(client, command, keysByShape(isWrapped ? 'kk' : shape, unwrapped, call.env), call);
  });
}

function template(client: Client, serializers?: Serializers): Handle {
  const self: Handle = handle('client', (call) => {
    const { method, args } = call;
    const [, kind, boundKind] = VIEW.exec(method) ?? [];
    if (kind === 'Cluster') return connection({ ...client, perNode: true });
    if (kind ?? boundKind) return operations(client, kind ?? boundKind ?? '', boundKind ? args[0] : undefined);
    if (/^get(Required)?ConnectionFactory$/.test(method)) return connection(client);
    if (/^get\w+Serializer$/.test(method)) return handle('other', (used) => used.args[0]);
    if (/^set\w+Serializer$/.test(method)) (serializers ?? new Serializers(client.recorder)).set(call);
    if (method === 'setEnableTransactionSupport' && primitiveOf(args[0]) === true)
      client.recorder.fact('transaction-support', client.api, call, client.template);
    if (/^(execute|create(Mono|Flux)$)/.test(method)) return execute(client, self, call);
    if (method === 'scan') return scan(client, call);
    // Recorded as a call, it is judged by its callers if it is in a wrapper.
    if (method === 'move' && primitiveOf(args[1]) === undefined) {
      client.recorder.command(client, method, keysByShape('k', args, call.env), call);
      return replyTo(method, call);
    }
    if (method === 'sort') return sort(client, call);
    if (method.startsWith('listenTo')) return send(client, 'subscribe', [], call);
    const [command, shape = 'k'] = METHODS.Template?.get(method) ?? [];
    if (!command) return inlineTransaction(client, call);
    return record(client, command, keysByShape(shape === 'm' && args.length > 1 ? '*' : shape, args, call.env), call);
  });
  return self;
}

/** The key is inside the query. A second argument is where to store the result, or else says how to read it. */
function sort(client: Client, call: Call): TracedValue {
  const [query = NOTHING, second] = call.args;
  const built = force(query);
  const key = (built.kind === 'handle' && built.inputs?.[1]) || unresolved('key');
  const stores = call.args.length === 2 && !(second?.kind === 'unresolved' && /serializer|mapper/i.test(second.label));
  return record(client, 'sort', keysByShape(stores ? 'k*' : 'k', [key, ...call.args.slice(1)], call.env), call);
}

function execute(client: Client, self: Handle, call: Call): TracedValue {
  const { method, args, span } = call;
  const [first = NOTHING] = args;
  const callback = settle(first);
  const isCallback = callback.kind === 'closure' || (callback.kind === 'instance' && !involves(callback, /Script/));
  const pipelined = method === 'executePipelined';
  if (pipelined) client.recorder.open(client, 'pipeline', call);
  if (isCallback) {
    const env = pipelined ? within(call.env, { kind: 'pipeline' }) : call.env;
    const target =
      callback.kind === 'instance'
        ? ['doInRedis', 'execute']
            .map((name) => force(env.run.member(callback, name, env)))
            .find((each) => each.kind === 'closure')
        : callback;
    return target ? callBack(target, [sessionOrConnection(client, self)], { span, env }) : replyTo('', call);
  }
  const isUnknownCallback = args.length === 1 && callback.kind !== 'handle';
  if (method !== 'execute' || isUnknownCallback) return replyTo('', call);
  const isSerializer = (arg: TracedValue): boolean =>
    force(arg).kind === 'handle' || arg === NOTHING || (arg.kind === 'unresolved' && /serializer/i.test(arg.label));
  const hasSerializers =
    args.length > 3 &&
    !isList(args[1] ?? NOTHING) &&
    (isList(args[3] ?? NOTHING) || args.slice(1, 3).every(isSerializer));
  const keys = scriptKeys(args[hasSerializers ? 3 : 1]);
  if (keys.length === 0) recordKeyless(client, call);
  return sendScript(client, 'eval', keys, call, { value: first, args: args.slice(hasSerializers ? 4 : 2) });
}

/** A lambda does not say whether it is a `SessionCallback` or a `RedisCallback`, but their methods hardly overlap. */
function sessionOrConnection(client: Client, self: Handle): Handle {
  return handle('client', (call) => {
    const isTemplate =
      VIEW.test(call.method) ||
      /^(delete|hasKey|countExistingKeys|renameIfAbsent|execute|multi|exec)$/.test(call.method);
    return (isTemplate && !rawCommand(call) ? self : connection(client)).call(call);
  });
}
