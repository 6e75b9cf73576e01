import { type Command, Option } from 'commander';
import { UsageError } from '../../base/errors.js';
import {
  accessFrom,
  addConnectionOptions,
  type ConnectionOptions,
  interruptSignal,
  parseCount,
} from '../shared/cli/options.js';
import { printNotice, printResult } from '../shared/cli/output.js';
import { addPlanOptions, type PlanOptions, planFrom } from '../shared/cli/plan-options.js';
import { exitCodeFor } from '../shared/finding.js';
import { stderrProgress } from '../shared/progress.js';
import type { CopyOptions } from './copy.js';

/** The options of any command that copies. */
export interface ResumeOptions {
  state?: string;
  rate?: number;
  acceptLoss?: number;
  restoreDeleted?: boolean;
  sharedTarget?: boolean;
  own?: string[];
  others?: string[];
  back?: boolean;
}

interface Options extends ConnectionOptions, PlanOptions, ResumeOptions {
  dryRun?: boolean;
  follow?: boolean;
  match?: string;
  format: 'text' | 'json';
}

const HELP = `
The source is only read; with --back, <to> is the source and <from> the target.
A key on the target is overwritten or deleted only if this copy wrote it and
nobody has changed it since. After an interruption, run the same command again to go on.
It stops if the source has lost data that was copied, or if the target would evict keys.
It ends by comparing both sides, and exits with 0 only if they agree.

Cut-over, with --follow:
  1. Wait for "In sync" on standard error.
  2. Stop everything that writes to the source, stream consumers included.
  3. Press Ctrl-C once, or send SIGTERM. The copy drains, compares both sides and exits.
  4. If it exits with 0, switch the application to the target.
A second Ctrl-C stops it without comparing.

Examples:
  slotwise copy redis://old:6379 redis://new:7000 --plan keys.plan --dry-run
  slotwise copy redis://old:6379 redis://new:7000 --rename 'stock:<sku>=mall:stock:{sku}' --follow
  slotwise copy redis://old:6379 redis://new:7000 --plan keys.plan --back --follow`;

/** Under --follow the first Ctrl-C is the cut-over, and only the second an interruption. */
function signalsFor(
  follow: boolean,
  notify: (message: string) => void,
): { cutOver?: AbortSignal; signal: AbortSignal } {
  if (!follow) return { signal: interruptSignal() };
  const cutOver = interruptSignal();
  const stop = new AbortController();
  cutOver.addEventListener('abort', () => {
    interruptSignal().addEventListener('abort', () => stop.abort());
    notify(
      'Cutting over: copying what is left, and then comparing both sides. Press Ctrl-C again to stop without that.',
    );
  });
  return { cutOver, signal: stop.signal };
}

export function addResumeOptions(command: Command): Command {
  const add = (glob: string, earlier: string[] = []): string[] => [...earlier, glob];
  return command
    .option('--state <file>', 'where to record what was written (default: slotwise-copy-HASH.state, here)')
    .option('--rate <keys>', 'read at most this many keys a second from each shard of the source', parseCount)
    .option('--accept-loss <keys>', 'go on although the source has lost up to this many of the copied keys', parseCount)
    .option('--restore-deleted', 'write again the keys that were deleted from the target after an earlier run')
    .option('--shared-target', "the target's other keys are somebody else's, not left from an earlier copy")
    .option('--own <glob>', "with --back: a shared cluster's keys that are yours (repeatable)", add)
    .option('--others <glob>', 'with --back: those that are not (repeatable)', add);
}

export function resumingFrom({
  state,
  rate,
  acceptLoss,
  restoreDeleted,
  sharedTarget,
  own,
  others,
  back,
}: ResumeOptions): CopyOptions {
  if (!back && (own ?? others) !== undefined) throw new UsageError('--own and --others are for --back.');
  if (own?.some((glob) => others?.includes(glob)))
    throw new UsageError('Give each glob to only one of --own and --others.');
  return { stateFile: state, rate, acceptLoss, restoreDeleted, sharedTarget, own, others };
}

async function run(from: string, to: string, options: Options): Promise<void> {
  const progress = stderrProgress();
  const notify = (message: string): void => {
    progress.clear();
    printNotice(message);
  };
  const signals = signalsFor(options.follow === true, notify);
  const [{ copy }, { formatCopy }] = await Promise.all([import('./copy.js'), import('./text.js')]);
  const result = await copy(from, to, {
    sourceAccess: await accessFrom(options, 'source'),
    targetAccess: await accessFrom(options, 'target'),
    plan: await planFrom(options),
    match: options.match,
    decodeKeys: options.decodeKeys,
    back: options.back,
    dryRun: options.dryRun,
    ...resumingFrom(options),
    ...signals,
    progress,
    notify,
  }).finally(() => progress.clear());
  printResult(result, options, formatCopy, 2);
  process.exitCode = exitCodeFor(result.findings);
  // The writers wait for the exit, and Node would first free a heap that grows with the keys.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}

export function define(command: Command): void {
  command
    .description('Copy the data to a cluster under its new names, and verify it.')
    .argument('<from>', 'URL of the source')
    .argument('<to>', 'URL of the target')
    .option('--dry-run', 'say what would be written, and write nothing')
    .addOption(
      new Option('--follow', 'keep up with writes and deletes until Ctrl-C, which starts the cut-over').conflicts(
        'dryRun',
      ),
    )
    .option('--back', 'bring <from> up to date with <to>, under the old names, after a copy with the same arguments')
    .option('--match <glob>', 'copy only the keys that match, by their names before the plan');
  addConnectionOptions(addPlanOptions(addResumeOptions(command)))
    .addHelpText('after', HELP)
    .action(run);
}
