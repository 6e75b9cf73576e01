import { printable } from '../../base/display.js';
import { UsageError } from '../../base/errors.js';
import { RenamePlan } from '../../protocol/plan/plan.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import { NO_PROGRESS, type Progress } from '../shared/progress.js';
import { watchTraffic } from '../shared/traffic/monitor.js';
import { formatBytes, formatCount, formatDuration } from '../shared/units.js';
import { learnBackground } from './background.js';
import { conclude, type Judging } from './conclude.js';
import { readLog } from './log-file.js';
import { Replay } from './replay.js';
import type { Rehearsal } from './result.js';
import { Tally } from './tally.js';

export interface RehearseOptions extends Judging {
  readonly plan?: RenamePlan | undefined;
  /** Judge JDK-serialized String keys by their text. */
  readonly decodeJdk?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly progress?: Progress | undefined;
}

export interface LiveOptions extends RehearseOptions {
  readonly duration: number;
  /** The most that a server may hold for MONITOR, in bytes. */
  readonly maxBuffer?: number | undefined;
  /** Called once every server is being watched. */
  onWatching?(): void;
}

const DEFAULT_MAX_BUFFER = 32 * 1024 * 1024;

function tallyFor({ plan = new RenamePlan(), decodeJdk = false }: RehearseOptions): Tally {
  return new Tally(plan, decodeJdk);
}

function describe({ totals }: Tally): string {
  return `${formatCount(totals.commands)} commands, ${formatCount(totals.conflicts)} across slots`;
}

/** Replays a saved MONITOR log against a cluster's rules. */
export async function rehearseLog(path: string, options: RehearseOptions): Promise<Rehearsal> {
  const { signal = new AbortController().signal, progress = NO_PROGRESS } = options;
  const tally = tallyFor(options);
  const replay = new Replay(tally);
  const advanced = (length: number): void => progress.update(() => `Read ${formatBytes(length)}: ${describe(tally)}`);
  await readLog(path, { line: (text) => replay.feed(text), advanced }, signal).finally(() => progress.clear());
  replay.finish();
  if (tally.totals.commands === 0 && tally.totals.unreadLines > 0) {
    throw new UsageError(
      `${path} has no line of MONITOR, such as 1700000000.123456 [0 10.0.0.5:51234] "GET" "a". ` +
        'Save one with: redis-cli monitor > traffic.log',
    );
  }
  const ending = signal.aborted ? 'interrupted' : 'complete';
  return conclude(tally, { source: printable(path), ending, milliseconds: replay.milliseconds }, options);
}

/** Replays what a running deployment gets, as it comes. Rejects with `MonitorRefused` if MONITOR is denied. */
export async function rehearseLive(source: Deployment, options: LiveOptions): Promise<Rehearsal> {
  const { duration, maxBuffer = DEFAULT_MAX_BUFFER, signal = new AbortController().signal } = options;
  const { progress = NO_PROGRESS } = options;
  const tally = tallyFor(options);
  await learnBackground(source, tally);
  const replays: Replay[] = [];
  let announce = options.onWatching;
  const { ending, milliseconds, ...monitor } = await watchTraffic(source, {
    duration,
    maxBuffer,
    signal,
    listener() {
      const replay = new Replay(tally);
      replays.push(replay);
      return (line) => replay.feed(line);
    },
    onTick(elapsed) {
      announce?.();
      announce = undefined;
      progress.update(() => `Watched ${formatDuration(elapsed)} of ${formatDuration(duration)}: ${describe(tally)}`);
    },
  }).finally(() => progress.clear());
  for (const replay of replays) replay.finish();
  return conclude(tally, { source: source.label, ending, milliseconds, monitor }, options);
}
