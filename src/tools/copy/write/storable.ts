/** What a target must be able to do to hold a value. A dry run asks the same. */
import { knows } from '../abilities.js';
import type { Side } from '../side.js';
import type { Page } from '../value/page.js';
import { readStreamState, type StreamState } from '../value/stream-state.js';
import type { KeyValue } from '../value/value.js';

/** The target has no way to hold a value. The message says why. */
export class Unstorable extends Error {}

const LACKS = {
  HPEXPIREAT: 'Hash fields that expire need Redis 7.4 or Valkey 9.',
  XCFGSET: 'A stream with settings from XCFGSET needs a target that has that command.',
  XIDMPRECORD: "A stream's IDMP ids need a target that has XIDMPRECORD. They expire once its producers have stopped.",
  XNACK: 'Entries that XNACK released need Redis 8.8. Claim or acknowledge them first.',
  VADD: 'Vector sets need Redis 8.',
  ARMSET: 'Arrays need Redis 8.8.',
} as const;

async function need(target: Side, command: keyof typeof LACKS): Promise<void> {
  if (!(await knows(target, command))) throw new Unstorable(LACKS[command]);
}

/** The value's pages, up to the first that the target can't hold. */
export async function* storablePages(target: Side, value: KeyValue): AsyncGenerator<Page> {
  for await (const page of value.pages()) {
    if (page.type === 'hash' && page.expiries?.some((at) => at >= 0)) await need(target, 'HPEXPIREAT');
    if (page.type === 'array') await need(target, 'ARMSET');
    if (page.type === 'opaque' && (await value.type()) === 'vectorset') await need(target, 'VADD');
    if ('pending' in page && page.pending.some(({ deliveredAt }) => deliveredAt === undefined))
      await need(target, 'XNACK');
    yield page;
  }
}

/** The stream's state, without settings that nobody chose and that the target has no place for. */
export async function storableState(target: Side, stream: KeyValue): Promise<StreamState> {
  const state = await readStreamState(stream);
  if (state.unreadable !== undefined) throw new Unstorable(state.unreadable);
  if (state.released.size > 0) await need(target, 'XNACK');
  if (state.adds.length > 0) await need(target, 'XIDMPRECORD');
  if (state.settings?.chosen) await need(target, 'XCFGSET');
  return (await knows(target, 'XCFGSET')) ? state : { ...state, settings: undefined };
}
