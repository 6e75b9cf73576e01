import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { UsageError } from '../../../base/errors.js';
import { readText } from '../../../base/files.js';
import type { Gap } from '../model.js';
import { isTestFile, isTestPath, trackedThoughIgnored } from './left-out.js';
import { languageOf, namesRedis, useOfRedis } from './other-languages.js';
import { directoriesAbove, type FileKind, fileNameOf, type SourceFile } from './source-file.js';

const MEGABYTE = 1024 * 1024;
const MAX_SOURCE_BYTES = MEGABYTE;
const MAX_BUILD_FILE_BYTES = 32 * MEGABYTE;

const KINDS: readonly (readonly [FileKind, RegExp])[] = [
  ['java', /\.java$/],
  ['typescript', /\.([cm]?ts|tsx)$/],
  ['javascript', /(?<![.-]min)\.([cm]?js|jsx)$/],
  ['lua', /\.lua$/],
  ['spring', /^(application|bootstrap|redisson).*\.(ya?ml|properties)$|redis.*\.properties$/i],
  [
    'build',
    /^(pom\.xml|.*\.gradle(\.kts)?|gradle\.properties|.*\.versions\.toml|package\.json|([tj]sconfig.*|default|production)\.json)$/,
  ],
];
const SETTINGS = /\.(ya?ml|properties)$/i;
/** Shows that a file with any name has Spring's settings for Redis, as one that is imported or exported from Nacos does. */
const SPRING_REDIS = /^spring\.(data\.)?redis[.:]|^spring:[^\n]*\n(?:(?:[ #][^\n]*|\r?)\n)*? +(data\.)?redis:/m;
/** Where Node's applications keep their settings. */
const NODE_SETTINGS =
  /(^|\/)((config|conf|configs|settings)\/([\w-]+\/)?[\w.-]+|[\w.-]*(config|settings)[\w.-]*)\.(toml|ini|ya?ml|json)$|(^|\/)\.env(\.\w+)*$/;
/** What a Java application serves to browsers. */
const WEB_ASSET = /(^|\/)src\/main\/(resources\/(static|public)|webapp)\/.*\.js$/i;
/** A program without an extension, such as Express's `bin/www`. */
const PROGRAM = /(^|\/)bin\/[\w-]+$/;
export const LOCKFILES = ['package-lock.json', 'npm-shrinkwrap.json', 'yarn.lock', 'pnpm-lock.yaml', 'bun.lock'];
/** Directories of build output, and the file beside them that shows it. */
const OUTPUT = new Map([
  ['target', /^pom\.xml$/],
  ['build', /^build\.gradle/],
  ['dist', /^src$/],
]);

export interface Discovery {
  readonly files: SourceFile[];
  /** Build files above the given paths: they say which drivers the code is built with. */
  readonly context: SourceFile[];
  /** Files that use Redis, in languages that are not read. */
  readonly foreign: SourceFile[];
  /** Files of settings that are not Spring's, and name Redis. */
  readonly settings: SourceFile[];
  /** The files that are no source, unread. */
  readonly others: Pick<SourceFile, 'path' | 'name'>[];
  readonly gaps: Gap[];
  testFiles: number;
  otherLanguageFiles: number;
}

interface IgnoreFile {
  readonly directory: string;
  readonly rules: Ignore;
}

function kindOf(path: string): FileKind | undefined {
  const name = fileNameOf(path);
  return LOCKFILES.includes(name) ? 'build' : KINDS.find(([, pattern]) => pattern.test(name))?.[0];
}

function hasNodeSettings({ name, text }: SourceFile): boolean {
  return NODE_SETTINGS.test(name) && [name, text].some((each) => /redis|valkey/i.test(each));
}

function slashed(path: string): string {
  return path.split(sep).join('/');
}

function ignoreFileIn(directory: string): IgnoreFile[] {
  const path = join(directory, '.gitignore');
  return existsSync(path) ? [{ directory, rules: ignore().add(readText(path)) }] : [];
}

/** The nearest file that says anything decides, as in Git. */
function isIgnored(path: string, suffix: string, ignoreFiles: readonly IgnoreFile[]): boolean {
  for (const { directory, rules } of ignoreFiles) {
    const { ignored, unignored } = rules.test(slashed(path.slice(join(directory, sep).length)) + suffix);
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** From `directory` up to the root of its repository; outside a repository, up to the nearest project. */
function enclosingDirectories(directory: string): string[] {
  const chain = [directory, ...directoriesAbove(directory)];
  const holding = (...names: string[]): number =>
    chain.findIndex((at) => names.some((name) => existsSync(join(at, name))));
  const top =
    holding('.git') >= 0 ? holding('.git') : holding('pom.xml', 'build.gradle', 'build.gradle.kts', 'package.json');
  return chain.slice(0, Math.max(top, 0) + 1);
}

class Walk {
  readonly found: Discovery = {
    files: [],
    context: [],
    foreign: [],
    settings: [],
    others: [],
    gaps: [],
    testFiles: 0,
    otherLanguageFiles: 0,
  };
  private readonly seen = new Set<string>();
  private root = '';
  private tracked?: Set<string>;

  /** Reads all under a directory that the user has named. */
  tree(root: string, above: readonly IgnoreFile[]): void {
    [this.root, this.tracked] = [root, undefined];
    this.directory(root, '', above);
  }

  private isLeftOut(path: string, suffix: string, ignoreFiles: readonly IgnoreFile[]): boolean {
    if (!isIgnored(path, suffix, ignoreFiles)) return false;
    this.tracked ??= trackedThoughIgnored(this.root);
    return !this.tracked.has(path);
  }

  read(path: string, name: string, kind: FileKind, into: SourceFile[]): void {
    if (this.seen.has(path)) return;
    this.seen.add(path);
    const limit = kind === 'build' ? MAX_BUILD_FILE_BYTES : MAX_SOURCE_BYTES;
    const refuse = (reason: string): void => {
      if (kind !== 'other') this.refuse({ path, name, kind, text: '' }, reason);
    };
    try {
      const stats = statSync(path);
      if (!stats.isFile()) return;
      if (stats.size > limit) {
        // Bundles and data are the usual large files, and one without a word of Redis hides nothing.
        if (stats.size > MAX_BUILD_FILE_BYTES || namesRedis(readText(path)))
          refuse(`is larger than ${limit / MEGABYTE} MB`);
      } else {
        const text = readText(path);
        if (text.slice(0, 64).includes('\0')) refuse('is not text in UTF-8, or in UTF-16 with a byte order mark');
        else into.push({ path, name, kind, text });
      }
    } catch (error) {
      refuse(`can't be opened (${(error as NodeJS.ErrnoException).code})`);
    }
  }

  private refuse(file: SourceFile, reason: string): void {
    this.found.gaps.push({ kind: 'file', name: reason, place: { file, start: 0, end: 0 } });
  }

  private readUnlessTest(path: string, name: string, kind: FileKind): void {
    const read: SourceFile[] = [];
    this.read(path, name, kind, read);
    if (read.some(({ text }) => isTestFile(name, text))) this.found.testFiles++;
    else this.found.files.push(...read);
    if (kind === 'build') this.found.settings.push(...read.filter(hasNodeSettings));
  }

  private readSettings(path: string, name: string): void {
    const read: SourceFile[] = [];
    this.read(path, name, 'other', read);
    for (const file of read) {
      if (SETTINGS.test(name) && file.text.includes('redis') && SPRING_REDIS.test(file.text))
        this.found.files.push({ ...file, kind: 'spring' });
      else if (hasNodeSettings(file)) this.found.settings.push(file);
    }
  }

  private readIfNode(path: string, name: string): void {
    const read: SourceFile[] = [];
    this.read(path, name, 'other', read);
    for (const file of read)
      if (/^#!.*\bnode\b/.test(file.text)) this.found.files.push({ ...file, kind: 'javascript' });
  }

  private readForeign(path: string, name: string, language: string): void {
    const read: SourceFile[] = [];
    this.read(path, name, 'other', read);
    if (!fileNameOf(name).endsWith('.xml')) this.found.otherLanguageFiles++;
    for (const file of read) {
      const place = useOfRedis(file);
      if (!place) continue;
      this.found.foreign.push(file);
      this.found.gaps.push({ kind: 'language', name: language, place });
    }
  }

  private directory(directory: string, prefix: string, above: readonly IgnoreFile[]): void {
    const entries = readdirSync(directory, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
    const ignoreFiles = entries.some(({ name }) => name === '.gitignore')
      ? [...ignoreFileIn(directory), ...above]
      : above;
    for (const entry of entries) {
      const path = join(directory, entry.name);
      const name = prefix + entry.name;
      if (entry.isDirectory()) {
        const marker = OUTPUT.get(entry.name);
        // Remix and React Router keep an application's server code in `.server`.
        const foreign = entry.name === 'node_modules' || (entry.name.startsWith('.') && entry.name !== '.server');
        if (foreign || (marker && entries.some((beside) => marker.test(beside.name)))) continue;
        if (!this.isLeftOut(path, '/', ignoreFiles)) this.subdirectory(path, name, ignoreFiles);
        continue;
      }
      if (WEB_ASSET.test(name)) continue;
      const kind = kindOf(entry.name);
      if (!kind || kind === 'spring' || kind === 'build') this.found.others.push({ path, name });
      if (
        !kind &&
        (SETTINGS.test(name) || NODE_SETTINGS.test(name)) &&
        !isTestPath(name) &&
        !this.isLeftOut(path, '', ignoreFiles)
      )
        this.readSettings(path, name);
      if (PROGRAM.test(name) && !isTestPath(name) && !this.isLeftOut(path, '', ignoreFiles))
        this.readIfNode(path, name);
      const language = kind ? undefined : languageOf(entry.name);
      // A lockfile has the right versions even if Git ignores it, and a profile is often ignored for its passwords.
      if (!(kind ?? language) || (kind !== 'build' && kind !== 'spring' && this.isLeftOut(path, '', ignoreFiles)))
        continue;
      if (isTestPath(name)) this.found.testFiles++;
      else if (kind) this.readUnlessTest(path, name, kind);
      else if (language) this.readForeign(path, name, language);
    }
  }

  private subdirectory(path: string, name: string, ignoreFiles: readonly IgnoreFile[]): void {
    try {
      this.directory(path, `${name}/`, ignoreFiles);
    } catch (error) {
      this.refuse(
        { path, name, kind: 'build', text: '' },
        `can't be opened (${(error as NodeJS.ErrnoException).code})`,
      );
    }
  }
}

/** Reads the files under `paths` that an audit can use. A path that is named is read even if Git ignores it. */
export function discover(paths: readonly string[]): Discovery {
  const walk = new Walk();
  const roots = new Set<string>();
  for (const given of paths) {
    const path = resolve(given);
    if (!existsSync(path)) throw new UsageError(`There is no file or directory ${given}.`);
    if (statSync(path).isDirectory()) {
      const above = enclosingDirectories(path).slice(1).flatMap(ignoreFileIn);
      walk.tree(path, above.length > 0 && isIgnored(path, '/', above) ? [] : above);
      roots.add(path);
    } else {
      const kind = kindOf(path) ?? (SETTINGS.test(path) ? 'spring' : undefined);
      if (!kind)
        throw new UsageError(
          `${given} is not Java, TypeScript, JavaScript, Lua, Spring configuration or a build file.`,
        );
      walk.read(path, basename(path), kind, walk.found.files);
      roots.add(dirname(path));
    }
  }
  for (const root of roots) {
    for (const directory of enclosingDirectories(root)) {
      for (const name of readdirSync(directory).filter((each) => kindOf(each) === 'build')) {
        const path = join(directory, name);
        walk.read(path, slashed(relative(root, path)), 'build', walk.found.context);
      }
    }
  }
  return walk.found;
}

/** Reads those of the other files whose paths match, but for tests and lockfiles. */
export function readOthers({ others }: Discovery, paths: RegExp): SourceFile[] {
  const [walk, files] = [new Walk(), [] as SourceFile[]];
  for (const { path, name } of others)
    if (paths.test(name) && !isTestPath(name) && !LOCKFILES.includes(basename(name)))
      walk.read(path, name, 'other', files);
  return files;
}
