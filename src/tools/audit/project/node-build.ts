import { dirname, join } from 'node:path';
import { LOCKFILES } from '../files/discover.js';
import { directoriesAbove, fileNameOf, type SourceFile } from '../files/source-file.js';
import { CACHE_STORES } from '../libraries.js';
import type { Api } from '../model.js';
import { parseJson } from './json.js';
import { compareVersions, isWithin } from './versions.js';

/** It is called as ioredis is, and behaves as slotwise does. */
export const OWN_IOREDIS = 'slotwise/ioredis';

const DRIVERS = new Map<string, Api>([
  ['ioredis', 'ioredis'],
  ['iovalkey', 'ioredis'],
  ['redis', 'node-redis'],
  ['@redis/client', 'node-redis'],
  ['async-redis', 'node-redis'],
  ['handy-redis', 'node-redis'],
  ['egg-redis', 'ioredis'],
  ['@eggjs/redis', 'ioredis'],
  ['@midwayjs/redis', 'ioredis'],
  ['@fastify/redis', 'ioredis'],
  ['@adonisjs/redis', 'ioredis'],
  ['@valkey/valkey-glide', 'glide'],
  ['slotwise', 'slotwise'],
]);

interface NodeDriver {
  readonly api: Api;
  readonly version?: string;
}

interface NodePackage {
  readonly ranges: Readonly<Record<string, unknown>>;
  /** It is started, and offers nothing to other packages. */
  readonly isApplication: boolean;
}

/** The version of a package in a lockfile of npm, Yarn, pnpm or Bun. Of several, the others are dependencies' own. */
function lockedVersion({ text }: SourceFile, name: string, least = ''): string | undefined {
  const forms = [
    `"(?:node_modules/)?${name}":\\s*\\{\\s*"version":\\s*"([^"]+)"`,
    `^"?${name}@.*:\\s+version:? "?([\\d.]+)`,
    `^\\s+'?/?${name}[@/](\\d[\\d.]+)`,
    `\\["${name}@(\\d[\\d.]+)`,
  ];
  const versions = forms.flatMap((form) =>
    Array.from(text.matchAll(new RegExp(form, 'gm')), ([, found = '']) => found),
  );
  const fits = (version: string): boolean =>
    Number.parseInt(version, 10) === Number.parseInt(least, 10) && isWithin(version, { since: least });
  return versions.find(fits) ?? versions[0];
}

/** Undefined for a tag, a path or a URL. */
function leastVersion(range: string): string | undefined {
  const bounds = range
    .replace(/^npm:.+@/, '')
    .split('||')
    .map((each) => /^[\s^~>=v]*(\d[\d.]*)/.exec(each)?.[1] ?? '');
  return bounds.sort(compareVersions)[0] || undefined;
}

/** Which Redis clients the packages of a repository depend on. */
export class NodeBuilds {
  /** Some package depends on a client, or on a library that brings one. */
  readonly usesRedis: boolean = false;
  private readonly files: ReadonlyMap<string, SourceFile>;
  private readonly cacheStores = new Map<string, Api>();
  private readonly declared = new Map<string, NodeDriver[]>();
  private readonly packages = new Map<string, NodePackage>();

  constructor(files: readonly SourceFile[], unreadable: (file: SourceFile) => void) {
    this.files = new Map(files.map((file) => [file.path, file]));
    for (const file of files.filter(({ path }) => fileNameOf(path) === 'package.json')) {
      const manifest = parseJson<Record<string, Record<string, unknown> | undefined>>(file);
      if (!manifest) unreadable(file);
      const ranges = {
        ...manifest?.devDependencies,
        ...manifest?.peerDependencies,
        ...manifest?.optionalDependencies,
        ...manifest?.dependencies,
      };
      this.usesRedis ||= Object.keys(ranges).some((name) => DRIVERS.has(name) || /redis|^bull/.test(name));
      const all = [...DRIVERS].filter(([name]) => name in ranges);
      // An application that is bundled may have its client among the tools for development.
      const forRunning = all.filter(([name]) => !manifest?.devDependencies?.[name] || manifest.dependencies?.[name]);
      const drivers = forRunning.length > 0 ? forRunning : all;
      const directory = dirname(file.path);
      const isStarted = Object.keys(manifest?.scripts ?? {}).some((name) => name.startsWith('start'));
      const isLibrary = ['exports', 'types', 'typings', 'files', 'peerDependencies'].some((name) => manifest?.[name]);
      this.packages.set(directory, { ranges, isApplication: isStarted && !isLibrary });
      const store = CACHE_STORES.find((name) => name in ranges);
      if (store) this.cacheStores.set(directory, store.includes('ioredis') ? 'ioredis' : 'node-redis');
      if (drivers.length === 0) continue;
      this.declared.set(
        directory,
        drivers.map(([name, api]) => ({
          api,
          version: this.version(directory, name, leastVersion(String(ranges[name]))),
        })),
      );
    }
  }

  private version(directory: string, name: string, least: string | undefined): string | undefined {
    const lockfile = LOCKFILES.map((each) => this.files.get(join(directory, each))).find(Boolean);
    if (lockfile) return lockedVersion(lockfile, name, least) ?? least;
    return dirname(directory) === directory ? least : this.version(dirname(directory), name, least);
  }

  /** The nearest package around a file. */
  packageOf(file: SourceFile): NodePackage | undefined {
    return directoriesAbove(file.path)
      .map((directory) => this.packages.get(directory))
      .find(Boolean);
  }

  isApplication(file: SourceFile): boolean {
    return file.kind !== 'java' && this.packageOf(file)?.isApplication === true;
  }

  get hasApplication(): boolean {
    return [...this.packages.values()].some(({ isApplication }) => isApplication);
  }

  /** Whether any package of the repository depends on one with such a name. */
  dependsOn(names: RegExp): boolean {
    return [...this.packages.values()].some(({ ranges }) => Object.keys(ranges).some((name) => names.test(name)));
  }

  /** The version of a dependency that a file gets. */
  versionOf(name: string, file: SourceFile): string | undefined {
    return this.version(dirname(file.path), name, leastVersion(String(this.packageOf(file)?.ranges[name])));
  }

  cacheStoreOf(file: SourceFile): Api | undefined {
    if (this.cacheStores.size === 0) return undefined;
    const above = directoriesAbove(file.path).map((directory) => this.cacheStores.get(directory));
    return above.find(Boolean) ?? [...this.cacheStores.values()][0];
  }

  /** The drivers of the nearest package that has any, or else those of all packages. */
  of(file: SourceFile): NodeDriver[] {
    const above = directoriesAbove(file.path).map((directory) => this.declared.get(directory));
    return above.find(Boolean) ?? [...this.declared.values()].flat();
  }
}
