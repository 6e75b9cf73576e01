import { printable } from '../../base/display.js';
import { UsageError } from '../../base/errors.js';
import { parseClientList } from '../../protocol/client-list.js';
import { RenamePlan } from '../../protocol/plan/plan.js';
import type { ProxySettings } from '../../protocol/proxy-report.js';
import type { NodeClient } from '../../transport/node-client.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import { unlessRefused } from '../shared/deployment/info.js';
import { scan } from '../shared/deployment/walk.js';
import { NO_PROGRESS, type Progress } from '../shared/progress.js';
import { type WatchOptions, watchTraffic } from '../shared/traffic/monitor.js';
import { asTool, proxySettings, watchProxy } from '../shared/traffic/proxy.js';
import { formatBytes, formatCount, formatDuration } from '../shared/units.js';
import { conclude, type Judging } from './conclude.js';
import { isOfSpringSession } from './libraries.js';
import { readLog } from './log-file.js';
import { replayEarlier } from './proxy/earlier.js';
import { Replay } from './replay.js';
import type { Rehearsal } from './result.js';
import { earlierSubscribers } from './subscribers.js';
import { Tally } from './tally.js';

export interface RehearseOptions extends Judging {
  readonly plan?: RenamePlan | undefined;
  /** Judge JDK-serialized String keys by their text. */
  readonly decodeJdk?: boolean | undefined;
  /** The database that becomes the cluster's only one, with no prefix. */
  readonly database?: number | undefined;
  /** Judges the traffic as a proxy with these flags would. A proxy that is watched has its own. */
  readonly proxy?: Pick<ProxySettings, 'emulate' | 'trust'> | undefined;
  /** Lua from the application's source, for scripts that were loaded before the traffic began. */
  readonly scripts?: readonly string[] | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly progress?: Progress | undefined;
}

export interface LiveOptions extends RehearseOptions {
  readonly duration: number;
  /** The most that a server may hold for MONITOR, in bytes. */
  readonly maxBuffer: number;
  /** Called once every server is being watched. */
  onWatching?(by: 'monitor' | 'proxy'): void;
}

function describe({ totals }: Tally): string {
  return `${formatCount(totals.commands)} commands, ${formatCount(totals.conflicts)} across slots`;
}

function tallyFor({ plan, decodeJdk, proxy, database = 0, scripts = [] }: RehearseOptions): Tally {
  const rules = plan?.lines.map(({ source }) => source) ?? [];
  const tally = new Tally(plan, decodeJdk, proxy && { ...proxy, plan: rules, database, uptime: 0 }, database);
  tally.scripts.offer(scripts);
  return tally;
}

const SCAN_PAGES = 20;
const SCAN_PAGE = 250;

/** The proposed rules must leave alone keys of other patterns, also those that nobody happens to use. */
async function sampleKeys(node: NodeClient, tally: Tally): Promise<void> {
  let pages = 0;
  for await (const names of scan(node, () => SCAN_PAGE)) {
    for (const name of names) tally.stored(name);
    if (++pages === SCAN_PAGES) return;
  }
}

async function learnCommands(node: NodeClient, tally: Tally): Promise<void> {
  tally.commands.learn((await unlessRefused(node.call<unknown[]>(['COMMAND']))) ?? []);
  const libraries = await unlessRefused(node.call<{ library_code: string }[]>(['FUNCTION', 'LIST', 'WITHCODE']));
  for (const library of libraries ?? []) tally.scripts.loadLibrary(library.library_code);
}

async function learnClientNames(node: NodeClient, tally: Tally): Promise<void> {
  const list = (await unlessRefused(node.call<string>(['CLIENT', 'LIST']))) ?? '';
  for (const { address, name } of parseClientList(list)) if (name !== '') tally.nameClient(address, name);
}

/** What happened before MONITOR starts, and so will not be in it. Whatever a server refuses is done without. */
async function learnBackground(source: Deployment, tally: Tally): Promise<void> {
  for (const [index, { primary }] of source.shards.entries()) {
    const node = await source.open(primary);
    try {
      if (index === 0) await learnCommands(node, tally);
      await learnClientNames(node, tally);
      await unlessRefused(sampleKeys(node, tally));
      // A proxy gathers the events of all shards, and one that is watched has kept its clients' subscriptions.
      if (tally.proxy !== undefined) continue;
      const hasSpringSession = [...tally.seenPatterns].some(({ example }) => isOfSpringSession(example));
      tally.subscribers.push(...((await earlierSubscribers(node, hasSpringSession)) ?? []));
    } finally {
      node.close();
    }
  }
}

/** Replays a saved MONITOR log against a cluster's rules. `source` is the deployment that it is from, if that is at hand. */
export async function rehearseLog(path: string, options: RehearseOptions, source?: Deployment): Promise<Rehearsal> {
  const { signal = new AbortController().signal, progress = NO_PROGRESS } = options;
  const tally = tallyFor(options);
  if (source !== undefined) await learnBackground(source, tally);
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

/** How to watch, so that each line is replayed. */
function replaying(tally: Tally, replays: Replay[], options: LiveOptions, by: 'monitor' | 'proxy'): WatchOptions {
  const { duration, maxBuffer, signal = new AbortController().signal, progress = NO_PROGRESS } = options;
  let announce = options.onWatching;
  return {
    duration,
    maxBuffer,
    signal,
    listener() {
      const replay = new Replay(tally);
      replays.push(replay);
      return (line) => replay.feed(line);
    },
    onTick(elapsed) {
      announce?.(by);
      announce = undefined;
      progress.update(() => `Watched ${formatDuration(elapsed)} of ${formatDuration(duration)}: ${describe(tally)}`);
    },
  };
}

async function rehearseProxy(source: Deployment, settings: ProxySettings, options: LiveOptions): Promise<Rehearsal> {
  const plan = options.plan?.isEmpty === false ? options.plan : new RenamePlan(settings.plan);
  const tally = new Tally(plan, options.decodeJdk, settings);
  tally.scripts.offer(options.scripts ?? []);
  await learnBackground(source, tally);
  const replays: Replay[] = [];
  const { ending, milliseconds, first, last } = await watchProxy(source, {
    ...replaying(tally, replays, options, 'proxy'),
    onScript: (text) => void tally.scripts.withSource(text),
  }).finally(() => options.progress?.clear());
  for (const replay of replays) replay.finish();
  replayEarlier(first, tally);
  for (const [address, name] of [...first.clients, ...last.clients]) tally.nameClient(address, name);
  return conclude(tally, { source: source.label, ending, milliseconds }, options, { settings, first, last });
}

/**
 * Replays what a running deployment gets, as it comes, and what a proxy has kept of earlier calls. Rejects with
 * `MonitorRefused` if MONITOR is denied.
 */
export async function rehearseLive(source: Deployment, options: LiveOptions): Promise<Rehearsal> {
  const settings = await proxySettings(source);
  if (settings !== undefined) return rehearseProxy(asTool(source), settings, options);
  const tally = tallyFor(options);
  await learnBackground(source, tally);
  const replays: Replay[] = [];
  const watch = watchTraffic(source, replaying(tally, replays, options, 'monitor'));
  const { ending, milliseconds, ...monitor } = await watch.finally(() => options.progress?.clear());
  for (const replay of replays) replay.finish();
  return conclude(tally, { source: source.label, ending, milliseconds, monitor }, options);
}
