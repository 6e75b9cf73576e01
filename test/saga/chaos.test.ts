// The long form: SAGA_TRANSFERS=10000 SAGA_ROUNDS=50 SAGA_SEED=7 npx vitest run test/saga/chaos
import { type ChildProcess, fork } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import fc from 'fast-check';
import { expect, it, onTestFinished } from 'vitest';
import type { LocalNode } from '../../src/dev/index.js';
import { type SagaResult, slotOf } from '../../src/index.js';
import { listSagas } from '../../src/saga/operator.js';
import { collect, connectForTest, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';
import { defineTransfer, type Transfer } from './bank.js';

const TRANSFERS = Number(process.env.SAGA_TRANSFERS ?? 1000);
const ROUNDS = Number(process.env.SAGA_ROUNDS ?? 5);
const SEED = Number(process.env.SAGA_SEED ?? 1);
const OPENING_BALANCE = 100;
const IN_FLIGHT = 48;

const cluster = useCluster();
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

  constructor(private readonly file: string) {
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

  busiest() {
    return ([...this.workers].sort(([, a], [, b]) => b.size - a.size)[0] as [ChildProcess, Set<string>])[0];
  }

  kill(worker: ChildProcess) {
    this.workers.delete(worker);
    worker.kill('SIGKILL');
  }

  hire() {
    const worker = fork(
      this.file,
      cluster.nodes.map(({ url }) => url),
      { execArgv: [] },
    );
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

async function startCrew() {
  const folder = await mkdtemp(join(tmpdir(), 'slotwise-saga-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const outfile = join(folder, 'worker.mjs');
  await build({ entryPoints: ['test/saga/chaos-worker.ts'], outfile, bundle: true, format: 'esm', platform: 'node' });
  const crew = new Crew(outfile);
  onTestFinished(() => [...crew.workers.keys()].forEach(crew.kill, crew));
  return crew;
}

it('keeps every balance exact while workers, connections, slots and primaries fail', {
  timeout: 60_000 + ROUNDS * 20_000,
}, async () => {
  const redis = await connectForTest(cluster.nodes.map(({ url }) => url));
  const transfer = defineTransfer('chaos');
  await redis.with({ replicas: 1 }).mset(accounts.map((key) => [key, OPENING_BALANCE] as const));
  const crew = await startCrew();
  const patient = redis.with({ timeout: 30_000 });
  const picks = draw(ROUNDS, 300, 3);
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
      await Promise.all(cluster.nodes.map((node) => node.call('CLIENT', 'KILL', 'TYPE', 'normal')));
    },
    async function moveSlots(pick: number) {
      const busy = accounts.slice(pick % 97, (pick % 97) + 3).map(slotOf);
      const moves = [];
      for (const slot of new Set([...busy, (pick % 256) * 64])) moves.push(await cluster.beginMove(slot));
      // One at a time: two nodes that migrate to each other block each other.
      for (const move of moves) await move.finish();
    },
    async function killPrimary(pick: number) {
      const primary = (await cluster.primaries())[pick % 3] as LocalNode;
      await primary.stop();
      await cluster.ready();
      await primary.restart();
      await cluster.ready();
    },
  ];
  for (const round of range(ROUNDS)) {
    await crew.release(Math.round((TRANSFERS * (round + 1)) / ROUNDS));
    await faults[round % faults.length]?.(picks[round] as number);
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
  expect(await redis.pipeline((p) => keys.map((key) => p.pttl(key)))).not.toContain(-1);

  const count = (ending: string) => `${endings.filter((other) => other === ending).length} ${ending}`;
  console.log(
    `${[...new Set(endings)].map(count).join(', ')}; ${TRANSFERS - crew.reported.length} lost their worker, ` +
      `${results.filter(({ replicated }) => !replicated).length} went on without a replica`,
  );
});
