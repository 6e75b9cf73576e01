import type { Budget } from './limits.js';
import { contentsOf, joinShapes, type TableShape } from './table-shape.js';
import { type Atom, is, type LuaValue, type Numbered, type Table, union, type Variable } from './value.js';

/** A map that is copied only when a fork of it changes. */
class Store<Owner extends Numbered, Content> {
  private shared = true;

  constructor(
    private readonly budget: Budget,
    private contents = new Map<Owner, Content>(),
  ) {}

  get map(): ReadonlyMap<Owner, Content> {
    return this.contents;
  }

  get(owner: Owner): Content | undefined {
    return this.contents.get(owner);
  }

  set(owner: Owner, content: Content): void {
    if (this.contents.get(owner) !== content) this.own().set(owner, content);
  }

  delete(owner: Owner): void {
    if (this.contents.has(owner)) this.own().delete(owner);
  }

  fork(): Store<Owner, Content> {
    this.shared = true;
    return new Store(this.budget, this.contents);
  }

  each(visit: (content: Content, owner: Owner) => void): void {
    this.budget.spend(this.contents.size >> 1);
    this.contents.forEach(visit);
  }

  /** Drops what was made after `mark`, and changes the rest. */
  rewind(mark: number, change: (content: Content) => Content): void {
    this.each((content, owner) => (owner.id > mark ? this.delete(owner) : this.set(owner, change(content))));
  }

  private own(): Map<Owner, Content> {
    if (this.shared) {
      this.budget.spend(this.contents.size >> 1);
      this.contents = new Map(this.contents);
      this.shared = false;
    }
    return this.contents;
  }
}

/** What may hold at one point of the script, over all the paths that lead there. */
export class State {
  private constructor(
    /** Only those that differ from their initial value, which few do: that keeps branches cheap. */
    public variables: Store<Variable, LuaValue>,
    public tables: Store<Table, TableShape>,
    public reachable: boolean,
    /** The highest index of KEYS that every path has used as a key. */
    public keysUsed: number,
  ) {}

  static initial(budget: Budget): State {
    return new State(new Store(budget), new Store(budget), true, 0);
  }

  fork(reachable = true): State {
    return new State(this.variables.fork(), this.tables.fork(), this.reachable && reachable, this.keysUsed);
  }

  /** Adds the paths of `other`, and says whether they brought anything new. */
  absorb(other: State, widen = false): boolean {
    if (!other.reachable) return false;
    if (!this.reachable) {
      this.variables = other.variables.fork();
      this.tables = other.tables.fork();
      this.keysUsed = other.keysUsed;
      this.reachable = true;
      return true;
    }
    this.keysUsed = Math.min(this.keysUsed, other.keysUsed);
    let changed = false;
    if (other.variables.map !== this.variables.map) {
      this.variables.each((_, variable) => {
        if (!other.variables.map.has(variable) && this.addValue(variable, variable.initial, widen)) changed = true;
      });
      other.variables.each((value, variable) => {
        if (this.addValue(variable, value, widen)) changed = true;
      });
    }
    if (other.tables.map !== this.tables.map) {
      other.tables.each((shape, table) => {
        if (this.addShape(table, shape, widen)) changed = true;
      });
    }
    return changed;
  }

  /** Says whether it brought anything new. */
  addShape(table: Table, shape: TableShape, widen = false): boolean {
    const old = this.tables.get(table);
    const joined = old ? joinShapes(old, shape, widen) : shape;
    this.tables.set(table, joined);
    return joined !== old;
  }

  /** Takes over what `other` says of all that was made up to `mark`. */
  resume(other: State, mark: number): void {
    this.variables.each((_, variable) => variable.id <= mark && this.variables.delete(variable));
    other.variables.each((value, variable) => this.variables.set(variable, value));
    other.tables.each((shape, table) => this.tables.set(table, shape));
  }

  /** Drops the tables made after `mark` that nothing refers to, which would slow down every later branch. */
  collect(mark: number, scope: Variable | undefined): void {
    const live = new Set<Atom>();
    const seen = new Set<Variable>();
    const keep = (value: LuaValue): void => {
      for (const atom of value) live.add(atom);
    };
    const keepScope = (inner: Variable | undefined): void => {
      for (let variable = inner; variable && variable.id > mark && !seen.has(variable); variable = variable.outer) {
        seen.add(variable);
        keep(variable.initial);
      }
    };
    keepScope(scope);
    this.variables.each((value, variable) => keep([...value, ...variable.initial]));
    this.tables.each((_, table) => table.id <= mark && live.add(table));
    for (const atom of live) {
      if (is(atom, 'closure')) keepScope(atom.scope);
      if (is(atom, 'table')) contentsOf(this.tables.get(atom) as TableShape).forEach(keep);
    }
    this.tables.each((_, table) => live.has(table) || this.tables.delete(table));
  }

  private addValue(variable: Variable, value: LuaValue, widen: boolean): boolean {
    const { initial } = variable;
    const old = this.variables.get(variable) ?? initial;
    if (old === value) return false;
    const joined = union(old, value, widen);
    if (union(initial, joined) === initial && union(joined, initial) === joined) this.variables.delete(variable);
    else this.variables.set(variable, joined);
    return joined !== old;
  }
}
