import { displayKey } from '../../base/display.js';
import { SlotwiseError } from '../../base/errors.js';
import { keyPositions } from '../../protocol/commands/key-positions.js';
import { lookupCommand } from '../../protocol/commands/lookup.js';
import { slotOfName } from '../../protocol/keys/slot.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import type { Name } from '../shared/deployment/walk.js';
import { detached } from '../shared/key-segments.js';
import { MonitorRefused, watchTraffic } from '../shared/traffic/monitor.js';
import { MonitorLine, unescaped } from '../shared/traffic/monitor-line.js';
import { formatShare } from '../shared/units.js';
import type { Gaps } from './gaps.js';
import { databasesIn, type NodeProbe } from './node-probe.js';
import type { HotKeys, InspectFinding } from './result.js';
import { Top } from './top.js';

const LISTED = 10;
const HOT_SHARE = 0.1;
/** A lower score is too little use to call a key hot. For LFU it stands for about 500 uses. */
const LEAST_SCORE: Record<HotKeys['method'], number> = { lfu: 15, hotkeys: 1000, monitor: 20 };
const LFU_CEILING = 255;
const HOUR = 3_600_000;
const NO_SUCH_KEY = '(a name that no key has)';

const HOT_KEY_SOURCES: Record<HotKeys['method'], string> = {
  lfu: "the server's LFU counters",
  hotkeys: "the server's HOTKEYS session",
  monitor: 'a moment of live traffic',
};

interface HotkeysSession {
  readonly 'collection-start-time-unix-ms': number;
  readonly 'collection-duration-ms': number;
  readonly 'all-commands-all-slots-us': number;
  readonly 'by-cpu-time-us'?: (Name | number)[];
}

interface Reading {
  readonly key: Name;
  /** Undefined if the server doesn't say. */
  readonly database?: number;
  readonly score: number;
  readonly weight: number;
  /** The name may be a value, and is not to be printed. */
  readonly hidden?: boolean;
}

/** A counter starts at 5, and with the default lfu-log-factor each step takes 10 more uses than the one before. */
function usesBehind(counter: number): number {
  return 5 * Math.max(0, counter - 5) ** 2;
}

function isRecent(session: HotkeysSession | undefined): session is HotkeysSession {
  if (session?.['by-cpu-time-us'] === undefined) return false;
  return session['collection-start-time-unix-ms'] + session['collection-duration-ms'] > Date.now() - HOUR;
}

/** MONITOR slows a busy server, so it ends at the first of these. */
const MOST = { milliseconds: 1000, uses: 20_000, buffer: 4 * 1024 * 1024 };
/** A server that has not used a key in this many milliseconds has no hot one. */
const IDLE = 150;

/** How often each key is used during a moment of live traffic. Throws `MonitorRefused`. */
async function sampleTraffic(
  source: Deployment,
  databases: readonly number[],
  signal: AbortSignal | undefined,
): Promise<Reading[]> {
  const byDatabase = new Map(databases.map((database) => [database, new Map<string, number>()]));
  const enough = new AbortController();
  const line = new MonitorLine();
  let uses = 0;

  /** KEYS may hold values, so a script counts for the keys that it touches, once each. */
  function listener(): (text: string) => void {
    const touched = new Set<string>();
    return (text) => {
      if (enough.signal.aborted || !line.read(text)) return;
      if (!line.fromScript) touched.clear();
      const counts = byDatabase.get(line.database);
      if (counts === undefined || !line.readUpTo(Number.POSITIVE_INFINITY)) return;
      const info = lookupCommand(line.args[0] as string, line.args[1]);
      if (info === undefined || info.runsScript) return;
      for (const position of keyPositions(info, line.args)) {
        const key = line.args[position] as string;
        if (touched.has(key)) continue;
        if (line.fromScript) touched.add(key);
        const known = counts.get(key);
        counts.set(known === undefined ? detached(key) : key, (known ?? 0) + 1);
        if (++uses === MOST.uses) enough.abort();
      }
    };
  }

  await watchTraffic(source, {
    duration: MOST.milliseconds,
    maxBuffer: MOST.buffer,
    signal: enough.signal,
    listener,
    onTick(elapsed) {
      if (signal?.aborted || (uses === 0 && elapsed >= IDLE)) enough.abort();
    },
  });
  return [...byDatabase].flatMap(([database, counts]) =>
    Array.from(counts, ([key, times]) => ({ key: unescaped(key), database, score: times, weight: times })),
  );
}

/** Finds hot keys in whatever the servers offer. It changes no setting, and starts no HOTKEYS session. */
export class HotKeyFinder {
  private method: HotKeys['method'] | undefined;
  private total = 0;
  private readonly top = new Top<Reading>(LISTED, ({ weight }) => weight);

  constructor(private readonly gaps: Gaps) {}

  /** Picks the method, and takes its readings unless they come with the walk. */
  async start(source: Deployment, probes: readonly NodeProbe[], monitor: boolean, signal?: AbortSignal): Promise<void> {
    if (probes.every(({ policy }) => policy?.includes('lfu'))) {
      this.method = 'lfu';
      return;
    }
    // Older servers would count the unknown command as an error.
    const asked =
      source.server === 'redis' && Number.parseInt(source.version, 10) >= 8
        ? probes.filter(({ database }) => database === source.database)
        : [];
    const replies = await Promise.all(asked.map((probe) => probe.ask<HotkeysSession[] | null>(['HOTKEYS', 'GET'])));
    const sessions = replies.map((reply) => reply?.[0]);
    if (sessions.length > 0 && sessions.every(isRecent)) await this.readSessions(sessions, asked);
    else if (monitor) await this.readTraffic(source, databasesIn(probes), signal);
    else
      this.gaps.add(
        'hot-keys',
        'The server keeps no figures on them, and MONITOR runs only with `slotwise inspect --monitor`.',
      );
  }

  async readCounters(probe: NodeProbe, keys: readonly Name[]): Promise<void> {
    if (this.method !== 'lfu') return;
    const counters = await probe.askEach<number | null>(['OBJECT', 'FREQ', 'key'], keys, 'hot-keys');
    for (const [index, counter] of counters.entries()) {
      const weight = usesBehind(counter ?? 0);
      this.total += weight;
      if (counter && weight > 0)
        this.top.add({ key: keys[index] as Name, database: probe.database, score: counter, weight });
    }
  }

  result(newName: (key: string | Buffer, database: number | undefined) => string | Buffer): HotKeys | undefined {
    const keys = this.top.items.map(({ key, database, score, weight, hidden }) => ({
      key: hidden ? NO_SUCH_KEY : displayKey(key),
      slot: slotOfName(newName(key, database)),
      score,
      share: weight / this.total,
    }));
    return this.method && { method: this.method, keys };
  }

  /** HOTKEYS counts all that a script was given in KEYS, values too. */
  private async readSessions(sessions: readonly HotkeysSession[], probes: readonly NodeProbe[]): Promise<void> {
    this.method = 'hotkeys';
    for (const [index, session] of sessions.entries()) {
      const { 'by-cpu-time-us': pairs = [], 'all-commands-all-slots-us': total } = session;
      this.total += total;
      for (let i = 0; i < pairs.length; i += 2) {
        const [key, score] = [pairs[i] as Name, pairs[i + 1] as number];
        const type = (await probes[index]?.ask<string>(['TYPE', key])) ?? 'none';
        this.top.add({ key, score, weight: score, hidden: type === 'none' });
      }
    }
  }

  private async readTraffic(
    source: Deployment,
    databases: readonly number[],
    signal: AbortSignal | undefined,
  ): Promise<void> {
    try {
      for (const reading of await sampleTraffic(source, databases, signal)) {
        this.total += reading.score;
        this.top.add(reading);
      }
      if (this.total >= LEAST_SCORE.monitor) this.method = 'monitor';
      else this.gaps.add('hot-keys', 'The server keeps no figures on them, and had next to no traffic to listen to.');
    } catch (error) {
      if (!(error instanceof MonitorRefused || error instanceof SlotwiseError)) throw error;
      const why = error instanceof MonitorRefused ? 'refuses MONITOR.' : `could not be listened to: ${error.message}`;
      this.gaps.add('hot-keys', `The server keeps no figures on them, and ${why}`);
    }
  }
}

export function hotKeyFindings(heat: HotKeys | undefined): InspectFinding[] {
  if (heat === undefined) return [];
  const { method } = heat;
  // A full counter has stopped counting, so its key's share is too low by any amount.
  const hot = heat.keys.filter(
    ({ score, share }) =>
      (score >= LEAST_SCORE[method] && share >= HOT_SHARE) || (method === 'lfu' && score === LFU_CEILING),
  );
  return hot.map(({ key, slot, share }) => ({
    rule: 'hot-key',
    severity: 'warning',
    message: `${key} gets about ${formatShare(share, 1)} of all use, going by ${HOT_KEY_SOURCES[method]}. The one shard with slot ${slot} has to serve it all.`,
    fix: 'Cache it in the client, read it from replicas, or spread a counter over several keys.',
    keys: [key],
  }));
}
