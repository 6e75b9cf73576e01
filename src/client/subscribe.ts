import { AsyncResource } from 'node:async_hooks';
import { checkOptions, ofType } from '../base/check-options.js';
import { UsageError } from '../base/errors.js';
import { clientClosed } from '../cluster/router.js';
import type { View } from '../cluster/settings.js';
import type { Key } from '../codecs/typed-key.js';
import { wiresOf } from '../engine/arguments.js';
import type { Engine } from '../engine/engine.js';
import type { SubscribeOptions, TopicKind } from '../engine/pubsub/topic.js';

export type Channels = Key | readonly Key[];
export type Listener<Text = string> = (message: Text, channel: Text) => unknown;

export interface Subscription extends AsyncDisposable {
  /** The listener is not called again from this moment. */
  unsubscribe(): Promise<void>;
}

export async function subscribe(
  engine: Engine,
  view: View,
  kind: TopicKind,
  channels: Channels,
  listener: Listener<never>,
  options: SubscribeOptions = {},
): Promise<Subscription> {
  const method = `${kind.toLowerCase()}()`;
  if (engine.closing) throw clientClosed();
  if (typeof listener !== 'function')
    throw new UsageError(`${method} takes a channel or an array of them, and then a listener.`);
  checkOptions(method, options, { onGap: ofType('function'), onError: ofType('function') });
  const names = new Set(wiresOf([kind, ...[channels].flat()]).slice(1));
  const context = new AsyncResource('slotwise.subscription');
  const added = await Promise.allSettled(
    [...names].map((name) =>
      engine.subscriptions.add(
        kind,
        name,
        { ...options, listener, context, binary: view.binary, starting: undefined },
        view,
      ),
    ),
  );
  const unsubscribe = async (): Promise<void> => {
    await Promise.all(added.map((result) => result.status === 'fulfilled' && result.value()));
  };
  const failure = added.find((result) => result.status === 'rejected');
  if (failure === undefined) return { unsubscribe, [Symbol.asyncDispose]: unsubscribe };
  void unsubscribe();
  throw failure.reason;
}
