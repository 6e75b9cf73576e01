/** The rules for INFO and CONFIG in Java, which concern each node of a cluster by itself. */

import { textOf } from '../files/source-file.js';
import type { Operation } from '../model.js';
import { setupOf, type Versions } from '../project/java-facts.js';
import { DRIVER_NAMES, type Driver } from '../project/project.js';
import { type Advice, by, must, way } from './advice.js';
import { FIGURES, onEveryPrimary } from './call-fixes.js';
import { error, type Problem, warning } from './problem.js';

/** What INFO says of one node's load. Its version, which is all that much code asks for, is the same on all. */
export const NODE_FIGURE =
  /used_memory|maxmemory|connected_clients|keyspace_(hits|misses)|instantaneous_|total_(commands|connections)|(evicted|expired)_keys|\bdb0\b|cmdstat_/;
export const LOAD_SECTION = /['"](memory|keyspace|clients|cpu|\w*stats)['"]/i;

/** An example of a name, and what to do. */
const PREFIXED: Record<'info' | 'config', readonly [name: string, fix: Advice]> = {
  info: [
    'used_memory',
    must(FIGURES, way("read each primary's entry, whose name has that node's address before it", ['server'])),
  ],
  config: ['maxmemory', by(way("read the entries whose names have a node's address before them", ['server']))],
};

export function configSetProblem(
  { command, perNode }: Operation,
  driver: Driver,
  versions?: Versions,
): Problem | undefined {
  const reach = command === 'config set' && !perNode ? setupOf('configSet', driver, versions) : undefined;
  if (!reach || reach === 'all-nodes') return undefined;
  const fix = onEveryPrimary(driver, command);
  return reach === 'absent'
    ? error('unsupported-call', `The JedisCluster of Jedis ${versions?.jedis} has no configSet().`, fix)
    : error(
        'single-node-command',
        `${DRIVER_NAMES[driver]} sends CONFIG SET to one node of a cluster, so the others stay as they are.`,
        fix,
      );
}

export function nodeReplyProblem({ command, method, perNode, place }: Operation, driver: Driver): Problem | undefined {
  const asked = command === 'info' ? command : method === 'getConfig' && command === 'config' && command;
  if (!asked || perNode) return undefined;
  const { text, path } = place.file;
  const reply = setupOf(asked === 'info' ? 'infoReply' : 'configReply', driver.replace('reactive', 'lettuce'));
  if (reply === 'prefixed') {
    const [name, fix] = PREFIXED[asked];
    const message = `On a cluster Spring puts a node's address before each name, as in 10.0.0.1:7000.${name}, so a lookup by the plain name gives null.`;
    const looksUp = /\.(getProperty\(|get\(")/.test(text);
    return { ...(looksUp ? error : warning)('per-node-reply', message, fix), cause: `${path} ${asked}` };
  }
  // The nodes of a cluster have the same settings.
  if (reply !== 'one-node' || asked === 'config' || !(NODE_FIGURE.test(text) || LOAD_SECTION.test(textOf(place))))
    return undefined;
  const message = `${DRIVER_NAMES[driver]} sends info to one node of a cluster, so its figures are of that node alone.`;
  return { ...warning('per-node-reply', message, onEveryPrimary(driver, asked)), cause: path };
}
