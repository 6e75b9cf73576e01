import type { List } from './list.js';
import type { Machine } from './machine.js';
import type { CallSite } from './redis-call.js';
import type { LuaValue } from './value.js';

/** One call of a function that the server provides. */
export interface BuiltinCall {
  readonly machine: Machine;
  readonly args: List;
  readonly site: CallSite;
  /** The argument at a position from 0. */
  arg(position: number): LuaValue;
  /** Calls a function that was passed in. */
  call(callee: LuaValue, args: List): List;
}

/** What such functions do and give, by name. */
export type Builtins = Readonly<Record<string, (call: BuiltinCall) => List>>;

/** The same behaviour for several names, which `names` separates by spaces. */
export function alike(names: string, behaviour: Builtins[string]): Builtins {
  return Object.fromEntries(names.split(' ').map((name) => [name, behaviour]));
}
