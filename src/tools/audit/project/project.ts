import { getOrCreate, groupBy } from '../../../base/maps.js';
import type { SourceFile, Span } from '../files/source-file.js';
import type { Api, Fact, Gap } from '../model.js';
import { type JavaBuild, JavaBuilds } from './java-build.js';
import { holds } from './java-facts.js';
import { NodeBuilds, OWN_IOREDIS } from './node-build.js';
import { canonicalName } from './properties.js';
import { resolved, type SpringApplication, springApplications } from './spring-profiles.js';
import { isAtLeast } from './versions.js';

/** The library that sends the commands, which decides what happens on a cluster. */
export type Driver =
  | Exclude<Api, 'spring' | 'node'>
  | 'spring-lettuce'
  | 'spring-jedis'
  | 'spring-redisson'
  | 'node-redis-old'
  | 'unknown';

export const DRIVER_NAMES: Record<Driver, string> = {
  'spring-lettuce': 'Spring Data Redis over Lettuce',
  'spring-jedis': 'Spring Data Redis over Jedis',
  'spring-redisson': 'Spring Data Redis over Redisson',
  'spring-reactive': 'reactive Spring Data Redis',
  jedis: 'Jedis',
  lettuce: 'Lettuce',
  redisson: 'Redisson',
  ioredis: 'ioredis',
  'node-redis': 'node-redis',
  'node-redis-old': 'node-redis before 6.2',
  glide: 'GLIDE',
  slotwise: 'slotwise',
  unknown: 'an unidentified client',
};

const SERVER_KIND = /^(standalone|single|sentinel|masterslave|replicated|cluster)/;

/** What the build and configuration files say. */
export class Project {
  readonly java: JavaBuilds;
  readonly node: NodeBuilds;
  readonly applications: readonly SpringApplication[];
  private readonly byRoot: Map<string, SpringApplication[]>;
  private facts = new Map<string, Fact[]>();
  private mains: readonly SourceFile[] = [];
  private readonly services = new Map<SourceFile, SourceFile[]>();
  private onlyOwnIoredis = false;

  constructor(files: readonly SourceFile[], syntaxError: (place: Span) => void) {
    const builds = files.filter(({ kind }) => kind === 'build');
    const unreadable = (file: SourceFile): void => syntaxError({ file, start: 0, end: 0 });
    this.java = new JavaBuilds(builds, unreadable);
    this.node = new NodeBuilds(builds, unreadable);
    this.applications = springApplications(
      files.filter(({ kind }) => kind === 'spring'),
      syntaxError,
    );
    this.byRoot = groupBy(this.applications, (each) => this.rootOf(each.files[0] as SourceFile));
  }

  private rootOf(file: SourceFile): string {
    return /^(java|spring|other)$/.test(file.kind) ? this.java.rootOf(file) : 'node';
  }

  /** Lets one file's setup count for the others of its application. `mains` are the files that start Spring Boot. */
  learn(facts: readonly Fact[], mains: readonly SourceFile[]): void {
    this.facts = groupBy(facts, ({ kind, place }) => `${kind} ${this.rootOf(place.file)}`);
    this.mains = mains;
    const made = this.nodeClients();
    this.onlyOwnIoredis = made.length > 0 && made.every(({ detail }) => detail === OWN_IOREDIS);
  }

  private nodeClients(): Fact[] {
    return ['standalone-client', 'cluster-client'].flatMap((kind) => this.facts.get(`${kind} node`) ?? []);
  }

  /** The main files of the services that have a file on their class path. Without Redis, one may hold others' settings. */
  private servicesOf(file: SourceFile): SourceFile[] {
    return getOrCreate(this.services, file, () =>
      this.rootOf(file) === 'node'
        ? []
        : this.mains.filter((main) => this.java.of(main).usesRedis && this.java.sees(main, file)),
    );
  }

  unreadDependencies(): Gap[] {
    return this.java.unread().map((each) => ({ kind: 'dependency', ...each }));
  }

  /** The facts of one kind in the build that `file` belongs to, without those that are only other services'. */
  factsNear(file: SourceFile, kind: Fact['kind']): readonly Fact[] {
    const inBuild = this.facts.get(`${kind} ${this.rootOf(file)}`) ?? [];
    const own = inBuild.length > 0 ? this.servicesOf(file) : [];
    if (own.length === 0) return inBuild;
    return inBuild.filter(({ place }) => {
      const theirs = this.servicesOf(place.file);
      return theirs.length === 0 || theirs.some((main) => own.includes(main));
    });
  }

  /** The values that a property has, in any profile of the application that `file` belongs to. */
  writtenNear(file: SourceFile, ...names: string[]): string[] {
    const documents = this.byRoot.get(this.rootOf(file))?.flatMap((each) => each.documents) ?? [];
    return documents.flatMap((document) => names.flatMap((name) => document.get(name)?.value ?? []));
  }

  /** The same in lower case, for those that are words of Spring's. */
  valuesNear(file: SourceFile, ...names: string[]): string[] {
    return this.writtenNear(file, ...names).map((value) => value.toLowerCase());
  }

  /** The values of the properties by which an application picks a kind of server, such as `redisson.server.type`. */
  serverKindsNear(file: SourceFile): string[] {
    const documents = this.byRoot.get(this.rootOf(file))?.flatMap((each) => each.documents) ?? [];
    return documents.flatMap((document) =>
      [...document.values()].flatMap(({ name, value }) => {
        const kind = /redis.*(type|mode|strategy)$/.test(name) && canonicalName(resolved(value, document) ?? '');
        return kind && SERVER_KIND.test(kind) ? kind : [];
      }),
    );
  }

  setting(placeholder: string, file: SourceFile): string | undefined {
    const views = this.byRoot.get(this.rootOf(file))?.map((each) => each.views[0]?.properties ?? []) ?? [];
    return placeholder.startsWith('#{')
      ? undefined
      : resolved(placeholder, new Map(views.flatMap((view) => [...view])));
  }

  private springDriver(
    file: SourceFile,
    { artifacts, excluded, bootVersion, versions, hasUnreadSetup }: JavaBuild,
  ): Driver {
    const [own] = this.factsNear(file, 'connection-factory');
    if (own) return `spring-${own.detail?.replace('ConnectionFactory', '').toLowerCase()}` as Driver;
    // Such a starter names its configuration only in spring.factories, where Boot 3 does not look.
    const isIgnored = holds({ boot: { since: '3.0' }, redisson: { before: '3.18' } }, { versions });
    if (artifacts.has('redisson-spring-boot-starter') && !isIgnored) return 'spring-redisson';
    const chosen = this.valuesNear(file, 'spring.redis.clienttype', 'spring.data.redis.clienttype').includes('jedis');
    // A Boot application that names no Spring Data Redis gets the starter through a dependency.
    const hasOldStarter = artifacts.has('spring-boot-starter-redis');
    const isInherited = bootVersion !== undefined && !artifacts.has('spring-data-redis') && !hasOldStarter;
    const hasStarter =
      hasUnreadSetup || isInherited || [...artifacts].some((id) => /starter-data-redis|lettuce/.test(id));
    const onlyJedis = (artifacts.has('jedis') || hasOldStarter) && (excluded.has('lettuce-core') || !hasStarter);
    return chosen || onlyJedis || isAtLeast(bootVersion, 2) === false ? 'spring-jedis' : 'spring-lettuce';
  }

  driverOf(api: Api, file: SourceFile): Driver {
    if (api === 'spring') return this.springDriver(file, this.java.of(file));
    if (api !== 'node' && api !== 'node-redis' && api !== 'ioredis') return api;
    if (api !== 'node-redis' && this.onlyOwnIoredis) return 'slotwise';
    if (api === 'ioredis') return api;
    const declared = this.node.of(file);
    const candidates = new Set(
      api === 'node' ? (declared.length > 0 ? declared : this.nodeClients()).map((each) => each.api) : [api],
    );
    // Of several, ioredis is the one that libraries such as BullMQ hand out.
    const [only = 'unknown'] = candidates.has('ioredis') ? ['ioredis' as const] : candidates;
    if (only !== 'node-redis') return only as Driver;
    return isAtLeast(declared.find((each) => each.api === only)?.version, 6, 2) ? only : 'node-redis-old';
  }
}
