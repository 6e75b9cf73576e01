import { describe, expect, it } from 'vitest';
import { type Client, script, slotOf, TimeoutError } from '../../src/index.js';
import { defineSaga } from '../../src/saga/define.js';
import { SagaLocation } from '../../src/saga/names.js';
import { guarded } from '../../src/saga/step-script.js';
import { runProgram } from '../faults/setup.js';
import { credit, debit, openBank } from '../saga/bank.js';
import { intercept, pauseAfter } from '../saga/intercept.js';
import { runCli } from '../support/cli.js';
import { connectForTest, failureOf, range } from '../support/client.js';
import { useCluster } from '../support/cluster.js';
import { until } from '../support/wait.js';

const cluster = useCluster({ replicas: 0 });

/** A bank whose saga has learnt the servers' clock, so that its first call is the one that writes the record. */
async function warmBank(...args: Parameters<typeof openBank>) {
  const bank = await openBank(...args);
  await bank.transfer.run(args[0], 'warm', { ...bank.input, amount: 0 });
  return bank;
}

describe.each([
  { status: 'done', which: 'input', calls: 7, after: [70, 130] },
  { status: 'undone', which: 'refusedInput', calls: 9, after: [100, 100] },
] as const)('a saga that ends $status', ({ status, which, calls, after }) => {
  it('is recovered from a crash between any two calls', async () => {
    const redis = await connectForTest(cluster.url);
    for (let made = 1; made <= calls; made++) {
      const { transfer, balances, lifetimes, [which]: input } = await warmBank(redis);
      expect((await pauseAfter(made, () => transfer.run(redis, 'a', input))).paused).toBe(made < calls);
      await Promise.all([transfer.recover(redis), transfer.recover(redis)]);
      expect(await transfer.status(redis, 'a')).toMatchObject({ status });
      expect(await balances()).toEqual(after);
      expect(await lifetimes()).not.toContain(-1);
      expect(await transfer.recover(redis)).toEqual([]);
    }
  });

  it('comes to the same end when the first reply to every call is lost', async () => {
    const redis = await connectForTest(cluster.url);
    const { transfer, balances, [which]: input } = await warmBank(redis);
    const seen = new Set<string>();
    const lose = async (send: () => Promise<unknown>, argv: unknown[]) => {
      const reply = await send();
      if (seen.has(argv.join())) return reply;
      seen.add(argv.join());
      throw new TimeoutError('No answer.', 'unknown');
    };
    expect(await intercept(lose, () => transfer.run(redis, 'a', input))).toMatchObject({ status });
    expect(await balances()).toEqual(after);
  });

  it('gives a process that wakes at any point the result that another has reached', async () => {
    const [redis, other] = [await connectForTest(cluster.url), await connectForTest(cluster.url)];
    for (let made = 0; made < calls; made++) {
      const { transfer, balances, lifetimes, [which]: input } = await warmBank(redis);
      const sleeper = await pauseAfter(made, () => transfer.run(redis, 'a', input));
      const result = await transfer.run(other, 'a', input);
      expect(await sleeper.wake()).toEqual(result);
      expect(await balances()).toEqual(after);
      expect(await lifetimes()).not.toContain(-1);
    }
  });

  it('is not harmed by a process that wakes at any point after everything has expired', async () => {
    const [redis, other] = [await connectForTest(cluster.url), await connectForTest(cluster.url)];
    const sleepAt = async (made: number) => {
      const { transfer, balances, lifetimes, [which]: input } = await warmBank(redis, { retention: 3000 });
      const sleeper = await pauseAfter(made, () => transfer.run(redis, 'a', input));
      await transfer.run(other, 'a', input);
      await until(async () => (await lifetimes()).length === 0, { interval: 200 });
      const ending = await sleeper.wake().then(
        (result) => result.status,
        (error) => error.code,
      );
      expect(ending).toBe(made < calls - 3 ? 'SAGA_EXPIRED' : status);
      expect(await balances()).toEqual(after);
      expect(await lifetimes()).toEqual([]);
    };
    await Promise.all(range(calls).map(sleepAt));
  });
});

describe('an unfinished saga', () => {
  it('has no lifetime, and goes on when its process wakes after the not-after time', async () => {
    const redis = await connectForTest(cluster.url);
    const { transfer, input, balances, lifetimes } = await warmBank(redis, { retention: 2000 });
    const sleeper = await pauseAfter(2, () => transfer.run(redis, 'a', input));
    await redis.set('timer', '', { px: 2000 });
    await until(async () => !(await redis.exists('timer')), { interval: 100 });
    expect(await lifetimes()).toEqual([-1, -1]);
    expect(await transfer.status(redis, 'a')).toMatchObject({ status: 'running' });
    expect(await sleeper.wake()).toMatchObject({ status: 'done' });
    expect(await balances()).toEqual([70, 130]);
  });

  it('is finished with the plan that it started with', async () => {
    const redis = await connectForTest(cluster.url);
    const { name, transfer, input, balances } = await warmBank(redis);
    for (const id of ['a', 'b']) await pauseAfter(2, () => transfer.run(redis, id, input));
    const deployed = defineSaga(name, (_: typeof input) => [{ keys: [input.to], args: [1], run: debit }]);
    expect(await deployed.run(redis, 'a', input)).toMatchObject({ status: 'done' });
    expect(await deployed.recover(redis)).toMatchObject([{ id: 'b', status: 'done' }]);
    expect(await balances()).toEqual([40, 160]);
  });

  it('is found among thousands, by its own saga alone', async () => {
    const redis = await connectForTest(cluster.url);
    const { name, transfer, input, balances } = await warmBank(redis);
    const ids = range(2500).map((n) => `${n}:é{}`);
    await Promise.all(ids.map((id) => pauseAfter(1, () => transfer.run(redis, id, { ...input, amount: 1 }))));
    expect(await defineSaga(name.slice(0, -1), () => []).recover(redis)).toEqual([]);
    expect((await transfer.recover(redis)).map(({ id }) => id).sort()).toEqual(ids.sort());
    expect(await balances()).toEqual([0, 200]);
  });

  it('is finished in the background within 15 s, also under fake timers', async () => {
    const redis = await connectForTest(cluster.url);
    const { transfer, input, balances } = await warmBank(redis);
    const faked = await warmBank(redis);
    await pauseAfter(2, () => faked.transfer.run(redis, 'before', faked.input));
    const program = runProgram(`
      import { syncBuiltinESMExports } from 'node:module';
      import { mock } from 'node:test';
      import { defineSaga } from '${new URL('../../src/index.ts', import.meta.url)}';
      process.removeAllListeners('warning');
      mock.timers.enable();
      syncBuiltinESMExports();
      const redis = await connect('${cluster.url}');
      const onResult = ({ id }) => id === 'after' && redis.close().then(() => console.log('"closed"'));
      defineSaga('${faked.name}', () => []).keepRecovering(redis, { onResult });`);
    const inProgram = until(async () => (await faked.balances())[1] === 130, { timeout: 30_000 })
      .then(() => pauseAfter(2, () => faked.transfer.run(redis, 'after', faked.input)))
      .then(() => program.done);
    const heard: string[] = [];
    await pauseAfter(2, () => transfer.run(redis, 'before', input));
    await using _ = transfer.keepRecovering(redis, { onResult: ({ id }) => heard.push(id) });
    await until(() => heard.includes('before'));
    await pauseAfter(2, () => transfer.run(redis, 'after', input));
    await until(() => heard.includes('after'), { timeout: 15_000 });
    expect(await balances()).toEqual([40, 160]);
    expect(await inProgram).toBe('closed');
  });

  it('is finished in the background although a listener rejects', async () => {
    const redis = await connectForTest(cluster.url);
    const { transfer, input } = await warmBank(redis);
    const errors: Error[] = [];
    await pauseAfter(2, () => transfer.run(redis, 'a', input));
    await using _ = transfer.keepRecovering(redis, {
      onResult: ({ status }) => Promise.reject(new Error(`deaf to ${status}`)),
      onError: (error) => errors.push(error),
    });
    await until(() => errors.length > 0);
    expect(errors).toMatchObject([{ message: 'deaf to done' }]);
  });

  it('is left to recovery by a caller that aborts', async () => {
    const redis = await connectForTest(cluster.url, { cache: true, readFrom: 'replica' });
    const { transfer, input, balances } = await warmBank(redis);
    const controller = new AbortController();
    const view = redis.with({ binary: true, signal: controller.signal });
    const abortAfterDebit = (send: () => Promise<unknown>, argv: unknown[]) =>
      send().finally(() => argv.includes(input.from) && controller.abort());
    const error = await failureOf(intercept(abortAfterDebit, () => transfer.run(view, 'a', input)));
    expect(error).toMatchObject({ name: 'AbortError', outcome: 'unknown' });
    expect(await transfer.recover(redis.with({ binary: true }))).toMatchObject([{ id: 'a', status: 'done' }]);
    expect(await balances()).toEqual([70, 130]);
  });

  it('waits for a half-moved slot, and is never undone for it', async () => {
    const redis = await connectForTest(cluster.url);
    const { transfer, input, balances } = await warmBank(redis, { timeout: 300 });
    const move = await cluster.beginMove(slotOf(input.to));
    const error = await failureOf(transfer.run(redis.with({ timeout: 200 }), 'a', input));
    expect(error).toMatchObject({ outcome: 'unknown', code: 'SAGA_UNFINISHED' });
    const again = transfer.run(redis, 'a', input);
    await move.finish();
    expect(await again).toMatchObject({ status: 'done' });
    expect(await balances()).toEqual([70, 130]);
  });

  it('waits for a half-moved slot with an undo that deletes a key and uses it again', async () => {
    const redis = await connectForTest(cluster.url);
    const refill = script("redis.call('DEL', KEYS[#KEYS]) redis.call('RPUSH', KEYS[#KEYS], 'old')");
    const saga = defineSaga('refill', () => [
      { keys: ['refilled'], run: script("redis.call('RPUSH', KEYS[1], 'new')"), undo: refill },
      { keys: ['nobody'], args: [1], run: credit },
    ]);
    const node = await cluster.ownerOf(slotOf('refilled'));
    await node.call('CONFIG', 'RESETSTAT');
    let moving: ReturnType<typeof cluster.beginMove> | undefined;
    const moveBeforeUndo = async (send: () => Promise<unknown>, argv: unknown[]) => {
      if (argv.includes('try')) moving ??= cluster.beginMove(slotOf('refilled'));
      await moving;
      return send();
    };
    const result = intercept(moveBeforeUndo, () => saga.run(redis, 'a'));
    const isRefused = async () => /errorstat_(TRYAGAIN|ASK)/.test(await node.call<string>('INFO', 'errorstats'));
    await until(async () => moving !== undefined && (await isRefused()));
    await (await moving)?.finish();
    expect(await result).toMatchObject({ status: 'undone' });
    expect(await redis.lrange('refilled', 0, -1)).toEqual(['old']);
  });

  it('waits for a server that is out of memory', async () => {
    const redis = await connectForTest(cluster.url);
    const { transfer, input, balances } = await warmBank(redis);
    const sleeper = await pauseAfter(2, () => transfer.run(redis, 'a', input));
    const node = await cluster.ownerOf(slotOf(input.to));
    await node.call('CONFIG', 'SET', 'maxmemory', 1);
    const result = sleeper.wake();
    await until(async () => (await node.call<string>('INFO', 'errorstats')).includes('errorstat_OOM'));
    await node.call('CONFIG', 'SET', 'maxmemory', 0);
    expect(await result).toMatchObject({ status: 'done' });
    expect(await balances()).toEqual([70, 130]);
  });

  it('is finished by its process if its record is lost', async () => {
    const redis = await connectForTest(cluster.url);
    const { name, transfer, input } = await warmBank(redis);
    const sleeper = await pauseAfter(2, () => transfer.run(redis, 'a', input));
    await redis.del(new SagaLocation(name, 'a').record);
    expect(await sleeper.wake()).toEqual(await transfer.run(redis, 'a', input));
    expect(await redis.get(input.from)).toBe('70');
  });

  it('runs no step on a server whose clock is so far behind that it could not tell a late send', async () => {
    const redis = await connectForTest(cluster.url);
    const { name, transfer, input, balances } = await warmBank(redis, { retention: 60_000 });
    const { record } = new SagaLocation(name, 'a');
    const ahead = (time: number) => time + 40_000;
    const withLogAhead = async (send: () => Promise<unknown>, argv: unknown[]) => {
      const reply = await send();
      if (!argv.includes(record) || !reply) return reply;
      return Array.isArray(reply) ? reply.with(0, ahead(reply[0])) : ahead(reply as number);
    };
    await expect(intercept(withLogAhead, () => transfer.run(redis, 'a', input))).rejects.toThrow(/clocks differ/);
    expect(await balances()).toEqual([100, 100]);
    expect(await transfer.recover(redis)).toMatchObject([{ id: 'a', status: 'done' }]);
  });

  it('is left alone, while the others are finished, if its record is of a newer version', async () => {
    const redis = await connectForTest(cluster.url);
    const { name, transfer, input } = await warmBank(redis);
    for (const id of ['a', 'b']) await pauseAfter(1, () => transfer.run(redis, id, input));
    const { record } = new SagaLocation(name, 'a');
    await redis.set(record, '{"version":2}');
    await expect(transfer.recover(redis)).rejects.toThrow(/, for the saga .* "a": .*not of version 1/);
    expect(await redis.getdel(record)).toBe('{"version":2}');
    expect(await transfer.status(redis, 'b')).toMatchObject({ status: 'done' });
    expect(await transfer.recover(redis)).toEqual([]);
  });

  it('is finished from a record in the documented format', async () => {
    const redis = await connectForTest(cluster.url);
    const record = JSON.stringify({
      version: 1,
      run: 'r',
      revision: 0,
      progress: { status: 'running' },
      replicated: true,
      started: 0,
      retention: 60_000,
      input: null,
      slots: [15495],
      plan: {
        scripts: [`redis.call('SET', KEYS[1], ARGV[1])`],
        steps: [{ keys: ['a'], args: [{ base64: 'aGk=' }], run: 0 }],
      },
    });
    await redis.set('slotwise:saga:{k4m}:log:old%3Aone:7', record);
    await redis.call('ZADD', 'slotwise:saga:{k4m}:index', 0, 'open:old%3Aone:7');
    expect(await defineSaga('old:one', () => []).recover(redis)).toMatchObject([{ id: '7', status: 'done' }]);
    expect(await redis.mget(['a', 'slotwise:saga:{a}:step:old%3Aone:r:0'])).toEqual(['hi', 'done']);
  });
});

it('fences a step out when its undo comes first', async () => {
  const redis = await connectForTest(cluster.url);
  await redis.set('{f}', 100);
  const send = (source: string, mode: string) =>
    redis.run(guarded(source), ['{f}', '{f}marker'], [5, '', 0, 1e15, 0, mode]);
  expect([await send(credit.source, 'undo'), await send(debit.source, 'run')]).toEqual(['fenced', 'fenced']);
  expect(await redis.get('{f}')).toBe('100');
});

describe('a stuck saga', () => {
  /** Adds 1, but fails while its second key exists: before the write, or after it if that key says so. */
  const fragile = (by: number) =>
    script(`
      local fault = redis.call('GET', KEYS[2])
      if fault ~= 'before' then redis.call('INCRBY', KEYS[1], ${by}) end
      if fault then return redis.error_reply('BROKEN ' .. fault) end`);
  const keysOf = (id: string, step: number) => [`{${id}:${step}}`, `{${id}:${step}}:fault`];
  const saga = defineSaga('fragile', (id: string) =>
    range(3).map((step) => ({ keys: keysOf(id, step), run: fragile(1), undo: fragile(-1) })),
  );
  const counts = async (redis: Client, id: string) =>
    (await redis.mget(range(3).map((step) => `{${id}:${step}}`))).map(Number);

  /** Step 2 refuses, and the undo of step 1 then meets a fault. */
  async function breakUndo(redis: Client, id: string, fault: string, onAttempt = async (_: number) => {}) {
    await redis.set(`{${id}:2}:fault`, 'before');
    let attempts = 0;
    const hook = async (send: () => Promise<unknown>, argv: unknown[]) => {
      if (argv.includes(`{${id}:2}`)) await redis.set(`{${id}:1}:fault`, fault);
      if (argv.includes(`{${id}:1}`) && argv.at(-1) !== 'run') await onAttempt(attempts++);
      return send();
    };
    return intercept(hook, () => saga.run(redis, id, id));
  }

  it.each([
    { how: 'retry', repaired: 0, status: 'done', after: [1, 1, 1] },
    { how: 'skip', repaired: 1, status: 'done', after: [1, 1, 1] },
    { how: 'undo', repaired: 0, status: 'undone', after: [0, 0, 0] },
  ] as const)('stays stuck after a step wrote and failed, until it is settled by $how', async (row) => {
    const redis = await connectForTest(cluster.url);
    const id = `step-${row.how}`;
    await redis.set(`{${id}:1}:fault`, 'after');
    const stuck = { id, status: 'stuck', step: 1, during: 'run', reason: 'BROKEN after', replicated: false };
    expect(await saga.run(redis, id, id)).toEqual(stuck);
    await redis.del(`{${id}:1}:fault`);
    expect(await saga.recover(redis)).toEqual([]);
    expect(await saga.run(redis, id, id)).toEqual(stuck);
    expect(await redis.pttl(new SagaLocation('fragile', id).record)).toBe(-1);
    expect(await counts(redis, id)).toEqual([1, 1, 0]);

    await redis.set(`{${id}:1}`, row.repaired);
    expect(await saga.settle(redis, id, row.how)).toMatchObject({ status: row.status });
    expect(await counts(redis, id)).toEqual(row.after);
    expect(await redis.pttl(new SagaLocation('fragile', id).record)).toBeGreaterThan(0);
    await expect(saga.settle(redis, id, row.how)).rejects.toThrow(`is ${row.status}, not stuck`);
  });

  it('is what an undo that keeps failing leaves, also after a retry', async () => {
    const redis = await connectForTest(cluster.url);
    const stuck = { status: 'stuck', step: 1, during: 'undo', reason: 'BROKEN before' };
    expect(await breakUndo(redis, 'u', 'before')).toMatchObject(stuck);
    await redis.set('{u:1}:fault', 'after');
    expect(await saga.settle(redis, 'u', 'retry')).toMatchObject({ ...stuck, reason: 'BROKEN after' });
    expect(await counts(redis, 'u')).toEqual([1, 0, 0]);
    expect(await saga.settle(redis, 'u', 'skip')).toMatchObject({ status: 'undone', step: 2 });
    expect(await counts(redis, 'u')).toEqual([0, 0, 0]);
  });

  it('is not what an undo leaves that fails only for a moment', async () => {
    const redis = await connectForTest(cluster.url);
    const heal = async (attempt: number) => void (attempt === 2 && (await redis.del('{m:1}:fault')));
    expect(await breakUndo(redis, 'm', 'before', heal)).toMatchObject({ status: 'undone', step: 2 });
    expect(await counts(redis, 'm')).toEqual([0, 0, 0]);
  });

  it('is listed, shown and settled from the command line', async () => {
    const redis = await connectForTest(cluster.url);
    const id = 'cli\x1b[2J';
    await breakUndo(redis, id, 'after');
    const { name, transfer, input } = await warmBank(redis);
    await pauseAfter(2, () => transfer.run(redis, 'open', input));
    const cli = (command: string, ...rest: string[]) => runCli(['saga', command, cluster.url, ...rest]);

    const [list, json, shown, all, unknown] = await Promise.all([
      cli('list'),
      cli('list', '--name', name, '--format', 'json'),
      cli('show', 'fragile', id),
      cli('show'),
      cli('show', 'fragile', 'never'),
    ]);
    expect(list.code).toBe(1);
    expect(list.stdout).toMatch(
      /fragile +cli\\x1b\[2J +stuck .* the undo of step 1 failed: BROKEN after\n.*open +running/,
    );
    expect(json.code).toBe(0);
    expect(JSON.parse(json.stdout)).toMatchObject({ sagas: [{ name, id: 'open', status: 'running' }], findings: [] });
    expect(shown.stdout).toMatch(/0 +done .*\n +1 +undo-failed .*BROKEN after\n +2 +refused/);
    expect(shown.stdout).not.toContain('\x1b');
    expect(all).toMatchObject({ code: 1, stdout: expect.stringMatching(/1 +undo-failed .*1 +pending/s) });
    expect(unknown).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('There is no saga') });

    const stillStuck = await cli('recover', '--name', 'fragile');
    expect(stillStuck).toMatchObject({ code: 1, stdout: expect.stringMatching(/fragile .* stuck .*saga settle/s) });

    const [settled, recovered] = await Promise.all([
      cli('settle', 'fragile', id, 'skip'),
      cli('recover', '--name', name),
    ]);
    expect(settled).toMatchObject({ code: 0, stdout: expect.stringContaining('undone') });
    expect(recovered).toMatchObject({ code: 0, stdout: expect.stringMatching(/open +done/) });
    expect(await cli('list')).toMatchObject({ code: 0, stdout: 'No saga is unfinished or stuck.\n' });
  });
});
