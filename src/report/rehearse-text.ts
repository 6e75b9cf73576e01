import colors from 'picocolors';
import { printable } from '../keys/display.js';
import type { Rehearsal, TrafficLoad } from '../live/rehearse/result.js';
import { counted, formatFindings } from './findings-text.js';
import { type Column, formatBar, formatTable } from './table.js';
import { formatBytes, formatCount, formatDuration, formatShare } from './units.js';

const ROWS = 5;

function section(title: string, body: string): string {
  return `${colors.bold(title)}\n${body}`;
}

function summary({ source, milliseconds, totals, monitor }: Rehearsal): string {
  const seen =
    `${source}: ${counted(totals.commands, 'command')} in ${formatDuration(milliseconds)}, with ` +
    `${counted(totals.transactions, 'transaction')} and ${counted(totals.scripts, 'script call')}.`;
  if (monitor === undefined) return seen;
  const held =
    monitor.peakBuffer === null ? 'would not say how much it held' : `held at most ${formatBytes(monitor.peakBuffer)}`;
  return `${seen}\nMONITOR cost the server ${formatBytes(monitor.bytes)} to format and send; it ${held} in its buffer.`;
}

function loadSections(load: TrafficLoad, planned: boolean): string[] {
  if (load.uses === 0) return [];
  const uses: Column<{ uses: number }>[] = [
    { title: 'uses', right: true, cell: (row) => formatCount(row.uses) },
    { title: 'share', right: true, cell: (row) => formatShare(row.uses, load.uses) },
  ];
  const slot: Column<{ slot: number }> = { title: 'slot', right: true, cell: (row) => String(row.slot) };
  const shard: Column<{ shard: number }> = { title: 'shard', right: true, cell: (row) => String(row.shard) };
  const before: Column<{ usesBefore: number }>[] = planned
    ? [{ title: 'without the plan', right: true, cell: (row) => formatShare(row.usesBefore, load.uses) }]
    : [];
  const hottest = <Row>(title: string, columns: Column<NoInfer<Row>>[], rows: readonly Row[]): string[] =>
    rows.length > 0 ? [section(title, formatTable(columns, rows.slice(0, ROWS)))] : [];
  return [
    section(
      `Load on ${counted(load.shards.length, 'shard')}`,
      formatTable<TrafficLoad['shards'][number]>(
        [shard, ...uses, ...before, { title: '', cell: (row) => formatBar(row.uses, load.uses) }],
        load.shards,
      ),
    ),
    ...hottest('Hottest keys', [...uses, slot, { title: 'key', cell: (row) => row.key }], load.hottestKeys),
    ...hottest('Hottest tags', [...uses, slot, { title: 'tag', cell: (row) => `{${row.tag}}` }], load.hottestTags),
    ...hottest('Hottest slots', [...uses, slot, shard], load.hottestSlots),
  ];
}

function planSections({ plan, totals }: Rehearsal, savedTo: string | undefined): string[] {
  const sections: string[] = [];
  if (plan.given.length > 0) {
    const left = totals.conflicts === 0 ? 'none is left' : `${formatCount(totals.conflicts)} left`;
    sections.push(`The plan ends ${counted(totals.resolved, 'conflict')}; ${left}.`);
  }
  if (plan.proposed.length > 0) {
    const rules = plan.proposed.map((rule) => `  ${printable(rule)}`).join('\n');
    sections.push(section(plan.given.length > 0 ? 'Proposed additions to the plan' : 'Proposed plan', rules));
    if (savedTo === undefined) sections.push('Save it with --save-plan FILE, and prove it with --plan FILE.');
  }
  if (savedTo !== undefined) sections.push(`The plan is saved in ${printable(savedTo)}. Prove it with --plan.`);
  return sections;
}

export function formatRehearsal(rehearsal: Rehearsal, savedTo?: string): string {
  return [
    summary(rehearsal),
    ...loadSections(rehearsal.load, rehearsal.plan.given.length > 0),
    formatFindings(rehearsal.findings),
    ...planSections(rehearsal, savedTo),
  ].join('\n\n');
}
