import type { RenamePlan } from '../../protocol/plan/plan.js';
import { bytesOf, type Item, type Page } from './value/page.js';

/** A byte that may be part of a key's name where it stands in JSON, a list or serialized data. */
const IN_NAME = '[^\\x00-\\x20"\',;<>()\\[\\]\\\\]';
const MOST_TRIED = 16;

/** Looks in values for the names of keys that the plan renames. */
export class Mentions {
  private readonly candidates: RegExp | undefined;

  constructor(private readonly plan: RenamePlan) {
    // A rule with no fixed text would match every value.
    const starts = plan.rules
      .filter(({ from }) => from.glob !== '*')
      .map(({ from }) => Buffer.from(from.prefix).toString('hex').replace(/../g, '\\x$&'));
    const start = [...new Set(starts)].join('|');
    this.candidates =
      starts.length > 0 ? new RegExp(`(?<![\\w:])(?=${IN_NAME})(?:${start})${IN_NAME}{0,512}`, 'g') : undefined;
  }

  areIn(page: Page): boolean {
    const { candidates } = this;
    if (candidates === undefined || page.type === 'stream') return false;
    const items = page.type === 'entries' ? page.entries.flatMap((entry) => entry.items) : page.items;
    return items.some((item) => this.isIn(item, candidates));
  }

  private isIn(item: Item, candidates: RegExp): boolean {
    candidates.lastIndex = 0;
    for (let tried = 0; tried < MOST_TRIED; tried++) {
      const found = candidates.exec(item);
      if (found === null) break;
      if (this.plan.rename(bytesOf(found[0])) !== 'unchanged') return true;
    }
    return false;
  }
}
