/** What to do about keys in several slots, in the language and the driver of the call. */
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { insteadOf } from '../../../protocol/keys/cross-slot.js';
import { listed } from '../../shared/findings-text.js';
import { whereIs } from '../files/source-file.js';
import { type Operation, patternText } from '../model.js';
import type { Versions } from '../project/java-facts.js';
import type { Driver } from '../project/project.js';
import { patternsOf, shareNoId, standsForMany, unknownsOf } from '../slots.js';
import type { Tagging, Tags } from '../tags.js';
import { type Advice, by, type Change, must, type Way, way, withGoals } from './advice.js';
import type { Effect } from './behaviour.js';
import { AWAIT_ALL, hasClusterPipeline } from './call-fixes.js';

const MOST_NAMED = 4;
const MOST_KEYS = 20;
const TEMPORARY = /(?<![a-z])(te?mp(orary)?|new|next|staging|(re)?build(ing)?|swap)(?![a-z])/i;

/** Where no tag could be checked, the reader must do what the audit does for one that it suggests. */
export const BY_OWN_TAG = way(
  'give them that tag',
  ['load', 'names'],
  'one hash tag suits every call on these families of keys',
);

export const SORT_NEEDS =
  'The servers must take BY and GET patterns on a cluster. Redis 7.0 refuses them, even with the tag of the sorted key.';

export function isSplittable(command: string): boolean {
  return command === 'pipeline' || Boolean(lookupCommand(command.replace(/^json\./, ''))?.splitStep);
}

/** A batch over a collection, and any pipeline, is better sent key by key than gathered in one slot. */
export function needsTag({ command, keys }: Operation): boolean {
  return !isSplittable(command) || (command !== 'pipeline' && !keys.some(standsForMany));
}

/** What the code around a call may notice, once the call is several. */
function replyOf({ command, isDiscarded }: Operation, driver: Driver): Change[] {
  if (/^(pipeline|transaction)$/.test(command)) return [driver === 'ioredis' ? 'pairs' : 'result'];
  if (/^(exists|del|unlink|touch)$/.test(command)) return isDiscarded ? [] : ['count'];
  return ['result'];
}

function keyByKey(operation: Operation, driver: Driver, versions: Versions | undefined): Way {
  const reply = replyOf(operation, driver);
  if (operation.command === 'pipeline')
    return way(`start the commands on the client itself, ${AWAIT_ALL}`, ['order', ...reply]);
  if (operation.place.file.kind !== 'java')
    return way(`send one command per key, ${AWAIT_ALL}`, ['atomicity', ...reply]);
  const batched =
    driver === 'jedis' && hasClusterPipeline(versions) ? ", for many keys in JedisCluster's pipelined()" : '';
  return way(`send one command per key${batched}`, ['atomicity', ...reply]);
}

/** The way that leaves the keys in their slots. */
function inSteps(operation: Operation, driver: Driver): Way | undefined {
  const { command } = operation;
  // One that is filled from now on would lack what the others have.
  if (command.startsWith('pf')) return undefined;
  if (command === 'redlock')
    return way('take one lock for each key, always in the same order, and release them all if one fails', []);
  const steps =
    driver === 'slotwise'
      ? 'split it with defineSaga()'
      : command === 'transaction'
        ? 'send the commands one by one, in their order'
        : 'split it into steps of one slot each, with compensation';
  return way(insteadOf(command) ?? steps, ['atomicity', ...replyOf(operation, driver)]);
}

function byTag({ names, gathers, writtenAt }: Tagging, condition?: string): Way {
  const tag = writtenAt ? `the hash tag that they have at ${whereIs(writtenAt)}` : 'one hash tag';
  return way(`give the keys ${tag}: ${listed(names, MOST_KEYS)}`, gathers ? ['load', 'names'] : ['names'], condition);
}

function spelledElsewhere(operation: Operation, tags: Tags): string[] {
  const places = [...new Set(tags.spellingsOf(operation).map(whereIs))];
  return places.length > 0 ? [`The pattern or script at ${listed(places, MOST_NAMED)} must still find them.`] : [];
}

/** Where a tag would suit this call, and can't be shown to suit the rest of the code. */
function whyNoTag(operation: Operation, tags: Tags): string {
  const objection = tags.objectionTo(operation);
  if (!objection) return 'none could be shown to suit them all';
  const { family, place, reason } = objection;
  const call = place === operation.place ? 'this call' : `the call at ${whereIs(place)}`;
  return {
    crosses: `${call} uses ${family} with keys that it would leave in other slots`,
    unseen: `not all the names that ${call} uses could be worked out`,
    spells: `${call} may build ${family} in another way`,
    differs: `${family} can have one, and ${call} needs another`,
  }[reason];
}

/** A key that is filled and then renamed can take the final name as its tag, since a name without one is hashed whole. */
function byFinalName({ command, keys, place }: Operation): Way | undefined {
  const [from, to, ...more] = keys.flatMap(({ forms }) => forms);
  if (!command.startsWith('rename') || place.file.kind === 'java' || !from || !to || more.length > 0) return undefined;
  const [source, target] = [patternText(from), patternText(to)];
  const isPlain = !/[{}]/.test(source + target) && !unknownsOf([...from, ...to]).some(({ opaque }) => opaque);
  if (!isPlain || !TEMPORARY.test(source.replace(target, ''))) return undefined;
  const name = source.includes(target) ? source.replace(target, () => `{${target}}`) : `{${target}}:${source}`;
  return way(
    `name the temporary key ${name} wherever it is used, which leaves ${target} as it is`,
    [],
    'the first key lives only until this call, no other call needs it in the slot of another, and the client adds no prefix',
  );
}

/** For a call that needs one slot. `toScript` is what a transaction takes besides, where the driver has none. */
export function oneSlotFix(operation: Operation, driver: Driver, tags: Tags, toScript = false): Advice {
  const tagging = tags.of(operation);
  const goal = toScript
    ? 'What is to be atomic must become one Lua script, with all its keys in KEYS and in one slot.'
    : 'These keys must share a slot.';
  const scripted = (tag: Way): Way =>
    toScript ? { ...tag, action: `${tag.action}, and write the script`, changes: [...tag.changes, 'script'] } : tag;
  const swap = !tags.objectionTo(operation) && byFinalName(operation);
  if (swap) return must(goal, swap, tagging && byTag(tagging));
  if (tagging) {
    const apart = operation.command === 'transaction' && tagging.gathers && inSteps(operation, driver);
    return withGoals(must(goal, scripted(byTag(tagging)), apart), spelledElsewhere(operation, tags));
  }
  const hasEmpty = patternsOf(operation).some((form) => form.every((part) => part === ''));
  const onlyDeletes = operation.onlyDeletes && operation.place.file.kind !== 'java';
  const ways = [
    scripted(BY_OWN_TAG),
    onlyDeletes ? keyByKey(operation, driver, undefined) : inSteps(operation, driver),
  ];
  const lead = onlyDeletes ? 'It only deletes, so its keys must share a slot only if they must go at once.' : goal;
  return withGoals(must(lead, ...(onlyDeletes || shareNoId(operation.keys) ? ways.toReversed() : ways)), [
    ...(hasEmpty ? ['An empty name is a key too, in slot 0.'] : []),
    `No tag is suggested, since ${whyNoTag(operation, tags)}.`,
  ]);
}

export function slotFix(
  operation: Operation,
  driver: Driver,
  versions: Versions | undefined,
  tags: Tags,
  effect: Effect,
): Advice {
  if (!isSplittable(operation.command))
    return withGoals(oneSlotFix(operation, driver, tags), operation.command === 'sort_ro' ? [SORT_NEEDS] : []);
  const tagging = tags.of(operation);
  const tag = tagging && byTag(tagging, 'it must be atomic');
  const advice =
    effect === 'split'
      ? must('Nothing may rely on this call being atomic, and it should have at most a few hundred keys.', tag)
      : by(keyByKey(operation, driver, versions), tag);
  return withGoals(advice, spelledElsewhere(operation, tags));
}
