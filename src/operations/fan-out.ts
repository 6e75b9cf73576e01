/** Commands without keys that concern every shard or every node. */
import { obeySignal } from '../cluster/aborts.js';
import { Call } from '../cluster/call.js';
import type { Node, NodeLane } from '../cluster/node.js';
import type { Router } from '../cluster/router.js';
import { viewOf } from '../cluster/settings.js';
import { BatchError, type BatchResult, type SlotwiseError, TimeoutError } from '../errors.js';
import { now } from '../transport/clock.js';
import { reachOf } from './policy.js';

type Combine = (replies: never[]) => unknown;

const KEYSPACE = /^(flush|dbsize|keys|randomkey)/;

const sum: Combine = (counts: number[]) => counts.reduce((total, count) => total + count, 0);
const union: Combine = (lists: unknown[][]) => [...new Map(lists.flat().map((name) => [String(name), name])).values()];

/** For `[channel, count, channel, count, …]`. */
const sumPairs: Combine = (lists: unknown[][]) =>
  lists.reduce((total, list) => total.map((item, i) => (i % 2 === 0 ? item : Number(item) + Number(list[i]))));

/** By command, or else by the server's `response_policy`. Without either, all replies are alike. */
const COMBINE: Record<string, Combine> = {
  keys: (lists: unknown[][]) => lists.flat(),
  randomkey: (keys: unknown[]) => {
    const found = keys.filter((key) => key !== null);
    return found[Math.floor(Math.random() * found.length)] ?? null;
  },
  'pubsub|channels': union,
  'pubsub|shardchannels': union,
  'pubsub|numsub': sumPairs,
  'pubsub|shardnumsub': sumPairs,
  'pubsub|numpat': sum,
  'slowlog|get': (lists: unknown[][]) => lists.flat(),
  agg_sum: sum,
  agg_min: (counts: number[]) => Math.min(...counts),
  agg_max: (counts: number[]) => Math.max(...counts),
  agg_logical_and: (lists: number[][]) => lists.reduce((all, list) => all.map((flag, i) => flag && Number(list[i]))),
};

type Answer = BatchResult & { readonly server: Node };

export async function fanOut(router: Router, whole: Call): Promise<unknown> {
  if (whole.view.signal !== undefined && !obeySignal(whole, whole.view.signal)) return undefined;
  const { name } = whole.info;
  const flush = name.startsWith('flush');
  // A flush concerns every key, so it takes its place in the order of all calls. A count or list of keys follows the
  // writes on the shared connections anyway, and waits only for those that have gone another way.
  const earlier = !KEYSPACE.test(name)
    ? []
    : router
        .pending()
        .filter(
          (call) => !call.pinned && (flush || (!call.reads && (call.lane !== 'main' || call.detour !== undefined))),
        );
  const lift = flush ? router.barrier() : undefined;
  try {
    // A read goes on without the writes for a shard that is down, so that the other shards can still answer it.
    while (earlier.some((call) => !call.settled && (flush || router.ownerOf(call.slot).trouble === undefined))) {
      whole.deadline ||= now() + whole.timeout;
      if (now() >= whole.deadline)
        throw new TimeoutError(`${whole.name} waited too long for earlier calls.`, 'not-run');
      await router.pauses.jittered(2);
    }
    if (whole.settled) return undefined;
    whole.written = true;
    return combine(whole, await gather(router, whole));
  } finally {
    lift?.();
  }
}

/** One answer from each primary, or from each node. */
async function gather(router: Router, whole: Call): Promise<BatchResult[]> {
  const { map } = router;
  const everyNode = reachOf(whole.info) === 'all';
  const concerned = (): Node[] => (everyNode ? map.listed() : map.primaries());
  const asking = Promise.all(concerned().map((node) => ask(router, whole, node)));
  if (map.layout.mode !== 'cluster' || /^ping$|\|kill$/.test(whole.info.name)) return asking;

  // No redirect tells of a shard or a primary that is new since the last refresh.
  whole.deadline ||= now() + whole.timeout;
  const [first] = await Promise.all([asking, router.refresher.within(whole.deadline - now())]);
  const current = concerned();
  // A demoted primary still answers a read, and its shard would count twice. A write has followed the failover.
  const answers = first.filter(({ server, error }) => error !== undefined || !whole.reads || current.includes(server));
  const covers = ({ server }: Answer, node: Node): boolean =>
    server === node || (!everyNode && !whole.reads && node.replicas.includes(server));
  const missing = current.filter((node) => !answers.some((answer) => covers(answer, node)));
  answers.push(...(await Promise.all(missing.map((node) => ask(router, whole, node)))));
  // A call for a shard that is gone has followed its slot to one that was asked anyway.
  return [...new Map(answers.map((answer) => [answer.server, answer])).values()];
}

/** A primary is asked by way of one of its slots, so that the call follows a failover. */
async function ask(router: Router, whole: Call, node: Node): Promise<Answer> {
  const slot = router.map.owners.indexOf(node);
  const view = viewOf(whole.view, { readFrom: 'primary' });
  const call = new Call(whole.argv, whole.info, Math.max(slot, 0), view, undefined);
  call.form = whole.form;
  call.reads = whole.reads;
  call.deadline = whole.deadline;
  // SCRIPT KILL is for a node that is busy, so it must not wait for the node to be well.
  const direct = slot < 0 || whole.info.name.endsWith('|kill');
  try {
    const value = await (direct
      ? router.runOn(node.lane('main'), call)
      : router.run(call, whole.info.name.startsWith('flush')));
    return { value, server: (call.carrier as NodeLane).node };
  } catch (error) {
    return { error: error as SlotwiseError, server: node };
  }
}

function combine(whole: Call, results: BatchResult[]): unknown {
  const { name, response = '' } = whole.info;
  const values = results.flatMap((result) => (result.error ? [] : [result.value]));
  const errors = results.flatMap((result) => result.error ?? []);
  const [error] = errors;
  if (error === undefined || (response === 'one_succeeded' && values.length > 0)) {
    const combiner = COMBINE[name] ?? COMBINE[response];
    return combiner === undefined ? values[0] : combiner(values as never[]);
  }
  const ran = !whole.reads && (values.length > 0 || errors.some(({ outcome }) => outcome === 'unknown'));
  if (values.length === 0 && (!ran || results.length === 1)) throw error;
  const message = `${whole.name} failed on ${errors.length} of ${results.length} nodes. The first: ${error.message}`;
  throw new BatchError(message, ran ? 'unknown' : 'not-run', results, { cause: error });
}
