import { detached } from '../shared/key-segments.js';
import { identityOf, type Name } from './used-key.js';

export interface HotName {
  readonly name: Name;
  readonly slot: number;
  uses: number;
}

interface Counted extends HotName {
  readonly identity: string;
  readonly cell: number;
  next: Counted | undefined;
}

const CELLS = 1 << 15;
const MOST_NAMES = 4096;

function hashOf(text: string, seed: number, from: number): number {
  let hash = Math.imul(seed + 1, 0x9e3779b1);
  for (let at = Math.max(0, from); at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash ^ (hash >>> 15);
}

/**
 * Finds the most used of any number of names in fixed memory. Until there are too many, all are counted. After that a
 * name must first outvote the others that share its cell, so that the millions which come once cost no allocation.
 */
export class HotNames {
  private counted: Counted[] = [];
  private readonly chains = new Array<Counted | undefined>(CELLS).fill(undefined);
  private readonly holders = new Int32Array(CELLS);
  private readonly votes = new Uint32Array(CELLS);
  /** The votes that a name needs to be counted by itself. */
  private admission = 1;

  /** `hashed` says that the slot comes from the whole name, whose end is then enough to tell it from others. */
  add(name: Name, slot: number, hashed: boolean): void {
    const identity = identityOf(name);
    const hash = hashOf(identity, slot, hashed ? identity.length - 4 : 0);
    const cell = hash & (CELLS - 1);
    for (let known = this.chains[cell]; known !== undefined; known = known.next) {
      if (known.slot !== slot || known.identity !== identity) continue;
      known.uses++;
      return;
    }
    if (this.votes[cell] === 0) this.holders[cell] = hash;
    const uses = (this.votes[cell] as number) + (this.holders[cell] === hash ? 1 : -1);
    const admitted = this.holders[cell] === hash && uses >= this.admission;
    this.votes[cell] = admitted ? 0 : uses;
    if (!admitted) return;
    const kept = detached(name);
    this.link({ name: kept, identity: identityOf(kept), slot, uses, cell, next: undefined });
    if (this.counted.length > MOST_NAMES) this.dropColderHalf();
  }

  top(count: number): HotName[] {
    return this.counted.sort((a, b) => b.uses - a.uses).slice(0, count);
  }

  private link(entry: Counted): void {
    entry.next = this.chains[entry.cell];
    this.chains[entry.cell] = entry;
    this.counted.push(entry);
  }

  private dropColderHalf(): void {
    const warmer = this.top(MOST_NAMES / 2) as Counted[];
    this.admission = (warmer.at(-1) as Counted).uses + 1;
    this.counted = [];
    this.chains.fill(undefined);
    for (const entry of warmer) this.link(entry);
  }
}
