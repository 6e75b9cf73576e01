/** Evaluates calls of functions, methods and constructors. */
import { textOf } from '../files/source-file.js';
import { type CallNode, type FunctionDecl, lastName, type Node, passed } from '../syntax/tree.js';
import {
  construct,
  findMethod,
  inheritLibrary,
  isJava,
  runAlone,
  sampleOf,
  sampleOfClass,
  supersOf,
  typed,
} from './classes.js';
import { callOnCollection, changesOrWalks, fillIfShared, fillOutOfSight } from './collections.js';
import {
  callBack,
  childScope,
  type Env,
  findVariable,
  freshUnresolved,
  innermostLoop,
  type Loop,
  within,
} from './env.js';
import { callHelper, isFormatter, mayBeHelperOf } from './helpers.js';
import { isDerivedQuery } from './java-repositories.js';
import { afterSetters, noteSetter } from './java-setters.js';
import { fixedLength, itemsOf } from './lists.js';
import { member, setMember } from './members.js';
import { callOnString, isBuilder, knownText, origin } from './strings.js';
import {
  ALIAS,
  type Call,
  type Class,
  type Closure,
  either,
  force,
  handle,
  type Instance,
  isNothing,
  list,
  literal,
  NOTHING,
  settle,
  type TracedValue,
  type Unresolved,
  unresolved,
} from './values.js';

const MAX_DEPTH = 16;
const MAX_RECEIVERS = 4;
/** In characters. What a longer function returns is business data, unless it makes a client. */
const SHORT_FUNCTION = 1600;
const MAKES_CLIENT = /new [\w.]*(Redis|Cluster|Valkey)|create(Client|Cluster)|\.(multi|pipeline)\(|redis\.p?call/i;
/** A longer function is followed too if it hands on the names of keys. */
const RETURNS_KEYS = /\breturn \{[^{}]{0,300}?(\.\.\.\w*[kK]eys|\wKey)\s*[,:}]/;
/** Or if it lists commands for a batch. */
const LISTS_COMMANDS = /\.push\(\s*\[\s*['"][a-zA-Z]+['"],/;
/** Only an argument with such a name is worked out to see whether it is a client. */
const CLIENT_NAME =
  /redis|valkey|jedis|client|conn|cluster|kv|cache|store|multi|pipe|(?<!c)tx|transaction|batch|template|op(eration)?s$/i;
/** Calls that give another value each time. */
const IMPURE =
  /^(random\w*|(fast)?(simple)?uuid\w*|v4|nanoid|ulid|now|currentTimeMillis|nanoTime|next\w*|poll|take|pop|shift|read|randomBytes|(gen(erate)?|new)\w*(Id|Code|Token)|incrementAndGet|getAndIncrement)$/i;

/** Methods that call their callback for each of many things. */
const REPEATS =
  /each|^for[A-Z]|map|^(times|on|doOnNext|subscribe|iterate|walk|visit|traverse|filter|some|every|reduce)$/i;

function isBatch(value: TracedValue): boolean {
  return value.kind === 'handle' && value.role === 'batch';
}

function clientIn(value: TracedValue, label: string, depth = 0): TracedValue | undefined {
  const name = value.kind === 'unresolved' ? value.label : label;
  const known = value.kind !== 'unresolved' || CLIENT_NAME.test(name) ? settle(value) : value;
  if (known.kind === 'handle') return known;
  if (known.kind !== 'instance' || depth > 0 || known.standsFor) return undefined;
  return [...known.props].some(([prop, held]) => clientIn(held.value, prop, 1)) ? known : undefined;
}

function holdsClient(value: TracedValue, label = '', depth = 0): boolean {
  const found = clientIn(value, label, 1);
  if (found) return found.kind === 'handle' && found.role === 'client';
  const known = value.kind === 'unresolved' ? (value.resolved ?? value) : value;
  if (depth > 2) return false;
  if (known.kind === 'list') return known.items.some((item) => holdsClient(item.value, label, depth + 1));
  const isOptions = known.kind === 'instance' && !known.of && !known.standsFor;
  return isOptions && [...known.props].some(([name, held]) => holdsClient(held.value, name, depth + 1));
}

/** Tells the run which parameters get a client, and says whether any does. */
function passesClient(decl: FunctionDecl | undefined, call: Call): boolean {
  const clients = call.args.map((arg) => clientIn(arg, ''));
  for (const [index, client] of clients.entries()) {
    const isOther = client?.kind === 'handle' && client.role !== 'client';
    if (decl && client && !isOther && !decl.inline) call.env.run.passesClient(decl, index, client);
  }
  return clients.some(Boolean);
}

function bindParameters({ params }: FunctionDecl, { args }: Call, env: Env): void {
  const positional = args.flatMap((arg, index) => {
    if (arg.kind !== 'spread' || params[index]?.rest) return arg;
    return fixedLength(arg.value) === undefined ? arg : itemsOf(arg.value).map((item) => item.value);
  });
  for (const [index, { name, type, rest }] of params.entries()) {
    const remaining = positional.slice(index);
    const [arg = NOTHING] = remaining;
    const mayBeArray = isJava(env) && remaining.length === 1 && arg.kind !== 'spread';
    const gathered = mayBeArray ? [{ kind: 'spread', value: arg, ifList: true } as const] : remaining;
    const single = arg.kind === 'spread' ? (itemsOf(arg.value)[0]?.value ?? NOTHING) : arg;
    const label = env.frame.decl?.params === params || name.startsWith('#') ? undefined : name;
    const value = rest ? { ...list(gathered, env.regions), isRest: true } : typed(single, type, env, label);
    env.scope.variables.set(name, { value, declared: type && { type, env } });
  }
}

function isRunning(decl: FunctionDecl, { frame }: Env): boolean {
  for (let at = frame; at.caller; at = at.caller.frame) if (at.decl === decl) return true;
  return false;
}

/** Runs a function's body now. */
function runClosure(closure: Closure, call: Call): TracedValue {
  const { decl } = closure;
  const { run, frame: outer, regions, depth } = call.env;
  const unknown = (): TracedValue =>
    typed(unresolved(decl.name, `${decl.name}()`, call.args), decl.returns, closure.env);
  const isStart = outer.decl === decl && !outer.caller && call.span === decl.span;
  if (!decl.body || depth > MAX_DEPTH || isRunning(decl, call.env) || (!run.hasFuel() && !decl.inline && !isStart))
    return unknown();
  closure.called = true;
  const frame = isStart ? outer : decl.inline ? closure.env.frame : { decl, caller: { frame: outer, call } };
  const env = childScope(
    { ...closure.env, frame, regions, depth: depth + 1, returns: [], deciders: [] },
    { isFunction: true },
  );
  if (closure.self && !decl.arrow) env.scope.variables.set('this', { value: closure.self });
  if (!decl.arrow && !isJava(env)) env.scope.variables.set('arguments', { value: list(call.args) });
  bindParameters(decl, call, env);
  run.evaluate(decl.body, env);
  const result = either(env.returns, env.deciders);
  return isNothing(result) && decl.returns ? unknown() : typed(result, decl.returns, env);
}

/** Calls a value now. */
export function invoke(callee: TracedValue, call: Call): TracedValue {
  const known = settle(callee);
  return known.kind === 'closure'
    ? runClosure(known, call)
    : (apply(known, { ...call, method: '' }) ?? resultOf(callee, call));
}

function resultOf(receiver: TracedValue, call: Call, name = call.method, resolve?: Unresolved['resolve']): Unresolved {
  if (IMPURE.test(name) && !resolve) return freshUnresolved(name, call.env);
  return { ...unresolved(name, `.${name}()`, [receiver, ...call.args], resolve), calledIn: innermostLoop(call.env) };
}

/** Runs a function now if it does Redis work for its caller, and otherwise when its result is needed. */
function callClosure(closure: Closure, receiver: TracedValue, call: Call): TracedValue {
  const { decl } = closure;
  const { run } = call.env;
  run.called.add(decl);
  const fills =
    call.discarded &&
    call.args.some((arg) => arg.kind === 'list' || isBuilder(arg) || (arg.kind === 'instance' && arg.isMap));
  const callsBack = call.args.some(
    (arg) =>
      arg.kind === 'closure' &&
      (run.host.mentionsRedis(decl.span.file) ||
        (!isJava(call.env) &&
          (run.hasExplored(decl.span.file) ||
            (run.host.mentionsRedis(arg.decl.span.file) && run.host.mayMatter(arg.decl, []))))),
  );
  // A loop over the names of commands makes one function into many methods.
  const isForCommand = decl.name === '' && !isJava(call.env) && decl.calls.has('call') && run.host.cares(call.method);
  const isShort = decl.span.end - decl.span.start < SHORT_FUNCTION;
  const passesBatch = call.args.some(isBatch);
  const worksForCaller = passesClient(decl, call) || fills || callsBack || isForCommand;
  const isLambda = decl.inline || (decl.arrow && isJava(closure.env));
  const isWorthRunning = (): boolean => isShort || isJava(call.env) || LISTS_COMMANDS.test(textOf(decl.span));
  if (isLambda || run.wrappers.has(decl) || passesBatch || (worksForCaller && isWorthRunning()))
    return runClosure(closure, call);
  const isFollowed =
    isShort || [MAKES_CLIENT, RETURNS_KEYS, LISTS_COMMANDS].some((sign) => sign.test(textOf(decl.span)));
  return resultOf(receiver, call, decl.name, () => {
    const result = isFollowed ? force(runClosure(closure, call)) : NOTHING;
    const isData = result.kind === 'either' && result.options.every((option) => force(option).kind === 'unresolved');
    return isData || isNothing(result) ? sampleOf(decl.returns, resultOf(receiver, call), closure.env) : result;
  });
}

function create(of: Class, call: Call): TracedValue {
  const init = of.decl.methods.find((method) => method.name === 'constructor');
  const { host } = call.env.run;
  const extendsClient = (): boolean => supersOf(of).some((base) => base.kind === 'library' && host.knows(base.path));
  const now =
    (!init && !isJava(of.env) && host.mentionsRedis(of.decl.span.file) && extendsClient()) ||
    passesClient(init, call) ||
    of.decl.name === '' ||
    (init && call.env.run.wrappers.has(init));
  return now ? construct(of, call) : unresolved(of.decl.name, 'new', [of, ...call.args], () => construct(of, call));
}

/** All the objects of a constructor function are taken for its prototype, whose methods then see what it was given. */
function createByPrototype(maker: Closure, call: Call): TracedValue {
  if (passesClient(maker.decl, call)) runClosure(maker, call);
  return member(maker, 'prototype', call.env);
}

/** The getters and setters that a record, an enum or Lombok provides. */
function accessor(target: Instance, call: Call): TracedValue | undefined {
  const [, verb, first = '', rest = ''] = /^(get|set|is)([A-Z])(.*)/.exec(call.method) ?? [];
  const name = verb ? first.toLowerCase() + rest : call.method;
  const [value] = call.args;
  if (!value)
    return (target.props.get(name) ?? (/^(name|toString)$/.test(name) ? target.props.get('#name') : undefined))?.value;
  if (verb !== 'set' || !target.props.has(name)) return undefined;
  setMember(target, name, value, call.env);
  return target;
}

function lombokBuilder(of: Class, call: Call): TracedValue {
  const made = construct(of, { ...call, args: [] });
  const builder: TracedValue = handle('other', ({ method, args: [value] }) => {
    if (value) made.props.set(method, { value });
    return method === 'build' ? made : builder;
  });
  return builder;
}

function callOnObject(target: Instance | Class, call: Call): TracedValue | undefined {
  const { env, method, args } = call;
  const of = target.kind === 'class' ? target : target.of;
  const java = of !== undefined && isJava(of.env);
  const callee = java ? findMethod(of, method, target, args) : settle(member(target, method, env));
  if (callee?.kind === 'closure') return callClosure(callee, target, call);
  if (callee && callee.kind !== 'unresolved' && callee.kind !== 'literal')
    return apply(callee, { ...call, method: '' });
  if (target.kind === 'class') {
    if (method === 'builder' && target.decl.annotations.some(({ name }) => name.endsWith('Builder')))
      return lombokBuilder(target, call);
    const constants = target.decl.fields.filter(
      (field) => field.isStatic && field.value?.kind === 'call' && !field.type,
    );
    return target.decl.isEnum && method === 'values'
      ? list(constants.map(({ name }) => member(target, name, env)))
      : undefined;
  }
  if (!of) return callOnCollection(target, call);
  const handle = target.bases.find((base) => base.kind === 'handle');
  return (java ? accessor(target, call) : undefined) ?? handle?.call(call);
}

/** `call`, `apply` and `bind`, and in Java the one method of a functional interface. */
function callOnFunction(callee: TracedValue, call: Call): TracedValue | undefined {
  const { method, args, env } = call;
  if (method === 'bind') return callee;
  if (isJava(env)) return apply(callee, { ...call, method: '' });
  if (method === 'call') return apply(callee, { ...call, method: '', args: args.slice(1) });
  if (method === 'apply')
    return apply(callee, { ...call, method: '', args: [{ kind: 'spread', value: args[1] ?? NOTHING }] });
  const held = settle(member(callee, method, env));
  return held.kind === 'unresolved' ? undefined : apply(held, { ...call, method: '' });
}

/** A promise, an `Optional` or a provider is taken for the object in it, so their methods arrive at that object. */
function callOnHolder(held: TracedValue, call: Call): TracedValue | undefined {
  const { method, args, env } = call;
  const [callback] = args;
  if (callback && /^(then|thenAccept|thenApply|ifPresent|ifAvailable)$/.test(method))
    return callBack(callback, [held], call);
  const unwraps = isJava(env)
    ? method.startsWith('orElse') ||
      (!callback && /^(get|getObject|getIfAvailable|getIfUnique|join|borrowObject)$/.test(method))
    : /^(catch|finally)$/.test(method);
  return unwraps ? held : undefined;
}

/** Calls `receiver`, which has been worked out, or a method of it. */
function apply(receiver: TracedValue, call: Call): TracedValue | undefined {
  const { method, env } = call;
  switch (receiver.kind) {
    case 'handle': {
      const added = receiver.added?.get(method);
      if (added) return invoke(added, call);
      const isFunctionCall =
        method === 'bind' || (receiver.role === 'other' && !isJava(env) && /^(call|apply)$/.test(method));
      const result =
        receiver.call(call) ?? (isFunctionCall ? callOnFunction(receiver, call) : callOnHolder(receiver, call));
      if (!result && receiver.role !== 'other') env.run.host.sawUnknownMethod(call);
      return result;
    }
    case 'library': {
      const path = method ? `${receiver.path}.${method}` : receiver.path;
      if (/^(node:)?module\.(Module\.)?createRequire$/.test(path))
        return handle('other', ({ method: asked, args: [name] }) =>
          name && !asked ? modulesNamed(name, env) : undefined,
        );
      const made = env.run.host.callLibrary(path, call) ?? callHelper(path, call);
      if (!made && call.args.some((arg) => holdsClient(arg))) env.run.host.sawHandOver(path, call);
      else if (!made) env.run.host.sawLibraryCall(path, call);
      const isForeignObject = call.isNew || /\.(createClient|connect)$/.test(path);
      return made ?? (isForeignObject ? { ...resultOf(receiver, call), foreign: true } : undefined);
    }
    case 'closure':
      if (call.isNew && receiver.statics?.props.has('prototype')) return createByPrototype(receiver, call);
      return method ? callOnFunction(receiver, call) : callClosure(receiver, receiver, call);
    case 'class':
      return method ? callOnObject(receiver, call) : create(receiver, call);
    case 'instance':
      return method ? (callOnObject(receiver, call) ?? callOnHolder(receiver, call)) : undefined;
    default:
      return callOnCollection(receiver, call) ?? callOnString(receiver, call);
  }
}

/** `super(…)`, `super.method(…)` and Java's `this(…)`. */
function callInherited(word: string, call: Call): TracedValue | undefined {
  const [of, self] = ['#class', 'this'].map((name) => findVariable(call.env.scope, name)?.value);
  if (of?.kind !== 'class' || !self) return undefined;
  call.env.run.dispatched.add(call.span);
  const [base] = word === 'this' ? [of] : supersOf(of);
  const method = base?.kind === 'class' ? findMethod(base, call.method, self, call.args) : undefined;
  if (method) return call.method === 'constructor' ? runClosure(method, call) : callClosure(method, self, call);
  if (self.kind !== 'instance') return undefined;
  if (call.method === 'constructor') inheritLibrary(self, of, call);
  return self.bases.find((each) => each.kind === 'handle')?.call(call);
}

/** `Type::method` takes its receiver from its first argument, unless the method is static. */
function isInstanceMethod(type: TracedValue, { method, args, env }: Call): boolean {
  if (
    type.kind === 'library' &&
    env.run.host.knows(type.path) &&
    itemsOf(list(args)).some(({ value }) => holdsClient(value))
  )
    return true;
  if (type.kind !== 'class') return /^(get(?!Slot$)|to|is|trim|stream|name)/.test(method);
  return !findMethod(type, method, type)?.decl.isStatic;
}

/** In JavaScript, whether a member is code that can be followed, or is declared to give a client. */
function hasCode(owner: TracedValue, method: string, env: Env): boolean {
  const found = settle(member(owner, method, env));
  if (found.kind === 'closure') return found.decl.body !== undefined || env.run.host.isClientType(found.decl.returns);
  return found.kind === 'handle' || found.kind === 'class';
}

/** Whether it is known what a method of this value does: it is a driver's, has a body, or works on plain data. */
function isTransparent(receiver: TracedValue, { method, env }: Call): boolean {
  switch (receiver.kind) {
    case 'unresolved':
      return receiver.type?.kind === 'scalar';
    case 'either':
      return receiver.options.every((option) => /^(literal|text|list)$/.test(force(option).kind));
    case 'literal':
      return !isNothing(receiver);
    case 'library':
      return env.run.host.knows(receiver.path);
    case 'closure':
    case 'class':
      return isJava(env) || !method || /^(call|apply|bind)$/.test(method) || hasCode(receiver, method, env);
    case 'instance': {
      if (!isJava(env) && !receiver.isMap && !receiver.bases.some((base) => base.kind === 'handle'))
        return hasCode(receiver, method, env);
      if (!receiver.of || receiver.bases.some((base) => base.kind === 'handle')) return true;
      const found = findMethod(receiver.of, method, receiver);
      if (found) return found.decl.body !== undefined || isDerivedQuery(receiver, method);
      // Only a base class from a library can have a method that sends commands and is nowhere to be seen.
      return !receiver.bases.some((base) => base.kind === 'library' && /redis|jedis|valkey/i.test(base.path));
    }
    default:
      return true;
  }
}

/** `registry.get(RedisTemplate.class)` gives a client, however the registry keeps it. */
function byClassToken({ method, args, env }: Call): TracedValue | undefined {
  if (!isJava(env) || !/^(get|find|lookup|resolve|require|unwrap|bean|inject|provide)/.test(method)) return undefined;
  const token = args.find((arg) => arg.kind === 'unresolved' && arg.op === '.class');
  const wanted = token && force(token);
  // With a key beside it, a class of the application is more likely the type of a cached value.
  const isOwn = wanted?.kind === 'class' && args.length === 1 && env.run.host.mentionsRedis(wanted.decl.span.file);
  if (!wanted || !(isOwn || (wanted.kind === 'library' && env.run.host.knows(wanted.path)))) return undefined;
  return sampleOfClass(wanted, unresolved(method, method, [wanted]), env);
}

/** What the code calls a receiver, and then what it was taken from, as `redis` is in `app.redis.get('cache')`. */
function namesOf(node: Node, value: TracedValue): string[] {
  const names = [lastName(node)];
  for (
    let at: TracedValue | undefined = value;
    at?.kind === 'unresolved' && names.length < MAX_DEPTH;
    at = at.from[0]
  ) {
    const isLookUp = /^\.(get|getClient|resolve)\(\)$/.test(at.op);
    const asked = isLookUp ? at.from[1] : undefined;
    names.push(at.label, ...(asked?.kind === 'literal' ? [String(asked.value)] : []));
    const [owner] = at.from;
    if (/^\.(client|getClient\(\))$/.test(at.op) && owner?.kind === 'unresolved') names.push(`${owner.label}.client`);
    if (at.op !== ALIAS && !isLookUp) break;
  }
  return names;
}

/** A method of one of several objects gives one of several results, as the getters of a record of keys do. */
function callOnEach(receiver: TracedValue, call: Call, node: CallNode): TracedValue | undefined {
  if (receiver.kind !== 'either' || !call.method || node.unbound) return undefined;
  const options = receiver.options.map(force);
  const isObject = (option: TracedValue): boolean => option.kind === 'instance' && !option.isMap;
  const isGetter = call.args.length === 0;
  if (!options.some(isObject) || (!isGetter && options.length > MAX_RECEIVERS)) return undefined;
  if (!options.every((option) => isObject(option) || (isGetter && option.kind === 'unresolved'))) return undefined;
  const branch = {};
  const results = options.map((option) => {
    const env = within(call.env, { kind: 'arm', branch, standalone: false });
    return dispatch(option, { ...call, env }, node) ?? resultOf(option, call);
  });
  return either(results, receiver.by);
}

/** A method that only a type declares, or that only code such as a loop over names can have put on the object. */
function isUnsetMethod(receiver: TracedValue, { method, env }: Call): boolean {
  if (receiver.kind !== 'instance' || receiver.isMap || isJava(env) || !env.run.host.cares(method)) return false;
  return !receiver.bases.some((base) => base.kind === 'handle') && !hasCode(receiver, method, env);
}

function dispatch(written: TracedValue, call: Call, node: CallNode): TracedValue | undefined {
  const { env, method, args } = call;
  const { callee } = node;
  const filledIn = isFormatter(call) && callHelper(method, call);
  if (filledIn) return filledIn;
  const onEach = callOnEach(force(written), call, node);
  if (onEach) return onEach;
  const receiver = settle(written);
  if (env.run.host.suspects(node) && isTransparent(receiver, call)) env.run.followed.add(call.span);
  const isVague =
    receiver.kind === 'unresolved'
      ? !receiver.foreign && !receiver.type
      : receiver.kind === 'either' || isNothing(receiver);
  if (!isVague && !node.unbound && env.run.wrapperNames.has(method)) env.run.dispatched.add(call.span);
  if (node.unbound && isInstanceMethod(receiver, call)) {
    const [first = NOTHING, ...rest] = itemsOf(list(args)).map((item) => item.value);
    const owner = callee.kind === 'member' ? callee.object : callee;
    const target = typed(first, { kind: 'named', name: '', node: owner, args: [] }, env);
    const shifted = { ...call, args: rest };
    return dispatch(target, shifted, { ...node, unbound: false }) ?? resultOf(first, shifted);
  }
  // `context.getBean(Store.class)` and its relatives give an object of the class that they are asked for.
  if (
    /^(getBean|getInstance|resolve|get)$/.test(method) &&
    (method === 'getBean' || receiver.kind === 'unresolved' || receiver.kind === 'library')
  ) {
    const of = args.map((arg) =>
      method === 'getBean' || (arg.kind === 'unresolved' && /^([A-Z]\w*[a-z]|class$)/.test(arg.label))
        ? force(arg)
        : arg,
    );
    const wanted = of.find((arg) => arg.kind === 'class' || arg.kind === 'library');
    const bean = wanted && sampleOfClass(wanted, unresolved(method, method, [wanted]), env);
    if (bean) return bean;
  }
  const registered = receiver.kind === 'handle' ? undefined : byClassToken(call);
  if (registered) return registered;
  // A setting is taken to have its default, as in `${name:default}`.
  const setting = /^get(Required)?Property$/.test(method) && receiver.kind !== 'instance' && knownText(args[0]);
  if (setting) {
    const value = env.run.host.setting(`\${${setting}}`, call.span.file);
    if (value !== undefined) return literal(value);
    if (knownText(args.at(-1)) !== undefined && args.length > 1) return args.at(-1);
  }
  if (receiver.kind === 'unresolved') env.run.host.sawCall(call);
  // An object that is imported from a package of the team's own, which is not among the audited files.
  const isImported =
    receiver.kind === 'library' &&
    !isJava(env) &&
    /\.[a-z]\w*$/.test(receiver.path) &&
    !env.run.host.knows(receiver.path);
  const isUnknown =
    isImported ||
    isUnsetMethod(receiver, call) ||
    (receiver.kind === 'unresolved' && !receiver.foreign) ||
    isNothing(receiver) ||
    receiver.kind === 'either';
  if (isUnknown && callee.kind === 'member') {
    const wrapper = env.run.likelyWrapper(lastName(callee.object), method);
    if (
      wrapper &&
      !env.run.host.isPlainlyClient(lastName(callee.object), call.span.file) &&
      !isRunning(wrapper.decl, env)
    )
      return runClosure(wrapper, call);
    const handle = env.run.host.recognize(namesOf(callee.object, written), call);
    if (handle) env.run.followed.add(call.span);
    if (handle) return handle.call(call);
  }
  const ofDependency =
    receiver.kind === 'unresolved' && receiver.foreign && callee.kind === 'member'
      ? env.run.host.callForeign(lastName(callee.object), call)
      : undefined;
  if (ofDependency) {
    env.run.followed.add(call.span);
    return ofDependency;
  }
  const result = apply(receiver.kind === 'unresolved' ? written : receiver, call);
  if (!result && receiver.kind === 'unresolved' && !changesOrWalks(method) && args.some(isBatch))
    env.run.host.sawBatchLeave(call);
  const mayBeHelper = receiver.kind === 'unresolved' ? mayBeHelperOf(receiver, call) : receiver.kind === 'class';
  return result ?? (mayBeHelper ? callHelper(method || lastName(callee), call) : undefined);
}

/** Runs the lambdas that nothing has called, with unknown arguments. */
function runCallbacks({ args, env: outer, span }: Call, name: string): void {
  for (const arg of args) {
    if (arg.kind !== 'closure' || !arg.decl.inline || arg.called) continue;
    const repeats = REPEATS.test(name);
    // In JavaScript any other function may call it again too, unless it is one that hands over an error or a result.
    const mayRepeat = !isJava(outer) && !/^(e|err|error|_)$/.test(arg.decl.params[0]?.name ?? 'e');
    const loop: Loop = { kind: 'loop', frame: repeats ? outer.frame : undefined, waits: false, over: new Set() };
    const env = repeats || mayRepeat ? within(outer, loop) : outer;
    const unknowns = arg.decl.params.map(({ name: param }) =>
      repeats ? freshUnresolved(param, env) : { ...freshUnresolved(param, outer), calledIn: loop },
    );
    callBack(arg, unknowns, { span, env });
  }
}

/** A wrapper that is passed to code out of sight is called there, with keys that are not known. */
function runPassedWrappers(call: Call): void {
  const { run } = call.env;
  for (const arg of call.args) {
    const known = settle(arg);
    if (known.kind !== 'closure' || known.decl.inline || !run.joiningDecls.has(known.decl)) continue;
    callBack(
      known,
      known.decl.params.map((param) => freshUnresolved(param.name, call.env)),
      call,
    );
  }
}

/** What `require` gives for a name that is held in a variable. */
function modulesNamed(specifier: TracedValue, env: Env): TracedValue | undefined {
  const known = force(specifier);
  const names = (known.kind === 'either' ? known.options : [known]).flatMap((each) => knownText(each) ?? []);
  return names.length > 0 ? either(names.map((name) => env.run.modules.importModule(name, env))) : undefined;
}

export function evaluateCall(node: CallNode, env: Env): TracedValue {
  const { run } = env;
  const { callee, span, isNew, awaited, discarded } = node;
  const isMethod = callee.kind === 'member' && !isNew;
  const word = isMethod && callee.object.kind === 'name' ? callee.object.name : '';
  const receiver = run.evaluate(isMethod ? callee.object : callee, env);
  const args = node.args.map((arg) => run.evaluate(arg, env));
  const name = lastName(callee);
  const required = callee.kind === 'name' && name === 'require' && args[0] && modulesNamed(args[0], env);
  if (required) return required;
  const given = isNew ? [] : undefined;
  const call: Call = { method: isMethod ? name : '', args, span, env, isNew, awaited, discarded, given };
  if (isMethod && discarded && receiver.kind === 'unresolved') origin(receiver).given?.push(...args);
  if (node.imagined) return imagine(receiver, env);
  const inherited = word === 'super' || (word === 'this' && name === 'constructor');
  const perform = (): TracedValue | undefined =>
    inherited
      ? callInherited(word, call)
      : (afterSetters(receiver, call, (target) => resultOf(target, call)) ?? dispatch(receiver, call, node));
  const passesWrapper =
    !isJava(env) && node.args.some((arg) => arg.kind !== 'call' && run.wrapperNames.has(passed(lastName(arg))));
  const matters =
    inherited ||
    receiver.kind !== 'unresolved' ||
    run.host.cares(name) ||
    (isNew === true && name === 'default') ||
    run.host.suspects(node) ||
    run.host.passesAddress(call) ||
    (isJava(env) && ((/^[A-Z]/.test(word) && run.host.cares(word)) || clientIn(receiver, '') !== undefined)) ||
    (isMethod &&
      !isJava(env) &&
      /^_?(client|conn(ection)?|ft)$/.test(lastName(callee.object)) &&
      run.hasExplored(span.file)) ||
    (name === 'apply' && isMethod && run.host.cares(lastName(callee.object))) ||
    (callee.kind === 'index' && clientIn(receiver.from[0] ?? NOTHING, '') !== undefined) ||
    (!isMethod && /^(bind|promisify)$/.test(origin(receiver).label)) ||
    run.wrapperNames.has(name) ||
    passesWrapper ||
    (isMethod && !isJava(env) && run.host.namesOfClients(span.file).has(lastName(callee.object))) ||
    changesOrWalks(name) ||
    args.some(
      (arg) =>
        arg.kind === 'closure' ||
        (discarded && (arg.kind === 'list' || isBuilder(arg))) ||
        clientIn(arg, '') ||
        holdsClient(arg),
    );
  if (!matters && discarded && word && isJava(env))
    noteSetter(word, call, (target) => {
      const set = callOnObject(target, call);
      if (set) force(set);
    });
  const later = (): TracedValue | undefined =>
    perform() ?? (IMPURE.test(name) ? freshUnresolved(name, env) : undefined);
  const performed = matters ? perform() : undefined;
  const result = performed ?? resultOf(receiver, call, name, matters ? undefined : later);
  if (passesWrapper && !performed) runPassedWrappers(call);
  if (given && result.kind === 'unresolved') result.given = given;
  if (matters) runCallbacks(call, isJava(env) ? call.method : name);
  if (!performed && !isJava(env)) fillOutOfSight(name, call);
  if (isMethod && !isJava(env)) fillIfShared(callee.object, receiver, call);
  return result;
}

const imagining = new WeakSet<FunctionDecl>();

/** What a function returns, for `ReturnType<typeof f>`. */
function imagine(callee: TracedValue, env: Env): TracedValue {
  const known = settle(callee);
  if (known.kind === 'closure') {
    // A function may name its own result's type.
    if (imagining.has(known.decl)) return unresolved('value');
    imagining.add(known.decl);
    try {
      return runAlone(known);
    } finally {
      imagining.delete(known.decl);
    }
  }
  return (known.kind === 'library' ? env.run.host.instanceOf(known.path, env) : undefined) ?? unresolved('value');
}
