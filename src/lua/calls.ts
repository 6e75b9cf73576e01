import type { Builtins } from './builtin-call.js';
import { CONTROL_FUNCTIONS } from './control-functions.js';
import type { Library } from './library.js';
import { at, EMPTY, joinLists, type List, UNKNOWN_LIST, valuesOf } from './list.js';
import type { Machine } from './machine.js';
import type { CallSite } from './redis-call.js';
import type { State } from './state.js';
import { TABLE_FUNCTIONS } from './table-functions.js';
import { type Atom, type Closure, is, LOST_FUNCTION, type LuaValue } from './value.js';
import { VALUE_FUNCTIONS } from './value-functions.js';

const BUILTINS: ReadonlyMap<string, Builtins[string]> = new Map(
  Object.entries({ ...CONTROL_FUNCTIONS, ...TABLE_FUNCTIONS, ...VALUE_FUNCTIONS }),
);

/** A state with the arguments that go into a function, or with the results that come out of it. */
interface CallState {
  readonly state: State;
  values: List;
}

/** A call of a closure that is being followed. If it calls itself, `entry` and `exit` cover all its levels. */
interface Activation {
  readonly closure: Closure;
  readonly mark: number;
  readonly failures: State | undefined;
  readonly entry: CallState;
  exit: CallState | undefined;
  recursive: boolean;
  grew: boolean;
}

function widen(crossing: CallState, by: CallState): boolean {
  const before = crossing.values;
  crossing.values = joinLists(before, by.values, true);
  return crossing.state.absorb(by.state, true) || crossing.values !== before;
}

/** Follows calls. A function is followed anew at each call, with that call's arguments. */
export class Calls {
  private readonly stack: Activation[] = [];

  constructor(
    private readonly machine: Machine,
    private readonly library: Library,
    private readonly runBody: (closure: Closure, args: List) => List,
  ) {}

  call(callee: LuaValue, args: List, site: CallSite): List {
    const { machine } = this;
    if (!machine.state.reachable) return EMPTY;
    // Calling anything else raises an error.
    const callable = callee.filter((atom) => is(atom, 'closure') || is(atom, 'builtin') || is(atom, 'any'));
    if (callable.length <= 1) return this.callOne(callable[0] ?? null, args, site);
    const before = machine.state;
    const after = before.fork(false);
    let results: List | undefined;
    for (const atom of callable) {
      machine.state = before.fork();
      const own = this.callOne(atom, args, site);
      if (machine.state.reachable) results = results ? joinLists(results, own) : own;
      after.absorb(machine.state);
    }
    machine.state = after;
    return results ?? EMPTY;
  }

  private callOne(callee: Atom, args: List, site: CallSite): List {
    const { machine } = this;
    machine.budget.enter();
    const { callerChosen } = machine;
    const results = is(callee, 'closure') ? this.callClosure(callee, args, site) : this.callBuiltin(callee, args, site);
    machine.callerChosen = callerChosen;
    machine.budget.leave();
    return results;
  }

  private callBuiltin(callee: Atom, args: List, site: CallSite): List {
    const name = is(callee, 'builtin') ? callee.name : '';
    const behaviour =
      name === 'redis.register_function' ? this.library.register.bind(this.library) : BUILTINS.get(name);
    if (!behaviour) {
      const what = callee === LOST_FUNCTION ? name : 'something that is not a known function';
      this.machine.findings.cannotFollow(site.node, `calls ${what}`);
      return UNKNOWN_LIST;
    }
    return behaviour({
      machine: this.machine,
      args,
      site,
      arg: (position) => at(args, position),
      call: (inner, innerArgs) => this.call(inner, innerArgs, { node: site.node }),
    });
  }

  private callClosure(closure: Closure, args: List, site: CallSite): List {
    const { machine } = this;
    const running = this.stack.findLast((activation) => activation.closure === closure);
    // A helper that is given a new callback, as in one `each` inside another, is not calling itself.
    const newer = (atom: Atom): boolean => is(atom, 'closure') && atom.id > (running?.mark ?? 0);
    if (running && !valuesOf(args).flat().some(newer)) return this.recur(running, args, site);

    const { clock: mark, failures } = machine;
    const entry = { state: machine.state.fork(), values: args };
    const activation: Activation = { closure, mark, failures, entry, exit: undefined, recursive: false, grew: false };
    this.stack.push(activation);
    let results = this.runBody(closure, args);
    while (activation.recursive && this.settleExit(activation, results, site)) {
      machine.state = entry.state.fork();
      results = this.runBody(closure, entry.values);
    }
    this.stack.pop();
    return results;
  }

  /** Adds this round's outcome to what a recursive call is assumed to give. True if another round is needed. */
  private settleExit(activation: Activation, results: List, site: CallSite): boolean {
    let again = activation.grew;
    activation.grew = false;
    if (!this.machine.state.reachable) return again;
    const exit = this.machine.detach(activation.mark, results, site.node);
    again = !activation.exit || widen(activation.exit, exit) || again;
    activation.exit ??= exit;
    return again;
  }

  private recur(activation: Activation, args: List, site: CallSite): List {
    const { machine } = this;
    if (machine.failures !== activation.failures) machine.findings.cannotFollow(site.node, 'recurses through pcall');
    activation.recursive = true;
    if (widen(activation.entry, machine.detach(activation.mark, args, site.node))) activation.grew = true;
    const { exit } = activation;
    if (!exit) {
      machine.state.reachable = false;
      return EMPTY;
    }
    machine.state.resume(exit.state, activation.mark);
    return exit.values;
  }
}
