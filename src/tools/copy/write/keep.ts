import type { Context } from '../context.js';
import { lasts } from '../differences.js';
import { Mark } from '../state/copied-keys.js';
import { SAVES_UNDO } from '../state/notes.js';
import type { KeyValue } from '../value/value.js';

/** Comes before any change to a key of the target, since `held` may be the only copy. */
export async function keep(context: Context, id: number, held: KeyValue, change: 'write' | 'delete'): Promise<void> {
  const { source, target, copiedKeys, deletedKeys, undoFile } = context;
  if (!lasts(held.expiresAt)) return;
  source.checkEvictions();
  const toPutBack = change === 'delete' && copiedKeys.has(id, Mark.toSave);
  const toUndo = copiedKeys.notes.get(SAVES_UNDO) && !copiedKeys.has(id, Mark.written);
  const payload = toPutBack || toUndo ? await held.dump() : null;
  if (payload === null) return;
  const key = [held.key, held.expiresAt, payload, held.size] as const;
  if (toUndo) await undoFile.add(key, target.deployment.database);
  if (toPutBack) await deletedKeys.add(key);
}
