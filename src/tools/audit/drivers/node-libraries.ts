/** Libraries that use a Redis client on the application's behalf: queues, locks, sessions and adapters. */
import { anyElement, itemsOf } from '../evaluate/lists.js';
import { textWith } from '../evaluate/strings.js';
import {
  type Call,
  force,
  type Item,
  literal,
  NOTHING,
  settle,
  type TracedValue,
  text,
  unresolved,
} from '../evaluate/values.js';
import { keysIn, single } from './arguments.js';
import { handle, replyTo } from './commands.js';
import { option } from './inputs.js';
import type { Recorder } from './recorder.js';

export const NODE_LIBRARY =
  /^(bull|bullmq|@nestjs\/bull(mq)?|@taskforcesh\/bullmq-pro|redlock|connect-redis|@socket\.io\/redis-adapter)(?=$|\.)/;
export const LIBRARY_METHODS = /^(acquire|using|lock|all|clear|add|addBulk)$/;

const CLIENT = { api: 'node' } as const;

/** The queue's prefix. If its options can't be seen in full, it is unknown. */
function prefixIn(options: TracedValue | undefined, call: Call): TracedValue {
  const given = option(options, 'prefix');
  if (given || !options) return given ?? literal('bull');
  const known = settle(options);
  const isHidden =
    known.kind === 'unresolved' ||
    (known.kind === 'instance' && (known.standsFor || known.bases.some((base) => force(base).kind === 'unresolved')));
  return isHidden
    ? call.env.run.member(
        known.kind === 'instance' && !known.standsFor ? unresolved('options') : options,
        'prefix',
        call.env,
      )
    : literal('bull');
}

function queueKey(prefix: TracedValue, name: TracedValue): Item {
  return single(text(prefix, literal(':'), name));
}

function flowKeys(flow: TracedValue, prefix: TracedValue, depth = 0): Item[] {
  const [name, children] = [option(flow, 'queueName'), option(flow, 'children')];
  const below =
    children && depth < 6 ? itemsOf(children).flatMap(({ value }) => flowKeys(value, prefix, depth + 1)) : [];
  return [...(name ? [queueKey(option(flow, 'prefix') ?? prefix, name)] : []), ...below];
}

function nestModule(recorder: Recorder, method: string, call: Call): void {
  const made = (options: TracedValue): TracedValue => {
    const factory = option(options, 'useFactory');
    return factory
      ? call.env.run.invoke(factory, { ...call, method: '', args: [unresolved('config'), unresolved('config')] })
      : options;
  };
  for (const { value } of call.args.flatMap((arg) => (arg.kind === 'spread' ? itemsOf(arg.value) : single(arg)))) {
    const prefix = prefixIn(made(value), call);
    if (method.startsWith('forRoot')) recorder.fact('queue-prefix', 'node', call, textWith(prefix, '…'));
    else recorder.queue(CLIENT, [queueKey(prefix, option(value, 'name') ?? unresolved('name'))], call, 'queue');
  }
}

function sessionStore(recorder: Recorder): TracedValue {
  return handle('other', (call) => {
    if (call.isNew) return sessionStore(recorder);
    if (call.method !== 'all' && call.method !== 'clear') return undefined;
    const { value, regions } = anyElement(unresolved('ids'));
    recorder.command(
      CLIENT,
      call.method === 'all' ? 'mget' : 'del',
      [{ value: text(literal('sess:'), value), regions }],
      call,
    );
    return replyTo('', call);
  });
}

function redlock(recorder: Recorder): TracedValue {
  return handle('other', (call) => {
    if (!/^(acquire|using|lock)$/.test(call.method)) return undefined;
    recorder.command(CLIENT, 'redlock', keysIn(call.args[0] ?? NOTHING), call);
    return unresolved('lock');
  });
}

export function nodeLibraryInstance(recorder: Recorder, path: string): TracedValue | undefined {
  if (/^redlock(\.Redlock)?$/.test(path)) return redlock(recorder);
  return /^connect-redis(\.RedisStore)?$/.test(path) ? sessionStore(recorder) : undefined;
}

export function callNodeLibrary(recorder: Recorder, path: string, call: Call): TracedValue | undefined {
  const { args } = call;
  const name = path.slice(path.lastIndexOf('.') + 1);
  if (path.endsWith('createShardedAdapter')) recorder.fact('sharded-adapter', 'node', call);
  if (/BullModule\.(forRoot|registerQueue)/.test(path)) nestModule(recorder, name, call);
  if (/^FlowProducer(Pro)?$/.test(name)) {
    const prefix = prefixIn(args[0], call);
    return handle('other', (added) => {
      if (added.method === 'add') recorder.queue(CLIENT, flowKeys(added.args[0] ?? NOTHING, prefix), added, 'flow');
      return undefined;
    });
  }
  if (path === 'bull' || (call.isNew && /^(Queue|Worker|QueueEvents|QueueScheduler)(Pro)?$/.test(name))) {
    const options = name.startsWith('Worker')
      ? args[2]
      : args
          .slice(1)
          .findLast(
            (arg) =>
              !/^(literal|text)$/.test(force(arg).kind) && !(arg.kind === 'unresolved' && /ur[li]/i.test(arg.label)),
          );
    recorder.queue(CLIENT, [queueKey(prefixIn(options, call), args[0] ?? NOTHING)], { ...call, method: name }, 'queue');
    return unresolved('queue');
  }
  return nodeLibraryInstance(recorder, path);
}
