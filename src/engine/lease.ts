import { Call, Detour } from '../cluster/call.js';
import type { NodeLane } from '../cluster/node.js';
import { clientClosed, type Router } from '../cluster/router.js';
import { standIn } from './stand-in.js';

/** A pooled connection to a slot's node, for one attempt at a blocking command or a watched transaction. */
export class Lease {
  /** Set once a call has failed in a way that another attempt could mend: where and when to make that. */
  next: Detour | undefined;

  private constructor(
    private readonly router: Router,
    readonly lane: NodeLane,
    private readonly detour: Detour | undefined,
  ) {}

  /**
   * Waits until earlier calls to the keys of `like` are answered and their node is well, by `turnBy` at the latest,
   * and then for a connection, by `connectionBy`. `detour` is the `next` of the attempt before.
   */
  static async take(
    router: Router,
    like: Call,
    detour: Detour | undefined,
    turnBy: number,
    connectionBy: number,
  ): Promise<Lease> {
    const stand = (): Call => {
      const call = new Call(like.argv, like.info, like.slot, like.view, undefined);
      call.reads = false;
      call.lane = 'pooled';
      call.detour = detour;
      call.deadline = turnBy;
      return call;
    };
    await router.run(stand());
    if (router.stopped) throw clientClosed();

    const waiting = stand();
    const { pool, address } = router.nodeFor(waiting);
    waiting.deadline = connectionBy;
    const lane = standIn<NodeLane>(waiting, address);
    const withdraw = pool.acquire(
      (connection) => (waiting.settled ? pool.release(connection) : waiting.succeed(connection)),
      (error) => waiting.fail(error),
    );
    try {
      return new Lease(router, await lane, detour);
    } finally {
      withdraw();
    }
  }

  /** The slot is half moved, and this is the node that imports it. */
  get asking(): boolean {
    return this.detour?.asking === true;
  }

  /** Sends a call on this connection. */
  async run<T>(call: Call): Promise<T> {
    const detour = Object.assign(new Detour(), this.detour, { remedy: undefined });
    call.detour = detour;
    try {
      return await this.router.runOn<T>(this.lane, call);
    } catch (error) {
      const { remedy } = detour as Detour;
      if (remedy === undefined ? error === this.lane.error : remedy.action !== 'fail') this.next ??= detour;
      throw error;
    }
  }

  release(): void {
    this.lane.node.pool.release(this.lane);
  }
}
