import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { ReplyError } from '../../../base/errors.js';
import type { Endpoint } from '../../../cluster/layout.js';
import { formatAddress } from '../../../transport/address.js';
import type { NodeClient } from '../../../transport/node-client.js';
import type { Deployment } from '../deployment/deployment.js';
import { unlessRefused } from '../deployment/info.js';

/** Why watching stopped. All but `complete` mean that it stopped early. */
export type Ending = 'complete' | 'interrupted' | 'fell-behind' | 'connection-lost';

export interface WatchOptions {
  readonly duration: number;
  /** The most that a server may hold for this reader, in bytes. */
  readonly maxBuffer: number;
  readonly signal: AbortSignal;
  /** Gives what takes the lines of one server. */
  listener(server: Endpoint): (line: string) => void;
  /** Called when every server is being watched, and often from then on. */
  onTick(elapsed: number): void;
}

export interface Watch {
  readonly ending: Ending;
  readonly milliseconds: number;
  /** What the servers formatted and sent. */
  readonly bytes: number;
  /** The most that one of them was seen to hold for this reader. Null if it would not say. */
  readonly peakBuffer: number | null;
}

export class MonitorRefused extends Error {
  constructor(
    readonly problem: string,
    readonly fix: string,
  ) {
    super(`${problem}\n${fix}`);
  }
}

const TICK = 50;
/** Where the buffer can't be seen, lines that arrive this much later than the earliest did show that it grows. */
const MAX_DELAY = 1000;

/** One server's MONITOR connection, and a second one that looks at the first one's buffer. */
class NodeMonitor {
  bytes = 0;
  peakBuffer: number | null = null;
  lost = false;
  private readonly connections: NodeClient[] = [];
  private bufferQuery: (string | number)[] | undefined;
  private latest: string | undefined;
  private leastDelay = Number.POSITIVE_INFINITY;

  async open(source: Deployment, node: Endpoint, listener: (line: string) => void): Promise<void> {
    const control = await source.open(node);
    this.connections.push(control);
    const monitor = await source.open(node, {
      onPush: ([line]) => {
        if (typeof line !== 'string') return;
        this.bytes += line.length + 3;
        this.latest = line;
        listener(line);
      },
      onClose: () => {
        this.lost = true;
      },
    });
    this.connections.push(monitor);
    const id = await unlessRefused(monitor.call<number>(['CLIENT', 'ID']));
    const query = ['CLIENT', 'LIST', 'ID', id ?? 0];
    if (id !== undefined && (await unlessRefused(control.call(query)))) this.bufferQuery = query;
  }

  async start(node: Endpoint): Promise<void> {
    await this.connections[1]?.call(['MONITOR']).catch((error: Error) => {
      if (!(error instanceof ReplyError)) throw error;
      throw new MonitorRefused(
        `${formatAddress(node)} refuses MONITOR, so its traffic could not be checked: ${error.message}`,
        'Allow the command (+monitor), or rehearse on a staging server, or on a saved log with --log.',
      );
    });
  }

  async isBehind(maxBuffer: number): Promise<boolean> {
    if (this.bufferQuery === undefined) return this.isLate();
    const entry = await this.connections[0]?.call<string>(this.bufferQuery).catch(() => {
      this.lost = true;
    });
    const buffer = Number(/ omem=(\d+)/.exec(entry ?? '')?.[1] ?? 0);
    this.peakBuffer = Math.max(this.peakBuffer ?? 0, buffer);
    return buffer > maxBuffer;
  }

  close(): void {
    for (const connection of this.connections) connection.close();
  }

  /** The two clocks need not agree, for only the change in their difference counts. */
  private isLate(): boolean {
    if (this.latest === undefined) return false;
    const delay = performance.now() - Number.parseFloat(this.latest) * 1000;
    this.latest = undefined;
    this.leastDelay = Math.min(this.leastDelay, delay);
    return delay - this.leastDelay > MAX_DELAY;
  }
}

/** Runs MONITOR on every primary, and stops early rather than let a server's buffer for it grow. */
export async function watchTraffic(source: Deployment, options: WatchOptions): Promise<Watch> {
  const monitors = new Map(source.shards.map(({ primary }) => [primary, new NodeMonitor()]));
  let ending: Ending | undefined;
  // Ctrl-Z would stop the reading but not the sending, and nobody would be there to see the buffer grow.
  const suspend = (): void => {
    ending ??= 'interrupted';
  };
  process.on('SIGTSTP', suspend);
  try {
    for (const [node, monitor] of monitors) await monitor.open(source, node, options.listener(node));
    for (const [node, monitor] of monitors) await monitor.start(node);
    const start = performance.now();
    const elapsed = (): number => performance.now() - start;
    // Each server has its own loop, so that one which hangs does not leave the others unguarded.
    const guard = async (monitor: NodeMonitor): Promise<void> => {
      while (ending === undefined) {
        options.onTick(elapsed());
        await sleep(TICK);
        // Decided before the last round trip, so that all that was sent until now gets read.
        const due = options.signal.aborted ? 'interrupted' : elapsed() >= options.duration ? 'complete' : undefined;
        const behind = await monitor.isBehind(options.maxBuffer);
        if (!behind) await nextTurn();
        ending ??= behind ? 'fell-behind' : monitor.lost ? 'connection-lost' : due;
      }
    };
    await Promise.race([...monitors.values()].map(guard));
    const peaks = [...monitors.values()].flatMap(({ peakBuffer }) => peakBuffer ?? []);
    return {
      ending: ending ?? 'complete',
      milliseconds: elapsed(),
      bytes: [...monitors.values()].reduce((sum, monitor) => sum + monitor.bytes, 0),
      peakBuffer: peaks.length > 0 ? Math.max(...peaks) : null,
    };
  } finally {
    process.off('SIGTSTP', suspend);
    for (const monitor of monitors.values()) monitor.close();
  }
}
