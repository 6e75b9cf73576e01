/** What the terminal and the page both say about an inspection. */
import type { SlotRange } from '../cluster/layout.js';
import type { Balance, Heat, Inspection, Load } from '../live/inspect/result.js';
import { counted } from './findings-text.js';
import { type Column, type Table, tableOf } from './table.js';
import { formatBytes, formatCount, formatDuration, formatShare } from './units.js';

const SCORE_TITLES: Record<Heat['method'], string> = { lfu: 'LFU counter', hotkeys: 'CPU µs', monitor: 'uses' };

export function describeSource({ source }: Inspection): string {
  return `${source.server === 'valkey' ? 'Valkey' : 'Redis'} ${source.version}, ${source.mode}`;
}

/** `1,000 keys, 80 KB, in 1.2 s.` */
export function describeCoverage({ coverage, keys, bytes, totalKeys, milliseconds }: Inspection): string {
  const of = coverage === 'all' || totalKeys === null ? '' : ` of ${formatCount(totalKeys)}`;
  const lead = { all: '', sample: 'A sample: ', interrupted: 'Interrupted: ' }[coverage];
  return `${lead}${counted(keys, 'key')}${of}${bytes > 0 ? `, ${formatBytes(bytes)}` : ''}, read in ${formatDuration(milliseconds)}.`;
}

export function describeShards({ projected, current }: Inspection): string {
  return projected ? `As it would be on ${counted(current.shards.length, 'shard')}` : 'Shards';
}

export function describeSkew({ skew }: Balance, total: Load): string {
  const memory = total.bytes > 0 ? ` and ${skew.bytes.toFixed(2)}× by memory` : '';
  return `The fullest shard is ${skew.keys.toFixed(2)}× the average by keys${memory}.`;
}

export function formatRanges(ranges: readonly SlotRange[]): string {
  const shown = ranges.slice(0, 2).map(([from, to]) => (from === to ? `${from}` : `${from}-${to}`));
  return shown.join(', ') + (ranges.length > 2 ? `, +${ranges.length - 2}` : '');
}

/** Without those on memory, if the server would not tell it. */
export function loadColumns(total: Load): Column<Load>[] {
  const columns: Column<Load>[] = [
    { title: 'keys', right: true, cell: ({ keys }) => formatCount(keys) },
    { title: 'share', right: true, cell: ({ keys }) => formatShare(keys, total.keys) },
    { title: 'memory', right: true, cell: ({ bytes }) => formatBytes(bytes) },
    { title: 'share', right: true, cell: ({ bytes }) => formatShare(bytes, total.bytes) },
  ];
  return total.bytes > 0 ? columns : columns.slice(0, 2);
}

/** The lists that have any rows. Slots and tags are those under the plan, if there is one. */
export function inspectionTables(inspection: Inspection): Table[] {
  const { current, planned, patterns, bigKeys, heat } = inspection;
  const { shards, largestTags, fullestSlots } = planned ?? current;
  const loads = loadColumns(inspection);
  const when = planned ? ', with the plan' : '';
  const slot: Column<{ slot: number }> = { title: 'slot', right: true, cell: (row) => String(row.slot) };
  const shard: Column<{ shard: number }> = { title: 'shard', cell: (row) => shards[row.shard]?.name ?? 'none' };
  const key: Column<{ key: string }> = { title: 'key', literal: true, cell: (row) => row.key };
  return [
    tableOf('Key patterns', patterns, [{ title: 'pattern', literal: true, cell: (row) => row.pattern }, ...loads]),
    tableOf(`Largest tags${when}`, largestTags, [
      { title: 'tag', literal: true, cell: ({ tag }) => `{${tag}}` },
      slot,
      ...loads,
    ]),
    tableOf(`Fullest slots${when}`, fullestSlots, [{ ...slot, right: false }, shard, ...loads]),
    tableOf('Big keys', bigKeys, [
      key,
      { title: 'type', cell: ({ type }) => type },
      { title: 'size', right: true, cell: ({ bytes }) => (bytes > 0 ? formatBytes(bytes) : '') },
      { title: 'elements', right: true, cell: ({ elements }) => (elements === undefined ? '' : formatCount(elements)) },
    ]),
    tableOf('Most used keys', heat?.keys ?? [], [
      key,
      slot,
      { title: heat ? SCORE_TITLES[heat.method] : '', right: true, cell: ({ score }) => formatCount(score) },
      { title: 'share', right: true, cell: ({ share }) => formatShare(share, 1) },
    ]),
  ].filter(({ rows }) => rows.length > 0);
}
