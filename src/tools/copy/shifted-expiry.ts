/** MIGRATE sends the time that a key has left, so a slot's move shifts each expiry time by as long as the key took. */
import type { CopiedKeys } from './state/copied-keys.js';
import { type Integer, integerOf } from './value/page.js';
import type { KeyValue } from './value/value.js';

const LARGEST_SHIFT = 1000;

/** Whether two values differ in nothing but such a shift. */
export async function isShifted(a: KeyValue, b: KeyValue): Promise<boolean> {
  if (a.expiresAt < 0 || b.expiresAt < 0 || a.expiresAt === b.expiresAt) return false;
  if (Math.abs(Number(BigInt(a.expiresAt) - BigInt(b.expiresAt))) > LARGEST_SHIFT) return false;
  const [ofA, ofB] = await Promise.all([a.digest(), b.digest()]);
  const now = Date.now();
  return ofA.finish(a.expiresAt, now)[0] === ofB.finish(a.expiresAt, now)[0];
}

/** If a target key is as the copy wrote it but for such a shift, `copiedKeys` takes it for the copy's own as it is now. */
export async function adoptShifted(copiedKeys: CopiedKeys, id: number, held: KeyValue): Promise<void> {
  if (held.expiresAt < 0 || !copiedKeys.wrote(id)) return;
  const digest = await held.digest();
  const shiftedBy = (by: number): Integer => integerOf(BigInt(held.expiresAt) + BigInt(by));
  for (let shift = 0; shift <= LARGEST_SHIFT; shift++) {
    if (![-shift, shift].some((by) => copiedKeys.owns(id, digest.fingerprint(shiftedBy(by))))) continue;
    if (shift > 0)
      for (const fingerprint of digest.finish(held.expiresAt, Date.now())) copiedKeys.intend(id, fingerprint);
    return;
  }
}
