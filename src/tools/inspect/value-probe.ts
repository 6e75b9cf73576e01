import { isJdkSerialized } from '../../protocol/jdk.js';
import { Examples } from '../shared/examples.js';
import type { KeyGroup, KeyGroups } from '../shared/key-groups.js';
import type { NodeProbe } from './node-probe.js';
import type { Name } from './pages.js';
import { Top } from './top.js';

/** Of each pattern, this many keys are looked at, and after them one in `EVERY`. */
const FIRST = 500;
const EVERY = 200;
/** Where a read disturbs eviction: one key for each of at most this many patterns. */
const MOST_DISTURBED = 50;
/** An element can't be read in part, so only a collection with less memory than this is opened. */
const SMALL_COLLECTION = 16 * 1024;

const SOME_CONTENT = new Map<string | undefined, (key: Name) => Name[]>([
  ['string', (key) => ['GETRANGE', key, '0', '3']],
  ['hash', (key) => ['HSCAN', key, '0', 'COUNT', '1']],
  ['list', (key) => ['LINDEX', key, '0']],
  ['set', (key) => ['SRANDMEMBER', key]],
  ['zset', (key) => ['ZRANGE', key, '0', '0']],
]);

interface Candidate {
  readonly probe: NodeProbe;
  readonly key: Name;
  readonly memory: number | undefined;
  /** The higher, the less one more read changes its chance of eviction. */
  readonly warmth: number;
}

/** Looks for Java's serialization header in a sample of the values of each pattern. */
export class ValueProbe {
  read = 0;
  readonly jdk = new Examples();
  private readonly seen: number[] = [];
  private readonly warmest = new Map<KeyGroup, Candidate>();

  /** To be asked once for each key. */
  wants({ index }: KeyGroup): boolean {
    const seen = this.seen[index] ?? 0;
    this.seen[index] = seen + 1;
    return seen < FIRST || seen % EVERY === 0;
  }

  async offer(probe: NodeProbe, shape: KeyGroup, key: Name, memory: number | undefined): Promise<void> {
    if (!probe.readsDisturb) return this.probe(probe, key, memory);
    const lfu = probe.policy?.includes('lfu');
    const use = (await probe.ask<number | null>(['OBJECT', lfu ? 'FREQ' : 'IDLETIME', key])) ?? 0;
    keepWarmer(this.warmest, shape, { probe, key, memory, warmth: lfu ? use : -use });
  }

  /** Reads the keys that were held back, and gives their number. */
  async finish(shapes: KeyGroups): Promise<number> {
    const settled = new Map<KeyGroup, Candidate>();
    for (const [shape, candidate] of this.warmest) keepWarmer(settled, shapes.settled(shape), candidate);
    const commonest = new Top<[KeyGroup, Candidate]>(MOST_DISTURBED, ([{ index }]) => this.seen[index] ?? 0);
    for (const entry of settled) if (!entry[1].probe.node.closed) commonest.add(entry);
    await Promise.all(commonest.items.map(([, { probe, key, memory }]) => this.probe(probe, key, memory)));
    return commonest.items.length;
  }

  private async probe(probe: NodeProbe, key: Name, memory = Number.POSITIVE_INFINITY): Promise<void> {
    const type = await probe.ask<string>(['TYPE', key], 'values');
    const argv = type === 'string' || memory < SMALL_COLLECTION ? SOME_CONTENT.get(type)?.(key) : undefined;
    const content = argv && (await probe.ask(argv, 'values'));
    if (content === undefined) return;
    this.read++;
    // The header is not valid UTF-8, so whatever has it arrives as bytes.
    if ([content].flat(2).some((part) => part instanceof Buffer && isJdkSerialized(part))) this.jdk.add(key);
  }
}

function keepWarmer(candidates: Map<KeyGroup, Candidate>, shape: KeyGroup, candidate: Candidate): void {
  const known = candidates.get(shape);
  if (known === undefined || candidate.warmth > known.warmth) candidates.set(shape, candidate);
}
