import { UsageError } from '../../base/errors.js';
import { ownCall } from '../../cluster/call.js';
import { dialectOf, plainView, type View, viewOf } from '../../cluster/settings.js';
import type { CommandInfo } from '../../protocol/commands/command-info.js';
import { RenamePlan } from '../../protocol/plan/plan.js';
import type { Wire } from '../../protocol/resp/encoder.js';
import { error } from '../../protocol/resp/replies.js';
import { ErrorReply } from '../../protocol/resp/reply.js';
import type { Hello } from '../../transport/dial.js';
import type { Core } from '../core.js';
import { MultiCall } from '../multi-call.js';
import { type Home, Subscriptions } from '../pubsub/subscriptions.js';
import { EMULATED } from './emulate.js';
import { EventSetting } from './event-setting.js';
import type { Handler } from './handler.js';
import { handlerOf } from './handlers.js';
import { Names } from './names.js';
import type { Refusal } from './refusal.js';
import { RemotePublishing } from './remote-publishing.js';
import { type Command, Routing } from './routing.js';
import { ScriptPolicy, type Trust } from './scripts/policy.js';
import { ScriptStore } from './scripts/store.js';
import type { StudyAside } from './scripts/study.js';
import type { Outcome, Session } from './session.js';
import { HOME } from './stand-ins.js';
import { checkSupported } from './unsupported.js';

export interface Login {
  readonly username: string | undefined;
  readonly password: string | undefined;
}

export interface SessionOptions {
  /** What clients must give. */
  readonly login: Login;
  /** The database of a single server's URL. */
  readonly database: number;
  readonly plan: RenamePlan;
  readonly emulate: ReadonlySet<string>;
  readonly trust: Trust;
  /** A call that a cluster refuses, or would. `commands` are all that belong to it, as those of a transaction do. */
  onRefusal(refusal: Refusal, session: Session, commands: readonly Command[], database?: number): void;
  /** In front of a single server: a call that a cluster would not serve by itself, such as a batch across slots. */
  onCarried?(session: Session, commands: readonly Command[], database: number): void;
  /** For scripts that take long to analyze. Without it, this thread does that. */
  readonly studyAside?: StudyAside;
  /** A subscriber may have missed messages, and its session ends. */
  onGap(): void;
  /** A client has emptied the servers, and with them the front end's own keys. */
  afterFlush(): Promise<void> | undefined;
  /** The front end's own commands. Undefined for one that it doesn't have either. */
  ownCommand(session: Session, argv: Wire[]): Outcome | undefined;
}

/** A side of a switch. The old one has the application's names, and the new one the plan's. */
export type Role = 'old' | 'new';

/** The sessions of one front end, whichever deployment each is at. */
export interface Roster {
  readonly sessions: Set<Session>;
  /** Closed ones that still have something on its way. */
  readonly departed: Set<Session>;
  /** The names of the settings that clients have given to CONFIG SET. */
  readonly changedSettings: Set<string>;
  serving: Host;
  lastId: number;
}

/** How commands are judged and renamed for one deployment. */
export interface Target {
  readonly routing: Routing;
  readonly policy: ScriptPolicy;
}

/** One deployment, as all sessions share it. */
export class Host implements Target {
  /** Set while other instances may not know yet that the home slot has moved. Pub/sub waits, or it would miscount. */
  othersFollowing: Promise<void> | undefined = undefined;
  /** Its one session is the application's own connection, and no proxy's: see `direct/`. */
  readonly direct: boolean = false;
  /** What its sessions' views start from. */
  readonly view: View;
  readonly routing: Routing;
  readonly policy: ScriptPolicy;
  /** In front of a single server: the cluster that is to take its place. */
  readonly future: Target | undefined;
  readonly scripts: ScriptStore;
  readonly eventSetting: EventSetting;
  /** For keyspace notifications, which every subscriber would otherwise gather from every primary. */
  readonly shared: Subscriptions;
  readonly remote: RemotePublishing;
  /** `'held'`: its sessions take no requests. `'closed'`: they fail those that need the servers. */
  gate: 'open' | 'held' | 'closed' = 'held';
  /** The servers' database for all the application's, unless each has its own. */
  readonly database: number;
  /** Those that the single server is known to have. */
  private readonly databases = new Set([0]);

  constructor(
    readonly core: Core,
    readonly hello: Hello,
    readonly options: SessionOptions,
    readonly roster: Roster,
    /** Undefined where no switch is planned. */
    readonly role: Role | undefined,
    readonly home: Home = HOME,
  ) {
    const { plan, emulate, trust } = options;
    const database = role === 'new' ? 0 : options.database;
    const planIsForLater = role === 'old';
    this.database = database;
    const clustered = core.cluster.map.layout.mode === 'cluster';
    const targetOf = (names: Names, isCluster: boolean): Target => {
      const routing = new Routing(names, isCluster, emulate, EMULATED);
      return { routing, policy: new ScriptPolicy(routing, trust) };
    };
    const renamed = new Names(plan, { database: role === undefined ? 0 : options.database });
    const present = targetOf(planIsForLater ? new Names(new RenamePlan()) : renamed, clustered);
    this.routing = present.routing;
    this.policy = present.policy;
    this.future = clustered && !planIsForLater ? undefined : targetOf(renamed, true);
    this.view = plainView(core.cluster.settings.timeout);
    const view = viewOf(this.view, { dialect: dialectOf(3, database, true) });
    this.scripts = new ScriptStore(core.cluster, view, this.routing.transparent);
    this.eventSetting = new EventSetting(core.cluster);
    this.shared = new Subscriptions(core.cluster, home);
    this.remote = new RemotePublishing(core.cluster, this.shared);
  }

  /** The database that a session starts in. */
  get firstDatabase(): number {
    return this.routing.transparent || this.role !== undefined ? this.options.database : 0;
  }

  get sessions(): Set<Session> {
    return this.roster.sessions;
  }

  /** Undefined for a command that is simply sent to the node of its keys. Throws for one that must not be. */
  handlerOf(info: CommandInfo): Handler | undefined {
    const handler = handlerOf(info);
    if (handler === undefined) checkSupported(info, this.routing);
    return handler;
  }

  /** Whether a database's keys have names here. A session may have selected it on the other side. */
  hasPlace(database: number): boolean {
    return this.routing.transparent || this.routing.names.databases.includes(database);
  }

  /** The servers' database for one of the application's. */
  serverDatabase(database: number): number {
    return this.routing.transparent ? database : this.database;
  }

  async close(): Promise<void> {
    this.shared.close();
    await this.core.shutdown.run();
  }

  async checkDatabase(): Promise<void> {
    const { database } = this;
    if (database !== 0 && this.routing.clustered) throw new UsageError('A cluster has only database 0.');
    await this.tryDatabase(database)?.catch(() => {
      throw new UsageError(`The server has no database ${database}.`);
    });
  }

  /** Rejects with the server's error if it lacks the database, for which no connection could be opened. */
  tryDatabase(database: number): Promise<void> | undefined {
    if (this.databases.has(database)) return undefined;
    const where = { slot: 0, view: plainView(this.core.cluster.settings.timeout) };
    const selects = [database, 0].map((number) => ownCall(['SELECT', `${number}`], where, true));
    return this.core.cluster.run<unknown[]>(new MultiCall(selects, where.slot, where.view)).then(([reply]) => {
      if (reply instanceof ErrorReply) throw error(reply.text);
      this.databases.add(database);
    });
  }
}
