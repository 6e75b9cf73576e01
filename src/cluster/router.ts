import { Events } from '../base/diagnostics.js';
import { ConnectionError, clientClosed } from '../base/errors.js';
import { ErrorReply } from '../protocol/resp/reply.js';
import type { Connection } from '../transport/connection.js';
import type { Greeting } from '../transport/dial.js';
import { nextTick } from '../transport/timers.js';
import { Barriers } from './barriers.js';
import type { Call } from './call.js';
import type { Cluster } from './cluster.js';
import { FailoverHold } from './failover-hold.js';
import { HealthMonitor } from './health-monitor.js';
import { runIdOf } from './identity.js';
import { LARGE_BYTES, LargeKeys } from './large-keys.js';
import type { Layout } from './layout.js';
import { Lease, type Turn } from './lease.js';
import { MAX_WAITING, type Node, type NodeHost, type NodeLane } from './node.js';
import { obeySignal } from './pending.js';
import { Refresher } from './refresher.js';
import { ReplicaReads } from './replica-reads.js';
import { Retries } from './retries.js';
import type { Sentinels } from './sentinels.js';
import type { Settings } from './settings.js';
import { SlotMap } from './slot-map.js';
import { isOrdered, type Routes, SlotOrder } from './slot-order.js';

/** Hears of what makes a cached reply doubtful. */
export interface Tracker {
  invalidate(keys: (string | Buffer)[] | null): void;
  dropSlots(affected: (slot: number) => boolean): void;
}

/** Gets each call to its slot's node, and its reply back to the caller. */
export class Router implements Cluster, NodeHost, Routes {
  readonly map: SlotMap;
  readonly order: SlotOrder = new SlotOrder(this);
  readonly barriers: Barriers = new Barriers(this.order);
  readonly refresher: Refresher;
  readonly lanes = new Set<NodeLane>();
  readonly events = new Events();
  readonly largeKeys = new LargeKeys(this.events);
  readonly counts = { commands: 0, redirects: 0, retries: 0, connectionsLost: 0 };
  readonly health: HealthMonitor;
  private readonly retries = new Retries(this);
  private readonly failover: FailoverHold | undefined;
  private readonly replicaReads = new ReplicaReads(this);
  stopped = false;
  private turn = 0;

  constructor(
    readonly settings: Settings,
    layout: Layout,
    sentinels: Sentinels | undefined,
    private readonly tracker: Tracker | undefined,
  ) {
    this.map = new SlotMap(layout, this);
    this.refresher = new Refresher(this.map, settings, sentinels);
    this.health = new HealthMonitor(settings, this.refresher, () => this.order.wake());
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
    if (view.signal !== undefined && !obeySignal(call)) return;
    this.counts.commands++;
    if (!call.reads) {
      if (view.replicas > 0 && call.lane !== 'pooled') call.lane = 'confirmed';
    } else if (call.lane === 'main') {
      if (view.readFrom === 'replica' && this.sendToReplica(call)) return;
      if (this.largeKeys.has(call)) call.lane = 'large';
    }
    if (this.barriers.raised && this.barriers.intercept(call, pastBarrier)) return;
    const { main, trouble } = this.map.owners[slot] as Node;
    const open = main !== undefined && trouble === undefined && call.lane === 'main' && main.ready;
    if (open && this.order.admit(slot, main.id)) main.send(call);
    else this.submitSlowly(call);
  }

  askNode<T>(node: Node, call: Call): Promise<T> {
    const readsData = node.role === 'replica' && call.keys().length > 0;
    return this.runOn(node.lane(readsData ? 'replica' : 'main'), call);
  }

  async lease(turn: Turn, deadline: number): Promise<Lease> {
    await this.run(turn);
    if (this.stopped) throw clientClosed();
    return Lease.take(turn, this.map.nodeFor(turn.slot, turn.retry), deadline, this.runOn);
  }

  /** Sends a call on one connection. It is not sent again, but its `retry` says what could be done. */
  private readonly runOn = <T>(lane: NodeLane, call: Call): Promise<T> => {
    // This makes the caller start again, and wait for its turn like any other write.
    if (lane.node.hold !== undefined && lane.kind === 'pooled' && !call.reads) lane.close(lane.node.hold);
    const result = lane.run<T>(call);
    if (!call.settled) obeySignal(call);
    this.counts.commands++;
    return result;
  };

  ownerOf(slot: number): Node {
    return this.map.ownerOf(slot);
  }

  laneFor(call: Call): NodeLane | undefined {
    return this.stopped ? undefined : this.map.nodeFor(call.slot, call.retry).lane(call.lane);
  }

  checkHealth(node: Node): void {
    this.health.check(node);
  }

  pending(): Call[] {
    return this.order
      .held()
      .concat([...this.lanes].flatMap((lane) => lane.owed()))
      .filter((call) => !call.settled);
  }

  stop(): void {
    this.stopped = true;
    this.refresher.close();
    this.health.close();
    for (const lane of this.lanes) lane.close(clientClosed());
    for (const call of this.order.held()) call.fail(clientClosed());
    this.order.close();
  }

  onOpening(lane: NodeLane): void {
    this.lanes.add(lane);
    if (this.stopped) nextTick(() => lane.close(clientClosed()));
  }

  greetingFor(lane: NodeLane): Greeting {
    return async (call, hello) => {
      const track = this.tracker !== undefined && lane.kind === 'main';
      const [check, process, tracking] = await Promise.all([
        this.map.identity.check(lane.node.endpoint, call, hello),
        hello.mode !== 'cluster' && lane.kind === 'pooled' ? runIdOf(call) : undefined,
        // Where that is denied, nothing is cached.
        track ? call(['CLIENT', 'TRACKING', 'ON']).catch(() => undefined) : undefined,
        hello.mode === 'cluster' && lane.kind === 'replica' ? call(['READONLY']) : undefined,
        hello.role === 'replica' && lane.kind === 'replica' ? checkSynced(call) : undefined,
      ]);
      lane.tracking = tracking !== undefined;
      lane.useCheck({ server: process, ...check });
    };
  }

  onReply(call: Call, last: unknown, size: number, connection: Connection<Call>): void {
    const lane = connection as NodeLane;
    const reply = call.replyFrom(last);
    if (call.lane === 'replica' && this.replicaReads.doubts(call, reply, size, lane)) return;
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

  onPush([kind, keys]: unknown[], connection: Connection<Call>): void {
    if (kind === 'invalidate') this.tracker?.invalidate(keys as string[] | null);
    else if (keys === undefined)
      connection.close(
        new ConnectionError(`${connection.address} sent a reply that nothing asked for.`, 'PROTOCOL_ERROR'),
      );
  }

  onSilence(duration: number, connection: Connection<Call>): void {
    const { node, tracking } = connection as NodeLane;
    if (tracking) this.tracker?.dropSlots((slot) => this.ownerOf(slot) === node);
    this.health.onSilence(duration, connection as NodeLane);
  }

  onClose(error: ConnectionError, calls: Call[], connection: Connection<Call>): void {
    const lane = connection as NodeLane;
    const { node } = lane;
    node.forget(lane);
    this.lanes.delete(lane);
    if (lane.tracking) this.tracker?.dropSlots((slot) => this.ownerOf(slot) === node);
    if (lane.opened)
      this.events.publishShared('slotwise:connection', { state: 'closed', address: node.address, error });
    if (error.code !== 'CLIENT_CLOSED') {
      if (lane.opened) this.counts.connectionsLost++;
      else this.health.report(node, error);
      if (calls.some((call) => !call.pinned || lane.kind === 'pooled')) this.refresher.soon();
    }
    this.retries.afterClose(calls, error, lane);
  }

  private submitSlowly(call: Call): void {
    const { slot } = call;
    const owner = this.ownerOf(slot);
    if (this.stopped) {
      call.fail(clientClosed());
      return;
    }
    if (owner.trouble === undefined && call.lane === 'pooled' && this.order.isIdle(slot) && call.retry === undefined) {
      call.succeed(undefined);
      return;
    }
    const usable = owner.trouble === undefined || (call.reads && owner.trouble === owner.hold);
    const lane = usable && call.lane !== 'pooled' ? owner.lane(call.lane) : undefined;
    if (lane !== undefined && this.order.admit(slot, lane.id)) {
      lane.send(call);
    } else if (owner.trouble !== undefined && owner.backlog >= MAX_WAITING && call.view.progress === undefined) {
      call.fail(new ConnectionError(`${MAX_WAITING} calls are waiting for ${owner.address} already.`, 'QUEUE_FULL'));
    } else {
      this.order.hold(call);
    }
  }

  private sendToReplica(call: Call): boolean {
    // A library can be loaded only on a primary, so a replica might run another version of it.
    if (call.info.name === 'fcall') return false;
    const { replicas } = this.ownerOf(call.slot);
    for (let tries = 0; tries < replicas.length && !this.stopped; tries++) {
      this.turn = (this.turn + 1) % 2 ** 30;
      const replica = replicas[(this.turn + call.slot) % replicas.length] as Node;
      if (replica.trouble === undefined) {
        call.lane = 'replica';
        replica.lane('replica', this.largeKeys.has(call) ? 'large replica' : 'replica').send(call);
        return true;
      }
      this.checkHealth(replica);
    }
    return false;
  }
}

/** A replica that has restarted serves reads before it has its primary's data, and would find no key. */
async function checkSynced(call: Parameters<Greeting>[0]): Promise<void> {
  const info = await call<string>(['INFO', 'replication']).catch(() => '');
  if (/^master_link_down_since_seconds:-1/m.test(info)) throw new Error('it has not synced with its primary yet');
}
