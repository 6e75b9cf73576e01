import { setTimeout as sleep } from 'node:timers/promises';
import { globMatcher } from '../../protocol/keys/glob.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { noString, push } from '../../protocol/resp/replies.js';
import { bytesOf } from '../../protocol/resp/text.js';
import type { TopicKind } from '../pubsub/topic.js';
import type { Host } from './host.js';
import { Listening, type Topic } from './listening.js';
import type { Session } from './session.js';

/** For the last messages of a deployment that is left, which may be out of reach. */
const LAST_MESSAGES = 200;
/** Roughly what a subscription takes beside its name. */
const SUBSCRIPTION_BYTES = 2000;
const MESSAGES: Record<TopicKind, string> = { SUBSCRIBE: 'message', PSUBSCRIBE: 'pmessage', SSUBSCRIBE: 'smessage' };

interface Subscription extends Topic {
  /** The messages that came before the client had its confirmation. */
  early: Frame[] | undefined;
}

/** A session's subscriptions. In a switch they stand on both deployments, and the new one's messages wait for the old one's. */
export class Subscribed {
  bytes = 0;
  private readonly byKind: Record<TopicKind, Map<string, Subscription>> = {
    SUBSCRIBE: new Map(),
    PSUBSCRIBE: new Map(),
    SSUBSCRIBE: new Map(),
  };
  private listening: Listening<Subscription>;
  private next: { readonly listening: Listening<Subscription>; readonly messages: Frame[] } | undefined = undefined;

  constructor(private readonly session: Session) {
    this.listening = this.listeningTo(session.host);
  }

  get isEmpty(): boolean {
    return Object.values(this.byKind).every(({ size }) => size === 0);
  }

  /** No subscription is in a gap. */
  get standing(): boolean {
    return this.listening.standing;
  }

  count(kind: TopicKind): number {
    return this.byKind[kind].size;
  }

  /** As latin1. */
  names(kind: TopicKind): string[] {
    return [...this.byKind[kind].keys()];
  }

  async add(kind: TopicKind, names: readonly Wire[]): Promise<void> {
    const known = this.byKind[kind];
    const fresh = new Map<string, Subscription>();
    for (const name of names) {
      if (!known.has(bytesOf(name))) fresh.set(bytesOf(name), { kind, name: Buffer.from(name as string), early: [] });
    }
    const failure = (await Promise.allSettled([...fresh.values()].map((one) => this.listening.add(one)))).find(
      (result) => result.status === 'rejected',
    );
    if (failure !== undefined) {
      for (const subscription of fresh.values()) void this.end(subscription);
      throw failure.reason;
    }
    for (const name of names) {
      const subscription = fresh.get(bytesOf(name));
      if (subscription !== undefined && !known.has(bytesOf(name))) this.bytes += SUBSCRIPTION_BYTES + name.length;
      if (subscription !== undefined) known.set(bytesOf(name), subscription);
      this.confirm(kind.toLowerCase(), kind, name);
    }
    for (const subscription of fresh.values()) {
      for (const message of subscription.early ?? []) this.session.output.write(message);
      subscription.early = undefined;
    }
  }

  async remove(kind: TopicKind, names: readonly Wire[]): Promise<void> {
    const known = this.byKind[kind];
    const event = kind.toLowerCase().replace('sub', 'unsub');
    await Promise.all(names.flatMap((name) => known.get(bytesOf(name)) ?? []).map((one) => this.end(one)));
    for (const name of names) {
      if (known.delete(bytesOf(name))) this.bytes -= SUBSCRIPTION_BYTES + name.length;
      this.confirm(event, kind, name);
    }
    if (names.length === 0) this.confirm(event, kind, noString(this.session.protocol));
  }

  /** Gives the client a message that no server has sent, if it listens to the channel. */
  tell(channel: string, message: string): void {
    const patterns = [...this.byKind.PSUBSCRIBE.values()].filter(({ name }) => globMatcher(name)(channel));
    for (const one of [this.byKind.SUBSCRIBE.get(channel) ?? [], patterns].flat()) this.deliver(one, channel, message);
  }

  /** Subscribes to the same on another deployment, and keeps its messages. Its keyspace events are still the copy's. */
  async mirror(host: Host): Promise<void> {
    if (this.next?.listening.host !== host) {
      this.dropMirror();
      this.next = { listening: this.listeningTo(host), messages: [] };
      this.next.listening.events = false;
    }
    const { listening } = this.next;
    await Promise.all(
      Object.values(this.byKind).flatMap((known) => Array.from(known.values(), (one) => listening.add(one))),
    );
  }

  async arm(): Promise<void> {
    await this.next?.listening.startEvents();
  }

  dropMirror(): void {
    this.next?.listening.close();
    for (const message of this.next?.messages ?? []) this.bytes -= message.length;
    this.next = undefined;
  }

  async moveTo(host: Host): Promise<void> {
    const { next, listening } = this;
    if (next?.listening.host !== host) return this.session.afterGap();
    next.listening.events = true;
    const lastMessages = Promise.race([listening.flush(), sleep(LAST_MESSAGES)]);
    const [placed] = await Promise.allSettled([this.mirror(host), lastMessages]);
    if (next !== this.next || placed.status === 'rejected' || !listening.standing) return this.session.afterGap();
    for (const message of next.messages) this.session.output.write(message);
    this.next = { ...next, listening };
    this.listening = next.listening;
    this.dropMirror();
  }

  close(): void {
    this.listening.close();
    this.dropMirror();
  }

  private listeningTo(host: Host): Listening<Subscription> {
    return new Listening(
      host,
      (subscription, channel, message, from) => this.deliver(subscription, channel, message, from),
      (from, cause) => {
        if (from !== this.listening) return;
        if (cause === undefined) this.session.afterGap();
        else this.session.noteInterruption(cause);
      },
    );
  }

  private async end(subscription: Subscription): Promise<void> {
    void this.next?.listening.remove(subscription);
    await this.listening.remove(subscription);
  }

  private confirm(event: string, kind: TopicKind, name: Wire | Frame): void {
    const count = kind === 'SSUBSCRIBE' ? this.count(kind) : this.count('SUBSCRIBE') + this.count('PSUBSCRIBE');
    this.session.output.write(push(this.session.protocol, [event, name, count]));
  }

  private deliver({ kind, name, early }: Subscription, channel: Wire, message: Wire, from = this.listening): void {
    const { output, protocol } = this.session;
    const waiting = from === this.listening ? early : this.next?.messages;
    if (waiting === undefined && output.hear !== undefined) {
      output.hear(MESSAGES[kind], name, channel, message);
      return;
    }
    const frame = push(protocol, [MESSAGES[kind], name, ...(kind === 'PSUBSCRIBE' ? [channel] : []), message]);
    if (from !== this.listening) this.bytes += frame.length;
    if (waiting === undefined) output.write(frame);
    else waiting.push(frame);
  }
}
