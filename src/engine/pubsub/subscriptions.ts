import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { outsideCallers } from '../../base/context.js';
import { ConnectionError, clientClosed, ReplyError, type SlotwiseError } from '../../base/errors.js';
import { getOrCreate } from '../../base/maps.js';
import { describe } from '../../cluster/call.js';
import type { Cluster, Node } from '../../cluster/cluster.js';
import { remedyFor } from '../../cluster/remedy.js';
import type { View } from '../../cluster/settings.js';
import { Wait } from '../../cluster/wait.js';
import type { Argument } from '../../commands/group.js';
import { isReserved } from '../../protocol/keys/reserved.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { ErrorReply } from '../../protocol/resp/reply.js';
import { type Bytes, textOrBytes } from '../../protocol/resp/text.js';
import { now } from '../../transport/clock.js';
import { isTurnedAway } from '../../transport/dial.js';
import { wiresOf } from '../arguments.js';
import { type LastHeard, SubscriberConnections } from './connections.js';
import { Primaries } from './primaries.js';
import { type Listening, type Place, type Subscriber, Topic, type TopicKind } from './topic.js';

/** Subscriptions change this many at a time, so that the event loop goes on meanwhile. */
export const AT_ONCE = 500;
const LONGEST_PAUSE = 500;
/** A node that has just come back takes subscriptions before the others, which try every 100 ms, have their links to it again. */
const RELINKING = 500;

/** The slot whose node is to count every subscriber of the channels and patterns that are not sharded. */
export interface Home {
  readonly slot: number;
  /** A channel that goes with a second subscription to another, so that a sum over the nodes can leave that one out. Without it there is no second. */
  secondOf?(channel: Wire): Wire;
}

/** Keeps every topic subscribed on the nodes where it belongs, whatever the cluster does. */
export class Subscriptions {
  /** Its messages are published on any node, so the death of any primary is a gap. */
  hearsAllNodes: boolean;
  private isSpread = false;
  private readonly topics: Record<TopicKind, Map<string, Topic>> = {
    SUBSCRIBE: new Map(),
    PSUBSCRIBE: new Map(),
    SSUBSCRIBE: new Map(),
  };
  /** How many topics each node has. */
  private readonly load = new Map<Node, number>();
  private readonly connections: SubscriberConnections;
  private readonly primaries: Primaries;
  /** The topics that are subscribed on every primary. */
  private readonly gathered = new Set<Topic>();

  private closed = false;
  private readonly stopFollowing: () => void;

  constructor(
    private readonly cluster: Cluster,
    private readonly home?: Home,
  ) {
    this.hearsAllNodes = home === undefined;
    const tendGathered = (): void => {
      for (const topic of this.gathered) this.tend(topic);
    };
    this.primaries = new Primaries(cluster, () => this.gathered.size > 0, tendGathered);
    this.connections = new SubscriberConnections(cluster, {
      onPush: (node, push) => this.receive(node, push),
      onLoss: (node, error, lastHeard) => {
        for (const topic of this.all()) {
          if (topic.places.get(node)?.confirmed) this.lose(topic, node, error, lastDeliveryAt(topic, lastHeard));
        }
      },
      onCutOff: (node, error, lastHeard) => {
        for (const topic of this.all()) {
          if (!this.crossesNodes(topic) || !topic.hears(node) || !topic.places.get(node)?.confirmed) continue;
          topic.markLost(error, lastHeard.answeredAt);
          this.tend(topic);
        }
      },
      hearsAllNodes: () => this.hearsAllNodes,
      isMember: (node) => this.primaries.has(node),
      needsPrimary: (node) =>
        (home !== undefined && cluster.map.ownerOf(home.slot) === node) ||
        this.all().some((topic) => (topic.everywhere || this.isOfShard(topic)) && topic.places.has(node)),
    });
    const tendAll = (): void => {
      for (const topic of this.all()) this.tend(topic);
    };
    cluster.map.listeners.add(tendAll);
    this.stopFollowing = () => cluster.map.listeners.delete(tendAll);
  }

  get isEmpty(): boolean {
    return Object.values(this.topics).every(({ size }) => size === 0);
  }

  /** Resolves, once messages will arrive, to a function that ends the subscription. */
  async addAll(kind: TopicKind, names: Argument[], listening: Listening, view: View): Promise<() => Promise<void>> {
    const subscriber = { ...listening, context: new AsyncResource('slotwise.subscription'), binary: view.binary };
    const wanted = [...new Set(wiresOf([kind, ...names]).slice(1))];
    const slices: (() => Promise<void>)[][] = [];
    const remove = async (): Promise<void> => {
      for (const ends of slices) await Promise.all(ends.map((end) => end()));
    };
    let failure: PromiseRejectedResult | undefined;
    for (let at = 0; at < wanted.length && failure === undefined; at += AT_ONCE) {
      const adding = wanted
        .slice(at, at + AT_ONCE)
        .map((name) => this.add(kind, name, { ...subscriber, starting: undefined }, view));
      const added = await Promise.allSettled(adding);
      slices.push(added.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])));
      failure = added.find((result) => result.status === 'rejected');
    }
    if (failure === undefined) return remove;
    void remove();
    throw failure.reason;
  }

  private async add(kind: TopicKind, given: Wire, subscriber: Subscriber, view: View): Promise<() => Promise<void>> {
    if (this.closed) throw clientClosed();
    const name = typeof given === 'string' ? given : textOrBytes(given as Bytes, 0, given.length);
    const topic = getOrCreate(this.topics[kind], idOf(name), () => new Topic(kind, name, this.cluster.events));
    topic.subscribers.add(subscriber);

    const named = kind === 'SSUBSCRIBE' ? name : undefined;
    const starting = new Wait<void>(() => describe(kind, named), view, now() + view.timeout);
    starting.enforceDeadline(this.cluster.map.ownerOf(topic.slot).address);
    starting.retry = topic.retry;
    subscriber.starting = starting;
    // A shard that is new since the last refresh would send no redirect, and its notifications would be missed.
    const known = topic.everywhere ? outsideCallers(() => this.primaries.follow()) : undefined;
    if (topic.everywhere) this.gathered.add(topic);
    void Promise.resolve(known).then(() => this.tend(topic));
    try {
      await starting.result;
    } catch (error) {
      void this.remove(topic, subscriber);
      throw error;
    }
    return () => this.remove(topic, subscriber);
  }

  /** No topic is in a gap. */
  get standing(): boolean {
    return !this.all().some(({ hasGap }) => hasGap);
  }

  /** Resolves when the messages that the servers have sent so far have been delivered. */
  flush(): Promise<void> {
    return this.connections.flush();
  }

  /** From now on its topics also stand on every other primary, where they are only counted. */
  async spread(): Promise<void> {
    if (!this.isSpread) {
      this.isSpread = true;
      for (const topic of this.all()) this.tend(topic);
    }
    await this.counted();
  }

  /** Resolves once every primary that answers in time counts its topics, if they are spread. */
  async counted(): Promise<void> {
    if (this.isSpread) await Promise.race([this.flush(), this.cluster.pauses.exactly(LONGEST_PAUSE)]);
  }

  close(): void {
    this.closed = true;
    for (const topic of this.all()) {
      for (const subscriber of topic.subscribers) subscriber.starting?.fail(clientClosed());
      topic.subscribers.clear();
      topic.places.clear();
    }
    this.gathered.clear();
    this.stopFollowing();
    this.connections.keepOnly(() => false);
  }

  private all(): Topic[] {
    return Object.values(this.topics).flatMap((byName) => [...byName.values()]);
  }

  private async remove(topic: Topic, subscriber: Subscriber): Promise<void> {
    if (!topic.subscribers.delete(subscriber) || topic.subscribers.size > 0) return;
    this.topics[topic.kind].delete(idOf(topic.name));
    this.gathered.delete(topic);
    await Promise.all([...topic.places.keys()].map((node) => this.withdraw(topic, node)));
  }

  /** Whether its messages may come from another node than the one that it is subscribed on. */
  private crossesNodes({ kind, everywhere }: Topic): boolean {
    return kind !== 'SSUBSCRIBE' && !everywhere && this.cluster.map.layout.mode === 'cluster';
  }

  /** A demoted primary takes such a subscription, but gets its messages only once the new one knows it for a replica. */
  private isOfShard({ kind }: Topic): boolean {
    return kind === 'SSUBSCRIBE' && this.cluster.map.layout.mode === 'cluster';
  }

  private wanted(topic: Topic): Node[] {
    const { map } = this.cluster;
    if (topic.everywhere) return this.primaries.all();
    if (!this.crossesNodes(topic)) return [map.ownerOf(topic.slot)];
    const owner = map.ownerOf(this.home?.slot ?? topic.slot);
    const primaries = map.primaries();
    const [[current, place] = []] = topic.places;
    // It stays where it stands, since a move could lose messages. A second place is only for being counted.
    if (current !== undefined && place?.confirmed) {
      if (this.home?.secondOf === undefined) return [current];
      // Another instance may still take an earlier owner for the home.
      const earlier = [...topic.places].flatMap(([node, { confirmed }]) => (confirmed && map.lists(node) ? node : []));
      return [...new Set([current, owner, ...earlier, ...(this.isSpread && !isReserved(topic.name) ? primaries : [])])];
    }
    if (current !== undefined && primaries.includes(current)) return [current];
    // Any node will do. The slot's owner gets the first two tries, because that is where `publish` goes.
    const passed = Math.max(0, topic.failures - 1);
    return [primaries[(primaries.indexOf(owner) + passed) % primaries.length] as Node];
  }

  private tend(topic: Topic): void {
    if (topic.subscribers.size === 0) return;
    const wanted = this.wanted(topic);
    const missing = wanted.filter((node) => !topic.places.has(node));
    const stood = [...topic.places.values()].some(({ confirmed }) => confirmed);
    const unwanted = [...topic.places.keys()].filter((node) => !wanted.includes(node));
    const since = Math.min(
      topic.everywhere ? this.primaries.completeAt : performance.now(),
      ...unwanted.map((node) => lastDeliveryAt(topic, this.connections.lastHeard(node))),
    );
    // Since so short a time, a node that has no slots has had no keys either, and so no events to miss.
    const isRecent = topic.everywhere && performance.now() - since < this.cluster.settings.timeout;
    const newcomers = stood && isRecent ? missing.filter((node) => this.primaries.isUnproven(node)) : [];
    for (const node of missing) void this.place(topic, node, newcomers.includes(node) ? since : undefined);
    for (const node of unwanted) void this.withdraw(topic, node);
    if (stood && missing.some((node) => topic.hears(node) && !newcomers.includes(node))) topic.markLost(moved(), since);
    const unconfirmed = wanted.filter((node) => !topic.places.get(node)?.confirmed);
    if (unconfirmed.length === 0) topic.failures = 0;
    if (unconfirmed.some((node) => topic.hears(node))) return;
    if (this.crossesNodes(topic)) void this.endGapOnceRelinked(topic);
    else topic.endGap();
    topic.markStanding();
  }

  private async endGapOnceRelinked(topic: Topic): Promise<void> {
    if (!topic.hasGap || topic.relinking !== undefined) return;
    const relinking = this.cluster.pauses.exactly(RELINKING);
    topic.relinking = relinking;
    await relinking;
    if (topic.relinking === relinking && topic.subscribers.size > 0) topic.endGap();
  }

  /** With `unheardSince`, the time from then is a gap unless the node proves to be without slots. */
  private async place(topic: Topic, node: Node, unheardSince?: number): Promise<void> {
    const place: Place = { confirmed: false, companion: undefined, held: 0 };
    topic.places.set(node, place);
    this.load.set(node, (this.load.get(node) ?? 0) + 1);
    try {
      const client = await this.connections.to(node);
      const isDoubted = this.isOfShard(topic) && (topic.hasGap || client.hello.role !== 'master');
      if (isDoubted && !(await this.connections.isPrimary(node))) throw moved();
      if (topic.places.get(node) !== place) return;
      const isSecond = topic.kind === 'SUBSCRIBE' && !topic.hears(node) && this.crossesNodes(topic);
      place.companion = isSecond ? this.home?.secondOf?.(topic.name) : undefined;
      if (place.companion !== undefined) client.post([topic.kind, place.companion]).catch(() => {});
      const posting = client.post([topic.kind, topic.name]);
      const [, isVacant] = await Promise.all([
        posting,
        unheardSince !== undefined && this.connections.isVacant(client),
      ]);
      if (unheardSince === undefined || isVacant || topic.places.get(node) !== place) return;
      topic.markLost(moved(), unheardSince);
      this.tend(topic);
    } catch (error) {
      if (topic.places.get(node) !== place || place.confirmed) return;
      if (unheardSince !== undefined) topic.markLost(error as SlotwiseError, unheardSince);
      void this.withdraw(topic, node);
      await this.retry(topic, error as SlotwiseError);
    }
  }

  private async retry(topic: Topic, error: SlotwiseError): Promise<void> {
    const refused = error instanceof ReplyError && remedyFor(new ErrorReply(error.message), true).action === 'fail';
    if (refused || (this.cluster.settings.soleUser !== undefined && isTurnedAway(error))) {
      for (const subscriber of topic.subscribers) subscriber.starting?.fail(error);
    }
    topic.retry.cause = error;
    this.cluster.refresher.soon();
    await this.cluster.pauses.jittered(Math.min(LONGEST_PAUSE, 10 * 2 ** topic.failures++));
    this.tend(topic);
  }

  private async withdraw(topic: Topic, node: Node): Promise<void> {
    const companion = topic.places.get(node)?.companion;
    if (!this.vacate(topic, node)) return;
    const command = topic.kind.replace('SUB', 'UNSUB');
    // If this fails, messages that still come are dropped, for the topic is no longer placed there.
    await this.connections
      .to(node)
      .then((client) => Promise.all([topic.name, companion ?? []].flat().map((name) => client.post([command, name]))))
      .catch(() => {});
  }

  /** Gives true if the node's link is still in use. */
  private vacate(topic: Topic, node: Node): boolean {
    const left = (this.load.get(node) ?? 1) - 1;
    topic.places.delete(node);
    if (left > 0) this.load.set(node, left);
    else if (this.load.delete(node)) this.connections.keepOnly((other) => this.load.has(other));
    return left > 0;
  }

  private lose(topic: Topic, node: Node, error: SlotwiseError, since: number): void {
    // Its last messages may still be on their way to another node. A proxy's client has no gap in which to expect repeats.
    if (topic.hears(node) && this.crossesNodes(topic) && this.home?.secondOf !== undefined) topic.onlyFrom ??= node;
    if (topic.hears(node)) topic.markLost(error, since);
    this.vacate(topic, node);
    void this.retry(topic, error);
  }

  private receive(node: Node, push: unknown[]): void {
    const [event, name, third, fourth] = push as [string, Wire, Wire, Wire];
    const kind = KINDS[event];
    const topic = kind === undefined || name === null ? undefined : this.topics[kind].get(idOf(name));
    const place = topic?.places.get(node);
    if (topic === undefined || place === undefined) return;
    if (event === 'message' || event === 'smessage') {
      this.hear(topic, node, place, third, name);
    } else if (event === 'pmessage') {
      this.hear(topic, node, place, fourth, third);
    } else if (event !== 'sunsubscribe') {
      place.confirmed = true;
      this.tend(topic);
    } else if (place.confirmed) {
      // Nobody asked for it: the slot has left this node.
      this.lose(topic, node, moved(), lastDeliveryAt(topic, this.connections.lastHeard(node)));
    }
  }

  private hear(topic: Topic, node: Node, place: Place, message: Wire, channel: Wire): void {
    if (!topic.hears(node) || (topic.onlyFrom ?? node) !== node) return;
    if (place.held === 0 && !(topic.everywhere && this.primaries.isUnproven(node))) {
      topic.deliver(message, channel);
      return;
    }
    // A replica repeats its primary's events. The answers come in order, and so do the messages.
    const settle = (isNews: boolean): void => {
      place.held--;
      if (isNews) topic.deliver(message, channel);
    };
    place.held++;
    this.connections.isPrimary(node).then(settle, () => settle(topic.places.get(node) === place));
  }
}

const KINDS: Record<string, TopicKind | undefined> = {
  message: 'SUBSCRIBE',
  subscribe: 'SUBSCRIBE',
  pmessage: 'PSUBSCRIBE',
  psubscribe: 'PSUBSCRIBE',
  smessage: 'SSUBSCRIBE',
  ssubscribe: 'SSUBSCRIBE',
  sunsubscribe: 'SSUBSCRIBE',
};

/** A name that is not UTF-8 gets a lone surrogate before it, which no text from the server has. */
function idOf(name: Wire): string {
  return typeof name === 'string' ? name : `\ud800${name.toString('latin1')}`;
}

/** When a link last showed that it would deliver a topic's messages. */
function lastDeliveryAt({ everywhere, kind }: Topic, lastHeard: LastHeard | undefined): number {
  return (everywhere || kind === 'SSUBSCRIBE' ? lastHeard?.primaryAt : lastHeard?.answeredAt) ?? performance.now();
}

function moved(): ConnectionError {
  return new ConnectionError('The channel has moved to another node.', 'CONNECTION_LOST');
}
