import type { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { type Events, withUnmasked } from '../../base/diagnostics.js';
import { type SlotwiseError, withReply } from '../../base/errors.js';
import { maskedKey } from '../../base/secret-ids.js';
import type { Node } from '../../cluster/cluster.js';
import type { Wait } from '../../cluster/wait.js';
import { isKeyspaceChannel } from '../../protocol/cluster-rules.js';
import { slotOfName } from '../../protocol/keys/slot.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { exactText } from '../../protocol/resp/text.js';

export type TopicKind = 'SUBSCRIBE' | 'PSUBSCRIBE' | 'SSUBSCRIBE';

/**
 * A time in which a subscription may have missed messages.
 *
 * Besides a failover, a slot move and a lost or silent link, two things count as one, since PUBLISH is not confirmed
 * between nodes: a lost or replaced link from another primary and, where CLUSTER LINKS is denied, a hang of about half
 * the node timeout. A gap lasts half a second longer for the nodes to reach each other again.
 */
export interface Gap {
  /** The channel or pattern. */
  readonly channel: string;
  /** In milliseconds, from when delivery was last known to work. */
  readonly duration: number;
  readonly cause: SlotwiseError;
}

export interface SubscribeOptions {
  /** Called once delivery has resumed, which is the moment to reload what messages would have told. */
  readonly onGap?: (gap: Gap) => void;
  /**
   * Gets what the listener throws, and the reason when the subscription is lost. It is then renewed until it is back.
   *
   * Without it, a listener's error is a process warning.
   */
  readonly onError?: (error: unknown) => void;
}

export interface Listening extends SubscribeOptions {
  readonly listener: (message: never, channel: never) => unknown;
}

export interface Subscriber extends Listening {
  /** The AsyncLocalStorage context of the call that subscribed, in which its callbacks run. */
  readonly context: AsyncResource;
  readonly binary: boolean;
  /** Until the subscription first stands. */
  starting: Wait<void> | undefined;
}

/** A topic's subscription on one node. */
export interface Place {
  confirmed: boolean;
  /** A channel that is subscribed and unsubscribed along with it. */
  companion: Wire | undefined;
  /** How many of its messages wait for the node to say that it is a primary. */
  held: number;
}

/** One channel or pattern, with everyone who listens to it and the nodes on which it is subscribed. */
export class Topic {
  readonly slot: number;
  /** Keyspace notifications stay on the node where they arise, so they are gathered from every primary. */
  readonly everywhere: boolean;
  readonly subscribers = new Set<Subscriber>();
  readonly places = new Map<Node, Place>();
  /** Attempts that have failed in a row. */
  failures = 0;
  /** Holds the last of those failures, for a caller whose deadline passes. */
  readonly retry: { cause: SlotwiseError | undefined } = { cause: undefined };
  /** It is subscribed again, and its gap ends when this has passed. */
  relinking: Promise<void> | undefined = undefined;
  /** During a gap: the node whose messages it has passed on, if another's are not to follow them. */
  onlyFrom: Node | undefined = undefined;
  private loss: { at: number; cause: SlotwiseError } | undefined;

  constructor(
    readonly kind: TopicKind,
    readonly name: Wire,
    private readonly events: Events,
  ) {
    this.slot = slotOfName(name);
    this.everywhere = kind !== 'SSUBSCRIBE' && isKeyspaceChannel(name.toString());
  }

  deliver(message: Wire, channel: Wire): void {
    // A copy, since a listener may subscribe, and the newcomer must not get this message.
    for (const subscriber of [...this.subscribers]) {
      if (!this.subscribers.has(subscriber)) continue;
      const { listener, context, binary } = subscriber;
      try {
        const result = context.runInAsyncScope(() =>
          binary
            ? listener(Buffer.from(message as string) as never, Buffer.from(channel as string) as never)
            : listener(textOf(message) as never, textOf(channel) as never),
        );
        if (result instanceof Promise) result.catch((error) => this.report(subscriber, error));
      } catch (error) {
        this.report(subscriber, error);
      }
    }
  }

  /** `since` is when delivery was last known to work, as `performance.now()` has it. */
  markLost(cause: SlotwiseError, since: number): void {
    const known = this.loss;
    this.relinking = undefined;
    this.loss = { at: Math.min(since, known?.at ?? since), cause: known?.cause ?? cause };
    if (known !== undefined) return;
    for (const subscriber of this.subscribers) {
      if (subscriber.starting === undefined && subscriber.onError !== undefined) this.report(subscriber, cause);
    }
  }

  get hasGap(): boolean {
    return this.loss !== undefined;
  }

  /** Whether a node's messages are passed on. Unless they are gathered, those of a second node would be repeats. */
  hears(node: Node): boolean {
    return this.everywhere || this.places.keys().next().value === node;
  }

  /** It is subscribed wherever its messages come from. */
  markStanding(): void {
    for (const subscriber of this.subscribers) {
      subscriber.starting?.succeed();
      subscriber.starting = undefined;
    }
  }

  endGap(): void {
    const { loss } = this;
    if (loss === undefined) return;
    const gap = { channel: this.name.toString(), duration: Math.ceil(performance.now() - loss.at), cause: loss.cause };
    this.loss = this.onlyFrom = undefined;
    const event = { channel: maskedKey(gap.channel), duration: gap.duration };
    this.events.publishShared('slotwise:gap', withUnmasked(event, gap.channel));
    for (const subscriber of this.subscribers) {
      const { starting, onGap, context } = subscriber;
      if (starting !== undefined) continue;
      if (onGap === undefined) this.warn(`may have missed messages. Give it an onGap. ${gap.cause.message}`);
      else
        (async () => context.runInAsyncScope(onGap, undefined, gap))().catch((error) => this.report(subscriber, error));
    }
  }

  private report({ onError, context }: Subscriber, error: unknown): void {
    // What was thrown may quote the message, so the warning gives only its class.
    const warn = (thrown: unknown): void =>
      this.warn(
        `has a listener that threw ${thrown instanceof Error ? thrown.name : 'a value'}. An onError would get it.`,
      );
    if (onError === undefined) warn(error);
    else (async () => context.runInAsyncScope(onError, undefined, error))().catch(warn);
  }

  private warn(text: string): void {
    process.emitWarning(`The subscription to ${maskedKey(this.name)} ${text}`, 'SlotwiseWarning');
  }
}

/** The bytes go to `onError` if they are not text. */
function textOf(received: Wire): string {
  try {
    return exactText(received, 'not-run');
  } catch (error) {
    throw withReply(error as SlotwiseError, received);
  }
}
