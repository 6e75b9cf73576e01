import { type SlotwiseError, TimeoutError } from '../base/errors.js';
import { Alarm, now } from './clock.js';

export interface PoolOptions {
  /** The most connections to one node. */
  readonly max: number;
  /** The most that stay open while nobody uses them. */
  readonly maxIdle: number;
  /** How many are opened ahead of need. */
  readonly minIdle: number;
  /** How long a call waits for one to come free. */
  readonly maxWait: number;
}

interface Pooled {
  readonly busy: boolean;
  readonly error: unknown;
  /** It is to take no new caller. */
  readonly retired: boolean;
}

interface Waiter<C> {
  readonly until: number;
  resolve(connection: C): void;
  reject(error: SlotwiseError): void;
}

/** A bounded set of connections to one node, each lent to one caller at a time. */
export class Pool<C extends Pooled> {
  readonly lent = new Set<C>();
  readonly idle: C[] = [];
  private readonly waiters = new Set<Waiter<C>>();
  private readonly alarm = new Alarm((time) => this.expire(time));

  constructor(
    private readonly address: string,
    private readonly options: PoolOptions,
    private readonly open: () => C,
    private readonly discard: (connection: C) => void,
  ) {}

  /** Asks for a connection. The function that it returns withdraws the request, if that is still waiting. */
  acquire(resolve: (connection: C) => void, reject: (error: SlotwiseError) => void): () => void {
    const waiter = { until: now() + this.options.maxWait, resolve, reject };
    this.waiters.add(waiter);
    this.serve();
    if (this.waiters.has(waiter)) this.alarm.ringBy(waiter.until);
    return () => {
      if (this.waiters.delete(waiter) && this.waiters.size === 0) this.alarm.clear();
    };
  }

  /** One that still owes a reply is closed, for the next caller would wait behind that. */
  release(connection: C): void {
    this.lent.delete(connection);
    if (connection.busy || connection.retired) this.discard(connection);
    else if (connection.error === undefined) this.idle.push(connection);
    this.serve();
    for (const extra of this.idle.splice(this.options.maxIdle)) this.discard(extra);
  }

  /** Call it when a connection has closed. */
  forget(connection: C): void {
    const index = this.idle.indexOf(connection);
    if (index >= 0) this.idle.splice(index, 1);
  }

  /** Opens connections up to `minIdle`. */
  warm(): void {
    const { minIdle, max } = this.options;
    while (this.idle.length < Math.min(minIdle, max - this.lent.size)) this.idle.push(this.open());
  }

  private serve(): void {
    for (const waiter of this.waiters) {
      if (this.lent.size >= this.options.max) return;
      const connection = this.idle.pop() ?? this.open();
      this.waiters.delete(waiter);
      this.lent.add(connection);
      waiter.resolve(connection);
    }
    this.alarm.clear();
  }

  private expire(time: number): void {
    const { max, maxWait } = this.options;
    for (const waiter of this.waiters) {
      if (waiter.until > time) {
        this.alarm.ringBy(waiter.until);
        return;
      }
      this.waiters.delete(waiter);
      const message = `All ${max} pooled connections to ${this.address} stayed in use for ${maxWait} ms. Raise pool.max, or run fewer blocking commands and watch() calls at once.`;
      waiter.reject(new TimeoutError(message, 'not-run', 'POOL_EXHAUSTED'));
    }
  }
}
