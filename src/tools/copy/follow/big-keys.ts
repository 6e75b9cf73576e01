import { displayKey } from '../../../base/display.js';
import { callCounts } from '../../shared/deployment/info.js';
import { sum } from '../../shared/spread.js';
import { formatDuration } from '../../shared/units.js';
import type { Context } from '../context.js';
import { inLanes } from '../failures.js';
import type { StreamsToCheck } from '../late-writes.js';
import type { Mover, Route } from '../mover.js';
import { BIG_BYTES } from '../value/value.js';
import type { Comparison } from '../verify.js';
import type { FollowOptions } from './follower.js';
import { FollowedStream } from './stream.js';

const PERIOD = 250;
/** After a key was read whole it rests for this many times as long: if it has been quiet for a second, and if not. */
const REST = { quiet: 5, busy: 50 };
const QUIET = 1000;
/** How many are worked on at once: streams that are appended to or small, and keys that are read whole. */
const WIDTH = { quick: 32, slow: 1 };
/** A key that adds less to the pause is not named. */
const NOTABLE = 50;
/** A stream's catching up may end in its being built again, which is then compared. */
const MOST_TURNS = 5;

interface BigKey {
  readonly route: Route;
  /** 0 once it is gone, or small. */
  size: number;
  isStream: boolean;
  /** Set while it is known what the stream holds on both sides. */
  stream?: FollowedStream | undefined;
  /** It may differ. */
  due: boolean;
  /** Comparing won't do, nor will appending. */
  mustMove: boolean;
  isQueued: boolean;
  isNamed: boolean;
  changedAt: number;
  /** When it was last read whole, and how long that took. Undefined until it has been. */
  read?: { readonly at: number; readonly took: number };
}

/** How often the source has run the commands that can put other entries under a stream's ids. */
interface Calls {
  readonly brought: number;
  readonly renamed: number;
  readonly added: number;
}

/** Follows the keys that cost too much to read at each change, beside the others, so that they hold none of those back. */
export class BigKeys {
  private readonly keys = new Map<number, BigKey>();
  private readonly working: Partial<Record<keyof typeof WIDTH, Promise<void>>> = {};
  private notified = new Set<BigKey>();
  /** The last two readings. A write's notice may come just after the reading that counted it. */
  private calls: (Calls | undefined)[] = [];
  private tendAt = 0;

  constructor(
    private readonly context: Context,
    private readonly mover: Mover,
    private readonly comparison: Comparison,
    private readonly options: FollowOptions,
  ) {}

  /** What those that must be read whole would add to a cut-over now. */
  get timeNeeded(): number {
    const waiting = [...this.keys.values()].filter((key) => (key.due || key.isQueued) && key.stream === undefined);
    return sum(waiting.map(({ read }) => read?.took ?? 0));
  }

  /** Gives a test for whether each that it has now has been compared, if only to find that it has changed again. */
  allCompared(): () => boolean {
    const keys = [...this.keys.values()];
    return () => keys.every(({ read }) => read !== undefined);
  }

  has({ id }: Route): boolean {
    return this.keys.has(id);
  }

  add(route: Route, size: number, isStream: boolean): void {
    const flags = { due: true, mustMove: false, isQueued: false, isNamed: false };
    const key = this.keys.get(route.id) ?? { route, size, isStream, ...flags, changedAt: 0 };
    this.keys.set(route.id, Object.assign(key, { size, isStream }));
  }

  /** Takes charge of a key that has changed on the source, if it is one of its own. */
  takes(route: Route): boolean {
    const key = this.keys.get(route.id);
    if (key === undefined) return false;
    this.comparison.dismiss(route);
    key.due = true;
    key.mustMove ||= !key.isStream;
    key.changedAt = performance.now();
    if (key.isStream) this.notified.add(key);
    return true;
  }

  /** The same for a key that somebody else may have written on the target. */
  distrusts({ id }: Route): boolean {
    const key = this.keys.get(id);
    return key !== undefined && Object.assign(key, { due: true, stream: undefined }).due;
  }

  doubtStreams(which: StreamsToCheck): void {
    for (const key of this.streams(which)) key.due = true;
  }

  async differingStreams(which: StreamsToCheck): Promise<Route[]> {
    const routes: Route[] = [];
    await inLanes(this.streams(which), WIDTH.quick, async ({ route, stream }) => {
      if (!(await stream?.agrees())) routes.push(route);
    });
    return routes;
  }

  /** Starts work on the keys whose turn it is. */
  async tend(): Promise<void> {
    if (performance.now() < this.tendAt) return;
    this.tendAt = performance.now() + PERIOD;
    await this.doubtReplaced();
    for (const key of this.keys.values()) this.name(key);
    this.start((key) => this.isRested(key));
  }

  /** Brings all up to date. Those that it can't are left to the comparison. */
  async drain(): Promise<void> {
    await this.doubtReplaced();
    for (let turn = 0; turn < MOST_TURNS; turn++) {
      this.start(() => true);
      await this.idle();
    }
    this.context.signal.throwIfAborted();
    this.comparison.revisit([...this.keys.values()].flatMap(({ due, route }) => (due ? route.key : [])));
  }

  async idle(): Promise<void> {
    await Promise.all(Object.values(this.working));
  }

  private streams(which: StreamsToCheck): BigKey[] {
    const concerns = ({ stream }: BigKey): boolean => which === 'all' || (stream?.hasGroups ?? true);
    return which === 'none' ? [] : [...this.keys.values()].filter((key) => key.isStream && concerns(key));
  }

  private isRested({ stream, read, changedAt }: BigKey): boolean {
    if (stream !== undefined || read === undefined) return true;
    const now = performance.now();
    return now - read.at > read.took * (now - changedAt > QUIET ? REST.quiet : REST.busy);
  }

  private name(key: BigKey): void {
    const { read, route, stream, due } = key;
    if (key.isNamed || !due || stream !== undefined || read === undefined || read.took < NOTABLE) return;
    key.isNamed = true;
    this.options.notify(
      `${displayKey(route.key)} is big and has changed. If it goes on changing, it adds about ${formatDuration(Math.round(read.took))} to the pause at the cut-over.`,
    );
  }

  private start(isReady: (key: BigKey) => boolean): void {
    for (const lane of ['quick', 'slow'] as const) {
      if (this.working[lane] !== undefined) continue;
      const isQuick = (key: BigKey): boolean => key.stream !== undefined || key.size <= BIG_BYTES;
      const keys = [...this.keys.values()].filter(
        (key) => key.due && !key.isQueued && isQuick(key) === (lane === 'quick') && isReady(key),
      );
      for (const key of keys) key.isQueued = true;
      this.working[lane] = inLanes(keys, WIDTH[lane], (key) => this.refresh(key))
        .catch(this.options.abort)
        .finally(() => delete this.working[lane]);
    }
  }

  private async refresh(key: BigKey): Promise<void> {
    this.context.signal.throwIfAborted();
    key.due = false;
    if (key.stream === undefined) {
      const started = performance.now();
      // Comparing alone takes about half as long as it does after a move.
      const factor = key.mustMove || key.isStream ? 1 : 2;
      await this.readWhole(key);
      key.read = { at: performance.now(), took: factor * (performance.now() - started) };
    } else if (!(await this.append(key))) {
      key.due = key.mustMove = true;
    }
    key.isQueued = false;
    if (key.due) this.comparison.dismiss(key.route);
    if (key.size > 0) return;
    this.keys.delete(key.route.id);
    if (key.due) this.options.changes.keys.add(key.route.key);
  }

  private async readWhole(key: BigKey): Promise<void> {
    const { comparison } = this;
    const routes = [key.route];
    if (key.isStream && !key.mustMove && (await this.append(key))) return;
    if (key.isStream || key.mustMove) {
      // The mover tells what it finds.
      Object.assign(key, { mustMove: false, isStream: false, size: 0 });
      comparison.expectWrites(routes);
      await this.mover.move(routes);
      if (key.isStream && (await this.append(key))) return;
    }
    await comparison.compare(routes);
  }

  /** False if the stream can't be brought up to date in that way. */
  private async append(key: BigKey): Promise<boolean> {
    if (key.stream === undefined) await this.comparison.begin([key.route]);
    key.stream ??= new FollowedStream(this.context, key.route);
    const outcome = await key.stream.catchUp();
    if (outcome === undefined) key.stream = undefined;
    key.due ||= outcome === 'behind';
    return outcome !== undefined;
  }

  /** A notice doesn't say how a stream changed. One that may have been replaced by another like it is read whole again. */
  private async doubtReplaced(): Promise<void> {
    const { source, naming } = this.context;
    const notified = [...this.notified];
    this.notified = new Set();
    if (this.streams('all').length === 0) {
      this.calls = [];
      return;
    }
    const now = await this.countCalls();
    const [then, last] = this.calls.length > 0 ? this.calls : [now, now];
    this.calls = [last, now];
    const renamed = now?.renamed !== then?.renamed;
    // A big stream that is renamed is one of these, and is gone.
    const keys = notified.map(({ route }) => route.key);
    const anyGone = renamed && (!naming.selectsAll || (await source.each<number>(['EXISTS'], keys)).includes(0));
    for (const key of notified) {
      const mayBeRefilled = !now || !then || 2 * (now.added - then.added) > (key.stream?.length ?? 0);
      if (mayBeRefilled || now.brought !== then.brought || anyGone || (renamed && key.size <= BIG_BYTES))
        this.distrusts(key.route);
    }
  }

  private async countCalls(): Promise<Calls | undefined> {
    const all = await Promise.all(this.context.source.nodes.map(callCounts));
    if (all.includes(undefined)) return undefined;
    const count = (...names: string[]): number =>
      sum(all.flatMap((calls) => names.map((name) => calls?.get(name) ?? 0)));
    return {
      brought: count('restore', 'restore-asking', 'copy', 'move', 'xsetid'),
      renamed: count('rename', 'renamenx'),
      added: count('xadd'),
    };
  }
}
