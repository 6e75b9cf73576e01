/** The context in which code is evaluated: its scopes, its callers, and the loops and branches around it. */
import type { SourceFile, Span } from '../files/source-file.js';
import type { Annotation, CallNode, FunctionDecl, Module, Node, Type, TypedName } from '../syntax/tree.js';
import type { Explorer } from './explorer.js';
import type { Call, Class, Closure, Handle, TracedValue, Unresolved } from './values.js';

const MAX_LOOPS = 48;

export interface Variable {
  value: TracedValue;
  /** Its declared type, as seen from `env`. */
  readonly declared?: { readonly type: Type; readonly env: Env };
}

export interface Scope {
  readonly variables: Map<string, Variable>;
  readonly parent?: Scope;
  /** In Java, the class whose members this scope sees by their bare names, and the object if there is one. */
  readonly members?: { readonly of: Class; readonly self?: TracedValue };
  readonly isFunction?: boolean;
}

/** One call of a named function. The first frame of a run has no caller, and its parameters are unknown. */
export interface Frame {
  readonly decl?: FunctionDecl;
  readonly caller?: { readonly frame: Frame; readonly call: Call };
}

export interface Loop {
  readonly kind: 'loop';
  readonly frame?: Frame;
  /** A turn starts only when the one before is over. */
  readonly waits: boolean;
  /** What a turn runs, if the loop is a statement. */
  body?: Node;
  /** The loops that filled the collection that this one walks through. */
  readonly over: Set<Loop>;
}

export interface Arm {
  readonly kind: 'arm';
  /** Arms with the same `branch` exclude each other. */
  readonly branch: object;
  /** The code has checked that it is not on a cluster. */
  readonly standalone: boolean;
  /** While the arm runs: what the variables that it assigns to held before. */
  journal?: Map<Variable, TracedValue>;
}

/** `pipeline` is the callback whose commands a driver queues. */
export type Region = Loop | Arm | { readonly kind: 'pipeline' };

/** A file that is being evaluated. */
interface Unit {
  readonly file: SourceFile;
  readonly module: Module;
  /** Its named functions, by the names that they assign to. They are run to learn what such a name holds. */
  readonly assigners: Map<string, Closure[]>;
}

export interface Env {
  readonly run: Explorer;
  readonly unit: Unit;
  readonly scope: Scope;
  readonly frame: Frame;
  readonly regions: readonly Region[];
  /** Collects the values of `return`. */
  readonly returns: TracedValue[];
  /** Collects the conditions that choose among them. */
  readonly deciders: TracedValue[];
  /** How many calls deep it is, lambdas included. */
  readonly depth: number;
}

/** What the evaluator needs to know about libraries. `Drivers` implements it. */
export interface Host {
  /** Whether a method of this name can matter, so that its receiver is worth working out. */
  cares(method: string): boolean;
  knows(path: string): boolean;
  /** The names under which a file may keep methods that it has taken off a client. */
  namesOfCommands(file: SourceFile): ReadonlySet<string>;
  /** The variables and properties in which a file keeps the clients that it makes. */
  namesOfClients(file: SourceFile): ReadonlySet<string>;
  /** Whether an untraced object is a client and no wrapper, by its name or by how its file uses it. */
  isPlainlyClient(name: string, file: SourceFile): boolean;
  isClientType(type: Type | undefined): boolean;
  mentionsRedis(file: SourceFile): boolean;
  /** Whether a function is worth a run of its own. */
  mayMatter(decl: FunctionDecl, fields: readonly TypedName[]): boolean;
  callLibrary(path: string, call: Call): TracedValue | undefined;
  /** A value of a library's type. `typedName` is the field or parameter that has the type, if it is injected. */
  instanceOf(path: string, env: Env, typedName?: TypedName): TracedValue | undefined;
  /** The client that an unknown receiver must be, to judge by how it is used, by its name, or by those of its sources. */
  recognize(names: readonly string[], call: Call): Handle | undefined;
  /** What a call gives on an object of a dependency's class, where the names tell. */
  callForeign(receiver: string, call: Call): TracedValue | undefined;
  /** Whether a call looks like one to Redis, so that it must be followed or else reported. */
  suspects(node: CallNode): boolean;
  /** A function or class of a library that is not known gets a client among its arguments. */
  sawHandOver(path: string, call: Call): void;
  /** Or it gets no client, and may get the settings for one. */
  sawLibraryCall(path: string, call: Call): void;
  /** Whether a call has the address of a Redis among its arguments. */
  passesAddress(call: Call): boolean;
  /** A function that can't be found gets a transaction or a pipeline, and may add to it. */
  sawBatchLeave(call: Call): void;
  /** The value of a Spring placeholder such as `${app.prefix:shop}`. */
  setting(placeholder: string, file: SourceFile): string | undefined;
  /** Every call that is worked out and goes to none of the known objects. */
  sawCall(call: Call): void;
  /** A call on a client, of a method that its driver does not know. */
  sawUnknownMethod(call: Call): void;
  sawAnnotation(annotation: Annotation, env: Env): void;
  sawScript(source: TracedValue, span: Span, env: Env): void;
}

export function childScope(env: Env, traits: Omit<Scope, 'variables' | 'parent'> = {}): Env {
  return { ...env, scope: { variables: new Map(), parent: env.scope, ...traits } };
}

export function within(env: Env, ...regions: readonly Region[]): Env {
  return { ...env, regions: [...env.regions, ...regions] };
}

export function findVariable(scope: Scope | undefined, name: string): Variable | undefined {
  return scope && (scope.variables.get(name) ?? findVariable(scope.parent, name));
}

/** Sets a variable, in a way that the enclosing branch can undo. */
export function setVariable(variable: Variable, value: TracedValue, env: Env): void {
  const arm = env.regions.findLast((region): region is Arm => region.kind === 'arm' && region.journal !== undefined);
  if (arm?.journal && !arm.journal.has(variable)) arm.journal.set(variable, variable.value);
  variable.value = value;
}

/** The loops among `regions`, and those whose turns they repeat. */
export function loopsOf(regions: readonly Region[]): Loop[] {
  const loops = new Set(regions.filter((region) => region.kind === 'loop'));
  for (const { over } of loops) for (const each of over) if (loops.size < MAX_LOOPS) loops.add(each);
  return [...loops];
}

export function innermostLoop(env: Env): Loop | undefined {
  return env.regions.findLast((region) => region.kind === 'loop');
}

/** A value that equals no other, not even itself in the next turn of the loop. */
export function freshUnresolved(label: string, env: Env): Unresolved {
  return { kind: 'unresolved', label, op: '', from: [], loop: innermostLoop(env) };
}

/** Calls a callback or a getter, where the source has no call of it. */
export function callBack(
  callback: TracedValue,
  args: readonly TracedValue[],
  at: Pick<Call, 'span' | 'env'>,
): TracedValue {
  return at.env.run.invoke(callback, { method: '', args, span: at.span, env: at.env });
}
