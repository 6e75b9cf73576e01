import type { Client } from '../../src/client/client.js';
import { script } from '../../src/engine/script.js';
import { defineSaga, type SagaOptions } from '../../src/saga/define.js';

export interface Transfer {
  from: string;
  to: string;
  amount: number;
}

export const debit = script(`
  if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then return redis.error_reply('FUNDS too low') end
  redis.call('DECRBY', KEYS[1], ARGV[1])`);

export const credit = script(`
  if redis.call('EXISTS', KEYS[1]) == 0 then return redis.error_reply('CLOSED no such account') end
  redis.call('INCRBY', KEYS[1], ARGV[1])`);

export const defineTransfer = (name: string, options?: SagaOptions) =>
  defineSaga(
    name,
    ({ from, to, amount }: Transfer) => [
      { keys: [from], args: [amount], run: debit, undo: credit },
      { keys: [to], args: [amount], run: credit },
    ],
    options,
  );

let serial = 0;

/** A saga of a new name, and two new accounts with 100 each. */
export async function openBank(redis: Client, options?: SagaOptions) {
  const name = `bank-${serial++}-`;
  const [from, to] = [`ann:${serial}`, `bo:${serial}`];
  await redis.mset({ [from]: 100, [to]: 100 });
  return {
    name,
    transfer: defineTransfer(name, options),
    input: { from, to, amount: 30 },
    refusedInput: { from, to: 'nobody', amount: 30 },
    balances: async () => (await redis.mget([from, to])).map(Number),
    /** The lifetime of each of the saga's records and markers. */
    async lifetimes() {
      const found = [];
      for await (const key of redis.scan({ match: `slotwise:saga:*:${name}:*` })) found.push(await redis.pttl(key));
      return found;
    },
  };
}
