/** The rules for calls of Node's clients that go wrong whatever their keys are. */

import { type SourceFile, textOf } from '../files/source-file.js';
import { type Operation, siteOf } from '../model.js';
import { absence, type Instead } from '../project/node-facts.js';
import { DRIVER_NAMES, type Driver, type Project } from '../project/project.js';
import { isAtLeast } from '../project/versions.js';
import { type Advice, by, must, way } from './advice.js';
import { onEveryPrimary } from './call-fixes.js';
import { concernsEveryNode } from './commands.js';
import { error, type Problem } from './problem.js';

const INSTEAD: Record<Exclude<Instead, 'on-primaries'>, Advice> = {
  'on-a-node': by(
    way(
      'call it on cluster.nodeClient(master)',
      ['server'],
      "one node's reply will do, which for WAIT is that of the connection which wrote",
    ),
  ),
  'per-connection': must(
    'It concerns one connection, and a cluster client has one to each node. An id means something only there.',
  ),
  'by-cursor': by(way('call hScan, sScan or zScan until the cursor is 0', ['result'])),
  'own-connection': must(
    'A blocking command needs a cluster client of its own, and a check and its write must become one Lua script, with keys of one slot.',
  ),
  'command-options': by(way('pass the option to withCommandOptions()', [])),
  multi: by(way('queue the commands on multi()', ['result'], 'their keys share a slot')),
  promises: by(way('call the methods that return promises', ['result'], 'no library needs the callbacks')),
};

/** Commands that set a node up, or tell of it alone. The first row that fits decides. */
const OF_ONE_NODE: readonly (readonly [
  commands: RegExp,
  drivers: RegExp,
  problem: (start: string, loop: Advice, driver: Driver) => Problem,
])[] = [
  [
    /^(config set|function (load|delete|flush|restore))$/,
    /^(ioredis|node-redis-old)$/,
    (start, loop) => error('single-node-command', `${start}, so the others stay as they are.`, loop),
  ],
  [
    /^(save|bgsave|bgrewriteaof)$/,
    /^(ioredis|node-redis-old)$/,
    (start, loop) => error('single-node-command', `${start}, so the keys on the others are not saved.`, loop),
  ],
  [
    /^pubsub (numsub|numpat|channels)$/,
    /^(ioredis|node-redis)/,
    (start, _, driver) =>
      error(
        'per-node-reply',
        `${start}, which knows only its own subscribers.`,
        must(
          'It must reach every node, since clients may subscribe on replicas too, and callers must get one reply for all.',
          way(
            `send it to each of ${driver === 'ioredis' ? "cluster.nodes('all')" : 'masters and replicas, through nodeClient()'}, and add up the counts or unite the names`,
            ['server'],
          ),
        ),
      ),
  ],
  [
    /^client (id|unblock)$/,
    /^(ioredis|node-redis)/,
    (start) =>
      error(
        'per-node-reply',
        `${start}. Each node numbers its own connections, so an id may be another's too, and means nothing on other nodes.`,
        by(
          way(
            'use a random id, such as crypto.randomUUID()',
            [],
            'it only tells processes apart, and no reader needs a number',
          ),
          way('ask for the id and use it on one node, that of the connection which it is to name', ['server']),
        ),
      ),
  ],
  [
    /^wait(aof)?$/,
    /^(ioredis|node-redis-old)$/,
    (start) =>
      error(
        'per-node-reply',
        `${start}, so it says nothing of a write to another.`,
        must('It must follow the write on the same connection, to the primary of that key.'),
      ),
  ],
  [
    /^(client (list|kill)|memory stats|script flush|slowlog (get|len))$/,
    /^(ioredis|node-redis-old)$/,
    (start, loop) => error('per-node-reply', `${start}, so it covers that node alone.`, loop),
  ],
];

function absentMethod({ command, method }: Operation, driver: Driver, version?: string): Problem | undefined {
  const instead = absence(driver, version, method);
  if (!instead) return undefined;
  const owner = driver === 'ioredis' ? "ioredis's Cluster" : `The cluster client of node-redis ${version}`;
  const message = `${owner} has no ${method}(), so the call throws TypeError.`;
  const fix = instead === 'on-primaries' ? onEveryPrimary(driver, command) : INSTEAD[instead];
  return concernsEveryNode(command)
    ? error('single-node-command', message, fix)
    : { ...error('unsupported-call', message, fix), cause: command };
}

/** `mayBeSingle` is true where the code has a cluster client too, so that a call that only one server takes may be for one. */
export function nodeCallProblem(operation: Operation, project: Project, mayBeSingle: boolean): Problem | undefined {
  const { api, command, method, perNode, place } = operation;
  if (perNode || place.file.kind === 'java' || operation.kind === 'loop') return undefined;
  const driver = project.driverOf(api, place.file);
  const version = project.node.of(place.file).find((each) => each.api === 'node-redis')?.version;
  const isRaw = textOf(siteOf(operation)).includes('sendCommand(');
  const absent =
    isRaw || (mayBeSingle && !concernsEveryNode(command)) ? undefined : absentMethod(operation, driver, version);
  // An object that is only named as a client may be a store with such a method of its own.
  if (api === 'node' && /^(save|wait)$/.test(command)) return undefined;
  // A batch goes to the node of its keys.
  if (command.startsWith('wait') && operation.inBatch) return absent;
  if (command === 'client id' && operation.isDiscarded) return absent;
  const ofOneNode = OF_ONE_NODE.find(([commands, drivers]) => commands.test(command) && drivers.test(driver))?.[2];
  const start = `On a cluster ${DRIVER_NAMES[driver]} sends ${command.toUpperCase() || method} to any one node`;
  return absent ?? ofOneNode?.(start, onEveryPrimary(driver, command), driver);
}

/** ioredis asks only that a pipeline's keys be on one node, as those of one page are. */
export function withOnePage(problem: Problem, { kind, isOfOnePage }: Operation): Problem {
  if (kind !== 'pipeline' || !isOfOnePage) return problem;
  const message =
    'The keys of this pipeline are one page of a scan, and so on one node. ioredis rejects exec() if a slot has just moved, or once the pages of several nodes are joined.';
  return { ...problem, severity: 'warning', message };
}

/** From version 4, node-redis takes these commands' keys in one array, and drops further arguments. */
const TAKES_ARRAY = /^(del|unlink|exists|touch)$/;

/** A problem of keys in several slots, unless only the first of them is sent. */
export function withDroppedKeys(
  problem: Problem,
  { api, command, method, hasKeysApart, place, through }: Operation,
  project: Project,
  sources: readonly SourceFile[],
): Problem {
  const site = through[0] ?? place;
  if (!hasKeysApart || !TAKES_ARRAY.test(command) || site.file.kind === 'java') return problem;
  const [only, ...others] = project.node.of(site.file);
  const drops =
    api !== 'ioredis' &&
    only?.api === 'node-redis' &&
    others.length === 0 &&
    isAtLeast(only.version, 4) &&
    textOf(site).includes(`.${method}(`) &&
    !sources.some(({ text }) => /\blegacyMode\b|\.legacy\(/.test(text));
  const message = `node-redis ${only?.version} ignores all but the first argument of ${method}, on one server too. In an array, these keys would fail with CROSSSLOT.`;
  return drops ? { ...problem, severity: 'note', message } : problem;
}
