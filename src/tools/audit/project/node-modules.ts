import { basename, dirname, join, relative, resolve } from 'node:path';
import { createPathsMatcher, type PathsMatcher } from 'get-tsconfig';
import { directoriesAbove, type SourceFile } from '../files/source-file.js';
import { parseJson } from './json.js';

const EXTENSIONS = ['', '.ts', '.tsx', '.js', '.mjs', '.cjs', '.jsx', '.mts', '.cts', '.d.ts'];

interface TsConfig {
  extends?: string | string[];
  compilerOptions?: { baseUrl?: string; paths?: Record<string, string[]> };
}

/** A matcher for tsconfig's `paths` or package.json's `imports`, without the entries that TypeScript would refuse. */
function matcherOf(base: string, aliases: Record<string, unknown>): PathsMatcher {
  const isValid = (pattern: string): boolean => pattern.indexOf('*') === pattern.lastIndexOf('*');
  const fromBase = (target: unknown): string => `./${relative(base, resolve(base, String(target)))}`;
  const entries = Object.entries(aliases).filter(([pattern]) => isValid(pattern));
  const paths = Object.fromEntries(
    entries.map(([pattern, to]) => [pattern, [to].flat().map(fromBase).filter(isValid)]),
  );
  return createPathsMatcher({
    path: join(base, 'tsconfig.json'),
    config: { compilerOptions: { paths } },
  }) as PathsMatcher;
}

/** Finds the file that an import means: by its path, by tsconfig `paths`, by `imports`, or as a workspace package. */
export class NodeModules {
  private readonly packages = new Map<string, { directory: string; main?: string }>();
  private readonly aliases = new Map<string, PathsMatcher[]>();

  constructor(private readonly files: ReadonlyMap<string, SourceFile>) {
    for (const file of files.values()) {
      const [name, directory] = [basename(file.path), dirname(file.path)];
      const add = (found: PathsMatcher[]): unknown =>
        this.aliases.set(directory, [...(this.aliases.get(directory) ?? []), ...found]);
      if (/^[tj]sconfig.*\.json$/.test(name)) add(this.aliasesOf(file.path, 0));
      if (name !== 'package.json') continue;
      const manifest = parseJson<{ name?: string; main?: string; imports?: Record<string, unknown> }>(file);
      if (manifest?.name) this.packages.set(manifest.name, { directory, main: manifest.main });
      if (manifest?.imports) add([matcherOf(directory, manifest.imports)]);
    }
  }

  /** get-tsconfig could follow `extends`, but only by reading the files itself, as UTF-8 and if none is missing. */
  private aliasesOf(path: string, depth: number): PathsMatcher[] {
    const file = this.files.get(path) ?? this.files.get(`${path}.json`);
    const config = file && depth < 8 ? parseJson<TsConfig>(file) : undefined;
    const { baseUrl, paths } = config?.compilerOptions ?? {};
    const base = resolve(dirname(path), String(baseUrl ?? '.'));
    const inherited = [config?.extends ?? []]
      .flat()
      .flatMap((other) => this.aliasesOf(resolve(dirname(path), String(other)), depth + 1));
    return [
      matcherOf(base, paths ?? {}),
      ...(baseUrl === undefined ? [] : [matcherOf(base, { '*': '*' })]),
      ...inherited,
    ];
  }

  private fileAt(path: string): SourceFile | undefined {
    for (const stem of [path, path.replace(/\.[cm]?jsx?$/, ''), join(path, 'index')]) {
      for (const extension of EXTENSIONS) {
        const file = this.files.get(stem + extension);
        if (file?.kind === 'typescript' || file?.kind === 'javascript') return file;
      }
    }
    return undefined;
  }

  private *candidates(specifier: string, from: SourceFile): Generator<string> {
    const above = directoriesAbove(from.path);
    for (const match of above.flatMap((directory) => this.aliases.get(directory) ?? [])) yield* match(specifier);
    const [, name = '', rest = ''] = /^((?:@[^/]+\/)?[^/]+)(.*)/.exec(specifier) ?? [];
    const local = this.packages.get(name);
    if (local) {
      const inside = rest || String(local.main ?? '');
      for (const path of [inside, `src/${inside.replace(/^\.?\/?(dist|lib|build)\//, '')}`, 'src'])
        yield join(local.directory, path);
    }
    // Bundlers and frameworks define these without a tsconfig.
    if (/^[@~]\//.test(specifier))
      for (const directory of above) yield* ['src', ''].map((root) => join(directory, root, specifier.slice(2)));
  }

  resolve(specifier: string, from: SourceFile): SourceFile | undefined {
    if (specifier.startsWith('.')) return this.fileAt(resolve(dirname(from.path), specifier));
    for (const path of this.candidates(specifier, from)) {
      const file = this.fileAt(path);
      if (file && file !== from) return file;
    }
    return undefined;
  }

  /** The last segments of the specifiers by which a file can be imported. */
  namesOf(file: SourceFile): string[] {
    const stem = basename(file.path).replace(/\.[cm]?[jt]sx?$/, '');
    if (stem !== 'index') return [stem];
    const directory = dirname(file.path);
    return [basename(directory), ...(basename(directory) === 'src' ? [basename(dirname(directory))] : [])];
  }
}
