/** Who may call the functions and methods of a Node application. */
import { getOrCreate } from '../../../base/maps.js';
import { contains, type SourceFile, type Span, textOf } from '../files/source-file.js';
import type { Api } from '../model.js';
import type { NodeBuilds } from '../project/node-build.js';
import { type NamedFunction, namedFunctionsIn } from '../syntax/named-functions.js';
import { type FunctionDecl, lastName, NULL } from '../syntax/tree.js';
import {
  around,
  CALLED_BY_NAME,
  type Callers,
  type Declaration,
  placesOf,
  type ReadOthers,
  withOthers,
} from './callers.js';
import { extendsLibrary } from './classes.js';
import type { Explorer } from './explorer.js';
import type { Class } from './values.js';

/** What frameworks and loaders call by convention. */
const CONVENTIONAL =
  /^([A-Z]+|constructor|default|main|run|execute|handler?|loader|action|load|up|down|init|setup|start|stop|register|middleware|then|to(JSON|String)|(before|after)ApplicationShutdown|(get(ServerSide|Static)|generate|on[A-Z])\w*)$|Handler$/;
/** A package that calls the methods of an object that it is given. */
const TAKES_STORE = /cache|keyv|session|limit|throttle|stor(e|age)|adapter|oidc|auth/;
/** A library calls the methods of such an object. */
const PLUGS_IN = /store|storage|adapter|driver|loader|backend|plugin/i;
/** A framework may call a method that has a decorator. */
const DECORATED = /@(?!Inject)[A-Z]/;
const IMPORT =
  /(?:\b(?:import|export|const|let|var)\s+(?:type\s+)?(\{[^{}]*\}|(?:\* as )?[\w$]+|\*)\s*)?(?:from\s*|=?\s*\b(?:require|import)\()['"]([^'"\n]+)['"]/g;
const OTHER_FILES = /\.(vue|svelte|astro|coffee|ejs|ya?ml|toml|tf|sh)$|(^|\/)(package\.json|Dockerfile|Procfile)$/;
/** A comment, or the path of a module, up to a name in it. */
const NO_CODE = /^\s*(\/\/|\/?\*(?!.*\*\/))|(\bfrom |\brequire\()['"][^'"]*\/$/;
/** How a list of imports goes on after a name that it takes as it is. */
const IMPORTED = /^\s*(,[^{}()]*)?\}\s*(from\b|=\s*require\([^()]*\)(?!\.))/;
const EXPORTED = /(\breturn|\bexports =|\bexport( default)?)\s*\{[^{}()]*$/;
const IN_LIST = /^\s*([,}:]|=(?![=>])|as\b|\/[/*])/;
const DECLARES = /\bexport (const|let|var|(async )?function)\s+$/;
const COMMENTS = /\/\/.*|\/\*[\s\S]*?\*\//g;
/** In characters: the longest list of imports or exports that is read. */
const LIST = 2000;

/** What a class extends or implements shows whom it is written for. Without that, its name decides. */
function mayPlugIn(of: Class): boolean {
  const { name, supers } = of.decl;
  return supers.some((base) => !/^On[A-Z]/.test(lastName(base))) ? extendsLibrary(of) : PLUGS_IN.test(name);
}

/** Whether an object is only asked for a member that is named here. */
function isTakenApart(use: Span): boolean {
  const [before, after] = around(use);
  return /^\s*\??\.\s*[\w$]/.test(after) || /\{[\w\s,:]*\}\s*=\s*$/.test(before);
}

export class NodeCallers implements Callers {
  private readonly files: Iterable<SourceFile>;
  private readonly functions = new Map<SourceFile, ReadonlyMap<Declaration, NamedFunction>>();
  private readonly imports = new Map<SourceFile, RegExpExecArray[]>();
  private readonly usedByName = new Map<string, boolean>();

  /** `sources` are those in JavaScript and TypeScript. `driverAt` tells whose method a name is, if it is a client's. */
  constructor(
    private readonly run: Explorer,
    private readonly sources: readonly SourceFile[],
    private readonly builds: NodeBuilds,
    private readonly driverAt: (name: Span) => Api | undefined,
    readOthers: ReadOthers,
  ) {
    this.files = withOthers(sources, readOthers, OTHER_FILES);
  }

  declarationsAround(place: Span): Declaration[] {
    return [...this.functionsIn(place.file).keys()].filter(({ span }) => contains(span, place));
  }

  areAllInSight(decl: Declaration): boolean {
    const { file } = decl.span;
    const named = this.functionsIn(file).get(decl);
    if (!named || !this.builds.isApplication(file) || CONVENTIONAL.test(decl.name)) return false;
    const { holder, isNested } = named;
    const id = `${file.path} ${typeof holder === 'object' ? holder.span.start : holder} ${isNested}`;
    return getOrCreate(this.usedByName, id, () => this.isUsedByName(file, named));
  }

  /** Whether a wrapper is likely to have callers that do not name it. */
  mayBeCalledUnnamed(decl: FunctionDecl): boolean {
    if (this.run.called.has(decl)) return true;
    const owner = this.run.owners.get(decl);
    if (owner) return decl.name === 'constructor' || mayPlugIn(owner);
    const named = this.functionsIn(decl.span.file).get(decl);
    return !named || named.isNested || named.holder !== undefined || !this.builds.hasApplication;
  }

  usesOf(decl: Declaration, among = this.files): Generator<Span> {
    const { file } = decl.span;
    const named = this.functionsIn(file).get(decl);
    const mayHave = (user: SourceFile): boolean =>
      !named || (!named.isNested && (named.holder !== undefined || this.mayTake(user, decl.name, file)));
    return this.usesOfName(decl.name, file, mayHave, among);
  }

  /** Whether all that a module, an object or a class has is called by its name, and some of it from another file. */
  private isUsedByName(file: SourceFile, { decl, holder, isNested }: NamedFunction): boolean {
    const users = this.run.index.usersOf([file]);
    const others = [...users].filter((user) => user !== file);
    if (others.length === 0) return false;
    if (typeof holder === 'object') {
      const owner = this.run.owners.get(decl);
      if (!owner || mayPlugIn(owner)) return false;
      if (CALLED_BY_NAME.test(holder.name) || DECORATED.test(textOf(holder.span))) return false;
    } else if (!others.every((user) => this.namesWhatItTakes(user, file, users))) return false;
    if (typeof holder === 'string' && !this.isOnlyTakenApart(holder, file)) return false;
    if ((holder || isNested) && [...users, ...this.run.filesDefining(decl)].some((user) => this.mayCallAnyMethod(user)))
      return false;
    const elsewhere = this.sources.filter((each) => each !== file);
    const isCalledBeside = (other: NamedFunction): boolean =>
      other.holder === holder && other.isNested === isNested && !this.usesOf(other.decl, elsewhere).next().done;
    return [...this.functionsIn(file).values()].some(isCalledBeside);
  }

  /** Whether a file lists a name in braces, as it must to have a module's function by it, other than for another module's. */
  private mayTake(user: SourceFile, name: string, home: SourceFile): boolean {
    return [...placesOf(name, [user])].some((place) => {
      if (NO_CODE.test(around(place)[0].replace(/.*\n/s, '')) || /\w'$/.test(around(place)[0])) return false;
      const before = user.text.slice(Math.max(0, place.start - LIST), place.start).replace(COMMENTS, '');
      if (!/(?<!\$)\{([^{}();]*,)?\s*$|\},\s*$/.test(before) || !IN_LIST.test(around(place)[1])) return false;
      const statement = this.importsOf(user).find(
        ({ 0: whole, index }) => index < place.start && place.end < index + whole.length,
      );
      const target = statement && this.run.index.nodeModules.resolve(statement[2] ?? '', user);
      return (
        !target || target === home || ![...placesOf(name, [target])].some((each) => DECLARES.test(around(each)[0]))
      );
    });
  }

  private importsOf(file: SourceFile): RegExpExecArray[] {
    return getOrCreate(this.imports, file, ({ text }) => [...text.matchAll(IMPORT)]);
  }

  private functionsIn(file: SourceFile): ReadonlyMap<Declaration, NamedFunction> {
    return getOrCreate(this.functions, file, () => {
      const { body = [], exports } = this.run.parsed.get(file) ?? {};
      // Its users call the default export what they like.
      const all = namedFunctionsIn(body).filter(({ decl }) => decl.name !== lastName(exports?.get('default') ?? NULL));
      return new Map(all.map((each) => [each.decl, each]));
    });
  }

  private *usesOfName(
    name: string,
    home: SourceFile,
    mayHave: (user: SourceFile) => boolean,
    among: Iterable<SourceFile>,
  ): Generator<Span> {
    const users = this.run.index.usersOf([home]);
    const shadows = [...this.functionsIn(home).values()].filter(({ decl }) =>
      decl.params.some((param) => param.name === name),
    );
    const isUse = (place: Span): boolean => {
      const { file, start, end } = place;
      const [before, after] = around(place);
      // A shell script has variables and flags of one letter, and names a function after its module.
      if (!file.kind.endsWith('script')) return name.length > 1 || !file.name.endsWith('.sh') || before.endsWith('.');
      if (NO_CODE.test(before.slice(before.lastIndexOf('\n') + 1))) return false;
      if (/['"`]$/.test(before) && /^['"`]/.test(after)) return true;
      if (file === home && /exports\.$/.test(before)) return !/^\s*=(?!=)/.test(after);
      if (/(?<!\.)\.$/.test(before)) {
        // A wrapper may be named after its command. Elsewhere, a client that is known only by its name may be the wrapper.
        const api = this.driverAt(place);
        return !/\b(Object|Reflect)\.$/.test(before) && (api === undefined || (api === 'node' && file !== home));
      }
      const isInList = /[{,]\s*$/.test(before);
      if (isInList && users.has(file) && IMPORTED.test(file.text.slice(end, end + LIST))) return false;
      if (file !== home) return (users.has(file) && mayHave(file)) || /^[^;(){}]*\}\s*=[^>]/.test(after);
      if (shadows.some(({ decl }) => contains(decl.span, place))) return false;
      if (isInList && /^\s*:\s*(async\b|function\b|\([^()]*\)\s*=>)/.test(after)) return false;
      const isListed =
        isInList && /^\s*[,}]/.test(after) && EXPORTED.test(file.text.slice(Math.max(0, start - LIST), start));
      return !isListed && !/\b(const|let|var|function)\s+$/.test(before);
    };
    for (const place of placesOf(name, among)) if (isUse(place)) yield place;
  }

  private isOnlyTakenApart(variable: string, home: SourceFile): boolean {
    return [...this.usesOfName(variable, home, () => true, this.sources)].every(
      (use) => isTakenApart(use) || (use.file === home && /(export default|module\.exports =) $/.test(around(use)[0])),
    );
  }

  private mayCallAnyMethod(user: SourceFile): boolean {
    const takesStore = ([, , specifier = '']: RegExpMatchArray): boolean =>
      TAKES_STORE.test(specifier) && !this.run.index.nodeModules.resolve(specifier, user);
    return /\w\[[\w.]+\]\(/.test(user.text) || this.importsOf(user).some(takesStore);
  }

  /** Whether a file hands nothing of a module, or of an index that exports from it, to a loader or a library. */
  private namesWhatItTakes(user: SourceFile, module: SourceFile, users: ReadonlySet<SourceFile>): boolean {
    const handsOn = (file: SourceFile): boolean =>
      file === module || (users.has(file) && this.importsOf(file).some(([whole]) => whole.startsWith('export')));
    return this.importsOf(user).every(({ 0: whole, 1: binding, 2: specifier = '', index: start }) => {
      const target = this.run.index.nodeModules.resolve(specifier, user);
      if (!target || !handsOn(target) || binding === '*') return true;
      if (binding?.startsWith('{')) return !/\bdefault\b|\.\.\./.test(binding);
      const statement = { file: user, start, end: start + whole.length };
      return (
        binding !== undefined &&
        !whole.startsWith('export') &&
        [...placesOf(binding.replace('* as ', ''), [user])].every(
          (use) => contains(statement, use) || isTakenApart(use),
        )
      );
    });
  }
}
