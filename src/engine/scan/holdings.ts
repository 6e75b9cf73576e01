import type { Node } from '../../cluster/node.js';
import type { SlotMap } from '../../cluster/slot-map.js';
import { SLOT_COUNT } from '../../protocol/keys/slot.js';

/** What a node says in CLUSTER NODES: of its own slots, above all. */
export class Holdings {
  /** Rises when the node takes over a slot. */
  readonly epoch: string;
  /** Equal for two readings if the node's slots are in the same state. */
  readonly summary: string;
  readonly isPrimary: boolean;
  private readonly fields: string[];

  constructor(private readonly text: string) {
    const [, , flags = '', , , , epoch = '', , ...slots] = (/^.* myself\b.*$/m.exec(text)?.[0] ?? '').trim().split(' ');
    this.epoch = epoch;
    this.isPrimary = flags.includes('master');
    this.fields = this.isPrimary ? slots : [];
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

  /** The primaries that it knows, and whether each has slots. One without that seems to be down is left out. */
  primaries(): { id: string; serves: boolean }[] {
    return this.text.split('\n').flatMap((line) => {
      const [id = '', , flags = '', , , , , , first = ''] = line.trim().split(' ');
      const serves = /^\d/.test(first);
      return flags.includes('master') && (serves || !/fail|handshake|noaddr/.test(flags)) ? [{ id, serves }] : [];
    });
  }

  /** The node with an id, also if the map doesn't list it. */
  nodeOf(id: string, map: SlotMap): Node | undefined {
    const known = [...map.nodes.values()].find((node) => node.endpoint.id === id);
    const [, host, port] = new RegExp(`^${id} (\\S+):(\\d+)@`, 'm').exec(this.text) ?? [];
    return known ?? (host === undefined ? undefined : map.nodeAt({ host, port: Number(port) }));
  }
}
