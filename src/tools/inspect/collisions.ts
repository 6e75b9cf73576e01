import { Examples } from '../shared/examples.js';
import { HashIndex, widened } from '../shared/hash/hash-index.js';
import { hashOfKey, originOf } from '../shared/hash/name.js';

/** At about 24 bytes each. Later names are still compared with these. */
const MOST_NAMES = 2_000_000;

/** Finds keys whose new name is another key's too. */
export class Collisions {
  readonly found = new Examples();
  private readonly names = new HashIndex();
  /** A hash of the key that got each name first, since a walk can meet one key twice. */
  private origins = new Int32Array(32);

  add(key: string | Buffer, newName: string | Buffer): void {
    const { names } = this;
    const origin = originOf(key);
    const { high, low } = hashOfKey(newName);
    const id = names.size < MOST_NAMES ? names.add(high, low) : names.find(high, low);
    if (id < 0) return;
    if (id === this.origins.length) this.origins = widened(this.origins, 2 * id);
    this.origins[id] ||= origin;
    if (this.origins[id] !== origin) this.found.add(newName);
  }
}
