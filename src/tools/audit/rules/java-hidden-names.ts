/** Decides calls whose names could not be worked out, in a Java application that has had no reason to give any a tag. */
import { getOrCreate } from '../../../base/maps.js';
import type { SourceFile } from '../files/source-file.js';
import type { Operation } from '../model.js';
import type { Project } from '../project/project.js';
import { keyTexts, sharing, standsForMany, withoutHiddenTags } from '../slots.js';
import { withoutComments } from '../syntax/java-comments.js';
import { apartUnless, type Problem } from './problem.js';
import { isSplittable } from './slot-fixes.js';

/**
 * Braces around a value, or a fixed tag beside a colon. A path's `/{id}`, a log's `{}`, toString's `Order{` or `id={`,
 * and a `{` that more fixed text follows are neither.
 */
const WRITES_TAG =
  /(?<![$#/=]|"[A-Z]\w{0,60}[a-z])\{("\s*\+(?!\s*")|%[sd]\}|\{\}\})|append\(["']:?\{["']\)|(?<![$#/])\{[\w-]+\}:|\w:\{[\w-]+\}|=\s*":?\{";/;
const tagging = new WeakMap<readonly SourceFile[], boolean>();

function writesTag(file: SourceFile): boolean {
  return file.kind === 'java' && WRITES_TAG.test(file.text) && WRITES_TAG.test(withoutComments(file));
}

function isForOneServer(project: Project, file: SourceFile): boolean {
  const has = (name: string): boolean =>
    project.writtenNear(file, `spring.redis.${name}`, `spring.data.redis.${name}`).length > 0;
  const isSingle = has('host') || has('url') || project.factsNear(file, 'standalone-client').length > 0;
  return isSingle && !has('cluster.nodes') && project.factsNear(file, 'cluster-client').length === 0;
}

export function withUntaggedNames(
  problem: Problem,
  { command, keys, open, place }: Operation,
  project: Project,
  sources: readonly SourceFile[],
): Problem {
  if (problem.severity !== 'warning' || open || place.file.kind !== 'java') return problem;
  // A script's list may have one key, unlike a batch such as DEL's, and two values of one name may be equal.
  const counted = keys.filter((key) => isSplittable(command) || !standsForMany(key));
  const areSeveral = keyTexts(counted).length > 1 || counted.some(standsForMany);
  if (!areSeveral || sharing(withoutHiddenTags(counted)) !== 'different' || !isForOneServer(project, place.file))
    return problem;
  if (getOrCreate(tagging, sources, () => sources.some(writesTag))) return problem;
  return apartUnless(problem, 'they have a hash tag, and the code writes none');
}
