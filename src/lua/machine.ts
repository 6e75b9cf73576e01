import type { Node } from 'luaparse';
import { getOrCreate } from '../base/maps.js';
import type { Findings } from './findings.js';
import { type Budget, LimitExceeded, MAX_VARIABLES } from './limits.js';
import { type List, mapList } from './list.js';
import { State } from './state.js';
import { contentsOf, joinShapes, mapShape, type TableShape } from './table-shape.js';
import { Usage } from './usage.js';
import {
  ANY,
  type Atom,
  type Closure,
  has,
  is,
  LOST_FUNCTION,
  type LuaValue,
  mapAtoms,
  type Table,
  type Variable,
} from './value.js';

/** Holds the state while a script is followed, and works out how loops and errors change it. */
export class Machine {
  state: State;
  usage = new Usage();
  /** The path depends on a choice of the caller's, who may therefore know that a key is not needed. */
  callerChosen = false;
  /** Inside a protected call: every state in which an error could end it. */
  failures: State | undefined;
  /** The number of the newest variable, table or closure. */
  clock = 0;
  /** The calls that stand as statements, so that nothing reads their results. */
  readonly discarded = new Set<Node>();
  /** Once a library has been loaded: what was made until then, and the first place where a function changes some of it. */
  loaded: { readonly clock: number; readonly tables: ReadonlySet<Table>; changedAt?: Node } | undefined;
  private newestObject = 0;
  private readonly summaries = new Map<Node, Table>();
  private readonly builtins = new Map<string, LuaValue>();

  constructor(
    readonly findings: Findings,
    readonly budget: Budget,
  ) {
    this.state = State.initial(budget);
  }

  declare(name: string, value: LuaValue, outer: Variable | undefined): Variable {
    const variable = { id: ++this.clock, initial: value, name, outer, depth: (outer?.depth ?? 0) + 1, captured: false };
    if (variable.depth > MAX_VARIABLES) throw new LimitExceeded(`has more than ${MAX_VARIABLES} locals in one scope`);
    return variable;
  }

  /** Forgets the variables that go out of scope, which keeps states small. */
  leave(inner: Variable | undefined, outer: Variable | undefined): void {
    for (let variable = inner; variable && variable !== outer; variable = variable.outer) {
      if (!variable.captured) this.state.variables.delete(variable);
    }
  }

  get(variable: Variable): LuaValue {
    return this.state.variables.get(variable) ?? variable.initial;
  }

  set(variable: Variable, value: LuaValue): void {
    this.state.variables.set(variable, value);
    this.failures?.absorb(this.state);
  }

  /** `set` for an assignment in the source. */
  assign(variable: Variable, value: LuaValue, node: Node): void {
    if (this.loaded && this.state.reachable && variable.id <= this.loaded.clock) this.loaded.changedAt ??= node;
    this.set(variable, value);
  }

  /** Atoms are compared by identity, so each name has one. */
  builtin(name: string): LuaValue {
    return getOrCreate(this.builtins, name, () => [{ kind: 'builtin', name }]);
  }

  newClosure(node: Closure['node'], scope: Variable | undefined): LuaValue {
    for (let variable = scope; variable && !variable.captured; variable = variable.outer) variable.captured = true;
    this.newestObject = ++this.clock;
    return [{ kind: 'closure', id: this.clock, node, scope }];
  }

  newTable(site: Node, shape: TableShape): LuaValue {
    this.newestObject = ++this.clock;
    const table: Table = { kind: 'table', id: this.clock, site, summary: false };
    this.state.tables.set(table, shape);
    return [table];
  }

  /** Counts the size against the budget, since most operations on a shape go through all of it. */
  shape(table: Table): TableShape {
    const shape = this.state.tables.get(table) as TableShape;
    this.budget.spend(1 + ((shape.list.items.length + shape.fields.size) >> 2));
    return shape;
  }

  /** Changes the table that `target` is, in a way that puts the values `stored` into it. */
  update(target: LuaValue, stored: readonly LuaValue[], node: Node, change: (shape: TableShape) => TableShape): void {
    if (!this.state.reachable) return;
    if (has(target, 'builtin')) this.findings.cannotFollow(node, "changes one of the server's modules");
    const tables = target.filter((atom) => is(atom, 'table'));
    const untracked = has(target, 'any');
    for (const table of tables) {
      if (this.loaded?.tables.has(table)) this.loaded.changedAt ??= node;
      const shape = this.shape(table);
      const certain = tables.length === 1 && !table.summary && !untracked;
      this.state.tables.set(table, certain ? change(shape) : joinShapes(shape, change(shape)));
    }
    if (untracked || tables.some((table) => this.shape(table).lost)) this.lose(stored, node);
    this.failures?.absorb(this.state);
  }

  /** The values go where they are not followed, so their tables may change at any time from now on. */
  lose(values: readonly LuaValue[], node: Node): void {
    if (!this.state.reachable) return;
    const pending = new Set(values.flat());
    for (const atom of pending) {
      if (is(atom, 'closure') || is(atom, 'builtin')) {
        this.findings.cannotFollow(node, "puts a function where it can't be followed");
      } else if (is(atom, 'table')) {
        const shape = this.shape(atom);
        this.state.tables.set(atom, { ...shape, lost: true });
        for (const inner of contentsOf(shape).flat()) pending.add(inner);
      }
    }
    this.failures?.absorb(this.state);
  }

  /** Follows `turn` until more turns bring nothing new. Leaves the state at the start of any turn. */
  repeat(turn: () => void): void {
    const mark = this.clock;
    const head = this.state;
    do {
      this.state = head.fork();
      turn();
      if (this.state.reachable && this.newestObject > mark) this.summarize(mark);
      else this.state.variables.rewind(mark, (value) => value);
    } while (head.absorb(this.state, true));
    this.state = head;
  }

  /** Follows `action`, which an error may end at any point. Gives the states in which it may have. */
  protect(action: () => void): State {
    const outer = this.failures;
    const failures = this.state.fork();
    this.failures = failures;
    action();
    this.failures = outer;
    outer?.absorb(failures);
    return failures;
  }

  /** Replaces the tables made after `mark` by summaries, of which there are only so many. */
  summarize(mark: number, change: (atom: Atom) => Atom = (atom) => atom): void {
    const before = this.state.fork();
    const survivors = new Set<Table>();
    const rename = (value: LuaValue): LuaValue =>
      mapAtoms(value, (atom) => {
        if (is(atom, 'closure') && atom.id > mark) return LOST_FUNCTION;
        if (!is(atom, 'table') || atom.id <= mark) return change(atom);
        survivors.add(atom);
        return this.summaryOf(atom);
      });
    this.rewind(this.state, mark, rename);
    for (const table of survivors) {
      this.state.addShape(this.summaryOf(table), mapShape(before.tables.get(table) as TableShape, rename));
    }
  }

  /** The state and `values` as another level of a recursion sees them: without what was made after `mark`. */
  detach(mark: number, values: List, node: Node): { state: State; values: List } {
    const shared: Atom[] = [];
    const hide = (value: LuaValue): LuaValue =>
      mapAtoms(value, (atom) => {
        if (is(atom, 'closure') && atom.id > mark) return LOST_FUNCTION;
        if (!is(atom, 'table') || atom.id <= mark) return atom;
        shared.push(atom);
        return ANY.unknown;
      });
    const hidden = mapList(values, hide);
    this.rewind(this.state.fork(), mark, hide);
    this.lose([shared], node);
    const state = this.state.fork();
    this.rewind(state, mark, hide);
    return { state, values: hidden };
  }

  private rewind(state: State, mark: number, change: (value: LuaValue) => LuaValue): void {
    state.variables.rewind(mark, change);
    state.tables.rewind(mark, (shape) => {
      this.budget.spend(4 + shape.list.items.length + shape.fields.size);
      return mapShape(shape, change);
    });
  }

  private summaryOf({ site }: Table): Table {
    const summary = this.summaries.get(site) ?? { kind: 'table', id: 0, site, summary: true };
    this.summaries.set(site, summary);
    return summary;
  }
}
