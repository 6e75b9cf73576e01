import { Call } from '../../src/cluster/call.js';
import { plainView } from '../../src/cluster/settings.js';
import { lookupCommand } from '../../src/protocol/commands/lookup.js';

type Options = Partial<
  Pick<Call, 'slot' | 'timeout' | 'reads' | 'lane' | 'pinned' | 'written' | 'settled' | 'blocksFor'>
>;

/** A call for a command such as `'SET a 1'`, in the state that `options` describe. */
export function callOf(command: string, { slot = 0, timeout = 1000, blocksFor = 0, ...state }: Options = {}) {
  const argv = command.split(' ');
  const call = new Call(argv, lookupCommand(argv[0], argv[1]), slot, plainView(timeout), undefined);
  return Object.assign(Object.defineProperty(call, 'blocksFor', { value: blocksFor }), state);
}
