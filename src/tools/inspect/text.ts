import colors from 'picocolors';
import { printable } from '../../base/display.js';
import { counted, formatFindings } from '../shared/findings-text.js';
import { formatBar, formatTitledTable, tableOf } from '../shared/table.js';
import type { Balance, Inspection } from './result.js';
import {
  describeCoverage,
  describeShards,
  describeSkew,
  describeSource,
  formatRanges,
  inspectionTables,
  loadColumns,
} from './tables.js';

function formatBalance(title: string, balance: Balance, inspection: Inspection): string {
  const measure = inspection.bytes > 0 ? 'bytes' : 'keys';
  const table = tableOf(title, balance.shards, [
    { title: 'shard', cell: ({ name }) => name },
    { title: 'slots', cell: ({ ranges }) => formatRanges(ranges) },
    ...loadColumns(inspection),
    { title: '', cell: (shard) => formatBar(shard[measure], inspection[measure]) },
  ]);
  return `${formatTitledTable(table)}\n  ${describeSkew(balance, inspection)}`;
}

/** An inspection for a terminal, with no final newline. The findings come last, where the eye lands. */
export function formatInspection(inspection: Inspection): string {
  const { source, current, planned } = inspection;
  const heading = `${colors.bold(printable(source.url))} (${printable(describeSource(inspection))})`;
  const withPlan =
    planned &&
    formatBalance(`With the plan, which renames ${counted(planned.renamedKeys, 'key')}`, planned, inspection);
  return [
    `${heading}\n${describeCoverage(inspection)}`,
    formatBalance(describeShards(inspection), current, inspection),
    ...(withPlan ? [withPlan] : []),
    ...inspectionTables(inspection).map(formatTitledTable),
    formatFindings(inspection.findings),
  ].join('\n\n');
}
