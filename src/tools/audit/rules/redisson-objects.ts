/** Finds the objects of Redisson's that an application uses, as far as they decide what the proxy carries. */
import { getOrCreate } from '../../../base/maps.js';
import { type SourceFile, type Span, spanId } from '../files/source-file.js';
import type { Project } from '../project/project.js';
import { withoutComments } from '../syntax/java-comments.js';
import type { Issue } from './problem.js';

/**
 * In Redisson 3.23, 3.52 or 4.7 each has a script that the analyzer can't show to take every key from KEYS. The managers
 * of Spring's caches use map caches. A Bloom filter has such a script only to rename it, which is judged as a call.
 */
const BUILDS_KEYS =
  /\.get(ReadWriteLock|\w+Multimap\w*|MapCache|SetCache|LocalCachedMap\w*|LiveObjectService|Gcra)\(|\bnew (RedissonSpring\w*CacheManager)\(/;

interface RedissonObject {
  readonly kind: string;
  readonly place: Span;
}

export class RedissonObjects {
  private readonly byRoot = new Map<string, RedissonObject | null>();

  constructor(
    private readonly project: Project,
    private readonly sources: readonly SourceFile[],
    private readonly issues: readonly Issue[],
  ) {}

  /** Whether an issue is about a client of Redisson's, or about a database that such a client may select. */
  concern({ rule, place }: Issue): boolean {
    const { project } = this;
    const { file } = place;
    if (!/^(standalone-client|database)$/.test(rule) || !/^(java|spring|other)$/.test(file.kind)) return false;
    const clients = project.factsNear(file, 'standalone-client').filter(({ api }) => api === 'redisson');
    if (file.kind === 'java' && rule !== 'database')
      return clients.some((each) => spanId(each.place) === spanId(place));
    return (
      project.driverOf('spring', file) === 'spring-redisson' ||
      /(singleServer|sentinelServers)Config/.test(file.text) ||
      clients.some((each) => rule === 'database' || each.place.file === file)
    );
  }

  /** Whether the application may select another database than 0. */
  hasDatabase(file: SourceFile): boolean {
    const { java } = this.project;
    return this.issues.some(({ rule, place }) => rule === 'database' && java.rootOf(place.file) === java.rootOf(file));
  }

  /** The first object in the application whose scripts may have to be trusted. */
  needingTrust(file: SourceFile): RedissonObject | null {
    const { java } = this.project;
    return getOrCreate(this.byRoot, java.rootOf(file), (root) => {
      for (const each of this.sources) {
        if (each.kind !== 'java' || !each.text.includes('edisson') || java.rootOf(each) !== root) continue;
        const match = BUILDS_KEYS.exec(withoutComments(each));
        if (match)
          return { kind: match[1] ?? match[2] ?? '', place: { file: each, start: match.index, end: match.index } };
      }
      return null;
    });
  }
}
