import { decodeJdkString } from '../../codecs/jdk.js';
import { slotOfName } from '../../keys/slot.js';
import { detached } from '../key-segments.js';
import type { KeyShape, KeyShapes } from '../key-shapes.js';
import type { RenamePlan } from '../plan/plan.js';

export type Name = string | Buffer;

/** A key that a command named. */
export interface UsedKey {
  /** As the plan's rules see it. */
  readonly name: Name;
  readonly shape: KeyShape;
  readonly newName: Name;
  /** That of the new name. */
  readonly slot: number;
  readonly slotBefore: number;
  readonly ambiguous: boolean;
}

export interface Naming {
  readonly plan: RenamePlan;
  /** JDK-serialized String keys become text before the plan applies. */
  readonly decodeJdk: boolean;
  readonly shapes: KeyShapes;
}

export function usedKey(sent: Name, { plan, decodeJdk, shapes }: Naming): UsedKey {
  const name = (decodeJdk && typeof sent !== 'string' && decodeJdkString(sent)) || sent;
  const renaming = plan.rename(name);
  const newName = typeof renaming === 'string' ? name : renaming.name;
  const slotBefore = slotOfName(sent);
  const slot = newName === sent ? slotBefore : slotOfName(newName);
  return { name, shape: shapes.of(name), newName, slot, slotBefore, ambiguous: renaming === 'ambiguous' };
}

export const HIDDEN = '(a value)';

/** Stands for a value that was passed where a key belongs, and so chooses a slot as a key would. */
export function hiddenKey(value: Name, { shapes }: Naming): UsedKey {
  const slot = slotOfName(value);
  return { name: HIDDEN, shape: shapes.of(HIDDEN), newName: HIDDEN, slot, slotBefore: slot, ambiguous: false };
}

/** A copy that can be kept without keeping its line. */
export function keptKey(key: UsedKey): UsedKey {
  const name = detached(key.name);
  return { ...key, name, newName: key.newName === key.name ? name : detached(key.newName) };
}

/** Text that is equal for equal names only. No UTF-8 decodes to half of a surrogate pair. */
export function identityOf(name: Name): string {
  return typeof name === 'string' ? name : `\ud800${name.toString('latin1')}`;
}

const ENOUGH_KEYS = 12;
const MOST_KEYS = 24;

/** The different keys of one operation. Of very many it keeps the first, and those that tell something new. */
export class KeySet {
  readonly keys: UsedKey[] = [];
  crossesSlots = false;
  crossedSlotsBefore = false;

  constructor(keys: Iterable<UsedKey> = []) {
    for (const key of keys) this.add(key);
  }

  add(key: UsedKey): void {
    const { keys } = this;
    const first = keys[0] ?? key;
    const firstElsewhere = !this.crossesSlots && key.slot !== first.slot;
    this.crossesSlots ||= firstElsewhere;
    this.crossedSlotsBefore ||= key.slotBefore !== first.slotBefore;
    if (!firstElsewhere) {
      if (keys.length >= MOST_KEYS) return;
      let alike = 0;
      for (const kept of keys) {
        if (kept.shape !== key.shape) continue;
        if (kept.slotBefore === key.slotBefore && identityOf(kept.name) === identityOf(key.name)) return;
        alike++;
      }
      if (keys.length >= ENOUGH_KEYS && alike > 1) return;
    }
    keys.push(key);
  }
}
