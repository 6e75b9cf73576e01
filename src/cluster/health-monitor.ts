import { ConnectionError, ReplyError, type SlotwiseError, TimeoutError } from '../errors.js';
import { runsScript } from '../metadata/traits.js';
import { isDenial } from '../resp/refusals.js';
import { ErrorReply } from '../resp/reply.js';
import { NEVER, now, Pauses } from '../transport/clock.js';
import { SILENCE } from '../transport/connection.js';
import type { Call } from './call.js';
import { closedByClient, MAX_WAITING, type Node, type NodeLane } from './node.js';
import type { Refresher } from './refresher.js';
import type { Settings } from './settings.js';

/** How often a shard in trouble is looked at. It bounds the time from a replica's promotion to the first call on it. */
const ROUND = 20;
const LONGEST_REDIAL_PAUSE = 250;
const HEARTBEAT = 1000;
/** No connection is given up on sooner, however short the calls' deadlines are. */
const LEAST_PATIENCE = 1000;
/** How long a silent primary that has been replaced may take to answer, unless it has shown that it is alive. */
const LAST_CHANCE = 60;

/** Looks after nodes that are down, refusing or silent, for as long as calls wait for them. */
export class HealthMonitor {
  private readonly watched = new Set<Node>();
  private readonly questioned = new Set<Node>();
  private readonly probed = new Set<Node>();
  private readonly beating = new Set<Node>();
  private readonly pulsed = new Set<Node>();
  private readonly aliveAt = new WeakMap<Node, number>();
  private readonly suspects = new WeakSet<NodeLane>();
  private readonly pauses = new Pauses();
  private closed = false;

  constructor(
    private readonly settings: Settings,
    private readonly refresher: Refresher,
    private readonly onRecovered: () => void,
  ) {}

  check(node: Node): void {
    if (this.closed) return;
    if (node.trouble !== undefined) this.once(this.probed, node, () => this.probe(node));
    if (node.role !== 'replica' || node.waiting > 0) this.once(this.watched, node, () => this.watch(node));
  }

  /** Keeps new calls away from a node until it is seen to take them again. */
  report(node: Node, trouble: Node['trouble']): void {
    node.trouble = trouble;
    if (node.waiting > 0) this.check(node);
  }

  onSilence(duration: number, lane: NodeLane): void {
    const { node } = lane;
    const oldest = lane.oldest();
    // Nothing has been written behind the check of an idle link, so nothing is lost by giving up on it early.
    if (oldest !== undefined && oldest === lane.checking) void this.compare(lane);
    if (lane.kind === 'pooled') {
      this.once(this.beating, node, () => this.heartbeat(node));
      if (oldest?.info.blocking && lane.ready && duration > oldest.blocksFor + SILENCE) void this.compare(lane);
      return;
    }
    this.check(node);
    // Giving up on a connection makes its writes 'unknown', so none that has time left is cut short.
    const patience = lane
      .requests()
      .reduce(
        (most, call) => (call.outcome === 'unknown' && !call.settled ? Math.max(most, call.timeout) : most),
        Math.max(LEAST_PATIENCE, this.settings.timeout, oldest === lane.checking ? 0 : (oldest?.timeout ?? 0)),
      );
    const error = (): ConnectionError => silent(node, duration);
    if (node.trouble === undefined && node.backlog >= MAX_WAITING) this.report(node, error());
    if (lane.kind === 'replica') {
      // The primary can still answer these reads in time.
      const read = lane.requests().find((call) => call !== lane.checking);
      if (duration < (read?.timeout ?? 0) / (read?.pinned ? 1 : 3)) return;
      this.report(node, error());
      lane.close(error());
    } else if (!lane.ready) {
      // `connectTimeout` sees to it.
    } else if (duration > patience + SILENCE) {
      this.giveUp(lane, error());
    } else if (duration > patience * 0.7 && isWorthComparing(lane)) {
      void this.compare(lane);
    }
  }

  close(): void {
    this.closed = true;
    this.pauses.endAll();
  }

  private giveUp(lane: NodeLane, error: ConnectionError): void {
    if (lane.kind !== 'main' || lane.retired || lane.oldest() === lane.checking) {
      lane.close(error);
      return;
    }
    // It speaks for the node's other connections, but not for a blocked call, whose own waits show whether it is alive.
    this.report(lane.node, error);
    for (const other of lane.node.lanes()) if (!other.oldest()?.info.blocking) other.close(error);
  }

  private once(running: Set<Node>, node: Node, work: () => Promise<void>): void {
    if (running.has(node) || this.closed) return;
    running.add(node);
    // Not at once: the caller may be about to close the connection that the work would use.
    void Promise.resolve()
      .then(work)
      .finally(() => running.delete(node));
  }

  /** Watches for a promotion. The replicas know of it long before the rest of the cluster does. */
  private async watch(node: Node): Promise<void> {
    let retiredAt: number | undefined;
    for (;;) {
      const silence = node.silence(now());
      if (this.closed || (silence < SILENCE && (node.trouble === undefined || node.waiting === 0))) return;
      this.check(node);
      this.refresher.soon();
      if (node.role === 'primary') {
        for (const replica of node.replicas) this.once(this.questioned, replica, () => this.question(replica));
      }
      if (silence >= SILENCE) this.once(this.pulsed, node, () => this.takePulse(node));
      // In a planned failover the old primary is silent too, but is about to redirect the writes that it has held back.
      const alive = (this.aliveAt.get(node) ?? -1) > now() - silence;
      retiredAt = node.role === 'retired' && silence >= SILENCE ? (retiredAt ?? now()) : undefined;
      if (now() - (retiredAt ?? NEVER) > (alive ? LEAST_PATIENCE : LAST_CHANCE)) node.disconnect(silent(node, silence));
      // A node that still answers is the less likely to be replaced.
      await this.pauses.jittered(node.trouble instanceof ErrorReply ? ROUND : ROUND / 2);
    }
  }

  private async takePulse(node: Node): Promise<void> {
    if (await this.answersAfresh(node)) this.aliveAt.set(node, now());
    await this.pauses.jittered(HEARTBEAT);
  }

  /**
   * Whether a new connection is answered. Unlike HELLO, PING is refused while the server runs a long script, and EVAL
   * waits while writes are paused: either may be what the server is silent for.
   */
  private async answersAfresh(node: Node, asWriter = false): Promise<boolean> {
    const spare = node.open('pooled');
    const answered = await spare
      .ask(asWriter ? ['EVAL', 'return 1', '0'] : ['PING'], this.settings.connectTimeout)
      .then(
        () => true,
        (error: SlotwiseError) => isDenial(error.message),
      );
    spare.close(closedByClient(node.address));
    return answered;
  }

  private async question(replica: Node): Promise<void> {
    if (await this.refresher.isPrimary(replica)) {
      replica.trouble = undefined;
      await this.refresher.now(replica);
      if (replica.role !== 'primary') await this.pauses.jittered(5 * ROUND);
    } else if (!replica.main?.ready) {
      await this.pauses.jittered(LONGEST_REDIAL_PAUSE);
    }
  }

  /** Finds out when a node takes calls again. */
  private async probe(node: Node): Promise<void> {
    for (let pause = ROUND; !this.closed && node.trouble !== undefined; ) {
      const { trouble, refusedKey } = node;
      const lane = node.lane(node.role === 'replica' && node.waiting === 0 ? 'replica' : 'main');
      const failure = await lane
        .ask(refusedKey === undefined ? ['PING'] : ['EXISTS', refusedKey], this.settings.connectTimeout)
        .then(
          () => undefined,
          (error: Error) => error,
        );
      // The router renews `trouble` if the answer is another refusal. Any other answer is a sign of life.
      if (
        node.trouble === trouble &&
        node.hold === undefined &&
        (failure === undefined || failure instanceof ReplyError)
      ) {
        node.trouble = node.refusedKey = undefined;
        this.onRecovered();
        return;
      }
      await this.pauses.jittered(pause);
      if (!(failure instanceof ReplyError)) pause = Math.min(2 * pause, LONGEST_REDIAL_PAUSE);
      // With nobody waiting, linger before giving up, so that reads which pass a replica by don't dial it each time.
      for (let lingered = 0; node.waiting === 0; lingered += ROUND) {
        if (lingered >= HEARTBEAT || this.closed) return;
        await this.pauses.jittered(ROUND);
      }
    }
  }

  private async heartbeat(node: Node): Promise<void> {
    await node
      .lane('main')
      .ask(['PING'], this.settings.timeout + this.settings.connectTimeout)
      .catch((error: Error) => {
        if (!(error instanceof ConnectionError && error.cause instanceof TimeoutError)) return;
        node.disconnect(silent(node, this.settings.connectTimeout));
      });
    await this.pauses.jittered(HEARTBEAT);
  }

  /** If a new connection is answered while the old one stays silent, the link is dead, and not the server busy. */
  private async compare(lane: NodeLane): Promise<void> {
    if (this.suspects.has(lane)) return;
    this.suspects.add(lane);
    const { node } = lane;
    const { reads, info, blocksFor } = lane.oldest() as Call;
    const before = lane.silence(now());
    const started = now();
    // A pause holds scripts and PFCOUNT too, and a command that it held starts to block only when it ends.
    const alive = await this.answersAfresh(node, !reads || runsScript(info.name) || info.name === 'pfcount');
    await this.pauses.exactly(alive && info.blocking ? blocksFor + HEARTBEAT : 5 * ROUND);
    this.suspects.delete(lane);
    const silence = lane.silence(now());
    const unheard = silence >= before + now() - started - ROUND;
    if (alive && unheard) this.giveUp(lane, silent(node, silence));
  }
}

/** A WAIT, or a large value on its way up, explains the silence. */
function isWorthComparing(lane: NodeLane): boolean {
  const oldest = lane.oldest();
  const explained = oldest?.info.name === 'wait' || (lane.kind === 'large' && oldest?.reads === false);
  return !explained && lane.requests().some(canBeSaved);
}

/** Whether a call could still succeed on another connection. */
function canBeSaved(call: Call): boolean {
  return !call.settled && !call.pinned && (call.reads || !call.written);
}

function silent(node: Node, duration: number): ConnectionError {
  return new ConnectionError(`${node.address} has been silent for ${duration} ms.`, 'CONNECTION_LOST');
}
