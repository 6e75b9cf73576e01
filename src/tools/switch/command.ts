import { type Command, InvalidArgumentError, Option } from 'commander';
import { addResumeOptions, type ResumeOptions, resumingFrom } from '../copy/command.js';
import {
  accessFrom,
  addConnectionOptions,
  type ConnectionOptions,
  interruptSignal,
  parseDuration,
} from '../shared/cli/options.js';
import { type OutputOptions, printNotice, printResult } from '../shared/cli/output.js';
import { addPlanOptions, type PlanOptions, planForProxy } from '../shared/cli/plan-options.js';
import { exitCodeFor } from '../shared/finding.js';
import { stderrProgress } from '../shared/progress.js';
import { rulesOf } from '../shared/rules.js';

interface Options extends ConnectionOptions, PlanOptions, ResumeOptions, OutputOptions {
  dryRun?: boolean;
  maxHold: number;
  accept?: string[];
}

const HELP = `
Run the proxies first, with the same URLs and plan: slotwise proxy <old> --to <new> --plan FILE
After an interruption, run the same command again, in the same directory.

Examples:
  slotwise switch redis://old:6379 redis://new:7000 --plan plan.txt --dry-run
  slotwise switch redis://old:6379 redis://new:7000 --plan plan.txt
  slotwise switch redis://old:6379 redis://new:7000 --plan plan.txt --back`;

function parseRules(text: string, earlier: string[] = []): string[] {
  const rules = text.split(/[\s,]+/).filter(Boolean);
  const unknown = rules.find((rule) => !rulesOf('switch').has(rule));
  if (unknown === undefined) return [...earlier, ...rules];
  throw new InvalidArgumentError(`It takes: ${[...rulesOf('switch').keys()].join(', ')}.`);
}

async function run(old: string, fresh: string, options: Options): Promise<void> {
  const progress = stderrProgress();
  const [{ runSwitch }, { formatSwitch }] = await Promise.all([import('./switch.js'), import('./text.js')]);
  const result = await runSwitch(old, fresh, {
    ...resumingFrom(options),
    sourceAccess: await accessFrom(options, 'source'),
    targetAccess: await accessFrom(options, 'target'),
    plan: await planForProxy(options),
    back: options.back,
    dryRun: options.dryRun,
    maxHold: options.maxHold,
    accept: new Set(options.accept),
    signal: interruptSignal(),
    progress,
    notify(message) {
      progress.clear();
      printNotice(message);
    },
  }).finally(() => progress.clear());
  printResult(result, options, formatSwitch, 2);
  process.exitCode = exitCodeFor(result.findings);
}

export function define(command: Command): void {
  const maxHold = new Option('--max-hold <time>', 'the longest that the proxies hold calls').argParser(parseDuration);
  command
    .description("Copy the data and move a running application's calls, through its proxies, with no downtime.")
    .argument('<old>', 'URL of the old deployment')
    .argument('<new>', 'URL of the cluster')
    .option('--back', 'move them from <new> back to <old>')
    .option('--dry-run', 'only make the checks')
    .addOption(maxHold.default(1000, '1s'))
    .option('--accept <rule>', 'switch in spite of the findings of this rule (repeatable)', parseRules);
  addConnectionOptions(addPlanOptions(addResumeOptions(command)))
    .addHelpText('after', HELP)
    .action(run);
}
