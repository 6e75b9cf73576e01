import { SlotwiseError } from '../../base/errors.js';
import { RenamePlan } from '../../protocol/plan/plan.js';
import { formatAddress } from '../../transport/address.js';
import { type Deployment, databasesOf } from '../shared/deployment/deployment.js';
import { unlessRefused } from '../shared/deployment/info.js';
import { counted } from '../shared/findings-text.js';
import { NO_PROGRESS, type Progress } from '../shared/progress.js';
import { sum } from '../shared/spread.js';
import { formatBytes, formatCount } from '../shared/units.js';
import { balanceFindings } from './balance-findings.js';
import { BigKeys } from './big-keys.js';
import { Gaps } from './gaps.js';
import { healthOf, otherDatabases } from './health.js';
import { HotKeyFinder, hotKeyFindings } from './hot-keys.js';
import { gapFindings, nameFindings, sizeFindings, valueFindings } from './key-findings.js';
import { KeyStats } from './key-stats.js';
import { databasesIn, NodeProbe } from './node-probe.js';
import type { Inspection } from './result.js';
import { evenShards } from './spread.js';
import { ValueSample } from './value-sample.js';
import { type Tallies, walk } from './walk.js';

export interface InspectOptions {
  /** Shows the keys on this many even shards. By default a cluster's own, and 3 for a single server. */
  readonly shards?: number | undefined;
  readonly plan?: RenamePlan | undefined;
  /** JDK-serialized String keys become text before the plan applies. */
  readonly decodeJdk?: boolean | undefined;
  /** Looks at about this many keys, picked evenly, instead of all. */
  readonly sample?: number | undefined;
  /** How many of the largest patterns to give; 20 by default. */
  readonly patterns?: number | undefined;
  /** The most keys in a second, on each shard. */
  readonly rate?: number | undefined;
  /** Runs MONITOR for a moment where the server has no figures on hot keys. */
  readonly monitor?: boolean | undefined;
  /** Ends it early, with what it has. */
  readonly signal?: AbortSignal | undefined;
  readonly progress?: Progress | undefined;
}

const USUAL_SHARDS = 3;

/** The primaries that can be reached. One that is down must not hide what the others have to say about it. */
async function openPrimaries(source: Deployment, gaps: Gaps): Promise<NodeProbe[]> {
  const attempts = await Promise.allSettled(source.shards.map(({ primary }) => NodeProbe.open(source, primary, gaps)));
  const probes = attempts.flatMap((attempt) => (attempt.status === 'fulfilled' ? [attempt.value] : []));
  for (const attempt of attempts) {
    if (attempt.status === 'fulfilled') continue;
    if (probes.length === 0) throw attempt.reason;
    gaps.add('keyspace', `A primary could not be reached: ${attempt.reason.message}`);
  }
  return probes;
}

async function walkAll(
  probes: readonly NodeProbe[],
  tallies: Tallies,
  gaps: Gaps,
  { sample, rate, signal, progress = NO_PROGRESS }: InspectOptions,
): Promise<Pick<Inspection, 'coverage' | 'totalKeys'>> {
  const sizes = await Promise.all(probes.map(({ node }) => unlessRefused(node.call<number>(['DBSIZE']))));
  const totalKeys = sizes.every((size) => size !== undefined) ? sum(sizes) : null;
  if (sample !== undefined && totalKeys === null) {
    throw new Error('A sample needs the number of keys, but the server refuses DBSIZE. Use --rate for a gentle walk.');
  }
  const share = sample && totalKeys ? Math.min(1, sample / totalKeys) : 1;
  const { keyStats } = tallies;
  const expected = totalKeys === null ? '' : ` of ${formatCount(totalKeys * share)}`;
  const onPage = (): void =>
    progress.update(() => `inspect: ${formatCount(keyStats.keys)}${expected} keys, ${formatBytes(keyStats.bytes)}`);
  const walkOne = (probe: NodeProbe): Promise<void> =>
    walk(probe, tallies, { share, size: sizes[probes.indexOf(probe)] ?? 0, rate, signal, onPage }).catch((error) => {
      if (!(error instanceof SlotwiseError)) throw error;
      gaps.add('keyspace', `The walk of a shard stopped: ${error.message}`);
    });
  // One database at a time, since the rate is that of a shard.
  for (const database of databasesIn(probes)) {
    const some = probes.filter((probe) => probe.database === database);
    await Promise.all(some.map(walkOne)).finally(() => progress.clear());
  }

  if (signal?.aborted) gaps.add('keyspace', `It was interrupted after ${formatCount(keyStats.keys)}${expected} keys.`);
  if (share < 1) gaps.add('sizes', 'Big keys outside the sample were not seen.');
  const disturbed = await tallies.values.finish(keyStats.patterns);
  if (disturbed > 0) {
    gaps.add(
      'values',
      `A read here may count against eviction, so just one recently used key of a pattern was read: ${counted(disturbed, 'key')} in all.`,
    );
  }
  return { coverage: gaps.has('keyspace') ? 'interrupted' : share < 1 ? 'sample' : 'all', totalKeys };
}

async function examine(
  source: Deployment,
  probes: NodeProbe[],
  gaps: Gaps,
  options: InspectOptions,
): Promise<Inspection> {
  const started = performance.now();
  const { plan = new RenamePlan(), decodeJdk = false, monitor = false, signal } = options;
  const keyStats = new KeyStats(plan, decodeJdk);
  const values = new ValueSample((key) => keyStats.decodes(key));
  const tallies = { keyStats, bigKeys: new BigKeys(), values, hotKeys: new HotKeyFinder(gaps) };
  const nodes = probes.filter(({ database }) => database === source.database).map(({ node }) => node);
  const health = [
    ...(await healthOf(source, nodes, gaps)),
    ...(await otherDatabases(source, nodes, gaps, plan, databasesIn(probes))),
  ];
  // This comes before the walk, whose own commands would drown the application's.
  await tallies.hotKeys.start(source, probes, monitor, signal);
  const walked = await walkAll(probes, tallies, gaps, options);

  const projected = options.shards !== undefined || source.mode !== 'cluster';
  const places = projected
    ? evenShards(options.shards ?? USUAL_SHARDS)
    : source.shards.map(({ primary, ranges }) => ({ name: formatAddress(primary), ranges }));
  const current = keyStats.current.over(places);
  const planned = keyStats.planned && { ...keyStats.planned.over(places), renamedKeys: keyStats.renamedKeys };
  const heat = tallies.hotKeys.result((key, database = source.database) =>
    plan.nameOf(plan.decoded(key, decodeJdk), database),
  );
  const notChecked = gaps.list();
  return {
    source: { url: source.label, mode: source.mode, server: source.server, version: source.version },
    ...walked,
    keys: keyStats.keys,
    bytes: keyStats.bytes,
    milliseconds: Math.round(performance.now() - started),
    projected,
    current,
    planned,
    ...keyStats.largestPatterns(options.patterns),
    shapes: keyStats.shapes.list(plan.rules),
    bigKeys: tallies.bigKeys.list(),
    bigKeyCount: tallies.bigKeys.values.count + tallies.bigKeys.collections.count,
    heat,
    notChecked,
    findings: [
      ...health,
      // A walk that stopped has seen some shards or slots more than others, which would look like a skew.
      ...(gaps.has('keyspace') ? [] : balanceFindings(planned ?? current, keyStats, !projected && !planned)),
      ...hotKeyFindings(heat),
      ...sizeFindings(tallies.bigKeys, keyStats),
      ...nameFindings(keyStats),
      ...keyStats.oddKeys
        .findings()
        .map(({ message, fix, keys }) => ({ rule: 'odd-keys', severity: 'warning', message, fix, keys }) as const),
      ...valueFindings(tallies.values),
      ...gapFindings(notChecked),
    ],
  };
}

/**
 * Walks the keys of all shards at once, in the URL's database and those that the plan gives a prefix. It only reads.
 * What a server refuses is listed in `notChecked`.
 */
export async function inspect(source: Deployment, options: InspectOptions = {}): Promise<Inspection> {
  const gaps = new Gaps();
  const probes = await openPrimaries(source, gaps);
  try {
    const [, ...mapped] = await databasesOf(source, options.plan?.databases.keys() ?? []);
    for (const database of mapped) probes.push(...(await openPrimaries(source.inDatabase(database), gaps)));
    return await examine(source, probes, gaps, options);
  } finally {
    for (const probe of probes) probe.close();
  }
}
