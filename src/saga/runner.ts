import { isDeepStrictEqual } from 'node:util';
import { AbortError, SlotwiseError, ValueTooLargeError } from '../base/errors.js';
import { realTime } from '../transport/timers.js';
import { SagaError } from './error.js';
import * as log from './log.js';
import type { SagaLocation } from './names.js';
import { isFinished, type Progress, type SagaRecord, type Settlement } from './record.js';
import { keepRemovingOverdue } from './remove-overdue.js';
import { type SagaResult, statusOf } from './result.js';
import { RetryingSender, type SendLimits } from './retrying-sender.js';
import type { SagaClient } from './saga-client.js';
import { Pass, refused } from './steps.js';

/** The longest that a finished saga waits for its keys' lifetimes to be set. Recovery sets what is left. */
const CLEANUP_TIMEOUT = 5000;
/** Reading the record renews the not-after time, so being late again and again means that the clocks disagree. */
const MOST_LATE = 20;

/**
 * Takes one saga to its end. Any number of runners may work on the same saga, so there is no lock: the markers give
 * all of them the same answers, and the record changes only from the revision that a runner has seen.
 *
 * Markers outlive the saga by the retention. A runner's sends are good for half of that, counted from when it last saw
 * the saga unfinished. The other half is the margin for clocks that differ.
 */
export class SagaRunner {
  private readonly sender: RetryingSender;
  private notAfter = 0;
  private closed = false;

  constructor(
    private readonly client: SagaClient,
    private readonly location: SagaLocation,
    private readonly limits: SendLimits,
  ) {
    this.sender = new RetryingSender(client, limits);
  }

  /** Starts the saga, or joins the run that its id has already. */
  start(fresh: SagaRecord): Promise<SagaResult> {
    return this.runToEnd(() => this.begin(fresh));
  }

  /** Joins a run that has a record already. */
  join(known: SagaRecord): Promise<SagaResult> {
    return this.runToEnd(async () => this.sameRun(known, await this.load()));
  }

  private async runToEnd(open: () => Promise<SagaRecord>): Promise<SagaResult> {
    const { pendingCleanup } = this.client;
    pendingCleanup.enter();
    try {
      const record = await this.advance(await open());
      pendingCleanup.add(this.cleanUp(record));
      return statusOf(this.location.id, record) as SagaResult;
    } catch (error) {
      throw this.explain(error);
    } finally {
      await pendingCleanup.leave();
    }
  }

  /** Finishes a saga from the index. Gives its result if it had none yet. */
  async resume(): Promise<SagaResult | undefined> {
    const found = await this.load();
    const record = found && (await this.advance(found));
    await this.cleanUp(record);
    return record === undefined || record === found ? undefined : (statusOf(this.location.id, record) as SagaResult);
  }

  async settle(how: Settlement): Promise<SagaResult> {
    const found = await this.load();
    if (found?.progress.status !== 'stuck') {
      const state = found === undefined ? 'unknown' : found.progress.status;
      throw new SagaError(`The ${this.location} is ${state}, not stuck.`, 'SAGA_NOT_STUCK', 'not-run');
    }
    const { failure, refusal } = found.progress;
    const { step, reason } = failure;
    // Where an undo is what failed, undoing the saga means sending that again.
    const settled = { step, how: how === 'skip' ? how : ('retry' as const) };
    const forwards: Progress = how === 'undo' ? refused({ step, reason }) : { status: 'running', settled };
    try {
      const next: Progress = refusal === undefined ? forwards : { status: 'undoing', refusal, settled };
      const record = await this.advance(await this.change(found, next));
      await this.cleanUp(record);
      return statusOf(this.location.id, record) as SagaResult;
    } catch (error) {
      throw this.explain(error);
    }
  }

  private async begin(fresh: SagaRecord): Promise<SagaRecord> {
    const { location, client } = this;
    const window = fresh.retention / 2;
    const called = realTime();
    await client.servers.renewPolicy(client.redis);
    client.servers.checkPolicy();
    // Not only at the end: overdue records may be what fills the server, and keeps this saga from starting.
    if (client.servers.evicts) keepRemovingOverdue(client, fresh.retention, this.limits.replicas);
    for (let late = 0; late < MOST_LATE; late++) {
      // Counted from the call, however often this is sent. The monotonic clock stands still while a machine is suspended.
      const now = realTime();
      const age = Math.max(now - called, Date.now() - fresh.started);
      const notAfter = Math.floor(now + client.servers.clockOffset - age + window);
      const reply = await this.sender.send(location.slot, (redis) => log.create(redis, location, fresh, notAfter));
      if (typeof reply === 'number') {
        this.noteServerTime(reply, fresh);
        return fresh;
      }
      const found = this.noteLoaded(log.loadedRecordOf(location, reply));
      if (found === undefined && age > window) break;
      // The estimate of the server's clock was off, as it is at first.
      if (found === undefined) continue;
      if (isDeepStrictEqual(found.input, fresh.input)) return found;
      throw new SagaError(`The ${location} was started with another input.`, 'SAGA_CONFLICT', 'not-run');
    }
    throw this.expired();
  }

  private async advance(from: SagaRecord): Promise<SagaRecord> {
    let record = from;
    let pass: Pass | undefined;
    let late = 0;
    while (record.progress.status === 'running' || record.progress.status === 'undoing') {
      if (pass?.record.revision !== record.revision) pass = new Pass(this.sender, this.location, record);
      const { passed } = pass;
      const next = await pass.proceed(this.notAfter);
      late = next === undefined && pass.passed === passed ? late + 1 : 0;
      if (late === MOST_LATE) {
        const message = `The ${this.location} can't go on: the servers' clocks differ by more than half of its retention.`;
        throw new SagaError(message, 'SAGA_UNFINISHED', 'unknown');
      }
      record = next === undefined ? this.sameRun(record, await this.load()) : await this.change(record, next);
    }
    return record;
  }

  /** Gives the record as it then stands: another runner may have been first. */
  private async change(seen: SagaRecord, progress: Progress): Promise<SagaRecord> {
    const { location, sender } = this;
    const replicated = seen.replicated && sender.replicated;
    const plan = isFinished(progress) ? undefined : seen.plan;
    const next = { ...seen, revision: seen.revision + 1, progress, replicated, plan };
    let reply = await sender.send(location.slot, (redis) => log.replace(redis, location, seen, next));
    if (typeof reply !== 'number' && reply[1] === '') {
      // Before the not-after time a record can't have expired, so a failover has lost it.
      reply = await sender.send(location.slot, (redis) => log.create(redis, location, next, this.notAfter));
    }
    return typeof reply === 'number' ? next : this.sameRun(seen, this.noteLoaded(log.loadedRecordOf(location, reply)));
  }

  /**
   * Starts the retention. Where keys with a lifetime may be evicted, none gets one. Elsewhere the markers get theirs
   * first: once the saga is off the index, recovery can't find them.
   */
  private async cleanUp(record: SagaRecord | undefined): Promise<void> {
    if (this.closed || (record !== undefined && !isFinished(record.progress))) return;
    const { location, sender, client } = this;
    const limits = { replicas: this.limits.replicas, timeout: Math.min(this.limits.timeout, CLEANUP_TIMEOUT) };
    await client.servers.renewPolicy(client.redis);
    if (record !== undefined && client.servers.evicts) {
      await sender.send(location.slot, (redis) => log.keep(redis, location, record), { ...limits, replicas: 0 });
      keepRemovingOverdue(client, record.retention, limits.replicas);
      return;
    }
    const expiries = record?.slots.map((slot, step) =>
      sender.send(slot, (redis) => redis.pexpire(location.marker(record.run, step, slot), record.retention), limits),
    );
    await Promise.all(expiries ?? []);
    // If a failover loses this, the saga is back on the index.
    await sender.send(location.slot, (redis) => log.close(redis, location, record), { ...limits, replicas: 0 });
  }

  private async load(): Promise<SagaRecord | undefined> {
    const { location } = this;
    return this.noteLoaded(
      log.loadedRecordOf(location, await this.sender.send(location.slot, (redis) => log.load(redis, location))),
    );
  }

  private noteLoaded({ time, record, closed }: log.LoadedRecord): SagaRecord | undefined {
    this.closed = closed;
    this.noteServerTime(time, record);
    return record;
  }

  private noteServerTime(time: number, record: SagaRecord | undefined): void {
    this.client.servers.clockOffset = time - realTime();
    if (record !== undefined) this.notAfter = time + Math.floor(record.retention / 2);
  }

  private sameRun(known: SagaRecord, found: SagaRecord | undefined): SagaRecord {
    if (found?.run === known.run) return found;
    throw this.expired();
  }

  private expired(): SagaError {
    const message = `The ${this.location} has no record any more: this call was held up for over half of the retention. Another process may have finished it.`;
    return new SagaError(message, 'SAGA_EXPIRED', 'unknown');
  }

  /** Gives an error the outcome of the whole saga: earlier calls may have run even if the one that failed did not. */
  private explain(error: unknown): unknown {
    if (error instanceof ValueTooLargeError && !this.sender.mayHaveRun) {
      const message = `The record of the ${this.location} holds its input and its plan, and is too large. ${error.message}`;
      return new ValueTooLargeError(message, error.bytes, error.limit);
    }
    if (!(error instanceof SlotwiseError) || error instanceof SagaError || !this.sender.mayHaveRun) return error;
    if (error instanceof AbortError) return new AbortError('unknown', error.cause);
    const message = `The ${this.location} may be unfinished. Run it again with the same id, or leave it to recover(). ${error.message}`;
    return new SagaError(message, 'SAGA_UNFINISHED', 'unknown', { cause: error });
  }
}
