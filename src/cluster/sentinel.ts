import { formatAddress } from '../transport/address.js';
import { Pauses } from '../transport/clock.js';
import type { Dialling } from '../transport/dial.js';
import { NodeClient } from '../transport/node-client.js';
import { dialNode } from './dial-node.js';
import type { Endpoint } from './layout.js';
import { readReport, type SentinelReport } from './sentinel-report.js';
import type { Settings } from './settings.js';

/** Each of these says that the primary which it names is about to be replaced, or has been. */
const FAILOVER_EVENTS = ['+try-failover', '+elected-leader', '+switch-master'];
const MEMBER_EVENTS = ['+slave', '+sentinel', '+sdown', '-sdown'];
/** A Sentinel takes at least 100 ms from starting a failover to promoting a replica. */
const POLL = 50;
const LONGEST_PAUSE = 1000;
/** A Sentinel that is lost in a failover may finish it all the same. The others then know within this time. */
const LOST_BELIEVED = 3000;

/** One Sentinel: the connection to it, and what it last said of one primary. */
export class Sentinel {
  /** Undefined while it can't be heard. */
  report: SentinelReport | undefined = undefined;
  /** The address of the primary that it is replacing. */
  replacing: string | undefined = undefined;
  private client: Promise<NodeClient> | undefined;
  private dialling: Dialling | undefined;
  private subscribed = false;
  private events = 0;
  private polling = false;
  private closed = false;
  private readonly pauses = new Pauses();

  /** `endpoint.id` is set for a Sentinel that another has named. */
  constructor(
    readonly endpoint: Endpoint,
    private readonly name: string,
    private readonly settings: Settings,
    private readonly onChange: () => void,
  ) {}

  async ask(): Promise<SentinelReport> {
    const { events } = this;
    let client: NodeClient | undefined;
    try {
      this.client ??= this.open();
      client = await this.client;
      const report = await readReport(client, this.name);
      const { id = report.id } = this.endpoint;
      // Another deployment's Sentinel may have taken over the address, and know a primary of the same name.
      if (id !== report.id) throw new Error('it is not the Sentinel that the others know');
      this.report = report;
      // An event may have come after the answer, in the same packet.
      if (events === this.events) this.replacing = report.replacing;
      this.onChange();
      return report;
    } catch (error) {
      if (client === undefined) throw error;
      client.close();
      throw new Error(`${formatAddress(this.endpoint)}: asked for "${this.name}": ${(error as Error).message}`);
    } finally {
      void this.poll();
    }
  }

  close(): void {
    this.closed = true;
    this.pauses.endAll();
    this.dialling?.cancel();
    this.client?.then((open) => open.close()).catch(() => {});
  }

  /** Asks again for as long as no event would tell of a change. */
  private async poll(): Promise<void> {
    if (this.polling) return;
    this.polling = true;
    let pause = POLL;
    while (!this.closed && (!this.subscribed || this.replacing !== undefined || this.report?.joining.length !== 0)) {
      const urgent = this.report !== undefined && (!this.subscribed || this.replacing !== undefined);
      pause = urgent ? POLL : Math.min(2 * pause, LONGEST_PAUSE);
      await this.pauses.jittered(pause);
      if (!this.closed) await this.ask().catch(() => {});
    }
    this.polling = false;
  }

  private onEvent(event: string, message: string): void {
    // The primary comes last, after "master" or "@", except in +switch-master.
    const words = message.split(' ');
    const [name, host = '', port] = event === '+switch-master' ? words : words.slice(-3);
    if (name !== this.name || this.closed) return;
    if (FAILOVER_EVENTS.includes(event)) {
      this.events++;
      this.replacing = formatAddress({ host, port: Number(port) });
      this.onChange();
    }
    this.ask().catch(() => {});
  }

  private onClose(): void {
    this.client = this.report = undefined;
    this.subscribed = false;
    if (this.replacing !== undefined) void this.forgetFailover();
    void this.poll();
  }

  private async forgetFailover(): Promise<void> {
    await this.pauses.jittered(LOST_BELIEVED);
    if (this.report !== undefined || this.closed) return;
    this.replacing = undefined;
    this.onChange();
  }

  private async open(): Promise<NodeClient> {
    const { username, password, tls } = { tls: this.settings.tls, ...this.settings.target.sentinel };
    const noPassword = this.settings.noSentinelPassword;
    const settings = { ...this.settings, username, password, tls, noPassword, credentials: undefined };
    this.dialling = dialNode(this.endpoint, settings, async (_, hello) => {
      if (hello.mode !== 'sentinel') throw new Error('this is not a Sentinel');
    });
    try {
      const client = await NodeClient.over(this.endpoint, this.dialling, {
        timeout: settings.connectTimeout,
        onPush: ([kind, event, message]) => kind === 'message' && this.onEvent(String(event), String(message)),
        onClose: () => this.onClose(),
      });
      // Before any question, so that no failover can start unseen between its answer and the subscription.
      this.subscribe(client).catch(() => {});
      return client;
    } catch (error) {
      this.client = undefined;
      throw error;
    } finally {
      this.dialling = undefined;
    }
  }

  private async subscribe(client: NodeClient): Promise<void> {
    await client.post(['SUBSCRIBE', ...FAILOVER_EVENTS, ...MEMBER_EVENTS]);
    this.subscribed = !client.closed;
  }
}
