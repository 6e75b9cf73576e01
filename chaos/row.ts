import { type ClusterOptions, type LocalCluster, type LocalNode, startCluster } from '../src/dev/index.js';
import type { NO_VIOLATIONS } from '../test/faults/history.js';
import { keyOn } from '../test/support/keys.js';

/** One line of the table. */
export interface Row {
  readonly id: string;
  readonly fault: string;
  readonly target: string;
  /** Whatever it puts in `cleanUp` is run afterwards, last first. */
  run(cleanUp: CleanUp): Promise<{ result: string; met: boolean }>;
}

export type CleanUp = (() => unknown)[];
export type Violations = Record<keyof typeof NO_VIOLATIONS, unknown[]>;

/** Calls a second, of which three in four are writes. */
export const LOAD = { perSecond: 4000 };

export async function clusterFor(cleanUp: CleanUp, options: ClusterOptions = {}): Promise<LocalCluster> {
  const cluster = await startCluster({ nodeTimeout: 2000, ...options });
  cleanUp.push(() => cluster.stop());
  return cluster;
}

export function keysOn(cluster: LocalCluster, node: LocalNode, count: number): Promise<string[]> {
  return Promise.all(Array.from({ length: count }, () => keyOn(cluster, node)));
}

export function noneOf(violations: Violations): boolean {
  return Object.values(violations).every((entries) => entries.length === 0);
}

export function counted(count: number): string {
  return count.toLocaleString('en');
}
