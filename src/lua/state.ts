import type { Budget } from './limits.js';
import { contentsOf, joinShapes, type Shape } from './shape.js';
import { is, type Numbered, type Table, union, type Value, type Variable } from './value.js';

/** A map that is copied only when a fork of it changes. */
class Store<Owner extends Numbered, Content> {
  private shared = true;

  constructor(
    private readonly budget: Budget,
    private readonly joinContents: (a: Content, b: Content, widen: boolean) => Content,
    private map = new Map<Owner, Content>(),
  ) {}

  get size(): number {
    return this.map.size;
  }

  entries(): [Owner, Content][] {
    this.budget.spend(this.map.size);
    return [...this.map];
  }

  get(owner: Owner): Content | undefined {
    return this.map.get(owner);
  }

  set(owner: Owner, content: Content): void {
    if (this.map.get(owner) !== content) this.own().set(owner, content);
  }

  delete(owner: Owner): void {
    this.own().delete(owner);
  }

  fork(): Store<Owner, Content> {
    this.shared = true;
    return new Store(this.budget, this.joinContents, this.map);
  }

  /** Adds to what `owner` has, and says whether that changed it. */
  add(owner: Owner, content: Content, widen = false): boolean {
    const old = this.map.get(owner);
    if (old === content) return false;
    this.budget.spend(2);
    const joined = old === undefined ? content : this.joinContents(old, content, widen);
    this.set(owner, joined);
    return joined !== old;
  }

  absorb(other: Store<Owner, Content>, widen: boolean): boolean {
    if (other.map === this.map) return false;
    this.budget.spend(other.map.size >> 2);
    let changed = false;
    other.map.forEach((content, owner) => {
      if (this.add(owner, content, widen)) changed = true;
    });
    return changed;
  }

  overwrite(other: Store<Owner, Content>): void {
    for (const [owner, content] of other.map) this.set(owner, content);
  }

  dropAfter(mark: number): void {
    for (const owner of this.map.keys()) if (owner.id > mark) this.delete(owner);
  }

  /** Drops what was made after `mark`, and changes the rest. */
  rewind(mark: number, change: (content: Content) => Content): void {
    this.budget.spend(this.map.size * 2);
    this.map = new Map([...this.map].filter(([owner]) => owner.id <= mark).map(([owner, old]) => [owner, change(old)]));
    this.shared = false;
  }

  private own(): Map<Owner, Content> {
    if (this.shared) {
      this.budget.spend(this.map.size >> 2);
      this.map = new Map(this.map);
      this.shared = false;
    }
    return this.map;
  }
}

/** What may hold at one point of the script, over all the paths that lead there. */
export class State {
  private constructor(
    public variables: Store<Variable, Value>,
    public tables: Store<Table, Shape>,
    public reachable: boolean,
    /** The highest index of KEYS that every path has used as a key. */
    public keysUsed: number,
  ) {}

  static initial(budget: Budget): State {
    return new State(new Store(budget, union), new Store(budget, joinShapes), true, 0);
  }

  fork(reachable = true): State {
    return new State(this.variables.fork(), this.tables.fork(), this.reachable && reachable, this.keysUsed);
  }

  /** Drops the tables made after `mark` that nothing refers to, which would slow down every later branch. */
  collect(mark: number): void {
    const tables = this.tables.entries();
    const roots = this.variables.entries().flatMap(([, value]) => value);
    const live = new Set([...roots, ...tables.flatMap(([table]) => (table.id <= mark ? [table] : []))]);
    for (const atom of live) {
      if (is(atom, 'table')) for (const inner of contentsOf(this.tables.get(atom) as Shape).flat()) live.add(inner);
    }
    for (const [table] of tables) if (!live.has(table)) this.tables.delete(table);
  }

  /** Adds the paths of `other`, and says whether they brought anything new. */
  absorb(other: State, widen = false): boolean {
    if (!other.reachable) return false;
    if (!this.reachable) {
      Object.assign(this, other.fork());
      return true;
    }
    this.keysUsed = Math.min(this.keysUsed, other.keysUsed);
    const variables = this.variables.absorb(other.variables, widen);
    return this.tables.absorb(other.tables, widen) || variables;
  }
}
