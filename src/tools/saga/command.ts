import { Argument, type Command } from 'commander';
import type { Client } from '../../client/client.js';
import type { NamedStatus } from '../../saga/operator.js';
import { SETTLEMENTS, type Settlement } from '../../saga/record.js';
import { accessFrom, addConnectionOptions, type ConnectionOptions } from '../shared/cli/options.js';
import { printResult } from '../shared/cli/output.js';
import { exitCodeFor } from '../shared/finding.js';

interface Options extends ConnectionOptions {
  name?: string;
  format: 'text' | 'json';
}

type Modules = typeof import('../../saga/operator.js') & typeof import('./text.js');
type Job<S> = (redis: Client, modules: Modules) => Promise<{ sagas: S[]; format(sagas: S[]): string }>;

async function perform<S extends NamedStatus>(url: string, options: Options, job: Job<S>): Promise<void> {
  const { connectAny } = await import('../shared/deployment/deployment.js');
  const modules = { ...(await import('../../saga/operator.js')), ...(await import('./text.js')) };
  const redis = await connectAny(url, await accessFrom(options, 'target'));
  const { sagas, format } = await job(redis, modules).finally(() => redis.close());
  const findings = modules.stuckFindings(sagas);
  printResult({ sagas, findings }, options, (shown) => format(shown.sagas), 2);
  process.exitCode = exitCodeFor(findings);
}

function list(url: string, options: Options): Promise<void> {
  return perform(url, options, async (redis, { listSagas, formatSagas }) => {
    const sagas = await listSagas(redis, options.name);
    return { sagas, format: formatSagas };
  });
}

function show(url: string, name: string | undefined, id: string | undefined, options: Options): Promise<void> {
  return perform(url, options, async (redis, { describeSagas, formatDetails }) => {
    const sagas = await describeSagas(redis, name, id);
    return { sagas, format: formatDetails };
  });
}

function settle(url: string, name: string, id: string, how: Settlement, options: Options): Promise<void> {
  return perform(url, options, async (redis, { settleSaga, formatResults }) => {
    const sagas = [await settleSaga(redis, name, id, how)];
    return { sagas, format: formatResults };
  });
}

function recover(url: string, options: Options): Promise<void> {
  return perform(url, options, async (redis, { recoverSagas, formatResults }) => {
    const sagas = await recoverSagas(redis, options.name);
    return { sagas, format: formatResults };
  });
}

const SETTLE_HELP = `
First repair the data of the script that failed. Then:
  retry  sends that script again; you have taken back whatever it wrote
  skip   counts it as having worked; you have completed its work
  undo   gives the saga up and undoes the steps before; you have taken back whatever it wrote`;

export function define(command: Command): void {
  const example = (words: string): string => `\nExample:\n  slotwise saga ${words}`;
  const add = (name: string, description: string, rest = ''): Command =>
    addConnectionOptions(command.command(name))
      .description(description)
      .argument('<url>', 'any node of the cluster')
      .addHelpText('after', example(`${name} redis://127.0.0.1:7000${rest}`));
  const ofAll = (sub: Command): Command => sub.option('--name <name>', 'only the saga of this name');

  command
    .description('See and settle sagas that are unfinished or stuck.')
    .addHelpText('after', example('list redis://127.0.0.1:7000'));
  ofAll(add('list', 'List the sagas that are unfinished or stuck.')).action(list);
  add(
    'show',
    'Show the input and the steps of one saga, or of all that are unfinished or stuck.',
    ' transfer transfer-42',
  )
    .argument('[name]', "the saga's name")
    .argument('[id]', "the run's id")
    .action(show);
  add('settle', 'Let a stuck saga go on.', ' transfer transfer-42 retry')
    .argument('<name>', "the saga's name")
    .argument('<id>', "the run's id")
    .addArgument(new Argument('<how>', 'what becomes of the script that failed').choices(SETTLEMENTS))
    .addHelpText('after', SETTLE_HELP)
    .action(settle);
  ofAll(add('recover', 'Finish the unfinished sagas, with the plans that they started with.')).action(recover);
}
