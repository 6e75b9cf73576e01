import { getOrCreate } from '../../../base/maps.js';
import { lineAround, type SourceFile, type Span, textOf } from '../files/source-file.js';
import type { SourceIndex } from '../project/source-index.js';
import { lendsClient } from '../syntax/java-lenders.js';
import {
  type CallNode,
  type FunctionDecl,
  type Module,
  type Node,
  passed,
  type Type,
  type TypedName,
} from '../syntax/tree.js';
import { invoke } from './calls.js';
import { annotated, classEnv, lineage, methodClosure, runAlone, someInstance, staticsOf } from './classes.js';
import type { Env, Host } from './env.js';
import { evaluate } from './evaluate.js';
import { beanFor } from './java-script-beans.js';
import { KEY_ARGUMENTS, mayPassKeys } from './key-arguments.js';
import { member } from './members.js';
import { Modules } from './modules.js';
import { knownText } from './strings.js';
import { type Class, type Closure, force, type TracedValue, unresolved } from './values.js';

/** Steps for the run from one function. After them, the calls in it are no longer followed. */
const FUEL = 60_000;
/** How many layers of wrappers are followed out to their callers. */
const MAX_ROUNDS = 7;
/** Names that a wrapper shares with the methods of every map and list. */
const COMMONPLACE = /^(get|put|putIfAbsent|set|add|remove|size|contains)$/;
const STORE_WORD = /cache|redis|jedis|store/i;
const TAKES_COMMAND = /\.(del|unlink|keys|scan|m[gs]et|eval\w*|flush\w+|rename)(\.bind\(|\))/i;
const EMPTY: Module = { body: [], exports: new Map(), imports: [], calls: new Set(), callNodes: [], offCluster: [] };

/** Is told when each run starts and ends. */
interface Listener {
  /** What follows comes from a new run from this file, class or function, and replaces what its last run found. */
  start(from: object): void;
  /** The run from one function is over. */
  settle(): void;
}

export type OnTrouble = (span: Span, what: 'syntax' | 'depth') => void;

/**
 * Runs every function of the files that mention Redis, with unknown arguments. A function that turns out to work on
 * keys from its parameters is a wrapper: its callers are then run too, with the wrapper followed, and so on outwards.
 */
export class Explorer {
  readonly parsed = new Map<SourceFile, Module>();
  readonly modules: Modules;
  readonly invoke = invoke;
  readonly member = member;
  readonly wrappers = new Set<FunctionDecl>();
  readonly wrapperNames = new Set<string>();
  /** The classes and interfaces through which a wrapper with a commonplace name may be called. */
  private readonly wrapperTypes = new Set<string>();
  /** The names of the wrappers that use several of their callers' keys together. */
  private readonly multiKeyWrappers = new Set<string>();
  /** The clients that callers have passed for a function's parameters. */
  readonly clients = new Map<FunctionDecl, (TracedValue | undefined)[]>();
  /** The functions that some code has been seen to call. */
  readonly called = new Set<FunctionDecl>();
  /** The calls with a wrapper's name whose receiver is known. */
  readonly dispatched = new Set<Span>();
  /** The calls that look like Redis calls, and that have been followed to a driver or to code. */
  readonly followed = new Set<Span>();
  private readonly beans = new Map<string, Closure>();
  readonly owners = new Map<FunctionDecl, Class>();
  /** The names of the fields and getters through which a class shares a client. */
  private readonly clientHolders = new Set<string>();
  private readonly makingClients = new Set<SourceFile>();
  private readonly explored = new Set<SourceFile>();
  /** What this round has learnt: names whose callers need a run, the files that define them, and files to run again. */
  private news = { names: new Set<string>(), sources: new Set<SourceFile>(), files: new Set<SourceFile>() };
  private current?: { file: SourceFile; pending: Map<object, Closure | Class> };
  private lastRound = this.news;
  private readonly ran = new Set<FunctionDecl>();
  private readonly closures = new Map<FunctionDecl, Closure>();
  /** JavaScript's wrappers that may use several of their callers' keys together, by name. */
  private readonly joining = new Map<string, Closure[]>();
  readonly joiningDecls = new Set<FunctionDecl>();
  /** The methods that a loop makes of one function, by their names. */
  private readonly generated = new Map<FunctionDecl, Map<string, Closure>>();
  private sources: readonly SourceFile[] = [];
  private fuel = FUEL;

  constructor(
    readonly host: Host,
    private readonly listener: Listener,
    private readonly trouble: OnTrouble,
    readonly index: SourceIndex,
    parse: (file: SourceFile) => Module,
  ) {
    this.modules = new Modules(this, index, (file) => {
      if (!this.parsed.has(file)) {
        this.parsed.set(file, EMPTY);
        this.guarded({ file, start: 0, end: 0 }, () => this.parsed.set(file, parse(file)));
      }
      return this.parsed.get(file) ?? EMPTY;
    });
  }

  explore(sources: readonly SourceFile[]): void {
    this.sources = sources;
    let files = new Set(sources.filter((file) => this.host.mentionsRedis(file)));
    for (let round = 0; round < MAX_ROUNDS && files.size > 0; round++) {
      for (const file of files) this.exploreFile(file);
      files = this.nextRound();
    }
    // In a file that was parsed only for a constant or a type, an error hides no call.
    for (const file of this.explored) {
      const { syntaxError } = this.parsed.get(file) ?? EMPTY;
      if (syntaxError) this.trouble(syntaxError, 'syntax');
    }
  }

  /** The calls that look like Redis calls, and that no run has followed to a driver or to code. */
  unfollowedCalls(): CallNode[] {
    // A wrapper is judged by its callers, so one that was not followed would pass on the strength of the others.
    const missesWrapper = ({ callee, args, span, unbound }: CallNode): boolean =>
      callee.kind === 'member' &&
      !unbound &&
      !this.dispatched.has(span) &&
      (this.multiKeyWrappers.has(callee.name) ||
        (span.file.kind !== 'java' &&
          callee.object.kind !== 'call' &&
          this.joining.has(callee.name) &&
          mayPassKeys(args)));
    return [...this.explored]
      .flatMap((file) => this.parsed.get(file)?.callNodes ?? [])
      .filter((node) => !this.followed.has(node.span) && (this.host.suspects(node) || missesWrapper(node)));
  }

  private nextRound(): Set<SourceFile> {
    const { names, sources } = this.news;
    const files = new Set(this.news.files);
    this.lastRound = this.news;
    this.news = { names: new Set(), sources: new Set(), files: new Set() };
    for (const file of this.explored) {
      for (const name of this.parsed.get(file)?.calls ?? []) if (names.has(name)) files.add(file);
    }
    for (const file of this.index.usersOf(sources)) {
      if (this.explored.has(file)) continue;
      for (const [, name = ''] of file.text.matchAll(/\b(\w+)\s*[(<]|::(?=\w)/g))
        if (names.has(name) || name === '') files.add(file);
      if (file.kind === 'java' || files.has(file)) continue;
      for (const [, name = ''] of file.text.matchAll(/\b(\w+)\s*[,)]/g)) if (names.has(passed(name))) files.add(file);
    }
    return files;
  }

  private guarded(span: Span, work: () => unknown): void {
    try {
      work();
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.trouble(span, 'depth');
    }
  }

  /** In Java, whether a function has a way to an object with wrappers, so that its `get` may be more than a map's. */
  private mayHoldWrapper(decl: FunctionDecl, fields: readonly TypedName[]): boolean {
    const owner = this.owners.get(decl);
    if (!owner || decl.span.file.kind !== 'java') return true;
    const text = textOf(decl.span);
    const isHolder = (type: Type | undefined): boolean =>
      type?.kind === 'named'
        ? this.wrapperTypes.has(type.name)
        : type !== undefined && 'of' in type && isHolder(type.of);
    return (
      STORE_WORD.test(text) ||
      [...lineage(owner)].some((each) => this.wrapperTypes.has(each.decl.name)) ||
      fields.some(({ name, type }) => isHolder(type) && text.includes(name)) ||
      [...this.wrapperTypes].some((name) => text.includes(name))
    );
  }

  private runFunction(closure: Closure, fields: readonly TypedName[]): void {
    const { decl } = closure;
    const calls = [...decl.calls];
    const mayMean = (name: string): boolean => !COMMONPLACE.test(name) || this.mayHoldWrapper(decl, fields);
    const hasNews =
      this.lastRound.files.has(decl.span.file) || calls.some((name) => this.lastRound.names.has(name) && mayMean(name));
    const mayMatter = (): boolean =>
      calls.some((name) => (this.wrapperNames.has(name) && mayMean(name)) || this.clientHolders.has(name)) ||
      this.host.mayMatter(decl, fields);
    if (!(this.ran.has(decl) ? hasNews : mayMatter())) return;
    this.ran.add(decl);
    this.closures.set(decl, closure);
    const turns = [...(this.generated.get(decl)?.values() ?? [closure])];
    this.start(decl, decl.span, () => turns.map((each) => runAlone(each)));
  }

  private start(from: object, span: Span, work: () => unknown): void {
    this.listener.start(from);
    this.fuel = FUEL;
    this.guarded(span, () => {
      work();
      this.listener.settle();
    });
  }

  private exploreFile(file: SourceFile): void {
    const pending = new Map<object, Closure | Class>();
    this.current = { file, pending };
    this.explored.add(file);
    this.start(file, { file, start: 0, end: 0 }, () => this.modules.load(file));
    if (file.kind !== 'java')
      for (const name of this.host.namesOfCommands(file))
        if (!this.wrapperNames.has(name) && TAKES_COMMAND.test(file.text)) this.addName(name, [file]);
    for (const value of pending.values()) {
      if (value.kind === 'class') this.exploreClass(value);
      else if (!value.decl.inline || !value.called) this.runFunction(value, []);
    }
  }

  private exploreClass(of: Class): void {
    const { decl } = of;
    let self: TracedValue = of;
    this.start(decl, decl.span, () => {
      for (const { value } of staticsOf(of).props.values())
        if (value.kind === 'unresolved' && value.from[0]?.kind === 'unresolved') force(value);
      const made = someInstance(of, unresolved('this'));
      self = made;
      for (const { name, type } of decl.fields)
        if (type?.kind === 'named' && /redis|jedis/i.test(type.name)) force(member(made, name, of.env));
      for (const annotation of [decl, ...decl.methods].flatMap((each) => each.annotations))
        this.host.sawAnnotation(annotation, classEnv(of));
    });
    this.addHolderUsers(of);
    const fields = [...lineage(of)].flatMap((each) => each.decl.fields);
    for (const method of decl.methods) {
      const closure = methodClosure(method, of, self);
      this.owners.set(method, of);
      this.addBean(closure);
      if (lendsClient(method, fields, (type) => this.host.isClientType(type))) this.addWrapper(method, false);
      this.runFunction(closure, fields);
    }
  }

  /** Has the files run that may take a client from a class's field or getter, since they need not mention Redis. */
  private addHolderUsers({ decl }: Class): void {
    const isShared = ({ type, span }: Pick<TypedName, 'type' | 'span'>): boolean =>
      this.host.isClientType(type) && !/\bprivate\b|#/.test(lineAround(span));
    const hasGetter = /@(Getter|Data)\b/.test(textOf(decl.span));
    const names = [
      ...decl.fields.filter(isShared).map(({ name }) => name),
      ...decl.fields
        .filter(({ type }) => hasGetter && this.host.isClientType(type))
        .map(({ name }) => `get${name.charAt(0).toUpperCase()}${name.slice(1)}`),
      ...decl.methods.flatMap(({ name, params, returns, span }) =>
        name === 'constructor'
          ? params.filter(isShared).map((each) => each.name)
          : isShared({ type: returns, span })
            ? name
            : [],
      ),
    ].filter((name) => /^\w+$/.test(name));
    if (names.length === 0) return;
    for (const name of names) this.clientHolders.add(name);
    const use = new RegExp(`\\b(${names.join('|')})\\b`);
    for (const user of this.index.usersOf([decl.span.file]))
      if (!this.explored.has(user) && !this.host.mentionsRedis(user) && use.test(user.text)) this.news.files.add(user);
  }

  private addBean(closure: Closure): void {
    const { decl, env } = closure;
    const isScript = decl.returns?.kind === 'named' && decl.returns.name.endsWith('RedisScript');
    if (!isScript || !decl.annotations.some(({ name }) => name === 'Bean')) return;
    const name = knownText(annotated(decl, ['Bean'], env)) ?? decl.name;
    if (!this.beans.has(name)) this.news.names.add('execute');
    this.beans.set(name, closure);
  }

  /** Has the callers of a function run, with the function followed. */
  addWrapper(decl: FunctionDecl, joinsKeys: boolean): void {
    // A name of one word, such as `remove`, is too common to say whose method is meant.
    if (joinsKeys && /[a-z][A-Z]/.test(decl.name)) this.multiKeyWrappers.add(decl.name);
    if (this.wrappers.has(decl)) return;
    const owner = this.owners.get(decl);
    const name = decl.name === 'constructor' && owner ? owner.decl.name : decl.name;
    this.wrappers.add(decl);
    this.wrapperNames.add(name);
    if (owner && COMMONPLACE.test(name)) {
      const family = [...Array.from(lineage(owner), (each) => each.decl), ...this.index.heirsOf(owner.decl.name)];
      for (const type of family) if (type.name) this.wrapperTypes.add(type.name);
    }
    this.addCallers(name, this.filesDefining(decl));
    if (decl.span.file.kind === 'java') return;
    const aliases = owner ? [] : this.index.aliasesOf(name, decl.span);
    for (const alias of aliases) this.addName(alias, [decl.span.file]);
    const closure = this.closures.get(decl);
    if (joinsKeys) {
      this.joiningDecls.add(decl);
      for (const each of [name, ...aliases]) this.addName(passed(each), this.filesDefining(decl));
    }
    if (joinsKeys && closure) this.addJoiningWrapper(name, closure);
  }

  private addName(name: string, sources: readonly SourceFile[]): void {
    this.wrapperNames.add(name);
    this.addCallers(name, sources);
  }

  /** In JavaScript its callers may be handed the object, and so need not import it. */
  private addJoiningWrapper(name: string, closure: Closure): void {
    if (!/^\w+$/.test(name)) return;
    getOrCreate(this.joining, name, () => []).push(closure);
    const use = new RegExp(`${/[a-z][A-Z]/.test(name) ? '' : `(${STORE_WORD.source})\\w*[?!]?`}\\.${name}\\(`, 'i');
    const withKeys = new RegExp(`\\.${name}\\(${KEY_ARGUMENTS}`, 'i');
    for (const file of this.sources) {
      if (file.kind === 'java' || this.explored.has(file) || !file.text.includes(`.${name}(`)) continue;
      if (use.test(file.text) || withKeys.test(file.text)) this.news.files.add(file);
    }
  }

  /** Notes a method that is set under a computed name, as a loop over the names of commands does. */
  addGenerated(name: string, closure: Closure): void {
    const { decl } = closure;
    if (!decl.calls.has('call') || !this.host.mentionsRedis(decl.span.file)) return;
    const turns = getOrCreate(this.generated, decl, () => new Map<string, Closure>());
    if (!turns.has(name)) this.addName(name, [decl.span.file]);
    turns.set(name, closure);
  }

  /** The one wrapper of several keys that a method of an untraced object may be, to judge by the names. */
  likelyWrapper(receiver: string, method: string): Closure | undefined {
    const [only, other] = this.joining.get(method) ?? [];
    return !other && (STORE_WORD.test(receiver) || /^[a-z]+(Many|Multi\w*|Keys)$/.test(method)) ? only : undefined;
  }

  /** A function's own file, and those of the classes and interfaces through which it may be called. */
  filesDefining(decl: FunctionDecl): SourceFile[] {
    const owner = this.owners.get(decl);
    return [decl.span.file, ...(owner ? Array.from(lineage(owner), (each) => each.decl.span.file) : [])];
  }

  hasExplored(file: SourceFile): boolean {
    return this.explored.has(file);
  }

  /** The functions that have had a run of their own. */
  functions(): FunctionDecl[] {
    return [...this.ran];
  }

  /** Has the files run that call `name` and may have it from `sources`. */
  addCallers(name: string, sources: readonly SourceFile[]): void {
    this.news.names.add(name);
    for (const file of sources) this.news.sources.add(file);
  }

  /** Has the files run that may use a client made in `file`. */
  addClientUsers(file: SourceFile): void {
    if (this.makingClients.has(file)) return;
    this.makingClients.add(file);
    for (const user of this.index.takersOf(file))
      if (!this.explored.has(user) && !this.host.mentionsRedis(user)) this.news.files.add(user);
  }

  evaluate(node: Node, env: Env): TracedValue {
    this.fuel--;
    return evaluate(node, env);
  }

  /** False once the function at which the run started has had its share of steps. */
  hasFuel(): boolean {
    return this.fuel > 0;
  }

  bean(qualifier: string | undefined, point: TypedName): TracedValue | undefined {
    const closure = beanFor(qualifier, point, this.beans);
    return closure && runAlone(closure);
  }

  /** Notes a function or class that has been defined, to run it on its own, and gives it back. */
  define(value: Closure | Class): TracedValue {
    const { decl, env } = value;
    if (this.current?.file === decl.span.file && !this.current.pending.has(decl)) this.current.pending.set(decl, value);
    if (value.kind !== 'closure' || value.decl.inline || env.depth > 1) return value;
    for (const name of value.decl.assigns)
      env.unit.assigners.set(name, [...(env.unit.assigners.get(name) ?? []).slice(0, 3), value]);
    return value;
  }

  passesClient(decl: FunctionDecl, index: number, client: TracedValue): void {
    const known = this.clients.get(decl) ?? [];
    // In Java a parameter's type already tells whether it is a client.
    if (known[index] || decl.span.file.kind === 'java') return;
    known[index] = client;
    this.clients.set(decl, known);
    this.news.files.add(decl.span.file);
  }
}
