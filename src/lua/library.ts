import type { Node } from 'luaparse';
import type { BuiltinCall } from './builtin-call.js';
import { EMPTY, type List } from './list.js';
import type { Machine } from './machine.js';
import { index } from './members.js';
import { range } from './range.js';
import { sureLiterals } from './table-shape.js';
import { is, isLiteral, type LuaValue, NOTHING, sole, union, type Variable } from './value.js';

/** One place in the source that registers functions. */
export interface Registration {
  readonly node: Node;
  readonly names: readonly string[];
  /** Holds the callbacks, so that the state tracks them as it does any other value. */
  readonly callbacks: Variable;
  readonly noWrites: boolean;
}

/** Collects what a library passes to `redis.register_function`. */
export class Library {
  private readonly byNames = new Map<string, Registration>();

  constructor(private readonly machine: Machine) {}

  get registrations(): Registration[] {
    return [...this.byNames.values()];
  }

  register({ args, arg, site: { node } }: BuiltinCall): List {
    const { machine } = this;
    const option = (name: string): LuaValue => (args.length.min < 2 ? index(machine, arg(0), [name], node) : NOTHING);
    const names = union(arg(0), option('function_name')).filter(isLiteral);
    const flags = option('flags');
    if (index(machine, flags, [range(1, Infinity)], node).includes('allow-cross-slot-keys')) {
      machine.findings.crossSlotFlag(node);
    }
    const flagTable = sole(flags);
    const known = this.byNames.get(names.join(' '));
    const noWrites = is(flagTable, 'table') && sureLiterals(machine.shape(flagTable)).includes('no-writes');
    const callbacks = known?.callbacks ?? {
      id: 0,
      initial: NOTHING,
      name: '',
      outer: undefined,
      depth: 0,
      captured: true,
    };
    machine.set(callbacks, union(machine.get(callbacks), union(arg(1), option('callback'))));
    this.byNames.set(names.join(' '), { node, names, callbacks, noWrites: noWrites && known?.noWrites !== false });
    return EMPTY;
  }
}
