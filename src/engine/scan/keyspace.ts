/**
 * A scan of the whole cluster. A pass over a node sees every key of the slots that the node held, whole, at each of
 * its pages: a cursor covers a range of hashes, so what a slot does between two pages doesn't matter. Those slots are
 * done. The others are gone over again, wherever they are by then.
 */

import { ConnectionError, TimeoutError } from '../../base/errors.js';
import { groupBy } from '../../base/maps.js';
import { ownCall } from '../../cluster/call.js';
import type { Node } from '../../cluster/cluster.js';
import { type View, viewOf } from '../../cluster/settings.js';
import { globMatcher, slotOfGlob } from '../../protocol/keys/glob.js';
import { SLOT_COUNT, slotOfName } from '../../protocol/keys/slot.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { now } from '../../transport/clock.js';
import { runIdOf } from '../../transport/dial.js';
import { setImmediate } from '../../transport/timers.js';
import { wiresOf } from '../arguments.js';
import type { Core } from '../core.js';
import { merged } from './merged.js';
import { type Name, Seen } from './seen.js';
import { isPassing, SlotReader } from './slot-reader.js';

export interface KeyspaceQuery {
  readonly glob: Wire | undefined;
  readonly type: string | undefined;
  readonly count: number;
}

/** How long a scan goes on without finishing a slot, as while a shard has no primary. */
const PATIENCE = 30_000;
const PAUSE = 100;
const MOST_NODES_AT_ONCE = 32;
/** Up to this many slots of a node are listed one by one; more are worth another pass. */
const MOST_LISTED = 64;

export class KeyspaceScan {
  /** 1 for each slot that has been read whole. */
  private readonly done = new Uint8Array(SLOT_COUNT);
  /** Slots that a pass found half moved. Another pass would be no use. */
  private readonly halfMoved = new Set<number>();
  private readonly view: View;
  private readonly reader: SlotReader;
  /** The options of each SCAN. */
  private readonly options: Wire[];
  private trouble: Error | undefined;

  constructor(
    private readonly core: Core,
    view: View,
    private readonly query: KeyspaceQuery,
  ) {
    this.view = viewOf(view, { readFrom: 'primary', replicas: 0 });
    this.reader = new SlotReader(core, this.view);
    const { glob, type, count } = query;
    const filters = [...(glob === undefined ? [] : ['MATCH', glob]), ...(type === undefined ? [] : ['TYPE', type])];
    this.options = wiresOf(['SCAN', '0', 'COUNT', count, ...filters]).slice(2);
    const only = glob === undefined ? undefined : slotOfGlob(glob);
    if (only !== undefined) this.done.fill(1)[only] = 0;
  }

  async *pages(): AsyncGenerator<Name[]> {
    const { cluster } = this.core;
    const seen = new Seen();
    let stuckSince: number | undefined;
    for (let first = true, left = this.left(); ; first = false) {
      const before = left.length;
      for await (const page of merged(this.plan(left, first), MOST_NODES_AT_ONCE)) {
        // The next page has been asked for. Once that is written, the server works while this one is dealt with.
        await new Promise((resolve) => setImmediate(resolve));
        yield seen.fresh(page);
      }
      left = this.left();
      if (left.length === 0) return;
      stuckSince = left.length < before ? undefined : (stuckSince ?? now());
      if (stuckSince !== undefined && now() - stuckSince > PATIENCE) {
        const reason = this.trouble?.message ?? 'No node serves them.';
        const message = `The scan could not read ${left.length} slots for ${PATIENCE / 1000} s, so it is incomplete. ${reason}`;
        throw new TimeoutError(message, 'not-run', 'TIMEOUT', { cause: this.trouble });
      }
      if (stuckSince !== undefined) await cluster.pauses.jittered(PAUSE);
      await cluster.refresher.now();
    }
  }

  private left(): number[] {
    const slots: number[] = [];
    for (let slot = 0; slot < SLOT_COUNT; slot++) if (this.done[slot] === 0) slots.push(slot);
    return slots;
  }

  private plan(left: number[], first: boolean): AsyncGenerator<Name[]>[] {
    const slotsOf = groupBy(left, (slot) => this.core.cluster.map.ownerOf(slot));
    return [...slotsOf].map(([node, slots]) => {
      const few = slots.length <= MOST_LISTED || slots.every((slot) => this.halfMoved.has(slot));
      return this.tolerating(!first && few && this.clustered ? this.list(node, slots) : this.pass(node, slots, first));
    });
  }

  private get clustered(): boolean {
    return this.core.cluster.map.layout.mode === 'cluster';
  }

  /** A node that fails leaves its slots for the next round. */
  private async *tolerating(pages: AsyncGenerator<Name[]>): AsyncGenerator<Name[]> {
    try {
      yield* pages;
    } catch (error) {
      if (this.core.shutdown.closing || !isPassing(error)) throw error;
      this.trouble = error as Error;
    }
  }

  private async *pass(node: Node, slots: number[], first: boolean): AsyncGenerator<Name[]> {
    const process = new ServerProcess(node, this.reader);
    let held = slots;
    let summary: string | undefined;
    let cursor = '0';
    do {
      const page = ['SCAN', cursor, ...this.options];
      const [[[next, keys]], readings] = await process.run(() =>
        this.reader.witnessed<[[string, Name[]]]>(node, [page]),
      );
      for (const holdings of readings) {
        if (holdings.summary === summary) continue;
        const owns = holdings.owns();
        const migrating = holdings.migrating();
        for (const slot of migrating.keys()) this.halfMoved.add(slot);
        held = held.filter((slot) => owns(slot) && !migrating.has(slot));
        summary = holdings.summary;
      }
      if (held.length === 0 || (!this.clustered && this.core.cluster.map.ownerOf(0) !== node)) return;
      yield first ? keys : keys.filter((key) => this.done[slotOfName(key)] === 0);
      cursor = next;
    } while (cursor !== '0');
    for (const slot of held) this.done[slot] = 1;
  }

  /** Reads slots in one step each, which a slot that keeps moving can't disturb. */
  private async *list(source: Node, slots: number[]): AsyncGenerator<Name[]> {
    for (const slot of slots) {
      const keys = await this.reader.keysOf(source, slot);
      if (keys === undefined) continue;
      yield await this.matching(keys, slot);
      this.done[slot] = 1;
    }
  }

  private async matching(keys: Name[], slot: number): Promise<Name[]> {
    const { glob, type } = this.query;
    const named = glob === undefined ? keys : keys.filter(globMatcher(glob));
    if (type === undefined) return named;
    const types = await Promise.all(
      named.map((key) => this.core.cluster.run<string>(ownCall(['TYPE', key], { slot, view: this.view }, true))),
    );
    return named.filter((_, i) => types[i]?.toLowerCase() === type.toLowerCase());
  }
}

/** A cursor means something only to the process that gave it. After a lost connection, this checks that it is the same. */
class ServerProcess {
  /** The last connection that is known to lead to it. */
  private checked: object | undefined;
  private id: Promise<string | undefined> | undefined;

  constructor(
    private readonly node: Node,
    private readonly reader: SlotReader,
  ) {}

  async run<T>(step: () => Promise<T>, tries = 3): Promise<T> {
    const lane = this.node.lane('main', this.reader.view.dialect);
    const id = lane === this.checked ? undefined : runIdOf((argv) => this.reader.ask(this.node, argv));
    const first = this.checked === undefined;
    if (first) [this.checked, this.id] = [lane, id];
    let result: T;
    try {
      result = await step();
    } catch (error) {
      if (first || tries === 1 || !(error instanceof ConnectionError)) throw error;
      return this.run(step, tries - 1);
    }
    if (lane !== this.checked && ((await id) === undefined || (await id) !== (await this.id))) {
      throw new ConnectionError(`${this.node.address} may have restarted during the scan.`, 'CONNECTION_LOST');
    }
    this.checked = lane;
    return result;
  }
}
