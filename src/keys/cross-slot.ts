import { CrossSlotError } from '../errors.js';
import { displayKey } from './display.js';
import { slotOfName } from './slot.js';

const MOST_NAMED = 4;
const PART = /[^:./|_{}-]+/g;

function listOf(items: readonly string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}

/** The keys as they would be with one tag: around an id that they all have, or else after them. */
function withSharedTag(names: readonly string[]): string[] {
  const bare = names.map((name) => name.replace(/[{}]/g, ''));
  const [first = [], ...others] = bare.map((name): string[] => name.match(PART) ?? []);
  // A first part names the family, and a tag on that would put all of the family in one slot.
  const shared = first.filter(
    (part, at) => (at > 0 || /\d/.test(part)) && others.every((parts) => parts.includes(part)),
  );
  const id = shared.find((part) => /\d/.test(part)) ?? shared.at(-1);
  if (id === undefined) return bare.map((name) => `${name}:{<owner>}`);
  return bare.map((name) => {
    const at = [...name.matchAll(PART)].find((match) => match[0] === id)?.index ?? 0;
    return `${name.slice(0, at)}{${id}}${name.slice(at + id.length)}`;
  });
}

/** `what` needs one slot, and `keys` are in several. */
export function crossSlotError(what: string, keys: readonly (string | Buffer)[]): CrossSlotError {
  const slots = keys.map(slotOfName);
  const bySlot = new Map<number, string>();
  for (let i = 0; i < keys.length && bySlot.size < MOST_NAMED; i++) {
    if (!bySlot.has(slots[i] as number)) bySlot.set(slots[i] as number, displayKey(keys[i] as string | Buffer));
  }
  const named = listOf([...bySlot].map(([slot, name]) => `${name} (slot ${slot})`));
  const among = keys.length > bySlot.size ? `, of its ${keys.length} keys,` : '';
  const message =
    `${what} needs one slot, but${among} ${named} are in different ones.\n` +
    `Give them the same hash tag, such as ${listOf(withSharedTag([...bySlot.values()]))}, or split the work with defineSaga().`;
  return new CrossSlotError(message, keys, slots);
}
