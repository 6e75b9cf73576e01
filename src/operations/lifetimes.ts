import type { Call } from '../cluster/call.js';
import { Block, expiriesOf, settleMember } from './block.js';

/** The call to send in place of a write to typed keys, so that they get their default lifetime in the same atomic step. */
export function withLifetimes(call: Call): Call {
  const [expiry] = expiriesOf(call);
  if (expiry === undefined) return call;
  if (call.info.name === 'set' && call.argv.length === 3) {
    call.argv.push('PX', expiry[2] as string);
    return call;
  }
  const block = new Block([call], call.slot, call.view);
  block.resolve = (replies: unknown[]) => settleMember(call, replies[block.positions[0] as number]);
  block.reject = (error) => call.fail(error);
  block.divide = call.divide && (() => divideBlock(call));
  return block;
}

function divideBlock(call: Call): Call[] {
  return call.divide?.().map(withLifetimes) ?? [];
}
