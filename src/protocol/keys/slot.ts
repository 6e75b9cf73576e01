export const SLOT_COUNT = 16384;

const OPEN = 0x7b;
const CLOSE = 0x7d;

/** CRC16/XMODEM, a byte at a time. */
const CRC = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
  return crc;
});

function advance(crc: number, byte: number): number {
  return ((crc << 8) & 0xffff) ^ (CRC[(crc >> 8) ^ byte] as number);
}

/** The same for a byte that another follows. */
const CRC_AHEAD = CRC.map((crc) => advance(crc, 0));

/** Neither lookup waits for the other, so two bytes take the time of one. */
function advanceTwice(crc: number, first: number, second: number): number {
  return (CRC_AHEAD[(crc >> 8) ^ first] as number) ^ (CRC[(crc & 0xff) ^ second] as number);
}

/** The hash tag: what lies between the first `{` and the next `}`. Undefined if that is empty or not closed. */
export function tagOf(key: string): string | undefined;
export function tagOf(key: Uint8Array): Uint8Array | undefined;
export function tagOf(key: string | Uint8Array): string | Uint8Array | undefined;
export function tagOf(key: string | Uint8Array): string | Uint8Array | undefined {
  const text = typeof key === 'string';
  const open = text ? key.indexOf('{') : key.indexOf(OPEN);
  if (open < 0) return undefined;
  const close = text ? key.indexOf('}', open) : key.indexOf(CLOSE, open);
  if (close <= open + 1) return undefined;
  return text ? key.slice(open + 1, close) : key.subarray(open + 1, close);
}

/** The slot of a key's name, given as text (hashed as UTF-8) or as bytes. */
export function slotOfName(key: string | Uint8Array): number {
  return typeof key === 'string' ? hashText(key) : slotOfBytes(key, 0, key.length);
}

/** Every call comes through here, so it finds the tag and hashes it in one pass. It leaves all but ASCII to the bytes. */
function hashText(key: string): number {
  let whole = 0;
  let i = 0;
  for (; i + 1 < key.length; i += 2) {
    const first = key.charCodeAt(i);
    const second = key.charCodeAt(i + 1);
    if (first >= OPEN || second >= OPEN) break;
    whole = advanceTwice(whole, first, second);
  }
  let tag = 0;
  let open = -1;
  for (; i < key.length; i++) {
    const code = key.charCodeAt(i);
    if (code > 0x7f || (code === CLOSE && open === i - 1)) return hashBytes(Buffer.from(tagOf(key) ?? key));
    if (open < 0) open = code === OPEN ? i : -1;
    else if (code === CLOSE) return tag % SLOT_COUNT;
    else tag = advance(tag, code);
    whole = advance(whole, code);
  }
  return whole % SLOT_COUNT;
}

/** The slot of the name that is `bytes[from, to)`. */
export function slotOfBytes(bytes: Uint8Array, from: number, to: number): number {
  let crc = 0;
  let i = from;
  for (; i + 1 < to && bytes[i] !== OPEN && bytes[i + 1] !== OPEN; i += 2)
    crc = advanceTwice(crc, bytes[i] as number, bytes[i + 1] as number);
  for (; i < to; i++) {
    const byte = bytes[i] as number;
    if (byte !== OPEN) {
      crc = advance(crc, byte);
      continue;
    }
    let close = i + 1;
    while (close < to && bytes[close] !== CLOSE) close++;
    return close < to && close > i + 1 ? hashBytes(bytes, i + 1, close) : hashBytes(bytes, from, to);
  }
  return crc % SLOT_COUNT;
}

function hashBytes(bytes: Uint8Array, from = 0, to = bytes.length): number {
  let crc = 0;
  let i = from;
  for (; i + 1 < to; i += 2) crc = advanceTwice(crc, bytes[i] as number, bytes[i + 1] as number);
  return (i < to ? advance(crc, bytes[i] as number) : crc) % SLOT_COUNT;
}

/** The shard that holds a slot when the slots are dealt evenly over `shards`, as `redis-cli --cluster create` does. */
export function shardOfSlot(slot: number, shards: number): number {
  return Math.floor(((slot + 0.5) * shards) / SLOT_COUNT);
}

const tags = new Array<string | undefined>(SLOT_COUNT);
let tried = 0;

/** A short hash tag, without braces, that falls in the slot. Stored sagas are found by it, so it never changes. */
export function tagInSlot(slot: number): string {
  while (tags[slot] === undefined) {
    const tag = (tried++).toString(36);
    tags[slotOfName(tag)] ??= tag;
  }
  return tags[slot];
}
