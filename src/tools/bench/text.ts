import colors from 'picocolors';
import { printable } from '../../base/display.js';
import { counted, formatFindings } from '../shared/findings-text.js';
import { type Column, formatTitledTable, type Table, tableOf } from '../shared/table.js';
import { formatBytes, formatCount, formatDuration } from '../shared/units.js';
import type { BenchResult, Measurement, Percentiles } from './result.js';

const NAME: Column<Measurement> = { title: 'way', cell: ({ operation, way }) => `${operation} ${way}` };

function percentileColumns(of: 'round' | 'call'): Column<Measurement>[] {
  const names: (keyof Percentiles)[] = ['p50', 'p95', 'p99', 'max'];
  return names.map((title) => ({ title, right: true, cell: (row) => formatDuration(row[of][title]) }));
}

export function describeBench({ target, keys, valueBytes, complete }: BenchResult): string {
  const where = target.mode === 'cluster' ? `a cluster of ${counted(target.shards, 'shard')}` : 'a single server';
  return `${counted(keys, 'key')} of ${formatBytes(valueBytes)} on ${where}.${complete ? '' : ' The test did not run to its end.'}`;
}

export function benchTables({ keys, measurements }: BenchResult): Table[] {
  const singleCalls = measurements.filter(({ way }) => way !== 'as a batch');
  return [
    tableOf(`Time for all ${counted(keys, 'key')}`, measurements, [
      NAME,
      ...percentileColumns('round'),
      { title: 'rounds', right: true, cell: ({ rounds }) => formatCount(rounds) },
      { title: 'keys/s', right: true, cell: ({ keysPerSecond }) => formatCount(keysPerSecond) },
    ]),
    tableOf('Time for one call', singleCalls, [NAME, ...percentileColumns('call')]),
  ].filter(({ rows }) => rows.length > 0);
}

/** A load test for a terminal, with no final newline. */
export function formatBench(result: BenchResult): string {
  const heading = `${colors.bold(printable(result.target.url))}\n${describeBench(result)}`;
  return [heading, ...benchTables(result).map(formatTitledTable), formatFindings(result.findings)].join('\n\n');
}
