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
async function ask({ nodes }: Side, what: 'LIST' | 'INFO'): Promise<ServerClient[] | undefined> {
  const replies = await unlessRefused(Promise.all(nodes.map((node) => node.call<string>(['CLIENT', what]))));
  return replies?.flatMap(parseClientList).filter(({ replicates }) => !replicates);
}

export class Clients {
  private constructor(
    private readonly old: readonly string[],
    private readonly own: readonly ServerClient[],
    private readonly fresh: readonly ServerClient[] | undefined,
  ) {}

  /** Only the way back needs those of the new deployment. */
  static async read(old: Side, fresh: Side | undefined): Promise<Clients> {
    const traits = (await ask(old, 'LIST'))?.flatMap(traitsOf) ?? [];
    return new Clients(traits, (fresh && (await ask(fresh, 'INFO'))) ?? [], fresh && (await ask(fresh, 'LIST')));
  }

  keepIn(notes: Notes): void {
    const before = notes.get<string[]>(OLD_CLIENTS) ?? [];
    const all = new Set([...before, ...this.old]);
    if (all.size > before.length) notes.set(OLD_CLIENTS, [...all]);
  }

  /** Why others may use the new deployment, given the first copy's notes. Undefined if its clients give no reason. */
  signOfOthers(notes: Notes): string | undefined {
    if (this.fresh === undefined) return 'it denies CLIENT LIST';
    const known = new Set([...(notes.get<string[]>(OLD_CLIENTS) ?? []), ...this.old, ...this.own.flatMap(traitsOf)]);
    // A switch's proxies are the application's, wherever they run now.
    const stranger = this.fresh.find(
      (client) => !client.name.startsWith(PROXY_PREFIX) && !traitsOf(client).every((trait) => known.has(trait)),
    );
    return stranger && `its client ${printable(stranger.label)} is unlike the old deployment's`;
  }
}
