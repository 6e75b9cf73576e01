import { detached } from '../key-segments.js';
import { identityOf, type Name } from './used-key.js';

export interface HotName {
  readonly name: Name;
  readonly slot: number;
  uses: number;
}

const COUNTERS = 1 << 17;
const MOST_NAMES = 8192;

function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash ^ (hash >>> 15);
}

/**
 * Finds the most used of any number of names in fixed memory. Until there are too many, all are counted. After that a
 * name must first outvote the others that share its counter, so that the millions which come once cost no allocation.
 */
export class HotNames {
  private readonly named = new Map<string, HotName>();
  private readonly holders = new Int32Array(COUNTERS);
  private readonly votes = new Uint32Array(COUNTERS);
  /** The votes that a name needs to be counted by itself. */
  private admission = 1;

  add(name: Name, slot: number): void {
    const identity = identityOf(name);
    const known = this.named.get(identity);
    if (known !== undefined) {
      known.uses++;
      return;
    }
    const hash = hashOf(identity);
    const at = hash & (COUNTERS - 1);
    if (this.votes[at] === 0) this.holders[at] = hash;
    const uses = (this.votes[at] as number) + (this.holders[at] === hash ? 1 : -1);
    const admitted = this.holders[at] === hash && uses >= this.admission;
    this.votes[at] = admitted ? 0 : uses;
    if (!admitted) return;
    const kept = detached(name);
    this.named.set(identityOf(kept), { name: kept, slot, uses });
    if (this.named.size > MOST_NAMES) this.dropColderHalf();
  }

  top(count: number): HotName[] {
    return [...this.named.values()].sort((a, b) => b.uses - a.uses).slice(0, count);
  }

  private dropColderHalf(): void {
    const colder = this.top(MOST_NAMES + 1).slice(MOST_NAMES / 2);
    this.admission = (colder[0] as HotName).uses + 1;
    for (const { name } of colder) this.named.delete(identityOf(name));
  }
}
