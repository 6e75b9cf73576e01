#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { printable } from '../keys/display.js';

/** Each module gives its command a description, arguments, options, an example and an action. */
const COMMANDS: Record<string, () => Promise<{ define(command: Command): void }>> = {
  dev: () => import('./dev.js'),
  slot: () => import('./slot.js'),
  audit: () => import('./audit.js'),
  rehearse: () => import('./rehearse.js'),
  inspect: () => import('./inspect.js'),
  bench: () => import('./bench.js'),
  copy: () => import('./copy.js'),
  check: () => import('./check.js'),
  saga: () => import('./saga.js'),
};

const COULD_NOT_RUN = 2;

function addFormat(command: Command): void {
  if (command.commands.length > 0) command.commands.forEach(addFormat);
  else if (!command.options.some((option) => option.long === '--format')) {
    command.addOption(new Option('--format <format>', 'form of the result').choices(['text', 'json']).default('text'));
  }
}

// A reader such as `head` may close the pipe before the result is out.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const program = new Command('slotwise')
  .description('Find what breaks on a Redis Cluster before you move to one.')
  .version((createRequire(import.meta.url)('../../package.json') as { version: string }).version)
  .addHelpText('after', '\nExample:\n  slotwise audit src')
  .exitOverride();

try {
  const asked = Object.entries(COMMANDS).filter(([name]) => name === process.argv[2]);
  for (const [name, load] of asked.length > 0 ? asked : Object.entries(COMMANDS)) {
    const command = program.command(name);
    (await load()).define(command);
    addFormat(command);
  }
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : COULD_NOT_RUN;
  } else {
    const message = error instanceof Error ? error.message : String(error);
    console.error(`slotwise: ${message.split('\n').map(printable).join('\n')}`);
    process.exitCode = COULD_NOT_RUN;
  }
}
