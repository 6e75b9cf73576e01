import { expect, it } from 'vitest';
import { ConnectionError } from '../../src/base/errors.js';
import type { Call } from '../../src/cluster/call.js';
import { RetryState } from '../../src/cluster/pending.js';
import { SlotOrder } from '../../src/cluster/slot-order.js';
import { ErrorReply } from '../../src/protocol/resp/reply.js';
import { seeded } from '../faults/actions.js';
import { callOf } from './calls.js';

const TRYAGAIN = new ErrorReply('TRYAGAIN Multiple keys request during rehashing of slot');
const ASK = new ErrorReply('ASK 0 other:1');
const tick = () => new Promise((resolve) => process.nextTick(resolve));

/** Two nodes whose connections are queues, and the little of the router that drives a `SlotOrder`. */
class Model {
  readonly nodes = ['one:1', 'other:1'].map((address) => ({ address, trouble: undefined, waiting: 0 }));
  readonly owners = [0, 1];
  readonly lanes = [1, 2, 3, 4].map((id) => {
    const calls: Call[] = [];
    return { id, calls, send: (call: Call) => calls.push(call) };
  });
  readonly order = new SlotOrder({
    ownerOf: (slot) => this.nodes[this.owners[slot]],
    laneFor: (call) => this.laneFor(call),
    checkHealth() {},
  } as never);
  readonly issued: Call[] = [];
  /** The writes that took effect and the reads whose replies were passed on, in the order in which they ran. */
  readonly ran: Call[] = [];
  readonly results = new Map<Call, string>();

  laneFor({ slot, lane, retry }: Call) {
    const node = retry?.asking ? 1 - this.owners[slot] : this.owners[slot];
    return this.lanes[2 * node + (lane === 'large' ? 1 : 0)];
  }

  submit(command: string, options = {}) {
    const call = callOf(command, { timeout: 60_000, ...options });
    call.reportTo(
      () => this.results.set(call, 'ok'),
      (error) => this.results.set(call, error.outcome === 'unknown' ? 'unknown' : error.code),
    );
    this.issued.push(call);
    const lane = this.laneFor(call);
    const well = this.nodes[this.owners[call.slot]].trouble === undefined;
    if (well && this.order.admit(call.slot, lane.id)) lane.send(call);
    else this.order.hold(call);
    return call;
  }

  answer(lane = this.lanes[0]) {
    const call = lane.calls.shift();
    if (call === undefined || !this.order.answered(call)) return;
    this.ran.push(call);
    call.succeed('OK');
  }

  refuse(cause: ErrorReply, lane = this.lanes[0]) {
    const call = lane.calls.shift();
    if (call !== undefined) this.resend(call, cause);
  }

  /** The first `written` calls had been sent, and the first `run` of those have run. */
  lose(written: number, run: number, lane = this.lanes[0]) {
    for (const [index, call] of lane.calls.splice(0).entries()) {
      if (call.reads || index >= written) {
        this.resend(call, new ConnectionError('lost', 'CONNECTION_LOST'));
        continue;
      }
      if (index < run) this.ran.push(call);
      this.order.lost(call);
      call.fail(new ConnectionError('lost', 'CONNECTION_LOST', 'unknown'));
    }
  }

  /** Answers everything, with no more faults. */
  async finish() {
    for (const node of this.nodes) node.trouble = undefined;
    this.order.wake();
    for (await tick(); this.lanes.some(({ calls }) => calls.length > 0); await tick()) {
      for (const lane of this.lanes) while (lane.calls.length > 0) this.answer(lane);
    }
    this.order.close();
    return this.issued.map((call) => this.results.get(call));
  }

  private resend(call: Call, cause: ErrorReply | ConnectionError) {
    call.retry ??= new RetryState();
    call.retry.cause = cause;
    call.retry.asking = cause === ASK;
    if (cause === TRYAGAIN) call.retry.rests++;
    this.order.retry(call);
  }
}

it('sends refused calls again before those that came later', async () => {
  const model = new Model();
  model.submit('SET a 1');
  model.refuse(ASK);
  model.submit('SET a 2');
  expect(await model.finish()).toEqual(['ok', 'ok']);
  expect(model.ran).toEqual(model.issued);
});

it('drops a refused write that a later one on its key has passed, and no other', async () => {
  const model = new Model();
  for (const command of ['SET a 1', 'SET b 1', 'SET a 2']) model.submit(command);
  model.refuse(TRYAGAIN);
  model.refuse(TRYAGAIN);
  expect(await model.finish()).toEqual(['OVERTAKEN', 'ok', 'ok']);
});

it('repeats a read that missed a refused write', async () => {
  const model = new Model();
  model.submit('SET a 1');
  model.submit('GET a');
  model.refuse(TRYAGAIN);
  expect(await model.finish()).toEqual(['ok', 'ok']);
  expect(model.ran).toEqual(model.issued);
});

it('holds calls for a node that is not well, and fails them at their deadline with its trouble', async () => {
  const model = new Model();
  model.nodes[0].trouble = new ErrorReply('LOADING Redis is loading the dataset in memory');
  const call = model.submit('SET a 1', { timeout: 1 });
  expect(model.nodes[0].waiting).toBe(1);
  const error = await new Promise((resolve) => {
    call.reportTo(resolve, resolve);
  });
  expect(error).toMatchObject({ code: 'TIMEOUT', outcome: 'not-run', message: expect.stringContaining('LOADING') });
  expect([model.nodes[0].waiting, model.lanes[0].calls]).toEqual([0, []]);
  model.order.close();
});

async function randomRun(seed: number) {
  const random = seeded(seed);
  const model = new Model();
  for (let step = 0; step < 150; step++) {
    const slot = random(2);
    const key = () => `{${slot}}${random(3)}`;
    const busy = model.lanes.filter(({ calls }) => calls.length > 0);
    const lane = busy[random(busy.length)] ?? model.lanes[0];
    const dice = random(100);
    if (dice < 35) {
      const command = [`GET ${key()}`, `SET ${key()} 1`, `MGET ${key()} ${key()}`, `DEL ${key()} ${key()}`][random(4)];
      model.submit(command, { slot, lane: random(8) === 0 ? 'large' : 'main' });
    } else if (dice < 60) model.answer(lane);
    else if (dice < 72) model.refuse([ASK, TRYAGAIN][random(2)], lane);
    else if (dice < 76) model.lose(random(5), random(5), lane);
    else if (dice < 82) {
      if (dice < 79) model.owners[slot] = 1 - model.owners[slot];
      else model.nodes[slot].trouble = random(3) === 0 ? TRYAGAIN : undefined;
      model.order.wake();
    } else await tick();
    const carriers = model.lanes.filter(({ calls }) => calls.some((call) => call.slot === slot));
    if (carriers.length > 1) expect.fail(`seed ${seed}: slot ${slot} is in flight on two connections`);
  }
  await model.finish();
  return model;
}

/** What a run did that it must not. */
function faultsOf({ issued, ran, results, order, nodes }: Model) {
  const faults: string[] = [];
  const name = (call: Call) => `#${issued.indexOf(call)} ${call.argv.join(' ')} (${results.get(call)})`;
  for (const call of issued) {
    const result = results.get(call);
    const runs = ran.filter((other) => other === call).length;
    const allowed = result === 'unknown' ? runs <= 1 : runs === (result === 'ok' ? 1 : 0);
    if (result === undefined || !allowed) faults.push(`${name(call)} ran ${runs} times`);
  }
  for (const [index, first] of ran.entries()) {
    for (const second of ran.slice(index + 1)) {
      if (issued.indexOf(first) < issued.indexOf(second) || (first.reads && second.reads)) continue;
      // A write that failed as 'unknown' has no promised place among the writes, but no earlier read may see it.
      if (results.get(first) === 'unknown' && !second.reads) continue;
      if (first.keys().some((key) => second.keys().includes(key))) faults.push(`${name(first)} passed ${name(second)}`);
    }
  }
  if (!order.isIdle(0) || !order.isIdle(1) || nodes.some(({ waiting }) => waiting !== 0))
    faults.push('counts are left');
  return faults;
}

it('keeps the order per key under random refusals, redirects and lost connections', async () => {
  const results = new Set<string>();
  for (let seed = 1; seed <= Number(process.env.SLOTWISE_ORDER_SEEDS ?? 50); seed++) {
    const model = await randomRun(seed);
    expect(faultsOf(model), `seed ${seed}`).toEqual([]);
    for (const result of model.results.values()) results.add(result);
  }
  expect([...results].sort()).toEqual(['CONNECTION_LOST', 'OVERTAKEN', 'ok', 'unknown']);
});
