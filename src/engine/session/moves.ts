/**
 * Takes an element, or a whole key, from one slot to another, so that no pop gets it twice and it ends in exactly one key. In
 * between it is in a hidden key of the source's slot. A ticket in the destination's slot lets it be added only once, so any
 * instance may finish a move that it finds listed, even while the first is still at it.
 */
import { randomUUID } from 'node:crypto';
import { ownCall } from '../../cluster/call.js';
import { dialectOf, viewOf } from '../../cluster/settings.js';
import { MOVES_KEY } from '../../protocol/keys/reserved.js';
import { slotOfName } from '../../protocol/keys/slot.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { error } from '../../protocol/resp/replies.js';
import { bytesOf } from '../../protocol/resp/text.js';
import { now } from '../../transport/clock.js';
import {
  type Ask,
  askIfThere,
  clearSlots,
  indexIn,
  indexing,
  moveKeyIn,
  noteSlots,
  pairsIn,
  SHARED_SLOT,
  type StoredMove,
} from './hidden-keys.js';
import type { Host } from './host.js';
import { BEGIN, CALL_OFF, CLEAR, DROP_TICKET, ELEMENT, WHOLE_KEY } from './move-scripts.js';
import { failBeforeWriting, frameOfFailure, unsupported } from './refusal.js';
import { ask, unlessError } from './servers.js';
import type { Session } from './session.js';

const MOVING_COMMANDS = ['lmove', 'rpoplpush', 'smove', 'rename', 'renamenx'];
/** A move that has been listed for this long is finished by whoever sees it. */
const ABANDONED_AFTER = 1000;
const LOOK_EVERY = 500;
const MOST_ROUNDS = 5;
const PUT_BACK = { LPOP: 'LPUSH', RPOP: 'RPUSH', SREM: 'SADD', DUMP: 'RESTORE' };

/** It is stored as JSON, so the names are latin1. */
export interface Move {
  readonly from: string;
  readonly to: string;
  readonly take: keyof typeof PUT_BACK;
  readonly give: 'LPUSH' | 'RPUSH' | 'SADD' | 'RENAME' | 'RENAMENX';
}

/** The steps of one move. Each throws the `Frame` of an error. */
class Steps {
  private readonly lua: typeof ELEMENT;

  constructor(
    private readonly ask: Ask,
    private readonly id: string,
    private readonly move: Move,
  ) {
    this.lua = move.take === 'DUMP' ? WHOLE_KEY : ELEMENT;
  }

  /** Gives the element, nil if there is none, or undefined if it was too slow and has to start over. */
  async take(args: readonly Wire[]): Promise<Frame | undefined> {
    const { move, lua } = this;
    const started = now();
    const [, refusal] = await Promise.all([this.list('HSET', JSON.stringify(move)), this.noteSlots()])
      .then(() => Promise.all([this.script('from', BEGIN), this.script('to', lua.open, move.give)]))
      .catch(failBeforeWriting);
    // Another instance may have struck it off the list before those two keys were there.
    const isLate = now() - started >= ABANDONED_AFTER;
    const taken = isLate || refusal.text() !== '' ? undefined : await this.script('from', lua.take, move.take, ...args);
    if (taken !== undefined && taken.type !== ':' && !taken.isNil) return taken;
    await this.finish().catch(() => {});
    if (refusal.text() !== '') throw error(refusal.content());
    return taken?.isNil ? taken : undefined;
  }

  /** Gives the destination's error if it refused the element, which is then back in the source. */
  async give(element: Wire): Promise<Frame | undefined> {
    const refusal = await this.script('to', this.lua.give, this.move.give, element);
    const refused = refusal.text() !== '';
    if (refused) await this.script('from', this.lua.putBack, PUT_BACK[this.move.take]);
    // The element is in its place, and whoever sees the move listed does what is left.
    await (refused ? this.script('to', DROP_TICKET) : this.script('from', CLEAR))
      .then(() => this.list('HDEL'))
      .catch(() => {});
    return refused ? error(refusal.content()) : undefined;
  }

  /** From whichever step it has come to. */
  async finish(): Promise<void> {
    const element = await this.script('from', CALL_OFF);
    if (!element.isNil) return void (await this.give(element.content()));
    await this.script('to', DROP_TICKET);
    await this.list('HDEL');
  }

  noteSlots(): Promise<void> {
    return noteSlots(this.ask, [slotOfName(this.key('from')), slotOfName(this.key('to'))]);
  }

  private key(end: 'from' | 'to'): Buffer {
    return Buffer.from(this.move[end], 'latin1');
  }

  private async list(name: 'HSET' | 'HDEL', ...text: string[]): Promise<void> {
    unlessError(await this.ask([name, MOVES_KEY, this.id, ...text], SHARED_SLOT));
  }

  private async script(end: 'from' | 'to', text: string, ...args: Wire[]): Promise<Frame> {
    const key = this.key(end);
    const slot = slotOfName(key);
    // In a half-moved slot, a script waits for each key that it names.
    const keys = [moveKeyIn(slot, this.id), ...(text.includes('KEYS[2]') ? [key] : []), indexIn(slot)];
    const argv = ['EVAL', indexing(text), `${keys.length}`, ...keys, ...args, JSON.stringify(this.move)];
    return unlessError(await this.ask(argv, slot));
  }
}

/** The slots of moves that have failed here. They are noted again, since a failover may have lost the first note. */
const slotsToNote = new WeakMap<Host, Set<number>>();

/** Gives the element, or nil. `args` are for the script that takes it. */
export function moveBetween(
  session: Session,
  keys: readonly Wire[],
  how: Pick<Move, 'take' | 'give'>,
  ...args: Wire[]
): Promise<Frame> {
  const [from, to] = keys.map(bytesOf) as [string, string];
  return runMove(session, { from, to, ...how }, args).catch((failure: unknown) => {
    for (const key of keys) slotsToNote.get(session.host)?.add(slotOfName(key));
    throw failure;
  });
}

async function runMove(session: Session, move: Move, args: readonly Wire[]): Promise<Frame> {
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const steps = new Steps((argv, slot) => ask(session, argv, slot), randomUUID(), move);
    const element = await steps.take(args);
    if (element === undefined) continue;
    if (element.isNil) return element;
    const refusal = await steps.give(element.content()).catch(() => {
      throw error(
        'ERR [may have run] The data has left the source. A proxy finishes the move once the servers allow it.',
      );
    });
    return refusal ?? element;
  }
  throw unsupported('The servers were too slow for the steps of an emulated move.');
}

/** By id. */
const listedMoves = async (ask: Ask): Promise<Map<string, string>> =>
  pairsIn(await askIfThere(ask, 'HGETALL', MOVES_KEY));

async function finishAll(ask: Ask, moves: Iterable<StoredMove>): Promise<void> {
  const finishing = Array.from(moves, async ([id, text]) => {
    const steps = new Steps(ask, id, JSON.parse(text));
    // A server that is out of memory notes nothing, and may still let the move end.
    await steps.noteSlots().catch(() => {});
    await steps.finish();
  });
  await Promise.allSettled(finishing);
}

/** Puts the element of each move under way into one of its keys, where a scan finds it. `keys` leaves others' moves alone. */
export async function finishMoves(session: Session, keys?: readonly Wire[]): Promise<void> {
  const asking: Ask = (argv, slot) => ask(session, argv, slot);
  const concerns = ([, text]: StoredMove): boolean => {
    const { from, to } = JSON.parse(text) as Move;
    return keys?.map(bytesOf).some((name) => name === from || name === to) ?? true;
  };
  await finishAll(asking, [...(await listedMoves(asking))].filter(concerns));
}

/** Runs until the host is closed. An instance that emulates no move only sees to those that are listed at its start. */
export async function finishAbandonedMoves(host: Host): Promise<void> {
  const { cluster } = host.core;
  const view = viewOf(host.view, { dialect: dialectOf(3, 0, true) });
  const askAside: Ask = (argv, slot) =>
    cluster.run<Frame>(ownCall(argv, { slot, view }, undefined, 'frame')).catch(frameOfFailure);
  const emulates = MOVING_COMMANDS.some((name) => host.routing.emulated.has(name));
  const unnoted = new Set<number>();
  slotsToNote.set(host, unnoted);
  const noteAgain = (slot: number): Promise<unknown> => noteSlots(askAside, [slot]).then(() => unnoted.delete(slot));
  for (let seenAt = new Map<string, number>(); !cluster.pauses.ended; await cluster.pauses.jittered(LOOK_EVERY)) {
    if (host.gate !== 'open') continue;
    await Promise.allSettled(Array.from(unnoted, noteAgain));
    const [listed, indexed] = await Promise.all([listedMoves(askAside), clearSlots(askAside)]);
    const wasAsked = cluster.map.ownerOf(SHARED_SLOT).trouble === undefined;
    if (listed.size === 0 && indexed === undefined && !emulates && wasAsked) return;
    const moves = new Map([...(indexed ?? []), ...listed]);
    seenAt = new Map(Array.from(moves.keys(), (id) => [id, seenAt.get(id) ?? now()]));
    const abandoned = [...moves].filter(([id]) => now() - (seenAt.get(id) as number) >= ABANDONED_AFTER);
    await finishAll(askAside, abandoned);
  }
}
