/** A vector set's payload changes with each load, since the index is in it. So it is copied by that, but compared by this. */

import type { Name } from '../../shared/deployment/walk.js';
import { nodeKnows } from '../abilities.js';
import type { Argv, Side } from '../side.js';
import { itemOf, type Page } from './page.js';
import type { Pager } from './pager.js';

const SETTINGS = ['quant-type', 'hnsw-m', 'vector-dim', 'projection-input-dim'];
const MEMBER_PAGE = 200;

/** In the order of their bytes. Without VRANGE there is no way to ask for some of them. */
async function* readMembers(pager: Pager): AsyncGenerator<Buffer[]> {
  const { key } = pager;
  if (!(await nodeKnows(pager.node, 'VRANGE'))) {
    const count = await pager.call<number>(['VCARD', key]);
    yield (await pager.call<Buffer[]>(['VRANDMEMBER', key, count])).sort(Buffer.compare);
    return;
  }
  for (let from = Buffer.from('-'); ; ) {
    const range = (count: number): Argv => ['VRANGE', key, from, '+', Math.min(count, MEMBER_PAGE)];
    const [members] = await pager.read<Buffer[]>(range);
    if (members.length === 0) return;
    yield members;
    from = Buffer.concat([Buffer.from('('), members.at(-1) as Buffer]);
  }
}

export async function* readVectorSet(pager: Pager): AsyncGenerator<Page> {
  const commandsFor = (member: Buffer): Argv[] => [
    ['VEMB', pager.key, member, 'RAW'],
    ['VGETATTR', pager.key, member],
  ];
  for await (const members of readMembers(pager)) {
    for (let at = 0; at < members.length; ) {
      const [replies, count] = await pager.readAll((count) => members.slice(at, at + count).flatMap(commandsFor));
      const items = members.slice(at, at + count).map((member, index) => {
        const parts = [member, replies[2 * index], replies[2 * index + 1]].flat();
        return JSON.stringify(parts.map((part) => (Buffer.isBuffer(part) ? itemOf(part) : part)));
      });
      yield { type: 'opaque', items };
      at += count;
    }
  }
}

/** What was chosen when the set was made, as text to compare. */
export async function readVectorSettings(side: Side, key: Name): Promise<string> {
  const info = await side.call<Record<string, unknown> | null>(key, ['VINFO', key]);
  return SETTINGS.map((name) => String(info?.[name])).join();
}
