/** Reads a proxy's findings and traffic, in place of MONITOR. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionError, TimeoutError } from '../../../base/errors.js';
import type { Endpoint, Shard } from '../../../cluster/layout.js';
import type { ProxyFindings, ProxySettings, ProxyTraffic } from '../../../protocol/proxy-report.js';
import type { NodeClient } from '../../../transport/node-client.js';
import type { Deployment } from '../deployment/deployment.js';
import { unlessRefused } from '../deployment/info.js';
import type { Ending, WatchOptions } from './monitor.js';

const TICK = 20;

export interface ProxyWatch {
  readonly ending: Ending;
  readonly milliseconds: number;
  /** What it had found when the watch began, and when that ended. */
  readonly first: ProxyFindings;
  readonly last: ProxyFindings;
}

async function ask<T>(node: NodeClient, ...words: (string | number)[]): Promise<T> {
  return JSON.parse(await node.call<string>(['SLOTWISE', ...words])) as T;
}

const firstOf = (source: Deployment): Endpoint => (source.shards[0] as Shard).primary;

/** Undefined if it is no proxy. */
export async function proxySettings(source: Deployment): Promise<ProxySettings | undefined> {
  if (source.mode === 'cluster') return undefined;
  const node = await source.open(firstOf(source));
  return unlessRefused(ask<ProxySettings>(node, 'SETTINGS')).finally(() => node.close());
}

/** The same proxy, which doesn't take what is sent through this for an application's traffic. */
export function asTool(proxy: Deployment): Deployment {
  return {
    ...proxy,
    async open(endpoint, options) {
      const node = await proxy.open(endpoint, options);
      await ask(node, 'SETTINGS').catch((error: unknown) => {
        node.close();
        throw error;
      });
      return node;
    },
    inDatabase: (database) => asTool(proxy.inDatabase(database)),
  };
}

/** `onScript` gets the text of each script, as a line has it, before any line that names it. */
export async function watchProxy(
  source: Deployment,
  options: WatchOptions & { onScript(text: string): void },
): Promise<ProxyWatch> {
  const node = await source.open(firstOf(source));
  try {
    const first = await ask<ProxyFindings>(node, 'WATCH', options.maxBuffer);
    for (const text of first.scripts) options.onScript(text);
    const listener = options.listener(firstOf(source));
    const start = performance.now();
    const elapsed = (): number => performance.now() - start;
    try {
      for (;;) {
        options.onTick(elapsed());
        await sleep(TICK);
        const due = options.signal.aborted ? 'interrupted' : elapsed() >= options.duration ? 'complete' : undefined;
        const { scripts, lines, overflowed } = await ask<ProxyTraffic>(node, 'TRAFFIC');
        for (const text of scripts) options.onScript(text);
        for (const line of lines) listener(line);
        const ending = overflowed ? 'fell-behind' : due;
        if (ending !== undefined) return { ending, milliseconds: elapsed(), first, last: await ask(node, 'FINDINGS') };
      }
    } catch (error) {
      if (!(error instanceof ConnectionError || error instanceof TimeoutError)) throw error;
      return { ending: 'connection-lost', milliseconds: elapsed(), first, last: first };
    }
  } finally {
    node.close();
  }
}
