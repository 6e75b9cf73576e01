/** A client has connections to several nodes of a cluster. CLIENT LIST shows it once, as one server would. */

import { getOrCreate } from '../../../base/maps.js';
import type { Carrier, Node } from '../../../cluster/cluster.js';
import type { Dialect } from '../../../cluster/settings.js';
import { parseClientList } from '../../../protocol/client-list.js';
import { wordOf } from '../../../protocol/commands/word.js';
import type { Frame } from '../../../protocol/resp/frame.js';
import { verbatim } from '../../../protocol/resp/replies.js';
import { type Command, HOME_SLOT } from '../routing.js';
import { ask, unlessError } from '../servers.js';
import type { Session } from '../session.js';
import { askReachable } from './reachable.js';

/** With two, clients still meet on one of them after any one node has come or gone. */
const MEETING_NODES = 2;
/** A node that takes longer is not waited for. It still gets the name. */
const NAMING_WAIT = 250;

/**
 * Where a named client keeps a connection, beside those that its calls need. Namesakes can be counted only on a node that
 * has them all. An idle client doesn't hear of a failover or a slot move, but the order of ids outlasts both.
 */
function meetingNodes({ host }: Session): Node[] {
  const { map } = host.core.cluster;
  const byId = map.listed().sort((a, b) => (`${a.endpoint.id}` < `${b.endpoint.id}` ? -1 : 1));
  return [map.ownerOf(HOME_SLOT), ...byId.slice(0, MEETING_NODES)];
}

/** Of a session's main connections to a node, one has its name. */
export function bearsName({ view: { dialect } }: Session, carrier: Carrier): boolean {
  return carrier.dialect === dialect && (carrier.node.lentMain(dialect) ?? carrier) === carrier;
}

/** The session has chosen another database, which has connections of its own. */
export function moveName({ name, view, host }: Session, from: Dialect | undefined): void {
  const { map, settings } = host.core.cluster;
  const tell = (carrier: Carrier | undefined, text: string): unknown =>
    carrier?.ask(['CLIENT', 'SETNAME', text], settings.connectTimeout).catch(() => {});
  for (const node of map.nodes.values()) {
    const old = node.mainFor(from);
    tell(old, '');
    if (old !== undefined) tell(node.lane('main', view.dialect), name);
  }
}

/** Gives a name to the session's connections that are in use, and to new ones to `more` nodes. It never rejects. */
export async function tellName({ view, host }: Session, name: string, more: readonly Node[] = []): Promise<void> {
  const { map, pauses, settings } = host.core.cluster;
  if (!host.routing.clustered) return;
  const inUse = [...map.nodes.values()].filter((node) => node.mainFor(view.dialect) !== undefined);
  const naming = [...new Set([...inUse, ...more])]
    .filter((node) => node.lentMain(view.dialect) === undefined)
    .map((node) => node.lane('main', view.dialect).ask(['CLIENT', 'SETNAME', name], settings.connectTimeout));
  await Promise.race([Promise.allSettled(naming), pauses.exactly(NAMING_WAIT)]);
}

/** Puts the session's name wherever it belongs. It never rejects. */
export function spreadName(session: Session): Promise<void> {
  const meets = session.name !== '' && session.host.routing.clustered;
  return tellName(session, session.name, meets ? meetingNodes(session) : []);
}

function linesByName(list: Frame): Map<string, string[]> {
  const lines = new Map<string, string[]>();
  for (const { name, line } of parseClientList(list.text())) getOrCreate(lines, name, () => []).push(`${line}\n`);
  return lines;
}

/** Each name comes from the node that has it most often. Connections without one can't be told apart, so all are shown. */
export async function listClients(session: Session, { argv }: Command): Promise<Frame> {
  if (wordOf(argv[2]) === 'id') return ask(session, argv);
  const { map } = session.host.core.cluster;
  const home = map.ownerOf(HOME_SLOT);
  const replies = await askReachable(session, [...new Set([home, ...map.nodes.values()])], argv, true);
  if (replies.size === 0) return ask(session, argv);
  const shown = new Map<string, string[]>();
  for (const [node, reply] of replies) {
    for (const [name, lines] of linesByName(unlessError(reply))) {
      // CLIENT KILL and CLIENT UNBLOCK go to the home node, where another node's id would be somebody else's.
      const own = node === home ? lines : lines.map((line) => line.replace(/^id=\d+/, 'id=0'));
      const before = shown.get(name) ?? [];
      if (name === '') shown.set(name, before.concat(own));
      else if (own.length > before.length) shown.set(name, own);
    }
  }
  return verbatim(session.protocol, [...shown.values()].flat().join(''));
}
