/** Wrappers out of sight that take a command by its name, as in `pool.redisCommand(db, 'EVAL', args)`. */
import { lookupCommand } from '../../../protocol/commands/lookup.js';
import { callBack } from '../evaluate/env.js';
import { isList, itemsOf } from '../evaluate/lists.js';
import { knownText } from '../evaluate/strings.js';
import {
  type Call,
  type Handle,
  handle,
  NOTHING,
  primitiveOf,
  type TracedValue,
  unresolved,
} from '../evaluate/values.js';
import { textOf } from '../files/source-file.js';
import type { CallNode } from '../syntax/tree.js';
import { recordDatabase } from './commands.js';
import type { NodeClients } from './node-clients.js';
import type { Client } from './recorder.js';

const SENDS = '(send|run|exec(ute)?|call|do|query)?_?(multi|transaction)?_?(cmd|command)?s?(Async)?';
const ON_STORE = new RegExp(`^(?=.)${SENDS}$`, 'i');
const ON_ANYTHING = new RegExp(`^(send|run|exec(ute)?|call)?_?(redis|valkey)_?${SENDS}$`, 'i');
const IS_TRANSACTION = /multi|transaction/i;
const STARTS_WITH_DATABASE = /^\(\s*([\w$.]*[._])?(db|database)(_?(index|id|num(ber)?))?\s*,/i;
/** A connection or a database may come before the command. */
const LAST_POSITION = 1;

export function mayNameCommands({ callee, args }: CallNode): boolean {
  return callee.kind === 'member' && args.length > 1 && ON_ANYTHING.test(callee.name);
}

function isCommand(name: TracedValue | undefined): boolean {
  return lookupCommand(knownText(name)?.toLowerCase() ?? '') !== undefined;
}

function listsCommands(value: TracedValue): boolean {
  const items = isList(value) ? itemsOf(value) : [];
  return items.length > 0 && items.every((each) => isList(each.value) && isCommand(itemsOf(each.value)[0]?.value));
}

/** The client that such a call stands for. `isOfStore` is true if its receiver is named for Redis. */
export function senderOfCommands(
  clients: NodeClients,
  base: Client,
  isOfStore: boolean,
  { method, args, span }: Call,
): Handle | undefined {
  if (!ON_ANYTHING.test(method) && !(isOfStore && ON_STORE.test(method))) return undefined;
  const isTransaction = IS_TRANSACTION.test(method);
  const at = args.slice(0, LAST_POSITION + 1).findIndex(isTransaction ? listsCommands : isCommand);
  if (at < 0) return undefined;
  const client = clients.client({ ...base, guess: 'a wrapper sends the keys as they are given' });
  return handle('other', (call) => {
    const written = textOf(span).split(`.${method}`)[1] ?? '';
    if (at > 0 && STARTS_WITH_DATABASE.test(written) && typeof primitiveOf(args[0]) === 'number')
      recordDatabase(base, args[0], call);
    // What follows an array of arguments is a callback, or options.
    const given = args.slice(at, isList(args[at + 1] ?? NOTHING) ? at + 2 : undefined);
    const reply = client.call({ ...call, method: isTransaction ? 'multi' : 'call', args: given }) ?? NOTHING;
    const callback = args.at(-1);
    if (!isTransaction && callback?.kind === 'closure') callBack(callback, [NOTHING, reply], call);
    return isTransaction ? unresolved('replies') : reply;
  });
}
