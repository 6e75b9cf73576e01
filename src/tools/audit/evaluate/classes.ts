/** Evaluates classes: their objects, fields, inheritance and declared types. */
import type { ClassDecl, Field, FunctionDecl, Type, TypedName } from '../syntax/tree.js';
import { callBack, childScope, type Env, type Variable } from './env.js';
import { generalConstructor, isOpen } from './java-open-fields.js';
import { anyElement, isList, listOf } from './lists.js';
import { knownText } from './strings.js';
import {
  ALIAS,
  type Call,
  type Class,
  type Closure,
  force,
  type Instance,
  instance,
  isNothing,
  list,
  literal,
  NOTHING,
  settle,
  type TracedValue,
  type Unresolved,
  unresolved,
} from './values.js';

const STARTUP = /^(PostConstruct|afterPropertiesSet|onModuleInit)$/;
const MAX_ANCESTORS = 12;
const MAX_NESTING = 8;
const sampling = new Set<ClassDecl>();

export function isJava(env: Env): boolean {
  return env.unit.file.kind === 'java';
}

export function supersOf(of: Class): TracedValue[] {
  if (!of.supers) {
    of.supers = [];
    of.supers = of.decl.supers.map((node) => settle(of.env.run.evaluate(node, of.env)));
  }
  return of.supers;
}

/** The class, then what it inherits from, parsed only as far as it is read. */
export function* lineage(of: Class): Generator<Class> {
  const all = new Set([of]);
  for (const each of all) {
    yield each;
    for (const base of supersOf(each)) if (base.kind === 'class' && all.size < MAX_ANCESTORS) all.add(base);
  }
}

/** The context in which a class's own code runs. */
export function classEnv(of: Class, self?: TracedValue): Env {
  const env = childScope(of.env, isJava(of.env) ? { members: { of, self } } : {});
  env.scope.variables.set('this', { value: self ?? of });
  env.scope.variables.set('#class', { value: of });
  return env;
}

export function methodClosure(decl: FunctionDecl, of: Class, self: TracedValue): Closure {
  return { kind: 'closure', decl, env: classEnv(of, decl.isStatic || self.kind === 'class' ? undefined : self) };
}

const unboxed = (name: string): string => (name === 'Integer' ? 'int' : name.toLowerCase());

function fits(type: Type | undefined, arg: TracedValue): number {
  const value = force(arg);
  const known = value.kind === 'unresolved' ? value.type : undefined;
  if (!type) return 0;
  if (isList(value)) return type.kind === 'list' ? 2 : -2;
  if (value.kind === 'instance' && value.isMap) return type.kind === 'map' ? 2 : -2;
  if (value.kind === 'literal' || value.kind === 'text' || known?.kind === 'scalar') {
    const isText = known?.kind === 'scalar' ? known.name === 'String' : value.kind === 'text';
    const isString = isText || (value.kind === 'literal' && typeof value.value === 'string');
    if (type.kind !== 'scalar') return -1;
    const isSame = known?.kind === 'scalar' && unboxed(known.name) === unboxed(type.name);
    return 1 + Number(isString === (type.name === 'String')) + Number(isSame) / 2;
  }
  if (value.kind === 'unresolved')
    return Number(type.kind === (/(s|List|Set)$/.test(arg.kind === 'unresolved' ? arg.label : '') ? 'list' : 'scalar'));
  return Number(type.kind === 'named');
}

/** Of Java's overloads, the one that takes these arguments. */
function bestOverload(methods: readonly FunctionDecl[], args: readonly TracedValue[]): FunctionDecl | undefined {
  const spreads = args.some((arg) => arg.kind === 'spread');
  const possible = methods.filter(
    ({ params }) =>
      spreads || params.length === args.length || (params.at(-1)?.rest && args.length >= params.length - 1),
  );
  if (possible.length < 2) return possible[0];
  const score = ({ params }: FunctionDecl): number => {
    let sum = params.at(-1)?.rest ? -0.5 : 0;
    for (const [index, arg] of args.entries()) {
      const { rest, type } = params[index] ?? params.at(-1) ?? {};
      sum += fits(rest && type?.kind === 'list' ? type.of : type, arg);
    }
    return sum;
  };
  return possible.reduce((best, method) => (score(method) > score(best) ? method : best));
}

export function findMethod(
  of: Class,
  name: string,
  self: TracedValue,
  args?: readonly TracedValue[],
): Closure | undefined {
  let abstract: Closure | undefined;
  for (const each of lineage(of)) {
    const named = each.decl.methods.filter((method) => method.name === name);
    const decl =
      args && isJava(each.env) ? bestOverload(named, args) : (named.find((method) => method.body) ?? named[0]);
    if (decl?.body) return methodClosure(decl, each, self);
    if (decl) abstract ??= methodClosure(decl, each, self);
  }
  return abstract;
}

/** Some value of a type, standing for `unknown`. Undefined if the type tells nothing of use. */
export function sampleOf(
  type: Type | undefined,
  unknown: Unresolved,
  env: Env,
  typedName?: TypedName,
): TracedValue | undefined {
  switch (type?.kind) {
    case 'list':
    case 'map': {
      const { value, regions } = anyElement(unknown);
      const element = typed(value, type.of, env);
      if (type.kind === 'list') return listOf([{ value: element, regions }], env.regions);
      const map = instance(env, { isMap: true });
      map.entries.items.push({ value: list([unresolved('key', '.key', [value]), element]), regions });
      return map;
    }
    case 'union': {
      const samples = type.options.map((option) => sampleOf(option, unknown, env, typedName));
      return samples.find((sample) => sample?.kind === 'handle') ?? samples.find((sample) => sample !== undefined);
    }
    case 'like': {
      const like = settle(env.run.evaluate(type.node, env));
      return like.kind === 'handle' || like.kind === 'instance' ? like : undefined;
    }
    case 'named':
      return sampleOfClass(settle(env.run.evaluate(type.node, env)), unknown, env, typedName);
    default:
      return undefined;
  }
}

export function sampleOfClass(
  of: TracedValue,
  unknown: Unresolved,
  env: Env,
  typedName?: TypedName,
): TracedValue | undefined {
  if (of.kind === 'library') {
    const sample = env.run.host.instanceOf(of.path, env, typedName);
    unknown.foreign ||= !sample;
    return sample;
  }
  if (of.kind !== 'class') return undefined;
  if (of.decl.alias) return of.env.run.hasFuel() ? sampleOf(of.decl.alias, unknown, of.env) : undefined;
  return someInstance((of.decl.isAbstract && env.run.modules.implementationOf(of)) || of, unknown);
}

function noteValueType(map: TracedValue, type: Type | undefined, env: Env): void {
  if (map.kind === 'instance' && map.isMap && type?.kind === 'map' && type.of) map.holds ??= { type: type.of, env };
}

/** `value` or, if it turns out to be unknown, some value of its declared type. */
export function typed(
  value: TracedValue,
  type: Type | undefined,
  env: Env,
  label?: string,
  typedName?: TypedName,
): TracedValue {
  noteValueType(value, type, env);
  if (value.kind !== 'unresolved' || (!type && !label)) return value;
  return unresolved(label ?? value.label, ALIAS, [value], () => {
    const forced = force(value);
    noteValueType(forced, type, env);
    const unknown =
      isNothing(forced) && type ? unresolved(value.label, value.op === ALIAS ? '' : value.op, value.from) : forced;
    if (unknown.kind !== 'unresolved') return forced;
    unknown.type ??= type;
    // A string stays one where `string | string[]` is asked for.
    if (unknown.type?.kind === 'scalar' && type?.kind === 'union' && !isJava(env)) return unknown;
    return sampleOf(type, unknown, env, typedName) ?? unknown;
  });
}

/** The `value` or `name` of the first annotation that has one of these names. */
export function annotated(on: Pick<TypedName, 'annotations'>, names: string[], env: Env): TracedValue | undefined {
  const { args } = on.annotations.find(({ name }) => names.includes(name)) ?? {};
  const node = args?.get('value') ?? args?.get('name');
  return node && env.run.evaluate(node, env);
}

/** What Spring would inject, where that can be told from the annotations or the name. */
function injected(typedName: TypedName, env: Env): TracedValue | undefined {
  const argument = (...names: string[]): string | undefined => knownText(annotated(typedName, names, env));
  const placeholder = argument('Value');
  const setting = placeholder && env.run.host.setting(placeholder, env.unit.file);
  if (setting !== undefined) return literal(setting);
  const isScript = typedName.type?.kind === 'named' && typedName.type.name.endsWith('RedisScript');
  return isScript ? env.run.bean(argument('Qualifier', 'Resource'), typedName) : undefined;
}

/** Whether what a method assigns comes from its callers, so that running it alone would tell nothing. */
export function isSetter({ params }: FunctionDecl, of: Class, self: TracedValue): boolean {
  return params.length > 0 && (isJava(of.env) || (self.kind === 'instance' && Boolean(self.given?.length)));
}

/** Runs the methods that assign to a field, to see what they put there. */
function runAssigners(name: string, of: Class, self: TracedValue): void {
  for (const each of lineage(of)) {
    for (const decl of each.decl.methods) {
      if (isSetter(decl, each, self)) continue;
      if (decl.assigns.has(name) && decl.name !== 'constructor') runAlone(methodClosure(decl, each, self));
    }
  }
}

/** The client that some caller has passed. Of an options object that held it, nothing else is taken over. */
function withClient(passed: TracedValue | undefined, unknown: Unresolved): TracedValue | undefined {
  if (passed?.kind !== 'instance' || passed.of) return passed;
  const options = instance(passed.env, { standsFor: unknown });
  for (const [name, { value }] of passed.props) {
    const held = value.kind === 'unresolved' ? (value.resolved ?? value) : value;
    if (held.kind === 'handle' || held.kind === 'closure') options.props.set(name, { value });
  }
  options.bases.push(unresolved(unknown.label, '.rest', [unknown]));
  return options;
}

/** Runs a function without a caller, with parameters of which only the types are known. */
export function runAlone(closure: Closure, source?: Unresolved): TracedValue {
  const { decl, env } = closure;
  const passed = env.run.clients.get(decl) ?? [];
  const frame = { decl };
  const args = decl.params.map((param, index): TracedValue => {
    const unknown = source
      ? unresolved(param.name, `.${param.name}`, [source])
      : { ...unresolved(param.name), parameterOf: frame };
    const value =
      withClient(passed[index], unknown) ?? injected(param, env) ?? typed(unknown, param.type, env, undefined, param);
    return param.rest ? { kind: 'spread', value } : value;
  });
  return callBack(closure, args, { span: decl.span, env: { ...env, frame, regions: [] } });
}

function enumConstant(name: string, made: TracedValue): TracedValue {
  return unresolved(name, ALIAS, [made], () => {
    const constant = force(made);
    if (constant.kind === 'instance') constant.props.set('#name', { value: literal(name) });
    return constant;
  });
}

/** `owner` declares the field, and `of` may be its heir. */
function initField(field: Field, owner: Class, target: Instance, of: Class, self: TracedValue, env: Env): void {
  const { name, type } = field;
  if (!field.value && target.props.has(name)) return;
  const evaluated =
    field.value && !isOpen(field, owner.decl, env.run.index) ? env.run.evaluate(field.value, env) : NOTHING;
  const written = of.decl.isEnum && field.isStatic && !type ? enumConstant(name, evaluated) : evaluated;
  // Of an object made elsewhere, a field that starts out as a number or as empty has been changed since.
  const isPlaceholder =
    target.standsFor &&
    (written.kind === 'literal'
      ? typeof written.value !== 'string'
      : written.kind === 'list' && written.items.length === 0);
  const variable: Variable = { value: typed(written, type, env, name), declared: type && { type, env } };
  if (isNothing(written) || isPlaceholder) {
    const unknown = unresolved(name, `.${name}`, [target.standsFor ?? self], () => {
      runAssigners(name, of, self);
      return variable.value === unset ? injected(field, env) : variable.value;
    });
    const unset = typed(unknown, type, env, name, field);
    variable.value = unset;
  }
  target.props.set(name, variable);
}

export function staticsOf(of: Class): Instance {
  if (!of.statics) {
    const env = classEnv(of);
    const statics = instance(env);
    of.statics = statics;
    for (const decl of of.decl.nested)
      statics.props.set(decl.name, { value: env.run.evaluate({ kind: 'class', decl }, env) });
    for (const field of of.decl.fields) if (field.isStatic) initField(field, of, statics, of, of, env);
    for (const block of of.decl.staticBlocks) initialize(statics, of, () => env.run.evaluate(block, env));
  }
  return of.statics;
}

function withFields(of: Class, standsFor?: Unresolved): Instance {
  const self = instance(of.env, { of, standsFor });
  for (const each of [...lineage(of)].reverse()) {
    const env = classEnv(each, self);
    for (const field of each.decl.fields) if (!field.isStatic) initField(field, each, self, of, self, env);
  }
  return self;
}

/** Runs a constructor or a static block, and then forgets what it has put in the fields that other code can assign. */
function initialize(self: Instance, of: Class, run: () => void): void {
  const before = isJava(of.env) && new Map(Array.from(self.props, ([name, { value }]) => [name, value]));
  run();
  if (!before) return;
  for (const { decl } of lineage(of)) {
    for (const field of decl.fields) {
      const [variable, value] = [self.props.get(field.name), before.get(field.name)];
      if (variable && value && variable.value !== value && isOpen(field, decl, of.env.run.index))
        variable.value = value;
    }
  }
}

/** Gives an object the members of its base class from a library, unless `super(…)` has done so. */
export function inheritLibrary(self: Instance, of: Class, call?: Call): void {
  if (self.bases.length > 0) return;
  const { host } = of.env.run;
  for (const base of [...lineage(of)].flatMap(supersOf)) {
    if (base.kind !== 'library') continue;
    const made = call && host.callLibrary(base.path, { ...call, method: '', isNew: true });
    self.bases.push(made || (host.instanceOf(base.path, of.env) ?? base));
  }
}

/** Through how many fields and parameters an unknown value was reached. */
function nestingOf({ op, from: [source] }: Unresolved): number {
  return /^\.\w+$/.test(op) && source?.kind === 'unresolved' ? 1 + nestingOf(source) : 0;
}

/** An object of a class, made by code that has not been seen. */
export function someInstance(of: Class, unknown: Unresolved): Instance {
  const self = withFields(of, unknown);
  // A constructor may take an object of its own class, and copy fields that are worked out only later.
  if (of.decl.isEnum || sampling.has(of.decl) || nestingOf(unknown) > MAX_NESTING) return self;
  const general = isJava(of.env) && generalConstructor(of.decl);
  const init = general ? methodClosure(general, of, self) : findMethod(of, 'constructor', self);
  sampling.add(of.decl);
  try {
    if (init) initialize(self, of, () => runAlone(init, unknown));
  } finally {
    sampling.delete(of.decl);
  }
  inheritLibrary(self, of);
  for (const decl of of.decl.methods) {
    if ([decl, ...decl.annotations].some(({ name }) => STARTUP.test(name))) runAlone(methodClosure(decl, of, self));
  }
  return self;
}

export function construct(of: Class, call: Call): Instance {
  const self = withFields(of);
  self.given = call.given;
  const init = findMethod(of, 'constructor', self, call.args);
  if (init) {
    const run = (): TracedValue => call.env.run.invoke(init, { ...call, isNew: false });
    // An object that is made without arguments is there to be filled.
    if (call.args.length === 0) initialize(self, of, run);
    else run();
  } else {
    // A record, or a constructor that Lombok writes, takes the fields in order.
    const fields = of.decl.fields.filter((field) => !field.isStatic && !field.value && isJava(of.env));
    for (const [index, { name }] of fields.slice(0, call.args.length).entries())
      self.props.set(name, { value: call.args[index] as TracedValue });
  }
  inheritLibrary(self, of, call);
  return self;
}

export function extendsLibrary(of: Class): boolean {
  return [...lineage(of)].flatMap(supersOf).some(({ kind }) => kind !== 'class');
}
