import { existsSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import { type Command, Option } from 'commander';
import { UsageError } from '../../base/errors.js';
import { type OutputOptions, printResult } from '../shared/cli/output.js';
import { exitCodeFor } from '../shared/finding.js';
import type { AuditResult } from './result.js';

interface Options extends OutputOptions {
  readonly format: 'text' | 'json' | 'sarif';
  readonly baseline?: string;
  readonly updateBaseline?: boolean;
}

/** Code scanning looks a file up from the working directory, not from the path that was audited. */
function fromWorkingDirectory(file: string, paths: readonly string[]): string {
  const candidates = paths.flatMap((path) => [join(path, file), join(path, '..', file)]);
  return relative('.', candidates.find(existsSync) ?? file).replaceAll(sep, '/');
}

async function renderer(
  paths: readonly string[],
  { format }: Options,
  command: Command,
): Promise<(result: AuditResult) => string> {
  if (format !== 'sarif') return (await import('./text.js')).formatAudit;
  const { sarifLog } = await import('./sarif.js');
  const tool = {
    version: command.parent?.version() ?? '',
    pathOf: (file: string) => fromWorkingDirectory(file, paths),
  };
  return (result) => JSON.stringify(sarifLog(result.findings, tool), undefined, 2);
}

export function define(command: Command): void {
  command
    .description('Find what a cluster will break in Java, TypeScript, JavaScript, Lua and Spring configuration.')
    .argument('<path...>', 'directories or files')
    .addOption(new Option('--format <format>', 'form of the result').choices(['text', 'json', 'sarif']).default('text'))
    .option('--baseline <file>', 'leave out the findings that this file lists')
    .option('--update-baseline', "write today's findings to the baseline file")
    .addHelpText(
      'after',
      '\nExamples:\n  slotwise audit .\n  slotwise audit . --baseline slotwise-baseline.json --format sarif',
    )
    .action(async (paths: string[], options: Options) => {
      const { baseline, updateBaseline } = options;
      if (updateBaseline && !baseline)
        throw new UsageError('--update-baseline needs --baseline FILE.', 'INVALID_OPTION');
      const { audit } = await import('./audit.js');
      const result = await audit(paths, { baseline, updateBaseline });
      printResult(result, options, await renderer(paths, options, command), 2);
      process.exitCode = exitCodeFor(result.findings);
    });
}
