/**
 * The syntax tree that Java and TypeScript are both translated into. It keeps what decides a key, a client or the
 * order of calls, and turns the rest into `opaque` nodes.
 */
import type { Span } from '../files/source-file.js';

export type Primitive = string | number | boolean | null;

export type Node =
  | { readonly kind: 'literal'; readonly value: Primitive; readonly span?: Span }
  | { readonly kind: 'concat'; readonly parts: readonly Node[]; readonly span?: Span }
  | { readonly kind: 'name'; readonly name: string }
  /** In Java, the object or class that an unqualified call of `method` goes to. */
  | { readonly kind: 'owner'; readonly method: string }
  | { readonly kind: 'member'; readonly object: Node; readonly name: string }
  | { readonly kind: 'index'; readonly object: Node; readonly index: Node }
  | CallNode
  | { readonly kind: 'list'; readonly items: readonly Node[] }
  /** An entry without a key is spread. */
  | { readonly kind: 'object'; readonly entries: readonly { readonly key?: Node; readonly value: Node }[] }
  | { readonly kind: 'spread'; readonly value: Node }
  | { readonly kind: 'function'; readonly decl: FunctionDecl }
  | { readonly kind: 'class'; readonly decl: ClassDecl }
  | { readonly kind: 'import'; readonly from: string }
  | { readonly kind: 'typed'; readonly value: Node; readonly type: Type }
  /** `value ?? otherwise`, and `||`. */
  | { readonly kind: 'fallback'; readonly value: Node; readonly otherwise: Node }
  | BranchNode
  | LoopNode
  | { readonly kind: 'block'; readonly body: readonly Node[]; readonly scoped: boolean }
  | {
      readonly kind: 'declare';
      readonly name: string;
      readonly value?: Node;
      readonly type?: Type;
      readonly hoisted?: boolean;
    }
  | { readonly kind: 'assign'; readonly target: Node; readonly value: Node }
  | { readonly kind: 'return'; readonly value: Node }
  /** `throw`, `break` and `continue`. */
  | { readonly kind: 'leave'; readonly value: Node }
  /** Something computed from `inputs` in a way that is not followed. */
  | { readonly kind: 'opaque'; readonly op: string; readonly inputs: readonly Node[] };

export interface CallNode {
  readonly kind: 'call';
  readonly callee: Node;
  readonly args: readonly Node[];
  readonly span: Span;
  readonly isNew?: boolean;
  /** From Java's `Type::method`, whose first argument may be the receiver. */
  readonly unbound?: boolean;
  /** From `ReturnType<typeof f>`: it asks what a call would give, and makes none. */
  readonly imagined?: boolean;
  awaited?: boolean;
  /** The call is a statement of its own, so it is made for its effect. */
  discarded?: boolean;
}

/** `if`, `?:`, `switch` and `catch`: one of the arms runs. */
export interface BranchNode {
  readonly kind: 'branch';
  readonly test: Node;
  /** The source of the condition, if the arms are its true and false sides. */
  readonly condition?: Span;
  /** The arms that run only off a cluster, to judge by the words of the condition. */
  readonly offCluster?: readonly number[];
  readonly arms: readonly Node[];
}

export interface LoopNode {
  readonly kind: 'loop';
  /** A for-each loop puts each element of `over` in the variable `ELEMENT`. */
  readonly over?: Node;
  /** Names that the loop changes from turn to turn. */
  readonly counters: readonly string[];
  /** It walks through data, as opposed to polling or retrying. */
  readonly walks: boolean;
  readonly body: Node;
  /** Of `for (i = 0; i < items.length; i++)`: `turn` is the body without the test and the step. */
  readonly indexed?: { readonly counter: string; readonly start: number; readonly list: Node; readonly turn: Node };
}

export type Type =
  | { readonly kind: 'scalar'; readonly name: string }
  | { readonly kind: 'list' | 'map'; readonly of?: Type }
  | { readonly kind: 'named'; readonly name: string; readonly node: Node; readonly args: readonly Type[] }
  | { readonly kind: 'union'; readonly options: readonly Type[] }
  /** The type of what `node` evaluates to. */
  | { readonly kind: 'like'; readonly node: Node };

export interface Annotation {
  readonly name: string;
  /** A lone argument is under `value`. */
  readonly args: ReadonlyMap<string, Node>;
  readonly span: Span;
}

/** A parameter or a field. */
export interface TypedName {
  readonly name: string;
  readonly type?: Type;
  readonly annotations: readonly Annotation[];
  readonly span: Span;
}

export interface Parameter extends TypedName {
  readonly rest?: boolean;
}

export interface Field extends TypedName {
  readonly value?: Node;
  readonly isStatic: boolean;
  /** In Java, whose code can assign to it. Missing if it is final. */
  readonly writers?: 'class' | 'package' | 'all' | undefined;
}

export interface FunctionDecl {
  name: string;
  readonly params: readonly Parameter[];
  /** Missing for an abstract method. */
  readonly body?: Node;
  readonly returns?: Type;
  readonly annotations: readonly Annotation[];
  readonly span: Span;
  /** The variables and properties that it assigns to, nested functions included. */
  readonly assigns: ReadonlySet<string>;
  /** The names that it calls, likewise. */
  readonly calls: ReadonlySet<string>;
  readonly isStatic?: boolean;
  readonly isGetter?: boolean;
  /** It has no `this` of its own. */
  readonly arrow?: boolean;
  /** It is written as an argument, so it counts as part of the function around it. */
  inline?: boolean;
}

/** A class, enum, record, interface or type alias. */
export interface ClassDecl {
  readonly name: string;
  /** What it extends, then what it implements. */
  readonly supers: readonly Node[];
  readonly fields: Field[];
  /** Constructors are named `constructor`. */
  readonly methods: FunctionDecl[];
  readonly staticBlocks: Node[];
  readonly nested: ClassDecl[];
  readonly annotations: readonly Annotation[];
  readonly span: Span;
  readonly isAbstract?: boolean;
  readonly isEnum?: boolean;
  readonly alias?: Type;
}

export interface Module {
  readonly body: readonly Node[];
  /** JavaScript: what each exported name stands for. */
  readonly exports: ReadonlyMap<string, Node>;
  /** The modules of `export *`, or Java's imports, wildcards as `a.b.*`. */
  readonly imports: readonly string[];
  /** The name of everything that it calls. */
  readonly calls: ReadonlySet<string>;
  readonly callNodes: readonly CallNode[];
  /** The code that runs only off a cluster. */
  readonly offCluster: readonly Span[];
  readonly syntaxError?: Span;
}

export const ELEMENT = '#element';
export const NULL: Node = { kind: 'literal', value: null };

export const nameNode = (name: string): Node => ({ kind: 'name', name });
export const memberNode = (object: Node, name: string): Node => ({ kind: 'member', object, name });
export const sequence = (body: readonly Node[]): Node => ({ kind: 'block', body, scoped: false });

/** Among the names that code calls, this stands for one that it passes to another function, which may call it. */
export const passed = (name: string): string => `&${name}`;

export function dottedName(name: string): Node {
  const [first = '', ...rest] = name.split('.').map((part) => part.trim());
  return rest.reduce(memberNode, nameNode(first));
}

/** The last name in `a.b.c`, `c` or `a.c()`. */
export function lastName(node: Node): string {
  if (node.kind === 'call') return lastName(node.callee);
  if (node.kind === 'typed') return lastName(node.value);
  return node.kind === 'name' || node.kind === 'member' ? node.name : '';
}

/** Whether code ends in `return`, `throw`, `break` or `continue`. */
export function leaves(node: Node | undefined): boolean {
  return node?.kind === 'block' ? leaves(node.body.at(-1)) : node?.kind === 'return' || node?.kind === 'leave';
}
