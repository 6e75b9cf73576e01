/** The rules for hash tags that the code has, and that don't do what they were written for. */

import { type Span, whereIs } from '../files/source-file.js';
import { type Operation, type Pattern, patternText } from '../model.js';
import type { Project } from '../project/project.js';
import { familyOf, hasTag, isMultiKey, sharing, tagIn, unknownsOf } from '../slots.js';
import { takesFewValues } from '../tags.js';
import { by, must, way } from './advice.js';
import { acrossSlots } from './behaviour.js';
import { concernsEveryNode } from './commands.js';
import { type Issue, type Problem, warning } from './problem.js';
import type { Scripts } from './scripts.js';
import { BY_OWN_TAG } from './slot-fixes.js';

export const WITHOUT_BRACES = by(way('take the braces out', ['slots', 'names']));

const tagText = (pattern: Pattern): string => patternText(tagIn(pattern) ?? []);

/** For each tag, a call that would fail or go wrong without it. */
function callsThatNeedTags(operations: readonly Operation[], project: Project, scripts: Scripts): Map<string, Span> {
  const needing = operations.filter((operation) => {
    const { kind, keys, command, api, place } = operation;
    const driver = project.driverOf(api, place.file);
    if (scripts.buildsKeys(operation) || (driver === 'jedis' && concernsEveryNode(command))) return true;
    if (kind === 'queue' || kind === 'loop' || !isMultiKey(keys) || sharing(keys) !== 'same') return false;
    return /^(fails|lossy)$/.test(acrossSlots(driver, command).effect);
  });
  return new Map(
    needing.flatMap(({ keys, place }) => keys.flatMap(({ forms }) => forms).map((form) => [tagText(form), place])),
  );
}

function tagProblem(pattern: Pattern, neededAt: Span | undefined): Problem | undefined {
  const [tag, text] = [tagIn(pattern), patternText(pattern)];
  if (tag?.length === 0) {
    const message = `The hash tag of ${text} is empty, so the whole key is hashed and later braces do not count.`;
    return warning(
      'empty-hash-tag',
      message,
      must('Keys that are used together must have the same text in their first braces.', BY_OWN_TAG),
    );
  }
  const areMany = pattern.some(
    (part, at) => typeof part === 'object' && (at > 0 || !part.opaque) && !takesFewValues(part),
  );
  if (!tag || unknownsOf(tag).length > 0 || !areMany) return undefined;
  const message = `Every key of the form ${text} has the tag {${patternText(tag)}}, so they are all in one slot, on one node.`;
  const fix = neededAt
    ? must(
        `The call at ${whereIs(neededAt)} relies on that, so one node must hold and serve them all while that call stays.`,
      )
    : WITHOUT_BRACES;
  return { ...warning('constant-hash-tag', message, fix), habit: neededAt ? undefined : 'keys' };
}

/** A tagged prefix is reported where it is set, and a key's tag once in each file. */
export function writtenTagIssues(operations: readonly Operation[], project: Project, scripts: Scripts): Issue[] {
  const needs = callsThatNeedTags(operations, project, scripts);
  const issues = new Map<string, Issue>();
  for (const { kind, command, keys, place } of operations) {
    if ((kind !== 'command' && kind !== 'script') || concernsEveryNode(command)) continue;
    for (const pattern of keys.flatMap(({ forms }) => forms)) {
      const problem = tagProblem(pattern, needs.get(tagText(pattern)));
      if (!problem) continue;
      const [key, id] = [patternText(pattern), `${place.file.path} ${patternText(pattern, () => '')}`];
      const isPrefixed = project
        .factsNear(place.file, 'key-prefix')
        .some(({ detail = '' }) => hasTag([detail]) && key.startsWith(detail));
      if (!issues.has(id) && !isPrefixed)
        issues.set(id, { ...problem, place, keys: [key], cause: tagText(pattern) || familyOf(pattern) });
    }
  }
  return [...issues.values()];
}
