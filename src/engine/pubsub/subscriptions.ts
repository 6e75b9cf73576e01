import { performance } from 'node:perf_hooks';
import { outsideCallers } from '../../base/context.js';
import { ConnectionError, ReplyError, type SlotwiseError } from '../../base/errors.js';
import { Call } from '../../cluster/call.js';
import type { Node } from '../../cluster/node.js';
import { remedyFor } from '../../cluster/remedy.js';
import { clientClosed, type Router } from '../../cluster/router.js';
import type { View } from '../../cluster/settings.js';
import type { CommandInfo } from '../../protocol/commands/command-info.js';
import { lookupCommand } from '../../protocol/commands/lookup.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { ErrorReply } from '../../protocol/resp/reply.js';
import { type Bytes, textOrBytes } from '../../protocol/resp/text.js';
import { now } from '../../transport/clock.js';
import { standIn } from '../stand-in.js';
import { Links, type Worked } from './links.js';
import { Primaries } from './primaries.js';
import { type Subscriber, Topic, type TopicKind } from './topic.js';

const LONGEST_PAUSE = 500;

/** Keeps every topic subscribed on the nodes where it belongs, whatever the cluster does. */
export class Subscriptions {
  private readonly topics: Record<TopicKind, Map<string, Topic>> = {
    SUBSCRIBE: new Map(),
    PSUBSCRIBE: new Map(),
    SSUBSCRIBE: new Map(),
  };
  /** How many topics each node has. */
  private readonly load = new Map<Node, number>();
  private readonly links: Links;
  private readonly primaries: Primaries;
  /** The topics that are subscribed on every primary. */
  private readonly gathered = new Set<Topic>();

  constructor(private readonly router: Router) {
    this.primaries = new Primaries(
      router,
      () => this.gathered.size > 0,
      () => {
        for (const topic of this.gathered) this.tend(topic);
      },
    );
    this.links = new Links(router, {
      onPush: (node, push) => this.receive(node, push),
      onLoss: (node, error, worked) => {
        for (const topic of this.all()) {
          if (topic.places.get(node)?.confirmed) this.lose(topic, node, error, workedAt(topic, worked));
        }
      },
      onHang: (node, worked) => {
        if (router.map.layout.mode !== 'cluster') return;
        for (const topic of this.all()) {
          if (topic.kind === 'SSUBSCRIBE' || topic.everywhere || !topic.places.get(node)?.confirmed) continue;
          topic.markLost(
            new ConnectionError(`${node.address} hung for a moment.`, 'CONNECTION_LOST'),
            worked.answeredAt,
          );
          this.tend(topic);
        }
      },
      isMember: (node) => this.primaries.has(node),
      needsPrimary: (node) => [...this.gathered].some((topic) => topic.places.has(node)),
    });
    router.mapListeners.add(() => {
      for (const topic of this.all()) this.tend(topic);
    });
  }

  /** Resolves, once messages will arrive, to a function that ends the subscription. */
  async add(kind: TopicKind, given: Wire, subscriber: Subscriber, view: View): Promise<() => Promise<void>> {
    const name = typeof given === 'string' ? given : textOrBytes(given as Bytes, 0, given.length);
    const topic = this.topics[kind].get(idOf(name)) ?? new Topic(kind, name);
    this.topics[kind].set(idOf(name), topic);
    topic.subscribers.add(subscriber);

    const call = new Call([kind, name], lookupCommand(kind) as CommandInfo, topic.slot, view, undefined);
    call.deadline = now() + view.timeout;
    call.detour = topic.detour;
    const standing = standIn(call, this.router.ownerOf(topic.slot).address);
    subscriber.starting = { resolve: () => call.succeed(undefined), reject: (error) => call.fail(error) };
    // A shard that is new since the last refresh would send no redirect, and its notifications would be missed.
    const known = topic.everywhere ? outsideCallers(() => this.primaries.follow()) : undefined;
    if (topic.everywhere) this.gathered.add(topic);
    void Promise.resolve(known).then(() => this.tend(topic));
    try {
      await standing;
    } catch (error) {
      void this.remove(topic, subscriber);
      throw error;
    }
    return () => this.remove(topic, subscriber);
  }

  close(): void {
    for (const topic of this.all()) {
      for (const subscriber of topic.subscribers) subscriber.starting?.reject(clientClosed());
      topic.subscribers.clear();
      topic.places.clear();
    }
    this.gathered.clear();
    this.links.keepOnly(() => false);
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

  private wanted({ everywhere, kind, slot, places, failures }: Topic): Node[] {
    const { map } = this.router;
    if (everywhere) return this.primaries.all();
    if (kind === 'SSUBSCRIBE' || map.layout.mode !== 'cluster') return [map.ownerOf(slot)];
    // Any node will do. The slot's owner gets the first two tries, because that is where `publish` goes.
    const [current] = places.keys();
    if (current !== undefined) return [current];
    const primaries = map.primaries();
    const passed = Math.max(0, failures - 1);
    return [primaries[(primaries.indexOf(map.ownerOf(slot)) + passed) % primaries.length] as Node];
  }

  private tend(topic: Topic): void {
    if (topic.subscribers.size === 0) return;
    const wanted = this.wanted(topic);
    const missing = wanted.filter((node) => !topic.places.has(node));
    const stood = [...topic.places.values()].some(({ confirmed }) => confirmed);
    const unwanted = [...topic.places.keys()].filter((node) => !wanted.includes(node));
    const since = Math.min(
      topic.everywhere ? this.primaries.completeAt : performance.now(),
      ...unwanted.map((node) => workedAt(topic, this.links.worked(node))),
    );
    for (const node of missing) void this.place(topic, node);
    for (const node of unwanted) void this.withdraw(topic, node);
    if (missing.length > 0 && stood) topic.markLost(moved(), since);
    if ([...topic.places.values()].every(({ confirmed }) => confirmed)) topic.markStanding();
  }

  private async place(topic: Topic, node: Node): Promise<void> {
    const place = { confirmed: false };
    topic.places.set(node, place);
    this.load.set(node, (this.load.get(node) ?? 0) + 1);
    try {
      const client = await this.links.to(node);
      if (topic.places.get(node) === place) await client.post([topic.kind, topic.name]);
    } catch (error) {
      if (topic.places.get(node) !== place || place.confirmed) return;
      void this.withdraw(topic, node);
      await this.retry(topic, error as SlotwiseError);
    }
  }

  private async retry(topic: Topic, error: SlotwiseError): Promise<void> {
    if (error instanceof ReplyError && remedyFor(new ErrorReply(error.message), true).action === 'fail') {
      for (const subscriber of topic.subscribers) subscriber.starting?.reject(error);
    }
    topic.detour.cause = error;
    this.router.refresher.soon();
    await this.router.pauses.jittered(Math.min(LONGEST_PAUSE, 10 * 2 ** topic.failures++));
    this.tend(topic);
  }

  private async withdraw(topic: Topic, node: Node): Promise<void> {
    if (!this.vacate(topic, node)) return;
    const command = topic.kind.replace('SUB', 'UNSUB');
    // If this fails, messages that still come are dropped, for the topic is no longer placed there.
    await this.links
      .to(node)
      .then((client) => client.post([command, topic.name]))
      .catch(() => {});
  }

  /** Gives true if the node's link is still in use. */
  private vacate(topic: Topic, node: Node): boolean {
    const left = (this.load.get(node) ?? 1) - 1;
    topic.places.delete(node);
    if (left > 0) this.load.set(node, left);
    else if (this.load.delete(node)) this.links.keepOnly((other) => this.load.has(other));
    return left > 0;
  }

  private lose(topic: Topic, node: Node, error: SlotwiseError, since: number): void {
    this.vacate(topic, node);
    topic.markLost(error, since);
    void this.retry(topic, error);
  }

  private receive(node: Node, push: unknown[]): void {
    const [event, name, third, fourth] = push as [string, Wire, Wire, Wire];
    const kind = KINDS[event];
    const topic = kind === undefined || name === null ? undefined : this.topics[kind].get(idOf(name));
    const place = topic?.places.get(node);
    if (topic === undefined || place === undefined) return;
    if (event === 'message' || event === 'smessage') {
      topic.deliver(third, name);
    } else if (event === 'pmessage') {
      topic.deliver(fourth, third);
    } else if (event !== 'sunsubscribe') {
      place.confirmed = true;
      this.tend(topic);
    } else if (place.confirmed) {
      // Nobody asked for it: the slot has left this node.
      this.lose(topic, node, moved(), workedAt(topic, this.links.worked(node)));
    }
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
function workedAt({ everywhere }: Topic, worked: Worked | undefined): number {
  return (everywhere ? worked?.primaryAt : worked?.answeredAt) ?? performance.now();
}

function moved(): ConnectionError {
  return new ConnectionError('The channel has moved to another node.', 'CONNECTION_LOST');
}
