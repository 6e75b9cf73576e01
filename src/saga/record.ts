/** What the log keeps of one run. docs/sagas.md promises this format. */
import { cacheBySource } from './cache-by-source.js';
import { SagaError } from './error.js';
import type { SagaLocation } from './names.js';

export type StoredArgument = string | { readonly base64: string };

export interface StoredStep {
  readonly keys: readonly StoredArgument[];
  readonly args: readonly StoredArgument[];
  /** Each key's default lifetime, or 0. Left out if none has one. */
  readonly lifetimes?: readonly number[] | undefined;
  /** Positions in `scripts`. */
  readonly run: number;
  readonly undo?: number | undefined;
}

/** A plan as it was when its run began, so that any process can finish it, whatever code that has. */
export interface StoredPlan {
  readonly scripts: readonly string[];
  readonly steps: readonly StoredStep[];
}

export type Action = 'run' | 'undo';

export interface Refusal {
  /** Its position in the plan, from 0. */
  readonly step: number;
  /** The script's error. */
  readonly reason: string;
}

export interface Failure extends Refusal {
  /** Which of the step's two scripts failed. */
  readonly during: Action;
}

export const SETTLEMENTS = ['retry', 'skip', 'undo'] as const;
export type Settlement = (typeof SETTLEMENTS)[number];

export type Progress = (
  | { readonly status: 'running' | 'done' }
  | { readonly status: 'undoing' | 'undone'; readonly refusal: Refusal }
  | { readonly status: 'stuck'; readonly failure: Failure; readonly refusal?: Refusal | undefined }
) & {
  /** How an operator settled the script that had failed. */
  readonly settled?: { readonly step: number; readonly how: Settlement };
};

export interface SagaRecord {
  /** Tells this run from an earlier one with the same id, whose record has expired. */
  readonly run: string;
  /** Rises with each change. */
  readonly revision: number;
  readonly progress: Progress;
  readonly replicated: boolean;
  readonly started: number;
  readonly retention: number;
  readonly input: unknown;
  /** Each step's slot. */
  readonly slots: readonly number[];
  /** Dropped when the saga has finished. */
  readonly plan: StoredPlan | undefined;
  /** In place of a lifetime: the server's time from which the record counts as absent. Only the server adds it. */
  readonly expires?: number;
}

const START = '{"version":1,';

/** How the text of this revision starts, and that of no other. */
export function headOf({ run, revision }: SagaRecord): string {
  return `${headOfRun(run)}"revision":${revision},`;
}

/** How the text of each of a run's revisions starts. */
export function headOfRun(run: string): string {
  return `${START}"run":"${run}",`;
}

/** The scripts are most of a record, and the same in each. */
const quoted = cacheBySource((source) => JSON.stringify(source));

export function encodeRecord(record: SagaRecord): string {
  const { progress, replicated, started, retention, input, slots, plan } = record;
  const fields = JSON.stringify({ progress, replicated, started, retention, input, slots }).slice(1);
  if (plan === undefined) return headOf(record) + fields;
  const scripts = plan.scripts.map(quoted).join();
  return `${headOf(record)}${fields.slice(0, -1)},"plan":{"scripts":[${scripts}],"steps":${JSON.stringify(plan.steps)}}}`;
}

export function decodeRecord(location: SagaLocation, text: string): SagaRecord {
  if (text.startsWith(START)) return JSON.parse(text) as SagaRecord;
  const message = `The record of the ${location} is not of version 1. If a newer slotwise wrote it, use that.`;
  throw new SagaError(message, 'SAGA_RECORD', 'not-run');
}

export function isFinished({ status }: Progress): boolean {
  return status === 'done' || status === 'undone';
}
