/** Libraries that build their own key names, and so can only be given the new names that their settings allow. */
import { getOrCreate } from '../../base/maps.js';
import type { Name } from '../shared/deployment/walk.js';
import { fixedTag, literal } from './proposed-rule.js';

/** Keys that have to share one fixed tag. */
export interface Queue {
  /** Its tag, unless it has to share another queue's. */
  readonly name: string;
  /** The tag to use if another queue has the same name. */
  readonly fullName: string;
  rules(tag: string): [from: string, to: string][];
  /** How the application gets those names. */
  setting(tag: string): string;
  /** What else it takes, which is the same for all queues of its library. */
  readonly note?: string;
}

/** `bull:mail:wait` becomes `{mail}:mail:wait`, since libraries take a prefix and put the queue's name after it. */
export function prefixedQueue(prefix: string, name: string, setting: Queue['setting']): Queue {
  const rest = `${literal(name)}:<rest>`;
  return {
    name,
    fullName: `${prefix}:${name}`,
    rules: (tag) => [[`${literal(prefix)}:${rest}`, `${fixedTag(tag)}:${rest}`]],
    setting,
  };
}

/** `queues:mail` becomes `queues:{mail}`, and so do the keys that start with it. */
export function namedQueue(prefix: string, name: string, setting: Queue['setting']): Queue {
  const from = literal(prefix + name);
  const to = (tag: string): string => literal(prefix) + fixedTag(tag) + (tag === name ? '' : literal(name));
  return {
    name,
    fullName: prefix + name,
    rules: (tag) => ['', ':<rest>'].map((rest) => [from + rest, to(tag) + rest]),
    setting: (tag) => setting(`{${tag}}${tag === name ? '' : name}`),
  };
}

/** Each of these patterns gets the tag before it. */
export function listedQueue(name: string, patterns: readonly string[], setting: Queue['setting']): Queue {
  return { name, fullName: name, rules: (tag) => patterns.map((from) => [from, `${fixedTag(tag)}:${from}`]), setting };
}

const BULL_KEY = /^(.+):([^:]+):(wait|paused|meta|meta-paused|id|active|delayed|stalled|stalled-check|marker|events)$/;
/** Under another prefix than `bull`, it takes this many of its keys to know a queue. */
const ENOUGH_BULL_KEYS = 4;

function bullQueues(names: readonly string[]): Queue[] {
  const found = new Map<string, { prefix: string; name: string; ends: Set<string> }>();
  for (const key of names) {
    const [, prefix, name = '', end = ''] = BULL_KEY.exec(key) ?? [];
    if (prefix === undefined) continue;
    getOrCreate(found, `${prefix}:${name}`, () => ({ prefix, name, ends: new Set<string>() })).ends.add(end);
  }
  return [...found.values()]
    .filter(({ prefix, ends }) => prefix === 'bull' || (ends.has('wait') && ends.size >= ENOUGH_BULL_KEYS))
    .map(({ prefix, name }) => ({
      ...prefixedQueue(
        prefix,
        name,
        (tag) => `In BullMQ or Bull, give the queue ${name} and its workers the option prefix: '{${tag}}'.`,
      ),
      note: "Let flows finish before the copy, since their jobs hold each other's old names.",
    }));
}

const LARAVEL_KEY = /^(.*queues:)(.+):(?:reserved|delayed|notify)$/;

function laravelQueues(names: readonly string[]): Queue[] {
  const stems = new Map<string, Queue>();
  for (const key of names) {
    const [, prefix, name = ''] = LARAVEL_KEY.exec(key) ?? [];
    if (prefix === undefined) continue;
    const setting = (newName: string): string =>
      `In Laravel, call the queue ${name} '${newName}': in config/queue.php, onQueue() and --queue.`;
    stems.set(prefix + name, namedQueue(prefix, name, setting));
  }
  return [...stems.values()];
}

const ONE_SERVER =
  'It follows no redirect or failover, so give it the address of the primary that has this slot, or leave it on a server of its own.';

/** Stands between a queue's name and a priority. */
const PRIORITY = '\x06\x16';
const BINDING = '_kombu.binding.';
const CELERY_KEYS = [
  `<queue>${literal(PRIORITY)}<priority:int>`,
  ...['unacked', 'unacked_index', 'unacked_mutex', '_kombu.<rest>', 'celeryev.<rest>', '<worker>.pidbox'],
  ...['celery-task-meta-<rest>', 'celery-taskset-meta-<rest>'],
];

/** A worker waits on all its queues at once, and they share `unacked`. So there is one tag for all. */
function celeryQueues(names: readonly string[]): Queue[] {
  if (!names.some((key) => key === 'unacked_index' || key.includes(PRIORITY) || key.startsWith(BINDING))) return [];
  const bound = new Set([
    'celery',
    ...names.flatMap((key) => (key.startsWith(BINDING) ? key.slice(BINDING.length) : [])),
  ]);
  const queues = names
    .flatMap((key) => (key.includes(PRIORITY) || bound.has(key) ? (key.split(PRIORITY)[0] as string) : []))
    .filter((queue) => !/^celeryev\.|\.pidbox$/.test(queue));
  const setting = (tag: string): string =>
    `In Celery, set global_keyprefix to '{${tag}}:' in broker_transport_options and result_backend_transport_options. ${ONE_SERVER}`;
  return [listedQueue('celery', [...[...new Set(queues)].sort().map(literal), ...CELERY_KEYS], setting)];
}

/** Jobs, workers and the list of queues are shared, so there is one tag for all. */
function rqQueues(names: readonly string[]): Queue[] {
  if (!names.some((key) => /^rq:(?:queue|job):/.test(key))) return [];
  const setting = (tag: string): string =>
    `For RQ 3.1, set the environment variable RQ_KEY_PREFIX to {${tag}}, and after the copy delete {${tag}}:queues, which lists the old names. ${ONE_SERVER}`;
  return [{ name: 'rq', fullName: 'rq', rules: (tag) => [['rq:<rest>', `${fixedTag(tag)}:<rest>`]], setting }];
}

/** The queues of each library that the names show. */
export function libraryQueues(names: readonly string[]): Queue[][] {
  return [bullQueues(names), laravelQueues(names), celeryQueues(names), rqQueues(names)];
}

export function isOfSpringSession(name: Name): boolean {
  return typeof name === 'string' && /(^|:)spring:session:sessions:|:sessions:expires:/.test(name);
}

export const SPRING_SESSION = {
  rename:
    'Keep the names: Spring Session renames a session at login, and with spring.data.redis.cluster.nodes, Spring Data Redis does that across slots with DUMP and RESTORE. A fixed tag would put all sessions on one shard.',
  events:
    "Spring Session's indexed repository listens to one node, so most sessions' events are lost, and expired ones stay in its index. Register it with one more RedisMessageListenerContainer for each primary, or use the default repository, which needs no events.",
};
