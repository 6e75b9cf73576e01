import { basename, dirname, join } from 'node:path';
import { getOrCreate } from '../../../base/maps.js';
import { fileNameOf, type SourceFile, type Span } from '../files/source-file.js';
import { requireNames } from '../syntax/require-names.js';
import { exportsIn } from './export-names.js';
import { NodeModules } from './node-modules.js';

const JAVA_PACKAGE = /^[ \t]*package\s+([\w.]+)/m;
const JAVA_IMPORT = /^[ \t]*import\s+(?:static\s+)?([\w.]+?)(?:\.\*)?\s*;/gm;
const NODE_IMPORT = /(?:from\s*|(?:require|import)\s*\(\s*)['"]([^'"\n]+)['"]/g;
/** `require(__dirname + '/a')`, the same as a template, and `require(path.join(__dirname, 'a', 'b'))`. */
const DIRNAME_IMPORT = /(?:require|import)\s*\(\s*(?:[\w.]+\(\s*|`\$\{)?__dirname\b([^()]{1,300})\)/g;
const DEFAULT_IMPORT = /\b(?:import|const|let|var) (\w+)(?:, \{[^{}]*\})? (?:from |= require\()['"]([^'"\n]+)['"]/g;
const HERITAGE = /\bclass\s+(\w+)[^{;]{0,200}?\b(?:extends|implements)\s([^{;]{1,400})\{/g;
const REEXPORT = /export\s+(\*|\{[^}]*\})\s*from|exports(\.\w+)?\s*=\s*require\(/;

function add<Key, Item>(map: Map<Key, Item[]>, key: Key, value: Item): void {
  const values = getOrCreate(map, key, () => []);
  if (values.at(-1) !== value) values.push(value);
}

function specifiersIn({ text }: SourceFile): string[] {
  const plain = Array.from(text.matchAll(NODE_IMPORT), ([, specifier = '']) => specifier);
  for (const name of requireNames(text).slice(1)) {
    const loads = new RegExp(`${name.replaceAll('$', '\\$')}\\(\\s*['"]([^'"\\n]+)['"]`, 'g');
    plain.push(...Array.from(text.matchAll(loads), ([, specifier = '']) => specifier));
  }
  if (!text.includes('__dirname')) return plain;
  const joined = Array.from(text.matchAll(DIRNAME_IMPORT), ([, rest = '']) => rest.replace(/[\s'"`+}]/g, ''));
  return [...plain, ...joined.map((path) => `./${path.replace(/,$/, '').replaceAll(',', '/')}`)];
}

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Of several files that fit a name, the one that lies closest to `to`. */
export function closest(files: readonly SourceFile[], to: SourceFile): SourceFile | undefined {
  let best = files[0];
  for (const file of files)
    if (best && sharedLength(file.path, to.path) > sharedLength(best.path, to.path)) best = file;
  return best;
}

/** Which file defines and which files use what, found without parsing any. */
export class SourceIndex {
  readonly nodeModules: NodeModules;
  private readonly packages = new Map<SourceFile, string>();
  private readonly classes = new Map<string, SourceFile[]>();
  /** Java files by each class and package that they see. */
  private readonly users = new Map<string, SourceFile[]>();
  /** The other files' imports, by their last segment. */
  private readonly imports = new Map<string, { user: SourceFile; specifier: string }[]>();
  private readonly importers = new Map<SourceFile, SourceFile[]>();
  private readonly heirs = new Map<string, { file: SourceFile; name: string }[]>();
  private readonly reexports = new Map<SourceFile, boolean>();

  constructor(sources: readonly SourceFile[], buildFiles: readonly SourceFile[]) {
    const pathOf = ({ path }: SourceFile): string => join(dirname(path), fileNameOf(path));
    this.nodeModules = new NodeModules(new Map([...sources, ...buildFiles].map((file) => [pathOf(file), file])));
    for (const file of sources) {
      for (const [, name = '', bases = ''] of file.text.matchAll(HERITAGE)) {
        for (const base of bases.replace(/<.*?>/gs, '').match(/\w+/g) ?? []) add(this.heirs, base, { file, name });
      }
      if (file.kind === 'java') this.addJava(file);
      else {
        for (const specifier of specifiersIn(file)) {
          const path = specifier.replace(/(\/index)?(\.[cm]?[jt]sx?)?\/?$/, '');
          add(this.imports, basename(/^[./]*$/.test(path) ? dirname(file.path) : path), { user: file, specifier });
        }
      }
    }
    for (const file of this.packages.keys()) this.addImports(file);
  }

  private addJava(file: SourceFile): void {
    const name = JAVA_PACKAGE.exec(file.text)?.[1] ?? '';
    this.packages.set(file, name);
    add(this.classes, this.qualifiedName(file), file);
    add(this.users, `${name}.*`, file);
  }

  private addImports(file: SourceFile): void {
    for (const [, imported = ''] of file.text.matchAll(JAVA_IMPORT))
      add(this.users, this.topClassOf(imported) ?? `${imported}.*`, file);
  }

  /** The start of a qualified name that is a class of the project. A package's name may have capitals too. */
  topClassOf(qualified: string): string | undefined {
    for (const { 0: segment, index } of qualified.matchAll(/\.[A-Z]\w*/g)) {
      const top = qualified.slice(0, index + segment.length);
      if (this.classes.has(top)) return top;
    }
    return undefined;
  }

  private qualifiedName(file: SourceFile): string {
    return `${this.packageOf(file)}.${basename(fileNameOf(file.path), '.java')}`;
  }

  packageOf(file: SourceFile): string {
    return this.packages.get(file) ?? '';
  }

  javaFiles(qualified: string): readonly SourceFile[] {
    return this.classes.get(qualified) ?? [];
  }

  /** The classes that extend or implement one of this name. */
  heirsOf(name: string): readonly { file: SourceFile; name: string }[] {
    return this.heirs.get(name) ?? [];
  }

  /** Tells by the text, so that a name from an index of a hundred files does not have them all parsed. */
  mayExport(specifier: string, from: SourceFile, name: string, seen = new Set<SourceFile>()): boolean {
    const file = this.nodeModules.resolve(specifier, from);
    if (!file || seen.has(file)) return !file;
    seen.add(file);
    const { names, onward } = exportsIn(file);
    return names.has(name) || onward.some((each) => this.mayExport(each, file, name, seen));
  }

  /** Of the users of a module, those that import it, or that have a name under which an index hands on a part of it. */
  takersOf(file: SourceFile): SourceFile[] {
    const users = [...this.usersOf([file])];
    if (file.kind === 'java') return users;
    const { names } = exportsIn(file);
    const direct = new Set(this.directUsers(file));
    for (const user of direct) {
      // An index may rename what it takes from the module, unless it hands all of it on.
      const handsOnAll = exportsIn(user).onward.some((each) => this.nodeModules.resolve(each, user) === file);
      if (!handsOnAll && REEXPORT.test(user.text)) return users;
    }
    const named = new RegExp(`\\b(${[...names].join('|').replaceAll('$', '\\$')})\\b`);
    return users.filter((user) => direct.has(user) || named.test(user.text));
  }

  /** The other names under which files import a function that is declared at `span`. */
  aliasesOf(name: string, { file, start }: Span): string[] {
    const isDefault =
      /(export default|module\.exports =)\s*(async\s*)?$/.test(file.text.slice(Math.max(0, start - 30), start)) ||
      (/^\w+$/.test(name) && new RegExp(`(export default|module\\.exports =) ${name}\\b`).test(file.text));
    const renamed = /^\w+$/.test(name)
      ? new RegExp(`[{,]\\s*${name}(?: as |: )(\\w+)[^{}]*\\}\\s*(?:from|= (?:await|require))`, 'g')
      : undefined;
    return this.directUsers(file).flatMap((user) => [
      ...(renamed && user.text.includes(name)
        ? Array.from(user.text.matchAll(renamed), ([, alias = '']) => alias)
        : []),
      ...Array.from(isDefault ? user.text.matchAll(DEFAULT_IMPORT) : []).flatMap(([, alias = '', specifier = '']) =>
        this.nodeModules.resolve(specifier, user) === file ? alias : [],
      ),
    ]);
  }

  /** An import that can't be resolved may mean any file of its name. */
  private importersOf(file: SourceFile): SourceFile[] {
    return this.nodeModules
      .namesOf(file)
      .flatMap((name) => this.imports.get(name) ?? [])
      .flatMap(({ user, specifier }) => ((this.nodeModules.resolve(specifier, user) ?? file) === file ? user : []));
  }

  directUsers(file: SourceFile): SourceFile[] {
    if (file.kind !== 'java') return getOrCreate(this.importers, file, () => this.importersOf(file));
    const name = basename(fileNameOf(file.path), '.java');
    const neighbours = (this.users.get(`${this.packageOf(file)}.*`) ?? []).filter(({ text }) => text.includes(name));
    return [...(this.users.get(this.qualifiedName(file)) ?? []), ...neighbours];
  }

  /** The files that may use what `files` define: directly, through a subclass, or through a file that re-exports it. */
  usersOf(files: Iterable<SourceFile>): Set<SourceFile> {
    const sources = new Set(files);
    const users = new Set(sources);
    for (const source of sources) {
      for (const heir of this.heirsOf(basename(source.path).replace(/\..*/, ''))) sources.add(heir.file);
      for (const user of this.directUsers(source)) {
        if (
          !users.has(user) &&
          user.kind !== 'java' &&
          getOrCreate(this.reexports, user, ({ text }) => REEXPORT.test(text))
        )
          sources.add(user);
        users.add(user);
      }
    }
    return users;
  }
}
