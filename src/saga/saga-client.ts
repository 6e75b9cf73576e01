import { UsageError } from '../base/errors.js';
import { Client, type Jobs } from '../client/client.js';
import { PendingCleanup } from './chores.js';
import { Servers } from './servers.js';

function jobsOf(given: Client<boolean>): Jobs {
  if (!(given instanceof Client)) throw new UsageError("A saga's methods take the client as their first argument.");
  return Client.jobsOf(given.with({ binary: false, readFrom: 'primary', replicas: 0 }));
}

/** A caller's client as sagas use it: for text, from primaries, and with their own rule on replicas. */
export class SagaClient {
  /** It keeps the caller's timeout and signal. */
  readonly redis: Client;
  readonly jobs: Jobs;
  readonly servers: Servers;
  readonly pendingCleanup = new PendingCleanup();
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

/** One `SagaClient` for each client or view. */
export class SagaClients {
  private readonly clients = new WeakMap<object, SagaClient>();
  private readonly servers = new WeakMap<object, Servers>();

  of(redis: Client<boolean>): SagaClient {
    let client = this.clients.get(redis);
    if (client === undefined) {
      client = new SagaClient(redis, this.serversOf);
      this.clients.set(redis, client);
    }
    return client;
  }

  /** A view may be made for each call, as for a signal. All of one client share what has been asked of the servers. */
  private readonly serversOf = ({ client, shared }: Jobs): Servers => {
    const servers = this.servers.get(client) ?? new Servers(shared);
    this.servers.set(client, servers);
    return servers;
  };
}
