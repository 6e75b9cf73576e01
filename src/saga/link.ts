import { UsageError } from '../base/errors.js';
import { Client } from '../client/client.js';
import type { Jobs } from '../client/jobs.js';
import { Chores } from './chores.js';
import { Servers } from './servers.js';

function jobsOf(given: Client<boolean>): Jobs {
  if (!(given instanceof Client)) throw new UsageError("A saga's methods take the client as their first argument.");
  return Client.jobsOf(given.with({ binary: false, readFrom: 'primary', replicas: 0 }));
}

/** A caller's client as sagas use it: for text, from primaries, and with their own rule on replicas. */
export class Link {
  /** It keeps the caller's timeout and signal. */
  readonly redis: Client;
  readonly jobs: Jobs;
  readonly servers: Servers;
  readonly chores = new Chores();
  private readonly confirming: Client[] = [];

  constructor(given: Client<boolean>, serversOf = (jobs: Jobs): Servers => new Servers(jobs.shared)) {
    this.jobs = jobsOf(given);
    this.redis = this.jobs.redis;
    this.servers = serversOf(this.jobs);
  }

  confirmedBy(replicas: number): Client {
    this.confirming[replicas] ??= this.redis.with({ replicas });
    return this.confirming[replicas];
  }
}

/** One link for each client or view. */
export class Links {
  private readonly links = new WeakMap<object, Link>();
  private readonly servers = new WeakMap<object, Servers>();

  of(redis: Client<boolean>): Link {
    let link = this.links.get(redis);
    if (link === undefined) {
      link = new Link(redis, this.serversOf);
      this.links.set(redis, link);
    }
    return link;
  }

  /** A view may be made for each call, as for a signal. All of one client share what has been asked of the servers. */
  private readonly serversOf = ({ client, shared }: Jobs): Servers => {
    const servers = this.servers.get(client) ?? new Servers(shared);
    this.servers.set(client, servers);
    return servers;
  };
}
