import type { Command } from 'commander';
import {
  accessFrom,
  addConnectionOptions,
  type ConnectionOptions,
  countUpTo,
  interruptSignal,
  parseCount,
  parseDuration,
} from '../shared/cli/options.js';
import { type OutputOptions, printResult } from '../shared/cli/output.js';
import { exitCodeFor } from '../shared/finding.js';
import type { BenchOptions } from './bench.js';

type Options = ConnectionOptions & OutputOptions & Pick<BenchOptions, 'keys' | 'valueBytes' | 'duration'>;

async function run(url: string, options: Options): Promise<void> {
  const { bench } = await import('./bench.js');
  const { stderrProgress } = await import('../shared/progress.js');
  const { formatBench } = await import('./text.js');
  const access = await accessFrom(options, 'target');
  const result = await bench(url, { ...options, access, signal: interruptSignal(), progress: stderrProgress() });
  printResult(result, options, formatBench);
  process.exitCode = exitCodeFor(result.findings) || (result.complete ? 0 : 2);
}

export function define(command: Command): void {
  command
    .description('Time writes and reads of many keys: one at a time, in parallel and as a batch.')
    .argument('<url>', 'the cluster; keys under slotwise:bench: are written to it, and removed at the end')
    .option('--keys <count>', 'keys in one batch (default: 500)', countUpTo(100_000))
    .option('--value-bytes <count>', 'size of each value (default: 100)', parseCount)
    .option('--duration <time>', 'length of the whole test (default: 6s)', parseDuration);
  addConnectionOptions(command)
    .addHelpText('after', '\nExample:\n  slotwise bench redis://127.0.0.1:7000 --keys 2000 --duration 30s')
    .action(run);
}
