import { isDeepStrictEqual } from 'node:util';
import { ReplyError } from '../../../base/errors.js';
import { ErrorReply } from '../../../protocol/resp/reply.js';
import type { NodeClient } from '../../../transport/node-client.js';
import type { Name } from '../../shared/deployment/walk.js';
import type { Context } from '../context.js';
import type { Route } from '../mover.js';
import type { Argv, Side } from '../side.js';
import { Mark, secondsOf } from '../state/copied-keys.js';
import { bytesIn } from '../target.js';
import { Digest, type Fingerprint } from '../value/digest.js';
import { type Entries, PAGE_BYTES, piecesOf } from '../value/page.js';
import { Pager } from '../value/pager.js';
import { idAfter, idAt, ordinalOf, readEntries, readOutline } from '../value/read-stream.js';
import { readStreamState, type StreamState, statesAgree } from '../value/stream-state.js';
import { EntrySum, fingerprintOfStream, readSummary } from '../value/stream-summary.js';
import { changedMidway, KeyValue } from '../value/value.js';
import { keep } from '../write/keep.js';
import { forVersionOf } from '../write/older-streams.js';
import { addition } from '../write/rebuild-stream.js';
import { groupChanges, idsToClaim, type StreamFacts } from './stream-groups.js';

type Entry = Entries['entries'][number];
type Stream = StreamFacts & StreamState;

/** Of new entries in one transaction. */
const MOST = { bytes: 2 * PAGE_BYTES, entries: 20_000 };
/** Of entries that were deleted from the middle. */
const MOST_DELETED = 100_000;
/** A range that may hold more entries is read with care for their size. */
const FEW_ENTRIES = 16;
/** Each range that is searched for deleted entries is this many times as wide as the one before. */
const WIDENING = 16n;
const NO_ID = '0-0';

/** The target's stream is not an earlier form of the source's. */
class Unrelated extends Error {}

/** What would bring the target up to date, and what it would be then. */
interface Plan {
  readonly commands: Argv[];
  readonly entries: EntrySum;
  readonly fingerprint: Fingerprint;
  /** Of the target's stream as it is now. */
  readonly expiresAt: Stream['expiresAt'];
  /** Not all new entries are in it. */
  readonly isPartial: boolean;
  readonly agrees: boolean;
  /** Equal for two plans if nothing has changed in between. */
  readonly basis: unknown;
}

async function* entriesOf(
  side: Side,
  key: Name,
  from: string,
  to: string,
  most: number,
): AsyncGenerator<Entries['entries']> {
  const pager = new Pager(side, key, most > FEW_ENTRIES);
  try {
    for await (const { entries } of readEntries(pager, from, to)) yield entries;
  } finally {
    pager.close();
  }
}

async function readStream(side: Side, key: Name): Promise<Stream> {
  // What only DUMP tells can't be appended.
  const dump = (): never => {
    throw new Unrelated();
  };
  const state = await readStreamState({ side, key, size: 0, dump });
  return { ...(await readSummary(side, key)), ...state };
}

/**
 * Keeps a stream on the target equal to the source's by appending, trimming and deleting. An entry never changes, so
 * each is compared once, after it has arrived. Its writes go over the connection that tracks, which is not told of them.
 */
export class FollowedStream {
  /** Until it has been read, no change can have been missed. */
  length = Number.POSITIVE_INFINITY;
  hasGroups = true;
  /** Of the target's entries, and its fingerprint. Undefined until all entries have been compared. */
  private known: { entries: EntrySum; fingerprint: Fingerprint; comparedUpTo: string; length: number } | undefined;
  private isOwn = false;
  private lastBasis: unknown;

  constructor(
    private readonly context: Context,
    private readonly route: Route,
  ) {}

  async agrees(): Promise<boolean> {
    return (await this.plan())?.agrees ?? false;
  }

  /** `behind` if the source has gone on meanwhile. Undefined if the stream has to be built again, or is not the copy's. */
  async catchUp(): Promise<'agrees' | 'behind' | undefined> {
    let plan = await this.plan();
    for (let goesOn = true; goesOn && plan !== undefined && plan.commands.length > 0; plan = await this.plan()) {
      if (!this.isOwn || !(await this.write(plan))) return undefined;
      goesOn = plan.isPartial;
    }
    const isStuck = plan === undefined || isDeepStrictEqual(plan.basis, this.lastBasis);
    this.lastBasis = plan?.basis;
    return plan?.agrees ? 'agrees' : isStuck ? undefined : 'behind';
  }

  private async plan(): Promise<Plan | undefined> {
    try {
      return await this.readAndPlan();
    } catch (error) {
      if (error instanceof Unrelated || changedMidway(error)) return undefined;
      throw error;
    }
  }

  private async readAndPlan(): Promise<Plan> {
    const { context } = this;
    const { key, name, id } = this.route;
    if (this.known === undefined) await this.compareAll();
    const known = this.known as NonNullable<typeof this.known>;
    const [read, target] = await Promise.all([readStream(context.source, key), readStream(context.target, name)]);
    // Redis 6 keeps no counters.
    const source = target.counters === undefined ? { ...read, counters: undefined } : read;
    context.signal.throwIfAborted();
    if (source.expiresAt === -2 || ordinalOf(target.lastId) > ordinalOf(source.lastId)) throw new Unrelated();
    if (fingerprintOfStream(target, known.entries) !== known.fingerprint) throw new Unrelated();
    this.length = source.length;
    this.hasGroups = source.groups.size > 0;
    // The last entry that was compared is in the range, as a sign that this is still the same stream.
    await this.surplus(known.comparedUpTo, target.lastId, target.length - known.length);
    Object.assign(known, { comparedUpTo: target.lastId, length: target.length });

    const entries = Object.assign(new EntrySum(), known.entries);
    const { added, isPartial } = await this.newEntries(source, target);
    entries.add(added);
    const trimmed = await this.trimmedEntries(source, target, entries);
    const kept = target.length + added.length - trimmed;
    // So few may have been added anew under their old ids, by too few XADDs to cast doubt on the stream.
    const remaining = Math.min(kept, source.length) - added.length;
    if (source.firstId !== undefined && remaining > 0 && 2 * remaining <= target.length)
      await this.surplus(source.firstId, target.lastId, target.length - trimmed);
    const deleted = isPartial ? [] : await this.deletedEntries(source, target, kept - source.length);
    entries.add(deleted, -1);

    const commands = added.map((entry) => addition(name, entry.id, entry.items));
    let lastId = added.at(-1)?.id ?? target.lastId;
    let { groups } = target;
    let isComplete = false;
    if (trimmed > 0) commands.push(['XTRIM', name, 'MAXLEN', kept]);
    for (const piece of piecesOf(deleted)) commands.push(['XDEL', name, ...piece.map((entry) => entry.id)]);
    if (!isPartial) {
      const counting = this.counterSetting(source, target, added.length, lastId);
      const claimable = await this.claimable(source, target, added, deleted);
      const changes = groupChanges(name, source, target, (pending) => claimable.has(pending));
      for (const command of [...counting, ...changes.commands]) commands.push(command);
      ({ groups, isComplete } = changes);
      lastId = source.lastId;
    }
    const { expiresAt } = source;
    if (expiresAt !== target.expiresAt)
      commands.push(expiresAt === -1 ? ['PERSIST', name] : ['PEXPIREAT', name, String(expiresAt)]);

    const length = kept - deleted.length;
    const agrees = commands.length === 0 && isComplete && length === source.length && statesAgree(source, target);
    if (agrees) context.copiedKeys.expect(id, secondsOf(Number(expiresAt)));
    const fingerprint = fingerprintOfStream({ groups, length, lastId, expiresAt }, entries);
    const basis = [fingerprintOfStream(source, entries), source.counters, known.fingerprint];
    const outcome = { entries, fingerprint, isPartial, agrees, basis };
    return { commands: await forVersionOf(context.target, commands), expiresAt: target.expiresAt, ...outcome };
  }

  private async compareAll(): Promise<void> {
    const { target, copiedKeys } = this.context;
    const { name, id } = this.route;
    const stream = await readStream(target, name);
    const { lastId, length } = stream;
    this.length = length;
    // The state file has one fingerprint or the other, as the stream was built or appended to.
    const [entries, digest] = [new EntrySum(), new Digest(false)];
    for await (const page of readOutline(new Pager(target, name, false))) digest.add(page);
    await this.surplus(NO_ID, lastId, length, (held) => {
      entries.add(held);
      digest.add({ type: 'entries', entries: held });
    });
    const fingerprint = fingerprintOfStream(stream, entries);
    this.isOwn = copiedKeys.owns(id, fingerprint) || copiedKeys.owns(id, digest.fingerprint(stream.expiresAt));
    this.known = { entries, fingerprint, comparedUpTo: lastId, length };
  }

  /** The first entries of a range that only the target has. It throws at one that the target lacks, or that differs. */
  private async surplus(
    from: string,
    to: string,
    most: number,
    onHeld?: (entries: readonly Entry[]) => void,
  ): Promise<Entry[]> {
    const { source, target, signal } = this.context;
    const pages = entriesOf(source, this.route.key, from, to, most);
    const found: Entry[] = [];
    let page: readonly Entry[] | undefined = [];
    let at = 0;
    const turn = async (): Promise<void> => {
      for (; page?.length === at; at = 0) page = (await pages.next()).value;
    };
    try {
      for await (const held of entriesOf(target, this.route.name, from, to, most)) {
        signal.throwIfAborted();
        onHeld?.(held);
        for (const entry of held) {
          if (page?.length === at) await turn();
          const wanted: Entry | undefined = page?.[at];
          if (wanted?.id !== entry.id) {
            if (found.length < MOST_DELETED) found.push(entry);
            continue;
          }
          at++;
          const { items } = entry;
          if (items.length !== wanted.items.length || items.some((item, i) => item !== wanted.items[i]))
            throw new Unrelated();
        }
      }
      await turn();
      if (page !== undefined) throw new Unrelated();
      return found;
    } finally {
      await pages.return(undefined);
    }
  }

  private async newEntries(source: Stream, target: Stream): Promise<{ added: Entry[]; isPartial: boolean }> {
    const added: Entry[] = [];
    if (source.lastId === target.lastId) return { added, isPartial: false };
    const most = Number(source.totals?.added ?? source.length) - Number(target.totals?.added ?? 0);
    let bytes = 0;
    for await (const page of entriesOf(
      this.context.source,
      this.route.key,
      idAfter(target.lastId),
      source.lastId,
      most,
    )) {
      if (page.length > 0 && (bytes > MOST.bytes || added.length > MOST.entries)) return { added, isPartial: true };
      added.push(...page);
      for (const { items } of page) for (const item of items) bytes += item.length;
    }
    return { added, isPartial: false };
  }

  /** Takes the target's entries before the source's first out of the sum, and counts them. */
  private async trimmedEntries({ firstId }: Stream, target: Stream, entries: EntrySum): Promise<number> {
    if (firstId === target.firstId) return 0;
    let count = 0;
    const end = firstId ?? target.lastId;
    for await (const page of entriesOf(this.context.target, this.route.name, NO_ID, end, target.length)) {
      const gone = page.filter(({ id }) => id !== firstId);
      entries.add(gone, -1);
      count += gone.length;
    }
    return count;
  }

  /**
   * Those past the source's first entry. Redis 6 doesn't tell how far they go. A queue deletes its newest entries, so the
   * search goes back from the end until it has `count`.
   */
  private async deletedEntries({ firstId, totals }: Stream, target: Stream, count: number): Promise<Entry[]> {
    if (firstId === undefined) return [];
    const first = ordinalOf(firstId);
    const last = totals?.maxDeletedId ?? NO_ID;
    let to = ordinalOf(ordinalOf(last) < ordinalOf(target.lastId) ? last : target.lastId);
    let found: Entry[] = [];
    let width = ((to - first) * WIDENING) / BigInt(target.length + 1) + 1n;
    for (; to >= first && found.length < Math.min(count, MOST_DELETED); width *= WIDENING) {
      const from = to - first > width ? idAt(to - width) : firstId;
      found = found.concat(await this.surplus(from, idAt(to), target.length));
      to -= width + 1n;
    }
    return found;
  }

  /** Entries may have come and gone unseen. */
  private counterSetting(source: Stream, target: Stream, added: number, lastId: string): Argv[] {
    const { totals } = source;
    const setting: Argv = ['XSETID', this.route.name, source.lastId];
    if (totals === undefined || target.totals === undefined) return lastId === source.lastId ? [] : [setting];
    const isCounted = BigInt(totals.added) === BigInt(target.totals?.added ?? 0) + BigInt(added);
    if (lastId === source.lastId && isCounted && totals.maxDeletedId === target.totals?.maxDeletedId) return [];
    return [[...setting, 'ENTRIESADDED', String(totals.added), 'MAXDELETEDID', totals.maxDeletedId]];
  }

  /** The ids among those to be claimed whose entries the target will have. */
  private async claimable(source: Stream, target: Stream, added: Entry[], deleted: Entry[]): Promise<Set<string>> {
    const { name } = this.route;
    const ids = new Set(added.map(({ id }) => id));
    const first = source.firstId === undefined ? undefined : ordinalOf(source.firstId);
    const older = idsToClaim(source, target).filter(
      (id) => !ids.has(id) && first !== undefined && ordinalOf(id) >= first,
    );
    for (const piece of piecesOf(older)) {
      const found = await Promise.all(
        piece.map((id) => this.context.target.call<unknown[]>(name, ['XRANGE', name, id, id])),
      );
      for (const [index, id] of piece.entries()) if (found[index]?.length) ids.add(id);
    }
    for (const { id } of deleted) ids.delete(id);
    return ids;
  }

  /** False if the target refused any of it, as it does once the slot has moved. */
  private async write({ commands, entries, fingerprint, expiresAt }: Plan): Promise<boolean> {
    const { source, target, copiedKeys, counts, signal } = this.context;
    const { key, name, id } = this.route;
    const node = target.nodes[target.shardOf(name)] as NodeClient;
    await Promise.all([source.confirm([key]), source.askPrimaries()]);
    // A stream that was evicted and begun again looks like one that was trimmed.
    await keep(this.context, id, new KeyValue(target, name, expiresAt, undefined, 0), 'write');
    copiedKeys.intend(id, fingerprint);
    await copiedKeys.saved();
    const send = (): Promise<unknown[]> => {
      signal.throwIfAborted();
      return Promise.all([['MULTI'], ...commands, ['EXEC']].map((argv) => node.call(argv)));
    };
    try {
      const replies = await target.memory.spend([{ name }], () => bytesIn(commands), send);
      if ((replies.at(-1) as unknown[]).some((reply) => reply instanceof ErrorReply)) return false;
    } catch (error) {
      if (error instanceof ReplyError && error.code !== 'OOM') return false;
      throw error;
    }
    copiedKeys.settleWrite(id, [fingerprint], true);
    Object.assign(this.known as object, { entries, fingerprint });
    copiedKeys.mark(id, Mark.written);
    counts.replaced++;
    return true;
  }
}
