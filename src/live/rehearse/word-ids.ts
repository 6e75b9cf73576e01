import type { KeyShapes } from '../key-shapes.js';
import type { Name } from './used-key.js';

/** A word that all keys of an operation have. */
interface SharedWord {
  readonly word: string;
  /** Equal for operations that differ in nothing but this word and their ids. */
  readonly frame: string;
  readonly places: readonly (readonly [key: Name, segment: number])[];
  /** It needs no second word in its place to count as an id. */
  readonly evident: boolean;
}

function sharedWords(names: readonly Name[], shapes: KeyShapes): SharedWord[] {
  const keys = names.map((name) => ({ name, segments: shapes.segmentsOf(name) }));
  const shared: SharedWord[] = [];
  for (const { text: word } of keys[0]?.segments ?? []) {
    const found = keys.map(({ name, segments }) => {
      const at = segments.findLastIndex(({ text }) => text === word);
      const outline = segments.map(({ text, isId }, i) => (isId || i === at ? '*' : text));
      return { name, at, isId: segments[at]?.isId, before: outline.slice(0, at).join(), outline: outline.join() };
    });
    if (word === '' || found.some(({ at }) => at < 0)) continue;
    if (found.every(({ isId }) => isId)) return [];
    const outlines = new Set(found.map(({ outline }) => outline));
    const differBefore = new Set(found.map(({ before }) => before)).size > 1;
    const noOtherIds = keys.every(({ segments }) => segments.every(({ isId }) => !isId));
    // The "stock" of app:stock:1 and app:stock:2 is shared too, but it names their family.
    if (outlines.size < 2 || !(differBefore || noOtherIds)) continue;
    shared.push({
      word,
      frame: [...outlines].sort().join(' '),
      places: found.map(({ name, at }) => [name, at]),
      evident: found.some(({ isId }) => isId) || (differBefore && noOtherIds),
    });
  }
  return shared;
}

/** A few users' names are too few to be known for ids by their number, but keys that are used together give them away. */
export function learnWordIds(operations: readonly (readonly Name[])[], shapes: KeyShapes): void {
  const shared = operations.flatMap((names) => sharedWords(names, shapes));
  const firstWords = new Map<string, string>();
  const varying = new Set<string>();
  for (const { frame, word } of shared) {
    if (!firstWords.has(frame)) firstWords.set(frame, word);
    if (firstWords.get(frame) !== word) varying.add(frame);
  }
  for (const { frame, places, evident } of shared) {
    if (evident || varying.has(frame)) for (const [key, segment] of places) shapes.learnId(key, segment);
  }
}
