import { formatAddress } from '../transport/address.js';
import { Pauses } from '../transport/clock.js';
import type { Dialling } from '../transport/dial.js';
import type { Endpoint, Layout } from './layout.js';
import { connectFailure, type Discovery, survey } from './seeds.js';
import { Sentinel } from './sentinel.js';
import type { SentinelReport } from './sentinel-report.js';
import type { Settings } from './settings.js';

/** After the first Sentinel has answered, the others get this long to tell of a later failover. */
const GRACE = 50;
/** The same for a new client, which has heard no event yet. */
const FIRST_GRACE = 400;

/**
 * If a promoted replica dies at once and the old primary is promoted again, the Sentinel that led the first failover
 * never ends it: it takes the others' epoch, and goes on naming the dead replica. So at one epoch, the others are right.
 */
function latest(reports: readonly SentinelReport[]): Layout | undefined {
  const leads = ({ replacing }: SentinelReport): number => Number(replacing !== undefined);
  return reports.toSorted((a, b) => b.layout.epoch - a.layout.epoch || leads(a) - leads(b))[0]?.layout;
}

/** Finds a primary through its Sentinels, and listens to all of them: only the one that leads a failover tells of its start. */
export class Sentinels {
  /** Called when a Sentinel has answered or announced something. */
  onNews: () => void = () => {};
  private members: Sentinel[];
  private closed = false;
  private readonly pauses = new Pauses();

  constructor(
    private readonly settings: Settings,
    private readonly name: string,
  ) {
    this.members = settings.target.seeds.map((seed) => this.member({ ...seed, given: true }));
  }

  /** The layout, once the primary itself has confirmed that it is one. */
  async discover(dials?: Set<Dialling>): Promise<Discovery> {
    let layout = await this.read(FIRST_GRACE);
    if (!this.closed && this.members.length > this.settings.target.seeds.length) layout = await this.read(FIRST_GRACE);
    const primary = layout.shards[0]?.primary as Endpoint;
    try {
      if (this.closed) throw new Error('given up');
      const { hello } = await survey(primary, this.settings, dials);
      if (hello.role !== 'master') throw new Error(`${formatAddress(primary)}: it is a replica`);
      return { layout, hello };
    } catch (error) {
      throw connectFailure(`the primary that the Sentinels name for "${this.name}"`, [error as Error]);
    }
  }

  /** Asks them all, and gives the layout with the latest epoch that any knows. */
  async read(grace = GRACE): Promise<Layout> {
    const answers: SentinelReport[] = [];
    const asking = this.members.map(async (member) => answers.push(await member.ask()));
    await Promise.any(asking).catch((error: AggregateError) => {
      throw connectFailure('any Sentinel', error.errors);
    });
    await Promise.race([Promise.allSettled(asking), this.pauses.jittered(grace)]);
    return latest([...this.reports(), ...answers]) as Layout;
  }

  /** The layout with the latest epoch that any has told of, if one can be heard. */
  get layout(): Layout | undefined {
    return latest(this.reports());
  }

  /** The servers that any of them will make replicas. */
  get joining(): Endpoint[] {
    return this.reports().flatMap(({ joining }) => joining);
  }

  /** Whether a failover from the server at this address has begun. */
  areReplacing(address: string): boolean {
    const names = (layout: Layout | undefined): boolean =>
      layout !== undefined && formatAddress(layout.shards[0]?.primary as Endpoint) === address;
    // One that has promoted another server, while the latest layout has this one again, has been overruled.
    const isOverruled = (report: SentinelReport | undefined): boolean =>
      report?.replacing === address && !names(report.layout) && names(this.layout);
    return this.members.some(({ replacing, report }) => replacing === address && !isOverruled(report));
  }

  close(): void {
    this.closed = true;
    this.onNews = () => {};
    this.pauses.endAll();
    for (const member of this.members) member.close();
  }

  private reports(): SentinelReport[] {
    return this.members.flatMap(({ report }) => report ?? []);
  }

  private member(endpoint: Endpoint): Sentinel {
    return new Sentinel(endpoint, this.name, this.settings, () => {
      if (!this.closed) this.updatePeers();
      this.onNews();
    });
  }

  /** Adds the Sentinels that the user did not name, and drops those that are gone or have turned out to be a seed. */
  private updatePeers(): void {
    const peers = this.reports().flatMap((report) => report.peers);
    const seeds = this.members.filter(({ endpoint }) => endpoint.given);
    const isSeed = (peer: Endpoint): boolean =>
      seeds.some(({ endpoint, report }) => report?.id === peer.id || formatAddress(endpoint) === formatAddress(peer));
    const isListed = (peer: Endpoint): boolean =>
      peers.some((other) => other.id === peer.id && formatAddress(other) === formatAddress(peer));
    this.members = this.members.filter((member) => {
      const { endpoint, report, replacing } = member;
      const heard = report !== undefined || replacing !== undefined;
      if (endpoint.given || (!isSeed(endpoint) && (heard || isListed(endpoint)))) return true;
      member.close();
      return false;
    });
    for (const peer of peers) {
      if (isSeed(peer) || this.members.some(({ endpoint }) => endpoint.id === peer.id)) continue;
      const member = this.member(peer);
      this.members.push(member);
      member.ask().catch(() => {});
    }
  }
}
