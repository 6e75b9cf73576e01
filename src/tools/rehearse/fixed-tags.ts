/** Finds the keys that need a fixed tag, because fixed keys and per-item keys work together, as a queue's do. */
import { groupBy } from '../../base/maps.js';
import { RenamePlan } from '../../protocol/plan/plan.js';
import type { RenameRule } from '../../protocol/plan/rule.js';
import type { Name } from '../shared/deployment/walk.js';
import { Segments } from '../shared/key-segments.js';
import { libraryQueues, listedQueue, namedQueue, prefixedQueue, type Queue } from './libraries.js';
import { checkedRule, literal, withoutTwins } from './proposed-rule.js';
import type { Tally } from './tally.js';

export interface FixedTag {
  readonly tag: string;
  readonly rules: readonly RenameRule[];
  readonly setting: string;
}

const QUEUE_WORD = /(?<![a-z])(?:queue|job|task)s?(?![a-z])/i;
const STATE_WORD = /(?<![a-z])(?:wait(?:ing)?|pending|processing|delayed|reserved|scheduled|stalled|retry)(?![a-z])/i;

/** Each is compared with all known names. */
const MOST_LAYOUTS = 200;

const segments = new Segments();

/** By its looks alone: a queue has so many fixed keys that the patterns take their last words for ids. */
function hasId(text: string): boolean {
  return text.split(':').some((piece) => segments.cut(`:${piece}`).ids !== 0);
}

/** How the keys of one operation are related. */
export interface Layout {
  /** The pieces between colons that they all start with, up to the first id. */
  readonly stem: readonly string[];
  /** The keys without an id. */
  readonly fixed: readonly string[];
  /** For the others, what stands between the stem and the id. */
  readonly families: ReadonlySet<string>;
}

function familyOf(name: string, depth: number): string {
  const rest = name.split(':').slice(depth);
  return rest.slice(0, rest.findIndex(hasId)).join(':');
}

export function layoutOf(names: readonly string[]): Layout {
  const split = names.map((name) => name.split(':'));
  const [first = []] = split;
  const end = first.findIndex((piece, i) => piece === '' || hasId(piece) || split.some((other) => other[i] !== piece));
  const stem = end < 0 ? first : first.slice(0, end);
  const families = new Set(names.filter(hasId).map((name) => familyOf(name, stem.length)));
  return { stem, fixed: names.filter((name) => !hasId(name)), families };
}

function queueAt(stem: readonly string[], isKey: boolean): Queue {
  const [prefix, name] = [stem.slice(0, -1).join(':'), stem.at(-1) as string];
  if (prefix !== '' && !isKey) {
    const setting = (tag: string): string => `Have the application use the prefix {${tag}} for ${name}, not ${prefix}.`;
    return prefixedQueue(prefix, name, setting);
  }
  const queue = namedQueue(prefix && `${prefix}:`, name, (now) => `Have the application write ${now} for ${name}.`);
  return isKey ? queue : { ...queue, rules: (tag) => queue.rules(tag).slice(1) };
}

/** The queues so far, and which of them have to share a tag. */
class Queues {
  private readonly ofRule = new Map<RenameRule, Queue>();
  private readonly leaders = new Map<Queue, Queue>();
  private plan: RenamePlan | undefined;

  /** Nothing is added if one of its rules can't be written. */
  add(queue: Queue): void {
    const rules = queue.rules(queue.name).map((sides) => checkedRule(...sides));
    if (!rules.every((rule) => rule !== undefined)) return;
    for (const rule of rules) this.ofRule.set(rule, queue);
    this.plan = undefined;
  }

  of(name: string): Queue | undefined {
    this.plan ??= new RenamePlan(withoutTwins([...this.ofRule.keys()]));
    // A bare prefix in KEYS belongs to its queue too.
    const match = this.plan.match(name) ?? this.plan.match(`${name}0`);
    const isOwn = typeof match === 'object' && (name.endsWith(':') || this.plan.match(name) !== undefined);
    return isOwn ? this.ofRule.get(match.rule) : undefined;
  }

  join(names: readonly string[]): void {
    const queues = names.map((name) => this.of(name));
    if (!queues.every((queue) => queue !== undefined)) return;
    const [leader, ...others] = [...new Set(queues.map((queue) => this.leaderOf(queue)))].sort(byName);
    for (const other of others) this.leaders.set(other, leader as Queue);
  }

  tags(): FixedTag[] {
    const sharing = groupBy([...new Set(this.ofRule.values())].sort(byName), (queue) => this.leaderOf(queue));
    const taken = new Set<string>();
    return Array.from(sharing, ([{ name, fullName }, queues]) => {
      const tag = taken.has(name) ? fullName : name;
      taken.add(tag);
      const rules = queues.flatMap((queue) => queue.rules(tag).flatMap((sides) => checkedRule(...sides) ?? []));
      const sentences = [...queues.map((queue) => queue.setting(tag)), ...queues.flatMap(({ note }) => note ?? [])];
      return { tag, rules, setting: [...new Set(sentences)].join(' ') };
    });
  }

  private leaderOf(queue: Queue): Queue {
    const leader = this.leaders.get(queue);
    return leader === undefined ? queue : this.leaderOf(leader);
  }
}

function byName(a: Queue, b: Queue): number {
  return a.fullName.localeCompare(b.fullName);
}

/** The queue that the keys of an operation are, unless a tag on their stem would catch more of the application. */
function queueOf(layout: Layout, names: readonly string[], tally: Tally, shards: number): Queue | undefined {
  const { stem, fixed, families } = layout;
  const start = `${stem.join(':')}:`;
  const [family] = families;
  const says = (word: RegExp): boolean => [...fixed, ...families].some((name) => word.test(name));
  const isQueue = says(QUEUE_WORD) || (!family && says(STATE_WORD));
  // Among many users' names, that of one user is no queue's.
  const holdsId = (name: string, pieces: number): boolean =>
    tally.patterns.segmentsOf(name).some(({ isId }, i) => isId && i < pieces);
  if (fixed.length === 0 || families.size > 1 || holdsId(fixed[0] as string, stem.length)) return undefined;
  const below = names.filter((name) => name.startsWith(start) && hasId(name));
  const hasOthers = below.some((name) => ![family, ''].includes(familyOf(name, stem.length)));
  const isKey = names.includes(stem.join(':'));
  if (family === undefined) {
    if (!isQueue) return undefined;
    if ((stem.length > 1 && !hasOthers) || (isKey && below.length === 0)) return queueAt(stem, isKey);
    if (fixed.some((name) => holdsId(name, Number.POSITIVE_INFINITY))) return undefined;
    const [first = ''] = fixed.toSorted();
    return listedQueue(first, fixed.map(literal), (tag) => `Have the application put {${tag}}: before these names.`);
  }
  if (stem.length === 0 || (hasOthers && (stem.length === 1 || !isQueue))) return undefined;
  const fitsShard = (): boolean => tally.sample.shareOf(({ name }) => String(name).startsWith(start)) <= 1 / shards;
  return isQueue || (family === '' && stem.length > 1 && fitsShard()) ? queueAt(stem, isKey) : undefined;
}

/** `operations` are the keys of calls that have to be atomic, and `known` all keys that are known. */
export function findFixedTags(
  operations: readonly (readonly Name[])[],
  known: readonly Name[],
  tally: Tally,
  shards: number,
): FixedTag[] {
  const isOpen = (name: Name): name is string =>
    typeof name === 'string' && !/[{}]/.test(name) && !tally.plan.match(name) && !tally.plan.movedPrefix(name);
  const calls = operations.filter((call): call is string[] => call.length > 1 && call.every(isOpen));
  if (calls.length === 0) return [];
  const names = known.filter(isOpen);
  const queues = new Queues();
  for (const library of libraryQueues(names)) {
    const own = new Queues();
    for (const queue of library) own.add(queue);
    if (calls.some((call) => call.every((name) => own.of(name)))) for (const queue of library) queues.add(queue);
  }
  const layouts = new Map<string, { readonly call: string[]; readonly layout: Layout }>();
  for (const call of calls.filter((call) => !call.some((name) => queues.of(name)))) {
    const layout = layoutOf(call);
    if (layout.fixed.length > 0) layouts.set(String([layout.fixed, [...layout.families]]), { call, layout });
  }
  // The longest stems come first, so that a call on two queues joins them, and claims nothing beside them.
  const ordered = [...layouts.values()]
    .slice(0, MOST_LAYOUTS)
    .sort((a, b) => b.layout.stem.length - a.layout.stem.length);
  for (const { call, layout } of ordered) {
    const queue = call.every((name) => queues.of(name)) ? undefined : queueOf(layout, names, tally, shards);
    if (queue !== undefined) queues.add(queue);
  }
  for (const call of calls) queues.join(call);
  return queues.tags();
}
