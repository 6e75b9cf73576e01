import type { Frame } from '../evaluate/env.js';
import { dependsOn, idOf, variesIn } from '../evaluate/identity.js';
import { piecesOf } from '../evaluate/strings.js';
import type { Item, Value } from '../evaluate/values.js';
import type { Key, Pattern } from '../model.js';

const MAX_FORMS = 8;
const NAMES_A_KEY =
  /^(k|ks|keys?|pattern|namespace|ns|tag|hashTag)$|prefix|(cache|redis|base|full|raw|src|dest|source|target|old|new|other)_?keys?$|^keyList/i;

export function isParameterOf(value: Value, frame: Frame): boolean {
  return dependsOn(value, (hole) => hole.parameterOf === frame);
}

/** The patterns of a key, and whether the function of `frame` leaves the key to its callers. */
export function describeKey({ value, regions }: Item, frame: Frame): { key: Key; open: boolean } {
  const forms: Pattern[] = [];
  let open = false;
  for (let pick = 0, count = 1; pick < Math.min(count, MAX_FORMS); pick++) {
    const { pieces, choices } = piecesOf(value, pick);
    const tagged = pieces.some((piece) => typeof piece === 'string' && piece.includes('{'));
    count = Math.max(count, choices);
    forms.push(
      pieces.map((piece, index) => {
        if (typeof piece === 'string') return piece;
        const opaque = index === 0 || NAMES_A_KEY.test(piece.label);
        open ||= opaque && !tagged && isParameterOf(piece.value, frame);
        return { id: idOf(piece.value), name: piece.label, varies: variesIn(piece.value, regions), opaque };
      }),
    );
  }
  return { key: { forms, arms: regions.filter((region) => region.kind === 'arm') }, open };
}
