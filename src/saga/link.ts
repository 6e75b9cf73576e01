import { performance } from 'node:perf_hooks';
import { Client } from '../client/client.js';
import { UsageError } from '../errors.js';
import { Chores } from './chores.js';
import { Servers } from './servers.js';

const SHARED_FOR = 1000;

/** A caller's client as sagas use it: for text, from primaries, and with their own rule on replicas. */
export class Link {
  /** It keeps the caller's timeout and signal. */
  readonly redis: Client;
  readonly servers: Servers;
  readonly chores = new Chores();
  private readonly confirming: Client[] = [];

  constructor(given: Client<boolean>, serversOf = (redis: Client): Servers => new Servers(redis.nodes())) {
    if (!(given instanceof Client)) throw new UsageError("A saga's methods take the client as their first argument.");
    this.redis = given.with({ binary: false, readFrom: 'primary', replicas: 0 });
    this.servers = serversOf(this.redis);
  }

  confirmedBy(replicas: number): Client {
    this.confirming[replicas] ??= this.redis.with({ replicas });
    return this.confirming[replicas];
  }
}

/** One link for each client or view. */
export class Links {
  private readonly links = new WeakMap<object, Link>();
  private latest: { readonly nodes: string; readonly servers: Servers } | undefined;

  of(redis: Client<boolean>): Link {
    let link = this.links.get(redis);
    if (link === undefined) {
      link = new Link(redis, this.serversOf);
      this.links.set(redis, link);
    }
    return link;
  }

  /** A view may be made for each call, as for a signal. Those of one moment share what has been asked of the servers. */
  private readonly serversOf = (redis: Client): Servers => {
    const known = redis.nodes();
    const nodes = known.map(({ id, address }) => `${id}@${address}`).join();
    if (this.latest?.nodes !== nodes || performance.now() - this.latest.servers.createdAt > SHARED_FOR) {
      this.latest = { nodes, servers: new Servers(known) };
    }
    return this.latest.servers;
  };
}
