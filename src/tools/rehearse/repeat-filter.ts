import { hashStep } from '../../base/hash.js';
import type { Name } from '../shared/deployment/walk.js';

const CELLS = 1 << 16;
/** Enough names of one outline for the words among them to be known for ids. */
const FAMILIAR = 255;
const START = 12;
const END = 3;

/**
 * Spares most keys of a long log the search for their pattern. Names that are as long as many earlier ones, and start
 * and end as those do apart from digits, have nothing new to show.
 */
export class RepeatFilter {
  private readonly seen = new Uint8Array(CELLS);

  mayBeNew(name: Name): boolean {
    if (typeof name !== 'string') return true;
    let outline = hashStep(0, name.length);
    for (let at = 0; at < name.length; at = at === START - 1 ? Math.max(START, name.length - END) : at + 1) {
      const code = name.charCodeAt(at);
      if (code > 0x39 || code < 0x30) outline = hashStep(outline, code);
    }
    const cell = outline & (CELLS - 1);
    if (this.seen[cell] === FAMILIAR) return false;
    (this.seen[cell] as number)++;
    return true;
  }
}
