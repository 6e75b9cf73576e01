import type { LocalNode } from './node.js';
import { askViews, mergeViews, ownerIn } from './view.js';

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

/** Moves the slots of one cluster. */
export class SlotMover {
  private steps: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly nodes: readonly LocalNode[],
    private readonly password: string | undefined,
    private readonly until: (goal: string, obstacle: () => Promise<string | undefined>) => Promise<void>,
  ) {}

  async begin(slot: number, source: LocalNode, target: LocalNode): Promise<SlotMove> {
    await target.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', source.id);
    await source.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', target.id);

    const auth = this.password ? ['AUTH', this.password] : [];
    const migrate = async (keys?: readonly (string | Buffer)[]): Promise<void> => {
      for (let at = 0; ; at += KEYS_PER_STEP) {
        const step = keys?.slice(at, at + KEYS_PER_STEP) ?? (await source.keysInSlot(slot, KEYS_PER_STEP));
        if (step.length === 0) return;
        const destination = [target.host, target.port, '', 0, MIGRATE_TIMEOUT, 'REPLACE', ...auth];
        await this.inTurn(() => source.call('MIGRATE', ...destination, 'KEYS', ...step));
      }
    };
    const finish = async (): Promise<void> => {
      await migrate();
      await this.inTurn(() => this.handOver(slot, source, target));
    };
    return { source, target, migrate, finish };
  }

  /**
   * One step at a time: MIGRATE blocks its node, so two nodes that migrate to each other would both wait,
   * and each hand-over raises an epoch that the next must know of.
   */
  private inTurn(step: () => Promise<unknown>): Promise<unknown> {
    const done = this.steps.then(step);
    this.steps = done.catch(() => {});
    return done;
  }

  private async handOver(slot: number, source: LocalNode, target: LocalNode): Promise<void> {
    // The target picks an epoch above only those that it knows of. If it misses the source's, the other nodes
    // reject its claim, it drops the slot's keys, and the slot is left with no owner.
    await this.until(`slot ${slot} to move`, async () => {
      const views = await askViews([source, target]);
      const heard = views.find(({ node }) => node === target)?.members.find(({ id }) => id === source.id);
      const actual = mergeViews(views).find(({ id }) => id === source.id);
      return heard?.epoch === actual?.epoch ? undefined : `${target.address} has not heard from ${source.address}.`;
    });
    for (const node of [target, source]) await node.call('CLUSTER', 'SETSLOT', slot, 'NODE', target.id);
    await this.until(`slot ${slot} to move`, async () => {
      const behind = (await askViews(this.nodes)).find(({ members }) => ownerIn(members, slot)?.id !== target.id);
      return behind && `${behind.node.address} does not know the new owner.`;
    });
  }
}
