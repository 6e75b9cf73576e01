// The long form: SAGA_TRANSFERS=10000 SAGA_ROUNDS=50 SAGA_SEED=7 npx vitest run test/saga/chaos
import { type ChildProcess, fork } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import fc from 'fast-check';
import { expect, it, type TestContext } from 'vitest';
import { type ConnectTarget, connect, type SagaResult } from '../../src/index.js';
import { listSagas } from '../../src/saga/operator.js';
import { collect, range } from '../support/client.js';
import { until } from '../support/wait.js';
import { defineTransfer, type Transfer } from './bank.js';
import { cluster, endpoint, type Keep, sentinel } from './deployments.js';

const TRANSFERS = Number(process.env.SAGA_TRANSFERS ?? 1000);
const SEED = Number(process.env.SAGA_SEED ?? 1);
const OPENING_BALANCE = 100;
const IN_FLIGHT = 48;

const accounts = range(100).map((n) => (n % 2 ? `account:${n}` : `account:{${n}}`));
const draw = (count: number, below: number, salt: number) =>
  fc.sample(fc.noBias(fc.nat(below - 1)), { seed: SEED * 10 + salt, numRuns: count });
const [payers, payees, amounts] = [draw(TRANSFERS, 100, 0), draw(TRANSFERS, 110, 1), draw(TRANSFERS, 80, 2)];
// One in eleven goes to an account that doesn't exist, so its debit is undone.
const inputs = range(TRANSFERS).map(
  (n) =>
    ({
      from: accounts[payers[n] as number],
      to: accounts[payees[n] as number] ?? `closed:${n}`,
      amount: amounts[n],
    }) as Transfer,
);

/** Three worker processes, kept busy with the transfers up to `limit`. */
class Crew {
  readonly reported: SagaResult[] = [];
  readonly crashed: unknown[] = [];
  readonly workers = new Map<ChildProcess, Set<string>>();
  private next = 0;
  private limit = 0;

  constructor(
    private readonly file: string,
    private readonly target: ConnectTarget,
  ) {
    for (let n = 0; n < 3; n++) this.hire();
  }

  get idle() {
    return this.next === this.limit && [...this.workers.values()].every((ids) => ids.size === 0);
  }

  /** Resolves as a result comes in, so the other transfers are under way. */
  release(limit: number) {
    this.limit = limit;
    this.feed();
    return Promise.any(
      [...this.workers.keys()].map((worker) => new Promise((resolve) => worker.once('message', resolve))),
    );
  }

  /** Spreads them over half a second, since a failover takes a while to get to the promotion. */
  async trickle(limit: number) {
    const step = Math.ceil((limit - this.limit) / 50);
    for (; this.limit < limit; await sleep(10)) {
      this.limit = Math.min(limit, this.limit + step);
      this.feed();
    }
  }

  busiest() {
    return ([...this.workers].sort(([, a], [, b]) => b.size - a.size)[0] as [ChildProcess, Set<string>])[0];
  }

  kill(worker: ChildProcess) {
    this.workers.delete(worker);
    worker.kill('SIGKILL');
  }

  hire() {
    const worker = fork(this.file, [JSON.stringify(this.target)], { execArgv: [] });
    const ids = new Set<string>();
    this.workers.set(worker, ids);
    worker.on('exit', (code) => this.workers.has(worker) && this.crashed.push(code));
    worker.on('message', (result: SagaResult) => {
      this.reported.push(result);
      ids.delete(result.id);
      this.feed();
    });
    this.feed();
  }

  private feed() {
    for (const [worker, ids] of this.workers) {
      for (; ids.size < IN_FLIGHT / 3 && this.next < this.limit; this.next++) {
        ids.add(`${this.next}`);
        worker.send({ id: `${this.next}`, input: inputs[this.next] }, () => {});
      }
    }
  }
}

async function startCrew(target: ConnectTarget, { onTestFinished }: TestContext) {
  const folder = await mkdtemp(join(tmpdir(), 'slotwise-saga-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const outfile = join(folder, 'worker.mjs');
  await build({ entryPoints: ['test/saga/chaos-worker.ts'], outfile, bundle: true, format: 'esm', platform: 'node' });
  const crew = new Crew(outfile, target);
  onTestFinished(() => [...crew.workers.keys()].forEach(crew.kill, crew));
  return crew;
}

const LONG_ROUNDS = Number(process.env.SAGA_ROUNDS ?? 0);

interface Scenario {
  kind: 'cluster' | 'sentinel' | 'endpoint';
  rounds: number;
  policy: string;
}

const TITLE = 'keeps every balance exact while workers, connections and primaries fail: $kind, $policy';
const OPTIONS = { timeout: 160_000 + LONG_ROUNDS * 20_000 };

it.for<Scenario>([{ kind: 'cluster', rounds: 5, policy: 'noeviction' }])(TITLE, OPTIONS, transferUnderFaults);
// These have one primary each, and mostly wait for its failover.
it.concurrent.for<Scenario>([
  { kind: 'sentinel', rounds: 4, policy: 'noeviction' },
  { kind: 'endpoint', rounds: 4, policy: 'volatile-lru' },
])(TITLE, OPTIONS, transferUnderFaults);

async function transferUnderFaults({ kind, policy, ...short }: Scenario, context: TestContext) {
  const keep: Keep = async (starting) => {
    const resource = await starting;
    context.onTestFinished(async () => await resource[Symbol.asyncDispose]());
    return resource;
  };
  const rounds = LONG_ROUNDS || short.rounds;
  const { target, servers, faults: ofServers } = await { cluster, sentinel, endpoint }[kind](keep, accounts);
  for (const server of servers) await server.call('CONFIG', 'SET', 'maxmemory-policy', policy);
  const redis = await keep(connect(target));
  const transfer = defineTransfer('chaos');
  await redis.with({ replicas: 1 }).mset(accounts.map((key) => [key, OPENING_BALANCE] as const));
  const crew = await startCrew(target, context);
  const patient = redis.with({ timeout: 30_000 });
  const picks = draw(rounds, 300, 3);
  const recovered: SagaResult[] = [];

  const faults = [
    async function killWorker() {
      crew.kill(crew.busiest());
      crew.hire();
    },
    async function freezeWorker() {
      const worker = crew.busiest();
      worker.kill('SIGSTOP');
      recovered.push(...(await transfer.recover(redis)));
      worker.kill('SIGCONT');
    },
    async function cutConnections() {
      await Promise.all(servers.map((node) => node.call('CLIENT', 'KILL', 'TYPE', 'normal')));
    },
  ];
  for (const round of range(rounds)) {
    const limit = Math.round((TRANSFERS * (round + 1)) / rounds);
    const turn = round % (faults.length + ofServers.length);
    const ofServer = ofServers[turn - faults.length];
    const pick = picks[round] as number;
    if (ofServer !== undefined && kind !== 'cluster') {
      await Promise.all([crew.trickle(limit), ofServer(pick)]);
    } else {
      await crew.release(limit);
      await (ofServer ?? faults[turn])?.(pick);
    }
    await until(() => crew.idle || crew.crashed.length > 0, { timeout: 60_000 });
    expect(crew.crashed).toEqual([]);
  }
  for (const worker of [...crew.workers.keys()]) crew.kill(worker);

  recovered.push(...(await transfer.recover(redis)));
  expect(await listSagas(redis, undefined)).toEqual([]);
  // A killed worker may not have begun some of its transfers.
  const results = await Promise.all(
    inputs.map(async (input, n) => (await transfer.status(patient, `${n}`)) ?? transfer.run(redis, `${n}`, input)),
  );
  for (const result of [...crew.reported, ...recovered]) expect(results[Number(result.id)]).toEqual(result);

  const expected = new Map(accounts.map((key) => [key, OPENING_BALANCE]));
  for (const [n, { from, to, amount }] of inputs.entries()) {
    if (results[n]?.status !== 'done') continue;
    expected.set(from, (expected.get(from) as number) - amount);
    expected.set(to, (expected.get(to) as number) + amount);
  }
  const balances = (await redis.mget(accounts)).map(Number);
  expect(balances).toEqual([...expected.values()]);
  expect(balances.reduce((sum, balance) => sum + balance)).toBe(100 * OPENING_BALANCE);
  expect(Math.min(...balances)).toBeGreaterThanOrEqual(0);

  const endings = results.map((result) => ('step' in result ? `${result.status} at ${result.step}` : result.status));
  expect(new Set(endings)).toEqual(new Set(['done', 'undone at 0', 'undone at 1']));
  const keys = await collect(redis.scan({ match: 'slotwise:saga:*' }));
  const lifetimes = await redis.pipeline((p) => keys.map((key) => p.pttl(key)));
  expect(new Set(lifetimes.map((left) => left > 0))).toEqual(new Set([policy === 'noeviction']));

  const count = (ending: string) => `${endings.filter((other) => other === ending).length} ${ending}`;
  console.log(
    `${[...new Set(endings)].map(count).join(', ')}; ${TRANSFERS - crew.reported.length} lost their worker, ` +
      `${results.filter(({ replicated }) => !replicated).length} went on without a replica`,
  );
}
