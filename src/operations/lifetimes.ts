import type { Call } from '../cluster/call.js';
import { DIVIDED } from '../cluster/router.js';
import { Block, expiriesOf } from './block.js';

/** The call to send in place of a write to typed keys, so that they get their default lifetime in the same atomic step. */
export function withLifetimes(call: Call): Call {
  if (expiriesOf(call).length === 0) return call;
  const block = new Block([call], call.slot, call.view);
  block.resolve = settle.bind(undefined, block);
  block.reject = call.fail.bind(call);
  block.divide = call.divide && divide.bind(undefined, call);
  return block;
}

function settle(block: Block, replies: unknown[] | typeof DIVIDED): void {
  if (replies !== DIVIDED) block.settleMembers(replies);
}

function divide(call: Call): Call[] {
  return call.divide?.().map(withLifetimes) ?? [];
}
