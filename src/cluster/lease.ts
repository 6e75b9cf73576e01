import { Call, type Command } from './call.js';
import type { Node, NodeLane } from './node.js';
import { RetryState } from './pending.js';
import { Wait } from './wait.js';

/** A place in the order of a command's keys. It is never sent: it succeeds once earlier calls are answered and the node is well. */
export class Turn extends Call {
  constructor({ argv, info, slot, view }: Command, deadline = 0, retry?: RetryState) {
    super(argv, info, slot, view, undefined, 'text', false);
    this.lane = 'pooled';
    this.deadline = deadline;
    this.retry = retry;
  }
}

/** A pooled connection to a slot's node, for one attempt at a blocking command or a watched transaction. */
export class Lease {
  /** Set once a call has failed in a way that another attempt could mend: where and when to make that. */
  next: RetryState | undefined;

  private constructor(
    readonly lane: NodeLane,
    private readonly retry: RetryState | undefined,
    private readonly send: <T>(lane: NodeLane, call: Call) => Promise<T>,
  ) {}

  /** For a turn that has come: waits for one of the node's connections, until `deadline` at the latest. */
  static async take(turn: Turn, { pool, address }: Node, deadline: number, send: Lease['send']): Promise<Lease> {
    const waiting = new Wait<NodeLane>(() => turn.describe(), turn.view, deadline, address);
    waiting.retry = turn.retry;
    const withdraw = pool.acquire(
      (connection) => (waiting.settled ? pool.release(connection) : waiting.succeed(connection)),
      (error) => waiting.fail(error),
    );
    try {
      return new Lease(await waiting.result, turn.retry, send);
    } finally {
      withdraw();
    }
  }

  /** The slot is half moved, and this is the node that imports it. */
  get asking(): boolean {
    return this.retry?.asking === true;
  }

  /** Sends a call on this connection. */
  async run<T>(call: Call): Promise<T> {
    const retry = Object.assign(new RetryState(), this.retry, { remedy: undefined });
    call.retry = retry;
    try {
      return await this.send<T>(this.lane, call);
    } catch (error) {
      const { remedy } = retry as RetryState;
      if (remedy === undefined ? error === this.lane.error : remedy.action !== 'fail') this.next ??= retry;
      throw error;
    }
  }

  release(): void {
    this.lane.node.pool.release(this.lane);
  }
}
