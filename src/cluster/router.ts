import { Events } from '../base/diagnostics.js';
import { ConnectionError, clientClosed } from '../base/errors.js';
import { ErrorReply } from '../protocol/resp/reply.js';
import { Pauses } from '../transport/clock.js';
import { type Dialling, type Greeting, type Hello, isTurnedAway, runIdOf } from '../transport/dial.js';
import { nextTick } from '../transport/timers.js';
import { Barrier, isHeld } from './barrier.js';
import { Bundle, type Parts } from './bundle.js';
import { type Call, type Command, describeCommand, LARGE_BYTES } from './call.js';
import type { Cluster, ClusterStats, Tracker } from './cluster.js';
import { dialNode } from './dial-node.js';
import { speak } from './dialect.js';
import { discover } from './discover.js';
import { FailoverHold } from './failover-hold.js';
import { HealthMonitor } from './health-monitor.js';
import type { Lane } from './lane.js';
import { LargeKeys } from './large-keys.js';
import type { Layout } from './layout.js';
import { Lease } from './lease.js';
import { MAX_WAITING, type Node } from './node.js';
import { obeySignal, type RetryState } from './pending.js';
import { Refresher } from './refresher.js';
import { doubtsReplica } from './replica-reads.js';
import { Retries } from './retries.js';
import type { Sentinels } from './sentinels.js';
import { firedSignal, type Settings, type View } from './settings.js';
import { SlotMap } from './slot-map.js';
import { isOrdered, type Routes, SlotOrder } from './slot-order.js';
import { type Queued, Turn, Wait } from './wait.js';

/** Finds the servers. `hello` is from the one that was asked. */
export async function connectCluster(
  settings: Settings,
  tracker: Tracker | undefined,
  signal?: AbortSignal,
): Promise<[Cluster, Hello]> {
  const { layout, hello, sentinels } = await discover(settings, signal);
  return [new Router(settings, layout, sentinels, tracker), hello];
}

/** Gets each call to its slot's node, and its reply back to the caller. */
export class Router implements Cluster, Routes {
  readonly map: SlotMap;
  readonly order: SlotOrder = new SlotOrder(this);
  /** Those that stand, oldest first. */
  readonly barriers: Barrier[] = [];
  readonly refresher: Refresher;
  /** Every connection that is open or opening, also to nodes that have left the map. */
  readonly lanes = new Set<Lane>();
  readonly events = new Events();
  readonly pauses = new Pauses();
  readonly largeKeys = new LargeKeys(this.events);
  readonly counts = { commands: 0, redirects: 0, retries: 0, connectionsLost: 0 };
  readonly health: HealthMonitor = new HealthMonitor(this);
  private readonly retries = new Retries(this);
  private readonly failover: FailoverHold | undefined;
  stopped = false;
  private turn = 0;

  constructor(
    readonly settings: Settings,
    layout: Layout,
    sentinels: Sentinels | undefined,
    private readonly tracker: Tracker | undefined,
  ) {
    this.events.client = settings.clientName;
    this.map = new SlotMap(layout, this);
    this.refresher = new Refresher(this.map, settings, this.pauses, sentinels);
    this.map.listeners.add((moved) => {
      tracker?.dropSlots(moved);
      this.order.wake();
    });
    this.failover = sentinels && new FailoverHold(this, sentinels);
  }

  run<T>(call: Call, pastBarrier = false): Promise<T> {
    const result = call.promise<T>();
    this.submit(call, pastBarrier);
    return result;
  }

  submit(call: Call, pastBarrier = false): void {
    const { view, slot } = call;
    if (view.signals !== undefined && !obeySignal(call)) return;
    this.counts.commands++;
    if (!call.reads) {
      if (view.replicas > 0) call.lane = 'confirmed';
    } else if (call.lane === 'main') {
      if (view.readFrom === 'replica' && this.sendToReplica(call)) return;
      if (this.largeKeys.has(call)) call.lane = 'large';
    }
    if (this.barriers.length > 0 && this.holdAtBarrier(call, pastBarrier)) return;
    const main = call.lane === 'main' ? this.admitToMain(slot, view) : undefined;
    if (main === undefined) this.submitSlowly(call);
    else main.send(call);
  }

  submitPart(parts: Parts, index: number): void {
    const { view, info } = parts;
    const takesMain = info.harmless ? view.readFrom === 'primary' && this.largeKeys.isEmpty : view.replicas === 0;
    const isPlain = takesMain && view.signals === undefined && this.barriers.length === 0;
    const main = isPlain ? this.admitToMain(parts.slots[index] as number, view) : undefined;
    if (main === undefined) {
      this.submit(parts.callAt(index));
    } else {
      this.counts.commands++;
      main.sendPart(parts, index);
    }
  }

  askNode<T>(node: Node, call: Call): Promise<T> {
    const readsData = node.role === 'replica' && call.keys().length > 0;
    return this.runOn(node.lane(readsData ? 'replica' : 'main', call.view.dialect), call);
  }

  awaitTurn(command: Command, deadline: number, retry?: RetryState): Promise<void> | undefined {
    const { slot, view } = command;
    const free =
      !this.stopped && retry === undefined && this.ownerOf(slot).trouble === undefined && this.order.isIdle(slot);
    if (free && this.barriers.length === 0 && !firedSignal(view)) return undefined;
    const turn = new Turn(command, deadline, retry);
    if (turn.settled || this.holdAtBarrier(turn, false)) return turn.result;
    if (free) turn.succeed();
    else this.hold(turn);
    return turn.result;
  }

  async lease(command: Command, turnBy: number, connectionBy: number, retry?: RetryState): Promise<Lease> {
    await this.awaitTurn(command, turnBy, retry);
    if (this.stopped) throw clientClosed();
    const node = this.map.nodeFor(command.slot, retry);
    const { pool, address } = node;
    const { dialect } = command.view;
    const lane =
      (command.info.blocking && this.settings.soleUser?.lendsMain() && node.lendMain(dialect)) || pool.take(dialect);
    if (lane !== undefined) return new Lease(this, lane, retry);
    const waiting = new Wait<Lane>(() => describeCommand(command), command.view, connectionBy);
    waiting.retry = retry;
    waiting.enforceDeadline(address);
    pool.enqueue(waiting, dialect);
    return new Lease(this, await waiting.result.finally(() => pool.withdraw(waiting)), retry);
  }

  /** Sends a call on one connection. It is not sent again, but its `retry` says what could be done. */
  runOn<T>(lane: Lane, call: Call): Promise<T> {
    // This makes the caller start again, and wait for its turn like any other write.
    if (lane.node.hold !== undefined && lane.kind === 'pooled' && !call.reads) lane.close(lane.node.hold);
    const result = lane.run<T>(call);
    if (!call.settled) obeySignal(call);
    this.counts.commands++;
    return result;
  }

  raiseBarrier(whole: Call, wait: Wait<unknown>): Barrier {
    return new Barrier(this, whole, wait);
  }

  dial({ endpoint }: Node): Dialling {
    return dialNode(endpoint, this.settings, (call, hello) => this.map.identity.check(endpoint, call, hello));
  }

  noteLarge(call: Call, bytes: number): void {
    if (!call.reads) this.largeKeys.note(call, 'write', bytes);
  }

  ownerOf(slot: number): Node {
    return this.map.ownerOf(slot);
  }

  laneFor(call: Call): Lane | undefined {
    return this.stopped ? undefined : this.map.nodeFor(call.slot, call.retry).lane(call.lane, call.view.dialect);
  }

  checkHealth(node: Node): void {
    this.health.check(node);
  }

  pending(): Queued[] {
    return this.order
      .held()
      .concat([...this.lanes].flatMap((lane) => lane.owed()))
      .filter((call) => !call.settled);
  }

  stuck(): Queued[] {
    const isResent = (call: Queued): boolean => call.retry?.cause !== undefined && !call.written;
    return this.pending().filter((call) => this.ownerOf(call.slot).trouble !== undefined || isResent(call));
  }

  reconnect(): void {
    for (const node of this.map.nodes.values()) node.reconnect();
  }

  stats(): ClusterStats {
    const nodes = [...this.map.nodes.values()];
    return {
      ...this.counts,
      refreshes: this.refresher.count,
      connections: nodes.flatMap((node) => node.lanes()).filter((lane) => lane.ready).length,
      pending: this.pending().length,
      pool: {
        inUse: nodes.reduce((total, node) => total + node.pool.lent.size, 0),
        idle: nodes.reduce((total, node) => total + node.pool.idle.length, 0),
      },
    };
  }

  stop(): void {
    this.stopped = true;
    this.refresher.close();
    this.pauses.endAll();
    for (const lane of this.lanes) lane.close(clientClosed());
    for (const call of this.order.held()) call.fail(clientClosed());
    this.order.close();
  }

  onOpening(lane: Lane): void {
    this.lanes.add(lane);
    if (this.stopped) nextTick(() => lane.close(clientClosed()));
  }

  greetingFor(lane: Lane): Greeting {
    return async (call, hello) => {
      const track = this.tracker !== undefined && lane.kind === 'main';
      const { connectionName, admit, database } = this.settings;
      const [check, process, tracking] = await Promise.all([
        this.map.identity.check(lane.node.endpoint, call, hello),
        lane.dialect !== undefined || (hello.mode !== 'cluster' && lane.kind === 'pooled') ? runIdOf(call) : undefined,
        // Where that is denied, nothing is cached.
        track ? call(['CLIENT', 'TRACKING', 'ON']).catch(() => undefined) : undefined,
        hello.mode === 'cluster' && lane.kind === 'replica' ? call(['READONLY']) : undefined,
        hello.role === 'replica' && lane.kind === 'replica' ? checkSynced(call) : undefined,
        connectionName === undefined ? undefined : call(['CLIENT', 'SETNAME', connectionName]),
        database === undefined || lane.dialect !== undefined ? undefined : call(['SELECT', `${database}`]),
      ]);
      if (lane.dialect !== undefined) await Promise.all([speak(lane.dialect, call), lane.dialect.aside || admit?.()]);
      if (isSessionsMain(lane)) await Promise.allSettled(this.settings.soleUser?.greeting(lane).map(call) ?? []);
      lane.process = process;
      lane.tracking = tracking !== undefined;
      lane.useCheck({ server: process, ...check });
    };
  }

  onReply(request: Call, last: unknown, size: number, lane: Lane): void {
    const call = request instanceof Bundle ? this.unlessPlain(request, last, size, lane) : request;
    if (call === undefined) return;
    const reply = call.replyFrom(last);
    if (call.lane === 'replica' && doubtsReplica(this, call, reply, size, lane)) return;
    if (reply instanceof ErrorReply) {
      this.retries.afterError(call, reply, lane);
      return;
    }
    if (call.info.name === 'exec' && Array.isArray(reply)) {
      for (const part of reply) if (part instanceof ErrorReply) this.retries.learnFrom(part, lane);
    }
    if (size > LARGE_BYTES || (call.lane === 'large' && call.reads)) this.largeKeys.note(call, 'read', size);
    if (isOrdered(call) && !this.order.answered(call)) return;
    if (lane.node.hold !== undefined && !call.reads) this.failover?.confirm(lane, call, reply);
    else if (call.view.replicas > 0 && !call.reads) lane.confirm(call, reply);
    else call.succeed(reply);
  }

  onDropped(call: Call): void {
    if (isOrdered(call)) this.order.leave(call);
  }

  onPush([kind, keys]: unknown[], lane: Lane): void {
    if (kind === 'invalidate') this.tracker?.invalidate(keys as string[] | null);
    else if (keys === undefined)
      lane.close(new ConnectionError(`${lane.address} sent a reply that nothing asked for.`, 'PROTOCOL_ERROR'));
  }

  onSilence(duration: number, lane: Lane): void {
    if (lane.tracking) this.tracker?.dropSlots((slot) => this.ownerOf(slot) === lane.node);
    this.health.onSilence(duration, lane);
  }

  onClose(error: ConnectionError, calls: Call[], lane: Lane): void {
    const { node } = lane;
    node.forget(lane);
    this.lanes.delete(lane);
    if (lane.tracking) this.tracker?.dropSlots((slot) => this.ownerOf(slot) === node);
    if (lane.opened)
      this.events.publishShared('slotwise:connection', { state: 'closed', address: node.address, error });
    if (error.code !== 'CLIENT_CLOSED') {
      if (lane.opened) this.counts.connectionsLost++;
      else if (!this.isOnlyExtra(lane, error)) this.health.report(node, error);
      if (calls.some((call) => !call.pinned || lane.kind === 'pooled')) this.refresher.soon();
    }
    this.retries.afterClose(calls, error, lane);
    if (error.code !== 'CLIENT_CLOSED' && !lane.retired)
      this.settings.soleUser?.onLoss(error, lane.opened && isSessionsMain(lane));
  }

  /** Whether a sole user was refused a connection that its plain calls can do without. */
  isOnlyExtra(lane: Lane, error: ConnectionError): boolean {
    const extra = lane.kind === 'pooled' ? !lane.lentMain : lane.dialect === undefined;
    return this.settings.soleUser !== undefined && extra && isTurnedAway(error);
  }

  /** The main connection of a slot's owner, if a call can go there at once. It then counts as in flight. */
  private admitToMain(slot: number, view: View): Lane | undefined {
    const owner = this.map.ownerOf(slot);
    const main = owner.mainFor(view.dialect);
    const open = main !== undefined && owner.trouble === undefined && main.ready;
    return open && this.order.admit(slot, main.id) ? main : undefined;
  }

  /** Deals with a plain reply to a bundle's next part. For any other, gives that part as a call. */
  private unlessPlain(bundle: Bundle, reply: unknown, size: number, lane: Lane): Call | undefined {
    const isPlain = !(reply instanceof ErrorReply) && size <= LARGE_BYTES && lane.node.hold === undefined;
    if (isPlain && this.order.answeredInTurn(bundle.nextSlot)) {
      bundle.answerNext(reply);
      return undefined;
    }
    const call = bundle.takeNext();
    call.written = false;
    return call;
  }

  /** Gives true if it has queued the call. `own` is for a call that a barrier was raised for. */
  private holdAtBarrier(call: Queued, own: boolean): boolean {
    if (!own && !isHeld(call, this.barriers)) return false;
    // What waits in the slot of a barrier's own call is waiting for that very call.
    this.order.hold(call, own ? 'first' : 'last');
    return true;
  }

  private submitSlowly(call: Call): void {
    const owner = this.ownerOf(call.slot);
    const usable = owner.trouble === undefined || (call.reads && owner.trouble === owner.hold);
    const lane = usable && !this.stopped ? owner.lane(call.lane, call.view.dialect) : undefined;
    if (lane !== undefined && this.order.admit(call.slot, lane.id)) lane.send(call);
    else this.hold(call);
  }

  private hold(call: Queued): void {
    const owner = this.ownerOf(call.slot);
    if (this.stopped) {
      call.fail(clientClosed());
    } else if (owner.trouble !== undefined && owner.backlog >= MAX_WAITING && call.view.progress === undefined) {
      call.fail(new ConnectionError(`${MAX_WAITING} calls are waiting for ${owner.address} already.`, 'QUEUE_FULL'));
    } else {
      this.order.hold(call);
    }
  }

  private sendToReplica(call: Call): boolean {
    // A library can be loaded only on a primary, so a replica might run another version of it.
    if (call.info.name === 'fcall') return false;
    // An unread reply doesn't show whether the replica had the key.
    if (call.form === 'frame') return false;
    const { replicas } = this.ownerOf(call.slot);
    for (let tries = 0; tries < replicas.length && !this.stopped; tries++) {
      this.turn = (this.turn + 1) % 2 ** 30;
      const replica = replicas[(this.turn + call.slot) % replicas.length] as Node;
      if (replica.trouble === undefined) {
        call.lane = 'replica';
        const { dialect } = call.view;
        const name = this.largeKeys.has(call) ? `large replica ${dialect?.name}` : undefined;
        replica.lane('replica', dialect, name).send(call);
        return true;
      }
      this.checkHealth(replica);
    }
    return false;
  }
}

function isSessionsMain({ kind, lentMain, dialect }: Lane): boolean {
  return (kind === 'main' || lentMain) && dialect?.aside === false;
}

/** A replica that has restarted serves reads before it has its primary's data, and would find no key. */
async function checkSynced(call: Parameters<Greeting>[0]): Promise<void> {
  const info = await call<string>(['INFO', 'replication']).catch(() => '');
  if (/^master_link_down_since_seconds:-1/m.test(info)) throw new Error('it has not synced with its primary yet');
}
