import { displayKey } from '../../base/display.js';
import { counted, formatFindings } from '../shared/findings-text.js';
import { formatCount, formatShare } from '../shared/units.js';
import type { Placement, Spread } from './survey.js';

/** One form of the result, in pieces, so that it can be written while keys are still coming in. */
export interface SlotOutput {
  readonly start: string;
  readonly between: string;
  key(placement: Placement): string;
  end(spread: Spread): string;
}

const BAR_WIDTH = 40;

function row(slot: string | number, shard: string | number, tag: string, key: string): string {
  return `${String(slot).padStart(5)}  ${String(shard).padStart(5)}  ${tag.padEnd(12)}  ${key}`;
}

function formatSpread({ total, slots, shards }: Spread): string {
  const together = total > 1 && slots === 1 ? ', so one command, transaction or script can use them together' : '';
  const lines = shards.map(({ shard, from, to, keys }) => {
    const share = formatShare(keys, total);
    const bar = '#'.repeat(Math.round((keys / total) * BAR_WIDTH));
    const count = formatCount(keys).padStart(formatCount(total).length);
    return `  shard ${String(shard).padEnd(3)} slots ${`${from}-${to}`.padEnd(11)}  ${count}  ${share.padStart(6)}  ${bar}`.trimEnd();
  });
  return [`${counted(total, 'key')} in ${counted(slots, 'slot')}${together}.`, ...lines].join('\n');
}

export const SLOT_OUTPUTS: Record<'text' | 'json', SlotOutput> = {
  text: {
    start: `${row('slot', 'shard', 'tag', 'key')}\n`,
    between: '\n',
    key: ({ key, slot, tag, shard }) =>
      row(slot, shard, tag === null ? '(none)' : `{${displayKey(tag)}}`, displayKey(key)),
    end: (spread) =>
      `\n\n${formatSpread(spread)}\n${spread.findings.length > 0 ? `\n${formatFindings(spread.findings)}\n` : ''}`,
  },
  json: {
    start: '{"keys":[\n',
    between: ',\n',
    key: (placement) => JSON.stringify(placement),
    end: (spread) => `\n],${JSON.stringify(spread).slice(1)}\n`,
  },
};
