/** Who is connected to the two deployments. A client that the old one never had may be another application's. */
import { printable } from '../../../base/display.js';
import { parseClientList, type ServerClient } from '../../../protocol/client-list.js';
import { PROXY_PREFIX } from '../../../protocol/keys/reserved.js';
import { unlessRefused } from '../../shared/deployment/info.js';
import type { Side } from '../side.js';
import type { Notes } from '../state/notes.js';

/** The traits of the old deployment's clients, as each forward run has found them. */
const OLD_CLIENTS = 'old clients';

/** What stays the same when a client connects again, or to another server. */
const traitsOf = ({ host, user, name }: ServerClient): string[] => [
  `host ${host}`,
  `user ${user}`,
  ...(name === '' ? [] : [`name ${name}`]),
];

/** Undefined if a server won't tell. */
async function clientsOf({ nodes }: Side): Promise<ServerClient[] | undefined> {
  const lists = await unlessRefused(Promise.all(nodes.map((node) => node.call<string>(['CLIENT', 'LIST']))));
  return lists?.flatMap(parseClientList).filter(({ replicates }) => !replicates);
}

export class Clients {
  private constructor(
    private readonly old: readonly string[],
    /** Of the copy's own connection to the new deployment. */
    private readonly own: readonly string[],
    private readonly fresh: readonly ServerClient[] | undefined,
  ) {}

  /** `databases` are those that are copied. Only the way back needs the clients of the new deployment. */
  static async read(old: Side, databases: readonly number[], fresh: Side | undefined): Promise<Clients> {
    const clients = (await clientsOf(old))?.filter(({ database }) => databases.includes(database)) ?? [];
    const own = await unlessRefused(Promise.resolve(fresh?.nodes[0]?.call<string>(['CLIENT', 'INFO'])));
    return new Clients(
      clients.flatMap(traitsOf),
      parseClientList(own ?? '').flatMap(traitsOf),
      fresh && (await clientsOf(fresh)),
    );
  }

  keepIn(notes: Notes): void {
    const before = notes.get<string[]>(OLD_CLIENTS) ?? [];
    const all = new Set([...before, ...this.old]);
    if (all.size > before.length) notes.set(OLD_CLIENTS, [...all]);
  }

  /** Why others may use the new deployment, given the first copy's notes. The proxies of a switch are the application's. */
  signOfOthers(notes: Notes | undefined, isSwitch: boolean): string | undefined {
    if (this.fresh === undefined) return 'it denied CLIENT LIST';
    const known = new Set([...(notes?.get<string[]>(OLD_CLIENTS) ?? []), ...this.old, ...this.own]);
    for (const client of this.fresh) {
      if (isSwitch && client.name.startsWith(PROXY_PREFIX)) continue;
      const trait = traitsOf(client).find((one) => !known.has(one));
      if (trait !== undefined) return printable(`it had a client with the ${trait}, which the old one never saw`);
    }
    return undefined;
  }
}
