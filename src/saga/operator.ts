/** What an operator does with sagas. The log holds their plans, so none of it needs the application's code. */

import { displayKey } from '../base/display.js';
import { UsageError } from '../base/errors.js';
import type { Client } from '../client/client.js';
import { DEFAULT_MANNER } from './courier.js';
import { Driver } from './driver.js';
import { Link } from './link.js';
import { read } from './log.js';
import { entryPrefix, LOG_SLOTS, Place } from './names.js';
import { pages } from './pages.js';
import { type Datum, isFinished, type SagaRecord, type Settlement } from './record.js';
import { recover } from './recover.js';
import { type SagaStatus, statusOf } from './result.js';
import { type MarkerState, parseAnswer } from './step-script.js';

const PAGE_SIZE = 100;

export type Named = SagaStatus & { readonly name: string };

export type SagaSummary = Named & {
  /** In ISO 8601, by the clock of the process that started it. */
  readonly started: string;
};

export interface StepDetail {
  /** `pending` if it has no marker. */
  readonly state: MarkerState | 'pending';
  readonly reason: string;
  readonly keys: readonly Datum[];
  readonly args: readonly Datum[];
}

/** `steps` is empty once the saga has finished. */
export type SagaDetail = SagaSummary & { readonly input: unknown; readonly steps: readonly StepDetail[] };

function summaryOf({ name, id }: Place, record: SagaRecord): SagaSummary {
  return { name, ...statusOf(id, record), started: new Date(record.started).toISOString() };
}

/** The unfinished and stuck sagas of one name or of all, oldest first. */
export async function listSagas(redis: Client, name: string | undefined): Promise<SagaSummary[]> {
  const link = new Link(redis);
  // One that gets stuck meanwhile is on both lists.
  const found = new Map<string, SagaSummary>();
  const add = async (entry: string): Promise<void> => {
    const place = Place.ofEntry(entry);
    const record = await read(link.redis, place);
    if (record !== undefined && !isFinished(record.progress)) found.set(place.record, summaryOf(place, record));
  };
  await Promise.all(
    LOG_SLOTS.map(async (slot) => {
      for (const listing of ['open', 'stuck'] as const) {
        for await (const entries of pages(link, slot, entryPrefix(listing, name), PAGE_SIZE, 0)) {
          await Promise.all(entries.map(add));
        }
      }
    }),
  );
  return [...found.values()].sort((a, b) => Date.parse(a.started) - Date.parse(b.started));
}

async function detailOf(redis: Client, place: Place): Promise<SagaDetail | undefined> {
  const record = await read(redis, place);
  if (record === undefined) return undefined;
  const markers = await redis.mget(record.slots.map((slot, step) => place.marker(record.run, step, slot)));
  const steps = record.plan?.steps.map(({ keys, args }, step) => {
    const { state, reason } = parseAnswer(markers[step] ?? 'pending');
    return { state: state as StepDetail['state'], reason, keys, args };
  });
  return { ...summaryOf(place, record), input: record.input, steps: steps ?? [] };
}

/** One run in any state or, without an id, the unfinished and stuck ones of one name or of all. */
export async function describeSagas(redis: Client, name?: string, id?: string): Promise<SagaDetail[]> {
  if (name !== undefined && id !== undefined) {
    const place = new Place(name, id);
    const detail = await detailOf(redis, place);
    if (detail === undefined) throw new UsageError(`There is no ${place}. It has not run, or its retention is over.`);
    return [detail];
  }
  const listed = await listSagas(redis, name);
  if (name !== undefined && listed.length === 0) {
    throw new UsageError(
      `No saga named "${displayKey(name)}" is unfinished or stuck. For one run, give its name and its id.`,
    );
  }
  const details = await Promise.all(listed.map((saga) => detailOf(redis, new Place(saga.name, saga.id))));
  return details.filter((detail) => detail !== undefined);
}

export async function settleSaga(redis: Client, name: string, id: string, how: Settlement): Promise<Named> {
  return { name, ...(await new Driver(new Link(redis), new Place(name, id), DEFAULT_MANNER).settle(how)) };
}

/** The sagas that it took to their end, and then those that were stuck already. */
export async function recoverSagas(redis: Client, name: string | undefined): Promise<Named[]> {
  const results: Named[] = [];
  const onResult = (result: SagaStatus, name: string): void => void results.push({ name, ...result });
  await recover(new Link(redis), { name, manner: DEFAULT_MANNER, onResult });
  const keyOf = (saga: Named): string => new Place(saga.name, saga.id).record;
  const ended = new Set(results.map(keyOf));
  const listed = await listSagas(redis, name);
  return results.concat(listed.filter((saga) => saga.status === 'stuck' && !ended.has(keyOf(saga))));
}
