import { printable } from '../../base/display.js';
import { masked } from './secrets/mask.js';

/** Where long work says how far it is. */
export interface Progress {
  /** Cheap enough to call for every batch: `describe` runs only when a line is due. */
  update(describe: () => string): void;
  /** Takes the line off the terminal. Call it before anything else is printed; `update` may follow. */
  clear(): void;
}

export const NO_PROGRESS: Progress = { update() {}, clear() {} };

const ERASE_LINE = '\r\x1b[K';

/** One line that is rewritten on a terminal, and a line every few seconds in a log. Short work prints nothing. */
export function stderrProgress(): Progress {
  const { stderr } = process;
  const period = stderr.isTTY ? 200 : 5000;
  let due = performance.now() + period;
  return {
    update(describe) {
      if (performance.now() < due) return;
      due = performance.now() + period;
      const line = printable(masked(describe()));
      // A line that wraps could not be erased.
      stderr.write(stderr.isTTY ? ERASE_LINE + line.slice(0, (stderr.columns || 80) - 1) : `${line}\n`);
    },
    clear() {
      if (stderr.isTTY) stderr.write(ERASE_LINE);
    },
  };
}
