import { getOrCreate, groupBy } from '../../../base/maps.js';
import { listed } from '../../shared/findings-text.js';
import { type SourceFile, type Span, spanId, spanOfText, whereIs } from '../files/source-file.js';
import { type Operation, type Pattern, patternText } from '../model.js';
import type { Project } from '../project/project.js';
import { familyOf, hasTag, keyTexts, patternsOf, sharing, tagIn, unknownsOf } from '../slots.js';
import { type Advice, must, type Way, way, withGoals } from './advice.js';
import { error, type Issue, note, type Problem, warning } from './problem.js';

const FLOWS = 'flows';
const IMPORTS_QUEUES = /['"](@nestjs\/)?bull(mq)?['"]/;
const TAGGED_PREFIX = /\bprefix: *['"][^'"{]*\{[^'"}]+\}/;
const NAMES_PARENT = /\bparent:\s*\{[^{}]*\bqueue\b/;
/** Fewer queues than these often end up on one node anyway. */
const SEVERAL = 3;
const MOST_READERS = 12;
/** Stands for any queue's name. */
const ANY = '<any>';

/** A queue with another prefix is another queue, without the jobs and schedules of this one. */
function retagged(change: Way): Advice {
  return must(
    'All users of a queue must take the same new prefix at once, and its stored jobs and schedules must be finished first, or renamed by a plan.',
    change,
  );
}

function nameOf({ keys }: Operation, form: Pattern): string {
  const { queueName, queuePrefix } = keys.find(({ forms }) => forms.includes(form)) ?? {};
  const key = patternText(form);
  const hasPrefix = queuePrefix !== undefined && key.startsWith(`${queuePrefix}:`);
  return queueName ?? (hasPrefix ? key.slice(queuePrefix.length + 1) : key.replace(/^.*:/, ''));
}

function namesOf(operation: Operation): string[] {
  return patternsOf(operation).map((form) => nameOf(operation, form));
}

/** What stays before the tag. A prefix other than the default may set environments apart. */
function keptPrefix(operation: Operation, form: Pattern): string {
  const [key, own] = [patternText(form), nameOf(operation, form)];
  const prefix = key.endsWith(`:${own}`) ? key.slice(0, key.length - own.length) : key.replace(/[^:]*$/, '');
  return prefix === 'bull:' && !operation.keys.some(({ hasSetPrefix }) => hasSetPrefix) ? '' : prefix;
}

/** The names of the queues whose jobs may have a parent or a child in another. */
export function linkedQueues(queues: readonly Operation[], sources: readonly SourceFile[]): string[] {
  if (queueFiles(sources).some(({ text }) => NAMES_PARENT.test(text))) return [ANY];
  return queues.filter(({ command }) => command === 'flow').flatMap(namesOf);
}

/** Queues that are `linked` share a tag, and any other has its name. */
export function queueTag(operation: Operation, form: Pattern, linked: readonly string[]): string {
  const own = nameOf(operation, form);
  const isAny = operation.through.length > 0 || own.includes('<');
  return linked.some((name) => isAny || name === own || name.includes('<')) ? FLOWS : own;
}

/** The line of a plan that gives a queue's keys the names that the fix does. */
export function queueRule(operation: Operation, form: Pattern, tag: string): string {
  const old = patternText(form);
  const kept = keptPrefix(operation, form);
  return `${old}:<rest>=${kept}{"${tag}"}:${old.slice(kept.length || 'bull:'.length)}:<rest>`;
}

/** The tag with its braces. Undefined if it is each queue's name, and this place makes several, or an unknown one. */
function tagFor(operation: Operation, queues: readonly Operation[], linked: readonly string[]): string | undefined {
  const { through, place } = operation;
  const tag = queueTag(operation, patternsOf(operation)[0] ?? [], linked);
  const names = new Set(queues.filter((each) => spanId(each.place) === spanId(place)).flatMap(namesOf));
  return tag !== FLOWS && (through.length > 0 || tag.includes('<') || names.size > 1) ? undefined : `{${tag}}`;
}

/** What stays before the tag. Undefined unless the code spells it out, since a setting's default is not its only value. */
function spelledPrefix(operation: Operation, project: Project): string | undefined {
  const prefixed = withRootPrefix(operation, project);
  const [prefix, ...others] = new Set(patternsOf(prefixed).map((form) => keptPrefix(prefixed, form)));
  const isSet = prefixed.keys.some(({ hasSetPrefix }) => hasSetPrefix);
  return isSet || others.length > 0 || prefix?.includes('<') ? undefined : prefix;
}

function prefixChange(tag: string | undefined, prefix: string | undefined): string {
  if (tag && prefix !== undefined) return `set prefix: '${prefix}${tag}'`;
  const added = tag ?? "the queue's name in braces";
  const alone = `make ${added} the prefix`;
  return prefix === '' ? alone : `add a colon and ${added} to any prefix that it is given now, or else ${alone}`;
}

/** Whether all the queues whose names are known have tags, and there are some. */
function areTagged(queues: readonly Operation[]): boolean {
  const named = queues.flatMap((queue) => patternsOf(queue).filter((form) => !nameOf(queue, form).includes('<')));
  return named.length > 0 && named.every(hasTag);
}

const importers = new WeakMap<readonly SourceFile[], SourceFile[]>();

/** The files that use a queue library. */
function queueFiles(sources: readonly SourceFile[]): SourceFile[] {
  return getOrCreate(importers, sources, () => sources.filter(({ text }) => IMPORTS_QUEUES.test(text)));
}

/** A prefix with a tag among the options in a file that uses a queue library. */
function taggedPrefixIn(sources: readonly SourceFile[]): Span | undefined {
  for (const file of queueFiles(sources)) {
    const option = TAGGED_PREFIX.exec(file.text)?.[0];
    if (option) return spanOfText(file, option);
  }
  return undefined;
}

/** Nest's queues take the prefix of the root module unless they have their own. */
function inheritedPrefixes({ keys, command, method, place }: Operation, project: Project): string[] {
  const isOfNest = method.startsWith('register') || (command === 'flow' && keyTexts(keys)[0]?.startsWith('<'));
  return isOfNest ? project.factsNear(place.file, 'queue-prefix').map(({ detail = '' }) => detail) : [];
}

/** A Nest queue with the names that its keys have, where those come from the root module. */
export function withRootPrefix(operation: Operation, project: Project): Operation {
  const [root, ...others] = new Set(inheritedPrefixes(operation, project));
  const hasSetPrefix = project.factsNear(operation.place.file, 'set-queue-prefix').length > 0;
  if (root === undefined || (root === 'bull' && others.length === 0 && !hasSetPrefix)) return operation;
  const isKnown = others.length === 0 && !root.includes('…');
  const unknown = { id: 'prefix', name: 'prefix', varies: false, opaque: true };
  const prefixed = ([start, ...rest]: Pattern): Pattern => {
    if (typeof start !== 'string' || !start.startsWith('bull:')) return start === undefined ? [] : [start, ...rest];
    const tail = start.slice('bull'.length);
    return isKnown ? [root + tail, ...rest] : [unknown, tail, ...rest];
  };
  return {
    ...operation,
    keys: operation.keys.map((key) => ({ ...key, hasSetPrefix, forms: key.forms.map(prefixed) })),
  };
}

/** Several queues with one constant tag. Those of a flow need that, and it is not known which a flow may take. */
export function sharedTagIssues(
  queues: readonly Operation[],
  project: Project,
  sources: readonly SourceFile[],
): Issue[] {
  const tagged = queues.flatMap((queue) =>
    patternsOf(queue).flatMap((form) => {
      const tag = tagIn(form) ?? tagIn(inheritedPrefixes(queue, project).slice(0, 1)) ?? [];
      const text = patternText(tag);
      const isConstant = text !== '' && unknownsOf(tag).length === 0 && !text.includes('…');
      return isConstant ? { tag: text, name: nameOf(queue, form), place: queue.place } : [];
    }),
  );
  if (tagged.length === 0 || sources.some(({ text }) => text.includes('FlowProducer'))) return [];
  return [...groupBy(tagged, ({ tag }) => tag)].flatMap(([tag, members]) => {
    const { size } = new Set(members.map(({ name }) => name));
    const message = `${size} queues have the tag {${tag}}, so all their jobs are in one slot, on one node.`;
    const fix = retagged(
      way(
        'give each queue a tag of its own',
        [],
        "one node can't hold and serve them all, and no job has its parent in another queue",
      ),
    );
    const problem = { ...warning('constant-hash-tag', message, fix), cause: `queues ${tag}` };
    return size < SEVERAL ? [] : members.map(({ place }) => ({ ...problem, place }));
  });
}

/** Whether another way through the code gives the same name, with a tag. */
function hasTaggedTwin(form: Pattern, forms: readonly Pattern[]): boolean {
  return forms.some((other) => hasTag(other) && familyOf(other) === familyOf(form));
}

interface QueueContext {
  /** The calls whose keys start as the queue's do. */
  readonly readers: readonly Operation[];
  readonly linked: readonly string[];
  /** The application has no tags, and only clients for one server. */
  readonly isUnprepared: boolean;
}

/** `queues` are all that the application has, since those of a flow can't each have a tag of their own. */
export function queueProblem(
  operation: Operation,
  queues: readonly Operation[],
  project: Project,
  sources: readonly SourceFile[],
  { readers, linked, isUnprepared }: QueueContext,
): Problem | undefined {
  const { keys, command, place } = operation;
  const inherited = inheritedPrefixes(operation, project);
  if (inherited.some((prefix) => hasTag([prefix])) && keyTexts(keys).every((key) => /^(bull|<prefix>):/.test(key)))
    return undefined;
  const untagged = patternsOf(operation).filter((form) => !hasTag(form));
  if (untagged.length === 0) {
    const shared = command === 'flow' ? sharing(keys) : 'same';
    if (shared === 'same') return undefined;
    const message = 'The queues of this flow have different hash tags, so adding it fails with CROSSSLOT.';
    const fix = retagged(way('give the flow producer and all its queues one prefix, with one tag', ['load']));
    return (shared === 'different' ? error : warning)('untagged-queue', message, fix);
  }
  if (
    command !== 'flow' &&
    inherited.length === 0 &&
    keys.some(({ forms }) => untagged.every((form) => hasTaggedTwin(form, forms)))
  ) {
    const message =
      'The code gives this queue a hash tag only under a condition. Without one its scripts fail with CROSSSLOT.';
    const fix = retagged(way('make that condition hold on the cluster', []));
    return {
      ...error('untagged-queue', message, fix),
      cause: `switch ${keys.flatMap(({ chosenBy = [] }) => chosenBy)}`,
    };
  }
  const isCertain =
    untagged.some((form) => unknownsOf(form).length === 0) && !inherited.some((prefix) => prefix.includes('…'));
  if (!isCertain && !operation.open && areTagged(queues)) {
    const message = "This queue's name could not be worked out. The application's other queues have hash tags.";
    return note('untagged-queue', message, 'Check that its name or its prefix has one too.');
  }
  const tagged = untagged.every(([start]) => typeof start !== 'string') && taggedPrefixIn(sources);
  if (tagged) {
    const message = `This queue's prefix could not be worked out. The one at ${whereIs(tagged)} has a hash tag.`;
    return note('untagged-queue', message, 'Check that the queue gets that one, or another with a tag.');
  }
  const tag = tagFor(operation, queues, linked);
  const isShared = tag === `{${FLOWS}}`;
  const users = isShared ? 'all flow producers, linked queues, and their' : 'the queue, and its';
  const action = `for ${users} workers and event listeners, ${prefixChange(tag, spelledPrefix(operation, project))}`;
  const calls = [...new Set(readers.map((reader) => whereIs(reader.place)))];
  const fix = withGoals(
    retagged(way(action, isShared ? ['load'] : [])),
    calls.length > 0 ? [`Its keys may be named at ${listed(calls, MOST_READERS)}, and must still be found there.`] : [],
  );
  const hasNoTags = isUnprepared && !queueFiles(sources).some(({ text }) => /['"`][\w:-]*\{[\w$]/.test(text));
  const message = isCertain
    ? 'Neither the prefix nor the name of this queue has a hash tag, so its scripts fail with CROSSSLOT.'
    : "This queue's prefix and name can't be shown to have a hash tag. Without one its scripts fail with CROSSSLOT.";
  const isNamed = untagged.every((form) => !nameOf(operation, form).includes('<'));
  const cause = isShared ? FLOWS : `${isNamed ? '' : place.file.path} ${keyTexts(keys)}`;
  return { ...(isCertain || hasNoTags ? error : warning)('untagged-queue', message, fix), cause };
}
