/** How many names a scan remembers. Past that a name may come twice, but none is missed. */
export const MOST_REMEMBERED = 2_000_000;

/** Removes repeats from a scan, in bounded memory. */
export class Seen {
  private readonly texts = new Set<string>();
  private readonly bytes = new Set<string>();

  isNew(name: string | Buffer): boolean {
    const text = typeof name === 'string';
    const names = text ? this.texts : this.bytes;
    const id = text ? name : name.toString('latin1');
    if (this.texts.size + this.bytes.size >= MOST_REMEMBERED) return !names.has(id);
    const before = names.size;
    return names.add(id).size > before;
  }
}
