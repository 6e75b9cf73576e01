/** The door for front ends that pose as one server: it gives each of their connections a session. */

import { randomInt } from 'node:crypto';
import type { Events } from '../../base/diagnostics.js';
import { clientClosed } from '../../base/errors.js';
import { getOrCreate } from '../../base/maps.js';
import { ownCall } from '../../cluster/call.js';
import type { ClusterStats } from '../../cluster/cluster.js';
import { dialectOf, plainView, type Settings, viewOf } from '../../cluster/settings.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { connectCore } from '../core.js';
import { Handover } from './handover.js';
import { followHome } from './home.js';
import { Host, type Role, type Roster, type SessionOptions } from './host.js';
import { finishAbandonedMoves } from './moves.js';
import type { Refusal } from './refusal.js';
import type { Output } from './reply-queue.js';
import { HOME_SLOT } from './routing.js';
import { type Peer, Session } from './session.js';

export { keysOf } from '../../cluster/call.js';
export type { Settings } from '../../cluster/settings.js';
export { EMULATED } from './emulate.js';
export type { Login, Role, SessionOptions } from './host.js';
export type { Refusal } from './refusal.js';
export type { Output } from './reply-queue.js';
export type { Command } from './routing.js';
export { scriptAtHand } from './scripts/commands.js';
export type { KnownScript } from './scripts/known-script.js';
export { type Study, type StudyAside, type StudyRequest, study } from './scripts/study.js';
export type { Outcome, Session } from './session.js';

export class Sessions {
  private readonly hosts = new Map<Role | undefined, Promise<Host>>();
  private readonly attached = new Map<Role | undefined, Host>();
  private readonly roster = {
    sessions: new Set(),
    departed: new Set(),
    changedSettings: new Set(),
    // Behind one address, a CLIENT KILL or UNBLOCK may reach another instance, where its id must be nobody's.
    lastId: randomInt(2 ** 20) * 2 ** 32,
  } as Roster;
  private readonly handover = new Handover(this.roster);
  /** What the front end wants of every deployment. */
  private readonly setUps: ((host: Host) => unknown)[] = [];
  private closed = false;

  private constructor(private readonly options: SessionOptions) {}

  /** With a `role`, these servers are a side of a switch. */
  static async connect(settings: Settings, options: SessionOptions, role?: Role): Promise<Sessions> {
    const sessions = new Sessions(options);
    await sessions.attach(settings, role);
    sessions.roster.serving = sessions.hostOf(role);
    sessions.host.gate = 'open';
    return sessions;
  }

  get all(): ReadonlySet<Session> {
    return this.roster.sessions;
  }

  get events(): Events {
    return this.host.core.cluster.events;
  }

  get clustered(): boolean {
    return this.host.routing.clustered;
  }

  private get host(): Host {
    return this.roster.serving;
  }

  /** Connects to a side, unless that is done. */
  async attach(settings: Settings, role: Role | undefined): Promise<void> {
    await getOrCreate(this.hosts, role, async () => {
      try {
        return await this.connectHost(settings, role);
      } catch (error) {
        this.hosts.delete(role);
        throw error;
      }
    });
  }

  // The steps of a switch, which `Handover` describes. The side must have been attached.
  readonly shareScripts = async (to: Role, wanted?: readonly string[]): Promise<void> =>
    this.handover.shareScripts(this.hostOf(to), wanted);
  readonly prepare = async (to: Role): Promise<void> => this.handover.prepare(this.hostOf(to));
  readonly hold = (): Promise<boolean> => this.handover.hold();
  readonly catchUp = async (to: Role): Promise<void> => this.handover.catchUp(this.hostOf(to));
  readonly arm = async (to: Role): Promise<void> => this.handover.arm(this.hostOf(to));
  readonly cancel = (): void => this.handover.cancel();
  readonly release = (to: Role, gate: Host['gate']): void => this.handover.release(this.hostOf(to), gate);

  changedSettings(): string[] {
    return [...this.roster.changedSettings];
  }

  unseenScripts(): string[] {
    return this.host.scripts.unseen();
  }

  /** What the cluster that is to come would say of the databases that sessions have selected. */
  homeless(): Refusal[] {
    const databases = new Set(Array.from(this.all, ({ database }) => database));
    return [...databases].flatMap((database) => this.host.future?.routing.names.refusalOf(database) ?? []);
  }

  open(output: Output, peer: Peer): Session {
    return new Session(this.host, output, peer);
  }

  stats(): ClusterStats {
    return this.host.core.cluster.stats();
  }

  /** Resolves if every primary answers in time. */
  async ping(timeout: number): Promise<void> {
    const { cluster } = this.host.core;
    const view = plainView(timeout);
    const slots = [...cluster.map.ranges().values()].map(([range]) => range?.[0] ?? 0);
    await Promise.all(slots.map((slot) => cluster.run(ownCall(['PING'], { slot, view }))));
  }

  /** For what instances tell each other. */
  async publish(channel: string, message: string, timeout: number): Promise<void> {
    const view = viewOf(plainView(timeout), { dialect: dialectOf(3, 0, true) });
    await this.host.core.cluster.run(ownCall(['PUBLISH', channel, message], { slot: HOME_SLOT, view }));
  }

  /** Also on a side that is attached later. */
  async subscribe(channel: string, listener: (message: Wire) => void): Promise<void> {
    const listening = { listener, onGap() {}, onError() {} };
    const subscribe = ({ shared, core }: Host): Promise<unknown> =>
      shared.addAll('SUBSCRIBE', [channel], listening, plainView(core.cluster.settings.timeout));
    this.setUps.push(subscribe);
    for (const host of this.attached.values()) if (host !== this.host) subscribe(host).catch(() => {});
    await subscribe(this.host);
  }

  /** Accepted calls finish, and then nothing is left running. */
  async close(): Promise<void> {
    this.closed = true;
    for (const session of this.all) session.close();
    await Promise.all(Array.from(this.attached.values(), (host) => host.close()));
  }

  private hostOf(role: Role | undefined): Host {
    const host = this.attached.get(role);
    if (host === undefined) throw new Error(`It has not reached the ${role} side.`);
    return host;
  }

  private async connectHost(settings: Settings, role: Role | undefined): Promise<Host> {
    const [core, hello] = await connectCore(settings);
    const host = new Host(core, hello, this.options, this.roster, role);
    try {
      await host.checkDatabase();
      for (const setUp of this.setUps) await setUp(host);
      if (this.closed) throw clientClosed();
    } catch (error) {
      await host.close();
      throw error;
    }
    this.attached.set(role, host);
    if (host.routing.clustered) void Promise.all([finishAbandonedMoves(host), followHome(host)]);
    return host;
  }
}
