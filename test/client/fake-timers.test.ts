import { afterEach, expect, it, vi } from 'vitest';
import { runProgram } from '../faults/setup.js';
import { connectForTest, failureOf } from '../support/client.js';
import { useServer } from '../support/cluster.js';

const server = useServer();
afterEach(() => void vi.useRealTimers());

const hang = (redis) => failureOf(redis.with({ timeout: 100 }).watch('k', () => new Promise(() => {})));

it("sends calls and keeps deadlines under Vitest's fake timers, and after them", async () => {
  const redis = await connectForTest(server.url);
  await redis.blpop('none', 0.01);
  vi.useFakeTimers({ toNotFake: [] });
  expect(await redis.incr('vitest')).toBe(1);
  expect(await hang(redis)).toMatchObject({ code: 'TIMEOUT' });
  vi.useRealTimers();
  expect(await hang(redis)).toMatchObject({ code: 'TIMEOUT' });
});

it("connects, keeps deadlines and closes under node:test's", async () => {
  const program = runProgram(`
    process.removeAllListeners('warning');
    const { mock } = await import('node:test');
    mock.timers.enable();
    const redis = await connect('${server.url}');
    const hung = await redis.with({ timeout: 100 }).watch('k', () => new Promise(() => {})).catch((error) => error.code);
    const count = await redis.incr('node:test');
    await redis.close();
    console.log(JSON.stringify([hung, count]));`);
  expect(await program.done).toEqual(['TIMEOUT', 1]);
});
