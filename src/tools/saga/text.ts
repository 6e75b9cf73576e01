import colors from 'picocolors';
import { printable } from '../../base/display.js';
import type { NamedStatus, SagaDetail, SagaSummary, StepDetail } from '../../saga/operator.js';
import { wireOfStored } from '../../saga/plan.js';
import type { StoredArgument } from '../../saga/record.js';
import type { SagaStatus } from '../../saga/result.js';
import type { Finding } from '../shared/finding.js';
import { type Column, formatTable } from '../shared/table.js';

const SETTLE =
  'Repair the data of the script that failed, and then use "slotwise saga settle". "slotwise saga show" has its keys.';
const NONE = 'No saga is unfinished or stuck.';

function causeOf(saga: SagaStatus): string {
  if (!('step' in saga)) return '';
  if (saga.status !== 'stuck') return `step ${saga.step} refused: ${saga.reason}`;
  return `${saga.during === 'undo' ? 'the undo of ' : ''}step ${saga.step} failed: ${saga.reason}`;
}

export function stuckFindings(sagas: readonly NamedStatus[]): Finding<'saga'>[] {
  return sagas
    .filter(({ status }) => status === 'stuck')
    .map((saga) => ({
      rule: 'saga-stuck',
      severity: 'error',
      message: `The saga "${saga.name}" with id "${saga.id}" is stuck, because ${causeOf(saga)}`,
      fix: SETTLE,
    }));
}

const IDENTITY: Column<NamedStatus>[] = [
  { title: 'saga', cell: ({ name }) => name },
  { title: 'id', cell: ({ id }) => id },
  { title: 'status', cell: ({ status }) => status },
];
const CAUSE: Column<NamedStatus> = { title: 'cause', cell: causeOf };

function advised(text: string, sagas: readonly NamedStatus[]): string {
  return sagas.some(({ status }) => status === 'stuck') ? `${text}\n\n${colors.red('Stuck:')} ${SETTLE}` : text;
}

export function formatSagas(sagas: readonly SagaSummary[]): string {
  if (sagas.length === 0) return NONE;
  const started: Column<SagaSummary> = { title: 'started', cell: (saga) => saga.started };
  return advised(formatTable([...IDENTITY, started, CAUSE], sagas), sagas);
}

export function formatResults(results: readonly NamedStatus[]): string {
  if (results.length === 0) return 'No saga was left to finish.';
  return advised(formatTable([...IDENTITY, CAUSE], results), results);
}

function formatData(data: readonly StoredArgument[]): string {
  return data.map((datum) => printable(wireOfStored(datum))).join(' ');
}

const STEP_COLUMNS: Column<[number, StepDetail]>[] = [
  { title: 'step', right: true, cell: ([at]) => `${at}` },
  { title: 'state', cell: ([, { state }]) => state },
  { title: 'keys', cell: ([, { keys }]) => formatData(keys) },
  { title: 'arguments', cell: ([, { args }]) => formatData(args) },
  { title: 'reason', cell: ([, { reason }]) => reason },
];

function formatDetail(saga: SagaDetail): string {
  const { name, id, status, started, input, steps } = saga;
  const facts = Object.entries({ saga: name, id, status, cause: causeOf(saga), started, input: JSON.stringify(input) })
    .filter(([, value]) => value !== '')
    .map(([label, value]) => `${label.padEnd(8)} ${printable(value)}`)
    .join('\n');
  return steps.length === 0 ? facts : `${facts}\n\n${formatTable(STEP_COLUMNS, [...steps.entries()])}`;
}

export function formatDetails(sagas: readonly SagaDetail[]): string {
  return sagas.length === 0 ? NONE : advised(sagas.map(formatDetail).join('\n\n'), sagas);
}
