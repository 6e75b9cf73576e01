import { CounterCommands } from './counters.js';
import type { Mode } from './group.js';
import { StringCommands } from './strings.js';

export { tooManyArguments } from './arguments.js';

/** Every typed command method. */
export interface Commands<M extends Mode> extends StringCommands<M>, CounterCommands<M> {}

/**
 * The classes whose methods make up {@link Commands}. No method has a rest or default parameter, so its `length` is
 * the most arguments that it takes. Whoever installs it must refuse more with {@link tooManyArguments}, or
 * `del('a', 'b')` would silently drop a key.
 */
export const COMMAND_GROUPS = [StringCommands, CounterCommands] as const;
