/** The rules for a Lettuce that no audited property sets up: under the application's own factory, or with settings out of sight. */
import { type SourceFile, type Span, whereIs } from '../files/source-file.js';
import type { Fact, Gap, Operation } from '../model.js';
import { startsSpringBoot } from '../project/java-build.js';
import { setupOf } from '../project/java-facts.js';
import type { Project } from '../project/project.js';
import { isAtLeast } from '../project/versions.js';
import { type Issue, note, warning } from './problem.js';
import { isBesideClusterFactory, withoutPool } from './setup.js';
import { hasPoolLibrary, takesConnection } from './spring-config.js';

const MAKES_POOL = /\b(LettucePoolingClientConfiguration|DefaultLettucePool)\b/;

function ofFactory({ place }: Fact, taker: Span, project: Project): Issue {
  const cause = `This factory has no connection pool for calls such as that at ${whereIs(taker)}`;
  const action = 'give it a LettucePoolingClientConfiguration whose pool has 50 connections and a wait of 2 seconds';
  const problem = withoutPool(warning, cause, action, hasPoolLibrary(place.file, project));
  return { ...problem, place, cause: project.java.rootOf(place.file) };
}

/** Settings out of sight may switch the refresh on, but no setting makes a pool without its library. */
function ofUnseenSettings(place: Span, taker: Span | undefined, project: Project): Issue[] {
  const { file } = place;
  const { bootVersion, hasUnreadSetup } = project.java.of(file);
  const prefix = setupOf('prefix', 'spring-lettuce', { boot: bootVersion }) ?? 'spring.data.redis';
  const period = `${prefix}.lettuce.cluster.refresh.period`;
  const issues: Issue[] = [];
  if (project.writtenNear(file, period).length + project.factsNear(file, 'client-options').length === 0) {
    const message =
      'No audited setting gives Lettuce a periodic topology refresh, without which its slot map can stay stale after a failover.';
    issues.push({
      ...note('topology-refresh', message, 'Check that the settings in use switch periodic and adaptive refresh on.'),
      cause: `unseen ${project.java.rootOf(file)}`,
      place,
    });
  }
  if (!taker) return issues;
  const hasLibrary = hasPoolLibrary(file, project);
  const calls = `calls such as that at ${whereIs(taker)}`;
  if (!hasLibrary && !hasUnreadSetup) {
    const action = `set ${prefix}.lettuce.pool.max-active: 50 and max-wait: 2s`;
    issues.push({
      ...withoutPool(warning, `Without commons-pool2 there is no pool for ${calls}`, action, false),
      place,
    });
  } else if (!hasLibrary || isAtLeast(bootVersion, 2, 6) === false) {
    const message = `No connection pool was seen for ${calls}. Without one, each opens connections of its own.`;
    issues.push({
      ...note('connection-pool', message, 'Check that the build has commons-pool2, and that the pool is on.'),
      place,
    });
  }
  return issues;
}

/** `unset` are the gaps of `missingSettings`. */
export function lettuceIssues(
  facts: readonly Fact[],
  unset: readonly Gap[],
  operations: readonly Operation[],
  project: Project,
  sources: readonly SourceFile[],
): Issue[] {
  const { java } = project;
  const taking = operations.filter(takesConnection);
  const takerNear = ({ file }: Span): Span | undefined =>
    taking.find(({ place }) => java.sees(file, place.file) || java.sees(place.file, file))?.place;
  const ofFactories = facts.flatMap((fact) => {
    const { kind, detail, place } = fact;
    const taker = kind === 'connection-factory' && detail === 'LettuceConnectionFactory' && takerNear(place);
    if (!taker || isBesideClusterFactory(fact, (each) => project.factsNear(place.file, each))) return [];
    const isPooled = sources.some(
      (each) => MAKES_POOL.test(each.text) && java.rootOf(each) === java.rootOf(place.file),
    );
    return isPooled ? [] : ofFactory(fact, taker, project);
  });
  const mains = unset.filter(
    ({ kind, place: { file } }) =>
      kind === 'settings' && startsSpringBoot(file) && project.driverOf('spring', file) === 'spring-lettuce',
  );
  return [...ofFactories, ...mains.flatMap(({ place }) => ofUnseenSettings(place, takerNear(place), project))];
}
