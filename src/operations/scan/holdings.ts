import { SLOT_COUNT } from '../../keys/slot.js';
import type { Address } from '../../transport/address.js';

/** What a node says of its own slots in CLUSTER NODES. */
export class Holdings {
  /** Rises when the node takes over a slot. */
  readonly epoch: string;
  /** Equal for two readings if the node's slots are in the same state. */
  readonly summary: string;
  private readonly fields: string[];

  constructor(private readonly text: string) {
    const [, , flags = '', , , , epoch = '', , ...slots] = (/^.* myself\b.*$/m.exec(text)?.[0] ?? '').trim().split(' ');
    this.epoch = epoch;
    this.fields = flags.includes('master') ? slots : [];
    this.summary = this.fields.join(' ');
  }

  /** A test for whether it owns a slot, moving or not. */
  owns(): (slot: number) => boolean {
    const owned = new Uint8Array(SLOT_COUNT);
    for (const field of this.fields) {
      const [from = Number.NaN, to = from] = field.split('-').map(Number);
      if (!Number.isNaN(from)) owned.fill(1, from, to + 1);
    }
    return (slot) => owned[slot] === 1;
  }

  /** The slots that are on their way out, with the id of the node that each goes to. */
  migrating(): Map<number, string> {
    return new Map([...this.summary.matchAll(/\[(\d+)->-(\w+)\]/g)].map(([, slot, id = '']) => [Number(slot), id]));
  }

  imports(slot: number): boolean {
    return this.summary.includes(`[${slot}-<-`);
  }

  addressOf(id: string): Address | undefined {
    const [, host, port] = new RegExp(`^${id} (\\S*):(\\d+)@`, 'm').exec(this.text) ?? [];
    return host === undefined ? undefined : { host, port: Number(port) };
  }
}
