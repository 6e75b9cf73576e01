import type { Notes } from '../state/notes.js';
import { Evictions, type Servers } from './evictions.js';
import { type Counters, hasReached, type Position, type Standing } from './position.js';

/** Why a source may lack data that was copied from it. */
export type Break = 'flushed' | 'replaced' | 'reset' | 'unknown' | 'unasked';

interface Saved extends Pick<Standing, 'positions'> {
  readonly doubt?: Break | undefined;
}

const offsetNote = ({ replicationId }: Position): string => `offset ${replicationId}`;
const SEEN = 'seen ';
const seenNote = ({ runId }: Position): string => SEEN + runId;

/** The last reading of a server process. */
interface Seen extends Pick<Position, 'offset' | 'replicas' | 'keysLoaded'> {
  readonly counters: Counters;
  readonly at: number;
}

function wereReset(then: Counters, now: Counters): boolean {
  return now.reset !== then.reset || now.commands < then.commands || now.flushes < then.flushes;
}

/** Whether `heir` ran each write since the reading of `then` itself. A flush that came in a snapshot is not counted. */
function ranEveryWrite(heir: Position, then: Position, seen: Seen, isSameConnection: boolean): boolean {
  const { backlog } = heir;
  const isSame = heir.runId === then.runId;
  if (isSame && heir.keysLoaded !== seen.keysLoaded) return false;
  if (isSame && heir.primary === undefined && then.primary === undefined) return true;
  if (backlog === undefined) return false;
  if (backlog.from <= seen.offset) return true;
  if (!backlog.isFull) return false;
  // A replica that was in sync needs no snapshot to catch up with less than a backlog.
  const wasReplica = seen.replicas.includes(heir.port) && heir.startedAt < seen.at;
  // Before Redis 7 nothing that lasts shows that a server has loaded one.
  if (isSame) return heir.keysLoaded !== undefined || isSameConnection;
  return wasReplica && (heir.former ?? heir).offset - seen.offset < backlog.size;
}

/** Knows, from run to run, whether the source still has every write that was copied from it. */
export class History {
  readonly evictions: Evictions;
  private reviewed = false;
  /** What the copy in the other direction left, until it has been compared with the present. */
  private inherited: Standing | undefined;

  constructor(
    private readonly notes: Notes,
    /** The ids of the source in the header of a state file, which may have no positions. Undefined for a new state. */
    private formerIds: readonly string[] | undefined,
    /** How many of the copied keys the user lets the source have lost. It doesn't cover what is lost later. */
    public acceptedLoss: number,
  ) {
    this.evictions = new Evictions(notes);
  }

  /** Lasts until the source's keys have been compared with the target's. */
  get doubt(): Break | undefined {
    return this.saved?.doubt;
  }

  /**
   * The source was the target of the last copy, which knew it by `ids`. What it went through before that copy `left` it
   * equal to the other side is no loss. If the copy never got so far, all that is known of the source still counts.
   */
  inherit(left: Standing | undefined, ids: readonly string[]): void {
    this.formerIds = ids;
    if (left === undefined) return;
    this.inherited = left;
    this.save({ positions: left.positions });
    this.notes.forget(SEEN);
    for (const position of [...left.replicas, ...(left.positions ?? [])]) this.see(position, left.at);
    for (const position of left.positions ?? []) this.notes.set(offsetNote(position), position.offset);
    this.evictions.restart({ primaries: left.positions ?? [], others: left.replicas });
  }

  /**
   * Takes note of where the servers stand, as a pass finds them. If a replica is promoted, what it has counted until now
   * tells whether it has run a flush since.
   */
  meet(now: Standing, servers: Servers): void {
    const { positions, replicas } = now;
    const found = this.breakBefore(now) ?? this.breakInEvictions(servers);
    this.evictions.meet(servers);
    this.inherited = undefined;
    if (found !== undefined) this.suspect(found);
    this.save({ positions, doubt: this.doubt });
    for (const position of [...replicas, ...(positions ?? [])]) this.see(position);
    for (const position of positions ?? [])
      this.notes.set(offsetNote(position), Math.min(position.offset, this.copiedUpTo(position)));
  }

  /** How often a server has been flushed since its last reading. 0 if it won't tell, or has swapped databases too. */
  newFlushes(now: Position): number {
    const then = this.seen(now)?.counters;
    return then === undefined || now.counters?.swaps !== then.swaps ? 0 : now.counters.flushes - then.flushes;
  }

  /**
   * Takes note of where a shard stands after a read. False if what was read must not be copied.
   * `harmless` of its new flushes are known to be of other databases.
   */
  advance(shard: number, now: Position | undefined, harmless: number): boolean {
    const positions = this.saved?.positions;
    const then = positions?.[shard];
    if (!positions || then === undefined) return true;
    const found = now === undefined ? 'unknown' : this.breakSince(then, [now], harmless);
    if (found !== undefined) this.suspect(found);
    if (found !== undefined || now === undefined) return false;
    this.see(now);
    if (now.primary === undefined) this.evictions.see(now);
    if (now.replicationId !== then.replicationId || !now.primary !== !then.primary) {
      this.save({ positions: positions.with(shard, now), doubt: this.doubt });
    }
    // Pings raise the offset too, so it counts only once something that was read at it is written.
    this.notes.setBeforeNextWrite(offsetNote(now), now.offset);
    return true;
  }

  suspect(doubt: Break): void {
    if (this.reviewed) this.acceptedLoss = 0;
    this.save({ positions: this.saved?.positions ?? null, doubt: this.doubt ?? doubt });
  }

  /** The source has lost nothing that the target has, or no more than the user accepts. */
  clear(): void {
    this.reviewed = true;
    this.evictions.clear(this.acceptedLoss > 0);
    this.save({ positions: this.saved?.positions ?? null });
  }

  private breakInEvictions(servers: Servers): Break | undefined {
    if (this.saved !== undefined && servers.primaries.some(({ counters }) => counters === undefined)) return 'unknown';
    return this.evictions.haveEscaped(servers) ? 'unasked' : undefined;
  }

  private breakBefore({ positions: now, replicas }: Standing): Break | undefined {
    const before = this.saved?.positions;
    const { formerIds } = this;
    if (before === undefined && formerIds === undefined) return undefined;
    if (now === null || before === null || now.some(({ counters }) => counters === undefined)) return 'unknown';
    if (before !== undefined) return this.breakInShards(before, now, replicas);
    // Without a count to compare with, only a server that has never been flushed is beyond doubt.
    if (!now.every(({ runId }) => formerIds?.includes(runId))) return 'replaced';
    if (now.some(({ counters }) => counters?.flushes !== 0)) return 'flushed';
    return now.some(({ counters }) => counters?.reset !== undefined) ? 'reset' : undefined;
  }

  private breakInShards(
    before: readonly Position[],
    now: readonly Position[],
    replicas: readonly Position[],
  ): Break | undefined {
    const added = new Set(now.map(({ replicationId }) => replicationId));
    const servers = [...now, ...replicas.filter((one) => added.has(one.replicationId) && one.primary?.link === 'up')];
    for (const then of before) {
      const witness = this.witnessOf(then, servers);
      const found = witness === undefined ? this.breakSince(then, now) : this.breakInCounters(witness, then);
      if (found !== undefined) return found;
      added.delete((witness ?? (this.heirOf(then, now) as Position)).replicationId);
    }
    for (const id of added) {
      const shard = servers.filter(({ replicationId }) => replicationId === id);
      if (shard.some(({ counters }) => counters?.flushes)) return 'flushed';
      // A shard that has been added got its keys from the others. If no server remembers that, it has restarted.
      if (!shard.some(({ counters }) => counters?.hasImported)) return 'replaced';
    }
    return undefined;
  }

  private heirOf(then: Position, now: readonly Position[]): Position | undefined {
    return now.find((position) => hasReached(position, { ...then, offset: this.copiedUpTo(then) }));
  }

  /**
   * Weeks may lie between a move and the way back, and neither a backlog nor a replication id reaches that far. But a
   * process that was in the shard then, is in it now and has loaded no snapshot has run every write, in whatever role.
   */
  private witnessOf(then: Position, servers: readonly Position[]): Position | undefined {
    if (this.inherited === undefined) return undefined;
    const { replicationId, offset } = then;
    const wasStale = ({ former }: Position): boolean =>
      former?.replicationId === replicationId && former.offset < offset;
    if (servers.some(wasStale)) return undefined;
    const members = [then, ...this.inherited.replicas.filter(({ primary }) => primary?.link === 'up')].filter(
      (one) => one.replicationId === replicationId && one.keysLoaded !== undefined,
    );
    const witness = servers.find(
      (now) =>
        now.offset >= offset && members.some((one) => one.runId === now.runId && one.keysLoaded === now.keysLoaded),
    );
    if (witness === undefined || witness.former?.replicationId === replicationId) return witness;
    // One empty snapshot looks like another, and a replica loads one from a primary that has restarted empty.
    const startedEmpty = (one: Position): boolean =>
      one.replicationId === witness.replicationId && one.keysLoaded === '0' && this.seen(one) === undefined;
    return servers.some(startedEmpty) ? undefined : witness;
  }

  /**
   * Undefined if one of the servers at `now` provably has all that was copied from the one at `then`. `harmless` is
   * known only if one connection has lasted from then to now.
   */
  private breakSince(then: Position, now: readonly Position[], harmless?: number): Break | undefined {
    const heir = this.heirOf(then, now);
    if (heir === undefined) return 'replaced';
    const seen = this.seen(then);
    if (heir.counters === undefined || seen === undefined) return heir.counters === seen ? undefined : 'unknown';
    if (!ranEveryWrite(heir, then, seen, harmless !== undefined)) return 'replaced';
    return this.breakInCounters(heir, then, harmless);
  }

  /** For a server that has run every write since `then`. */
  private breakInCounters(heir: Position, then: Position, harmless = 0): Break | undefined {
    const { counters } = heir;
    if (counters === undefined) return 'unknown';
    const own = this.seen(heir)?.counters;
    if (own !== undefined && !wereReset(own, counters))
      return counters.flushes > own.flushes + harmless ? 'flushed' : undefined;
    if (heir.runId === then.runId || (own && this.inherited)) return 'reset';
    // A server that is met for the first time can't show when its flushes were.
    return counters.flushes > 0 ? 'flushed' : undefined;
  }

  private seen(position: Position): Seen | undefined {
    return this.notes.get<Seen>(seenNote(position));
  }

  private see(position: Position, at = Date.now()): void {
    const { counters, offset, replicas, keysLoaded } = position;
    if (counters === undefined) return;
    this.notes.set(seenNote(position), { counters, offset, replicas, keysLoaded, at } satisfies Seen);
  }

  private copiedUpTo(position: Position): number {
    return this.notes.get<number>(offsetNote(position)) ?? 0;
  }

  private get saved(): Saved | undefined {
    return this.notes.get<Saved>('source');
  }

  private save(saved: Saved): void {
    this.notes.set('source', saved);
  }
}
