/** Commands without keys that concern every shard or every node. */
import { Call } from '../cluster/call.js';
import type { Node, NodeLane } from '../cluster/node.js';
import type { Router } from '../cluster/router.js';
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

export async function fanOut(router: Router, whole: Call): Promise<unknown> {
  const { map } = router;
  const everyNode = reachOf(whole.info) === 'all';
  const asked = new Set<Node>();
  const answered = new Set<Node>();
  const askRest = (): Promise<BatchResult[]>[] =>
    (everyNode ? map.listed() : map.primaries()).flatMap((node) => (asked.has(node) ? [] : [ask(node)]));

  async function ask(node: Node): Promise<BatchResult[]> {
    const slot = map.owners.indexOf(node);
    const call = new Call(whole.argv, whole.info, Math.max(slot, 0), whole.view, undefined);
    call.form = whole.form;
    call.reads = whole.reads;
    call.deadline = deadline;
    asked.add(node);
    // A call for one of the shard's slots follows it through a failover, so its replicas count as asked.
    if (!everyNode) for (const replica of node.replicas) asked.add(replica);
    try {
      const value = await (slot < 0 ? router.runOn(node.lane('main'), call) : router.run(call));
      // A call for a shard that is gone follows its slot to one that was asked anyway, and must not count twice.
      const { node: server } = call.carrier as NodeLane;
      if (answered.has(server)) return [];
      answered.add(server);
      return [{ value }];
    } catch (error) {
      return [{ error: error as SlotwiseError }];
    }
  }

  let deadline = 0;
  // Writes on the shared connections are ahead of it anyway. Large and confirmed ones, on their own, are not.
  const aside = [...router.lanes].flatMap((lane) =>
    lane.kind === 'large' || lane.kind === 'confirmed' ? lane.requests() : [],
  );
  while (KEYSPACE.test(whole.info.name) && aside.some((call) => !call.reads && !call.settled)) {
    deadline ||= now() + whole.timeout;
    if (now() >= deadline)
      throw new TimeoutError(`${whole.name} waited ${whole.timeout} ms for earlier writes.`, 'not-run');
    await router.pauses.jittered(2);
  }
  const first = askRest();
  if (map.layout.mode === 'cluster' && whole.info.name !== 'ping') {
    // No redirect tells of a shard that was added since the last refresh, and the answer would silently lack it.
    deadline ||= now() + whole.timeout;
    await router.refresher.within(deadline - now());
  }
  return combine(whole, (await Promise.all([...first, ...askRest()])).flat());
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
