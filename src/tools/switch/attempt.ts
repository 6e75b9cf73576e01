/** One try at moving the calls, while the copy is in sync. Whatever becomes of this process, the proxies end the hold. */
import { setTimeout as sleep } from 'node:timers/promises';
import { script } from '../../engine/script.js';
import { markKeyIn } from '../../protocol/keys/reserved.js';
import type { Replication, SwitchRecord } from '../../proxy/switch/record.js';
import { foreignRecord, type Records, type Verdict } from '../../proxy/switch/records.js';
import type { Reading, Side } from '../../proxy/switch/side.js';
import { countWrites, uncounted } from '../../proxy/switch/stray-writes.js';
import { runIdOf } from '../../transport/dial.js';
import { listed } from '../shared/findings-text.js';
import type { Roll } from './checks.js';
import type { CopyRun } from './copy-run.js';
import type { Proxies } from './proxies.js';
import type { CarriedSettings } from './settings.js';

const PREPARES_IN = 10_000;
const EVENTS = 'notify-keyspace-events';
const MARK = script("redis.call('SET', KEYS[1], '') return redis.call('DEL', KEYS[1])");

export interface AttemptOptions {
  readonly records: Records;
  readonly proxies: Proxies;
  /** The side that serves, and its record. */
  readonly verdict: Verdict;
  readonly roll: Roll;
  readonly run: CopyRun;
  /** Whether the copy has found something that stops a switch. */
  blocked(): boolean;
  readonly settings: CarriedSettings;
  readonly plan: string;
  readonly maxHold: number;
  readonly signal: AbortSignal;
}

/** An application turned its notifications on at its start, on the side that served then. */
async function carryEventSetting(from: Side, to: Side): Promise<void> {
  const flagsOf = async (side: Side): Promise<string> => {
    const [node] = await side.primaries();
    // Where CONFIG is denied, the application can't have set it either.
    const settings = await node?.call<Record<string, string>>('CONFIG', 'GET', EVENTS).catch(() => undefined);
    return settings?.[EVENTS] ?? '';
  };
  const wanted = await flagsOf(from);
  if (wanted === '') return;
  const flags = wanted + (await flagsOf(to));
  const setting = (await to.connect()).nodes().map(async (node) => {
    await node.call('CONFIG', 'SET', EVENTS, flags).catch((error: Error) => {
      if (node.role === 'primary' && [...wanted].some((flag) => !flags.slice(wanted.length).includes(flag)))
        throw error;
    });
  });
  await Promise.all(setting);
}

/** The primaries, each with its number of replicas. One that was promoted is missed there before any client hears of it. */
async function processesOf(side: Side): Promise<string> {
  const ids = (await side.primaries()).map(async (node) => {
    const [id, { replicas }] = await Promise.all([
      runIdOf((argv) => node.call(...(argv as [string]))),
      side.replication(node),
    ]);
    return `${id ?? node.address}+${replicas}`;
  });
  return (await Promise.all(ids)).sort().join();
}

/** Resolves once every shard's replicas have all that its primary has. */
async function confirmData(side: Side): Promise<void> {
  const client = await side.connect();
  const confirming = (await side.primaries()).map(async (node) => {
    const { replicas } = await side.replication(node);
    if (replicas > 0) await client.with({ replicas }).run(MARK, [markKeyIn(node.slots[0]?.[0] ?? 0)], []);
  });
  await Promise.all(confirming);
}

export class Attempt {
  /** Whether the proxies were told to hold, and whether the copy was told to cut over. */
  held = false;
  cutOver = false;
  private readonly from: Side;
  private readonly to: Side;
  /** Set once the hold is over, after which no further step is taken. */
  private over = false;

  constructor(private readonly options: AttemptOptions) {
    this.from = options.verdict.side;
    this.to = options.records.otherThan(this.from);
  }

  /** Rejects with the reason if it did not get to its decision. The records say which side serves. */
  async run(): Promise<void> {
    const { proxies, verdict, maxHold, signal } = this.options;
    const { from, to } = this;
    await carryEventSetting(from, to);
    await this.askAll('prepare', PREPARES_IN);
    const record = await this.standBy();
    const [processes, replication] = await Promise.all([processesOf(to), from.replication()]);
    // What would be too slow during the hold is found out before it.
    await Promise.all([confirmData(to), from.confirm(verdict, replication.replicas)]);
    signal.throwIfAborted();
    const holding = await from.swap(verdict, { ...record, state: 'holding' });
    if (holding === undefined) throw new Error('Somebody else has changed the record.');
    this.held = true;
    const done = new AbortController();
    const timeUp = sleep(maxHold, undefined, { signal: AbortSignal.any([signal, done.signal]) }).then(() => {
      throw new Error(`The last changes could not be copied and confirmed within ${maxHold} ms.`);
    });
    try {
      await Promise.race([this.decide(holding, record, processes, replication), timeUp]);
    } catch (error) {
      await this.callOff(record.epoch);
      throw error;
    } finally {
      this.over = true;
      done.abort();
      await proxies.tellOfChange(from);
    }
  }

  private async standBy(): Promise<SwitchRecord> {
    const { verdict, roll, records, plan, maxHold } = this.options;
    const theirs = await this.to.read();
    if (theirs.record !== undefined && theirs.record.move !== verdict.record.move) throw foreignRecord(this.to);
    if (theirs.record?.state === 'serving' && theirs.record.epoch > verdict.record.epoch)
      throw new Error('The other side serves already.');
    const origins = [records.origin, ...Array.from(roll.reports.values(), ({ origin }) => origin)];
    const record: SwitchRecord = {
      ...verdict.record,
      epoch: Math.max(verdict.record.epoch, theirs.record?.epoch ?? 0) + 1,
      hold: maxHold,
      plan,
      from: [...new Set([...(verdict.record.from ?? []), ...origins])],
    };
    const standby = await this.to.swap(theirs, { ...record, state: 'standby' });
    if (standby === undefined || !(await this.to.confirm(standby)))
      throw new Error('Somebody else has changed the record.');
    return record;
  }

  private async decide(holding: Reading, record: SwitchRecord, processes: string, awaits: Replication): Promise<void> {
    const { proxies, run, maxHold } = this.options;
    const { from, to } = this;
    const calledOff = new Error('The proxies ended the hold, since its time was up.');
    const held = await this.askAll('hold', maxHold / 2);
    const fenced = await from.swap(holding, { ...record, state: 'fenced' });
    if (fenced === undefined || !(await from.confirm(fenced, awaits.replicas))) throw calledOff;
    await proxies.fence(from, held);
    // Before the copy drains, so that each write is either copied or counted.
    const left = await countWrites(from).catch(() => uncounted(from));
    if (this.over) return;
    this.cutOver = true;
    if (!(await run.cutOver())) throw new Error('The two sides did not agree.');
    if (this.options.blocked()) throw new Error('The last changes have keys that the copy leaves out.');
    await Promise.all([this.askAll('arm', maxHold), confirmData(to)]);
    if ((await processesOf(to)) !== processes)
      throw new Error(`${to.label} has failed over or restarted, or its replicas have changed.`);
    if (this.over || (await from.swap(fenced, { ...record, state: 'moved', awaits, left }, awaits.id)) === undefined)
      throw calledOff;
  }

  /** Gives the ids of all that did it. Each proxy that answered the roll must be among them. */
  private async askAll(ask: 'prepare' | 'hold' | 'arm', timeout: number): Promise<Set<string>> {
    const { proxies, roll, settings, verdict } = this.options;
    const answers = await proxies.ask(this.from, ask, roll.reports.keys(), timeout);
    const failed = [...roll.reports].flatMap(([id, { address }]) => {
      const problem = answers.has(id) ? answers.get(id)?.problem : 'It did not answer in time.';
      return problem === undefined ? [] : `${address}: ${problem}`;
    });
    if (failed.length > 0)
      throw new Error(`A proxy could not ${ask === 'hold' ? 'finish its calls' : 'get ready'}. ${listed(failed, 3)}`);
    const changed = [...answers.values()].flatMap((answer) => answer.settings ?? []);
    if (ask !== 'arm') await settings.carry([...(verdict.record.settings ?? []), ...changed]);
    return new Set([...answers].flatMap(([id, { problem }]) => (problem === undefined ? id : [])));
  }

  /** If this fails, the proxies do the same. */
  private async callOff(epoch: number): Promise<void> {
    this.over = true;
    const reading = await this.from.read().catch(() => undefined);
    const { record } = reading ?? {};
    if (reading === undefined || record?.epoch !== epoch || (record.state !== 'holding' && record.state !== 'fenced'))
      return;
    await this.from.swap(reading, { ...record, state: 'serving' }).catch(() => {});
  }
}
