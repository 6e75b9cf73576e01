import type { LocalNode } from './node.js';

const KEYS_PER_STEP = 100;
const MIGRATE_TIMEOUT = 10_000;

/** A slot on its way from one primary to another. */
export interface SlotMove {
  readonly source: LocalNode;
  readonly target: LocalNode;
  /** Carries these keys over, or all of the slot's, and leaves the slot open. */
  migrate(keys?: readonly (string | Buffer)[]): Promise<void>;
  /** Carries the rest over and hands the slot to the target. Resolves when all running nodes know. */
  finish(): Promise<void>;
}

export async function openMove(
  slot: number,
  source: LocalNode,
  target: LocalNode,
  password: string | undefined,
  agreed: () => Promise<void>,
): Promise<SlotMove> {
  await target.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', source.id);
  await source.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', target.id);

  const auth = password ? ['AUTH', password] : [];
  const carry = (keys: readonly (string | Buffer)[]): Promise<unknown> =>
    source.call('MIGRATE', target.host, target.port, '', 0, MIGRATE_TIMEOUT, 'REPLACE', ...auth, 'KEYS', ...keys);

  async function migrate(keys?: readonly (string | Buffer)[]): Promise<void> {
    for (let at = 0; ; at += KEYS_PER_STEP) {
      const step = keys?.slice(at, at + KEYS_PER_STEP) ?? (await source.keysInSlot(slot, KEYS_PER_STEP));
      if (step.length === 0) return;
      await carry(step);
    }
  }

  async function finish(): Promise<void> {
    await migrate();
    for (const node of [target, source]) await node.call('CLUSTER', 'SETSLOT', slot, 'NODE', target.id);
    await agreed();
  }

  return { source, target, migrate, finish };
}
