import { crc32, deflateSync } from 'node:zlib';
import { SLOT_COUNT } from '../../protocol/keys/slot.js';
import { html, type Markup } from '../shared/html/markup.js';
import { formatBytes, formatCount } from '../shared/units.js';
import type { Balance, Load } from './result.js';

const COLUMNS = 256;
const ROWS = SLOT_COUNT / COLUMNS;
const MARKED = 3;
/** A slot is marked if it has this many times the usual load, and this share of everything. */
const MARK_FROM = { times: 16, share: 0.02 };

/** The colour of a slot with up to so many times the load of the usual one. */
export const SHADES = [
  { upTo: 0, label: 'empty', colour: 'f1f4f8' },
  { upTo: 0.5, label: '≤ ½×', colour: 'd3e3f3' },
  { upTo: 2, label: 'usual', colour: 'a9c9e8' },
  { upTo: 4, label: '≤ 4×', colour: '6199cf' },
  { upTo: 16, label: '≤ 16×', colour: 'f2b134' },
  { upTo: 64, label: '≤ 64×', colour: 'e2622b' },
  { upTo: Number.POSITIVE_INFINITY, label: 'more', colour: '99122b' },
];

function uint32(number: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(number);
  return bytes;
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([uint32(data.length), body, uint32(crc32(body))]);
}

/** A PNG with a pixel for each slot. Unlike a canvas, it shows in a mail preview that runs no script. */
function picture(amounts: readonly number[], usual: number): string {
  // Each row starts with a filter byte, which stays 0.
  const pixels = Buffer.alloc(SLOT_COUNT + ROWS);
  for (const [slot, amount] of amounts.entries()) {
    pixels[slot + Math.floor(slot / COLUMNS) + 1] = SHADES.findIndex(({ upTo }) => amount <= upTo * usual);
  }
  const eightBitPalette = Buffer.from([8, 3, 0, 0, 0]);
  return Buffer.concat([
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', Buffer.concat([uint32(COLUMNS), uint32(ROWS), eightBitPalette])),
    chunk('PLTE', Buffer.from(SHADES.map(({ colour }) => colour).join(''), 'hex')),
    chunk('IDAT', deflateSync(pixels)),
    chunk('IEND', Buffer.alloc(0)),
  ]).toString('base64');
}

/** The median of the slots that have keys, but no more than the mean of all, or a lone full slot would look usual. */
export function usualLoad(amounts: readonly number[], total: Load, measure: keyof Load): number {
  const used = amounts.filter((amount) => amount > 0).sort((a, b) => a - b);
  const oneKey = total[measure] / Math.max(1, total.keys);
  return Math.min(used[used.length >> 1] ?? 1, Math.max(total[measure] / SLOT_COUNT, oneKey, 1));
}

/** One pixel is easily missed, so the few slots that matter get a ring and a number. */
export function heatMap(balance: Balance, total: Load, measure: keyof Load, usual: number): Markup {
  const marked = balance.fullestSlots
    .filter((load) => load[measure] > Math.max(usual * MARK_FROM.times, total[measure] * MARK_FROM.share))
    .sort((a, b) => b[measure] - a[measure])
    .slice(0, MARKED);
  const rings = marked.map(({ slot }, index) => {
    const [x, y] = [(slot % COLUMNS) + 0.5, Math.floor(slot / COLUMNS) + 0.5];
    return html`<circle cx="${x}" cy="${y}" r="3"/><text x="${x + (x > COLUMNS - 12 ? -8 : 4.5)}" y="${y + 2}">${index + 1}</text>`;
  });
  const captions = marked.map((load) => {
    const tag = balance.largestTags.find((one) => one.slot === load.slot && one[measure] > load[measure] / 2);
    const amount = measure === 'bytes' ? formatBytes(load.bytes) : `${formatCount(load.keys)} keys`;
    return html`<li>Slot ${load.slot}: ${amount}${tag && html`, tag <code>{${tag.tag}}</code>`}</li>`;
  });
  return html`<div class="map">
<img alt="The ${measure === 'bytes' ? 'memory' : 'keys'} in each of the 16,384 slots" width="${COLUMNS}" height="${ROWS}" src="data:image/png;base64,${picture(balance.slots[measure], usual)}">
<svg viewBox="0 0 ${COLUMNS} ${ROWS}" aria-hidden="true">${rings}</svg></div>
${marked.length > 0 && html`<ol class="marked">${captions}</ol>`}`;
}
