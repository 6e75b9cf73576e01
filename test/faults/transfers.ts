import type { Client } from '../../src/index.js';
import { defineTransfer, type Transfer } from '../saga/bank.js';
import { range } from '../support/client.js';
import { repeat, seeded } from './actions.js';
import { History } from './history.js';

export const OPENING_BALANCE = 1000;

/** One saga: the status that `run` gave, if it gave one, and the one that the servers hold after recovery. */
export interface Booking extends Transfer {
  id: number;
  told: string | undefined;
  stored: string | undefined;
}

/** Each balance must be what the sagas that are done add up to, so money is conserved too. */
export function transferViolations(bookings: Booking[], balances: Record<string, number>) {
  const done = bookings.filter(({ stored }) => stored === 'done');
  const expectedOf = (account: string) =>
    done.reduce(
      (sum, { from, to, amount }) => sum + amount * (Number(to === account) - Number(from === account)),
      OPENING_BALANCE,
    );
  return {
    wrongBalances: Object.entries(balances)
      .map(([account, balance]) => ({ account, balance, expected: expectedOf(account) }))
      .filter(({ balance, expected }) => balance !== expected),
    untrueResults: bookings.filter(({ told, stored }) => told !== undefined && told !== stored),
    unfinished: bookings.filter(({ stored }) => stored !== undefined && stored !== 'done' && stored !== 'undone'),
  };
}

/** Transfers among one account for each tag. Some go to an account that is closed, and are undone. */
export async function startTransfers(redis: Client, tags: string[], replicas: number, seed: number) {
  const history = new History();
  const random = seeded(seed);
  const patient = redis.with({ timeout: 30_000 });
  const transfer = defineTransfer('transfer');
  const accounts = tags.map((tag) => `${tag}:balance`);
  const inputs: Transfer[] = [];
  await patient.with({ replicas }).mset(accounts.map((account) => [account, OPENING_BALANCE] as const));

  function book(id: number) {
    const from = accounts[random(accounts.length)] as string;
    inputs[id] = { from, to: accounts[random(accounts.length + 1)] ?? 'closed', amount: 1 + random(300) };
    return transfer.run(redis, `${id}`, inputs[id]);
  }
  const stop = repeat(30, ...range(3).map(() => () => history.record('', 'saga', true, book)));

  return {
    history,
    stop,
    idleSince: (time: number) => (history.workedSince(time, 'saga') ? [] : ['saga']),
    async finish() {
      await stop();
      await transfer.recover(patient);
      const bookings = await Promise.all(
        history.entries.map(async ({ id, reply }) => ({
          ...(inputs[id] as Transfer),
          id,
          told: (reply as { status: string } | undefined)?.status,
          stored: (await transfer.status(patient, `${id}`))?.status,
        })),
      );
      const balances = await patient.mget(accounts);
      return {
        ...history.unanswered,
        ...transferViolations(
          bookings,
          Object.fromEntries(accounts.map((account, i) => [account, Number(balances[i])])),
        ),
      };
    },
  };
}
