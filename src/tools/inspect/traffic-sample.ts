import { keyPositions } from '../../protocol/commands/key-positions.js';
import { lookupCommand } from '../../protocol/commands/lookup.js';
import type { Deployment } from '../shared/deployment/deployment.js';
import type { Name } from '../shared/deployment/walk.js';
import { detached } from '../shared/key-segments.js';
import { watchTraffic } from '../shared/traffic/monitor.js';
import { MonitorLine, unescaped } from '../shared/traffic/monitor-line.js';

/** MONITOR slows a busy server, so it ends at the first of these. */
const MOST = { milliseconds: 1000, uses: 20_000, buffer: 4 * 1024 * 1024 };
/** A server that has not used a key in this many milliseconds has no hot one. */
const IDLE = 150;

/** How often each key is used during a moment of live traffic. Throws `MonitorRefused`. */
export async function sampleTraffic(source: Deployment, signal: AbortSignal | undefined): Promise<[Name, number][]> {
  const counts = new Map<string, number>();
  const enough = new AbortController();
  const line = new MonitorLine();
  let uses = 0;

  /** KEYS may hold values, so a script counts for the keys that it touches, once each. */
  function listener(): (text: string) => void {
    const touched = new Set<string>();
    return (text) => {
      if (enough.signal.aborted || !line.read(text)) return;
      if (!line.fromScript) touched.clear();
      if (line.database !== source.database || !line.readUpTo(Number.POSITIVE_INFINITY)) return;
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
  return Array.from(counts, ([key, times]) => [unescaped(key), times]);
}
