import type { Notes } from '../state/notes.js';
import { hasReached, type Position } from './position.js';

/** Why a source may lack data that was copied from it. */
export type Break = 'flushed' | 'replaced' | 'unknown';

interface Saved {
  /** Of each shard. Null if the source would not tell. */
  readonly positions: readonly Position[] | null;
  readonly doubt?: Break | undefined;
}

const offsetNote = ({ replicationId }: Position): string => `offset ${replicationId}`;
const flushesNote = ({ runId }: Position): string => `flushes ${runId}`;

/** Knows, from run to run, whether the source still has every write that was copied from it. */
export class History {
  /** Whether a flush since the last pass would have been noticed. */
  noticesFlushes = false;
  private reviewed = false;

  constructor(
    private readonly notes: Notes,
    /** The ids of the source in the state file's header, which is all that a file without positions has. */
    private readonly formerIds: readonly string[],
    /** How many of the copied keys the user lets the source have lost. It doesn't cover what is lost later. */
    public acceptedLoss: number,
  ) {}

  /** Lasts until the source's keys have been compared with the target's. */
  get doubt(): Break | undefined {
    return this.saved?.doubt;
  }

  /** Takes note of where the shards stand, as a pass finds them. */
  meet(positions: readonly Position[] | undefined): void {
    const before = this.saved?.positions;
    this.noticesFlushes =
      !!before && !!positions && [...before, ...positions].every(({ flushes }) => flushes !== undefined);
    const found = this.breakBefore(positions);
    if (found !== undefined) this.suspect(found);
    this.save({ positions: positions ?? null, doubt: this.doubt });
    for (const position of positions ?? []) {
      this.notes.set(flushesNote(position), position.flushes);
      this.notes.set(offsetNote(position), Math.min(position.offset, this.copiedUpTo(position)));
    }
  }

  /** Takes note of where a shard stands after a read. False if what was read must not be copied. */
  advance(shard: number, now: Position | undefined): boolean {
    const positions = this.saved?.positions;
    const then = positions?.[shard];
    if (!positions || then === undefined) return true;
    const found = now === undefined ? 'unknown' : this.breakSince(then, [now]);
    if (found !== undefined) this.suspect(found);
    if (found !== undefined || now === undefined) return false;
    this.notes.set(flushesNote(now), now.flushes);
    if (now.replicationId !== then.replicationId) {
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
    this.save({ positions: this.saved?.positions ?? null });
  }

  private breakBefore(now: readonly Position[] | undefined): Break | undefined {
    const before = this.saved?.positions;
    if (now === undefined || before === null) return 'unknown';
    if (before === undefined) return now.every(({ runId }) => this.formerIds.includes(runId)) ? undefined : 'replaced';
    return before.map((then) => this.breakSince(then, now)).find((found) => found !== undefined);
  }

  /** Undefined if one of the servers at `now` provably has all that was copied from the one at `then`. */
  private breakSince(then: Position, now: readonly Position[]): Break | undefined {
    const heir = now.find((position) => hasReached(position, { ...then, offset: this.copiedUpTo(then) }));
    if (heir === undefined) return 'replaced';
    const flushes = heir.flushes ?? 0;
    const known = this.notes.get<number | null>(flushesNote(heir));
    if (typeof known === 'number') return flushes > known ? 'flushed' : undefined;
    // A server that is met for the first time has counted the flushes of its primary, if it was there for them.
    return flushes > 0 && flushes !== this.notes.get(flushesNote(then)) ? 'flushed' : undefined;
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
