import { LANES, Pacer, rest } from '../shared/deployment/walk.js';
import { type BigKeys, WORTH_MEASURING } from './big-keys.js';
import type { HotKeyFinder } from './hot-keys.js';
import type { KeyStats } from './key-stats.js';
import type { NodeProbe } from './node-probe.js';
import { type Name, pagesOf } from './sample.js';
import type { ValueSample } from './value-sample.js';

/** What the walks of all shards add to. */
export interface Tallies {
  readonly keyStats: KeyStats;
  readonly bigKeys: BigKeys;
  readonly values: ValueSample;
  readonly hotKeys: HotKeyFinder;
}

export interface WalkOptions {
  /** The part of the keys to look at, up to 1. */
  readonly share: number;
  /** How many keys the node has. It matters only to a sample. */
  readonly size: number;
  readonly rate: number | undefined;
  readonly signal: AbortSignal | undefined;
  onPage(): void;
}

/** The server's default of 5 samples would often miss the one large field of an ordinary hash. */
const MEMORY_USAGE = ['MEMORY', 'USAGE', 'key', 'SAMPLES', '64'];

/** Counts a page of keys, and starts the further looks that some of them need. */
function count(
  probe: NodeProbe,
  keys: readonly Name[],
  sizes: (number | null | undefined)[],
  tallies: Tallies,
): Promise<void>[] {
  const { keyStats, bigKeys, values } = tallies;
  const byLengthAlone = probe.denies('MEMORY') && !probe.readsDisturb;
  const looks: Promise<void>[] = [];
  for (let i = 0; i < keys.length; i++) {
    const key = keys[i] as Name;
    const memory = sizes[i];
    // It has gone since it was listed.
    if (memory === null) continue;
    const bytes = memory ?? 0;
    const pattern = keyStats.add(key, bytes);
    if (bytes >= WORTH_MEASURING || byLengthAlone) looks.push(bigKeys.measure(probe, key, bytes));
    if (values.wants(pattern)) looks.push(values.offer(probe, pattern, key, memory));
  }
  return looks;
}

/** Goes through one node's keys. */
export async function walk(probe: NodeProbe, tallies: Tallies, options: WalkOptions): Promise<void> {
  const pacer = new Pacer(options.rate);
  const pages = pagesOf(probe.node, pacer, options.share, options.size);

  async function lane(): Promise<void> {
    let started = performance.now();
    for await (const { keys, visited } of pages) {
      const [sizes, shared] = await Promise.all([
        probe.askEach<number | null>(MEMORY_USAGE, keys, 'sizes'),
        probe.company.isPresent(),
        tallies.hotKeys.readCounters(probe, keys),
      ]);
      await Promise.all(count(probe, keys, sizes, tallies));
      options.onPage();
      await rest(pacer.restAfter(visited, performance.now() - started, shared), options.signal);
      if (options.signal?.aborted) return;
      started = performance.now();
    }
  }

  const lanes = Array.from({ length: LANES }, lane);
  await Promise.all(lanes).finally(() => Promise.allSettled(lanes));
}
