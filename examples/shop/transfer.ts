import { type Client, defineSaga, type SagaResult, script } from 'slotwise';
import { balance, PREFIX } from './keys.js';

export const debit = script(`
  if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then
    return redis.error_reply('FUNDS the balance is too low')
  end
  redis.call('DECRBY', KEYS[1], ARGV[1])`);
const credit = script(`redis.call('INCRBY', KEYS[1], ARGV[1])`);

const transfer = defineSaga(`${PREFIX}-transfer`, (t: { from: string; to: string; amount: number }) => [
  { keys: [balance({ user: t.from })], args: [t.amount], run: debit, undo: credit },
  { keys: [balance({ user: t.to })], args: [t.amount], run: credit },
]);

export function describe(result: SagaResult): string {
  return result.status === 'done' ? 'done' : `${result.status} at step ${result.step} (${result.reason})`;
}

export async function showTransfer(redis: Client): Promise<void> {
  console.log('\nA transfer: two users in two slots, so a saga. The same id runs only once');
  await redis.set(balance({ user: 'ann' }), 100);
  // A service also calls transfer.keepRecovering(redis), to finish what a crashed process has left.
  for (const { id, amount } of [
    { id: 't1', amount: 30 },
    { id: 't1', amount: 30 },
    { id: 't2', amount: 500 },
  ]) {
    const result = await transfer.run(redis, id, { from: 'ann', to: 'bo', amount });
    const [ann, bo] = await redis.mget([balance({ user: 'ann' }), balance({ user: 'bo' })]);
    console.log(`  ${id}, ${amount} from ann to bo: ${describe(result)}; ann has ${ann}, bo ${bo}`);
  }
}
