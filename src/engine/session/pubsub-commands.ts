import { isKeyspaceChannel } from '../../protocol/cluster-rules.js';
import { globMatcher } from '../../protocol/keys/glob.js';
import { isReserved, PROXY_PREFIX } from '../../protocol/keys/reserved.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import type { Frame } from '../../protocol/resp/frame.js';
import { aggregate, array, integer, NO_REPLY } from '../../protocol/resp/replies.js';
import { AT_ONCE } from '../pubsub/subscriptions.js';
import type { TopicKind } from '../pubsub/topic.js';
import type { Handler, Handlers } from './handler.js';
import { unsupported } from './refusal.js';
import { type Command, HOME_SLOT } from './routing.js';
import { ask, run, unlessError, withinLimit } from './servers.js';
import type { Session } from './session.js';
import { HOME, standIn, stoodFor } from './stand-ins.js';
import { Subscribed } from './subscribed.js';

/** Its replies are pushes, which `Subscribed` writes. */
function changing(change: 'add' | 'remove', kind: TopicKind): Handler {
  return {
    async steps(session, { argv }) {
      if (change === 'add' && session.host.othersFollowing) await session.host.othersFollowing;
      const subscribed = session.subscribed ?? new Subscribed(session);
      session.subscribed = subscribed;
      try {
        const names =
          argv.length > 1 ? argv.slice(1) : subscribed.names(kind).map((name) => Buffer.from(name, 'latin1'));
        for (let at = 0; at === 0 || (at < names.length && session.host.sessions.has(session)); at += AT_ONCE) {
          await subscribed[change](kind, names.slice(at, at + AT_ONCE));
        }
      } finally {
        if (subscribed.isEmpty) subscribed.close();
        if (subscribed.isEmpty) session.subscribed = undefined;
      }
      return NO_REPLY;
    },
  };
}

const isSharded = ({ info }: Command): boolean => info.name.includes('shard');

const isEvents = (name: Wire): boolean => isKeyspaceChannel(`${name}`);

async function channels(session: Session, command: Command): Promise<Frame> {
  const { names, transparent } = session.host.routing;
  const [, , glob, more] = command.argv;
  const asIs = transparent || more !== undefined;
  const found = await run<Wire[]>(session, asIs ? command.argv : command.argv.slice(0, 2), 'names');
  const others = found.filter((name) => !isReserved(name));
  if (asIs) return withinLimit(session, array(others));
  const old = isSharded(command)
    ? others.map((name) => names.toOldChannel(name))
    : [...others.filter((name) => !isEvents(name)), ...stoodFor('channel', found)];
  return withinLimit(session, array(old.filter(globMatcher(glob ?? '*'))));
}

async function subscribers(session: Session, command: Command): Promise<Frame> {
  const { names } = session.host.routing;
  const asked = command.argv.slice(2);
  const sent = isSharded(command)
    ? asked.map((name) => names.toNewChannel(name))
    : [...asked.map((name) => (isEvents(name) ? standIn('channel', name) : name)), ...asked.map(HOME.secondOf)];
  const counts = await run<unknown[]>(session, [...command.argv.slice(0, 2), ...sent], 'names');
  const countAt = (index: number): number => Number(counts[2 * index + 1] ?? 0);
  const countOf = (name: Wire, index: number): number =>
    isReserved(name) ? 0 : Math.max(0, countAt(index) - countAt(asked.length + index));
  return array(asked.flatMap((name, index) => [name, countOf(name, index)]));
}

/** Every client's pattern stands on the node of the home slot. */
async function patterns(session: Session, { argv }: Command): Promise<Frame> {
  await session.host.othersFollowing;
  const atHome = async (words: Wire[]): Promise<Frame> => unlessError(await ask(session, words, HOME_SLOT));
  const [count, listed] = await Promise.all([atHome(argv), atHome(['PUBSUB', 'CHANNELS', `${PROXY_PREFIX}*`])]);
  const found = listed.items().map((channel) => channel.content());
  return integer(
    Math.max(0, Number(count.text()) + stoodFor('pattern', found).length - stoodFor('source', found).length),
  );
}

const withoutOwnChannels: Handler['restore'] = (_, reply) =>
  array(reply.items().filter((name) => !isReserved(name.content())));

const withoutOwnSubscribers: Handler['restore'] = (_, reply) =>
  aggregate(
    reply.type,
    reply.items().map((item, at, all) => (at % 2 === 1 && isReserved((all[at - 1] as Frame).content()) ? 0 : item)),
  );

export const PUBSUB_HANDLERS: Handlers = {
  subscribe: changing('add', 'SUBSCRIBE'),
  psubscribe: changing('add', 'PSUBSCRIBE'),
  ssubscribe: changing('add', 'SSUBSCRIBE'),
  unsubscribe: changing('remove', 'SUBSCRIBE'),
  punsubscribe: changing('remove', 'PSUBSCRIBE'),
  sunsubscribe: changing('remove', 'SSUBSCRIBE'),
  publish: {
    check(_, { argv }) {
      if (isReserved(argv[1] as Wire)) throw unsupported('That is a channel that slotwise keeps for itself.');
    },
  },
  'pubsub|channels': { passes: 'in-multi', steps: channels, restore: withoutOwnChannels },
  'pubsub|shardchannels': { passes: 'in-multi', steps: channels },
  'pubsub|numsub': { passes: 'without-plan', steps: subscribers, restore: withoutOwnSubscribers },
  'pubsub|shardnumsub': { passes: 'without-plan', steps: subscribers },
  'pubsub|numpat': { passes: 'without-plan', steps: patterns },
};
