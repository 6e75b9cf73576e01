import { alike, type BuiltinCall, type Builtins } from './builtin-call.js';
import { at, drop, EMPTY, joinLists, type List, listOf, prepend, runFrom } from './list.js';
import { ANY_COUNT, exactValue } from './range.js';
import { checkCommand } from './redis-call.js';
import { checkErrorText } from './text.js';
import { ANY, has, intOf, is, type LuaValue, sole, truthy, UNKNOWN } from './value.js';

function raise({ machine, site }: BuiltinCall, error: LuaValue): void {
  checkErrorText(machine.findings, error, site.node);
  // A protected call hands the error to the script, as a value that is not followed.
  if (machine.failures) machine.lose([error], site.node);
}

function protectedCall({ machine, arg, call, site }: BuiltinCall, args: List, handler?: LuaValue): List {
  let results = EMPTY;
  const failures = machine.protect(() => {
    results = call(arg(0), args);
  });
  const returned = machine.state;
  machine.state = failures;
  if (handler) {
    // The handler runs again for an error of its own.
    machine.repeat(() => {
      const interrupted = machine.protect(() => machine.lose([at(call(handler, listOf([UNKNOWN])), 0)], site.node));
      machine.state.absorb(interrupted);
    });
  }
  machine.state.absorb(returned);
  const failed = listOf([[false], UNKNOWN]);
  return returned.reachable ? joinLists(prepend([[true]], results), failed) : failed;
}

function select({ args, arg }: BuiltinCall): List {
  const rest = drop(args, 1);
  if (sole(arg(0)) === '#') return listOf([[rest.length]]);
  const start = exactValue(intOf(arg(0))) ?? 0;
  if (start >= 1) return drop(rest, start - 1);
  const some = runFrom(rest, ANY_COUNT);
  return arg(0).every((atom) => atom === null || is(atom, 'number')) ? some : joinLists(some, listOf([[ANY_COUNT]]));
}

/** The functions that run commands, call other functions, or raise errors. */
export const CONTROL_FUNCTIONS: Builtins = {
  ...alike('redis.call redis.pcall', ({ machine, args, site }) => {
    checkCommand(machine, args, site);
    return listOf([[ANY.data]]);
  }),
  'redis.error_reply'({ machine, arg, site }) {
    checkErrorText(machine.findings, arg(0), site.node);
    return listOf([UNKNOWN]);
  },
  'redis.status_reply': () => listOf([UNKNOWN]),
  pcall: (call) => protectedCall(call, drop(call.args, 1)),
  xpcall: (call) => protectedCall(call, EMPTY, call.arg(1)),
  error(call) {
    raise(call, call.arg(0));
    call.machine.state.reachable = false;
    return EMPTY;
  },
  assert(call) {
    raise(call, call.arg(1));
    if (has(call.arg(0), 'key')) call.machine.usage.countsKeys = true;
    const passed = truthy(call.arg(0));
    if (passed.length === 0) call.machine.state.reachable = false;
    return prepend([passed], drop(call.args, 1));
  },
  select,
};
