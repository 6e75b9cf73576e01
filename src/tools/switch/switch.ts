/** Moves a running application's data and calls to the other side, through its proxies. See docs/switch.md. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionError, TimeoutError } from '../../base/errors.js';
import { fingerprintOf, isActive, planFingerprint, RecordError } from '../../proxy/switch/record.js';
import { Records, type Verdict } from '../../proxy/switch/records.js';
import type { Side, SideOptions } from '../../proxy/switch/side.js';
import { type CopyOptions, copy } from '../copy/copy.js';
import type { CopyResult } from '../copy/result.js';
import { type Access, openDeployment, refuseDatabase, toolSettings } from '../shared/deployment/deployment.js';
import { locate } from '../shared/deployment/locate.js';
import { rest } from '../shared/deployment/walk.js';
import { exitCodeFor } from '../shared/finding.js';
import type { Progress } from '../shared/progress.js';
import { rulesOf } from '../shared/rules.js';
import { Attempt } from './attempt.js';
import { callRoll, checkProxies, checkWriters, type Roll, statesOf } from './checks.js';
import { CopyRun } from './copy-run.js';
import { LeftSide } from './left-side.js';
import { Proxies } from './proxies.js';
import type { SwitchFinding, SwitchResult, SwitchStatus } from './result.js';
import { CarriedSettings } from './settings.js';
import { OWN_NAME, outsideWriters } from './writers.js';

const LOOK_EVERY = 50;
const MOST_ATTEMPTS = 6;
const FIRST_REST = 500;
/** How long it waits for the records to tell which side serves, as through a failover. */
const PATIENCE = 30_000;
/** What only warns a copy breaks calls behind a proxy. */
const BREAKING = new Set(['clock-skew', 'one-way-name']);
/** A copy's own advice for these is to leave keys out or to stop the writers, which a switch doesn't do. */
const FIXES: Partial<Record<SwitchFinding['rule'], string>> = {
  'key-collision': 'Change the plan so that each key has a name of its own, or delete the keys that nothing uses.',
  'ambiguous-rename': 'Add a narrower rule for these keys, or delete them if nothing uses them.',
  'reserved-name': 'Add a rule that gives these keys other names, or delete them if nothing uses them.',
  'not-copied': 'Use a target with the module or version that these keys need, or delete them if nothing uses them.',
  'one-way-name': 'Change the plan, since the proxy refuses these names.',
  'content-differs': 'Run the same command again, once nothing writes to these keys without a proxy.',
  'target-full': 'Raise its maxmemory, or add shards. The same command then goes on.',
};

type Copying =
  | 'sourceAccess'
  | 'targetAccess'
  | 'stateFile'
  | 'rate'
  | 'acceptLoss'
  | 'restoreDeleted'
  | 'sharedTarget'
  | 'back'
  | 'own'
  | 'others'
  | 'dryRun';

export interface SwitchOptions extends Pick<CopyOptions, Copying> {
  readonly plan: NonNullable<CopyOptions['plan']>;
  readonly maxHold: number;
  /** The rules whose findings don't stop it. */
  readonly accept: ReadonlySet<string>;
  readonly signal: AbortSignal;
  readonly progress: Progress;
  notify(message: string): void;
}

function sideOf(url: string, access: Access | undefined): SideOptions {
  const location = locate(url, access);
  return { label: location.label, settings: { ...toolSettings(location), connectionName: OWN_NAME } };
}

class Switch {
  private readonly started = performance.now();
  private readonly database: number;
  private readonly records: Records;
  private readonly proxies: Proxies;
  private readonly from: Side;
  private readonly to: Side;
  private readonly plan: string;
  private readonly settings: CarriedSettings;
  private roll: Roll = { reports: new Map(), silent: [] };
  private findings: SwitchFinding[] = [];
  /** Of writes to a side that an earlier switch, or this one, has left. */
  private readonly strays: SwitchFinding[] = [];
  private copied: CopyResult | undefined = undefined;
  private readonly undoFiles = new Set<string>();
  private attempts = 0;

  constructor(
    private readonly urls: { readonly old: string; readonly new: string },
    private readonly options: SwitchOptions,
  ) {
    refuseDatabase(locate(urls.new));
    this.database = locate(urls.old).database;
    this.records = new Records(
      sideOf(urls.old, options.sourceAccess),
      sideOf(urls.new, options.targetAccess),
      this.database,
      'command',
    );
    this.proxies = new Proxies(this.database);
    this.to = this.records.sides[options.back ? 'old' : 'new'];
    this.from = this.records.otherThan(this.to);
    this.settings = new CarriedSettings(this.from, this.to);
    this.plan = planFingerprint(options.plan);
  }

  async run(): Promise<SwitchResult> {
    try {
      const status = await this.steps();
      const proxies = statesOf(this.roll);
      const times = status === 'switched' ? proxies.flatMap(({ held }) => held ?? []) : [];
      return {
        from: this.from.label,
        to: this.to.label,
        status,
        attempts: this.attempts,
        held: times.length === 0 ? undefined : Math.max(...times),
        proxies,
        counts: this.copied?.counts,
        undoFiles: [...this.undoFiles],
        milliseconds: Math.round(performance.now() - this.started),
        findings: [...this.findings, ...this.strays],
      };
    } catch (cause) {
      if (!(cause instanceof ConnectionError || cause instanceof TimeoutError)) throw cause;
      throw new Error(`${cause.message}\nTo finish the switch, run the same command again once both sides answer.`, {
        cause,
      });
    } finally {
      await this.records.close();
    }
  }

  private async steps(): Promise<SwitchStatus> {
    const { dryRun, notify } = this.options;
    const seen = await this.records.resolve(false);
    if (seen === undefined) await Promise.all([this.from.connect(), this.to.connect()]);
    const origins = seen?.record.from ?? [];
    const { label } = this.records.sides.new;
    if (origins.includes(fingerprintOf(label)) && !origins.includes(this.records.origin)) {
      throw new RecordError(`${label} is the old side of this move, so its URL comes first. To go back, add --back.`);
    }
    // A switch that was killed may have left a decision, or a hold.
    const unfinished = seen !== undefined && seen.record.state !== 'serving' && !dryRun;
    const { side = this.records.sides.old, record } = (unfinished ? await this.serving() : seen) ?? {};
    if ((record && !isActive(record) ? this.records.otherThan(side) : side) === this.to) {
      return this.afterwards(unfinished && seen.side === this.from ? 'switched' : 'already');
    }
    const target = new LeftSide(this.to, this.from);
    await this.check(true);
    this.strays.push(...(await target.check()));
    for (const { address, state } of statesOf(this.roll)) notify(`The proxy at ${address} is ${state}.`);
    if (dryRun) {
      this.noteCopy(await copy(this.urls.old, this.urls.new, this.copyOptions()));
      return this.isRefused() ? 'refused' : 'dry-run';
    }
    if (this.isRefused()) return await this.noteOtherWriters().then(() => 'refused');
    await target.pause();
    const status = await this.move();
    if (status !== 'switched') await target.resume().catch(() => {});
    return status;
  }

  /** Their keys stay on the cluster when they have been stopped, so a copy that ends at once notes them in its state. */
  private async noteOtherWriters(): Promise<void> {
    if (!this.options.back || !this.findings.some(({ rule }) => rule === 'outside-writer')) return;
    await copy(this.urls.old, this.urls.new, {
      ...this.copyOptions(),
      hasOtherWriters: true,
      signal: AbortSignal.abort(),
    });
  }

  private async move(): Promise<SwitchStatus> {
    const { signal, notify, maxHold } = this.options;
    let { acceptLoss } = this.options;
    let run: CopyRun | undefined;
    try {
      for (let tries = 1; ; tries++) {
        run ??= new CopyRun(this.urls.old, this.urls.new, { ...this.copyOptions(), acceptLoss });
        // The user has accepted what was lost before the first copy, and no later loss.
        acceptLoss = undefined;
        const outcome = await this.tryOnce(run).catch((error: Error) => {
          if (error instanceof RecordError) throw error;
          return { reason: error.message, spent: false };
        });
        if (typeof outcome === 'object' && (await this.serving()).side === this.to) return await this.succeed(run);
        if (outcome === 'refused' || signal.aborted)
          return await this.giveUp(run, outcome === 'refused' ? 'refused' : 'stopped');
        if (outcome === 'ended') return await this.giveUp(run, 'stopped');
        if (tries === MOST_ATTEMPTS) {
          const fix = `Run it again. If big keys keep changing, allow more than ${maxHold} ms with --max-hold.`;
          this.findings.push({
            rule: 'hold-too-long',
            severity: 'error',
            message: `It gave up after ${tries} tries. ${outcome.reason}`,
            fix,
          });
          return await this.giveUp(run, 'stopped');
        }
        notify(`${outcome.reason} The calls go on at ${this.from.label}, and the switch will try again.`);
        if (outcome.spent) {
          await this.finish(run).catch(() => {});
          run = undefined;
        }
        await rest(FIRST_REST * 2 ** (tries - 1), signal);
      }
    } finally {
      await run?.finish().catch(() => {});
    }
  }

  /** An object if calls were to be held, whatever came of it. A copy that was `spent` has stopped following. */
  private async tryOnce(run: CopyRun): Promise<'refused' | 'ended' | { reason: string; spent: boolean }> {
    const { signal, maxHold, notify } = this.options;
    const blocked = (): boolean => exitCodeFor(this.judged(run.findings())) !== 0;
    while (!run.inSync && run.status === undefined && !signal.aborted && !blocked()) await rest(LOOK_EVERY, signal);
    if (run.status !== undefined || signal.aborted) return 'ended';
    if (blocked()) return 'refused';
    await this.check(false);
    if (this.isRefused()) return 'refused';
    const { records, proxies, roll, plan } = this;
    const verdict = await this.serving();
    if (verdict.side === this.to || !run.inSync) return { reason: 'The copy is no longer in sync.', spent: false };
    notify('In sync: copied and verified. The proxies hold their calls for a moment.');
    const attempt = new Attempt({
      records,
      proxies,
      verdict,
      roll,
      run,
      blocked,
      settings: this.settings,
      plan,
      maxHold,
      signal,
    });
    const reason = await attempt.run().then(
      () => `The decision was taken back: a replica did not confirm it, or ${this.to.label} no longer stood by.`,
      (error: Error) => {
        if (error instanceof RecordError) throw error;
        return error.message;
      },
    );
    if (attempt.held) this.attempts++;
    return { reason, spent: attempt.cutOver };
  }

  private async finish(run: CopyRun): Promise<CopyResult> {
    const result = await run.finish();
    for (const file of result.undoFiles) this.undoFiles.add(file);
    return result;
  }

  private async succeed(run: CopyRun): Promise<SwitchStatus> {
    await this.proxies.tellOfChange(this.from);
    const copied = await this.finish(run).catch(() => undefined);
    if (copied?.status === 'verified') this.noteCopy(copied);
    // The calls have moved, so nothing is left to refuse.
    this.findings = this.findings.map((finding) => ({
      ...finding,
      severity: finding.severity === 'note' ? 'note' : 'warning',
    }));
    this.findings.push(...this.settings.findings);
    return this.afterwards('switched');
  }

  private async giveUp(run: CopyRun, status: SwitchStatus): Promise<SwitchStatus> {
    this.noteCopy(await this.finish(run));
    if (this.findings.some(({ rule, severity }) => severity === 'error' && rule !== 'stopped-early')) {
      this.findings = this.findings.filter(({ rule }) => rule !== 'stopped-early');
    } else if (!this.isRefused()) {
      this.findings.push({
        rule: 'stopped-early',
        severity: 'error',
        message: 'The switch was interrupted.',
        fix: 'Run the same command again.',
      });
    }
    return status;
  }

  private async afterwards(status: SwitchStatus): Promise<SwitchStatus> {
    const since = performance.now();
    const roll = await callRoll(this.proxies, this.to).catch(() => this.roll);
    // Those that were cut off may have no connection left to be seen by.
    this.roll =
      roll.silent.length > 0 || roll.reports.size > this.roll.reports.size
        ? roll
        : { ...roll, silent: this.roll.silent };
    // The side that was left may be gone by now, and one that never served has no clients of this application.
    const everServed = (await this.to.read().catch(() => undefined))?.record?.epoch;
    const writers = everServed ? await this.writers(since, true).catch(() => undefined) : undefined;
    if (writers !== undefined) this.findings.push(...checkWriters(writers, this.from, true));
    this.strays.push(...(await new LeftSide(this.from, this.to).check().catch(() => [])));
    return status;
  }

  /** Waits until one side plainly serves. A hold that is not this process's own runs out by itself. */
  private async serving(): Promise<Verdict> {
    const { records } = this;
    for (const started = performance.now(); performance.now() - started < PATIENCE; await sleep(LOOK_EVERY)) {
      const verdict = await records.resolve();
      if (verdict?.record.state === 'serving') return verdict;
      if (
        verdict !== undefined &&
        isActive(verdict.record) &&
        performance.now() - started > (verdict.record.hold ?? 0)
      ) {
        await verdict.side.swap(verdict, { ...verdict.record, state: 'serving' }).catch(() => {});
      }
    }
    throw new Error(
      `The records don't tell which side serves. Run the same command again. ${records.trouble?.message ?? ''}`,
    );
  }

  private async check(thorough: boolean): Promise<void> {
    const { proxies, from, to } = this;
    const [roll, writers] = await Promise.all([callRoll(proxies, from), this.writers(this.started, thorough)]);
    this.roll = roll;
    this.findings = this.judged([
      ...(await checkProxies(proxies, roll, from, to, this.plan)),
      ...checkWriters(writers, from),
    ]);
  }

  private async writers(since: number, thorough: boolean): ReturnType<typeof outsideWriters> {
    const { from: side, database, options } = this;
    const isOld = side.role === 'old';
    const databases = isOld ? [database, ...options.plan.databases.keys()] : [0];
    const search = { side, database, databases, since };
    if (!thorough) return outsideWriters(search);
    const deployment = await openDeployment(this.urls[side.role], isOld ? options.sourceAccess : options.targetAccess);
    return outsideWriters({ ...search, deployment });
  }

  private copyOptions(): CopyOptions {
    const { progress, sourceAccess, targetAccess } = this.options;
    const states = (): string =>
      statesOf(this.roll)
        .map(({ address, state }) => `; ${address} ${state}`)
        .join('');
    return {
      ...this.options,
      hasOtherWriters: this.options.accept.has('outside-writer'),
      // The copy reads streams in transactions, which would pass for an outside writer's.
      sourceAccess: { ...sourceAccess, name: OWN_NAME },
      targetAccess: { ...targetAccess, name: OWN_NAME },
      progress: { ...progress, update: (describe) => progress.update(() => describe() + states()) },
    };
  }

  private noteCopy(result: CopyResult): void {
    this.copied = result;
    this.findings.push(...this.judged(result.findings, result.status === 'stopped' || result.status === 'differs'));
  }

  /** With the severities that they have here. What has stopped the copy can't be accepted. */
  private judged(findings: readonly SwitchFinding[], final = false): SwitchFinding[] {
    return findings.map((found) => {
      const finding = { ...found, fix: FIXES[found.rule] ?? found.fix };
      const breaks = finding.severity === 'error' || BREAKING.has(finding.rule);
      if (!breaks || (final && finding.severity === 'error')) return finding;
      if (this.options.accept.has(finding.rule)) return { ...finding, severity: 'warning' };
      const { fix } = finding;
      return {
        ...finding,
        severity: 'error',
        fix: rulesOf('switch').has(finding.rule) ? `${fix} To switch all the same, add --accept ${finding.rule}.` : fix,
      };
    });
  }

  private isRefused(): boolean {
    return exitCodeFor(this.findings) !== 0;
  }
}

export function runSwitch(old: string, fresh: string, options: SwitchOptions): Promise<SwitchResult> {
  return new Switch({ old, new: fresh }, options).run();
}
