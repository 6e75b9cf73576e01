import { basename, dirname, sep } from 'node:path';
import { XMLParser } from 'fast-xml-parser';
import { getOrCreate, groupBy } from '../../../base/maps.js';
import { directoriesAbove, fileNameOf, type SourceFile, type Span, spanOfText } from '../files/source-file.js';
import { isListedArtifact } from '../libraries.js';
import { type Versions, withManaged } from './java-facts.js';

/** What a Java module is built with, its parents and the sibling modules that it depends on included. */
export interface JavaBuild {
  readonly bootVersion?: string;
  readonly versions: Versions;
  readonly artifacts: ReadonlySet<string>;
  readonly excluded: ReadonlySet<string>;
  /** A dependency whose source is not here may bring a driver and define beans, so their absence proves nothing. */
  readonly hasUnreadSetup: boolean;
  /** It depends on something for Redis itself, and not only another module of its build. */
  readonly usesRedis: boolean;
  /** The directories of the module, of its parents and of the modules that it depends on. */
  readonly directories: ReadonlySet<string>;
}

interface BuildModule {
  readonly directory: string;
  readonly files: readonly SourceFile[];
  readonly id: string;
  readonly parent?: string;
  readonly properties: Record<string, unknown>;
  /** Artifacts, with their versions where these are stated. */
  readonly dependencies: ReadonlyMap<string, string | undefined>;
  /** The versions that it sets for whichever module depends on these artifacts. */
  readonly managed?: ReadonlyMap<string, string | undefined>;
  readonly excluded: readonly string[];
  readonly bootVersion?: string;
  /** That of a single starter, which may be far older than the Boot that a parent brings. */
  readonly starterVersion?: string;
}

interface Coordinates {
  groupId?: string;
  artifactId?: string;
  version?: string;
  scope?: string;
  exclusions?: { exclusion?: Coordinates[] };
}

interface Pom extends Coordinates {
  parent?: Coordinates;
  properties?: Record<string, unknown>;
  dependencies?: { dependency?: Coordinates[] };
  dependencyManagement?: { dependencies?: { dependency?: Coordinates[] } };
}

const xml = new XMLParser({
  parseTagValue: false,
  processEntities: false,
  isArray: (name) => name === 'dependency' || name === 'exclusion',
});
const BOOT_GROUP = 'org.springframework.boot';
const BOOT_PROPERTY = /^spring([.-]?boot[.-]?version|-?boot)$/i;

const ABOUT_REDIS = /redis|jedis|valkey|j2cache|jesque|rqueue/i;
/** The drivers, and what only tests with a server. */
const KNOWN =
  /^(spring-boot-(starter-)?(data-)?redis(-reactive|-test)?|spring-data-redis|jedis|redisson(-spring-boot-starter|-spring-data-\d+)?)$|embedded|mock|testcontainers|-test$/;

export const BOOT_APPLICATION = '@SpringBootApplication';

export function startsSpringBoot({ kind, text }: SourceFile): boolean {
  return kind === 'java' && text.includes(BOOT_APPLICATION);
}

function readPom(file: SourceFile): BuildModule {
  const pom: Pom = xml.parse(file.text).project ?? {};
  const used = (pom.dependencies?.dependency ?? []).filter(({ scope }) => scope !== 'test');
  const managed = pom.dependencyManagement?.dependencies?.dependency ?? [];
  const versionOf = (artifact: RegExp): string | undefined =>
    [pom.parent, ...managed, ...used].find(
      (each) => each?.version && artifact.test(String(each.artifactId)) && (each.groupId ?? BOOT_GROUP) === BOOT_GROUP,
    )?.version;
  return {
    directory: dirname(file.path),
    files: [file],
    id: String(pom.artifactId),
    parent: pom.parent?.artifactId,
    properties: { ...pom.properties },
    dependencies: new Map(used.map(({ artifactId, version }) => [String(artifactId), version])),
    managed: new Map(managed.map(({ artifactId, version }) => [String(artifactId), version])),
    excluded: [...used, ...managed]
      .flatMap(({ exclusions }) => exclusions?.exclusion ?? [])
      .map(({ artifactId }) => String(artifactId)),
    bootVersion: versionOf(/^spring-boot-((starter-)?parent|dependencies)$/),
    starterVersion: versionOf(/^spring-boot/),
  };
}

const COORDINATES =
  /['"][\w.-]+:([\w.-]+)(?::(\$\{[^{}\n]*\}|[^'"]+))?['"]|(?<![.\w])name\s*[:=]\s*['"]([\w.-]+)|project\s*\(\s*(?:path\s*[:=]\s*)?['"][\w:-]*?:([\w-]+)['"]/g;
/** A statement that sets a module up, as a root build does for each, and so is no dependency on it. */
const CONFIGURES_MODULE = /^[ \t]*project\s*\([^()]*\)\s*(?=[{.])/gm;
/** In a map, in named arguments, or in a catalog. */
const VERSION_BESIDE = /,\s*version(\.ref)?\s*[:=]\s*(?:['"]([^'"]+)|([a-zA-Z][\w.]*))/;
const MOST_REFERENCES = 8;

/** Gradle's files are programs, so only their usual forms are read. `files` are those of one directory. */
function readGradle(directory: string, files: readonly SourceFile[]): BuildModule {
  const text = files
    .map((file) => file.text)
    .join('\n')
    .replace(/\/\*[\s\S]*?\*\/|^[ \t]*(\/\/|#|test[A-Z]).*/gm, '')
    .replace(CONFIGURES_MODULE, '');
  const all = (pattern: RegExp): RegExpMatchArray[] => [...text.matchAll(pattern)];
  const excluded = all(/exclude\b.*?(?:module\s*[:=]\s*['"]([\w.-]+)|io\.lettuce)/g).map(
    ([, name = 'lettuce-core']) => name,
  );
  const dependencies = new Map<string, string | undefined>();
  for (const match of all(COORDINATES)) {
    const [, artifact, inline, named, sibling] = match;
    const id = artifact ?? named ?? sibling ?? '';
    const [, reference, quoted, variable] = VERSION_BESIDE.exec(text.slice(match.index).split('\n', 1)[0] ?? '') ?? [];
    const beside = variable || reference ? `$${variable ?? quoted}` : quoted;
    dependencies.set(id, inline ?? beside ?? dependencies.get(id));
  }
  return {
    directory,
    files,
    id: basename(directory),
    properties: Object.fromEntries(
      all(/(?<![\w.-])([\w.-]+)['"\]]*(?:\s*:\s*String)?\s*[=,:]\s*['"]?(\d+\.\d[\w.-]*)/g).map(([, name, value]) => [
        name,
        value,
      ]),
    ),
    dependencies,
    excluded,
    bootVersion:
      /org\.springframework\.boot['")\s]*version\s*\(?['"]([^'"]+)|boot:spring-boot-(?:gradle-plugin|dependencies):([^'"]+)/
        .exec(text)
        ?.slice(1)
        .find(Boolean),
  };
}

export class JavaBuilds {
  private readonly byDirectory = new Map<string, BuildModule>();
  private readonly byId = new Map<string, BuildModule[]>();
  private readonly builds = new Map<BuildModule | undefined, JavaBuild>();

  constructor(files: readonly SourceFile[], unreadable: (file: SourceFile) => void) {
    const gradle = files.filter(({ path }) => /gradle|\.toml$/.test(fileNameOf(path)));
    const groups = groupBy(gradle, ({ name, path }) => dirname(name.endsWith('.toml') ? dirname(path) : path));
    for (const [directory, group] of groups) this.add(readGradle(directory, group));
    for (const file of files.filter(({ path }) => fileNameOf(path) === 'pom.xml')) {
      try {
        this.add(readPom(file));
      } catch {
        unreadable(file);
      }
    }
  }

  private add(module: BuildModule): void {
    this.byDirectory.set(module.directory, module);
    getOrCreate(this.byId, module.id, () => []).push(module);
  }

  private isUnread(artifact: string): boolean {
    if (!ABOUT_REDIS.test(artifact) || KNOWN.test(artifact) || isListedArtifact(artifact)) return false;
    // Gradle's settings often put a prefix before the names of the directories.
    return ![...this.byId].some(
      ([id, [module]]) =>
        artifact === id ||
        (artifact.endsWith(`-${id}`) && ABOUT_REDIS.test(id) && !module?.files[0]?.path.endsWith('pom.xml')),
    );
  }

  /** The dependencies that have to do with Redis, and are neither a driver nor a module of these builds. */
  unread(): { name: string; place: Span }[] {
    return [...this.byDirectory.values()].flatMap(({ dependencies, files }) =>
      [...dependencies.keys()]
        .filter((name) => this.isUnread(name))
        .flatMap((name) => {
          const file = files.find(({ text }) => text.includes(name));
          return file ? { name, place: spanOfText(file, name) } : [];
        }),
    );
  }

  /** The modules whose directories hold `path`, the nearest first. */
  private around(path: string): BuildModule[] {
    return directoriesAbove(path).flatMap((directory) => this.byDirectory.get(directory) ?? []);
  }

  /** The directory of the outermost build that holds a file: the application, as far as can be told. */
  rootOf(file: SourceFile): string {
    return this.around(file.path).at(-1)?.directory ?? '';
  }

  /** Whether `other` is in the module of `file`, or in one that it has on its class path. */
  sees(file: SourceFile, other: SourceFile): boolean {
    const [module] = this.around(other.path);
    return !module || this.of(file).directories.has(module.directory);
  }

  of(file: SourceFile): JavaBuild {
    const around = this.around(file.path);
    return getOrCreate(this.builds, around[0], () => this.combine(around));
  }

  private combine(around: readonly BuildModule[]): JavaBuild {
    const root = around.at(-1)?.directory;
    const inRoot = (module: BuildModule): boolean =>
      root === undefined || (module.directory + sep).startsWith(root + sep);
    const related = new Set(around);
    for (const { parent = '', dependencies } of related) {
      for (const id of [parent, ...dependencies.keys()])
        for (const module of this.byId.get(id)?.filter(inRoot) ?? []) related.add(module);
    }
    const whole = [...related, ...[...this.byDirectory.values()].filter(inRoot)];
    const hasRedis = [...related].some(({ dependencies }) =>
      [...dependencies.keys()].some((id) => /(data|starter)-redis|jedis|lettuce|redisson/.test(id)),
    );
    const modules = hasRedis ? [...related] : whole;
    const isGradle = whole.some(({ managed }) => managed === undefined);
    const property = (test: (name: string) => boolean): string | undefined =>
      whole
        .flatMap(({ properties }) => Object.entries(properties))
        .find(([name]) => test(name))?.[1]
        ?.toString();
    const resolved = (version: string | undefined, depth = 0): string | undefined => {
      const name = /^\$\{?(?:[\w.]+[([]['"])?([\w.-]+)/.exec(version ?? '')?.[1];
      // Of a range, the least.
      if (name === undefined) return /^[[(]?(\d[\w.-]*)/.exec(version ?? '')?.[1];
      // Gradle's variables may be reached through others, as in `rootProject.ext.jedis`.
      const value =
        property((each) => each === name) ??
        (isGradle ? property((each) => name.endsWith(`.${each}`) || each.endsWith(`.${name}`)) : undefined);
      return depth < MOST_REFERENCES ? resolved(value, depth + 1) : undefined;
    };
    const artifacts = new Set(modules.flatMap(({ dependencies }) => [...dependencies.keys()]));
    const hasTemplate = [...artifacts].some((id) => id.includes('data-redis'));
    const bootVersion =
      resolved(whole.find((module) => module.bootVersion)?.bootVersion) ??
      resolved(whole.find((module) => module.starterVersion)?.starterVersion) ??
      resolved(property((name) => BOOT_PROPERTY.test(name)));
    const versionOf = (library: string, artifact: RegExp): string | undefined =>
      resolved(
        [
          ...modules.flatMap(({ dependencies }) => [...dependencies]),
          ...[...related].flatMap(({ managed = [] }) => [...managed]),
        ].find(([id, version]) => version && artifact.test(id))?.[1],
      ) ?? resolved(property((name) => name === `${library}.version`));
    return {
      bootVersion,
      versions: withManaged({
        boot: bootVersion,
        lettuce: versionOf('lettuce', /^lettuce-core$/),
        jedis: versionOf('jedis', /^jedis$/),
        redisson: versionOf('redisson', /^redisson(-spring-boot-starter|-spring-data-\d+)?$/),
      }),
      artifacts,
      usesRedis: [...related].some(({ dependencies }) => [...dependencies.keys()].some((id) => ABOUT_REDIS.test(id))),
      directories: new Set(Array.from(related, ({ directory }) => directory)),
      hasUnreadSetup: [...artifacts].some(
        (id) => this.isUnread(id) && (!hasTemplate || /starter|common|config/.test(id)),
      ),
      excluded: new Set(modules.flatMap(({ excluded }) => excluded)),
    };
  }
}
