import { checkOptions, ofType } from '../base/check-options.js';
import { UsageError } from '../base/errors.js';
import type { Key } from '../codecs/typed-key.js';
import type { Engine, SubscribeOptions, TopicKind, View } from '../engine/engine.js';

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
  if (typeof listener !== 'function')
    throw new UsageError(`${method} takes a channel or an array of them, and then a listener.`);
  checkOptions(method, options, { onGap: ofType('function'), onError: ofType('function') });
  const unsubscribe = await engine.subscribe(view, kind, [channels].flat(), { ...options, listener });
  return { unsubscribe, [Symbol.asyncDispose]: unsubscribe };
}
