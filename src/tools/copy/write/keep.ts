import type { Context } from '../context.js';
import { lasts } from '../differences.js';
import { Mark } from '../state/copied-keys.js';
import { SAVES_UNDO } from '../state/notes.js';
import type { KeyValue } from '../value/value.js';

function needsUndo({ copiedKeys }: Context, id: number): boolean {
  return copiedKeys.notes.get(SAVES_UNDO) === true && !copiedKeys.has(id, Mark.written);
}

/** Comes before any change to a key of the target, since `held` may be the only copy. */
export async function keep(context: Context, id: number, held: KeyValue, change: 'write' | 'delete'): Promise<void> {
  const { source, target, copiedKeys, deletedKeys, undoFile } = context;
  if (!lasts(held.expiresAt)) return;
  source.checkEvictions();
  const toPutBack = change === 'delete' && copiedKeys.has(id, Mark.toSave);
  const toUndo = needsUndo(context, id);
  const payload = toPutBack || toUndo ? await held.dump() : null;
  if (payload === null) return;
  const key = [held.key, held.expiresAt, payload, held.size] as const;
  if (toUndo) await undoFile.addKey(key, target.deployment.database);
  if (toPutBack) await deletedKeys.add(key);
}

/** The same for a function library. */
export async function keepLibrary(context: Context, id: number, code: Buffer | undefined): Promise<void> {
  const { undoFile, target } = context;
  if (code !== undefined && needsUndo(context, id))
    await undoFile.add(['FUNCTION', 'LOAD', 'REPLACE', code], target.deployment.database);
}
