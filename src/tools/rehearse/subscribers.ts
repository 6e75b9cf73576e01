/** Finds the clients that subscribed to keyspace events before the watch began, and so are in no line of MONITOR. */
import { displayKey, printable } from '../../base/display.js';
import { parseClientList } from '../../protocol/client-list.js';
import { isKeyspaceChannel } from '../../protocol/cluster-rules.js';
import type { NodeClient } from '../../transport/node-client.js';
import { unlessRefused } from '../shared/deployment/info.js';
import { counted, listed } from '../shared/findings-text.js';
import { SPRING_SESSION } from './libraries.js';
import type { RehearsalFinding } from './result.js';

const EVENTS = 'notify-keyspace-events';
const FIX = 'Subscribe on every primary, and again after a failover.';

/** Undefined if the server won't tell. */
export async function earlierSubscribers(
  node: NodeClient,
  hasSpringSession: boolean,
): Promise<RehearsalFinding[] | undefined> {
  const [names, patterns = 0, list = '', settings] = await Promise.all([
    unlessRefused(node.call<string[]>(['PUBSUB', 'CHANNELS', '__key*'])),
    unlessRefused(node.call<number>(['PUBSUB', 'NUMPAT'])),
    unlessRefused(node.call<string>(['CLIENT', 'LIST'])),
    unlessRefused(node.call<Record<string, string>>(['CONFIG', 'GET', EVENTS])),
  ]);
  if (names === undefined) return undefined;
  const among = (field: 'sub' | 'psub'): string => {
    const clients = parseClientList(list)
      .filter((one) => one.subscriptions(field) > 0)
      .map(({ label }) => printable(label));
    return clients.length > 0 ? `\nThe clients with such subscriptions: ${listed(clients, 3)}.` : '';
  };
  const channels = names.map(String).filter(isKeyspaceChannel).sort().map(displayKey);
  if (channels.length > 0) {
    const problem = `A client is subscribed to ${listed(channels, 3)}. Each node announces only its own keys, so one subscription misses most events.`;
    const fix = hasSpringSession ? `${FIX} ${SPRING_SESSION.events}` : FIX;
    const message = problem + among('sub');
    return [{ rule: 'keyspace-events', severity: 'error', command: 'SUBSCRIBE', message, problem, fix }];
  }
  // No command lists the patterns, so the server's setting has to tell whether they can be for events.
  if (patterns === 0 || settings?.[EVENTS] === '') return [];
  const sends = settings?.[EVENTS] === undefined ? 'may send' : 'sends';
  const problem = `The server ${sends} keyspace events, and clients listen to ${counted(patterns, 'pattern')} that it does not list. One for events would hear a single shard.`;
  const fix = `Restart the application while it is being watched, so that its patterns show. If one is for events: ${FIX}`;
  const message = problem + among('psub');
  return [{ rule: 'keyspace-events', severity: 'warning', command: 'PSUBSCRIBE', message, problem, fix }];
}
