/** Commands that wait on the server. Each has a pooled connection to itself. */

import { clientClosed, type SlotwiseError } from '../base/errors.js';
import { type Call, ownCall } from '../cluster/call.js';
import type { Carrier, Lease, RetryState } from '../cluster/cluster.js';
import { viewOf } from '../cluster/settings.js';
import { OPTION_GRAMMARS } from '../protocol/commands/key-positions.js';
import { lookupCommand } from '../protocol/commands/lookup.js';
import { wordOf } from '../protocol/commands/word.js';
import type { Wire } from '../protocol/resp/encoder.js';
import { isNil } from '../protocol/resp/frame.js';
import { NEVER, now } from '../transport/clock.js';
import { realTime } from '../transport/timers.js';
import type { Core } from './core.js';
import { popAtOnce } from './pop-at-once.js';

/** An attempt that lasted this long did reach its node, so the wait for a node starts afresh after it. */
const SETTLED_IN = 100;
/** Redis 7.0 can round a shorter limit down to 0, which means for ever. */
export const SHORTEST_WAIT = 2;
/** A dead link is as silent as a wait, so a long wait is made of several, each of which the server must answer. */
const LONGEST_WAIT = 2000;

/** Where a command's time limit is, and how many milliseconds its unit has. */
export interface Blocking {
  readonly position: number;
  readonly unit: number;
}

/** Undefined if the command, as it is given, does not block. */
export function blockingOf({ info: { name }, argv }: Pick<Call, 'info' | 'argv'>): Blocking | undefined {
  const options = OPTION_GRAMMARS.get(name);
  if (options !== undefined) {
    for (let at = 1; at < argv.length - 1; at += 1 + (options.operands.get(wordOf(argv[at])) ?? 0)) {
      if (wordOf(argv[at]) === 'block') return { position: at + 1, unit: 1 };
    }
    return undefined;
  }
  if (name.endsWith('mpop')) return { position: 1, unit: 1000 };
  // Where a module keeps the limit is not known, so its command has the ordinary deadline.
  return { position: lookupCommand(name) === undefined ? -1 : argv.length - 1, unit: 1000 };
}

/** In milliseconds. 0 for a limit that the server won't take, which is sent as it is, to get its complaint. */
export function waitOf({ argv }: Pick<Call, 'argv'>, { position, unit }: Blocking): number {
  const text = String(argv[position]);
  const given = /^\S+$/.test(text) ? Number(text) * unit : Number.NaN;
  return given === 0 ? NEVER : given > 0 && given < 2 ** 63 ? Math.ceil(given) : 0;
}

/**
 * Replaces each `$` of an XREAD in `argv` with the id that it stands for, read in the order of issue. Left as it is, it
 * would skip what is added before the command has a connection, and between two of its waits.
 */
function noteStreamEnds({ cluster }: Core, whole: Call, argv: Wire[]): Promise<unknown> | undefined {
  if (whole.info.name !== 'xread') return undefined;
  const keys = whole.keys();
  const where = { slot: whole.slot, view: viewOf(whole.view, { readFrom: 'primary' }) };
  const noting = keys.map(async (key, index) => {
    const position = argv.length - keys.length + index;
    if (String(argv[position]) !== '$') return;
    const last = ownCall(['XREVRANGE', key, '+', '-', 'COUNT', '1'], where);
    argv[position] = (await cluster.run<[id: string][]>(last))[0]?.[0] ?? '0-0';
  });
  return Promise.allSettled(noting);
}

/** One blocking command, from its first wait to its reply, over as many connections as that takes. */
export class BlockingRun {
  /** The connection of its last attempt. */
  lastCarrier: Carrier | undefined = undefined;
  /** In milliseconds. */
  private readonly wait: number;
  private readonly issued = now();
  private readonly waitEnd: number;
  /** What is sent, but for its time limit. */
  readonly argv: Wire[];

  constructor(
    private readonly core: Core,
    private readonly whole: Call,
    private readonly blocking: Blocking,
  ) {
    this.wait = waitOf(whole, blocking);
    this.waitEnd = this.issued + this.wait;
    this.argv = [...whole.argv];
  }

  async run(): Promise<unknown> {
    const { core, whole, waitEnd } = this;
    const { timeout } = whole;
    let nodeBy = this.issued + timeout;
    let retry: RetryState | undefined;
    const atOnce = this.wait > 0 && !whole.reads ? popAtOnce(core.cluster, whole, this.blocking.position) : undefined;
    const found = atOnce && (await atOnce);
    if (found !== undefined && found !== null) return found;
    for (;;) {
      const noting = noteStreamEnds(core, whole, this.argv);
      const lease = await core.cluster.lease(whole, nodeBy, waitEnd + timeout, retry);
      this.lastCarrier = lease.carrier;
      if (noting !== undefined) await noting;
      const started = now();
      const late = retry !== undefined || started - this.issued >= SETTLED_IN;
      try {
        // `close()` would end it at once.
        if (core.shutdown.closing && this.wait === NEVER && started - this.issued >= SETTLED_IN) throw clientClosed();
        const reply = await this.waitOn(lease, late);
        if (!isNil(reply) && !whole.reads && whole.view.replicas > 0) await lease.confirm(whole, reply);
        return reply;
      } catch (error) {
        retry = lease.next;
        if (retry === undefined || (error as SlotwiseError).outcome === 'unknown') throw error;
        if (core.shutdown.closing && retry.cause?.code === 'CLIENT_CLOSED') throw clientClosed();
        if (lease.carrier.opened && now() - started >= SETTLED_IN) nodeBy = Math.min(now(), waitEnd) + timeout;
      } finally {
        lease.release();
      }
    }
  }

  /** Waits until the command is answered or its time is up. `late` says that some of that time is gone. */
  private async waitOn(lease: Lease, late: boolean): Promise<unknown> {
    const { whole, wait, waitEnd, blocking } = this;
    const view = viewOf(whole.view, { timeout: whole.timeout + wait, replicas: 0 });
    const longest = whole.info.name === 'xread' && this.argv.map(String).includes('$') ? NEVER : LONGEST_WAIT;
    for (let left = late ? waitEnd - now() : wait, first = !late; ; left = waitEnd - now(), first = false) {
      const part = Math.min(longest, Math.max(SHORTEST_WAIT, left));
      const argv = [...this.argv];
      if (wait > 0 && part !== wait) argv[blocking.position] = `${part / blocking.unit}`;
      const sent = realTime();
      const deadline = first ? 0 : waitEnd + whole.timeout;
      const reply = await lease.block(whole, argv, view, blocking.position < 0 ? NEVER : part, deadline);
      // A wait that ends early was ended by somebody's CLIENT UNBLOCK.
      if (!isNil(reply) || part >= left || realTime() - sent < part / 2) return reply;
    }
  }
}
