import { type Events, withUnmasked } from '../base/diagnostics.js';
import { maskedKey } from '../base/secret-ids.js';
import { type Call, LARGE_BYTES } from './call.js';

const MOST_REMEMBERED = 4096;

/** The keys whose values were large when last seen, so that reads of them stay out of the way of small calls. */
export class LargeKeys {
  private readonly names = new Set<string>();

  constructor(private readonly events: Events) {}

  get isEmpty(): boolean {
    return this.names.size === 0;
  }

  has(call: Call): boolean {
    return !this.isEmpty && this.names.has(nameOf(call) ?? '');
  }

  note(call: Call, direction: 'read' | 'write', bytes: number): void {
    const key = nameOf(call);
    if (key !== undefined) this.names.delete(key);
    if (bytes <= LARGE_BYTES) return;
    if (key !== undefined) this.names.add(key);
    if (this.names.size > MOST_REMEMBERED) this.names.delete(this.names.values().next().value as string);
    if (!this.events.wanted('slotwise:large')) return;
    const first = call.firstKey();
    const event = { direction, command: call.name, key: first === undefined ? undefined : maskedKey(first), bytes };
    this.events.publishShared('slotwise:large', withUnmasked(event, key));
  }
}

function nameOf(call: Call): string | undefined {
  return call.firstKey()?.toString();
}
