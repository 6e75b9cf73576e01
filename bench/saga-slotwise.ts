import { connect, defineSaga, script } from 'slotwise';
import type { OpenBank, Transfer } from './saga-worker.js';

const debit = script(`
  if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then return redis.error_reply('FUNDS too low') end
  redis.call('DECRBY', KEYS[1], ARGV[1])`);
const credit = script(`
  if not redis.call('GET', KEYS[1]) then return redis.error_reply('CLOSED no such account') end
  redis.call('INCRBY', KEYS[1], ARGV[1])`);

const transfer = defineSaga('transfer', ({ from, to, amount }: Transfer) => [
  { keys: [from], args: [amount], run: debit, undo: credit },
  { keys: [to], args: [amount], run: credit },
]);

export const open: OpenBank = async ({ host, port, replicas }) => {
  const redis = await connect(`redis://${host}:${port}`);
  return async (id, input) => {
    const { status, replicated } = await transfer.run(redis, id, input);
    return replicated === replicas > 0 ? status : 'unconfirmed';
  };
};
