import type { Name } from '../../shared/deployment/walk.js';
import { HashIndex, widened } from '../../shared/hash/hash-index.js';
import { hashOfKey, hashOfLibrary } from '../../shared/hash/name.js';
import type { Fingerprint } from '../value/digest.js';
import { Journal, type OnRecord } from './journal.js';
import type { Lock } from './lock.js';
import { Notes } from './notes.js';
import { ABSENT, CHECKPOINT, type Checkpoint, DROP_RECENT, RECENT, RecentWrites } from './recent-writes.js';

/** Stands for a target key that agreed with the source without the copy having written it. No value has it. */
const FOUND_THERE: Fingerprint = 1;
/** The same, where the way back will need to know what it held: its fingerprint times this. No value has that either. */
const FOUND = 2 ** 64;

const isWritten = (fingerprint: Fingerprint): boolean => fingerprint !== FOUND_THERE && fingerprint < FOUND;

/** What one pass has learnt of a target key. */
export const Mark = {
  onTarget: 1,
  busy: 2,
  stranger: 4,
  passed: 8,
  compared: 16,
  counted: 32,
  mentions: 64,
  unstorable: 128,
  toSave: 256,
  /** The copy is writing it, and will compare it afterwards. */
  moving: 512,
  /** Its `ends` counts only once the run is verified. */
  unconfirmed: 1024,
  /** This run has written or deleted it. */
  written: 2048,
  /** The plan doesn't lead back from the name to the key that was copied to it. This one is in the state file. */
  oneWay: 32768,
} as const;
/** Most of these keep a key from being reported twice. */
const LASTING = Mark.unconfirmed | Mark.oneWay | Mark.counted | Mark.written | Mark.mentions | Mark.unstorable;

/** Times are kept as seconds from here, so that they fit 31 bits. */
const EPOCH = Date.UTC(2020, 0);
const NEVER = 2 ** 31 - 1;
/** In place of such a time: the key has been tracked, and is no longer. */
const GONE = -1;
/** In place of such a time: the target had the key before the first copy, and the source had not. */
const FOREIGN = -2;
/** In the state file, what is added to such a time, and the record that confirms all before it. */
const [CONFIRMED, UNCONFIRMED, VERIFIED] = [0.5, 0.25, Number.POSITIVE_INFINITY];
/** The record that sets `Mark.oneWay`. Its negative clears it. */
const ONE_WAY = 0.125;
/** Replicas that lag by more writes than this are not waited for. */
const MOST_RECENT = 1_000_000;

/** An expiry time as `copiedKeys` keeps it. */
export function secondsOf(expiresAt: number): number {
  return expiresAt < 0 ? NEVER : Math.min(NEVER, Math.max(1, Math.floor((expiresAt - EPOCH) / 1000)));
}

/**
 * What the copy knows of each target key, by a number that it gives to the key's name. The lasting part is the set of
 * fingerprints that the key has if it is as the copy left it. A new one is on disk before the write that it stands for
 * is sent, and the old ones go only when that write is confirmed, so the set is right wherever the process dies.
 */
export class CopiedKeys {
  /** The source key that goes to each name, or 0. */
  origins = new Int32Array(0);
  readonly notes = new Notes();
  readonly recent = new RecentWrites();
  /** For a key that has been compared and not written since, when it expires. Otherwise 0 or GONE. */
  private ends = new Int32Array(0);
  private lock: Lock | undefined;
  private marks = new Uint16Array(0);
  private magnitudes = new Uint8Array(0);
  private readonly index = new HashIndex();
  private first = new Float64Array(0);
  private readonly further = new Map<number, Fingerprint[]>();
  private journal: Journal | undefined;
  private rewrite: (() => Journal) | undefined;
  private rewriteAt = 0;
  private flushing: Promise<void> | undefined;

  readonly replay: OnRecord = (high, low, value) => {
    if (value === VERIFIED) this.unmarkAll(Mark.unconfirmed);
    else if (value === DROP_RECENT) this.recent.drop(high);
    else if (value >= RECENT) this.recent.add(this.add(high, low), value / RECENT);
    else if (!this.notes.replay(high, low, value)) this.apply(this.add(high, low), value);
  };

  get size(): number {
    return this.index.size;
  }

  /** How often the direction has changed: 0 for a first copy, 1 for the way back, 2 for the next copy. */
  get turns(): number {
    return this.notes.get<number>('turns') ?? 0;
  }

  set turns(turns: number) {
    this.notes.set('turns', turns);
  }

  /** From now on, changes go to this file. */
  keepIn(path: string, header: object, lock: Lock): void {
    this.lock = lock;
    for (let id = 0; id < this.size; id++) if (this.has(id, Mark.unconfirmed)) this.apply(id, CONFIRMED);
    this.rewrite = () =>
      new Journal(path, header, (append) => {
        const { hashes, size } = this.index;
        for (let id = 0; id < size; id++) {
          const [high, low, end] = [hashes[2 * id] as number, hashes[2 * id + 1] as number, this.ends[id] as number];
          for (const fingerprint of this.fingerprintsOf(id)) append(high, low, fingerprint);
          if (end !== 0) append(high, low, end + (this.has(id, Mark.unconfirmed) ? UNCONFIRMED : CONFIRMED));
          if (this.has(id, Mark.oneWay)) append(high, low, ONE_WAY);
        }
        for (const [index, id] of this.recent.ids.entries())
          append(
            hashes[2 * id] as number,
            hashes[2 * id + 1] as number,
            (this.recent.replaced[index] as number) * RECENT,
          );
        this.notes.save(append, 'all');
      });
    this.compact();
  }

  idOf(name: Name): number {
    const { high, low } = hashOfKey(name);
    return this.add(high, low);
  }

  idOfLibrary(name: string): number {
    const { high, low } = hashOfLibrary(name);
    return this.add(high, low);
  }

  /** -1 for a name that it has not met. */
  find(name: Name): number {
    const { high, low } = hashOfKey(name);
    return this.index.find(high, low);
  }

  has(id: number, mark: number): boolean {
    return ((this.marks[id] ?? 0) & mark) !== 0;
  }

  mark(id: number, mark: number, on = true): void {
    this.marks[id] = on ? (this.marks[id] as number) | mark : (this.marks[id] as number) & ~mark;
  }

  /** Sets the mark, and says whether it is new. */
  once(id: number, mark: number): boolean {
    const isNew = !this.has(id, mark);
    this.mark(id, mark);
    return isNew;
  }

  unmarkAll(mark: number): void {
    const { marks } = this;
    for (let id = this.size - 1; id >= 0; id--) (marks[id] as number) &= ~mark;
  }

  /** Forgets all that is not lasting. */
  startPass(): void {
    this.unmarkAll(~LASTING);
    this.origins.fill(0);
  }

  /** The key's size on the source when it was last read, rounded up to a power of two. 0 if it was not. */
  sizeOf(id: number): number {
    return this.magnitudes[id] ? 2 ** (this.magnitudes[id] as number) : 0;
  }

  noteSize(id: number, bytes: number): void {
    this.magnitudes[id] = Math.ceil(Math.log2(Math.max(2, bytes)));
  }

  /** Whether the name stands, or stood, for a source key. */
  tracks(id: number): boolean {
    return (this.first[id] ?? 0) !== 0;
  }

  /** Whether the name stood for a source key that has since been deleted on both sides. */
  tracked(id: number): boolean {
    return this.ends[id] === GONE;
  }

  everTracked(id: number): boolean {
    return this.tracks(id) || this.tracked(id);
  }

  /** Whether the name stands for a key that this pass has not found on the source. */
  isOrphan(id: number): boolean {
    return this.tracks(id) && this.origins[id] === 0;
  }

  /** The key has been compared, and expires at `end`, which comes from {@link secondsOf}. */
  expect(id: number, end: number): void {
    this.recent.hasCompared = true;
    const isOpen = this.ends[id] === 0 || this.has(id, Mark.unconfirmed);
    if (this.tracks(id) && isOpen && this.ends[id] !== end) this.record(id, end + UNCONFIRMED);
  }

  /** Whether the key has been compared, and is not due by a clock that shows `time`. */
  isExpected(id: number, time: number): boolean {
    return (this.ends[id] ?? 0) > secondsOf(time);
  }

  /** Both sides agree. The application may be switched from now on, and what it deletes must stay so. */
  verify(): void {
    this.lock?.check();
    this.unmarkAll(Mark.unconfirmed);
    this.saveNotes();
    this.journal?.append(0, 0, VERIFIED);
    this.journal?.flush();
  }

  unverify(id: number): void {
    if ((this.ends[id] as number) > 0) this.record(id, CONFIRMED);
  }

  /** Whether a verified run left the key on the target, and it can't have expired by a clock that is `lead` ms ahead. */
  mustExist(id: number, lead: number): boolean {
    return this.isExpected(id, Date.now() + lead) && !this.has(id, Mark.unconfirmed);
  }

  some(test: (id: number) => boolean): boolean {
    for (let id = 0; id < this.index.size; id++) if (test(id)) return true;
    return false;
  }

  wrote(id: number): boolean {
    return this.fingerprintsOf(id).some(isWritten);
  }

  owns(id: number, fingerprint: Fingerprint | undefined): boolean {
    return fingerprint !== undefined && this.fingerprintsOf(id).includes(fingerprint);
  }

  /** A write with this result is about to be sent. Await {@link saved} first. */
  intend(id: number, fingerprint: Fingerprint): void {
    this.record(id, fingerprint);
  }

  /** The write that was last intended, with this many fingerprints, is known not to have happened. */
  withdraw(id: number, count = 1): void {
    if (count === 0) return;
    this.settle(id, this.fingerprintsOf(id).slice(0, -count));
    // What is in the way was never the copy's.
    if (this.tracked(id)) this.record(id, CONFIRMED);
  }

  /** The key is known to have one of these fingerprints or, if there are none, to be none of the copy's business. */
  settle(id: number, fingerprints: readonly Fingerprint[]): void {
    const only = fingerprints[0] ?? 0;
    if (this.first[id] !== only || this.further.has(id)) this.record(id, -only);
    for (let i = 1; i < fingerprints.length; i++) this.record(id, fingerprints[i] as Fingerprint);
  }

  /** The primary has confirmed the write that was intended with these fingerprints. Its replicas may not have it yet. */
  settleWrite(id: number, fingerprints: readonly Fingerprint[], existed: boolean): void {
    const { recent } = this;
    if (recent.hasReplicas && (existed || recent.hasCompared)) {
      const known = this.fingerprintsOf(id);
      for (const replaced of existed
        ? known.slice(0, known.length - fingerprints.length).filter(isWritten)
        : [ABSENT]) {
        recent.add(id, replaced);
        this.append(id, replaced * RECENT);
      }
      if (recent.length > MOST_RECENT) this.dropRecent(MOST_RECENT / 2);
    }
    this.settle(id, fingerprints);
  }

  dropRecent(count: number): void {
    if (count === 0) return;
    this.recent.drop(count);
    const last = this.notes.get<Checkpoint>(CHECKPOINT);
    if (last !== undefined) this.notes.set(CHECKPOINT, { ...last, writes: Math.max(0, last.writes - count) });
    this.journal?.append(count, 0, DROP_RECENT);
  }

  /** The target had the key already, with these fingerprints, as the source has it. It does not become the copy's. */
  settleFound(id: number, fingerprints: readonly Fingerprint[]): void {
    this.settle(
      id,
      fingerprints.map((fingerprint) => fingerprint * FOUND),
    );
  }

  setForeign(id: number, isForeign: boolean): void {
    if (this.isForeign(id) !== isForeign) this.record(id, (isForeign ? FOREIGN : 0) + CONFIRMED);
  }

  isForeign(id: number): boolean {
    return this.ends[id] === FOREIGN;
  }

  setOneWay(id: number, isOneWay: boolean): void {
    if (this.has(id, Mark.oneWay) !== isOneWay) this.record(id, isOneWay ? ONE_WAY : -ONE_WAY);
  }

  *hashesOf(test: (id: number) => boolean): Generator<[high: number, low: number]> {
    const { hashes, size } = this.index;
    for (let id = 0; id < size; id++) if (test(id)) yield [hashes[2 * id] as number, hashes[2 * id + 1] as number];
  }

  wasCompared(id: number): boolean {
    return (this.ends[id] ?? 0) > 0;
  }

  /** As if the name had never stood for a source key. */
  forget(id: number): void {
    this.settle(id, []);
    if (this.tracked(id)) this.record(id, CONFIRMED);
  }

  /**
   * What a copy in the other direction read from the key becomes what this one may overwrite. Unless it `isSure` that its
   * last write arrived, that holds only if there is one thing that it may have written, and the source has the key.
   * With `expects`, the key must still be there if a verified run saw it.
   */
  takeOver(
    id: number,
    from: CopiedKeys,
    theirId: number,
    how: Record<'isSure' | 'isOnSource' | 'expects', boolean>,
  ): void {
    const known = from.fingerprintsOf(theirId).map((one) => (one < FOUND ? one : one / FOUND));
    const end = from.ends[theirId] as number;
    this.forget(id);
    if (known.length === 0) return;
    this.settle(id, how.isSure || (how.isOnSource && known.length === 1) ? known : [FOUND_THERE]);
    if (how.expects && end > 0 && !from.has(theirId, Mark.unconfirmed)) this.record(id, end + CONFIRMED);
  }

  /** Resolves when all that was recorded is in the file. The callers of one tick share one write. */
  saved(): Promise<void> {
    this.flushing ??= new Promise<void>((resolve) => process.nextTick(resolve)).then(() => {
      this.flushing = undefined;
      this.lock?.check();
      this.notes.beforeWrite();
      this.saveNotes();
      this.journal?.flush();
      if (this.journal !== undefined && this.journal.records > this.rewriteAt + 3 * this.index.size) this.compact();
    });
    return this.flushing;
  }

  /** Puts the file on disk. */
  sync(): void {
    this.journal?.sync();
  }

  /** Rewriting the file takes time for each key, which a cut-over has not got. */
  stopCompacting(): void {
    this.rewriteAt = Number.POSITIVE_INFINITY;
  }

  close(): void {
    this.saveNotes();
    this.journal?.close();
    this.journal = undefined;
  }

  private saveNotes(): void {
    const { journal } = this;
    if (journal !== undefined) this.notes.save((high, low, value) => journal.append(high, low, value), 'changed');
  }

  private compact(): void {
    this.close();
    this.journal = this.rewrite?.();
    this.rewriteAt = (this.journal?.records ?? 0) + 1_000_000;
  }

  private fingerprintsOf(id: number): Fingerprint[] {
    return this.tracks(id) ? [this.first[id] as Fingerprint, ...(this.further.get(id) ?? [])] : [];
  }

  private record(id: number, value: number): void {
    this.apply(id, value);
    this.append(id, value);
  }

  private append(id: number, value: number): void {
    this.journal?.append(this.index.hashes[2 * id] as number, this.index.hashes[2 * id + 1] as number, value);
  }

  /** A whole number is a further fingerprint or, if it is not positive, the only one. One with a fraction sets `ends`. */
  private apply(id: number, value: number): void {
    if (Math.abs(value) === ONE_WAY) {
      this.mark(id, Mark.oneWay, value > 0);
      return;
    }
    this.ends[id] = Number.isInteger(value) ? (value === 0 ? GONE : 0) : Math.floor(value);
    this.mark(id, Mark.unconfirmed, value % 1 === UNCONFIRMED);
    if (!Number.isInteger(value)) return;
    if (value <= 0) this.further.delete(id);
    if (value <= 0 || this.first[id] === 0) this.first[id] = Math.abs(value);
    else if (this.further.get(id)?.push(value) === undefined) this.further.set(id, [value]);
  }

  private add(high: number, low: number): number {
    const id = this.index.add(high, low);
    if (id === this.first.length) {
      const length = Math.max(1024, 2 * id);
      this.first = widened(this.first, length);
      this.origins = widened(this.origins, length);
      this.ends = widened(this.ends, length);
      this.marks = widened(this.marks, length);
      this.magnitudes = widened(this.magnitudes, length);
    }
    return id;
  }
}
