import type { Name } from '../../shared/deployment/walk.js';
import { HashIndex } from '../../shared/hash/hash-index.js';
import { hashOfKey } from '../../shared/hash/name.js';
import type { CopiedKeys } from '../state/copied-keys.js';

/** Names by their hashes, as a state file has them. */
export class NameSet {
  private readonly index = new HashIndex();

  get isEmpty(): boolean {
    return this.index.size === 0;
  }

  has(name: Name): boolean {
    if (this.isEmpty) return false;
    const { high, low } = hashOfKey(name);
    return this.index.find(high, low) >= 0;
  }

  /** Says whether the name is new. */
  add(name: Name): boolean {
    const { high, low } = hashOfKey(name);
    return this.index.size === this.index.add(high, low);
  }

  addFrom(copiedKeys: CopiedKeys, test: (id: number) => boolean): void {
    for (const [high, low] of copiedKeys.hashesOf(test)) this.index.add(high, low);
  }
}
