import { isDeepStrictEqual } from 'node:util';
import { AbortError, SlotwiseError, ValueTooLargeError } from '../base/errors.js';
import { realTime } from '../transport/timers.js';
import { keepCleaning } from './cleanup.js';
import { Courier, type Manner } from './courier.js';
import { SagaError } from './error.js';
import type { Link } from './link.js';
import * as log from './log.js';
import type { Place } from './names.js';
import { isFinished, type Progress, type SagaRecord, type Settlement } from './record.js';
import { type SagaResult, statusOf } from './result.js';
import { Pass, refused } from './steps.js';

/** A caller who has its result is kept waiting no longer for the lifetimes to be set. Recovery sets what is left. */
const TIDY_TIMEOUT = 5000;
/** Reading the record renews the not-after time, so being late again and again means that the clocks disagree. */
const MOST_LATE = 20;

/**
 * Takes one saga to its end. Any number of drivers may work on the same saga, so there is no lock: the markers give
 * all of them the same answers, and the record changes only from the revision that a driver has seen.
 *
 * Markers outlive the saga by the retention. A driver's sends are good for half of that, counted from when it last saw
 * the saga unfinished. The other half is the margin for clocks that differ.
 */
export class Driver {
  private readonly courier: Courier;
  private notAfter = 0;
  private closed = false;

  constructor(
    private readonly link: Link,
    private readonly place: Place,
    private readonly manner: Manner,
  ) {
    this.courier = new Courier(link, manner);
  }

  /** Starts the saga, or joins the run that its id has already. */
  start(fresh: SagaRecord): Promise<SagaResult> {
    return this.conclude(() => this.begin(fresh));
  }

  /** Joins a run that has a record already. */
  join(known: SagaRecord): Promise<SagaResult> {
    return this.conclude(async () => this.sameRun(known, await this.load()));
  }

  private async conclude(open: () => Promise<SagaRecord>): Promise<SagaResult> {
    const { chores } = this.link;
    chores.enter();
    try {
      const record = await this.drive(await open());
      chores.add(this.tidy(record));
      return statusOf(this.place.id, record) as SagaResult;
    } catch (error) {
      throw this.explain(error);
    } finally {
      await chores.leave();
    }
  }

  /** Finishes a saga from the index. Gives its result if it had none yet. */
  async resume(): Promise<SagaResult | undefined> {
    const found = await this.load();
    const record = found && (await this.drive(found));
    await this.tidy(record);
    return record === undefined || record === found ? undefined : (statusOf(this.place.id, record) as SagaResult);
  }

  async settle(how: Settlement): Promise<SagaResult> {
    const found = await this.load();
    if (found?.progress.status !== 'stuck') {
      const state = found === undefined ? 'unknown' : found.progress.status;
      throw new SagaError(`The ${this.place} is ${state}, not stuck.`, 'SAGA_NOT_STUCK', 'not-run');
    }
    const { failure, refusal } = found.progress;
    const { step, reason } = failure;
    // Where an undo is what failed, undoing the saga means sending that again.
    const settled = { step, how: how === 'skip' ? how : ('retry' as const) };
    const forwards: Progress = how === 'undo' ? refused({ step, reason }) : { status: 'running', settled };
    try {
      const next: Progress = refusal === undefined ? forwards : { status: 'undoing', refusal, settled };
      const record = await this.drive(await this.change(found, next));
      await this.tidy(record);
      return statusOf(this.place.id, record) as SagaResult;
    } catch (error) {
      throw this.explain(error);
    }
  }

  private async begin(fresh: SagaRecord): Promise<SagaRecord> {
    const { place, link } = this;
    const window = fresh.retention / 2;
    const called = realTime();
    await link.servers.renewPolicy(link.redis);
    link.servers.checkPolicy();
    // Not only at the end: overdue records may be what fills the server, and keeps this saga from starting.
    if (link.servers.evicts) keepCleaning(link, fresh.retention, this.manner.replicas);
    for (let late = 0; late < MOST_LATE; late++) {
      // Counted from the call, however often this is sent. The monotonic clock stands still while a machine is suspended.
      const now = realTime();
      const age = Math.max(now - called, Date.now() - fresh.started);
      const notAfter = Math.floor(now + link.servers.clockOffset - age + window);
      const reply = await this.courier.deliver(place.slot, (redis) => log.create(redis, place, fresh, notAfter));
      if (typeof reply === 'number') {
        this.sawAt(reply, fresh);
        return fresh;
      }
      const found = this.take(log.sightingOf(place, reply));
      if (found === undefined && age > window) break;
      // The estimate of the server's clock was off, as it is at first.
      if (found === undefined) continue;
      if (isDeepStrictEqual(found.input, fresh.input)) return found;
      throw new SagaError(`The ${place} was started with another input.`, 'SAGA_CONFLICT', 'not-run');
    }
    throw this.expired();
  }

  private async drive(from: SagaRecord): Promise<SagaRecord> {
    let record = from;
    let pass: Pass | undefined;
    let late = 0;
    while (record.progress.status === 'running' || record.progress.status === 'undoing') {
      if (pass?.record.revision !== record.revision) pass = new Pass(this.courier, this.place, record);
      const { passed } = pass;
      const next = await pass.proceed(this.notAfter);
      late = next === undefined && pass.passed === passed ? late + 1 : 0;
      if (late === MOST_LATE) {
        const message = `The ${this.place} can't go on: the servers' clocks differ by more than half of its retention.`;
        throw new SagaError(message, 'SAGA_UNFINISHED', 'unknown');
      }
      record = next === undefined ? this.sameRun(record, await this.load()) : await this.change(record, next);
    }
    return record;
  }

  /** Gives the record as it then stands: another driver may have been first. */
  private async change(seen: SagaRecord, progress: Progress): Promise<SagaRecord> {
    const { place, courier } = this;
    const replicated = seen.replicated && courier.replicated;
    const plan = isFinished(progress) ? undefined : seen.plan;
    const next = { ...seen, revision: seen.revision + 1, progress, replicated, plan };
    let reply = await courier.deliver(place.slot, (redis) => log.replace(redis, place, seen, next));
    if (typeof reply !== 'number' && reply[1] === '') {
      // Before the not-after time a record can't have expired, so a failover has lost it.
      reply = await courier.deliver(place.slot, (redis) => log.create(redis, place, next, this.notAfter));
    }
    return typeof reply === 'number' ? next : this.sameRun(seen, this.take(log.sightingOf(place, reply)));
  }

  /**
   * Starts the retention. Where keys with a lifetime may be evicted, none gets one. Elsewhere the markers get theirs
   * first: once the saga is off the index, nobody would come back for them.
   */
  private async tidy(record: SagaRecord | undefined): Promise<void> {
    if (this.closed || (record !== undefined && !isFinished(record.progress))) return;
    const { place, courier, link } = this;
    const manner = { replicas: this.manner.replicas, timeout: Math.min(this.manner.timeout, TIDY_TIMEOUT) };
    await link.servers.renewPolicy(link.redis);
    if (record !== undefined && link.servers.evicts) {
      await courier.deliver(place.slot, (redis) => log.keep(redis, place, record), { ...manner, replicas: 0 });
      keepCleaning(link, record.retention, manner.replicas);
      return;
    }
    const expiries = record?.slots.map((slot, step) =>
      courier.deliver(slot, (redis) => redis.pexpire(place.marker(record.run, step, slot), record.retention), manner),
    );
    await Promise.all(expiries ?? []);
    // If a failover loses this, the saga is back on the index.
    await courier.deliver(place.slot, (redis) => log.close(redis, place, record), { ...manner, replicas: 0 });
  }

  private async load(): Promise<SagaRecord | undefined> {
    const { place } = this;
    return this.take(log.sightingOf(place, await this.courier.deliver(place.slot, (redis) => log.load(redis, place))));
  }

  private take({ time, record, closed }: log.Sighting): SagaRecord | undefined {
    this.closed = closed;
    this.sawAt(time, record);
    return record;
  }

  private sawAt(time: number, record: SagaRecord | undefined): void {
    this.link.servers.clockOffset = time - realTime();
    if (record !== undefined) this.notAfter = time + Math.floor(record.retention / 2);
  }

  private sameRun(known: SagaRecord, found: SagaRecord | undefined): SagaRecord {
    if (found?.run === known.run) return found;
    throw this.expired();
  }

  private expired(): SagaError {
    const message = `The ${this.place} has no record any more: this call was held up for over half of the retention. Another process may have finished it.`;
    return new SagaError(message, 'SAGA_EXPIRED', 'unknown');
  }

  /** A call that did not run says nothing about the saga's earlier ones. */
  private explain(error: unknown): unknown {
    if (error instanceof ValueTooLargeError && !this.courier.touched) {
      const message = `The record of the ${this.place} holds its input and its plan, and is too large. ${error.message}`;
      return new ValueTooLargeError(message, error.bytes, error.limit);
    }
    if (!(error instanceof SlotwiseError) || error instanceof SagaError || !this.courier.touched) return error;
    if (error instanceof AbortError) return new AbortError('unknown', error.cause);
    const message = `The ${this.place} may be unfinished. Run it again with the same id, or leave it to recover(). ${error.message}`;
    return new SagaError(message, 'SAGA_UNFINISHED', 'unknown', { cause: error });
  }
}
