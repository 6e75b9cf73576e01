import { type Address, formatAddress } from '../transport/address.js';
import { Pauses } from '../transport/clock.js';
import type { Dialling } from '../transport/dial.js';
import { NodeClient } from '../transport/node-client.js';
import { dialNode } from './dial-node.js';
import { type Endpoint, type Layout, singleShard } from './layout.js';
import { connectFailure, type Discovery, survey } from './seeds.js';
import type { Settings } from './settings.js';

/** After the first Sentinel has answered, the others get this long to tell of a later failover. */
const GRACE = 50;

type Described = Record<string, string | undefined>;

/** Finds a primary through its Sentinels, and listens to them for failovers. */
export class Sentinels {
  /** Called when a Sentinel announces a failover, which is urgent, or can no longer be heard. */
  onNews: (urgent: boolean) => void = () => {};
  private readonly clients = new Map<Address, Promise<NodeClient>>();
  private readonly dials = new Set<Dialling>();
  private readonly pauses = new Pauses();

  constructor(
    private readonly settings: Settings,
    private readonly name: string,
  ) {}

  /** The layout, once the primary itself has confirmed that it is one. */
  async discover(): Promise<Discovery> {
    const layout = await this.read();
    const primary = layout.shards[0]?.primary as Endpoint;
    try {
      const { hello } = await survey(primary, this.settings, this.dials);
      if (hello.role !== 'master') throw new Error(`${formatAddress(primary)}: it is a replica`);
      return { layout, hello };
    } catch (error) {
      throw connectFailure(`the primary that the Sentinels name for "${this.name}"`, [error as Error]);
    }
  }

  /** The layout with the latest epoch that any Sentinel knows. */
  async read(): Promise<Layout> {
    const layouts: Layout[] = [];
    const asking = this.settings.target.seeds.map(async (seed) => layouts.push(await this.ask(seed)));
    await Promise.any(asking).catch((error: AggregateError) => {
      throw connectFailure('any Sentinel', error.errors);
    });
    await Promise.race([Promise.allSettled(asking), this.pauses.jittered(GRACE)]);
    return layouts.reduce((best, layout) => ((layout.epoch ?? 0) > (best.epoch ?? 0) ? layout : best));
  }

  close(): void {
    this.onNews = () => {};
    this.pauses.endAll();
    for (const dialling of this.dials) dialling.cancel();
    for (const client of this.clients.values()) client.then((open) => open.close()).catch(() => {});
  }

  private async ask(seed: Address): Promise<Layout> {
    const client = await (this.clients.get(seed) ?? this.open(seed));
    try {
      const [primary, address, replicas] = await Promise.all([
        client.call<Described>(['SENTINEL', 'MASTER', this.name]),
        // During a failover this names the new primary sooner than SENTINEL MASTER does.
        client.call<[string, string]>(['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', this.name]),
        client.call<Described[]>(['SENTINEL', 'REPLICAS', this.name]),
      ]);
      const healthy = replicas
        .filter(({ flags = '', ip, port }) => !/down|disconnected/.test(flags) && `${[ip, port]}` !== `${address}`)
        .map(({ ip = '', port }) => ({ host: ip, port: Number(port) }));
      const shards = singleShard({ host: address[0], port: Number(address[1]) }, healthy);
      return { mode: 'sentinel', shards, epoch: Number(primary['config-epoch']) };
    } catch (error) {
      client.close();
      throw new Error(`${formatAddress(seed)}: asked for "${this.name}": ${(error as Error).message}`);
    }
  }

  private open(seed: Address): Promise<NodeClient> {
    const { username, password } = this.settings.target.sentinel ?? {};
    const settings = { ...this.settings, username, password, credentials: undefined };
    const dialling = dialNode({ ...seed, given: true }, settings, async (_, hello) => {
      if (hello.mode !== 'sentinel') throw new Error('this is not a Sentinel');
    });
    const opening = NodeClient.over(seed, dialling, {
      timeout: settings.connectTimeout,
      onPush: ([kind, , message]) => {
        if (kind === 'message' && String(message).startsWith(`${this.name} `)) this.onNews(true);
      },
      onClose: () => {
        this.clients.delete(seed);
        this.onNews(false);
      },
    }).then((client) => {
      // A user who may not subscribe learns of a failover from the old primary's errors instead.
      client.post(['SUBSCRIBE', '+switch-master']).catch(() => {});
      return client;
    });
    this.dials.add(dialling);
    this.clients.set(seed, opening);
    opening.catch(() => this.clients.delete(seed)).finally(() => this.dials.delete(dialling));
    return opening;
  }
}
