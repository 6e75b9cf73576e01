/** Commands that wait on the server. Each has a pooled connection to itself. */
import { Call, type Detour, promiseOf } from '../cluster/call.js';
import { clientClosed } from '../cluster/router.js';
import { viewOf } from '../cluster/settings.js';
import type { CommandInfo } from '../metadata/command-info.js';
import { OPTION_GRAMMARS } from '../metadata/key-positions.js';
import { lookupCommand } from '../metadata/lookup.js';
import { wordOf } from '../metadata/word.js';
import type { Wire } from '../resp/encoder.js';
import { NEVER, now } from '../transport/clock.js';
import type { Engine } from './engine.js';
import { Lease } from './lease.js';
import { expiriesOf } from './lifetimes.js';

const XREVRANGE = lookupCommand('XREVRANGE') as CommandInfo;
const PEXPIRE = lookupCommand('PEXPIRE') as CommandInfo;
/** An attempt that lasted this long did reach its node, so the wait for a node starts afresh after it. */
const SETTLED_IN = 100;
/** Redis 7.0 can round a shorter limit down to 0, which means for ever. */
const SHORTEST_WAIT = 2;

/** Where a command's time limit is, and how many milliseconds its unit has. */
interface Blocking {
  readonly position: number;
  readonly unit: number;
}

/** Undefined if the command, as it is given, does not block. */
export function blockingOf({ info: { name }, argv }: Call): Blocking | undefined {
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

/** On a second attempt `$` would skip what was added since the first, so the ids that it stands for replace it in `argv`. */
function noteStreamEnds(lease: Lease, whole: Call, argv: Wire[]): void {
  const keys = whole.keys();
  for (const [index, key] of keys.entries()) {
    const position = argv.length - keys.length + index;
    if (String(argv[position]) !== '$') continue;
    const last = new Call(['XREVRANGE', key, '+', '-', 'COUNT', '1'], XREVRANGE, whole.slot, whole.view, undefined);
    last.form = 'text';
    lease.run<[id: string][]>(last).then(
      (entries) => {
        argv[position] = entries[0]?.[0] ?? '0-0';
      },
      () => {},
    );
  }
}

/** Replicas get the ordinary deadline, counted from the reply, however long the command itself could wait. */
function confirm(lease: Lease, whole: Call): Promise<unknown> {
  const call = new Call(whole.argv, whole.info, whole.slot, whole.view, undefined);
  const confirmed = promiseOf(call);
  call.deadline = now() + whole.timeout;
  lease.lane.confirm(call, undefined);
  return confirmed;
}

export async function runBlocking(engine: Engine, whole: Call, { position, unit }: Blocking): Promise<unknown> {
  const { router } = engine;
  const { timeout } = whole;
  const given = Number(String(whole.argv[position])) * unit;
  const wait = given === 0 ? NEVER : given > 0 ? Math.ceil(given) : 0;
  const issued = now();
  const waitEnd = issued + wait;
  let nodeBy = issued + timeout;
  let detour: Detour | undefined;
  const resumed = [...whole.argv];
  for (;;) {
    const lease = await Lease.take(router, whole, detour, nodeBy, waitEnd + timeout);
    const started = now();
    if (engine.closing && wait === NEVER && started - issued >= SETTLED_IN) {
      // `close()` would cut it off at once, and lose what it had popped.
      lease.release();
      throw clientClosed();
    }
    const left = Math.max(SHORTEST_WAIT, waitEnd - started);
    const argv = [...resumed];
    const late = detour !== undefined || started - issued >= SETTLED_IN;
    if (late && wait > 0 && wait !== NEVER) argv[position] = `${left / unit}`;
    const view = viewOf(whole.view, { timeout: timeout + wait, replicas: 0 });
    const call = new Call(argv, whole.info, whole.slot, view, undefined);
    call.form = whole.form;
    if (late) call.deadline = waitEnd + timeout;
    if (whole.info.name === 'xread') noteStreamEnds(lease, whole, resumed);
    try {
      const reply = await lease.run(call);
      if (reply !== null && !whole.reads && whole.view.replicas > 0) await confirm(lease, whole);
      // What was popped is the caller's whatever becomes of the destination's lifetime.
      for (const expiry of reply === null ? [] : expiriesOf(whole)) {
        await router.run(new Call(expiry, PEXPIRE, whole.slot, whole.view, undefined)).catch(() => {});
      }
      return reply;
    } catch (error) {
      detour = lease.next;
      if (detour === undefined) throw error;
      if (engine.closing && detour.cause?.code === 'CLIENT_CLOSED') throw clientClosed();
      if (lease.lane.opened && now() - started >= SETTLED_IN) nodeBy = Math.min(now(), waitEnd) + timeout;
    } finally {
      lease.release();
    }
  }
}
