import type { Name } from '../shared/deployment/walk.js';
import type { PatternFinder } from '../shared/key-patterns.js';

type Segmented = { readonly name: Name; readonly segments: ReturnType<PatternFinder['segmentsOf']> };

/** A word that all keys of an operation have. */
interface SharedWord {
  readonly word: string;
  /** Equal for operations that differ in nothing but this word and their ids. */
  readonly frame: string;
  readonly places: readonly (readonly [key: Name, segment: number])[];
  /** How much more it takes for the word to count as an id. */
  readonly needs: 'nothing' | 'another word' | 'an id in its place';
}

/** A key with a star for each id, and for the segment `masked`. */
function outlineOf({ segments }: Segmented, masked = -1): string[] {
  return segments.map(({ text, isId }, i) => (isId || i === masked ? '*' : text));
}

function frameOf(outlines: readonly string[][]): string {
  return [...new Set(outlines.map(String))].sort().join(' ');
}

function sharedWords(keys: readonly Segmented[]): SharedWord[] {
  const candidates = (keys[0]?.segments ?? []).flatMap(({ text: word }) => {
    const found = keys.map((key) => ({ key, at: key.segments.findLastIndex(({ text }) => text === word) }));
    if (word === '' || found.some(({ at }) => at < 0)) return [];
    return [{ word, found, ids: found.filter(({ key, at }) => key.segments[at]?.isId).length }];
  });
  const sharesId = candidates.some(({ ids }) => ids === keys.length);
  const noIds = keys.every(({ segments }) => segments.every(({ isId }) => !isId));
  return candidates.flatMap(({ word, found, ids }): SharedWord[] => {
    const outlines = found.map(({ key, at }) => outlineOf(key, at));
    if (ids === keys.length || new Set(outlines.map(String)).size < 2) return [];
    const differBefore = new Set(found.map(({ at }, i) => String(outlines[i]?.slice(0, at)))).size > 1;
    // The "stock" of app:stock:1 and app:stock:count is shared too, but it names their family.
    const doubtful = sharesId || !(differBefore || noIds);
    const needs = doubtful ? 'an id in its place' : ids > 0 || (differBefore && noIds) ? 'nothing' : 'another word';
    return [{ word, frame: frameOf(outlines), places: found.map(({ key, at }) => [key.name, at]), needs }];
  });
}

/** A few users' names are too few to be known for ids by their number, but keys that are used together give them away. */
export function learnWordIds(operations: readonly (readonly Name[])[], patterns: PatternFinder): void {
  const segmented = operations.map((names) => names.map((name) => ({ name, segments: patterns.segmentsOf(name) })));
  const framesWithIds = new Set(segmented.map((keys) => frameOf(keys.map((key) => outlineOf(key)))));
  const shared = segmented.flatMap(sharedWords);
  const lastWords = new Map(shared.map(({ frame, word }) => [frame, word]));
  const varying = new Set(shared.filter(({ frame, word }) => lastWords.get(frame) !== word).map(({ frame }) => frame));
  for (const { frame, places, needs } of shared) {
    const isId = needs === 'nothing' || framesWithIds.has(frame) || (needs === 'another word' && varying.has(frame));
    if (isId) for (const [key, segment] of places) patterns.learnId(key, segment);
  }
}
